//! Selection and projection pushdown: what a program will never look at is dropped where it is parsed.
//!
//! It changes no error and no note, and a dropped row still moves the clock.

use std::collections::BTreeMap;

use crate::block::{Block, View, Word};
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

    /// Those of some `rows` that a reader wants. Bit n stands for the row that starts n times `arity` cells after `start`.
    pub(super) fn wanted(&self, block: &Block, start: usize, arity: usize, rows: u64) -> u64 {
        let Some(readers) = &self.readers else { return rows };
        let mut wanted = 0;
        for tests in readers {
            let mut passing = rows & !wanted;
            for test in tests {
                let mut left = passing;
                while left != 0 {
                    let row = left.trailing_zeros() as usize;
                    left &= left - 1;
                    // Without a branch, which would be mispredicted.
                    passing ^= u64::from(!test.holds(block.view(start + row * arity + test.column))) << row;
                }
            }
            wanted |= passing;
        }
        wanted
    }

    /// Applies the demand to the cells pushed since `start`. Returns whether they are still there.
    #[inline(always)]
    pub(super) fn apply(&self, block: &mut Block, start: usize) -> bool {
        if let Some(readers) = &self.readers
            && !readers.iter().any(|tests| tests.iter().all(|test| test.holds(block.view(start + test.column))))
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
