//! A set of rows of one arity, each with an id that stays its own until it is removed.

use super::slots::{Slots, prefetch};
use crate::engine::Word;

pub type RowId = u32;

#[inline(always)]
pub fn hash_words(words: impl IntoIterator<Item = Word>) -> u32 {
    let mix = |hash: u64, word: Word| {
        let product = u128::from(hash ^ word.bits()) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    (words.into_iter().fold(0x243f_6a88_85a3_08d3, mix).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}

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

    /// Whether it is too large for the processor's nearest caches.
    #[inline]
    pub fn is_large(&self) -> bool {
        self.extent > 8192
    }

    #[inline]
    pub fn prefetch_slot(&self, hash: u32) {
        self.slots.prefetch(hash);
    }

    /// Fetches the row that probably has this hash, and returns its id.
    #[inline]
    pub fn prefetch_row(&self, hash: u32) -> Option<RowId> {
        let id = self.slots[self.slots.search(hash, |_| true).ok()?].row();
        prefetch(self.words.as_ptr().wrapping_add(id as usize * self.arity));
        Some(id)
    }

    /// Where `row` has a length that is known at compile time, so has the comparison.
    #[inline(always)]
    fn search(&self, row: &[Word], hash: u32) -> Result<usize, usize> {
        self.slots
            .search(hash, |id| self.words[id as usize * row.len()..][..row.len()].iter().zip(row).all(|(a, b)| a == b))
    }

    #[inline]
    pub fn find(&self, row: &[Word]) -> Option<RowId> {
        self.search(row, hash_words(row.iter().copied())).ok().map(|at| self.slots[at].row())
    }

    /// Finds the row whose columns are the `registers` at `positions`.
    #[inline]
    pub fn find_scattered(&self, registers: &[Word], positions: &[u32]) -> Option<RowId> {
        let words = || positions.iter().map(|&at| registers[at as usize]);
        let found = self.slots.search(hash_words(words()), |id| words().zip(self.row(id)).all(|(a, b)| a == *b));
        found.ok().map(|at| self.slots[at].row())
    }

    /// The id of the row, and whether it is new.
    #[inline]
    pub fn insert(&mut self, row: &[Word]) -> (RowId, bool) {
        self.insert_hashed(row, hash_words(row.iter().copied()))
    }

    #[inline(always)]
    pub fn insert_hashed(&mut self, row: &[Word], hash: u32) -> (RowId, bool) {
        debug_assert_eq!(row.len(), self.arity);
        let at = match self.search(row, hash) {
            Ok(at) => return (self.slots[at].row(), false),
            Err(at) => at,
        };
        let id = match self.free.pop() {
            Some(id) => {
                self.words[id as usize * row.len()..][..row.len()]
                    .iter_mut()
                    .zip(row)
                    .for_each(|(own, word)| *own = *word);
                id
            }
            None => {
                self.words.extend(row.iter().copied());
                self.extent += 1;
                (self.extent - 1) as RowId
            }
        };
        self.slots.fill(at, hash, id, ());
        (id, true)
    }

    #[inline]
    pub fn remove(&mut self, id: RowId) {
        let row = &mut self.words[id as usize * self.arity..][..self.arity];
        let hash = hash_words(row.iter_mut().map(|word| std::mem::replace(word, Word::NULL)));
        if let Ok(at) = self.slots.search(hash, |other| other == id) {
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
