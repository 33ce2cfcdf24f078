//! Many versions between the old one and the new, each with a stamp.
//!
//! Each change of a row is logged with a link to the one before it. So a reader can see the table as of any stamp,
//! and pays extra only for rows that have changed. A second link jumps further back (Myers's random-access stack),
//! which keeps that cost logarithmic for a row that comes and goes all the time. No row is freed before the table is
//! settled.

use super::{LOGGED, NEW, OLD, PROPOSED, Support, TOUCHED, Table};
use crate::store::{Interner, RowId, Stamp, Word};

#[derive(Clone, Default)]
pub struct Log {
    entries: Vec<Entry>,
    /// By row, if it is [`LOGGED`]: its latest entry.
    latest: Vec<u32>,
    /// Derivations that have come (1) or gone (-1), and are not counted yet.
    derivations: Vec<(Stamp, RowId, i32)>,
    /// How many of the touched rows the indexes have been given.
    indexed: usize,
    /// Nobody asks for the table as of a stamp, so the delta is enough.
    is_forgone: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    stamp: Stamp,
    /// How many entries the row has before this one. The links of its first entry lead to itself.
    depth: u32,
    previous: u32,
    jump: u32,
    is_added: bool,
}

impl Log {
    pub fn bytes(&self) -> usize {
        // Each entry also stands in the delta.
        36 * self.entries.capacity() + 4 * self.latest.capacity() + 16 * self.derivations.capacity()
    }

    /// The entry that follows `previous`. Two jumps of equal length become one of twice that length plus one.
    fn after(&self, previous: u32, stamp: Stamp, is_added: bool) -> Entry {
        let near = self.entries[previous as usize];
        let middle = self.entries[near.jump as usize];
        let far = self.entries[middle.jump as usize];
        let jump = if near.depth - middle.depth == middle.depth - far.depth { middle.jump } else { previous };
        Entry { stamp, depth: near.depth + 1, previous, jump, is_added }
    }
}

impl Table {
    /// The flag [`OLD`] if the row is in the version before `stamp`, and [`NEW`] if it is in that version.
    /// For a row without stamps, these are the flags of its versions as they stand.
    #[inline(always)]
    pub fn versions_at(&self, id: RowId, stamp: Stamp) -> u8 {
        debug_assert!(!self.log.is_forgone);
        let flags = self.flags[id as usize];
        if flags & LOGGED == 0 { flags } else { self.logged_versions(id, stamp) }
    }

    /// Promises that [`Table::versions_at`] will not be asked.
    pub fn forgo_log(&mut self) {
        self.log.is_forgone = true;
    }

    pub fn contains_at(&self, row: &[Word], stamp: Stamp) -> bool {
        self.rows.find(row).is_some_and(|id| self.versions_at(id, stamp) & NEW != 0)
    }

    #[inline]
    fn logged_versions(&self, id: RowId, stamp: Stamp) -> u8 {
        let mut entry = self.log.entries[self.log.latest[id as usize] as usize];
        while entry.stamp > stamp {
            if entry.depth == 0 {
                return if entry.is_added { 0 } else { OLD | NEW };
            }
            let far = self.log.entries[entry.jump as usize];
            entry = if far.stamp >= stamp { far } else { self.log.entries[entry.previous as usize] };
        }
        match (entry.stamp == stamp, entry.is_added) {
            (true, true) => NEW,
            (true, false) => OLD,
            (false, true) => OLD | NEW,
            (false, false) => 0,
        }
    }

    /// Carries out what was proposed, as the version `stamp`. After the last such, call [`Table::end_stamps`].
    #[inline]
    pub fn commit_at(&mut self, stamp: Stamp) {
        for at in 0..self.proposed.len() {
            let id = self.proposed[at];
            self.flags[id as usize] &= !PROPOSED;
            self.touch(id);
            let is_wanted = self.is_wanted(id);
            if is_wanted != self.is_in_any(id, NEW) {
                self.log_change(id, stamp, is_wanted);
            }
        }
        self.proposed.clear();
    }

    #[inline]
    fn log_change(&mut self, id: RowId, stamp: Stamp, is_added: bool) {
        if is_added {
            self.enter(id);
            self.delta.added.push(id);
            self.delta.added_at.push(stamp);
        } else {
            self.leave(id);
            self.delta.removed.push(id);
            self.delta.removed_at.push(stamp);
        }
        if self.log.is_forgone {
            return;
        }
        if self.log.latest.len() < self.flags.len() {
            self.log.latest.resize(self.flags.capacity(), 0);
        }
        let own = self.log.entries.len() as u32;
        let latest = std::mem::replace(&mut self.log.latest[id as usize], own);
        let entry = if self.is_in_any(id, LOGGED) {
            self.log.after(latest, stamp, is_added)
        } else {
            Entry { stamp, depth: 0, previous: own, jump: own, is_added }
        };
        self.flags[id as usize] |= LOGGED;
        self.log.entries.push(entry);
    }

    /// Like [`Table::derive`], for derivations that each have a stamp. They may come in any order.
    pub fn derive_at(&mut self, rows: &[Word], stamps: &[Stamp], change: i32) {
        debug_assert_eq!(self.support, Support::Counted);
        self.store_all(rows, stamps.len(), |table, at, id, _| table.log.derivations.push((stamps[at], id, change)));
    }

    /// Commits the derivations that have a stamp, and makes all versions visible to the indexes.
    pub fn end_stamps(&mut self, interner: &Interner) {
        let mut derivations = std::mem::take(&mut self.log.derivations);
        // They come in a few sorted runs, which the stable sort merges.
        derivations.sort_by_key(|&(stamp, ..)| stamp);
        for version in derivations.chunk_by(|one, other| one.0 == other.0) {
            for &(_, id, change) in version {
                self.counts[id as usize] += i64::from(change);
                self.want(id, self.counts[id as usize] > 0);
            }
            self.commit_at(version[0].0);
        }
        derivations.clear();
        self.log.derivations = derivations;
        let touched = std::mem::take(&mut self.touched);
        self.index(&touched[self.log.indexed..], interner);
        self.log.indexed = touched.len();
        self.touched = touched;
    }

    /// Whether [`Table::settle`] has anything to do.
    pub fn is_unsettled(&self) -> bool {
        !self.delta.is_empty() || !self.touched.is_empty()
    }

    /// Makes the last of the stamped versions the old one.
    pub(super) fn settle_stamps(&mut self) {
        let mut touched = std::mem::take(&mut self.touched);
        touched.retain(|&id| {
            let flags = &mut self.flags[id as usize];
            *flags &= !(TOUCHED | LOGGED);
            let has_left = *flags & NEW == 0;
            if !has_left {
                *flags |= OLD;
            }
            has_left
        });
        self.release(&touched);
        touched.clear();
        self.touched = touched;
        self.log.entries.clear();
        self.log.indexed = 0;
        self.delta.clear();
    }
}
