//! Verdicts on all runs, against a naive search that knows no symmetry, no idle messages and no "so many or more".
//!
//! Its buffers drop what exceeds two copies. The random networks are too small to tell that from more.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fastrand::Rng;
use serde_json::Value as Json;

use crate::common::Folder;
use crate::naive::{Atom, Effect, Facts, Literal, Network, Rule};
use crate::properties::seeds;

const NODES: [&str; 3] = ["p", "q", "r"];
const COPIES: u8 = 2;
/// A network with more states is not searched.
const MOST_STATES: usize = 800;

fn atom(text: &str) -> Atom {
    let (name, term) =
        text.trim_end_matches(')').split_once('(').map_or((text, None), |(name, term)| (name, Some(term)));
    Atom { name: name.into(), terms: term.into_iter().map(String::from).collect() }
}

fn literal(text: &str, is_positive: bool) -> Literal {
    Literal::Atom(atom(text), is_positive)
}

/// The rules of the hub `p`, or those that its two clients share. The clients send it `up`, and it sends them `down`.
fn random_rules(node: usize, random: &mut Rng) -> Vec<Rule> {
    let heard: &[&str] = if node == 0 { &["up(X)", "up(X)", "note"] } else { &["down", "down", "note"] };
    let body = |random: &mut Rng, reads: u8| {
        let mut body = Vec::new();
        if random.u8(..10) < reads {
            body.push(literal(random.choice(heard).unwrap(), true));
        }
        for _ in 0..random.usize(..=2) {
            let plain = if node == 0 { "note" } else { "down" };
            body.push(match random.u8(..12) {
                0 => literal(plain, false),
                1 => Literal::Lately(atom(plain), random.bool(), 1),
                2 => literal("keen", random.bool()),
                _ => literal(random.choice(["s", "t", "o"]).unwrap(), random.u8(..5) < 2),
            });
        }
        body
    };
    let rule = |effect, head: &str, body| Rule { node, effect, head: atom(head), body };
    let mut rules = vec![
        rule(Effect::Insert, "s", body(random, 8)),
        rule(Effect::Insert, "t", body(random, 8)),
        rule(Effect::Output, "o", body(random, 8)),
    ];
    rules[2].body.extend(random.bool().then(|| literal("s", false)));
    if random.u8(..3) == 0 {
        rules.push(rule(Effect::Delete, random.choice(["s", "t"]).unwrap(), body(random, 8)));
    }
    if node == 0 && random.bool() {
        rules.push(rule(Effect::Insert, "met(X)", vec![literal("up(X)", true), literal("t", random.u8(..4) == 0)]));
        rules.push(rule(Effect::Insert, "s", vec![literal("up(X)", true), literal("met(X)", random.bool())]));
    }
    for number in 0..random.usize(1..=2) {
        let mut body = body(random, if number == 0 && node == 1 { 1 } else { 6 });
        if random.u8(..3) > 0 {
            let sent = format!("sent{number}");
            body.push(literal(&sent, false));
            rules.push(rule(Effect::Insert, &sent, body.clone()));
        }
        let answers = body.iter().any(|literal| literal.to_string() == "up(X)");
        let (message, to, more) = match (node, random.u8(..4)) {
            (0, _) if answers => ("down", "X", None),
            (0, 0) => ("note", "p", None),
            (0, _) => ("down", "Y", Some("all(Y)")),
            (_, 0) if number > 0 => ("note", "p", None),
            _ => ("up(Y)", "p", Some("id(Y)")),
        };
        body.extend(more.map(|text| literal(text, true)));
        rules.push(rule(Effect::Send(to.into()), message, body));
    }
    rules
}

/// A conjunction for some two different nodes N and M, or the negation of that.
struct Claim {
    is_never: bool,
    is_negated: bool,
    /// Each with its node, its relation and whether it is positive.
    literals: Vec<(&'static str, &'static str, bool)>,
}

