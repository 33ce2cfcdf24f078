//! Finds rows by some of their columns.

use std::collections::BTreeSet;

use super::slots::{Key, Slots, prefetch};
use super::{Interner, RowId, RowSet, Word};

const NONE: RowId = RowId::MAX;

/// A key, and the slot that has it, if one does.
type Place = (Key, Option<usize>);

/// The rows with equal key columns form a doubly linked list, so that one leaves in constant time however hot its key.
#[derive(Clone)]
pub struct HashIndex {
    pub columns: Vec<u32>,
    /// The first row of each list, with the length of the list.
    slots: Slots<u32>,
    /// By row: the next and the previous one.
    links: Vec<[RowId; 2]>,
}

impl HashIndex {
    pub fn new(columns: Vec<u32>) -> HashIndex {
        HashIndex { columns, slots: Slots::default(), links: Vec::new() }
    }

    #[inline(always)]
    pub fn place(&self, rows: &RowSet, row: &[Word]) -> Place {
        let key = Key::of_part(row, &self.columns);
        (key, self.slots.search(key, |id| rows.agrees(id, &self.columns, row, &self.columns)))
    }

    /// The first row with that key, and how many there are.
    #[inline(always)]
    pub fn group_at(&self, (_, slot): Place) -> (RowId, u32) {
        slot.map_or((0, 0), |at| (self.slots[at].row(), self.slots[at].extra))
    }

    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        self.slots.prefetch(key);
    }

    /// The first row with the key, which it fetches the link of, and how many there are. `has_key` judges a row.
    #[inline(always)]
    pub fn group(&self, key: Key, has_key: impl Fn(RowId) -> bool) -> (RowId, u32) {
        let group = self.group_at((key, self.slots.search(key, has_key)));
        prefetch(&self.links, group.0 as usize);
        group
    }

    #[inline]
    pub fn next(&self, id: RowId) -> RowId {
        self.links[id as usize][0]
    }

    #[inline]
    pub fn insert(&mut self, rows: &RowSet, id: RowId) {
        self.insert_at(self.place(rows, rows.row(id)), id);
    }

    #[inline(always)]
    pub fn insert_at(&mut self, place: Place, id: RowId) {
        if self.links.len() <= id as usize {
            self.links.resize(id as usize + 1, [NONE; 2]);
        }
        self.links[id as usize] = match place {
            (_, Some(at)) => {
                let slot = &mut self.slots[at];
                let first = slot.row();
                slot.set_row(id);
                slot.extra += 1;
                self.links[first as usize][1] = id;
                [first, NONE]
            }
            (key, None) => {
                self.slots.add(key, id, 1);
                [NONE; 2]
            }
        };
    }

    #[inline(always)]
    pub fn remove(&mut self, rows: &RowSet, id: RowId) {
        let (_, Some(at)) = self.place(rows, rows.row(id)) else { return };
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
    pub columns: Vec<u32>,
    pub ordered: usize,
    entries: BTreeSet<(Key, u64, RowId)>,
    /// By row, since a number in the interner cannot be looked up when its row leaves.
    ordinals: Vec<u64>,
}

/// Grows with the number.
pub fn ordinal_of_float(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if number < 0.0 { !bits } else { bits | 1 << 63 }
}

/// What is no number comes last.
fn ordinal(word: Word, interner: &Interner) -> u64 {
    interner.value(word).as_number().map_or(u64::MAX, ordinal_of_float)
}

impl OrderedIndex {
    pub fn new(columns: Vec<u32>, ordered: usize) -> OrderedIndex {
        OrderedIndex { columns, ordered, entries: BTreeSet::new(), ordinals: Vec::new() }
    }

    fn entry(&self, rows: &RowSet, id: RowId) -> (Key, u64, RowId) {
        (Key::of_part(rows.row(id), &self.columns), self.ordinals[id as usize], id)
    }

    pub fn insert(&mut self, rows: &RowSet, id: RowId, interner: &Interner) {
        self.ordinals.resize(self.ordinals.len().max(id as usize + 1), 0);
        self.ordinals[id as usize] = ordinal(rows.row(id)[self.ordered], interner);
        self.entries.insert(self.entry(rows, id));
    }

    pub fn remove(&mut self, rows: &RowSet, id: RowId) {
        self.entries.remove(&self.entry(rows, id));
    }

    pub fn range(&self, key: Key, low: u64, high: u64) -> impl Iterator<Item = RowId> + '_ {
        let entries = self.entries.range((key, low, 0)..);
        entries.take_while(move |entry| entry.0 == key && entry.1 <= high).map(|entry| entry.2)
    }
}
