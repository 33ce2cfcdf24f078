//! The runs of a simple network on all inputs at once, as far as one output fact can tell them apart.
//!
//! The fact's values are unknowns. Its *cone* is the memory and output atoms that it depends on, which are over those
//! unknowns and constants. A run gives each cone atom a tree: the rule instance that adds it and, below each message
//! that an instance reads, the `send` instance that made that copy. `trees` builds these, and `laws` adds what makes
//! them a real run, as models break it.

mod laws;
mod trees;

use hashbrown::{HashMap, HashSet};

use super::flat::{Flat, RelationId, Role, Rule};
use super::logic::{Instance, Logic, Model, Pattern, Symbol, Time};
use super::world::World;
use super::{NodeId, Set};
use crate::budget::LimitExceeded;
use crate::sat::Lit;

/// When a message can reach the node of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// At any time, if it can be sent at all. This allows every real run, and perhaps others.
    Free,
    /// One that needs a step of that node comes after that step, and once for each copy.
    Exact,
}

/// A rule that can add a cone atom.
pub struct Way<'a> {
    pub rule: &'a Rule,
    /// The rule without its memory and output literals.
    stateless: Rule,
    /// Those literals: a position in the cone, and whether the literal is positive.
    pub state: Vec<(usize, bool)>,
}

/// A place in a tree, which one of several rule instances can fill.
pub struct Slot<'a> {
    /// The values of the head.
    pub symbols: Vec<Symbol>,
    /// For each relation that the head may have: the tree needs a fact of it here.
    wanted: Vec<(RelationId, Lit)>,
    /// `None` if the message can be had at any time, in any number.
    pub time: Option<Time>,
    choices: Vec<Choice<'a>>,
}

pub struct Choice<'a> {
    chosen: Lit,
    pub rule: &'a Rule,
    pub instance: Instance,
    /// For each message that the instance reads, the slot of its sender.
    below: Vec<usize>,
}

/// For each cone atom: the run has it, the time at which it is added, and the slot of its tree.
pub struct Run(Vec<(Lit, Time, usize)>);

/// An instance that a model chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Firing {
    slot: usize,
    choice: usize,
    /// The time of the instance that reads its message.
    pub reader: Option<Time>,
}

/// The instances that fire together at one node. The step delivers what they read.
pub struct Step {
    pub node: NodeId,
    pub rank: usize,
    pub firings: Vec<(Firing, Time)>,
}

/// A run as a model has it.
pub struct Trace {
    /// For each cone atom that the run has, the rank of the step that adds it, and the instance that does.
    pub added: Vec<Option<(usize, Firing)>>,
    pub firings: Vec<Firing>,
    /// In order.
    pub steps: Vec<Step>,
}

/// Real runs on a real input, if arrival is exact.
pub struct Solution<'a> {
    pub model: Model,
    pub input: World<'a>,
    pub traces: Vec<Trace>,
}

pub struct Runs<'a> {
    pub logic: Logic<'a>,
    /// The output fact comes first.
    pub cone: Set<Pattern>,
    /// For each cone atom.
    pub ways: Vec<Vec<Way<'a>>>,
    runs: Vec<Run>,
    slots: Vec<Slot<'a>>,
    /// For each relation: its instances have times. Those are the cone's, and the messages that need the cone's node.
    pub is_timed: Vec<bool>,
    /// For each message relation: the values of a message fix those of every instance below it.
    is_closed: Vec<bool>,
    /// The slots without a time that have one relation. Any number of readers can share them.
    shared: HashMap<Pattern, usize>,
    /// Follows from each instance that can send the message.
    sendable: HashMap<Pattern, Lit>,
    /// The relations that the output depends on.
    is_relevant: Vec<bool>,
    /// Some message that the output depends on needs a step of the output's node.
    pub has_feedback: bool,
}

impl Trace {
    pub fn has_before(&self, atom: usize, rank: usize) -> bool {
        self.added[atom].is_some_and(|(added, _)| added < rank)
    }
}

