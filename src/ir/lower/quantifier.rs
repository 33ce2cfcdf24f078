//! Lowers `some` and `always` without visiting the ticks of the window.
//!
//! `some` is a tick variable between the window's bounds. `always` takes the first of these ways that applies:
//!
//! - over the whole past, a verdict that is carried from tick to tick;
//! - for an implication, the absence of a counterexample;
//! - in a recursion, induction along the ticks of the window;
//! - where atoms bind the tick, a count of the ticks at which the formula holds;
//! - where the formula holds for intervals, a coalesced interval that contains the window;
//! - else `not some not`, in which the tick ranges over candidates.

use super::Lowering;
use super::frame::Frame;
use super::goal::{
    Branch, Goal, Quantifier, Role, Through, TickBounds, Ticks, before, bindable, earliest_of, known_before, latest_of,
    tick_bounds,
};
use super::variables::Vars;
use crate::ir::{Base, Before, Expr, Literal, Moment, Var};
use crate::program::{Effect, Formula, Head, Kind, Rule, Shape, Term, VariableId, Window};

/// The formula under an `always`, lowered at an arbitrary tick of the window.
struct AtTick {
    goals: Vec<Goal>,
    /// The variables from this one on are local to the formula.
    tick: Var,
    /// Variables, outside the formula, for the ends of an interval in which it holds.
    first: Var,
    last: Var,
}

impl AtTick {
    /// The goals, for a tick that is in the window of `frame`.
    fn within(&self, frame: &Frame) -> Vec<Goal> {
        [self.goals.clone(), frame.contains(&self.tick.into())].concat()
    }
}

