//! Converts up to 64 rows a column at a time, whether they come from delimited text or from a typed table.

use super::binding::Binding;
use super::shortcut::Shortcut;
use crate::block::{Block, COLUMN_ROWS, Column, Label, RowMask, Word};

/// The first so many rows, of which there must be one at least.
pub fn first_rows(count: usize) -> RowMask {
    RowMask::MAX >> (COLUMN_ROWS - count)
}

/// Sets the cells of some rows, and returns those for which there is a word.
#[inline(always)]
pub fn fill(column: &mut Column, rows: RowMask, mut word: impl FnMut(usize) -> Option<Word>) -> RowMask {
    let (mut left, mut done) = (rows, rows);
    while left != 0 {
        let row = left.trailing_zeros() as usize;
        left &= left - 1;
        match word(row) {
            Some(word) => column[row] = word,
            None => done &= !(1 << row),
        }
    }
    done
}

/// Some rows. The cells of the wanted ones stand in the block, one row after the other.
#[derive(Default)]
pub struct Converted {
    first_cell: usize,
    /// Those whose cells all had short cuts, and those that a reader wants.
    pub usual: RowMask,
    wanted: RowMask,
}

impl Converted {
    /// `convert` fills a column for some rows, and returns those for which the short cut has worked. Text that no test
    /// reads is copied only for the wanted rows.
    pub fn new(
        binding: &Binding,
        rows: RowMask,
        columns: &mut Vec<Column>,
        block: &mut Block,
        mut convert: impl FnMut(Shortcut, RowMask, &mut Column, &mut Block) -> RowMask,
    ) -> Converted {
        columns.resize(binding.columns.len(), [Word::NULL; COLUMN_ROWS]);
        let waits = |position: usize| binding.demand.readers.is_some() && !binding.demand.tests(position);
        let mut usual = rows;
        for (position, column) in columns.iter_mut().enumerate() {
            let shortcut = match binding.columns[position].shortcut {
                Shortcut::Text(cell) if waits(position) => Shortcut::UnreadText(cell),
                shortcut => shortcut,
            };
            usual = convert(shortcut, usual, column, block);
        }
        let wanted = binding.demand.wanted(block, columns, usual);
        for (position, column) in columns.iter_mut().enumerate() {
            let shortcut = binding.columns[position].shortcut;
            if binding.demand.unread.contains(&position) {
                column.fill(Word::NULL);
            } else if matches!(shortcut, Shortcut::Text(_)) && waits(position) {
                convert(shortcut, wanted, column, block);
            }
        }
        Converted { first_cell: block.push_columns(columns, wanted), usual, wanted }
    }

    pub fn has_all(&self) -> bool {
        self.wanted == self.usual
    }

    /// How many rows from this one on are usual.
    #[inline(always)]
    pub fn usual_from(&self, row: usize) -> usize {
        self.usual.unbounded_shr(row as u32).trailing_ones() as usize
    }

    /// Makes facts of `count` usual rows from `first` on, which have one tick. `line` is that of the first.
    #[inline(always)]
    pub fn end_rows(
        &self,
        first: usize,
        count: usize,
        label: Label,
        line: u64,
        binding: &mut Binding,
        block: &mut Block,
    ) {
        let (earlier, own) = (self.wanted & !(RowMask::MAX << first), self.wanted >> first & first_rows(count));
        let (wanted, arity) = (own.count_ones() as usize, binding.columns.len());
        // Both runs have the line of the first row. That is the one to name if they are late.
        if wanted > 0 {
            block.end_rows_at(self.first_cell + earlier.count_ones() as usize * arity, arity, wanted, label, line);
        }
        if wanted < count {
            block.end_rows_at(0, 0, count - wanted, Label { relation: None, ..label }, line);
        }
        binding.intake.rows += count as u64;
        binding.intake.dropped += (count - wanted) as u64;
    }
}
