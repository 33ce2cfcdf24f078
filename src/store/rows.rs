//! A set of rows of one arity, each with an id that stays its own until it is removed.

use std::collections::VecDeque;

use super::Word;
use super::slots::{Key, Slots, prefetch};

pub type RowId = u32;

/// How many rows ahead a loop fetches what it will need.
pub const AHEAD: usize = 8;

/// How many rows are hashed and fetched before the first of them is looked up.
pub const BATCH: usize = 32;

/// Which rows can be found by their words.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Hashing {
    #[default]
    All,
    /// Those since [`RowSet::forget_hashes`]. That is enough where a row can be repeated only soon after it
    /// came, and it makes the cost of a row independent of how many there are.
    Recent,
    /// None, for an owner that never repeats a row.
    Never,
}

/// Calls a method whose last argument is the arity, with that a constant for the common ones.
macro_rules! with_arity {
    ($arity:expr, $owner:ident.$method:ident($($argument:expr),*)) => {
        match $arity {
            1 => $owner.$method($($argument,)* 1),
            2 => $owner.$method($($argument,)* 2),
            3 => $owner.$method($($argument,)* 3),
            4 => $owner.$method($($argument,)* 4),
            arity => $owner.$method($($argument,)* arity),
        }
    };
}
pub(crate) use with_arity;

#[derive(Clone, Default)]
pub struct RowSet {
    arity: usize,
    hashing: Hashing,
    /// The row of a free id is all null, so that it keeps nothing in the interner alive.
    words: Vec<Word>,
    slots: Slots<()>,
    /// Ids are used again in the order in which they were freed, so the rows of a window lie in the order of their age.
    free: VecDeque<RowId>,
    extent: usize,
}

impl RowSet {
    pub fn new(arity: usize) -> RowSet {
        RowSet { arity, ..RowSet::default() }
    }

    pub fn with_hashing(arity: usize, hashing: Hashing) -> RowSet {
        RowSet { hashing, ..RowSet::new(arity) }
    }

    /// Promises that no row from now on repeats one that is or was here.
    #[inline]
    pub fn forget_hashes(&mut self) {
        // Clearing has a price of its own, so a few old hashes may stay.
        if self.hashing == Hashing::Recent && self.slots.len() >= 64 {
            self.slots.clear();
        }
    }

    #[inline]
    pub fn hashing(&self) -> Hashing {
        self.hashing
    }

    /// Changes to [`Hashing::All`], given the ids of all rows.
    pub fn hash_all(&mut self, ids: impl Iterator<Item = RowId>) {
        if std::mem::take(&mut self.hashing) != Hashing::All {
            self.slots.clear();
            for id in ids {
                self.slots.add(Key::of_row(self.row(id)), id, ());
            }
        }
    }

    /// Changes to [`Hashing::Never`].
    pub fn hash_none(&mut self) {
        (self.hashing, self.slots) = (Hashing::Never, Slots::default());
    }

