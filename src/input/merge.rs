//! Opens all inputs and merges them by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::Batch;
use super::contents::Contents;
use super::feed::{Feed, Position, Taken};
use super::job::{Content, Setup, jobs};
use super::notes::Note;
use super::pipe::PATIENCE;
use super::source::Progress;
use super::tracking::{Context, Owner, Saved, Tracker, write_rows};
use super::{Error, Notes, Options, Request};
use crate::block::{Arrival, BACKGROUND, Block, Label, Run};
use crate::budget::LimitExceeded;
use crate::program::{Kind, Program, RelationId, Source};
use crate::value::{MAX_TICK, Tick};

/// An input that never waits still pauses this often, so that rare output does not sit in a buffer.
const LONGEST_WITHOUT_PAUSE: Duration = Duration::from_millis(100);
/// When memory runs out, the engine gets this long to notice first, since it can name the rule that is growing.
const FETCHES_OVER_LIMIT: u8 = 3;

/// In the queue, the groups of the tracker have the indexes from here on, so a feed at the same position goes first.
const GROUPS: usize = usize::MAX / 2;

/// All inputs of a program.
pub struct Input {
    pub(super) feeds: Vec<Feed>,
    pub(super) tracker: Option<Tracker>,
    pub(super) contents: Contents,
    /// The rows of the saved journal, until they are given again.
    replay: Block,
    /// With a tracker: the feed for those, and for the changes from `contents`.
    own_feed: usize,
    timeline: RangeInclusive<Tick>,
    /// The feeds that have more rows, by [`Feed::position`], and the groups.
    queue: BinaryHeap<Reverse<(Position, usize)>>,
    /// The rows of the last event: a feed and some of its runs, then another.
    slices: Vec<(usize, Range<usize>)>,
    /// The declared relations that have no facts in the program, and may yet get some from the input.
    expected: Vec<Arc<str>>,
    /// With a tracker: the watermark that the events so far amount to, and the tick before which rows are given.
    floor: Tick,
    ceiling: Tick,
    has_begun: bool,
    /// The rows that have been given since the last save, if they are wanted.
    pub(super) journal: Option<Vec<u8>>,
    /// Goes up with each event that gives rows or moves the watermark.
    pub(super) revision: u64,
    /// The stream that may be [sifted](super::sifting), and through which tick it has been.
    pub(super) sifts: Option<RelationId>,
    pub(super) sifted_through: Option<Tick>,
    pub(super) options: Options,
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
    /// Only for an input that is followed or saved: all facts without a time have been given, and no other row.
    /// [`Input::slices`] has the rows of the saved journal.
    Begin,
    End,
}

impl Input {
    /// With `saved`, it goes on where an earlier run has stopped.
    pub fn open(
        program: &Program,
        requests: &[Request],
        options: &Options,
        saved: Option<&Saved>,
    ) -> Result<Input, Error> {
        Input::start(program, requests, Setup::new(program.relations.clone(), program.clock.clone(), options), saved)
    }

