//! The operators of `rows` windows: which facts are among the latest, and where the earliest of those is.

use std::collections::VecDeque;

use super::history::Expiry;
use super::{NO_ROW, Row, entry, with_ticks};
use crate::engine::store::{AHEAD, Key, RowId, RowSet, Table};
use crate::engine::{State, Word};
use crate::ir::{FOREVER, Rows, TableId};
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
pub struct Kept {
    pub partitions: RowSet,
    /// By partition: the tick and the row of its latest facts, oldest first. A fact of another stream has no row.
    pub latest: Vec<VecDeque<(Tick, RowId)>>,
    pub expiry: Expiry,
    arrivals: Vec<(Tick, i64, TableId, RowId)>,
    own_rows: Vec<Word>,
    keys: Vec<Word>,
}

impl Kept {
    pub fn new(keys: usize) -> Kept {
        Kept { partitions: RowSet::new(keys), ..Kept::default() }
    }

    pub fn update(&mut self, table: TableId, rows: &Rows, stream: TableId, history: bool, state: &mut State) {
        arrivals(rows, &state.tables, &mut self.arrivals);
        let (retention, time) = (state.layout.retention[table.index()].as_deref(), &state.time);
        let [source, out] =
            state.tables.get_disjoint_mut([stream.index(), table.index()]).expect("an operator is not its own source");
        let (tick_column, last_column) = (source.rows.arity() - 2, source.rows.arity());
        let key = |row: &[Word]| {
            let mut key = Row::new();
            rows.by.iter().for_each(|&column| key.push(row[column]));
            key
        };
        // The rows and the keys are all put together first, so that their slots can be fetched ahead.
        let (mut own_rows, mut keys) = (std::mem::take(&mut self.own_rows), std::mem::take(&mut self.keys));
        for &id in &source.delta.added {
            let row = source.row(id);
            row.iter().for_each(|&word| own_rows.push(word));
            own_rows.push(Word::small(FOREVER));
            rows.by.iter().for_each(|&column| keys.push(row[column]));
        }
        let own_row = |at: usize| own_rows.get(at * (last_column + 1)..(at + 1) * (last_column + 1));
        let key_at = |at: usize| &keys[at * rows.by.len()..][..rows.by.len()];
        for &(tick, _, from, id) in &self.arrivals {
            let (at, is_own) = (id as usize, from == stream);
            if let Some(later) = own_row(at + AHEAD).filter(|_| is_own) {
                out.rows.prefetch_slot(Key::of_row(later));
                self.partitions.prefetch_slot(Key::of_row(key_at(at + AHEAD)));
            }
            let own =
                own_row(at).filter(|_| is_own).map_or(NO_ROW, |row| self.expiry.insert(row, retention, out, time));
            let (partition, _) = self.partitions.insert(key_at(at));
            let latest = entry(&mut self.latest, partition, VecDeque::new());
            if let Some((since, displaced)) = (latest.len() as i64 == rows.count).then(|| latest.pop_front()).flatten()
                && displaced != NO_ROW
            {
                out.want(displaced, false);
                if history && since < tick {
                    self.expiry.insert(
                        &with_ticks(&out.row(displaced)[..last_column], [tick - 1]),
                        retention,
                        out,
                        time,
                    );
                }
            }
            latest.push_back((tick, own));
        }
        own_rows.clear();
        keys.clear();
        (self.own_rows, self.keys) = (own_rows, keys);
        // A fact that no window reaches any more is older than those that matter, so it displaces none of them.
        self.expiry.run(out, time.now, |out, id| {
            let row = out.row(id);
            let Some(partition) = self.partitions.find(&key(row)).filter(|_| row[last_column].tick() == FOREVER) else {
                return;
            };
            let latest = &mut self.latest[partition as usize];
            while latest.pop_front_if(|(tick, _)| *tick <= row[tick_column].tick()).is_some() {}
            if latest.is_empty() {
                self.partitions.remove(partition);
            }
        });
    }
}

#[derive(Clone, Default)]
pub struct Edge {
    /// The ticks of the latest facts, oldest first.
    pub latest: VecDeque<Tick>,
    /// The present edge, and the tick since which it is that.
    current: Option<[Tick; 2]>,
    pub expiry: Expiry,
    arrivals: Vec<(Tick, i64, TableId, RowId)>,
}

impl Edge {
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
