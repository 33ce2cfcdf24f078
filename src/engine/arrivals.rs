//! Holds the stream facts that were pushed until the evaluation that first sees them.

use crate::ir::{Definition, Program, TableId};
use crate::store::{Doubling, RowSet, Table, Word, remove_repeats, with_arity};
use crate::value::Tick;

#[derive(Clone, Default)]
pub struct Stream {
    /// How many values a fact has. Its row has two more words: its tick, and its position in that tick.
    values: usize,
    /// The words before `taken` have been handed over.
    words: Vec<Word>,
    taken: usize,
    last_tick: Option<Tick>,
    /// How many rows the last tick has.
    last_count: usize,
    doubling: Doubling,
    /// The facts of the last tick, if a `rows` window counts them. Other readers do not mind repeats.
    seen: Option<RowSet>,
    /// Its rows are changes to a table, which may undo each other.
    keeps_repeats: bool,
    spare: Vec<Word>,
}

impl Stream {
    /// Whether the order of its facts within a tick matters.
    pub fn is_ordered(&self) -> bool {
        self.seen.is_some() || self.keeps_repeats
    }

    /// The rows that have not been handed over, one after the other.
    pub fn waiting(&self) -> &[Word] {
        &self.words[self.taken..]
    }

    fn width(&self) -> usize {
        self.values + 2
    }

    fn tick_of_waiting(&self, row: usize) -> Option<Tick> {
        self.waiting().get(row * self.width() + self.values).map(|tick| tick.tick())
    }

    /// How many of the waiting rows have a tick up to this one.
    fn count_through(&self, through: Tick) -> usize {
        count_while(self.waiting().len() / self.width(), |row| self.tick_of_waiting(row) <= Some(through))
    }

    /// Returns how many of the rows were new. The first of those gets `position`.
    #[inline(always)]
    fn append(&mut self, rows: &[Word], count: usize, tick: Tick, position: i64, values: usize) -> usize {
        let (start, width) = (self.words.len(), values + 2);
        self.words.resize(start + count * width, Word::small(tick));
        let (earlier, room) = self.words.split_at_mut(start);
        // The first row of a tick is hashed only if a second comes.
        let mut seen = self.seen.as_mut().filter(|_| self.last_count + count > 1);
        if let Some(seen) = &mut seen
            && self.last_count <= 1
        {
            seen.clear();
            if self.last_count == 1 {
                seen.insert(&earlier[start - width..][..values]);
            }
        }
        let mut added = 0;
        for at in 0..count {
            let (row, own) = (&rows[at * values..][..values], &mut room[added * width..][..width]);
            own[..values].copy_from_slice(row);
            own[values + 1] = Word::small(position + added as i64);
            added += match &mut seen {
                Some(seen) => usize::from(seen.insert(row).1),
                None => 1,
            };
        }
        self.words.truncate(start + added * width);
        added
    }

    #[cold]
    fn remove_repeats_of_last_tick(&mut self) {
        let width = self.width();
        let start = self.words.len() - self.last_count * width;
        self.last_count = remove_repeats(&mut self.words[start..], width, self.values);
        self.words.truncate(start + self.last_count * width);
        self.doubling = Doubling::leaving(self.last_count);
    }

    /// Puts the rows through a tick in the table. Returns whether there were any.
    fn hand_over(&mut self, through: Tick, table: &mut Table) -> bool {
        if self.tick_of_waiting(0).is_none_or(|first| first > through) {
            return false;
        }
        self.spare.clear();
        if self.taken == 0 && self.last_tick <= Some(through) {
            std::mem::swap(&mut self.words, &mut self.spare);
        } else {
            let end = self.taken + self.count_through(through) * self.width();
            self.spare.extend_from_slice(&self.words[self.taken..end]);
            self.taken = end;
        }
        table.replace_list(&mut self.spare);
        true
    }
}

#[derive(Clone)]
pub struct Arrivals {
    /// By table; `None` for other tables, and for a stream that is neither read nor saved.
    pub streams: Vec<Option<Box<Stream>>>,
    /// The streams with waiting rows.
    active: Vec<TableId>,
    /// The tick of the last fact, and the position of the next one in it.
    tick: Tick,
    position: i64,
}

