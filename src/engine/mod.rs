//! Evaluates a program along its ticks, paying for what changes and not for what a window holds.
//!
//! The engine runs the tables of [`crate::ir`]. `rules` keeps joins up to date, and `operators` everything else. `tick`
//! visits the tables that have something to do at one tick, with `recursion` for those on a cycle, and `block` at many.
//! Each operator knows the next tick at which it has, so the engine can jump over any stretch in which nothing is due.

mod agenda;
mod alarms;
mod answers;
mod arrivals;
mod block;
mod error;
mod fingerprint;
mod journal;
mod layout;
mod operators;
mod recursion;
mod rules;
mod saving;
mod schedule;
mod shown;
mod tick;
mod update;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agenda::earlier;
pub use answers::{Conflict, Consequences, Found, Ticks};
pub use error::{Activity, Cause, Error};
pub use fingerprint::Unshiftable;
use hashbrown::HashMap;
use layout::Layout;
use operators::Node;
pub use saving::Resumed;

use crate::budget::{Budget, LimitExceeded, Meter};
use crate::diagnostic::Place;
use crate::ir::{self, Definition, FOREVER, RelationId, TableId, Timebase};
use crate::solve::Solver;
use crate::store::{Interner, Ranker, Table, Word};
use crate::value::{BACKGROUND, MAX_TICK, Tick};

