//! Keeps the derivations of a rule up to date, semi-naively.
//!
//! When a table changes, each atom over it is joined, for the changed rows alone, with the other atoms. Removals lead
//! from the old version of all tables to what is in both, and additions from there to the new version. So every
//! derivation that is made or taken back is a real one, and is met exactly once.

mod batch;
mod bounds;
mod code;
mod extend;
mod join;
mod plan;
mod planner;

use std::sync::Arc;

pub use join::Heads;
use join::{Join, Versions};
use plan::Plan;
use planner::Planner;

use super::{Cause, State};
use crate::ir::{Literal, Rule, TableId};
use crate::store::{NEW, OLD, PREVIOUS, RowId, Support, Word};

/// Which derivations a join looks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// All of them, at the first tick.
    Whole,
    /// Those that a change from outside the rule's recursion has added (`true`) or removed.
    Outer(bool),
    /// Likewise for a round of the recursion.
    Inner(bool),
}

impl Pass {
    fn versions(self) -> Versions {
        match self {
            Pass::Whole => [NEW; 4],
            Pass::Outer(true) => [NEW, OLD | NEW, NEW, NEW],
            Pass::Outer(false) => [OLD | NEW, OLD, NEW, NEW],
            Pass::Inner(true) => [NEW, NEW, NEW, PREVIOUS | NEW],
            Pass::Inner(false) => [NEW, NEW, PREVIOUS | NEW, PREVIOUS],
        }
    }

    pub fn adds(self) -> bool {
        !matches!(self, Pass::Outer(false) | Pass::Inner(false))
    }
}

/// The plans of one rule, made when they are first needed and again when a table has doubled.
#[derive(Clone, Default)]
pub struct Plans {
    /// By the position of the literal whose row is given; the last one is for none. Each has its pace.
    plans: Vec<Option<(Arc<Plan>, usize)>>,
    /// By literal: the size of its table when the plans were dropped last.
    sizes: Vec<usize>,
}

/// One run of a rule over some rows of one of its atoms.
pub struct Run<'a> {
    pub rule: &'a Rule,
    /// The table that the rule belongs to.
    pub table: TableId,
    pub driver: Option<usize>,
    pub pass: Pass,
}

impl Plans {
    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        self.plans.iter().flatten().for_each(|(plan, _)| visit(&plan.registers));
    }

    /// `None` if an atom has no rows at all, so that there is nothing to find.
    fn get(&mut self, run: &Run<'_>, state: &mut State) -> Option<&mut (Arc<Plan>, usize)> {
        let body = &run.rule.body;
        self.sizes.resize(body.len(), 0);
        self.plans.resize(body.len() + 1, None);
        for (position, literal) in body.iter().enumerate().filter(|(position, _)| Some(*position) != run.driver) {
            let Literal::Atom(atom) = literal else { continue };
            let size = state.tables[atom.table.index()].rows.len();
            if size == 0 {
                return None;
            }
            if size > 2 * self.sizes[position] + 8 {
                self.sizes[position] = size;
                self.plans.fill(None);
            }
        }
        let State { tables, interner, layout, .. } = state;
        let is_inner = |other: TableId| layout.shares_recursion(other, run.table);
        let plan = &mut self.plans[run.driver.unwrap_or(body.len())];
        Some(
            plan.get_or_insert_with(|| (Arc::new(Planner::plan(run.rule, run.driver, tables, interner, &is_inner)), 1)),
        )
    }

    /// Finds the derivations that use `rows`, and hands their heads to `take` in batches.
    pub fn run(
        &mut self,
        run: &Run<'_>,
        mut rows: &[RowId],
        state: &mut State,
        mut take: impl FnMut(&mut State, &Heads),
    ) -> Result<(), Cause> {
        let Some((plan, pace)) = self.get(run, state) else { return Ok(()) };
        let mut heads = std::mem::take(&mut state.heads);
        while !rows.is_empty() {
            let State { tables, interner, time, meter, .. } = state;
            let (versions, is_removing) = (run.pass.versions(), !run.pass.adds());
            let mut join = Join {
                plan,
                tables,
                interner,
                time,
                versions,
                is_removing,
                keeps_ranks: tables[run.table.index()].support() == Support::Ranked,
                heads: &mut heads,
                fault: None,
                work: 0,
                budget: meter.budget(),
            };
            rows = &rows[join.run(rows, pace)?..];
            let growth = state.tables[run.table.index()].growth(heads.len());
            state.check_room_for(heads.len(), growth + 3 * size_of_val(&heads.words[..]))?;
            take(state, &heads);
            heads.clear();
        }
        state.heads = heads;
        Ok(())
    }

    /// Like `run`, for a table whose rows are kept by their derivations.
    pub fn derive(&mut self, run: &Run<'_>, rows: &[RowId], state: &mut State) -> Result<(), Cause> {
        let change = if run.pass.adds() { 1 } else { -1 };
        self.run(run, rows, state, |state, heads| {
            state.tables[run.table.index()].derive(&heads.words, heads.len(), change, &heads.ranks)
        })
    }
}
