//! Finds the ids of rows that are given by their words, and stores those that are new.
//!
//! That is usually done by a hash of the whole row. But a window that is joined by a nearly unique column, such as an id,
//! would then put each row in two hash tables and take it out of both. So a table may *lend* its first index: that has
//! each row from when it is stored, and a row is looked for among the few that share its key.
//!
//! A table that rules fill once needs no id for a row that it has already, and so makes do with a set of its [`Members`].

use super::{PROPOSED, Rank, Support, Table, WANTED};
use crate::store::members::Members;
use crate::store::{BATCH, Hashing, Key, RowId, Word, with_arity};

/// If a key has more rows, the table hashes whole rows again.
const MOST_ROWS_PER_KEY: u32 = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Lending {
    #[default]
    Never,
    /// Once there is an index.
    Allowed,
    /// The first index has every stored row. It is what finds them, unless whole rows are hashed again.
    Begun,
}

impl Table {
    /// Promises that rows come only through [`Table::store_all`], and that nobody looks for one by its words without
    /// [`Table::hash_all`]. All that was proposed must have been committed whenever an index is asked for.
    pub fn allow_lending(&mut self) {
        self.lending = Lending::Allowed;
    }

    /// For an empty, fixed table. Promises that rows come only through [`Table::derive`], and that nobody looks for one by
    /// its words without [`Table::hash_all`].
    pub fn forgo_ids(&mut self) {
        self.rows.hash_none();
        self.members = Some(Box::default());
    }

    /// Stores and proposes those of the rows that are new. Returns false if that takes their ids.
    pub(super) fn add_members(&mut self, rows: &[Word], count: usize) -> bool {
        let Some(mut members) = self.members.take() else { return false };
        if !with_arity!(self.rows.arity(), self.add_to(&mut members, rows, count)) {
            self.hash_all();
            return false;
        }
        self.members = Some(members);
        self.proposed.extend(self.flags.len() as RowId..self.rows.extent() as RowId);
        self.flags.resize(self.rows.extent(), PROPOSED | WANTED);
        true
    }

    #[inline(always)]
    fn add_to(&mut self, members: &mut Members, rows: &[Word], count: usize, arity: usize) -> bool {
        let Some(new) = members.add_all(rows, count, arity) else { return false };
        for &at in new {
            self.rows.insert_keyed(&rows[at as usize * arity..][..arity], Key::default());
        }
        true
    }

    /// Lets every row be found by its words.
    pub fn hash_all(&mut self) {
        self.members = None;
        if self.lending == Lending::Allowed {
            self.lending = Lending::Never;
        }
        self.rows.hash_all((0..).zip(&self.flags).filter(|(_, flags)| **flags != 0).map(|(id, _)| id));
    }

    /// Call it when the first index has been made.
    pub(super) fn lend_if_allowed(&mut self) {
        if self.lending == Lending::Allowed {
            self.lending = Lending::Begun;
            self.rows.hash_none();
        }
    }

    /// How many of the hash indexes get their rows here, and not when those are committed.
    pub(super) fn lent_indexes(&self) -> usize {
        usize::from(self.lending == Lending::Begun)
    }

    /// Stores `count` rows that lie one after the other, and calls `then` with the position of each, its id, and
    /// whether it is new. A new row must be proposed, or it is never freed.
    #[inline(always)]
    pub fn store_all(&mut self, rows: &[Word], count: usize, mut then: impl FnMut(&mut Table, usize, RowId, bool)) {
        let arity = self.rows.arity();
        if count == 1 && self.lending != Lending::Begun {
            let (id, is_new) = self.store_one(&rows[..arity]);
            return then(self, 0, id, is_new);
        }
        // The rows of a batch are all found before `then` writes anywhere, so that their look-ups can overlap.
        let (mut keys, mut found) = ([Key::default(); BATCH], [(0, false); BATCH]);
        let is_small = self.rows.is_in_cache();
        for start in (0..count).step_by(BATCH) {
            let (found, mut is_crowded) = (&mut found[..BATCH.min(count - start)], false);
            let rows = &rows[start * arity..count * arity];
            if self.lending == Lending::Begun {
                is_crowded = self.store_in_index(rows, found);
            } else if is_small {
                with_arity!(arity, self.store_at_once(rows, found));
            } else {
                with_arity!(arity, self.store_batch(rows, start == 0, &mut keys, found));
            }
            self.cover_rows();
            for (at, &(id, is_new)) in found.iter().enumerate() {
                then(self, start + at, id, is_new);
            }
            if is_crowded {
                self.hash_all();
            }
        }
    }

