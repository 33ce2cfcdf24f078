//! Runs a network, one step at a time.
//!
//! A [`Simulator`] holds the nodes and their buffers, and takes whatever [`Step`] it is given. Who chooses the steps is
//! not its concern: a [`Scheduler`], a schedule file, the verifier, or someone at the REPL.

mod buffer;
mod event;
mod misfit;
mod node;
mod scheduler;

use std::sync::Arc;

pub use buffer::Buffer;
pub use event::{Event, FailedRun, numbered};
use hashbrown::HashMap;
pub use node::{Change, Node, NodeError, Past};
pub use scheduler::Scheduler;

use super::{Data, Fact, Input, NodeId, Set};
use crate::budget::{Budget, LimitExceeded};
use crate::diagnostic::Sources;
use crate::program::{Kind, Network};
use crate::reasoner::{self, Cause};
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// The messages are delivered.
    Tick,
    /// The messages leave the buffer unread.
    Loss,
    /// The node stops for good.
    Crash,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub node: NodeId,
    pub kind: StepKind,
    /// Different messages, each with the number of copies that leave the buffer.
    pub messages: Vec<(Fact, u64)>,
}

impl Step {
    /// A message that is listed twice takes two copies.
    pub fn new(node: NodeId, kind: StepKind, messages: impl IntoIterator<Item = Fact>) -> Step {
        let mut counts = super::Map::default();
        for message in messages {
            *counts.entry(message).or_default() += 1;
        }
        Step { node, kind, messages: counts.into_iter().collect() }
    }
}

/// How many faults a run may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    /// Copies of messages.
    pub losses: usize,
    pub crashes: usize,
}

/// Why a step could not be taken.
pub enum Failure {
    /// The buffer has fewer copies than the step takes. Nothing has changed.
    Missing {
        node: NodeId,
        kind: StepKind,
        message: Fact,
        wanted: u64,
        held: u64,
    },
    /// The node has crashed before. Nothing has changed.
    Crashed(NodeId),
    Node(NodeId, NodeError),
    /// A claim could not be judged.
    Claim(reasoner::Error),
    Limit(LimitExceeded),
}

impl From<LimitExceeded> for Failure {
    fn from(exceeded: LimitExceeded) -> Failure {
        Failure::Limit(exceeded)
    }
}

impl Failure {
    /// The limit that was passed, if the network itself is not at fault.
    pub fn limit(&self) -> Option<LimitExceeded> {
        match self {
            Failure::Limit(exceeded) => Some(*exceeded),
            Failure::Node(_, NodeError::Engine(error)) | Failure::Claim(error) => {
                if let Cause::Limit(exceeded) = error.cause { Some(exceeded) } else { None }
            }
            _ => None,
        }
    }

    pub fn describe(&self, network: &Network, sources: &Sources) -> String {
        match self {
            Failure::Missing { node, message, held: 0, .. } => {
                format!("`{message}` is not in the buffer of {}", network.name(*node))
            }
            Failure::Missing { node, kind, message, wanted, held } => {
                let (verb, node) = (if *kind == StepKind::Loss { "lost" } else { "delivered" }, network.name(*node));
                format!("`{message}` is {verb} {wanted} times, but the buffer of {node} holds {held}")
            }
            Failure::Crashed(node) => format!("{} has crashed, so it takes no step", network.name(*node)),
            Failure::Node(node, error) => format!("node {}: {}", network.name(*node), error.describe(sources)),
            Failure::Claim(error) => match &error.activity {
                reasoner::Activity::Evaluating { rule: Some(claim), .. } => {
                    format!("{} in the claim at {}", error.cause, sources.location(*claim))
                }
                _ => format!("{} in a claim", error.cause),
            },
            Failure::Limit(exceeded) => exceeded.to_string(),
        }
    }
}

#[derive(Clone)]
pub struct Simulator {
    nodes: Vec<Node>,
    buffers: Vec<Buffer>,
    has_crashed: Vec<bool>,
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
            has_crashed: vec![false; count],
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

    pub fn has_crashed(&self, node: NodeId) -> bool {
        self.has_crashed[node.0]
    }

    /// The node that a value names.
    pub fn addressee(&self, value: &Value) -> Option<NodeId> {
        self.addresses.get(value).copied()
    }

    /// The step that delivers the whole buffer of `node`.
    pub fn flush(&self, node: NodeId) -> Step {
        let messages = self.buffer(node).iter().map(|(message, count)| (message.clone(), count)).collect();
        Step { node, kind: StepKind::Tick, messages }
    }

    /// Takes a step, and returns the facts that it adds to the node's outputs.
    pub fn step(&mut self, Step { node, kind, messages }: &Step) -> Result<Vec<Fact>, Failure> {
        self.budget.check()?;
        if self.has_crashed(*node) && *kind != StepKind::Loss {
            return Err(Failure::Crashed(*node));
        }
        for (message, wanted) in messages {
            let held = self.buffer(*node).count(message);
            if held < *wanted {
                let (message, wanted) = (message.clone(), *wanted);
                return Err(Failure::Missing { node: *node, kind: *kind, message, wanted, held });
            }
        }
        self.buffers[node.0].take(messages);
        if *kind != StepKind::Tick {
            self.has_crashed[node.0] |= *kind == StepKind::Crash;
            return Ok(Vec::new());
        }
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
            .step(messages.iter().map(|(message, _)| message), note)
            .map_err(|error| Failure::Node(*node, error))?;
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
