//! Joins the intervals of each binding into maximal ones.

use std::collections::{BTreeMap, BTreeSet};

use super::{Flow, Input, Operator, entry, with_ticks};
use crate::engine::Cause;
use crate::store::{RowId, RowSet, Table, Word};
use crate::value::Tick;

#[derive(Clone)]
pub struct Coalesce {
    keys: RowSet,
    /// Group, first tick, last tick.
    intervals: BTreeSet<(RowId, Tick, Tick)>,
    /// By group and first tick: the last tick and the row.
    runs: BTreeMap<(RowId, Tick), (Tick, RowId)>,
    /// By group: no interval of it is longer.
    longest: Vec<Tick>,
}

impl Coalesce {
    pub fn new(keys: usize) -> Coalesce {
        Coalesce { keys: RowSet::new(keys), intervals: BTreeSet::new(), runs: BTreeMap::new(), longest: Vec::new() }
    }

    /// Takes out the last run of the group that starts by `tick`, if it reaches `reaching`.
    fn take_run(&mut self, group: RowId, tick: Tick, reaching: Tick, out: &mut Table) -> Option<(Tick, Tick)> {
        let (&(_, first), &(last, row)) =
            self.runs.range((group, Tick::MIN)..=(group, tick)).next_back().filter(|(_, run)| run.0 >= reaching)?;
        self.runs.remove(&(group, first));
        out.want(row, false);
        Some((first, last))
    }

    fn put_run(&mut self, group: RowId, first: Tick, last: Tick, out: &mut Table) {
        if first <= last {
            self.runs.insert((group, first), (last, out.insert(&with_ticks(self.keys.row(group), [first, last]))));
        }
    }

    fn add(&mut self, group: RowId, mut first: Tick, mut last: Tick, out: &mut Table) {
        self.intervals.insert((group, first, last));
        let longest = entry(&mut self.longest, group, 0);
        *longest = last.saturating_sub(first).max(*longest);
        while let Some(run) = self.take_run(group, last + 1, first - 1, out) {
            (first, last) = (first.min(run.0), last.max(run.1));
        }
        self.put_run(group, first, last, out);
    }

    fn remove(&mut self, group: RowId, first: Tick, last: Tick, out: &mut Table) {
        self.intervals.remove(&(group, first, last));
        let Some((mut start, end)) = self.take_run(group, first, last, out) else { return };
        let earliest = first.saturating_sub(self.longest[group as usize]).max(start);
        // The run falls apart at the stretches of the interval that no other covers.
        let (mut gaps, mut uncovered) = (Vec::new(), first);
        for &(_, from, to) in self.intervals.range((group, earliest, Tick::MIN)..=(group, last, Tick::MAX)) {
            if from > uncovered {
                gaps.push((uncovered, from - 1));
            }
            uncovered = uncovered.max(to + 1);
            if uncovered > last {
                break;
            }
        }
        if uncovered <= last {
            gaps.push((uncovered, last));
        }
        for (from, to) in gaps {
            self.put_run(group, start, from - 1, out);
            start = to + 1;
        }
        self.put_run(group, start, end, out);
        if self.runs.range((group, Tick::MIN)..=(group, Tick::MAX)).next().is_none() {
            self.longest[group as usize] = 0;
            self.keys.remove(group);
        }
    }
}

impl Operator for Coalesce {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let Input { table, changes } = flow.inputs[0];
        // Additions go first, so that an interval which is replaced leaves no gap in between.
        for (ids, is_added) in [(changes.added, true), (changes.removed, false)] {
            for &id in ids {
                let (key, ends) = table.row(id).split_at(self.keys.arity());
                let (Some(first), Some(last)) = (ends[0].as_int(), ends[1].as_int()) else { continue };
                if first > last {
                    continue;
                }
                let (group, _) = self.keys.insert(key);
                if is_added {
                    self.add(group, first, last, flow.out);
                } else {
                    self.remove(group, first, last, flow.out);
                }
            }
        }
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        None
    }

    /// Its keys also stand in the rows of its input.
    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
