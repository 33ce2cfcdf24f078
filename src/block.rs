//! Rows on their way to a reasoner.
//!
//! Only the reasoner's thread can turn text into words, so a block carries text as ranges of one string, already hashed.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::program::RelationId;
use crate::store::{Interner, Word};
use crate::value::{Tick, Value};

/// The tick of facts that hold at all times. It puts them before all others.
pub const BACKGROUND: Tick = Tick::MIN;

#[derive(Clone, Copy)]
enum Cell {
    Word(Word),
    Text { start: u32, end: u32, hash: u32 },
    Value(u32),
}

/// A cell, without copying its text.
pub enum View<'a> {
    Int(i64),
    Text(&'a str),
    Other(Cow<'a, Value>),
}

/// What the rows of a run share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub tick: Tick,
    /// The place of the input on the command line, which orders the rows of a tick.
    pub lane: u32,
    /// `None` for a row that only moves the clock.
    pub relation: Option<RelationId>,
}

/// Rows that follow each other and have one label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

#[derive(Default)]
pub struct Block {
    pub runs: Vec<Run>,
    cells: Vec<Cell>,
    text: String,
    values: Vec<Value>,
    /// Gives each row a run of its own, and with that its line.
    pub keeps_lines: bool,
}

impl Block {
    pub fn clear(&mut self) {
        self.runs.clear();
        self.cells.clear();
        self.text.clear();
        self.values.clear();
    }

    /// Where the next row starts.
    #[inline]
    pub fn next_row(&self) -> usize {
        self.cells.len()
    }

    #[inline(always)]
    pub fn push_int(&mut self, int: i64) {
        match Word::from_int(int) {
            Some(word) => self.cells.push(Cell::Word(word)),
            None => self.push_value(&Value::Int(int)),
        }
    }

    #[inline]
    pub fn push_text(&mut self, text: &str) {
        self.push_hashed(text, Interner::hash_text(text));
    }

    /// Like [`Block::push_text`] for a part of `text`. Copying a fixed length and cutting it back spares a call.
    #[inline(always)]
    pub fn push_part(&mut self, text: &str, part: Range<usize>) {
        const SHORT: usize = 16;
        let (cell, start) = (&text[part.clone()], self.text.len());
        match text.get(part.start..part.start + SHORT) {
            Some(padded) if cell.len() <= SHORT => {
                self.text.push_str(padded);
                self.text.truncate(start + cell.len());
            }
            _ => self.text.push_str(cell),
        }
        self.cells.push(Cell::Text {
            start: start as u32,
            end: self.text.len() as u32,
            hash: Interner::hash_text(cell),
        });
    }

    /// The float must be finite.
    #[inline(always)]
    pub fn push_float(&mut self, float: f64) {
        match Word::from_float(float) {
            Some(word) => self.cells.push(Cell::Word(word)),
            None => self.push_value(&Value::Float(float)),
        }
    }

    #[inline]
    fn push_hashed(&mut self, text: &str, hash: u32) {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        self.cells.push(Cell::Text { start, end: self.text.len() as u32, hash });
    }

    #[inline(always)]
    pub fn push_null(&mut self) {
        self.cells.push(Cell::Word(Word::NULL));
    }

    #[inline(always)]
    pub fn set_null(&mut self, cell: usize) {
        self.cells[cell] = Cell::Word(Word::NULL);
    }

    pub fn push_value(&mut self, value: &Value) {
        if let Some(word) = Word::from_value(value) {
            self.cells.push(Cell::Word(word));
        } else if let Value::Text(text) = value {
            self.push_text(text);
        } else {
            self.cells.push(Cell::Value(self.values.len() as u32));
            self.values.push(value.clone());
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
    #[inline]
    pub fn end_row(&mut self, start: usize, label: Label, line: u64) {
        self.end_rows(start, 1, label, line);
    }

    /// Makes so many rows of the cells pushed since `start`.
    #[inline]
    pub fn end_rows(&mut self, start: usize, rows: usize, label: Label, line: u64) {
        match self.runs.last_mut() {
            _ if rows == 0 => {}
            Some(run) if run.label == label && !self.keeps_lines => run.rows += rows,
            _ => self.runs.push(Run { label, line, rows, arity: (self.cells.len() - start) / rows, start }),
        }
    }

    /// Takes back the cells pushed since `start`.
    pub fn drop_row(&mut self, start: usize) {
        self.cells.truncate(start);
    }

    fn cells_of(&self, run: &Run) -> &[Cell] {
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
        let start = self.cells.len();
        for &cell in other.cells_of(run) {
            match cell {
                Cell::Word(_) => self.cells.push(cell),
                Cell::Text { start, end, hash } => self.push_hashed(&other.text[start as usize..end as usize], hash),
                Cell::Value(index) => self.push_value(&other.values[index as usize]),
            }
        }
        self.end_rows(start, run.rows, run.label, run.line);
    }

    /// Replaces `words` by the rows of `run`, one after the other.
    pub fn words(&self, run: &Run, interner: &mut Interner, words: &mut Vec<Word>) {
        words.clear();
        if interner.is_large() {
            let hashes = self
                .cells_of(run)
                .iter()
                .filter_map(|cell| if let Cell::Text { hash, .. } = cell { Some(*hash) } else { None });
            hashes.for_each(|hash| interner.prefetch_text(hash));
        }
        words.extend(self.cells_of(run).iter().map(|&cell| match cell {
            Cell::Word(word) => word,
            Cell::Text { start, end, hash } => interner.hashed_text(&self.text[start as usize..end as usize], hash),
            Cell::Value(index) => interner.word(&self.values[index as usize]),
        }));
    }

    /// The cells of `run`, one row after the other.
    pub fn views(&self, run: &Run) -> impl Iterator<Item = View<'_>> {
        (run.start..run.start + run.rows * run.arity).map(|cell| self.view(cell))
    }

    #[inline(always)]
    pub fn view(&self, cell: usize) -> View<'_> {
        match self.cells[cell] {
            Cell::Word(word) => match word.as_int() {
                Some(int) => View::Int(int),
                None => View::Other(Cow::Owned(word.as_float().map_or(Value::Null, Value::Float))),
            },
            Cell::Text { start, end, .. } => View::Text(&self.text[start as usize..end as usize]),
            Cell::Value(index) => View::Other(Cow::Borrowed(&self.values[index as usize])),
        }
    }

    pub fn values(&self, run: &Run) -> Vec<Value> {
        let value = |view| match view {
            View::Int(int) => Value::Int(int),
            View::Text(text) => text.into(),
            View::Other(value) => value.into_owned(),
        };
        self.views(run).map(value).collect()
    }
}
