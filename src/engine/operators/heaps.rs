//! For each group a binary heap of rows, which knows where each row is.
//!
//! Most rows are far from the best, so they come and go near the leaves in constant time, where a search tree would walk
//! down from its root.

use super::entry;
use crate::store::{RowId, Word};

/// A row, after the word by which it is ordered first.
pub type Entry = (Word, RowId);

/// Each call is given the order, which must always be the same: whether one entry beats another.
#[derive(Clone, Default)]
pub struct Heaps {
    groups: Vec<Vec<Entry>>,
    /// By row: its position in its group.
    positions: Vec<u32>,
}

impl Heaps {
    /// The best one comes first.
    #[inline]
    pub fn entries(&self, group: RowId) -> &[Entry] {
        self.groups.get(group as usize).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub fn best(&self, group: RowId) -> Option<Entry> {
        self.entries(group).first().copied()
    }

    #[inline]
    pub fn contains(&self, group: RowId, row: RowId) -> bool {
        let position = self.positions.get(row as usize);
        position.and_then(|&at| self.entries(group).get(at as usize)).is_some_and(|&(_, own)| own == row)
    }

    #[inline]
    pub fn insert(&mut self, group: RowId, new: Entry, beats: impl Fn(Entry, Entry) -> bool) {
        let heap = entry(&mut self.groups, group, Vec::new());
        heap.push(new);
        let last = heap.len() - 1;
        self.sift(group, last, beats);
    }

    /// The row must be in the group.
    #[inline]
    pub fn remove(&mut self, group: RowId, row: RowId, beats: impl Fn(Entry, Entry) -> bool) {
        debug_assert!(self.contains(group, row));
        let at = self.positions[row as usize] as usize;
        self.groups[group as usize].swap_remove(at);
        self.sift(group, at, beats);
    }

    pub fn pop(&mut self, group: RowId, beats: impl Fn(Entry, Entry) -> bool) -> Option<Entry> {
        let best = self.best(group)?;
        self.remove(group, best.1, beats);
        Some(best)
    }

    /// Moves the entry at a position up or down to its place. What is in the way moves to the place that it has left.
    #[inline]
    fn sift(&mut self, group: RowId, mut at: usize, beats: impl Fn(Entry, Entry) -> bool) {
        let heap = &mut self.groups[group as usize];
        let Some(&moving) = heap.get(at) else { return };
        let start = at;
        while at > 0 && beats(moving, heap[(at - 1) / 2]) {
            heap[at] = heap[(at - 1) / 2];
            self.positions[heap[at].1 as usize] = at as u32;
            at = (at - 1) / 2;
        }
        while at >= start && 2 * at + 1 < heap.len() {
            let mut child = 2 * at + 1;
            if child + 1 < heap.len() {
                child += if beats(heap[child + 1], heap[child]) { 1 } else { 0 };
            }
            if !beats(heap[child], moving) {
                break;
            }
            heap[at] = heap[child];
            self.positions[heap[at].1 as usize] = at as u32;
            at = child;
        }
        heap[at] = moving;
        *entry(&mut self.positions, moving.1, 0) = at as u32;
    }
}

/// The rows of each group in two parts, the *leading* ones and the rest, with a heap for each that has the boundary at
/// its root. Each call is given the order: whether one entry precedes another.
#[derive(Clone, Default)]
pub struct Partition {
    leading: Heaps,
    rest: Heaps,
}

impl Partition {
    pub fn len(&self, group: RowId) -> usize {
        self.leading.entries(group).len() + self.rest.entries(group).len()
    }

    /// The last of the leading entries, and the first of the rest.
    pub fn boundary(&self, group: RowId) -> [Option<Entry>; 2] {
        [self.leading.best(group), self.rest.best(group)]
    }

    /// Returns whether the row leads.
    #[inline]
    pub fn insert(&mut self, group: RowId, new: Entry, precedes: impl Fn(Entry, Entry) -> bool) -> bool {
        let leads = self.leading.best(group).is_some_and(|last| precedes(new, last));
        if leads {
            self.leading.insert(group, new, |one, other| precedes(other, one));
        } else {
            self.rest.insert(group, new, precedes);
        }
        leads
    }

    /// Returns whether the row has led.
    #[inline]
    pub fn remove(&mut self, group: RowId, row: RowId, precedes: impl Fn(Entry, Entry) -> bool) -> bool {
        let has_led = !self.rest.contains(group, row);
        if has_led {
            self.leading.remove(group, row, |one, other| precedes(other, one));
        } else {
            self.rest.remove(group, row, precedes);
        }
        has_led
    }

    /// Moves the boundary until `count` rows lead, or all. `moved` is told of each row that crosses it, and whether
    /// that leads now.
    #[inline]
    pub fn lead_with(
        &mut self,
        group: RowId,
        count: usize,
        precedes: impl Fn(Entry, Entry) -> bool,
        mut moved: impl FnMut(RowId, bool),
    ) {
        let follows = |one, other| precedes(other, one);
        while self.leading.entries(group).len() > count
            && let Some(last) = self.leading.pop(group, follows)
        {
            self.rest.insert(group, last, &precedes);
            moved(last.1, false);
        }
        while self.leading.entries(group).len() < count
            && let Some(first) = self.rest.pop(group, &precedes)
        {
            self.leading.insert(group, first, follows);
            moved(first.1, true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_has_the_boundary_of_a_sorted_list() {
        let precedes = |one: Entry, other: Entry| one.0 < other.0;
        let (mut random, mut partition) = (fastrand::Rng::with_seed(3), Partition::default());
        let mut model: Vec<Option<Word>> = vec![None; 60];
        for _ in 0..5000 {
            let row = random.usize(..model.len());
            if model[row].take().is_some() {
                partition.remove(0, row as RowId, precedes);
            } else {
                let word = *model[row].insert(Word::small(random.i64(0..20)));
                partition.insert(0, (word, row as RowId), precedes);
            }
            let mut sorted: Vec<Word> = model.iter().flatten().copied().collect();
            sorted.sort();
            let count = random.usize(..=sorted.len());
            partition.lead_with(0, count, precedes, |_, _| ());
            let expected = [sorted[..count].last().copied(), sorted.get(count).copied()];
            assert_eq!(partition.boundary(0).map(|entry| entry.map(|(word, _)| word)), expected);
        }
    }
}
