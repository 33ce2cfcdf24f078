//! The least or greatest term of each group.
//!
//! A group is a binary heap that knows where each row is. Most terms are far from the extreme, so they come and go near
//! the leaves in constant time, where a search tree would walk down from its root.

use std::cmp::Ordering;

use super::entry;
use crate::store::{Interner, RowId, Word};

#[derive(Clone)]
pub struct Extremes {
    /// How a term compares with those that it beats.
    wins: Ordering,
    groups: Vec<Vec<(Word, RowId)>>,
    /// By row of the source: its position in its group.
    positions: Vec<u32>,
}

impl Extremes {
    pub fn new(wins: Ordering) -> Extremes {
        Extremes { wins, groups: Vec::new(), positions: Vec::new() }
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
        let items = entry(&mut self.groups, group, Vec::new());
        let mut at = items.len();
        if is_added {
            items.push((term, row));
        } else {
            at = self.positions[row as usize] as usize;
            items.swap_remove(at);
        }
        let Some(&moving) = items.get(at) else { return };
        let beats = |one: Word, other: Word| match (one.as_int(), other.as_int()) {
            (Some(one), Some(other)) => one.cmp(&other) == self.wins,
            _ => interner.value(one).cmp(&interner.value(other)) == self.wins,
        };
        loop {
            let parent = at.checked_sub(1).map(|at| at / 2).filter(|&parent| beats(moving.0, items[parent].0));
            let child = || {
                let children = 2 * at + 1..items.len().min(2 * at + 3);
                let best =
                    children.reduce(|left, right| if beats(items[right].0, items[left].0) { right } else { left });
                best.filter(|&child| beats(items[child].0, moving.0))
            };
            let next = parent.or_else(child);
            items[at] = next.map_or(moving, |next| items[next]);
            *entry(&mut self.positions, items[at].1, 0) = at as u32;
            match next {
                Some(next) => (items[next], at) = (moving, next),
                None => return,
            }
        }
    }
}
