//! The first few rows of each group, in ascending or descending order of their other columns.

use std::cmp::Ordering;

use super::groups::Groups;
use super::heaps::{Entry, Partition};
use super::{Flow, NO_ROW, Operator, entry};
use crate::engine::Cause;
use crate::ir::Extreme;
use crate::store::{RowId, Word};
use crate::value::Tick;

#[derive(Clone)]
pub struct Top {
    count: usize,
    /// How a row compares with those that it precedes.
    wins: Ordering,
    grouping: Groups,
    rows: Partition,
    /// By row of the source, if it leads: its row in the table.
    own: Vec<RowId>,
    /// A buffer for the groups that have changed.
    changed: Vec<RowId>,
}

impl Top {
    pub fn new(keys: usize, count: u64, extreme: Extreme) -> Top {
        Top {
            count: count.try_into().unwrap_or(usize::MAX),
            wins: super::wins(extreme),
            grouping: Groups::new(keys),
            rows: Partition::default(),
            own: Vec::new(),
            changed: Vec::new(),
        }
    }
}

impl Operator for Top {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let (input, keys, wins, interner) = (flow.inputs[0], self.grouping.keys.arity(), self.wins, &*flow.interner);
        let precedes = |(one, one_row): Entry, (other, other_row): Entry| {
            if one != other {
                return interner.order(one, other) == wins;
            }
            let mut pairs = input.table.row(one_row)[keys..].iter().zip(&input.table.row(other_row)[keys..]);
            pairs.find(|(one, other)| one != other).is_some_and(|(&one, &other)| interner.order(one, other) == wins)
        };
        let mut show = |row: RowId, is_shown: bool| {
            if is_shown {
                *entry(&mut self.own, row, NO_ROW) = flow.out.insert(input.table.row(row));
            } else {
                flow.out.want(self.own[row as usize], false);
            }
        };
        self.grouping.follow(input, |groups, rows, is_added| {
            for (&group, &row) in groups.iter().zip(rows) {
                let leads = if is_added {
                    self.rows.insert(group, (input.table.row(row)[keys], row), precedes)
                } else {
                    self.rows.remove(group, row, precedes)
                };
                if leads {
                    show(row, is_added);
                }
                if is_added {
                    // At once, so that the many rows of a large tick meet a boundary that most of them do not pass.
                    self.rows.lead_with(group, self.count, precedes, &mut show);
                } else if leads {
                    self.changed.push(group);
                }
            }
        });
        // A group can be empty only if it has lost a leading row.
        self.changed.sort_unstable();
        self.changed.dedup();
        for group in self.changed.drain(..) {
            self.rows.lead_with(group, self.count, precedes, &mut show);
            if self.rows.len(group) == 0 {
                self.grouping.keys.remove(group);
            }
        }
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        None
    }

    /// Its keys and terms also stand in the rows of its input.
    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
