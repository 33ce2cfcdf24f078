//! The least or greatest term of each group.
//!
//! A group is a binary heap that knows where each row is. Most terms are far from the extreme, so they come and go near
//! the leaves in constant time, where a search tree would walk down from its root.

use std::cmp::Ordering;

use super::entry;
use crate::store::{Interner, RowId, Word};

#[derive(Clone)]
pub struct Heaps {
    /// How a term compares with those that it beats.
    wins: Ordering,
    groups: Vec<Vec<(Word, RowId)>>,
    /// By row of the source: its position in its group.
    positions: Vec<u32>,
}

impl Heaps {
    pub fn new(wins: Ordering) -> Heaps {
        Heaps { wins, groups: Vec::new(), positions: Vec::new() }
    }

    pub fn best(&self, group: RowId) -> Option<Word> {
        self.groups.get(group as usize)?.first().map(|&(term, _)| term)
    }

    /// Adds or removes the term of a row. Null is skipped.
    #[inline]
    pub fn change(&mut self, group: RowId, row: RowId, term: Word, is_added: bool, interner: &Interner) {
        if term == Word::NULL {
            return;
        }
        let heap = entry(&mut self.groups, group, Vec::new());
        let mut at = heap.len();
        if is_added {
            heap.push((term, row));
        } else {
            at = self.positions[row as usize] as usize;
            heap.swap_remove(at);
        }
        let Some(&moving) = heap.get(at) else { return };
        let beats = |one: Word, other: Word| interner.order(one, other) == self.wins;
        // Sift up or down. What is in the way moves to the place that `moving` has left.
        loop {
            let mut child = 2 * at + 1;
            let next = if at > 0 && beats(moving.0, heap[(at - 1) / 2].0) {
                (at - 1) / 2
            } else {
                if child + 1 < heap.len() && beats(heap[child + 1].0, heap[child].0) {
                    child += 1;
                }
                if child >= heap.len() || !beats(heap[child].0, moving.0) {
                    break;
                }
                child
            };
            heap.swap(at, next);
            self.positions[heap[at].1 as usize] = at as u32;
            at = next;
        }
        *entry(&mut self.positions, moving.1, 0) = at as u32;
    }
}
