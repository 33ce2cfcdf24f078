//! `always`, by counting: a binding holds throughout the window if it has as many ticks as the window is wide.

use std::cmp::Ordering;
use std::sync::Arc;

use indexmap::IndexMap;

use super::groups::Groups;
use super::lifetime::earliest;
use super::{Flow, Operator, entry};
use crate::engine::Cause;
use crate::engine::agenda::earlier;
use crate::ir::{Base, Moment, Timebase};
use crate::store::{RowId, Word};
use crate::value::Tick;

#[derive(Clone)]
pub struct Full {
    from: Arc<[Moment]>,
    to: Arc<[Moment]>,
    groups: Groups,
    counts: Counts,
    /// How many rows its input has.
    rows: usize,
    /// The groups that are full, each with its row.
    full: IndexMap<RowId, RowId, foldhash::fast::FixedState>,
    width: i128,
    due: Option<Tick>,
}

#[derive(Clone, Default)]
struct Counts {
    /// These two are by group.
    ticks: Vec<i64>,
    is_changed: Vec<bool>,
    /// The groups to look at, each with the ticks that it had before.
    changed: Vec<(RowId, i64)>,
}

impl Counts {
    #[inline]
    fn change(&mut self, group: RowId, by: i64) {
        let ticks = entry(&mut self.ticks, group, 0);
        if !std::mem::replace(entry(&mut self.is_changed, group, false), true) {
            self.changed.push((group, *ticks));
        }
        *ticks += by;
    }
}

impl Full {
    pub fn new(keys: usize, from: &[Moment], to: &[Moment]) -> Full {
        Full {
            from: from.into(),
            to: to.into(),
            groups: Groups::new(keys),
            counts: Counts::default(),
            rows: 0,
            full: IndexMap::default(),
            width: 0,
            due: None,
        }
    }

    /// Without new rows, a full group breaks when the window's end moves on from `last`, and another can become full only
    /// when its start has come near enough.
    fn next_change(&self, last: Tick, time: &Timebase) -> Option<Tick> {
        // The first later evaluation tick at which a bound is at or after `tick`.
        let reaches = |bound: &Moment, tick: i128| match bound.base {
            Base::Now => {
                Some(bound.first_base_from(&Moment::constant(0).plus(tick)).evaluate(0, time).max(time.now + 1))
            }
            _ => (i128::from(bound.evaluate(0, time)) >= tick).then_some(time.now + 1),
        };
        let (mut breaks, mut fills) = (None, None);
        if !self.full.is_empty() {
            // The end is the earliest of the bounds, so all must have moved on.
            let moved_on: Option<Vec<Tick>> = self.to.iter().map(|to| reaches(to, i128::from(last) + 1)).collect();
            breaks = moved_on.and_then(|ticks| ticks.into_iter().max());
        }
        if self.groups.keys.len() > self.full.len() {
            let most_ticks = (self.rows as i128).min(self.width - 1);
            fills = self.from.iter().filter_map(|from| reaches(from, i128::from(last) - most_ticks + 1)).min();
        }
        earlier(breaks, fills)
    }
}

impl Operator for Full {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let first = self.from.iter().map(|from| from.evaluate(0, flow.time)).max().unwrap_or(flow.time.start);
        let last = earliest(&self.to, &[], flow.time);
        let old_width = std::mem::replace(&mut self.width, i128::from(last) - i128::from(first) + 1);
        // A wider window can only break what was full; a narrower one can make any group full.
        match self.width.cmp(&old_width) {
            Ordering::Less => {
                for group in 0..self.counts.ticks.len() {
                    if self.counts.ticks[group] > 0 {
                        self.counts.change(group as RowId, 0);
                    }
                }
            }
            Ordering::Equal => {}
            Ordering::Greater => {
                for &group in self.full.keys() {
                    self.counts.change(group, 0);
                }
            }
        }
        let input = flow.inputs[0];
        self.rows = self.rows + input.changes.added.len() - input.changes.removed.len();
        self.groups.follow(input, |groups, _, is_added| {
            for &group in groups {
                self.counts.change(group, if is_added { 1 } else { -1 });
            }
        });
        for (group, before) in self.counts.changed.drain(..) {
            let ticks = self.counts.ticks[group as usize];
            self.counts.is_changed[group as usize] = false;
            let was_full = before > 0 && i128::from(before) == old_width;
            let is_full = ticks > 0 && i128::from(ticks) == self.width;
            if is_full && !was_full {
                self.full.insert(group, flow.out.insert(self.groups.keys.row(group)));
            } else if was_full && !is_full {
                flow.out.want(self.full.swap_remove(&group).expect("a full group has a row"), false);
            }
            if ticks == 0 {
                self.groups.keys.remove(group);
            }
        }
        self.due = self.next_change(last, flow.time);
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        self.due
    }

    /// Its keys also stand in the rows of its input.
    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
