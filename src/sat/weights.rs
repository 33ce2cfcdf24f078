//! Propagates weight constraints by counting, with reasons made on demand.
//!
//! A constraint has terms, each a literal with a positive weight, and bounds: "if this condition holds, the true terms
//! weigh at least so much". It keeps the weight that is still *possible*, which is that of the terms that are not
//! false. A condition whose bound is above that is false. The *slack* is what is possible beyond the highest bound
//! whose condition is true, and a term that outweighs the slack is true. All bounds on one sum share the counter, so
//! `N = #count { … }` takes linear space.

use super::Lit;
use super::theory::{self, Assignment, Conflict};

#[derive(Clone, Copy)]
pub struct Term {
    pub weight: i128,
    pub lit: Lit,
}

#[derive(Clone, Copy)]
pub struct Bound {
    pub at_least: i128,
    pub condition: Lit,
}

pub type ConstraintId = u32;

#[derive(Default)]
struct Constraint {
    /// The heaviest first.
    terms: Vec<Term>,
    /// The lowest first. Clauses say that each condition implies those before it.
    bounds: Vec<Bound>,
    total: i128,
    /// The false terms in the order of the trail. Only the first `state.falsified` count.
    falsified: Vec<u32>,
    state: State,
}

/// The part of a constraint that backtracking restores.
#[derive(Clone, Copy, Default)]
struct State {
    possible: i128,
    falsified: u32,
    /// So many bounds, from the lowest, can still be reached.
    reachable: u32,
    /// So many bounds, from the lowest, must be reached.
    required: u32,
    /// So many terms, from the heaviest, outweigh the slack and have a value.
    forced: u32,
}

#[derive(Clone, Copy)]
enum Event {
    TermIsFalse(u32),
    ConditionIsTrue(u32),
}

#[derive(Clone, Copy)]
struct Watch {
    constraint: ConstraintId,
    event: Event,
    /// The condition of the constraint's lowest bound.
    lowest_condition: Lit,
}

/// A bound could not be reached with the first so many false terms, and without `term` if there is one.
#[derive(Clone, Copy)]
pub struct Reason {
    constraint: ConstraintId,
    bound: u32,
    falsified: u32,
    term: Option<u32>,
}

#[derive(Default)]
pub struct Weights {
    constraints: Vec<Constraint>,
    unused_ids: Vec<ConstraintId>,
    /// The constraints that have not been propagated yet.
    new: Vec<ConstraintId>,
    /// By literal: what happens when it becomes true.
    watches: Vec<Vec<Watch>>,
    /// The states that were overwritten since the first decision.
    undo: Vec<(ConstraintId, State)>,
}

impl Weights {
    /// The terms and the bounds of a constraint.
    pub fn parts(&self, id: ConstraintId) -> (&[Term], &[Bound]) {
        let constraint = &self.constraints[id as usize];
        (&constraint.terms, &constraint.bounds)
    }

    /// Adds a constraint between searches. No term has a value yet. The first `required` conditions are true already.
    pub fn add(&mut self, terms: Vec<Term>, bounds: Vec<Bound>, required: usize) -> ConstraintId {
        let total = terms.iter().map(|term| term.weight).sum();
        debug_assert!(terms.is_sorted_by(|a, b| a.weight >= b.weight) && terms.iter().all(|term| term.weight > 0));
        debug_assert!(bounds.is_sorted_by_key(|bound| bound.at_least));
        debug_assert!(!bounds.is_empty() && bounds.iter().all(|bound| (1..=total).contains(&bound.at_least)));
        let state =
            State { possible: total, reachable: bounds.len() as u32, required: required as u32, ..State::default() };
        let constraint = Constraint { terms, bounds, total, falsified: Vec::new(), state };

        let id = self.unused_ids.pop().unwrap_or_else(|| {
            self.constraints.push(Constraint::default());
            self.constraints.len() as ConstraintId - 1
        });
        for (lit, event) in constraint.events() {
            if self.watches.len() <= lit.index() {
                self.watches.resize(lit.index() + 1, Vec::new());
            }
            self.watches[lit.index()].push(Watch {
                constraint: id,
                event,
                lowest_condition: constraint.bounds[0].condition,
            });
        }
        self.constraints[id as usize] = constraint;
        self.new.push(id);
        id
    }

    /// Removes a constraint between searches.
    pub fn remove(&mut self, id: ConstraintId) {
        let constraint = std::mem::take(&mut self.constraints[id as usize]);
        for (lit, _) in constraint.events() {
            self.watches[lit.index()].retain(|watch| watch.constraint != id);
        }
        self.unused_ids.push(id);
    }

