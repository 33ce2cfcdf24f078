//! A reasoner's saved state: facts of the language under canonical names, with nothing of the engine's tables.
//!
//! Its bytes are these types in the wire format of postcard. `docs/state-format.md` describes them, and states that
//! were saved with them must open for ever: a change to a field is a new version of that format.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::ir::Kept;
use crate::program::{Kind, Program, Relation, RelationId, Shown};
use crate::store::{Interner, Word};
use crate::value::{MAX_TICK, Tick, Value};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// The length of a tick in nanoseconds, and the zone.
    pub(super) clock: Option<(i128, String)>,
    /// The earliest and the latest tick that the program or its input has named.
    pub(super) named: Option<(Tick, Tick)>,
    /// The timeline's first tick, and the last that has been evaluated.
    pub(super) evaluated: Option<(Tick, Tick)>,
    pub(super) watermark: Option<Tick>,
    pub(super) has_answer: bool,
    /// Checksums of the rules, and of the program's own facts up to the watermark.
    pub(super) rules: u32,
    pub(super) timed_facts: u32,
    pub(super) dictionary: Vec<Entry>,
    pub(super) streams: BTreeMap<String, Stream>,
    /// Of memory, outputs and tables, as the next tick finds them.
    pub(super) contents: BTreeMap<String, Rows>,
    /// The facts without a tick that the program's text gives its tables.
    pub(super) written: BTreeMap<String, Rows>,
    pub(super) pasts: BTreeMap<String, Past>,
    pub(super) verdicts: BTreeMap<String, Verdict>,
    pub(super) shown: BTreeMap<String, Rows>,
    pub(super) chosen: BTreeMap<String, Rows>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stream {
    pub declaration: String,
    /// All facts after this tick are there. Of the others, those that `kept` describes.
    pub dropped_through: Option<Tick>,
    pub kept: Vec<Kept>,
    /// Each fact with its tick, and its position among all facts of that tick.
    pub rows: Rows,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Past {
    /// For how many ticks it is complete; `None` for all.
    pub back: Option<Tick>,
    /// Each fact with the first and the last tick of a maximal interval in which it held.
    pub rows: Rows,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// A checksum of the background that the formula reads.
    pub background: u32,
    pub rows: Rows,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    pub width: usize,
    pub count: usize,
    cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Cell {
    Null,
    Int(i64),
    Float(f64),
    /// A place in the dictionary.
    Entry(u32),
}

/// A compound names only entries before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Text(String),
    Compound(String, Vec<Cell>),
}

impl Snapshot {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a snapshot has only what postcard can write")
    }

    /// The error says what is wrong with the bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Snapshot, String> {
        match postcard::take_from_bytes::<Snapshot>(bytes) {
            Ok((snapshot, [])) => snapshot.check().map(|()| snapshot).map_err(String::from),
            Ok(_) => Err("it goes on after its end".into()),
            Err(_) => Err("it is not a snapshot of a reasoner".into()),
        }
    }

    /// The last tick that had been evaluated.
    pub fn reached(&self) -> Option<Tick> {
        self.evaluated.map(|(_, reached)| reached)
    }

    /// Has a program show an empty relation for each that it lacks of those with facts that were shown. The first tick after
    /// a restart then takes those back.
    pub fn show_what_is_gone(&self, program: &mut Program) {
        for (name, rows) in self.shown.iter().filter(|(_, rows)| rows.count > 0) {
            let name = name.rsplit_once('/').map_or(&name[..], |(name, _)| name);
            let is_it = |shown: &Shown| &*program[shown.relation].name == name && shown.columns.len() == rows.width;
            if !program.shown.iter().any(is_it) {
                let empty = Relation::new(name.into(), rows.width, Kind::Undefined, Default::default());
                let relation = RelationId(program.relations.len() as u32);
                program.shown.push(Shown { relation, columns: empty.columns.clone() });
                program.relations.push(empty);
            }
        }
    }

    /// What restoring relies on.
    fn check(&self) -> Result<(), &'static str> {
        let is_span = |(first, last): (Tick, Tick)| -MAX_TICK <= first && first <= last && last <= MAX_TICK;
        let is_tick = |tick: Tick| (-MAX_TICK..=MAX_TICK + 1).contains(&tick);
        let is_in_order = self.named.into_iter().chain(self.evaluated).all(is_span)
            && self.watermark.is_none_or(is_tick)
            && self.reached().is_none_or(|reached| Some(reached) < self.watermark);
        if !is_in_order {
            return Err("its timeline is out of order");
        }
        let entries = values_of(&self.dictionary).ok_or("a value is malformed")?.len();
        let is_cell = |cell: &Cell| match *cell {
            Cell::Null | Cell::Int(_) => true,
            Cell::Float(float) => Value::float(float).is_some(),
            Cell::Entry(entry) => (entry as usize) < entries,
        };
        let plain = [&self.contents, &self.written, &self.shown, &self.chosen].into_iter().flat_map(BTreeMap::values);
        let all = plain
            .chain(self.streams.values().map(|stream| &stream.rows))
            .chain(self.pasts.values().map(|past| &past.rows))
            .chain(self.verdicts.values().map(|verdict| &verdict.rows));
        for Rows { width, count, cells } in all {
            if width.checked_mul(*count) != Some(cells.len())
                || *count > cells.len().max(1)
                || !cells.iter().all(is_cell)
            {
                return Err("a list of facts is malformed");
            }
        }
        let first = self.evaluated.or(self.named).map_or(-MAX_TICK, |(first, _)| first);
        for Stream { rows, .. } in self.streams.values() {
            let arrivals = rows.last_two_ints().ok_or("a stream fact has no tick")?;
            let is_on_timeline = |&(tick, _): &(Tick, i64)| is_span((first, tick)) && Some(tick) <= self.watermark;
            if !arrivals.is_sorted() || !arrivals.iter().all(is_on_timeline) {
                return Err("the facts of a stream are out of order");
            }
        }
        for Past { rows, back } in self.pasts.values() {
            let is_past = |(from, to): (Tick, Tick)| first <= from && from <= to && Some(to) <= self.reached();
            if back.is_some_and(|back| back < 0)
                || !rows.last_two_ints().is_some_and(|all| all.into_iter().all(is_past))
            {
                return Err("an interval is not in the past");
            }
        }
        Ok(())
    }
}

