//! The fast path through a table: lines that are each one whole row.
//!
//! It stops at a line that is not, or that has a problem, and leaves that to the parser. Delimited text is converted a
//! column at a time, for the rows of a [`Grid`], as far as its cells have short cuts.

use super::binding::Binding;
use super::columnar::{Converted, fill, first_rows};
use super::grid::{Bounds, Grid};
use super::header::{Format, Layout};
use super::numbers::Marks;
use super::record::{Form, Record, Span};
use super::shortcut::{self, Shortcut};
use super::terms::Row;
use crate::block::{Block, COLUMN_ROWS, Column, RowMask};

/// The lines that a text starts with. The methods that take them return how many bytes and rows they were.
pub struct UsualLines<'a> {
    pub text: &'a str,
    pub line: u64,
    pub rows_before: u64,
    pub layout: &'a Layout,
    /// For the cells of one line.
    pub spans: &'a mut [Span],
    /// For those of a grid.
    pub columns: &'a mut Vec<Column>,
    pub unseen_keys: &'a mut Vec<usize>,
    pub binding: &'a mut Binding,
    pub block: &'a mut Block,
}

impl UsualLines<'_> {
    /// `split` finds the cells of the line at some position, and returns where the next starts.
    #[inline(never)]
    pub fn take_by_row(mut self, mut split: impl FnMut(&[u8], usize, &mut [Span]) -> Option<usize>) -> (usize, u64) {
        let (mut at, mut rows) = (0, 0);
        while let Some(next) = split(self.text.as_bytes(), at, self.spans)
            && self.take_row(at..next, rows)
        {
            (at, rows) = (next, rows + 1);
        }
        (at, rows)
    }

    /// Takes the row whose cells are in `spans`, and that has so many before it, if it can.
    #[inline(never)]
    fn take_row(&mut self, line: std::ops::Range<usize>, before: u64) -> bool {
        let (text, layout, record) = (self.text, self.layout, Record::new(self.text, self.spans));
        if layout.format != Format::Json
            && (record.is_blank() || layout.is_repeated_by(record, |cell, name| cell == name))
        {
            return false;
        }
        if !self.unseen_keys.is_empty() {
            self.unseen_keys.retain(|&key| !record.has(key));
        }
        let row = Row { record, number: self.rows_before + before + 1, names: &layout.names };
        match self.binding.wants(row, || &text[line]) {
            Ok(true) => self.binding.add(row, self.line + before, self.block).is_ok(),
            Ok(false) => true,
            Err(_) => false,
        }
    }

    pub fn take_by_column(mut self, grid: &mut Grid) -> (usize, u64) {
        // The grids start small, or frequent odd lines would each waste a large one.
        let (mut at, mut rows, mut wanted) = (0, 0, 2);
        loop {
            grid.index(self.text.as_bytes(), at, wanted);
            let taken = self.take_grid(grid, rows);
            (at, rows) = (grid.start_of(taken), rows + taken as u64);
            if taken == 0 || taken < grid.rows {
                return (at, rows);
            }
            wanted = COLUMN_ROWS.min(4 * taken);
        }
    }

    /// Returns how many of its rows it has taken.
    #[inline(never)]
    fn take_grid(&mut self, grid: &Grid, before: u64) -> usize {
        let (mut converted, mut times) = (Converted::default(), [[0; 2]; COLUMN_ROWS]);
        if self.binding.is_columnar() && grid.rows > 0 {
            converted = self.convert(grid, &mut times, before);
        }
        let (bytes, marks, mut row) = (self.text.as_bytes(), self.binding.cells.marks, 0);
        loop {
            row = self.end_rows(&converted, &times, row, before);
            let is_taken = row < grid.rows
                && grid.spans(bytes, row, self.spans).is_some()
                && self.take_row(grid.start_of(row)..grid.start_of(row + 1), before + row as u64);
            if !is_taken {
                return row;
            }
            // This row may have shown that the floats after it are not what they seemed.
            if self.binding.cells.marks != marks {
                converted.usual = 0;
            }
            row += 1;
        }
    }

    /// Makes rows of the converted cells from the `first` row on, and returns the next that needs more care.
    #[inline(never)]
    fn end_rows(&mut self, converted: &Converted, times: &Bounds, first: usize, before: u64) -> usize {
        let (binding, block, bytes) = (&mut *self.binding, &mut *self.block, self.text.as_bytes());
        let (has_time, mut row) = (binding.time_cell().is_some(), first);
        while let mut count @ 1.. = converted.usual_from(row) {
            let mut label = binding.label;
            if has_time {
                let span = span_of(times[row]);
                let Some(tick) = shortcut::tick(bytes, span, binding.time_site, &mut binding.cells) else { break };
                if tick >= binding.sifts_before && !converted.has_all() {
                    break;
                }
                label.tick = tick;
                // The rows that follow join this one as long as they have its time.
                let later = &times[row + 1..row + count];
                let alike = |time: ShortCell| later.iter().take_while(|&&at| time.is_at(bytes, span_of(at))).count();
                count = 1 + ShortCell::new(bytes, span).map_or(0, alike);
            }
            converted.end_rows(row, count, label, self.line + before + row as u64, binding, block);
            row += count;
        }
        row
    }

    /// Adds the cells of the wanted rows to the block, and finds their `times`.
    fn convert(&mut self, grid: &Grid, times: &mut Bounds, before: u64) -> Converted {
        let (text, binding, rows_before) = (self.text, &*self.binding, self.rows_before + before);
        let (mut bounds, mut rows) = ([[0; 2]; COLUMN_ROWS], first_rows(grid.rows));
        match (binding.time_cell(), binding.needed.first()) {
            (Some(cell), _) => rows &= !grid.column(text.as_bytes(), cell, times),
            // Where there is a time, the rows that repeat the header show by having none.
            (None, Some(&cell)) => {
                rows &= !grid.column(text.as_bytes(), cell, &mut bounds);
                rows &= !ending_with(self.layout.names[cell].as_bytes(), text.as_bytes(), &bounds[..grid.rows]);
            }
            (None, None) => {}
        }
        Converted::new(binding, rows, self.columns, self.block, |shortcut, rows, column, block| {
            let escaped = shortcut.cell().map_or(0, |cell| grid.column(text.as_bytes(), cell, &mut bounds));
            let cells = Cells { text, bounds: &bounds, marks: binding.cells.marks, rows_before };
            cells.convert(shortcut, rows & !escaped, column, block)
        })
    }
}

