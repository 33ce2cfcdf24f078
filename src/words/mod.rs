//! Automata over the streams of a program: `analyze`, `equiv` and `certain`.
//!
//! `bounds` reads the program's text alone. Everything else is decided on finite machines, which `automata` builds,
//! minimises and searches: `axioms` and `equiv` on the machine that `explorer` finds by running the engine, and
//! `certain` on a `query` automaton and a `hyper` stream.

mod automata;
pub mod axioms;
pub mod bounds;
pub mod certain;
pub mod diagram;
pub mod equiv;
mod explorer;
pub mod hyper;
pub mod query;
#[cfg(test)]
mod tests;
pub mod transducer;

use crate::budget::{Budget, LimitExceeded};

/// What building one automaton may cost.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub max_states: usize,
    pub budget: &'a Budget,
}

impl<'a> Limits<'a> {
    /// For a search whose size follows from that of automata which are already built.
    fn of_any_size(budget: &'a Budget) -> Limits<'a> {
        Limits { max_states: usize::MAX, budget }
    }
}

/// Why an analysis has no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoResult {
    /// The question is beyond the method, or beyond the limits on states and time.
    Undecided(String),
    /// The question is wrong, or evaluating the program failed.
    Error(String),
}

impl From<LimitExceeded> for NoResult {
    fn from(exceeded: LimitExceeded) -> NoResult {
        match exceeded {
            LimitExceeded::Time(_) => NoResult::Undecided(exceeded.to_string()),
            LimitExceeded::Memory(_) | LimitExceeded::Cancelled => NoResult::Error(exceeded.to_string()),
        }
    }
}

pub type Result<T> = std::result::Result<T, NoResult>;