impl Arrivals {
    pub fn new(program: &Program) -> Arrivals {
        let mut streams: Vec<Option<Box<Stream>>> = vec![None; program.tables.len()];
        let saved =
            program.saved.iter().flat_map(|saved| &saved.streams).map(|stream| program.arrivals(stream.relation));
        for source in program.table_ids().flat_map(|table| program.sources(table)).chain(saved) {
            if program[source].definition == Definition::Arrivals {
                streams[source.index()] =
                    Some(Box::new(Stream { values: program[source].values(), ..Stream::default() }));
            }
        }
        for relation in program.relations.iter().filter(|relation| relation.is_counted) {
            if let Some(stream) = relation.entry.and_then(|table| streams[table.index()].as_mut()) {
                stream.seen = Some(RowSet::new(stream.values));
            }
        }
        for table in &program.tables {
            if let Definition::Edited { changes, .. } = table.definition
                && let Some(stream) = &mut streams[changes.index()]
            {
                stream.keeps_repeats = true;
            }
        }
        Arrivals { streams, active: Vec::new(), tick: Tick::MIN, position: 0 }
    }

    /// Takes `count` rows that lie one after the other.
    #[inline]
    pub fn push(&mut self, table: TableId, tick: Tick, rows: &[Word], count: usize) {
        let Some(stream) = self.streams[table.index()].as_mut().filter(|_| count > 0) else { return };
        if stream.waiting().is_empty() {
            self.active.push(table);
        }
        if stream.taken > 0 && 2 * stream.taken >= stream.words.len() {
            stream.words.drain(..std::mem::take(&mut stream.taken));
        }
        if stream.last_tick != Some(tick) {
            (stream.last_tick, stream.last_count, stream.doubling) = (Some(tick), 0, Doubling::default());
            // What other stages send is older than the facts, and must not start their positions anew.
            if self.tick < tick {
                (self.tick, self.position) = (tick, 0);
            }
        }
        let added = with_arity!(stream.values, stream.append(rows, count, tick, self.position));
        self.position += added as i64;
        stream.last_count += added;
        if stream.doubling.is_due(stream.last_count, stream.width()) && !stream.keeps_repeats {
            stream.remove_repeats_of_last_tick();
        }
    }

    fn active(&self) -> impl Iterator<Item = &Stream> {
        self.active.iter().filter_map(|table| self.streams[table.index()].as_deref())
    }

    pub fn bytes(&self) -> usize {
        self.active().map(|stream| size_of_val(stream.waiting())).sum()
    }

    /// The earliest tick that a stream has after skipping so many of its waiting rows.
    pub fn tick_after(&self, rows: usize) -> Option<Tick> {
        self.active().filter_map(|stream| stream.tick_of_waiting(rows)).min()
    }

    /// Puts the facts up to `through` in their tables, and lists those in `filled`.
    pub fn hand_over(&mut self, through: Tick, tables: &mut [Table], filled: &mut Vec<TableId>) {
        self.active.retain(|&table| {
            let stream = self.streams[table.index()].as_mut().expect("only streams are active");
            if stream.hand_over(through, &mut tables[table.index()]) {
                filled.push(table);
            }
            !stream.waiting().is_empty()
        });
    }

    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        // What a stream has seen matters only while its last tick is waiting.
        for stream in self.active() {
            visit(stream.waiting());
        }
    }
}

/// How many of the rows `0..len` pass a test that none passes after one has failed.
#[inline]
pub fn count_while(len: usize, passes: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        if passes(middle) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_rows_of_one_tick_do_not_pile_up() {
        let streams = vec![Some(Box::new(Stream { values: 1, ..Stream::default() }))];
        let mut arrivals = Arrivals { streams, active: Vec::new(), tick: Tick::MIN, position: 0 };
        let rows: Vec<Word> = (0..1000).map(Word::small).collect();
        for _ in 0..1000 {
            arrivals.push(TableId(0), 7, &rows, rows.len());
            assert!(arrivals.bytes() < 9 << 20);
        }
        let values: Vec<Word> =
            arrivals.active().flat_map(|stream| stream.waiting().iter().step_by(3)).copied().collect();
        assert!(values.chunks(1000).all(|chunk| chunk == rows));
    }
}
