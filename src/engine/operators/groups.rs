//! Sorts the rows of a table into groups, which are named by their first columns.

use super::{Input, entry};
use crate::store::{RowId, RowSet, Support};

/// How many rows are passed on at once, so that whoever takes them can fetch what it has for their groups.
const CHUNK: usize = 128;

#[derive(Clone)]
pub struct Groups {
    /// Whoever counts the rows removes a group that has none left.
    pub keys: RowSet,
    columns: Vec<u32>,
    /// By row of the source, so that a row which leaves is not hashed again.
    of_row: Vec<RowId>,
    found: Vec<RowId>,
}

impl Groups {
    pub fn new(keys: usize) -> Groups {
        Groups { keys: RowSet::new(keys), columns: (0..keys as u32).collect(), of_row: Vec::new(), found: Vec::new() }
    }

    /// Passes on the changed rows, after their groups and before whether they were added.
    #[inline(always)]
    pub fn follow(&mut self, input: Input<'_>, mut take: impl FnMut(&[RowId], &[RowId], bool)) {
        // At one row a tick, the lists would cost more than the work.
        if input.changes.added.len() <= 1 && input.changes.removed.len() <= 1 {
            if let [id] = *input.changes.removed {
                take(&[self.of_row[id as usize]], &[id], false);
            }
            if let [id] = *input.changes.added {
                let group = self.keys.insert_part(input.table.row(id), &self.columns);
                *entry(&mut self.of_row, id, 0) = group;
                take(&[group], &[id], true);
            }
            return;
        }
        for ids in input.changes.removed.chunks(CHUNK) {
            self.found.clear();
            self.found.extend(ids.iter().map(|&id| self.of_row[id as usize]));
            take(&self.found, ids, false);
        }
        for ids in input.changes.added.chunks(CHUNK) {
            self.keys.insert_parts(&input.table.rows, ids, &self.columns, &mut self.found);
            if input.table.support() != Support::Fixed {
                for (&id, &group) in ids.iter().zip(&self.found) {
                    *entry(&mut self.of_row, id, 0) = group;
                }
            }
            take(&self.found, ids, true);
        }
    }
}
