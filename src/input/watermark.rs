//! The watermark of one input: the earliest tick that its rows can still have. A row before it is late.

use super::batch::{Batch, Bound};
use super::job::Job;
use super::notes::{Note, Notes};
use super::reader::least_lateness;
use super::{Error, Late};
use crate::block::{BACKGROUND, Run};
use crate::diagnostic::counted;
use crate::value::{MAX_TICK, Tick};

#[derive(Clone, Copy)]
pub struct Watermark {
    pub tick: Tick,
    /// The ticks before this one were completed without this input: in an earlier run, or while it had no rows. Facts
    /// without a time may still come first, so it is kept apart from `tick`.
    pub floor: Tick,
    /// Whether facts without a time are still in time.
    pub takes_background: bool,
    /// The latest tick so far.
    pub latest: Tick,
    /// Where that was first seen; `None` if it came from the wall clock.
    latest_line: Option<u64>,
}

impl Watermark {
    pub fn new() -> Watermark {
        Watermark { tick: BACKGROUND, floor: BACKGROUND, takes_background: true, latest: BACKGROUND, latest_line: None }
    }

    pub fn has_seen_a_tick(&self) -> bool {
        self.latest != BACKGROUND
    }

    /// Moves on over the rows of `batch`, and deals with those that are late. One that must not be there becomes its end.
    /// Returns the latest tick among the rows that were in time.
    pub fn admit(&mut self, batch: &mut Batch, job: &Job) -> Result<Option<Tick>, Error> {
        let lateness = if let Bound::Lateness(lateness) = batch.bound { Some(lateness) } else { None };
        let timeline = job.setup.timeline;
        let first = timeline.map_or(BACKGROUND + 1, |timeline| timeline.first).max(self.floor);
        let last = timeline.and_then(|timeline| timeline.last).unwrap_or(Tick::MAX);
        let (runs, mut kept, mut in_time, mut failure) = (&mut batch.block.runs, 0, BACKGROUND, None);
        for index in 0..runs.len() {
            let (tick, line) = (runs[index].label.tick, runs[index].line);
            if tick >= self.tick.max(first) && tick <= last {
                self.reach(tick, Some(line), lateness);
                in_time = in_time.max(tick);
            } else {
                match self.tick_for_unusual(&runs[index], &mut batch.notes, job) {
                    Ok(Some(tick)) => runs[index].label.tick = tick,
                    Ok(None) => continue,
                    Err(error) => {
                        failure = Some(error);
                        break;
                    }
                }
                self.reach(runs[index].label.tick, Some(line), lateness);
            }
            if kept < index {
                runs[kept] = runs[index];
            }
            kept += 1;
        }
        runs.truncate(kept);
        if let Some(error) = failure {
            return Err(error);
        }
        if let Bound::NextBatch { earliest, .. } = batch.bound {
            // A row past the timeline will be an error, which must come before the timeline is complete.
            self.tick = self.tick.max(earliest.min(last));
        }
        Ok(Some(in_time).filter(|&tick| tick != BACKGROUND))
    }

    /// Lets the wall clock act as a row that has only a time. Returns whether that is the latest.
    pub fn follow_wall_clock(&mut self, tick: Tick, job: &Job) -> bool {
        let is_latest = tick > self.latest;
        self.reach(tick, None, job.setup.options.lateness.or(Some(0)));
        self.takes_background = false;
        is_latest
    }

    #[inline]
    fn reach(&mut self, tick: Tick, line: Option<u64>, lateness: Option<Tick>) {
        if tick > self.latest {
            (self.latest, self.latest_line) = (tick, line);
            if let Some(lateness) = lateness {
                self.tick = self.tick.max(tick.saturating_sub(lateness)).max(self.floor).max(BACKGROUND + 1);
            }
        }
    }

    /// The tick at which to keep a run that has no time, lies outside the timeline or is late.
    fn tick_for_unusual(&self, run: &Run, notes: &mut Notes, job: &Job) -> Result<Option<Tick>, Error> {
        let (tick, options) = (run.label.tick, &job.setup.options);
        let mut refuse = |message: &str, remedy: Option<&str>| {
            let error = Error::at(&job.source.name, run.line, message).help_if_any(remedy);
            if options.outlives_odd_rows() {
                notes.bad_rows(error, run.rows, options.bad_rows).map(|()| None)
            } else {
                Err(error)
            }
        };
        if tick == BACKGROUND {
            if self.takes_background && !(job.is_streamed() && self.has_seen_a_tick() && run.label.relation.is_some()) {
                return Ok(Some(BACKGROUND));
            }
            if run.label.relation.is_none() {
                return Ok(None);
            }
            let flag = if options.follow { "--follow" } else { "--live" };
            let remedy =
                "give such facts in a file that is there at the start, or declare a `table` and give them a time";
            return refuse(&format!("this fact without a time came after the first tick of `{flag}`"), Some(remedy));
        }
        let timeline = job.setup.timeline;
        let last = timeline.and_then(|timeline| timeline.last);
        if let Some(timeline) = timeline
            && (tick < timeline.first || last.is_some_and(|last| tick > last))
        {
            let show = |tick| job.setup.show(tick);
            let span = format!("{}..{}", show(timeline.first), timeline.last.map(show).unwrap_or_default());
            return refuse(&format!("the time {} lies outside `#timeline {span}`", show(tick)), None);
        }
        let first_open = Some(self.tick.max(self.floor)).filter(|&tick| tick <= last.unwrap_or(MAX_TICK));
        let (note, kept_at) = match options.late_rows {
            Late::Error => return Err(self.refuse_late(run, job)),
            Late::Next if first_open.is_some() => (Note::PostponedRows, first_open),
            Late::Next | Late::Skip => (Note::LateRows, None),
        };
        notes.add(note, run.rows as u64, || self.describe_late(run, job).0);
        Ok(kept_at)
    }

    /// Whether a row is late because of something other than the rows of its own input.
    fn is_below_floor(&self, run: &Run) -> bool {
        run.label.tick < self.floor && (self.tick <= self.floor || !self.has_seen_a_tick())
    }

    fn describe_late(&self, run: &Run, job: &Job) -> Error {
        let time = job.setup.show(run.label.tick);
        let cause = if !self.is_below_floor(run) {
            let earlier = self.latest_line.map_or("the wall clock".into(), |line| format!("line {line}"));
            let distance = counted(self.latest.abs_diff(run.label.tick) as usize, "tick");
            format!("the time {time} is {distance} before {} ({earlier})", job.setup.show(self.latest))
        } else if self.floor > MAX_TICK {
            format!("the time {time} is late: an earlier run has ended the input")
        } else {
            format!("the time {time} is late: the first open tick is {}", job.setup.show(self.floor))
        };
        Error::at(&job.source.name, run.line, cause)
    }

    fn refuse_late(&self, run: &Run, job: &Job) -> Error {
        let error = self.describe_late(run, job);
        if self.is_below_floor(run) {
            return error.help("`--late next` counts late rows at that tick, and `--late skip` drops them");
        }
        if job.setup.options.lateness.is_none() && !job.source.is_pipe() && !job.is_streamed() {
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
