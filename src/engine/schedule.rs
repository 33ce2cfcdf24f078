//! What is left to do: when each table is next due, and which changes it has yet to read.

use super::alarms::Alarms;
use super::layout::{Dependents, Layout};
use crate::ir::TableId;
use crate::store::{Cursor, Delta, Table};
use crate::value::Tick;

/// A reader that has not come to the end of its source's delta, or of its inbox if it is routed.
#[derive(Clone, Copy)]
pub struct Unread {
    pub reader: usize,
    pub cursor: Cursor,
}

#[derive(Clone)]
pub struct Schedule {
    pub alarms: Alarms,
    /// By the table that reads.
    pub unread: Vec<Vec<Unread>>,
    /// These two are by reader.
    has_unread: Vec<bool>,
    pub inboxes: Vec<Delta>,
    /// The delayed tables that have unread changes.
    pub delayed: Vec<TableId>,
    /// The tables that have changed since they were settled.
    pub unsettled: Vec<TableId>,
    /// A buffer.
    pub readers: Vec<usize>,
}

impl Schedule {
    pub fn new(layout: &Layout) -> Schedule {
        let (tables, readers) = (layout.order.len(), layout.readers.len());
        let has_routes = layout.readers.iter().any(|reader| reader.is_routed);
        Schedule {
            alarms: Alarms::new(tables),
            unread: vec![Vec::new(); tables],
            has_unread: vec![false; readers],
            inboxes: vec![Delta::default(); if has_routes { readers } else { 0 }],
            delayed: Vec::new(),
            unsettled: Vec::new(),
            readers: Vec::new(),
        }
    }

    /// Lets the readers outside a table's recursion know of its changes after `start`. `now` is the tick of those that
    /// have no stamp.
    #[inline]
    pub fn publish(&mut self, layout: &Layout, id: TableId, table: &Table, start: Cursor, now: Tick) {
        let dependents = &layout[id].outer;
        let first = table.delta.next_stamp(start).unwrap_or(now);
        for &reader in &dependents.direct {
            self.notify(layout, Unread { reader, cursor: start }, first);
        }
        if !dependents.routes.is_empty() {
            self.route(dependents, table, &table.delta, start);
            for at in 0..self.readers.len() {
                let unread = Unread { reader: self.readers[at], cursor: Cursor::default() };
                self.notify(layout, unread, self.inboxes[unread.reader].next_stamp(unread.cursor).unwrap_or(now));
            }
            self.readers.clear();
        }
    }

    #[inline]
    fn notify(&mut self, layout: &Layout, unread: Unread, tick: Tick) {
        if std::mem::replace(&mut self.has_unread[unread.reader], true) {
            return;
        }
        let reader = &layout.readers[unread.reader];
        let list = &mut self.unread[reader.table.index()];
        if reader.is_delayed && list.is_empty() {
            self.delayed.push(reader.table);
        }
        list.push(unread);
        self.alarms.bring_forward(layout[reader.table].position, tick + Tick::from(reader.is_delayed));
    }

    /// Copies each change after `start` to the inboxes that want its row. Lists in `readers` those that were empty.
    pub fn route(&mut self, dependents: &Dependents, table: &Table, delta: &Delta, start: Cursor) {
        for (column, readers) in &dependents.routes {
            let readers_of = |id| readers.get(&table.row(id)[*column]).into_iter().flatten();
            for (at, &id) in delta.removed.iter().enumerate().skip(start.removed) {
                for &reader in readers_of(id) {
                    let inbox = self.open_inbox(reader);
                    inbox.removed.push(id);
                    inbox.removed_at.extend(delta.removed_at.get(at));
                }
            }
            for (at, &id) in delta.added.iter().enumerate().skip(start.added) {
                for &reader in readers_of(id) {
                    let inbox = self.open_inbox(reader);
                    inbox.added.push(id);
                    inbox.added_at.extend(delta.added_at.get(at));
                }
            }
        }
    }

    fn open_inbox(&mut self, reader: usize) -> &mut Delta {
        if self.inboxes[reader].is_empty() {
            self.readers.push(reader);
        }
        &mut self.inboxes[reader]
    }

    /// Notes that a table has read all changes.
    #[inline]
    pub fn mark_all_read(&mut self, table: TableId) {
        for Unread { reader, .. } in self.unread[table.index()].drain(..) {
            self.has_unread[reader] = false;
            if let Some(inbox) = self.inboxes.get_mut(reader) {
                inbox.clear();
            }
        }
    }

    /// Notes that a table has read the changes with stamps through `last`. Returns when the next takes effect.
    pub fn mark_read_through(&mut self, layout: &Layout, table: TableId, tables: &[Table], last: Tick) -> Option<Tick> {
        let mut next = None;
        self.unread[table.index()].retain_mut(|unread| {
            let reader = &layout.readers[unread.reader];
            let delta =
                if reader.is_routed { &self.inboxes[unread.reader] } else { &tables[reader.source.index()].delta };
            if delta.last_stamp() > Some(last) {
                unread.cursor = delta.onwards(unread.cursor, last);
                let due = delta.next_stamp(unread.cursor).map(|stamp| stamp + Tick::from(reader.is_delayed));
                next = super::agenda::earlier(next, due);
                return true;
            }
            self.has_unread[unread.reader] = false;
            if reader.is_routed {
                self.inboxes[unread.reader].clear();
            }
            false
        });
        next
    }
}
