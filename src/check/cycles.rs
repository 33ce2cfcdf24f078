//! Marks the aggregates that lie on a cycle of dependencies, and refuses the cycles that have no meaning.

use hashbrown::HashSet;

use super::binding::Binder;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::graph;
use crate::program::{Aggregate, Formula, Head, Kind, Program, Question, Relation, RelationId, Rule, Shape, Term};
use crate::value::{Aggregator, Comparison};

/// An aggregate that reads a relation which depends on the head of its rule.
struct Recursion<'a> {
    aggregate: &'a Aggregate,
    span: Span,
    /// The atom that closes the cycle.
    read: (&'a Relation, Span),
}

/// The relations must have their strata.
pub fn check(program: &mut Program, questions: &[Question], diagnostics: &mut Vec<Diagnostic>) {
    check_conditions(program, diagnostics);
    let known = diagnostics.len();
    let recorded = program.relations.iter().filter(|relation| relation.kind == Kind::Recorded);
    let recorded_strata: HashSet<usize> = recorded.map(|relation| relation.stratum).collect();
    let mut reported = HashSet::new();
    for at in 0..program.rules.len() {
        let rule = &program.rules[at];
        if !rule.effect.shapes_answer() {
            continue;
        }
        let recursions = recursions(program, rule);
        let spans: Vec<Span> = recursions.iter().map(|recursion| recursion.span).collect();
        if spans.is_empty() {
            continue;
        }
        let needs_their_values = !Binder { idle: &spans }.unbound(rule).is_empty();
        for recursion in &recursions {
            let stratum = recursion.read.0.stratum;
            let aggregator = recursion.aggregate.aggregator;
            let error = if !aggregator.suits_solver() {
                let message = format!("`#{}` cannot lie on a cycle of dependencies", aggregator.name());
                Diagnostic { code: Code::Unsupported, ..refusal(rule, recursion, &message) }
                    .help("aggregate into another relation, or read the earlier ticks of a `record` relation")
            } else if needs_their_values && may_bind(recursion.aggregate) {
                binding_on_cycle(rule, recursion)
            } else if recorded_strata.contains(&stratum) {
                refusal(rule, recursion, "a recorded relation cannot depend on itself through an aggregate")
                    .help("aggregate over earlier ticks only, with `@(now - 1)`; or recurse in plain rules, and record the result")
            } else {
                continue;
            };
            if reported.insert(stratum) {
                diagnostics.push(error);
            }
        }
        for premise in program.rules[at].premises_mut() {
            premise.visit_mut(&mut |part| {
                if let Shape::Aggregate(aggregate) = &mut part.shape {
                    aggregate.is_recursive = spans.contains(&part.span);
                }
            });
        }
    }
    if diagnostics.len() == known && program.relations.iter().any(|relation| relation.guessed) {
        check_open_tuples(program, questions, diagnostics);
    }
}

/// Refuses the statistics and rankings that read what the solver decides.
fn check_open_tuples(program: &Program, questions: &[Question], diagnostics: &mut Vec<Diagnostic>) {
    let is_open = program.open_relations();
    let expected = program.tests.iter().flat_map(|test| &test.expectations).map(|(_, question)| question);
    let asked = expected.chain(questions).map(|question| (&question.body, question.origin));
    let premises = program.rules.iter().flat_map(|rule| rule.premises().into_iter().map(|part| (part, rule.origin)));
    for (formula, origin) in premises.chain(asked) {
        formula.visit(&mut |part| {
            if let Shape::Aggregate(Aggregate { aggregator, .. }) = &part.shape
                && !aggregator.suits_solver()
                && let Some(&(read, span)) =
                    dependencies(program, vec![part]).iter().find(|(read, _)| is_open[read.index()])
            {
                let message = format!("`#{}` cannot read what the solver decides", aggregator.name());
                let error = Diagnostic::new(Code::Unsupported, origin.place(span), message)
                    .label(format!(
                        "`{}` depends on a choice, or on rules that are not stratified",
                        program[read].written_name()
                    ))
                    .help(
                        "`#count`, `#sum`, `#min`, `#max` and `#avg` can; or `record` it, and read its earlier ticks",
                    );
                diagnostics.push(error);
            }
        });
    }
}

/// The atoms of the formulas, without those that read data.
fn dependencies(program: &Program, formulas: Vec<&Formula>) -> Vec<(RelationId, Span)> {
    let atoms = formulas.into_iter().flat_map(Formula::atoms);
    atoms.filter(|(atom, ..)| program.is_dependency(atom)).map(|(atom, span, _)| (atom.relation, span)).collect()
}

