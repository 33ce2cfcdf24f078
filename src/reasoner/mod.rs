//! Runs a compiled program along its timeline. Every command, and the public API, evaluates through this.
//!
//! Rows come in the order of time. The *watermark* is the earliest tick that a row can still have. A tick is *complete*
//! when the watermark has passed it by the program's look-ahead, and [`Reasoner::step`] evaluates only complete ticks.
//! So whoever drives a reasoner says what it knows about its input, and never works out which tick is safe.

mod compiled;
mod gaps;
mod restore;
mod save;
mod snapshot;
mod spread;
#[cfg(test)]
mod tests;
mod timeline;

use std::time::Duration;

pub use compiled::Compiled;
pub use gaps::Gap;
pub use restore::{Gaps, RestoreError};
pub use snapshot::Snapshot;
pub use spread::Spread;
use spread::Workers;
pub use timeline::Timeline;

use crate::block::{BACKGROUND, Block, Run};
use crate::budget::Budget;
use crate::engine::Engine;
pub use crate::engine::{Activity, Cause, Conflict, Consequences, Error, Found, Ticks, Unshiftable};
pub use crate::ir::{Options, Selection, explain as placements};
use crate::program::RelationId;
pub use crate::solve::{Cost, Effort};
use crate::store::{Interner, Word};
use crate::value::{MAX_TICK, Tick, Value};
pub use crate::workers::{Crew, Link};

/// The watermark once the input has ended.
const ENDED: Tick = Tick::MAX;

#[derive(Clone)]
pub struct Reasoner {
    compiled: Compiled,
    engine: Engine,
    workers: Workers,
    /// The engine knows where the timeline starts.
    has_started: bool,
    timeline: Timeline,
    watermark: Tick,
    watermark_before_end: Tick,
    /// How many runs of the program's own facts the engine has been given.
    own_runs_taken: usize,
    /// The last tick that has been evaluated or jumped over.
    reached: Option<Tick>,
    /// An engine that has failed is in the middle of a tick, and cannot go on.
    failure: Option<Error>,
    /// From the first save after the first tick on: see [`Reasoner::checksums_of_backgrounds`].
    backgrounds: Option<Vec<u32>>,
    words: Vec<Word>,
}

impl Reasoner {
    pub fn new(compiled: &Compiled, budget: &Budget) -> Reasoner {
        Reasoner::with_engine(compiled, Engine::new(compiled.tables.clone(), budget), Workers::default())
    }

    fn with_engine(compiled: &Compiled, engine: Engine, workers: Workers) -> Reasoner {
        let mut reasoner = Reasoner {
            compiled: compiled.clone(),
            engine,
            workers,
            has_started: false,
            timeline: compiled.timeline,
            watermark: BACKGROUND,
            watermark_before_end: BACKGROUND,
            backgrounds: None,
            own_runs_taken: 0,
            reached: None,
            failure: None,
            words: Vec::new(),
        };
        reasoner.take_own_facts(BACKGROUND);
        reasoner
    }

    /// Moves the reasoner to another budget, as a copy needs that is to be cancelled by itself.
    pub fn set_budget(&mut self, budget: &Budget) {
        self.engine.set_budget(budget);
    }

