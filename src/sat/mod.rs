//! An incremental SAT solver that respects the limits, and also propagates sums and unfounded sets.
//!
//! The search is batsat's conflict-driven clause learning. Only this module knows that. What would take too many
//! clauses is left to *propagators*, which batsat calls through `theory`: `weights` for weight constraints, and
//! `unfounded` for positive loops.

mod sum;
#[cfg(test)]
mod tests;
mod theory;
mod unfounded;
mod weights;

use std::ops::Not;

use batsat::{SolverInterface, lbool};
pub use sum::SumId;
use theory::Propagators;
pub use unfounded::Support;

use crate::budget::{Budget, LimitExceeded, Meter};

/// As many conflicts as a search needs.
pub const NO_LIMIT: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lit(batsat::Lit);

impl Not for Lit {
    type Output = Lit;

    fn not(self) -> Lit {
        Lit(!self.0)
    }
}

impl Lit {
    /// The literal if `sign` is true, else its negation.
    pub fn signed(self, sign: bool) -> Lit {
        if sign { self } else { !self }
    }

    /// Its position in a list of all literals.
    fn index(self) -> usize {
        self.0.idx() as usize
    }

    fn variable(self) -> usize {
        self.0.var().idx() as usize
    }
}

/// The outcome of a search that may give up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Satisfiable,
    Unsatisfiable,
    OutOfConflicts,
}

/// Tells batsat when to stop.
struct Limits {
    budget: Budget,
    /// How many conflicts all searches so far have met, and at which number this one gives up.
    conflicts: u64,
    max_conflicts: u64,
}

impl batsat::Callbacks for Limits {
    fn on_new_clause(&mut self, _: &[batsat::Lit], kind: batsat::ClauseKind) {
        if !matches!(kind, batsat::ClauseKind::Axiom) {
            self.conflicts += 1;
        }
    }

    fn stop(&self) -> bool {
        self.conflicts >= self.max_conflicts || self.budget.check().is_err()
    }
}

pub struct Solver {
    inner: batsat::Solver<Limits>,
    propagators: Propagators,
    sums: sum::Sums,
    truth: Lit,
    buffer: Vec<batsat::Lit>,
    refuted: Vec<Lit>,
    meter: Meter,
    /// How many literals the clauses that were added have.
    literals: usize,
}

impl Solver {
    pub fn new(budget: &Budget) -> Solver {
        // batsat keeps learnt clauses in proportion to the given ones, which are few if propagators do the work.
        let options = batsat::SolverOpts { min_learnts_lim: 2000, ..batsat::SolverOpts::default() };
        let limits = Limits { budget: budget.clone(), conflicts: 0, max_conflicts: NO_LIMIT };
        let mut inner = batsat::Solver::new(options, limits);
        let truth = Lit(batsat::Lit::new(inner.new_var_default(), true));
        inner.add_clause_reuse(&mut vec![truth.0]);
        Solver {
            inner,
            propagators: Propagators::default(),
            sums: sum::Sums::default(),
            truth,
            buffer: Vec::new(),
            refuted: Vec::new(),
            meter: budget.meter(),
            literals: 0,
        }
    }

    pub fn budget(&self) -> &Budget {
        self.meter.budget()
    }

    /// Checks the limits, counting the variables, clauses and sums so far.
    pub fn check_limits(&mut self) -> Result<(), LimitExceeded> {
        self.meter.set(192 * self.variables() + 24 * self.literals + 96 * self.sums.terms);
        self.budget().check()
    }

    pub fn constant(&self, value: bool) -> Lit {
        self.truth.signed(value)
    }

    /// A new variable, which the solver tries false first.
    pub fn fresh(&mut self) -> Lit {
        Lit(batsat::Lit::new(self.inner.new_var_default(), true))
    }

    /// A new variable that the solver never guesses. It costs nothing once it is out of use.
    pub fn fresh_implied(&mut self) -> Lit {
        Lit(batsat::Lit::new(self.inner.new_var(lbool::UNDEF, false), true))
    }

    pub fn variables(&self) -> usize {
        self.inner.num_vars() as usize
    }

    /// How many conflicts all searches so far have met. One without a model has met at least one.
    pub fn conflicts(&self) -> u64 {
        self.inner.cb().conflicts
    }

