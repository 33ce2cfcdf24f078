//! Networks straight from the definitions: every rule is tried with every assignment, and buffers are lists of copies.

use std::collections::BTreeSet;
use std::fmt;

pub const VARIABLES: [&str; 3] = ["X", "Y", "Z"];

#[derive(Clone, Debug)]
pub struct Atom {
    pub name: String,
    pub terms: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Literal {
    /// With whether it is positive.
    Atom(Atom, bool),
    /// `[range n] some` before a message.
    Lately(Atom, bool, usize),
    Unequal(String, String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Insert,
    Delete,
    Output,
    Send(String),
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub node: usize,
    pub effect: Effect,
    pub head: Atom,
    pub body: Vec<Literal>,
}

#[derive(Clone, Debug)]
pub struct Network {
    pub nodes: Vec<&'static str>,
    /// Names with arities. Every node has every input.
    pub messages: Vec<(String, usize)>,
    pub inputs: Vec<(String, usize)>,
    pub rules: Vec<Rule>,
}

/// For each node, facts as they print.
pub type Facts = Vec<BTreeSet<String>>;

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.terms.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}({})", self.name, self.terms.join(","))
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let not = |is_positive: &bool| if *is_positive { "" } else { "not " };
        match self {
            Literal::Atom(atom, sign) => write!(f, "{}{atom}", not(sign)),
            Literal::Lately(atom, sign, range) => write!(f, "{}[range {range}] some {atom}", not(sign)),
            Literal::Unequal(left, right) => write!(f, "{left} != {right}"),
        }
    }
}

impl Rule {
    /// What follows the head in its text.
    pub fn ending(&self) -> String {
        let body: Vec<String> = self.body.iter().map(Literal::to_string).collect();
        if body.is_empty() { ".".into() } else { format!(" :- {}.", body.join(", ")) }
    }

    /// The rule with `values` in place of [`VARIABLES`].
    fn with(&self, values: [&String; 3]) -> Rule {
        let term = |term: &String| VARIABLES.iter().position(|name| name == term).map_or(term, |at| values[at]).clone();
        let atom = |atom: &Atom| Atom { name: atom.name.clone(), terms: atom.terms.iter().map(term).collect() };
        let literal = |literal: &Literal| match literal {
            Literal::Atom(inner, sign) => Literal::Atom(atom(inner), *sign),
            Literal::Lately(inner, sign, range) => Literal::Lately(atom(inner), *sign, *range),
            Literal::Unequal(left, right) => Literal::Unequal(term(left), term(right)),
        };
        let effect = if let Effect::Send(to) = &self.effect { Effect::Send(term(to)) } else { self.effect.clone() };
        Rule { node: self.node, effect, head: atom(&self.head), body: self.body.iter().map(literal).collect() }
    }

    /// Every instance over `domain`.
    pub fn instances(&self, domain: &BTreeSet<String>) -> Vec<Rule> {
        let ending = self.ending();
        let [xs, ys, zs] = VARIABLES.map(|name| domain.iter().take(if ending.contains(name) { usize::MAX } else { 1 }));
        xs.flat_map(|x| ys.clone().map(move |y| (x, y)))
            .flat_map(|(x, y)| zs.clone().map(move |z| self.with([x, y, z])))
            .collect()
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (keyword, relations) in [("message", &self.messages), ("input", &self.inputs)] {
            for (name, arity) in relations {
                let terms = (0..*arity).map(|column| format!("c{column}")).collect();
                writeln!(f, "{keyword} {}.", Atom { name: name.clone(), terms })?;
            }
        }
        writeln!(f, "node {} {{ }}", self.nodes.join(", "))?;
        for rule @ Rule { head, .. } in &self.rules {
            let start = match &rule.effect {
                Effect::Insert => format!("insert {head}"),
                Effect::Delete => format!("delete {head}"),
                Effect::Output => format!("output {head}"),
                Effect::Send(to) => format!("send {head} to {to}"),
            };
            writeln!(f, "node {} {{ {start}{} }}", self.nodes[rule.node], rule.ending())?;
        }
        Ok(())
    }
}

impl Network {
    pub fn node(&self, name: &str) -> Option<usize> {
        self.nodes.iter().position(|node| *node == name)
    }

