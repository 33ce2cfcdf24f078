//! What an [`Input`] does for a run that saves its state.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::pipe::STOPPED;
use super::{Error, Input};

/// A pipe that has kept the run waiting so long in all, once no more of it is needed, is taken to be endless.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// Past so many rows, those that are not needed yet stay in their files, and out of the saved state.
const MOST_ROWS_KEPT: u64 = 1 << 20;

impl Input {
    /// From now on, the rows that are given are kept for [`Input::take_journal`].
    pub fn keep_journal(&mut self) {
        self.journal = Some(Vec::new());
    }

    pub fn journal_bytes(&self) -> usize {
        self.journal.as_ref().map_or(0, Vec::len)
    }

    /// The rows that were given since the last call, for [`super::Saved::add_rows`].
    pub fn take_journal(&mut self) -> Vec<u8> {
        self.journal.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Differs from an earlier revision if rows have been read or given, or the watermark has moved.
    pub fn revision(&self) -> u64 {
        self.revision + self.notes.tally().rows
    }

    /// The bytes of a [`super::Saved`] for the moment after the last event.
    pub fn save(&mut self) -> Result<Vec<u8>, Error> {
        for index in 0..self.feeds.len() {
            // Only whole ticks of a backlog can be skipped when it is read again.
            while self.feeds[index].is_within_tick_of_backlog() {
                self.fetch_ahead(index)?;
            }
        }
        let tracker = self.tracker.as_ref().expect("an input that is saved has a tracker");
        Ok(tracker.save(&self.feeds, self.watermark()))
    }

    /// The bytes of [`super::Saved::contents`], unless the last call has returned the same.
    pub fn save_contents(&mut self) -> Option<Vec<u8>> {
        self.contents.save()
    }

    /// Returns how many rows came, or `None` if no batch did.
    fn fetch_ahead(&mut self, index: usize) -> Result<Option<u64>, Error> {
        let Some(mut notes) = self.feeds[index].fetch_ahead()? else { return Ok(None) };
        let rows = notes.tally().rows;
        self.notes.absorb(&mut notes, &mut self.warnings);
        self.tell_tracker(index);
        Ok(Some(rows))
    }

    /// Reads the rows that the run has had no use for, so that they are saved: a later run may not get their files, and
    /// cannot get their pipes. An error is that of a pipe, whose rows before it have been read.
    pub fn read_the_rest(&mut self) -> Result<(), Error> {
        let (mut outcome, mut kept) = (Ok(()), 0);
        let reads_files = !self.follows() && !self.options.is_stopping();
        for index in 0..self.feeds.len() {
            if self.feeds[index].job.source.is_pipe() {
                outcome = outcome.and(self.drain_pipe(index));
                continue;
            }
            while reads_files && !self.feeds[index].has_ended() {
                if kept >= MOST_ROWS_KEPT || self.options.budget.check().is_err() {
                    let name = &self.feeds[index].job.source.name;
                    self.notes.remark(format!("`{name}` has too many later rows to keep; give it to the next run too"));
                    break;
                }
                // A row that is faulty stays in its file, for the run that needs it.
                let Ok(rows) = self.fetch_ahead(index) else { break };
                kept += rows.unwrap_or(0);
            }
        }
        outcome
    }

    fn drain_pipe(&mut self, index: usize) -> Result<(), Error> {
        let mut waited = Duration::ZERO;
        // The opening of a named pipe that has no writer cannot be stopped.
        while !self.feeds[index].has_ended() && waited < 2 * LONGEST_WAIT {
            self.options.budget.check()?;
            let (started, is_stuck) = (Instant::now(), self.feeds[index].awaits_pipe());
            match self.fetch_ahead(index) {
                Err(error) if error.0.ends_with(STOPPED) => break,
                outcome => outcome?,
            };
            if is_stuck {
                waited += started.elapsed();
            }
            if let Some(saving) = self.options.saving.as_ref().filter(|_| waited >= LONGEST_WAIT) {
                saving.stop.store(true, Relaxed);
            }
        }
        Ok(())
    }
}
