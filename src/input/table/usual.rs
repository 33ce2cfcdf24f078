//! The fast path through a table: lines that are each one whole row.
//!
//! It stops at a line that is not, or that has a problem, and leaves that to the parser. Delimited text is converted a
//! column at a time, for the rows of a [`Grid`], as far as its cells have short cuts.

use super::binding::Binding;
use super::columnar::{Converted, first_rows};
use super::grid::{Bounds, Grid};
use super::grid_column::GridColumn;
use super::header::{Format, Layout};
use super::record::{Form, Record, Span};
use super::shortcut;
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
        let (mut converted, mut times) = (Converted::default(), Bounds::default());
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
                let span = times.span(row);
                let Some(tick) = shortcut::tick(bytes, span, binding.time_site, &mut binding.cells) else { break };
                if tick >= binding.sifts_before && !converted.has_all() {
                    break;
                }
                label.tick = tick;
                // The rows that follow join this one as long as they have its time.
                count = 1 + count_alike(bytes, times, row, count - 1);
            }
            converted.end_rows(row, count, label, self.line + before + row as u64, binding, block);
            row += count;
        }
        row
    }

    /// Adds the cells of the wanted rows to the block, and finds their `times`.
    fn convert(&mut self, grid: &Grid, times: &mut Bounds, before: u64) -> Converted {
        let (text, binding, rows_before) = (self.text, &*self.binding, self.rows_before + before);
        let (mut bounds, mut rows) = (Bounds::default(), first_rows(grid.rows));
        match (binding.time_cell(), binding.needed.first()) {
            (Some(cell), _) => rows &= !grid.column(text.as_bytes(), cell, times),
            // Where there is a time, the rows that repeat the header show by having none.
            (None, Some(&cell)) => {
                rows &= !grid.column(text.as_bytes(), cell, &mut bounds);
                rows &= !ending_with(self.layout.names[cell].as_bytes(), text.as_bytes(), &bounds);
            }
            (None, None) => {}
        }
        Converted::new(binding, rows, self.columns, self.block, |shortcut, rows, column, block| {
            let escaped = shortcut.cell().map_or(0, |cell| grid.column(text.as_bytes(), cell, &mut bounds));
            let cells = GridColumn { text, bounds: &bounds, marks: binding.cells.marks, rows_before };
            cells.convert(shortcut, rows & !escaped, column, block)
        })
    }
}

/// The rows whose cell ends with `name`.
fn ending_with(name: &[u8], bytes: &[u8], cells: &Bounds) -> RowMask {
    let mut found = 0;
    for row in 0..cells.rows() {
        let Span { start, end, .. } = cells.span(row);
        let cell = &bytes[start..end];
        found |= u64::from(cell.last() == name.last() && cell.ends_with(name)) << row;
    }
    found
}

/// How many rows in a row, of the `most` after `first`, have the same cell as that. Only short cells are compared.
#[inline(always)]
fn count_alike(bytes: &[u8], cells: &Bounds, first: usize, most: usize) -> usize {
    let (length @ 1..=16, Some(last)) = (cells.lengths[first], bytes.len().checked_sub(16)) else { return 0 };
    let padded = |start: u32| {
        (start as usize <= last).then(|| u128::from_le_bytes(*bytes[start as usize..].first_chunk().expect("it fits")))
    };
    let Some(own) = padded(cells.starts[first]) else { return 0 };
    let (mask, later) = (u128::MAX >> (128 - 8 * length), first + 1..first + 1 + most);
    let later = cells.starts[later.clone()].iter().zip(&cells.lengths[later]);
    let count = |mask: u128| {
        let is_alike = |start: u32| padded(start).is_some_and(|it| (it ^ own) & mask == 0);
        later.take_while(|&(&start, &other)| other == length && is_alike(start)).count()
    };
    // With this mask, the loop reads one machine word.
    if length <= 8 { count(u128::from(mask as u64)) } else { count(mask) }
}

#[inline(always)]
pub fn split_log(bytes: &[u8], start: usize, spans: &mut [Span]) -> Option<usize> {
    let line_end = start + memchr::memchr(b'\n', &bytes[start..])?;
    let end = bytes[start..line_end].iter().rposition(|&byte| byte != b'\r').map_or(start, |last| start + last + 1);
    spans[0] = Span { start, end, form: Form::Text };
    Some(line_end + 1)
}
