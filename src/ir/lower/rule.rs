//! What is known of the rule that is being lowered: how it uses its variables, and what lowering has made for it so far.

use super::idle::{AnchorSource, Spread};
use crate::diagnostic::Place;
use crate::ir::{TableId, Var};
use crate::program::{Formula, RelationId, Rule, Shape, Term, Variable, VariableId, Window};
use crate::value::{Comparison, Tick, Value};

#[derive(Default)]
pub struct RuleState {
    pub place: Option<Place>,
    pub variables: Vec<Variable>,
    /// The goal variable that each rule variable stands for at present.
    pub names: Vec<Var>,
    pub next_variable: u32,
    /// The goal variables that stand for rule variables of inner scopes.
    pub renamed: Vec<Var>,
    /// By [`VariableId`].
    pub uses: Vec<Uses>,
    pub has_always: bool,
    pub has_each: bool,
    /// The relations to conclude.
    pub heads: Vec<RelationId>,
    /// A table from this stratum or a later one may depend on the rule. With `None`, no table does within a tick.
    pub stratum: Option<usize>,
    /// Atoms count as true, so that what remains of a head is whether it can hold at all.
    pub assumes_atoms: bool,
    /// The rule computes with `now`, or with a tick that no stream fact gave it, so any tick may differ from the last.
    pub reads_time_as_value: bool,
    /// One for each atom with a tick that has been lowered so far.
    pub anchor_sources: Vec<AnchorSource>,
    pub anchor_table: Option<TableId>,
    /// The tick variables that must take every value, since each tick leads to the next.
    pub consecutive_ticks: Vec<Var>,
    /// The variables for the last ticks of intervals that may not have ended yet.
    pub interval_ends: Vec<Var>,
    /// Those for the edge of a `rows` window, and for the tick since which it is that. Both lie before all ticks until the
    /// window is full.
    pub edges: Vec<Var>,
    /// See [`Rule::furthest_ahead`].
    pub furthest_ahead: Option<i128>,
    /// The ticks that the rule names.
    pub named_ticks: Vec<Tick>,
    /// Where the rule's windows can reach from a tick; `None` if that is not worked out.
    pub spread: Option<Spread>,
}

/// How often a variable occurs.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    total: usize,
    /// After `@`, alone or plus a constant.
    as_tick: usize,
    /// Where it can get a value that is no tick.
    as_data: usize,
}

impl RuleState {
    pub fn of(rule: &Rule) -> RuleState {
        let count = rule.variables.len();
        let mut state = RuleState {
            place: Some(rule.place()),
            variables: rule.variables.clone(),
            names: (0..count as u32).map(Var).collect(),
            next_variable: count as u32,
            uses: vec![Uses::default(); count],
            reads_time_as_value: rule.outer_terms().into_iter().any(Term::uses_now),
            ..RuleState::default()
        };
        for premise in rule.premises() {
            premise.visit(&mut |part| {
                state.note_uses(part);
                state.note_bindings(part);
            });
        }
        for conclusion in rule.conclusions() {
            conclusion.visit(&mut |part| state.note_uses(part));
        }
        if state.uses.iter().any(|uses| uses.as_tick > 0 && uses.as_data > 0) {
            state.reads_time_as_value = true;
        }
        state
    }

    /// Notes the terms of one formula, without those of its parts.
    fn note_uses(&mut self, formula: &Formula) {
        if matches!(formula.shape, Shape::Always(_)) {
            self.has_always = true;
        }
        if matches!(formula.shape, Shape::Window(Window::Each { .. } | Window::EachUnit(_), _)) {
            self.has_each = true;
        }
        let terms = formula.terms();
        for term in &terms {
            term.visit_variables(&mut |variable, _| self.uses[variable.index()].total += 1);
        }
        if let Shape::At(tick, _) = &formula.shape {
            self.note_tick(tick);
        } else if terms.into_iter().any(Term::uses_now) {
            self.reads_time_as_value = true;
        }
    }

    /// Notes the term after an `@`.
    fn note_tick(&mut self, tick: &Term) {
        if let Some(named) = tick.as_value().and_then(Value::as_int) {
            self.named_ticks.push(named);
            return;
        }
        match tick.as_shifted() {
            Some((Term::Variable(variable, _), _)) => self.uses[variable.index()].as_tick += 1,
            // `now` plus a constant only moves the reference tick, as a window does.
            Some(_) => {}
            None => self.reads_time_as_value = true,
        }
    }

    /// Notes the variables to which one formula of the body can give a value, other than by `@`.
    fn note_bindings(&mut self, formula: &Formula) {
        let terms = formula.terms();
        let patterns = match &formula.shape {
            Shape::Atom(_) | Shape::Compare(_, Comparison::Equal, _) => &terms[..],
            Shape::Within(..) | Shape::Member(..) => &terms[..1],
            Shape::Aggregate(aggregate) => &terms[..aggregate.guards.len()],
            _ => &[],
        };
        for pattern in patterns {
            pattern.visit_pattern_variables(&mut |variable| self.uses[variable.index()].as_data += 1);
        }
    }

    pub fn is_blank(&self, variable: VariableId) -> bool {
        self.variables[variable.index()].is_blank()
    }

    /// Whether only `@` gives it values, so that it is always an int.
    pub fn is_only_a_tick(&self, variable: VariableId) -> bool {
        let uses = self.uses[variable.index()];
        uses.as_tick > 0 && uses.as_data == 0
    }

    /// Whether the one `@` that has it is as good as `some`. Under `always`, it would have to be the same tick throughout.
    pub fn is_any_tick(&self, variable: VariableId) -> bool {
        self.uses[variable.index()].total == 1 && !self.has_always
    }

    /// Whether one `@` gives it values, and the rule uses them.
    pub fn wants_each_tick(&self, variable: VariableId) -> bool {
        let uses = self.uses[variable.index()];
        uses.as_tick == 1 && uses.as_data == 0 && uses.total > 1
    }
}
