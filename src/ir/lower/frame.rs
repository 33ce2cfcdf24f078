//! The window and the reference tick in which a formula is lowered, and how `@` and each kind of window change them.

use super::Lowering;
use super::goal::{Goal, before};
use super::rows::RowsFilter;
use crate::ir::moment::TickLength;
use crate::ir::{Before, Grid, Moment};
use crate::program::{Formula, Shape, Term, Window};
use crate::value::{CalendarUnit, Tick, Value};

#[derive(Clone)]
pub struct Frame {
    /// The reference tick.
    pub at: Moment,
    /// The window starts at the latest of these.
    pub from: Vec<Moment>,
    /// The window ends at the earliest of these, if there are any.
    pub to: Vec<Moment>,
    /// The window's ends are at most this far apart.
    pub width: Tick,
    /// The reference tick is sure to be in the window.
    pub holds_reference: bool,
    /// The `rows` windows around the formula, outermost first.
    pub filters: Vec<RowsFilter>,
}

/// The ticks at which one window cuts the window around it. A side that it leaves alone is `None`.
struct Cut {
    from: Option<Moment>,
    to: Option<Moment>,
}

impl Cut {
    fn between(from: Moment, to: Moment) -> Cut {
        Cut { from: Some(from), to: Some(to) }
    }
}

impl Frame {
    /// Goals that say that `tick` is in the window.
    pub fn contains(&self, tick: &Moment) -> Vec<Goal> {
        self.from.iter().map(|from| before(from, tick)).chain(self.to.iter().map(|to| before(tick, to))).collect()
    }

    /// The same window at one of its ticks.
    pub fn moved_to(&self, tick: impl Into<Moment>) -> Frame {
        Frame { at: tick.into(), holds_reference: true, ..self.clone() }
    }
}