impl Claim {
    fn random(is_never: bool, random: &mut Rng) -> Claim {
        let literal = |_| {
            let node = if random.u8(..16) == 0 { "q" } else { random.choice(["p", "p", "N", "N", "M"]).unwrap() };
            (node, random.choice(["s", "t", "o", "s", "t", "o", "crashed"]).unwrap(), random.u8(..4) > 0)
        };
        let literals = (0..2 + usize::from(is_never)).map(literal).collect();
        Claim { is_never, is_negated: !is_never && random.bool(), literals }
    }

    fn text(&self, name: usize) -> String {
        let literal = |&(node, relation, is_positive): &(_, _, bool)| {
            let atom = if relation == "crashed" { format!("crashed({node})") } else { format!("{node}::{relation}") };
            format!(", {}{atom}", if is_positive { "" } else { "not " })
        };
        let (keyword, not) =
            (if self.is_never { "never" } else { "eventually" }, if self.is_negated { "not " } else { "" });
        let literals: String = self.literals.iter().map(literal).collect();
        format!("{keyword} \"{name}\" :- {not}(all(N), all(M), N != M{literals}).\n")
    }

    fn body_holds(&self, state: &State) -> bool {
        let holds_for = |n: usize, m: usize| {
            self.literals.iter().all(|&(node, relation, is_positive)| {
                let local = &state.nodes
                    [["p", "q", "N", "M"].iter().position(|name| *name == node).map_or(0, |at| [0, 1, n, m][at])];
                (if relation == "crashed" { local.has_crashed } else { local.held.contains(relation) }) == is_positive
            })
        };
        (0..3).any(|n| (0..3).any(|m| n != m && holds_for(n, m))) != self.is_negated
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Local {
    held: BTreeSet<&'static str>,
    /// What its last step received, as far as a window reads it.
    heard: BTreeSet<&'static str>,
    buffer: BTreeMap<&'static str, u8>,
    has_crashed: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct State {
    nodes: [Local; 3],
    losses: usize,
}

impl State {
    fn crashes(&self) -> usize {
        self.nodes.iter().filter(|local| local.has_crashed).count()
    }

    fn take(&mut self, node: usize, message: &str, copies: u8) {
        let buffer = &mut self.nodes[node].buffer;
        *buffer.get_mut(message).expect("the message is in the buffer") -= copies;
        buffer.retain(|_, count| *count > 0);
    }
}

/// A rule instance. Each literal has its fact, whether it is positive, and whether the last step counts too.
struct Instance {
    node: usize,
    effect: Effect,
    head: &'static str,
    body: Vec<(&'static str, bool, bool)>,
}

struct Model {
    instances: Vec<Instance>,
    losses: usize,
    crashes: usize,
}

/// The states that follow from the first, and for each the states that lead to it without a fault.
struct Graph {
    states: Vec<State>,
    before: Vec<Vec<usize>>,
}

impl Model {
    fn new(network: &Network, input: &Facts, losses: usize, crashes: usize) -> Model {
        let name = |atom: &Atom| &*atom.to_string().leak();
        let literal = |literal: &Literal| match literal {
            Literal::Atom(atom, sign) => (name(atom), *sign, false),
            Literal::Lately(atom, sign, _) => (name(atom), *sign, true),
            Literal::Unequal(..) => unreachable!(),
        };
        let instance = |Rule { node, effect, head, body }| Instance {
            node,
            effect,
            head: name(&head),
            body: body.iter().map(literal).collect(),
        };
        Model { instances: network.ground(input).into_iter().map(instance).collect(), losses, crashes }
    }

    fn tick(&self, state: &mut State, node: usize, delivered: &[&str], most_copies: u8) {
        let old = state.nodes[node].clone();
        assert!(!old.has_crashed);
        let holds = |&(fact, sign, looks_back): &(&str, bool, bool)| {
            (delivered.contains(&fact) || old.held.contains(fact) || looks_back && old.heard.contains(fact)) == sign
        };
        let own = || self.instances.iter().filter(|instance| instance.node == node);
        let fired: Vec<&Instance> = own().filter(|instance| instance.body.iter().all(holds)).collect();
        let heads = |effect: Effect| -> BTreeSet<&str> {
            fired.iter().filter(|instance| instance.effect == effect).map(|instance| instance.head).collect()
        };
        let (inserted, deleted) = (heads(Effect::Insert), heads(Effect::Delete));
        let memory = &(&old.held - &(&deleted - &inserted)) | &(&inserted - &deleted);
        state.nodes[node].held = &memory | &heads(Effect::Output);
        let watched = own().flat_map(|instance| &instance.body).filter(|(.., looks_back)| *looks_back);
        state.nodes[node].heard = watched.map(|(fact, ..)| *fact).filter(|fact| delivered.contains(fact)).collect();
        for (local, name) in state.nodes.iter_mut().zip(NODES) {
            for message in heads(Effect::Send(name.into())) {
                let count = local.buffer.entry(message).or_default();
                *count = (*count + 1).min(most_copies.max(*count));
            }
        }
    }

    /// Each with whether a fault leads to it.
    fn successors(&self, state: &State, has_faults: bool) -> Vec<(State, bool)> {
        let mut found = Vec::new();
        for (node, local) in state.nodes.iter().enumerate().filter(|(_, local)| !local.has_crashed) {
            let mut parts = vec![(state.clone(), Vec::new())];
            for (&message, &count) in &local.buffer {
                for (known, copies) in (0..parts.len()).flat_map(|known| (1..=count).map(move |copies| (known, copies)))
                {
                    let (mut rest, mut delivered) = parts[known].clone();
                    rest.take(node, message, copies);
                    delivered.push(message);
                    parts.push((rest, delivered));
                }
                if has_faults && state.losses < self.losses {
                    let mut lost = State { losses: state.losses + 1, ..state.clone() };
                    lost.take(node, message, 1);
                    found.push((lost, true));
                }
            }
            for (mut next, delivered) in parts {
                self.tick(&mut next, node, &delivered, COPIES);
                found.push((next, false));
            }
            if has_faults && state.crashes() < self.crashes {
                let mut crashed = state.clone();
                crashed.nodes[node].has_crashed = true;
                found.push((crashed, true));
            }
        }
        found
    }

    /// Stops expanding states once it has found [`MOST_STATES`].
    fn search(&self, first: State, has_faults: bool) -> Graph {
        let mut numbers = HashMap::from([(first.clone(), 0)]);
        let (mut graph, mut at) = (Graph { states: vec![first], before: vec![Vec::new()] }, 0);
        while at < graph.states.len() && graph.is_whole() {
            for (next, is_fault) in self.successors(&graph.states[at], has_faults) {
                let number = *numbers.entry(next).or_insert_with_key(|next| {
                    graph.states.push(next.clone());
                    graph.before.push(Vec::new());
                    graph.states.len() - 1
                });
                graph.before[number].extend((!is_fault).then_some(at));
            }
            at += 1;
        }
        graph
    }

    /// Counts every copy, and panics at a step that is not possible.
    fn play(&self, steps: &Json) -> State {
        let mut state = State::default();
        for step in steps.as_array().unwrap() {
            let node = NODES.iter().position(|name| step["node"] == *name).unwrap();
            let listed = ["deliver", "lose"].iter().filter_map(|key| step[key].as_array()).flatten();
            let messages: Vec<&str> = listed.map(|message| message.as_str().unwrap()).collect();
            for message in &messages {
                state.take(node, message, 1);
            }
            if step["crash"] == true {
                state.nodes[node].has_crashed = true;
            } else if step["lose"].is_array() {
                state.losses += messages.len();
            } else {
                self.tick(&mut state, node, &messages, u8::MAX);
            }
        }
        assert!(state.losses <= self.losses && state.crashes() <= self.crashes, "too many faults");
        state
    }
}

impl Graph {
    fn is_whole(&self) -> bool {
        self.states.len() < MOST_STATES
    }

    fn all_reach(&self, is_goal: impl Fn(&State) -> bool) -> bool {
        let mut reaches: Vec<bool> = self.states.iter().map(is_goal).collect();
        let mut pending: Vec<usize> = (0..reaches.len()).filter(|&state| reaches[state]).collect();
        while let Some(state) = pending.pop() {
            pending
                .extend(self.before[state].iter().filter(|&&earlier| !std::mem::replace(&mut reaches[earlier], true)));
        }
        reaches.into_iter().all(|reaches| reaches)
    }
}

/// A network, its input, and its text. The clients stand in one block, and mostly have the same input.
fn random_network(random: &mut Rng) -> (Network, Facts, String) {
    let (hub, client) = (random_rules(0, random), random_rules(1, random));
    let messages = vec![("up".into(), 1), ("down".into(), 0), ("note".into(), 0)];
    let mut network = Network { nodes: NODES.to_vec(), messages, inputs: vec![("keen".into(), 0)], rules: hub };
    network.rules.extend(client.clone());
    let mut text = network.to_string().replace("node q {", "node q, r {");
    network.rules.extend(client.into_iter().map(|rule| Rule { node: 2, ..rule }));
    let is_keen = [random.bool(), true, random.u8(..4) > 0];
    let input: Facts =
        is_keen.iter().map(|is_keen| is_keen.then(|| "keen".to_string()).into_iter().collect()).collect();
    text.extend(crate::naive::lines(&network, &input).into_iter().map(|line| line + "\n"));
    (network, input, text)
}

fn report(text: &str, flags: &str) -> Json {
    let finished = Folder::with(&[("net.tdn", text)]).run(&format!("verify net.tdn --format json {flags}"));
    serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{text}{finished}"))
}

#[test]
fn claims_get_the_verdicts_of_a_naive_search() {
    let mut counts = BTreeMap::<(bool, String), usize>::new();
    for mut random in seeds(50) {
        let (network, input, mut text) = random_network(&mut random);
        let claims = [true, true, false, false].map(|is_never| Claim::random(is_never, &mut random));
        text.extend(claims.iter().enumerate().map(|(name, claim)| claim.text(name)));
        let model = Model::new(&network, &input, [0, 0, 1, 2][random.usize(..4)], usize::from(random.u8(..3) == 0));
        let flags = format!("--lose {} --crash {}", model.losses, model.crashes);
        let (report, graph) = (report(&text, &flags), model.search(State::default(), true));
        for (claim, entry) in claims.iter().zip(report["claims"].as_array().unwrap()) {
            let body_holds = |state: &State| claim.body_holds(state);
            let is_right = match (entry["verdict"].as_str().unwrap(), claim.is_never) {
                ("holds", true) => !graph.states.iter().any(body_holds),
                ("holds", false) if !graph.is_whole() => continue,
                ("holds", false) => graph.all_reach(body_holds),
                ("violated", true) => body_holds(&model.play(&entry["steps"])),
                ("violated", false) => !model.search(model.play(&entry["steps"]), false).states.iter().any(body_holds),
                _ => false,
            };
            assert!(is_right, "{text}{flags}\n{entry}");
            *counts.entry((claim.is_never, entry["verdict"].to_string())).or_default() += 1;
        }
    }
    assert!(counts.len() == 4 && counts.values().all(|&count| count >= 10), "too few to tell: {counts:?}");
}

#[test]
fn consistency_on_one_input_gets_the_verdict_of_a_naive_search() {
    let (mut races, mut proofs) = (0, 0);
    for mut random in seeds(40) {
        let (network, input, text) = random_network(&mut random);
        let (model, report) = (Model::new(&network, &input, 0, 0), report(&text, "--given"));
        let has_output = |state: &State, node: usize| state.nodes[node].held.contains("o");
        if report["verdict"] == "consistent" {
            let graph = model.search(State::default(), false);
            for node in
                (0..3).filter(|&node| graph.is_whole() && graph.states.iter().any(|state| has_output(state, node)))
            {
                assert!(graph.all_reach(|state| has_output(state, node)), "{text}{report}");
                proofs += 1;
            }
        } else {
            let node =
                NODES.iter().position(|name| report["node"] == *name).unwrap_or_else(|| panic!("{text}{report}"));
            let after = model.search(model.play(&report["blocking"]), false);
            assert!(has_output(&model.play(&report["producing"]), node), "{text}{report}");
            assert!(!after.states.iter().any(|state| has_output(state, node)), "{text}{report}");
            races += 1;
        }
    }
    assert!(races >= 3 && proofs >= 5, "{races} races and {proofs} proofs are too few to tell");
}
