//! Encodes comparisons of aggregates.
//!
//! A count or a sum of ints is a native sum of the SAT solver, which all comparisons on one group share. For the other
//! aggregates, each value that they can take gets a literal.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::circuit::Lits;
use super::ground::AggregateAtom;
use crate::budget::LimitExceeded;
use crate::sat::{Lit, Solver, SumId};
use crate::store::Total;
use crate::value::{Aggregator, Comparison, Value};

/// No sum of 64-bit ints gets this far, and it leaves room to compute.
const BEYOND: i128 = 1 << 120;

/// A value that an aggregate can take, and the literal that says it does.
struct Outcome {
    /// `None` for an aggregate that has no result.
    value: Option<Value>,
    lit: Lit,
}

/// An aggregator over the tuples of one group. Its parts are made when they are first needed.
pub struct Aggregate {
    pub aggregator: Aggregator,
    /// The first term of each tuple, and the literal that says that the tuple is there.
    tuples: Vec<(Value, Lit)>,
    /// By the number that is taken from each weight, which is 0 other than for averages.
    sums: BTreeMap<i64, SumId>,
    outcomes: Vec<Outcome>,
    has_a_tuple: Option<Lit>,
}

impl Aggregate {
    pub fn new(aggregator: Aggregator, tuples: Vec<(Value, Lit)>) -> Aggregate {
        Aggregate { aggregator, tuples, sums: BTreeMap::new(), outcomes: Vec::new(), has_a_tuple: None }
    }

    /// The parts that have been made stay, with what was learnt from them, if only tuples have gone that are false for
    /// good and some are left.
    pub fn set_tuples(&mut self, tuples: Vec<(Value, Lit)>, sat: &mut Solver) {
        let can_hold = |(_, lit): &&(Value, Lit)| sat.fixed(*lit) != Some(false);
        if !tuples.is_empty() && self.tuples.iter().filter(can_hold).eq(tuples.iter().filter(can_hold)) {
            return;
        }
        let old = std::mem::replace(self, Aggregate::new(self.aggregator, tuples));
        for sum in old.sums.into_values() {
            sat.drop_sum(sum);
        }
    }

    /// Literals that are all true exactly when `atom` holds.
    pub fn conditions(&mut self, atom: &AggregateAtom, sat: &mut Solver) -> Result<Lits, LimitExceeded> {
        let mut conditions = Lits::new();
        let mut needs_a_tuple = atom.needs_a_tuple;
        if let Some(sum) = self.as_sum(sat) {
            for (comparison, bound) in &atom.guards {
                conditions.extend(compare(sum, *comparison, bound, sat));
            }
        } else if let Some(bounds) = self.scaled_bounds_of_average(&atom.guards) {
            // An average is above a bound if the differences from that bound add up to more than 0.
            for (comparison, bound) in bounds {
                let differences =
                    self.tuples.iter().filter_map(|(term, lit)| Some((i128::from(scaled(term)? - bound), *lit)));
                let sum = *self.sums.entry(bound).or_insert_with(|| sat.sum(differences));
                conditions.extend(compare(sum, comparison, &Value::Int(0), sat));
            }
            needs_a_tuple = true;
        } else {
            conditions.push(self.has_passing_outcome(&atom.guards, sat)?);
        }
        if needs_a_tuple {
            conditions.push(*self.has_a_tuple.get_or_insert_with(|| sat.or(self.tuples.iter().map(|&(_, lit)| lit))));
        }
        Ok(conditions)
    }

    /// The native sum, for a count or a sum without floats.
    fn as_sum(&mut self, sat: &mut Solver) -> Option<SumId> {
        let weight: fn(&Value) -> Option<i64> = match self.aggregator {
            Aggregator::Count => |_| Some(1),
            Aggregator::Sum => Value::as_int,
            _ => return None,
        };
        if self.sums.is_empty() {
            if self.aggregator == Aggregator::Sum && self.tuples.iter().any(|(term, _)| matches!(term, Value::Float(_)))
            {
                return None;
            }
            let weighted = self.tuples.iter().filter_map(|(term, lit)| Some((i128::from(weight(term)?), *lit)));
            self.sums.insert(0, sat.sum(weighted));
        }
        Some(self.sums[&0])
    }

    /// `None` unless this is an average whose terms and bounds can all be [`scaled`].
    fn scaled_bounds_of_average(&self, guards: &[(Comparison, Value)]) -> Option<Vec<(Comparison, i64)>> {
        if self.aggregator != Aggregator::Avg
            || self.tuples.iter().any(|(term, _)| scaled(term).is_none())
            || guards.iter().any(|(comparison, _)| comparison.tests_identity())
        {
            return None;
        }
        guards.iter().map(|(comparison, bound)| Some((*comparison, scaled(bound)?))).collect()
    }

