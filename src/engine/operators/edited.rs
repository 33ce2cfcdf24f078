//! The contents of a `table` relation: its first contents, and then what the changes from outside make of them.
//! Also the rows that the workers of an earlier stage send.

use std::collections::VecDeque;

use super::{Flow, Operator, Row, entry};
use crate::engine::Cause;
use crate::ir::ADDED;
use crate::store::Word;
use crate::value::Tick;

#[derive(Clone)]
pub struct Edited {
    /// The changes that a program with look-ahead has seen before their tick, in the order of arrival.
    pending: VecDeque<(Tick, Row)>,
    /// By row: how many workers have it, if the changes come from those.
    senders: Option<Vec<u32>>,
}

impl Edited {
    pub fn new(counts_senders: bool) -> Edited {
        Edited { pending: VecDeque::new(), senders: counts_senders.then(Vec::new) }
    }

    /// Each change that is yet to take effect: its tick, and its fact with its sign.
    pub fn pending(&self) -> impl Iterator<Item = (Tick, &[Word])> {
        self.pending.iter().map(|(tick, change)| (*tick, &change[..]))
    }

    /// Of several proposals for one row, the last counts.
    #[inline]
    fn apply(&mut self, change: &[Word], flow: &mut Flow<'_>) {
        let (&sign, fact) = change.split_last().expect("a change has a sign");
        match (&mut self.senders, sign == Word::small(ADDED)) {
            (None, true) => _ = flow.out.insert(fact),
            (None, false) => flow.out.remove(fact),
            (Some(senders), true) => *entry(senders, flow.out.insert(fact), 0) += 1,
            (Some(senders), false) => {
                let id = flow.out.rows.find(fact).expect("a worker takes back only what it has sent");
                senders[id as usize] -= 1;
                flow.out.want(id, senders[id as usize] > 0);
            }
        }
    }
}

impl Operator for Edited {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        let (initial, arrivals, arity) = (flow.inputs[0], flow.inputs[1], flow.out.rows.arity());
        for &id in initial.changes.added {
            flow.out.insert(initial.table.row(id));
        }
        while let Some((_, change)) = self.pending.pop_front_if(|(tick, _)| *tick <= flow.time.now) {
            self.apply(&change, flow);
        }
        for &id in arrivals.changes.added {
            let (change, stamp) = arrivals.table.row(id).split_at(arity + 1);
            if stamp[0].tick() <= flow.time.now {
                self.apply(change, flow);
            } else {
                self.pending.push_back((stamp[0].tick(), change.into()));
            }
        }
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        self.pending.front().map(|&(tick, _)| tick)
    }

    fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        for (_, change) in &self.pending {
            visit(change);
        }
    }
}
