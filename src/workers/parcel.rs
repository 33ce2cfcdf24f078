//! What travels between the reasoner and the stages.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::block::{Block, Label, Run, Word};
use crate::diagnostic::Place;
use crate::engine::{Engine, Error};
use crate::ir::{Route, Share};
use crate::value::Tick;

#[derive(Clone, Serialize, Deserialize)]
pub struct Parcel {
    pub to: Address,
    /// `None` for the reasoner.
    pub from: Option<Address>,
    pub content: Content,
}

/// The stage after the last is the reasoner's own engine, which stands beside the first worker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub stage: usize,
    pub worker: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    /// Each stage hands this on to the next.
    Order(Order),
    /// Facts from the reasoner, or changes from an earlier stage.
    Rows(Block),
    Short(Short),
    Report(Report),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Order {
    /// `start` is the timeline's first tick, and `first` the first that this run evaluates.
    Evaluate {
        start: Tick,
        first: Tick,
        through: Tick,
    },
    Report,
}

/// A stage has not got as far as it was told, for an error or because it had much to send.
#[derive(Clone, Serialize, Deserialize)]
pub struct Short {
    pub reached: Tick,
    pub error: Option<Error>,
}

/// What a worker has done.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub cpu_time: Duration,
    pub costs: Vec<(Place, Duration)>,
}

impl Short {
    /// Keeps the earlier tick, and the earlier error.
    pub fn include(&mut self, other: Short) {
        self.reached = self.reached.min(other.reached);
        self.error = self.error.take().into_iter().chain(other.error).min_by_key(|error| (error.tick, error.rule()));
    }
}

/// The blocks of facts that the workers have taken in, for the reasoner to fill again. New memory costs page faults.
#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Vec<Block>>>);

impl Spares {
    /// A process without the reasoner takes none.
    const MOST: usize = 16;
    /// A larger block, such as that of all the background, would not be filled again.
    const LARGEST_BYTES: usize = 4 << 20;

    pub fn give(&self, mut block: Block) {
        if block.bytes() > Spares::LARGEST_BYTES {
            return;
        }
        block.clear();
        if let Ok(mut spares) = self.0.lock()
            && spares.len() < Spares::MOST
        {
            spares.push(block);
        }
    }

    /// An empty block, to take the place of one that is `full`.
    pub fn take(&self, full: &Block) -> Block {
        let spare = self.0.lock().ok().and_then(|mut spares| spares.pop());
        spare.unwrap_or_else(|| Spares::new_block(full))
    }

    pub fn new_block(full: &Block) -> Block {
        if full.bytes() > Spares::LARGEST_BYTES { Block::default() } else { full.empty_like() }
    }
}

/// Sorts rows by the stage and the worker that are to get them.
pub struct Outbox {
    workers: usize,
    /// By stage, then by worker.
    blocks: Vec<Block>,
}

impl Outbox {
    pub fn new(stages: usize, workers: usize) -> Outbox {
        Outbox { workers, blocks: (0..(stages + 1) * workers).map(|_| Block::default()).collect() }
    }

    /// Takes the rows of a run that worker `here` has.
    pub fn add(&mut self, block: &Block, run: &Run, route: Route, here: usize) {
        let blocks = &mut self.blocks[route.stage * self.workers..][..self.workers];
        let label = Label { tick: run.label.tick, lane: 0, relation: Some(route.relation) };
        match route.share {
            Share::Key(column) => block.deal(run, column, label, blocks),
            Share::Any => blocks[here].append_as(block, run, label),
            Share::First => blocks[0].append_as(block, run, label),
            Share::All => {
                for copy in blocks {
                    copy.append_as(block, run, label);
                }
            }
        }
    }

    /// `fresh` gives an empty block for a full one.
    pub fn take_parcels(&mut self, from: Option<Address>, parcels: &mut Vec<Parcel>, fresh: impl Fn(&Block) -> Block) {
        for (at, block) in self.blocks.iter_mut().enumerate().filter(|(_, block)| !block.runs.is_empty()) {
            let (to, next) = (Address { stage: at / self.workers, worker: at % self.workers }, fresh(block));
            parcels.push(Parcel { to, from, content: Content::Rows(std::mem::replace(block, next)) });
        }
    }
}

/// The changes that have come from earlier stages. Those of a tick wait until all senders have got that far, since an
/// engine takes them in the order of time.
#[derive(Default)]
pub struct Inbox {
    /// Each with how many of its runs have been delivered.
    blocks: Vec<(Block, usize)>,
    words: Vec<Word>,
}

impl Inbox {
    pub fn add(&mut self, block: Block) {
        self.blocks.push((block, 0));
    }

    pub fn deliver(&mut self, through: Tick, engine: &mut Engine) {
        let mut runs: Vec<(&Block, &Run)> = Vec::new();
        for (block, delivered) in &mut self.blocks {
            let start = *delivered;
            *delivered += block.runs[start..].iter().take_while(|run| run.label.tick <= through).count();
            runs.extend(block.runs[start..*delivered].iter().map(|run| (&*block, run)));
        }
        runs.sort_by_key(|(_, run)| run.label.tick);
        for (block, run) in runs {
            push(engine, block, run, &mut self.words);
        }
        self.blocks.retain(|(block, delivered)| *delivered < block.runs.len());
    }
}

#[inline(always)]
pub fn push(engine: &mut Engine, block: &Block, run: &Run, buffer: &mut Vec<Word>) {
    let relation = run.label.relation.expect("a row that is sent has a relation");
    let words = block.words(run, engine.interner_mut(), buffer);
    engine.push(relation, run.label.tick, words, run.rows);
}