    #[inline(always)]
    fn store_at_once(&mut self, rows: &[Word], found: &mut [(RowId, bool)], arity: usize) {
        for (at, found) in found.iter_mut().enumerate() {
            let row = &rows[at * arity..][..arity];
            *found = self.rows.insert_keyed(row, Key::of_row(row));
        }
    }

    /// Stores the first rows, and leaves the keys of the next batch in `keys`, whose slots it fetches.
    #[inline(always)]
    fn store_batch(
        &mut self,
        rows: &[Word],
        is_first: bool,
        keys: &mut [Key; BATCH],
        found: &mut [(RowId, bool)],
        arity: usize,
    ) {
        let row = |at: usize| &rows[at * arity..][..arity];
        if is_first {
            for (at, key) in keys[..found.len()].iter_mut().enumerate() {
                *key = Key::of_row(row(at));
                self.rows.prefetch_slot(*key);
            }
        }
        for (at, (found, key)) in found.iter_mut().zip(keys).enumerate() {
            *found = self.rows.insert_keyed(row(at), *key);
            if let Some(later) = rows.get((at + BATCH) * arity..(at + BATCH + 1) * arity) {
                *key = Key::of_row(later);
                self.rows.prefetch_slot(*key);
            }
        }
    }

    /// Stores the first rows. Returns whether a key has too many.
    fn store_in_index(&mut self, rows: &[Word], found: &mut [(RowId, bool)]) -> bool {
        with_arity!(self.rows.arity(), self.store_by_key(rows, found))
    }

    #[inline(always)]
    fn store_by_key(&mut self, rows: &[Word], found: &mut [(RowId, bool)], arity: usize) -> bool {
        let (index, mut is_crowded) = (&mut self.hashed[0], false);
        for row in rows.chunks_exact(arity).take(found.len()) {
            index.prefetch(Key::of_part(row, &index.columns));
            if self.rows.hashing() == Hashing::All {
                self.rows.prefetch_slot(Key::of_row(row));
            }
        }
        for (found, row) in found.iter_mut().zip(rows.chunks_exact(arity)) {
            let place = index.place(&self.rows, row);
            let mut known = None;
            if self.rows.hashing() != Hashing::All {
                let (mut id, count) = index.group_at(place);
                is_crowded |= count > MOST_ROWS_PER_KEY;
                for _ in 0..count {
                    known = known.or(Some(id).filter(|&id| self.rows.row(id).iter().eq(row)));
                    id = index.next(id);
                }
            }
            *found = match known {
                Some(id) => (id, false),
                None => self.rows.insert(row),
            };
            if found.1 {
                index.insert_at(place, found.0);
            }
        }
        is_crowded
    }

    #[inline(always)]
    pub(super) fn store_one(&mut self, row: &[Word]) -> (RowId, bool) {
        debug_assert!(self.lending != Lending::Begun);
        let found = self.rows.insert(row);
        self.cover_rows();
        found
    }

    /// Makes room in what is kept by row.
    #[inline(always)]
    fn cover_rows(&mut self) {
        let extent = self.rows.extent();
        if self.flags.len() < extent {
            self.flags.resize(extent, 0);
            if matches!(self.support, Support::Counted | Support::Ranked) {
                self.counts.resize(extent, 0);
            }
            if self.support == Support::Ranked {
                self.ranks.resize(extent, Rank::default());
            }
        }
    }
}
