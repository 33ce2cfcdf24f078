//! Puts the rows of one input in the order of time, and finds those that come too late.
//!
//! A batch in order passes through untouched. Otherwise its runs wait in a heap until no earlier one can come.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::batch::{BACKGROUND, Batch, Label, Promise, Run};
use super::notes::Note;
use super::reader::{Content, Job};
use super::{Error, Policy};
use crate::diagnostic::counted;
use crate::value::Tick;

const RUNS_PER_BATCH: usize = 1024;
/// Batches address their text with 32 bits, and what waits is compacted once half of it is gone.
const MOST_WAITING_TEXT: usize = 3 << 30;

pub struct Order {
    /// The latest tick so far, and its line; no line if it came from the wall clock.
    latest: (Tick, Option<u64>),
    /// No row is admitted with an earlier tick than this.
    floor: Tick,
    /// Tick, lane and a serial number decide the order.
    waiting: BinaryHeap<Reverse<(Tick, u32, u64, Run)>>,
    /// The cells of the runs that wait, among those of runs that have left.
    store: Batch,
    waiting_cells: usize,
}

impl Order {
    pub fn new() -> Order {
        let (waiting, store) = Default::default();
        Order { latest: (BACKGROUND, None), floor: BACKGROUND, waiting, store, waiting_cells: 0 }
    }

    /// No row that is still to be released has an earlier tick.
    pub fn floor(&self) -> Tick {
        self.waiting.peek().map_or(self.floor, |Reverse((tick, ..))| self.floor.min(*tick))
    }

    pub fn has_ready(&self) -> bool {
        self.floor() < self.floor
    }

    /// Leaves in `batch` only what can go on at once. A row that must not be there becomes its end.
    pub fn admit(&mut self, batch: &mut Batch, job: &Job) {
        let mut runs = std::mem::take(&mut batch.runs);
        let mut failure = None;
        runs.retain(|run| {
            failure.is_none() && self.check(run, batch, job).unwrap_or_else(|error| failure.replace(error).is_some())
        });
        batch.end = failure.map(Err).or(batch.end.take());
        if let Promise::NoneBefore(floor) = batch.promise {
            self.floor = self.floor.max(floor.min(self.latest.0));
        }
        let has_lanes = matches!(&job.content, Content::Table { relations, .. } if relations.len() > 1);
        let is_in_order = matches!(batch.promise, Promise::InOrder) || self.latest.0 == BACKGROUND;
        if has_lanes || !is_in_order || !self.waiting.is_empty() {
            runs.drain(..).zip(batch.first_serial..).for_each(|(run, serial)| self.hold(batch, &run, serial));
        }
        batch.runs = runs;
        if self.store.text_bytes() > MOST_WAITING_TEXT {
            let message = format!("more than {} GiB of text is out of order", MOST_WAITING_TEXT >> 30);
            batch.end = Some(Err(Error::unreadable(&job.source.name, message).help("sort it by time first")));
        }
        if matches!(batch.end, Some(Ok(()))) {
            self.floor = Tick::MAX;
        }
    }

    /// Whether to keep a run.
    fn check(&mut self, run: &Run, batch: &mut Batch, job: &Job) -> Result<bool, Error> {
        let tick = run.label.tick;
        if tick == BACKGROUND && self.latest.0 != BACKGROUND && self.latest.1.is_none() {
            let error =
                Error::at(&job.source.name, run.line, "this fact of an `input` came after the first tick of `--live`");
            return Err(error.help("give such facts in a file, or as a table"));
        }
        if tick == BACKGROUND {
            return Ok(true);
        }
        if let Some(timeline) = job.setup.timeline
            && (tick < timeline.first || timeline.last.is_some_and(|last| tick > last))
        {
            let (show, last) = (|tick| job.setup.show(tick), timeline.last);
            let span = format!("{}..{}", show(timeline.first), last.map(show).unwrap_or_default());
            let message = format!("the time {} lies outside `#timeline {span}`", show(tick));
            return Err(Error::at(&job.source.name, run.line, message));
        }
        if tick < self.floor {
            if job.setup.options.late_rows == Policy::Error {
                return Err(self.refuse(run, job));
            }
            batch.notes.add(Note::LateRows, run.rows as u64, || self.describe_late(run, job).0);
            return Ok(false);
        }
        if tick > self.latest.0 {
            self.reach(tick, Some(run.line), batch.promise);
        }
        Ok(true)
    }

