//! Things that are due at later ticks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;

use crate::value::Tick;

/// Lists of items by their tick. An item is never taken out early: whoever takes it checks that it is still due.
#[derive(Clone)]
pub struct Agenda<T> {
    lists: HashMap<Tick, Vec<T>>,
    ticks: BinaryHeap<Reverse<Tick>>,
    spare: Option<Vec<T>>,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Agenda { lists: HashMap::new(), ticks: BinaryHeap::new(), spare: None }
    }
}

impl<T> Agenda<T> {
    #[inline]
    pub fn at(&mut self, tick: Tick) -> &mut Vec<T> {
        self.lists.entry(tick).or_insert_with(|| {
            self.ticks.push(Reverse(tick));
            self.spare.take().unwrap_or_default()
        })
    }

    pub fn next(&self) -> Option<Tick> {
        self.ticks.peek().map(|tick| tick.0)
    }

    /// The earliest list, if it is due by `now`. Hand it back with `recycle`.
    pub fn take_due(&mut self, now: Tick) -> Option<(Tick, Vec<T>)> {
        let tick = self.next().filter(|&tick| tick <= now)?;
        self.ticks.pop();
        Some((tick, self.lists.remove(&tick)?))
    }

    pub fn recycle(&mut self, mut list: Vec<T>) {
        // A long list would make the short ones that reuse it waste its room.
        if list.capacity() <= 4 * list.len().max(4) {
            list.clear();
            self.spare = Some(list);
        }
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Tick, &[T])> {
        self.lists.iter().map(|(tick, list)| (*tick, &list[..]))
    }
}