/// What rules and operators work on.
#[derive(Clone)]
struct State {
    tables: Vec<Table>,
    interner: Interner,
    time: Timebase,
    layout: Arc<Layout>,
    probes: rules::Probes,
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
    nodes: Vec<Node>,
    arrivals: arrivals::Arrivals,
    /// One for each of [`ir::Saved::streams`].
    journals: Vec<journal::Journal>,
    resumed: Option<Box<Resumed>>,
    schedule: schedule::Schedule,
    shown: shown::Shown,
    block_size: block::BlockSize,
    /// An error at a later tick, which a block has run into.
    failure: Option<Error>,
    solver: Option<Box<Solver>>,
    /// The table of the clock that all rules share.
    clock: Option<TableId>,
    ranker: Ranker,
    /// The last tick that changed derived facts or the state, or at which anything but the clock was due. The clock may
    /// rest only when a whole period has passed without either.
    last_change: Tick,
    /// The first tick that this engine evaluates.
    first: Tick,
    /// The last tick that was evaluated.
    evaluated: Option<Tick>,
    /// The last tick that was evaluated or jumped over.
    reached: Tick,
    /// A last tick that the next evaluation is to take in.
    new_end: Option<Tick>,
    costs: Option<HashMap<Place, Duration>>,
    evaluated_ticks: u64,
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
        let needs_solver = program.tables.iter().any(|table| matches!(table.definition, Definition::Unsolved(_)));
        let mut engine = Engine {
            nodes: program.table_ids().map(|table| Node::new(&program, table)).collect(),
            arrivals: arrivals::Arrivals::new(&program),
            journals: journal::Journal::for_streams(&program),
            resumed: None,
            first: 0,
            schedule: schedule::Schedule::new(&layout),
            shown: shown::Shown::default(),
            block_size: block::BlockSize::default(),
            failure: None,
            solver: needs_solver.then(|| Box::new(Solver::new(&program, budget, |table| layout.is_fixed(table)))),
            clock: None,
            ranker: Ranker::default(),
            last_change: 0,
            evaluated: None,
            reached: 0,
            new_end: None,
            costs: None,
            evaluated_ticks: 0,
            meter: budget.meter(),
            shifts: Arc::default(),
            state: State {
                tables: program.table_ids().map(|table| layout.new_table(&program, table)).collect(),
                interner,
                time: Timebase { now: 0, start: 0, clock: program.clock.clone() },
                layout,
                probes: rules::Probes::default(),
                meter: budget.meter(),
                unmeasured: 0,
            },
            program,
        };
        engine.clock = engine.table_defined_as(&Definition::Clock);
        engine.new_end = engine.table_defined_as(&Definition::Last).map(|_| FOREVER);
        engine
    }

    fn table_defined_as(&self, definition: &Definition) -> Option<TableId> {
        self.program.table_ids().find(|&table| self.program[table].definition == *definition)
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

    /// Words are valid until the engine next advances.
    pub fn interner(&self) -> &Interner {
        &self.state.interner
    }

    pub fn interner_mut(&mut self) -> &mut Interner {
        &mut self.state.interner
    }

    /// Adds `count` facts that lie one after the other. Those of the [`BACKGROUND`] come before the first tick is
    /// evaluated. Stream facts, changes to a table and delivered messages come in the order of arrival, and before the
    /// first tick that looks at them is evaluated.
    #[inline]
    pub fn push(&mut self, relation: RelationId, tick: Tick, rows: &[Word], count: usize) {
        match self.program.relations[relation.index()].entry_at(tick) {
            Some(table) if tick == BACKGROUND => self.add_background(table, rows, count),
            Some(table) => self.arrivals.push(table, tick, rows, count),
            None => {}
        }
    }

    fn add_background(&mut self, table: TableId, rows: &[Word], count: usize) {
        debug_assert!(self.evaluated.is_none());
        self.state.tables[table.index()].store_all(rows, count, |table, _, id, _| table.want(id, true));
    }

    /// Sets the timeline's first tick, and the first to evaluate. They differ where a saved run goes on.
    pub fn start(&mut self, start: Tick, first: Tick) {
        (self.state.time.start, self.first, self.last_change, self.reached) = (start, first, first, first - 1);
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
        self.settle();
        self.check_time()?;
        self.reached = tick;
        let layout = self.state.layout.clone();
        with_stack(|| self.evaluate_tick(&layout, tick))?;
        Ok(Some(tick))
    }

    pub fn takes_blocks(&self) -> bool {
        self.state.layout.takes_blocks
    }

    /// Like [`Engine::advance`], but it may evaluate many ticks at once, and then returns those that show a change, one
    /// at each call. Until it returns `None`, only [`Engine::changes`] and [`Engine::has_answer`] may be asked.
    #[inline]
    pub fn advance_in_blocks(&mut self, through: Tick) -> Result<Option<Tick>, Error> {
        match self.shown.next_tick() {
            Some(tick) => Ok(Some(tick)),
            None if self.takes_blocks() && self.evaluated.is_some() => self.next_block(through),
            None => self.advance(through),
        }
    }

    fn next_block(&mut self, mut through: Tick) -> Result<Option<Tick>, Error> {
        self.shown.clear();
        match &self.failure {
            // The table that failed is in the middle of a tick, and cannot be settled.
            Some(failure) => through = through.min(failure.tick - 1),
            None => self.settle(),
        }
        let stamps = self.schedule.unsettled.iter().map(|table| self.state.tables[table.index()].delta.last_stamp());
        let ahead_until = stamps.flatten().filter(|&stamp| stamp > self.reached).min();
        let first = if ahead_until.is_some() { Some(self.reached + 1) } else { self.next_due() };
        let Some(first) = first.filter(|&first| first <= through) else {
            self.reached = self.reached.max(through);
            return self.failure.clone().map_or(Ok(None), Err);
        };
        let last = ahead_until.unwrap_or_else(|| self.end_of_block(first)).min(through);
        if first == last && ahead_until.is_none() && self.failure.is_none() {
            self.block_size.grow();
            return self.advance(first);
        }
        self.check_time()?;
        let layout = self.state.layout.clone();
        let last = with_stack(|| self.evaluate_block(&layout, first, last));
        if last < first {
            return Err(self.failure.clone().expect("only an error cuts a block to nothing"));
        }
        (self.reached, self.evaluated) = (last, Some(last));
        Ok(Some(self.shown.next_tick().unwrap_or(last)))
    }

    /// Forgets the changes of the ticks that have been reached, and frees what only they needed.
    fn settle(&mut self) {
        self.shown.clear();
        if self.evaluated.is_some() {
            self.resumed = None;
        }
        self.trim_journals(false);
        self.schedule.unsettled.retain(|id| {
            let table = &mut self.state.tables[id.index()];
            if table.delta.last_stamp() > Some(self.reached) {
                return true;
            }
            if self.arrivals.streams[id.index()].is_some() {
                table.delta.clear();
            } else {
                table.settle();
            }
            false
        });
        if self.state.interner.is_due_for_collection(self.meter.budget().max_memory()) {
            self.collect_garbage();
        }
    }

    fn collect_garbage(&mut self) {
        let State { interner, tables, layout, .. } = &mut self.state;
        interner.collect(|visit| {
            visit(&layout.constants);
            for (table, node) in tables.iter().zip(&self.nodes) {
                visit(table.rows.words());
                node.visit_words(visit);
            }
            self.arrivals.visit_words(visit);
            for journal in &self.journals {
                let (front, back) = journal.words.as_slices();
                visit(front);
                visit(back);
            }
            for shown in self.resumed.iter().flat_map(|resumed| &resumed.shown) {
                visit(shown.words());
            }
            if let Some(solver) = &self.solver {
                solver.visit_words(visit);
            }
        });
    }

    /// Checks the limits between ticks. Memory is left to the rules, which can say what is growing.
    fn check_time(&mut self) -> Result<(), Error> {
        let journals: usize = self.journals.iter().map(|journal| journal.words.len() * size_of::<Word>()).sum();
        self.meter.set(self.arrivals.bytes() + journals);
        match (self.evaluated, self.state.check_room_for(0, 0)) {
            (Some(tick), Err(exceeded @ (LimitExceeded::Time(_) | LimitExceeded::Cancelled))) => {
                Err(Error::while_resting(exceeded, tick))
            }
            _ => Ok(()),
        }
    }

    /// The first evaluation tick that sees a stream fact with this tick.
    fn first_seen(&self, tick: Tick) -> Tick {
        tick.saturating_sub(self.program.look_ahead.unwrap_or(Tick::MAX))
    }

    /// Fills the tables of the streams with the facts that the ticks through `last` see, and lists them as unsettled.
    fn hand_over_arrivals(&mut self, last: Tick) {
        let through = self.program.look_ahead.map_or(Tick::MAX, |ahead| last.saturating_add(ahead));
        let known = self.schedule.unsettled.len();
        self.arrivals.hand_over(through, &mut self.state.tables, &mut self.schedule.unsettled);
        for journal in &mut self.journals {
            if self.schedule.unsettled[known..].contains(&journal.table) {
                journal.words.extend(self.state.tables[journal.table.index()].rows.words());
            }
        }
    }

    /// `None` if without further input nothing will ever change.
    pub fn next_due(&self) -> Option<Tick> {
        let Some(now) = self.evaluated else { return Some(self.first) };
        let has_rows = |table: &TableId| !self.state.tables[table.index()].is_empty();
        let is_awake = |waker: &ir::Waker| {
            waker.tables.iter().all(has_rows)
                && waker.rest.is_none_or(|rest| has_rows(&rest.restless) || now - self.last_change < rest.period)
        };
        let due = if self.new_end.is_some() || self.program.wakers.iter().any(is_awake) {
            now
        } else {
            earlier(self.arrivals.tick_after(0).map(|tick| self.first_seen(tick)), self.schedule.alarms.earliest())?
        };
        Some(due.max(self.reached + 1)).filter(|&due| due <= MAX_TICK)
    }

    pub fn has_answer(&self) -> bool {
        if let Some(resumed) = self.just_resumed() {
            return resumed.has_answer;
        }
        self.program.failure.is_none_or(|failure| self.state.tables[failure.index()].is_empty())
    }

    /// What is shown of a relation at the evaluation tick. For a message, that is what the tick sends, with the
    /// addressee as one more column.
    pub fn facts(&self, relation: RelationId) -> impl Iterator<Item = &[Word]> {
        let visible = self.program.relations[relation.index()].visible;
        let saved =
            self.just_resumed().into_iter().flat_map(move |resumed| saving::all_rows(&resumed.shown[relation.index()]));
        visible.into_iter().flat_map(|table| self.state.tables[table.index()].iter()).chain(saved)
    }

    /// How the tick that was returned last differs from the one before it, with whether each row was added.
    #[inline]
    pub fn changes(&self, mut visit: impl FnMut(RelationId, bool, &[Word])) {
        if let Some(resumed) = &self.resumed {
            return self.changes_since(resumed, &mut visit);
        }
        for part in self.shown.current() {
            let table = &self.state.tables[part.table.index()];
            for &relation in &self.state.layout[part.table].shows {
                for (id, is_added) in table.delta.between(part.start, part.end).iter() {
                    visit(relation, is_added, table.row(id));
                }
            }
        }
    }

    /// With [`Engine::profile`]: the time spent on each rule.
    pub fn costs(&self) -> Vec<(Place, Duration)> {
        self.costs.iter().flatten().map(|(place, time)| (*place, *time)).collect()
    }

    /// With [`Engine::profile`]: how many ticks were not jumped over.
    pub fn evaluated_ticks(&self) -> u64 {
        self.evaluated_ticks
    }
}