    /// Makes it collect the costs of [`Reasoner::work_done`].
    pub fn profile(&mut self) {
        self.engine.profile();
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// What the program can look at in each stream. Leaving out the rest changes no result.
    pub fn selections(&self) -> Vec<Selection> {
        self.compiled.tables.selections()
    }

    /// `None` while only background facts have come.
    pub fn watermark(&self) -> Option<Tick> {
        Some(self.watermark).filter(|&watermark| watermark != BACKGROUND)
    }

    /// The last tick that has been evaluated or jumped over.
    pub fn reached(&self) -> Option<Tick> {
        self.reached
    }

    /// Takes some runs of a block. Their ticks ascend, from the watermark on, and raise it.
    pub fn push(&mut self, block: &Block, runs: &[Run]) {
        for run in runs {
            let tick = run.label.tick;
            if tick != BACKGROUND {
                self.timeline.include_input(tick);
                self.raise_watermark(tick);
            }
            self.take_run(block, run);
        }
    }

    /// Like [`Reasoner::push`], for one fact. That of an `input` has no tick.
    pub fn push_fact(&mut self, relation: RelationId, tick: Option<Tick>, values: &[Value]) {
        if let Some(tick) = tick {
            self.name_tick(tick);
        }
        let interner = self.engine.interner_mut();
        self.words.clear();
        self.words.extend(values.iter().map(|value| interner.word(value)));
        let tick = tick.unwrap_or(BACKGROUND);
        debug_assert!(self.is_open(tick), "a row for a tick that has been evaluated");
        let words = std::mem::take(&mut self.words);
        self.take_row(relation, tick, &words);
        self.words = words;
    }

    fn take_row(&mut self, relation: RelationId, tick: Tick, row: &[Word]) {
        if self.share_row(relation, tick, row) {
            self.engine.push(relation, tick, row, 1);
        }
    }

    /// Puts a tick on the timeline, as a row would that has only a time.
    pub fn name_tick(&mut self, tick: Tick) {
        self.timeline.include(tick);
        self.raise_watermark(tick);
    }

    /// Promises that no row before `tick` will come.
    #[inline]
    pub fn raise_watermark(&mut self, tick: Tick) {
        if tick > self.watermark {
            self.watermark = tick;
            self.take_own_facts(tick);
        }
    }

    /// Promises that no row will come. The timeline goes on with empty ticks.
    pub fn end_input(&mut self) {
        if self.watermark != ENDED {
            self.watermark_before_end = self.watermark;
            self.raise_watermark(ENDED);
        }
    }

    /// With [`Options::ends_later`]: ends the input, and the timeline with it.
    pub fn end_timeline(&mut self, last: Tick) {
        self.end_input();
        self.engine.end(last);
    }

    /// Within a tick, the program's own facts arrive before those of the input.
    #[inline]
    fn take_own_facts(&mut self, through: Tick) {
        while let Some(&run) = self.compiled.facts.runs.get(self.own_runs_taken)
            && run.label.tick <= through
        {
            self.own_runs_taken += 1;
            self.take_run(&self.compiled.facts.clone(), &run);
        }
    }

    #[inline(always)]
    fn take_run(&mut self, block: &Block, run: &Run) {
        if let Some(relation) = run.label.relation
            && self.share_run(relation, block, run)
        {
            debug_assert!(self.is_open(run.label.tick), "a row for a tick that has been evaluated");
            let words = block.words(run, self.engine.interner_mut(), &mut self.words);
            self.engine.push(relation, run.label.tick, words, run.rows);
        }
    }

    fn is_open(&self, tick: Tick) -> bool {
        tick == BACKGROUND || self.reached < Some(tick)
    }

    /// The last complete tick; `None` while the first tick of the timeline is not known.
    pub fn complete(&self) -> Option<Tick> {
        let end = self.timeline.end().unwrap_or(MAX_TICK);
        if self.watermark == ENDED {
            return Some(end);
        }
        // A row before the program's first fact would still move the start.
        self.timeline.known_first().filter(|&first| first <= self.watermark)?;
        let look_ahead = self.compiled.tables.look_ahead?;
        Some((self.watermark - 1).saturating_sub(look_ahead).min(end))
    }

    /// Evaluates the next complete tick up to `through` at which anything can change, and returns it. The ticks that are
    /// jumped over hold what the last evaluated one held. After an error, every later call returns it too.
    pub fn step(&mut self, through: Tick) -> Result<Option<Tick>, Error> {
        self.advance(through, Engine::advance)
    }

    /// Like [`Reasoner::step`], and much faster where ticks are small, because it may evaluate many at once. It then
    /// returns only those that show a change. Call it with the same `through` until it returns no tick, and meanwhile ask
    /// only for [`Reasoner::changes`] and [`Reasoner::has_answer`], and why there is none.
    #[inline]
    pub fn step_in_blocks(&mut self, through: Tick) -> Result<Option<Tick>, Error> {
        self.advance(through, Engine::advance_in_blocks)
    }

    /// Whether it evaluates many ticks at once. Which those are then decides the order of the changes within a tick.
    pub fn takes_blocks(&self) -> bool {
        self.engine.takes_blocks() || self.workers.team.is_some()
    }

    #[inline]
    fn advance(
        &mut self,
        through: Tick,
        advance: impl Fn(&mut Engine, Tick) -> Result<Option<Tick>, Error>,
    ) -> Result<Option<Tick>, Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let Some(complete) = self.complete() else { return Ok(None) };
        let through = through.min(complete);
        let first = self.timeline.first();
        if !self.has_started {
            if through < first {
                return Ok(None);
            }
            self.start(first, first);
        }
        let outcome = match self.workers.team {
            None => advance(&mut self.engine, through).map(|evaluated| (evaluated, evaluated.unwrap_or(through))),
            Some(_) => self.advance_with_team(through, advance),
        };
        let (evaluated, reached) = outcome.inspect_err(|error| self.failure = Some(error.clone()))?;
        self.reached = self.reached.max(Some(reached).filter(|&reached| reached >= first));
        Ok(evaluated)
    }

