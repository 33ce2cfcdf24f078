//! Things that are due at later ticks.
//!
//! In a window, what comes later mostly leaves later, so most items join the end of a queue. Only the others pay for a
//! priority queue.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use hashbrown::HashMap;

use crate::store::RowId;
use crate::value::Tick;

/// The ticks of out-of-order rows mostly lie within a short stretch, so as many of their lists need no hash table.
const WHEEL: usize = 64;

/// A row is never taken out early: whoever takes it checks that it is still due.
#[derive(Clone, Default)]
pub struct Agenda {
    queue: VecDeque<RowId>,
    /// The ticks of the queue, ascending, each with its number of rows.
    runs: VecDeque<(Tick, usize)>,
    /// The rows that would have been out of order, by their tick: in its slot of a timing wheel, unless that was taken.
    wheel: Vec<(Tick, Vec<RowId>)>,
    lists: HashMap<Tick, Vec<RowId>>,
    list_ticks: BinaryHeap<Reverse<Tick>>,
    spare_lists: Vec<Vec<RowId>>,
}

impl Agenda {
    #[inline(always)]
    pub fn push(&mut self, tick: Tick, row: RowId) {
        match self.runs.back_mut() {
            Some((last, count)) if *last == tick => *count += 1,
            Some((last, _)) if *last > tick => return self.push_out_of_order(tick, row),
            _ => self.runs.push_back((tick, 1)),
        }
        self.queue.push_back(row);
    }

    #[inline]
    fn push_out_of_order(&mut self, tick: Tick, row: RowId) {
        match self.wheel.get_mut(tick as usize % WHEEL) {
            Some((own, list)) if *own == tick && !list.is_empty() => list.push(row),
            _ => self.push_to_other_list(tick, row),
        }
    }

    fn push_to_other_list(&mut self, tick: Tick, row: RowId) {
        self.wheel.resize(WHEEL, (0, Vec::new()));
        let (own, list) = &mut self.wheel[tick as usize % WHEEL];
        if list.is_empty() && !self.lists.contains_key(&tick) {
            *own = tick;
            list.push(row);
            self.list_ticks.push(Reverse(tick));
            return;
        }
        let list = self.lists.entry(tick).or_insert_with(|| {
            self.list_ticks.push(Reverse(tick));
            self.spare_lists.pop().unwrap_or_default()
        });
        list.push(row);
    }

    #[inline]
    pub fn next(&self) -> Option<Tick> {
        earlier(self.runs.front().map(|&(tick, _)| tick), self.list_ticks.peek().map(|tick| tick.0))
    }

    /// Takes a row that is due by `now`, with its tick.
    #[inline(always)]
    pub fn pop_due(&mut self, now: Tick) -> Option<(Tick, RowId)> {
        if self.runs.front().is_none_or(|&(tick, _)| tick > now) {
            self.list_ticks.peek().filter(|tick| tick.0 <= now)?;
            self.queue_first_list();
        }
        let (tick, count) = self.runs.front_mut()?;
        let tick = *tick;
        *count -= 1;
        if *count == 0 {
            self.runs.pop_front();
        }
        Some((tick, self.queue.pop_front()?))
    }

    /// Moves the earliest list, which is due before all of the queue, to the front of that.
    fn queue_first_list(&mut self) {
        let Reverse(tick) = self.list_ticks.pop().expect("a list is due");
        let mut hashed = self.lists.remove(&tick);
        let list = hashed.as_mut().unwrap_or(&mut self.wheel[tick as usize % WHEEL].1);
        let count = list.len();
        self.runs.push_front((tick, count));
        while let Some(row) = list.pop() {
            self.queue.push_front(row);
        }
        // A long list would waste its capacity on the short ones that reuse it.
        list.shrink_to(16.max(4 * count).min(1 << 12));
        self.spare_lists.extend(hashed.filter(|list| list.capacity() <= 16));
    }
}

/// The earlier of two ticks, where `None` is never.
#[inline(always)]
pub fn earlier(one: Option<Tick>, other: Option<Tick>) -> Option<Tick> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_comes_up_at_its_tick() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut agenda, mut model) = (Agenda::default(), Vec::new());
        for now in 0..2000 {
            for row in 0..random.u32(..4) {
                let tick = now + if random.bool() { 200 } else { random.i64(1..200) };
                agenda.push(tick, row);
                model.push((tick, row));
            }
            model.sort_unstable();
            assert_eq!(agenda.next(), model.first().map(|&(tick, _)| tick));
            let mut due: Vec<_> = std::iter::from_fn(|| agenda.pop_due(now)).collect();
            due.sort_unstable();
            assert_eq!(due, model.extract_if(.., |(tick, _)| *tick <= now).collect::<Vec<_>>());
        }
    }
}
