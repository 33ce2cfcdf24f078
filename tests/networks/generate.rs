//! Random networks, queries and inputs.

use fastrand::Rng;

use crate::naive::{Atom, Effect, Facts, Literal, Network, Rule, VARIABLES};

type Relations = Vec<(String, usize)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Simple,
    /// Also recursion, `delete`, negated messages, sending from memory, and windows.
    General,
}

fn relations(prefix: &str, count: usize, random: &mut Rng) -> Relations {
    (0..count).map(|number| (format!("{prefix}{number}"), [0, 1, 1, 1, 1, 1, 2][random.usize(..7)])).collect()
}

/// Draws the terms of one rule, and knows which variables its positive atoms have bound.
struct Terms<'a> {
    random: &'a mut Rng,
    bound: Vec<String>,
}

impl Terms<'_> {
    fn constant(&mut self) -> String {
        ["k", "k", "q"][self.random.usize(..3)].into()
    }

    fn binding(&mut self, relations: &[(String, usize)]) -> Atom {
        let (name, arity) = self.random.choice(relations).unwrap().clone();
        let mut term = |_| match self.random.usize(..14) {
            0 => self.constant(),
            pick => {
                self.bound.push(VARIABLES[[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2][pick]].into());
                self.bound[self.bound.len() - 1].clone()
            }
        };
        Atom { name, terms: (0..arity).map(&mut term).collect() }
    }

    fn known(&mut self) -> String {
        let variable = self.random.choice(&self.bound).cloned().filter(|_| self.random.usize(..12) > 0);
        variable.unwrap_or_else(|| self.constant())
    }

    fn testing(&mut self, relations: &[(String, usize)]) -> Atom {
        let (name, arity) = self.random.choice(relations).unwrap().clone();
        Atom { name, terms: (0..arity).map(|_| self.known()).collect() }
    }

    fn sometimes(&mut self, percent: usize) -> bool {
        self.random.usize(..100) < percent
    }

    /// Perhaps a test of an input, and perhaps an inequality.
    fn filters(&mut self, inputs: &[(String, usize)]) -> Vec<Literal> {
        let input = self.sometimes(40).then(|| Literal::Atom(self.testing(inputs), self.random.bool()));
        let unequal = self.sometimes(10).then(|| Literal::Unequal(self.known(), self.known()));
        input.into_iter().chain(unequal).collect()
    }
}

pub fn network(language: Language, random: &mut Rng) -> Network {
    let nodes = ["p", "q", "r"][..random.usize(2..=3)].to_vec();
    let (messages, inputs) = (relations("m", random.usize(2..=4), random), relations("a", 2, random));
    let mut network = Network { nodes, messages, inputs, rules: Vec::new() };
    // Each message has a usual addressee, so that most rules can fire. Most go to the first node, which has the state.
    let homes: Vec<usize> =
        network.messages.iter().map(|_| random.usize(..network.nodes.len() + 2).saturating_sub(2)).collect();
    let state = [relations("s", random.usize(1..=3), random), relations("out", random.usize(1..=2), random)].concat();
    for message in 0..homes.len() {
        for _ in 0..random.usize(1..=2) {
            let mut rule = send_rule(&network, &homes, message, random);
            generalise(&mut rule, &network, &state, language, random);
            network.rules.push(rule);
        }
    }
    let mut readable: Relations = network
        .messages
        .iter()
        .zip(&homes)
        .filter(|(_, home)| **home == 0)
        .map(|(message, _)| message.clone())
        .collect();
    readable.extend(readable.is_empty().then(|| network.messages[0].clone()));
    for head in 0..state.len() {
        for _ in 0..random.usize(1..=2) {
            let mut rule = state_rule(&network, &readable, &state, head, random);
            generalise(&mut rule, &network, &state, language, random);
            network.rules.push(rule);
        }
    }
    network
}

fn send_rule(network: &Network, homes: &[usize], message: usize, random: &mut Rng) -> Rule {
    let mut terms = Terms { random, bound: Vec::new() };
    let relayed = (message > 0 && terms.sometimes(55)).then(|| terms.random.usize(..message));
    let node = relayed.map_or_else(|| terms.random.usize(..network.nodes.len()), |relayed| homes[relayed]);
    let mut read = vec![terms.binding(relayed.map_or(&network.inputs, |relayed| &network.messages[relayed..=relayed]))];
    if terms.sometimes(20) {
        read.push(terms.binding(
            &[&network.inputs, &network.messages[..message], &[("all".into(), 1), ("id".into(), 1)]].concat(),
        ));
    }
    let body = read.into_iter().map(|atom| Literal::Atom(atom, true)).chain(terms.filters(&network.inputs)).collect();
    let to =
        terms.bound.last().cloned().filter(|_| terms.sometimes(10)).unwrap_or(network.nodes[homes[message]].into());
    Rule { node, effect: Effect::Send(to), head: terms.testing(&network.messages[message..=message]), body }
}

