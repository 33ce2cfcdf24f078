//! The engine's state between two ticks, up to a shift in time.
//!
//! Most tables follow from the others, so the state is only what the operators with a past will take into the next
//! tick. Its ticks are written as distances from the last one, with each long gap between old ticks cut down to what
//! the program can notice. `columns` finds out where the ticks are, and `horizon` what the program can notice.

mod columns;
mod horizon;

use std::io::Write;

use columns::{Columns, Holds};
use hashbrown::HashSet;
pub use horizon::Unshiftable;
use horizon::{Horizon, horizon};
use smallvec::SmallVec;

use super::Engine;
use super::operators::{Delay, Node, RowsWindow, View};
use crate::ir::{Definition, FOREVER, Moment, Program, RelationId, TableId, Timebase};
use crate::store::{RowId, Table, Word};
use crate::value::Tick;

/// What fingerprints need to know about a program.
pub struct Shifts {
    columns: Columns,
    horizon: Horizon,
    /// By table: if only one `always` reads it, the ends of that window.
    only_counted_to: Vec<Option<Vec<Moment>>>,
}

#[derive(Clone, Copy)]
enum Cell {
    Data(Word),
    Tick(Tick),
}

type Record = SmallVec<[Cell; 6]>;

impl Shifts {
    fn new(program: &Program, ordering: usize) -> Result<Shifts, Unshiftable> {
        let columns = Columns::new(program);
        let mut readers = vec![Vec::new(); program.tables.len()];
        for &table in &columns.live {
            for source in program.sources(table) {
                readers[source.index()].push(&program[table].definition);
            }
        }
        let only_counted_to = |readers: Vec<&Definition>| {
            if let [Definition::Full { to, .. }] = readers[..] { Some(to.clone()) } else { None }
        };
        Ok(Shifts {
            horizon: horizon(program, &columns, ordering)?,
            columns,
            only_counted_to: readers.into_iter().map(only_counted_to).collect(),
        })
    }

    /// A row of `table` with some ticks after it.
    fn record<const N: usize>(&self, table: TableId, row: &[Word], ticks: [Tick; N]) -> Record {
        let cell = |(word, holds): (&Word, &Holds)| {
            word.as_int().filter(|_| *holds != Holds::Data).map_or(Cell::Data(*word), Cell::Tick)
        };
        row.iter().zip(&self.columns.of[table.index()]).map(cell).chain(ticks.map(Cell::Tick)).collect()
    }
}

impl Engine {
    /// The state after the last `advance`, with the facts that are pushed but not yet seen. Two engines of one program
    /// with equal fingerprints show the same from then on, as long as each tick has at most one answer. The program must
    /// have been lowered with [`crate::ir::Options::fingerprints`].
    pub fn fingerprint(&self) -> Result<Vec<u8>, Unshiftable> {
        let shifts = self
            .shifts
            .get_or_init(|| Shifts::new(&self.program, self.program.ordering_columns))
            .as_ref()
            .map_err(|refusal| *refusal)?;
        let Horizon { period, sees_start, sees_zero, .. } = shifts.horizon;
        let now = self.reached - Tick::from(self.evaluated.is_none());
        let phase = [self.evaluated.is_some().into(), i128::from(now).rem_euclid(period) as i64]
            .map(|int| Cell::Data(Word::small(int)));
        let anchors = [(sees_start, self.state.time.start), (sees_zero, 0)].into_iter().filter(|(is_seen, _)| *is_seen);
        let mut sets = vec![vec![phase.into_iter().chain(anchors.map(|(_, tick)| Cell::Tick(tick))).collect()]];
        for &table in &shifts.columns.live {
            sets.extend(self.state_of(table, shifts, now));
        }

        let ruler = Ruler::new(sets.iter().flatten().flatten(), now, &shifts.horizon);
        let (mut bytes, mut rows) = (Vec::new(), Vec::new());
        for set in sets {
            rows.extend(set.iter().map(|record| self.encode(record, &ruler)));
            rows.sort_unstable();
            rows.dedup();
            write_number(&mut bytes, rows.len() as u128);
            for row in rows.drain(..) {
                bytes.extend_from_slice(&row);
            }
        }
        Ok(bytes)
    }