    /// One more than the highest id so far.
    #[inline]
    pub fn extent(&self) -> usize {
        self.extent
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

    pub fn bytes(&self) -> usize {
        self.words.capacity() * size_of::<Word>() + self.slots.bytes()
    }

    /// How many bytes it may ask for at once while it takes `more` rows.
    pub fn growth(&self, more: usize) -> usize {
        let words =
            if self.words.len() + more * self.arity > self.words.capacity() { size_of_val(&self.words[..]) } else { 0 };
        words + if self.hashing == Hashing::Never { 0 } else { self.slots.growth(more) }
    }

    /// Whether fetching its slots ahead would cost more than it saves.
    #[inline]
    pub fn is_in_cache(&self) -> bool {
        self.slots.bytes() <= 96 << 10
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
    fn search(&self, row: &[Word], key: Key) -> Option<usize> {
        self.slots
            .search(key, |id| (0..row.len()).all(|column| self.words[id as usize * row.len() + column] == row[column]))
    }

    #[inline]
    pub fn find(&self, row: &[Word]) -> Option<RowId> {
        self.find_by(Key::of_row(row), |id| self.row(id) == row)
    }

    /// `is_match` decides where the key does not.
    #[inline(always)]
    pub fn find_by(&self, key: Key, is_match: impl Fn(RowId) -> bool) -> Option<RowId> {
        debug_assert!(self.hashing == Hashing::All);
        self.slots.search(key, is_match).map(|at| self.slots[at].row())
    }

    /// Inserts the `columns` of some rows of `source`, and puts the id of each in `found`.
    #[inline]
    pub fn insert_parts(&mut self, source: &RowSet, ids: &[RowId], columns: &[u32], found: &mut Vec<RowId>) {
        found.clear();
        if let [id, others @ ..] = ids
            && (others.is_empty() || columns.is_empty())
        {
            return found.resize(ids.len(), self.insert_part(source.row(*id), columns));
        }
        for ids in ids.chunks(BATCH) {
            let mut keys = [Key::default(); BATCH];
            for (key, &id) in keys.iter_mut().zip(ids) {
                *key = Key::of_part(source.row(id), columns);
                self.prefetch_slot(*key);
            }
            for (&key, &id) in keys.iter().zip(ids) {
                found.push(self.insert_keyed_part(key, source.row(id), columns));
            }
        }
    }

    /// Inserts the `columns` of one row.
    #[inline(always)]
    pub fn insert_part(&mut self, row: &[Word], columns: &[u32]) -> RowId {
        self.insert_keyed_part(Key::of_part(row, columns), row, columns)
    }

    #[inline(always)]
    fn insert_keyed_part(&mut self, key: Key, row: &[Word], columns: &[u32]) -> RowId {
        let part = || columns.iter().map(|&column| row[column as usize]);
        match self.slots.search(key, |own| self.row(own).iter().copied().eq(part())) {
            Some(at) => self.slots[at].row(),
            None => self.add(key, part()),
        }
    }

    /// The id of the row, and whether it is new.
    #[inline(always)]
    pub fn insert(&mut self, row: &[Word]) -> (RowId, bool) {
        with_arity!(row.len(), self.insert_first(row))
    }

    #[inline(always)]
    fn insert_first(&mut self, words: &[Word], arity: usize) -> (RowId, bool) {
        let row = &words[..arity];
        self.insert_keyed(row, if self.hashing == Hashing::Never { Key::default() } else { Key::of_row(row) })
    }

    #[inline(always)]
    pub fn insert_keyed(&mut self, row: &[Word], key: Key) -> (RowId, bool) {
        debug_assert_eq!(row.len(), self.arity);
        if self.hashing == Hashing::Never {
            return (self.allocate(row.iter().copied()), true);
        }
        match self.search(row, key) {
            Some(at) => (self.slots[at].row(), false),
            None => (self.add(key, row.iter().copied()), true),
        }
    }

    #[inline(always)]
    fn add(&mut self, key: Key, row: impl ExactSizeIterator<Item = Word>) -> RowId {
        let id = self.allocate(row);
        self.slots.add(key, id, ());
        id
    }

    #[inline(always)]
    fn allocate(&mut self, row: impl ExactSizeIterator<Item = Word>) -> RowId {
        match self.free.pop_front() {
            Some(id) => {
                let own = &mut self.words[id as usize * row.len()..][..row.len()];
                for (own, word) in own.iter_mut().zip(row) {
                    *own = word;
                }
                id
            }
            None => {
                self.words.extend(row);
                self.extent += 1;
                (self.extent - 1) as RowId
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, id: RowId) {
        self.remove_all(&[id]);
    }

    pub fn remove_all(&mut self, ids: &[RowId]) {
        if ids.is_empty() {
            return;
        }
        with_arity!(self.arity, self.remove_batches(ids));
        self.free.extend(ids);
    }

    #[inline(always)]
    fn remove_batches(&mut self, ids: &[RowId], arity: usize) {
        let hashed = if self.hashing == Hashing::All { ids } else { &[] };
        for batch in hashed.chunks(BATCH) {
            let mut keys = [Key::default(); BATCH];
            for (key, &id) in keys.iter_mut().zip(batch) {
                *key = Key::of_row(&self.words[id as usize * arity..][..arity]);
                self.slots.prefetch(*key);
            }
            for (&key, &id) in keys.iter().zip(batch) {
                if let Some(at) = self.slots.search(key, |other| other == id) {
                    self.slots.remove(at);
                }
            }
        }
        for &id in ids {
            self.words[id as usize * arity..][..arity].fill(Word::NULL);
        }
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
