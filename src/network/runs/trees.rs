//! Builds the tree of a cone atom, with the solver left to choose each rule.
//!
//! A tree for every combination of rules would grow exponentially with the length of a chain of messages. So the
//! choices in one slot share their unknowns and the slots below them, which keeps a tree about as large as the largest
//! single derivation. Where the choices agree on a symbol it is passed down as it is, so most trees need few equalities.

use super::{Choice, Runs, Slot};
use crate::budget::LimitExceeded;
use crate::network::flat::{Flat, RelationId, Role, Rule, Term};
use crate::network::logic::{Pattern, Symbol, Time};
use crate::network::{Map, NodeId, Set};
use crate::sat::Lit;

/// For each relation: whether deriving it can take a step of `node`, and whether its values fix all those below.
pub fn classify(flat: &Flat, node: NodeId) -> (Vec<bool>, Vec<bool>) {
    let (mut needs_node, mut is_closed) = (vec![false; flat.relations.len()], vec![true; flat.relations.len()]);
    for &relation in flat.strata.iter().flatten() {
        for rule in &flat[relation].rules {
            let is_fixed = |term: &Term| matches!(term, Term::Value(_)) || rule.head.terms.contains(term);
            needs_node[relation.0] |= rule.node == node || rule.positive().any(|atom| needs_node[atom.relation.0]);
            is_closed[relation.0] &=
                rule.terms().all(is_fixed) && rule.positive().all(|atom| is_closed[atom.relation.0]);
        }
    }
    (needs_node, is_closed)
}

/// A message atom of one of a slot's choices.
struct Read {
    choice: usize,
    position: usize,
    chosen: Lit,
    message: Pattern,
}

impl<'a> Runs<'a> {
    /// Adds a slot for a fact of one of `relations` with the values `symbols`, and all the slots below it.
    pub(super) fn grow(
        &mut self,
        relations: &[RelationId],
        rules: Vec<&'a Rule>,
        symbols: Vec<Symbol>,
        time: Option<Time>,
    ) -> Result<usize, LimitExceeded> {
        self.logic.flat.budget.check()?;
        let mut unknowns = Vec::new();
        let mut choices: Vec<Choice<'a>> =
            rules.into_iter().filter_map(|rule| self.offer(rule, &symbols, &mut unknowns)).collect();
        let mut wanted = Vec::new();
        for &relation in relations {
            let is_wanted = self.logic.solver.fresh();
            let fitting = choices.iter().filter(|choice| choice.rule.head.relation == relation);
            self.logic.solver.add(fitting.map(|choice| choice.chosen).chain([!is_wanted]));
            if self.logic.flat[relation].role == Role::Message {
                let sendable = self.sendable(&(relation, symbols.clone()));
                self.logic.implies([is_wanted], sendable);
                self.logic.prefer_fitting(is_wanted, relation, &symbols);
            }
            wanted.push((relation, is_wanted));
        }
        for reads in self.groups_of_reads(&choices) {
            let below = self.sender_of(&reads, time)?;
            reads.iter().for_each(|read| choices[read.choice].below[read.position] = below);
        }
        self.slots.push(Slot { symbols, wanted, time, choices });
        Ok(self.slots.len() - 1)
    }

    /// `None` if the rule cannot have this head. The variables outside the head take their symbols from `unknowns`.
    fn offer(&mut self, rule: &'a Rule, head: &[Symbol], unknowns: &mut Vec<Symbol>) -> Option<Choice<'a>> {
        let mut used = 0;
        let instance = self.logic.instance(rule, head, &[], |logic, _| {
            used += 1;
            unknowns.resize_with(unknowns.len().max(used), || logic.unknown());
            unknowns[used - 1]
        });
        let conditions = self.logic.conditions(&instance);
        if conditions.contains(&self.logic.solver.constant(false)) {
            return None;
        }
        let chosen = self.logic.solver.fresh();
        conditions.into_iter().for_each(|condition| self.logic.implies([chosen], condition));
        Some(Choice { chosen, rule, below: vec![0; instance.messages.len()], instance })
    }

    /// Sorts the message atoms of `choices` into groups that can share a slot: no two are of the same choice.
    fn groups_of_reads(&self, choices: &[Choice<'a>]) -> Vec<Vec<Read>> {
        let (mut alone, mut groups) = (Vec::new(), Map::<(bool, usize), Vec<Read>>::default());
        for (choice, Choice { chosen, instance, .. }) in choices.iter().enumerate() {
            let mut counts = [0, 0];
            for (position, message) in instance.messages.iter().enumerate() {
                let (read, is_timed) =
                    (Read { choice, position, chosen: *chosen, message: message.clone() }, self.is_timed[message.0.0]);
                if !is_timed && self.is_closed[message.0.0] {
                    alone.push(vec![read]);
                } else {
                    counts[usize::from(is_timed)] += 1;
                    groups.entry((is_timed, counts[usize::from(is_timed)])).or_default().push(read);
                }
            }
        }
        alone.into_iter().chain(groups.into_values()).collect()
    }

    /// The slot that sends the message of whichever of `reads` is chosen. Those happen at the time `reader`.
    fn sender_of(&mut self, reads: &[Read], reader: Option<Time>) -> Result<usize, LimitExceeded> {
        let (flat, first) = (self.logic.flat, &reads[0].message);
        let reader = reader.filter(|_| self.is_timed[first.0.0]);
        let can_share = reader.is_none() && reads.iter().all(|read| read.message == *first);
        let slot = match self.shared.get(first).filter(|_| can_share) {
            Some(&known) => known,
            None => {
                let relations = Vec::from_iter(reads.iter().map(|read| read.message.0).collect::<Set<_>>());
                let rules = relations.iter().flat_map(|&relation| &flat[relation].rules).collect();
                let (symbols, time) = (self.common_symbols(reads), reader.map(|reader| self.time_before(reader)));
                self.grow(&relations, rules, symbols, time)?
            }
        };
        if can_share {
            self.shared.insert(first.clone(), slot);
        }
        for &(relation, is_wanted) in &self.slots[slot].wanted {
            reads
                .iter()
                .filter(|read| read.message.0 == relation)
                .for_each(|read| self.logic.implies([read.chosen], is_wanted));
        }
        Ok(slot)
    }

    fn time_before(&mut self, later: Time) -> Time {
        let time = self.logic.time();
        let is_not_before = self.logic.not_after(later, time);
        self.logic.solver.add([!is_not_before]);
        time
    }

    /// Symbols that equal those of the chosen read.
    fn common_symbols(&mut self, reads: &[Read]) -> Vec<Symbol> {
        let width = reads.iter().map(|read| read.message.1.len()).max().unwrap_or(0);
        let mut common = |column: usize| {
            let own: Vec<(Lit, Symbol)> =
                reads.iter().filter_map(|read| Some((read.chosen, *read.message.1.get(column)?))).collect();
            if own.iter().all(|&(_, symbol)| symbol == own[0].1) {
                return own[0].1;
            }
            let common = self.logic.unknown();
            for (chosen, symbol) in own {
                let is_same = self.logic.equal(common, symbol);
                self.logic.implies([chosen], is_same);
            }
            common
        };
        (0..width).map(&mut common).collect()
    }

    pub(super) fn sendable(&mut self, message: &Pattern) -> Lit {
        *self.sendable.entry(message.clone()).or_insert_with(|| self.logic.solver.fresh())
    }
}
