//! Rows on their way to a reasoner.
//!
//! Only the reasoner's thread can turn text into words, so a block carries text as bytes, already hashed.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use crate::machine::with_wide_registers;
use crate::program::RelationId;
use crate::store::{Interner, prefetch, prefetch_for_writing, with_arity};
pub use crate::store::{ShortText, Word};
pub use crate::value::BACKGROUND;
use crate::value::{Tick, Value};

/// How many texts ahead of the one that is interned the interner's memory is fetched.
const AHEAD: usize = 12;
/// How far ahead the memory of a block is fetched. Another core has had it last.
const FAR_AHEAD: usize = 96;

/// One column of some rows, while they are converted.
pub type Column = [Word; COLUMN_ROWS];
/// A bit for each of those rows.
pub type RowMask = u64;
pub const COLUMN_ROWS: usize = RowMask::BITS as usize;

/// A cell whose value needs the interner has a placeholder with an index: of a short text, or from here on of another value.
const FIRST_OTHER: usize = 1 << 31;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
struct Short {
    text: ShortText,
    hash: u32,
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
enum Other {
    Text { start: u32, end: u32, hash: u32 },
    Value(u32),
}

/// A cell, without copying its text.
pub enum View<'a> {
    Int(i64),
    /// In UTF-8.
    Text(&'a [u8]),
    Other(Cow<'a, Value>),
}

/// What the rows of a run share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Label {
    pub tick: Tick,
    /// The place of the input on the command line, which orders the rows of a tick.
    pub lane: u32,
    /// `None` for a row that only moves the clock.
    pub relation: Option<RelationId>,
}

/// Rows that follow each other and have one label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Run {
    pub label: Label,
    /// Of the first row.
    pub line: u64,
    pub rows: usize,
    pub arity: usize,
    start: usize,
}

/// An input fact and where it stands.
#[derive(Clone, Debug)]
pub struct Arrival {
    /// `None` for a time alone, or a fact that is skipped.
    pub relation: Option<RelationId>,
    /// `None` for a fact of an `input`.
    pub tick: Option<Tick>,
    pub values: Vec<Value>,
    pub file: Arc<str>,
    pub line: u64,
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Block {
    pub runs: Vec<Run>,
    cells: Vec<Word>,
    shorts: Vec<Short>,
    others: Vec<Other>,
    /// The texts that are not short.
    text: Vec<u8>,
    #[serde(with = "crate::value::wire")]
    values: Vec<Value>,
    /// Gives each row a run of its own, and with that its line.
    pub keeps_lines: bool,
}

impl Block {
    pub fn clear(&mut self) {
        self.runs.clear();
        self.cells.clear();
        self.shorts.clear();
        self.others.clear();
        self.text.clear();
        self.values.clear();
    }

    /// An empty block that can take a little more than this one has, without growing step by step.
    pub fn empty_like(&self) -> Block {
        fn room<T>(items: &[T]) -> Vec<T> {
            Vec::with_capacity(items.len() + items.len() / 8)
        }
        Block { runs: room(&self.runs), cells: room(&self.cells), shorts: room(&self.shorts), ..Block::default() }
    }

    /// What its cells and texts take.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.cells[..]) + size_of_val(&self.shorts[..]) + self.text.len()
    }

    /// Where the next row starts.
    #[inline]
    pub fn next_row(&self) -> usize {
        self.cells.len()
    }

    #[inline(always)]
    pub fn push_int(&mut self, int: i64) {
        match Word::from_int(int) {
            Some(word) => self.cells.push(word),
            None => self.push_value(&Value::Int(int)),
        }
    }

    #[inline]
    pub fn push_text(&mut self, text: &str) {
        let word = self.text_word(text, 0..text.len());
        self.cells.push(word);
    }

    /// The placeholder for a part of `text`, to be put in a cell.
    #[inline(always)]
    pub fn text_word(&mut self, text: &str, part: Range<usize>) -> Word {
        match ShortText::of_first(&text.as_bytes()[part.start..], part.end - part.start) {
            Some(text) => self.short_word(Short { text, hash: text.hash() }),
            None => self.long_text_word(text[part.clone()].as_bytes(), Interner::hash_text(&text[part])),
        }
    }

