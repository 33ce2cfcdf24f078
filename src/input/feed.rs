//! One input as the engine's thread sees it: runs of rows in the order of time.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use super::Error;
use super::batch::{Batch, Run};
use super::order::Order;
use super::reader::{Job, Reader};
use crate::value::Tick;

/// How far a reader's thread may run ahead.
const BATCHES_IN_FLIGHT: usize = 10;
/// Waking a thread costs as much as a thousand rows, so batches go back to their reader several at a time.
const RETURNED_TOGETHER: usize = 6;
/// How long to wait for a batch before looking at the limits, the signals and the wall clock again.
const PATIENCE: Duration = Duration::from_millis(25);
/// How long a row may take from its writer to here without being late by the wall clock.
const TRANSIT: Duration = Duration::from_millis(250);
/// Enough for terms that nest as deeply as is allowed.
const STACK_BYTES: usize = 16 << 20;

pub struct Feed {
    pub job: Job,
    supply: Supply,
    order: Order,
    pub batch: Batch,
    /// How many runs of the batch have been taken.
    taken: usize,
    last_arrival: Instant,
}

enum Supply {
    Direct(Box<Reader>),
    Thread { filled: Receiver<Batch>, emptied: Sender<Vec<Batch>>, used: Vec<Batch>, next: Option<Box<Batch>> },
    Ended,
    Failed(Error),
}

impl Feed {
    /// A feed that is read by the thread that asks it for rows.
    pub fn direct(job: Job) -> Feed {
        Feed::new(Supply::Direct(Box::new(Reader::new(job.clone()))), job)
    }

    pub fn on_thread(job: Job) -> Result<Feed, Error> {
        let ((to_engine, filled), (emptied, spare)) = (channel(), channel::<Vec<Batch>>());
        let mut reader = Reader::new(job.clone());
        let read = move || {
            for mut batch in
                std::iter::repeat_with(Batch::default).take(BATCHES_IN_FLIGHT).chain(spare.iter().flatten())
            {
                reader.fill(&mut batch);
                let is_last = batch.end.is_some();
                if to_engine.send(batch).is_err() || is_last {
                    return;
                }
            }
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(read);
        thread.map_err(|error| Error::unreadable(&job.source.name, error))?;
        Ok(Feed::new(Supply::Thread { filled, emptied, used: Vec::new(), next: None }, job))
    }

    fn new(supply: Supply, job: Job) -> Feed {
        Feed { job, supply, order: Order::new(), batch: Batch::default(), taken: 0, last_arrival: Instant::now() }
    }

    /// The tick and lane of the next run, or the least that it can have.
    pub fn position(&self) -> (Tick, u32) {
        let next = self.batch.runs.get(self.taken);
        next.map_or_else(|| (self.order.floor(), self.job.lane), |run| (run.label.tick, run.label.lane))
    }

    /// The next run, if it is at hand. Its cells stay in [`Feed::batch`] until the next [`Feed::fetch`].
    pub fn take(&mut self) -> Option<Run> {
        let run = *self.batch.runs.get(self.taken)?;
        self.taken += 1;
        Some(run)
    }

    pub fn is_exhausted(&self) -> bool {
        matches!(self.supply, Supply::Ended) && !self.order.has_ready()
    }

    /// Whether [`Feed::fetch`] would wait for a pipe, or fail.
    pub fn is_stuck(&mut self) -> bool {
        !self.order.has_ready()
            && match &mut self.supply {
                Supply::Thread { filled, next, .. } if self.job.source.is_pipe() => {
                    *next = next.take().or_else(|| filled.try_recv().ok().map(Box::new));
                    next.is_none()
                }
                supply => matches!(supply, Supply::Failed(_)),
            }
    }

    /// Replaces the batch by the next one, which is empty if nothing came for a short while.
    pub fn fetch(&mut self) -> Result<(), Error> {
        self.taken = 0;
        self.batch.clear();
        if self.order.has_ready() {
            self.order.release(&mut self.batch);
            return Ok(());
        }
        if self.receive()? {
            if !self.batch.runs.is_empty() {
                self.last_arrival = Instant::now();
            }
            self.order.admit(&mut self.batch, &self.job);
            if let Some(end) = self.batch.end.take() {
                self.supply = end.map_or_else(Supply::Failed, |()| Supply::Ended);
            }
        }
        self.follow_wall_clock();
        Ok(())
    }

    /// Returns whether a batch came.
    fn receive(&mut self) -> Result<bool, Error> {
        match &mut self.supply {
            Supply::Direct(reader) => reader.fill(&mut self.batch),
            Supply::Thread { filled, emptied, used, next } => {
                match next.take().map_or_else(|| filled.recv_timeout(PATIENCE), |batch| Ok(*batch)) {
                    Ok(batch) => used.push(std::mem::replace(&mut self.batch, batch)),
                    Err(RecvTimeoutError::Timeout) => return Ok(false),
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(Error::unreadable(&self.job.source.name, "its reader has stopped"));
                    }
                }
                if used.len() == RETURNED_TOGETHER {
                    // A reader that has sent its last batch wants none back.
                    _ = emptied.send(std::mem::take(used));
                }
            }
            Supply::Ended => return Ok(false),
            Supply::Failed(error) => return Err(error.clone()),
        }
        Ok(true)
    }

    /// The wall clock counts only once a pipe is quiet, so that the old rows with which it may start are not late.
    fn follow_wall_clock(&mut self) {
        let setup = &self.job.setup;
        if setup.options.live
            && self.job.source.is_pipe()
            && self.job.has_times()
            && matches!(self.supply, Supply::Thread { .. })
            && self.last_arrival.elapsed() >= TRANSIT
            && let Some(tick) = setup.wall_clock(TRANSIT)
        {
            self.order.move_clock(tick, &self.job);
        }
    }
}
