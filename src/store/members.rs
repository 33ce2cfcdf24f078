//! Tells whether a row has been seen, for a table in which nobody looks for the id of a row.
//!
//! Rows that differ only in the lowest bits of their last column share a slot, with a bit for each, as in the leaves of
//! Soufflé's Brie. The rows that a recursion derives mostly lie close together, so the set is many times smaller than a
//! hash table of them, and it is never larger.

use super::Word;
use super::slots::{Key, Slots};

/// How many rows ahead a slot is fetched.
const AHEAD: usize = 24;

#[derive(Clone, Default)]
pub struct Members {
    pub slots: Slots<()>,
    /// Buffers.
    keys: Vec<Key>,
    new: Vec<u32>,
}

impl Members {
    /// Adds `count` rows that lie one after the other, and returns the positions of those that it did not have. It adds
    /// none if the words of one do not fit in a key.
    #[inline(always)]
    pub fn add_all(&mut self, rows: &[Word], count: usize, arity: usize) -> Option<&[u32]> {
        self.keys.resize(count, Key::default());
        let mut are_exact = true;
        for (at, key) in self.keys.iter_mut().enumerate() {
            *key = Key::of_row(&rows[at * arity..][..arity]);
            are_exact &= key.is_exact();
        }
        if !are_exact {
            return None;
        }
        for key in self.keys.iter().take(AHEAD) {
            self.slots.prefetch(key.split().0);
        }
        self.new.resize(count.max(self.new.len()), 0);
        let mut found = 0;
        for (at, key) in self.keys.iter().enumerate() {
            if let Some(later) = self.keys.get(at + AHEAD) {
                self.slots.prefetch(later.split().0);
            }
            let (shared, bit) = key.split();
            self.new[found] = at as u32;
            found += usize::from(self.slots.set_bit(shared, bit));
        }
        Some(&self.new[..found])
    }
}
