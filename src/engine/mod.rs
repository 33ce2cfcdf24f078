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

pub use answers::{Found, Ticks};
pub use error::{Cause, Error};
pub use fingerprint::Unshiftable;
use hashbrown::HashMap;
use layout::Layout;
use operators::Operator;

use crate::diagnostic::Place;
use crate::ir::{self, Definition, FOREVER, TableId, Timebase};
use crate::program::{Program, RelationId};
use crate::solve::Solver;
use crate::store::{Interner, Table, Word};
use crate::value::{MAX_TICK, Tick};

#[derive(Clone, Default)]
pub struct Options {
    /// Relations to read besides the shown ones. Questions and what a tick sends can always be read.
    pub observe: Vec<RelationId>,
    /// Prepare for [`Engine::answers`] and [`Engine::consequences`].
    pub explore: bool,
    /// Collect [`Engine::costs`].
    pub profile: bool,
    /// The timeline gets its last tick from [`Engine::end`].
    pub ends_later: bool,
    /// So many columns of what is shown only put the rest in order, so a fingerprint need not mind ticks in them.
    pub ordering_columns: usize,
}

/// What rules and operators work on.
#[derive(Clone)]
struct State {
    tables: Vec<Table>,
    interner: Interner,
    time: Timebase,
    layout: Arc<Layout>,
    /// A buffer that joins share.
    heads: rules::Heads,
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
    shown: Arc<[RelationId]>,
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
    ordering_columns: usize,
    /// Worked out for the first fingerprint, and shared with all copies.
    shifts: Arc<OnceLock<Result<fingerprint::Shifts, Unshiftable>>>,
}

impl Engine {
    /// Loads the facts of `program`, except those of streams, which the caller pushes.
    pub fn new(source: &Program, options: &Options) -> Engine {
        let program = Arc::new(ir::lower(source, &options.observe, options.explore, options.ends_later));
        let mut interner = Interner::default();
        let layout = Arc::new(Layout::new(&program, &mut interner));
        let count = program.tables.len();
        let (mut shows, mut is_outcome) = (vec![Vec::new(); count], vec![false; count]);
        for (id, relation) in source.relation_ids().zip(&program.relations) {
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
        let mut engine = Engine {
            operators: program.tables.iter().map(|table| Operator::new(&table.definition, table.arity)).collect(),
            arrivals: arrivals::Arrivals::new(&program),
            schedule: tick::Schedule::new(count, layout.components.len(), layout.readers.len()),
            solver: has(|definition| matches!(definition, Definition::Unsolved(_)))
                .map(|_| Box::new(Solver::new(&program, false, |table| layout.is_fixed(table)))),
            clock: has(|definition| *definition == Definition::Clock),
            shown: source.shown.iter().map(|shown| shown.relation).collect(),
            shows: shows.into(),
            is_outcome: is_outcome.into(),
            last_change: 0,
            evaluated: None,
            reached: 0,
            new_end: options.ends_later.then_some(FOREVER),
            ordering_columns: options.ordering_columns,
            shifts: Arc::default(),
            costs: options.profile.then(HashMap::new),
            state: State {
                tables: program
                    .table_ids()
                    .map(|id| Table::new(program[id].arity, layout.support[id.index()], layout.hashing(&program, id)))
                    .collect(),
                interner,
                time: Timebase { now: 0, start: 0, clock: program.clock.clone() },
                layout,
                heads: Default::default(),
            },
            program,
        };
        for fact in source.facts.iter().filter(|fact| fact.tick.is_none()) {
            let row: Vec<Word> = fact.values.iter().map(|value| engine.state.interner.word(value)).collect();
            engine.add(fact.relation, &row);
        }
        engine
    }

    /// Words are valid until the next [`Engine::advance`].
    pub fn interner(&self) -> &Interner {
        &self.state.interner
    }

    pub fn interner_mut(&mut self) -> &mut Interner {
        &mut self.state.interner
    }

    /// Adds a fact of an `input` relation, before the first tick is evaluated.
    pub fn add(&mut self, relation: RelationId, row: &[Word]) {
        debug_assert!(self.evaluated.is_none());
        if let Some(table) = self.program.relations[relation.index()].entry {
            self.state.tables[table.index()].insert(row);
        }
    }

    /// Adds a stream fact or a delivered message. They come in the order of arrival, and before the first tick that
    /// looks at them is evaluated.
    pub fn push(&mut self, relation: RelationId, tick: Tick, row: &[Word]) {
        self.push_all(relation, tick, row, 1);
    }

    /// Like [`Engine::push`], for `count` rows that lie one after the other.
    pub fn push_all(&mut self, relation: RelationId, tick: Tick, rows: &[Word], count: usize) {
        if let Some(table) = self.program.relations[relation.index()].entry {
            self.arrivals.push(table, tick, rows, count);
        }
    }

    /// Sets the timeline's first tick, before it is evaluated.
    pub fn start(&mut self, first: Tick) {
        (self.state.time.start, self.last_change, self.reached) = (first, first, first);
    }

    /// With [`Options::ends_later`]: gives the timeline its last tick, for the ticks that are not yet evaluated.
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
        self.evaluate(tick).map(|()| Some(tick))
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
