//! One input as the merge sees it: runs of rows in the order of time.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use super::Error;
use super::batch::{Batch, Bound};
use super::job::{Job, STACK_BYTES};
use super::reader::Reader;
use super::reorder::{Place, ReorderBuffer};
use super::watermark::Watermark;
use crate::block::{Block, Label, Run};
use crate::value::Tick;

/// How far the thread of a pipe may run ahead.
const BATCHES_IN_FLIGHT: usize = 10;
/// Waking a thread costs as much as a thousand rows, so batches go back to their reader several at a time.
const RETURNED_TOGETHER: usize = 6;
/// How long to wait for a pipe before looking at the limits, the signals and the wall clock again.
const PATIENCE: Duration = Duration::from_millis(25);
/// How long a row may take from its writer to here without being late by the wall clock.
const TRANSIT: Duration = Duration::from_millis(250);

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
    watermark: Watermark,
    /// The least number that a batch with a row at the watermark can still have.
    next_number: u64,
    waiting: ReorderBuffer,
    pub batch: Batch,
    /// How many runs of the batch have been taken.
    taken: usize,
    last_arrival: Instant,
}

enum Supply {
    File(Box<Reader>),
    Pipe(PipeThread),
    Ended,
    Failed(Error),
}

/// A pipe has a thread of its own, so that nobody else has to wait for it.
struct PipeThread {
    filled: Receiver<Batch>,
    emptied: Sender<Vec<Batch>>,
    used: Vec<Batch>,
    /// A batch that has been received only to see whether there is one.
    next: Option<Box<Batch>>,
}

impl PipeThread {
    fn start(mut reader: Reader) -> std::io::Result<PipeThread> {
        let ((sender, filled), (emptied, spare)) = (channel(), channel::<Vec<Batch>>());
        let read = move || {
            let new = std::iter::repeat_with(Batch::default).take(BATCHES_IN_FLIGHT);
            for mut batch in new.chain(spare.iter().flatten()) {
                reader.fill(&mut batch);
                let is_last = batch.end.is_some();
                if sender.send(batch).is_err() || is_last {
                    return;
                }
            }
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(read)?;
        Ok(PipeThread { filled, emptied, used: Vec::new(), next: None })
    }

    fn has_batch(&mut self) -> bool {
        if self.next.is_none() {
            self.next = self.filled.try_recv().ok().map(Box::new);
        }
        self.next.is_some()
    }

    fn receive(&mut self, batch: &mut Batch) -> Result<(), RecvTimeoutError> {
        let next = match self.next.take() {
            Some(next) => *next,
            None => self.filled.recv_timeout(PATIENCE)?,
        };
        self.used.push(std::mem::replace(batch, next));
        if self.used.len() == RETURNED_TOGETHER {
            // A reader that has sent its last batch wants none back.
            self.emptied.send(std::mem::take(&mut self.used)).ok();
        }
        Ok(())
    }
}

impl Feed {
    pub fn new(job: Job) -> Result<Feed, Error> {
        let reader = Reader::new(job.clone());
        let supply = if job.source.is_pipe() {
            Supply::Pipe(PipeThread::start(reader).map_err(|error| Error::unreadable(&job.source.name, error))?)
        } else {
            Supply::File(Box::new(reader))
        };
        Ok(Feed {
            job,
            supply,
            watermark: Watermark::new(),
            next_number: 0,
            waiting: ReorderBuffer::default(),
            batch: Batch::default(),
            taken: 0,
            last_arrival: Instant::now(),
        })
    }

    /// The position of the next run, or the least that it can have.
    #[inline]
    pub fn position(&self) -> Position {
        if let Some(run) = self.at_hand().first() {
            return (run.label.tick, run.label.lane);
        }
        let Place { tick, lane, .. } = self.waiting.first().map_or(self.limit(), |first| first.min(self.limit()));
        (tick, lane)
    }

    /// No row that is still to be received has an earlier place.
    fn limit(&self) -> Place {
        match self.supply {
            Supply::Ended => Place::END,
            _ => Place { tick: self.watermark.tick, lane: self.job.lane, batch: self.next_number },
        }
    }

