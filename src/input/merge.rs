//! Opens all inputs and merges them by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::feed::{Feed, Position, Taken};
use super::job::{Content, Job, Setup, jobs};
use super::notes::Note;
use super::source::Progress;
use super::{Error, Notes, Options, Request};
use crate::block::{Arrival, BACKGROUND, Block, Label, Run};
use crate::budget::{Budget, LimitExceeded};
use crate::program::{Program, RelationId, Source};
use crate::value::Tick;

/// An input that never waits still pauses this often, so that rare output does not sit in a buffer.
const LONGEST_WITHOUT_PAUSE: Duration = Duration::from_millis(100);
/// When memory runs out, the engine gets this long to notice first, since it can name the rule that is growing.
const FETCHES_OVER_LIMIT: u8 = 3;

/// All inputs of a program.
pub struct Input {
    feeds: Vec<Feed>,
    /// The feeds that have not ended, by [`Feed::position`].
    queue: BinaryHeap<Reverse<(Position, usize)>>,
    /// The rows of the last event: a feed and some of its runs, then another.
    slices: Vec<(usize, Range<usize>)>,
    /// The declared relations that have no facts in the program, and may yet get some from the input.
    expected: Vec<Arc<str>>,
    budget: Budget,
    last_pause: Instant,
    has_paused: bool,
    fetches_over_limit: u8,
    pub progress: Arc<Progress>,
    /// To be told at once, by whoever takes them.
    pub warnings: Vec<String>,
    pub notes: Notes,
    /// How many rows have been handed on, or dropped for the pushdown.
    pub rows: u64,
}

pub enum Event {
    /// The next rows are in [`Input::slices`]. Those that only move the clock count too.
    Rows {
        count: usize,
    },
    /// The ticks before `watermark` are complete, and what comes next may take a while.
    Pause {
        watermark: Tick,
    },
    End,
}

impl Input {
    pub fn open(program: &Program, requests: &[Request], options: &Options) -> Result<Input, Error> {
        Input::start(program, requests, Setup::new(program.relations.clone(), program.clock.clone(), options))
    }

    /// Reads everything: the facts of `input` relations, then those of streams in the order of arrival. The input that
    /// is returned has only its warnings and notes left.
    pub fn read_all(
        program: &Program,
        requests: &[Request],
        options: &Options,
    ) -> Result<(Vec<Arrival>, Input), Error> {
        let setup = Setup::new(program.relations.clone(), program.clock.clone(), options);
        let mut input = Input::start(program, requests, Setup { keeps_lines: true, ..setup })?;
        let mut arrivals = Vec::new();
        loop {
            match input.advance()? {
                Event::Rows { .. } => {}
                Event::Pause { .. } => continue,
                Event::End => return Ok((arrivals, input)),
            }
            for (feed, runs) in &input.slices {
                let Feed { job, batch, .. } = &input.feeds[*feed];
                for run in &batch.block.runs[runs.clone()] {
                    let Label { tick, relation, .. } = run.label;
                    let (tick, values) = (Some(tick).filter(|&tick| tick != BACKGROUND), batch.block.values(run));
                    arrivals.push(Arrival { relation, tick, values, file: job.source.name.clone(), line: run.line });
                }
            }
        }
    }

    fn start(program: &Program, requests: &[Request], setup: Setup) -> Result<Input, Error> {
        let mut input = Input {
            feeds: Vec::new(),
            queue: BinaryHeap::new(),
            slices: Vec::new(),
            expected: Vec::new(),
            budget: setup.options.budget.clone(),
            last_pause: Instant::now(),
            has_paused: false,
            fetches_over_limit: 0,
            progress: Arc::default(),
            warnings: Vec::new(),
            notes: Notes::default(),
            rows: 0,
        };
        let jobs = jobs(program, requests, Setup { timeline: program.timeline, ..setup })?;
        input.review(program, &jobs);
        for mut job in jobs {
            job.source.progress = input.progress.clone();
            let passes = if job.needs_two_passes() { 2 } else { 1 };
            input.progress.total.fetch_add(job.source.length.unwrap_or(0) * passes, Relaxed);
            let feed = Feed::new(job)?;
            input.queue.push(Reverse((feed.position(), input.feeds.len())));
            input.feeds.push(feed);
        }
        Ok(input)
    }

