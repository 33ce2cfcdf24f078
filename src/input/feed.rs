//! One input as the merge sees it: runs of rows in the order of time.

use std::ops::Range;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Instant;

use super::batch::{Batch, Bound, Spooling};
use super::bookmark::{Backlog, Bookmark, End};
use super::job::Job;
use super::live::Silence;
use super::notes::Notes;
use super::pipe::PipeThread;
use super::reader::Reader;
use super::reorder::{Place, ReorderBuffer};
use super::watermark::Watermark;
use super::{Error, Policy};
use crate::block::{BACKGROUND, Block, Label, Run};
use crate::value::Tick;

/// A tick and a lane, by which the rows of all inputs are ordered.
pub type Position = (Tick, u32);

/// How many rows have been taken, and how many of them do more than move the clock.
#[derive(Default)]
pub struct Taken {
    pub rows: usize,
    pub facts: usize,
}

pub struct Feed {
    pub job: Job,
    supply: Supply,
    pub watermark: Watermark,
    /// The least number that a batch with a row at the watermark can still have, and the greatest that one has had.
    next_number: u64,
    last_number: u64,
    waiting: ReorderBuffer,
    pub batch: Batch,
    /// How many runs of the batch have been taken.
    taken: usize,
    /// The latest tick that has been at hand, and the latest among the rows that an earlier run left.
    latest_released: Tick,
    latest_restored: Tick,
    /// Once its supply has ended, it releases no rows past this tick: more may come later.
    pub horizon: Tick,
    /// Its place among the groups of the tracker, which share a watermark.
    pub group: Option<usize>,
    pub silence: Silence,
    pub reading: Reading,
}

/// How far a feed has got in a file that it reads in extents.
#[derive(Default)]
pub struct Reading {
    pub bookmark: Option<Bookmark>,
    /// The facts without a time all stand before this.
    pub background: Option<End>,
    pub backlog: Option<Backlog>,
    /// The batches of the backlog have numbers after this one.
    number_before_backlog: u64,
    /// If the extent is a backlog that is read again: the floor of this run, and the rows that are not wanted.
    again: Option<Again>,
    /// What ended the last extent early, if that does not end the run.
    pub trouble: Option<Error>,
}

#[derive(Clone, Copy)]
struct Again {
    floor: Tick,
    done_through: Tick,
}

enum Supply {
    File(Box<Reader>),
    Pipe(PipeThread),
    Last(Box<Batch>),
    Ended,
    Failed(Error),
}

impl Feed {
    pub fn new(job: Job) -> Result<Feed, Error> {
        let reader = Reader::new(job.clone(), 0);
        let supply = if job.source.is_pipe() {
            Supply::Pipe(PipeThread::start(reader).map_err(|error| Error::unreadable(&job.source.name, error))?)
        } else {
            Supply::File(Box::new(reader))
        };
        Ok(Feed { supply, ..Feed::idle(job) })
    }

    /// A feed that has nothing to read for now.
    pub fn idle(job: Job) -> Feed {
        Feed {
            job,
            supply: Supply::Ended,
            watermark: Watermark::new(),
            next_number: 0,
            last_number: 0,
            waiting: ReorderBuffer::default(),
            batch: Batch::default(),
            taken: 0,
            latest_released: BACKGROUND,
            latest_restored: BACKGROUND,
            horizon: Tick::MAX,
            group: None,
            silence: Silence::new(),
            reading: Reading::default(),
        }
    }

    /// Has an idle feed read another extent, whose rows are late before `floor`.
    pub fn read_on(&mut self, job: Job, floor: Tick) {
        let reader = Reader::new(job.clone(), self.last_number);
        self.start(job, Supply::File(Box::new(reader)), floor);
    }

    /// Like [`Feed::read_on`], for rows that have been parsed.
    pub fn go_on_with(&mut self, job: Job, mut batch: Batch, floor: Tick) {
        batch.number = self.last_number + 1;
        batch.bound = Bound::Lateness(job.setup.options.lateness.unwrap_or(0));
        batch.end.get_or_insert(Ok(()));
        self.start(job, Supply::Last(Box::new(batch)), floor);
    }

