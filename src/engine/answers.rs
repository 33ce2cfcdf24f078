//! Whole answers, as values: the chosen one, the others, and why there is none.

use std::time::Duration;

use super::{Activity, Cause, Engine, Error};
use crate::budget::LimitExceeded;
use crate::diagnostic::Place;
use crate::ir::{Definition, Expr, RelationId, TableId, Witness};
use crate::solve::{self, AtomId, Cost, Effort, Origin, Solver};
use crate::store::Word;
use crate::value::{Tick, Value};

/// A fact, with the tick at which it holds unless it is background.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Found {
    pub relation: RelationId,
    pub tick: Option<Tick>,
    pub values: Vec<Value>,
}

/// Which derived facts are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ticks {
    /// Those at the evaluation tick.
    Current,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consequences {
    /// What holds in every answer.
    Cautious,
    /// What holds in some answer.
    Brave,
}

/// An instance of a rule that, with the others listed, leaves no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub rule: Place,
    pub facts: Vec<Found>,
}

/// How many violated constraints are listed.
const MOST_CONFLICTS: usize = 20;

impl Engine {
    /// Lets the solver take in the changes to its instances and choose an answer.
    pub(super) fn solve(&mut self, unsolved: TableId) -> Result<(), Error> {
        let (Some(solver), Definition::Unsolved(violated)) = (&mut self.solver, &self.program[unsolved].definition)
        else {
            return Ok(());
        };
        let state = &mut self.state;
        solver.take_changes(&self.program, &state.tables, &mut state.interner);
        if !state.tables[violated.index()].is_empty() {
            return Ok(());
        }
        let mut changed = Vec::new();
        let outcome = solver.choose(|table, row, holds| {
            if holds {
                state.tables[table.index()].insert(row);
            } else {
                state.tables[table.index()].remove(row)
            }
            changed.push(table);
        });
        let is_solved = outcome.map_err(|exceeded| self.solver_error(exceeded))?;
        let table = &mut self.state.tables[unsolved.index()];
        if is_solved {
            table.remove(&[])
        } else {
            table.insert(&[]);
        }
        for table in changed {
            self.wake(table);
        }
        Ok(())
    }

    fn solver_error(&self, exceeded: LimitExceeded) -> Error {
        Error { cause: Cause::Limit(exceeded), tick: self.reached, activity: Activity::Searching }
    }

    /// What all searches so far have cost; `None` for a program that needs none.
    pub fn search_effort(&self) -> Option<Effort> {
        self.solver.as_ref().map(|solver| solver.effort())
    }

    /// `None` without an answer, or without weak constraints.
    pub fn answer_cost(&self) -> Option<Vec<Cost>> {
        if !self.has_answer() {
            return None;
        }
        solve::answer_cost(&self.program, self.solver.as_deref(), &self.state.tables, &self.state.interner)
    }

    pub fn accept_best_so_far(&mut self, overtime: Duration) {
        if let Some(solver) = &mut self.solver {
            solver.accept_best_so_far(overtime);
        }
    }

    pub fn is_cut_short(&self) -> bool {
        self.solver.as_ref().is_some_and(|solver| solver.is_cut_short())
    }

    fn solver_for_this_tick(&mut self, explores: bool) -> Solver {
        Solver::for_one_tick(&self.program, explores, &self.state.tables, &mut self.state.interner, self.meter.budget())
    }

    fn count_effort(&mut self, other: &Solver) {
        if let Some(solver) = &mut self.solver {
            solver.add_effort(other.effort());
        }
    }

    /// `row` is from the relation's content, and so has its tick last if the relation is placed.
    fn found(&self, relation: RelationId, row: &[Word], has_tick: bool) -> Found {
        let (row, tick) = row.split_at(row.len() - usize::from(has_tick));
        let tick = tick.first().map_or(self.reached, |tick| tick.tick());
        Found {
            relation,
            tick: (!self.program.relations[relation.index()].is_background).then_some(tick),
            values: self.interner().values(row),
        }
    }

    fn shown_facts(&self, relation: RelationId, ticks: Ticks) -> Vec<Found> {
        let tables = &self.program.relations[relation.index()];
        match tables.content.filter(|_| tables.placed && ticks == Ticks::All && self.has_answer()) {
            Some(content) => {
                self.state.tables[content.index()].iter().map(|row| self.found(relation, row, true)).collect()
            }
            None => self.facts(relation).map(|row| self.found(relation, row, false)).collect(),
        }
    }

    /// The shown facts of the chosen answer, at the last tick that was evaluated or jumped over.
    pub fn answer(&self, ticks: Ticks) -> Vec<Found> {
        self.program.shown.iter().flat_map(|&relation| self.shown_facts(relation, ticks)).collect()
    }