    /// Fills some cells with placeholders, for the text that `text` gives for the position of each.
    #[inline(always)]
    pub fn short_text_words(&mut self, cells: &mut [Word], text: impl FnMut(usize) -> ShortText) {
        let first = self.shorts.len();
        prefetch_room(&self.shorts, cells.len());
        self.shorts.extend((0..cells.len()).map(text).map(|text| Short { text, hash: text.hash() }));
        for (cell, index) in cells.iter_mut().zip(first..) {
            *cell = Word::placeholder(index);
        }
    }

    fn long_text_word(&mut self, text: &[u8], hash: u32) -> Word {
        let start = self.text.len() as u32;
        self.text.extend_from_slice(text);
        self.other_word(Other::Text { start, end: self.text.len() as u32, hash })
    }

    #[inline(always)]
    fn short_word(&mut self, short: Short) -> Word {
        let index = self.shorts.len();
        prefetch_for_writing(&self.shorts, index + FAR_AHEAD);
        self.shorts.push(short);
        Word::placeholder(index)
    }

    fn other_word(&mut self, other: Other) -> Word {
        self.others.push(other);
        Word::placeholder(FIRST_OTHER + self.others.len() - 1)
    }

    /// The float must be finite.
    #[inline(always)]
    pub fn push_float(&mut self, float: f64) {
        match Word::from_float(float) {
            Some(word) => self.cells.push(word),
            None => self.push_value(&Value::Float(float)),
        }
    }

    #[inline(always)]
    pub fn push_null(&mut self) {
        self.cells.push(Word::NULL);
    }

    #[inline(always)]
    pub fn push_word(&mut self, word: Word) {
        self.cells.push(word);
    }

    /// Adds the cells of some rows, one row after the other, and returns the first. Not all need become part of a run.
    pub fn push_columns(&mut self, columns: &[Column], rows: RowMask) -> usize {
        let (start, count, arity) = (self.cells.len(), rows.count_ones() as usize, columns.len());
        prefetch_room(&self.cells, count * arity);
        with_wide_registers(
            #[inline(always)]
            || {
                self.cells.resize(start + count * arity, Word::small(0));
                with_arity!(arity, self.transpose(columns, rows, start))
            },
        );
        start
    }

    #[inline(always)]
    fn transpose(&mut self, columns: &[Column], mut rows: RowMask, start: usize, arity: usize) {
        let copy = |cells: &mut [Word], row: usize| {
            for (cell, column) in cells.iter_mut().zip(&columns[..arity]) {
                *cell = column[row];
            }
        };
        let own_rows = self.cells[start..].chunks_exact_mut(arity.max(1));
        if rows == RowMask::MAX {
            return own_rows.zip(0..COLUMN_ROWS).for_each(|(cells, row)| copy(cells, row));
        }
        for cells in own_rows {
            copy(cells, rows.trailing_zeros() as usize % COLUMN_ROWS);
            rows &= rows.wrapping_sub(1);
        }
    }

    #[inline(always)]
    pub fn set(&mut self, cell: usize, word: Word) {
        self.cells[cell] = word;
    }

    pub fn push_value(&mut self, value: &Value) {
        if let Some(word) = Word::from_value(value) {
            self.cells.push(word);
        } else if let Value::Text(text) = value {
            self.push_text(text);
        } else {
            let word = self.value_word(value.clone());
            self.cells.push(word);
        }
    }

    fn value_word(&mut self, value: Value) -> Word {
        self.values.push(value);
        self.other_word(Other::Value(self.values.len() as u32 - 1))
    }

    /// Pushes a word of an engine.
    #[inline]
    pub fn push_interned(&mut self, word: Word, interner: &Interner) {
        match word.as_placeholder() {
            None => self.cells.push(word),
            Some(_) => self.push_value(&interner.value(word)),
        }
    }

    pub fn push_row(&mut self, label: Label, values: &[Value]) {
        let start = self.next_row();
        for value in values {
            self.push_value(value);
        }
        self.end_row(start, label, 0);
    }

    /// Makes a row of the cells pushed since `start`.
    #[inline(always)]
    pub fn end_row(&mut self, start: usize, label: Label, line: u64) {
        self.end_rows_at(start, self.cells.len() - start, 1, label, line);
    }