    /// Has a new feed read a backlog again. It judges the rows as the first reading did, and drops those that are done.
    pub fn read_again(&mut self, job: Job, backlog: Backlog, floor: Tick) {
        self.read_on(job, backlog.floor);
        self.reading.again = Some(Again { floor, done_through: backlog.done_through });
        self.reading.backlog = Some(backlog);
    }

    fn start(&mut self, job: Job, supply: Supply, floor: Tick) {
        (self.job, self.supply, self.next_number) = (job, supply, self.last_number + 1);
        self.watermark.floor = floor.max(self.latest_released);
        self.reading.number_before_backlog = self.last_number;
    }

    /// Takes rows that an earlier run has read and not handed on. They come before all others of their ticks.
    pub fn restore(&mut self, mut rows: Block) {
        for run in &mut rows.runs {
            run.label.lane = self.job.lane;
            self.latest_restored = self.latest_restored.max(run.label.tick);
        }
        self.waiting.hold(&mut rows, 0);
    }

    /// Takes a row that only moves the clock.
    pub fn hold_time(&mut self, tick: Tick) {
        let mut block = Block::default();
        block.push_row(Label { tick, lane: self.job.lane, relation: None }, &[]);
        self.waiting.hold(&mut block, self.next_number);
    }

    /// Makes `block` its batch, all taken, and returns the indexes of the runs.
    pub fn hand_over(&mut self, block: Block) -> Range<usize> {
        (self.taken, self.batch.block) = (block.runs.len(), block);
        0..self.taken
    }

    /// The position of the next run, or the least that it can have.
    #[inline]
    pub fn position(&self) -> Position {
        if let Some(run) = self.at_hand().first() {
            return (run.label.tick, run.label.lane);
        }
        let limit = if self.has_ended() { Place::END } else { self.limit() };
        let Place { tick, lane, .. } = self.waiting.first().map_or(limit, |first| first.min(limit));
        (tick, lane)
    }

    /// The rows before this place can be released.
    fn limit(&self) -> Place {
        let limit = match self.supply {
            Supply::Ended => Place { tick: self.horizon, ..Place::END },
            _ => Place { tick: self.watermark.tick, lane: self.job.lane, batch: self.next_number },
        };
        if self.job.setup.holds_open_tick && limit.tick != BACKGROUND { Place { lane: 0, ..limit } } else { limit }
    }

    fn can_release(&self) -> bool {
        self.waiting.first().is_some_and(|first| first < self.limit())
    }

    /// The watermark that its rows so far would give a pipe.
    pub fn reached(&self) -> Tick {
        if !self.has_ended() {
            return self.watermark.tick;
        }
        let latest = self.watermark.latest.max(self.latest_restored);
        self.watermark.tick.max(latest.saturating_sub(self.job.setup.options.lateness.unwrap_or(0)))
    }

    /// The runs that can be taken without a [`Feed::fetch`]. Their cells stay in [`Feed::batch`] until then.
    #[inline]
    pub fn at_hand(&self) -> &[Run] {
        &self.batch.block.runs[self.taken..]
    }

    /// Takes the runs at hand up to `bound`, and returns their indexes.
    #[inline]
    pub fn take_until(&mut self, bound: Position, count: &mut Taken) -> Range<usize> {
        let (start, mut end) = (self.taken, self.taken);
        for run in self.at_hand() {
            if (run.label.tick, run.label.lane) > bound {
                break;
            }
            count.rows += run.rows;
            if run.label.relation.is_some() {
                count.facts += run.rows;
            }
            end += 1;
        }
        self.taken = end;
        start..end
    }

    /// Whether it has received all that there is to read for now.
    pub fn has_ended(&self) -> bool {
        matches!(self.supply, Supply::Ended)
    }