    pub fn start_new_constraints(&mut self, assignment: &mut Assignment<'_, '_>) -> Result<(), Conflict> {
        while let Some(id) = self.new.pop() {
            // One that has been removed again has no bounds, and so does nothing.
            self.constraints[id as usize].propagate(id, assignment)?;
        }
        Ok(())
    }

    /// Takes in that `lit` has become true.
    #[inline]
    pub fn propagate(&mut self, lit: Lit, assignment: &mut Assignment<'_, '_>) -> Result<(), Conflict> {
        let Some(watches) = self.watches.get(lit.index()) else { return Ok(()) };
        for &Watch { constraint: id, event, lowest_condition } in watches {
            // With its lowest condition false, a constraint says nothing. That lasts at least as long as `lit` does.
            if assignment.is_false(lowest_condition) {
                continue;
            }
            let constraint = &mut self.constraints[id as usize];
            self.undo.push((id, constraint.state));
            let state = &mut constraint.state;
            match event {
                Event::TermIsFalse(term) => {
                    constraint.falsified.truncate(state.falsified as usize);
                    constraint.falsified.push(term);
                    state.falsified += 1;
                    state.possible -= constraint.terms[term as usize].weight;
                }
                Event::ConditionIsTrue(bound) => state.required = state.required.max(bound + 1),
            }
            constraint.propagate(id, assignment)?;
        }
        Ok(())
    }

    /// Makes the present states final.
    pub fn commit(&mut self) {
        self.undo.clear();
    }

    pub fn mark(&self) -> usize {
        self.undo.len()
    }

    pub fn backtrack(&mut self, mark: usize) {
        for (id, state) in self.undo.drain(mark..).rev() {
            self.constraints[id as usize].state = state;
        }
    }

    /// Visits true literals that imply the one with this reason.
    pub fn explain(&self, reason: Reason, visit: impl FnMut(Lit)) {
        self.constraints[reason.constraint as usize].explain(reason, visit);
    }
}

impl Constraint {
    fn events(&self) -> impl Iterator<Item = (Lit, Event)> {
        let terms = (0..).zip(&self.terms).map(|(at, term)| (!term.lit, Event::TermIsFalse(at)));
        let bounds = (0..).zip(&self.bounds).map(|(at, bound)| (bound.condition, Event::ConditionIsTrue(at)));
        terms.chain(bounds)
    }

    #[inline]
    fn propagate(&mut self, id: ConstraintId, assignment: &mut Assignment<'_, '_>) -> Result<(), Conflict> {
        let State { possible, falsified, .. } = self.state;
        while let Some(bound) = self.state.reachable.checked_sub(1)
            && self.bounds[bound as usize].at_least > possible
        {
            let condition = self.bounds[bound as usize].condition;
            let reason = Reason { constraint: id, bound, falsified, term: None };
            if assignment.is_true(condition) {
                let mut nogood = vec![condition];
                self.explain(reason, |lit| nogood.push(lit));
                return Err(assignment.conflict(&nogood));
            }
            if assignment.is_unassigned(condition) {
                assignment.imply(!condition, theory::Reason::Weights(reason));
            }
            self.state.reachable = bound;
        }

        let Some(bound) = self.state.required.checked_sub(1) else { return Ok(()) };
        let slack = possible - self.bounds[bound as usize].at_least;
        debug_assert!(slack >= 0, "a required bound that is out of reach is a conflict");
        while let Some(term) = self.terms.get(self.state.forced as usize)
            && term.weight > slack
        {
            // A false term has been counted already, or else gives a conflict when its turn on the trail comes.
            if assignment.is_unassigned(term.lit) {
                let reason = Reason { constraint: id, bound, falsified, term: Some(self.state.forced) };
                assignment.imply(term.lit, theory::Reason::Weights(reason));
            }
            self.state.forced += 1;
        }
        Ok(())
    }

    fn explain(&self, reason: Reason, mut visit: impl FnMut(Lit)) {
        let bound = self.bounds[reason.bound as usize];
        let falsified = self.falsified[..reason.falsified as usize].iter().map(|&term| self.terms[term as usize]);
        let mut lost: i128 = falsified.clone().map(|term| term.weight).sum();
        if let Some(term) = reason.term {
            lost += self.terms[term as usize].weight;
            visit(bound.condition);
        }
        // More may have been lost than it takes to miss the bound. The latest terms that fit into that excess are
        // left out, which gives a shorter clause and a longer backjump.
        let mut excess = lost - (self.total - bound.at_least + 1);
        debug_assert!(excess >= 0);
        for term in falsified.rev() {
            if term.weight <= excess {
                excess -= term.weight;
            } else {
                visit(!term.lit);
            }
        }
    }
}
