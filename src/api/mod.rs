//! The library's interface. All of it is a promise to users, so it is kept small.

mod error;
mod program;
mod reasoner;

use std::fmt;
use std::sync::Arc;

pub use error::{Diagnostic, Error, ErrorKind};
pub use program::Program;
pub use reasoner::{Canceller, Limits, Reasoner};

use crate::output::show_atom;
use crate::value::{Tick, Value};

/// A fact of a shown relation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Fact {
    /// The relation's name.
    pub relation: Arc<str>,
    /// One for each column.
    pub values: Vec<Value>,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show_atom(&self.relation, &self.values, &[], None))
    }
}

/// How a tick differs from the one before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The tick.
    pub tick: Tick,
    /// Whether the program has an answer from this tick on. Without one, only `output` relations are shown.
    pub has_answer: bool,
    /// The facts that start to hold.
    pub added: Vec<Fact>,
    /// The facts that no longer hold.
    pub removed: Vec<Fact>,
}
