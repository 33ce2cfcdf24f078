//! Warnings about programs that are valid but probably not what was meant.

use hashbrown::{HashMap, HashSet};

use super::{Unit, binding};
use crate::diagnostic::{Code, Diagnostic, Span, within_budget};
use crate::program::{Effect, Formula, Head, Kind, Program, Question, RelationId, Rule, Shape, Variable, Window};
use crate::value::Aggregator;

/// The warnings that need no other rule.
pub fn check_rule(rule: &Rule, has_pools: bool, warnings: &mut Vec<Diagnostic>) {
    let uses = binding::uses(rule);
    let mut explained = HashSet::new();
    for formula in rule.premises().into_iter().chain(rule.conclusions()) {
        warnings.extend(idle_window(formula, None));
        formula.visit(&mut |part| {
            warnings.extend(part.children().into_iter().filter_map(|child| idle_window(child, Some(part))));
            warnings.extend(sum_over_set(part));
            let Shape::Always(inner) = &part.shape else { return };
            for id in inner.free_variables().into_iter().filter(|_| rule.effect != Effect::Ask) {
                let variable = &rule.variables[id.index()];
                let is_inside = |span: &Span| part.span.to(*span) == part.span;
                if variable.is_named() && uses[id.index()].iter().all(is_inside) && explained.insert(id.index()) {
                    warnings.push(same_value_throughout(variable, part));
                }
            }
        });
    }
    if has_pools || (rule.head == Head::None && rule.effect == Effect::Ask) {
        return;
    }
    for (position, variable) in rule.variables.iter().enumerate() {
        let Variable { name, span } = variable;
        if uses[position].len() == 1 && variable.is_named() && !name.starts_with('_') && !explained.contains(&position)
        {
            let others = within_budget(warnings.len(), &rule.variables).map(|other| &*other.name);
            let warning = Diagnostic::new(Code::SingleUseVariable, *span, format!("`{name}` is used only once"))
                .help(format!("if its value does not matter, write `_` or `_{name}`"))
                .fix(*span, format!("_{name}"));
            warnings.push(warning.respell(name, others));
        }
    }
}

fn same_value_throughout(variable: &Variable, always: &Formula) -> Diagnostic {
    let message = format!("`{}` must have the same value at every tick", variable.name);
    Diagnostic::new(Code::SameValueThroughout, variable.span, message)
        .related(always.span, "one value for all of this")
        .help("if it may differ, `record` the condition in a helper relation and ask `always` of that, or write `_`")
}

fn idle_window(formula: &Formula, around: Option<&Formula>) -> Option<Diagnostic> {
    let Shape::Window(window, inner) = &formula.shape else { return None };
    if matches!(window, Window::All | Window::Rows { .. }) || inner.any(&uses_window) {
        return None;
    }
    let warning = Diagnostic::new(Code::WindowWithoutEffect, formula.span, "this window has no effect")
        .label("this looks only at the current tick");
    Some(match around.map(|around| &around.shape) {
        Some(Shape::Some(_)) => warning.help("write the window first: `[…] some p`"),
        Some(Shape::Always(_)) => warning.help("write the window first: `[…] always p`"),
        _ => warning
            .help("say which of its ticks you mean: put `some`, `always` or `@T` after it")
            .fix(Span { start: inner.span.start, end: inner.span.start }, "some "),
    })
}

fn sum_over_set(formula: &Formula) -> Option<Diagnostic> {
    let Shape::Aggregate(aggregate) = &formula.shape else { return None };
    let is_some = |part: &Formula| matches!(part.shape, Shape::Some(_));
    let merges = matches!(aggregate.aggregator, Aggregator::Sum | Aggregator::Avg)
        && aggregate.elements.iter().any(|element| element.terms.len() == 1 && element.condition.any(&is_some));
    merges.then(|| {
        Diagnostic::new(Code::SumOverSet, formula.span, "equal values at different ticks count once here")
            .help("tuples form a set; add the tick: `{ V, T : [range 9] @T sale(V) }`")
    })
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
    let mut used: HashSet<&str> = HashSet::new();
    let programs: Vec<&Program> = match unit {
        Unit::Program(program) => vec![program],
        Unit::Network(network) => {
            used.extend(["id", "all"]);
            used.extend(network.queries.iter().flat_map(|query| &query.references).map(|read| &*read.name));
            network.nodes.iter().map(|node| &node.program).collect()
        }
    };
    for program in &programs {
        used.extend(used_relations(program, questions).into_iter().map(|id| &*program[id].name));
    }
    let relations = || programs.iter().flat_map(|program| &program.relations);
    let mut arities: HashMap<&str, Vec<usize>> = HashMap::new();
    for relation in relations().filter(|relation| relation.kind != Kind::Undefined) {
        arities.entry(&relation.name).or_default().push(relation.arity());
    }

    let mut undefined = 0;
    for relation in relations() {
        let (name, arity) = (relation.written_name(), relation.arity());
        let defined = arities.get(&*relation.name).map_or(&[][..], Vec::as_slice);
        if !defined.contains(&arity) {
            let message = format!("`{name}/{arity}` has no declaration and no rule, so it is empty");
            let warning = Diagnostic::new(Code::UndefinedRelation, relation.place, message);
            let others = within_budget(undefined, arities.keys()).copied().filter(|other| !other.contains(['#', '-']));
            diagnostics.push(match defined.iter().min() {
                Some(other) => warning.help(format!("there is `{name}/{other}`; check the number of arguments")),
                None => warning
                    .help("if its facts come from outside, declare it with `stream` or `input`")
                    .respell(name.trim_start_matches('-'), others),
            });
            undefined += 1;
        } else if relation.kind != Kind::Undefined && !relation.is_private() && !used.contains(&*relation.name) {
            let message = format!("`{name}/{arity}` is neither read nor shown");
            let warning = Diagnostic::new(Code::UnusedRelation, relation.place, message);
            diagnostics.push(warning.help(format!("read it in a rule, add `#show {name}/{arity}.`, or remove it")));
        }
    }
}

/// With repeats.
fn used_relations(program: &Program, questions: &[Question]) -> Vec<RelationId> {
    let mut used: Vec<RelationId> = program.shown.iter().map(|shown| shown.relation).collect();
    let mut counts_all_streams = false;
    let expected = program.tests.iter().flat_map(|test| &test.expectations).map(|(_, question)| question);
    let asked = expected.chain(questions).map(|question| &question.body);
    // The atoms of a choice or a disjunction matter to each other.
    let chosen = program.rules.iter().filter(|rule| !rule.is_definite()).flat_map(Rule::conclusions);
    for formula in program.rules.iter().flat_map(Rule::premises).chain(asked).chain(chosen) {
        formula.visit(&mut |part| match &part.shape {
            Shape::Atom(atom) => used.push(atom.relation),
            Shape::Window(Window::Rows { of: Some(stream), .. }, _) => used.push(*stream),
            Shape::Window(Window::Rows { of: None, .. }, _) => counts_all_streams = true,
            _ => {}
        });
    }
    used.extend(program.relation_ids().filter(|&id| counts_all_streams && program[id].kind == Kind::Stream));
    used
}