    fn can_release(&self) -> bool {
        self.waiting.first().is_some_and(|first| first < self.limit())
    }

    /// The runs that can be taken without a [`Feed::fetch`]. Their cells stay in [`Feed::batch`] until then.
    #[inline]
    pub fn at_hand(&self) -> &[Run] {
        &self.batch.block.runs[self.taken..]
    }

    /// Takes the runs at hand up to `bound`, and returns their indexes.
    #[inline]
    pub fn take_until(&mut self, bound: Position, count: &mut Taken) -> std::ops::Range<usize> {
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

    /// Whether no [`Feed::fetch`] would give a row.
    pub fn is_exhausted(&self) -> bool {
        matches!(self.supply, Supply::Ended) && self.waiting.first().is_none()
    }

    /// Frees the memory of an exhausted feed.
    pub fn close(&mut self) {
        (self.batch, self.taken, self.waiting) = (Batch::default(), 0, ReorderBuffer::default());
    }

    /// Whether [`Feed::fetch`] would wait for a pipe, or fail.
    pub fn is_stuck(&mut self) -> bool {
        if self.can_release() {
            return false;
        }
        match &mut self.supply {
            Supply::Pipe(thread) => !thread.has_batch(),
            Supply::Failed(_) => true,
            Supply::File(_) | Supply::Ended => false,
        }
    }

    /// Replaces the batch by the next one, which is empty if nothing came for a short while.
    pub fn fetch(&mut self) -> Result<(), Error> {
        self.taken = 0;
        self.batch.block.clear();
        if !self.can_release() {
            if self.receive()? {
                self.admit();
            }
            self.follow_wall_clock();
        }
        if self.can_release() {
            self.batch.block.keeps_lines = self.job.setup.keeps_lines;
            self.waiting.release(self.limit(), &mut self.batch.block);
        }
        Ok(())
    }

    /// Returns whether a batch came.
    fn receive(&mut self) -> Result<bool, Error> {
        match &mut self.supply {
            Supply::File(reader) => reader.fill(&mut self.batch),
            Supply::Pipe(thread) => match thread.receive(&mut self.batch) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::unreadable(&self.job.source.name, "its reader has stopped"));
                }
            },
            Supply::Ended => return Ok(false),
            Supply::Failed(error) => return Err(error.clone()),
        }
        Ok(true)
    }

    /// Leaves in the batch only what can go on at once.
    fn admit(&mut self) {
        if !self.batch.block.runs.is_empty() {
            self.last_arrival = Instant::now();
        }
        self.watermark.admit(&mut self.batch, &self.job);
        drop_needless_times(&mut self.batch.block);
        let is_in_order = matches!(self.batch.bound, Bound::Lateness(0)) || !self.watermark.has_seen_a_tick();
        // Within a tick, the rows of one relation all come before those of the next.
        let has_lanes = self.job.targets().len() > 1;
        if has_lanes || !is_in_order || self.waiting.first().is_some() {
            self.waiting.hold(&mut self.batch.block, self.batch.number);
        }
        self.next_number = match self.batch.bound {
            Bound::NextBatch { number, .. } => number,
            Bound::Lateness(_) | Bound::LastBatch => self.batch.number + 1,
        };
        match self.batch.end.take() {
            Some(Ok(())) => self.supply = Supply::Ended,
            Some(Err(error)) => (self.supply, self.next_number) = (Supply::Failed(error), 0),
            None => {}
        }
    }

    /// The wall clock counts only once a pipe is quiet, so that the old rows with which it may start are not late.
    fn follow_wall_clock(&mut self) {
        let setup = &self.job.setup;
        if setup.options.live
            && matches!(self.supply, Supply::Pipe(_))
            && self.job.has_times()
            && self.last_arrival.elapsed() >= TRANSIT
            && let Some(tick) = setup.wall_clock(TRANSIT)
            && self.watermark.follow_wall_clock(tick, &self.job)
            && setup.timeline.is_none_or(|timeline| tick >= timeline.first)
        {
            let mut block = Block::default();
            block.push_row(Label { tick, lane: self.job.lane, relation: None }, &[]);
            self.waiting.hold(&mut block, self.next_number);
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
