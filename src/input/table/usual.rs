//! The fast path through a table: lines that are each one whole row.
//!
//! It stops at a line that is not, or that has a problem, and leaves that to the parser. Delimited text is converted a
//! column at a time, for the rows of a [`Grid`], as far as its cells have short cuts.

use super::binding::Binding;
use super::grid::{Grid, MOST_ROWS, RowSet};
use super::header::{Format, Layout};
use super::record::{Form, Record, Span};
use super::shortcut::{self, Shortcut};
use super::terms::Row;
use crate::block::{Block, Label, Word};

/// The lines that a text starts with. The methods that take them return how many bytes and rows they were.
pub struct UsualLines<'a> {
    pub text: &'a str,
    pub line: u64,
    pub rows_before: u64,
    pub layout: &'a Layout,
    /// For the cells of one line.
    pub spans: &'a mut [Span],
    pub unseen_keys: &'a mut Vec<usize>,
    pub binding: &'a mut Binding,
    pub block: &'a mut Block,
}

/// The rows of a grid. The cells of the wanted ones stand in the block, one row after the other.
#[derive(Default)]
struct Converted {
    first_cell: usize,
    /// Those whose cells all had short cuts, and those that a reader wants.
    usual: RowSet,
    wanted: RowSet,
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
            wanted = MOST_ROWS.min(4 * taken);
        }
    }

    /// Returns how many of its rows it has taken.
    #[inline(never)]
    fn take_grid(&mut self, grid: &Grid, before: u64) -> usize {
        let is_columnar = self.binding.is_columnar() && grid.rows > 0;
        let mut converted = if is_columnar { self.convert(grid, before) } else { Converted::default() };
        let (bytes, marks, mut row) = (self.text.as_bytes(), self.binding.cells.marks, 0);
        loop {
            row = self.end_rows(grid, &converted, row, before);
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
    fn end_rows(&mut self, grid: &Grid, converted: &Converted, first: usize, before: u64) -> usize {
        let (binding, block, bytes) = (&mut *self.binding, &mut *self.block, self.text.as_bytes());
        let (time, site, arity, mut label) =
            (binding.time_cell(), binding.time_site, binding.columns.len(), binding.label);
        let (mut row, mut dropped, line) = (first, 0, self.line + before);
        while row < grid.rows && converted.usual >> row & 1 == 1 {
            // The rows that follow join this one as long as they are usual too, and have its time.
            let mut rows = if block.keeps_lines { 1 } else { (converted.usual >> row).trailing_ones() as usize };
            if let Some(column) = time {
                let Some(span) = grid.span(bytes, row, column) else { break };
                let Some(tick) = shortcut::tick(bytes, span, site, &mut binding.cells) else { break };
                label.tick = tick;
                let (most, written) = (rows, ShortCell::new(bytes, span));
                rows = 1;
                while let Some(written) = written.filter(|_| rows < most)
                    && grid.span(bytes, row + rows, column).is_some_and(|span| written.is_at(bytes, span))
                {
                    rows += 1;
                }
            }
            let (earlier, later) = (converted.wanted & !(RowSet::MAX << row), converted.wanted >> row);
            let wanted = (later & RowSet::MAX >> (MOST_ROWS - rows)).count_ones() as usize;
            // Both runs have the line of the first row. That is the one to name if they are late.
            if wanted > 0 {
                let start = converted.first_cell + earlier.count_ones() as usize * arity;
                block.end_rows_at(start, arity, wanted, label, line + row as u64);
            }
            if wanted < rows {
                block.end_rows_at(0, 0, rows - wanted, Label { relation: None, ..label }, line + row as u64);
                dropped += (rows - wanted) as u64;
            }
            row += rows;
        }
        binding.intake.rows += (row - first) as u64;
        binding.intake.dropped += dropped;
        row
    }

    /// Adds the cells of the wanted rows to the block. Text that no test reads is copied only for the wanted rows.
    fn convert(&mut self, grid: &Grid, before: u64) -> Converted {
        let (all, arity) = (RowSet::MAX >> (MOST_ROWS - grid.rows), self.binding.columns.len());
        let first_cell = self.block.add_cells(grid.rows * arity);
        let (binding, block) = (&*self.binding, &mut *self.block);
        let cells = Cells { text: self.text, grid, binding, first_cell, rows_before: self.rows_before + before };
        let waits = |column: usize| binding.demand.readers.is_some() && !binding.demand.tests(column);
        let mut usual = all & !cells.header_like(self.layout);
        for (index, column) in binding.columns.iter().enumerate() {
            let shortcut = match column.shortcut {
                Shortcut::Text(cell) if waits(index) => Shortcut::UnreadText(cell),
                shortcut => shortcut,
            };
            usual &= cells.convert(index, shortcut, all, block);
        }
        let wanted = binding.demand.wanted(block, first_cell, arity, usual);
        for (index, column) in binding.columns.iter().enumerate() {
            if binding.demand.unread.contains(&index) {
                for row in 0..grid.rows {
                    block.set(first_cell + row * arity + index, Word::NULL);
                }
            } else if matches!(column.shortcut, Shortcut::Text(_)) && waits(index) {
                cells.convert(index, column.shortcut, wanted, block);
            }
        }
        if wanted != all {
            block.retain_rows(first_cell, arity, wanted);
        }
        Converted { first_cell, usual, wanted }
    }
}

/// The cells of a grid, and where their values go.
struct Cells<'a> {
    text: &'a str,
    grid: &'a Grid,
    binding: &'a Binding,
    first_cell: usize,
    rows_before: u64,
}

impl Cells<'_> {
    /// The rows that may repeat the header. Where there is a time, they show by having none.
    fn header_like(&self, layout: &Layout) -> RowSet {
        let (None, Some(&column)) = (self.binding.time_cell(), self.binding.needed.first()) else { return 0 };
        let (bytes, name, mut found) = (self.text.as_bytes(), layout.names[column].as_bytes(), 0);
        for row in 0..self.grid.rows {
            if self.grid.span(bytes, row, column).is_none_or(|span| {
                let cell = &bytes[span.start..span.end];
                cell.last() == name.last() && cell.ends_with(name)
            }) {
                found |= 1 << row;
            }
        }
        found
    }

    /// Converts one column of some rows, and returns those for which the short cut has worked.
    #[inline(never)]
    fn convert(&self, column: usize, shortcut: Shortcut, rows: RowSet, block: &mut Block) -> RowSet {
        // Each arm gets a loop of its own, in which the kind of short cut is a constant.
        match shortcut {
            Shortcut::Int(cell) => self.each(column, Shortcut::Int(cell), rows, block),
            Shortcut::Text(cell) => self.each(column, Shortcut::Text(cell), rows, block),
            Shortcut::UnreadText(cell) => self.each(column, Shortcut::UnreadText(cell), rows, block),
            other => self.each(column, other, rows, block),
        }
    }

    #[inline(always)]
    fn each(&self, column: usize, shortcut: Shortcut, rows: RowSet, block: &mut Block) -> RowSet {
        let (text, grid, arity, marks) = (self.text, self.grid, self.binding.columns.len(), self.binding.cells.marks);
        let (first_cell, mut left, mut done) = (self.first_cell + column, rows, rows);
        while left != 0 {
            let row = left.trailing_zeros() as usize;
            left &= left - 1;
            let number = self.rows_before + row as u64 + 1;
            match shortcut.word(
                text,
                #[inline(always)]
                |cell| grid.span(text.as_bytes(), row, cell),
                number,
                &marks,
                block,
            ) {
                Some(word) => block.set(first_cell + row * arity, word),
                None => done &= !(1 << row),
            }
        }
        done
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
