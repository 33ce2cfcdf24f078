//! Selection and projection pushdown: what a program will never look at is dropped where it is parsed.
//!
//! It changes no error and no note, and a dropped row still moves the clock.

use std::cmp::Ordering;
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
                passing = test.passing(block, start + test.column, arity, passing);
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
    /// Those of some `rows` that pass, where the cell of row n is n times `arity` cells after `first`. The loops have no
    /// branch on the outcome, which would be mispredicted.
    #[inline]
    fn passing(&self, block: &Block, first: usize, arity: usize, rows: u64) -> u64 {
        let (mut passing, mut left) = (0, rows);
        if let Value::Int(constant) = self.constant {
            let (mut less, mut equal, mut ints) = (0, 0, 0);
            for row in (0..(u64::BITS - rows.leading_zeros()) as usize).rev() {
                let int = block.int(first + row * arity);
                less = less << 1 | u64::from(int.unwrap_or(0) < constant);
                equal = equal << 1 | u64::from(int == Some(constant));
                ints = ints << 1 | u64::from(int.is_some());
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
            passing |= u64::from(self.holds(block.view(first + row * arity))) << row;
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
