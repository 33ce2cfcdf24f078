//! Where a program that can be saved holds what later ticks depend on.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Demand, RelationId, TableId};
use crate::diagnostic::Place;
use crate::value::Tick;

#[derive(Clone, Debug, Default)]
pub struct Saved {
    /// By [`RelationId`]: its canonical name.
    pub names: Vec<Arc<str>>,
    /// The canonical text of each rule.
    pub rules: Vec<String>,
    pub streams: Vec<Stream>,
    /// The `memory` and `output` relations, each with its declaration.
    pub memories: Vec<(RelationId, Place)>,
    pub pasts: Vec<Past>,
    pub verdicts: Vec<Verdict>,
}

/// A stream, or the changes to a table.
#[derive(Clone, Debug)]
pub struct Stream {
    pub relation: RelationId,
    pub declaration: String,
    pub demands: Vec<Demand>,
}

/// The earlier ticks of a recorded relation, of memory or of a table.
#[derive(Clone, Debug)]
pub struct Past {
    pub relation: RelationId,
    /// How many ticks back rules read it; `None` if there is no bound.
    pub back: Option<Tick>,
    /// The rule that reads furthest back.
    pub place: Option<Place>,
    /// Keeps its intervals for that long.
    pub history: TableId,
    /// The tables that are given those intervals when a run resumes.
    pub readers: Vec<(TableId, PastForm)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PastForm {
    Intervals,
    /// The facts of the last tick that was evaluated.
    Previous,
    /// A row for each fact and tick, until the rules take over with the evaluation tick plus `shift`.
    EachTick {
        shift: Tick,
    },
}

/// The bindings for which a formula has held at some tick so far, or at every one.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The canonical text of the formula, with the variables of the columns.
    pub text: String,
    /// The background that the formula reads, and the canonical text of its rules.
    pub background: BTreeSet<RelationId>,
    pub background_rules: Vec<String>,
    pub place: Option<Place>,
    /// Has the bindings as they were at the previous tick.
    pub previous: TableId,
}

impl Saved {
    pub(super) fn tables_mut(&mut self) -> Vec<&mut TableId> {
        let mut tables: Vec<&mut TableId> = self.verdicts.iter_mut().map(|verdict| &mut verdict.previous).collect();
        for past in &mut self.pasts {
            tables.push(&mut past.history);
            tables.extend(past.readers.iter_mut().map(|(table, _)| table));
        }
        tables
    }
}
