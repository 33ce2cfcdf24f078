//! The memory that state takes: tables, memory and output relations, and recorded ones that hand their facts on.

use hashbrown::HashSet;

use super::{Memory, Worst};
use crate::graph;
use crate::program::{Atom, Effect, Formula, Kind, Polarity, Program, RelationId, Rule, Shape, Term, VariableId};
use crate::value::{Aggregator, Comparison, Function, Operator};

pub fn raise_memory(program: &Program, ticks: &Columns, memory: &mut Worst<Memory>) {
    for table in program.relations.iter().filter(|relation| relation.kind == Kind::Table) {
        memory.raise(Memory::Values, table.place, "keeps its facts until the input removes them");
    }
    let cycle_of = cycles(program);
    for rule in &program.rules {
        let Some(head) = rule.head_atom() else { continue };
        let keeps = match rule.effect {
            Effect::Insert | Effect::Output => true,
            Effect::Record | Effect::Plain => hands_on(program, rule, head, &cycle_of),
            _ => false,
        };
        if !keeps {
            continue;
        }
        let place = rule.origin.place(rule.conclusions()[0].span);
        match has_tick_column(program, head.relation, ticks) && !waits_for_room(rule, head, ticks) {
            true => memory.raise(Memory::Stream, place, "keeps facts that hold a tick, so each may be new"),
            false => memory.raise(Memory::Values, place, "keeps its facts from tick to tick"),
        }
    }
}

pub fn has_tick_column(program: &Program, relation: RelationId, ticks: &Columns) -> bool {
    (0..program[relation].arity()).any(|column| ticks.contains(&(relation, column)))
}

/// Whether the rule adds a fact only while there is none with the same values beside its ticks, as in
/// `insert since(K, now) :- event(K), not since(K, _).`
fn waits_for_room(rule: &Rule, head: &Atom, ticks: &Columns) -> bool {
    let is_blank = |term: &Term| term.as_variable().is_some_and(|variable| rule.variables[variable.index()].is_blank());
    let covers = |(column, (term, own)): (usize, (&Term, &Term))| {
        let is_same = term.as_variable().is_some() && term.as_variable() == own.as_variable();
        is_blank(term) || (is_same && !ticks.contains(&(head.relation, column)))
    };
    let is_guard = |atom: &Atom| {
        atom.relation == head.relation && atom.arguments.iter().zip(&head.arguments).enumerate().all(covers)
    };
    let denies =
        |part: &Formula| matches!(&part.shape, Shape::Not { inner, .. } if inner.as_atom().is_some_and(is_guard));
    matches!(rule.effect, Effect::Insert | Effect::Output) && rule.body.conjuncts().iter().any(denies)
}

fn positive_atoms(rule: &Rule) -> impl Iterator<Item = &Atom> {
    let atoms = rule.premises().into_iter().flat_map(Formula::atoms);
    atoms.filter(|(.., polarity)| *polarity != Polarity::Negated).map(|(atom, ..)| atom)
}

/// For each relation, a number that those share which take values from each other, at whatever tick.
fn cycles(program: &Program) -> Vec<usize> {
    let mut reads = vec![Vec::new(); program.relations.len()];
    for rule in &program.rules {
        for (head, ..) in rule.conclusions().into_iter().flat_map(Formula::atoms) {
            reads[head.relation.index()].extend(positive_atoms(rule).map(|atom| atom.relation.index()));
        }
    }
    graph::membership(&graph::components(&reads))
}

/// Whether the rule can derive a value again from what was recorded of it, and so keep it for ever.
fn hands_on(program: &Program, rule: &Rule, head: &Atom, cycle_of: &[usize]) -> bool {
    let is_in_cycle = |atom: &Atom| cycle_of[atom.relation.index()] == cycle_of[head.relation.index()];
    let is_recorded = |atom: &Atom| program[atom.relation].kind == Kind::Recorded;
    let mut fresh = HashSet::new();
    note_fresh(&rule.body, &is_in_cycle, &mut fresh);
    let mut is_old = false;
    rule.conclusions()[0].visit_variables(&mut |variable, _| is_old |= !fresh.contains(&variable));
    is_old && positive_atoms(rule).any(|atom| is_in_cycle(atom) && is_recorded(atom) && atom.reach.leaves_now())
}

