//! The reorder buffer, where the rows of one input wait until no earlier one can come.
//!
//! Each batch is sorted as it comes, and the sorted batches are merged through a heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use crate::block::{Block, Run};
use crate::value::Tick;

/// A released block has about so many runs and cells together.
const RELEASED_SIZE: usize = 16 << 10;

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
            self.batches[index] = Sorted { block: block.copy_of(&block.runs), released: 0 };
            self.heap.push(Reverse((Place::of(first, batch), index)));
        }
        block.clear();
    }

    /// Adds to `block` some of the rows whose places are before `limit`.
    pub fn release(&mut self, limit: Place, block: &mut Block) {
        while block.runs.len() + block.next_row() < RELEASED_SIZE
            && let Some(mut first) = self.heap.peek_mut()
            && first.0.0 < limit
        {
            let Reverse((place, index)) = *first;
            let sorted = &mut self.batches[index];
            block.append(&sorted.block, &sorted.block.runs[sorted.released]);
            sorted.released += 1;
            let left = &sorted.block.runs[sorted.released..];
            let Some(next) = left.first() else {
                PeekMut::pop(first);
                *sorted = Sorted::default();
                self.unused.push(index);
                continue;
            };
            first.0.0 = Place::of(next, place.batch);
            // A few rows from the future must not keep their whole batch in memory.
            if sorted.released > 8 * left.len() {
                *sorted = Sorted { block: sorted.block.copy_of(left), released: 0 };
            }
        }
    }
}