impl Lowering<'_> {
    /// `some formula`, where `locals` may differ from tick to tick.
    pub fn some(&mut self, formula: &Formula, locals: &[VariableId], frame: &Frame) -> Goal {
        let first_local = self.next_variable();
        match &formula.shape {
            // `some not p` is `not always p`.
            Shape::Not { inner, locals: own } if locals.is_empty() => {
                let mut always = Vec::new();
                self.always(inner, own, frame, &mut always);
                return self.not_exists(first_local, always);
            }
            // `some` distributes over `or`.
            Shape::Or(sides) if locals.is_empty() => {
                let sides = sides.iter().map(|side| vec![self.some(side, &[], frame)]).collect();
                return self.any_of(first_local, sides);
            }
            _ => {}
        }
        if let Some(carried) = self.so_far(Quantifier::Some, formula, locals, frame) {
            return carried;
        }
        let tick = self.fresh();
        let mut goals = self.scoped(formula, locals, &frame.moved_to(tick));
        goals.extend(frame.contains(&tick.into()));
        self.exists(first_local, goals)
    }

    /// `always formula`, where `locals` may differ from tick to tick.
    pub fn always(&mut self, formula: &Formula, locals: &[VariableId], frame: &Frame, goals: &mut Vec<Goal>) {
        let first_local = self.next_variable();
        match &formula.shape {
            // `always` distributes over `and`.
            Shape::And(parts) if locals.is_empty() => {
                for part in parts {
                    self.always(part, &[], frame, goals);
                }
                return;
            }
            // `always not p` is `not some p`.
            Shape::Not { inner, locals: own } if locals.is_empty() => {
                let some = self.some(inner, own, frame);
                goals.push(self.not_exists(first_local, vec![some]));
                return;
            }
            _ => {}
        }
        if let Some(carried) = self.so_far(Quantifier::Always, formula, locals, frame) {
            goals.push(carried);
        } else if locals.is_empty()
            && let Some(counterexample) = self.counterexample(formula, frame)
        {
            goals.push(self.not_exists(first_local, counterexample));
        } else {
            goals.extend(self.at_every_tick(formula, locals, frame));
        }
    }

    /// For an implication, the goals that say that it fails at a tick of the window. Its premise can bind that tick.
    fn counterexample(&mut self, formula: &Formula, frame: &Frame) -> Option<Vec<Goal>> {
        let Shape::Or(sides) = &formula.shape else { return None };
        if !sides.iter().any(|side| matches!(side.shape, Shape::Not { .. })) {
            return None;
        }
        let tick = self.fresh();
        let at_tick = frame.moved_to(tick);
        let mut goals: Vec<Goal> = sides.iter().map(|side| self.complement(side, &at_tick)).collect();
        goals.extend(frame.contains(&tick.into()));
        // In a recursion, a fact could keep itself alive through the two negations.
        if self.has_recursive_atom(&goals) && !self.has_open_atom(&goals) {
            return None;
        }
        Some(goals)
    }

    /// The goal that `formula` is false, without a double negation.
    fn complement(&mut self, formula: &Formula, frame: &Frame) -> Goal {
        let first_local = self.next_variable();
        if let Shape::Not { inner, locals } = &formula.shape {
            let goals = self.scoped(inner, locals, frame);
            self.exists(first_local, goals)
        } else {
            let goals = self.formula(formula, frame);
            self.not_exists(first_local, goals)
        }
    }

    fn has_recursive_atom(&self, goals: &[Goal]) -> bool {
        goals.iter().any(|goal| goal.has_atom(&|atom| self.is_recursive(atom.table)))
    }

    /// `always formula`, by what the goals of the formula turn out to be.
    fn at_every_tick(&mut self, formula: &Formula, locals: &[VariableId], frame: &Frame) -> Vec<Goal> {
        let (first, last, tick) = (self.fresh(), self.fresh_end(), self.fresh());
        let inner = AtTick { goals: self.scoped(formula, locals, &frame.moved_to(tick)), tick, first, last };
        if !inner.goals.iter().any(|goal| goal.mentions(tick)) {
            return vec![self.exists(tick, inner.goals)];
        }
        // Where `always` does not bind the formula's variables itself, they get their values from some tick.
        let mut goals = Vec::new();
        if !self.has_open_atom(&inner.goals) {
            if self.has_recursive_atom(&inner.goals) {
                return self.by_induction(inner, frame);
            }
            if let Some(verdict) = self.by_counting(&inner, frame).or_else(|| self.by_coalescing(&inner, frame)) {
                // An interval gives a tick variable no bounds.
                if formula.any(&|part| matches!(part.shape, Shape::At(Term::Variable(..), _))) {
                    goals.push(self.exists(tick, inner.within(frame)));
                }
                goals.extend(verdict);
                return goals;
            }
        }
        // `not` binds no variable.
        let is_outer = |variable: &VariableId| !locals.contains(variable) && !self.rule.is_blank(*variable);
        if formula.free_variables().iter().any(is_outer) {
            goals.push(self.exists(tick, inner.within(frame)));
        }
        let mut fails_at_tick = frame.contains(&tick.into());
        fails_at_tick.push(self.not_exists(Var(tick.0 + 1), inner.goals));
        goals.push(self.not_exists(tick, fails_at_tick));
        goals
    }

    /// The formula holds at as many ticks as the window has. `None` unless atoms bind the tick, and the window is the
    /// same for all bindings.
    fn by_counting(&self, inner: &AtTick, frame: &Frame) -> Option<Vec<Goal>> {
        if frame.from.iter().chain(&frame.to).any(|bound| matches!(bound.base, Base::Var(_) | Base::End)) {
            return None;
        }
        let role = Role::Full { from: frame.from.clone(), to: frame.to.clone() };
        let ticks = Branch { goals: inner.within(frame), columns: vec![Expr::Var(inner.tick)] };
        let full = self.nest_sharing(role, |variable| variable < inner.tick, vec![ticks], Vec::new());
        for branch in &full.branches {
            if !bindable(&branch.goals, full.outer.iter().copied().collect(), Ticks::Joined).contains(&inner.tick) {
                return None;
            }
        }
        Some(vec![Goal::Nested(full)])
    }

    /// One of the maximal intervals in which the formula holds contains the window. `None` unless each way in which
    /// the formula holds gives a tick or an interval.
    fn by_coalescing(&self, inner: &AtTick, frame: &Frame) -> Option<Vec<Goal>> {
        let tick = inner.tick;
        let outer: Vars = inner.goals.iter().flat_map(Goal::variables).filter(|&variable| variable < tick).collect();
        let mut keep = outer.clone();
        keep.insert(tick);
        // Only the ticks of the window matter, so its bounds may be assumed. They must not cut the intervals, which
        // would then change at every tick.
        let mut goals = inner.goals.clone();
        goals.extend(frame.from.iter().map(|from| known_before(from, &tick.into())));
        goals.extend(frame.to.iter().map(|to| known_before(&tick.into(), to)));
        let mut intervals = Vec::new();
        for goals in self.multiply_out(goals, &keep, Some(tick)) {
            intervals.push(as_interval(goals, tick, &outer, frame)?);
        }
        // The window starts at the latest of its lower bounds, so the interval need only start by one of them.
        let (first, last) = (Moment::from(inner.first), Moment::from(inner.last));
        Some(vec![
            self.nest(Role::Coalesce, tick, intervals, vec![inner.first, inner.last]),
            self.any_of(tick, frame.from.iter().map(|from| vec![before(&first, from)]).collect()),
            self.any_of(tick, frame.to.iter().map(|to| vec![before(to, &last)]).collect()),
            known_before(&first, &last),
        ])
    }

    /// The formula holds at the window's first tick, and from each tick to the next up to its last. That is monotone.
    fn by_induction(&mut self, inner: AtTick, frame: &Frame) -> Vec<Goal> {
        let AtTick { mut goals, tick, first, last } = inner;
        self.rule.consecutive_ticks.push(tick);
        goals.extend([before(&first.into(), &tick.into()), before(&tick.into(), &last.into())]);
        let ticks = Branch { goals, columns: vec![Expr::Var(tick)] };
        vec![
            Literal::equal(first, latest_of(&frame.from)).into(),
            Literal::equal(last, earliest_of(&frame.to)).into(),
            self.nest(Role::Consecutive { first }, tick, vec![ticks], vec![last]),
        ]
    }

    /// `some` or `always` over the whole past, if what the formula says of a tick never changes afterwards. Then it
    /// is judged once, at that tick, and only the verdict is kept.
    fn so_far(
        &mut self,
        quantifier: Quantifier,
        formula: &Formula,
        locals: &[VariableId],
        frame: &Frame,
    ) -> Option<Goal> {
        let through = if frame.to == [Moment::now()] {
            Through::Now
        } else if frame.to == [Moment::now().plus(-1)] {
            Through::PreviousTick
        } else {
            return None;
        };
        let is_whole_past = frame.from == [self.start.clone()] && frame.filters.is_empty();
        if !is_whole_past || self.rule.assumes_atoms || !looks_back(formula, WindowEnd::MayBeLater) {
            return None;
        }
        let atoms = formula.atoms();
        let has_fixed_past = |relation| match self.source[relation].kind {
            Kind::Derived => false,
            Kind::Recorded => self.is_settled(relation),
            _ => true,
        };
        if !atoms.iter().all(|(atom, ..)| has_fixed_past(atom.relation)) {
            return None;
        }
        // One stream atom under `some` already keeps just one row for each binding.
        if quantifier == Quantifier::Some
            && !formula.is_temporal()
            && matches!(atoms[..], [(atom, ..)] if self.source[atom.relation].kind == Kind::Stream)
        {
            return None;
        }

        // At the evaluation tick the atoms reach less far than over the whole past, so work that out anew.
        let mut alone = Rule {
            effect: Effect::Ask,
            head: Head::None,
            body: formula.clone(),
            variables: self.rule.variables.clone(),
            origin: Default::default(),
            span: formula.span,
        };
        alone.work_out_reach(self.source.clock.as_ref());
        let first_local = self.next_variable();
        let up_to_now = Frame { to: vec![Moment::now()], ..self.top_frame() };
        let goals = self.scoped(&alone.body, locals, &up_to_now);
        let role = |saved_as| Role::SoFar { quantifier, through, saved_as };
        let mut carried =
            self.nest_sharing(role(None), |variable| variable < first_local, vec![goals.into()], Vec::new());
        // A verdict cannot be made on demand, since the demand may come after the ticks that it is about.
        if !carried.needs.is_empty() {
            return None;
        }
        carried.role = role(self.name_verdict(quantifier, formula, &mut carried));
        Some(Goal::Nested(carried))
    }
}