/// The variables that an atom outside the cycle must bind for the formula to hold.
fn note_fresh(formula: &Formula, is_in_cycle: &impl Fn(&Atom) -> bool, fresh: &mut HashSet<VariableId>) {
    match &formula.shape {
        Shape::Atom(atom) if !is_in_cycle(atom) => {
            atom.arguments
                .iter()
                .for_each(|term| term.visit_pattern_variables(&mut |variable| fresh.extend([variable])));
        }
        Shape::Or(_) | Shape::Not { .. } | Shape::Aggregate(_) => {}
        _ => formula.children().into_iter().for_each(|child| note_fresh(child, is_in_cycle, fresh)),
    }
}

pub type Columns = HashSet<(RelationId, usize)>;

/// The columns whose values may be made from a tick.
pub fn columns_with_ticks(program: &Program) -> Columns {
    let mut columns = Columns::new();
    loop {
        let known = columns.len();
        for rule in &program.rules {
            let ticks = variables_with_ticks(rule, &columns);
            for (head, ..) in rule.conclusions().into_iter().flat_map(Formula::atoms) {
                let filled = head.arguments.iter().enumerate().filter(|(_, term)| has_tick(term, &ticks));
                columns.extend(filled.map(|(column, _)| (head.relation, column)));
            }
        }
        if columns.len() == known {
            return columns;
        }
    }
}

fn variables_with_ticks(rule: &Rule, columns: &Columns) -> HashSet<VariableId> {
    let mut ticks = HashSet::new();
    loop {
        let known = ticks.len();
        let mut note = |formula: &Formula| {
            for term in terms_given_ticks(formula, columns, &ticks) {
                term.visit_pattern_variables(&mut |variable| ticks.extend([variable]));
            }
        };
        rule.premises().into_iter().for_each(|premise| premise.visit(&mut note));
        if ticks.len() == known {
            return ticks;
        }
    }
}

/// The terms of this node that it may match against a value made from a tick.
fn terms_given_ticks<'a>(formula: &'a Formula, columns: &Columns, ticks: &HashSet<VariableId>) -> Vec<&'a Term> {
    match &formula.shape {
        Shape::Atom(atom) => {
            let arguments = atom.arguments.iter().enumerate();
            arguments.filter(|(column, _)| columns.contains(&(atom.relation, *column))).map(|(_, term)| term).collect()
        }
        Shape::At(tick, _) => vec![tick],
        Shape::Compare(_, Comparison::Equal, _) | Shape::Within(..) | Shape::Member(..) => {
            Some(formula.terms()).filter(|terms| terms.iter().any(|term| has_tick(term, ticks))).unwrap_or_default()
        }
        Shape::Aggregate(aggregate) if aggregate.aggregator != Aggregator::Count => {
            let given = if aggregate.aggregator.picks_tuples() { usize::MAX } else { 1 };
            let mut terms = aggregate.elements.iter().flat_map(|element| element.terms.iter().take(given));
            let of_ticks = terms.any(|term| has_tick(term, ticks));
            aggregate.guards.iter().filter(|_| of_ticks).map(|(_, term)| term).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the term can have ever new values as time goes on. A remainder or a time of day cannot.
fn has_tick(term: &Term, ticks: &HashSet<VariableId>) -> bool {
    use Function::{Day, Hour, Minute, Month, Weekday};
    match term {
        Term::Now => true,
        Term::Variable(variable, _) => ticks.contains(variable),
        Term::Call(Month | Day | Weekday | Hour | Minute, _) => false,
        Term::Chain(_, rest) if matches!(rest.last(), Some((Operator::Remainder, Term::Value(_)))) => false,
        _ => term.children().into_iter().any(|child| has_tick(child, ticks)),
    }
}
