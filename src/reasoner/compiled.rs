//! A program that is ready to run.

use std::fmt;
use std::sync::Arc;

use super::Timeline;
use crate::block::{BACKGROUND, Block, Label};
use crate::ir::{self, Options};
use crate::program::Program;

/// It never changes, and is cheap to clone, so any number of reasoners on any threads can share it.
#[derive(Clone)]
pub struct Compiled {
    pub(super) tables: Arc<ir::Program>,
    /// The facts that are written in the program, by tick.
    pub(super) facts: Arc<Block>,
    pub(super) timeline: Timeline,
}

impl Compiled {
    pub fn new(program: &Program, options: &Options) -> Compiled {
        let mut written: Vec<_> = program.facts.iter().collect();
        written.sort_by_key(|fact| fact.tick);
        let mut facts = Block::default();
        for fact in written {
            let label = Label { tick: fact.tick.unwrap_or(BACKGROUND), lane: 0, relation: Some(fact.relation) };
            facts.push_row(label, &fact.values);
        }
        Compiled {
            tables: Arc::new(ir::lower(program, options)),
            facts: Arc::new(facts),
            timeline: Timeline::of(program),
        }
    }
}

/// The tables and rules that the engine runs.
impl fmt::Display for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tables.fmt(f)
    }
}
