//! Reads one input into batches, and finds out what can be promised about their order.
//!
//! A file may be in any order, so nothing of it can be evaluated before all its times have been seen. A facts file or
//! plain table is first skimmed for its times, which is quick, and if they are in order it is simply read again. Any other file is
//! parsed once, into a [`Spool`].

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::batch::{BACKGROUND, Batch, Promise};
use super::facts::FactRows;
use super::notes::Note;
use super::source::Source;
use super::spool::Spool;
use super::table::TableRows;
use super::{Error, Options};
use crate::limits;
use crate::program::{Kind, Relation, RelationId, Timeline};
use crate::value::{Clock, Tick};

/// What the readers know of the program and the command line.
pub struct Setup {
    pub relations: Vec<Relation>,
    pub clock: Option<Clock>,
    pub timeline: Option<Timeline>,
    pub options: Options,
    /// See [`Batch::keeps_lines`].
    pub keeps_lines: bool,
}

impl Setup {
    /// A tick as output shows it.
    pub fn show(&self, tick: Tick) -> String {
        crate::value::show_tick(tick, self.clock.as_ref())
    }

    pub fn wall_clock(&self, lag: std::time::Duration) -> Option<Tick> {
        self.clock.as_ref()?.tick_at(jiff::Timestamp::now().as_nanosecond() - lag.as_nanos() as i128)
    }
}

/// One input, and what to make of it.
#[derive(Clone)]
pub struct Job {
    pub source: Source,
    pub lane: u32,
    pub content: Content,
    pub setup: Arc<Setup>,
}

#[derive(Clone)]
pub enum Content {
    Facts,
    /// Each relation has a lane. There are several only if they share a pipe.
    Table {
        is_log: bool,
        relations: Vec<(RelationId, u32)>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Whole,
    /// Gives only the times. It may pass over a bad row, or fail at one, or at anything else that it is unsure of.
    Times,
}

/// A parser at work on an input.
pub trait Rows: Send {
    /// Adds the next rows, if need be after waiting once for more text. Returns whether there may be more.
    fn read(&mut self, batch: &mut Batch) -> Result<bool, Error>;

    /// Whether reading the rows again costs less than keeping them.
    fn is_quick(&self) -> bool {
        false
    }
}

impl Job {
    fn open(&self, pass: Pass) -> Result<Box<dyn Rows>, Error> {
        Ok(match &self.content {
            Content::Facts => Box::new(FactRows::open(self, pass)?),
            Content::Table { is_log, relations } => Box::new(TableRows::open(self, *is_log, relations, pass)?),
        })
    }

    /// Whether it is anything but a table for `input` relations.
    pub fn has_times(&self) -> bool {
        let Content::Table { relations, .. } = &self.content else { return true };
        relations.iter().any(|(id, _)| self.setup.relations[id.index()].kind == Kind::Stream)
    }

    /// Whether all of the input must be seen before its first tick.
    pub fn needs_two_passes(&self) -> bool {
        let Setup { relations: all, options, .. } = &*self.setup;
        !self.source.is_pipe()
            && match &self.content {
                // The facts of an `input` may stand anywhere in a file, and are needed first.
                Content::Facts => options.lateness.is_none() || all.iter().any(|relation| relation.kind == Kind::Input),
                Content::Table { .. } => options.lateness.is_none() && self.has_times(),
            }
    }

    /// The least `--lateness` that the whole input keeps to, if it can be read again.
    pub fn lateness(&self) -> Option<Tick> {
        let mut rows = (!self.source.is_pipe()).then(|| self.open(Pass::Times))?.ok()?;
        Disorder::default().skim(&mut *rows, Tick::MAX).ok()
    }
}

#[derive(Default)]
struct Disorder {
    latest: Option<Tick>,
    lateness: Tick,
}

impl Disorder {
    fn add(&mut self, batch: &Batch) {
        for tick in batch.runs.iter().map(|run| run.label.tick).filter(|&tick| tick != BACKGROUND) {
            let latest = self.latest.map_or(tick, |latest| latest.max(tick));
            (self.latest, self.lateness) = (Some(latest), self.lateness.max(latest.saturating_sub(tick)));
        }
    }

