//! Warnings about programs that are valid but probably not what was meant.

use std::sync::Arc;

use hashbrown::HashSet;

use super::{Unit, binding};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::program::{Aggregator, Effect, Formula, Kind, Program, Question, Rule, Shape, Window};

/// The warnings that need no other rule.
pub fn check_rule(rule: &Rule, has_pools: bool, warnings: &mut Vec<Diagnostic>) {
    let uses = binding::uses(rule);
    let mut throughout = HashSet::new();
    for formula in rule.premises().into_iter().chain(rule.conclusions()) {
        formula.visit(&mut |part| match &part.shape {
            Shape::Always(inner) => {
                for id in inner.free_variables() {
                    let variable = &rule.variables[id.index()];
                    let is_inside = |span: &Span| part.span.to(*span) == part.span;
                    let is_asked = rule.effect == Effect::Ask;
                    if variable.is_named() && !is_asked && uses[id.index()].iter().all(is_inside) && throughout.insert(id) {
                        let message = format!("`{}` must have the same value at every tick", variable.name);
                        let help = "if it may differ, `record` the condition in a helper relation and ask `always` of that, or write `_`";
                        let warning = Diagnostic::new(Code::SameValueThroughout, variable.span, message);
                        warnings.push(warning.related(part.span, "one value for all of this").help(help));
                    }
                }
            }
            Shape::Window(Window::All | Window::Rows { .. }, _) => {}
            Shape::Window(_, inner) if !inner.any(&uses_window) => {
                let warning = Diagnostic::new(Code::WindowWithoutEffect, part.span, "this window has no effect");
                let before = Span { start: inner.span.start, end: inner.span.start };
                let help = "say which of its ticks you mean: put `some`, `always` or `@T` after it";
                warnings.push(warning.label("this looks only at the current tick").help(help).fix(before, "some "));
            }
            Shape::Aggregate(aggregate) if matches!(aggregate.aggregator, Aggregator::Sum | Aggregator::Avg) => {
                let is_some = |part: &Formula| matches!(part.shape, Shape::Some(_));
                if aggregate.elements.iter().any(|element| element.terms.len() == 1 && element.condition.any(&is_some)) {
                    let warning = Diagnostic::new(Code::SumOverSet, part.span, "equal values at different ticks count once here");
                    warnings.push(warning.help("tuples form a set; add the tick: `{ V, T : [range 9] @T sale(V) }`"));
                }
            }
            _ => {}
        });
    }
    for (position, variable) in rule.variables.iter().enumerate().filter(|_| !has_pools) {
        let is_exempt = !variable.is_named()
            || variable.name.starts_with('_')
            || rule.head == crate::program::Head::None && rule.effect == Effect::Ask;
        if uses[position].len() == 1 && !is_exempt && !throughout.iter().any(|id| id.index() == position) {
            let warning = Diagnostic::new(
                Code::SingleUseVariable,
                variable.span,
                format!("`{}` is used only once", variable.name),
            )
            .help(format!("if its value does not matter, write `_` or `_{}`", variable.name))
            .suggest(&variable.name, rule.variables.iter().map(|other| &*other.name));
            warnings.push(warning.fix(variable.span, format!("_{}", variable.name)));
        }
    }
}

fn uses_window(formula: &Formula) -> bool {
    matches!(formula.shape, Shape::Some(_) | Shape::Always(_) | Shape::At(..) | Shape::Window(Window::Rows { .. }, _))
}

/// Relations that are undefined or unused. In a network, one that any node defines or reads passes.
pub fn check_relations(unit: &Unit, questions: &[Question], diagnostics: &mut Vec<Diagnostic>) {
    // The missing definition or use may be in a statement with an error.
    if diagnostics.iter().any(Diagnostic::is_error) {
        return;
    }
    let mut used: HashSet<Arc<str>> = HashSet::new();
    let programs: Vec<&Program> = match unit {
        Unit::Program(program) => vec![program],
        Unit::Network(network) => {
            used.extend(["id".into(), "all".into()]);
            used.extend(network.queries.iter().flat_map(|query| &query.references).map(|read| read.name.clone()));
            network.nodes.iter().map(|node| &node.program).collect()
        }
    };
    let relations = || programs.iter().flat_map(|program| &program.relations);
    let defined: HashSet<(&str, usize)> = relations()
        .filter(|relation| relation.kind != Kind::Undefined)
        .map(|relation| (&*relation.name, relation.arity()))
        .collect();
    for program in &programs {
        let expected = program.tests.iter().flat_map(|test| &test.expectations).map(|(_, question)| question);
        let asked = expected.chain(questions).map(|question| &question.body);
        for formula in program.rules.iter().flat_map(Rule::premises).chain(asked) {
            formula.visit(&mut |part| match &part.shape {
                Shape::Atom(atom) => drop(used.insert(program[atom.relation].name.clone())),
                Shape::Window(Window::Rows { of, .. }, _) => {
                    let counted =
                        program.relation_ids().filter(|&id| of.map_or(program[id].kind == Kind::Stream, |of| of == id));
                    used.extend(counted.map(|id| program[id].name.clone()));
                }
                _ => {}
            });
        }
        // The atoms of a choice or a disjunction matter to each other.
        for head in program.rules.iter().filter(|rule| !rule.is_definite()).flat_map(Rule::conclusions) {
            used.extend(head.atoms().into_iter().map(|(atom, ..)| program[atom.relation].name.clone()));
        }
        used.extend(program.shown.iter().map(|shown| program[shown.relation].name.clone()));
    }

    for relation in relations() {
        let (name, arity) = (relation.written_name(), relation.arity());
        if !defined.contains(&(&*relation.name, arity)) {
            let message = format!("`{name}/{arity}` has no declaration and no rule, so it is empty");
            let warning = Diagnostic::new(Code::UndefinedRelation, relation.place, message);
            diagnostics.push(match defined.iter().filter(|known| known.0 == &*relation.name).min() {
                Some((_, other)) => warning.help(format!("there is `{name}/{other}`; check the number of arguments")),
                None => warning
                    .help("if its facts come from outside, declare it with `stream` or `input`")
                    .suggest(name, defined.iter().map(|known| known.0)),
            });
        } else if relation.kind != Kind::Undefined && !relation.is_private() && !used.contains(&relation.name) {
            let message = format!("`{name}/{arity}` is neither read nor shown");
            let warning = Diagnostic::new(Code::UnusedRelation, relation.place, message);
            diagnostics.push(warning.help(format!("read it in a rule, add `#show {name}/{arity}.`, or remove it")));
        }
    }
}
