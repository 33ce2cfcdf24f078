//! Evaluates one tick: visits, in order, the tables whose sources have changed or that have something due.

use super::layout::Layout;
use super::operators::Node;
use super::rules::{Pass, Scope};
use super::shown::Part;
use super::{Engine, Error};
use crate::ir::{Definition, TableId};
use crate::store::{Cursor, RowId, Word};
use crate::value::Tick;

impl Engine {
    pub(super) fn evaluate_tick(&mut self, layout: &Layout, now: Tick) -> Result<(), Error> {
        debug_assert!(self.schedule.unsettled.is_empty(), "a block has been left unfinished");
        self.state.time.now = now;
        self.evaluated_ticks += 1;
        let is_first = self.evaluated.replace(now).is_none();
        if is_first {
            self.wake_all();
        }
        if self.schedule.alarms.first_due(now).is_some() {
            self.last_change = now;
        }
        if let Some(last) = self.new_end.take()
            && let Some(table) = self.table_defined_as(&Definition::Last)
        {
            self.replace_row(table, Word::small(last));
        }
        if let Some(clock) = self.clock {
            self.replace_row(clock, Word::small(now));
        }
        self.hand_over_arrivals(now);
        for at in 0..self.schedule.unsettled.len() {
            let id = self.schedule.unsettled[at];
            self.schedule.publish(layout, id, &self.state.tables[id.index()], Cursor::default(), now);
            self.last_change = now;
        }

        while let Some(position) = self.schedule.alarms.first_due(now) {
            let table = layout.order[position];
            if let Some(recursion) = &layout[table].recursion {
                self.evaluate_recursion(layout, &layout.order[recursion.clone()], is_first)?;
            } else {
                self.take_outer_changes(layout, table, is_first)?;
                self.state.tables[table.index()].commit(&self.state.interner);
                self.publish_tick(layout, table);
            }
        }
        self.carry_over(layout);
        self.shown.next_tick();
        Ok(())
    }

    fn wake_all(&mut self) {
        for table in self.program.table_ids() {
            if self.program[table].definition != Definition::Arrivals {
                self.wake(table);
            }
            if let Node::Delay(delay) = &mut self.nodes[table.index()] {
                delay.start(&self.state.tables);
            }
        }
    }

    /// Has a table visited in this tick.
    pub(super) fn wake(&mut self, table: TableId) {
        self.schedule.alarms.bring_forward(self.state.layout[table].position, self.state.time.now);
    }

    /// Gives a table of one row another one.
    fn replace_row(&mut self, id: TableId, word: Word) {
        let table = &mut self.state.tables[id.index()];
        let old = table.ids().next();
        if let Some(old) = old {
            table.want(old, false);
        }
        table.insert(&[word]);
        self.wake(id);
    }

    #[inline]
    fn publish_tick(&mut self, layout: &Layout, id: TableId) {
        let (table, now) = (&self.state.tables[id.index()], self.state.time.now);
        if table.delta.is_empty() {
            return;
        }
        self.schedule.unsettled.push(id);
        self.schedule.publish(layout, id, table, Cursor::default(), now);
        if layout[id].is_outcome {
            self.last_change = now;
        }
        if !layout[id].shows.is_empty() {
            self.shown.parts.push(Part { tick: now, table: id, start: Cursor::default(), end: table.delta.end() });
        }
    }

    /// Lets a table take in what has changed outside its recursion, and what is due.
    fn take_outer_changes(&mut self, layout: &Layout, table: TableId, is_first: bool) -> Result<(), Error> {
        match &self.nodes[table.index()] {
            Node::Filled if matches!(self.program[table].definition, Definition::Unsolved(_)) => self.solve(table)?,
            Node::Rules(rules) if is_first => {
                for rule in 0..rules.len() {
                    self.derive_from_scratch(table, rule)?;
                }
            }
            Node::Rules(_) | Node::View(_) => {
                for at in 0..self.schedule.unread[table.index()].len() {
                    let reader = self.schedule.unread[table.index()][at].reader;
                    self.with_delta(layout, reader, |engine, delta| {
                        engine.join_changes(&layout.readers[reader], delta.changes(), Scope::Outer)
                    })?;
                }
            }
            _ => {}
        }
        // A delayed table reads when the tick is over.
        if !matches!(self.nodes[table.index()], Node::Delay(_)) {
            self.schedule.mark_all_read(table);
        }
        self.operate(layout, table, None)
    }

    /// Evaluates a rule from its smallest table. Those of its own recursion are still empty.
    fn derive_from_scratch(&mut self, table: TableId, rule: usize) -> Result<(), Error> {
        let body = &self.program[table].definition.rules()[rule].body;
        let atoms = body.iter().enumerate().filter_map(|(at, literal)| Some((literal.as_atom()?.table, at)));
        let smallest = atoms.min_by_key(|&(id, _)| (self.state.tables[id.index()].len(), id));
        // A rule without atoms is run once, on a row that nothing reads.
        let rows: Vec<RowId> = smallest.map_or(vec![0], |(id, _)| self.state.tables[id.index()].ids().collect());
        self.join(table, rule, smallest.map(|(_, at)| at), Pass::Whole, &rows)
    }

    fn evaluate_recursion(&mut self, layout: &Layout, members: &[TableId], is_first: bool) -> Result<(), Error> {
        for &table in members {
            self.take_outer_changes(layout, table, is_first)?;
        }
        self.run_recursion(layout, members)?;
        for &table in members {
            self.state.tables[table.index()].end_recursion();
            self.publish_tick(layout, table);
        }
        Ok(())
    }

    /// Lets the delayed tables note what this tick leaves to the next.
    fn carry_over(&mut self, layout: &Layout) {
        while let Some(table) = self.schedule.delayed.pop() {
            let Node::Delay(delay) = &mut self.nodes[table.index()] else { unreachable!("the table is delayed") };
            for unread in &self.schedule.unread[table.index()] {
                let source = layout.readers[unread.reader].source;
                let changes = self.state.tables[source.index()].delta.changes();
                delay.note(source, changes, self.state.time.now, &self.state.tables);
            }
            self.schedule.mark_all_read(table);
            self.schedule.alarms.set(layout[table].position, delay.due);
        }
    }
}