    /// The lateness of `rows`, unless it is found to be `enough` before their end.
    fn skim(mut self, rows: &mut dyn Rows, enough: Tick) -> Result<Tick, Error> {
        let (mut batch, mut has_more) = (Batch::default(), true);
        while has_more && self.lateness < enough {
            batch.clear();
            limits::check()?;
            has_more = rows.read(&mut batch)?;
            self.add(&batch);
        }
        Ok(self.lateness)
    }
}

pub struct Reader {
    job: Job,
    stage: Stage,
    spool: Spool,
    disorder: Disorder,
    /// How many runs have been read.
    serial: u64,
}

enum Stage {
    Unopened,
    Reading(Box<dyn Rows>),
    Spooling(Box<dyn Rows>),
    /// Each batch counts for so many bytes of progress.
    Replaying {
        bytes_each: u64,
    },
    Ended,
}

impl Reader {
    pub fn new(job: Job) -> Reader {
        Reader { job, stage: Stage::Unopened, spool: Spool::default(), disorder: Disorder::default(), serial: 0 }
    }

    /// Replaces the rows of `batch` by the next ones, which may be none.
    pub fn fill(&mut self, batch: &mut Batch) {
        batch.clear();
        (batch.keeps_lines, batch.first_serial) = (self.job.setup.keeps_lines, self.serial);
        batch.end = self.read(batch).map(|has_more| (!has_more).then_some(())).transpose();
        batch.promise = match self.job.setup.options.lateness {
            None if self.is_sorting() => Promise::NoneBefore(self.spool.next_tick().unwrap_or(Tick::MAX)),
            None | Some(0) => Promise::InOrder,
            Some(lateness) => Promise::Lateness(lateness),
        };
        if batch.end.is_some() {
            (self.stage, self.spool) = (Stage::Ended, Spool::default());
        }
    }

    fn is_sorting(&self) -> bool {
        matches!(self.stage, Stage::Replaying { .. })
            && self.disorder.lateness > 0
            && self.job.setup.options.lateness.is_none()
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let source = &self.job.source;
        match &mut self.stage {
            Stage::Unopened => {
                self.stage = self.open()?;
                self.read(batch)
            }
            Stage::Reading(rows) => {
                let has_more = rows.read(batch);
                self.serial += batch.runs.len() as u64;
                has_more
            }
            Stage::Spooling(rows) => {
                let has_more = rows.read(batch).inspect_err(|_| batch.clear())?;
                self.serial += batch.runs.len() as u64;
                self.disorder.add(batch);
                self.spool.take_from(batch, self.job.setup.options.lateness.is_none());
                if let Some(failure) = &self.spool.failure {
                    batch.notes.add(Note::NoRoomOnDisk, 1, || failure.to_string());
                }
                if !has_more {
                    let bytes_each = source.length.unwrap_or(0) / self.spool.batches_left().max(1) as u64;
                    self.stage = Stage::Replaying { bytes_each };
                    self.spool.rewind(self.is_sorting());
                }
                Ok(true)
            }
            Stage::Replaying { bytes_each } => {
                source.progress.done.fetch_add(*bytes_each, Relaxed);
                if let Err(error) = self.spool.give_to(batch) {
                    // Nothing can be promised without these rows.
                    batch.clear();
                    self.stage = Stage::Ended;
                    return Err(Error(format!("cannot read back the temporary copy of `{}`: {error}", source.name)));
                }
                Ok(self.spool.batches_left() > 0)
            }
            Stage::Ended => Ok(false),
        }
    }

    fn open(&self) -> Result<Stage, Error> {
        if !self.job.needs_two_passes() {
            return Ok(Stage::Reading(self.job.open(Pass::Whole)?));
        }
        let mut times = self.job.open(Pass::Times)?;
        let is_known_to_be_in_order =
            times.is_quick() && Disorder::default().skim(&mut *times, 1).is_ok_and(|lateness| lateness == 0);
        let rows = self.job.open(Pass::Whole)?;
        Ok(if is_known_to_be_in_order { Stage::Reading(rows) } else { Stage::Spooling(rows) })
    }
}
