//! Proves that a fact can no longer be output, whatever the nodes' rules, if the nodes can reach only a few states.
//!
//! A message that is in a buffer, or that any reachable state sends, is taken to be there for good. Each node can then be
//! explored apart from the others, with every subset of its messages in every state. That covers all real runs, and is
//! cheap enough to repeat for each input and each attempt to make a witness smaller.

use std::cell::Cell;

use hashbrown::HashSet;

use crate::budget::Budget;
use crate::network::simulate::{Change, Node, Simulator};
use crate::network::{Fact, NodeId, Set};
use crate::program::{Effect, Kind, Rule};

/// The steps that one search may spend on exploring, and those that one proof may.
pub const ALL_STEPS: usize = 200_000;
const STEPS: usize = 10_000;
const MOST_MESSAGES: usize = 10;

struct Explored {
    /// The messages that it reads.
    reads: HashSet<std::sync::Arc<str>>,
    messages: Set<Fact>,
    /// Each with the number of subsets of `messages` that it has been given. Subsets are numbered by their bits.
    states: Vec<(Node, usize)>,
    seen: HashSet<Vec<u8>>,
}

impl Explored {
    fn receive(&mut self, message: Fact) {
        if self.reads.contains(&message.name) {
            self.messages.insert(message);
        }
    }

    fn new(simulator: &Simulator, id: NodeId, goal: NodeId) -> Explored {
        let (node, program) = (simulator.node(id), simulator.node(id).program());
        let matters = id == goal || program.rules.iter().any(|rule| matches!(rule.effect, Effect::Send(_)));
        let atoms =
            program.rules.iter().filter(|_| matters).flat_map(Rule::premises).flat_map(|premise| premise.atoms());
        let reads = atoms.map(|(atom, ..)| program[atom.relation].name.clone()).collect();
        let states = matters.then(|| (node.clone(), 0)).into_iter().collect();
        let mut explored = Explored { reads, messages: Set::default(), states, seen: HashSet::new() };
        simulator.buffer(id).iter().for_each(|(message, _)| explored.receive(message.clone()));
        explored
    }
}

/// The number of states that the nodes can reach, if it is small and `goal` outputs `fact` in none of them.
pub fn states_without(
    simulator: &Simulator,
    goal: NodeId,
    fact: &Fact,
    steps_left: &Cell<usize>,
    budget: &Budget,
) -> Option<usize> {
    if steps_left.get() == 0 || simulator.node(goal).facts(Kind::Output).contains(fact) {
        return None;
    }
    let mut nodes: Vec<Explored> = simulator.node_ids().map(|id| Explored::new(simulator, id, goal)).collect();
    let floor = steps_left.get().saturating_sub(STEPS);
    loop {
        let before = steps_left.get();
        for id in simulator.node_ids() {
            let mut state = 0;
            while let Some((node, subset)) = nodes[id.0].states.get(state) {
                let messages = &nodes[id.0].messages;
                if messages.len() > MOST_MESSAGES || steps_left.get() == floor || budget.check().is_err() {
                    return None;
                }
                if *subset == 1 << messages.len() {
                    state += 1;
                    continue;
                }
                steps_left.set(steps_left.get() - 1);
                let delivered =
                    messages.iter().enumerate().filter(|(bit, _)| subset >> bit & 1 == 1).map(|(_, message)| message);
                let (mut next, mut is_output) = (node.clone(), false);
                next.step(delivered, |change| is_output |= matches!(change, Change::Output(new) if new == *fact))
                    .ok()?;
                if is_output && id == goal {
                    return None;
                }
                for (message, to) in next.sent().filter_map(|(message, to)| Some((message, simulator.addressee(&to)?)))
                {
                    nodes[to.0].receive(message);
                }
                nodes[id.0].states[state].1 += 1;
                if nodes[id.0].seen.insert(next.fingerprint()?) {
                    nodes[id.0].states.push((next, 0));
                }
            }
        }
        if steps_left.get() == before {
            return Some(nodes.iter().map(|node| node.states.len()).sum());
        }
    }
}
