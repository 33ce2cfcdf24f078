//! A table: a set of rows, in its old version and its new one.
//!
//! A row is stored once, with a flag for each version of the table that has it. A change is first only *proposed*.
//! Committing makes it part of the new version and lists it in the delta. A row that has left stays stored until the
//! table is *settled*, since the readers still need the old version to take back what it gave them.
//!
//! There are three ways from the old version to the new: one commit, the rounds of a `recursion`, or many versions with
//! `stamps`.

mod recursion;
mod stamps;
mod storing;

pub use recursion::Ranker;

use super::index::{HashIndex, OrderedIndex};
use super::members::Members;
use super::packed::PackedIndex;
use super::{AHEAD, Delta, Hashing, Interner, Key, RowId, RowSet, Word, prefetch};

/// The version at the last settling.
pub const OLD: u8 = 1;
/// In a recursion, the version before the current round.
pub const PREVIOUS: u8 = 2;
pub const NEW: u8 = 4;
/// What was proposed last is to have the row.
const WANTED: u8 = 8;
/// Listed in `proposed`.
const PROPOSED: u8 = 16;
/// Listed in `touched`.
const TOUCHED: u8 = 32;
const INDEXED: u8 = 64;
/// It has a change with a stamp.
const LOGGED: u8 = 128;

/// What keeps a row in its table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Support {
    /// Nothing: the table is filled once, and never loses a row.
    Fixed,
    /// Its owner said so.
    #[default]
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
    /// How many of its derivations have only premises of lower rank. While the row is only proposed, this is the
    /// highest rank among the premises of its first derivation.
    from_lower: i64,
}

#[derive(Clone, Default)]
pub struct Table {
    pub rows: RowSet,
    /// These three are by row. The last two are empty where the support has no use for them.
    flags: Vec<u8>,
    counts: Vec<i64>,
    ranks: Vec<Rank>,
    /// By row, up to the last that is marked: whether it has been the premise of a derivation.
    was_premise: Vec<bool>,
    support: Support,
    pub hashed: Vec<HashIndex>,
    lending: storing::Lending,
    members: Option<Box<Members>>,
    pub packed: Vec<PackedIndex>,
    pub ordered: Vec<OrderedIndex>,
    proposed: Vec<RowId>,
    /// Ranked rows that may have lost their last derivation from below.
    overdeleted: Vec<RowId>,
    /// The rows that the rounds of a recursion, or the versions with stamps, have looked at.
    touched: Vec<RowId>,
    log: stamps::Log,
    /// How the new version differs from the old.
    pub delta: Delta,
    len: usize,
}

impl Table {
    pub fn new(arity: usize, support: Support, hashing: Hashing) -> Table {
        Table { rows: RowSet::with_hashing(arity, hashing), support, ..Table::default() }
    }

    /// About how much memory it holds, with what its owner keeps for each of its rows.
    pub fn bytes(&self) -> usize {
        let members = self.members.as_ref().map_or(0, |members| members.slots.bytes());
        self.rows.bytes() + members + self.log.bytes() + self.flags.capacity() * self.bytes_beside_row()
    }

