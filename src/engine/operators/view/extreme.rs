//! Keeps the rows of a window that have the best value of their group, with a monotone queue for each group.
//!
//! A later row leaves no sooner than an earlier one. So a row that a later one beats will never be the best, and is
//! forgotten. The others wait behind the best in the order in which they came, each no better than the one before it.

use std::cmp::Ordering;
use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::engine::agenda::Agenda;
use crate::engine::operators::entry;
use crate::ir::FOREVER;
use crate::store::{Interner, RowId, RowSet, Table, Word, with_arity};
use crate::value::{Aggregator, Tick};

#[derive(Clone)]
struct Group {
    best: Word,
    /// The last tick of the row with that value that stays longest.
    best_through: Tick,
    /// The rows with that value.
    shown: SmallVec<[RowId; 4]>,
    /// The words of each row that is to follow them, and then its last tick.
    queue: VecDeque<Word>,
}

/// A row that is in the table.
#[derive(Clone, Copy, Default)]
struct Shown {
    through: Tick,
    /// An entry on the agenda for another tick is stale.
    due: Tick,
    group: RowId,
    /// Its place among the shown rows of its group.
    position: u32,
}

#[derive(Clone)]
pub struct Extreme {
    arity: usize,
    /// The value stands after the keys.
    keys: RowSet,
    /// How a value compares with those that it beats.
    wins: Ordering,
    groups: Vec<Group>,
    /// By row.
    shown: Vec<Shown>,
    pub agenda: Agenda,
    /// A buffer.
    row: Vec<Word>,
}

impl Extreme {
    pub fn new(arity: usize, keys: usize, aggregator: Aggregator) -> Extreme {
        let wins = if aggregator == Aggregator::Min { Ordering::Less } else { Ordering::Greater };
        Extreme {
            arity,
            keys: RowSet::new(keys),
            wins,
            groups: Vec::new(),
            shown: Vec::new(),
            agenda: Agenda::default(),
            row: Vec::new(),
        }
    }

    pub fn hold(&mut self, rows: &[Word], through: Tick, out: &mut Table, interner: &Interner) {
        match self.keys.arity() {
            0 => self.hold_by_keys(rows, through, out, interner, 0),
            keys => with_arity!(keys, self.hold_by_keys(rows, through, out, interner)),
        }
    }

    #[inline(always)]
    fn hold_by_keys(&mut self, mut rows: &[Word], through: Tick, out: &mut Table, interner: &Interner, keys: usize) {
        while let Some((row, rest)) = rows.split_at_checked(self.arity) {
            rows = rest;
            if row[keys] == Word::NULL {
                continue;
            }
            // Without keys there is one group, and no need to look for it.
            let (id, is_new) =
                if keys == 0 && self.keys.len() == 1 { (0, false) } else { self.keys.insert(&row[..keys]) };
            if self.groups.len() == id as usize {
                self.groups.push(Group {
                    best: Word::NULL,
                    best_through: 0,
                    shown: SmallVec::new(),
                    queue: VecDeque::new(),
                });
            }
            let group = &mut self.groups[id as usize];
            let order = if is_new { self.wins } else { interner.order(row[keys], group.best) };
            if order == self.wins.reverse() {
                if through > group.best_through {
                    self.enqueue(id, row, through, interner);
                }
                continue;
            }
            debug_assert!(is_new || through >= group.best_through, "a later row leaves no sooner");
            group.queue.clear();
            if order == self.wins {
                for beaten in group.shown.drain(..) {
                    out.want(beaten, false);
                }
            }
            self.show(id, row, through, out);
        }
    }

