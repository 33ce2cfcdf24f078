//! What the nodes are given from outside: the facts of their inputs and streams.

use std::path::Path;

use super::{Fact, Input, NodeId, Set, listed, programs};
use crate::diagnostic::{counted, nearest};
use crate::input::{self, WrittenFact};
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

    /// Adds the facts of a file, and returns warnings. A fact without a node goes to every node that declares it.
    pub fn read_facts(&mut self, network: &Network, path: &Path) -> Result<Vec<String>, String> {
        let (mut skipped, mut warnings) = (Set::default(), Vec::new());
        for written in input::read_facts(path, None).map_err(|error| error.to_string())? {
            let located = |text: String| format!("{}:{}: {text}", path.display(), written.line);
            let (name, arity) = (&written.name, written.values.len());
            if programs(network).any(|(_, program)| program.named(name).next().is_some()) {
                self.admit_written(network, &written).map_err(located)?;
            } else if !name.is_empty() && skipped.insert((name.clone(), arity)) {
                warnings
                    .push(located(format!("the network never mentions `{name}/{arity}`, so its facts are skipped")));
            }
        }
        Ok(warnings)
    }

    fn admit_written(
        &mut self,
        network: &Network,
        WrittenFact { node, name, tick, values, .. }: &WrittenFact,
    ) -> Result<(), String> {
        let nodes = match node {
            Some(node) => vec![network.node_called(node)?],
            None => network.declarations(name).into_iter().map(|(node, _)| node).collect(),
        };
        if nodes.is_empty() {
            return Err(undeclared(name));
        }
        nodes.into_iter().try_for_each(|node| self.admit(network, node, *tick, name, values))
    }

    fn admit(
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

    /// Adds the rows of a table for `REL` or `NODE::REL`. Without a node, its column `node` has it.
    pub fn read_table(
        &mut self,
        network: &Network,
        target: &str,
        path: &Path,
        options: &input::Options,
        notes: &mut input::Notes,
    ) -> Result<(), String> {
        let (own, name) = match target.split_once("::") {
            Some((node, name)) => (Some(network.node_called(node)?), name),
            None => (None, target),
        };
        let declarations = network.declarations(name);
        let mut fitting =
            declarations.iter().filter(|(node, _)| own.is_none_or(|own| own == *node)).map(|(_, relation)| *relation);
        let relation = fitting.next().ok_or_else(|| match own {
            Some(node) => format!("{} does not declare `{name}` as an `input` or a `stream`", network.name(node)),
            None => undeclared(name),
        })?;
        if fitting.any(|other| (other.kind, &other.columns) != (relation.kind, &relation.columns)) {
            return Err(format!(
                "the nodes declare `{name}` in different ways; give each its table, with `--input NODE::{name}=FILE`"
            ));
        }
        for row in
            input::read_table(path, relation, None, own.is_none(), options, notes).map_err(|error| error.to_string())?
        {
            let located = |text: String| format!("{}:{}: {text}", path.display(), row.line);
            let named = || network.node_called(row.node.as_deref().ok_or("the cell in the column `node` is empty")?);
            own.map_or_else(named, Ok)
                .and_then(|node| self.admit(network, node, row.tick, name, &row.values))
                .map_err(located)?;
        }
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