/// An atom in `formula` whose relation depends on a head of `rule`.
fn read_on_cycle<'a>(program: &'a Program, rule: &Rule, formula: &Formula) -> Option<(&'a Relation, Span)> {
    let heads = dependencies(program, rule.conclusions());
    let is_on_cycle = |read: &Relation| heads.iter().any(|&(head, _)| program[head].stratum == read.stratum);
    let reads = dependencies(program, vec![formula]);
    reads.into_iter().map(|(read, span)| (&program[read], span)).find(|(read, _)| is_on_cycle(read))
}

fn recursions<'a>(program: &'a Program, rule: &'a Rule) -> Vec<Recursion<'a>> {
    let mut found = Vec::new();
    for premise in rule.premises() {
        premise.visit(&mut |part| {
            if let Shape::Aggregate(aggregate) = &part.shape
                && let Some(read) = read_on_cycle(program, rule, part)
            {
                found.push(Recursion { aggregate, span: part.span, read });
            }
        });
    }
    found
}

fn may_bind(aggregate: &Aggregate) -> bool {
    let assigns =
        |(comparison, bound): &(Comparison, _)| *comparison == Comparison::Equal && matches!(bound, Term::Variable(..));
    !aggregate.groups.is_empty() || aggregate.guards.iter().any(assigns)
}

fn refusal(rule: &Rule, recursion: &Recursion<'_>, message: &str) -> Diagnostic {
    let (read, span) = recursion.read;
    Diagnostic::new(Code::RecursiveAggregate, rule.origin.place(span), message)
        .label(format!("`{}` depends on the head of this rule", read.written_name()))
}

fn binding_on_cycle(rule: &Rule, recursion: &Recursion<'_>) -> Diagnostic {
    let Aggregate { aggregator, guards, groups, .. } = recursion.aggregate;
    let is_only_compared = guards.iter().all(|(comparison, _)| *comparison != Comparison::Equal);
    let help = match (aggregator, groups.first()) {
        (_, Some(group)) if is_only_compared => {
            format!("bind `{}` in an atom outside the aggregate", rule.variables[group.index()].name)
        }
        (Aggregator::Min, _) => {
            "for a least value, such as a distance, declare `#least p/2.` and derive every value without `#min`".into()
        }
        (Aggregator::Max, _) => {
            "for a greatest value, declare `#greatest p/2.` and derive every value without `#max`".into()
        }
        _ => "only compare it, or aggregate into another relation, or read the earlier ticks of a `record` relation"
            .into(),
    };
    refusal(rule, recursion, "an aggregate on a cycle of dependencies cannot bind a variable").help(help)
}

/// Refuses each condition in a head that depends on that head. It must be settled before the head is made minimal. The
/// sides of a disjunction are made minimal together, so here they count as depending on each other.
fn check_conditions(program: &Program, diagnostics: &mut Vec<Diagnostic>) {
    let conditional: Vec<&Rule> =
        program.rules.iter().filter(|rule| matches!(rule.head, Head::Conditional(_))).collect();
    if conditional.is_empty() {
        return;
    }
    let mut depends_on = vec![Vec::new(); program.relations.len()];
    for rule in program.rules.iter().filter(|rule| rule.effect.shapes_answer()) {
        let mut needed = rule.premises();
        if !rule.is_definite() && !matches!(rule.head, Head::Choice { .. }) {
            needed.extend(rule.conclusions());
        }
        let needed = dependencies(program, needed);
        for (head, _) in dependencies(program, rule.conclusions()) {
            depends_on[head.index()].extend(needed.iter().map(|(read, _)| read.index()));
        }
    }
    let cycle = graph::membership(&graph::components(&depends_on));
    for rule in conditional {
        let Some(&(head, _)) = dependencies(program, rule.conclusions()).first() else { continue };
        let reads = dependencies(program, rule.head.options().iter().map(|option| &option.condition).collect());
        if let Some(&(read, span)) = reads.iter().find(|(read, _)| cycle[read.index()] == cycle[head.index()]) {
            let message = "a condition that depends on its own head is not supported";
            let error = Diagnostic::new(Code::Unsupported, rule.origin.place(span), message)
                .label(format!(
                    "`{}` depends on this head, or shares a disjunction with it",
                    program[read].written_name()
                ))
                .help("write a choice with a lower bound: `1 { p(X) : q(X) }`");
            diagnostics.push(error);
        }
    }
}
