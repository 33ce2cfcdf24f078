//! Keeps each row of a window through its last tick.
//!
//! Deriving a row again can move that tick later, never earlier, so there is one row for each binding however many facts
//! gave it. A row is on the agenda once; when it comes up, it either leaves or is put down for its new last tick.

use crate::engine::agenda::Agenda;
use crate::engine::operators::entry;
use crate::ir::FOREVER;
use crate::store::{RowId, Table, Word};
use crate::value::Tick;

/// The last tick of a row that is not in the window.
const OUTSIDE: Tick = Tick::MIN;

#[derive(Clone, Default)]
pub struct Expiring {
    /// By row.
    holds_through: Vec<Tick>,
    pub agenda: Agenda,
}

impl Expiring {
    pub fn holds_through(&self, row: RowId) -> Tick {
        self.holds_through[row as usize]
    }

    #[inline]
    pub fn hold(&mut self, rows: &[Word], count: usize, through: Tick, out: &mut Table) {
        out.store_all(
            rows,
            count,
            #[inline(always)]
            |out, _, id, _| {
                let last = entry(&mut self.holds_through, id, OUTSIDE);
                if *last == OUTSIDE {
                    out.want(id, true);
                    if through < FOREVER {
                        self.agenda.push(through + 1, id);
                    }
                }
                *last = through.max(*last);
            },
        );
    }

    #[inline]
    pub fn expire(&mut self, now: Tick, out: &mut Table) {
        while let Some((_, id)) = self.agenda.pop_due(now) {
            let last = &mut self.holds_through[id as usize];
            if *last < now {
                *last = OUTSIDE;
                out.want(id, false);
                // Its readers are about to look at it.
                out.prefetch(id);
            } else if *last < FOREVER {
                self.agenda.push(*last + 1, id);
            }
        }
    }
}
