//! Recursion through a minimum or maximum: Dijkstra's algorithm, within delete and rederive.
//!
//! The rules of a `#least` relation derive *candidates*, and read the candidates that this operator has *admitted*. When
//! the recursion has nothing else to do, it admits the best of those that beat all admitted rows of their group. The
//! others wait, and get their turn if the better ones are overdeleted. So a cycle ends where it stops improving.
//!
//! A beaten row may be all that its improvement rests on. So it stays until the recursion has come to rest, and is then
//! withdrawn, once: if it was needed, it comes back.
//!
//! With negative weights, going by value alone can take exponential time. So a group that has been improved a few times
//! waits for the next *pass*, which bounds the work like that of Bellman and Ford.

use std::cmp::Ordering;

use super::groups::Groups;
use super::heaps::{Entry, Heaps};
use super::{Flow, Input, Operator, entry};
use crate::engine::Cause;
use crate::ir;
use crate::store::{Interner, RowId, Support, Table, Word};
use crate::value::{Tick, Value};

const ADMISSIONS_PER_PASS: u8 = 3;
const LARGEST_BATCH: usize = 256;

/// When a group last had a row admitted, and how many in that pass.
#[derive(Clone, Copy, Default)]
struct Turn {
    pass: u64,
    admissions: u8,
}

#[derive(Clone)]
pub struct Least {
    definition: ir::Least,
    /// How a value compares with those that it beats.
    wins: Ordering,
    grouping: Groups,
    /// A buffer for the changed candidates, each after its group.
    changed: Vec<(RowId, RowId, bool)>,
    /// These two have the candidates, by group.
    waiting: Heaps,
    admitted: Heaps,
    /// One heap of the groups that can be improved in this pass, each with the value that it would get.
    queue: Heaps,
    /// Those that can be improved in the next.
    deferred: Vec<RowId>,
    turns: Vec<Turn>,
    pass: u64,
    /// The pass in which the recursion was started.
    first_pass: u64,
    /// The groups that have had a row admitted since then, each time with that row in the table.
    improved: Vec<(RowId, RowId)>,
    /// How many groups are improved at once. It grows while that improves none twice.
    batch: usize,
    /// How many candidates have a number, a text and something else as their value.
    kinds: [usize; 3],
}

fn by_value(wins: Ordering, interner: &Interner) -> impl Fn(Entry, Entry) -> bool + Copy {
    move |one, other| interner.order(one.0, other.0) == wins
}

impl Least {
    pub fn new(definition: &ir::Least, arity: usize) -> Least {
        Least {
            definition: definition.clone(),
            wins: super::wins(definition.extreme),
            grouping: Groups::new(arity - 1),
            changed: Vec::new(),
            waiting: Heaps::default(),
            admitted: Heaps::default(),
            queue: Heaps::default(),
            deferred: Vec::new(),
            turns: Vec::new(),
            pass: 1,
            first_pass: 1,
            improved: Vec::new(),
            batch: 1,
            kinds: [0; 3],
        }
    }

    pub fn definition(&self) -> &ir::Least {
        &self.definition
    }

    /// Puts a group in the queue with its best waiting value, or takes it out.
    fn requeue(&mut self, group: RowId, interner: &Interner) {
        let beats = by_value(self.wins, interner);
        if self.queue.contains(0, group) {
            self.queue.remove(0, group, beats);
        }
        let Some(best) = self.waiting.best(group) else { return };
        if self.admitted.best(group).is_none_or(|held| beats(best, held)) {
            let turn = *entry(&mut self.turns, group, Turn::default());
            if turn.pass == self.pass && turn.admissions == ADMISSIONS_PER_PASS {
                self.deferred.push(group);
            } else {
                self.queue.insert(0, (best.0, group), beats);
            }
        }
    }