    /// Whether it has no more rows to give.
    pub fn is_exhausted(&self) -> bool {
        self.has_ended() && self.waiting.first().is_none() && self.at_hand().is_empty()
    }

    /// Frees the memory of an exhausted feed.
    pub fn close(&mut self) {
        (self.batch, self.taken, self.waiting) = (Batch::default(), 0, ReorderBuffer::default());
    }

    /// Whether [`Feed::fetch`] would wait for a pipe, or fail.
    pub fn is_stuck(&mut self) -> bool {
        !self.can_release() && (matches!(self.supply, Supply::Failed(_)) || self.awaits_pipe())
    }

    pub fn awaits_pipe(&mut self) -> bool {
        if let Supply::Pipe(thread) = &mut self.supply { !thread.has_batch() } else { false }
    }

    /// Replaces the batch by the next one, which is empty if nothing came for a short while.
    pub fn fetch(&mut self) -> Result<(), Error> {
        self.taken = 0;
        self.batch.block.clear();
        if !self.can_release() {
            let mut batch = std::mem::take(&mut self.batch);
            let must_wait = self.waiting.first().is_some();
            let received = self.receive(&mut batch, must_wait);
            self.batch = batch;
            received?;
            self.follow_wall_clock();
        }
        if self.can_release() {
            self.batch.block.keeps_lines = self.job.setup.keeps_lines;
            self.waiting.release(self.limit(), &mut self.batch.block);
        }
        if let Some(last) = self.batch.block.runs.last() {
            self.latest_released = self.latest_released.max(last.label.tick);
            if let Some(backlog) = &mut self.reading.backlog {
                backlog.done_through = backlog.done_through.max(last.label.tick);
            }
        }
        Ok(())
    }

    /// Receives a batch and releases nothing. Returns its notes, or `None` if none came for a short while.
    pub fn fetch_ahead(&mut self) -> Result<Option<Notes>, Error> {
        let mut batch = Batch::default();
        Ok(self.receive(&mut batch, true)?.then_some(batch.notes))
    }

    /// Whether some rows of a backlog have been released, and others of their ticks may still be in the spool.
    pub fn is_within_tick_of_backlog(&self) -> bool {
        let done_before = self.reading.again.map_or(BACKGROUND, |again| again.done_through);
        let done_through = self.reading.backlog.as_ref().map_or(BACKGROUND, |backlog| backlog.done_through);
        done_through > done_before && self.watermark.tick <= done_through
    }

    /// Visits the rows that have been read and not taken, except those that will be read again with the backlog.
    pub fn visit_held(&self, mut visit: impl FnMut(&Block, &[Run])) {
        visit(&self.batch.block, self.at_hand());
        for (number, block, runs) in self.waiting.held() {
            match &self.reading.backlog {
                Some(backlog) if number > self.reading.number_before_backlog => {
                    visit(block, &runs[..runs.partition_point(|run| run.label.tick <= backlog.done_through)])
                }
                _ => visit(block, runs),
            }
        }
    }