    /// What `table` takes into the tick after `now`, as sets of records that are equally long.
    fn state_of(&self, table: TableId, shifts: &Shifts, now: Tick) -> Vec<Vec<Record>> {
        let rows =
            |table: TableId| self.state.tables[table.index()].iter().map(|row| shifts.record(table, row, [])).collect();
        let definition = &self.program[table].definition;
        match &self.nodes[table.index()] {
            Node::Filled if *definition == Definition::Arrivals => vec![self.waiting_facts(table, shifts)],
            Node::View(view) => self.view_state(table, view, shifts, now).into(),
            Node::Delay(_) if let Definition::Previous(source) = definition => vec![rows(*source)],
            Node::Delay(delay) => {
                vec![self.next_memory(table, delay).map(|row| shifts.record(table, row, [])).collect()]
            }
            Node::History(_) => vec![rows(self.program.sources(table)[0]), rows(table)],
            Node::RowsWindow(window) => vec![rows(table), self.queued(table, window, shifts)],
            Node::RowsEdge(edge) => {
                let record = |(at, &tick)| Record::from_slice(&[Cell::Data(Word::small(at)), Cell::Tick(tick)]);
                vec![rows(table), (0..).zip(&edge.latest).map(record).collect()]
            }
            Node::Edited(edited) => {
                let record = |(at, (tick, change)): (i64, (Tick, &[Word]))| {
                    let cells = change.iter().copied().chain([Word::small(at)]).map(Cell::Data);
                    cells.chain([Cell::Tick(tick)]).collect()
                };
                vec![rows(table), (0..).zip(edited.pending()).map(record).collect()]
            }
            // These follow from their sources and the tick.
            Node::Filled
            | Node::Rules(_)
            | Node::GuardedClock(_)
            | Node::TemporalFilter(_)
            | Node::Aggregate(_)
            | Node::Ranking(_)
            | Node::Top(_)
            | Node::Least(_)
            | Node::Full(_)
            | Node::Coalesce(_) => Vec::new(),
        }
    }

    fn waiting_facts(&self, table: TableId, shifts: &Shifts) -> Vec<Record> {
        let Some(stream) = &self.arrivals.streams[table.index()] else { return Vec::new() };
        // Only a `rows` window minds a fact's position in its tick.
        let columns = if stream.is_ordered() { self.program[table].arity } else { self.program[table].values() + 1 };
        stream
            .waiting()
            .chunks(self.program[table].arity)
            .map(|row| shifts.record(table, &row[..columns], []))
            .collect()
    }

    fn view_state(&self, table: TableId, view: &View, shifts: &Shifts, now: Tick) -> [Vec<Record>; 2] {
        let own = &self.state.tables[table.index()];
        let ids = match &shifts.only_counted_to[table.index()] {
            Some(ends) => self.unbroken(own, ends, now),
            None => own.ids().collect(),
        };
        let mut held = Vec::new();
        for id in ids {
            let through = view.holds_through(id).expect("a program for fingerprints has only views that keep all rows");
            if through > now {
                held.push(shifts.record(table, own.row(id), [through]));
            }
        }
        [held, view.waiting().map(|(row, ticks)| shifts.record(table, row, ticks)).collect()]
    }

    /// The rows that can still count towards an `always` whose window has these `ends`: those after the last tick that
    /// their binding has missed. So the states of `always` are as many as its window is wide, not exponentially many.
    fn unbroken(&self, table: &Table, ends: &[Moment], now: Tick) -> Vec<RowId> {
        let time = Timebase { now, ..self.state.time.clone() };
        let last = ends.iter().map(|end| end.evaluate(0, &time)).fold(now, Tick::min);
        let ids: hashbrown::HashMap<&[Word], RowId> = table.ids().map(|id| (table.row(id), id)).collect();
        let mut unbroken = Vec::new();
        for id in table.ids() {
            let mut row: SmallVec<[Word; 6]> = table.row(id).into();
            let at = row.len() - 1;
            if row[at].tick() > last {
                unbroken.push(id);
            } else if row[at].tick() == last {
                while let Some(&id) = ids.get(&row[..]) {
                    unbroken.push(id);
                    row[at] = Word::small(row[at].tick() - 1);
                }
            }
        }
        unbroken
    }