    /// Reads everything: the facts of `input` relations, then those of streams in the order of arrival. The input that
    /// is returned has only its warnings and notes left.
    pub fn read_all(
        program: &Program,
        requests: &[Request],
        options: &Options,
    ) -> Result<(Vec<Arrival>, Input), Error> {
        let setup = Setup::new(program.relations.clone(), program.clock.clone(), options);
        let mut input = Input::start(program, requests, Setup { keeps_lines: true, ..setup }, None)?;
        let mut arrivals = Vec::new();
        loop {
            match input.advance()? {
                Event::Rows { .. } => {}
                Event::Pause { .. } | Event::Begin => continue,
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

    fn start(program: &Program, requests: &[Request], setup: Setup, saved: Option<&Saved>) -> Result<Input, Error> {
        let options = setup.options.clone();
        let mut input = Input {
            feeds: Vec::new(),
            tracker: None,
            contents: Contents::default(),
            replay: Block::default(),
            own_feed: 0,
            timeline: program.timeline.map_or(-MAX_TICK..=MAX_TICK, |it| it.first..=it.last.unwrap_or(MAX_TICK)),
            queue: BinaryHeap::new(),
            slices: Vec::new(),
            expected: Vec::new(),
            floor: BACKGROUND,
            ceiling: Tick::MAX,
            has_begun: true,
            journal: None,
            revision: 0,
            sifts: None,
            sifted_through: None,
            options,
            last_pause: Instant::now(),
            has_paused: false,
            fetches_over_limit: 0,
            progress: Arc::default(),
            warnings: Vec::new(),
            notes: Notes::default(),
            rows: 0,
        };
        let setup = Setup { timeline: program.timeline, ..setup };
        let mut inputs = Vec::new();
        if input.options.follow || input.options.saving.is_some() {
            let mut resumed = saved.map(|saved| saved.resume(&setup.relations)).unwrap_or_default();
            (input.floor, input.replay) = (resumed.floor.unwrap_or(BACKGROUND), std::mem::take(&mut resumed.journal));
            input.contents = Contents::new(program, saved.map(|saved| &saved.contents[..]));
            (input.ceiling, input.has_begun) = (BACKGROUND + 1, false);
            let progress = input.progress.clone();
            let (tracker, relations) =
                Tracker::start(program, requests, setup, resumed, &progress, &mut input.split().1)?;
            input.own_feed = input.feeds.len();
            input.feeds.push(Feed::idle(tracker.job_without_file("", 0)));
            (input.tracker, inputs) = (Some(tracker), relations);
        } else {
            for mut job in jobs(program, requests, setup)? {
                inputs.extend(job.targets().iter().map(|target| Some(target.relation)));
                if matches!(job.content, Content::Facts) {
                    inputs.push(None);
                }
                job.source.progress = input.progress.clone();
                job.count_towards_progress();
                input.feeds.push(Feed::new(job)?);
            }
        }
        input.review(program, &inputs, saved.is_some());
        input.allow_sifting(program);
        input.requeue();
        Ok(input)
    }

    fn split(&mut self) -> (Option<&mut Tracker>, Context<'_>) {
        let Input { tracker, feeds, floor, has_begun, contents, notes, warnings, .. } = self;
        (tracker.as_mut(), Context { feeds, floor: *floor, has_begun: *has_begun, contents, notes, warnings })
    }

    fn requeue(&mut self) {
        let feeds = self.feeds.iter().enumerate().filter(|(_, feed)| !feed.is_exhausted());
        self.queue = feeds.map(|(index, feed)| Reverse((feed.position(), index))).collect();
        if let Some(tracker) = &self.tracker {
            self.queue
                .extend((0..tracker.groups.len()).map(|group| Reverse((tracker.position(group), GROUPS + group))));
        }
    }

    /// Warns of what the requests alone show to be amiss. `inputs` has the relation of each file, or `None` for facts.
    fn review(&mut self, program: &Program, inputs: &[Option<RelationId>], is_resumed: bool) {
        let has_facts_file = inputs.contains(&None);
        let mut has_own_facts = vec![false; program.relations.len()];
        for fact in &program.facts {
            has_own_facts[fact.relation.index()] = true;
        }
        let mut notes = Notes::default();
        for id in program.relation_ids().filter(|&id| program[id].kind.is_external()) {
            let relation = program[id].name.clone();
            let tables = inputs.iter().filter(|&&relation| relation == Some(id)).count();
            if tables > 1 && merges_rows_of_files(program, id) {
                notes.add(Note::RowNumbersRepeat { relation: relation.clone() }, tables as u64, String::new);
            }
            // A run that goes on may have had its rows before.
            if has_own_facts[id.index()] || inputs.is_empty() || (is_resumed && program[id].kind != Kind::Input) {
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

    /// Whether it goes on reading files until it is stopped.
    pub fn follows(&self) -> bool {
        self.tracker.as_ref().is_some_and(Tracker::follows)
    }

    /// The earliest tick that a row can still have. After the end of an input that is saved, the ticks before it are
    /// complete.
    pub fn watermark(&self) -> Tick {
        self.floor
    }

    /// Gives all rows that can be merged without reading on.
    pub fn advance(&mut self) -> Result<Event, Error> {
        self.slices.clear();
        loop {
            if self.time_to_look().is_some_and(|time| time.is_zero()) {
                if let (Some(tracker), mut context) = self.split() {
                    tracker.look(&mut context)?;
                }
                self.requeue();
            }
            if let Some(count) = self.change_tables() {
                return Ok(Event::Rows { count });
            }
            let Some(&Reverse((position @ (watermark, _), index))) = self.queue.peek() else {
                return Ok(self.end_stage(Tick::MAX));
            };
            if self.feeds.get(index).is_some_and(Feed::is_exhausted) {
                self.feeds[index].close();
                self.queue.pop();
                continue;
            }
            if let Some(tracker) = self.tracker.as_ref().filter(|_| index >= GROUPS) {
                let now = tracker.position(index - GROUPS);
                if now != position {
                    self.queue.pop();
                    self.queue.push(Reverse((now, index)));
                    continue;
                }
                if !tracker.follows() {
                    return Ok(self.end_stage(watermark));
                }
            }
            if watermark >= self.ceiling {
                return Ok(self.end_stage(watermark));
            }
            if self.feeds.get(index).is_some_and(|feed| !feed.at_hand().is_empty()) {
                return Ok(Event::Rows { count: self.merge_runs_at_hand() });
            }
            let pause_is_due = self.feeds.get_mut(index).is_none_or(Feed::is_stuck)
                || !self.warnings.is_empty()
                || self.last_pause.elapsed() > LONGEST_WITHOUT_PAUSE;
            if pause_is_due && !self.has_paused {
                (self.has_paused, self.last_pause) = (true, Instant::now());
                self.raise_floor(watermark);
                return Ok(Event::Pause { watermark: self.floor });
            }
            self.has_paused = false;
            self.check_budget()?;
            if index >= GROUPS {
                std::thread::sleep(self.time_to_look().unwrap_or_default().min(2 * PATIENCE));
            } else {
                self.fetch(index)?;
            }
        }
    }

    /// Gives the changes for the tables whose first contents differ by now, and returns how many there are.
    fn change_tables(&mut self) -> Option<usize> {
        if self.options.follow && self.has_begun {
            self.contents.look(&mut self.notes, &mut self.warnings);
        }
        if !self.has_begun || !self.contents.has_news() {
            return None;
        }
        let mut tick = self.floor.max(*self.timeline.start());
        if tick == -MAX_TICK {
            // They must not start the timeline, so they wait for the row that does.
            let &Reverse((_, index)) = self.queue.peek()?;
            tick = self.feeds.get(index)?.at_hand().first()?.label.tick;
        }
        if tick >= self.ceiling.max(self.floor.saturating_add(1)) || !self.timeline.contains(&tick) {
            return None;
        }
        let changes = self.contents.changes(tick);
        let count = changes.runs.iter().map(|run| run.rows).sum();
        self.slices.push((self.own_feed, self.feeds[self.own_feed].hand_over(changes)));
        self.note_slices();
        Some(count)
    }

    fn time_to_look(&self) -> Option<Duration> {
        self.tracker.as_ref()?.time_to_look()
    }

    fn raise_floor(&mut self, tick: Tick) {
        if tick > self.floor && tick >= -MAX_TICK {
            (self.floor, self.revision) = (tick, self.revision + 1);
        }
    }

    /// No row before `watermark` is left, and none from there on is to be given for now.
    fn end_stage(&mut self, watermark: Tick) -> Event {
        if !self.has_begun {
            let complete_before = self.options.saving.as_ref().and_then(|saving| saving.complete_before);
            (self.ceiling, self.has_begun) = (complete_before.unwrap_or(Tick::MAX), true);
            self.contents.begin();
            self.slices.push((self.own_feed, self.feeds[self.own_feed].hand_over(std::mem::take(&mut self.replay))));
            return Event::Begin;
        }
        self.raise_floor(watermark.min(self.ceiling));
        for relation in self.expected.drain(..) {
            self.notes.expect_rows(relation);
        }
        for name in self.tracker.iter().filter(|tracker| !tracker.follows()).flat_map(Tracker::unfinished_files) {
            self.notes.remark(format!(
                "the last line of `{name}` has no line end, and is left for a later run; `--until` takes it as it is"
            ));
        }
        Event::End
    }

    /// Has the first feed of the queue fetch.
    fn fetch(&mut self, index: usize) -> Result<(), Error> {
        let feed = &mut self.feeds[index];
        if let Some((tracker, group)) = self.tracker.as_ref().zip(feed.group) {
            feed.horizon = tracker.groups[group].watermark();
        }
        feed.fetch()?;
        self.rows += feed.batch.notes.dropped_rows();
        if feed.batch.notes.dropped_rows() > 0 {
            self.sifted_through = Some(feed.watermark.latest.min(self.ceiling).saturating_sub(1));
        }
        self.notes.absorb(&mut feed.batch.notes, &mut self.warnings);
        self.queue.pop();
        self.queue.push(Reverse((feed.position(), index)));
        self.tell_tracker(index);
        Ok(())
    }

    pub(super) fn tell_tracker(&mut self, index: usize) {
        if let (Some(tracker), mut context) = self.split()
            && tracker.fetched(index, &mut context)
        {
            self.requeue();
        }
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
        let (mut taken, last) = (Taken::default(), (self.ceiling - 1, u32::MAX));
        while !self.feeds[index].at_hand().is_empty() {
            let feed = &mut self.feeds[index];
            let second = self.queue.peek_mut().filter(|second| second.0.0 <= last);
            let runs = feed.take_until(second.as_ref().map_or(last, |second| second.0.0), &mut taken);
            self.slices.push((index, runs));
            match second {
                Some(mut second) if second.0 < (feed.position(), index) && second.0.1 < GROUPS => {
                    (_, index) = std::mem::replace(&mut second.0, (feed.position(), index));
                }
                _ => break,
            }
        }
        self.queue.push(Reverse((self.feeds[index].position(), index)));
        self.rows += taken.facts as u64;
        if self.tracker.is_some() {
            self.note_slices();
        }
        taken.rows
    }

    fn note_slices(&mut self) {
        for (feed, runs) in &self.slices {
            let Feed { job, batch: Batch { block, .. }, .. } = &mut self.feeds[*feed];
            for index in runs.clone().filter(|_| !self.has_begun) {
                self.contents.intercept(block, index, job.source.extent.is_none() && !job.source.is_pipe());
            }
            let runs = &block.runs[runs.clone()];
            self.floor = runs.last().map_or(self.floor, |last| last.label.tick.max(self.floor));
            if let Some(journal) = &mut self.journal {
                write_rows(journal, Owner::Journal, block, runs.iter().copied());
            }
        }
        self.revision += 1;
    }

    fn check_budget(&mut self) -> Result<(), LimitExceeded> {
        match self.options.budget.check() {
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
