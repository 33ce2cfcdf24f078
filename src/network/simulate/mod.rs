//! Runs a network, one step at a time.
//!
//! A [`Simulator`] holds the nodes and their buffers, and takes whatever [`Step`] it is given. Who chooses the steps is
//! not its concern: a [`Scheduler`], a schedule file, the verifier, or someone at the REPL.

mod buffer;
mod event;
mod node;
mod scheduler;

use std::sync::Arc;

pub use buffer::Buffer;
pub use event::Event;
use hashbrown::HashMap;
pub use node::{Change, Node};
pub use scheduler::Scheduler;

use super::{Data, Fact, Input, NodeId, Set};
use crate::budget::{Budget, LimitExceeded};
use crate::diagnostic::Sources;
use crate::program::{Kind, Network};
use crate::reasoner;
use crate::value::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub node: NodeId,
    /// Different messages, each with the number of copies that leave the buffer.
    pub deliver: Vec<(Fact, u64)>,
}

impl Step {
    /// A message that is listed twice takes two copies.
    pub fn new(node: NodeId, messages: impl IntoIterator<Item = Fact>) -> Step {
        let mut counts = super::Map::default();
        messages.into_iter().for_each(|message| *counts.entry(message).or_default() += 1);
        Step { node, deliver: counts.into_iter().collect() }
    }
}

/// Why a step could not be taken.
pub enum Failure {
    /// The buffer has fewer copies than the step delivers. Nothing has changed.
    Missing {
        node: NodeId,
        message: Fact,
        wanted: u64,
        held: u64,
    },
    Engine(NodeId, reasoner::Error),
    Limit(LimitExceeded),
}

impl From<LimitExceeded> for Failure {
    fn from(exceeded: LimitExceeded) -> Failure {
        Failure::Limit(exceeded)
    }
}

impl Failure {
    pub fn describe(&self, network: &Network, sources: &Sources) -> String {
        match self {
            Failure::Missing { node, message, held: 0, .. } => {
                format!("`{message}` is not in the buffer of {}", network.name(*node))
            }
            Failure::Missing { node, message, wanted, held } => {
                format!(
                    "`{message}` is delivered {wanted} times, but the buffer of {} holds {held}",
                    network.name(*node)
                )
            }
            Failure::Engine(node, error) => format!("node {}: {}", network.name(*node), error.describe(sources, None)),
            Failure::Limit(exceeded) => exceeded.to_string(),
        }
    }
}

#[derive(Clone)]
pub struct Simulator {
    nodes: Vec<Node>,
    buffers: Vec<Buffer>,
    /// For each node, what its last step sent: the addressees, each with a message's number in that buffer.
    outboxes: Vec<Set<(NodeId, usize)>>,
    addresses: Arc<HashMap<Value, NodeId>>,
    /// Goes up whenever the memory, records or outputs of a node change.
    version: u64,
    budget: Budget,
}

impl Simulator {
    pub fn new(network: &Network, data: &Data, budget: &Budget) -> Simulator {
        let nodes =
            super::programs(network).map(|(node, program)| Node::new(program, &data.streams[node.0], budget)).collect();
        let addresses = network.nodes.iter().enumerate().map(|(at, node)| (Value::Text(node.name.clone()), NodeId(at)));
        let count = network.nodes.len();
        let (buffers, outboxes) = (vec![Buffer::default(); count], vec![Set::default(); count]);
        Simulator {
            nodes,
            buffers,
            outboxes,
            addresses: Arc::new(addresses.collect()),
            version: 0,
            budget: budget.clone(),
        }
        .with(&data.input)
    }

    /// Adds input facts. Only before the first step.
    pub fn with(mut self, input: &Input) -> Simulator {
        for (node, facts) in self.nodes.iter_mut().zip(input) {
            facts.iter().for_each(|fact| node.add_input(fact));
        }
        self
    }

    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.0]
    }

    pub fn buffer(&self, node: NodeId) -> &Buffer {
        &self.buffers[node.0]
    }

    /// The node that a value names.
    pub fn addressee(&self, value: &Value) -> Option<NodeId> {
        self.addresses.get(value).copied()
    }

    /// The step that delivers the whole buffer of `node`.
    pub fn flush(&self, node: NodeId) -> Step {
        Step { node, deliver: self.buffer(node).iter().map(|(message, count)| (message.clone(), count)).collect() }
    }

    /// Takes a step, and returns the facts that it adds to the node's outputs.
    pub fn step(&mut self, Step { node, deliver }: &Step) -> Result<Vec<Fact>, Failure> {
        self.budget.check()?;
        for (message, wanted) in deliver {
            let held = self.buffer(*node).count(message);
            if held < *wanted {
                return Err(Failure::Missing { node: *node, message: message.clone(), wanted: *wanted, held });
            }
        }
        self.buffers[node.0].take(deliver);
        let Simulator { nodes, buffers, outboxes, addresses, version, .. } = self;
        let (outbox, mut outputs) = (&mut outboxes[node.0], Vec::new());
        let note = |change| match change {
            Change::Sending(is_sent, message, addressee) => {
                if let Some(&to) = addresses.get(&addressee) {
                    let letter = (to, buffers[to.0].number(message));
                    if is_sent {
                        outbox.insert(letter)
                    } else {
                        outbox.swap_remove(&letter)
                    };
                }
            }
            Change::Output(fact) => outputs.push(fact),
            Change::State => *version += 1,
        };
        nodes[node.0]
            .step(deliver.iter().map(|(message, _)| message), note)
            .map_err(|error| Failure::Engine(*node, error))?;
        outbox.iter().for_each(|&(to, number)| buffers[to.0].add_copy(number));
        *version += outputs.len() as u64;
        Ok(outputs)
    }

    fn gather(&self, facts_of: impl Fn(&Node) -> Vec<Fact>) -> Vec<(NodeId, Fact)> {
        let mut nodes: Vec<(&Value, &NodeId)> = self.addresses.iter().collect();
        nodes.sort();
        let sorted = |(_, &node): (_, &NodeId)| {
            let mut facts = facts_of(self.node(node));
            facts.sort();
            facts.into_iter().map(move |fact| (node, fact))
        };
        nodes.into_iter().flat_map(sorted).collect()
    }

    /// Sorted by the node's name, and then as facts sort.
    pub fn outputs(&self) -> Vec<(NodeId, Fact)> {
        self.gather(|node| node.facts(Kind::Output))
    }

    /// The result to print: like [`Simulator::outputs`], unless the network has a `#show`.
    pub fn shown(&self) -> Vec<(NodeId, Fact)> {
        self.gather(Node::shown)
    }
}