    /// What a memory or output relation takes into the next tick. Only after the first `advance`.
    pub fn memory(&self, relation: RelationId) -> impl Iterator<Item = &[Word]> {
        let table = self.program.relations[relation.index()].content.expect("the relation is observed");
        let Node::Delay(delay) = &self.nodes[table.index()] else { unreachable!("the relation is no memory") };
        self.next_memory(table, delay)
    }

    fn next_memory<'a>(&'a self, table: TableId, delay: &'a Delay) -> impl Iterator<Item = &'a [Word]> {
        let mut rows: HashSet<&[Word]> = self.state.tables[table.index()].iter().collect();
        for (row, comes) in delay.pending(self.program[table].arity) {
            if comes {
                rows.insert(row);
            } else {
                rows.remove(row);
            }
        }
        rows.into_iter()
    }

    /// The rows of a `rows` window, each with how many later facts of its partition there are.
    fn queued(&self, table: TableId, window: &RowsWindow, shifts: &Shifts) -> Vec<Record> {
        let own = &self.state.tables[table.index()];
        let queued = window.latest.iter().filter(|&(_, id)| id != RowId::MAX);
        let record = |(later, id): (usize, RowId)| {
            shifts.record(table, own.row(id), []).into_iter().chain([Cell::Data(Word::small(later as i64))]).collect()
        };
        queued.map(record).collect()
    }

    /// A value in the interner is written out, since another engine may keep it in another slot.
    fn encode(&self, record: &Record, ruler: &Ruler) -> SmallVec<[u8; 24]> {
        let mut bytes = SmallVec::new();
        for cell in record {
            let zigzag = |int: i128| ((int << 1) ^ (int >> 127)) as u128;
            match *cell {
                Cell::Tick(tick) if tick.abs() >= FOREVER => {
                    write_number(&mut bytes, zigzag(tick.signum().into()) << 2)
                }
                Cell::Tick(tick) => write_number(&mut bytes, zigzag(ruler.distance(tick)) << 2 | 1),
                Cell::Data(word) if let Some(int) = word.as_int() => {
                    write_number(&mut bytes, zigzag(int.into()) << 2 | 2)
                }
                Cell::Data(word) => {
                    let mut text = Vec::new();
                    _ = write!(text, "{}", self.interner().value(word));
                    write_number(&mut bytes, (text.len() as u128) << 2 | 3);
                    bytes.extend(text);
                }
            }
        }
        bytes
    }
}

/// Seven bits a byte, the lowest first.
fn write_number(bytes: &mut impl Extend<u8>, mut number: u128) {
    while number >= 0x80 {
        bytes.extend([number as u8 | 0x80]);
        number >>= 7;
    }
    bytes.extend([number as u8]);
}

/// Measures ticks from the last evaluated one.
struct Ruler {
    now: Tick,
    /// The earlier ticks of the state, latest first, each with its distance once the gaps are cut down.
    past: Vec<(Tick, i128)>,
}

impl Ruler {
    fn new<'a>(cells: impl Iterator<Item = &'a Cell>, now: Tick, horizon: &Horizon) -> Ruler {
        let ticks = cells.filter_map(|cell| if let Cell::Tick(tick) = cell { Some((*tick, 0)) } else { None });
        let mut past: Vec<(Tick, i128)> = ticks.filter(|(tick, _)| (1 - FOREVER..now).contains(tick)).collect();
        past.sort_unstable_by(|one, other| other.cmp(one));
        past.dedup();
        let mut later = (now, 0);
        for entry in &mut past {
            let gap = i128::from(later.0) - i128::from(entry.0);
            let cut = horizon
                .longest_gap
                .filter(|&longest| gap > longest)
                .map(|longest| longest + (gap - longest) % horizon.period);
            entry.1 = later.1 - cut.unwrap_or(gap);
            later = *entry;
        }
        Ruler { now, past }
    }

    fn distance(&self, tick: Tick) -> i128 {
        self.past
            .binary_search_by(|(own, _)| tick.cmp(own))
            .map_or(i128::from(tick) - i128::from(self.now), |at| self.past[at].1)
    }
}
