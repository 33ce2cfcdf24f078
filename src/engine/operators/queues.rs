//! Many queues of facts in one arena, since most are so short that an allocation for each would be most of their cost.

use super::entry;
use crate::store::{RowId, prefetch};
use crate::value::Tick;

/// Its tick, and its row.
pub type Fact = (Tick, RowId);

#[derive(Clone, Default)]
pub struct Queues {
    queues: Vec<Queue>,
    nodes: Vec<Node>,
    free: Vec<u32>,
}

/// A ring of nodes, in which the oldest follows the newest.
#[derive(Clone, Copy, Default)]
struct Queue {
    newest: u32,
    len: u32,
}

#[derive(Clone, Copy, Default)]
struct Node {
    tick: Tick,
    row: RowId,
    next: u32,
}

impl Queues {
    pub fn prefetch(&self, ids: &[RowId]) {
        for queue in ids.iter().filter_map(|&id| self.queues.get(id as usize)) {
            prefetch(&self.nodes, queue.newest as usize);
        }
    }

    /// Adds a fact. If the queue had `limit` already, the oldest makes room and is returned.
    #[inline]
    pub fn push(&mut self, id: RowId, (tick, row): Fact, limit: i64) -> Option<Fact> {
        let queue = entry(&mut self.queues, id, Queue::default());
        if i64::from(queue.len) == limit {
            queue.newest = self.nodes[queue.newest as usize].next;
            let node = &mut self.nodes[queue.newest as usize];
            return Some((std::mem::replace(&mut node.tick, tick), std::mem::replace(&mut node.row, row)));
        }
        let new = self.free.pop().unwrap_or(self.nodes.len() as u32);
        let next =
            if queue.len == 0 { new } else { std::mem::replace(&mut self.nodes[queue.newest as usize].next, new) };
        *entry(&mut self.nodes, new, Node::default()) = Node { tick, row, next };
        *queue = Queue { newest: new, len: queue.len + 1 };
        None
    }

    /// Removes the facts up to a tick, and returns whether any are left.
    pub fn pop_through(&mut self, id: RowId, tick: Tick) -> bool {
        let queue = &mut self.queues[id as usize];
        while queue.len > 0 {
            let oldest = self.nodes[queue.newest as usize].next;
            if self.nodes[oldest as usize].tick > tick {
                return true;
            }
            self.nodes[queue.newest as usize].next = self.nodes[oldest as usize].next;
            self.free.push(oldest);
            queue.len -= 1;
        }
        false
    }

    /// The row of each fact, after the number of later facts in its queue.
    pub fn iter(&self) -> impl Iterator<Item = (usize, RowId)> {
        self.queues.iter().flat_map(|queue| {
            (0..queue.len as usize).rev().scan(queue.newest, |at, later| {
                *at = self.nodes[*at as usize].next;
                Some((later, self.nodes[*at as usize].row))
            })
        })
    }
}
