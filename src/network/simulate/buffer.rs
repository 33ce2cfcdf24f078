//! A multiset of messages.
//!
//! A static `send` rule sends again at every step, so a buffer holds a count for each message, not copies. Messages are
//! numbered when first sent, and sending one again is an addition.

use crate::network::{Fact, Map};

#[derive(Clone, Default)]
pub struct Buffer {
    /// Every message that was ever sent here.
    counts: Map<Fact, u64>,
    /// The numbers of those that have a copy, oldest first.
    waiting: Vec<usize>,
}

impl Buffer {
    pub fn number(&mut self, message: Fact) -> usize {
        let entry = self.counts.entry(message);
        let number = entry.index();
        entry.or_default();
        number
    }

    pub fn add_copy(&mut self, number: usize) {
        let count = &mut self.counts[number];
        self.waiting.extend((*count == 0).then_some(number));
        *count += 1;
    }

    pub fn count(&self, message: &Fact) -> u64 {
        self.counts.get(message).copied().unwrap_or(0)
    }

    /// Removes copies that are there.
    pub fn take(&mut self, messages: &[(Fact, u64)]) {
        for (message, copies) in messages {
            self.counts.get_mut(message).into_iter().for_each(|count| *count = count.saturating_sub(*copies));
        }
        self.waiting.retain(|&number| self.counts[number] > 0);
    }

    /// The messages with their counts, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (&Fact, u64)> {
        self.waiting
            .iter()
            .filter_map(|&number| self.counts.get_index(number))
            .map(|(message, count)| (message, *count))
    }

    /// The same at two moments exactly if the buffer holds the same set of messages.
    pub fn signature(&self) -> Vec<usize> {
        let mut numbers = self.waiting.clone();
        numbers.sort_unstable();
        numbers
    }
}
