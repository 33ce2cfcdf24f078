//! Counts, sums, averages, minima and maxima by group. A change costs constant time, or at worst a logarithm
//! for the last two.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::extremes::Extremes;
use super::groups::Groups;
use super::{Flow, NO_ROW, Row, entry, extended};
use crate::budget::Budget;
use crate::engine::Cause;
use crate::store::{RowId, Total, Word, prefetch};
use crate::value::{Aggregator, Comparison, Value};

#[derive(Clone, Copy)]
struct Tally {
    tuples: u32,
    row: RowId,
    is_changed: bool,
}

const EMPTY: Tally = Tally { tuples: 0, row: NO_ROW, is_changed: false };

#[derive(Clone)]
pub struct Aggregate {
    aggregator: Aggregator,
    /// It gives the aggregate of every subset.
    possible: bool,
    groups: Groups,
    /// These are by group, and empty where the aggregator has no use for them.
    tallies: Vec<Tally>,
    totals: Vec<Total>,
    extremes: Extremes,
    terms: Vec<BTreeMap<Value, u32>>,
    rows: Vec<Vec<RowId>>,
    changed: Vec<RowId>,
}

impl Aggregate {
    pub fn new(keys: usize, aggregator: Aggregator, possible: bool) -> Aggregate {
        let (tallies, totals, terms, rows, changed) = Default::default();
        let extremes = Extremes::new(if aggregator == Aggregator::Min { Ordering::Less } else { Ordering::Greater });
        Aggregate { aggregator, possible, extremes, groups: Groups::new(keys), tallies, totals, terms, rows, changed }
    }

    pub fn update(&mut self, having: &[(Comparison, Value)], mut flow: Flow<'_>) -> Result<(), Cause> {
        let keys = self.groups.keys.arity();
        self.groups.follow(flow.source, flow.delta, |groups, rows, is_added| {
            let change = if is_added { 1 } else { -1 };
            groups.iter().for_each(|&id| prefetch(&self.tallies, id as usize));
            for &id in groups {
                let tally = entry(&mut self.tallies, id, EMPTY);
                tally.tuples = tally.tuples.wrapping_add_signed(change);
                if !std::mem::replace(&mut tally.is_changed, true) {
                    self.changed.push(id);
                }
            }
            let terms =
                groups.iter().zip(rows).map(|(&id, &row)| (id, flow.interner.value(flow.source.row(row)[keys])));
            match self.aggregator {
                Aggregator::Count => {}
                Aggregator::Min | Aggregator::Max if !self.possible => {
                    groups.iter().zip(rows).for_each(|(&id, &row)| {
                        self.extremes.change(id, row, flow.source.row(row)[keys], is_added, flow.interner)
                    })
                }
                Aggregator::Sum | Aggregator::Avg if !self.possible => terms
                    .for_each(|(id, term)| entry(&mut self.totals, id, Total::default()).change(&term, change.into())),
                _ => terms.for_each(|(id, term)| {
                    count_term(entry(&mut self.terms, id, BTreeMap::new()), term.into_owned(), change)
                }),
            }
        });
        let mut changed = std::mem::take(&mut self.changed);
        for &id in &changed {
            if self.possible {
                self.list_possible(id, &mut flow)?
            } else {
                self.report(id, having, &mut flow)?
            }
            self.tallies[id as usize].is_changed = false;
        }
        changed.retain(|&id| self.tallies[id as usize].tuples == 0);
        self.groups.keys.remove_all(&changed);
        changed.clear();
        self.changed = changed;
        Ok(flow.budget.check()?)
    }

    fn result_row(&self, id: RowId, result: Word) -> Row {
        extended(self.groups.keys.row(id), [result])
    }

    fn report(&mut self, id: RowId, having: &[(Comparison, Value)], flow: &mut Flow<'_>) -> Result<(), Cause> {
        let (at, Tally { tuples, row, .. }) = (id as usize, self.tallies[id as usize]);
        let result = match self.aggregator {
            _ if tuples == 0 => None,
            Aggregator::Count => Some(Value::Int(tuples.into())),
            Aggregator::Sum => self.totals[at].sum()?,
            Aggregator::Avg => self.totals[at].average(),
            Aggregator::Min | Aggregator::Max => {
                self.extremes.best(id).map(|term| flow.interner.value(term).into_owned())
            }
        };
        let passes = |value: &Value| having.iter().all(|(comparison, bound)| comparison.holds(value, bound));
        let result =
            result.filter(passes).map(|value| if having.is_empty() { flow.interner.word(&value) } else { Word::NULL });
        if row != NO_ROW && flow.out.row(row).last() == result.as_ref() {
            return Ok(());
        }
        if row != NO_ROW {
            flow.out.want(row, false);
        }
        self.tallies[at].row = result.map_or(NO_ROW, |result| flow.out.insert(&self.result_row(id, result)));
        Ok(())
    }

    fn list_possible(&mut self, id: RowId, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let results: Vec<Value> = match (self.aggregator, self.tallies[id as usize].tuples) {
            (_, 0) => Vec::new(),
            (Aggregator::Count, tuples) => (0..=i64::from(tuples)).map(Value::Int).collect(),
            (Aggregator::Min | Aggregator::Max, _) => self.terms[id as usize].keys().cloned().collect(),
            (aggregator, _) => subset_totals(&self.terms[id as usize], aggregator == Aggregator::Avg, flow.budget)?,
        };
        entry(&mut self.rows, id, Vec::new()).drain(..).for_each(|row| flow.out.want(row, false));
        for result in results {
            let row = self.result_row(id, flow.interner.word(&result));
            self.rows[id as usize].push(flow.out.insert(&row));
        }
        Ok(())
    }
}

fn count_term(terms: &mut BTreeMap<Value, u32>, term: Value, change: i32) {
    use std::collections::btree_map::Entry;
    match terms.entry(term) {
        Entry::Vacant(entry) if *entry.key() != Value::Null => drop(entry.insert(1)),
        Entry::Occupied(entry) if change < 0 && *entry.get() == 1 => drop(entry.remove()),
        Entry::Occupied(mut entry) => *entry.get_mut() = entry.get().wrapping_add_signed(change),
        Entry::Vacant(_) => {}
    }
}

/// The sum, or the average, of each subset of the terms that has one.
fn subset_totals(terms: &BTreeMap<Value, u32>, averaged: bool, budget: &Budget) -> Result<Vec<Value>, Cause> {
    let mut totals = BTreeMap::from([(Total::default().key(averaged), Total::default())]);
    for term in terms.iter().flat_map(|(term, &copies)| std::iter::repeat_n(term, copies as usize)) {
        for mut total in totals.values().cloned().collect::<Vec<_>>() {
            budget.check_room_for(3 * totals.len() * size_of::<Total>())?;
            total.change(term, 1);
            totals.insert(total.key(averaged), total);
        }
    }
    Ok(totals
        .values()
        .filter_map(|total| if averaged { total.average() } else { total.sum().ok().flatten() })
        .collect())
}
