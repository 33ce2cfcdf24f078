//! Keeps the derivations of a rule up to date, semi-naively: the counting algorithm of incremental view maintenance.
//!
//! When a table changes, each atom over it is joined, for the changed rows alone, with the other atoms. Removals lead
//! from the old version of all tables to what is in both, and insertions from there to the new version. So every
//! derivation that is made or taken back is a real one, and is met exactly once.

mod batch;
mod bounds;
mod code;
mod extend;
mod heads;
mod join;
mod onset;
mod plan;
mod planner;

use std::sync::Arc;

pub use code::{compare, kind};
pub use heads::Heads;
use join::Join;
use plan::{Plan, Side};
use planner::Planner;

use super::{Cause, State};
use crate::ir::{Rule, TableId, Var};
use crate::store::{NEW, OLD, PREVIOUS, RowId, Stamp, Word};

/// How many heads are collected before they go to their table.
const ENOUGH_HEADS: usize = 1024;

/// Which derivations a join looks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// All of them: at the first tick, or where the other atoms never change.
    Whole,
    /// Those that some changed rows have inserted or removed.
    Delta(Scope, Sign),
}

/// Where a change comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// From outside the rule's recursion, if it is in one.
    Outer,
    /// From a round of that recursion.
    Inner,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Insert,
    Remove,
}

impl Pass {
    /// The versions of its table that the row of an atom must be in. For `h :- a, b` with changes to both, the delta
    /// rules are:
    ///
    /// ```text
    /// inserted = added(a) ⋈ both(b)   ∪  new(a) ⋈ added(b)
    /// removed  = removed(a) ⋈ old(b)  ∪  both(a) ⋈ removed(b)
    /// ```
    ///
    /// A round of a recursion is the same with `PREVIOUS` for `OLD`. The tables of the other scope stand still meanwhile.
    fn versions(self, side: Side) -> u8 {
        let old = if side.scope == Scope::Outer { OLD } else { PREVIOUS };
        match self {
            Pass::Delta(scope, sign) if scope == side.scope => match (sign, side.is_before_driver) {
                (Sign::Insert, true) => NEW,
                (Sign::Insert, false) | (Sign::Remove, true) => old | NEW,
                (Sign::Remove, false) => old,
            },
            Pass::Delta(..) | Pass::Whole => NEW,
        }
    }

    fn removes(self) -> bool {
        matches!(self, Pass::Delta(_, Sign::Remove))
    }
}

/// One run of a rule.
pub struct Invocation<'a> {
    pub rule: &'a Rule,
    /// The table that the rule belongs to.
    pub table: TableId,
    /// The position of the literal whose rows are given; `None` for a rule without atoms.
    pub literal: Option<usize>,
    pub pass: Pass,
    /// The variables whose values are wanted with each head.
    pub tags: &'a [Var],
}

/// The rows that a run starts from.
#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub rows: &'a [RowId],
    /// The stamp of each; empty if all belong to the evaluation tick.
    pub stamps: &'a [Stamp],
}

impl Driver<'_> {
    fn skip(&mut self, rows: usize) {
        self.rows = &self.rows[rows..];
        self.stamps = self.stamps.get(rows..).unwrap_or_default();
    }
}

/// How many rows joins have found by an index, and how many of those were in the right version.
#[derive(Clone, Copy, Default)]
pub struct Probes {
    pub tried: usize,
    pub matched: usize,
}

#[derive(Clone)]
struct Prepared {
    plan: Arc<Plan>,
    /// How many rows of the driver it takes at a time.
    batch_size: usize,
}

/// The plans of one rule, made when they are first needed and again when a table has doubled.
#[derive(Clone, Default)]
pub struct Plans {
    /// For each literal and then for none: the plan for a driver without stamps, and the one for a driver with them.
    prepared: Vec<[Option<Prepared>; 2]>,
    /// By literal: the size of its table when the plans were dropped last.
    sizes: Vec<usize>,
}

