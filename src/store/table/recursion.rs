//! The rounds of a recursion, by delete and rederive with ranks.
//!
//! Plain delete and rederive removes all that depends on a lost row, and most of it comes back. Here a row is
//! *overdeleted* only when its last derivation from rows of lower rank has gone. Those derivations cannot form a cycle,
//! so a row that keeps one is still well founded.

use super::{NEW, OLD, PREVIOUS, PROPOSED, Rank, Support, Table};
use crate::store::{Delta, Interner};

/// Gives each row that enters a recursion a rank above all so far.
#[derive(Clone, Default)]
pub struct Ranker {
    last: u64,
    /// While it traces: for each of the latest ranks, that of the latest premise from which its row was derived.
    parents: Option<Vec<u64>>,
}

impl Ranker {
    fn next(&mut self, parent: u64) -> u64 {
        if let Some(parents) = &mut self.parents {
            parents.push(parent);
        }
        self.last += 1;
        self.last
    }

    pub fn start_tracing(&mut self) {
        self.parents = Some(Vec::new());
    }

    pub fn stop_tracing(&mut self) {
        self.parents = None;
    }

    /// The ranks of a chain of rows, each derived from the one before it, from the start of tracing to the last row.
    pub fn chain_to_last(&self) -> Vec<u64> {
        let parents = self.parents.as_deref().unwrap_or_default();
        let (untraced, mut rank, mut chain) = (self.last - parents.len() as u64, self.last, Vec::new());
        while rank > untraced {
            chain.push(rank);
            rank = parents[(rank - untraced - 1) as usize];
        }
        chain.reverse();
        chain
    }
}

impl Table {
    pub fn has_proposals(&self) -> bool {
        !self.proposed.is_empty()
    }

    pub fn has_overdeleted(&self) -> bool {
        !self.overdeleted.is_empty()
    }

    /// A round that removes the overdeleted rows. One that has other derivations is proposed again.
    pub fn commit_overdeleted(&mut self, round: &mut Delta) {
        while let Some(id) = self.overdeleted.pop() {
            // A derivation from below may have come since the row was listed.
            if self.is_in_any(id, NEW) && self.ranks[id as usize].from_lower == 0 {
                self.leave(id);
                self.want(id, self.counts[id as usize] > 0);
                round.removed.push(id);
            }
        }
    }

    /// A round that carries out what was proposed.
    pub fn commit_round(&mut self, round: &mut Delta, ranker: &mut Ranker, interner: &Interner) {
        let mut proposed = std::mem::take(&mut self.proposed);
        for id in proposed.drain(..) {
            self.flags[id as usize] &= !PROPOSED;
            self.touch(id);
            match (self.is_wanted(id), self.is_in_any(id, NEW)) {
                (true, false) => {
                    self.enter(id);
                    if self.support == Support::Ranked {
                        // It outranks every row so far, so all its derivations are from below.
                        let rank = ranker.next(self.ranks[id as usize].from_lower as u64);
                        self.ranks[id as usize] = Rank { rank, from_lower: self.counts[id as usize] };
                    }
                    round.added.push(id);
                }
                (false, true) => {
                    self.leave(id);
                    round.removed.push(id);
                }
                (true, true) | (false, false) => {}
            }
        }
        self.proposed = proposed;
        self.index(&round.added, interner);
    }

    /// Called when the readers inside the recursion have seen the round.
    pub fn end_round(&mut self, round: &mut Delta) {
        for id in round.added.drain(..) {
            self.flags[id as usize] |= PREVIOUS;
        }
        for id in round.removed.drain(..) {
            self.flags[id as usize] &= !PREVIOUS;
        }
    }

    /// Sums up the rounds in the table's delta.
    pub fn end_recursion(&mut self) {
        debug_assert!(!self.has_proposals() && !self.has_overdeleted());
        for id in std::mem::take(&mut self.touched) {
            self.flags[id as usize] &= !super::TOUCHED;
            match (self.is_in_any(id, NEW), self.is_in_any(id, OLD)) {
                (true, true) => {}
                (true, false) => self.delta.added.push(id),
                (false, true) => self.delta.removed.push(id),
                (false, false) => self.release(&[id]),
            }
        }
    }
}
