//! Converts the cells that the rows of a grid have in one column.

use super::columnar::{fill, first_rows};
use super::grid::Bounds;
use super::numbers::{Marks, eight_digits};
use super::shortcut::{Shortcut, is_surely_tight, is_tight};
use crate::block::{Block, COLUMN_ROWS, Column, RowMask, ShortText, Word};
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
                Shortcut::Text(_) if rows == first_rows(self.bounds.rows()) && self.are_all_short() => {
                    rows & self.short_texts(column, block)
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

    /// Whether each cell has a text that is not empty, and can be copied with one read.
    #[inline(always)]
    fn are_all_short(self) -> bool {
        let (rows, Bounds { starts, lengths, .. }) = (self.bounds.rows(), self.bounds);
        let longest = lengths[..rows].iter().fold(0, |longest, length| length.wrapping_sub(1).max(longest));
        (longest as usize) < ShortText::LONGEST && starts[rows - 1] as usize + ShortText::LONGEST < self.text.len()
    }

    /// Takes all cells, in a loop without a branch. Returns the rows in which that was right.
    #[inline(always)]
    fn short_texts(self, column: &mut Column, block: &mut Block) -> RowMask {
        let (rows, Bounds { starts, lengths, .. }) = (self.bounds.rows(), self.bounds);
        let (bytes, mut are_tight) = (self.text.as_bytes(), true);
        block.short_text_words(
            &mut column[..rows],
            #[inline(always)]
            |row| {
                let (start, length) = (starts[row] as usize, lengths[row] as usize % 16);
                let padded: &[u8; 16] = bytes[start..start + 16].first_chunk().expect("it is that long");
                are_tight &= is_surely_tight(padded[0], padded[length.wrapping_sub(1) % 16]);
                ShortText::of_first(padded, length).expect("it is short")
            },
        );
        if are_tight { RowMask::MAX } else { self.tight_rows() }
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
        let bytes = self.text.as_bytes();
        let Some(last) = bytes.len().checked_sub(8) else { return 0 };
        let load = |at: u32| {
            if at as usize > last {
                std::hint::cold_path();
                return 0;
            }
            u64::from_le_bytes(*bytes[at as usize..].first_chunk().expect("it is not past the last"))
        };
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
        let second_parts: [u32; COLUMN_ROWS] = std::array::from_fn(|row| starts[row] + lengths[row].saturating_sub(8));
        for row in 0..rows {
            loaded[row] = load(second_parts[row]);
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
    use crate::block::View;
    use crate::input::Quotes;

    /// Converts the first column of a table that has these cells there, and after which so many blanks follow.
    /// Returns how many rows the grid has, those that are converted, and their words.
    fn convert(cells: &[String], blanks: usize, shortcut: Shortcut, block: &mut Block) -> (usize, RowMask, Column) {
        let text = cells.iter().map(|cell| format!("{cell},7\n")).collect::<String>() + &" ".repeat(blanks);
        let mut grid = Grid::new(Dialect { separator: b',', quotes: Quotes::Double }, 2);
        let (mut bounds, mut column) = (Bounds::default(), [Word::NULL; COLUMN_ROWS]);
        grid.index(text.as_bytes(), 0, COLUMN_ROWS);
        grid.column(text.as_bytes(), 0, &mut bounds);
        let own = GridColumn { text: &text, bounds: &bounds, marks: Marks::default(), rows_before: 0 };
        (bounds.rows(), own.convert(shortcut, first_rows(bounds.rows()), &mut column, block), column)
    }

    #[test]
    fn a_column_has_the_texts_that_are_neither_padded_nor_null() {
        let mut random = fastrand::Rng::with_seed(4);
        let odd_cells = ["", " a", "a ", "NA", "NULL", "\\N", "Nordic", "aéa", "éa"];
        for _ in 0..2000 {
            let (longest, odd_rows) = (random.usize(1..20), random.usize(..3));
            let mut word = || (0..random.usize(1..=longest)).map(|_| random.lowercase()).collect();
            let mut cells: Vec<String> = (0..COLUMN_ROWS).map(|_| word()).collect();
            for _ in 0..odd_rows {
                cells[random.usize(..COLUMN_ROWS)] = random.choice(odd_cells).unwrap().to_owned();
            }
            let mut block = Block::default();
            let (indexed, converted, column) = convert(&cells, random.usize(..99), Shortcut::Text(0), &mut block);
            for (row, cell) in cells.iter().enumerate().take(indexed) {
                let is_plain = !["", " a", "a ", "NA", "NULL", "\\N", "éa"].contains(&cell.as_str());
                assert_eq!(converted >> row & 1 == 1, is_plain, "{cell}");
                assert!(!is_plain || matches!(block.view(column[row]), View::Text(text) if text == cell.as_bytes()));
            }
        }
    }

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
            let (_, converted, column) = convert(&cells, 99, Shortcut::Int(0), &mut Block::default());
            for (row, cell) in cells.iter().enumerate() {
                let expected =
                    cell.parse::<i64>().ok().filter(|int| (0..10i64.pow(16)).contains(int) && int.to_string() == *cell);
                assert_eq!((converted >> row & 1 == 1).then(|| column[row].tick()), expected, "{cell}");
            }
        }
    }
}
