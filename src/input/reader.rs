//! Reads one input into batches, after a survey of its order if that is needed and possible.

use std::sync::Arc;

use super::batch::{BACKGROUND, Batch, Promise};
use super::facts::FactRows;
use super::source::Source;
use super::survey::Survey;
use super::table::TableRows;
use super::{Error, Options};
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
        crate::output::show_tick(tick, self.clock.as_ref())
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
    Only,
    /// Reads the facts without a time, and of the others only the time, where it is readable.
    Survey,
    /// Reads the facts with a time.
    AfterSurvey,
}

/// A parser at work on an input.
pub trait Rows: Send {
    /// Adds the next rows, if need be after waiting once for more text. Returns whether there may be more.
    fn read(&mut self, batch: &mut Batch) -> Result<bool, Error>;

    /// No row that was read starts after this line, and no row still to come starts before it.
    fn line(&self) -> u64;
}

impl Job {
    fn open(&self, pass: Pass) -> Result<Box<dyn Rows>, Error> {
        Ok(match &self.content {
            Content::Facts => Box::new(FactRows::open(self, pass)?),
            Content::Table { is_log, relations } => Box::new(TableRows::open(self, *is_log, relations, pass)?),
        })
    }

    pub fn needs_survey(&self) -> bool {
        let Setup { relations: all, options, .. } = &*self.setup;
        !self.source.is_pipe()
            && match &self.content {
                // The facts of an `input` may stand anywhere in a file, and are needed first.
                Content::Facts => options.lateness.is_none() || all.iter().any(|relation| relation.kind == Kind::Input),
                Content::Table { relations, .. } => {
                    options.lateness.is_none() && relations.iter().any(|(id, _)| all[id.index()].kind == Kind::Stream)
                }
            }
    }

    /// The least `--lateness` that the whole input keeps to, if it can be read again.
    pub fn lateness(&self) -> Option<Tick> {
        let mut rows = (!self.source.is_pipe()).then(|| self.open(Pass::Survey))?.ok()?;
        let (mut survey, mut batch) = (Survey::default(), Batch::default());
        loop {
            let has_more = rows.read(&mut batch).ok()?;
            survey.add(&batch, rows.line());
            batch.clear();
            if !has_more {
                return Some(survey.lateness);
            }
        }
    }
}

pub struct Reader {
    job: Job,
    pass: Pass,
    rows: Option<Box<dyn Rows>>,
    survey: Survey,
}

impl Reader {
    pub fn new(job: Job) -> Reader {
        let pass = if job.needs_survey() { Pass::Survey } else { Pass::Only };
        Reader { job, pass, rows: None, survey: Survey::default() }
    }

    /// Replaces the rows of `batch` by the next ones, which may be none.
    pub fn fill(&mut self, batch: &mut Batch) {
        batch.clear();
        batch.keeps_lines = self.job.setup.keeps_lines;
        batch.end = self.read(batch).map(|has_more| (!has_more).then_some(())).transpose();
        batch.promise = match (self.job.setup.options.lateness, &self.rows) {
            (None, Some(rows)) if self.pass == Pass::AfterSurvey => self.survey.promise(rows.line()),
            (None | Some(0), _) => Promise::InOrder,
            (Some(lateness), _) => Promise::Lateness(lateness),
        };
        if batch.end.is_some() {
            self.rows = None;
        }
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        loop {
            let rows = match &mut self.rows {
                Some(rows) => rows,
                closed => closed.insert(self.job.open(self.pass)?),
            };
            let has_more = rows.read(batch);
            if self.pass != Pass::Survey {
                return has_more;
            }
            self.survey.add(batch, rows.line());
            batch.runs.retain(|run| run.label.tick == BACKGROUND);
            if !has_more? {
                (self.pass, self.rows) = (Pass::AfterSurvey, None);
                // A table has to be read again even so, for the rows whose time was unreadable.
                return Ok(self.survey.has_ticks() || !matches!(self.job.content, Content::Facts));
            }
            if !batch.runs.is_empty() {
                return Ok(true);
            }
            batch.clear();
        }
    }
}
