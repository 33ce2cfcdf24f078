//! A table: a set of rows together with how it has changed in this tick.
//!
//! A row is stored once, with a flag for each version of the table that has it. A change is first only *proposed*.
//! Committing makes it part of the new version and lists it for the readers. A row that has left stays stored until
//! the next tick *settles* the table, since the readers still need the old version to take back what it gave them.

use super::index::{HashIndex, OrderedIndex};
use super::packed::PackedIndex;
use super::{AHEAD, BATCH, Hashing, Interner, Key, RowId, RowSet, Word, prefetch, with_arity};

/// The version at the end of the previous tick.
pub const OLD: u8 = 1;
/// In a recursion, the version before the current round.
pub const PREVIOUS: u8 = 2;
pub const NEW: u8 = 4;
const WANTED: u8 = 8;
/// Listed in `proposed`.
const PROPOSED: u8 = 16;
/// Listed in `visited`.
const VISITED: u8 = 32;
const INDEXED: u8 = 64;

#[derive(Clone, Default)]
pub struct Delta {
    pub added: Vec<RowId>,
    pub removed: Vec<RowId>,
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    pub fn clear(&mut self) {
        self.added.clear();
        self.removed.clear();
    }

    /// Each row, with whether it was added; the removed ones first.
    pub fn iter(&self) -> impl Iterator<Item = (RowId, bool)> + '_ {
        self.removed.iter().map(|&id| (id, false)).chain(self.added.iter().map(|&id| (id, true)))
    }
}

/// What keeps a row in its table.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Support {
    /// Nothing: the table is filled at the first tick, and never loses a row.
    Fixed,
    /// An operator said so.
    Wanted,
    /// A count of its derivations.
    Counted,
    /// In a recursion, where counts alone would let a cycle support itself. Rows are ranked in the order in which
    /// they came, and a row stays while it has a derivation from rows of lower rank. When the last such goes, the row
    /// is removed, and comes back with a new rank if it has another derivation once all removals are through.
    Ranked,
}

#[derive(Clone, Copy, Default)]
struct Rank {
    rank: u64,
    from_lower: i64,
}

#[derive(Clone)]
pub struct Table {
    pub rows: RowSet,
    flags: Vec<u8>,
    support: Support,
    counts: Vec<i64>,
    ranks: Vec<Rank>,
    pub hashed: Vec<HashIndex>,
    pub packed: Vec<PackedIndex>,
    pub ordered: Vec<OrderedIndex>,
    proposed: Vec<RowId>,
    /// Ranked rows that may have lost their last derivation from below.
    doubtful: Vec<RowId>,
    /// The rows that the rounds of this tick's recursion have looked at.
    visited: Vec<RowId>,
    /// How the new version differs from the old.
    pub delta: Delta,
    len: usize,
}

impl Table {
    pub fn new(arity: usize, support: Support, hashing: Hashing) -> Table {
        let (flags, counts, ranks, hashed, ordered, proposed, doubtful, visited, delta) = Default::default();
        Table {
            rows: RowSet::with_hashing(arity, hashing),
            flags,
            support,
            counts,
            ranks,
            hashed,
            packed: Vec::new(),
            ordered,
            proposed,
            doubtful,
            visited,
            delta,
            len: 0,
        }
    }

    /// About how much memory it holds, with what an operator keeps for each of its rows.
    pub fn bytes(&self) -> usize {
        self.rows.bytes() + self.flags.capacity() * self.bytes_beside_row()
    }

    /// About how many bytes it may ask for at once while it takes `more` rows.
    pub fn growth(&self, more: usize) -> usize {
        let doubles = self.flags.len() + more > self.flags.capacity();
        self.rows.growth(more) + if doubles { self.flags.len() * self.bytes_beside_row() } else { 0 }
    }

    fn bytes_beside_row(&self) -> usize {
        let support = match self.support {
            Support::Fixed => 0,
            Support::Counted => size_of::<i64>(),
            Support::Ranked => size_of::<i64>() + size_of::<Rank>(),
            Support::Wanted => 32,
        };
        let packed = size_of::<Word>() * self.rows.arity();
        // The flags, and a place in the lists of proposed and of changed rows.
        9 + support + 24 * self.hashed.len() + (16 + packed) * self.packed.len() + 48 * self.ordered.len()
    }

    pub fn support(&self) -> Support {
        self.support
    }

