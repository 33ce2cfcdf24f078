//! What is known of the rule that is being lowered.

use super::goal::Goal;
use crate::diagnostic::Place;
use crate::ir::{TableId, Var};
use crate::program::{Formula, RelationId, Rule, Shape, Term, Variable, VariableId};
use crate::value::{Comparison, Tick};

#[derive(Default)]
pub struct Current {
    pub place: Option<Place>,
    pub variables: Vec<Variable>,
    /// The goal variable that each rule variable stands for at present.
    pub names: Vec<Var>,
    pub next_variable: u32,
    /// The goal variables that stand for rule variables of inner places.
    pub renamed: Vec<Var>,
    pub uses: Vec<Uses>,
    pub has_always: bool,
    /// The relations to conclude.
    pub heads: Vec<RelationId>,
    /// A table from this stratum or a later one may depend on the rule.
    pub stratum: usize,
    /// See [`crate::ir::GroundRule::only_shows`].
    pub only_shows: bool,
    /// Atoms count as true, so that what remains of a head is whether it can hold at all.
    pub assumes_atoms: bool,
    /// The rule computes with `now`, or with a tick that no stream fact gave it, so any tick may differ from the last.
    pub reads_time_as_value: bool,
    /// Goals that list the ticks of the facts that the rule reads, with the variables for those ticks.
    pub anchors: Vec<(Vec<Goal>, Vec<Var>)>,
    pub anchor_table: Option<TableId>,
    /// The tick variables that must take every value, since each tick leads to the next.
    pub unbroken_ticks: Vec<Var>,
    /// The variables for the last ticks of intervals that may not have ended yet.
    pub open_ends: Vec<Var>,
    /// See [`Rule::furthest_ahead`].
    pub furthest_ahead: Option<i128>,
    /// The ticks that the rule names.
    pub named_ticks: Vec<Tick>,
    /// Where the rule's windows can reach from a tick; `None` if that is not worked out.
    pub spread: Option<super::idle::Spread>,
}

#[derive(Clone, Copy, Default)]
pub struct Uses {
    total: usize,
    /// After `@`, alone or plus a constant.
    as_tick: usize,
    /// Where it can get a value that is no tick.
    as_data: usize,
}

impl Current {
    pub fn of(rule: &Rule) -> Current {
        let count = rule.variables.len();
        let mut current = Current {
            place: Some(rule.place()),
            variables: rule.variables.clone(),
            names: (0..count as u32).map(Var).collect(),
            next_variable: count as u32,
            uses: vec![Uses::default(); count],
            reads_time_as_value: rule.outer_terms().into_iter().any(Term::uses_now),
            ..Current::default()
        };
        rule.premises().into_iter().for_each(|premise| premise.visit(&mut |part| current.note(part, true)));
        rule.conclusions().into_iter().for_each(|head| head.visit(&mut |part| current.note(part, false)));
        current.reads_time_as_value |= current.uses.iter().any(|uses| uses.as_tick > 0 && uses.as_data > 0);
        current
    }

    fn note(&mut self, formula: &Formula, binds: bool) {
        let terms = formula.terms();
        self.has_always |= matches!(formula.shape, Shape::Always(_));
        terms.iter().for_each(|term| term.visit_variables(&mut |variable, _| self.uses[variable.index()].total += 1));
        let targets = match &formula.shape {
            Shape::At(tick, _) => {
                match (tick.as_value().and_then(|value| value.as_int()), tick.as_shifted()) {
                    (Some(named), _) => self.named_ticks.push(named),
                    (_, Some((Term::Variable(variable, _), _))) => self.uses[variable.index()].as_tick += 1,
                    (_, shifted) => self.reads_time_as_value |= shifted.is_none(),
                }
                return;
            }
            Shape::Atom(_) | Shape::Compare(_, Comparison::Equal, _) => &terms[..],
            Shape::Within(..) => &terms[..1],
            Shape::Aggregate(aggregate) => &terms[..aggregate.guards.len()],
            _ => &[],
        };
        for term in targets.iter().filter(|_| binds) {
            term.visit_pattern_variables(&mut |variable| self.uses[variable.index()].as_data += 1);
        }
        self.reads_time_as_value |= terms.into_iter().any(Term::uses_now);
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
