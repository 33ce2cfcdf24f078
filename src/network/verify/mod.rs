//! Is a network consistent? `docs/verify.md` has the argument behind each answer.
//!
//! `monotone` proves the easy case for any network, `decide` settles every simple one, and `search` looks for a race in
//! the others. Whoever finds a race, `witness` replays it in the simulator and proves that the fact is lost, so a
//! fault in the finder cannot make a wrong verdict of `inconsistent`.

mod blame;
mod decide;
mod explore;
mod monotone;
mod search;
mod shrink;
mod story;
mod witness;

pub use witness::Race;

use super::flat::Flat;
use super::{Data, Progress};
use crate::budget::{Budget, LimitExceeded};
use crate::diagnostic::Diagnostic;
use crate::program::Network;

/// Above this many given facts, a proof for all inputs is tried first, since its cost does not grow with them.
const MANY_FACTS: usize = 100;

/// Which inputs a verdict is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inputs {
    All,
    Given,
}

pub struct Report {
    pub verdict: Verdict,
    pub inputs: Inputs,
    /// Why the network is not simple; empty if it is.
    pub breaches: Vec<Diagnostic>,
}

pub enum Verdict {
    Consistent(Argument),
    Inconsistent(Box<Race>),
    Unknown(Doubt),
}

pub enum Argument {
    Monotone,
    /// For each output relation, the formula for a race has no model.
    NoRace(Vec<decide::Proof>),
}

pub enum Doubt {
    /// A limit ended the decision, after these output relations were proved.
    Unfinished(LimitExceeded, Vec<decide::Proof>),
    NoRaceFound(search::Coverage),
    /// The solver's race is not one in the simulator. That is a fault of this program.
    Unconfirmed,
}

/// `data` has the streams, and the input that counts with [`Inputs::Given`].
pub fn verify(network: &Network, data: &Data, inputs: Inputs, budget: &Budget, progress: Progress<'_>) -> Report {
    let breaches = network.breaches_of_simplicity();
    let verdict = if monotone::is_monotone(network) {
        Verdict::Consistent(Argument::Monotone)
    } else {
        let flat = Flat::new(network, (inputs == Inputs::Given).then_some(&data.input), budget);
        let judge = witness::Judge::new(network, &flat, data, inputs, breaches.is_empty());
        let is_large = inputs == Inputs::Given && data.input.iter().map(Vec::len).sum::<usize>() > MANY_FACTS;
        if !breaches.is_empty() {
            search::search(&judge, data, progress)
        } else if is_large && let Some(proofs) = decide::prove(&Flat::new(network, None, budget), progress) {
            Verdict::Consistent(Argument::NoRace(proofs))
        } else {
            decide::decide(&judge, progress)
        }
    };
    Report { verdict, inputs, breaches }
}
