//! The warnings that one rule gives by itself.

use hashbrown::HashSet;

use crate::check::binding;
use crate::diagnostic::{Code, Diagnostic, Span, nearest, within_budget};
use crate::program::{Effect, Formula, Head, Rule, Shape, Variable, VariableId, Window};
use crate::syntax::ast::Name;

pub fn check_rule(rule: &Rule, used_once: &[VariableId], warnings: &mut Vec<Diagnostic>) {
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
    if rule.head == Head::None && rule.effect == Effect::Ask {
        return;
    }
    for variable in used_once {
        let Variable { name, span } = &rule.variables[variable.index()];
        if !name.starts_with('_') && !explained.contains(&variable.index()) {
            let others = within_budget(warnings.len(), &rule.variables).map(|other| &*other.name);
            let warning = Diagnostic::new(Code::SingleUseVariable, *span, format!("`{name}` is used only once"))
                .help(format!("if its value does not matter, write `_` or `_{name}`"))
                .fix(*span, format!("_{name}"));
            match nearest(name, others) {
                Some(near) => {
                    // If that one is used once too, the same slip is the cause.
                    explained.extend(rule.variables.iter().position(|other| &*other.name == near));
                    warnings.push(warning.replace_with(near));
                }
                None => warnings.push(warning),
            }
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
    if matches!(window, Window::All | Window::Rows { .. } | Window::Each { .. } | Window::EachUnit(_))
        || inner.any(&uses_window)
    {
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
    let merges = aggregate.aggregator.reads_numbers()
        && aggregate.elements.iter().any(|element| element.terms.len() == 1 && element.condition.any(&is_some));
    merges.then(|| {
        Diagnostic::new(Code::SumOverSet, formula.span, "equal values at different ticks count once here")
            .help("tuples form a set; add the tick: `{ V, T : [range 9] @T sale(V) }`")
    })
}

fn uses_window(formula: &Formula) -> bool {
    matches!(formula.shape, Shape::Some(_) | Shape::Always(_) | Shape::At(..))
        || matches!(formula.shape, Shape::Window(Window::Rows { .. }, _))
}

pub fn order_against_name(name: &Name) -> Diagnostic {
    let Name { text, span } = name;
    Diagnostic::new(Code::OrderAgainstName, *span, format!("no `#const` defines `{text}`, so it is text here"))
        .label("text is neither less nor greater than a number")
        .help(format!(
            "define it, as in `#const {text} = 10.`; a variable starts with a capital; to order text, write `\"{text}\"`"
        ))
}

pub fn negated_name(span: Span) -> Diagnostic {
    Diagnostic::new(Code::OrderAgainstName, span, "only a number can be negated, so this term has no result")
        .help("define the name with `#const`, or mark the term with a compound such as `neg(a)`")
}

pub fn pool_before_condition(span: Span) -> Diagnostic {
    Diagnostic::new(
        Code::PoolBeforeCondition,
        span,
        "this copies the whole rule, so each copy may hold by another instance",
    )
    .help("clingo wants all copies from one instance; for that, choose the instance by an atom of its own")
}
