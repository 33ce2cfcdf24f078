//! Aggregates by group. A change costs constant time, or at worst a logarithm for those that go by order.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::groups::Groups;
use super::heaps::{Entry, Heaps, Partition};
use super::{Flow, NO_ROW, Operator, entry, extended};
use crate::budget::Budget;
use crate::engine::Cause;
use crate::store::{Interner, Moments, RowId, Total, Word, prefetch};
use crate::value::{Aggregator, Comparison, Tick, Value};

#[derive(Clone, Copy)]
struct Group {
    tuples: u32,
    /// Its row in the table.
    row: RowId,
    is_changed: bool,
}

const EMPTY: Group = Group { tuples: 0, row: NO_ROW, is_changed: false };

/// What is kept of the first terms of each group's tuples.
#[derive(Clone)]
enum Summary {
    Count,
    Totals(Vec<Total>),
    Moments(Vec<Moments>),
    /// These two come with how a term compares with those that it precedes. The leading terms of a partition end at the
    /// wanted one.
    Heaps(Heaps, Ordering),
    Partition(Partition, Ordering),
    /// For the aggregate of every subset: the terms with their copies, and the group's rows in the table.
    Subsets {
        terms: Vec<BTreeMap<Value, u32>>,
        rows: Vec<Vec<RowId>>,
    },
}

#[derive(Clone)]
pub struct Aggregate {
    aggregator: Aggregator,
    having: Arc<[(Comparison, Value)]>,
    grouping: Groups,
    groups: Vec<Group>,
    summary: Summary,
    /// For a count that is only compared with ints: those comparisons.
    count_bounds: Option<Arc<[(Comparison, i64)]>>,
    changed: Vec<RowId>,
    /// A buffer.
    emptied: Vec<RowId>,
}

#[inline(always)]
fn by_term(wins: Ordering, interner: &Interner) -> impl Fn(Entry, Entry) -> bool {
    move |one, other| interner.order(one.0, other.0) == wins
}

impl Summary {
    #[inline(always)]
    fn change(&mut self, group: RowId, row: RowId, term: impl Fn() -> Word, is_added: bool, interner: &Interner) {
        match self {
            Summary::Count => {}
            Summary::Totals(totals) => {
                if totals.len() <= group as usize {
                    totals.resize_with(group as usize + 1, Total::default);
                }
                totals[group as usize].change(&interner.value(term()), if is_added { 1 } else { -1 });
            }
            Summary::Moments(moments) => {
                entry(moments, group, Moments::default())
                    .change(&interner.value(term()), if is_added { 1 } else { -1 });
            }
            Summary::Heaps(..) if term() == Word::NULL => {}
            Summary::Heaps(heaps, wins) if is_added => heaps.insert(group, (term(), row), by_term(*wins, interner)),
            Summary::Heaps(heaps, wins) => heaps.remove(group, row, by_term(*wins, interner)),
            Summary::Partition(..) if interner.value(term()).as_number().is_none() => {}
            Summary::Partition(terms, wins) => {
                if is_added {
                    terms.insert(group, (term(), row), by_term(*wins, interner));
                } else {
                    terms.remove(group, row, by_term(*wins, interner));
                }
            }
            Summary::Subsets { terms, .. } => {
                let (terms, term) = (entry(terms, group, BTreeMap::new()), interner.value(term()).into_owned());
                let copies = terms.entry(term.clone()).or_default();
                *copies = copies.wrapping_add_signed(if is_added { 1 } else { -1 });
                if *copies == 0 || term == Value::Null {
                    terms.remove(&term);
                }
            }
        }
    }
}

