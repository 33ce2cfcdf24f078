//! What a first pass over a file finds out about the order of its rows.
//!
//! The greatest lateness alone would make one row from the far future hold back the whole file. So the survey keeps the
//! earliest tick of each stretch of lines, and a row waits only while an earlier one is still to come.

use super::batch::{BACKGROUND, Batch, Promise};
use crate::value::Tick;

#[derive(Default)]
pub struct Survey {
    /// The last line of each stretch, and the earliest tick in it and all later ones. Ticks ascend.
    floors: Vec<(u64, Tick)>,
    latest: Option<Tick>,
    /// The least `--lateness` that the file keeps to.
    pub lateness: Tick,
}

impl Survey {
    /// Takes in a batch whose rows start on lines up to `last_line`.
    pub fn add(&mut self, batch: &Batch, last_line: u64) {
        let mut earliest = Tick::MAX;
        for tick in batch.runs.iter().map(|run| run.label.tick).filter(|&tick| tick != BACKGROUND) {
            let latest = self.latest.map_or(tick, |latest| latest.max(tick));
            self.lateness = self.lateness.max(latest.saturating_sub(tick));
            (self.latest, earliest) = (Some(latest), earliest.min(tick));
        }
        self.floors.truncate(self.floors.partition_point(|&(_, floor)| floor < earliest));
        self.floors.push((last_line, earliest));
    }

    pub fn has_ticks(&self) -> bool {
        self.latest.is_some()
    }

    /// What holds for the rows that start on `line` or later.
    pub fn promise(&self, line: u64) -> Promise {
        if self.lateness == 0 {
            return Promise::InOrder;
        }
        let stretch = self.floors.partition_point(|&(last_line, _)| last_line < line);
        Promise::NoneBefore(self.floors.get(stretch).map_or(Tick::MAX, |&(_, floor)| floor))
    }
}
