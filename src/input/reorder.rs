//! The reorder buffer, where the rows of one input wait until no earlier one can come.
//!
//! Each batch is sorted as it comes, and the sorted batches are merged through a heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::block::{Block, Run};
use crate::value::Tick;

/// A released block has about so many runs and cells together.
const RELEASED_SIZE: usize = 16 << 10;
const MOST_UNCOPIED: usize = 4;

/// The place of a row in the order of arrival. Rows with equal places keep the order in which they stand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub tick: Tick,
    pub lane: u32,
    /// The number of its batch.
    pub batch: u64,
}

impl Place {
    pub const END: Place = Place { tick: Tick::MAX, lane: u32::MAX, batch: u64::MAX };

    fn of(run: &Run, batch: u64) -> Place {
        Place { tick: run.label.tick, lane: run.label.lane, batch }
    }
}

#[derive(Default)]
pub struct ReorderBuffer {
    /// The place of the next run of each sorted batch, and its index in `batches`.
    heap: BinaryHeap<Reverse<(Place, usize)>>,
    batches: Vec<Sorted>,
    unused: Vec<usize>,
    /// Used again for a later batch.
    spare: Block,
}

#[derive(Default)]
struct Sorted {
    block: Block,
    released: usize,
}

impl ReorderBuffer {
    pub fn first(&self) -> Option<Place> {
        self.heap.peek().map(|&Reverse((place, _))| place)
    }

    /// Takes all rows out of `block`.
    pub fn hold(&mut self, block: &mut Block, batch: u64) {
        block.runs.sort_by_key(|run| (run.label.tick, run.label.lane));
        if let Some(first) = block.runs.first() {
            let index = self.unused.pop().unwrap_or(self.batches.len());
            self.batches.resize_with(self.batches.len().max(index + 1), Sorted::default);
            self.heap.push(Reverse((Place::of(first, batch), index)));
            // A copy takes no more memory than its rows need, which counts if there are many.
            self.batches[index].block = if self.heap.len() <= MOST_UNCOPIED {
                std::mem::replace(block, std::mem::take(&mut self.spare))
            } else {
                block.copy_of(&block.runs)
            };
        }
        block.clear();
    }

    /// The runs that wait, by batch, with its number. Sorting them stably by tick and lane gives the order of arrival.
    pub fn held(&self) -> impl Iterator<Item = (u64, &Block, &[Run])> {
        let mut batches: Vec<_> = self.heap.iter().map(|&Reverse((place, index))| (place.batch, index)).collect();
        batches.sort_unstable();
        batches.into_iter().map(|(number, index)| {
            let Sorted { block, released } = &self.batches[index];
            (number, block, &block.runs[*released..])
        })
    }

    /// Adds to `block` some of the rows whose places are before `limit`.
    pub fn release(&mut self, limit: Place, block: &mut Block) {
        while block.runs.len() + block.next_row() < RELEASED_SIZE
            && self.first().is_some_and(|first| first < limit)
            && let Some(Reverse((place, index))) = self.heap.pop()
        {
            let bound = self.first().map_or(limit, |second| second.min(limit));
            let sorted = &mut self.batches[index];
            let runs = &sorted.block.runs[sorted.released..];
            let count = 1 + runs[1..].iter().take_while(|run| Place::of(run, place.batch) < bound).count();
            for run in &runs[..count] {
                block.append(&sorted.block, run);
            }
            sorted.released += count;
            let left = &runs[count..];
            let Some(next) = left.first() else {
                self.spare = std::mem::take(sorted).block;
                self.unused.push(index);
                continue;
            };
            self.heap.push(Reverse((Place::of(next, place.batch), index)));
            // A few rows from the future must not keep their whole batch in memory.
            if sorted.released > 8 * left.len() {
                let rest = Sorted { block: sorted.block.copy_of(left), released: 0 };
                self.spare = std::mem::replace(sorted, rest).block;
            }
        }
    }
}
