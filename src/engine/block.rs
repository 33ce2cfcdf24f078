//! Evaluates a block of ticks at once, table by table instead of tick by tick.
//!
//! Each change is stamped with its tick, as in differential dataflow. A rule runs once on all changes of the block, and
//! each binding sees the other tables as of its own stamp. An operator still goes through the ticks in turn, but in a
//! loop of its own. Only the tables of a feedback loop take each tick together.
//!
//! A table may *cut* the block short, because it has too much to hold at once or has met an error. The tables after it
//! then stop at the same tick. Those before it keep their later changes for the next block, which ends no later than
//! these do. So memory stays bounded, and an error loses no tick before its own.

use std::ops::Range;

use smallvec::SmallVec;

use super::agenda::earlier;
use super::layout::Layout;
use super::operators::{Flow, Input, Node};
use super::rules::{Driver, Heads, Invocation, Pass, Probes, Scope, Sign};
use super::schedule::Unread;
use super::shown::Part;
use super::update::Others;
use super::{Engine, Error};
use crate::ir::TableId;
use crate::store::{Changes, Cursor, Delta};
use crate::value::Tick;

/// With more rows, the tables' changes would no longer stay in the cache.
const LARGEST_BLOCK: usize = 1024;
/// Ticks of so many rows go one at a time, which spares the stamps.
const LARGE_TICK: usize = 16;
/// A table takes in, or gives out, at most so many changes for each row that a block may have.
const CHANGES_PER_ROW: usize = 8;
/// And so many derivations of several ticks may wait to be counted.
const HEADS_PER_ROW: usize = 64;

/// How many rows of one stream a block may have.
///
/// A join that looks up a key meets all versions that its rows have in the block, so a hot key makes a large block
/// quadratic. The size adapts to how much of that there is.
#[derive(Clone, Copy)]
pub struct BlockSize {
    rows: usize,
    largest: usize,
}

impl Default for BlockSize {
    fn default() -> BlockSize {
        BlockSize { rows: 16, largest: LARGEST_BLOCK }
    }
}

impl BlockSize {
    fn most_changes(self) -> usize {
        CHANGES_PER_ROW * self.rows
    }

    pub fn grow(&mut self) {
        self.rows = (2 * self.rows).min(self.largest);
    }

    fn shrink(&mut self) {
        self.rows = self.rows.div_ceil(2);
    }

    /// After a block that made so many `changes`.
    fn adapt(&mut self, probes: Probes, changes: usize) {
        let (useful, wasted) = (changes + probes.matched, probes.tried.saturating_sub(probes.matched));
        if wasted > 2 * useful {
            self.shrink();
        } else if 2 * wasted <= useful {
            self.grow();
        }
    }
}

impl Engine {
    /// Lets short streams meet the limits of a block.
    #[cfg(test)]
    pub fn limit_blocks(&mut self, rows: usize) {
        self.block_size = BlockSize { rows, largest: rows };
    }

    /// The last tick of a block that starts at `first`, while no table is ahead of the others.
    pub(super) fn end_of_block(&self, first: Tick) -> Tick {
        let last_before =
            |rows: usize| self.arrivals.tick_after(rows).map(|tick| self.first_seen(tick).saturating_sub(1));
        if last_before(LARGE_TICK).is_some_and(|last| last < first) {
            return first;
        }
        last_before(self.block_size.rows).map_or(Tick::MAX, |last| last.max(first))
    }

    /// Evaluates the ticks from `first` through `last` or an earlier one, which it returns. If a tick fails, that is the
    /// one before it, and the error is kept in `failure`.
    pub(super) fn evaluate_block(&mut self, layout: &Layout, first: Tick, mut last: Tick) -> Tick {
        self.state.probes = Probes::default();
        let known = self.schedule.unsettled.len();
        self.hand_over_arrivals(last);
        for at in known..self.schedule.unsettled.len() {
            self.stamp_arrivals(layout, self.schedule.unsettled[at], first);
        }
        while let Some(position) = self.schedule.alarms.first_due(last).filter(|_| first <= last) {
            let table = layout.order[position];
            last = match &layout[table].feedback {
                Some(members) => self.evaluate_feedback(layout, members, last),
                None => self.evaluate_table(layout, table, last),
            };
        }
        if first <= last {
            self.carry_over_block(layout, last);
            self.list_shown(layout, first, last);
            let changes = self.schedule.unsettled.iter().map(|table| self.state.tables[table.index()].delta.len());
            self.block_size.adapt(self.state.probes, changes.sum());
        }
        last
    }