    fn has_passing_outcome(&mut self, guards: &[(Comparison, Value)], sat: &mut Solver) -> Result<Lit, LimitExceeded> {
        if self.outcomes.is_empty() {
            self.outcomes = match self.aggregator {
                Aggregator::Min | Aggregator::Max => self.extremes(sat),
                _ => self.totals(sat)?,
            };
        }
        let mut passing = Vec::new();
        for outcome in &self.outcomes {
            let passes = |(comparison, bound): &(Comparison, Value)| match (&outcome.value, self.aggregator) {
                (Some(value), _) => comparison.holds(value, bound),
                (None, Aggregator::Min) => comparison.accepts(Ordering::Greater),
                (None, Aggregator::Max) => comparison.accepts(Ordering::Less),
                (None, _) => false,
            };
            if guards.iter().all(passes) {
                passing.push(outcome.lit);
            }
        }
        Ok(sat.or(passing))
    }

    /// A term is the minimum or maximum if its tuple is there and no better one is.
    fn extremes(&self, sat: &mut Solver) -> Vec<Outcome> {
        let mut best_first: Vec<&(Value, Lit)> = self.tuples.iter().filter(|(term, _)| *term != Value::Null).collect();
        best_first.sort_by(|a, b| if self.aggregator == Aggregator::Min { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });
        let mut outcomes = Vec::new();
        let mut none_so_far = sat.constant(true);
        for (term, lit) in best_first {
            outcomes.push(Outcome { value: Some(term.clone()), lit: sat.and([none_so_far, *lit]) });
            none_so_far = sat.and([none_so_far, !*lit]);
        }
        outcomes.push(Outcome { value: None, lit: none_so_far });
        outcomes
    }

    /// A decision diagram with a layer for each tuple, and a node for each exact total of the tuples so far. There can
    /// be exponentially many.
    fn totals(&self, sat: &mut Solver) -> Result<Vec<Outcome>, LimitExceeded> {
        let is_average = self.aggregator == Aggregator::Avg;
        let mut layer = vec![(Total::default(), sat.constant(true))];
        for (term, lit) in &self.tuples {
            let mut next = BTreeMap::new();
            for (without, is_reached) in layer {
                sat.check_limits()?;
                let mut with = without.clone();
                with.change(term, 1);
                for (total, branch) in [(without, !*lit), (with, *lit)] {
                    let (_, edges) = next.entry(total.key(is_average)).or_insert_with(|| (total, Vec::new()));
                    edges.push(sat.and([is_reached, branch]));
                }
            }
            layer = next.into_values().map(|(total, edges)| (total, sat.or(edges))).collect();
        }
        let value = |total: Total| if is_average { total.average() } else { total.sum().ok().flatten() };
        Ok(layer.into_iter().map(|(total, lit)| Outcome { value: value(total), lit }).collect())
    }
}

/// A number in units of 1/1024, if that is exact and so small that rounding an average cannot change a comparison.
fn scaled(value: &Value) -> Option<i64> {
    let number = value.as_number()? * 1024.0;
    if number.fract() == 0.0 && number.abs() < 1e9 { Some(number as i64) } else { None }
}

/// Literals that are all true exactly when the sum compares with `bound` in this way.
fn compare(sum: SumId, comparison: Comparison, bound: &Value, sat: &mut Solver) -> Lits {
    // The least sum that reaches the bound, and the least that passes it.
    let (reaching, passing) = match *bound {
        Value::Int(int) => (i128::from(int), i128::from(int) + 1),
        Value::Float(float) if !comparison.tests_identity() => {
            let whole = |float: f64| (float as i128).clamp(-BEYOND, BEYOND);
            (whole(float.ceil()), whole(float.floor()) + 1)
        }
        _ => return Lits::from_slice(&[sat.constant(comparison == Comparison::NotEqual)]),
    };
    let only = match comparison {
        Comparison::GreaterOrEqual => sat.at_least(sum, reaching),
        Comparison::Less => !sat.at_least(sum, reaching),
        Comparison::Greater => sat.at_least(sum, passing),
        Comparison::LessOrEqual => !sat.at_least(sum, passing),
        Comparison::Equal => return Lits::from_slice(&[sat.at_least(sum, reaching), !sat.at_least(sum, passing)]),
        Comparison::NotEqual => {
            let differs = [!sat.at_least(sum, reaching), sat.at_least(sum, passing)];
            sat.or(differs)
        }
    };
    Lits::from_slice(&[only])
}