fn state_rule(
    network: &Network,
    messages: &[(String, usize)],
    state: &[(String, usize)],
    head: usize,
    random: &mut Rng,
) -> Rule {
    let mut terms = Terms { random, bound: Vec::new() };
    let count = [0, 1, 1, 1, 1, 2][terms.random.usize(..6)];
    let mut body: Vec<Literal> = (0..count).map(|_| Literal::Atom(terms.binding(messages), true)).collect();
    let head_atom = if count == 0 {
        // Without a message, every variable must be in the head.
        let (name, arity) = state[head].clone();
        terms.bound.extend((arity > 0).then(|| "X".to_string()));
        let (source, width) = terms.random.choice([&network.inputs, &state[..head]].concat()).unwrap();
        terms.bound.retain(|_| width > 0);
        let term = terms.bound.first().cloned().unwrap_or("k".into());
        body.push(Literal::Atom(Atom { name: source, terms: vec![term.clone(); width] }, true));
        Atom { name, terms: vec![term; arity] }
    } else {
        terms.testing(&state[head..=head])
    };
    body.extend(terms.filters(&network.inputs));
    terms.bound.retain(|variable| head_atom.terms.contains(variable));
    body.extend((head > 0 && terms.sometimes(30)).then(|| Literal::Atom(terms.testing(&state[..head]), true)));
    let is_output = head_atom.name.starts_with("out");
    body.extend(terms.sometimes(if is_output { 85 } else { 30 }).then(|| Literal::Atom(terms.testing(state), false)));
    Rule { node: 0, effect: if is_output { Effect::Output } else { Effect::Insert }, head: head_atom, body }
}

fn generalise(rule: &mut Rule, network: &Network, state: &[(String, usize)], language: Language, random: &mut Rng) {
    if language == Language::Simple {
        return;
    }
    let bound = rule.head.terms.iter().filter(|term| VARIABLES.contains(&term.as_str())).cloned().collect();
    let mut terms = Terms { random, bound };
    let sign = terms.random.bool();
    match terms.random.usize(..14) {
        0 | 1 | 5 if rule.effect == Effect::Insert => rule.effect = Effect::Delete,
        2 => rule.body.push(Literal::Atom(terms.testing(&network.messages), sign)),
        3 => rule.body.push(Literal::Atom(terms.testing(state), sign)),
        4 => rule.body.push(Literal::Lately(terms.testing(&network.messages), sign, terms.random.usize(..3))),
        _ => {}
    }
}

/// Nodes and inputs, and `query` rules for `p::out`, whose atoms have their node in their name.
pub fn queries(random: &mut Rng) -> (Network, Vec<Rule>) {
    let network = Network {
        nodes: vec!["p", "q", "r"],
        messages: Vec::new(),
        inputs: relations("a", 2, random),
        rules: Vec::new(),
    };
    let located = |node: &&str| {
        network.inputs.iter().map(|(name, arity)| (format!("{node}::{name}"), *arity)).collect::<Relations>()
    };
    let readable: Relations = network.nodes.iter().flat_map(located).chain([("all".into(), 1)]).collect();
    let result = [("p::out".to_string(), random.usize(0..=2))];
    let rule = |_| {
        let mut terms = Terms { random, bound: Vec::new() };
        let mut body: Vec<Literal> =
            (0..terms.random.usize(1..=3)).map(|_| Literal::Atom(terms.binding(&readable), true)).collect();
        body.extend((0..3).flat_map(|_| terms.filters(&readable)));
        Rule { node: 0, effect: Effect::Output, head: terms.testing(&result), body }
    };
    let rules = (0..3).map(rule).collect();
    (network, rules)
}

/// Each possible fact over `values` is there with the chance `percent`.
pub fn input(network: &Network, values: &[&str], percent: usize, random: &mut Rng) -> Facts {
    let facts = |(name, arity): &(String, usize)| {
        let row = |number: usize| {
            (0..*arity as u32).map(|column| values[number / values.len().pow(column) % values.len()].into()).collect()
        };
        (0..values.len().pow(*arity as u32))
            .map(|number| Atom { name: name.clone(), terms: row(number) }.to_string())
            .collect::<Vec<_>>()
    };
    network
        .nodes
        .iter()
        .map(|_| network.inputs.iter().flat_map(facts).filter(|_| random.usize(..100) < percent).collect())
        .collect()
}