    fn stamp_arrivals(&mut self, layout: &Layout, id: TableId, first: Tick) {
        let (tick, ahead) = (self.program[id].values(), self.program.look_ahead.unwrap_or(Tick::MAX));
        let table = &mut self.state.tables[id.index()];
        let rows = table.rows.words().chunks_exact(table.rows.arity());
        table.delta.added_at.extend(rows.map(|row| row[tick].tick().saturating_sub(ahead).max(first)));
        self.schedule.publish(layout, id, table, Cursor::default(), first);
    }

    /// Takes the tables of a feedback loop through the ticks at which any of them is due. Returns how far they got.
    fn evaluate_feedback(&mut self, layout: &Layout, members: &Range<usize>, last: Tick) -> Tick {
        let mut changes = 0;
        while let Some(tick) = self.schedule.alarms.earliest_among(members).filter(|&tick| tick <= last) {
            if changes > members.len() * self.block_size.most_changes() {
                return tick - 1;
            }
            while let Some(position) = self.schedule.alarms.first_due(tick).filter(|first| members.contains(first)) {
                let table = layout.order[position];
                let before = self.state.tables[table.index()].delta.len();
                if self.evaluate_table(layout, table, tick) < tick {
                    return tick - 1;
                }
                changes += 1 + self.state.tables[table.index()].delta.len() - before;
            }
        }
        last
    }

    /// Takes a table from the tick of its alarm towards `last`. Returns how far it got.
    fn evaluate_table(&mut self, layout: &Layout, id: TableId, last: Tick) -> Tick {
        let first = self.schedule.alarms.get(layout[id].position);
        self.state.time.now = first;
        let table = &self.state.tables[id.index()];
        let (start, was_unsettled) = (table.delta.end(), table.is_unsettled());
        let reached = self.update_through(layout, id, first, last).unwrap_or_else(|error| {
            self.schedule.alarms.set(layout[id].position, None);
            self.failure.insert(error).tick - 1
        });

        let table = &mut self.state.tables[id.index()];
        table.end_stamps(&self.state.interner);
        if table.is_unsettled() && !was_unsettled {
            self.schedule.unsettled.push(id);
        }
        if table.delta.end() != start {
            self.schedule.publish(layout, id, table, start, first);
        }
        reached
    }

    fn update_through(&mut self, layout: &Layout, table: TableId, first: Tick, last: Tick) -> Result<Tick, Error> {
        // The last tick whose changes it has read, and the last that it has evaluated.
        let (read, reached) = match self.nodes[table.index()] {
            Node::Rules(_) => {
                let read = self.join_block(layout, table, first, last)?;
                self.state.tables[table.index()].commit_at(first);
                (read, read)
            }
            Node::View(_) => {
                let read = self.join_block(layout, table, first, last)?;
                (read, self.operate_block(layout, table, first, read)?)
            }
            Node::Delay(_) => {
                debug_assert_eq!(first, last, "a delayed table is in a feedback loop");
                self.note_delayed(layout, table, first - 1);
                (first - 1, self.operate_block(layout, table, first, first)?)
            }
            _ => {
                let reached = self.operate_block(layout, table, first, last)?;
                (reached, reached)
            }
        };
        self.reschedule(layout, table, read);
        Ok(reached)
    }

    /// Sets the alarm of a table that has read the changes through `read`.
    fn reschedule(&mut self, layout: &Layout, table: TableId, read: Tick) {
        let next_change = self.schedule.mark_read_through(layout, table, &self.state.tables, read);
        let due = self.nodes[table.index()].operator().and_then(|operator| operator.next_due());
        self.schedule.alarms.set(layout[table].position, earlier(next_change, due));
    }

