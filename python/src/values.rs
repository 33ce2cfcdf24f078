//! Values and facts, on their way to and from Python.

use std::fmt;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyString, PyTuple};
use tidelog::embedded;
use tidelog::{Tick, Value};

use crate::{Error, raise};

/// More than any value may have, and little enough for the stack.
const MOST_DEPTH: usize = 300;

pub fn from_python(values: &[Bound<'_, PyAny>]) -> PyResult<Vec<Value>> {
    values.iter().map(|value| value_of(value, MOST_DEPTH)).collect()
}

fn value_of(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    if value.is_none() {
        Ok(Value::Null)
    } else if let Ok(text) = value.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Ok(if flag.is_true() { "true" } else { "false" }.into())
    } else if let Ok(float) = value.cast::<PyFloat>() {
        match Value::float(float.value()) {
            None if float.value().is_nan() => Ok(Value::Null),
            finite => finite.ok_or_else(|| Error::new_err("a float must be finite")),
        }
    } else if let Ok(compound) = value.cast::<Compound>() {
        Ok(compound.get().0.clone())
    } else if let Ok(tuple) = value.cast::<PyTuple>() {
        let depth = depth.checked_sub(1).ok_or_else(|| Error::new_err("a tuple is nested too deeply"))?;
        let parts = tuple.iter().map(|part| value_of(&part, depth)).collect::<PyResult<_>>()?;
        embedded::compound("", parts).map_err(raise)
    } else if value.hasattr("__index__")? {
        value.extract().map(Value::Int).map_err(|_| Error::new_err(format!("{value} does not fit in 64 bits")))
    } else {
        let found = value.get_type().name()?;
        Err(PyTypeError::new_err(format!("a value is an int, float, str, None, tuple or Compound, not {found}")))
    }
}

fn to_python<'py>(py: Python<'py>, values: &[Value]) -> PyResult<Bound<'py, PyTuple>> {
    let convert = |value: &Value| match value {
        Value::Int(int) => int.into_bound_py_any(py),
        Value::Float(float) => float.into_bound_py_any(py),
        Value::Text(text) => (**text).into_bound_py_any(py),
        Value::Compound(tuple) if tuple.name().is_empty() => Ok(to_python(py, tuple.arguments())?.into_any()),
        Value::Compound(_) => Compound(value.clone()).into_bound_py_any(py),
        _ => Ok(py.None().into_bound(py)),
    };
    PyTuple::new(py, values.iter().map(convert).collect::<PyResult<Vec<_>>>()?)
}

/// A name with arguments, such as `point(1,2)`.
#[pyclass(module = "tidelog", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct Compound(Value);

impl Compound {
    fn parts(&self) -> (&str, &[Value]) {
        if let Value::Compound(compound) = &self.0 { (compound.name(), compound.arguments()) } else { ("", &[]) }
    }
}

#[pymethods]
impl Compound {
    #[new]
    fn new(name: &str, arguments: Vec<Bound<'_, PyAny>>) -> PyResult<Compound> {
        // Only a name prints without quotes.
        if Value::from(name).to_string() != name || arguments.is_empty() {
            return Err(Error::new_err("a compound has a name that starts with a lower-case letter, and arguments"));
        }
        embedded::compound(name, from_python(&arguments)?).map(Compound).map_err(raise)
    }

    #[getter]
    fn name(&self) -> &str {
        self.parts().0
    }

    #[getter]
    fn arguments<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        to_python(py, self.parts().1)
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// A fact of a shown relation. It prints as a program would write it.
#[pyclass(module = "tidelog", frozen, eq, hash)]
#[derive(Clone, PartialEq, Hash)]
pub struct Fact {
    pub fact: tidelog::Fact,
    /// In an answer of a program with time: the tick at which it holds, unless it holds at all.
    #[pyo3(get)]
    pub tick: Option<Tick>,
}

pub fn facts(facts: Vec<tidelog::Fact>) -> Vec<Fact> {
    facts.into_iter().map(|fact| Fact { fact, tick: None }).collect()
}

impl fmt::Debug for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.tick.map_or(String::new(), |tick| format!("@{tick} ")), self.fact)
    }
}

#[pymethods]
impl Fact {
    #[getter]
    fn relation(&self) -> &str {
        &self.fact.relation
    }

    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        to_python(py, &self.fact.values)
    }

    fn __str__(&self) -> String {
        self.fact.to_string()
    }

    fn __repr__(&self) -> String {
        format!("{self:?}")
    }
}

/// How a tick differs from the one before it.
#[pyclass(module = "tidelog", frozen, get_all)]
pub struct Changes {
    tick: Tick,
    has_answer: bool,
    added: Vec<Fact>,
    removed: Vec<Fact>,
}

impl From<tidelog::Changes> for Changes {
    fn from(tidelog::Changes { tick, has_answer, added, removed, .. }: tidelog::Changes) -> Changes {
        Changes { tick, has_answer, added: facts(added), removed: facts(removed) }
    }
}

#[pymethods]
impl Changes {
    fn __repr__(&self) -> String {
        format!("Changes(tick={}, added={:?}, removed={:?})", self.tick, self.added, self.removed)
    }
}
