//! A lower bound on a sum from unsatisfiable cores: the algorithm OLL, with stratification and disjoint cores.
//!
//! The sum is kept as a lower bound plus *soft* literals, each of which adds its weight if it is true. A search assumes
//! that they are all false. If that fails, one of a core must be true, so the core's least weight moves into the bound.
//! Each further true literal of that core still costs as much, which a counter over the core says: "at least 2" becomes
//! a soft literal, and "at least 3" when that one is in a core in turn.

use hashbrown::HashSet;

use crate::sat::{Lit, Solver, SumId};

/// "At least so many literals of a core are true."
#[derive(Clone, Copy, PartialEq)]
struct Count {
    counter: SumId,
    at_least: i128,
}

struct Soft {
    lit: Lit,
    weight: i128,
    /// What it says, unless it is a term of the original sum.
    count: Option<Count>,
}

/// What a core leaves to be added. That waits until the other literals give no more cores, which keeps cores small.
enum Pending {
    Counter(Vec<Lit>),
    Count(Count),
}

pub struct Cores {
    lower_bound: i128,
    soft: Vec<Soft>,
    pending: Vec<(Pending, i128)>,
    /// Only the soft literals of at least this weight are assumed, so that the first cores raise the bound most.
    stratum: i128,
}

impl Cores {
    pub fn new(terms: Vec<(i128, Lit)>, sat: &Solver) -> Cores {
        let (lower_bound, terms) = sat.normalise(terms);
        let soft = terms.into_iter().map(|(weight, lit)| Soft { lit, weight, count: None }).collect();
        let mut cores = Cores { lower_bound, soft, pending: Vec::new(), stratum: i128::MAX };
        cores.lower_stratum();
        cores
    }

    pub fn lower_bound(&self) -> i128 {
        self.lower_bound
    }

    pub fn assumptions(&self) -> Vec<Lit> {
        self.soft.iter().filter(|soft| soft.weight >= self.stratum).map(|soft| !soft.lit).collect()
    }

    /// What holds wherever the sum is at most `cost`: no soft literal is true that would take it higher.
    pub fn implied_by_cost(&self, cost: i128) -> impl Iterator<Item = Lit> {
        self.soft.iter().filter(move |soft| self.lower_bound + soft.weight > cost).map(|soft| !soft.lit)
    }

    /// Takes in assumptions that cannot hold together. Some must be from [`Cores::assumptions`].
    pub fn add_core(&mut self, core: &[Lit]) {
        let core: HashSet<Lit> = core.iter().copied().collect();
        let mut members: Vec<&mut Soft> =
            self.soft.iter_mut().filter(|soft| soft.weight >= self.stratum && core.contains(&!soft.lit)).collect();
        let weight =
            members.iter().map(|soft| soft.weight).min().expect("there is an answer without the soft literals");
        self.lower_bound += weight;
        for soft in &mut members {
            soft.weight -= weight;
            if let Some(count) = soft.count {
                self.pending.push((Pending::Count(Count { at_least: count.at_least + 1, ..count }), weight));
            }
        }
        if members.len() > 1 {
            self.pending.push((Pending::Counter(members.iter().map(|soft| soft.lit).collect()), weight));
        }
        // The next search starts where this one failed, and so need not go through all that came before again.
        let last = self.soft.iter().rposition(|soft| core.contains(&!soft.lit)).unwrap_or(0);
        self.soft.rotate_left(last);
        self.soft.retain(|soft| soft.weight > 0);
    }

    /// Adds assumptions after the present ones were satisfied; returns false if there are no more. `counters` gets the
    /// sums that are made.
    pub fn widen(&mut self, sat: &mut Solver, counters: &mut Vec<SumId>) -> bool {
        if self.pending.is_empty() {
            return self.lower_stratum();
        }
        for (pending, weight) in std::mem::take(&mut self.pending) {
            let count = match pending {
                Pending::Count(count) => count,
                Pending::Counter(core) => {
                    let counter = sat.sum(core.into_iter().map(|lit| (1, lit)));
                    counters.push(counter);
                    Count { counter, at_least: 2 }
                }
            };
            let lit = sat.at_least(count.counter, count.at_least);
            if let Some(known) = self.soft.iter_mut().find(|soft| soft.count == Some(count)) {
                known.weight += weight;
            } else if lit != sat.constant(false) {
                self.soft.push(Soft { lit, weight, count: Some(count) });
            }
        }
        true
    }

    /// Goes down to half the greatest weight that is not assumed yet; returns false if there is none.
    fn lower_stratum(&mut self) -> bool {
        let waiting = self.soft.iter().map(|soft| soft.weight).filter(|&weight| weight < self.stratum);
        let Some(greatest) = waiting.max() else { return false };
        self.stratum = greatest / 2 + 1;
        true
    }
}
