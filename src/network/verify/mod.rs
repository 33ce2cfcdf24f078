//! Is a network consistent? `docs/verify.md` has the argument behind each answer.
//!
//! `monotone` proves the easy case for any network, and `decide` settles every one that is simple, or that `unfold` makes
//! so. In the others `search` looks for a race, and on a single input `all_runs` decides. Whoever finds a race, `witness`
//! replays it in the simulator.

mod all_runs;
mod apart;
mod blame;
mod decide;
mod monotone;
mod search;
mod shrink;
mod story;
mod unfold;
mod witness;

pub use witness::Race;

use super::flat::Flat;
use super::simulate::FailedRun;
use super::{Data, Input, Progress};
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
    /// It is simple once `or` and plain rules are unfolded.
    is_unfolded: bool,
    /// A run on the written input that sends a value of the wrong type, though the verdict is about all inputs.
    pub misfit: Option<Box<FailedRun>>,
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
    /// From each of these states, which stand for all runs on the one input, every output can be reached.
    AllRuns {
        states: usize,
    },
}

pub enum Doubt {
    /// A limit ended the decision, after these output relations were proved.
    Unfinished(LimitExceeded, Vec<decide::Proof>),
    NoRaceFound(search::Coverage),
    /// The solver's race is not one in the simulator. That is a fault of this program.
    Unconfirmed,
    /// The solver's race needs this input, on which a run sends a value of the wrong type.
    Misfit(Input, Box<FailedRun>),
}

/// `data` has the streams, and the input that counts with [`Inputs::Given`]. The error is a run on that input that fails.
pub fn verify(
    network: &Network,
    data: &Data,
    inputs: Inputs,
    budget: &Budget,
    progress: Progress<'_>,
) -> Result<Report, Box<FailedRun>> {
    let breaches = network.breaches_of_simplicity();
    let is_only_input = inputs == Inputs::Given || !network.has_inputs();
    let misfit = match search::misfit(network, data, budget) {
        Some(failed) if is_only_input => return Err(failed),
        misfit => misfit,
    };
    if monotone::is_monotone(network) {
        let verdict = Verdict::Consistent(Argument::Monotone);
        return Ok(Report { verdict, inputs, breaches, is_unfolded: false, misfit });
    }
    let unfolded = if breaches.is_empty() { None } else { unfold::simple_form(network) };
    let (rules, is_simple) = (unfolded.as_ref().unwrap_or(network), breaches.is_empty() || unfolded.is_some());
    let flat = Flat::new(rules, (inputs == Inputs::Given).then_some(&data.input), budget);
    let judge = witness::Judge::new(network, &flat, data, inputs, is_simple);
    let is_large = inputs == Inputs::Given && data.input.iter().map(Vec::len).sum::<usize>() > MANY_FACTS;
    let mut verdict = if !is_simple {
        search::search(&judge, data, progress)
    } else if is_large && let Some(proofs) = decide::prove(&Flat::new(rules, None, budget), progress) {
        Verdict::Consistent(Argument::NoRace(proofs))
    } else {
        decide::decide(&judge, data, progress)
    };
    if is_only_input && let Verdict::Unknown(Doubt::NoRaceFound(coverage)) = &mut verdict {
        match all_runs::explore(&judge, &data.input, progress)? {
            Ok(decided) => verdict = decided,
            Err(states) => (coverage.states, coverage.exceeded) = (Some(states), budget.check().err()),
        }
    }
    Ok(Report { verdict, inputs, breaches, is_unfolded: unfolded.is_some(), misfit })
}
