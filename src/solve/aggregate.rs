//! Encodes tests on aggregates.
//!
//! Counts and sums of ints become circuits for "at least k", which all tests on one group share. For the
//! others, each value that the aggregate can take gets a literal.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::arithmetic::Sum;
use super::ground::{Ground, Test};
use crate::budget::LimitExceeded;
use crate::sat::{Lit, Solver};
use crate::store::{Interner, Total};
use crate::value::{Aggregator, Comparison, Value};

enum Encoded {
    Sum(Sum),
    /// `None` stands for an aggregate over nothing.
    Outcomes(Vec<(Option<Value>, Lit)>),
}

/// What has been encoded for each group, while the groups do not change.
#[derive(Default)]
pub struct Aggregates(HashMap<(usize, Aggregator), Encoded>);

impl Aggregates {
    /// A literal that is true exactly when the test holds.
    pub fn encode(
        &mut self,
        test: &Test,
        ground: &Ground,
        lits: &[Lit],
        interner: &Interner,
        sat: &mut Solver,
    ) -> Result<Lit, LimitExceeded> {
        let tuples = || {
            let live = ground.groups[test.group]
                .tuples
                .iter()
                .filter(|(atom, _)| ground.atoms[*atom as usize].live_supports > 0);
            live.map(|&(atom, term)| (interner.value(term).into_owned(), lits[atom as usize]))
        };
        let guards: Vec<(Comparison, Value)> =
            test.guards.iter().map(|&(comparison, bound)| (comparison, interner.value(bound).into_owned())).collect();
        if test.aggregator == Aggregator::Avg
            && let Some(lit) = average_as_sum(&tuples().collect::<Vec<_>>(), &guards, sat)?
        {
            return Ok(lit);
        }
        let encoded = match self.0.entry((test.group, test.aggregator)) {
            hashbrown::hash_map::Entry::Occupied(known) => known.into_mut(),
            hashbrown::hash_map::Entry::Vacant(place) => {
                place.insert(encode_group(test.aggregator, tuples().collect(), sat)?)
            }
        };
        let mut parts = Vec::new();
        match encoded {
            Encoded::Sum(sum) => {
                for (comparison, bound) in &guards {
                    parts.push(sum.compare(*comparison, bound, sat)?);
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

fn encode_group(
    aggregator: Aggregator,
    mut terms: Vec<(Value, Lit)>,
    sat: &mut Solver,
) -> Result<Encoded, LimitExceeded> {
    Ok(match aggregator {
        Aggregator::Count => Encoded::Sum(Sum::new(terms.into_iter().map(|(_, lit)| (1, lit)))),
        Aggregator::Sum if terms.iter().all(|(term, _)| !matches!(term, Value::Float(_))) => {
            Encoded::Sum(Sum::new(terms.into_iter().filter_map(|(term, lit)| Some((term.as_int()?, lit)))))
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

/// An average is above a bound if the differences from it add up to more than 0. `None` unless the numbers are short
/// enough for that to be exact.
fn average_as_sum(
    terms: &[(Value, Lit)],
    guards: &[(Comparison, Value)],
    sat: &mut Solver,
) -> Result<Option<Lit>, LimitExceeded> {
    let scaled = |value: &Value| {
        let number = value.as_number()? * 1024.0;
        (number.fract() == 0.0 && number.abs() < 1e9).then_some(number as i64)
    };
    let terms: Option<Vec<_>> = terms.iter().map(|(term, lit)| Some((scaled(term)?, *lit))).collect();
    let bounds = guards.iter().map(|(comparison, bound)| scaled(bound).filter(|_| !comparison.tests_identity()));
    let Some((terms, bounds)) = terms.zip(bounds.collect::<Option<Vec<_>>>()) else { return Ok(None) };
    let mut parts = vec![sat.or(terms.iter().map(|&(_, lit)| lit))];
    for ((comparison, _), bound) in guards.iter().zip(bounds) {
        let mut differences = Sum::new(terms.iter().map(|&(term, lit)| (term - bound, lit)));
        parts.push(differences.compare(*comparison, &Value::Int(0), sat)?);
    }
    Ok(Some(sat.and(parts)))
}

fn totals(
    terms: &[(Value, Lit)],
    averaged: bool,
    sat: &mut Solver,
) -> Result<Vec<(Option<Value>, Lit)>, LimitExceeded> {
    let mut states = vec![(Total::default(), sat.constant(true))];
    for (term, lit) in terms {
        let mut ways = BTreeMap::new();
        for (without, reached) in states {
            sat.check_limits()?;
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
