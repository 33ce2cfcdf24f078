//! A program, and the calls that run it on whole inputs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use pyo3::prelude::*;
use tidelog::embedded::{self, Call, Told};
use tidelog::{Tick, Value};

use crate::table::{self, Table};
use crate::values::{Fact, from_python};
use crate::{Diagnostic, diagnostics, interruptible, raise};

type Frames<'py> = BTreeMap<String, Bound<'py, PyAny>>;
/// A result, with its warnings and its notes.
type Returned<T> = PyResult<(T, Vec<String>, Vec<String>)>;
/// The facts, and the cost from the highest priority down.
type Answer = (Vec<Fact>, Vec<i128>);

#[pyclass(module = "tidelog._native", frozen)]
pub struct Program(pub tidelog::Program);

impl Program {
    fn build(
        py: Python<'_>,
        (names, values): (Vec<String>, Vec<Bound<'_, PyAny>>),
        build: impl FnOnce(&[(&str, Value)]) -> Result<tidelog::Program, tidelog::Error> + Send,
    ) -> PyResult<Program> {
        let constants: Vec<(&str, Value)> = names.iter().map(String::as_str).zip(from_python(&values)?).collect();
        py.detach(|| build(&constants)).map(Program).map_err(raise)
    }

    fn call<T: Send>(
        &self,
        py: Python<'_>,
        flags: Vec<String>,
        frames: Frames<'_>,
        work: fn(&Call) -> Told<T>,
    ) -> Returned<T> {
        let frames = frames.iter().map(|(name, source)| Ok((name.clone(), table::frame(name, source)?)));
        let call = Call::new(&self.0, flags, frames.collect::<PyResult<_>>()?);
        let Told { result, warnings, notes } = interruptible(py, &call.canceller(), || work(&call))?;
        Ok((result.map_err(raise)?, warnings, notes))
    }
}

#[pymethods]
impl Program {
    #[staticmethod]
    fn compile(py: Python<'_>, text: &str, constants: (Vec<String>, Vec<Bound<'_, PyAny>>)) -> PyResult<Program> {
        Program::build(py, constants, |constants| tidelog::Program::compile_with(text, constants))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, constants: (Vec<String>, Vec<Bound<'_, PyAny>>)) -> PyResult<Program> {
        Program::build(py, constants, |constants| tidelog::Program::load(path, constants))
    }

    fn warnings(&self) -> Vec<Diagnostic> {
        diagnostics(self.0.warnings())
    }

    fn tick_of(&self, time: &str) -> PyResult<Tick> {
        embedded::tick_of(time, &self.0).map_err(raise)
    }

    /// In microseconds since 1970.
    fn time_of(&self, tick: Tick) -> Option<i128> {
        Some(match self.0.time_of(tick)?.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => after.as_micros() as i128,
            Err(before) => -(before.duration().as_micros() as i128),
        })
    }

    fn run(&self, py: Python<'_>, flags: Vec<String>, frames: Frames<'_>) -> Returned<Vec<(String, Table)>> {
        let (tables, warnings, notes) = self.call(py, flags, frames, Call::run)?;
        Ok((tables.into_iter().map(|(name, batch)| (name, Table(batch))).collect(), warnings, notes))
    }

    fn answers(&self, py: Python<'_>, flags: Vec<String>, frames: Frames<'_>) -> Returned<Vec<Answer>> {
        let (answers, warnings, notes) = self.call(py, flags, frames, Call::answers)?;
        let convert = |(facts, cost): embedded::Answer| {
            let facts = facts.into_iter().map(|(tick, fact)| Fact { fact, tick }).collect();
            (facts, cost.iter().map(|cost| cost.sum).collect())
        };
        Ok((answers.into_iter().map(convert).collect(), warnings, notes))
    }

    fn why(&self, py: Python<'_>, flags: Vec<String>, frames: Frames<'_>) -> Returned<String> {
        self.call(py, flags, frames, Call::why)
    }
}
