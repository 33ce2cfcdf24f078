//! Pushdown in a run that saves its state.
//!
//! The rows of open ticks are saved whole, since another program may go on from them. So a row may be dropped only if its
//! tick is sure to be evaluated before the next checkpoint. That is known where one file in the order of time is all that
//! is being read: each chunk of it completes all its ticks but the last. Such a chunk is *sifted*, and the run takes no
//! checkpoint until it has evaluated those ticks.

use super::feed::Feed;
use super::{Input, Late};
use crate::program::{Program, RelationId};
use crate::value::Tick;

/// A signal has to wait for the sifted ticks, so there must not be many more than there are rows.
const MOST_TICKS: u64 = 1 << 16;

/// Which chunks of a file may be sifted.
#[derive(Clone, Copy)]
pub struct Sifting {
    /// The run ends before this tick.
    pub before: Tick,
    /// The latest tick that has been read.
    pub latest: Tick,
}

impl Sifting {
    /// For a chunk that ends in this tick.
    pub fn allows(self, last: Tick) -> bool {
        last < self.before && last.abs_diff(self.latest) <= MOST_TICKS
    }
}

impl Input {
    /// Call it before anything is read.
    pub(super) fn allow_sifting(&mut self, program: &Program) {
        let (Some(saving), Some(tracker), options) = (&self.options.saving, &self.tracker, &self.options) else {
            return;
        };
        let timed: Vec<&Feed> = self.feeds.iter().filter(|feed| feed.job.has_times() && !feed.is_exhausted()).collect();
        if let [Feed { job, .. }] = timed[..]
            && let [target] = job.targets()
            && options.pushdown.demand(target.relation).readers.is_some()
            && program.look_ahead() == Some(0)
            && options.lateness.unwrap_or(0) == 0
            && options.late_rows != Late::Next
            && !(options.follow || options.live || job.source.is_pipe())
            && timed[0].reading.backlog.is_none()
            && tracker.unfinished_files().next().is_none()
        {
            job.setup.sifts_before.get_or_init(|| saving.complete_before.unwrap_or(Tick::MAX));
            self.sifts = Some(target.relation);
        }
    }

    /// Whether the rows of each event should be evaluated before more are read.
    pub fn may_sift(&self) -> bool {
        self.sifts.is_some()
    }

    /// A stream of which rows have been dropped, and the tick to evaluate before the state may be saved.
    pub fn sifted(&self) -> Option<(RelationId, Tick)> {
        self.sifts.zip(self.sifted_through)
    }
}
