//! The operators of `rows` windows: which facts are among the latest, and where the earliest of those is.

use std::collections::VecDeque;

use super::history::Expiry;
use super::queues::Queues;
use super::{NO_ROW, Row, with_ticks};
use crate::engine::State;
use crate::ir::{FOREVER, Rows, TableId};
use crate::store::{RowId, RowSet, Table, Word};
use crate::value::Tick;

/// The new facts of the counted streams in the order of arrival: tick, position, stream and row.
fn arrivals(rows: &Rows, tables: &[Table], into: &mut Vec<(Tick, i64, TableId, RowId)>) {
    into.clear();
    for &stream in &rows.streams {
        let (table, tick) = (&tables[stream.index()], tables[stream.index()].rows.arity() - 2);
        into.extend(
            table
                .delta
                .added
                .iter()
                .map(|&id| (table.row(id)[tick].tick(), table.row(id)[tick + 1].tick(), stream, id)),
        );
    }
    if rows.streams.len() > 1 {
        into.sort();
    }
}

#[derive(Clone, Default)]
pub struct RowsWindow {
    pub partitions: RowSet,
    by: Vec<u32>,
    /// By partition: its latest facts. A fact of another stream has no row.
    pub latest: Queues,
    pub expiry: Expiry,
    arrivals: Vec<(Tick, i64, TableId, RowId)>,
    /// By new row of the stream.
    found: Vec<RowId>,
    row: Vec<Word>,
}

impl RowsWindow {
    pub fn new(by: &[usize]) -> RowsWindow {
        let columns = by.iter().map(|&column| column as u32).collect();
        RowsWindow { partitions: RowSet::new(by.len()), by: columns, ..RowsWindow::default() }
    }

    pub fn update(&mut self, table: TableId, rows: &Rows, stream: TableId, history: bool, state: &mut State) {
        arrivals(rows, &state.tables, &mut self.arrivals);
        let (retention, time) = (state.layout.retention[table.index()].as_deref(), &state.time);
        let [source, out] =
            state.tables.get_disjoint_mut([stream.index(), table.index()]).expect("an operator is not its own source");
        let (tick_column, last_column) = (source.rows.arity() - 2, source.rows.arity());
        out.rows.forget_hashes();
        self.partitions.insert_parts(&source.rows, &source.delta.added, &self.by, &mut self.found);
        self.latest.prefetch(&self.found);
        let mut insert = |fact: &[Word], last: Tick, out: &mut Table| {
            self.row.clear();
            self.row.extend(fact.iter().copied().chain([Word::small(last)]));
            self.expiry.insert(&self.row, retention, out, time)
        };
        for &(tick, _, from, id) in &self.arrivals {
            // Several streams are counted together only where there is one partition.
            let (partition, own) = match from == stream {
                true => (self.found[id as usize], insert(source.row(id), FOREVER, out)),
                false => (self.partitions.insert(&[]).0, NO_ROW),
            };
            if let Some((since, displaced)) = self.latest.push(partition, (tick, own), rows.count)
                && displaced != NO_ROW
            {
                out.want(displaced, false);
                if history && since < tick {
                    insert(&Row::from_slice(&out.row(displaced)[..last_column]), tick - 1, out);
                }
            }
        }
        // A fact that no window reaches any more is older than those that matter, so it displaces none of them.
        self.expiry.run(out, time.now, |out, id| {
            let row = out.row(id);
            let key: Row = rows.by.iter().map(|&column| row[column]).collect();
            if let Some(partition) = self.partitions.find(&key).filter(|_| row[last_column].tick() == FOREVER)
                && !self.latest.pop_through(partition, row[tick_column].tick())
            {
                self.partitions.remove(partition);
            }
        });
    }
}

#[derive(Clone, Default)]
pub struct RowsEdge {
    /// The ticks of the latest facts, oldest first.
    pub latest: VecDeque<Tick>,
    /// The present edge, and the tick since which it is that.
    current: Option<[Tick; 2]>,
    pub expiry: Expiry,
    arrivals: Vec<(Tick, i64, TableId, RowId)>,
}

impl RowsEdge {
    pub fn update(&mut self, table: TableId, rows: &Rows, state: &mut State) {
        arrivals(rows, &state.tables, &mut self.arrivals);
        let (retention, time, out) =
            (state.layout.retention[table.index()].as_deref(), &state.time, &mut state.tables[table.index()]);
        let mut put = |[edge, since]: [Tick; 2], last: Tick, out: &mut Table| {
            self.expiry.insert(&with_ticks(&[], [edge, since, last]), retention, out, time)
        };
        let current = self.current.get_or_insert_with(|| {
            put([-FOREVER; 2], FOREVER, out);
            [-FOREVER; 2]
        });
        for facts in self.arrivals.chunk_by(|a, b| a.0 == b.0) {
            let tick = facts[0].0;
            self.latest.extend(facts.iter().map(|_| tick));
            let Some(spare) = usize::try_from(rows.count).ok().and_then(|count| self.latest.len().checked_sub(count))
            else {
                continue;
            };
            self.latest.drain(..spare);
            if self.latest[0] != current[0] {
                out.remove(&with_ticks(&[], [current[0], current[1], FOREVER]));
                put(*current, tick - 1, out);
                *current = [self.latest[0], tick];
                put(*current, FOREVER, out);
            }
        }
        self.expiry.run(out, time.now, |_, _| ());
    }
}
