//! Unknown times, and the law that their order is transitive.

use std::collections::VecDeque;

use hashbrown::HashSet;

use super::{Logic, Model};
use crate::budget::LimitExceeded;
use crate::graph;
use crate::network::Map;
use crate::sat::Lit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Time(usize);

#[derive(Default)]
pub struct Order {
    count: usize,
    not_after: Map<(Time, Time), Lit>,
    /// The triples for which transitivity has been stated.
    chains: HashSet<[Time; 3]>,
}

impl Model {
    /// Times have the same rank if they are the same moment, and earlier ones a lower rank.
    pub fn rank(&self, time: Time) -> usize {
        self.ranks[time.0]
    }
}

impl Logic<'_> {
    pub fn time(&mut self) -> Time {
        self.order.count += 1;
        Time(self.order.count - 1)
    }

    pub fn not_after(&mut self, a: Time, b: Time) -> Lit {
        if a == b {
            return self.solver.constant(true);
        }
        if !self.order.not_after.contains_key(&(a, b)) {
            let (forth, back) = (self.solver.fresh(), self.solver.fresh());
            self.solver.add([forth, back]);
            self.order.not_after.extend([((a, b), forth), ((b, a), back)]);
        }
        self.order.not_after[&(a, b)]
    }

    /// Both hold if the two times are one moment.
    pub fn simultaneous(&mut self, a: Time, b: Time) -> [Lit; 2] {
        [self.not_after(a, b), self.not_after(b, a)]
    }

    /// The rank of each time in the solver's model. If its order is not transitive, laws that it breaks are added.
    pub(super) fn ranks(&mut self) -> Result<Option<Vec<usize>>, LimitExceeded> {
        let (mut earlier, mut denied) = (vec![Vec::new(); self.order.count], vec![Vec::new(); self.order.count]);
        for (&(a, b), &holds) in &self.order.not_after {
            let edges = if self.solver.value(holds) { &mut earlier } else { &mut denied };
            edges[b.0].push(a.0);
        }
        let ranks = graph::membership(&graph::components(&earlier));
        let mut is_transitive = true;
        for (last, denied) in denied.iter_mut().enumerate() {
            self.flat.budget.check()?;
            denied.retain(|&first| ranks[first] == ranks[last]);
            if !denied.is_empty() {
                is_transitive = false;
                self.state_chains(last, denied, &earlier);
            }
        }
        Ok(is_transitive.then_some(ranks))
    }

    /// States transitivity along a shortest chain from each of `firsts` to `last`.
    fn state_chains(&mut self, last: usize, firsts: &[usize], earlier: &[Vec<usize>]) {
        let (mut next, mut pending) = (vec![None; earlier.len()], VecDeque::from([last]));
        while let Some(time) = pending.pop_front() {
            for &before in earlier[time].iter().filter(|&&before| before != last) {
                if next[before].is_none() {
                    next[before] = Some(time);
                    pending.push_back(before);
                }
            }
        }
        for mut time in firsts.iter().copied() {
            while let Some(middle) = next[time].filter(|&middle| middle != last) {
                let [a, b, c] = [time, middle, last].map(Time);
                if self.order.chains.insert([a, b, c]) {
                    let (premises, conclusion) = ([self.not_after(a, b), self.not_after(b, c)], self.not_after(a, c));
                    self.implies(premises, conclusion);
                }
                time = middle;
            }
        }
    }
}
