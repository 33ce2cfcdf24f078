//! Networks of reasoners: running them, deciding whether they are consistent, and translating them from and to queries.
//!
//! [`simulate`] runs each node on the engine. The proofs instead work on the [`flat`] form of the rules: [`runs`]
//! describes all runs on all inputs as a formula in [`logic`], which [`verify`] searches for a race and
//! [`queries`] for the ways to produce an output. On one input, `explore` goes through all runs, which settles
//! [`claims`]. `docs/verify.md` has the arguments.

pub mod claims;
mod data;
pub mod diagram;
mod explore;
mod flat;
mod logic;
pub mod queries;
mod runs;
pub mod schedule;
pub mod simulate;
pub mod verify;
mod world;

use std::fmt;
use std::sync::Arc;

pub use data::Data;
use foldhash::fast::FixedState;

use crate::diagnostic::{Place, Sources};
use crate::program::{Kind, Network, Program};
use crate::value::Value;

// These iterate in the order of insertion, which makes every result the same on every run.
type Map<K, V> = indexmap::IndexMap<K, V, FixedState>;
type Set<T> = indexmap::IndexSet<T, FixedState>;

type Row = Arc<[Value]>;

/// Is told, in a few words, what a long analysis is doing.
pub type Progress<'a> = &'a dyn Fn(String);

/// A position in [`Network::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub usize);

/// A fact or a message. It names its relation, since each node numbers its relations in its own way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fact {
    pub name: Arc<str>,
    pub values: Row,
}

impl Ord for Fact {
    fn cmp(&self, other: &Fact) -> std::cmp::Ordering {
        (&self.name, self.values.len(), &self.values).cmp(&(&other.name, other.values.len(), &other.values))
    }
}

impl PartialOrd for Fact {
    fn partial_cmp(&self, other: &Fact) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        for (position, value) in self.values.iter().enumerate() {
            write!(f, "{}{value}", if position == 0 { '(' } else { ',' })?;
        }
        f.write_str(if self.values.is_empty() { "" } else { ")" })
    }
}

/// For each node, the facts of its `input` relations.
pub type Input = Vec<Vec<Fact>>;

impl Network {
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.nodes.iter().position(|node| &*node.name == name).map(NodeId)
    }

    pub fn has_inputs(&self) -> bool {
        programs(self).any(|(_, program)| program.relations.iter().any(|relation| relation.kind == Kind::Input))
    }

    /// The output relations, each after its node, as in `shop::ship`.
    pub fn output_names(&self) -> Set<String> {
        let mut names = Set::default();
        for node in &self.nodes {
            let outputs = node.program.relations.iter().filter(|relation| relation.kind == Kind::Output);
            names.extend(outputs.map(|relation| format!("{}::{}", node.name, relation.written_name())));
        }
        names
    }

    pub fn name(&self, node: NodeId) -> &str {
        &self.nodes[node.0].name
    }
}

fn programs(network: &Network) -> impl Iterator<Item = (NodeId, &Program)> {
    network.nodes.iter().enumerate().map(|(position, node)| (NodeId(position), &node.program))
}

/// The items with `, ` between them.
fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The text at a place, on one line.
fn quote(sources: &Sources, place: Place) -> String {
    sources.snippet(place).lines().map(str::trim).collect::<Vec<_>>().join(" ")
}
