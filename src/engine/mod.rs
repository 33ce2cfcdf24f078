//! Evaluates a program tick by tick, paying for what changes and not for what a window holds.
//!
//! The engine runs the tables of [`crate::ir`]. `rules` keeps joins up to date, `operators` everything else, and `tick`
//! visits those that have something to do. Each operator knows the next tick at which it has, so the engine can jump
//! over any stretch in which nothing is due.

mod agenda;
mod answers;
mod arrivals;
mod error;
mod fingerprint;
mod layout;
mod operators;
mod rules;
mod tick;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use answers::{Conflict, Consequences, Found, Ticks};
use error::Activity;
pub use error::{Cause, Error};
pub use fingerprint::Unshiftable;
use hashbrown::HashMap;
use layout::Layout;
use operators::Operator;

use crate::budget::{Budget, LimitExceeded, Meter};
use crate::diagnostic::Place;
use crate::ir::{self, Definition, FOREVER, RelationId, TableId, Timebase};
use crate::solve::Solver;
use crate::store::{Interner, Table, Word};
use crate::value::{MAX_TICK, Tick};

/// What rules and operators work on.
#[derive(Clone)]
struct State {
    tables: Vec<Table>,
    interner: Interner,
    time: Timebase,
    layout: Arc<Layout>,
    /// A buffer that joins share.
    heads: rules::Heads,
    /// For the tables and the interner.
    meter: Meter,
    /// How many rows have been derived since the meter was set.
    unmeasured: usize,
}

impl State {
    /// Checks the limits before `rows` more rows take `bytes` more bytes.
    #[inline]
    fn check_room_for(&mut self, rows: usize, bytes: usize) -> Result<(), LimitExceeded> {
        self.unmeasured += rows + 1;
        // Measuring visits every table, so it waits until that is a small part of the work.
        if self.unmeasured > 1024 + self.tables.len() {
            self.unmeasured = 0;
            self.meter.set(self.tables.iter().map(Table::bytes).sum());
        }
        self.meter.budget().check_room_for(bytes + self.interner.bytes())
    }
}

#[derive(Clone)]
pub struct Engine {
    program: Arc<ir::Program>,
    state: State,
    /// By table.
    operators: Vec<Operator>,
    arrivals: arrivals::Arrivals,
    schedule: tick::Schedule,
    solver: Option<Box<Solver>>,
    clock: Option<TableId>,
    /// By table: the relations that it shows.
    shows: Arc<[Vec<RelationId>]>,
    /// By table: whether it holds derived facts, or what is to become of the state.
    is_outcome: Arc<[bool]>,
    /// The last tick that changed such a table, or at which anything but the clock was due. The clock may rest only
    /// when a whole period has passed without either.
    last_change: Tick,
    evaluated: Option<Tick>,
    /// The last tick that was evaluated or jumped over.
    reached: Tick,
    /// A last tick that the next evaluation is to take in.
    new_end: Option<Tick>,
    costs: Option<HashMap<Place, Duration>>,
    /// For all but the state.
    meter: Meter,
    /// Worked out for the first fingerprint, and shared with all copies.
    shifts: Arc<OnceLock<Result<fingerprint::Shifts, Unshiftable>>>,
}

/// Runs `work` with enough stack for terms and formulas that nest as deeply as is allowed.
#[inline]
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 8 << 20, work)
}

impl Engine {
    pub fn new(program: Arc<ir::Program>, budget: &Budget) -> Engine {
        let mut interner = Interner::default();
        let layout = Arc::new(Layout::new(&program, &mut interner));
        let count = program.tables.len();
        let (mut shows, mut is_outcome) = (vec![Vec::new(); count], vec![false; count]);
        for (id, relation) in (0..).map(RelationId).zip(&program.relations) {
            relation.visible.iter().for_each(|table| shows[table.index()].push(id));
            [relation.content, relation.visible, relation.possible, program.failure]
                .iter()
                .flatten()
                .for_each(|table| is_outcome[table.index()] = true);
        }
        program
            .table_ids()
            .filter(|table| !layout.carriers[table.index()].is_empty())
            .for_each(|table| is_outcome[table.index()] = true);
        let has =
            |wanted: fn(&Definition) -> bool| program.table_ids().find(|&table| wanted(&program[table].definition));
        Engine {
            operators: program.tables.iter().map(|table| Operator::new(&table.definition, table.arity)).collect(),
            arrivals: arrivals::Arrivals::new(&program),
            schedule: tick::Schedule::new(count, layout.components.len(), layout.readers.len()),
            solver: has(|definition| matches!(definition, Definition::Unsolved(_)))
                .map(|_| Box::new(Solver::new(&program, budget, |table| layout.is_fixed(table)))),
            clock: has(|definition| *definition == Definition::Clock),
            shows: shows.into(),
            is_outcome: is_outcome.into(),
            last_change: 0,
            evaluated: None,
            reached: 0,
            new_end: has(|definition| *definition == Definition::Last).map(|_| FOREVER),
            meter: budget.meter(),
            shifts: Arc::default(),
            costs: None,
            state: State {
                tables: program
                    .table_ids()
                    .map(|id| Table::new(program[id].arity, layout.support[id.index()], layout.hashing(&program, id)))
                    .collect(),
                interner,
                time: Timebase { now: 0, start: 0, clock: program.clock.clone() },
                layout,
                heads: Default::default(),
                meter: budget.meter(),
                unmeasured: 0,
            },
            program,
        }
    }

