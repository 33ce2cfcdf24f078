//! `always`, by counting: a binding holds throughout the window if it has as many ticks as the window is wide.

use indexmap::IndexMap;

use super::groups::Groups;
use super::{Flow, earliest, entry};
use crate::ir::{Base, Moment, Timebase};
use crate::store::RowId;
use crate::value::Tick;

#[derive(Clone)]
pub struct Full {
    groups: Groups,
    /// By group.
    ticks: Vec<i64>,
    /// The groups that are full, each with its row.
    full: IndexMap<RowId, RowId, foldhash::fast::FixedState>,
    width: i128,
    changed: Vec<(RowId, i64)>,
    is_changed: Vec<bool>,
    pub due: Option<Tick>,
}

impl Full {
    pub fn new(keys: usize) -> Full {
        let (ticks, full, changed, is_changed) = Default::default();
        Full { groups: Groups::new(keys), ticks, full, width: 0, changed, is_changed, due: None }
    }

    pub fn update(&mut self, from: &[Moment], to: &[Moment], flow: Flow<'_>) {
        let first = from.iter().map(|from| from.evaluate(0, flow.time)).max().unwrap_or(flow.time.start);
        let last = earliest(to, &[], flow.time);
        let old_width = std::mem::replace(&mut self.width, i128::from(last) - i128::from(first) + 1);
        // A wider window can only break what was full; a narrower one can make any group full.
        let affected: Vec<RowId> = match self.width.cmp(&old_width) {
            std::cmp::Ordering::Less => {
                (0..self.ticks.len() as RowId).filter(|&id| self.ticks[id as usize] > 0).collect()
            }
            std::cmp::Ordering::Equal => Vec::new(),
            std::cmp::Ordering::Greater => self.full.keys().copied().collect(),
        };
        let mut change = |group: RowId, by: i64| {
            let ticks = entry(&mut self.ticks, group, 0);
            if !std::mem::replace(entry(&mut self.is_changed, group, false), true) {
                self.changed.push((group, *ticks));
            }
            *ticks += by;
        };
        affected.into_iter().for_each(|group| change(group, 0));
        self.groups.follow(flow.source, flow.delta, |groups, _, is_added| {
            groups.iter().for_each(|&group| change(group, if is_added { 1 } else { -1 }))
        });
        for (group, before) in self.changed.drain(..) {
            let ticks = self.ticks[group as usize];
            self.is_changed[group as usize] = false;
            match (before > 0 && i128::from(before) == old_width, ticks > 0 && i128::from(ticks) == self.width) {
                (false, true) => drop(self.full.insert(group, flow.out.insert(self.groups.keys.row(group)))),
                (true, false) => self.full.swap_remove(&group).into_iter().for_each(|row| flow.out.want(row, false)),
                _ => {}
            }
            if ticks == 0 {
                self.groups.keys.remove(group);
            }
        }
        self.due = self.next_change(from, to, last, flow.source.len(), flow.time);
    }

    /// Without new rows, a full group breaks when the window's end moves on, and another can become full only when
    /// its start has come near enough.
    fn next_change(&self, from: &[Moment], to: &[Moment], last: Tick, rows: usize, time: &Timebase) -> Option<Tick> {
        let reaches = |bound: &Moment, tick: i128| match bound.base {
            Base::Now => {
                Some(bound.first_base_from(&Moment::constant(0).plus(tick)).evaluate(0, time).max(time.now + 1))
            }
            _ => (i128::from(bound.evaluate(0, time)) >= tick).then_some(time.now + 1),
        };
        let moves_on =
            || to.iter().map(|to| reaches(to, i128::from(last) + 1)).collect::<Option<Vec<_>>>()?.into_iter().max();
        let most = (rows as i128).min(self.width - 1);
        let comes_near = || from.iter().filter_map(|from| reaches(from, i128::from(last) - most + 1)).min();
        let breaks = (!self.full.is_empty()).then(moves_on).flatten();
        breaks.into_iter().chain((self.groups.keys.len() > self.full.len()).then(comes_near).flatten()).min()
    }
}
