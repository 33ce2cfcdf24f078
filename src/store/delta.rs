//! How a table has changed.

use super::RowId;

/// Names one of many versions that a table goes through before it is settled. Later versions have greater stamps.
pub type Stamp = i64;

#[derive(Clone, Default)]
pub struct Delta {
    pub added: Vec<RowId>,
    pub removed: Vec<RowId>,
    /// The stamp of each change, ascending. Both are empty where there is only one new version.
    pub added_at: Vec<Stamp>,
    pub removed_at: Vec<Stamp>,
}

/// How one version differs from the one before it.
#[derive(Clone, Copy, Default)]
pub struct Changes<'a> {
    pub added: &'a [RowId],
    pub removed: &'a [RowId],
}

/// A place in a [`Delta`]: how many of its additions and removals lie before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor {
    pub added: usize,
    pub removed: usize,
}

impl Delta {
    pub fn len(&self) -> usize {
        self.added.len() + self.removed.len()
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    pub fn clear(&mut self) {
        self.added.clear();
        self.removed.clear();
        self.added_at.clear();
        self.removed_at.clear();
    }

    #[inline]
    pub fn end(&self) -> Cursor {
        Cursor { added: self.added.len(), removed: self.removed.len() }
    }

    /// The changes of a delta without stamps.
    #[inline]
    pub fn changes(&self) -> Changes<'_> {
        Changes { added: &self.added, removed: &self.removed }
    }

    #[inline]
    pub fn between(&self, start: Cursor, end: Cursor) -> Changes<'_> {
        Changes { added: &self.added[start.added..end.added], removed: &self.removed[start.removed..end.removed] }
    }

    pub fn last_stamp(&self) -> Option<Stamp> {
        self.added_at.last().max(self.removed_at.last()).copied()
    }

    /// The stamp of the first change after `cursor`.
    #[inline]
    pub fn next_stamp(&self, cursor: Cursor) -> Option<Stamp> {
        match (self.added_at.get(cursor.added), self.removed_at.get(cursor.removed)) {
            (Some(&added), Some(&removed)) => Some(added.min(removed)),
            (added, removed) => added.or(removed).copied(),
        }
    }

    /// The place after the changes with stamps through `last`.
    pub fn after(&self, last: Stamp) -> Cursor {
        Cursor {
            added: self.added_at.partition_point(|&stamp| stamp <= last),
            removed: self.removed_at.partition_point(|&stamp| stamp <= last),
        }
    }

    /// Like [`Delta::after`], but not before `start`. A view may have read further than a block that was cut short.
    pub fn onwards(&self, start: Cursor, last: Stamp) -> Cursor {
        let end = self.after(last);
        Cursor { added: end.added.max(start.added), removed: end.removed.max(start.removed) }
    }

    /// The changes with `stamp`, which must not be later than [`Delta::next_stamp`]. The cursor moves past them.
    #[inline]
    pub fn take(&self, cursor: &mut Cursor, stamp: Stamp) -> Changes<'_> {
        let start = *cursor;
        while self.added_at.get(cursor.added) == Some(&stamp) {
            cursor.added += 1;
        }
        while self.removed_at.get(cursor.removed) == Some(&stamp) {
            cursor.removed += 1;
        }
        self.between(start, *cursor)
    }
}

impl<'a> Changes<'a> {
    /// Each row, with whether it was added; the removed ones first.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (RowId, bool)> + 'a {
        self.removed.iter().map(|&id| (id, false)).chain(self.added.iter().map(|&id| (id, true)))
    }
}
