//! Marks the aggregates that lie on a cycle of dependencies, and refuses the cycles that have no meaning.

use hashbrown::HashSet;

use super::binding::Binder;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::program::{Aggregate, Formula, Head, Kind, Program, Relation, Rule, Shape, Term};
use crate::value::{Aggregator, Comparison};

/// An aggregate that reads a relation which depends on the head of its rule.
struct Recursion<'a> {
    aggregate: &'a Aggregate,
    span: Span,
    /// The atom that closes the cycle.
    read: (&'a Relation, Span),
}

/// The relations must have their strata.
pub fn check(program: &mut Program, diagnostics: &mut Vec<Diagnostic>) {
    let recorded = program.relations.iter().filter(|relation| relation.kind == Kind::Recorded);
    let recorded_strata: HashSet<usize> = recorded.map(|relation| relation.stratum).collect();
    let mut reported = HashSet::new();
    for at in 0..program.rules.len() {
        let rule = &program.rules[at];
        if !rule.effect.shapes_answer() {
            continue;
        }
        diagnostics.extend(condition_on_cycle(program, rule));
        let recursions = recursions(program, rule);
        let spans: Vec<Span> = recursions.iter().map(|recursion| recursion.span).collect();
        if spans.is_empty() {
            continue;
        }
        let needs_their_values = !Binder { idle: &spans }.unbound(rule).is_empty();
        for recursion in &recursions {
            let stratum = recursion.read.0.stratum;
            let error = if needs_their_values && may_bind(recursion.aggregate) {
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
}

/// An atom in `formula` whose relation depends on a head of `rule`.
fn read_on_cycle<'a>(program: &'a Program, rule: &Rule, formula: &Formula) -> Option<(&'a Relation, Span)> {
    let heads = rule.conclusions().into_iter().flat_map(Formula::atoms);
    let strata: Vec<usize> = heads.map(|(head, ..)| program[head.relation].stratum).collect();
    let reads = formula.atoms().into_iter().filter(|(atom, ..)| program.is_dependency(atom));
    reads.map(|(atom, span, _)| (&program[atom.relation], span)).find(|(read, _)| strata.contains(&read.stratum))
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
            "this is a `#least` recursion: derive every value up to a bound, and take `#min` afterwards".into()
        }
        (Aggregator::Max, _) => {
            "this is a `#greatest` recursion: derive every value up to a bound, and take `#max` afterwards".into()
        }
        _ => "only compare it, or aggregate into another relation, or read the earlier ticks of a `record` relation"
            .into(),
    };
    refusal(rule, recursion, "an aggregate on a cycle of dependencies cannot bind a variable").help(help)
}

fn condition_on_cycle(program: &Program, rule: &Rule) -> Option<Diagnostic> {
    let Head::Conditional(options) = &rule.head else { return None };
    let (read, span) = options.iter().find_map(|option| read_on_cycle(program, rule, &option.condition))?;
    let message = "a condition that depends on its own head is not supported";
    let error = Diagnostic::new(Code::Unsupported, rule.origin.place(span), message)
        .label(format!("`{}` depends on this head", read.written_name()))
        .help("write a choice with a lower bound: `1 { p(X) : q(X) }`");
    Some(error)
}
