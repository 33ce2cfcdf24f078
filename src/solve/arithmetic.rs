//! Circuits for "these weighted literals add up to at least k".
//!
//! A decision diagram propagates best, so it is tried first. Where it would be too large, a count is sorted by a
//! network of comparators, and any other sum is added in binary.

use std::collections::{BTreeMap, VecDeque};

use crate::budget::LimitExceeded;
use crate::sat::{Lit, Solver};
use crate::value::{Comparison, Value};

/// Beyond any sum of ints.
const BEYOND: i128 = i128::MAX / 4;
const FEW_TERMS: usize = 8;
/// The size from which a count's diagram costs more than it saves, and likewise for other sums.
const MOST_COUNTING_NODES: usize = 20_000;
const MOST_NODES: usize = 300_000;

/// A sum of weighted literals.
pub struct Sum {
    /// Positive weights, descending; a negative one is turned round and goes into `offset`.
    terms: Vec<(i128, Lit)>,
    offset: i128,
    /// For each position, the sum of the weights from there on.
    remaining: Vec<i128>,
    /// For each position, the nodes for "the terms from here on give at least k". One node serves an interval of k:
    /// it is filed under the last, with the first.
    nodes: Vec<BTreeMap<i128, (i128, Lit)>>,
    node_count: usize,
    /// Made once the diagram is given up: the sorted literals of a count, or else the bits of the sum.
    digits: Option<Vec<Lit>>,
}

impl Sum {
    pub fn new(weighted: impl Iterator<Item = (i64, Lit)>) -> Sum {
        let (mut terms, mut offset) = (Vec::new(), 0);
        for (weight, lit) in weighted.filter(|&(weight, _)| weight != 0) {
            offset += i128::from(weight.min(0));
            terms.push((i128::from(weight).abs(), lit.signed(weight > 0)));
        }
        terms.sort_by_key(|&(weight, _)| -weight);
        let mut remaining = vec![0; terms.len() + 1];
        (0..terms.len()).rev().for_each(|at| remaining[at] = remaining[at + 1] + terms[at].0);
        Sum { nodes: vec![BTreeMap::new(); terms.len()], terms, offset, remaining, node_count: 0, digits: None }
    }

    pub fn compare(&mut self, comparison: Comparison, bound: &Value, sat: &mut Solver) -> Result<Lit, LimitExceeded> {
        // The least sum that reaches the bound, and the least that passes it.
        let (reaching, passing) = match *bound {
            Value::Int(int) => (i128::from(int), i128::from(int) + 1),
            Value::Float(float) if !comparison.tests_identity() => {
                let whole = |float: f64| (float as i128).clamp(-BEYOND, BEYOND);
                (whole(float.ceil()), whole(float.floor()) + 1)
            }
            _ => return Ok(sat.constant(comparison == Comparison::NotEqual)),
        };
        let mut at_least = |sum: i128| self.at_least(sum - self.offset, sat);
        Ok(match comparison {
            Comparison::GreaterOrEqual => at_least(reaching)?,
            Comparison::Less => !at_least(reaching)?,
            Comparison::Greater => at_least(passing)?,
            Comparison::LessOrEqual => !at_least(passing)?,
            Comparison::Equal | Comparison::NotEqual => {
                let exactly = [at_least(reaching)?, !at_least(passing)?];
                sat.and(exactly).signed(comparison == Comparison::Equal)
            }
        })
    }

    /// The node for a position and a sum with its interval, if it is settled or has been made.
    fn node(&self, at: usize, sum: i128, sat: &Solver) -> Option<(i128, i128, Lit)> {
        match sum {
            ..=0 => Some((-BEYOND, 0, sat.constant(true))),
            _ if sum > self.remaining[at] => Some((self.remaining[at] + 1, BEYOND, sat.constant(false))),
            _ => self.nodes[at]
                .range(sum..)
                .next()
                .map(|(&last, &(first, lit))| (first, last, lit))
                .filter(|node| node.0 <= sum),
        }
    }

