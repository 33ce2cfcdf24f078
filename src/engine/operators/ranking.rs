//! Aggregates under an inequality, on order-statistic trees.
//!
//! Items and probes are both sorted so that the items which count for a probe come first. Then the probes for which an
//! item counts come last, and their counts ascend. So the probes whose result a tick changes are a few stretches of
//! their tree, and no others are visited.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Flow, Operator, entry, extended};
use crate::engine::Cause;
use crate::engine::rules::{compare, kind};
use crate::ir::{self, Measure};
use crate::store::{Forest, Interner, RowId, RowSet, Total, Tree, Word};
use crate::value::{Comparison, Tick, Value};

#[derive(Clone, Copy)]
struct Group {
    items: Tree,
    probes: Tree,
}

const EMPTY: Group = Group { items: Tree::EMPTY, probes: Tree::EMPTY };

/// An item that has come (1) or gone (-1) in this tick.
#[derive(Clone, Copy)]
struct Move {
    group: RowId,
    value: Word,
    change: i64,
}

#[derive(Clone)]
pub struct Ranking {
    definition: Arc<ir::Ranking>,
    /// The counts at which a probe's result can differ from that of the count before; `None` if it can at any.
    thresholds: Option<Vec<i64>>,
    /// The keys of each group, and the kind of its values.
    keys: RowSet,
    groups: Vec<Group>,
    items: Forest,
    probes: Forest,
    /// By probe: its rows in the table.
    results: Vec<SmallVec<[RowId; 2]>>,
    /// These are buffers: the moves, the groups that have lost a row, and the probes whose result is to be worked out.
    moves: Vec<Move>,
    shrunk: Vec<RowId>,
    stale: Vec<RowId>,
}

impl Ranking {
    pub fn new(definition: &ir::Ranking) -> Ranking {
        let mut thresholds = vec![1];
        for bound in definition.having.iter().filter_map(|(_, bound)| bound.as_number()) {
            let bound = bound.clamp(0.0, u32::MAX.into());
            thresholds.extend([bound.ceil() as i64, bound.floor() as i64 + 1]);
        }
        thresholds.sort_unstable();
        thresholds.dedup();
        Ranking {
            thresholds: (definition.measure == Measure::Count && !definition.having.is_empty()).then_some(thresholds),
            keys: RowSet::new(definition.keys + 1),
            definition: Arc::new(definition.clone()),
            groups: Vec::new(),
            items: Forest::default(),
            probes: Forest::default(),
            results: Vec::new(),
            moves: Vec::new(),
            shrunk: Vec::new(),
            stale: Vec::new(),
        }
    }

    /// The comparison by which a value comes strictly before another.
    fn precedes(&self) -> Comparison {
        match self.definition.comparison {
            Comparison::Greater | Comparison::GreaterOrEqual => Comparison::Greater,
            _ => Comparison::Less,
        }
    }

