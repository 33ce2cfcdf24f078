//! Encodes tests on aggregates.
//!
//! Counts and sums of ints become a decision diagram for "at least k", which all tests on one group share. For the
//! others, each value that the aggregate can take gets a literal.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::ground::{Ground, Test};
use crate::engine::{Cause, Heap, Total};
use crate::limits;
use crate::program::Aggregator;
use crate::sat::{Lit, Solver};
use crate::value::{Comparison, Value};

/// Beyond any sum of ints.
const BEYOND: i128 = i128::MAX / 4;

const FEW_TERMS: usize = 8;

enum Encoded {
    Diagram(Diagram),
    /// `None` stands for an aggregate over nothing.
    Outcomes(Vec<(Option<Value>, Lit)>),
}

/// What has been encoded for each group, while the groups do not change.
#[derive(Default)]
pub struct Tallies(HashMap<(usize, Aggregator), Encoded>);

impl Tallies {
    /// A literal that is true exactly when the test holds.
    pub fn encode(
        &mut self,
        test: &Test,
        ground: &Ground,
        lits: &[Lit],
        heap: &Heap,
        sat: &mut Solver,
    ) -> Result<Lit, Cause> {
        let tuples = || {
            let live = ground.groups[test.group]
                .tuples
                .iter()
                .filter(|(atom, _)| ground.atoms[*atom as usize].live_supports > 0);
            live.map(|&(atom, term)| (heap.value(term).into_owned(), lits[atom as usize]))
        };
        let encoded = match self.0.entry((test.group, test.aggregator)) {
            hashbrown::hash_map::Entry::Occupied(known) => known.into_mut(),
            hashbrown::hash_map::Entry::Vacant(place) => {
                place.insert(encode_group(test.aggregator, tuples().collect(), sat)?)
            }
        };
        let guards: Vec<(Comparison, Value)> =
            test.guards.iter().map(|&(comparison, bound)| (comparison, heap.value(bound).into_owned())).collect();
        let mut parts = Vec::new();
        match encoded {
            Encoded::Diagram(diagram) => {
                for (comparison, bound) in &guards {
                    parts.push(diagram.compare(*comparison, bound, sat)?);
                }
            }
            Encoded::Outcomes(outcomes) => {
                let passes = |outcome: &Option<Value>, (comparison, bound): &(Comparison, Value)| match (
                    outcome,
                    test.aggregator,
                ) {
                    (Some(value), _) => comparison.holds(value, bound),
                    (None, Aggregator::Min) => comparison.accepts(Ordering::Greater),
                    (None, Aggregator::Max) => comparison.accepts(Ordering::Less),
                    (None, _) => false,
                };
                parts.push(
                    sat.or(outcomes
                        .iter()
                        .filter(|(outcome, _)| guards.iter().all(|guard| passes(outcome, guard)))
                        .map(|&(_, lit)| lit)),
                );
            }
        }
        parts.extend(test.needs_a_tuple.then(|| sat.or(tuples().map(|(_, lit)| lit))));
        Ok(sat.and(parts))
    }
}

fn encode_group(aggregator: Aggregator, mut terms: Vec<(Value, Lit)>, sat: &mut Solver) -> Result<Encoded, Cause> {
    Ok(match aggregator {
        Aggregator::Count => Encoded::Diagram(Diagram::new(terms.into_iter().map(|(_, lit)| (1, lit)))),
        Aggregator::Sum if terms.iter().all(|(term, _)| !matches!(term, Value::Float(_))) => {
            Encoded::Diagram(Diagram::new(terms.into_iter().filter_map(|(term, lit)| Some((term.as_int()?, lit)))))
        }
        Aggregator::Sum | Aggregator::Avg => Encoded::Outcomes(totals(&terms, aggregator == Aggregator::Avg, sat)?),
        Aggregator::Min | Aggregator::Max => {
            terms.retain(|(term, _)| *term != Value::Null);
            terms.sort_by(|a, b| if aggregator == Aggregator::Min { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });
            let (mut outcomes, mut none_so_far) = (Vec::new(), sat.constant(true));
            for (term, lit) in terms {
                outcomes.push((Some(term), sat.and([none_so_far, lit])));
                none_so_far = sat.and([none_so_far, !lit]);
            }
            outcomes.push((None, none_so_far));
            Encoded::Outcomes(outcomes)
        }
    })
}

fn totals(terms: &[(Value, Lit)], averaged: bool, sat: &mut Solver) -> Result<Vec<(Option<Value>, Lit)>, Cause> {
    let mut states = vec![(Total::default(), sat.constant(true))];
    for (term, lit) in terms {
        let mut ways = BTreeMap::new();
        for (without, reached) in states {
            limits::check()?;
            let mut with = without.clone();
            with.change(term, 1);
            for (total, choice) in [(without, !*lit), (with, *lit)] {
                ways.entry(total.key(averaged))
                    .or_insert_with(|| (total, Vec::new()))
                    .1
                    .push(sat.and([reached, choice]));
            }
        }
        states = ways.into_values().map(|(total, ways)| (total, sat.or(ways))).collect();
    }
    Ok(states
        .into_iter()
        .map(|(total, lit)| (if averaged { total.average() } else { total.sum().ok().flatten() }, lit))
        .collect())
}

/// A sum of weighted literals.
struct Diagram {
    /// Positive weights, descending; a negative one is turned round and goes into `offset`.
    terms: Vec<(i128, Lit)>,
    offset: i128,
    /// For each position, the sum of the weights from there on.
    remaining: Vec<i128>,
    /// For each position, the nodes for "the terms from here on give at least k". One node serves an interval of k:
    /// it is filed under the last, with the first.
    nodes: Vec<BTreeMap<i128, (i128, Lit)>>,
}

impl Diagram {
    fn new(weighted: impl Iterator<Item = (i64, Lit)>) -> Diagram {
        let (mut terms, mut offset) = (Vec::new(), 0);
        for (weight, lit) in weighted.filter(|&(weight, _)| weight != 0) {
            offset += i128::from(weight.min(0));
            terms.push((i128::from(weight).abs(), lit.signed(weight > 0)));
        }
        terms.sort_by_key(|&(weight, _)| -weight);
        let mut remaining = vec![0; terms.len() + 1];
        (0..terms.len()).rev().for_each(|at| remaining[at] = remaining[at + 1] + terms[at].0);
        Diagram { nodes: vec![BTreeMap::new(); terms.len()], terms, offset, remaining }
    }

    fn compare(&mut self, comparison: Comparison, bound: &Value, sat: &mut Solver) -> Result<Lit, Cause> {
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

    fn at_least(&mut self, target: i128, sat: &mut Solver) -> Result<Lit, Cause> {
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
        let mut pending = vec![(0, target)];
        loop {
            if let Some((_, _, lit)) = self.node(0, target, sat) {
                return Ok(lit);
            }
            limits::check()?;
            let (at, sum) = pending[pending.len() - 1];
            let (weight, lit) = self.terms[at];
            match (self.node(at + 1, sum - weight, sat), self.node(at + 1, sum, sat)) {
                (None, _) => pending.push((at + 1, sum - weight)),
                (_, None) => pending.push((at + 1, sum)),
                (Some(with), Some(without)) => {
                    let node = choose(lit, with.2, without.2, sat);
                    self.nodes[at].insert((with.1 + weight).min(without.1), ((with.0 + weight).max(without.0), node));
                    pending.pop();
                }
            }
        }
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
