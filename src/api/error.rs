//! Errors and warnings, as data.

use std::fmt;

use super::Changes;
use crate::budget::LimitExceeded;
use crate::diagnostic::{self, Place, Sources, render};
use crate::reasoner::Cause;

/// What went wrong, worded for people as the command line words it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    diagnostics: Vec<Diagnostic>,
    finished: Vec<Changes>,
}

/// The kinds of [`Error`] that a caller may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program cannot be read or does not pass the check.
    Program,
    /// A call was refused, and has changed nothing.
    Input,
    /// A rule overflowed, built a value that is too large or too deep, or has no least value to keep.
    Evaluation,
    /// [`Limits::max_memory`](super::Limits::max_memory) was reached.
    Memory,
    /// [`Limits::timeout`](super::Limits::timeout) has passed.
    Timeout,
    /// A [`Canceller`](super::Canceller) was used.
    Cancelled,
    /// A saved state cannot be written or read, or does not suffice for the program.
    State,
}

impl From<Cause> for ErrorKind {
    fn from(cause: Cause) -> ErrorKind {
        match cause {
            Cause::Fault(_) | Cause::ImprovesForEver | Cause::MixedValues => ErrorKind::Evaluation,
            Cause::Limit(LimitExceeded::Memory(_)) => ErrorKind::Memory,
            Cause::Limit(LimitExceeded::Time(_)) => ErrorKind::Timeout,
            Cause::Limit(LimitExceeded::Cancelled) => ErrorKind::Cancelled,
        }
    }
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into(), diagnostics: Vec::new(), finished: Vec::new() }
    }

    pub(super) fn of_diagnostics(diagnostics: Vec<Diagnostic>) -> Error {
        let message: String = diagnostics.iter().map(Diagnostic::to_string).collect();
        Error { diagnostics, ..Error::new(ErrorKind::Program, message) }
    }

    pub(super) fn after(self, finished: Vec<Changes>) -> Error {
        Error { finished, ..self }
    }

    /// Which kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The errors of a program that does not pass the check, in the order of its text.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The changes of the ticks that the failed call had finished. They are correct, and no other call returns them.
    pub fn finished(&self) -> &[Changes] {
        &self.finished
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An error or a warning in a program, with the fields of `tidelog check --format json`. It displays as `check` prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// A stable name, such as `unbound-variable`.
    pub code: &'static str,
    /// Whether it is an error, and not a warning.
    pub is_error: bool,
    /// The cause.
    pub message: String,
    /// The file that it lies in.
    pub file: String,
    /// The line and column where it starts, counted from 1 and in characters.
    pub start: (usize, usize),
    /// Likewise where it ends.
    pub end: (usize, usize),
    /// A remedy, if one is known.
    pub help: Option<String>,
    rendered: String,
}

impl Diagnostic {
    pub(super) fn new(found: &diagnostic::Diagnostic, sources: &Sources) -> Diagnostic {
        let Place { file, span } = found.place;
        Diagnostic {
            code: found.code.name(),
            is_error: found.is_error(),
            message: found.message.clone(),
            file: sources.name(file).into(),
            start: sources.position(file, span.start),
            end: sources.position(file, span.end),
            help: found.help.clone(),
            rendered: render(found, sources, false),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}
