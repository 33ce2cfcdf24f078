//! What the nodes are given from outside: the facts of their inputs and streams.

use super::{Fact, Input, NodeId, listed, programs};
use crate::diagnostic::{counted, nearest};
use crate::program::{Kind, Network, Program, Relation};
use crate::value::{Tick, Value};

#[derive(Clone, Debug, Default)]
pub struct Data {
    pub input: Input,
    /// For each node, its stream facts in the order of arrival.
    pub streams: Vec<Vec<(Tick, Fact)>>,
}

impl Data {
    /// The input and stream facts that are written in the network itself.
    pub fn written_in(network: &Network) -> Data {
        let count = network.nodes.len();
        let mut data = Data { input: vec![Vec::new(); count], streams: vec![Vec::new(); count] };
        for (node, program) in programs(network) {
            for written in &program.facts {
                let Relation { name, kind, .. } = &program[written.relation];
                if matches!(kind, Kind::Input | Kind::Stream) {
                    data.add(node, written.tick, Fact { name: name.clone(), values: written.values[..].into() });
                }
            }
        }
        data
    }

    fn add(&mut self, node: NodeId, tick: Option<Tick>, fact: Fact) {
        match tick {
            Some(tick) => self.streams[node.0].push((tick, fact)),
            None => self.input[node.0].push(fact),
        }
    }

    /// Adds a fact that names no node, at every node that declares it.
    pub fn admit_everywhere(
        &mut self,
        network: &Network,
        tick: Option<Tick>,
        name: &str,
        values: &[Value],
    ) -> Result<(), String> {
        let declarations = network.declarations(name);
        if declarations.is_empty() {
            return Err(undeclared(name));
        }
        for (node, _) in declarations {
            self.admit(network, node, tick, name, values)?;
        }
        Ok(())
    }

    /// Adds a fact of a stream, or without a tick one of an input, if it fits the node's declaration.
    pub fn admit(
        &mut self,
        network: &Network,
        node: NodeId,
        tick: Option<Tick>,
        name: &str,
        values: &[Value],
    ) -> Result<(), String> {
        if tick.is_some_and(|tick| tick < 0) {
            return Err("a node counts its ticks from 0".into());
        }
        let kind = if tick.is_some() { Kind::Stream } else { Kind::Input };
        self.add(node, tick, Admission::new(network, node).fit(kind, name, values.to_vec())?);
        Ok(())
    }
}

fn undeclared(name: &str) -> String {
    format!("no node declares `{name}` as an `input` or a `stream`")
}

impl Network {
    pub fn node_called(&self, name: &str) -> Result<NodeId, String> {
        const MOST_LISTED: usize = 12;
        let names = || self.nodes.iter().map(|node| &*node.name);
        self.find(name).ok_or_else(|| match nearest(name, names()) {
            Some(near) => format!("there is no node `{name}`; did you mean `{near}`?"),
            None if self.nodes.len() <= MOST_LISTED => {
                format!("there is no node `{name}`; the nodes are {}", listed(names()))
            }
            None => format!("there is no node `{name}`"),
        })
    }

    pub fn mentions(&self, relation: &str) -> bool {
        programs(self).any(|(_, program)| program.named(relation).next().is_some())
    }

    /// The input or stream that a table feeds at `node`, or else at all nodes, which must then declare it alike.
    pub fn fed_by_table(&self, node: Option<NodeId>, name: &str) -> Result<&Relation, String> {
        let mut declarations = self.declarations(name);
        if let Some(node) = node {
            declarations.retain(|&(at, _)| at == node);
        }
        let Some(&(_, relation)) = declarations.first() else {
            return Err(match node {
                Some(node) => format!("{} does not declare `{name}` as an `input` or a `stream`", self.name(node)),
                None => undeclared(name),
            });
        };
        if declarations.iter().any(|(_, other)| (other.kind, &other.columns) != (relation.kind, &relation.columns)) {
            return Err(format!(
                "the nodes declare `{name}` in different ways; give each its table, with `--input NODE::{name}=FILE`"
            ));
        }
        Ok(relation)
    }

    /// The inputs and streams of this name, each with its node.
    fn declarations(&self, name: &str) -> Vec<(NodeId, &Relation)> {
        let is_it =
            |relation: &&Relation| &*relation.name == name && matches!(relation.kind, Kind::Input | Kind::Stream);
        programs(self).filter_map(|(node, program)| Some((node, program.relations.iter().find(is_it)?))).collect()
    }
}

/// Checks facts from outside against the declarations of one node.
pub struct Admission<'a> {
    node: &'a str,
    program: &'a Program,
}

impl<'a> Admission<'a> {
    pub fn new(network: &'a Network, node: NodeId) -> Admission<'a> {
        Admission { node: network.name(node), program: &network.nodes[node.0].program }
    }

    /// The fact as a relation of that kind holds it.
    pub fn fit(&self, kind: Kind, name: &str, values: Vec<Value>) -> Result<Fact, String> {
        let Admission { node, program } = *self;
        let named = || program.named(name).map(|id| &program[id]);
        let Some(relation) = named().find(|relation| relation.kind == kind) else {
            return Err(match (named().next().map(|other| other.kind), kind) {
                (Some(Kind::Stream), Kind::Input) => {
                    format!("`{name}` is a stream, so its facts need a time, as in `@0 {node}::{name}…`")
                }
                (Some(Kind::Input), Kind::Stream) => format!("`{name}` is an input, so its facts have no time"),
                _ => format!("`{name}` is not declared as {} at {node}", kind.describe()),
            });
        };
        if values.len() != relation.arity() {
            return Err(format!("`{name}` has {}, not {}", counted(relation.arity(), "column"), values.len()));
        }
        // A message holds whatever its sender put in it.
        let fit = |(value, column): (Value, &crate::program::Column)| match column.type_.fit(value.clone()) {
            Some(fitted) if kind != Kind::Message => Ok(fitted),
            None if kind != Kind::Message => {
                Err(format!("`{value}` does not fit the column `{}: {}` of `{name}`", column.name, column.type_.name()))
            }
            _ => Ok(value),
        };
        Ok(Fact {
            name: relation.name.clone(),
            values: values.into_iter().zip(&relation.columns).map(fit).collect::<Result<_, _>>()?,
        })
    }
}
