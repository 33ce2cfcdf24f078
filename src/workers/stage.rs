//! One stage on one worker.

use std::sync::Arc;

use super::parcel::{Address, Content, Inbox, Order, Outbox, Parcel, Report, Short, push};
use crate::block::{BACKGROUND, Block, Label, Word};
use crate::budget::Budget;
use crate::engine::{Engine, Error};
use crate::ir::{ADDED, Export, REMOVED, Spread};
use crate::machine;
use crate::value::Tick;

/// With so many changes to send, a stage ends its epoch early. One order may stand for any number of ticks.
const MOST_CHANGES: usize = if cfg!(test) { 16 } else { 1 << 18 };

pub struct Stage {
    address: Address,
    /// That of the reasoner's own engine.
    front: Address,
    workers: usize,
    engine: Engine,
    exports: Vec<Option<Export>>,
    inbox: Inbox,
    outbox: Outbox,
    /// The last tick whose changes have been sent; `None` before the first order.
    reached: Option<Tick>,
    error: Option<Error>,
    /// Buffers.
    changes: Block,
    words: Vec<Word>,
}

impl Stage {
    pub fn new(spread: &Spread, address: Address, workers: usize, budget: &Budget, profiles: bool) -> Stage {
        let stage = &spread.stages[address.stage];
        let mut engine = Engine::new(Arc::new(stage.program_of(address.worker)), budget);
        if profiles {
            engine.profile();
        }
        let is_own = |export: &Export| address.worker == 0 || !export.is_from_first;
        Stage {
            address,
            front: Address { stage: spread.stages.len(), worker: 0 },
            workers,
            engine,
            exports: stage.exports.iter().map(|export| export.filter(is_own)).collect(),
            inbox: Inbox::default(),
            outbox: Outbox::new(spread.stages.len(), workers),
            reached: None,
            error: None,
            changes: Block::default(),
            words: Vec::new(),
        }
    }

    /// Takes all parcels of an epoch, and returns those for later stages.
    pub fn take_epoch(&mut self, parcels: Vec<Parcel>) -> Vec<Parcel> {
        let (mut sent, mut order, mut short) = (Vec::new(), None, Short { reached: Tick::MAX, error: None });
        for parcel in parcels {
            match parcel.content {
                _ if parcel.to != self.address => sent.push(parcel),
                Content::Order(given) => order = Some(given),
                Content::Rows(_) if self.error.is_some() => {}
                Content::Rows(block) if parcel.from.is_some() => self.inbox.add(block),
                Content::Rows(block) => {
                    for run in &block.runs {
                        push(&mut self.engine, &block, run, &mut self.words);
                    }
                }
                Content::Short(earlier) => short.include(earlier),
                Content::Report(_) => unreachable!("a report goes to the reasoner"),
            }
        }
        let (from, next) = (Some(self.address), Address { stage: self.address.stage + 1, ..self.address });
        let order = order.expect("each epoch has an order");
        if next.stage < self.front.stage || next == self.front {
            sent.push(Parcel { to: next, from, content: Content::Order(order) });
        }
        let Order::Evaluate { start, first, through } = order else {
            let report = Report { cpu_time: machine::thread_time(), costs: self.engine.costs() };
            sent.push(Parcel { to: self.front, from, content: Content::Report(report) });
            return sent;
        };

        if self.reached.is_none() {
            self.engine.start(start, first);
        }
        let reached = self.evaluate(self.reached.unwrap_or(first - 1), through.min(short.reached));
        self.reached = Some(reached);
        self.outbox.take_parcels(from, &mut sent);
        short.include(Short { reached, error: self.error.clone() });
        if short.reached < through {
            for worker in 0..if next.stage == self.front.stage { 1 } else { self.workers } {
                sent.push(Parcel { to: Address { worker, ..next }, from, content: Content::Short(short.clone()) });
            }
        }
        sent
    }

    /// Goes on from `reached` towards `through`, and returns how far it got.
    fn evaluate(&mut self, reached: Tick, through: Tick) -> Tick {
        if self.error.is_some() || through <= reached {
            return reached;
        }
        self.inbox.deliver(through, &mut self.engine);
        let mut changes = 0;
        loop {
            match self.engine.advance_in_blocks(through) {
                Ok(None) => return through,
                Ok(Some(tick)) => {
                    changes += self.export(tick);
                    if changes >= MOST_CHANGES {
                        return tick;
                    }
                }
                Err(error) => return self.error.insert(error).last_good_tick(),
            }
        }
    }

    /// Puts the changes of a tick in the outbox, and returns their number.
    fn export(&mut self, tick: Tick) -> usize {
        let (changes, interner, mut count) = (&mut self.changes, self.engine.interner(), 0);
        changes.clear();
        self.engine.changes(|relation, is_added, row| {
            let Some(export) = self.exports[relation.index()] else { return };
            let start = changes.next_row();
            for &word in row {
                changes.push_interned(word, interner);
            }
            if export.is_tagged {
                changes.push_int(self.address.worker as i64);
            }
            if !export.is_constant {
                changes.push_int(if is_added { ADDED } else { REMOVED });
            }
            let tick = if export.is_constant { BACKGROUND } else { tick };
            changes.end_row(start, Label { tick, lane: 0, relation: Some(relation) }, 0);
            count += 1;
        });
        for run in &changes.runs {
            let export =
                run.label.relation.and_then(|relation| self.exports[relation.index()]).expect("it is exported");
            self.outbox.add(changes, run, export.route, self.address.worker);
        }
        count
    }
}
