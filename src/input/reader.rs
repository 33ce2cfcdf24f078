//! Reads one input into batches, and finds out what bounds their disorder.
//!
//! A file may be in any order, so nothing of it can be evaluated before all its times have been seen. A facts file or
//! narrow, plain table is first skimmed for its times, which is quick, and if they are in order it is simply read again.
//! Any other file is parsed once, into a [`Spool`].

use std::sync::atomic::Ordering::Relaxed;

use super::Error;
use super::batch::{Batch, Bound, Spooling};
use super::job::Job;
use super::live::refuse_rows_from_the_future;
use super::notes::Notes;
use super::rows::{Pass, Rows};
use super::spool::Spool;
use crate::block::{BACKGROUND, Block};
use crate::budget::LimitExceeded;
use crate::value::Tick;

/// The least lateness bound that the whole input keeps to, if it can be read again.
pub fn least_lateness(job: &Job) -> Option<Tick> {
    if job.source.is_pipe() {
        return None;
    }
    skim(Rows::open(job, Pass::Times).ok()?, job, Tick::MAX).ok()
}

/// The lateness of `rows`, unless it is found to be `enough` before their end.
fn skim(mut rows: Rows, job: &Job, enough: Tick) -> Result<Tick, Error> {
    let (mut disorder, mut block, mut has_more) = (Disorder::new(), Block::default(), true);
    while has_more && disorder.lateness < enough {
        job.setup.options.budget.check()?;
        if job.setup.options.is_stopping() {
            return Err(LimitExceeded::Cancelled.into());
        }
        has_more = rows.read(&mut block, &mut Notes::default())?;
        disorder.add(&block);
    }
    Ok(disorder.lateness)
}

/// Returns whether there may be more.
fn read_rows(rows: &mut Rows, batch: &mut Batch, job: &Job) -> Result<bool, Error> {
    let outcome = rows.read(&mut batch.block, &mut batch.notes);
    if job.setup.options.live {
        refuse_rows_from_the_future(batch, job)?;
    }
    if job.source.extent.as_ref().is_some_and(|extent| extent.is_for_background) {
        batch.block.runs.retain(|run| run.label.tick == BACKGROUND);
    }
    batch.bookmark = rows.bookmark();
    outcome
}

struct Disorder {
    latest: Tick,
    lateness: Tick,
}

impl Disorder {
    fn new() -> Disorder {
        Disorder { latest: BACKGROUND, lateness: 0 }
    }

    fn add(&mut self, block: &Block) {
        for run in block.runs.iter().filter(|run| run.label.tick != BACKGROUND) {
            self.latest = self.latest.max(run.label.tick);
            self.lateness = self.lateness.max(self.latest.saturating_sub(run.label.tick));
        }
    }
}

pub struct Reader {
    job: Job,
    stage: Stage,
    spool: Spool,
    disorder: Disorder,
    batches_read: u64,
}

enum Stage {
    Unopened,
    Reading(Box<Rows>),
    Spooling(Box<Rows>),
    /// Each batch counts for so many bytes of progress.
    Replaying {
        bytes_each: u64,
    },
    Ended,
}

impl Reader {
    /// Its batches are numbered from the one after `batches_read`.
    pub fn new(job: Job, batches_read: u64) -> Reader {
        let spool = Spool::new(job.setup.clone());
        Reader { job, stage: Stage::Unopened, spool, disorder: Disorder::new(), batches_read }
    }

    /// Replaces the rows of `batch` by the next ones, which may be none.
    pub fn fill(&mut self, batch: &mut Batch) {
        batch.block.clear();
        self.batches_read += 1;
        (batch.number, batch.bookmark, batch.spooling) = (self.batches_read, None, Spooling::None);
        batch.bound = Bound::Lateness(self.job.setup.options.lateness.unwrap_or(0));
        batch.end = match self.read(batch) {
            Ok(true) => None,
            Ok(false) => Some(Ok(())),
            Err(error) => Some(Err(error)),
        };
        if batch.end.is_some() {
            (self.stage, self.spool) = (Stage::Ended, Spool::new(self.job.setup.clone()));
        }
    }

    fn sorts(&self) -> bool {
        self.disorder.lateness > 0 && self.job.setup.options.lateness.is_none()
    }

    /// Returns whether there may be more.
    fn read(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let source = &self.job.source;
        match &mut self.stage {
            Stage::Unopened => {
                self.stage = self.open()?;
                self.read(batch)
            }
            Stage::Reading(rows) => read_rows(rows, batch, &self.job),
            Stage::Spooling(rows) => {
                let has_more = read_rows(rows, batch, &self.job).inspect_err(|_| {
                    batch.block.clear();
                    batch.bookmark = None;
                })?;
                self.disorder.add(&batch.block);
                self.spool.take_from(batch);
                batch.spooling = if has_more { Spooling::UnderWay } else { Spooling::Done };
                if !has_more {
                    let bytes_each = source.length.unwrap_or(0) / self.spool.batches_left().max(1) as u64;
                    self.stage = Stage::Replaying { bytes_each };
                    if self.job.setup.options.lateness.is_none() {
                        self.spool.sort();
                        // So the file takes no memory until its first tick is near.
                        batch.bound = self.spool.bound();
                    }
                }
                Ok(has_more || self.spool.batches_left() > 0)
            }
            Stage::Replaying { bytes_each } => {
                source.progress.done.fetch_add(*bytes_each, Relaxed);
                if let Err(error) = self.spool.give_to(batch) {
                    batch.block.clear();
                    return Err(Error(format!("cannot read back the temporary copy of `{}`: {error}", source.name)));
                }
                if self.sorts() {
                    batch.bound = self.spool.bound();
                }
                Ok(self.spool.batches_left() > 0)
            }
            Stage::Ended => Ok(false),
        }
    }

    fn open(&self) -> Result<Stage, Error> {
        let rows = || Rows::open(&self.job, Pass::Whole).map(Box::new);
        let in_order = || {
            rows().map(|mut rows| {
                rows.sift_if_allowed();
                Stage::Reading(rows)
            })
        };
        if !self.job.needs_two_passes() {
            return in_order();
        }
        let times = Rows::open(&self.job, Pass::Times)?;
        let is_in_order = times.is_quick() && skim(times, &self.job, 1).is_ok_and(|lateness| lateness == 0);
        if is_in_order { in_order() } else { Ok(Stage::Spooling(rows()?)) }
    }
}
