//! The past of a relation, as intervals of ticks, for as long as some window can reach them.

use super::{Flow, NO_ROW, earliest, entry, with_ticks};
use crate::engine::agenda::Agenda;
use crate::ir::{FOREVER, Moment, Timebase};
use crate::store::{RowId, Table, Word};
use crate::value::Tick;

/// See [`crate::engine::layout::Layout::retention`].
pub type Retention<'a> = Option<&'a [Vec<Moment>]>;

/// Removes rows that no reader will look at again.
#[derive(Clone, Default)]
pub struct Expiry {
    agenda: Agenda<RowId>,
    /// By row. An entry on the agenda for another tick is stale.
    due: Vec<Tick>,
}

impl Expiry {
    pub fn next(&self) -> Option<Tick> {
        self.agenda.next()
    }

    /// Adds the row, unless it is of no use already.
    pub fn insert(&mut self, row: &[Word], retention: Retention<'_>, out: &mut Table, time: &Timebase) -> RowId {
        let through =
            retention.map_or(Some(FOREVER), |readers| readers.iter().map(|limits| earliest(limits, row, time)).max());
        let Some(through) = through.filter(|&through| through >= time.now) else { return NO_ROW };
        let id = out.insert(row);
        if retention.is_some() {
            *entry(&mut self.due, id, FOREVER) = through + 1;
        }
        if through < FOREVER {
            self.agenda.at(through + 1).push(id);
        }
        id
    }

    /// Removes the rows that are due, and tells `removed` of each.
    pub fn run(&mut self, out: &mut Table, now: Tick, mut removed: impl FnMut(&mut Table, RowId)) {
        while let Some((due, ids)) = self.agenda.take_due(now) {
            for &id in &ids {
                if self.due[id as usize] == due && out.is_wanted(id) {
                    out.want(id, false);
                    removed(out, id);
                }
            }
            self.agenda.recycle(ids);
        }
    }
}

#[derive(Clone, Default)]
pub struct History {
    /// By row of the source: the first tick of its present interval.
    since: Vec<Tick>,
    pub expiry: Expiry,
}

impl History {
    pub fn update(&mut self, shift: Tick, retention: Retention<'_>, flow: Flow<'_>) {
        let tick = flow.time.now + shift;
        for (id, is_added) in flow.delta.iter() {
            let (row, since) = (flow.source.row(id), entry(&mut self.since, id, tick));
            if is_added {
                *since = tick;
            } else {
                flow.out.remove(&with_ticks(row, [*since, FOREVER]));
            }
            self.expiry.insert(
                &with_ticks(row, [*since, if is_added { FOREVER } else { tick - 1 }]),
                retention,
                flow.out,
                flow.time,
            );
        }
        self.expiry.run(flow.out, flow.time.now, |_, _| ());
    }
}