impl Plans {
    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        for prepared in self.prepared.iter().flatten().flatten() {
            visit(&prepared.plan.registers);
        }
    }

    /// `None` if an atom has no rows at all, so that there is nothing to find.
    #[inline]
    fn prepare(&mut self, invocation: &Invocation<'_>, driver: Driver<'_>, state: &mut State) -> Option<&mut Prepared> {
        let body = &invocation.rule.body;
        if self.prepared.is_empty() {
            self.sizes.resize(body.len(), 0);
            self.prepared.resize(body.len() + 1, [None, None]);
        }
        for (position, literal) in body.iter().enumerate() {
            let Some(atom) = literal.as_atom().filter(|_| Some(position) != invocation.literal) else { continue };
            let size = state.tables[atom.table.index()].rows.len();
            if size == 0 {
                return None;
            }
            if size > 2 * self.sizes[position] + 8 {
                self.sizes[position] = size;
                self.prepared.fill([None, None]);
            }
        }
        let has_stamps = !driver.stamps.is_empty();
        let prepared = &mut self.prepared[invocation.literal.unwrap_or(body.len())][usize::from(has_stamps)];
        Some(prepared.get_or_insert_with(|| Prepared {
            plan: Arc::new(Planner::plan(invocation, has_stamps, state)),
            batch_size: 1,
        }))
    }

    /// Finds the derivations that use the driver's rows, and hands their heads to `take` in batches.
    #[inline]
    pub fn run(
        &mut self,
        invocation: &Invocation<'_>,
        mut driver: Driver<'_>,
        state: &mut State,
        mut take: impl FnMut(&mut State, &Heads),
    ) -> Result<(), Cause> {
        let Some(prepared) = self.prepare(invocation, driver, state) else { return Ok(()) };
        Heads::with(|heads| {
            while !driver.rows.is_empty() {
                prepared.run(invocation, &mut driver, state, heads, ENOUGH_HEADS)?;
                if heads.len() > 0 {
                    take(state, heads);
                    heads.clear();
                }
            }
            Ok(())
        })
    }

    /// Like `run`, for a table whose rows are kept by their derivations.
    pub fn derive(&mut self, invocation: &Invocation<'_>, driver: Driver<'_>, state: &mut State) -> Result<(), Cause> {
        let change = if invocation.pass.removes() { -1 } else { 1 };
        self.run(invocation, driver, state, |state, heads| {
            state.tables[invocation.table.index()].derive(&heads.words, heads.len(), change, &heads.ranks);
        })
    }

    /// Adds all heads to `heads`, for a driver with stamps. If that meets an error, or more than `most` heads, it returns
    /// the stamp up to which it came.
    pub fn collect(
        &mut self,
        invocation: &Invocation<'_>,
        mut driver: Driver<'_>,
        state: &mut State,
        heads: &mut Heads,
        most: usize,
    ) -> Result<(), Stamp> {
        let last = driver.stamps[driver.stamps.len() - 1];
        let Some(prepared) = self.prepare(invocation, driver, state) else { return Ok(()) };
        if prepared.run(invocation, &mut driver, state, heads, most).is_ok() && driver.rows.is_empty() {
            return Ok(());
        }
        Err(driver.stamps.first().copied().unwrap_or(last))
    }
}

impl Prepared {
    /// Takes rows off the driver until there are `enough` heads, and checks that their table has room for those.
    #[inline]
    fn run(
        &mut self,
        invocation: &Invocation<'_>,
        driver: &mut Driver<'_>,
        state: &mut State,
        heads: &mut Heads,
        enough: usize,
    ) -> Result<(), Cause> {
        let mut join = Join {
            plan: &self.plan,
            tables: &state.tables,
            interner: &mut state.interner,
            time: &state.time,
            pass: invocation.pass,
            heads,
            fault: None,
            unchecked_work: 0,
            probes: &mut state.probes,
            budget: state.meter.budget(),
        };
        join.run(driver, &mut self.batch_size, enough)?;
        if !heads.premises.is_empty() {
            for (at, &(table, _)) in self.plan.premises.iter().enumerate().filter(|_| !invocation.pass.removes()) {
                let ids = heads.premises[at..].iter().step_by(self.plan.premises.len());
                state.tables[table.index()].mark_premises(ids.map(|id| id.tick() as RowId));
            }
            heads.premises.clear();
        }
        let growth = state.tables[invocation.table.index()].growth(heads.len());
        Ok(state.check_room_for(heads.len(), growth + 3 * heads.bytes())?)
    }
}