    fn at_least(&mut self, target: i128, sat: &mut Solver) -> Result<Lit, LimitExceeded> {
        // One of many and two of few are spelt out. Once demanded or forbidden, they leave no helper variable open.
        let lits = || self.terms.iter().map(|&(_, lit)| lit);
        match (target, self.terms.first()) {
            (1, _) => return Ok(sat.or(lits())),
            (2, Some((1, _))) if self.terms.len() <= FEW_TERMS => {
                let pairs =
                    lits().enumerate().flat_map(|(at, first)| lits().skip(at + 1).map(move |second| [first, second]));
                let pairs: Vec<Lit> = pairs.map(|pair| sat.and(pair)).collect();
                return Ok(sat.or(pairs));
            }
            _ => {}
        }
        let is_count = self.terms.first().is_some_and(|&(weight, _)| weight == 1);
        let mut pending = vec![(0, target)];
        loop {
            if let Some((_, _, lit)) = self.node(0, target, sat) {
                return Ok(lit);
            }
            if is_count
                && target * (self.remaining[0] - target) > MOST_COUNTING_NODES.max(20 * self.terms.len()) as i128
            {
                return Ok(self.digits(true, sat)?[target as usize - 1]);
            }
            if !is_count && self.node_count > MOST_NODES {
                let reaches = |lower: Lit, (at, &bit): (usize, &Lit), sat: &mut Solver| {
                    if target >> at & 1 == 1 { sat.and([bit, lower]) } else { sat.or([bit, lower]) }
                };
                let bits = self.digits(false, sat)?.iter().enumerate();
                return Ok(bits.fold(sat.constant(true), |lower, bit| reaches(lower, bit, sat)));
            }
            sat.check_limits()?;
            let (at, sum) = pending[pending.len() - 1];
            let (weight, lit) = self.terms[at];
            match (self.node(at + 1, sum - weight, sat), self.node(at + 1, sum, sat)) {
                (None, _) => pending.push((at + 1, sum - weight)),
                (_, None) => pending.push((at + 1, sum)),
                (Some(with), Some(without)) => {
                    let node = choose(lit, with.2, without.2, sat);
                    self.nodes[at].insert((with.1 + weight).min(without.1), ((with.0 + weight).max(without.0), node));
                    self.node_count += 1;
                    pending.pop();
                }
            }
        }
    }

    fn digits(&mut self, is_count: bool, sat: &mut Solver) -> Result<&[Lit], LimitExceeded> {
        let digits = match self.digits.take() {
            Some(digits) => digits,
            None if is_count => sort(self.terms.iter().map(|&(_, lit)| lit).collect(), sat)?,
            None => add(&self.terms, sat)?,
        };
        Ok(self.digits.insert(digits))
    }
}

/// `with` if `lit` holds, else `without`, which implies `with`.
fn choose(lit: Lit, with: Lit, without: Lit, sat: &mut Solver) -> Lit {
    if with == without {
        return with;
    }
    if (with, without) == (sat.constant(true), sat.constant(false)) {
        return lit;
    }
    let node = sat.fresh();
    sat.add([!without, node]);
    sat.add([!lit, !with, node]);
    sat.add([!node, with]);
    sat.add([!node, lit, without]);
    node
}

/// Sorts the literals, true ones first, by Batcher's odd-even merging.
fn sort(mut lits: Vec<Lit>, sat: &mut Solver) -> Result<Vec<Lit>, LimitExceeded> {
    let count = lits.len();
    for run in (0..).map(|power| 1 << power).take_while(|&run| run < count) {
        for gap in std::iter::successors(Some(run), |&gap| (gap > 1).then_some(gap / 2)) {
            sat.check_limits()?;
            let firsts =
                (gap % run..count - gap).step_by(2 * gap).flat_map(|start| start..(start + gap).min(count - gap));
            for at in firsts.filter(|at| at / (2 * run) == (at + gap) / (2 * run)) {
                let pair = [lits[at], lits[at + gap]];
                (lits[at], lits[at + gap]) = (sat.or(pair), sat.and(pair));
            }
        }
    }
    Ok(lits)
}

/// The bits of the sum, the lowest first.
fn add(terms: &[(i128, Lit)], sat: &mut Solver) -> Result<Vec<Lit>, LimitExceeded> {
    let (mut bits, mut column) = (Vec::new(), VecDeque::new());
    while !column.is_empty() || terms.iter().any(|(weight, _)| weight >> bits.len() > 0) {
        sat.check_limits()?;
        column.extend(terms.iter().filter(|(weight, _)| weight >> bits.len() & 1 == 1).map(|&(_, lit)| lit));
        let mut carries = VecDeque::new();
        while column.len() > 1 {
            let [a, b, c] = [(); 3].map(|()| column.pop_front().unwrap_or(sat.constant(false)));
            let (both, either) = (sat.and([a, b]), sat.or([a, b]));
            let one = sat.and([either, !both]);
            let (with_third, any) = (sat.and([one, c]), sat.or([one, c]));
            column.push_back(sat.and([any, !with_third]));
            carries.push_back(sat.or([both, with_third]));
        }
        bits.push(column.pop_front().unwrap_or(sat.constant(false)));
        column = carries;
    }
    Ok(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorting_and_adding_give_the_sum() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..40 {
            let mut sat = Solver::new(&Default::default());
            let terms: Vec<(i128, Lit)> = (0..count).map(|_| (random.i128(1..1000), sat.fresh())).collect();
            let sorted = sort(terms.iter().map(|&(_, lit)| lit).collect(), &mut sat).unwrap();
            let bits = add(&terms, &mut sat).unwrap();
            for _ in 0..20 {
                let choices: Vec<Lit> = terms.iter().map(|(_, lit)| lit.signed(random.bool())).collect();
                assert!(sat.solve(&choices).unwrap());
                let chosen = || terms.iter().filter(|(_, lit)| sat.value(*lit));
                assert!(sorted.iter().enumerate().all(|(at, &lit)| sat.value(lit) == (at < chosen().count())));
                let sum = bits.iter().rev().fold(0, |sum, &bit| 2 * sum + i128::from(sat.value(bit)));
                assert_eq!(sum, chosen().map(|(weight, _)| weight).sum());
            }
        }
    }
}