    /// `first` is the first tick to evaluate.
    fn start(&mut self, start: Tick, first: Tick) {
        self.has_started = true;
        self.engine.start(start, first);
        if let Some(team) = &mut self.workers.team {
            team.start_at(start, first);
        }
    }

    /// Takes all steps up to `through`.
    pub fn run_through(&mut self, through: Tick) -> Result<(), Error> {
        while self.step_in_blocks(through)?.is_some() {}
        Ok(())
    }

    /// The error that has stopped the reasoner, if one has.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// The next tick at which anything can change without further input. Only after the first step.
    pub fn next_due(&self) -> Option<Tick> {
        self.engine.next_due()
    }

    /// Tells the values of the words in [`Reasoner::changes`] and [`Reasoner::facts`], until the next step.
    pub fn interner(&self) -> &Interner {
        self.engine.interner()
    }

    pub fn interner_mut(&mut self) -> &mut Interner {
        self.engine.interner_mut()
    }

    /// Visits how the tick of the last step differs from the one before it, with whether each row was added.
    #[inline]
    pub fn changes(&self, visit: impl FnMut(RelationId, bool, &[Word])) {
        self.engine.changes(visit);
    }

    /// What is shown of a relation at the tick reached. For a message, that is what the tick sends, with the
    /// addressee as one more column.
    pub fn facts(&self, relation: RelationId) -> impl Iterator<Item = &[Word]> {
        self.engine.facts(relation)
    }

    /// What an observed memory or output relation takes into the next tick. Only after the first step.
    pub fn memory(&self, relation: RelationId) -> impl Iterator<Item = &[Word]> {
        self.engine.memory(relation)
    }

    pub fn has_answer(&self) -> bool {
        self.engine.has_answer()
    }

    /// The shown facts of the chosen answer.
    pub fn answer(&self, ticks: Ticks) -> Vec<Found> {
        self.engine.answer(ticks)
    }

    /// What the chosen answer costs, from the highest priority down. `None` without an answer, or without weak
    /// constraints.
    pub fn answer_cost(&self) -> Option<Vec<Cost>> {
        self.engine.answer_cost()
    }

    /// Lets a timeout end an optimisation that has found an answer, instead of the run. The best answer so far is then
    /// taken, and any answer at later ticks, for which the budget gets `overtime`.
    pub fn accept_best_so_far(&mut self, overtime: Duration) {
        self.engine.accept_best_so_far(overtime);
    }

    /// Whether a timeout has ended an optimisation, so that the chosen answer need not be optimal.
    pub fn is_cut_short(&self) -> bool {
        self.engine.is_cut_short()
    }

    /// With [`Options::explore`]: visits the answers that differ in what they show, the chosen one first, until `visit`
    /// returns false.
    pub fn answers(&mut self, ticks: Ticks, visit: impl FnMut(Vec<Found>) -> bool) -> Result<(), Error> {
        self.engine.answers(ticks, visit)
    }

    /// With [`Options::explore`]: the shown facts that hold in every answer, or in some.
    pub fn consequences(&mut self, ticks: Ticks, kind: Consequences) -> Result<Vec<Found>, Error> {
        self.engine.consequences(ticks, kind)
    }

    /// At a tick without an answer: rule instances that cannot all be satisfied. It is empty if the cause is not a
    /// constraint but a cycle through `not`, or if finding out takes too many conflicts or passes a limit.
    pub fn unsatisfiable_core(&mut self) -> Vec<Conflict> {
        self.engine.unsatisfiable_core()
    }

    /// The state after the last step, up to a shift in time. Two reasoners of one program with equal fingerprints show
    /// the same from then on, as long as each tick has at most one answer.
    pub fn fingerprint(&self) -> Result<Vec<u8>, Unshiftable> {
        self.engine.fingerprint()
    }

    /// What all searches so far have cost; `None` for a program that needs none.
    pub fn search_effort(&self) -> Option<Effort> {
        self.engine.search_effort()
    }

    /// With [`Reasoner::profile`]: how many ticks were not jumped over.
    pub fn evaluated_ticks(&self) -> u64 {
        self.engine.evaluated_ticks()
    }
}
