//! The window and the reference tick in which a formula is lowered, and how each kind of window changes them.

use super::Lowering;
use super::goal::{Goal, before};
use super::rows::RowsFilter;
use crate::ir::{Before, Grid, Moment};
use crate::program::Window;
use crate::value::{CalendarUnit, Tick};

#[derive(Clone)]
pub struct Frame {
    /// The reference tick.
    pub at: Moment,
    /// The window starts at the latest of these,
    pub from: Vec<Moment>,
    /// and ends at the earliest of these, if there are any.
    pub to: Vec<Moment>,
    /// The window's ends are at most this far apart.
    pub width: Tick,
    /// The reference tick is sure to be in the window.
    pub inside: bool,
    /// The `rows` windows around the formula, outermost first.
    pub filters: Vec<RowsFilter>,
}

impl Frame {
    /// Goals that say that `tick` is in the window.
    pub fn contains(&self, tick: &Moment) -> Vec<Goal> {
        self.from.iter().map(|from| before(from, tick)).chain(self.to.iter().map(|to| before(tick, to))).collect()
    }

    /// The same window at one of its ticks.
    pub fn moved_to(&self, tick: impl Into<Moment>) -> Frame {
        Frame { at: tick.into(), inside: true, ..self.clone() }
    }
}

impl Lowering<'_> {
    /// The whole stream, at the evaluation tick.
    pub fn top(&self) -> Frame {
        let (from, to) = (vec![self.start.clone()], self.end.iter().cloned().collect());
        Frame { at: Moment::now(), from, to, width: Tick::MAX, inside: true, filters: Vec::new() }
    }

    /// The frame inside a window of time. Adds the goals that say that it has a tick.
    pub fn cut(&self, window: &Window, frame: &Frame, goals: &mut Vec<Goal>) -> Frame {
        let at = &frame.at;
        let (from, to) = match *window {
            Window::All => return self.top().moved_to(at.clone()),
            // A side that reaches past the window around it cuts nothing. Leaving it out keeps the ticks of outer
            // operators out of inner bounds, which would multiply the work at each level.
            Window::Range { back, ahead, step: 1 } if frame.inside && frame.width < Tick::MAX => {
                ((back < frame.width).then(|| at.plus(-back)), (ahead < frame.width).then(|| at.plus(ahead)))
            }
            Window::Range { back, ahead, step } => {
                let pivot = at.rounded(Grid::Every(step), 0);
                (Some(pivot.plus(-back)), Some(pivot.plus(ahead)))
            }
            Window::Tumble(size) => {
                let next = at.plus(1).rounded(Grid::Every(size), 0);
                (Some(next.plus(-size)), Some(next.plus(-1)))
            }
            Window::This(unit) => (Some(at.rounded(self.grid(unit), 0)), Some(at.clone())),
            Window::Previous(unit) => {
                (Some(at.rounded(self.grid(unit), -1)), Some(at.rounded(self.grid(unit), 0).plus(-1)))
            }
            Window::Past | Window::Rows { .. } => (None, Some(at.clone())),
            Window::Future => (Some(at.clone()), None),
        };
        let holds_reference = from.iter().all(|from| from.never_after(at)) && to.iter().all(|to| at.never_after(to));
        let mut inner = Frame { inside: frame.inside && holds_reference, ..frame.clone() };
        if let Window::Range { back, ahead, .. } = *window {
            inner.width = inner.width.min(back.saturating_add(ahead));
        }
        if !inner.inside {
            goals.extend(from.iter().flat_map(|from| frame.to.iter().chain(&to).map(|to| before(from, to))));
            goals.extend(to.iter().flat_map(|to| frame.from.iter().map(|from| before(from, to))));
        }
        if let Some(from) = from {
            let outranks_all = frame.inside && at.never_after(&from);
            add_bound(&mut inner.from, from, outranks_all, |weak, strong| self.is_sure(weak, strong));
        }
        if let Some(to) = to {
            let outranks_all = frame.inside && to.never_after(at);
            add_bound(&mut inner.to, to, outranks_all, |weak, strong| self.is_sure(strong, weak));
        }
        inner
    }

    fn is_sure(&self, early: &Moment, late: &Moment) -> bool {
        let claim = Before(early.clone(), late.clone());
        early.never_after(late) || self.timeline_facts.iter().any(|known| claim.follows_from(known))
    }

    fn grid(&self, unit: CalendarUnit) -> Grid {
        const HOUR: i128 = 3_600_000_000_000;
        let shortest = [HOUR, 23 * HOUR, 144 * HOUR, 144 * HOUR, 144 * HOUR][unit as usize];
        Grid::Calendar(unit, self.source.clock.as_ref().is_some_and(|clock| clock.tick_nanoseconds() <= shortest))
    }
}

fn add_bound(bounds: &mut Vec<Moment>, bound: Moment, outranks_all: bool, yields: impl Fn(&Moment, &Moment) -> bool) {
    bounds.retain(|old| !outranks_all && !yields(old, &bound));
    if !bounds.iter().any(|old| yields(&bound, old)) {
        bounds.push(bound);
    }
}
