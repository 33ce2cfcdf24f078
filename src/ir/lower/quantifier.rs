//! Lowers `some` and `always` without visiting the ticks of the window.
//!
//! `some` is a tick variable between the window's bounds. `always` takes the first of these ways that applies:
//!
//! - over the whole past, a relation that is carried from tick to tick;
//! - where atoms bind the tick, a count of the ticks at which the formula holds;
//! - where the formula holds for intervals, a maximal interval that contains the window;
//! - else `not some not`, in which the tick ranges over candidates.

use super::Lowering;
use super::flatten::extreme;
use super::frame::Frame;
use super::goal::{Branch, Goal, Nested, Role, Vars, before, bindable, tick_bounds};
use crate::ir::{Base, Before, Expr, Moment, Var};
use crate::program::{Effect, Formula, Head, Kind, Rule, Shape, Term, VariableId, Window};
use crate::value::Function;

impl Lowering<'_> {
    /// `some formula`, where `locals` may differ from tick to tick.
    pub fn some(&mut self, formula: &Formula, locals: &[VariableId], frame: &Frame) -> Goal {
        let mark = self.mark();
        match &formula.shape {
            Shape::Not { inner, locals: own } if locals.is_empty() => {
                let mut always = Vec::new();
                self.always(inner, own, frame, &mut always);
                self.nest(Role::Absent, mark, vec![always.into()], Vec::new())
            }
            Shape::Or(sides) if locals.is_empty() => {
                let sides = sides.iter().map(|side| vec![self.some(side, &[], frame)].into()).collect();
                self.nest(Role::Exists, mark, sides, Vec::new())
            }
            _ => self.so_far(formula, locals, frame, false).unwrap_or_else(|| {
                let (_, goals) = self.at_any_tick(frame, |lowering, frame| lowering.place(formula, locals, frame));
                self.nest(Role::Exists, mark, vec![goals.into()], Vec::new())
            }),
        }
    }

    fn at_any_tick(&mut self, frame: &Frame, lower: impl FnOnce(&mut Self, &Frame) -> Vec<Goal>) -> (Var, Vec<Goal>) {
        let tick = self.fresh();
        let mut goals = lower(self, &frame.moved_to(tick));
        goals.extend(frame.contains(&tick.into()));
        (tick, goals)
    }

    /// `always formula`, where `locals` may differ from tick to tick.
    pub fn always(&mut self, formula: &Formula, locals: &[VariableId], frame: &Frame, goals: &mut Vec<Goal>) {
        let mark = self.mark();
        let is_negation = |side: &Formula| matches!(side.shape, Shape::Not { .. });
        match &formula.shape {
            Shape::And(parts) if locals.is_empty() => {
                return parts.iter().for_each(|part| self.always(part, &[], frame, goals));
            }
            Shape::Not { inner, locals: own } if locals.is_empty() => {
                let some = self.some(inner, own, frame);
                return goals.push(self.nest(Role::Absent, mark, vec![vec![some].into()], Vec::new()));
            }
            _ => {}
        }
        if let Some(carried) = self.so_far(formula, locals, frame, true) {
            return goals.push(carried);
        }
        if let (Shape::Or(sides), []) = (&formula.shape, locals)
            && sides.iter().any(is_negation)
        {
            let (_, failure) = self.at_any_tick(frame, |lowering, frame| {
                sides.iter().map(|side| lowering.opposite(side, frame)).collect()
            });
            // In a recursion, a fact could keep itself alive through the two negations.
            let supports = |goal: &Goal| goal.has_atom(&|atom, _| self.is_recursive(atom.table));
            if self.has_open_atom(&failure) || !failure.iter().any(supports) {
                return goals.push(self.nest(Role::Absent, mark, vec![failure.into()], Vec::new()));
            }
        }

        let ends = [self.fresh(), self.fresh_end()];
        let (mark, tick) = (self.mark(), self.fresh());
        let inner = self.place(formula, locals, &frame.moved_to(tick));
        let inside = || inner.iter().cloned().chain(frame.contains(&tick.into()));
        if !inner.iter().any(|goal| goal.variables().contains(&tick)) {
            return goals.push(self.nest(Role::Exists, mark, vec![inner.into()], Vec::new()));
        }
        let is_open = self.has_open_atom(&inner);
        if !is_open && inner.iter().any(|goal| goal.has_atom(&|atom, _| self.is_recursive(atom.table))) {
            return self.run(tick, inner, ends, mark, frame, goals);
        }
        let quick = (!is_open).then(|| {
            self.full(tick, inside().collect(), mark, frame).or_else(|| self.cover(tick, &inner, ends, mark, frame))
        });
        // Where `always` does not bind the formula's variables itself, they get their values from some tick. `not`
        // binds none, and a cover gives a tick variable no bounds.
        let needs_values = match quick {
            Some(Some(_)) => formula.any(&|part| matches!(part.shape, Shape::At(Term::Variable(..), _))),
            _ => formula
                .free_variables()
                .iter()
                .any(|variable| !locals.contains(variable) && !self.rule.is_blank(*variable)),
        };
        if needs_values {
            goals.push(self.nest(Role::Exists, mark, vec![inside().collect::<Vec<_>>().into()], Vec::new()));
        }
        if let Some(quick) = quick.flatten() {
            return goals.extend(quick);
        }
        let mut failure = frame.contains(&tick.into());
        failure.push(self.nest(Role::Absent, Var(tick.0 + 1), vec![inner.into()], Vec::new()));
        goals.push(self.nest(Role::Absent, mark, vec![failure.into()], Vec::new()));
    }

    fn opposite(&mut self, formula: &Formula, frame: &Frame) -> Goal {
        let mark = self.mark();
        let (role, goals) = match &formula.shape {
            Shape::Not { inner, locals } => (Role::Exists, self.place(inner, locals, frame)),
            _ => (Role::Absent, self.formula(formula, frame)),
        };
        self.nest(role, mark, vec![goals.into()], Vec::new())
    }

    fn full(&self, tick: Var, goals: Vec<Goal>, mark: Var, frame: &Frame) -> Option<Vec<Goal>> {
        frame
            .from
            .iter()
            .chain(&frame.to)
            .all(|bound| bound.variable().is_none() && bound.base != Base::End)
            .then_some(())?;
        let role = Role::Full { from: frame.from.clone(), to: frame.to.clone() };
        let full = self.nest(role, mark, vec![Branch { goals, columns: vec![Expr::Var(tick)] }], Vec::new());
        let Goal::Nested(Nested { branches, outer, .. }) = &full else { return None };
        let binds_tick =
            |branch: &Branch| bindable(&branch.goals, outer.iter().copied().collect(), false).contains(&tick);
        branches.iter().all(binds_tick).then(|| vec![full.clone()])
    }

    fn cover(&self, tick: Var, inner: &[Goal], ends: [Var; 2], mark: Var, frame: &Frame) -> Option<Vec<Goal>> {
        let outer: Vars = inner.iter().flat_map(Goal::variables).filter(|&variable| variable < mark).collect();
        let given =
            frame.contains(&tick.into()).into_iter().filter_map(|goal| goal.as_before().cloned().map(Goal::Known));
        let mut branches = Vec::new();
        for mut goals in
            self.multiply_out(inner.iter().cloned().chain(given).collect(), &(&outer | &Vars::from([tick])), Some(tick))
        {
            let bound = bindable(&goals, outer.clone(), false);
            let mut columns = vec![Expr::Var(tick); 2];
            if !bound.contains(&tick) {
                let [from, to] = tick_bounds(tick, &goals, &bound);
                let mentions = goals.iter().filter(|goal| goal.variables().contains(&tick)).count();
                (mentions == from.len() + to.len() && from.iter().chain(&to).all(|end| end.base != Base::Now))
                    .then_some(())?;
                goals.retain(|goal| !goal.variables().contains(&tick));
                columns = vec![extreme(Function::Max, &from), extreme(Function::Min, &to)];
            } else {
                // Ticks before the window do not change the verdict, but only this lets their facts expire.
                goals.retain(|goal| !matches!(goal, Goal::Known(known) if known.0.base == Base::Now));
                let moving = frame.from.iter().filter(|from| from.base == Base::Now);
                goals.extend(moving.map(|from| before(from, &tick.into())));
            }
            branches.push(Branch { goals, columns });
        }
        let [first, last] = ends.map(Moment::from);
        let one_of = |choices: Vec<Goal>| {
            self.nest(Role::Exists, mark, choices.into_iter().map(|goal| vec![goal].into()).collect(), Vec::new())
        };
        Some(vec![
            self.nest(Role::Cover, mark, branches, ends.into()),
            one_of(frame.from.iter().map(|from| before(&first, from)).collect()),
            one_of(frame.to.iter().map(|to| before(to, &last)).collect()),
            Goal::Known(Before(first, last)),
        ])
    }

    fn run(
        &mut self,
        tick: Var,
        mut inner: Vec<Goal>,
        ends: [Var; 2],
        mark: Var,
        frame: &Frame,
        goals: &mut Vec<Goal>,
    ) {
        self.rule.unbroken_ticks.push(tick);
        let [first, last] = ends;
        let bounds = [extreme(Function::Max, &frame.from), extreme(Function::Min, &frame.to)];
        goals.extend(ends.into_iter().zip(bounds).map(|(end, bound)| crate::ir::Literal::equal(end, bound).into()));
        inner.extend([before(&first.into(), &tick.into()), before(&tick.into(), &last.into())]);
        goals.push(self.nest(
            Role::Run { first },
            mark,
            vec![Branch { goals: inner, columns: vec![Expr::Var(tick)] }],
            vec![last],
        ));
    }

    /// `some` or `always` over the whole past, if what the formula says of a tick never changes afterwards. Then it
    /// is judged once, at that tick, and only the verdict is kept.
    fn so_far(&mut self, formula: &Formula, locals: &[VariableId], frame: &Frame, every: bool) -> Option<Goal> {
        let delayed = frame.to == [Moment::now().plus(-1)];
        let is_whole_past =
            frame.from == [self.start.clone()] && frame.filters.is_empty() && (delayed || frame.to == [Moment::now()]);
        let atoms = formula.atoms();
        let is_data = |relation| match self.source[relation].kind {
            Kind::Derived => false,
            Kind::Recorded => self.is_settled(relation),
            _ => true,
        };
        // One stream atom under `some` already keeps just one row for each binding.
        let is_cheap = !every
            && !formula.is_temporal()
            && matches!(atoms[..], [(atom, ..)] if self.source[atom.relation].kind == Kind::Stream);
        if !is_whole_past
            || is_cheap
            || self.rule.assumes_atoms
            || !looks_back(formula, false)
            || !atoms.iter().all(|(atom, ..)| is_data(atom.relation))
        {
            return None;
        }
        let (variables, span) = (self.rule.variables.clone(), formula.span);
        let mut alone = Rule {
            effect: Effect::Ask,
            head: Head::None,
            body: formula.clone(),
            variables,
            origin: Default::default(),
            span,
        };
        alone.work_out_reach(self.source.clock.as_ref());
        let (mark, mut frame) = (self.mark(), self.top());
        frame.to = vec![Moment::now()];
        let goals = self.place(&alone.body, locals, &frame);
        let carried = self.nest(Role::SoFar { every, delayed }, mark, vec![goals.into()], Vec::new());
        matches!(&carried, Goal::Nested(nested) if nested.needs.is_empty()).then_some(carried)
    }
}

/// Whether the formula reads no tick after its reference tick. With `is_cut`, its window already ends there or before.
fn looks_back(formula: &Formula, is_cut: bool) -> bool {
    let is_cut = match &formula.shape {
        Shape::Window(Window::All, inner) => {
            return matches!(&inner.shape, Shape::Window(window, _) if ends_by_now(window))
                && !is_cut
                && looks_back(inner, false);
        }
        Shape::Window(window, _) if ends_by_now(window) => true,
        Shape::At(tick, _) if matches!(tick.as_shifted(), Some((Term::Now, ..=0))) => is_cut,
        Shape::Window(..) | Shape::Some(_) | Shape::Always(_) | Shape::At(..) if !is_cut => return false,
        _ => is_cut,
    };
    formula.children().into_iter().all(|child| looks_back(child, is_cut))
}

fn ends_by_now(window: &Window) -> bool {
    !matches!(window, Window::Range { ahead: 1.., .. } | Window::Future | Window::All)
}