    #[inline]
    fn enqueue(&mut self, group: RowId, row: &[Word], through: Tick, interner: &Interner) {
        let (queue, keys) = (&mut self.groups[group as usize].queue, self.keys.arity());
        while let Some(last) = queue.len().checked_sub(self.arity + 1) {
            let order = interner.order(row[keys], queue[last + keys]);
            let is_repeat = order.is_eq() && queue.range(last..last + self.arity).eq(row);
            if order == self.wins || is_repeat {
                queue.truncate(last);
            } else if order.is_ne() && queue[last + self.arity].tick() >= through {
                return;
            } else {
                break;
            }
        }
        for &word in row {
            queue.push_back(word);
        }
        queue.push_back(Word::small(through));
    }

    fn show(&mut self, id: RowId, row: &[Word], through: Tick, out: &mut Table) {
        let group = &mut self.groups[id as usize];
        (group.best, group.best_through) = (row[self.keys.arity()], through);
        out.store_all(row, 1, |out, _, own, _| {
            let shown = entry(&mut self.shown, own, Shown::default());
            if out.is_wanted(own) {
                shown.through = through;
                return;
            }
            out.want(own, true);
            *shown = Shown { through, due: through + 1, group: id, position: group.shown.len() as u32 };
            group.shown.push(own);
            if through < FOREVER {
                self.agenda.push(through + 1, own);
            }
        });
    }

    pub fn expire(&mut self, now: Tick, out: &mut Table, interner: &Interner) {
        while let Some((due, own)) = self.agenda.pop_due(now) {
            let shown = self.shown[own as usize];
            if shown.due != due || !out.is_wanted(own) {
                continue;
            }
            if shown.through >= now {
                self.shown[own as usize].due = shown.through + 1;
                if shown.through < FOREVER {
                    self.agenda.push(shown.through + 1, own);
                }
                continue;
            }
            out.want(own, false);
            let group = &mut self.groups[shown.group as usize];
            group.shown.swap_remove(shown.position as usize);
            if let Some(&moved) = group.shown.get(shown.position as usize) {
                self.shown[moved as usize].position = shown.position;
            }
            if group.shown.is_empty() {
                self.promote(shown.group, now, out, interner);
            }
        }
    }

    /// Shows the best rows of a group's queue that are still in the window, or else forgets the group.
    fn promote(&mut self, id: RowId, now: Tick, out: &mut Table, interner: &Interner) {
        loop {
            let group = &mut self.groups[id as usize];
            let Some(&value) = group.queue.get(self.keys.arity()) else { break };
            if !group.shown.is_empty() && interner.order(value, group.best).is_ne() {
                break;
            }
            let mut row = std::mem::take(&mut self.row);
            row.clear();
            row.extend(std::iter::from_fn(|| group.queue.pop_front()).take(self.arity + 1));
            let through = row[self.arity].tick();
            if through >= now {
                self.show(id, &row[..self.arity], through, out);
            }
            self.row = row;
        }
        if self.groups[id as usize].shown.is_empty() {
            self.keys.remove(id);
        }
    }

    /// Of rows with one lifetime, moves those that no other beats to the front, and returns how many they are.
    pub fn remove_beaten(&self, words: &mut [Word], interner: &Interner) -> usize {
        let (mut groups, mut best, keys) = (RowSet::new(self.keys.arity()), Vec::new(), self.keys.arity());
        for row in words.chunks_exact(self.arity).filter(|row| row[keys] != Word::NULL) {
            let best = entry(&mut best, groups.insert(&row[..keys]).0, row[keys]);
            if interner.order(row[keys], *best) == self.wins {
                *best = row[keys];
            }
        }
        let mut kept = 0;
        for start in (0..words.len()).step_by(self.arity) {
            let group = groups.find(&words[start..start + keys]);
            if group.is_some_and(|group| interner.order(words[start + keys], best[group as usize]).is_eq()) {
                words.copy_within(start..start + self.arity, kept * self.arity);
                kept += 1;
            }
        }
        kept
    }

    /// The keys and the best values also stand in the table.
    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        for (front, back) in self.groups.iter().map(|group| group.queue.as_slices()) {
            visit(front);
            visit(back);
        }
    }
}
