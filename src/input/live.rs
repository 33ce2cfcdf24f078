//! What the wall clock means for the inputs of `--live`.

use std::time::{Duration, Instant};

use super::Error;
use super::batch::Batch;
use super::job::{Job, Setup};
use crate::block::BACKGROUND;
use crate::value::Tick;

/// How long a row may take from its writer to here without being late by the wall clock.
const TRANSIT: Duration = Duration::from_millis(250);
/// An input whose latest row is older is catching up.
const RECENT: Duration = Duration::from_secs(60);
/// After so much quiet, an input has caught up, and a quote that is open will not be closed.
pub const QUIET: Duration = Duration::from_secs(5);
/// A quote that stays open so long is given up even if the rows that it swallows keep coming.
pub const LONGEST_OPEN_QUOTE: Duration = Duration::from_secs(30);

/// Decides when the wall clock may move an input on: only while it is quiet, so that the old rows with which it may start
/// are not late. Late and bad rows do not break the quiet, or a writer with a wrong clock would stop time.
#[derive(Clone, Copy)]
pub struct Silence {
    since: Instant,
    latest_row: Tick,
}

impl Silence {
    pub fn new() -> Silence {
        Silence { since: Instant::now(), latest_row: BACKGROUND }
    }

    /// Takes in the latest tick among the rows of a batch that were in time, and among those that `where` ignored.
    pub fn hear(&mut self, in_time: Option<Tick>, ignored: Option<Tick>, setup: &Setup) {
        let is_backlog = ignored > Some(self.latest_row) && ignored < setup.wall_clock(RECENT);
        if in_time.is_some() || is_backlog {
            self.since = Instant::now();
        }
        let ignored = ignored.filter(|&tick| Some(tick) <= setup.wall_clock(Duration::ZERO));
        self.latest_row = self.latest_row.max(in_time.max(ignored).unwrap_or(BACKGROUND));
    }

    /// For a group, which has heard all that its files have.
    pub fn join(&mut self, other: &Silence) {
        if other.latest_row != BACKGROUND {
            (self.since, self.latest_row) = (self.since.max(other.since), self.latest_row.max(other.latest_row));
        }
    }

    /// The tick that the input has reached, if it has been read as far as it was written at `read_at`.
    pub fn wall_clock(&self, read_at: Instant, setup: &Setup) -> Option<Tick> {
        let is_catching_up = Some(self.latest_row) < setup.wall_clock(RECENT);
        if read_at.saturating_duration_since(self.since) < if is_catching_up { QUIET } else { TRANSIT } {
            return None;
        }
        setup.wall_clock(TRANSIT + read_at.elapsed())
    }
}

/// Makes bad rows of those that lie more than `--max-ahead` past the wall clock.
pub fn refuse_rows_from_the_future(batch: &mut Batch, job: &Job) -> Result<(), Error> {
    let (setup, runs) = (&job.setup, &mut batch.block.runs);
    let (Some(clock), Some(now)) = (&setup.clock, job.wall_clock()) else { return Ok(()) };
    let ticks_ahead = setup.options.max_ahead.as_nanos().div_ceil(clock.tick_nanoseconds().unsigned_abs());
    let last = now.saturating_add(ticks_ahead.try_into().unwrap_or(Tick::MAX));
    for index in 0..runs.len() {
        let run = runs[index];
        if run.label.tick > last {
            let (time, now) = (setup.show(run.label.tick), setup.show(now));
            let error = Error::at(&job.source.name, run.line, format!("the time {time} is too far ahead: it is {now}"))
                .help("check the writer's clock and zone, or pass a larger `--max-ahead`");
            if let Err(error) = batch.notes.bad_rows(error, run.rows, setup.options.bad_rows) {
                runs.truncate(index);
                return Err(error);
            }
        }
    }
    runs.retain(|run| run.label.tick <= last);
    Ok(())
}
