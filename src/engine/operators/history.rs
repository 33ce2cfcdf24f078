//! The past of a relation, as intervals of ticks, for as long as some window can reach them.

use super::lifetime::earliest;
use super::{Flow, NO_ROW, Operator, entry, with_ticks};
use crate::engine::Cause;
use crate::engine::agenda::Agenda;
use crate::ir::FOREVER;
use crate::store::{RowId, RowSet, Table, Word};
use crate::value::Tick;

/// Removes rows that no reader will look at again.
#[derive(Clone, Default)]
pub struct Expiry {
    agenda: Agenda,
    /// By row. An entry on the agenda for another tick is stale.
    due: Vec<Tick>,
}

impl Expiry {
    pub fn next(&self) -> Option<Tick> {
        self.agenda.next()
    }

    /// Adds the row, unless it is of no use already.
    #[inline]
    pub fn insert(&mut self, row: &[Word], flow: &mut Flow<'_>) -> RowId {
        let Some(readers) = flow.retention else { return flow.out.insert(row) };
        let through = readers.iter().map(|limits| earliest(limits, row, flow.time)).max();
        let Some(through) = through.filter(|&through| through >= flow.time.now) else { return NO_ROW };
        let id = flow.out.insert(row);
        *entry(&mut self.due, id, FOREVER) = through + 1;
        if through < FOREVER {
            self.agenda.push(through + 1, id);
        }
        id
    }

    /// Removes the rows that are due, and tells `removed` of each.
    #[inline]
    pub fn run(&mut self, out: &mut Table, now: Tick, mut removed: impl FnMut(&[Word])) {
        while let Some((due, id)) = self.agenda.pop_due(now) {
            if self.due[id as usize] == due && out.is_wanted(id) {
                out.want(id, false);
                removed(out.row(id));
            }
        }
    }
}

#[derive(Clone)]
pub struct History {
    shift: Tick,
    /// By row of the source: the first tick of its present interval.
    since: Vec<Tick>,
    expiry: Expiry,
    /// Until its first tick: the intervals of a saved run, one after the other.
    pub earlier: Vec<Word>,
}

impl History {
    pub fn new(shift: Tick) -> History {
        History { shift, since: Vec::new(), expiry: Expiry::default(), earlier: Vec::new() }
    }

    /// The first tick after a saved run, at which all rows of the source are new. Those that held at the tick before go
    /// on with their interval.
    #[cold]
    fn resume(&mut self, tick: Tick, flow: &mut Flow<'_>) {
        let (input, values) = (flow.inputs[0], flow.out.rows.arity() - 2);
        let mut present = RowSet::new(values);
        for &id in input.changes.added {
            present.insert(input.table.row(id));
            *entry(&mut self.since, id, tick) = tick;
        }
        for interval in std::mem::take(&mut self.earlier).chunks_exact(values + 2) {
            let (row, first, last) = (&interval[..values], interval[values].tick(), interval[values + 1].tick());
            match present.find(row) {
                _ if first >= tick => {}
                Some(at) if last >= tick - 1 => self.since[input.changes.added[at as usize] as usize] = first,
                _ => _ = self.expiry.insert(&with_ticks(row, [first, last.min(tick - 1)]), flow),
            }
        }
        for &id in input.changes.added {
            self.expiry.insert(&with_ticks(input.table.row(id), [self.since[id as usize], FOREVER]), flow);
        }
    }
}

impl Operator for History {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let (input, tick) = (flow.inputs[0], flow.time.now + self.shift);
        if !self.earlier.is_empty() {
            self.resume(tick, flow);
            return Ok(());
        }
        for (id, is_added) in input.changes.iter() {
            let (row, since) = (input.table.row(id), entry(&mut self.since, id, tick));
            if is_added {
                *since = tick;
                self.expiry.insert(&with_ticks(row, [tick, FOREVER]), flow);
            } else {
                flow.out.remove(&with_ticks(row, [*since, FOREVER]));
                self.expiry.insert(&with_ticks(row, [*since, tick - 1]), flow);
            }
        }
        self.expiry.run(flow.out, flow.time.now, |_| ());
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        self.expiry.next()
    }

    fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        visit(&self.earlier);
    }
}
