//! Holds the stream facts that were pushed until the evaluation that first sees them.

use std::collections::VecDeque;

use super::Word;
use super::store::{RowSet, Table};
use crate::ir::{Definition, Program, TableId};
use crate::value::Tick;

#[derive(Clone, Default)]
pub struct Stream {
    /// Rows with their tick and their position in it. Those before `taken` have been handed on.
    pub waiting: Vec<Word>,
    pub taken: usize,
    last_tick: Option<Tick>,
    /// The facts of the last tick, if a `rows` window counts them. Other readers do not mind repeats.
    seen: Option<RowSet>,
    spare: Vec<Word>,
}

impl Stream {
    /// Whether the order of its facts within a tick matters.
    pub fn is_ordered(&self) -> bool {
        self.seen.is_some()
    }
}

#[derive(Clone)]
pub struct Arrivals {
    /// By table; `None` for other tables, and for a stream that nothing reads.
    pub streams: Vec<Option<Box<Stream>>>,
    /// Each tick with waiting facts, once for each of its streams.
    order: VecDeque<(Tick, TableId)>,
    tick: Tick,
    position: i64,
}

impl Arrivals {
    pub fn new(program: &Program) -> Arrivals {
        let mut streams: Vec<Option<Box<Stream>>> = vec![None; program.tables.len()];
        for source in program.table_ids().flat_map(|table| program.sources(table)) {
            if program[source].definition == Definition::Arrivals {
                streams[source.index()].get_or_insert_default();
            }
        }
        for table in
            program.relations.iter().filter(|relation| relation.is_counted).filter_map(|relation| relation.entry)
        {
            streams[table.index()]
                .iter_mut()
                .for_each(|stream| stream.seen = Some(RowSet::new(program[table].arity - 2)));
        }
        Arrivals { streams, order: VecDeque::new(), tick: Tick::MIN, position: 0 }
    }

    /// Takes `count` rows that lie one after the other.
    pub fn push(&mut self, table: TableId, tick: Tick, rows: &[Word], count: usize) {
        let Some(stream) = &mut self.streams[table.index()] else { return };
        if stream.last_tick != Some(tick) {
            stream.last_tick = Some(tick);
            stream.seen.iter_mut().for_each(RowSet::clear);
            self.order.push_back((tick, table));
            if std::mem::replace(&mut self.tick, tick) != tick {
                self.position = 0;
            }
        }
        let arity = rows.len() / count.max(1);
        stream.waiting.reserve(rows.len() + 2 * count);
        for row in (0..count).map(|at| &rows[at * arity..][..arity]) {
            if stream.seen.as_mut().is_none_or(|seen| seen.insert(row).1) {
                row.iter().for_each(|&word| stream.waiting.push(word));
                stream.waiting.extend_from_slice(&[Word::small(tick), Word::small(self.position)]);
                self.position += 1;
            }
        }
    }

    pub fn first_tick(&self) -> Option<Tick> {
        self.order.front().map(|&(tick, _)| tick)
    }

    /// Puts the facts up to `through` in their tables, and lists those in `filled`.
    pub fn hand_over(&mut self, through: Tick, tables: &mut [Table], filled: &mut Vec<TableId>) {
        while let Some((_, id)) = self.order.pop_front_if(|(tick, _)| *tick <= through) {
            let (Some(stream), table) = (&mut self.streams[id.index()], &mut tables[id.index()]) else { continue };
            if !table.delta.is_empty() {
                continue;
            }
            stream.spare.clear();
            if stream.taken == 0 && stream.last_tick <= Some(through) {
                std::mem::swap(&mut stream.waiting, &mut stream.spare);
            } else {
                let arity = table.rows.arity();
                let rows =
                    stream.waiting[stream.taken..].chunks(arity).take_while(|row| row[arity - 2].tick() <= through);
                rows.for_each(|row| stream.spare.extend_from_slice(row));
                stream.taken += stream.spare.len();
                if stream.taken * 2 >= stream.waiting.len() {
                    stream.waiting.drain(..std::mem::take(&mut stream.taken));
                }
            }
            table.replace_list(&mut stream.spare);
            filled.push(id);
        }
    }

    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        for stream in self.streams.iter().flatten() {
            visit(&stream.waiting[stream.taken..]);
            stream.seen.iter().for_each(|seen| visit(seen.words()));
        }
    }
}
