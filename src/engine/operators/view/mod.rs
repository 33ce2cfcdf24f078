//! A window over a stream.
//!
//! A rule turns each fact into a row with a lifetime, and the fact itself is not kept. A row whose lifetime starts later
//! is `waiting` until then. Then a *keeper* takes it: `expiring` keeps all rows, `extreme` those that can matter to a
//! minimum or maximum, and `streaks` what `always` needs.

mod expiring;
mod extreme;
mod streaks;
mod waiting;

use std::sync::Arc;

use expiring::Expiring;
use extreme::Extreme;
use streaks::Streaks;
use waiting::Waiting;

use super::lifetime::{Bounds, Span};
use super::{Flow, Operator};
use crate::engine::agenda::earlier;
use crate::engine::rules::{Driver, Heads, Invocation, Pass, Plans};
use crate::engine::{Cause, State};
use crate::ir::{Lifetime, Moment, TableId, Timebase, Var};
use crate::store::{Hashing, Interner, Key, RowId, Table, Word, remove_repeats};
use crate::value::{Aggregator, Tick};

/// How many rows ahead the place of a waiting row in the table is fetched.
const AHEAD: usize = 12;
/// A table with fewer rows is in the cache anyway.
const LARGE: usize = 4096;

#[derive(Clone)]
enum Keeper {
    All(Expiring),
    Extreme(Extreme),
    Streaks(Streaks),
}

#[derive(Clone)]
pub struct View {
    pub plans: Plans,
    /// The variables of the lifetime, which the rule gives with each head.
    pub tags: Arc<[Var]>,
    /// That of the rule's head.
    arity: usize,
    bounds: Bounds,
    waiting: Waiting,
    keeper: Keeper,
    /// The evaluation tick that saw the last fact.
    last_seen: Tick,
}

impl View {
    pub fn of_all(arity: usize, lifetime: &Lifetime) -> View {
        View::new(arity, lifetime, Keeper::All(Expiring::default()))
    }

    pub fn of_extremes(arity: usize, lifetime: &Lifetime, keys: usize, aggregator: Aggregator) -> View {
        View::new(arity, lifetime, Keeper::Extreme(Extreme::new(arity, keys, aggregator)))
    }

    pub fn of_streaks(keys: usize, lifetime: &Lifetime, from: &[Moment]) -> View {
        View::new(keys + 1, lifetime, Keeper::Streaks(Streaks::new(keys, from)))
    }

    fn new(arity: usize, lifetime: &Lifetime, keeper: Keeper) -> View {
        let tags = lifetime.variables();
        let bounds = Bounds::new(lifetime, |variable| tags.partition_point(|&tag| tag < variable));
        let waiting = Waiting::new(arity);
        View { plans: Plans::default(), tags: tags.into(), arity, bounds, waiting, keeper, last_seen: Tick::MIN }
    }

    /// The last tick of a row, if it keeps all rows.
    pub fn holds_through(&self, row: RowId) -> Option<Tick> {
        match &self.keeper {
            Keeper::All(expiring) => Some(expiring.holds_through(row)),
            Keeper::Extreme(_) | Keeper::Streaks(_) => None,
        }
    }

    /// The rows that start to hold later, each with its first and last tick.
    pub fn waiting(&self) -> impl Iterator<Item = (&[Word], [Tick; 2])> {
        self.waiting.iter().map(|(row, span)| (row, [span.from, span.through]))
    }

    /// Runs the rule on facts that the evaluation tick sees.
    pub fn take_facts(
        &mut self,
        invocation: Invocation<'_>,
        facts: Driver<'_>,
        state: &mut State,
    ) -> Result<(), Cause> {
        let (mut plans, tags) = (std::mem::take(&mut self.plans), std::mem::take(&mut self.tags));
        let invocation = Invocation { tags: &tags, pass: Pass::Whole, ..invocation };
        let outcome =
            plans.run(&invocation, facts, state, |state, heads| self.take_heads(heads, invocation.table, state));
        (self.plans, self.tags) = (plans, tags);
        outcome
    }

