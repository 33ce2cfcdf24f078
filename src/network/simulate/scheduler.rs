//! A seeded, fair choice of steps, and the test for when a network has settled.
//!
//! First come random steps that deliver random parts of buffers, and among them the faults. Then the nodes that are left
//! take turns and receive their whole buffers, so nothing waits for ever. These rounds are deterministic: once one ends
//! as it began, all later ones will.

use fastrand::Rng;

use super::node::magnitude;
use super::{Faults, Simulator, Step, StepKind};
use crate::network::NodeId;
use crate::program::{Formula, Kind, Rule, Shape, Term, Window};

/// The random phase has up to this many steps for each node.
const RANDOM_STEPS: usize = 12;
/// A change to memory shows at the node's next tick, so one quiet round proves nothing.
const QUIET_ROUNDS: u64 = 2;

pub struct Scheduler {
    random: Rng,
    random_steps: usize,
    /// Those that may still come.
    faults: Faults,
    /// How often each node is picked in the random phase. Slow nodes let others run far ahead.
    speeds: Vec<usize>,
    /// The nodes that have yet to step in this round.
    turns: Vec<NodeId>,
    /// The simulator's version and the buffers' sets of messages, after the last round.
    last_round: Option<(u64, Vec<Vec<usize>>)>,
    /// How many rounds in a row have changed neither.
    quiet: u64,
    /// The fingerprints of the nodes that use time, when `quiet` was last a power of two.
    remembered: Option<Vec<Option<Vec<u8>>>>,
}

impl Scheduler {
    pub fn new(simulator: &Simulator, seed: u64, faults: Faults) -> Scheduler {
        let mut random = Rng::with_seed(seed);
        let speeds: Vec<usize> = simulator.node_ids().map(|_| random.usize(1..=4)).collect();
        let random_steps = random.usize(speeds.len()..=speeds.len() * RANDOM_STEPS);
        Scheduler {
            random,
            random_steps,
            faults,
            speeds,
            turns: Vec::new(),
            last_round: None,
            quiet: 0,
            remembered: None,
        }
    }

    /// The step to take next, or `None` if the network has settled.
    pub fn next(&mut self, simulator: &Simulator) -> Option<Step> {
        if self.random_steps > 0 {
            if let Some(fault) = self.random_fault(simulator) {
                return Some(fault);
            }
            self.random_steps -= 1;
            return self.random_step(simulator);
        }
        if self.turns.is_empty() && !self.has_settled(simulator) {
            self.turns = running(simulator).collect();
            self.turns.reverse();
        }
        self.turns.pop().map(|node| simulator.flush(node))
    }

    fn random_step(&mut self, simulator: &Simulator) -> Option<Step> {
        let tickets = running(simulator).flat_map(|node| std::iter::repeat_n(node, self.speeds[node.0]));
        let node = self.random.choice(tickets.collect::<Vec<_>>())?;
        let share = self.random.f64();
        let picked = simulator.buffer(node).iter().filter(|_| self.random.f64() < share);
        Some(Step::new(node, StepKind::Tick, picked.map(|(message, _)| message.clone())))
    }

    /// The chances spread the faults over the random phase, and leave some runs with fewer than are allowed.
    fn random_fault(&mut self, simulator: &Simulator) -> Option<Step> {
        let Scheduler { random, random_steps, faults, .. } = self;
        let mut is_due =
            |left: usize| left > 0 && random.usize(..*random_steps + 2) < left.min(random_steps.div_ceil(2));
        if is_due(faults.crashes) {
            faults.crashes -= 1;
            return Some(Step::new(random.choice(running(simulator).collect::<Vec<_>>())?, StepKind::Crash, []));
        }
        // A message that is sent once waits only briefly, so losses must come sooner than that.
        if faults.losses == 0 || random.u8(..4) > 0 {
            return None;
        }
        let letters =
            running(simulator).flat_map(|node| simulator.buffer(node).iter().map(move |(message, _)| (node, message)));
        let (node, message) = random.choice(letters.collect::<Vec<_>>())?;
        faults.losses -= 1;
        Some(Step::new(node, StepKind::Loss, [message.clone()]))
    }

    fn has_settled(&mut self, simulator: &Simulator) -> bool {
        let round = Some((simulator.version, simulator.buffers.iter().map(|buffer| buffer.signature()).collect()));
        if round != self.last_round || running(simulator).any(|node| simulator.node(node).awaits_stream()) {
            (self.last_round, self.quiet, self.remembered) = (round, 0, None);
            return false;
        }
        self.quiet += 1;
        self.quiet >= QUIET_ROUNDS && self.has_time_run_out(simulator)
    }

    /// Whether the passing of ticks alone can change nothing any more: the windows have come back to an earlier state.
    fn has_time_run_out(&mut self, simulator: &Simulator) -> bool {
        let uses_time = |node: &NodeId| simulator.node(*node).program().rules.iter().any(Rule::is_temporal);
        let timed: Vec<NodeId> = running(simulator).filter(uses_time).collect();
        let fingerprints: Vec<_> = timed.iter().map(|&node| simulator.node(node).fingerprint()).collect();
        let has_waited = |(&node, fingerprint): (&NodeId, &Option<_>)| {
            fingerprint.is_some() || self.quiet > horizon(simulator, node)
        };
        if timed.is_empty() || self.remembered.as_ref() == Some(&fingerprints) {
            return timed.iter().zip(&fingerprints).all(has_waited);
        }
        if self.quiet.is_power_of_two() {
            self.remembered = Some(fingerprints);
        }
        false
    }
}

/// The nodes that have not crashed.
fn running(simulator: &Simulator) -> impl Iterator<Item = NodeId> {
    simulator.node_ids().filter(|&node| !simulator.has_crashed(node))
}

/// How many quiet ticks to wait for a node that computes with its ticks, so that no fingerprint can tell: twice the
/// windows and numbers in a rule, plus the largest number in the node's data if a body uses a tick as a value.
fn horizon(simulator: &Simulator, id: NodeId) -> u64 {
    let node = simulator.node(id);
    let (mut longest, mut reads_ticks) = (0, false);
    for rule in node.program().rules.iter().filter(|rule| rule.is_temporal()) {
        let mut length = 0u64;
        let mut add = |part: &Formula| {
            let mut terms = part.terms();
            reads_ticks |= matches!(part.shape, Shape::At(..)) || terms.iter().any(|term| term.uses_now());
            while let Some(term) = terms.pop() {
                length = length.saturating_add(Term::as_value(term).map_or(0, magnitude));
                terms.extend(term.children());
            }
            length = length.saturating_add(match part.shape {
                Shape::Window(Window::Range { back, step, .. }, _) => {
                    back.unsigned_abs().saturating_add(step.unsigned_abs())
                }
                Shape::Window(Window::Tumble { length, step } | Window::Each { length, step }, _) => {
                    length.max(step).unsigned_abs()
                }
                _ => 0,
            });
        };
        rule.premises().into_iter().for_each(|premise| premise.visit(&mut add));
        longest = longest.max(length);
    }
    let memory = node.facts(Kind::Memory);
    let held =
        memory.iter().chain(simulator.buffer(id).iter().map(|(message, _)| message)).flat_map(|fact| &*fact.values);
    let largest = if reads_ticks { held.map(magnitude).fold(node.largest_number(), u64::max) } else { 0 };
    longest.saturating_mul(2).saturating_add(largest)
}
