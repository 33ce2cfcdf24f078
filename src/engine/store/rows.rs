//! A set of rows of one arity, each with an id that stays its own until it is removed.

use super::slots::{Key, Slots, prefetch};
use crate::engine::Word;

pub type RowId = u32;

/// How many rows ahead a loop fetches what it will need.
pub const AHEAD: usize = 8;

#[derive(Clone, Default)]
pub struct RowSet {
    arity: usize,
    /// The row of a free id is all null, so that it keeps nothing on the heap alive.
    words: Vec<Word>,
    slots: Slots<()>,
    free: Vec<RowId>,
    /// One more than the highest id so far.
    extent: usize,
}

impl RowSet {
    pub fn new(arity: usize) -> RowSet {
        RowSet { arity, ..RowSet::default() }
    }

    #[inline]
    pub fn arity(&self) -> usize {
        self.arity
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.extent - self.free.len()
    }

    pub fn words(&self) -> &[Word] {
        &self.words
    }

    #[inline]
    pub fn row(&self, id: RowId) -> &[Word] {
        &self.words[id as usize * self.arity..][..self.arity]
    }

    /// How many bytes it may ask for at once while it takes `more` rows.
    pub fn growth(&self, more: usize) -> usize {
        let words =
            if self.words.len() + more * self.arity > self.words.capacity() { size_of_val(&self.words[..]) } else { 0 };
        words + if self.len() + more > self.slots.capacity() { 2 * self.slots.bytes() } else { 0 }
    }

    #[inline(always)]
    pub fn prefetch_slot(&self, key: Key) {
        self.slots.prefetch(key);
    }

    #[inline(always)]
    pub fn prefetch_row(&self, id: RowId) {
        prefetch(&self.words, id as usize * self.arity);
    }

    /// Whether the `columns` of a row are the `words` at `positions`.
    #[inline(always)]
    pub fn agrees(&self, id: RowId, columns: &[u32], words: &[Word], positions: &[u32]) -> bool {
        let row = self.row(id);
        (0..columns.len()).all(|at| row[columns[at] as usize] == words[positions[at] as usize])
    }

    #[inline(always)]
    fn search(&self, row: &[Word], key: Key) -> Result<usize, usize> {
        self.slots
            .search(key, |id| (0..row.len()).all(|column| self.words[id as usize * row.len() + column] == row[column]))
    }

    #[inline]
    pub fn find(&self, row: &[Word]) -> Option<RowId> {
        self.search(row, Key::of_row(row)).ok().map(|at| self.slots[at].row())
    }

    /// Finds the row whose columns are the `words` at `positions`.
    #[inline]
    pub fn find_scattered(&self, words: &[Word], positions: &[u32]) -> Option<RowId> {
        let is_match = |id| self.row(id).iter().zip(positions).all(|(own, &at)| *own == words[at as usize]);
        self.slots.search(Key::of_part(words, positions), is_match).ok().map(|at| self.slots[at].row())
    }

    /// The id of the row, and whether it is new.
    #[inline(always)]
    pub fn insert(&mut self, row: &[Word]) -> (RowId, bool) {
        match row {
            [only] => self.insert_keyed(&[*only], Key::of_row(&[*only])),
            _ => self.insert_keyed(row, Key::of_row(row)),
        }
    }

    #[inline(always)]
    pub fn insert_keyed(&mut self, row: &[Word], key: Key) -> (RowId, bool) {
        debug_assert_eq!(row.len(), self.arity);
        let at = match self.search(row, key) {
            Ok(at) => return (self.slots[at].row(), false),
            Err(at) => at,
        };
        let id = match self.free.pop() {
            Some(id) => {
                self.words[id as usize * row.len()..][..row.len()].copy_from_slice(row);
                id
            }
            None => {
                self.words.extend_from_slice(row);
                self.extent += 1;
                (self.extent - 1) as RowId
            }
        };
        self.slots.fill(at, key, id, ());
        (id, true)
    }

    #[inline]
    pub fn remove(&mut self, id: RowId) {
        self.remove_keyed(id, self.arity, Key::of_row(self.row(id)));
    }

    #[inline(always)]
    pub fn remove_keyed(&mut self, id: RowId, arity: usize, key: Key) {
        self.words[id as usize * arity..][..arity].fill(Word::NULL);
        if let Ok(at) = self.slots.search(key, |other| other == id) {
            self.slots.remove(at);
        }
        self.free.push(id);
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.free.clear();
        self.slots.clear();
        self.extent = 0;
    }

    /// Exchanges the rows for a flat list of others, which are not hashed: `find` will not see them.
    pub fn swap_unhashed(&mut self, words: &mut Vec<Word>) {
        std::mem::swap(&mut self.words, words);
        self.extent = self.words.len() / self.arity;
    }
}