impl Lowering<'_> {
    /// The whole stream, at the evaluation tick.
    pub fn top_frame(&self) -> Frame {
        Frame {
            at: Moment::now(),
            from: vec![self.start.clone()],
            to: self.end.iter().cloned().collect(),
            width: Tick::MAX,
            holds_reference: true,
            filters: Vec::new(),
        }
    }

    /// The frame after `@tick`. Adds the goals that say that the tick is in the window.
    pub fn frame_at(&mut self, tick: &Term, frame: &Frame, goals: &mut Vec<Goal>) -> Frame {
        let moment = match (tick, tick.as_shifted()) {
            (Term::Value(Value::Int(tick)), _) => Moment::constant(*tick),
            (_, Some((Term::Variable(variable, _), shift))) => Moment::from(self.variable(*variable)).plus(shift),
            (_, Some((_now, shift))) => frame.at.plus(shift),
            (_, None) => self.variable_for(tick, frame, goals).into(),
        };
        if moment != frame.at || !frame.holds_reference {
            goals.extend(frame.contains(&moment));
        }
        frame.moved_to(moment)
    }

    /// Like `frame_in`, for the window around a formula of a body. That an `each` window has a tick takes a clock to
    /// tell, so it is left unsaid where the formula says it too.
    pub fn frame_around(&mut self, formula: &Formula, window: &Window, outer: &Frame, goals: &mut Vec<Goal>) -> Frame {
        let mut has_a_tick = Vec::new();
        let inner = self.frame_in(window, outer, &mut has_a_tick);
        let is_empty_between_blocks = match *window {
            Window::Each { length, step } => length <= step,
            Window::EachUnit(_) => true,
            _ => false,
        };
        if !is_empty_between_blocks || !needs_a_tick(formula) {
            goals.extend(has_a_tick);
        }
        inner
    }

    /// The frame inside a window of time. Adds the goals that say that it has a tick.
    pub fn frame_in(&self, window: &Window, outer: &Frame, goals: &mut Vec<Goal>) -> Frame {
        let at = &outer.at;
        let Some(Cut { from, to }) = self.cut(window, outer) else { return self.top_frame().moved_to(at.clone()) };
        let mut inner = outer.clone();
        inner.holds_reference = outer.holds_reference
            && from.as_ref().is_none_or(|from| from.never_after(at))
            && to.as_ref().is_none_or(|to| at.never_after(to));
        if let Window::Range { back, ahead, .. } = *window {
            inner.width = inner.width.min(back.saturating_add(ahead));
        }
        if !inner.holds_reference {
            // The window has a tick if no start is after an end. That is known already of the outer window's own.
            if let Some(from) = &from {
                goals.extend(outer.to.iter().chain(&to).map(|to| before(from, to)));
            }
            if let Some(to) = &to {
                goals.extend(outer.from.iter().map(|from| before(from, to)));
            }
        }
        if let Window::Each { length, step } = *window
            && length > step
        {
            // The reference tick is the last of its block.
            goals.push(before(&at.rounded(Grid::Every(step), 0).plus(1), &at.plus(1).rounded(Grid::Every(step), 0)));
        }
        // The outer bounds enclose the reference tick, so a new bound at or past that tick replaces them all.
        if let Some(from) = from {
            if outer.holds_reference && at.never_after(&from) {
                inner.from.clear();
            }
            add_bound(&mut inner.from, from, |weak, strong| self.is_surely_before(weak, strong));
        }
        if let Some(to) = to {
            if outer.holds_reference && to.never_after(at) {
                inner.to.clear();
            }
            add_bound(&mut inner.to, to, |weak, strong| self.is_surely_before(strong, weak));
        }
        inner
    }

    /// `None` for the window that goes back to the whole stream.
    fn cut(&self, window: &Window, outer: &Frame) -> Option<Cut> {
        let at = &outer.at;
        Some(match *window {
            Window::All => return None,
            // A side that reaches past the window around it cuts nothing. Leaving it out keeps the ticks of outer
            // operators out of inner bounds, which would multiply the work at each level.
            Window::Range { back, ahead, step: 1 } if outer.holds_reference && outer.width < Tick::MAX => Cut {
                from: if back < outer.width { Some(at.plus(-back)) } else { None },
                to: if ahead < outer.width { Some(at.plus(ahead)) } else { None },
            },
            Window::Range { back, ahead, step } => {
                let pivot = at.rounded(Grid::Every(step), 0);
                Cut::between(pivot.plus(-back), pivot.plus(ahead))
            }
            Window::Tumble { length, step } => {
                // The latest block that is complete at the reference tick.
                let after = at.plus(1).rounded(Grid::Every(step), 0);
                Cut::between(after.plus(-length), after.plus(-1))
            }
            // At the last tick of a block these are the ends of its window. At any other, the start belongs to this block and
            // the end to the one before, so that a fact's lifetime is only the ticks that report it.
            Window::Each { length, step } => {
                let grid = Grid::Every(step);
                Cut::between(at.rounded(grid, 1).plus(-length), at.plus(1).rounded(grid, 0).plus(-1))
            }
            Window::EachUnit(unit) => {
                Cut::between(at.rounded(self.grid(unit), 0), at.plus(1).rounded(self.grid(unit), 0).plus(-1))
            }
            Window::This(unit) => Cut::between(at.rounded(self.grid(unit), 0), at.clone()),
            Window::Previous(unit) => {
                Cut::between(at.rounded(self.grid(unit), -1), at.rounded(self.grid(unit), 0).plus(-1))
            }
            Window::Past | Window::Rows { .. } => Cut { from: None, to: Some(at.clone()) },
            Window::Future => Cut { from: Some(at.clone()), to: None },
        })
    }

    fn is_surely_before(&self, early: &Moment, late: &Moment) -> bool {
        let claim = Before(early.clone(), late.clone());
        claim.is_valid() || self.timeline_facts.iter().any(|known| claim.follows_from(known))
    }

    fn grid(&self, unit: CalendarUnit) -> Grid {
        const HOUR: i128 = 3_600_000_000_000;
        // A change of the time zone's offset can shorten a unit. No week or longer unit has less than six days.
        let shortest = match unit {
            CalendarUnit::Hour => HOUR,
            CalendarUnit::Day => 23 * HOUR,
            CalendarUnit::Week | CalendarUnit::Month | CalendarUnit::Year => 6 * 24 * HOUR,
        };
        match &self.source.clock {
            Some(clock) if clock.tick_nanoseconds() <= shortest => Grid::Calendar(unit, TickLength::NoLonger),
            _ => Grid::Calendar(unit, TickLength::Longer),
        }
    }
}

/// Whether the goals of a formula say that some tick is in its window.
fn needs_a_tick(formula: &Formula) -> bool {
    match &formula.shape {
        Shape::At(_, inner) | Shape::Some(inner) => {
            !inner.any(&|part| matches!(part.shape, Shape::Or(_))) && !matches!(inner.shape, Shape::Not { .. })
        }
        Shape::And(parts) => parts.iter().any(needs_a_tick),
        Shape::Aggregate(aggregate) => {
            !aggregate.groups.is_empty() && aggregate.elements.iter().all(|element| needs_a_tick(&element.condition))
        }
        _ => false,
    }
}

/// Adds `bound` to one side of a window, and keeps only the bounds that no other makes redundant.
fn add_bound(bounds: &mut Vec<Moment>, bound: Moment, is_weaker: impl Fn(&Moment, &Moment) -> bool) {
    bounds.retain(|old| !is_weaker(old, &bound));
    if !bounds.iter().any(|old| is_weaker(&bound, old)) {
        bounds.push(bound);
    }
}