    /// Proposes the next candidates to its table, and returns whether there were any.
    pub fn admit(&mut self, candidates: &Table, out: &mut Table, interner: &Interner) -> Result<bool, Cause> {
        let [numbers, texts, others] = self.kinds;
        if self.definition.computes && (others > 0 || (numbers > 0 && texts > 0)) {
            return Err(Cause::MixedValues);
        }
        let beats = by_value(self.wins, interner);
        let (mut count, mut last_value, mut is_wasteful) = (0, None, false);
        while let Some((value, group)) = self.queue.best(0)
            && (count < self.batch || last_value == Some(value))
        {
            self.queue.remove(0, group, beats);
            let best = self.waiting.pop(group, beats).expect("a group in the queue has a candidate");
            self.admitted.insert(group, best, beats);
            let rank = if candidates.support() == Support::Ranked { candidates.rank(best.1) } else { 0 };
            out.derive(candidates.row(best.1), 1, 1, &[rank]);
            self.improved.push((group, out.rows.find(candidates.row(best.1)).expect("it has just been stored")));

            let turn = &mut self.turns[group as usize];
            is_wasteful |= turn.pass >= self.first_pass;
            *turn = Turn { pass: self.pass, admissions: if turn.pass == self.pass { turn.admissions + 1 } else { 1 } };
            (count, last_value) = (count + 1, Some(value));
        }
        if count >= self.batch {
            self.batch = if is_wasteful { self.batch.div_ceil(2) } else { LARGEST_BATCH.min(self.batch + 1) };
        }
        Ok(count > 0)
    }

    /// Starts the next pass, and returns whether that has anything to do.
    pub fn next_pass(&mut self, interner: &Interner) -> bool {
        self.pass += 1;
        while let Some(group) = self.deferred.pop() {
            self.requeue(group, interner);
        }
        self.queue.best(0).is_some()
    }

    /// How often the same group is improved, at most, along a chain of derivations. It is given by its ranks, which
    /// ascend.
    pub fn most_improvements_along(&self, chain: &[u64], out: &Table) -> usize {
        let on_chain = self.improved.iter().filter(|&&(_, row)| chain.binary_search(&out.rank(row)).is_ok());
        let mut groups: Vec<RowId> = on_chain.map(|&(group, _)| group).collect();
        groups.sort_unstable();
        groups.chunk_by(|one, other| one == other).map(<[RowId]>::len).max().unwrap_or(0)
    }

    /// Overdeletes the rows that have been beaten since the recursion was started.
    pub fn withdraw_beaten(&mut self, candidates: &Table, out: &mut Table, interner: &Interner) {
        let beats = by_value(self.wins, interner);
        for &(group, _) in &self.improved {
            while let [_, .., beaten] = *self.admitted.entries(group) {
                self.admitted.remove(group, beaten.1, beats);
                self.waiting.insert(group, beaten, beats);
                out.derive(candidates.row(beaten.1), 1, -1, &[0]);
            }
        }
    }

    /// Called when the recursion has come to rest.
    pub fn end_recursion(&mut self) {
        debug_assert!(self.queue.best(0).is_none() && self.deferred.is_empty());
        self.improved.clear();
        self.pass += 1;
        (self.first_pass, self.batch) = (self.pass, 1);
    }

    fn take(&mut self, group: RowId, row: RowId, is_added: bool, candidates: &Table, flow: &mut Flow<'_>) {
        let (interner, value) = (&*flow.interner, candidates.row(row)[candidates.rows.arity() - 1]);
        let beats = by_value(self.wins, interner);
        let kind = match *interner.value(value) {
            Value::Int(_) | Value::Float(_) => 0,
            Value::Text(_) => 1,
            Value::Null | Value::Compound(_) => 2,
        };
        if is_added {
            self.kinds[kind] += 1;
            self.waiting.insert(group, (value, row), beats);
            if self.waiting.best(group) != Some((value, row)) {
                return;
            }
        } else {
            self.kinds[kind] -= 1;
            if self.waiting.contains(group, row) {
                self.waiting.remove(group, row, beats);
            } else {
                self.admitted.remove(group, row, beats);
                flow.out.derive(candidates.row(row), 1, -1, &[0]);
            }
        }
        self.requeue(group, interner);
    }
}

impl Operator for Least {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let input @ Input { table: candidates, .. } = flow.inputs[0];
        let mut changed = std::mem::take(&mut self.changed);
        self.grouping.follow(input, |groups, rows, is_added| {
            changed.extend(groups.iter().zip(rows).map(|(&group, &row)| (group, row, is_added)));
        });
        for &(group, row, is_added) in &changed {
            self.take(group, row, is_added, candidates, flow);
        }
        changed.retain(|&(group, _, is_added)| {
            !is_added && self.waiting.best(group).is_none() && self.admitted.best(group).is_none()
        });
        changed.sort_unstable();
        changed.dedup_by_key(|&mut (group, ..)| group);
        for (group, ..) in changed.drain(..) {
            self.grouping.keys.remove(group);
        }
        self.changed = changed;
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        None
    }

    /// Its keys and values also stand in the rows of its input.
    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
