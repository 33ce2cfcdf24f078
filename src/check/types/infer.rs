//! Works out the types of the columns that have no declaration.

use std::collections::VecDeque;
use std::mem::discriminant;

use smallvec::smallvec;

use super::{Found, Scope, is_declared};
use crate::graph;
use crate::program::{Atom, Formula, Head, Program, Relation, Rule, Term, Type};
use crate::value::Value;

/// An atom in a head, with the formulas that bind its variables.
struct Inflow<'a> {
    rule: &'a Rule,
    head: &'a Atom,
    /// For an element of a choice.
    condition: Option<&'a Formula>,
}

/// The type of each column of each relation: firm, or anything.
pub fn columns(program: &Program) -> Vec<Vec<Found>> {
    let start = |relation: &Relation| {
        let known = |type_| if is_declared(relation) { Found::of_column(type_) } else { Found::Nothing };
        relation.columns.iter().map(|column| known(column.type_)).collect()
    };
    let mut columns: Vec<Vec<Found>> = program.relations.iter().map(start).collect();
    for id in program.relation_ids().filter(|&id| program[id].is_implicit()) {
        columns[id.index()].fill(Found::Anything);
    }
    let count = columns.len();
    let mut inflows: Vec<Vec<Inflow<'_>>> = (0..count).map(|_| Vec::new()).collect();
    let (mut reads, mut readers) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    let mut literals: Vec<Literals<'_>> = vec![Vec::new(); count];
    for fact in program.facts.iter().filter(|fact| !is_declared(&program[fact.relation])) {
        for (column, value) in fact.values.iter().enumerate() {
            note_literal(&mut literals[fact.relation.index()], column, value);
        }
    }
    let is_open =
        |inflow: &Inflow<'_>| !inflow.head.arguments.is_empty() && !is_declared(&program[inflow.head.relation]);
    for inflow in program.rules.iter().flat_map(Inflow::all_of).filter(is_open) {
        let relation = inflow.head.relation.index();
        for (read, ..) in inflow.premises().flat_map(Formula::atoms) {
            reads[relation].push(read.relation.index());
            readers[read.relation.index()].push((relation, inflows[relation].len()));
        }
        for (column, term) in inflow.head.arguments.iter().enumerate() {
            if let Some(value) = term.as_value() {
                note_literal(&mut literals[relation], column, value);
            }
        }
        inflows[relation].push(inflow);
    }

    let components = graph::components(&reads);
    let component_of = graph::membership(&components);
    let affected = |relation: usize| {
        let component_of = &component_of;
        readers[relation].iter().copied().filter(move |&(reader, _)| component_of[reader] == component_of[relation])
    };
    for component in &components {
        let all = |&relation: &usize| (0..inflows[relation].len()).map(move |at| (relation, at));
        let mut pending: VecDeque<(usize, usize)> = component.iter().flat_map(all).collect();
        loop {
            while let Some((relation, at)) = pending.pop_front() {
                if inflows[relation][at].fill(&mut columns) {
                    pending.extend(affected(relation));
                }
            }
            for &relation in component {
                if widen(&mut columns[relation], &literals[relation]) {
                    pending.extend(affected(relation));
                }
            }
            if pending.is_empty() {
                break;
            }
        }
    }
    columns
}

/// For each column of a relation, one of each kind of value that facts and heads put there.
type Literals<'a> = Vec<Vec<&'a Value>>;

fn note_literal<'a>(literals: &mut Literals<'a>, column: usize, value: &'a Value) {
    if literals.len() <= column {
        literals.resize(column + 1, Vec::new());
    }
    if literals[column].iter().all(|known| discriminant(*known) != discriminant(value)) {
        literals[column].push(value);
    }
}

/// Once the flow has settled, a column without a firm type, or with a literal of another, holds anything. Returns
/// whether that changed one.
fn widen(columns: &mut [Found], literals: &Literals<'_>) -> bool {
    let mut widened = false;
    for (at, column) in columns.iter_mut().enumerate() {
        let fits =
            |type_: Type| literals.get(at).into_iter().flatten().all(|&value| type_.fit(value.clone()).is_some());
        if !matches!(*column, Found::Firm(type_) if fits(type_)) {
            widened |= std::mem::replace(column, Found::Anything) != Found::Anything;
        }
    }
    widened
}

impl<'a> Inflow<'a> {
    fn all_of(rule: &'a Rule) -> Vec<Inflow<'a>> {
        match &rule.head {
            Head::None => Vec::new(),
            Head::Formula(head) => {
                head.atoms().into_iter().map(|(head, ..)| Inflow { rule, head, condition: None }).collect()
            }
            Head::Choice { options, .. } | Head::Conditional(options) => {
                let mut inflows = Vec::new();
                for option in options {
                    let condition = Some(&option.condition);
                    inflows.extend(option.atom.atoms().into_iter().map(|(head, ..)| Inflow { rule, head, condition }));
                }
                inflows
            }
        }
    }

    fn premises(&self) -> impl Iterator<Item = &'a Formula> {
        [&self.rule.body].into_iter().chain(self.condition)
    }

    /// Lets the rule's types flow into the columns of the atom; returns whether they changed.
    fn fill(&self, columns: &mut [Vec<Found>]) -> bool {
        let mut scope = Scope { columns, variables: smallvec![Found::Nothing; self.rule.variables.len()] };
        self.premises().for_each(|premise| scope.learn(premise));
        let given = |term: &Term| if term.as_value().is_some() { Found::Nothing } else { scope.term(term) };
        let relation = self.head.relation.index();
        let filled: Vec<Found> =
            self.head.arguments.iter().zip(&columns[relation]).map(|(term, known)| known.or(given(term))).collect();
        std::mem::replace(&mut columns[relation], filled) != columns[relation]
    }
}
