//! One stage on one worker.

use std::sync::Arc;

use super::parcel::{Address, Content, Inbox, Order, Outbox, Parcel, Report, Short, Spares, push};
use crate::block::{BACKGROUND, Block, Label, Word};
use crate::budget::Budget;
use crate::engine::{Engine, Error};
use crate::ir::{ADDED, Export, REMOVED, Spread};
use crate::machine;
use crate::value::Tick;

/// With so many changes to send, a stage ends its epoch early. One order may stand for any number of ticks.
const MOST_CHANGES: usize = if cfg!(test) { 16 } else { 1 << 18 };
/// The engine evaluates after so many facts, while they are still in the cache.
const FACTS_AT_ONCE: usize = if cfg!(test) { 2 } else { 1024 };
/// The values of so many words of a tick's changes are fetched before the first is copied.
const WORDS_AHEAD: usize = 1024;

pub struct Stage {
    address: Address,
    /// That of the reasoner's own engine.
    front: Address,
    workers: usize,
    engine: Engine,
    look_ahead: Option<Tick>,
    exports: Vec<Option<Export>>,
    inbox: Inbox,
    outbox: Outbox,
    spares: Spares,
    /// How many changes this epoch has put in the outbox.
    exported: usize,
    /// The last tick whose changes have been sent; `None` before the first order.
    reached: Option<Tick>,
    error: Option<Error>,
    /// Buffers.
    changes: Block,
    words: Vec<Word>,
}

impl Stage {
    pub fn new(
        spread: &Spread,
        address: Address,
        workers: usize,
        budget: &Budget,
        profiles: bool,
        spares: &Spares,
    ) -> Stage {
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
            look_ahead: spread.front.look_ahead,
            spares: spares.clone(),
            exported: 0,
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
        let mut facts = None;
        for parcel in parcels {
            match parcel.content {
                _ if parcel.to != self.address => sent.push(parcel),
                Content::Order(given) => order = Some(given),
                Content::Rows(_) if self.error.is_some() => {}
                Content::Rows(block) if parcel.from.is_some() => self.inbox.add(block),
                Content::Rows(block) => facts = Some(block),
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

        let limit = through.min(short.reached);
        self.exported = 0;
        if let Some(facts) = facts {
            self.take_facts(&facts, limit);
            self.spares.give(facts);
        }
        if self.reached.is_none() {
            self.engine.start(start, first);
        }
        let reached = self.evaluate(self.reached.unwrap_or(first - 1), limit);
        self.reached = Some(reached);
        self.outbox.take_parcels(from, &mut sent, Spares::new_block);
        short.include(Short { reached, error: self.error.clone() });
        if short.reached < through {
            for worker in 0..if next.stage == self.front.stage { 1 } else { self.workers } {
                sent.push(Parcel { to: Address { worker, ..next }, from, content: Content::Short(short.clone()) });
            }
        }
        sent
    }

    /// On the way, it evaluates those ticks up to `through` that have all their facts.
    fn take_facts(&mut self, facts: &Block, through: Tick) {
        let mut waiting = 0;
        for run in &facts.runs {
            if waiting >= FACTS_AT_ONCE
                && let (Some(reached), Some(ahead)) = (self.reached, self.look_ahead)
            {
                let complete = run.label.tick.saturating_sub(ahead).saturating_sub(1);
                (self.reached, waiting) = (Some(self.evaluate(reached, through.min(complete))), 0);
            }
            if self.error.is_some() {
                return;
            }
            push(&mut self.engine, facts, run, &mut self.words);
            waiting += run.rows;
        }
    }

    /// Goes on from `reached` towards `through`, and returns how far it got.
    fn evaluate(&mut self, reached: Tick, through: Tick) -> Tick {
        if self.error.is_some() || through <= reached || self.exported >= MOST_CHANGES {
            return reached;
        }
        self.inbox.deliver(through, &mut self.engine);
        loop {
            match self.engine.advance_in_blocks(through) {
                Ok(None) => return through,
                Ok(Some(tick)) => {
                    self.exported += self.export(tick);
                    if self.exported >= MOST_CHANGES {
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
        self.words.clear();
        self.engine.changes(|_, _, row| {
            if self.words.len() < WORDS_AHEAD {
                self.words.extend_from_slice(row);
            }
        });
        interner.prefetch_values(&self.words);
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
