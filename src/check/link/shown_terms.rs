//! Shows what `#show TERM : BODY` gives.
//!
//! The terms are facts of hidden relations; see [`SHOWN_TERMS`]. A term and a fact that print alike must count as one,
//! in an answer and among the changes. So whatever is shown under one name and arity is gathered in one relation:
//!
//! ```text
//! p#show(X) :- p(X).                          if p/1 is shown too
//! p#show(X) :- #show(p(X)).                   if a term such as the F of `#show F : holds(F)` may be a p(X)
//! #rest(F)  :- #show(F), not F = p(_), ….     the terms that no other relation prints
//! ```

use std::sync::Arc;

use indexmap::IndexMap;

use super::shown::shown;
use crate::check::strata;
use crate::diagnostic::{Origin, Place, Span};
use crate::program::{Effect, Formula, Head, Kind, Program, Relation, RelationId, Rule};
use crate::program::{SHOWN_TERMS, Shape, Term, Variable, VariableId};
use crate::value::{Comparison, Value};

/// The relations must have their kinds and strata, which are brought up to date.
pub fn show(program: &mut Program) {
    let mut hidden: Vec<RelationId> =
        program.relation_ids().filter(|&id| program[id].name.ends_with(SHOWN_TERMS)).collect();
    let Some(&first) = hidden.first() else { return };
    let place = program[first].place;
    let any_terms = program.find(SHOWN_TERMS, 1);
    hidden.retain(|&id| Some(id) != any_terms);
    let open_terms = any_terms.filter(|&id| may_look_like_facts(program, id));

    let mut gathered: IndexMap<(Arc<str>, usize), RelationId> =
        hidden.iter().map(|&id| ((program[id].written_name().into(), program[id].arity()), id)).collect();
    for at in 0..program.shown.len() {
        let source = program.shown[at].relation;
        let Relation { name, kind, placed, .. } = program[source].clone();
        let key = (name, program[source].arity());
        // A rule cannot copy these: it would miss their other ticks, or see an output a tick late.
        if placed || kind == Kind::Output {
            continue;
        }
        if open_terms.is_some() && !key.0.starts_with('-') && !gathered.contains_key(&key) {
            let target = add_relation(program, format!("{}{SHOWN_TERMS}", key.0), key.1, place);
            gathered.insert(key.clone(), target);
        }
        if let Some(&target) = gathered.get(&key) {
            let mut draft = Draft::new(place);
            let columns = draft.variables(key.1);
            program.rules.push(draft.rule(target, columns.clone(), vec![Formula::atom(source, columns, draft.span)]));
            program.shown[at].relation = target;
        }
    }
    hidden.retain(|&id| program.shown.iter().all(|shown| shown.relation != id));
    hidden.extend(open_terms.map(|terms| distribute(program, terms, &gathered, place)).or(any_terms));
    for id in hidden {
        program.shown.push(shown(program, id, None));
    }
    // One that was background may now copy a relation that is not.
    for &id in gathered.values() {
        program.relations[id.index()].kind = Kind::Derived;
    }
    strata::stratify(program);
}

/// Whether the relation may hold anything but tuples and numbers.
fn may_look_like_facts(program: &Program, terms: RelationId) -> bool {
    let is_other =
        |term: &Term| matches!(term, Term::Chain(..)) || matches!(term, Term::Compound(name, _) if name.is_empty());
    let mut heads = program.rules.iter().filter_map(Rule::head_atom).filter(|head| head.relation == terms);
    let mut facts = program.facts.iter().filter(|fact| fact.relation == terms);
    heads.any(|head| !is_other(&head.arguments[0])) || facts.any(|fact| fact.values[0].as_number().is_none())
}

/// Hands each of the `terms` to the relation that prints its like, and returns a relation of the others.
fn distribute(
    program: &mut Program,
    terms: RelationId,
    gathered: &IndexMap<(Arc<str>, usize), RelationId>,
    place: Place,
) -> RelationId {
    let mut rest = Draft::new(place);
    let (term, span) = (rest.variables(1), rest.span);
    let mut tests = vec![Formula::atom(terms, term.clone(), span)];
    for ((name, arity), &target) in gathered {
        let pattern = |columns: &[Term]| match columns {
            [] => Term::Value(Value::Text(name.clone())),
            _ => Term::Compound(name.clone(), columns.to_vec()),
        };
        let mut draft = Draft::new(place);
        let columns = draft.variables(*arity);
        let body = Formula::atom(terms, vec![pattern(&columns)], span);
        program.rules.push(draft.rule(target, columns, vec![body]));

        let columns = rest.variables(*arity);
        let is_alike = Formula::new(Shape::Compare(term[0].clone(), Comparison::Equal, pattern(&columns)), span);
        let locals = columns.iter().filter_map(Term::as_variable).collect();
        tests.push(Formula::new(Shape::Not { inner: Box::new(is_alike), locals }, span));
    }
    let others = add_relation(program, "#rest".into(), 1, place);
    program.rules.push(rest.rule(others, term, tests));
    others
}

fn add_relation(program: &mut Program, name: String, arity: usize, place: Place) -> RelationId {
    program.relations.push(Relation::new(name.into(), arity, Kind::Derived, place));
    RelationId(program.relations.len() as u32 - 1)
}

/// A rule that is being put together. It is reported at the place of a `#show`.
struct Draft {
    variables: Vec<Variable>,
    origin: Origin,
    span: Span,
}

impl Draft {
    fn new(place: Place) -> Draft {
        Draft { variables: Vec::new(), origin: Origin { file: place.file, offset: 0 }, span: place.span }
    }

    fn variables(&mut self, count: usize) -> Vec<Term> {
        let known = self.variables.len();
        self.variables.resize(known + count, Variable { name: "".into(), span: self.span });
        (known..known + count).map(|at| Term::Variable(VariableId(at as u32), self.span)).collect()
    }

    fn rule(&self, relation: RelationId, arguments: Vec<Term>, body: Vec<Formula>) -> Rule {
        let Draft { variables, origin, span } = self;
        let head = Head::Formula(Formula::atom(relation, arguments, *span));
        let body = Formula::and(body, *span);
        Rule { effect: Effect::Plain, head, body, variables: variables.clone(), origin: *origin, span: *span }
    }
}
