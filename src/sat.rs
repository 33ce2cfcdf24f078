//! An incremental SAT solver that respects the limits. Only this file knows which one it is.

use std::ops::Not;

use batsat::{SolverInterface, lbool};

use crate::budget::{Budget, LimitExceeded, Meter};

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
}

struct StopAtLimits(Budget);

impl batsat::Callbacks for StopAtLimits {
    fn stop(&self) -> bool {
        self.0.check().is_err()
    }
}

pub struct Solver {
    inner: batsat::Solver<StopAtLimits>,
    truth: Lit,
    buffer: Vec<batsat::Lit>,
    meter: Meter,
    /// How many literals the clauses that were added have.
    literals: usize,
}

impl Solver {
    pub fn new(budget: &Budget) -> Solver {
        let mut inner = batsat::Solver::new(batsat::SolverOpts::default(), StopAtLimits(budget.clone()));
        let truth = Lit(batsat::Lit::new(inner.new_var_default(), true));
        inner.add_clause_reuse(&mut vec![truth.0]);
        Solver { inner, truth, buffer: Vec::new(), meter: budget.meter(), literals: 0 }
    }

    pub fn budget(&self) -> &Budget {
        self.meter.budget()
    }

    /// Checks the limits, counting the variables and clauses so far.
    pub fn check_limits(&mut self) -> Result<(), LimitExceeded> {
        self.meter.set(128 * self.variables() + 24 * self.literals);
        self.budget().check()
    }

    pub fn constant(&self, value: bool) -> Lit {
        self.truth.signed(value)
    }

    /// A new variable, which the solver tries false first.
    pub fn fresh(&mut self) -> Lit {
        Lit(batsat::Lit::new(self.inner.new_var_default(), true))
    }

    pub fn variables(&self) -> usize {
        self.inner.num_vars() as usize
    }

    /// How many conflicts all searches so far have met.
    pub fn conflicts(&self) -> u64 {
        self.inner.num_conflicts()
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
                parts.iter().for_each(|&part| self.add([!all, part]));
                self.add(parts.into_iter().map(Not::not).chain([all]));
                all
            }
        }
    }

    /// A literal that is true exactly when one of `parts` is.
    pub fn or(&mut self, parts: impl IntoIterator<Item = Lit>) -> Lit {
        !self.and(parts.into_iter().map(Not::not))
    }

    /// Whether the clauses have a model in which all `assumptions` hold.
    pub fn solve(&mut self, assumptions: &[Lit]) -> Result<bool, LimitExceeded> {
        self.buffer.clear();
        self.buffer.extend(assumptions.iter().map(|lit| lit.0));
        loop {
            let result = self.inner.solve_limited(&self.buffer);
            if result != lbool::UNDEF {
                return Ok(result == lbool::TRUE);
            }
            self.check_limits()?;
        }
    }

    /// The value in the model that the last `solve` found. A literal made since then has none.
    pub fn value(&self, lit: Lit) -> bool {
        self.inner.value_lit(lit.0) == lbool::TRUE
    }

    /// After `solve` found no model: assumptions that cannot hold together.
    pub fn core(&self) -> Vec<Lit> {
        self.inner.unsat_core().iter().map(|&negated| Lit(!negated)).collect()
    }
}