    fn reach(&mut self, tick: Tick, line: Option<u64>, promise: Promise) {
        self.latest = (tick, line);
        let floor = match promise {
            Promise::InOrder => tick,
            Promise::Lateness(lateness) => tick.saturating_sub(lateness),
            Promise::NoneBefore(_) => BACKGROUND,
        };
        self.floor = self.floor.max(floor).max(BACKGROUND + 1);
    }

    fn describe_late(&self, run: &Run, job: &Job) -> Error {
        let (latest, line) = self.latest;
        let earlier = line.map_or("the wall clock".into(), |line| format!("line {line}"));
        let distance = counted(latest.abs_diff(run.label.tick) as usize, "tick");
        let (time, latest) = (job.setup.show(run.label.tick), job.setup.show(latest));
        Error::at(&job.source.name, run.line, format!("the time {time} is {distance} before {latest} ({earlier})"))
    }

    fn refuse(&self, run: &Run, job: &Job) -> Error {
        let error = self.describe_late(run, job);
        if job.setup.options.lateness.is_none() && !job.source.is_pipe() {
            return error.help("the file changed while it was read");
        }
        let here = self.latest.0.saturating_sub(run.label.tick);
        let allowed = match job.lateness() {
            Some(whole) if whole > here => format!("`--lateness {here}` allows this row and `--lateness {whole}` all"),
            _ => format!("`--lateness {here}` allows this row"),
        };
        error.help(format!("{allowed}; `--late skip` drops late rows"))
    }

    /// Lets the wall clock act as a row that has only a time.
    pub fn move_clock(&mut self, tick: Tick, job: &Job) {
        if tick <= self.latest.0 {
            return;
        }
        self.reach(tick, None, Promise::Lateness(job.setup.options.lateness.unwrap_or(0)));
        let is_on_timeline = |tick| job.setup.timeline.is_none_or(|timeline| tick >= timeline.first);
        if is_on_timeline(tick) {
            let mut batch = Batch::default();
            batch.end_row(0, Label { tick, lane: job.lane, relation: None }, 0);
            self.hold(&batch, &batch.runs[0], 0);
        }
    }

    fn hold(&mut self, batch: &Batch, run: &Run, serial: u64) {
        self.waiting_cells += run.rows * run.arity;
        self.waiting.push(Reverse((run.label.tick, run.label.lane, serial, self.store.copy(batch, run))));
    }

    /// Replaces the rows of `batch` by some of those that need wait no longer.
    pub fn release(&mut self, batch: &mut Batch) {
        batch.clear();
        while self.has_ready()
            && batch.runs.len() < RUNS_PER_BATCH
            && batch.next_row() < 8 * RUNS_PER_BATCH
            && let Some(Reverse((.., run))) = self.waiting.pop()
        {
            self.waiting_cells -= run.rows * run.arity;
            let run = batch.copy(&self.store, &run);
            batch.runs.push(run);
        }
        if self.store.next_row() > 2 * self.waiting_cells + self.waiting.len() && self.floor < Tick::MAX {
            self.compact();
        }
    }

    fn compact(&mut self) {
        let old = std::mem::take(&mut self.store);
        let mut waiting = std::mem::take(&mut self.waiting).into_vec();
        waiting.iter_mut().for_each(|Reverse((.., run))| *run = self.store.copy(&old, run));
        self.waiting = waiting.into();
    }
}