    /// A solver of its own for listing answers, which leaves the choices of the run undisturbed. With it come the
    /// shown facts that all answers have, and the others with their atoms.
    fn explorer(&mut self, ticks: Ticks) -> (Solver, Vec<Found>, Vec<(Found, AtomId)>) {
        let solver = self.solver_for_this_tick(true);
        let (mut fixed, mut open) = (Vec::new(), Vec::new());
        for &relation in self.program.shown.iter() {
            let tables = &self.program.relations[relation.index()];
            let Some(possible) = tables.possible else {
                fixed.extend(self.shown_facts(relation, ticks));
                continue;
            };
            for row in self.state.tables[possible.index()].iter() {
                let found = self.found(relation, row, tables.placed);
                if ticks == Ticks::All || found.tick == Some(self.reached) {
                    open.extend(solver.find(possible, row).map(|atom| (found, atom)));
                }
            }
        }
        (solver, fixed, open)
    }

    /// Visits the answers that differ in what they show, the chosen one first, until `visit` returns false.
    pub fn answers(&mut self, ticks: Ticks, mut visit: impl FnMut(Vec<Found>) -> bool) -> Result<(), Error> {
        if !self.has_answer() || !visit(self.answer(ticks)) || self.solver.is_none() {
            return Ok(());
        }
        let (mut solver, fixed, open) = self.explorer(ticks);
        let chosen: hashbrown::HashSet<Found> = self.answer(ticks).into_iter().collect();
        let mut last: Vec<(AtomId, bool)> = open.iter().map(|(found, atom)| (*atom, chosen.contains(found))).collect();
        while solver.differ_from(&last).map_err(|exceeded| self.solver_error(exceeded))? {
            for (atom, holds) in &mut last {
                *holds = solver.holds(*atom);
            }
            let facts = open.iter().filter(|(_, atom)| solver.holds(*atom)).map(|(found, _)| found);
            if !visit(fixed.iter().chain(facts).cloned().collect()) {
                break;
            }
        }
        self.count_effort(&solver);
        Ok(())
    }

    /// The shown facts that hold in every answer (`cautious`), or in some.
    pub fn consequences(&mut self, ticks: Ticks, kind: Consequences) -> Result<Vec<Found>, Error> {
        let cautious = kind == Consequences::Cautious;
        let chosen = self.answer(ticks);
        if !self.has_answer() || self.solver.is_none() {
            return Ok(chosen);
        }
        let (mut solver, mut facts, open) = self.explorer(ticks);
        let chosen: hashbrown::HashSet<Found> = chosen.into_iter().collect();
        // The facts that every answer so far has, if cautious, or lacks. Each further answer must differ in one.
        let mut agreed: Vec<(AtomId, bool)> = open
            .iter()
            .filter(|(found, _)| chosen.contains(found) == cautious)
            .map(|(_, atom)| (*atom, cautious))
            .collect();
        while solver.differ_from(&agreed).map_err(|exceeded| self.solver_error(exceeded))? {
            agreed.retain(|&(atom, holds)| solver.holds(atom) == holds);
        }
        self.count_effort(&solver);
        let agreed: hashbrown::HashSet<AtomId> = agreed.into_iter().map(|(atom, _)| atom).collect();
        facts.extend(open.into_iter().filter(|(_, atom)| agreed.contains(atom) == cautious).map(|(found, _)| found));
        Ok(facts)
    }

    fn witnessed(&self, witness: &Witness, instance: &[Word]) -> Conflict {
        let value = |expr: &Expr| match expr {
            Expr::Var(column) => self.interner().value(instance[column.index()]).into_owned(),
            Expr::Value(value) => value.clone(),
            _ => Value::Null,
        };
        let found = |(relation, arguments): &(RelationId, Vec<Expr>)| Found {
            relation: *relation,
            tick: None,
            values: arguments.iter().map(value).collect(),
        };
        Conflict { rule: witness.place, facts: witness.atoms.iter().map(found).collect() }
    }

    /// At a tick without an answer: rule instances that cannot all be satisfied. It is empty if the cause is not a
    /// constraint but a cycle through `not`, or if finding out takes too many conflicts or passes a limit.
    pub fn unsatisfiable_core(&mut self) -> Vec<Conflict> {
        let violations = self
            .program
            .violations
            .iter()
            .flat_map(|(table, witness)| self.state.tables[table.index()].iter().map(move |row| (witness, row)));
        let violated: Vec<Conflict> =
            violations.take(MOST_CONFLICTS).map(|(witness, row)| self.witnessed(witness, row)).collect();
        if !violated.is_empty() || self.has_answer() {
            return violated;
        }
        let mut solver = self.solver_for_this_tick(false);
        let core = solver.unsatisfiable_core().unwrap_or_default();
        self.count_effort(&solver);
        let instance = |Origin { rule, row }| {
            let rule = &self.program.ground[rule];
            self.witnessed(&rule.witness, self.state.tables[rule.instances.index()].row(row))
        };
        core.into_iter().map(instance).collect()
    }
}
