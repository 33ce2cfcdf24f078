//! Spreads a program over workers, each of which runs the same tables on its own part of the rows.
//!
//! `keys` chooses for each rule a variable, and for each operator a column, by whose value the work is divided. `stages`
//! cuts the program wherever rows must then change their worker. Each stage is a program of its own, whose relations are
//! what it receives and sends, and the stages form no cycle. The last is the *front*. It runs on the reasoner's own
//! engine, has the tables that are shown, and evaluates what has to stay beside the timeline and the saved state.

mod explain;
mod keys;
mod stages;

use std::sync::Arc;

pub use explain::explain;

use super::{Definition, Program, RelationId, TableId};
use crate::diagnostic::Place;

/// Which workers have a row of a table, or are to get it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Share {
    /// The one that owns the value in this column.
    Key(usize),
    /// One or more. As a wish: whichever have it.
    Any,
    All,
    First,
}

/// Why a table is not spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Solver,
    NestedRows,
    EachTick,
    SavedState,
    AfterFront,
    Cycle,
    NoKey,
}

/// Where some rows go.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub stage: usize,
    /// That stage's relation for them.
    pub relation: RelationId,
    /// With `Any`, they stay on their worker.
    pub share: Share,
}

/// What a stage does with the changes of one of its relations.
#[derive(Clone, Copy, Debug)]
pub struct Export {
    pub route: Route,
    /// They come only at the first tick, and are background to the receiver. Others get a sign as one more column.
    pub is_constant: bool,
    /// All workers have the same rows, so only the first sends them.
    pub is_from_first: bool,
    /// Each row gets the number of its worker as one more column.
    pub is_tagged: bool,
}

#[derive(Debug, Default)]
pub struct Stage {
    program: Program,
    /// The tables that only the first worker evaluates.
    lone: Vec<TableId>,
    /// By relation.
    pub exports: Vec<Option<Export>>,
}

#[derive(Debug)]
pub struct Spread {
    pub stages: Vec<Stage>,
    /// Its tables have the numbers that they have in the whole program.
    pub front: Arc<Program>,
    /// By table of the whole program: where the facts from outside go, and whether the front wants them too.
    pub entries: Vec<(Vec<Route>, bool)>,
    pub work: Work,
}

/// How the work is divided, to judge whether that pays.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Recursions over background that are spread.
    pub fixpoints: usize,
    /// Tables of background that are spread, and whose rows must then move or are shown.
    pub moved: usize,
    /// Aggregates, `rows` windows and joins of windows that are spread. They put each row in an index, and take it out.
    pub heavy: usize,
    /// Tables that one worker has to evaluate alone, or whose changes go to other workers.
    pub obstacles: usize,
}

/// What was decided for a table, under the place of its rule.
#[derive(Clone, Copy)]
enum Note {
    /// It is spread by this column of a table that it reads.
    By(TableId, usize),
    Alone(Reason),
}

type Notes = Vec<(Option<Place>, TableId, Note)>;

impl Spread {
    /// `None` if no table can be spread.
    pub fn of(program: &Program) -> Option<Spread> {
        let (spread, notes) = stages::cut(program, &keys::choose(program).ok()?);
        notes.iter().any(|(.., note)| matches!(note, Note::By(..))).then_some(spread)
    }
}

impl Stage {
    pub fn program_of(&self, worker: usize) -> Program {
        let mut program = self.program.clone();
        for table in self.lone.iter().filter(|_| worker > 0) {
            program.tables[table.index()].definition = Definition::Given;
        }
        program
    }
}

impl Program {
    /// Whether a table's rows come from outside, so that they can be handed to the workers in any way.
    fn is_entry(&self, table: TableId) -> bool {
        matches!(self[table].definition, Definition::Given | Definition::Arrivals)
    }
}