    pub fn set_budget(&mut self, budget: &Budget) {
        self.state.meter = budget.meter();
        self.meter = budget.meter();
        if let Some(solver) = &mut self.solver {
            solver.set_budget(budget);
        }
    }

    pub fn profile(&mut self) {
        self.costs = Some(HashMap::new());
    }

    /// Words are valid until the next [`Engine::advance`].
    pub fn interner(&self) -> &Interner {
        &self.state.interner
    }

    pub fn interner_mut(&mut self) -> &mut Interner {
        &mut self.state.interner
    }

    /// Adds `count` background facts that lie one after the other, before the first tick is evaluated.
    pub fn add(&mut self, relation: RelationId, rows: &[Word], count: usize) {
        debug_assert!(self.evaluated.is_none());
        if let Some(table) = self.program.relations[relation.index()].entry {
            self.state.tables[table.index()].store_all(rows, count, |table, _, id, _| table.want(id, true));
        }
    }

    /// Adds `count` stream facts or delivered messages. They come in the order of arrival, and before the first tick
    /// that looks at them is evaluated.
    #[inline]
    pub fn push(&mut self, relation: RelationId, tick: Tick, rows: &[Word], count: usize) {
        if let Some(table) = self.program.relations[relation.index()].entry {
            self.arrivals.push(table, tick, rows, count);
        }
    }

    /// Sets the timeline's first tick, before it is evaluated.
    pub fn start(&mut self, first: Tick) {
        (self.state.time.start, self.last_change, self.reached) = (first, first, first);
    }

    /// With [`ir::Options::ends_later`]: gives the timeline its last tick, for the ticks that are not yet evaluated.
    pub fn end(&mut self, last: Tick) {
        self.new_end = Some(last);
    }

    /// Evaluates the next tick up to `through` at which anything can change, and returns it. The ticks that are jumped
    /// over hold what the last evaluated one held. All facts up to `through` plus the program's look-ahead must have
    /// been pushed.
    pub fn advance(&mut self, through: Tick) -> Result<Option<Tick>, Error> {
        let Some(tick) = self.next_due().filter(|&tick| tick <= through) else {
            self.reached = self.reached.max(through);
            return Ok(None);
        };
        if let Some(last) = self.new_end.take()
            && let Some(table) =
                self.program.table_ids().find(|&table| self.program[table].definition == Definition::Last)
        {
            self.replace_row(table, Word::small(last));
        }
        self.reached = tick;
        with_stack(|| self.evaluate(tick)).map(|()| Some(tick))
    }

    /// `None` if without further input nothing will ever change.
    pub fn next_due(&self) -> Option<Tick> {
        let Some(now) = self.evaluated else { return Some(self.state.time.start) };
        let has_rows = |table: &TableId| !self.state.tables[table.index()].is_empty();
        let is_awake = |waker: &ir::Waker| {
            waker.tables.iter().all(has_rows)
                && waker.rest.is_none_or(|rest| has_rows(&rest.restless) || now - self.last_change < rest.period)
        };
        let arrival =
            self.arrivals.first_tick().map(|tick| tick.saturating_sub(self.program.look_ahead.unwrap_or(Tick::MAX)));
        let next = (self.new_end.is_some() || self.program.wakers.iter().any(is_awake)).then_some(now);
        let due = [next, arrival, self.schedule.next_alarm()].into_iter().flatten().min()?;
        Some(due.max(self.reached + 1)).filter(|&due| due <= MAX_TICK)
    }

    pub fn has_answer(&self) -> bool {
        self.program.failure.is_none_or(|failure| self.state.tables[failure.index()].is_empty())
    }

    /// What is shown of a relation at the evaluation tick. For a message, that is what the tick sends, with the
    /// addressee as one more column.
    pub fn facts(&self, relation: RelationId) -> impl Iterator<Item = &[Word]> {
        self.program.relations[relation.index()]
            .visible
            .into_iter()
            .flat_map(|table| self.state.tables[table.index()].iter())
    }

    /// How `facts` differs from the tick that was evaluated before, with whether each row was added.
    pub fn changes(&self, mut visit: impl FnMut(RelationId, bool, &[Word])) {
        for changed in &self.schedule.changed {
            let table = &self.state.tables[changed.index()];
            for &relation in &self.shows[changed.index()] {
                table.delta.iter().for_each(|(id, is_added)| visit(relation, is_added, table.row(id)));
            }
        }
    }

    /// The time spent on each rule, costliest first.
    pub fn costs(&self) -> Vec<(Place, Duration)> {
        let mut costs: Vec<_> = self.costs.iter().flatten().map(|(place, time)| (*place, *time)).collect();
        costs.sort_by_key(|&(place, time)| (std::cmp::Reverse(time), place));
        costs
    }
}