    /// Takes rows that the rule has given. Those with a stamp do not hold before that tick.
    pub fn take_heads(&mut self, heads: &Heads, table: TableId, state: &mut State) {
        let State { tables, interner, time, .. } = state;
        let out = &mut tables[table.index()];
        // The keeper gets its rows in the order in which they start.
        self.admit(time, out, interner);
        let (arity, tags_per_head) = (self.arity, heads.tags.len() / heads.len().max(1));
        let mut end = 0;
        while end < heads.len() {
            // Facts come tick by tick, so long runs of them may share a lifetime.
            let start = end;
            end = heads.end_of_run(start, tags_per_head);
            let seen = heads.stamps.get(start).copied().unwrap_or(time.now);
            let Some(span) = self.bounds.span(&heads.tags[start * tags_per_head..], seen, time) else { continue };
            let rows = &heads.words[start * arity..end * arity];
            // Where rows repeat only within the tick of their fact, each such tick is hashed by itself.
            let is_fresh =
                std::mem::replace(&mut self.last_seen, seen) != seen && out.rows.hashing() == Hashing::Recent;
            if span.from > time.now {
                self.wait(rows, end - start, span, is_fresh, interner);
                continue;
            }
            if is_fresh {
                out.rows.forget_hashes();
            }
            self.keeper.hold(rows, end - start, span.through, out, interner, time);
        }
    }

    #[inline]
    fn wait(&mut self, rows: &[Word], count: usize, span: Span, is_fresh: bool, interner: &Interner) {
        self.waiting.push(rows, count, span, is_fresh);
        // A pane of a tumbling window need not keep what would be dropped when it is complete.
        self.waiting.thin_last_run(|words, arity| {
            let count = match &self.keeper {
                Keeper::All(_) | Keeper::Streaks(_) => words.len() / arity,
                Keeper::Extreme(extreme) => extreme.remove_beaten(words, interner),
            };
            remove_repeats(&mut words[..count * arity], arity, arity)
        });
    }

    /// Hands the keeper the rows that start to hold by the evaluation tick.
    #[inline]
    fn admit(&mut self, time: &Timebase, out: &mut Table, interner: &Interner) {
        while self.waiting.next().is_some_and(|from| from <= time.now) {
            if out.rows.len() > LARGE && out.rows.hashing() == Hashing::All && out.rows.arity() == self.arity {
                for row in self.waiting.upcoming(AHEAD) {
                    out.rows.prefetch_slot(Key::of_row(row));
                }
            }
            out.rows.forget_hashes();
            self.waiting.take_first(|rows, count, through| self.keeper.hold(rows, count, through, out, interner, time));
        }
    }
}

impl Keeper {
    #[inline]
    fn hold(
        &mut self,
        rows: &[Word],
        count: usize,
        through: Tick,
        out: &mut Table,
        interner: &Interner,
        time: &Timebase,
    ) {
        match self {
            Keeper::All(expiring) => expiring.hold(rows, count, through, out),
            Keeper::Extreme(extreme) => extreme.hold(rows, through, out, interner),
            Keeper::Streaks(streaks) => streaks.hold(rows, out, time),
        }
    }
}

impl Operator for View {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        self.admit(flow.time, flow.out, flow.interner);
        match &mut self.keeper {
            Keeper::All(expiring) => expiring.expire(flow.time.now, flow.out),
            Keeper::Extreme(extreme) => extreme.expire(flow.time.now, flow.out, flow.interner),
            Keeper::Streaks(streaks) => streaks.expire(flow.time.now, flow.out),
        }
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        let expiry = match &self.keeper {
            Keeper::All(expiring) => expiring.agenda.next(),
            Keeper::Extreme(extreme) => extreme.agenda.next(),
            Keeper::Streaks(streaks) => streaks.next_due(),
        };
        earlier(expiry, self.waiting.next())
    }

    fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        self.plans.visit_words(visit);
        for (row, _) in self.waiting.iter() {
            visit(row);
        }
        match &self.keeper {
            Keeper::All(_) => {}
            Keeper::Extreme(extreme) => extreme.visit_words(visit),
            Keeper::Streaks(streaks) => visit(streaks.keys.words()),
        }
    }
}
