//! Finds the constants that a program compares with values from outside. Those of its own counters and ticks do not
//! belong in a domain, so the values are followed through the rules.

use hashbrown::HashSet;

use crate::diagnostic::Place;
use crate::program::{Aggregate, Formula, Program, RelationId, Rule, Shape, Term, VariableId};
use crate::value::{Aggregator, Comparison, Value};

/// Each by its relation and its position.
type Columns = HashSet<(RelationId, usize)>;

/// The constants that meet values of the `fed` relations, each with its rule.
pub fn compared_with(program: &Program, fed: impl Iterator<Item = RelationId>) -> Vec<(&Value, Place)> {
    let mut columns: Columns = fed.flat_map(|id| (0..program[id].arity()).map(move |at| (id, at))).collect();
    loop {
        let (known, mut found) = (columns.len(), Vec::new());
        for rule in &program.rules {
            let flow = Flow::of(rule, &columns);
            for premise in rule.premises() {
                premise.visit(&mut |part| {
                    let constants = flow.meeting(part, &columns).into_iter().filter_map(Term::as_value);
                    found.extend(constants.map(|value| (value, rule.place())));
                });
            }
            for (head, ..) in rule.conclusions().into_iter().flat_map(Formula::atoms) {
                let filled = (0..head.arguments.len()).filter(|&at| flow.reaches(&head.arguments[at]));
                columns.extend(filled.map(|at| (head.relation, at)));
            }
        }
        if columns.len() == known {
            return found;
        }
    }
}

/// The variables of one rule that may hold a value from outside, or one that is computed from it.
struct Flow(HashSet<VariableId>);

impl Flow {
    fn of(rule: &Rule, columns: &Columns) -> Flow {
        let mut flow = Flow(HashSet::new());
        loop {
            let known = flow.0.len();
            rule.visit(&mut |part| {
                if matches!(part.shape, Shape::Compare(_, comparison, _) if comparison != Comparison::Equal) {
                    return;
                }
                for term in flow.meeting(part, columns) {
                    term.visit_pattern_variables(&mut |variable| _ = flow.0.insert(variable));
                }
            });
            if flow.0.len() == known {
                return flow;
            }
        }
    }

    fn reaches(&self, term: &Term) -> bool {
        let mut is_reached = false;
        term.visit_variables(&mut |variable, _| is_reached |= self.0.contains(&variable));
        is_reached
    }

    /// The terms that this part of a formula matches or compares with such a value.
    fn meeting<'f>(&self, part: &'f Formula, columns: &Columns) -> Vec<&'f Term> {
        match &part.shape {
            Shape::Atom(atom) => {
                let fed = atom.arguments.iter().enumerate().filter(|(at, _)| columns.contains(&(atom.relation, *at)));
                fed.map(|(_, term)| term).collect()
            }
            Shape::Compare(..) | Shape::Within(..) if part.terms().into_iter().any(|term| self.reaches(term)) => {
                part.terms()
            }
            Shape::Aggregate(Aggregate { aggregator, elements, guards, .. }) if *aggregator != Aggregator::Count => {
                let mut firsts = elements.iter().filter_map(|element| element.terms.first());
                let is_fed = firsts.any(|term| self.reaches(term));
                guards.iter().map(|(_, bound)| bound).filter(|_| is_fed).collect()
            }
            _ => Vec::new(),
        }
    }
}