impl<'a> Runs<'a> {
    /// Describes no run yet.
    pub fn new(flat: &'a Flat, output: RelationId, arrival: Arrival) -> Result<Runs<'a>, LimitExceeded> {
        let mut logic = Logic::new(flat);
        let goal = (output, flat[output].types.iter().map(|_| logic.unknown()).collect());
        let (needs_node, is_closed) = trees::classify(flat, flat[output].node);
        let (is_relevant, is_message) = (flat.relevant_to(output), |id: RelationId| flat[id].role == Role::Message);
        let has_feedback = flat.relation_ids().any(|id| is_message(id) && is_relevant[id.0] && needs_node[id.0]);
        let is_timed =
            flat.relation_ids().map(|id| needs_node[id.0] && (arrival == Arrival::Exact || !is_message(id))).collect();
        let (ways, runs, slots, shared, sendable) = Default::default();
        let cone = Set::from_iter([goal]);
        let mut all =
            Runs { logic, cone, ways, runs, slots, is_timed, is_closed, shared, sendable, is_relevant, has_feedback };
        while let Some(atom) = all.cone.get_index(all.ways.len()).cloned() {
            flat.budget.check()?;
            let ways = flat[atom.0].rules.iter().filter_map(|rule| all.way(rule, &atom.1)).collect();
            all.ways.push(ways);
        }
        Ok(all)
    }

    fn way(&mut self, rule: &'a Rule, head: &[Symbol]) -> Option<Way<'a>> {
        const OPEN: Symbol = Symbol(usize::MAX);
        let (flat, never) = (self.logic.flat, self.logic.solver.constant(false));
        let instance = self.logic.instance(rule, head, &[], |_, _| OPEN);
        let mut closed = instance.conditions.iter().filter(|condition| !condition.symbols().contains(&OPEN));
        if closed.any(|condition| self.logic.condition(condition) == never) {
            return None;
        }
        let state = instance.state.into_iter().map(|(atom, sign)| (self.cone.insert_full(atom).0, sign)).collect();
        let stateless =
            rule.without(|literal| literal.atom().is_some_and(|atom| flat[atom.relation].role == Role::Growing));
        Some(Way { rule, stateless, state })
    }

    pub fn goal(&self) -> &Pattern {
        &self.cone[0]
    }

    pub fn node(&self) -> NodeId {
        self.logic.flat[self.goal().0].node
    }

    /// Adds a run that has the output fact, or one that lacks it. [`Runs::solve`] demands that the latter is saturated.
    pub fn add_run(&mut self, has_goal: bool) -> Result<(), LimitExceeded> {
        let mut run = Run(Vec::new());
        for position in 0..self.cone.len() {
            let ((relation, symbols), time) = (self.cone[position].clone(), self.logic.time());
            let rules = self.ways[position].iter().map(|way| way.rule).collect();
            let slot = self.grow(&[relation], rules, symbols, Some(time))?;
            run.0.push((self.slots[slot].wanted[0].1, time, slot));
        }
        for &(_, time, slot) in &run.0 {
            for Choice { chosen, instance, .. } in &self.slots[slot].choices {
                for (atom, sign) in &instance.state {
                    let held = self.cone.get_index_of(atom).map(|atom| run.has_before(atom, time, &mut self.logic));
                    held.into_iter().for_each(|held| self.logic.implies([*chosen], held.signed(*sign)));
                }
            }
        }
        self.logic.solver.add([run.0[0].0.signed(has_goal)]);
        self.runs.push(run);
        Ok(())
    }

    /// Finds an input and the runs on it. `None` proves that there are none. Calls `on_round` before each attempt.
    pub fn solve(
        &mut self,
        assumptions: &[Lit],
        on_round: &mut dyn FnMut(),
    ) -> Result<Option<Solution<'a>>, LimitExceeded> {
        loop {
            on_round();
            let Some(model) = self.logic.solve(assumptions)? else { return Ok(None) };
            let traces: Vec<Trace> = self.runs.iter().map(|run| self.trace(run, &model)).collect();
            let used = traces.iter().flat_map(|trace| &trace.firings).flat_map(|&firing| self.symbols_of(firing));
            let input = self.logic.input(&model, used.chain(self.goal().1.iter().copied()));
            let mut solution = Solution { model, input, traces };
            if self.keeps_the_laws(&mut solution)? {
                return Ok(Some(solution));
            }
        }
    }

    pub fn slot(&self, firing: Firing) -> &Slot<'a> {
        &self.slots[firing.slot]
    }