    /// Runs a table's rules on the unread changes through `last` or an earlier tick, which it returns.
    fn join_block(&mut self, layout: &Layout, table: TableId, first: Tick, mut last: Tick) -> Result<Tick, Error> {
        let (readers, most) = (self.schedule.unread[table.index()].len(), self.block_size.most_changes());
        for at in 0..readers {
            let Unread { reader, cursor } = self.schedule.unread[table.index()][at];
            let delta = self.delta_mut(layout, reader);
            if let Some(too_late) =
                delta.next_stamp(Cursor { added: cursor.added + most, removed: cursor.removed + most })
            {
                last = last.min(too_late - 1).max(first);
            }
        }
        // Several ticks are all or nothing. Whatever stops them, fewer are tried, until it is met in a single tick.
        while first < last {
            match self.join_stamped(layout, table, last) {
                Ok(()) => return Ok(last),
                Err(stopped) => last = first + (stopped.abs_diff(first) / 2) as Tick,
            }
            self.block_size.shrink();
        }
        for at in 0..readers {
            let Unread { reader, mut cursor } = self.schedule.unread[table.index()][at];
            self.with_delta(layout, reader, |engine, delta| {
                engine.join_changes(&layout.readers[reader], delta.take(&mut cursor, first), Scope::Outer)
            })?;
        }
        Ok(first)
    }

    /// Finds all derivations that come or go through `last`, and only then hands them to the table. The error is a tick
    /// near which that failed.
    fn join_stamped(&mut self, layout: &Layout, table: TableId, last: Tick) -> Result<(), Tick> {
        Heads::with(|inserted| {
            Heads::with(|removed| {
                // Insertions go first, since they mark the rows whose removal has to be joined.
                for (sign, heads) in [(Sign::Insert, &mut *inserted), (Sign::Remove, &mut *removed)] {
                    for at in 0..self.schedule.unread[table.index()].len() {
                        let unread = self.schedule.unread[table.index()][at];
                        self.with_delta(layout, unread.reader, |engine, delta| {
                            engine.collect_heads(layout, unread, delta, last, sign, heads)
                        })?;
                    }
                }
                let started = self.start_timing();
                if let Node::View(view) = &mut self.nodes[table.index()] {
                    view.take_heads(inserted, table, &mut self.state);
                } else {
                    self.state.tables[table.index()].derive_at(&inserted.words, &inserted.stamps, 1);
                    self.state.tables[table.index()].derive_at(&removed.words, &removed.stamps, -1);
                }
                self.charge(self.program[table].place, started);
                Ok(())
            })
        })
    }

    fn collect_heads(
        &mut self,
        layout: &Layout,
        Unread { reader, cursor: start }: Unread,
        delta: &Delta,
        last: Tick,
        sign: Sign,
        heads: &mut Heads,
    ) -> Result<(), Tick> {
        let (reader, end, started) = (&layout.readers[reader], delta.onwards(start, last), self.start_timing());
        let Changes { added, removed: lost } = delta.between(start, end);
        let drivers = [
            Driver { rows: added, stamps: &delta.added_at[start.added..end.added] },
            Driver { rows: lost, stamps: &delta.removed_at[start.removed..end.removed] },
        ];
        let (table, effects) = (reader.table, self.effects(reader));
        let rule = &self.program[table].definition.rules()[reader.rule];
        for (driver, effect) in drivers.into_iter().zip(effects) {
            if effect != Some(sign) || driver.rows.is_empty() {
                continue;
            }
            let (plans, pass, tags) = match &mut self.nodes[table.index()] {
                Node::Rules(plans) => (&mut plans[reader.rule], Pass::Delta(Scope::Outer, sign), &[][..]),
                Node::View(view) => (&mut view.plans, Pass::Whole, &view.tags[..]),
                _ => unreachable!("only these have rules"),
            };
            let invocation = Invocation { rule, table, literal: Some(reader.literal), pass, tags };
            plans.collect(&invocation, driver, &mut self.state, heads, HEADS_PER_ROW * self.block_size.largest)?;
        }
        self.charge(rule.place, started);
        Ok(())
    }