impl Aggregate {
    pub fn new(keys: usize, aggregator: Aggregator, possible: bool, having: &[(Comparison, Value)]) -> Aggregate {
        let summary = match aggregator {
            _ if possible => Summary::Subsets { terms: Vec::new(), rows: Vec::new() },
            Aggregator::Count => Summary::Count,
            Aggregator::Sum | Aggregator::Avg => Summary::Totals(Vec::new()),
            Aggregator::Min => Summary::Heaps(Heaps::default(), Ordering::Less),
            Aggregator::Max => Summary::Heaps(Heaps::default(), Ordering::Greater),
            Aggregator::Stddev => Summary::Moments(Vec::new()),
            // The leading terms are the fewer, since those are the ones to sort when many come at once.
            Aggregator::Quantile(share) if share.rank(100) > 50 => {
                Summary::Partition(Partition::default(), Ordering::Greater)
            }
            Aggregator::Quantile(_) | Aggregator::Median => Summary::Partition(Partition::default(), Ordering::Less),
            Aggregator::Top(_) | Aggregator::Bottom(_) => unreachable!("these have an operator of their own"),
        };
        let only_tests_count = matches!(summary, Summary::Count) && !having.is_empty();
        let int_bounds = having.iter().map(|(comparison, bound)| Some((*comparison, bound.as_int()?)));
        Aggregate {
            aggregator,
            having: having.into(),
            count_bounds: int_bounds.collect::<Option<_>>().filter(|_| only_tests_count),
            grouping: Groups::new(keys),
            groups: Vec::new(),
            summary,
            changed: Vec::new(),
            emptied: Vec::new(),
        }
    }

    /// Lists the changed groups that have no tuples left, and keeps in `changed` those whose row may change. No branch
    /// depends on a group, since it would be mispredicted.
    fn sort_out_changed(&mut self) {
        self.emptied.resize(self.changed.len(), 0);
        let (mut emptied, mut kept) = (0, 0);
        for at in 0..self.changed.len() {
            let id = self.changed[at];
            let group = &mut self.groups[id as usize];
            group.is_changed = false;
            (self.emptied[emptied], self.changed[kept]) = (id, id);
            emptied += usize::from(group.tuples == 0);
            kept += usize::from(self.count_bounds.as_deref().is_none_or(|bounds| {
                let mut passes = group.tuples > 0;
                for (comparison, bound) in bounds {
                    passes &= comparison.accepts(i64::from(group.tuples).cmp(bound));
                }
                passes != (group.row != NO_ROW)
            }));
        }
        self.emptied.truncate(emptied);
        self.changed.truncate(kept);
    }

    /// Brings a group's row in the table up to date.
    #[inline]
    fn report(&mut self, id: RowId, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let (at, Group { tuples, row, .. }) = (id as usize, self.groups[id as usize]);
        let mut result = match &mut self.summary {
            Summary::Subsets { .. } => return self.report_subsets(id, flow),
            _ if tuples == 0 => None,
            Summary::Count => Some(Word::small(tuples.into())),
            Summary::Totals(totals) => {
                let value = if self.aggregator == Aggregator::Sum { totals[at].sum()? } else { totals[at].average() };
                value.map(|value| flow.interner.word(&value))
            }
            Summary::Moments(moments) => moments[at].deviation().map(|value| flow.interner.word(&value)),
            Summary::Heaps(heaps, _) => heaps.best(id).map(|(term, _)| term),
            Summary::Partition(terms, wins) => order_statistic(terms, id, self.aggregator, *wins, flow.interner),
        };
        if let Some(word) = result.filter(|_| !self.having.is_empty()) {
            let passes = |(comparison, bound): &(Comparison, Value)| match (word.as_int(), bound) {
                (Some(int), Value::Int(bound)) => comparison.accepts(int.cmp(bound)),
                _ => comparison.holds(&flow.interner.value(word), bound),
            };
            result = self.having.iter().all(passes).then_some(Word::NULL);
        }
        if row != NO_ROW {
            if flow.out.row(row).last() == result.as_ref() {
                return Ok(());
            }
            flow.out.want(row, false);
        }
        let key = self.grouping.keys.row(id);
        self.groups[at].row = result.map_or(NO_ROW, |result| flow.out.insert(&extended(key, [result])));
        Ok(())
    }

