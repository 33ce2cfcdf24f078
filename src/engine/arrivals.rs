//! Holds the stream facts that were pushed until the evaluation that first sees them.

use std::collections::VecDeque;

use crate::ir::{Definition, Program, TableId};
use crate::store::{RowSet, Table, Word, with_arity};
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

    /// Returns how many of the rows were new. The first of those gets `position`.
    #[inline(always)]
    fn append(&mut self, rows: &[Word], count: usize, tick: Tick, position: i64, arity: usize) -> i64 {
        let (start, mut added) = (self.waiting.len(), 0);
        self.waiting.resize(start + count * (arity + 2), Word::small(tick));
        for row in (0..count).map(|at| &rows[at * arity..][..arity]) {
            if self.seen.as_mut().is_none_or(|seen| seen.insert(row).1) {
                let own = &mut self.waiting[start + added * (arity + 2)..][..arity + 2];
                own[..arity].copy_from_slice(row);
                own[arity + 1] = Word::small(position + added as i64);
                added += 1;
            }
        }
        self.waiting.truncate(start + added * (arity + 2));
        added as i64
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
    waiting_words: usize,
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
        Arrivals { streams, order: VecDeque::new(), tick: Tick::MIN, position: 0, waiting_words: 0 }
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
        let added = with_arity!(arity, stream.append(rows, count, tick, self.position));
        self.position += added;
        self.waiting_words += added as usize * (arity + 2);
    }

    pub fn bytes(&self) -> usize {
        self.waiting_words * size_of::<Word>()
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
            self.waiting_words -= stream.spare.len();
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