    /// The values of the input, the constant that rules may use, and the names of the nodes.
    pub fn domain(&self, input: &Facts) -> BTreeSet<String> {
        let values = input
            .iter()
            .flatten()
            .flat_map(|fact| fact.split(['(', ',', ')']).skip(1))
            .filter(|value| !value.is_empty());
        values.chain(["k"]).chain(self.nodes.iter().copied()).map(String::from).collect()
    }

    /// The instances whose literals about the input hold, without those literals.
    pub fn ground(&self, input: &Facts) -> Vec<Rule> {
        let truth = |node: usize, literal: &Literal| match literal {
            Literal::Unequal(left, right) => Some(left != right),
            Literal::Atom(atom, sign) if atom.name == "all" => Some(self.node(&atom.terms[0]).is_some() == *sign),
            Literal::Atom(atom, sign) if atom.name == "id" => Some((self.nodes[node] == atom.terms[0]) == *sign),
            Literal::Atom(atom, sign) if self.inputs.iter().any(|(name, _)| *name == atom.name) => {
                Some(input[node].contains(&atom.to_string()) == *sign)
            }
            _ => None,
        };
        let domain = self.domain(input);
        let mut instances: Vec<Rule> = self.rules.iter().flat_map(|rule| rule.instances(&domain)).collect();
        instances.retain(|rule| rule.body.iter().all(|literal| truth(rule.node, literal) != Some(false)));
        for Rule { node, body, .. } in &mut instances {
            body.retain(|literal| truth(*node, literal).is_none());
        }
        instances
    }
}

pub struct Run<'a> {
    network: &'a Network,
    instances: Vec<Rule>,
    pub buffers: Vec<Vec<String>>,
    pub memory: Facts,
    pub outputs: Facts,
    /// For each node, the messages of each of its steps.
    history: Vec<Vec<Vec<String>>>,
}

impl<'a> Run<'a> {
    pub fn new(network: &'a Network, input: &Facts) -> Run<'a> {
        let (count, instances) = (network.nodes.len(), network.ground(input));
        let (memory, outputs) = (vec![BTreeSet::new(); count], vec![BTreeSet::new(); count]);
        Run { network, instances, buffers: vec![Vec::new(); count], memory, outputs, history: vec![Vec::new(); count] }
    }

    /// Panics if a message is not in the buffer.
    pub fn step(&mut self, node: usize, messages: Vec<String>) {
        for message in &messages {
            let position =
                self.buffers[node].iter().position(|copy| copy == message).expect("the message is in the buffer");
            self.buffers[node].remove(position);
        }
        self.history[node].push(messages);
        let heard = |atom: &Atom, range: usize| {
            self.history[node].iter().rev().take(range + 1).flatten().any(|fact| *fact == atom.to_string())
        };
        let is_held = |fact: String| self.memory[node].contains(&fact) || self.outputs[node].contains(&fact);
        let holds = |literal: &Literal| match literal {
            Literal::Atom(atom, sign) => (heard(atom, 0) || is_held(atom.to_string())) == *sign,
            Literal::Lately(atom, sign, range) => heard(atom, *range) == *sign,
            Literal::Unequal(left, right) => left != right,
        };
        let fired: Vec<&Rule> =
            self.instances.iter().filter(|rule| rule.node == node && rule.body.iter().all(holds)).collect();
        let heads = |effect: Effect| -> BTreeSet<String> {
            fired.iter().filter(|rule| rule.effect == effect).map(|rule| rule.head.to_string()).collect()
        };
        let (inserted, deleted) = (heads(Effect::Insert), heads(Effect::Delete));
        self.memory[node] = &(&self.memory[node] - &(&deleted - &inserted)) | &(&inserted - &deleted);
        self.outputs[node].extend(heads(Effect::Output));
        for (buffer, name) in self.buffers.iter_mut().zip(&self.network.nodes) {
            buffer.extend(heads(Effect::Send(name.to_string())));
        }
    }

    /// The outputs as `simulate` prints them.
    pub fn lines(&self) -> BTreeSet<String> {
        lines(self.network, &self.outputs)
    }
}

/// Facts as the lines of a facts file.
pub fn lines(network: &Network, facts: &Facts) -> BTreeSet<String> {
    network
        .nodes
        .iter()
        .zip(facts)
        .flat_map(|(node, facts)| facts.iter().map(move |fact| format!("{node}::{fact}.")))
        .collect()
}
