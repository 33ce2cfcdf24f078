//! Converts the cells that the rows of a grid have in one column.

use super::columnar::fill;
use super::grid::Bounds;
use super::numbers::{Marks, eight_digits};
use super::shortcut::{Shortcut, is_tight};
use crate::block::{Block, COLUMN_ROWS, Column, RowMask, Word};
use crate::machine::with_wide_registers;

#[derive(Clone, Copy)]
pub struct GridColumn<'a> {
    pub text: &'a str,
    pub bounds: &'a Bounds,
    pub marks: Marks,
    pub rows_before: u64,
}

impl GridColumn<'_> {
    /// Returns the rows for which the short cut has worked.
    #[inline(never)]
    pub fn convert(self, shortcut: Shortcut, rows: RowMask, column: &mut Column, block: &mut Block) -> RowMask {
        with_wide_registers(
            #[inline(always)]
            || match shortcut {
                Shortcut::Int(_) => rows & self.ints(column),
                Shortcut::UnreadText(_) => {
                    column.fill(Word::NULL);
                    rows & self.tight_rows()
                }
                // This gets a loop of its own, in which the kind of short cut is a constant.
                Shortcut::Text(cell) => self.each(Shortcut::Text(cell), rows, column, block),
                other => self.each(other, rows, column, block),
            },
        )
    }

    #[inline(always)]
    fn each(self, shortcut: Shortcut, rows: RowMask, column: &mut Column, block: &mut Block) -> RowMask {
        fill(
            column,
            rows,
            #[inline(always)]
            |row| {
                let (span, number) = (self.bounds.span(row), self.rows_before + row as u64 + 1);
                shortcut.word(self.text, |_| Some(span), number, &self.marks, block)
            },
        )
    }

    #[inline(always)]
    fn tight_rows(self) -> RowMask {
        let mut tight = RowMask::MAX;
        for row in 0..self.bounds.rows() {
            if !is_tight(self.text.as_bytes(), &self.bounds.span(row)) {
                std::hint::cold_path();
                tight &= !(1 << row);
            }
        }
        tight
    }

    /// What [`super::numbers::digits`] does for one cell, in loops without a branch, which take several cells at once.
    #[inline(always)]
    fn ints(self, column: &mut Column) -> RowMask {
        let (rows, Bounds { starts, lengths, .. }) = (self.bounds.rows(), self.bounds);
        let eight_bytes = |at: u32| self.text.as_bytes().get(at as usize..at as usize + 8);
        let load = |at: u32| eight_bytes(at).and_then(<[u8]>::first_chunk).map_or(0, |&it| u64::from_le_bytes(it));
        let (mut loaded, mut ints) = ([0; COLUMN_ROWS], 0);
        for row in 0..rows {
            loaded[row] = load(starts[row]);
        }
        // A number of over eight digits is read in two parts, of which the second has eight.
        for row in 0..rows {
            let length = u64::from(lengths[row]);
            let (int, are_digits) = eight_digits(loaded[row], length.wrapping_sub(1) % 8 + 1);
            let has_leading_zero = (length > 1) & (loaded[row] & 0xff == u64::from(b'0'));
            ints |= u64::from(are_digits & !has_leading_zero & (length.wrapping_sub(1) < 16)) << row;
            column[row] = Word::small(int.into());
        }
        if lengths[..rows].iter().fold(0, |longest, &length| length.max(longest)) <= 8 {
            return ints;
        }
        for row in 0..rows {
            loaded[row] = load(starts[row] + lengths[row].saturating_sub(8));
        }
        let mut spoilt = 0;
        for row in 0..rows {
            let ((low, are_digits), is_long) = (eight_digits(loaded[row], 8), lengths[row] > 8);
            let whole = i64::from(column[row].tick() as u32) * 100_000_000 + i64::from(low);
            spoilt |= u64::from(is_long & !are_digits) << row;
            column[row] = if is_long { Word::small(whole) } else { column[row] };
        }
        ints & !spoilt
    }
}

#[cfg(test)]
mod tests {
    use super::super::delimited::Dialect;
    use super::super::grid::Grid;
    use super::*;
    use crate::input::Quotes;

    #[test]
    fn a_column_has_the_ints_that_are_written_plainly() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let (longest, mut cells) = (random.usize(1..20), Vec::new());
            for _ in 0..COLUMN_ROWS {
                let mut cell: String = (0..random.usize(..=longest)).map(|_| random.digit(10)).collect();
                if random.usize(..8) == 0 {
                    cell.insert(random.usize(..=cell.len()), random.choice(['/', ':', '-', ' ', 'é']).unwrap());
                }
                cells.push(cell);
            }
            let text = cells.iter().map(|cell| format!("{cell},7\n")).collect::<String>() + &" ".repeat(99);
            let (mut grid, mut bounds) =
                (Grid::new(Dialect { separator: b',', quotes: Quotes::Double }, 2), Bounds::default());
            grid.index(text.as_bytes(), 0, COLUMN_ROWS);
            grid.column(text.as_bytes(), 0, &mut bounds);
            let (own, mut column) = (
                GridColumn { text: &text, bounds: &bounds, marks: Marks::default(), rows_before: 0 },
                [Word::NULL; COLUMN_ROWS],
            );
            let converted = own.convert(Shortcut::Int(0), RowMask::MAX, &mut column, &mut Block::default());
            for (row, cell) in cells.iter().enumerate() {
                let expected =
                    cell.parse::<i64>().ok().filter(|int| (0..10i64.pow(16)).contains(int) && int.to_string() == *cell);
                assert_eq!((converted >> row & 1 == 1).then(|| column[row].tick()), expected, "{cell}");
            }
        }
    }
}