    /// About how many bytes it may ask for at once while it takes `more` rows.
    pub fn growth(&self, more: usize) -> usize {
        let doubles = self.flags.len() + more > self.flags.capacity();
        let members = self.members.as_ref().map_or(0, |members| members.slots.growth(more));
        self.rows.growth(more) + members + if doubles { self.flags.len() * self.bytes_beside_row() } else { 0 }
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
    pub fn is_in_any(&self, id: RowId, versions: u8) -> bool {
        self.flags[id as usize] & versions != 0
    }

    pub fn is_wanted(&self, id: RowId) -> bool {
        self.is_in_any(id, WANTED)
    }

    #[inline]
    pub fn was_premise(&self, id: RowId) -> bool {
        self.was_premise.get(id as usize) == Some(&true)
    }

    /// The mark stays until the row is freed.
    #[inline]
    pub fn mark_premises(&mut self, ids: impl Iterator<Item = RowId>) {
        for id in ids {
            if self.was_premise.len() <= id as usize {
                self.was_premise.resize(self.flags.len().max(id as usize + 1), false);
            }
            self.was_premise[id as usize] = true;
        }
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
        ids.filter(|&id| self.is_in_any(id, NEW | OLD | LOGGED)).map(|id| self.row(id))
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

    /// The position in `hashed` of the index on `columns`, which is made if need be.
    pub fn hash_index(&mut self, columns: &[u32]) -> usize {
        if let Some(position) = self.hashed.iter().position(|index| index.columns == columns) {
            return position;
        }
        let mut index = HashIndex::new(columns.to_vec());
        for id in self.indexed_ids() {
            index.insert(&self.rows, id);
        }
        self.hashed.push(index);
        self.lend_if_allowed();
        self.hashed.len() - 1
    }

    /// Likewise in `packed`.
    pub fn packed_index(&mut self, columns: &[u32]) -> usize {
        if let Some(position) = self.packed.iter().position(|index| index.columns == columns) {
            return position;
        }
        let mut index = PackedIndex::new(columns.to_vec(), self.rows.arity());
        for id in self.indexed_ids() {
            index.insert(&self.rows, id);
        }
        self.packed.push(index);
        self.packed.len() - 1
    }

    /// Likewise in `ordered`.
    pub fn ordered_index(&mut self, columns: &[u32], ordered: usize, interner: &Interner) -> usize {
        let is_same = |index: &OrderedIndex| index.columns == columns && index.ordered == ordered;
        if let Some(position) = self.ordered.iter().position(is_same) {
            return position;
        }
        let mut index = OrderedIndex::new(columns.to_vec(), ordered);
        for id in self.indexed_ids() {
            index.insert(&self.rows, id, interner);
        }
        self.ordered.push(index);
        self.ordered.len() - 1
    }

    fn indexed_ids(&self) -> impl Iterator<Item = RowId> + '_ {
        (0..self.flags.len() as RowId).filter(|&id| self.is_in_any(id, INDEXED))
    }

    /// Proposes to add the row.
    #[inline]
    pub fn insert(&mut self, row: &[Word]) -> RowId {
        let (id, _) = self.store_one(row);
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
        if self.add_members(rows, count) {
            return;
        }
        match self.support {
            Support::Fixed | Support::Wanted => self.store_all(
                rows,
                count,
                #[inline(always)]
                |table, _, id, is_new| {
                    if is_new {
                        table.want(id, true);
                    }
                },
            ),
            Support::Counted => self.store_all(
                rows,
                count,
                #[inline(always)]
                |table, _, id, _| {
                    let count = &mut table.counts[id as usize];
                    *count += change;
                    // The first derivation has come, or the last has gone.
                    if *count == i64::from(change > 0) {
                        table.want(id, change > 0);
                    }
                },
            ),
            Support::Ranked => self.store_all(
                rows,
                count,
                #[inline(always)]
                |table, at, id, _| {
                    table.counts[id as usize] += change;
                    if !table.is_in_any(id, NEW) {
                        if change > 0 && table.counts[id as usize] == 1 {
                            table.ranks[id as usize].from_lower = ranks[at] as i64;
                        }
                        table.want(id, table.counts[id as usize] > 0);
                        return;
                    }
                    // There is no branch on the ranks, which would be mispredicted.
                    let own = &mut table.ranks[id as usize];
                    let is_from_lower = ranks[at] < own.rank;
                    own.from_lower += change * i64::from(is_from_lower);
                    if own.from_lower == 0 && is_from_lower {
                        table.overdeleted.push(id);
                    }
                },
            ),
        }
    }

    #[inline(always)]
    fn enter(&mut self, id: RowId) {
        self.len += 1;
        self.flags[id as usize] |= NEW;
    }

    #[inline(always)]
    fn leave(&mut self, id: RowId) {
        self.len -= 1;
        self.flags[id as usize] &= !NEW;
    }

    /// Puts distinct rows into the indexes, unless they are still there.
    fn index(&mut self, ids: &[RowId], interner: &Interner) {
        let lent = self.lent_indexes();
        let Table { rows, flags, .. } = self;
        let fresh = || ids.iter().enumerate().filter(|&(_, &id)| flags[id as usize] & INDEXED == 0);
        for index in &mut self.hashed[lent..] {
            for (at, &id) in fresh() {
                if let Some(&later) = ids.get(at + AHEAD) {
                    index.prefetch(Key::of_part(rows.row(later), &index.columns));
                }
                index.insert(rows, id);
            }
        }
        for index in &mut self.packed {
            for (at, &id) in fresh() {
                if let Some(&later) = ids.get(at + AHEAD) {
                    index.prefetch(Key::of_part(rows.row(later), &index.columns));
                }
                index.insert(rows, id);
            }
        }
        for index in &mut self.ordered {
            for (_, &id) in fresh() {
                index.insert(rows, id, interner);
            }
        }
        for &id in ids {
            flags[id as usize] |= INDEXED;
        }
    }

    /// Frees rows that are in no version. Either all of them are in the indexes, or none.
    fn release(&mut self, ids: &[RowId]) {
        let is_indexed = ids.first().is_some_and(|&id| self.is_in_any(id, INDEXED));
        debug_assert!(ids.iter().all(|&id| self.is_in_any(id, INDEXED) == is_indexed && !self.is_in_any(id, NEW)));
        let indexes = if is_indexed { self.hashed.len() } else { self.lent_indexes() };
        for index in &mut self.hashed[..indexes] {
            for (at, &id) in ids.iter().enumerate() {
                if let Some(&later) = ids.get(at + AHEAD) {
                    index.prefetch(Key::of_part(self.rows.row(later), &index.columns));
                }
                index.remove(&self.rows, id);
            }
        }
        if is_indexed {
            debug_assert!(self.packed.is_empty(), "a packed index cannot lose a row");
            for index in &mut self.ordered {
                for &id in ids {
                    index.remove(&self.rows, id);
                }
            }
        }
        for &id in ids {
            self.flags[id as usize] = 0;
            if let Some(was_premise) = self.was_premise.get_mut(id as usize) {
                *was_premise = false;
            }
        }
        self.rows.remove_all(ids);
    }

    /// Carries out what was proposed. This is called once between two settlings.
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
                    self.leave(id);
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

    #[inline]
    fn touch(&mut self, id: RowId) {
        if !self.is_in_any(id, TOUCHED) {
            self.flags[id as usize] |= TOUCHED;
            self.touched.push(id);
        }
    }

    /// Makes the new version the old one, and frees the rows that have left.
    pub fn settle(&mut self) {
        debug_assert!(self.proposed.is_empty());
        if !self.touched.is_empty() {
            self.settle_stamps();
            return;
        }
        for &id in &self.delta.added {
            self.flags[id as usize] |= OLD;
        }
        if !self.delta.removed.is_empty() {
            let removed = std::mem::take(&mut self.delta.removed);
            self.release(&removed);
            self.delta.removed = removed;
        }
        self.delta.clear();
    }

    /// For a table that is only ever read as a list: puts `words` in place of the rows, all as added, and gives
    /// back the old buffer.
    pub fn replace_list(&mut self, words: &mut Vec<Word>) {
        self.rows.swap_unhashed(words);
        self.delta.clear();
        self.delta.added.extend(0..self.rows.len() as RowId);
    }
}
