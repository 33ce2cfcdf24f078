//! Connects the propagators to batsat, as a theory in the sense of DPLL(T).
//!
//! batsat calls the theory whenever the clauses imply nothing more, and before each decision. The propagators then
//! imply literals or report a conflict. They note only where a literal came from; its reason is worked out if conflict
//! analysis asks for it.
//!
//! batsat can be told of a conflict directly, but then it neither decays the activities of variables nor makes room for
//! more learnt clauses, which cripples a search whose conflicts mostly come from here. So a propagator instead implies
//! two literals that a clause forbids together, with the conflict as their reason. Analysis resolves both away, as long
//! as each conflict is reported at the decision level at which it arises.

use std::ops::Range;

use batsat::{TheoryArg, lbool};

use super::Lit;
use super::unfounded::Unfounded;
use super::weights::{self, Weights};

/// Says that a conflict has been reported, so that propagation has to stop.
pub struct Conflict;

/// Where an implied literal came from.
#[derive(Clone)]
pub enum Reason {
    Weights(weights::Reason),
    /// Positions in [`Unfounded::reasons`].
    Unfounded(Range<usize>),
    /// The last conflict.
    Conflict,
}

/// The partial assignment, as a propagator sees it.
pub struct Assignment<'a, 'b> {
    solver: &'a mut TheoryArg<'b>,
    reasons: &'a mut Vec<Reason>,
    nogood: &'a mut Vec<Lit>,
    contradiction: [Lit; 2],
}

impl Assignment<'_, '_> {
    #[inline]
    pub fn is_true(&self, lit: Lit) -> bool {
        self.solver.value(lit.0.var()) == lbool::new(lit.0.sign())
    }

    #[inline]
    pub fn is_false(&self, lit: Lit) -> bool {
        self.is_true(!lit)
    }

    #[inline]
    pub fn is_unassigned(&self, lit: Lit) -> bool {
        self.solver.value(lit.0.var()) == lbool::UNDEF
    }

    #[inline]
    pub fn imply(&mut self, lit: Lit, reason: Reason) {
        debug_assert!(self.is_unassigned(lit));
        if self.reasons.len() <= lit.variable() {
            self.reasons.resize(lit.variable() + 1, Reason::Conflict);
        }
        self.reasons[lit.variable()] = reason;
        self.solver.propagate(lit.0);
    }

    /// Reports that these true literals cannot all hold.
    pub fn conflict(&mut self, nogood: &[Lit]) -> Conflict {
        debug_assert!(nogood.iter().all(|&lit| self.is_true(lit)));
        self.nogood.clear();
        self.nogood.extend_from_slice(nogood);
        for lit in self.contradiction {
            assert!(self.is_unassigned(lit), "each conflict is reported at the level at which it arises");
            self.imply(lit, Reason::Conflict);
        }
        Conflict
    }
}

/// What to go back to when a decision is undone.
struct Level {
    seen: usize,
    weights: usize,
    unfounded: super::unfounded::Mark,
}

#[derive(Default)]
pub struct Propagators {
    pub weights: Weights,
    pub unfounded: Unfounded,
    /// Two literals that a clause forbids together. `None` until there is something to propagate.
    pub contradiction: Option<[Lit; 2]>,
    /// The true literals that made the last conflict.
    nogood: Vec<Lit>,
    /// How many literals of the trail the propagators have seen.
    seen: usize,
    levels: Vec<Level>,
    /// By variable.
    reasons: Vec<Reason>,
    explanation: Vec<batsat::Lit>,
}

impl Propagators {
    fn propagate(&mut self, solver: &mut TheoryArg<'_>) -> Result<(), Conflict> {
        let assigned = solver.model().len();
        let Some(contradiction) = self.contradiction else {
            self.seen = assigned;
            return Ok(());
        };
        let mut assignment = Assignment { solver, reasons: &mut self.reasons, nogood: &mut self.nogood, contradiction };
        self.weights.start_new_constraints(&mut assignment)?;
        while let Some(&lit) = assignment.solver.model().get(self.seen) {
            self.seen += 1;
            self.unfounded.note_true(Lit(lit));
            self.weights.propagate(Lit(lit), &mut assignment)?;
        }
        if self.levels.is_empty() {
            self.weights.commit();
        }
        // Looking for unfounded sets costs most, so it waits until nothing else follows.
        if self.seen == assigned {
            self.unfounded.propagate(&mut assignment)?;
        }
        Ok(())
    }
}

impl batsat::Theory for Propagators {
    fn partial_check(&mut self, solver: &mut TheoryArg<'_>) {
        // A conflict has been reported to the solver already.
        let _ = self.propagate(solver);
    }

    fn final_check(&mut self, solver: &mut TheoryArg<'_>) {
        debug_assert_eq!(self.seen, solver.model().len(), "the partial check has seen the whole model");
    }

    fn create_level(&mut self) {
        self.levels.push(Level { seen: self.seen, weights: self.weights.mark(), unfounded: self.unfounded.mark() });
    }

    fn pop_levels(&mut self, count: usize) {
        let kept = self.levels.len() - count;
        let level = &self.levels[kept];
        self.seen = level.seen;
        self.weights.backtrack(level.weights);
        self.unfounded.backtrack(level.unfounded);
        self.levels.truncate(kept);
    }

    fn n_levels(&self) -> usize {
        self.levels.len()
    }

    fn explain_propagation(&mut self, lit: batsat::Lit) -> &[batsat::Lit] {
        self.explanation.clear();
        match &self.reasons[Lit(lit).variable()] {
            Reason::Weights(reason) => self.weights.explain(*reason, |lit| self.explanation.push(lit.0)),
            Reason::Conflict => self.explanation.extend(self.nogood.iter().map(|lit| lit.0)),
            Reason::Unfounded(range) => {
                self.explanation.extend(self.unfounded.reasons[range.clone()].iter().map(|lit| lit.0));
            }
        }
        &self.explanation
    }
}
