//! `always` over a sliding window of a stream, without keeping the window.
//!
//! A *streak* is the unbroken run of ticks in which a key has had a fact. The key holds while its streak reaches from the
//! window's start to the evaluation tick. So there is one entry for each key, however long the window is.

use std::sync::Arc;

use crate::engine::operators::{NO_ROW, entry};
use crate::ir::{Moment, Timebase};
use crate::store::{RowId, RowSet, Table, Word, with_arity};
use crate::value::Tick;

#[derive(Clone, Copy)]
struct Streak {
    first: Tick,
    last: Tick,
    /// Its row in the table.
    row: RowId,
}

const NONE: Streak = Streak { first: Tick::MIN, last: Tick::MIN, row: NO_ROW };

#[derive(Clone)]
pub struct Streaks {
    /// The window starts at the latest of these.
    from: Arc<[Moment]>,
    pub keys: RowSet,
    /// By key.
    streaks: Vec<Streak>,
    /// The latest tick so far, the keys that have a fact in it, and those that had one in the tick before that was seen.
    tick: Tick,
    current: Vec<RowId>,
    earlier: Vec<RowId>,
    /// A buffer.
    found: Vec<RowId>,
}

impl Streaks {
    pub fn new(keys: usize, from: &[Moment]) -> Streaks {
        Streaks {
            from: from.into(),
            keys: RowSet::new(keys),
            streaks: Vec::new(),
            tick: Tick::MIN,
            current: Vec::new(),
            earlier: Vec::new(),
            found: Vec::new(),
        }
    }

    /// Takes keys that are each followed by the same tick. It is earlier than `time.now` only for saved facts.
    pub fn hold(&mut self, rows: &[Word], out: &mut Table, time: &Timebase) {
        let Some(tick) = rows.last().map(|tick| tick.tick()) else { return };
        self.move_to(tick, out);
        let start = self.from.iter().map(|from| from.evaluate(0, time)).max();
        let start = start.filter(|&start| start <= tick && tick == time.now).unwrap_or(Tick::MIN);
        with_arity!(self.keys.arity(), self.lengthen(rows, start, out));
    }

    /// The streaks that have begun by `start` hold.
    #[inline(always)]
    fn lengthen(&mut self, rows: &[Word], start: Tick, out: &mut Table, keys: usize) {
        let tick = self.tick;
        self.found.resize(rows.len() / (keys + 1), 0);
        for (id, row) in self.found.iter_mut().zip(rows.chunks_exact(keys + 1)) {
            (*id, _) = self.keys.insert(&row[..keys]);
        }
        for (&id, row) in self.found.iter().zip(rows.chunks_exact(keys + 1)) {
            let streak = entry(&mut self.streaks, id, NONE);
            if streak.last == tick {
                continue;
            }
            if streak.last != tick - 1 {
                streak.first = tick;
            }
            streak.last = tick;
            self.current.push(id);
            match (streak.first <= start, streak.row) {
                (true, NO_ROW) => streak.row = out.insert(&row[..keys]),
                (true, _) | (false, NO_ROW) => {}
                (false, _) => out.want(std::mem::replace(&mut streak.row, NO_ROW), false),
            }
        }
    }

    /// Call it when all facts of the tick have been taken.
    pub fn expire(&mut self, now: Tick, out: &mut Table) {
        self.move_to(now, out);
        self.end_broken(out);
    }

    pub fn next_due(&self) -> Option<Tick> {
        (!self.current.is_empty()).then(|| self.tick + 1)
    }

    fn move_to(&mut self, tick: Tick, out: &mut Table) {
        if tick > self.tick {
            self.end_broken(out);
            std::mem::swap(&mut self.current, &mut self.earlier);
            self.tick = tick;
        }
    }

    /// Forgets the keys that have no fact in the latest tick.
    fn end_broken(&mut self, out: &mut Table) {
        self.earlier.retain(|&id| self.streaks[id as usize].last < self.tick);
        for &id in &self.earlier {
            let Streak { row, .. } = std::mem::replace(&mut self.streaks[id as usize], NONE);
            if row != NO_ROW {
                out.want(row, false);
            }
        }
        self.keys.remove_all(&self.earlier);
        self.earlier.clear();
    }
}