    #[inline(always)]
    pub fn end_rows_at(&mut self, start: usize, arity: usize, rows: usize, label: Label, line: u64) {
        self.end_run(Run { label, line, rows, arity, start });
    }

    /// Makes so many rows of the cells pushed since `start`.
    #[inline]
    pub fn end_rows(&mut self, start: usize, rows: usize, label: Label, line: u64) {
        if let Some(arity) = (self.cells.len() - start).checked_div(rows) {
            self.end_run(Run { label, line, rows, arity, start });
        }
    }

    #[inline(always)]
    fn end_run(&mut self, run: Run) {
        let adjoins = |last: &Run| run.arity == 0 || last.start + last.rows * last.arity == run.start;
        match self.runs.last_mut() {
            Some(last) if last.label == run.label && adjoins(last) && !self.keeps_lines => last.rows += run.rows,
            _ => self.runs.push(run),
        }
    }

    /// Takes back the cells pushed since `start`.
    pub fn drop_row(&mut self, start: usize) {
        self.cells.truncate(start);
    }

    #[inline(always)]
    fn cells_of(&self, run: &Run) -> &[Word] {
        &self.cells[run.start..][..run.rows * run.arity]
    }

    /// A block of some of its runs, and of nothing else.
    pub fn copy_of(&self, runs: &[Run]) -> Block {
        let mut copy = Block { keeps_lines: self.keeps_lines, ..Block::default() };
        copy.runs.reserve_exact(runs.len());
        copy.cells.reserve_exact(runs.iter().map(|run| run.rows * run.arity).sum());
        for run in runs {
            copy.append(self, run);
        }
        copy
    }

    /// Adds a run of `other`.
    #[inline]
    pub fn append(&mut self, other: &Block, run: &Run) {
        self.append_as(other, run, run.label);
    }

    #[inline]
    pub fn append_as(&mut self, other: &Block, run: &Run, label: Label) {
        let start = self.cells.len();
        self.cells.extend_from_slice(other.cells_of(run));
        if other.has_placeholders() {
            for (at, &cell) in (start..).zip(other.cells_of(run)) {
                self.adopt(other, at, cell);
            }
        }
        self.end_run(Run { start, label, ..*run });
    }

    /// Adds each row of a run to one of some blocks, by the value in a column. Equal values choose alike in any process.
    pub fn deal(&self, run: &Run, column: usize, label: Label, blocks: &mut [Block]) {
        let starts: SmallVec<[usize; 8]> = blocks.iter().map(Block::next_row).collect();
        with_arity!(run.arity, self.deal_cells(self.cells_of(run), column, blocks));
        for (block, start) in blocks.iter_mut().zip(starts) {
            block.end_rows(start, (block.cells.len() - start) / run.arity, label, 0);
        }
    }

    #[inline(always)]
    fn deal_cells(&self, cells: &[Word], column: usize, blocks: &mut [Block], arity: usize) {
        for row in cells.chunks_exact(arity) {
            prefetch(row, FAR_AHEAD);
            let hash = match row[column].as_placeholder() {
                None => row[column].bits(),
                Some(index @ ..FIRST_OTHER) => self.shorts[index].hash.into(),
                Some(index) => match self.others[index - FIRST_OTHER] {
                    Other::Text { hash, .. } => hash.into(),
                    Other::Value(index) => FixedState::default().hash_one(&self.values[index as usize]),
                },
            };
            // The tables of a worker must not find that all their keys agree in some bits of their own hashes.
            let mixed = (hash ^ hash >> 29).wrapping_mul(0xD6E8_FEB8_6659_FD93);
            let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32;
            let owner = &mut blocks[((mixed * blocks.len() as u64) >> 32) as usize];
            let start = owner.cells.len();
            prefetch_for_writing(&owner.cells, start + FAR_AHEAD);
            owner.cells.extend_from_slice(row);
            for (at, &cell) in (start..).zip(row) {
                owner.adopt(self, at, cell);
            }
        }
    }

