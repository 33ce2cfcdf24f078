//! The tables of a `#least` or `#greatest` relation, and what its recursion does with the values that it keeps.

use std::collections::BTreeSet;

use super::Lowering;
use super::layers::heads;
use crate::ir::{Cycles, Definition, Extreme, Least, TableId};
use crate::program::{Atom, Program, RelationId, Rule, Shape, Term, VariableId};
use crate::value::Comparison;

/// The tables of such a relation, besides its content.
#[derive(Clone, Copy)]
pub struct Competition {
    /// What its rules derive.
    pub candidates: TableId,
    /// What the rules of its own recursion read. They are monotone, so a beaten row in it does no harm.
    pub admitted: TableId,
}

/// What some rules do with the last values of the relations in their recursion.
#[derive(Default)]
struct Uses {
    adds: bool,
    calls: bool,
    compares: bool,
    /// A rule reads a fact of the recursion without passing its value on.
    restarts: bool,
}

impl Lowering<'_> {
    /// Makes the relation's tables, and returns its content.
    pub fn declare_competition(&mut self, id: RelationId, extreme: Extreme) -> TableId {
        let (arity, stratum) = (self.source[id].arity(), self.source[id].stratum);
        let candidates = self.new_rule_table(arity);
        self.properties[candidates.index()].stratum = Some(stratum);

        let (mut uses, mut is_recursive) = (Uses::default(), false);
        for rule in self.source.rules.iter().filter(|rule| rule.effect.shapes_answer()) {
            if heads(rule).iter().any(|&head| self.source[head].stratum == stratum) {
                is_recursive |= rule.body.atoms().iter().any(|(atom, ..)| atom.relation == id);
                uses.note(rule, stratum, self.source);
            }
        }
        let mut admitted = candidates;
        if is_recursive {
            let cycles = match uses {
                Uses { adds: false, .. } | Uses { calls: true, .. } => Cycles::NotChecked,
                Uses { restarts: false, .. } => Cycles::Add,
                Uses { restarts: true, .. } => Cycles::AddOrRestart,
            };
            let computes = uses.adds || uses.calls || uses.compares;
            admitted = self.new_table(Definition::Least(Least { candidates, extreme, computes, cycles }), arity);
        }
        self.competitions.insert(id, Competition { candidates, admitted });
        self.new_table(Definition::Top { source: admitted, keys: arity - 1, count: 1, extreme }, arity)
    }

    /// The table to which the rules of a relation add their heads.
    pub fn concluded(&self, relation: RelationId) -> TableId {
        self.competitions.get(&relation).map_or_else(|| self.content(relation), |tables| tables.candidates)
    }
}

impl Uses {
    fn note(&mut self, rule: &Rule, stratum: usize, program: &Program) {
        let kept_value = |atom: &'_ Atom| program[atom.relation].keeps.and(atom.arguments.last().cloned());
        let concluded = rule.head_atom().and_then(kept_value);
        for (atom, ..) in rule.body.atoms() {
            if program[atom.relation].stratum != stratum || program[atom.relation].kind.is_external() {
                continue;
            }
            let Some(value) = kept_value(atom).as_ref().and_then(Term::as_variable) else {
                self.restarts = true;
                continue;
            };
            let carriers = carriers(value, rule);
            self.restarts |= !concluded.as_ref().is_some_and(|term| mentions(term, &carriers));
            if let Some(term) = &concluded {
                self.note_term(term, &carriers);
            }
            rule.body.visit(&mut |part| {
                if let Shape::Compare(left, comparison, right) = &part.shape {
                    let is_mentioned = mentions(left, &carriers) || mentions(right, &carriers);
                    self.compares |= is_mentioned && *comparison != Comparison::Equal;
                    self.note_term(left, &carriers);
                    self.note_term(right, &carriers);
                }
            });
        }
    }

    fn note_term(&mut self, term: &Term, carriers: &BTreeSet<VariableId>) {
        if mentions(term, carriers) {
            self.adds |= matches!(term, Term::Chain(..));
            self.calls |= matches!(term, Term::Call(..));
            for child in term.children() {
                self.note_term(child, carriers);
            }
        }
    }
}

fn mentions(term: &Term, variables: &BTreeSet<VariableId>) -> bool {
    let mut is_found = false;
    term.visit_variables(&mut |variable, _| is_found |= variables.contains(&variable));
    is_found
}

/// A variable, and those to which the rule's equations pass its value on.
fn carriers(value: VariableId, rule: &Rule) -> BTreeSet<VariableId> {
    let mut carriers = BTreeSet::from([value]);
    loop {
        let known = carriers.len();
        rule.body.visit(&mut |part| {
            if let Shape::Compare(left, Comparison::Equal, right) = &part.shape {
                for (target, source) in [(left, right), (right, left)] {
                    if mentions(source, &carriers) {
                        carriers.extend(target.as_variable());
                    }
                }
            }
        });
        if carriers.len() == known {
            return carriers;
        }
    }
}
