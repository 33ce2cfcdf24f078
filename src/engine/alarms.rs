//! When each table next has something to do: a tournament tree over the order of evaluation.

use std::ops::Range;

use crate::value::Tick;

const NEVER: Tick = Tick::MAX;

#[derive(Clone)]
pub struct Alarms {
    /// Node `n` has the earlier tick of nodes `2n` and `2n + 1`. The second half are the leaves, by position.
    nodes: Vec<Tick>,
}

impl Alarms {
    pub fn new(tables: usize) -> Alarms {
        Alarms { nodes: vec![NEVER; 2 * tables.next_power_of_two()] }
    }

    #[inline]
    fn leaf(&self, position: usize) -> usize {
        self.nodes.len() / 2 + position
    }

    #[inline]
    pub fn get(&self, position: usize) -> Tick {
        self.nodes[self.leaf(position)]
    }

    #[inline]
    pub fn set(&mut self, position: usize, tick: Option<Tick>) {
        let (mut node, mut tick) = (self.leaf(position), tick.unwrap_or(NEVER));
        while self.nodes[node] != tick {
            self.nodes[node] = tick;
            if node == 1 {
                break;
            }
            tick = tick.min(self.nodes[node ^ 1]);
            node /= 2;
        }
    }

    /// Sets the alarm unless it is set for an earlier tick.
    #[inline]
    pub fn bring_forward(&mut self, position: usize, tick: Tick) {
        let mut node = self.leaf(position);
        while node > 0 && self.nodes[node] > tick {
            self.nodes[node] = tick;
            node /= 2;
        }
    }

    #[inline]
    pub fn earliest(&self) -> Option<Tick> {
        Some(self.nodes[1]).filter(|&tick| tick != NEVER)
    }

    pub fn earliest_among(&self, positions: &Range<usize>) -> Option<Tick> {
        let (mut start, mut end, mut earliest) = (self.leaf(positions.start), self.leaf(positions.end), NEVER);
        while start < end {
            earliest = earliest.min(self.nodes[start]).min(self.nodes[end - 1]);
            (start, end) = (start.div_ceil(2), end / 2);
        }
        Some(earliest).filter(|&tick| tick != NEVER)
    }

    /// The first position whose alarm is at or before `tick`.
    #[inline]
    pub fn first_due(&self, tick: Tick) -> Option<usize> {
        self.earliest().filter(|&earliest| earliest <= tick)?;
        let mut node = 1;
        while node < self.leaf(0) {
            node = 2 * node + usize::from(self.nodes[2 * node] > tick);
        }
        Some(node - self.leaf(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_like_a_list_of_ticks() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 1..20 {
            let (mut alarms, mut model) = (Alarms::new(count), vec![None; count]);
            for _ in 0..200 {
                let (position, tick) = (random.usize(..count), random.i64(0..30));
                if random.bool() {
                    model[position] = random.bool().then_some(tick);
                    alarms.set(position, model[position]);
                } else {
                    model[position] = Some(model[position].unwrap_or(tick).min(tick));
                    alarms.bring_forward(position, tick);
                }
                let some = position..random.usize(position..=count);
                assert_eq!(alarms.earliest_among(&some), model[some].iter().flatten().min().copied());
                assert_eq!(alarms.first_due(10), model.iter().position(|due| due.is_some_and(|due| due <= 10)));
            }
        }
    }
}
