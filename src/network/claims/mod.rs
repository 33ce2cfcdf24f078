//! `never` and `eventually`.
//!
//! A [`Watcher`] tells whose bodies hold in one state of the network. [`verify`] asks it about the states of all runs.

mod prove;
mod story;
mod watcher;

pub use prove::verify;
pub use watcher::Watcher;

use super::simulate::{Event, Faults};
use super::{Input, NodeId};
use crate::budget::LimitExceeded;

pub struct Report {
    pub input: Input,
    pub faults: Faults,
    /// For each claim.
    pub verdicts: Vec<Verdict>,
    /// What ended the searches, if a limit did.
    pub exceeded: Option<LimitExceeded>,
    /// A node whose states cannot be compared up to a shift in time.
    incomparable: Option<NodeId>,
    met_wide_buffer: bool,
}

pub enum Verdict {
    /// With the number of states that stand for all runs.
    Holds(usize),
    Violated(Counterexample),
    /// With the number of states that were covered.
    Unknown(usize),
}

/// A run that the simulator has taken.
pub struct Counterexample {
    pub events: Vec<Event>,
    pub ending: Ending,
}

pub enum Ending {
    /// The body of a `never` holds, for these values.
    Forbidden(String),
    /// The body of an `eventually` holds in none of the states that can follow, which are at most so many.
    Doomed(usize),
}

impl Report {
    pub fn is_violated(&self) -> bool {
        self.verdicts.iter().any(|verdict| matches!(verdict, Verdict::Violated(_)))
    }

    pub fn holds(&self) -> bool {
        self.verdicts.iter().all(|verdict| matches!(verdict, Verdict::Holds(_)))
    }
}