    fn report_subsets(&mut self, id: RowId, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let Summary::Subsets { terms, rows } = &mut self.summary else { unreachable!("it has subsets") };
        let results: Vec<Value> = match (self.aggregator, self.groups[id as usize].tuples) {
            (_, 0) => Vec::new(),
            (Aggregator::Count, tuples) => (0..=i64::from(tuples)).map(Value::Int).collect(),
            (Aggregator::Min | Aggregator::Max, _) => terms[id as usize].keys().cloned().collect(),
            (aggregator, _) => subset_totals(&terms[id as usize], aggregator, flow.budget)?,
        };
        let rows = entry(rows, id, Vec::new());
        for row in rows.drain(..) {
            flow.out.want(row, false);
        }
        for result in results {
            rows.push(flow.out.insert(&extended(self.grouping.keys.row(id), [flow.interner.word(&result)])));
        }
        Ok(flow.budget.check()?)
    }
}

impl Operator for Aggregate {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let (input, keys) = (flow.inputs[0], self.grouping.keys.arity());
        let needs_terms = self.aggregator != Aggregator::Count;
        self.grouping.follow(
            input,
            #[inline(always)]
            |groups, rows, is_added| {
                for &id in groups {
                    prefetch(&self.groups, id as usize);
                }
                for (&id, &row) in groups.iter().zip(rows) {
                    let group = entry(&mut self.groups, id, EMPTY);
                    group.tuples = group.tuples.wrapping_add_signed(if is_added { 1 } else { -1 });
                    if !std::mem::replace(&mut group.is_changed, true) {
                        self.changed.push(id);
                    }
                    if needs_terms {
                        self.summary.change(id, row, || input.table.row(row)[keys], is_added, flow.interner);
                    }
                }
            },
        );
        // Only many groups can have taken much memory.
        let has_many = self.changed.len() > 64;
        self.sort_out_changed();
        for at in 0..self.changed.len() {
            self.report(self.changed[at], flow)?;
        }
        self.grouping.keys.remove_all(&self.emptied);
        if has_many {
            flow.budget.check()?;
        }
        self.changed.clear();
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        None
    }

    /// Its keys and terms also stand in the rows of its input.
    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}

/// A quantile or the median of a group's terms.
fn order_statistic(
    terms: &mut Partition,
    group: RowId,
    aggregator: Aggregator,
    wins: Ordering,
    interner: &mut Interner,
) -> Option<Word> {
    let count = terms.len(group);
    if count == 0 {
        return None;
    }
    let rank = if let Aggregator::Quantile(share) = aggregator {
        share.rank(count as u64) as usize
    } else {
        count.div_ceil(2)
    };
    let leading = if wins == Ordering::Less { rank } else { count + 1 - rank };
    terms.lead_with(group, leading, by_term(wins, interner), |_, _| ());
    let boundary = terms.boundary(group);
    if aggregator != Aggregator::Median {
        return boundary[0].map(|(term, _)| term);
    }
    let mut middle = Total::default();
    for (term, _) in boundary.into_iter().flatten().take(2 - count % 2) {
        middle.change(&interner.value(term), 1);
    }
    middle.average().map(|value| interner.word(&value))
}

/// The sum, or the average, of each subset of the terms that has one.
fn subset_totals(terms: &BTreeMap<Value, u32>, aggregator: Aggregator, budget: &Budget) -> Result<Vec<Value>, Cause> {
    let is_average = aggregator == Aggregator::Avg;
    let mut totals = BTreeMap::from([(Total::default().key(is_average), Total::default())]);
    for term in terms.iter().flat_map(|(term, &copies)| std::iter::repeat_n(term, copies as usize)) {
        for mut total in totals.values().cloned().collect::<Vec<_>>() {
            budget.check_room_for(3 * totals.len() * size_of::<Total>())?;
            total.change(term, 1);
            totals.insert(total.key(is_average), total);
        }
    }
    let result = |total: &Total| if is_average { total.average() } else { total.sum().ok().flatten() };
    Ok(totals.values().filter_map(result).collect())
}