    /// Returns whether a batch came. Only rows that can go on at once are left in it.
    fn receive(&mut self, batch: &mut Batch, must_wait: bool) -> Result<bool, Error> {
        match &mut self.supply {
            Supply::File(reader) => reader.fill(batch),
            Supply::Pipe(thread) => match thread.receive(batch) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::unreadable(&self.job.source.name, "its reader has stopped"));
                }
            },
            Supply::Last(last) => *batch = std::mem::take(last),
            Supply::Ended => return Ok(false),
            Supply::Failed(error) => return Err(error.clone()),
        }
        self.admit(batch);
        drop_needless_times(&mut batch.block);
        let is_in_order = matches!(batch.bound, Bound::Lateness(0)) && !self.job.setup.holds_open_tick;
        // Within a tick, the rows of one relation all come before those of the next.
        let has_lanes = self.job.targets().len() > 1;
        if must_wait || has_lanes || (!is_in_order && self.watermark.has_seen_a_tick()) {
            self.waiting.hold(&mut batch.block, batch.number);
        }
        self.last_number = self.last_number.max(batch.number);
        self.next_number = match batch.bound {
            Bound::NextBatch { number, .. } => number,
            Bound::Lateness(_) | Bound::LastBatch => batch.number + 1,
        };
        match batch.end.take() {
            Some(Ok(())) => (self.supply, self.reading.backlog) = (Supply::Ended, None),
            Some(Err(error)) => (self.supply, self.next_number) = (Supply::Failed(error), 0),
            None => {}
        }
        Ok(true)
    }

    /// Takes the late rows out of a batch, and notes how far the input has been read.
    fn admit(&mut self, batch: &mut Batch) {
        let (before, options) = (self.watermark, &self.job.setup.options);
        let outlives_trouble = || {
            options.follow
                && (self.job.source.has_changed() || (self.job.is_streamed() && options.bad_rows == Policy::Skip))
        };
        if matches!(batch.end, Some(Err(_))) && outlives_trouble() {
            self.reading.trouble = batch.end.replace(Ok(())).and_then(Result::err);
        }
        match self.watermark.admit(batch, &self.job) {
            Ok(in_time) if options.live => {
                self.silence.hear(in_time, batch.notes.latest_ignored().map(|(tick, _)| tick), &self.job.setup)
            }
            Ok(_) => {}
            Err(error) => batch.end = Some(Err(error)),
        }
        let Some(extent) = &self.job.source.extent else { return };
        // The saved place stays before the whole batch, so that the faulty row can be mended in its file.
        if matches!(batch.end, Some(Err(_))) && options.saving.is_some() {
            batch.block.clear();
            self.watermark = before;
            return;
        }
        if extent.is_for_background || self.reading.again.is_some() {
            batch.notes = Notes::default();
        }
        if let Some(Again { floor, done_through }) = self.reading.again {
            batch.block.runs.retain(|run| run.label.tick > done_through);
            // Only other flags than those of the first reading can give an earlier tick.
            for run in &mut batch.block.runs {
                run.label.tick = run.label.tick.max(floor);
            }
            return;
        }
        let Some(bookmark) = batch.bookmark.take() else { return };
        let is_background = |run: &Run| run.label.tick == BACKGROUND && run.label.relation.is_some();
        if self.job.can_have_background() && batch.block.runs.iter().any(is_background) {
            self.reading.background = Some(bookmark.end());
        }
        if batch.spooling == Spooling::Done {
            let (from, to) = (extent.from.clone(), bookmark.end());
            let (floor, now) = (self.watermark.floor, extent.now);
            self.reading.backlog = Some(Backlog { from, to, floor, now, done_through: BACKGROUND });
        }
        if batch.spooling != Spooling::UnderWay {
            self.reading.bookmark = Some(bookmark);
        }
    }

    fn follow_wall_clock(&mut self) {
        let setup = &self.job.setup;
        if setup.options.live
            && let Supply::Pipe(thread) = &mut self.supply
            && self.job.has_times()
            && !thread.has_batch()
            && let Some(tick) = self.silence.wall_clock(Instant::now(), setup)
            && tick >= self.watermark.floor
            && self.watermark.follow_wall_clock(tick, &self.job)
            && setup.timeline.is_none_or(|timeline| tick >= timeline.first)
        {
            self.hold_time(tick);
        }
    }
}

/// Of the rows that only move the clock, just the earliest and the latest can make a difference.
fn drop_needless_times(block: &mut Block) {
    let (mut earliest, mut latest, mut count) = (Tick::MAX, Tick::MIN, 0);
    for run in block.runs.iter().filter(|run| run.label.relation.is_none()) {
        (earliest, latest, count) = (earliest.min(run.label.tick), latest.max(run.label.tick), count + 1);
    }
    if count > 2 {
        block.runs.retain(|run| run.label.relation.is_some() || run.label.tick == earliest || run.label.tick == latest);
    }
}