    fn order<'a>(&self, interner: &'a Interner) -> impl Fn(Word, Word) -> std::cmp::Ordering + use<'a> {
        let is_descending = self.precedes() == Comparison::Greater;
        move |one, other| if is_descending { interner.order(other, one) } else { interner.order(one, other) }
    }

    /// The group and the value of an item or a probe. Only values of one kind compare, and null with none.
    fn locate(&mut self, row: &[Word], interner: &Interner) -> Option<(RowId, Word)> {
        let (key, value) = (&row[..self.definition.keys], row[self.definition.keys]);
        let (group, _) = self.keys.insert(&extended(key, [kind(value, interner)?]));
        entry(&mut self.groups, group, EMPTY);
        Some((group, value))
    }

    /// The position of the first probe for which an item counts. Without an item, that is the end.
    fn first_probe(&self, group: Group, item: Option<Word>, interner: &Interner) -> usize {
        let counts = |probe| item.is_some_and(|item| compare(self.definition.comparison, item, probe, interner));
        self.probes.count_while(group.probes, |probe| !counts(probe))
    }

    /// The position of the first probe for which at least `count` items count.
    fn first_probe_with(&self, group: Group, count: i64, interner: &Interner) -> usize {
        match usize::try_from(count - 1) {
            Ok(position) => self.first_probe(group, self.items.select(group.items, position), interner),
            Err(_) => 0,
        }
    }

    /// Lists in `stale` the probes whose result may have changed by the moves of one group, which are in order.
    fn find_stale(&mut self, moves: &[Move], interner: &Interner) {
        let group = self.groups[moves[0].group as usize];
        let mut start = self.first_probe(group, Some(moves[0].value), interner);
        // The counts of the probes from `start` up to those of the next move have all changed by this.
        let mut shift = 0;
        for (at, moved) in moves.iter().enumerate() {
            let mut end = self.first_probe(group, moves.get(at + 1).map(|next| next.value), interner);
            let next_start = end;
            shift += moved.change;
            if self.definition.measure == Measure::Nearest {
                // Further on, an item that follows the moved one is nearer.
                let is_no_later = |item| !compare(self.precedes(), moved.value, item, interner);
                let following = self.items.select(group.items, self.items.count_while(group.items, is_no_later));
                end = end.min(self.first_probe(group, following, interner));
            }
            if start < end && (shift != 0 || self.definition.measure != Measure::Count) {
                self.list_stale(group, start..end, shift, interner);
            }
            start = next_start;
        }
    }

    /// Of some probes whose count has changed by `shift`, lists those that this has taken across a threshold.
    fn list_stale(&mut self, group: Group, positions: Range<usize>, shift: i64, interner: &Interner) {
        let Some(thresholds) = &self.thresholds else {
            return self.probes.list(group.probes, positions, &mut self.stale);
        };
        for &threshold in thresholds {
            let start = self.first_probe_with(group, threshold + shift.min(0), interner);
            let end = self.first_probe_with(group, threshold + shift.max(0), interner);
            self.probes.list(group.probes, start.max(positions.start)..end.min(positions.end), &mut self.stale);
        }
    }

    fn withdraw(&mut self, probe: RowId, flow: &mut Flow<'_>) {
        for row in entry(&mut self.results, probe, SmallVec::new()).drain(..) {
            flow.out.want(row, false);
        }
    }

    /// Works out the results of a probe anew.
    fn measure(&mut self, group: RowId, probe: RowId, flow: &mut Flow<'_>) -> Result<(), Cause> {
        self.withdraw(probe, flow);
        let (tree, value, interner) = (self.groups[group as usize].items, self.probes.value(probe), &*flow.interner);
        let count = self.items.count_while(tree, |item| compare(self.definition.comparison, item, value, interner));
        let mut results: SmallVec<[Value; 2]> = SmallVec::new();
        match self.definition.measure {
            _ if count == 0 => {}
            Measure::Count => results.push(Value::Int(count as i64)),
            measure @ (Measure::Sum | Measure::Average) => {
                let mut total = Total::default();
                self.items.sum_first(tree, count, &mut total, &|total, term| total.change(&interner.value(term), 1));
                results.extend(if measure == Measure::Sum { total.sum()? } else { total.average() });
            }
            Measure::Nearest => {
                let mut items = (0..count).rev().filter_map(|position| self.items.select(tree, position));
                let nearest = items.next().expect("an item counts");
                let ties = items.take_while(|&item| !compare(self.precedes(), item, nearest, interner));
                results.extend([nearest].into_iter().chain(ties).map(|item| interner.value(item).into_owned()));
            }
        }
        let having = &self.definition.having;
        for result in results {
            if having.iter().all(|(comparison, bound)| comparison.holds(&result, bound)) {
                let result = if having.is_empty() { flow.interner.word(&result) } else { Word::NULL };
                let row = flow.out.insert(&extended(flow.inputs[0].table.row(probe), [result]));
                self.results[probe as usize].push(row);
            }
        }
        Ok(())
    }

    fn take_removed_probes(&mut self, flow: &mut Flow<'_>) {
        let probes = flow.inputs[0];
        for &id in probes.changes.removed {
            let Some((group, _)) = self.locate(probes.table.row(id), flow.interner) else { continue };
            let (order, tree) = (self.order(flow.interner), &mut self.groups[group as usize].probes);
            *tree = self.probes.remove(*tree, id, &order);
            drop(order);
            self.withdraw(id, flow);
            self.shrunk.push(group);
        }
    }

    fn take_items(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let (items, order) = (flow.inputs[1], self.order(flow.interner));
        let has_terms = matches!(self.definition.measure, Measure::Sum | Measure::Average);
        let mut moves = std::mem::take(&mut self.moves);
        for (id, is_added) in items.changes.iter() {
            let row = items.table.row(id);
            let Some((group, value)) = self.locate(row, flow.interner) else { continue };
            let Group { items: tree, probes } = &mut self.groups[group as usize];
            if is_added {
                *tree = self.items.insert(*tree, id, value, has_terms.then(|| row[self.definition.keys + 1]), &order);
            } else {
                *tree = self.items.remove(*tree, id, &order);
                self.shrunk.push(group);
            }
            if *probes != Tree::EMPTY {
                moves.push(Move { group, value, change: if is_added { 1 } else { -1 } });
            }
        }
        moves.sort_unstable_by(|one, other| one.group.cmp(&other.group).then_with(|| order(one.value, other.value)));
        drop(order);
        for moves in moves.chunk_by(|one, other| one.group == other.group) {
            self.find_stale(moves, flow.interner);
            while let Some(probe) = self.stale.pop() {
                self.measure(moves[0].group, probe, flow)?;
            }
        }
        moves.clear();
        self.moves = moves;
        Ok(())
    }

    fn take_added_probes(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let probes = flow.inputs[0];
        for &id in probes.changes.added {
            let Some((group, value)) = self.locate(probes.table.row(id), flow.interner) else { continue };
            let (order, tree) = (self.order(flow.interner), &mut self.groups[group as usize].probes);
            *tree = self.probes.insert(*tree, id, value, None, &order);
            drop(order);
            self.measure(group, id, flow)?;
        }
        Ok(())
    }
}

impl Operator for Ranking {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        // In this order, the items change under no probe that is about to go or has just come.
        self.take_removed_probes(flow);
        self.take_items(flow)?;
        self.take_added_probes(flow)?;
        self.shrunk.sort_unstable();
        self.shrunk.dedup();
        for id in self.shrunk.drain(..) {
            let group = self.groups[id as usize];
            if group.items == Tree::EMPTY && group.probes == Tree::EMPTY {
                self.keys.remove(id);
            }
        }
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        None
    }

    /// Its keys and values also stand in the rows of its inputs.
    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
