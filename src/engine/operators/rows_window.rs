//! The operators of `rows` windows: which facts are among the latest, and where the earliest of those is.

use std::collections::VecDeque;

use super::history::Expiry;
use super::queues::Queues;
use super::{Flow, Input, NO_ROW, Operator, Row, with_ticks};
use crate::engine::Cause;
use crate::ir::{FOREVER, Program, Rows, TableId};
use crate::store::{RowId, RowSet, Word};
use crate::value::Tick;

/// A new fact. These are ordered as they arrived.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    tick: Tick,
    position: i64,
    /// Its stream among the counted ones, and its place among the new rows of that.
    stream: usize,
    at: usize,
}

/// The streams that a window counts, which are its operator's first inputs.
#[derive(Clone)]
struct Counted {
    /// By stream: the column of its tick, which its position follows.
    tick_columns: Vec<usize>,
    arrivals: Vec<Arrival>,
}

impl Counted {
    fn new(program: &Program, rows: &Rows) -> Counted {
        Counted {
            tick_columns: rows.streams.iter().map(|&stream| program[stream].values()).collect(),
            arrivals: Vec::new(),
        }
    }

    #[inline]
    fn arrivals(&mut self, inputs: &[Input<'_>]) -> &[Arrival] {
        self.arrivals.clear();
        for (stream, (input, &column)) in inputs.iter().zip(&self.tick_columns).enumerate() {
            for (at, &id) in input.changes.added.iter().enumerate() {
                let row = input.table.row(id);
                self.arrivals.push(Arrival { tick: row[column].tick(), position: row[column + 1].tick(), stream, at });
            }
        }
        if self.tick_columns.len() > 1 {
            self.arrivals.sort();
        }
        &self.arrivals
    }
}

#[derive(Clone)]
pub struct RowsWindow {
    counted: Counted,
    /// The stream whose facts it gives, among the counted ones.
    own: usize,
    count: i64,
    has_history: bool,
    by: Vec<u32>,
    partitions: RowSet,
    /// By partition: its latest facts. A fact of another stream has no row.
    pub latest: Queues,
    expiry: Expiry,
    /// The partition of each new fact of its own stream.
    found: Vec<RowId>,
    /// A buffer.
    row: Vec<Word>,
}

impl RowsWindow {
    pub fn new(program: &Program, rows: &Rows, stream: TableId, has_history: bool) -> RowsWindow {
        RowsWindow {
            counted: Counted::new(program, rows),
            own: rows.streams.iter().position(|&counted| counted == stream).expect("its own stream is counted"),
            count: rows.count,
            has_history,
            by: rows.by.iter().map(|&column| column as u32).collect(),
            partitions: RowSet::new(rows.by.len()),
            latest: Queues::default(),
            expiry: Expiry::default(),
            found: Vec::new(),
            row: Vec::new(),
        }
    }
}

impl Operator for RowsWindow {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let Input { table: facts, changes } = flow.inputs[self.own];
        let (tick_column, last_column) = (self.counted.tick_columns[self.own], facts.rows.arity());
        self.partitions.insert_parts(&facts.rows, changes.added, &self.by, &mut self.found);
        self.latest.prefetch(&self.found);
        for &Arrival { tick, stream, at, .. } in self.counted.arrivals(flow.inputs) {
            let (partition, row) = if stream == self.own {
                self.row.clear();
                self.row.extend_from_slice(facts.row(changes.added[at]));
                self.row.push(Word::small(FOREVER));
                (self.found[at], self.expiry.insert(&self.row, flow))
            } else {
                // Several streams are counted together only where there is one partition.
                (self.partitions.insert(&[]).0, NO_ROW)
            };
            if let Some((since, displaced)) = self.latest.push(partition, (tick, row), self.count)
                && displaced != NO_ROW
            {
                flow.out.want(displaced, false);
                if self.has_history && since < tick {
                    self.expiry.insert(&with_ticks(&flow.out.row(displaced)[..last_column], [tick - 1]), flow);
                }
            }
        }
        // A fact that no window reaches any more is older than those that matter, so it displaces none of them.
        self.expiry.run(flow.out, flow.time.now, |row| {
            let key: Row = self.by.iter().map(|&column| row[column as usize]).collect();
            if row[last_column].tick() == FOREVER
                && let Some(partition) = self.partitions.find(&key)
                && !self.latest.pop_through(partition, row[tick_column].tick())
            {
                self.partitions.remove(partition);
            }
        });
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        self.expiry.next()
    }

    fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        visit(self.partitions.words());
    }
}

#[derive(Clone)]
pub struct RowsEdge {
    counted: Counted,
    count: usize,
    /// The ticks of the latest facts, oldest first.
    pub latest: VecDeque<Tick>,
    /// The present edge, and the tick since which it is that.
    current: Option<(Tick, Tick)>,
    expiry: Expiry,
}

impl RowsEdge {
    pub fn new(program: &Program, rows: &Rows) -> RowsEdge {
        RowsEdge {
            counted: Counted::new(program, rows),
            count: usize::try_from(rows.count).unwrap_or(usize::MAX),
            latest: VecDeque::new(),
            current: None,
            expiry: Expiry::default(),
        }
    }
}

impl Operator for RowsEdge {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        if self.current.is_none() {
            self.expiry.insert(&with_ticks(&[], [-FOREVER, -FOREVER, FOREVER]), flow);
        }
        let (edge, since) = self.current.get_or_insert((-FOREVER, -FOREVER));
        for facts in self.counted.arrivals(flow.inputs).chunk_by(|one, other| one.tick == other.tick) {
            let tick = facts[0].tick;
            self.latest.extend(facts.iter().map(|fact| fact.tick));
            let Some(spare) = self.latest.len().checked_sub(self.count) else { continue };
            self.latest.drain(..spare);
            if self.latest[0] != *edge {
                flow.out.remove(&with_ticks(&[], [*edge, *since, FOREVER]));
                self.expiry.insert(&with_ticks(&[], [*edge, *since, tick - 1]), flow);
                (*edge, *since) = (self.latest[0], tick);
                self.expiry.insert(&with_ticks(&[], [*edge, *since, FOREVER]), flow);
            }
        }
        self.expiry.run(flow.out, flow.time.now, |_| ());
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        self.expiry.next()
    }

    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
