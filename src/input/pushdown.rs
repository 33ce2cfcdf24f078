//! Selection and projection pushdown: what a program will never look at is dropped where it is parsed.
//!
//! It changes no error and no note, and a dropped row still moves the clock.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::block::{Block, Column, RowMask, View, Word};
use crate::machine::with_wide_registers;
use crate::program::RelationId;
use crate::value::{Comparison, Value};

/// A relation that is not listed gets all its rows and columns.
#[derive(Clone, Debug, Default)]
pub struct Pushdown {
    pub relations: BTreeMap<RelationId, Demand>,
}

/// What the readers of one relation want of it.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// The columns that nobody reads. They are null in every row, so rows that differ only there become equal.
    pub unread: Vec<usize>,
    /// The tests of each reader. A row is kept if it passes all tests of some reader; `None` keeps every row.
    pub readers: Option<Vec<Vec<Test>>>,
}

/// `column comparison constant`, as a rule would judge it.
#[derive(Clone, Debug)]
pub struct Test {
    pub column: usize,
    pub comparison: Comparison,
    pub constant: Value,
}

impl Pushdown {
    pub(super) fn demand(&self, relation: RelationId) -> Demand {
        self.relations.get(&relation).cloned().unwrap_or_default()
    }
}

impl Demand {
    /// Whether the value of a column is needed, if only for a test.
    pub(super) fn needs(&self, column: usize) -> bool {
        !self.unread.contains(&column) || self.tests(column)
    }

    pub(super) fn tests(&self, column: usize) -> bool {
        self.readers.iter().flatten().flatten().any(|test| test.column == column)
    }

    /// Those of some `rows` that a reader wants.
    pub(super) fn wanted(&self, block: &Block, columns: &[Column], rows: RowMask) -> RowMask {
        let Some(readers) = &self.readers else { return rows };
        let mut wanted = 0;
        for tests in readers {
            let mut passing = rows & !wanted;
            for test in tests {
                passing = with_wide_registers(
                    #[inline(always)]
                    || test.passing(block, &columns[test.column], passing),
                );
            }
            wanted |= passing;
        }
        wanted
    }

    /// Applies the demand to the cells pushed since `start`. Returns whether they are still there.
    #[inline(always)]
    pub(super) fn apply(&self, block: &mut Block, start: usize) -> bool {
        if let Some(readers) = &self.readers
            && !readers
                .iter()
                .any(|tests| tests.iter().all(|test| test.holds(block.view(block.cell(start + test.column)))))
        {
            block.drop_row(start);
            return false;
        }
        for column in &self.unread {
            block.set(start + column, Word::NULL);
        }
        true
    }
}

impl Test {
    /// Those of some `rows` that pass. The loops have no branch on the outcome, which would be mispredicted.
    #[inline(always)]
    fn passing(&self, block: &Block, column: &Column, rows: RowMask) -> RowMask {
        let (mut passing, mut left) = (0, rows);
        if let Value::Int(constant) = self.constant {
            let (mut less, mut equal, mut ints) = (0, 0, 0);
            for (row, word) in column[..(RowMask::BITS - rows.leading_zeros()) as usize].iter().enumerate() {
                // Where the word is no int, these two bits are not looked at.
                less |= u64::from(word.tick() < constant) << row;
                equal |= u64::from(word.tick() == constant) << row;
                ints |= u64::from(word.as_int().is_some()) << row;
            }
            for (order, ordered) in
                [(Ordering::Less, less), (Ordering::Equal, equal), (Ordering::Greater, !(less | equal))]
            {
                if self.comparison.accepts(order) {
                    passing |= ordered & ints & rows;
                }
            }
            left &= !ints;
        }
        while left != 0 {
            let row = left.trailing_zeros() as usize;
            left &= left - 1;
            passing |= u64::from(self.holds(block.view(column[row]))) << row;
        }
        passing
    }

    #[inline(always)]
    fn holds(&self, cell: View<'_>) -> bool {
        match (cell, &self.constant) {
            (View::Int(int), Value::Int(constant)) => self.comparison.accepts(int.cmp(constant)),
            (View::Text(text), Value::Text(constant)) => self.comparison.accepts(text.cmp(constant.as_bytes())),
            (View::Text(_), _) => self.comparison == Comparison::NotEqual,
            (View::Int(int), constant) => self.comparison.holds(&Value::Int(int), constant),
            (View::Other(value), constant) => self.comparison.holds(&value, constant),
        }
    }
}