#[inline(always)]
fn span_of([start, end]: [u32; 2]) -> Span {
    Span { start: start as usize, end: end as usize, form: Form::Bare }
}

/// The rows whose cell ends with `name`.
fn ending_with(name: &[u8], bytes: &[u8], cells: &[[u32; 2]]) -> RowMask {
    let mut found = 0;
    for (row, &[start, end]) in cells.iter().enumerate() {
        let cell = &bytes[start as usize..end as usize];
        found |= u64::from(cell.last() == name.last() && cell.ends_with(name)) << row;
    }
    found
}

/// One column of a grid.
#[derive(Clone, Copy)]
struct Cells<'a> {
    text: &'a str,
    bounds: &'a Bounds,
    marks: Marks,
    rows_before: u64,
}

impl Cells<'_> {
    /// Returns the rows for which the short cut has worked.
    #[inline(never)]
    fn convert(self, shortcut: Shortcut, rows: RowMask, column: &mut Column, block: &mut Block) -> RowMask {
        // Each arm gets a loop of its own, in which the kind of short cut is a constant.
        match shortcut {
            Shortcut::Int(cell) => self.each(Shortcut::Int(cell), rows, column, block),
            Shortcut::Text(cell) => self.each(Shortcut::Text(cell), rows, column, block),
            Shortcut::UnreadText(cell) => self.each(Shortcut::UnreadText(cell), rows, column, block),
            other => self.each(other, rows, column, block),
        }
    }

    #[inline(always)]
    fn each(self, shortcut: Shortcut, rows: RowMask, column: &mut Column, block: &mut Block) -> RowMask {
        fill(
            column,
            rows,
            #[inline(always)]
            |row| {
                let (span, number) = (span_of(self.bounds[row]), self.rows_before + row as u64 + 1);
                shortcut.word(self.text, |_| Some(span), number, &self.marks, block)
            },
        )
    }
}

/// A cell of 1 to 16 bytes, in a form that is quick to compare.
#[derive(Clone, Copy)]
struct ShortCell {
    length: usize,
    /// With the bytes after it, and which bits are its own.
    padded: u128,
    mask: u128,
}

impl ShortCell {
    #[inline(always)]
    fn new(bytes: &[u8], Span { start, end, .. }: Span) -> Option<ShortCell> {
        let length = Some(end - start).filter(|length| (1..=16).contains(length))?;
        Some(ShortCell {
            length,
            padded: u128::from_le_bytes(*bytes[start..].first_chunk()?),
            mask: u128::MAX >> (128 - 8 * length),
        })
    }

    #[inline(always)]
    fn is_at(&self, bytes: &[u8], Span { start, end, .. }: Span) -> bool {
        let has_its_bytes = |padded: &[u8; 16]| (u128::from_le_bytes(*padded) ^ self.padded) & self.mask == 0;
        end - start == self.length && bytes[start..].first_chunk().is_some_and(has_its_bytes)
    }
}

#[inline(always)]
pub fn split_log(bytes: &[u8], start: usize, spans: &mut [Span]) -> Option<usize> {
    let line_end = start + memchr::memchr(b'\n', &bytes[start..])?;
    let end = bytes[start..line_end].iter().rposition(|&byte| byte != b'\r').map_or(start, |last| start + last + 1);
    spans[0] = Span { start, end, form: Form::Text };
    Some(line_end + 1)
}