impl Rows {
    pub fn last_two_ints(&self) -> Option<Vec<(i64, i64)>> {
        let pair =
            |row: &[Cell]| if let [.., Cell::Int(one), Cell::Int(other)] = *row { Some((one, other)) } else { None };
        (self.width >= 2).then(|| self.cells.chunks_exact(self.width).map(pair).collect())?
    }
}

fn value_of(cell: Cell, entries: &[Value]) -> Option<Value> {
    match cell {
        Cell::Null => Some(Value::Null),
        Cell::Int(int) => Some(Value::Int(int)),
        Cell::Float(float) => Value::float(float),
        Cell::Entry(entry) => entries.get(entry as usize).cloned(),
    }
}

fn values_of(dictionary: &[Entry]) -> Option<Vec<Value>> {
    let mut values = Vec::with_capacity(dictionary.len());
    for entry in dictionary {
        values.push(match entry {
            Entry::Text(text) => text.as_str().into(),
            Entry::Compound(name, cells) => {
                let arguments = cells.iter().map(|&cell| value_of(cell, &values)).collect::<Option<_>>()?;
                Value::compound(name.as_str().into(), arguments).ok()?
            }
        });
    }
    Some(values)
}

/// Turns an engine's words into cells.
pub struct Encoder<'a> {
    interner: &'a Interner,
    pub dictionary: Vec<Entry>,
    known: HashMap<Word, Cell>,
    /// The values inside compounds.
    parts: HashMap<Value, Cell>,
}

impl<'a> Encoder<'a> {
    pub fn new(interner: &'a Interner) -> Encoder<'a> {
        Encoder { interner, dictionary: Vec::new(), known: HashMap::new(), parts: HashMap::new() }
    }

    pub fn rows<R: AsRef<[Word]>>(&mut self, width: usize, rows: impl IntoIterator<Item = R>) -> Rows {
        let mut encoded = Rows { width, ..Rows::default() };
        for row in rows {
            encoded.cells.extend(row.as_ref().iter().map(|&word| self.word(word)));
            encoded.count += 1;
        }
        encoded
    }

    #[inline]
    fn word(&mut self, word: Word) -> Cell {
        if let Some(cell) = word.as_int().map(Cell::Int).or(word.as_float().map(Cell::Float)) {
            return cell;
        }
        if let Some(&cell) = self.known.get(&word) {
            return cell;
        }
        let cell = self.value(&self.interner.value(word));
        self.known.insert(word, cell);
        cell
    }

    fn value(&mut self, value: &Value) -> Cell {
        let entry = match value {
            Value::Null => return Cell::Null,
            Value::Int(int) => return Cell::Int(*int),
            Value::Float(float) => return Cell::Float(*float),
            Value::Text(text) => Entry::Text(text.to_string()),
            Value::Compound(compound) => Entry::Compound(
                compound.name().into(),
                compound.arguments().iter().map(|part| self.part(part)).collect(),
            ),
        };
        self.dictionary.push(entry);
        Cell::Entry(self.dictionary.len() as u32 - 1)
    }

    fn part(&mut self, value: &Value) -> Cell {
        if let Some(&cell) = self.parts.get(value) {
            return cell;
        }
        let cell = self.value(value);
        self.parts.insert(value.clone(), cell);
        cell
    }
}

/// Turns the cells of a snapshot into an engine's words.
pub struct Decoder {
    entries: Vec<Word>,
}

impl Decoder {
    pub fn new(snapshot: &Snapshot, interner: &mut Interner) -> Decoder {
        let values = values_of(&snapshot.dictionary).expect("a snapshot is checked when it is read");
        Decoder { entries: values.iter().map(|value| interner.word(value)).collect() }
    }

    /// The rows, one after the other.
    pub fn words(&self, rows: &Rows, interner: &mut Interner) -> Vec<Word> {
        let word = |cell: &Cell| match *cell {
            Cell::Null => Word::NULL,
            Cell::Int(int) => interner.int(int),
            Cell::Float(float) => interner.word(&Value::Float(float + 0.0)),
            Cell::Entry(entry) => self.entries[entry as usize],
        };
        rows.cells.iter().map(word).collect()
    }
}