    /// If the `cell` of `source` that was copied to position `at` is a placeholder, replaces it by one of this block.
    #[inline(always)]
    fn adopt(&mut self, source: &Block, at: usize, cell: Word) {
        match cell.as_placeholder() {
            None => {}
            Some(index @ ..FIRST_OTHER) => {
                self.cells[at] = Word::placeholder(self.shorts.len());
                prefetch(&source.shorts, index + FAR_AHEAD);
                prefetch_for_writing(&self.shorts, self.shorts.len() + FAR_AHEAD);
                self.shorts.extend_from_slice(&source.shorts[index..=index]);
            }
            Some(index) => self.cells[at] = self.adopt_other(source, source.others[index - FIRST_OTHER]),
        }
    }

    #[inline(never)]
    fn adopt_other(&mut self, source: &Block, other: Other) -> Word {
        match other {
            Other::Text { start, end, hash } => self.long_text_word(&source.text[start as usize..end as usize], hash),
            Other::Value(index) => self.value_word(source.values[index as usize].clone()),
        }
    }

    #[inline(always)]
    fn has_placeholders(&self) -> bool {
        !self.shorts.is_empty() || !self.others.is_empty()
    }

    /// The rows of `run`, one after the other. They may be put in `buffer`.
    #[inline(always)]
    pub fn words<'a>(&'a self, run: &Run, interner: &mut Interner, buffer: &'a mut Vec<Word>) -> &'a [Word] {
        let cells = self.cells_of(run);
        if !self.has_placeholders() {
            return cells;
        }
        if buffer.len() < cells.len() {
            buffer.resize(cells.len(), Word::NULL);
        }
        let prefetches = interner.is_large();
        for (word, &cell) in buffer.iter_mut().zip(cells) {
            *word = match cell.as_placeholder() {
                Some(index) => self.intern(index, interner, prefetches),
                None => cell,
            };
        }
        &buffer[..cells.len()]
    }

    #[inline(always)]
    fn intern(&self, index: usize, interner: &mut Interner, prefetches: bool) -> Word {
        if let Some(Short { text, hash }) = self.shorts.get(index) {
            prefetch(&self.shorts, index + FAR_AHEAD);
            if prefetches && let Some(later) = self.shorts.get(index + AHEAD) {
                interner.prefetch_short(later.hash);
            }
            return interner.short_text(text, *hash);
        }
        match self.others[index - FIRST_OTHER] {
            Other::Text { start, end, hash } => interner.hashed_text(&self.text[start as usize..end as usize], hash),
            Other::Value(index) => interner.word(&self.values[index as usize]),
        }
    }

    /// The cells of `run`, one row after the other.
    pub fn views(&self, run: &Run) -> impl Iterator<Item = View<'_>> {
        self.cells_of(run).iter().map(|&word| self.view(word))
    }

    #[inline(always)]
    pub fn cell(&self, cell: usize) -> Word {
        self.cells[cell]
    }

    /// What a word or a placeholder of this block stands for.
    #[inline(always)]
    pub fn view(&self, word: Word) -> View<'_> {
        if let Some(int) = word.as_int() {
            return View::Int(int);
        }
        match word.as_placeholder() {
            None => View::Other(Cow::Owned(word.as_float().map_or(Value::Null, Value::Float))),
            Some(index @ ..FIRST_OTHER) => View::Text(self.shorts[index].text.as_bytes()),
            Some(index) => match self.others[index - FIRST_OTHER] {
                Other::Text { start, end, .. } => View::Text(&self.text[start as usize..end as usize]),
                Other::Value(index) => View::Other(Cow::Borrowed(&self.values[index as usize])),
            },
        }
    }

    pub fn values(&self, run: &Run) -> Vec<Value> {
        let value = |view| match view {
            View::Int(int) => Value::Int(int),
            View::Text(text) => str::from_utf8(text).expect("text is UTF-8").into(),
            View::Other(value) => value.into_owned(),
        };
        self.views(run).map(value).collect()
    }
}

/// For a list that grows by about `count` items at a time: fetches the memory of those that come a little later.
#[inline(always)]
fn prefetch_room<T>(items: &[T], count: usize) {
    for later in (0..count).step_by(64 / size_of::<T>()) {
        prefetch_for_writing(items, items.len() + FAR_AHEAD + later);
    }
}
