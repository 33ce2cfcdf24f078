//! What makes trees a real run. Each law has too many instances to state, so only those that a model breaks are added.
//!
//! Every added clause holds of the trees of all real runs, and is false in the model at hand. There are finitely many,
//! since they speak only of the trees' symbols and times.

use hashbrown::{HashMap, HashSet};

use super::{Firing, Runs, Solution, Step, Trace};
use crate::budget::LimitExceeded;
use crate::network::Row;
use crate::network::flat::{RelationId, Role};
use crate::network::logic::{Model, Pattern, Symbol, Time};
use crate::network::world::{Binding, Derivation, World};
use crate::sat::Lit;

impl<'a> Runs<'a> {
    /// Adds the laws that `solution` breaks. If the last check is reached, its input gains all sendable messages.
    pub(super) fn keeps_the_laws(&mut self, solution: &mut Solution<'a>) -> Result<bool, LimitExceeded> {
        let Solution { model, input, traces } = solution;
        let mut is_lawful = true;
        for (run, trace) in traces.iter().enumerate() {
            for step in &trace.steps {
                is_lawful &= self.copies_go_to_one_step(step, model);
                is_lawful &= step.node != self.node() || self.step_adds_all(run, trace, step, model, input)?;
            }
        }
        for (run, trace) in traces.iter().enumerate().filter(|(_, trace)| trace.added[0].is_none()) {
            let flat = self.logic.flat;
            let mut sendable = input.clone();
            sendable.derive(|relation| self.is_relevant[relation.0] && flat[relation].role == Role::Message)?;
            is_lawful &= self.is_saturated(run, trace, model, &sendable)?;
            *input = sendable;
        }
        Ok(is_lawful)
    }

    /// The message that an instance of a `send` rule makes.
    pub fn sent_by(&self, firing: Firing) -> (RelationId, &[Symbol]) {
        let head = &self.choice(firing).rule.head;
        (head.relation, &self.slot(firing).symbols[..head.terms.len()])
    }

    /// A step sends one copy of a message, so all that read it from this step are one step too.
    fn copies_go_to_one_step(&mut self, step: &Step, model: &Model) -> bool {
        let (mut first, mut is_lawful) = (HashMap::new(), true);
        for &(firing, time) in &step.firings {
            let Some(reader) = firing.reader else { continue };
            let (relation, symbols) = self.sent_by(firing);
            let &mut (other, other_time, other_reader) =
                first.entry((relation, model.row(symbols))).or_insert((firing, time, reader));
            if model.rank(reader) == model.rank(other_reader) {
                continue;
            }
            let pairs: Vec<(Symbol, Symbol)> =
                symbols.iter().copied().zip(self.sent_by(other).1.iter().copied()).collect();
            let mut premises = vec![self.choice(firing).chosen, self.choice(other).chosen];
            premises.extend(self.logic.simultaneous(time, other_time));
            premises.extend(pairs.into_iter().map(|(a, b)| self.logic.equal(a, b)));
            for conclusion in self.logic.simultaneous(reader, other_reader) {
                self.logic.implies(premises.iter().copied(), conclusion);
            }
            is_lawful = false;
        }
        is_lawful
    }

    /// For each cone atom that `has` lacks: the ways to add it whose state literals hold, with a binding for the rest.
    fn missed(
        &self,
        has: impl Fn(usize) -> bool,
        is_due: impl Fn(usize) -> bool,
        model: &Model,
        world: &World<'_>,
    ) -> Result<Vec<(usize, usize, Binding)>, LimitExceeded> {
        let mut found = Vec::new();
        for (atom, ways) in self.ways.iter().enumerate().filter(|&(atom, _)| is_due(atom)) {
            for (position, way) in ways.iter().enumerate() {
                if way.state.iter().all(|&(read, sign)| has(read) == sign) {
                    let binding = world.instance(&way.stateless, &model.row(&self.cone[atom].1))?;
                    found.extend(binding.map(|binding| (atom, position, binding)));
                }
            }
        }
        Ok(found)
    }