    /// Warns of what the requests alone show to be amiss.
    fn review(&mut self, program: &Program, jobs: &[Job]) {
        let has_facts_file = jobs.iter().any(|job| matches!(job.content, Content::Facts));
        let mut has_own_facts = vec![false; program.relations.len()];
        for fact in &program.facts {
            has_own_facts[fact.relation.index()] = true;
        }
        let mut notes = Notes::default();
        for id in program.relation_ids().filter(|&id| program[id].kind.is_external()) {
            let relation = program[id].name.clone();
            let tables = jobs.iter().flat_map(Job::targets).filter(|target| target.relation == id).count();
            if tables > 1 && merges_rows_of_files(program, id) {
                notes.add(Note::RowNumbersRepeat { relation: relation.clone() }, tables as u64, String::new);
            }
            if has_own_facts[id.index()] || jobs.is_empty() {
                continue;
            }
            if tables == 0 && !has_facts_file {
                notes.add(Note::NoInput { relation }, 1, String::new);
            } else {
                self.expected.push(relation);
            }
        }
        self.notes.absorb(&mut notes, &mut self.warnings);
    }

    /// Whether some input is a pipe, and so may never end.
    pub fn has_pipe(&self) -> bool {
        self.feeds.iter().any(|feed| feed.job.source.is_pipe())
    }

    /// Gives all rows that can be merged without reading on.
    pub fn advance(&mut self) -> Result<Event, Error> {
        self.slices.clear();
        while let Some(&Reverse(((watermark, _), index))) = self.queue.peek() {
            let feed = &mut self.feeds[index];
            if !feed.at_hand().is_empty() {
                return Ok(Event::Rows { count: self.merge_runs_at_hand() });
            }
            if feed.is_exhausted() {
                feed.close();
                self.queue.pop();
                continue;
            }
            let pause_is_due =
                feed.is_stuck() || !self.warnings.is_empty() || self.last_pause.elapsed() > LONGEST_WITHOUT_PAUSE;
            if pause_is_due && !self.has_paused {
                (self.has_paused, self.last_pause) = (true, Instant::now());
                return Ok(Event::Pause { watermark });
            }
            self.has_paused = false;
            self.check_budget()?;
            let feed = &mut self.feeds[index];
            feed.fetch()?;
            self.rows += feed.batch.notes.dropped_rows();
            self.notes.absorb(&mut feed.batch.notes, &mut self.warnings);
            self.queue.pop();
            self.queue.push(Reverse((feed.position(), index)));
        }
        for relation in self.expected.drain(..) {
            self.notes.expect_rows(relation);
        }
        Ok(Event::End)
    }

    /// The rows of the last event, in the order of arrival.
    pub fn slices(&self) -> impl Iterator<Item = (&Block, &[Run])> {
        self.slices.iter().map(|(feed, runs)| {
            let block = &self.feeds[*feed].batch.block;
            (block, &block.runs[runs.clone()])
        })
    }

    /// Takes runs from the first feed as long as it stays the first, and so on until the first has none at hand.
    /// Returns the number of their rows.
    fn merge_runs_at_hand(&mut self) -> usize {
        let Some(Reverse((_, mut index))) = self.queue.pop() else { return 0 };
        let mut taken = Taken::default();
        while !self.feeds[index].at_hand().is_empty() {
            let feed = &mut self.feeds[index];
            let second = self.queue.peek_mut();
            let runs = feed.take_until(second.as_ref().map_or((Tick::MAX, u32::MAX), |second| second.0.0), &mut taken);
            self.slices.push((index, runs));
            if let Some(mut second) = second
                && second.0 < (feed.position(), index)
            {
                (_, index) = std::mem::replace(&mut second.0, (feed.position(), index));
            }
        }
        self.queue.push(Reverse((self.feeds[index].position(), index)));
        self.rows += taken.facts as u64;
        taken.rows
    }

    fn check_budget(&mut self) -> Result<(), LimitExceeded> {
        match self.budget.check() {
            Ok(()) => self.fetches_over_limit = 0,
            Err(LimitExceeded::Memory(_)) if self.fetches_over_limit < FETCHES_OVER_LIMIT => {
                self.fetches_over_limit += 1
            }
            Err(exceeded) => return Err(exceeded),
        }
        Ok(())
    }
}

/// Whether a column relies on `#row` to tell rows apart, and none has `#id`.
fn merges_rows_of_files(program: &Program, relation: RelationId) -> bool {
    let Some(mapping) = &program[relation].mapping else { return false };
    let mut used = Vec::new();
    for column in &mapping.columns {
        column.visit_variables(&mut |variable, _| used.push(&mapping.sources[variable.index()]));
    }
    used.contains(&&Source::Row) && !used.contains(&&Source::Id)
}
