//! Judges the bodies of the claims on one state of the network.

use crate::budget::Budget;
use crate::network::simulate::{Failure, NodeError, Simulator};
use crate::network::{Fact, Input, NodeId, listed, programs};
use crate::program::{ClaimKind, Claims, Formula, Kind, Network, Program, RelationId, Rule};
use crate::reasoner::{self, Compiled, Options, Reasoner};
use crate::value::{Tick, Value};

/// What the claims read of one node's memory and outputs, and whether it has crashed.
type NodeState = (Vec<Fact>, bool);

pub struct Watcher {
    claims: Claims,
    names: Vec<Value>,
    /// For each node, what the claims read of its input and background.
    fixed: Vec<Vec<Fact>>,
    /// Has evaluated one tick for each state that was judged.
    reasoner: Reasoner,
    tick: Tick,
    /// The state of the last tick, if [`Watcher::look_at`] gave it.
    last: Option<Vec<NodeState>>,
}

impl Watcher {
    pub fn new(network: &Network, input: &Input, budget: &Budget) -> Result<Watcher, Failure> {
        let claims = network.claims.clone();
        let mut reasoner = Reasoner::new(&Compiled::new(&claims.program, &Options::default()), budget);
        reasoner.name_tick(0);
        let names = network.nodes.iter().map(|node| Value::Text(node.name.clone())).collect();
        let mut watcher = Watcher { claims, names, fixed: Vec::new(), reasoner, tick: 0, last: None };
        for (node, program) in programs(network) {
            let is_read = |&id: &RelationId| {
                program[id].kind.is_background() && watcher.reads(node, &program[id].name, program[id].arity())
            };
            let facts = background(program, program.relation_ids().filter(is_read).collect(), &input[node.0], budget);
            watcher.fixed.push(facts.map_err(|error| Failure::Node(node, NodeError::Engine(error)))?);
        }
        Ok(watcher)
    }

    /// Whether some claim reads this relation of the node.
    pub fn reads(&self, node: NodeId, name: &str, arity: usize) -> bool {
        streams(&self.claims, node, name, arity).next().is_some()
    }

    /// Judges the state that the simulator is in.
    pub fn look_at(&mut self, simulator: &Simulator) -> Result<(), Failure> {
        let state_of = |node: NodeId| {
            let facts = simulator.node(node).held(|relation| self.reads(node, &relation.name, relation.arity()));
            (facts, simulator.has_crashed(node))
        };
        let state: Vec<NodeState> = simulator.node_ids().map(state_of).collect();
        if self.last.as_ref() != Some(&state) {
            self.judge(state.iter().map(|(facts, has_crashed)| (&facts[..], *has_crashed)))?;
            self.last = Some(state);
        }
        Ok(())
    }

    /// Judges a state: for each node, its memory and outputs, and whether it has crashed.
    pub fn judge<'f>(&mut self, nodes: impl Iterator<Item = (&'f [Fact], bool)>) -> Result<(), Failure> {
        let tick = self.tick;
        (self.tick, self.last) = (tick + 1, None);
        for (node, (held, has_crashed)) in nodes.enumerate() {
            let name = std::slice::from_ref(&self.names[node]);
            for fact in held.iter().chain(&self.fixed[node]) {
                for stream in streams(&self.claims, NodeId(node), &fact.name, fact.values.len()) {
                    self.reasoner.push_fact(stream, Some(tick), &[name, &fact.values].concat());
                }
            }
            if let Some(crashed) = self.claims.crashed.filter(|_| has_crashed) {
                self.reasoner.push_fact(crashed, Some(tick), name);
            }
        }
        self.reasoner.raise_watermark(self.tick);
        self.reasoner.run_through(tick).map_err(Failure::Claim)
    }

    /// Whether the body of the claim at this position holds in the state that was judged last.
    pub fn body_holds(&self, claim: usize) -> bool {
        self.claims.list[claim].answers.iter().any(|&answers| self.reasoner.facts(answers).next().is_some())
    }

    /// The values for which it holds, sorted, as in `A = a, B = b`. Without variables, that is the empty text.
    pub fn bindings(&self, claim: usize) -> Vec<String> {
        let mut rows = Vec::new();
        for &answers in &self.claims.list[claim].answers {
            rows.extend(self.reasoner.facts(answers).map(|row| (self.reasoner.interner().values(row), answers)));
        }
        rows.sort();
        let show = |(values, answers): (Vec<Value>, RelationId)| {
            let cells = self.claims.program[answers].columns.iter().zip(values);
            listed(cells.map(|(column, value)| format!("{} = {value}", column.name)))
        };
        let mut shown: Vec<String> = rows.into_iter().map(show).collect();
        shown.dedup();
        shown
    }

    /// One sentence for each claim of this kind that fails if the run ends in the state that was judged last.
    pub fn failing(&self, kind: ClaimKind) -> Vec<(usize, String)> {
        let mut failing = Vec::new();
        for (position, claim) in self.claims.list.iter().enumerate().filter(|(_, claim)| claim.kind == kind) {
            let ending = match (kind, self.bindings(position).first()) {
                (ClaimKind::Never, Some(values)) if !values.is_empty() => format!(", with {values}"),
                (ClaimKind::Never, Some(_)) | (ClaimKind::Eventually, None) => String::new(),
                _ => continue,
            };
            failing.push((position, format!("{claim} is violated{ending}")));
        }
        failing
    }
}

/// The streams in which the claims see a relation of a node.
fn streams(claims: &Claims, node: NodeId, name: &str, arity: usize) -> impl Iterator<Item = RelationId> {
    let views = claims.views.iter().filter(move |view| &*view.name == name && view.arity == arity);
    views.filter(move |view| view.node.is_none_or(|own| own == node.0)).map(|view| view.stream)
}

/// The facts of some input and background relations. The node's other rules are left out, since they may fail.
fn background(
    program: &Program,
    wanted: Vec<RelationId>,
    input: &[Fact],
    budget: &Budget,
) -> Result<Vec<Fact>, reasoner::Error> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut tables = Program { shown: Vec::new(), costs: None, ..program.clone() };
    let fills_table = |rule: &Rule| {
        let mut heads = rule.conclusions().into_iter().flat_map(Formula::atoms);
        heads.any(|(head, ..)| program[head.relation].kind == Kind::Background)
    };
    tables.rules.retain(fills_table);
    tables.facts.retain(|fact| program[fact.relation].kind == Kind::Background);
    for relation in &mut tables.relations {
        relation.guessed = false;
    }
    let options = Options { observe: wanted.clone(), ..Options::default() };
    let mut reasoner = Reasoner::new(&Compiled::new(&tables, &options), budget);
    for fact in input {
        if let Some(relation) = program.find(&fact.name, fact.values.len()) {
            reasoner.push_fact(relation, None, &fact.values);
        }
    }
    reasoner.name_tick(0);
    reasoner.raise_watermark(1);
    reasoner.run_through(0)?;
    let mut facts = Vec::new();
    for id in wanted {
        let fact = |row| Fact { name: program[id].name.clone(), values: reasoner.interner().values(row).into() };
        facts.extend(reasoner.facts(id).map(fact));
    }
    Ok(facts)
}
