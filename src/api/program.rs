//! From text to a program that reasoners can share.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Diagnostic, Error, ErrorKind};
use crate::check::{self, Checked, Database, Unit};
use crate::diagnostic::{FileId, Sources};
use crate::input::read_text;
use crate::program;
use crate::reasoner::{self, Compiled, Timeline};
use crate::value::{Tick, Value};

/// Enough for checking and lowering formulas that nest as deeply as is allowed, whatever thread calls.
const STACK_BYTES: usize = 64 << 20;

/// A checked and compiled program. It is cheap to clone, and threads can share it.
#[derive(Clone)]
pub struct Program(Arc<Parts>);

struct Parts {
    checked: program::Program,
    sources: Sources,
    constants: Vec<(String, String)>,
    compiled: Compiled,
    warnings: Vec<Diagnostic>,
}

impl Program {
    /// Checks the text of a `.lars` file. An `#include` in it is relative to the working directory.
    pub fn compile(text: &str) -> Result<Program, Error> {
        Program::compile_with(text, &[])
    }

    /// Like [`Program::compile`], with other values for some `#const`s.
    pub fn compile_with(text: &str, constants: &[(&str, Value)]) -> Result<Program, Error> {
        stacker::grow(STACK_BYTES, || Program::build(Path::new("program"), text, constants))
    }

    /// Like [`Program::compile_with`], for a file. An `#include` in it is relative to its folder.
    pub fn load(path: impl AsRef<Path>, constants: &[(&str, Value)]) -> Result<Program, Error> {
        let path = path.as_ref();
        let text = read_text(path)
            .map_err(|error| Error::new(ErrorKind::Program, format!("cannot read `{}`: {error}", path.display())))?;
        stacker::grow(STACK_BYTES, || Program::build(path, &text, constants))
    }

    fn build(path: &Path, text: &str, constants: &[(&str, Value)]) -> Result<Program, Error> {
        // Text is quoted, or a bare name could be taken for another constant.
        let written = |value: &Value| match value {
            Value::Text(text) if crate::value::is_bare_text(text) => format!("\"{text}\""),
            _ => value.to_string(),
        };
        let constants = constants.iter().map(|(name, value)| (name.to_string(), written(value))).collect();
        let options = check::Options { constants, ..check::Options::default() };
        let Checked { unit, sources, diagnostics, .. } =
            check::check(&mut Database::default(), path, text, &options, &read_text);
        let (errors, warnings): (Vec<_>, Vec<_>) =
            diagnostics.iter().map(|found| Diagnostic::new(found, &sources)).partition(|found| found.is_error);
        if !errors.is_empty() {
            return Err(Error::of_diagnostics(errors));
        }
        let Unit::Program(checked) = unit else {
            return Err(Error::new(ErrorKind::Program, "this is a network, not a single program"));
        };
        Timeline::check_facts(&checked).map_err(|message| Error::new(ErrorKind::Program, message))?;
        let compiled = Compiled::new(&checked, &reasoner::Options { explore: true, saves: true, ..Default::default() });
        Ok(Program(Arc::new(Parts { checked, sources, constants: options.constants, compiled, warnings })))
    }

    /// What `tidelog check` warns of.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// The tick in which a time lies; `None` without a `#clock`, or beyond the years of the calendar.
    pub fn tick_at(&self, time: SystemTime) -> Option<Tick> {
        let time = jiff::Timestamp::try_from(time).ok()?;
        self.checked().clock.as_ref()?.tick_at(time.as_nanosecond())
    }

    /// The time at which a tick starts; `None` without a `#clock`, or beyond the years of the calendar.
    pub fn time_of(&self, tick: Tick) -> Option<SystemTime> {
        self.checked().clock.as_ref()?.start_of(tick)?.try_into().ok()
    }

    pub(crate) fn checked(&self) -> &program::Program {
        &self.0.checked
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.0.sources
    }

    /// Checks the same text, includes and constants with other options.
    pub(crate) fn check_again(&self, options: check::Options) -> Checked {
        let (sources, root) = (self.sources(), FileId::default());
        let read = |path: &Path| {
            let file = sources.ids().find(|&file| Path::new(sources.name(file)) == path);
            file.map_or_else(|| read_text(path), |file| Ok(sources.text(file).into()))
        };
        let options = check::Options { constants: self.0.constants.clone(), ..options };
        check::check(&mut Database::default(), Path::new(sources.name(root)), sources.text(root), &options, &read)
    }

    pub(super) fn compiled(&self) -> &Compiled {
        &self.0.compiled
    }

    pub(super) fn describe(&self, error: &reasoner::Error) -> Error {
        Error::new(error.cause.into(), error.describe(&self.0.sources, self.checked().clock.as_ref()))
    }
}