    /// The number of rows in the new version.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn row(&self, id: RowId) -> &[Word] {
        self.rows.row(id)
    }

    #[inline]
    pub fn is_in_all(&self, id: RowId, versions: u8) -> bool {
        self.flags[id as usize] & versions == versions
    }

    #[inline]
    pub fn is_in_any(&self, id: RowId, versions: u8) -> bool {
        self.flags[id as usize] & versions != 0
    }

    pub fn is_wanted(&self, id: RowId) -> bool {
        self.is_in_any(id, WANTED)
    }

    pub fn contains(&self, row: &[Word]) -> bool {
        self.rows.find(row).is_some_and(|id| self.is_in_any(id, NEW))
    }

    /// The rows of the new version.
    pub fn ids(&self) -> impl Iterator<Item = RowId> + '_ {
        (0..self.flags.len() as RowId).filter(|&id| self.is_in_any(id, NEW))
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Word]> {
        self.ids().map(|id| self.row(id))
    }

    /// About `count` rows, spread evenly over the table.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = &[Word]> {
        let ids = (0..self.flags.len() as RowId).step_by(self.flags.len() / count + 1);
        ids.filter(|&id| self.is_in_any(id, NEW | OLD)).map(|id| self.row(id))
    }

    #[inline]
    pub fn rank(&self, id: RowId) -> u64 {
        self.ranks[id as usize].rank
    }

    #[inline(always)]
    pub fn prefetch(&self, id: RowId) {
        self.rows.prefetch_row(id);
        prefetch(&self.flags, id as usize);
    }

    /// Lets every row be found by its words.
    pub fn hash_all(&mut self) {
        self.rows.hash_all((0..).zip(&self.flags).filter(|(_, flags)| **flags != 0).map(|(id, _)| id));
    }

    pub fn hash_index(&mut self, columns: &[u32]) -> usize {
        self.hashed.iter().position(|index| index.columns == columns).unwrap_or_else(|| {
            let mut index = HashIndex::new(columns.to_vec());
            self.indexed_ids().for_each(|id| index.insert(&self.rows, id));
            self.hashed.push(index);
            self.hashed.len() - 1
        })
    }

    pub fn packed_index(&mut self, columns: &[u32]) -> usize {
        self.packed.iter().position(|index| index.columns == columns).unwrap_or_else(|| {
            let mut index = PackedIndex::new(columns.to_vec(), self.rows.arity());
            self.indexed_ids().for_each(|id| index.insert(&self.rows, id));
            self.packed.push(index);
            self.packed.len() - 1
        })
    }

    pub fn ordered_index(&mut self, columns: &[u32], ordered: usize, interner: &Interner) -> usize {
        self.ordered.iter().position(|index| index.columns == columns && index.ordered == ordered).unwrap_or_else(
            || {
                let mut index = OrderedIndex::new(columns.to_vec(), ordered);
                self.indexed_ids().for_each(|id| index.insert(&self.rows, id, interner));
                self.ordered.push(index);
                self.ordered.len() - 1
            },
        )
    }

    fn indexed_ids(&self) -> impl Iterator<Item = RowId> + '_ {
        (0..self.flags.len() as RowId).filter(|&id| self.is_in_any(id, INDEXED))
    }

    #[inline(always)]
    fn store(&mut self, row: &[Word], key: Key) -> (RowId, bool) {
        let (id, is_new) = self.rows.insert_keyed(row, key);
        if is_new && id as usize == self.flags.len() {
            self.flags.push(0);
            if matches!(self.support, Support::Counted | Support::Ranked) {
                self.counts.push(0);
            }
            if self.support == Support::Ranked {
                self.ranks.push(Rank::default());
            }
        }
        (id, is_new)
    }

    /// Stores `count` rows that lie one after the other, and calls `then` with the position of each, its id, and
    /// whether it is new. A new row must be proposed, or it is never freed.
    #[inline(always)]
    pub fn store_all(&mut self, rows: &[Word], count: usize, mut then: impl FnMut(&mut Table, usize, RowId, bool)) {
        with_arity!(self.rows.arity(), self.store_batches(rows, count, &mut then))
    }

    #[inline(always)]
    fn store_batches(
        &mut self,
        rows: &[Word],
        count: usize,
        then: &mut impl FnMut(&mut Table, usize, RowId, bool),
        arity: usize,
    ) {
        let row = |at: usize| &rows[at * arity..][..arity];
        let mut keys = [Key::default(); BATCH];
        let lead = count.min(BATCH);
        for at in 0..count + lead {
            if let Some(due) = at.checked_sub(lead) {
                let (id, is_new) = self.store(row(due), keys[due % BATCH]);
                then(self, due, id, is_new);
            }
            if at < count {
                keys[at % BATCH] = Key::of_row(row(at));
                self.rows.prefetch_slot(keys[at % BATCH]);
            }
        }
    }

    /// Proposes to add the row.
    #[inline]
    pub fn insert(&mut self, row: &[Word]) -> RowId {
        let (id, _) = self.store(row, Key::of_row(row));
        self.want(id, true);
        id
    }

    /// Proposes to remove the row, if it is there.
    pub fn remove(&mut self, row: &[Word]) {
        if let Some(id) = self.rows.find(row) {
            self.want(id, false);
        }
    }

    /// Proposes to have the row, or not to.
    #[inline]
    pub fn want(&mut self, id: RowId, wanted: bool) {
        let flags = &mut self.flags[id as usize];
        if *flags & PROPOSED == 0 {
            self.proposed.push(id);
        }
        *flags = *flags & !WANTED | PROPOSED | if wanted { WANTED } else { 0 };
    }

    /// Takes in `count` derivations that have come (`change` 1) or gone (-1). For a ranked table, `ranks` has the
    /// highest rank among the premises of each.
    pub fn derive(&mut self, rows: &[Word], count: usize, change: i64, ranks: &[u64]) {
        match self.support {
            Support::Fixed | Support::Wanted => self.store_all(rows, count, |table, _, id, is_new| {
                if is_new {
                    table.want(id, true);
                }
            }),
            Support::Counted => self.store_all(rows, count, |table, _, id, _| {
                let count = &mut table.counts[id as usize];
                *count += change;
                if *count == i64::from(change > 0) {
                    table.want(id, change > 0);
                }
            }),
            Support::Ranked => self.store_all(rows, count, |table, at, id, _| {
                table.counts[id as usize] += change;
                if !table.is_in_any(id, NEW) {
                    return table.want(id, table.counts[id as usize] > 0);
                }
                let own = &mut table.ranks[id as usize];
                if ranks[at] < own.rank {
                    own.from_lower += change;
                    if own.from_lower == 0 {
                        table.doubtful.push(id);
                    }
                }
            }),
        }
    }

    #[inline(always)]
    fn enter(&mut self, id: RowId) {
        self.len += 1;
        self.flags[id as usize] |= NEW;
    }

    /// Puts rows that have entered into the indexes, unless they are still there.
    fn index(&mut self, ids: &[RowId], interner: &Interner) {
        let Table { rows, flags, .. } = self;
        let fresh = || ids.iter().enumerate().filter(|&(_, &id)| flags[id as usize] & INDEXED == 0);
        let key_ahead = |at: usize, columns: &[u32]| ids.get(at + AHEAD).map(|&id| Key::of_part(rows.row(id), columns));
        for index in &mut self.hashed {
            for (at, &id) in fresh() {
                key_ahead(at, &index.columns).into_iter().for_each(|key| index.prefetch(key));
                index.insert(rows, id);
            }
        }
        for index in &mut self.packed {
            for (at, &id) in fresh() {
                key_ahead(at, &index.columns).into_iter().for_each(|key| index.prefetch(key));
                index.insert(rows, id);
            }
        }
        self.ordered.iter_mut().for_each(|index| fresh().for_each(|(_, &id)| index.insert(rows, id, interner)));
        ids.iter().for_each(|&id| flags[id as usize] |= INDEXED);
    }

    /// Frees rows that are in no version. Either all of them are in the indexes, or none.
    fn release(&mut self, ids: &[RowId]) {
        if ids.first().is_some_and(|&id| self.is_in_any(id, INDEXED)) {
            for index in &mut self.hashed {
                for (at, &id) in ids.iter().enumerate() {
                    if let Some(&later) = ids.get(at + AHEAD) {
                        index.prefetch(Key::of_part(self.rows.row(later), &index.columns));
                    }
                    index.remove(&self.rows, id);
                }
            }
            self.ordered.iter_mut().for_each(|index| ids.iter().for_each(|&id| index.remove(&self.rows, id)));
        }
        ids.iter().for_each(|&id| self.flags[id as usize] = 0);
        self.rows.remove_all(ids);
    }

    /// Carries out what was proposed. Outside a recursion, this is called once in a tick.
    pub fn commit(&mut self, interner: &Interner) {
        if self.proposed.is_empty() {
            return;
        }
        let mut proposed = std::mem::take(&mut self.proposed);
        for id in proposed.drain(..) {
            self.flags[id as usize] &= !PROPOSED;
            match (self.is_wanted(id), self.is_in_any(id, NEW)) {
                (true, true) => {}
                (true, false) => {
                    self.enter(id);
                    self.delta.added.push(id);
                }
                (false, true) => {
                    self.flags[id as usize] &= !NEW;
                    self.len -= 1;
                    self.delta.removed.push(id);
                }
                (false, false) => self.release(&[id]),
            }
        }
        self.proposed = proposed;
        let added = std::mem::take(&mut self.delta.added);
        self.index(&added, interner);
        self.delta.added = added;
    }

    pub fn has_proposals(&self) -> bool {
        !self.proposed.is_empty()
    }

    pub fn has_doubts(&self) -> bool {
        !self.doubtful.is_empty()
    }

    fn visit(&mut self, id: RowId) {
        if !self.is_in_any(id, VISITED) {
            self.flags[id as usize] |= VISITED;
            self.visited.push(id);
        }
    }

    /// A round of a recursion that removes the rows which have lost their support.
    pub fn commit_doubts(&mut self, round: &mut Delta) {
        while let Some(id) = self.doubtful.pop() {
            if self.is_in_any(id, NEW) && self.ranks[id as usize].from_lower == 0 {
                self.flags[id as usize] &= !NEW;
                self.len -= 1;
                self.want(id, self.counts[id as usize] > 0);
                round.removed.push(id);
            }
        }
    }

    /// A round of a recursion that carries out what was proposed. New rows take their ranks from `last_rank`.
    pub fn commit_round(&mut self, round: &mut Delta, last_rank: &mut u64, interner: &Interner) {
        let mut proposed = std::mem::take(&mut self.proposed);
        for id in proposed.drain(..) {
            self.flags[id as usize] &= !PROPOSED;
            self.visit(id);
            match (self.is_wanted(id), self.is_in_any(id, NEW)) {
                (true, false) => {
                    self.enter(id);
                    if self.support == Support::Ranked {
                        *last_rank += 1;
                        self.ranks[id as usize] = Rank { rank: *last_rank, from_lower: self.counts[id as usize] };
                    }
                    round.added.push(id);
                }
                (false, true) => {
                    self.flags[id as usize] &= !NEW;
                    self.len -= 1;
                    round.removed.push(id);
                }
                _ => {}
            }
        }
        self.proposed = proposed;
        self.index(&round.added, interner);
    }

    /// Called when the readers inside the recursion have seen the round.
    pub fn end_round(&mut self, round: &mut Delta) {
        round.added.drain(..).for_each(|id| self.flags[id as usize] |= PREVIOUS);
        round.removed.drain(..).for_each(|id| self.flags[id as usize] &= !PREVIOUS);
    }

    /// Sums up the rounds of a recursion.
    pub fn end_recursion(&mut self) {
        for id in std::mem::take(&mut self.visited) {
            self.flags[id as usize] &= !VISITED;
            match (self.is_in_any(id, NEW), self.is_in_any(id, OLD)) {
                (true, true) => {}
                (true, false) => self.delta.added.push(id),
                (false, true) => self.delta.removed.push(id),
                (false, false) => self.release(&[id]),
            }
        }
    }

    /// Makes the new version the old one.
    pub fn settle(&mut self) {
        let mut delta = std::mem::take(&mut self.delta);
        delta.added.iter().for_each(|&id| self.flags[id as usize] |= OLD);
        self.release(&delta.removed);
        delta.clear();
        self.delta = delta;
    }

    /// For arrivals, which are only ever read as a list: puts `words` in place of the rows, all as added, and gives
    /// back the old buffer.
    pub fn replace_list(&mut self, words: &mut Vec<Word>) {
        self.rows.swap_unhashed(words);
        self.delta.added.clear();
        self.delta.added.extend(0..self.rows.len() as RowId);
    }
}