    /// A step adds every cone atom that its messages and the old state derive.
    fn step_adds_all(
        &mut self,
        run: usize,
        trace: &Trace,
        step: &Step,
        model: &Model,
        input: &World<'_>,
    ) -> Result<bool, LimitExceeded> {
        let (mut world, mut readers) = (input.clone(), HashMap::<(RelationId, Row), _>::new());
        for (reader, (relation, symbols)) in self.delivered(step) {
            world.give(*relation, model.row(symbols));
            readers.entry((*relation, model.row(symbols))).or_insert((step.firings[reader], symbols.clone()));
        }
        let is_due = |atom| !trace.has_before(atom, step.rank + 1);
        let missed = self.missed(|atom| trace.has_before(atom, step.rank), is_due, model, &world)?;
        for (atom, way, binding) in &missed {
            let atoms = self.ways[*atom][*way].stateless.positive();
            let read: Vec<_> = atoms.filter_map(|read| readers.get(&(read.relation, read.row(binding)?))).collect();
            let mut members: Vec<(Firing, Time)> = read.iter().map(|(member, _)| *member).collect();
            members.extend(members.is_empty().then_some(step.firings[0]));
            let symbols: Vec<&[Symbol]> = read.iter().map(|(_, symbols)| &symbols[..]).collect();
            self.demand_addition(run, (*atom, *way), &members, &symbols);
        }
        Ok(missed.is_empty())
    }

    /// If `members` are one step, in which they read the messages `read`, then that way to add that atom is taken.
    fn demand_addition(
        &mut self,
        run: usize,
        (atom, way): (usize, usize),
        members: &[(Firing, Time)],
        read: &[&[Symbol]],
    ) {
        let (way, time) = (&self.ways[atom][way], members[0].1);
        let instance = self.logic.instance(way.rule, &self.cone[atom].1, read, |logic, _| logic.unknown());
        let mut premises = self.logic.conditions(&instance);
        for &(member, own_time) in members {
            premises.push(self.choice(member).chosen);
            premises.extend(self.logic.simultaneous(time, own_time));
        }
        let run = &self.runs[run];
        premises.extend(way.state.iter().map(|&(read, sign)| run.has_before(read, time, &mut self.logic).signed(sign)));
        let (has, added, _) = run.0[atom];
        for conclusion in [has, self.logic.not_after(added, time)] {
            self.logic.implies(premises.iter().copied(), conclusion);
        }
    }

    /// Delivering all sendable messages at the end of the run would add nothing to the cone.
    fn is_saturated(
        &mut self,
        run: usize,
        trace: &Trace,
        model: &Model,
        sendable: &World<'_>,
    ) -> Result<bool, LimitExceeded> {
        let has = |atom: usize| trace.added[atom].is_some();
        let missed = self.missed(has, |atom| !has(atom), model, sendable)?;
        let mut pending = Vec::new();
        for (atom, way, binding) in &missed {
            let (way, run) = (&self.ways[*atom][*way], &self.runs[run]);
            let (has, instance) = (run.0[*atom].0, self.logic.lift(way.rule, &self.cone[*atom].1, binding, model));
            let mut premises: Vec<Lit> = way.state.iter().map(|&(read, sign)| run.0[read].0.signed(sign)).collect();
            premises.extend(self.logic.conditions(&instance));
            premises.extend(instance.messages.iter().map(|message| self.sendable(message)));
            self.logic.implies(premises, has);
            pending.extend(instance.messages);
        }
        self.show_sendable(pending, model, sendable);
        Ok(missed.is_empty())
    }

    /// Adds the instances of `send` rules by which these messages can be sent in the model.
    fn show_sendable(&mut self, mut pending: Vec<Pattern>, model: &Model, sendable: &World<'_>) {
        let (flat, mut shown) = (self.logic.flat, HashSet::new());
        while let Some(message) = pending.pop() {
            let row = self.logic.row(&message.1, model);
            let Some(Derivation { rule, binding }) = sendable.table(message.0).derivation(&row) else { continue };
            if shown.insert(message.clone()) {
                let instance = self.logic.lift(&flat[message.0].rules[*rule], &message.1, binding, model);
                let mut premises = self.logic.conditions(&instance);
                premises.extend(instance.messages.iter().map(|read| self.sendable(read)));
                let conclusion = self.sendable(&message);
                self.logic.implies(premises, conclusion);
                pending.extend(instance.messages);
            }
        }
    }
}
