//! Finds rows by some of their columns.

use std::collections::BTreeSet;

use super::slots::Slots;
use super::{RowId, RowSet, hash_words};
use crate::engine::{Heap, Word};

const NONE: RowId = RowId::MAX;

/// The rows with equal key columns form a doubly linked list, so that one leaves in constant time however hot its key.
#[derive(Clone)]
pub struct HashIndex {
    pub columns: Vec<usize>,
    /// The first row of each list, with the length of the list.
    slots: Slots<u32>,
    /// By row: the next and the previous one.
    links: Vec<[RowId; 2]>,
}

impl HashIndex {
    pub fn new(columns: Vec<usize>) -> HashIndex {
        HashIndex { columns, slots: Slots::default(), links: Vec::new() }
    }

    #[inline(always)]
    fn search(&self, rows: &RowSet, key: impl Iterator<Item = Word> + Clone) -> (u32, Result<usize, usize>) {
        let hash = hash_words(key.clone());
        let is_match = |id| {
            let row = rows.row(id);
            self.columns.iter().zip(key.clone()).all(|(&column, word)| row[column] == word)
        };
        (hash, self.slots.search(hash, is_match))
    }

    /// The first row with this key, and how many there are.
    #[inline]
    pub fn group(&self, rows: &RowSet, key: impl Iterator<Item = Word> + Clone) -> (RowId, u32) {
        self.search(rows, key).1.map_or((NONE, 0), |at| (self.slots[at].row(), self.slots[at].extra))
    }

    #[inline]
    pub fn next(&self, id: RowId) -> RowId {
        self.links[id as usize][0]
    }

    pub fn insert(&mut self, rows: &RowSet, id: RowId) {
        if self.links.len() <= id as usize {
            self.links.resize(id as usize + 1, [NONE; 2]);
        }
        let row = rows.row(id);
        self.links[id as usize] = match self.search(rows, self.columns.iter().map(|&column| row[column])) {
            (_, Ok(at)) => {
                let slot = &mut self.slots[at];
                let first = slot.row();
                slot.set_row(id);
                slot.extra += 1;
                self.links[first as usize][1] = id;
                [first, NONE]
            }
            (hash, Err(at)) => {
                self.slots.fill(at, hash, id, 1);
                [NONE; 2]
            }
        };
    }

    pub fn remove(&mut self, rows: &RowSet, id: RowId) {
        let row = rows.row(id);
        let (_, Ok(at)) = self.search(rows, self.columns.iter().map(|&column| row[column])) else { return };
        let [next, previous] = self.links[id as usize];
        self.slots[at].extra -= 1;
        match (previous, next) {
            (NONE, NONE) => self.slots.remove(at),
            (NONE, _) => self.slots[at].set_row(next),
            _ => self.links[previous as usize][0] = next,
        }
        if next != NONE {
            self.links[next as usize][1] = previous;
        }
    }
}

/// Orders the rows with equal key columns by the number in one more. It only narrows a search: keys are told apart by
/// their hash, and large ints by their nearest float.
#[derive(Clone)]
pub struct OrderedIndex {
    pub columns: Vec<usize>,
    pub ordered: usize,
    entries: BTreeSet<(u32, u64, RowId)>,
    /// By row, since a number on the heap cannot be looked up when its row leaves.
    ordinals: Vec<u64>,
}

/// Grows with the number.
pub fn ordinal_of_float(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if number < 0.0 { !bits } else { bits | 1 << 63 }
}

/// What is no number comes last.
pub fn ordinal(word: Word, heap: &Heap) -> u64 {
    heap.value(word).as_number().map_or(u64::MAX, ordinal_of_float)
}

impl OrderedIndex {
    pub fn new(columns: Vec<usize>, ordered: usize) -> OrderedIndex {
        OrderedIndex { columns, ordered, entries: BTreeSet::new(), ordinals: Vec::new() }
    }

    fn entry(&self, rows: &RowSet, id: RowId) -> (u32, u64, RowId) {
        (hash_words(self.columns.iter().map(|&column| rows.row(id)[column])), self.ordinals[id as usize], id)
    }

    pub fn insert(&mut self, rows: &RowSet, id: RowId, heap: &Heap) {
        self.ordinals.resize(self.ordinals.len().max(id as usize + 1), 0);
        self.ordinals[id as usize] = ordinal(rows.row(id)[self.ordered], heap);
        self.entries.insert(self.entry(rows, id));
    }

    pub fn remove(&mut self, rows: &RowSet, id: RowId) {
        self.entries.remove(&self.entry(rows, id));
    }

    pub fn range(&self, key_hash: u32, low: u64, high: u64) -> impl Iterator<Item = RowId> + '_ {
        let entries = self.entries.range((key_hash, low, 0)..);
        entries.take_while(move |entry| entry.0 == key_hash && entry.1 <= high).map(|entry| entry.2)
    }
}
