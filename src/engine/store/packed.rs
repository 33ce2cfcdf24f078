//! An index for tables that never lose a row. It keeps a copy of the rows of each key side by side, so that going
//! through them reads memory in order.

use super::RowId;
use super::slots::{Key, Slots, prefetch};
use crate::engine::Word;

#[derive(Clone)]
pub struct PackedIndex {
    pub columns: Vec<u32>,
    /// The other columns, which are what it keeps of each row.
    pub others: Vec<u32>,
    /// Each key's group, with its number of rows.
    slots: Slots<u32>,
    /// By group: where its block starts, and a row that has its key.
    groups: Vec<(usize, RowId)>,
    /// Blocks with room for a power of two of rows. A full one moves to one of twice the size.
    blocks: Vec<Word>,
    /// The starts of the blocks that were left, by the logarithm of their room.
    spare: Vec<Vec<usize>>,
}

impl PackedIndex {
    pub fn new(columns: Vec<u32>, arity: usize) -> PackedIndex {
        let others = (0..arity as u32).filter(|column| !columns.contains(column)).collect();
        PackedIndex {
            columns,
            others,
            slots: Slots::default(),
            groups: Vec::new(),
            blocks: Vec::new(),
            spare: vec![Vec::new(); 33],
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        self.slots.prefetch(key);
    }

    /// Once the slot is at hand, fetches the start of the block.
    #[inline(always)]
    pub fn prefetch_block(&self, key: Key) {
        if let Ok(at) = self.slots.search(key, |_| true) {
            prefetch(&self.blocks, self.groups[self.slots[at].row() as usize].0);
        }
    }

    /// The other columns of the rows with this key, one row after the other. `has_key` judges a row by its id.
    #[inline(always)]
    pub fn group(&self, key: Key, has_key: impl Fn(RowId) -> bool) -> &[Word] {
        let Ok(at) = self.slots.search(key, |group| has_key(self.groups[group as usize].1)) else { return &[] };
        let slot = self.slots[at];
        &self.blocks[self.groups[slot.row() as usize].0..][..slot.extra as usize * self.others.len()]
    }

    fn new_block(&mut self, rows: u32) -> usize {
        self.spare[rows.ilog2() as usize].pop().unwrap_or_else(|| {
            let start = self.blocks.len();
            self.blocks.resize(start + rows as usize * self.others.len(), Word::NULL);
            start
        })
    }

    #[inline]
    pub fn insert(&mut self, rows: &super::RowSet, id: RowId) {
        let (row, width) = (rows.row(id), self.others.len());
        let key = Key::of_part(row, &self.columns);
        let place = match self
            .slots
            .search(key, |group| rows.agrees(self.groups[group as usize].1, &self.columns, row, &self.columns))
        {
            Ok(at) => {
                let (group, len) = (self.slots[at].row() as usize, self.slots[at].extra);
                self.slots[at].extra = len + 1;
                if len.is_power_of_two() {
                    let (old, new) = (self.groups[group].0, self.new_block(2 * len));
                    self.blocks.copy_within(old..old + len as usize * width, new);
                    self.spare[len.ilog2() as usize].push(old);
                    self.groups[group].0 = new;
                }
                self.groups[group].0 + len as usize * width
            }
            Err(at) => {
                let start = self.new_block(1);
                self.slots.fill(at, key, self.groups.len() as u32, 1);
                self.groups.push((start, id));
                start
            }
        };
        for (offset, &column) in self.others.iter().enumerate() {
            self.blocks[place + offset] = row[column as usize];
        }
    }
}
