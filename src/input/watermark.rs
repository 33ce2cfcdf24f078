//! The watermark of one input: the earliest tick that its rows can still have. A row before it is late.

use super::batch::{Batch, Bound};
use super::job::Job;
use super::notes::{Note, Notes};
use super::reader::least_lateness;
use super::{Error, Policy};
use crate::block::{BACKGROUND, Run};
use crate::diagnostic::counted;
use crate::value::Tick;

pub struct Watermark {
    pub tick: Tick,
    /// The latest tick so far.
    latest: Tick,
    /// Where that was first seen; `None` if it came from the wall clock.
    latest_line: Option<u64>,
}

impl Watermark {
    pub fn new() -> Watermark {
        Watermark { tick: BACKGROUND, latest: BACKGROUND, latest_line: None }
    }

    pub fn has_seen_a_tick(&self) -> bool {
        self.latest != BACKGROUND
    }

    /// Moves on over the rows of `batch`, and takes out those that are late. One that must not be there becomes its end.
    pub fn admit(&mut self, batch: &mut Batch, job: &Job) {
        let lateness = if let Bound::Lateness(lateness) = batch.bound { Some(lateness) } else { None };
        let timeline = job.setup.timeline;
        let first = timeline.map_or(BACKGROUND + 1, |timeline| timeline.first);
        let last = timeline.and_then(|timeline| timeline.last).unwrap_or(Tick::MAX);
        let (runs, mut kept, mut failure) = (&mut batch.block.runs, 0, None);
        for index in 0..runs.len() {
            let (tick, line) = (runs[index].label.tick, runs[index].line);
            if tick >= self.tick.max(first) && tick <= last {
                self.reach(tick, Some(line), lateness);
            } else {
                match self.keeps_unusual(&runs[index], &mut batch.notes, job) {
                    Ok(true) => {}
                    Ok(false) => continue,
                    Err(error) => {
                        failure = Some(error);
                        break;
                    }
                }
            }
            if kept < index {
                runs[kept] = runs[index];
            }
            kept += 1;
        }
        runs.truncate(kept);
        match (failure, batch.bound) {
            (Some(error), _) => batch.end = Some(Err(error)),
            // A row past the timeline will be an error, which must come before the timeline is complete.
            (None, Bound::NextBatch { earliest, .. }) => self.tick = self.tick.max(earliest.min(last)),
            (None, _) => {}
        }
    }

    /// Lets the wall clock act as a row that has only a time. Returns whether that is the latest.
    pub fn follow_wall_clock(&mut self, tick: Tick, job: &Job) -> bool {
        let is_latest = tick > self.latest;
        self.reach(tick, None, job.setup.options.lateness.or(Some(0)));
        is_latest
    }

    #[inline]
    fn reach(&mut self, tick: Tick, line: Option<u64>, lateness: Option<Tick>) {
        if tick > self.latest {
            (self.latest, self.latest_line) = (tick, line);
            if let Some(lateness) = lateness {
                self.tick = self.tick.max(tick.saturating_sub(lateness)).max(BACKGROUND + 1);
            }
        }
    }

    /// Whether to keep a run that has no time, lies outside the timeline or is late.
    fn keeps_unusual(&self, run: &Run, notes: &mut Notes, job: &Job) -> Result<bool, Error> {
        let (tick, error) = (run.label.tick, |message: &str| Error::at(&job.source.name, run.line, message));
        if tick == BACKGROUND {
            if self.has_seen_a_tick() && self.latest_line.is_none() {
                return Err(error("this fact of an `input` came after the first tick of `--live`")
                    .help("give such facts in a file, or as a table"));
            }
            return Ok(true);
        }
        if let Some(timeline) = job.setup.timeline
            && (tick < timeline.first || timeline.last.is_some_and(|last| tick > last))
        {
            let show = |tick| job.setup.show(tick);
            let span = format!("{}..{}", show(timeline.first), timeline.last.map(show).unwrap_or_default());
            return Err(error(&format!("the time {} lies outside `#timeline {span}`", show(tick))));
        }
        if job.setup.options.late_rows == Policy::Error {
            return Err(self.refuse(run, job));
        }
        notes.add(Note::LateRows, run.rows as u64, || self.describe_late(run, job).0);
        Ok(false)
    }

    fn describe_late(&self, run: &Run, job: &Job) -> Error {
        let earlier = self.latest_line.map_or("the wall clock".into(), |line| format!("line {line}"));
        let distance = counted(self.latest.abs_diff(run.label.tick) as usize, "tick");
        let (time, latest) = (job.setup.show(run.label.tick), job.setup.show(self.latest));
        Error::at(&job.source.name, run.line, format!("the time {time} is {distance} before {latest} ({earlier})"))
    }

    fn refuse(&self, run: &Run, job: &Job) -> Error {
        let error = self.describe_late(run, job);
        if job.setup.options.lateness.is_none() && !job.source.is_pipe() {
            return error.help("the file changed while it was read");
        }
        let here = self.latest.saturating_sub(run.label.tick);
        let allowed = match least_lateness(job) {
            Some(whole) if whole > here => format!("`--lateness {here}` allows this row and `--lateness {whole}` all"),
            _ => format!("`--lateness {here}` allows this row"),
        };
        error.help(format!("{allowed}; `--late skip` drops late rows"))
    }
}
