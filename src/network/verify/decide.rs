//! The decision procedure for simple networks.
//!
//! For each output relation, the solver looks for an input with one run that outputs a fact and another that ends
//! saturated without it. First any message may arrive at any time, which is cheaper and allows every real run. Only if
//! that finds a race in which the node's own messages matter is the exact formula needed.

use std::cmp::Reverse;

use super::witness::{Judge, Witness};
use super::{Argument, Doubt, Verdict, search};
use crate::budget::LimitExceeded;
use crate::network::flat::{Flat, RelationId, Role};
use crate::network::runs::{Arrival, Runs, Solution, Trace};
use crate::network::simulate::{Simulator, Step, StepKind};
use crate::network::world::{Derivation, World};
use crate::network::{Data, NodeId, Progress, Row, Set};

/// That one output relation has no race, and the size of the formula that shows it.
pub struct Proof {
    /// With its node.
    pub output: String,
    /// `None` if the output depends on no negated state.
    pub arrival: Option<Arrival>,
    pub cone: usize,
    pub unknowns: usize,
}

enum Outcome<'a> {
    Proof(Proof),
    Race(Box<(Runs<'a>, Solution<'a>)>),
}

pub fn decide(judge: &Judge<'_>, data: &Data, progress: Progress<'_>) -> Verdict {
    let mut proofs = Vec::new();
    for output in judge.flat.outputs() {
        match examine(judge.flat, output, progress) {
            Ok(Outcome::Proof(proof)) => proofs.push(proof),
            Ok(Outcome::Race(found)) => {
                progress("a race is found; making it small".into());
                let race = witness(judge, &found.0, &found.1).and_then(|witness| judge.report(witness));
                return match (race, judge.flat.budget.check()) {
                    (Some(race), _) => Verdict::Inconsistent(Box::new(race)),
                    (None, Err(exceeded)) => Verdict::Unknown(Doubt::Unfinished(exceeded, proofs)),
                    (None, Ok(())) => {
                        let data = Data { input: found.1.input.input(), streams: data.streams.clone() };
                        let misfit = search::misfit(judge.network, &data, &judge.flat.budget);
                        Verdict::Unknown(misfit.map_or(Doubt::Unconfirmed, |failed| Doubt::Misfit(data.input, failed)))
                    }
                };
            }
            Err(exceeded) => return Verdict::Unknown(Doubt::Unfinished(exceeded, proofs)),
        }
    }
    Verdict::Consistent(Argument::NoRace(proofs))
}

/// The proofs for all outputs, if there are such.
pub fn prove(flat: &Flat, progress: Progress<'_>) -> Option<Vec<Proof>> {
    let proof =
        |output| if let Ok(Outcome::Proof(proof)) = examine(flat, output, progress) { Some(proof) } else { None };
    flat.outputs().map(proof).collect()
}

fn examine<'a>(flat: &'a Flat, output: RelationId, progress: Progress<'_>) -> Result<Outcome<'a>, LimitExceeded> {
    let name = format!("{}::{}", flat.nodes[flat[output].node.0], flat[output].name);
    let mut arrival = Arrival::Free;
    loop {
        let mut runs = Runs::new(flat, output, arrival)?;
        let is_monotone = runs.ways.iter().flatten().all(|way| way.state.iter().all(|&(_, is_positive)| is_positive));
        let solution = if is_monotone { None } else { find_race(&mut runs, &name, progress)? };
        match solution {
            Some(_) if arrival == Arrival::Free && runs.has_feedback => arrival = Arrival::Exact,
            Some(solution) => return Ok(Outcome::Race(Box::new((runs, solution)))),
            None => {
                let (arrival, cone, unknowns) =
                    ((!is_monotone).then_some(arrival), runs.cone.len(), runs.logic.unknowns());
                return Ok(Outcome::Proof(Proof { output: name, arrival, cone, unknowns }));
            }
        }
    }
}

/// Prefers a race without null in a typed column, and whose messages fit their types.
fn find_race<'a>(
    runs: &mut Runs<'a>,
    name: &str,
    progress: Progress<'_>,
) -> Result<Option<Solution<'a>>, LimitExceeded> {
    progress(format!("{name}: describing the runs of {} facts", runs.cone.len()));
    runs.add_run(true)?;
    runs.add_run(false)?;
    let (unknowns, mut round) = (runs.logic.unknowns(), 1u64);
    let mut tell = || {
        progress(format!("{name}: looking for a race among {unknowns} values, round {round}"));
        round += 1;
    };
    match runs.solve(&[runs.logic.without_nulls], &mut tell)? {
        None if runs.logic.has_typed_columns() => runs.solve(&[], &mut tell),
        found => Ok(found),
    }
}

fn witness(
    judge: &Judge<'_>,
    runs: &Runs<'_>,
    Solution { model, input: world, traces }: &Solution<'_>,
) -> Option<Witness> {
    let (flat, input) = (judge.flat, world.input());
    let schedule = |trace: &Trace| {
        let mut planner = Planner { flat, world, simulator: judge.start(&input), steps: Vec::new() };
        for step in &trace.steps {
            let delivered = runs.delivered(step).map(|(_, (relation, symbols))| (*relation, model.row(symbols)));
            planner.take(step.node, delivered.collect(), &runs.is_timed)?;
        }
        Some(planner.steps)
    };
    let (runs, (output, symbols)) = ([schedule(&traces[0])?, schedule(&traces[1])?], runs.goal());
    Some(Witness { node: flat[*output].node, fact: flat.fact(*output, model.row(symbols)), input, runs })
}

/// Fills in the steps that the formula leaves out: those that supply the messages without a time.
struct Planner<'a> {
    flat: &'a Flat,
    /// Has a derivation for each such message.
    world: &'a World<'a>,
    simulator: Simulator,
    steps: Vec<Step>,
}

impl Planner<'_> {
    fn take(&mut self, node: NodeId, messages: Set<(RelationId, Row)>, is_timed: &[bool]) -> Option<()> {
        let flat = self.flat;
        // Supplying a message can use up copies of those that it is made from, so they come after it.
        let mut supplied: Vec<_> = messages.iter().filter(|(relation, _)| !is_timed[relation.0]).collect();
        supplied.sort_by_cached_key(|(relation, _)| {
            Reverse(flat.strata.iter().position(|stratum| stratum.contains(relation)))
        });
        for (relation, row) in supplied {
            if self.simulator.buffer(node).count(&flat.fact(*relation, row.clone())) == 0 {
                let Derivation { rule, binding } = self.world.table(*relation).derivation(row)?;
                let rule = &flat[*relation].rules[*rule];
                let read = rule.positive().filter(|atom| flat[atom.relation].role == Role::Message);
                self.take(
                    rule.node,
                    read.map(|atom| Some((atom.relation, atom.row(binding)?))).collect::<Option<_>>()?,
                    is_timed,
                )?;
            }
        }
        let step =
            Step::new(node, StepKind::Tick, messages.into_iter().map(|(relation, row)| flat.fact(relation, row)));
        self.simulator.step(&step).ok()?;
        self.steps.push(step);
        Some(())
    }
}