    /// The value that a literal is known to have in all models.
    pub fn fixed(&self, lit: Lit) -> Option<bool> {
        let value = self.inner.value_lvl_0(lit.0);
        if value == lbool::UNDEF { None } else { Some(value == lbool::TRUE) }
    }

    pub fn add(&mut self, clause: impl IntoIterator<Item = Lit>) {
        self.buffer.clear();
        self.buffer.extend(clause.into_iter().map(|lit| lit.0));
        self.literals += self.buffer.len();
        self.inner.add_clause_reuse(&mut self.buffer);
    }

    /// A literal that is true exactly when all of `parts` are.
    pub fn and(&mut self, parts: impl IntoIterator<Item = Lit>) -> Lit {
        let parts: Vec<Lit> = parts.into_iter().filter(|&part| part != self.truth).collect();
        match parts[..] {
            [] => self.truth,
            [only] => only,
            _ if parts.contains(&!self.truth) => !self.truth,
            _ => {
                let all = self.fresh();
                for &part in &parts {
                    self.add([!all, part]);
                }
                self.add(parts.into_iter().map(Not::not).chain([all]));
                all
            }
        }
    }

    /// A literal that is true exactly when one of `parts` is.
    pub fn or(&mut self, parts: impl IntoIterator<Item = Lit>) -> Lit {
        !self.and(parts.into_iter().map(Not::not))
    }

    /// Demands that each of `atoms` that holds can be derived by `supports`, in place of what the last call demanded.
    pub fn require_founded(&mut self, atoms: &[Lit], supports: Vec<Support>) {
        if !atoms.is_empty() {
            self.prepare_conflicts();
        }
        self.propagators.unfounded = unfounded::Unfounded::new(atoms, supports);
    }

    /// Makes the two variables by which propagators report a conflict, before the first propagator needs them.
    fn prepare_conflicts(&mut self) {
        if self.propagators.contradiction.is_none() {
            let pair = [self.fresh_implied(), self.fresh_implied()];
            self.add(pair.map(Not::not));
            self.propagators.contradiction = Some(pair);
        }
    }

    /// Fixes all that follows without a decision. batsat has no call for that, but does it before it finds that an
    /// assumption is false.
    fn propagate(&mut self) {
        let conflicts = self.conflicts();
        self.inner.cb_mut().max_conflicts = NO_LIMIT;
        self.inner.solve_limited_th(&mut self.propagators, &[!self.truth.0]);
        self.inner.cb_mut().conflicts = conflicts;
    }

    /// Whether there is a model in which all `assumptions` hold.
    pub fn solve(&mut self, assumptions: &[Lit]) -> Result<bool, LimitExceeded> {
        Ok(self.solve_until(assumptions, NO_LIMIT)? == Verdict::Satisfiable)
    }

    /// Like [`Solver::solve`], but gives up when [`Solver::conflicts`] reaches `max_conflicts`.
    pub fn solve_until(&mut self, assumptions: &[Lit], max_conflicts: u64) -> Result<Verdict, LimitExceeded> {
        self.attach_sums()?;
        self.inner.cb_mut().max_conflicts = max_conflicts;
        self.buffer.clear();
        self.buffer.extend(assumptions.iter().map(|lit| lit.0));
        while self.conflicts() < max_conflicts {
            let result = self.inner.solve_limited_preserving_trail_th(&mut self.propagators, &self.buffer);
            self.refuted.clear();
            if result == lbool::FALSE {
                self.refuted.extend(assumptions.iter().filter(|lit| self.inner.raw_value_lit(lit.0) == lbool::FALSE));
            }
            self.inner.pop_model(&mut self.propagators);
            if result != lbool::UNDEF {
                return Ok(if result == lbool::TRUE { Verdict::Satisfiable } else { Verdict::Unsatisfiable });
            }
            self.check_limits()?;
        }
        Ok(Verdict::OutOfConflicts)
    }

    /// The value in the model that the last search found. A literal made since then has none.
    pub fn value(&self, lit: Lit) -> bool {
        self.inner.value_lit(lit.0) == lbool::TRUE
    }

    /// After a search found that there is no model: the assumptions that were found false, given those before the first
    /// of them.
    pub fn refuted(&self) -> &[Lit] {
        &self.refuted
    }

    /// After a search found that there is no model: assumptions that cannot hold together.
    pub fn core(&self) -> Vec<Lit> {
        self.inner.unsat_core().iter().map(|&negated| Lit(!negated)).collect()
    }
}
