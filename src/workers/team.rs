//! The workers, as the reasoner sees them.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use super::dataflow::{Crew, Ends};
use super::parcel::{Address, Content, Inbox, Order, Outbox, Parcel, Report, Short};
use crate::block::{Block, Run};
use crate::budget::{Budget, LimitExceeded};
use crate::engine::{Engine, Error};
use crate::ir::{Spread, TableId};
use crate::value::Tick;

/// While more rows are at hand, an order waits for so many for each pair of workers, since each tells each other of its
/// progress.
const ROWS_PER_PAIR: usize = if cfg!(test) { 2 } else { 1 << 13 };
const MOST_ROWS_PER_ORDER: usize = 1 << 18;
/// So many orders may be in flight. Timely would take any number.
const MOST_IN_FLIGHT: usize = 8;
/// The orders in flight leave so much of the memory limit for each of their rows.
const BYTES_PER_ROW: usize = 512;
/// How often a reasoner that waits looks at its limits, which workers in other processes do not share.
const PATIENCE: Duration = Duration::from_millis(50);

pub struct Team {
    spread: Arc<Spread>,
    workers: usize,
    ends: Ends,
    budget: Budget,
    outbox: Outbox,
    /// How many rows that has.
    waiting_rows: usize,
    inbox: Inbox,
    /// The timeline's first tick, and the first to evaluate.
    start: (Tick, Tick),
    /// The last tick of each order whose results have not been taken.
    in_flight: VecDeque<Tick>,
    /// The engine has all changes through this tick.
    reached: Tick,
    /// The results that were taken last fell short of their order.
    is_behind: bool,
    /// What went wrong at the tick after `reached`.
    error: Option<Error>,
}

impl Team {
    pub fn start(spread: Arc<Spread>, crew: Crew, budget: &Budget) -> io::Result<Team> {
        Ok(Team {
            workers: crew.workers,
            outbox: Outbox::new(spread.stages.len(), crew.workers),
            ends: crew.start(&spread, budget)?,
            spread,
            budget: budget.clone(),
            waiting_rows: 0,
            inbox: Inbox::default(),
            start: (0, 0),
            in_flight: VecDeque::new(),
            reached: Tick::MIN,
            is_behind: false,
            error: None,
        })
    }

    /// For a process without the reasoner: its workers take their orders from another. Returns when that has no more.
    pub fn serve(spread: Arc<Spread>, crew: Crew, budget: &Budget) -> io::Result<()> {
        let ends = crew.start(&spread, budget)?;
        if ends.results.iter().any(|results| results.is_err()) {
            Err(io::Error::other("a worker has panicked"))
        } else {
            Ok(())
        }
    }

    /// Like [`Engine::start`].
    pub fn start_at(&mut self, start: Tick, first: Tick) {
        (self.start, self.reached) = ((start, first), first - 1);
    }

    /// Takes rows for an entry of the program. Returns whether the reasoner's own engine wants them too.
    #[inline]
    pub fn push(&mut self, entry: TableId, block: &Block, run: &Run) -> bool {
        let (routes, is_for_front) = &self.spread.entries[entry.index()];
        for &route in routes {
            self.outbox.add(block, run, route, 0);
        }
        self.waiting_rows += run.rows;
        *is_for_front
    }

    /// The last tick that the reasoner's engine can evaluate.
    pub fn reached(&self) -> Tick {
        self.reached
    }

    /// Has the ticks through `through` evaluated, and gives the engine the results of some. Returns false if there are
    /// none to wait for, or if `may_lag` and the workers have enough to do. When it waits depends only on the rows, never
    /// on the speed of the workers.
    pub fn advance(&mut self, through: Tick, may_lag: bool, engine: &mut Engine) -> Result<bool, Error> {
        if self.reached >= through {
            return Ok(false);
        }
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let may_lag = may_lag && !self.is_behind;
        if self.in_flight.back().is_none_or(|&ordered| ordered < through)
            && (!may_lag || self.waiting_rows >= self.rows_per_order())
        {
            self.order(Order::Evaluate { start: self.start.0, first: self.start.1, through });
            self.in_flight.push_back(through);
        }
        if may_lag && self.in_flight.len() < MOST_IN_FLIGHT {
            return Ok(false);
        }

        let parcels =
            self.results().map_err(|exceeded| Error::while_resting(exceeded, self.reached.max(self.start.1)))?;
        let ordered = self.in_flight.pop_front().expect("an order is in flight");
        let mut short = Short { reached: ordered, error: None };
        for parcel in parcels {
            match parcel.content {
                Content::Rows(block) => self.inbox.add(block),
                Content::Short(other) => short.include(other),
                Content::Order(_) | Content::Report(_) => {}
            }
        }
        (self.reached, self.is_behind) = (short.reached, short.reached < ordered);
        // While a worker is further back, it may yet meet an earlier error.
        self.error = short.error.filter(|error| error.last_good_tick() <= short.reached);
        self.inbox.deliver(self.reached, engine);
        Ok(true)
    }

    fn rows_per_order(&self) -> usize {
        let affordable = self.budget.max_memory() / (MOST_IN_FLIGHT * BYTES_PER_ROW);
        (ROWS_PER_PAIR * self.workers * self.workers).min(MOST_ROWS_PER_ORDER).min(affordable)
    }

    /// By worker. The results of orders that are in flight are lost, so this is for the end of a run.
    pub fn reports(&mut self) -> Vec<Report> {
        let mut reports: Vec<Report> = (0..self.workers).map(|_| Report::default()).collect();
        self.order(Order::Report);
        for _ in 0..=std::mem::take(&mut self.in_flight).len() {
            for parcel in self.results().unwrap_or_default() {
                if let (Some(from), Content::Report(report)) = (parcel.from, parcel.content) {
                    reports[from.worker].cpu_time = report.cpu_time;
                    reports[from.worker].costs.extend(report.costs);
                }
            }
        }
        reports
    }

    fn order(&mut self, order: Order) {
        let to_each = |worker| Parcel { to: Address { stage: 0, worker }, from: None, content: Content::Order(order) };
        let mut parcels: Vec<Parcel> = (0..self.workers).map(to_each).collect();
        self.outbox.take_parcels(None, &mut parcels, |full| self.ends.spares.take(full));
        self.waiting_rows = 0;
        // If the worker is gone, `results` finds out.
        self.ends.orders.send(parcels).ok();
        self.ends.first_worker.unpark();
    }

    fn results(&self) -> Result<Vec<Parcel>, LimitExceeded> {
        let mut was_exceeded = false;
        loop {
            match self.ends.results.recv_timeout(PATIENCE) {
                Ok(Ok(parcels)) => return Ok(parcels),
                Err(RecvTimeoutError::Timeout) => match self.budget.check() {
                    // The workers can say in which rule that was, if they notice in time.
                    Err(exceeded @ (LimitExceeded::Time(_) | LimitExceeded::Cancelled)) if was_exceeded => {
                        return Err(exceeded);
                    }
                    outcome => was_exceeded = outcome.is_err(),
                },
                Ok(Err(())) | Err(RecvTimeoutError::Disconnected) => panic!("a worker has panicked"),
            }
        }
    }
}

/// The workers end when they have no more orders.
impl Drop for Team {
    fn drop(&mut self) {
        self.ends.orders = std::sync::mpsc::channel().0;
        self.ends.first_worker.unpark();
    }
}