/// A branch whose columns are the ends of the interval of the values of `tick` for which `goals` hold.
fn as_interval(mut goals: Vec<Goal>, tick: Var, outer: &Vars, frame: &Frame) -> Option<Branch> {
    let bound = bindable(&goals, outer.clone(), Ticks::Joined);
    if bound.contains(&tick) {
        // Ticks before the window do not change the verdict, but only a real comparison lets their facts expire.
        goals.retain(|goal| !matches!(goal, Goal::Known(Before(early, _)) if early.base == Base::Now));
        for from in frame.from.iter().filter(|from| from.base == Base::Now) {
            goals.push(before(from, &tick.into()));
        }
        return Some(Branch { goals, columns: vec![Expr::Var(tick); 2] });
    }
    let TickBounds { from, to } = tick_bounds(tick, &goals, &bound);
    let is_only_compared = goals.iter().filter(|goal| goal.mentions(tick)).count() == from.len() + to.len();
    let moves_with_clock = from.iter().chain(&to).any(|end| end.base == Base::Now);
    if !is_only_compared || moves_with_clock {
        return None;
    }
    goals.retain(|goal| !goal.mentions(tick));
    Some(Branch { goals, columns: vec![latest_of(&from), earliest_of(&to)] })
}

/// Where the window around a formula ends, against the tick at which a verdict is made.
#[derive(Clone, Copy, PartialEq)]
enum WindowEnd {
    NoLater,
    MayBeLater,
}

/// Whether the formula reads no tick after its reference tick.
fn looks_back(formula: &Formula, mut end: WindowEnd) -> bool {
    match &formula.shape {
        // This undoes the windows around it. So the next must cut again, and the reference tick must not have moved.
        Shape::Window(Window::All, inner) => {
            return matches!(&inner.shape, Shape::Window(window, _) if ends_by_reference(window))
                && end == WindowEnd::MayBeLater
                && looks_back(inner, WindowEnd::MayBeLater);
        }
        Shape::Window(window, _) if ends_by_reference(window) => end = WindowEnd::NoLater,
        Shape::At(tick, _) if matches!(tick.as_shifted(), Some((Term::Now, ..=0))) => {}
        Shape::Window(..) | Shape::Some(_) | Shape::Always(_) | Shape::At(..) if end == WindowEnd::MayBeLater => {
            return false;
        }
        _ => {}
    }
    formula.children().into_iter().all(|child| looks_back(child, end))
}

fn ends_by_reference(window: &Window) -> bool {
    !matches!(window, Window::Range { ahead: 1.., .. } | Window::Future | Window::All)
}