    /// Runs a table's operator at `first`, and at each later tick through `last` at which it has something to do. Returns
    /// how far it got.
    fn operate_block(&mut self, layout: &Layout, table: TableId, first: Tick, last: Tick) -> Result<Tick, Error> {
        let (site, started) = (&layout[table], self.start_timing());
        let operator = self.nodes[table.index()].operator_mut().expect("a table that changes has an operator");
        let (out, others) = Others::split(&mut self.state.tables, table);
        let mut inputs: SmallVec<[Input<'_>; 2]> = site
            .inputs
            .iter()
            .map(|&source| Input { table: others.get(source), changes: Changes::default() })
            .collect();
        let mut cursors: SmallVec<[Cursor; 2]> = inputs.iter().map(|input| input.table.delta.end()).collect();
        if !inputs.is_empty() {
            for unread in &self.schedule.unread[table.index()] {
                cursors[layout.readers[unread.reader].literal] = unread.cursor;
            }
        }
        let (mut tick, mut most_changes) = (first, out.delta.len() + self.block_size.most_changes());
        let outcome = loop {
            let mut next = None;
            for (input, cursor) in inputs.iter_mut().zip(&mut cursors) {
                input.changes = input.table.delta.take(cursor, tick);
                next = earlier(next, input.table.delta.next_stamp(*cursor));
            }
            self.state.time.now = tick;
            let mut flow = Flow {
                inputs: &inputs,
                out,
                retention: site.retention.as_deref(),
                interner: &mut self.state.interner,
                time: &self.state.time,
                budget: self.state.meter.budget(),
            };
            if let Err(cause) = operator.update(&mut flow) {
                break Err(cause);
            }
            out.commit_at(tick);
            // A tick counts as a change, so that there is an end to those that change nothing.
            most_changes = most_changes.saturating_sub(1);
            match earlier(next, operator.next_due()).filter(|&next| next <= last) {
                None => break Ok(last),
                Some(next) if out.delta.len() >= most_changes => break Ok(next - 1),
                Some(next) => tick = next,
            }
        };
        drop(inputs);
        self.account(outcome.map(drop), table, self.program[table].place, started)?;
        Ok(outcome.unwrap_or(last))
    }

    /// Lets a delayed table note the changes with the stamp `tick`. It has read all earlier ones.
    fn note_delayed(&mut self, layout: &Layout, table: TableId, tick: Tick) {
        let Node::Delay(delay) = &mut self.nodes[table.index()] else { unreachable!("the table is delayed") };
        for &Unread { reader, mut cursor } in &self.schedule.unread[table.index()] {
            let source = layout.readers[reader].source;
            let changes = self.state.tables[source.index()].delta.take(&mut cursor, tick);
            delay.note(source, changes, tick, &self.state.tables);
        }
    }

    /// The changes of the last tick are about to be settled, so the delayed tables cannot wait to read them.
    fn carry_over_block(&mut self, layout: &Layout, last: Tick) {
        let mut delayed = std::mem::take(&mut self.schedule.delayed);
        delayed.sort_unstable();
        delayed.dedup();
        delayed.retain(|&table| {
            if self.schedule.alarms.get(layout[table].position) == last + 1 {
                self.note_delayed(layout, table, last);
                self.reschedule(layout, table, last);
            }
            !self.schedule.unread[table.index()].is_empty()
        });
        self.schedule.delayed = delayed;
    }

    fn list_shown(&mut self, layout: &Layout, first: Tick, last: Tick) {
        let mut stamps = Vec::new();
        for &table in &self.schedule.unsettled {
            let delta = &self.state.tables[table.index()].delta;
            if self.costs.is_some() {
                stamps.extend(
                    delta.added_at.iter().chain(&delta.removed_at).filter(|stamp| (first..=last).contains(stamp)),
                );
            }
            if layout[table].shows.is_empty() {
                continue;
            }
            let mut end = delta.after(first - 1);
            while let Some(tick) = delta.next_stamp(end).filter(|&tick| tick <= last) {
                let start = end;
                delta.take(&mut end, tick);
                self.shown.parts.push(Part { tick, table, start, end });
            }
        }
        self.shown.parts.sort_by_key(|part| (part.tick, layout[part.table].position));
        stamps.sort();
        stamps.dedup_by_key(|stamp: &mut &Tick| **stamp);
        self.evaluated_ticks += stamps.len() as u64;
    }
}
