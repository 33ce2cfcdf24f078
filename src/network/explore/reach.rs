//! From which states a goal can still be reached without faults: a backward search along the edges.

use super::search::{Edge, Search, StateId};
use crate::budget::{Budget, LimitExceeded};

/// The edges of a search, reversed.
pub struct Predecessors {
    edges: Vec<Edge>,
    /// Where the edges into each state start, and where the last end.
    starts: Vec<usize>,
    expanded: usize,
}

impl Predecessors {
    pub fn new(search: &Search, budget: &Budget) -> Result<Predecessors, LimitExceeded> {
        let mut starts = vec![0; search.found() as usize + 1];
        for edge in (0..search.expanded()).flat_map(|state| search.edges(state)) {
            starts[edge.end() as usize] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        budget.check_room_for(total * size_of::<Edge>())?;
        let mut edges = vec![Edge::new(0, false); total];
        for state in 0..search.expanded() {
            for edge in search.edges(state) {
                starts[edge.end() as usize] -= 1;
                edges[starts[edge.end() as usize]] = Edge::new(state, edge.is_sure());
            }
        }
        Ok(Predecessors { edges, starts, expanded: search.expanded() as usize })
    }

    /// Whether every real state that the search stands for can be taken to a goal.
    pub fn all_reach(&self, is_goal: &[bool]) -> bool {
        self.reaching(is_goal.to_vec(), Edge::is_sure).into_iter().all(|reaches| reaches)
    }

    /// For each state, whether no real state that it stands for can be taken to a goal. A state that has not been
    /// expanded may lead anywhere.
    pub fn doomed(&self, is_goal: &[bool]) -> Vec<bool> {
        let mut is_hopeful = is_goal.to_vec();
        is_hopeful[self.expanded..].fill(true);
        self.reaching(is_hopeful, |_| true).into_iter().map(|reaches| !reaches).collect()
    }

    fn reaching(&self, mut reaches: Vec<bool>, counts: impl Fn(Edge) -> bool) -> Vec<bool> {
        let mut pending: Vec<StateId> =
            (0..reaches.len() as StateId).filter(|&state| reaches[state as usize]).collect();
        while let Some(state) = pending.pop() {
            for &edge in &self.edges[self.starts[state as usize]..self.starts[state as usize + 1]] {
                if counts(edge) && !std::mem::replace(&mut reaches[edge.end() as usize], true) {
                    pending.push(edge.end());
                }
            }
        }
        reaches
    }
}

impl Search {
    /// How many states a doomed state leads to without faults, itself included.
    pub fn count_from(&self, doomed: StateId) -> usize {
        let (mut seen, mut pending) = (hashbrown::HashSet::<StateId>::from_iter([doomed]), vec![doomed]);
        while let Some(state) = pending.pop() {
            pending.extend(self.edges(state).iter().map(|edge| edge.end()).filter(|&end| seen.insert(end)));
        }
        seen.len()
    }
}
