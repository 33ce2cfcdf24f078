//! A reasoner that Python steps through time.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use tidelog::embedded;
use tidelog::{Canceller, Tick};

use crate::calls::Program;
use crate::values::{Changes, Fact, facts, from_python};
use crate::{Error, interruptible, raise};

#[pyclass(module = "tidelog._native", frozen)]
pub struct Reasoner {
    /// `None` once it has been finished, or has failed to resume.
    inner: Mutex<Option<tidelog::Reasoner>>,
    canceller: Canceller,
}

type Outcome<T> = Result<T, tidelog::Error>;

impl Reasoner {
    fn with_slot<T>(&self, work: impl FnOnce(&mut Option<tidelog::Reasoner>) -> Option<T>) -> PyResult<T> {
        let mut slot = self.inner.try_lock().map_err(|_| Error::new_err("the reasoner is in use by another thread"))?;
        work(&mut slot).ok_or_else(|| Error::new_err("the reasoner has ended"))
    }

    fn with<T>(&self, work: impl FnOnce(&mut tidelog::Reasoner) -> Outcome<T>) -> PyResult<T> {
        self.with_slot(|slot| slot.as_mut().map(work))?.map_err(raise)
    }

    /// The error gets the changes of the ticks before it.
    fn changes(py: Python<'_>, outcome: Outcome<Vec<tidelog::Changes>>) -> PyResult<Vec<Changes>> {
        let convert = |changes: Vec<tidelog::Changes>| changes.into_iter().map(Changes::from).collect::<Vec<_>>();
        outcome.map(convert).or_else(|error| {
            let (finished, error) = (convert(error.finished().to_vec()), raise(error));
            error.value(py).setattr("finished", finished)?;
            Err(error)
        })
    }
}

#[pymethods]
impl Reasoner {
    #[new]
    fn new(program: &Program, flags: Vec<String>) -> PyResult<Reasoner> {
        let inner = tidelog::Reasoner::with_limits(&program.0, embedded::limits(&flags).map_err(raise)?);
        Ok(Reasoner { canceller: inner.canceller(), inner: Mutex::new(Some(inner)) })
    }

    fn add(&self, relation: &str, values: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        let values = from_python(&values)?;
        self.with(|inner| inner.add(relation, &values))
    }

    fn push(&self, tick: Tick, relation: &str, values: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        let values = from_python(&values)?;
        self.with(|inner| inner.push(tick, relation, &values))
    }

    fn remove(&self, tick: Tick, relation: &str, values: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        let values = from_python(&values)?;
        self.with(|inner| inner.remove(tick, relation, &values))
    }

    fn advance(&self, py: Python<'_>, tick: Tick) -> PyResult<Vec<Changes>> {
        let advance = || self.with_slot(|slot| Some(slot.as_mut()?.advance(tick)));
        Reasoner::changes(py, interruptible(py, &self.canceller, advance)??)
    }

    fn finish(&self, py: Python<'_>) -> PyResult<Vec<Changes>> {
        let finish = || self.with_slot(|slot| Some(slot.take()?.finish()));
        Reasoner::changes(py, interruptible(py, &self.canceller, finish)??)
    }

    fn tick(&self) -> PyResult<Option<Tick>> {
        self.with(|inner| Ok(inner.tick()))
    }

    fn facts(&self) -> PyResult<Vec<Fact>> {
        self.with(|inner| inner.facts()).map(facts)
    }

    fn save(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        py.detach(|| self.with(|inner| inner.save(folder)))
    }

    fn resume(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        let resume = || self.with_slot(|slot| Some(slot.take()?.resume(folder).map(|resumed| *slot = Some(resumed))));
        interruptible(py, &self.canceller, resume)??.map_err(raise)
    }
}
