//! An index for tables that never lose a row. It keeps a copy of the rows of each key side by side, so that going
//! through them reads memory in order.

use super::slots::{Key, Slots, prefetch};
use super::{RowId, Word};

#[derive(Clone)]
pub struct PackedIndex {
    pub columns: Vec<u32>,
    /// The other columns, which are what it keeps of each row.
    others: Vec<u32>,
    /// For each key, a row that has it, and its block.
    slots: Slots<Block>,
    /// Blocks with a capacity of a power of two of rows. A full one moves to one of twice the size.
    blocks: Vec<Word>,
    /// The starts of the blocks that were left, by the logarithm of their capacity.
    spare: Vec<Vec<usize>>,
}

/// Counted in rows.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Block {
    start: usize,
    len: u32,
}

impl PackedIndex {
    pub fn new(columns: Vec<u32>, arity: usize) -> PackedIndex {
        let others = (0..arity as u32).filter(|column| !columns.contains(column)).collect();
        PackedIndex { columns, others, slots: Slots::default(), blocks: Vec::new(), spare: vec![Vec::new(); 33] }
    }

    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        self.slots.prefetch(key);
    }

    /// What it keeps of all rows, and how many words that is for each.
    pub fn rows(&self) -> (&[Word], usize) {
        (&self.blocks, self.others.len())
    }

    /// Where in `rows` those with this key start, which it fetches, and how many there are. `has_key` judges a row by
    /// its id in the table.
    #[inline(always)]
    pub fn group(&self, key: Key, has_key: impl Fn(RowId) -> bool) -> (usize, u32) {
        let Some(at) = self.slots.search(key, has_key) else { return (0, 0) };
        let Block { start, len } = self.slots[at].extra;
        prefetch(&self.blocks, start * self.others.len());
        (start, len)
    }

    fn new_block(&mut self, rows: u32) -> usize {
        self.spare[rows.ilog2() as usize].pop().unwrap_or_else(|| {
            let start = self.blocks.len() / self.others.len();
            self.blocks.resize((start + rows as usize) * self.others.len(), Word::NULL);
            start
        })
    }

    #[inline]
    pub fn insert(&mut self, rows: &super::RowSet, id: RowId) {
        let (row, width) = (rows.row(id), self.others.len());
        let key = Key::of_part(row, &self.columns);
        let place = match self.slots.search(key, |other| rows.agrees(other, &self.columns, row, &self.columns)) {
            Some(at) => {
                let Block { mut start, len } = self.slots[at].extra;
                if len.is_power_of_two() {
                    let new = self.new_block(2 * len);
                    self.blocks.copy_within(start * width..(start + len as usize) * width, new * width);
                    self.spare[len.ilog2() as usize].push(std::mem::replace(&mut start, new));
                }
                self.slots[at].extra = Block { start, len: len + 1 };
                start + len as usize
            }
            None => {
                let start = self.new_block(1);
                self.slots.add(key, id, Block { start, len: 1 });
                start
            }
        };
        for (offset, &column) in self.others.iter().enumerate() {
            self.blocks[place * width + offset] = row[column as usize];
        }
    }
}