    pub fn choice(&self, firing: Firing) -> &Choice<'a> {
        &self.slots[firing.slot].choices[firing.choice]
    }

    fn symbols_of(&self, firing: Firing) -> impl Iterator<Item = Symbol> {
        let Instance { conditions, messages, .. } = &self.choice(firing).instance;
        let read = messages.iter().flat_map(|(_, symbols)| symbols.iter().copied());
        conditions.iter().flat_map(|condition| condition.symbols()).chain(read)
    }

    /// The instance in `slot` that the solver's model chose for a fact of `relation`.
    fn chosen(&self, slot: usize, relation: RelationId, reader: Option<Time>) -> Option<Firing> {
        let is_chosen =
            |choice: &Choice<'_>| choice.rule.head.relation == relation && self.logic.solver.value(choice.chosen);
        let choice = self.slots[slot].choices.iter().position(is_chosen)?;
        Some(Firing { slot, choice, reader: self.slots[slot].time.and(reader) })
    }

    /// The senders of the messages that `firing` reads, in the solver's model.
    pub fn senders(&self, firing: Firing) -> impl Iterator<Item = Firing> {
        let Choice { instance, below, .. } = self.choice(firing);
        let slots = below.iter().zip(&instance.messages);
        slots.filter_map(move |(&slot, (relation, _))| self.chosen(slot, *relation, self.slot(firing).time))
    }

    fn trace(&self, run: &Run, model: &Model) -> Trace {
        let root = |(&(has, time, slot), (relation, _)): (&(Lit, Time, usize), &Pattern)| {
            Some((model.rank(time), self.chosen(slot, *relation, None).filter(|_| self.logic.solver.value(has))?))
        };
        let added: Vec<_> = run.0.iter().zip(&self.cone).map(root).collect();
        let mut pending: Vec<Firing> = added.iter().flatten().map(|&(_, firing)| firing).collect();
        let (mut seen, mut firings) = (HashSet::new(), Vec::new());
        while let Some(firing) = pending.pop() {
            if seen.insert(firing) {
                firings.push(firing);
                pending.extend(self.senders(firing));
            }
        }
        let steps = self.steps(&firings, model);
        Trace { added, firings, steps }
    }

    /// The steps that those of `firings` with a time make up.
    pub fn steps(&self, firings: &[Firing], model: &Model) -> Vec<Step> {
        let mut timed: Vec<(Firing, Time)> =
            firings.iter().filter_map(|&each| Some((each, self.slot(each).time?))).collect();
        let moment = |&(firing, time): &(Firing, Time)| (model.rank(time), self.choice(firing).rule.node);
        timed.sort_by_key(moment);
        let step = |firings: &[(Firing, Time)]| {
            let (rank, node) = moment(&firings[0]);
            Step { node, rank, firings: firings.to_vec() }
        };
        timed.chunk_by(|a, b| moment(a) == moment(b)).map(step).collect()
    }

    /// The messages that a step delivers, with repeats, each with the position of its reader in the step.
    pub fn delivered<'s>(&'s self, step: &'s Step) -> impl Iterator<Item = (usize, &'s Pattern)> {
        let read = step.firings.iter().map(|&(firing, _)| &self.choice(firing).instance.messages);
        read.enumerate().flat_map(|(reader, messages)| messages.iter().map(move |message| (reader, message)))
    }
}

impl Run {
    fn has_before(&self, atom: usize, time: Time, logic: &mut Logic<'_>) -> Lit {
        let (has, added, _) = self.0[atom];
        let is_earlier = !logic.not_after(time, added);
        logic.solver.and([has, is_earlier])
    }
}
