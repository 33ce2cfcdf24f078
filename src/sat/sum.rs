//! Sums of weighted literals, and literals that compare them with numbers.
//!
//! A *threshold* is a literal that is true exactly when a sum is at least some number. That takes two weight
//! constraints: one for the true thresholds, and one over the negated terms for the false ones. They are made only
//! when the next search starts. By then the clauses have often fixed the thresholds, so that one constraint is not
//! needed and the other may be just a few clauses.

use std::collections::BTreeMap;

use batsat::SolverInterface;
use smallvec::SmallVec;

use super::weights::{Bound, ConstraintId, Term};
use super::{Lit, Solver};
use crate::budget::LimitExceeded;

/// "At most one" of so many literals is cheaper as a clause for each pair.
const MOST_PAIRWISE: usize = 6;
/// Clauses stay for good. So a bound that may be dropped again becomes clauses only with so few terms.
const FEW_TERMS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SumId(usize);

#[derive(Default)]
struct Sum {
    /// The heaviest first, with positive weights and each variable once.
    terms: Vec<Term>,
    /// The least and the greatest value of the sum.
    least: i128,
    greatest: i128,
    /// By how far their number is above `least`.
    thresholds: BTreeMap<i128, Lit>,
    constraints: SmallVec<[ConstraintId; 2]>,
    /// It has thresholds that its constraints lack.
    is_stale: bool,
}

#[derive(Default)]
pub struct Sums {
    all: Vec<Sum>,
    unused_ids: Vec<SumId>,
    stale: Vec<SumId>,
    /// How many terms they have together.
    pub terms: usize,
}

impl Solver {
    /// Rewrites a sum as a constant plus terms with positive weights, in which no variable is repeated or fixed.
    pub fn normalise(&self, weighted: impl IntoIterator<Item = (i128, Lit)>) -> (i128, Vec<(i128, Lit)>) {
        let mut constant = 0;
        let weighted = weighted.into_iter();
        let mut terms = Vec::with_capacity(weighted.size_hint().1.unwrap_or(0));
        for (weight, lit) in weighted {
            match self.fixed(lit) {
                Some(true) => constant += weight,
                Some(false) => {}
                None if lit.0.sign() => terms.push((weight, lit)),
                // w·¬x = w - w·x
                None => {
                    constant += weight;
                    terms.push((-weight, !lit));
                }
            }
        }
        terms.sort_unstable_by_key(|&(_, lit)| lit);
        let mut merged = Vec::with_capacity(terms.len());
        for same in terms.chunk_by(|a, b| a.1 == b.1) {
            let weight: i128 = same.iter().map(|&(weight, _)| weight).sum();
            if weight != 0 {
                constant += weight.min(0);
                merged.push((weight.abs(), same[0].1.signed(weight > 0)));
            }
        }
        (constant, merged)
    }

    /// The sum of the weights of the true literals.
    pub fn sum(&mut self, weighted: impl IntoIterator<Item = (i128, Lit)>) -> SumId {
        let (least, terms) = self.normalise(weighted);
        let mut terms: Vec<Term> = terms.into_iter().map(|(weight, lit)| Term { weight, lit }).collect();
        terms.sort_unstable_by_key(|term| (-term.weight, term.lit));
        let greatest = least + terms.iter().map(|term| term.weight).sum::<i128>();

        let sums = &mut self.sums;
        let id = sums.unused_ids.pop().unwrap_or_else(|| {
            sums.all.push(Sum::default());
            SumId(sums.all.len() - 1)
        });
        sums.terms += terms.len();
        sums.all[id.0] = Sum { terms, least, greatest, ..Sum::default() };
        id
    }

    /// A literal that is true exactly when the sum is at least `bound`.
    pub fn at_least(&mut self, id: SumId, bound: i128) -> Lit {
        let sum = &self.sums.all[id.0];
        if bound <= sum.least || bound > sum.greatest {
            return self.constant(bound <= sum.least);
        }
        if let [only] = sum.terms[..] {
            return only.lit;
        }
        let above_least = bound - sum.least;
        if let Some(&known) = sum.thresholds.get(&above_least) {
            return known;
        }
        let lower = sum.thresholds.range(..above_least).next_back().map(|(_, &lit)| lit);
        let higher = sum.thresholds.range(above_least..).next().map(|(_, &lit)| lit);
        let threshold = self.fresh_implied();
        if let Some(lower) = lower {
            self.add([!threshold, lower]);
        }
        if let Some(higher) = higher {
            self.add([!higher, threshold]);
        }
        let sum = &mut self.sums.all[id.0];
        sum.thresholds.insert(above_least, threshold);
        if !sum.is_stale {
            sum.is_stale = true;
            self.sums.stale.push(id);
        }
        threshold
    }

    /// Stops propagating a sum, whose thresholds must not be used again. What was learnt from it stays true, since
    /// it only defined new variables.
    pub fn drop_sum(&mut self, id: SumId) {
        let sum = std::mem::take(&mut self.sums.all[id.0]);
        for constraint in sum.constraints {
            self.propagators.weights.remove(constraint);
        }
        self.sums.terms -= sum.terms.len();
        self.sums.unused_ids.push(id);
    }

    /// Makes the constraints of the sums that have got new thresholds.
    pub(super) fn attach_sums(&mut self) -> Result<(), LimitExceeded> {
        if self.sums.stale.is_empty() {
            return Ok(());
        }
        self.propagate();
        for at in 0..self.sums.stale.len() {
            self.check_limits()?;
            self.attach(self.sums.stale[at]);
        }
        // The constraints may fix literals in each other, and so get smaller.
        let fixed_before = self.inner.proved_at_lvl_0().len();
        self.propagate();
        let attached = std::mem::take(&mut self.sums.stale);
        if self.inner.proved_at_lvl_0().len() > fixed_before {
            for id in attached {
                self.simplify_constraints(id);
            }
        }
        Ok(())
    }

    fn attach(&mut self, id: SumId) {
        let sum = &mut self.sums.all[id.0];
        // It may have been dropped since it was listed.
        if !sum.is_stale {
            return;
        }
        sum.is_stale = false;
        for old in sum.constraints.drain(..) {
            self.propagators.weights.remove(old);
        }
        let bounds: Vec<Bound> =
            sum.thresholds.iter().map(|(&at_least, &condition)| Bound { at_least, condition }).collect();
        // The true terms weigh less than k if the false ones weigh at least total - k + 1.
        let total = sum.greatest - sum.least;
        let negated_terms = sum.terms.iter().map(|term| Term { lit: !term.lit, ..*term }).collect();
        let negate = |bound: &Bound| Bound { at_least: total - bound.at_least + 1, condition: !bound.condition };
        let negated_bounds = bounds.iter().rev().map(negate).collect();
        let terms = sum.terms.clone();
        self.add_constraint(id, terms, bounds);
        self.add_constraint(id, negated_terms, negated_bounds);
    }

    fn simplify_constraints(&mut self, id: SumId) {
        for constraint in std::mem::take(&mut self.sums.all[id.0].constraints) {
            let (terms, bounds) = self.propagators.weights.parts(constraint);
            if terms.iter().all(|term| self.fixed(term.lit).is_none()) {
                self.sums.all[id.0].constraints.push(constraint);
                continue;
            }
            let (terms, bounds) = (terms.to_vec(), bounds.to_vec());
            self.propagators.weights.remove(constraint);
            self.add_constraint(id, terms, bounds);
        }
    }

    /// Simplifies a weight constraint by the fixed literals, and adds what is left of it.
    fn add_constraint(&mut self, id: SumId, mut terms: Vec<Term>, bounds: Vec<Bound>) {
        let certain: i128 =
            terms.iter().filter(|term| self.fixed(term.lit) == Some(true)).map(|term| term.weight).sum();
        terms.retain(|term| self.fixed(term.lit).is_none());
        let total: i128 = terms.iter().map(|term| term.weight).sum();

        let mut open = Vec::new();
        for Bound { at_least, condition } in bounds {
            let at_least = at_least - certain;
            if at_least > total {
                self.add([!condition]);
            } else if at_least > 0 && self.fixed(condition) != Some(false) {
                open.push(Bound { at_least, condition });
            }
        }
        // A bound that always applies makes the lower ones redundant.
        let required = open.iter().rposition(|bound| self.fixed(bound.condition) == Some(true));
        open.drain(..required.unwrap_or(0));
        let may_be_clauses = required.is_some() || terms.len() <= FEW_TERMS;
        match open[..] {
            [] => {}
            [only] if may_be_clauses && self.add_as_clauses(&terms, total, only) => {}
            _ => {
                self.prepare_conflicts();
                let constraint = self.propagators.weights.add(terms, open, usize::from(required.is_some()));
                self.sums.all[id.0].constraints.push(constraint);
            }
        }
    }

    /// Adds the clauses for a bound that asks for one term, for all, or for all but one of a few. Returns false if
    /// it is of another kind.
    fn add_as_clauses(&mut self, terms: &[Term], total: i128, Bound { at_least, condition }: Bound) -> bool {
        let (heaviest, lightest) = (terms[0].weight, terms[terms.len() - 1].weight);
        let slack = total - at_least;
        if at_least <= lightest {
            self.add(terms.iter().map(|term| term.lit).chain([!condition]));
        } else if slack < lightest {
            for term in terms {
                self.add([!condition, term.lit]);
            }
        } else if terms.len() <= MOST_PAIRWISE && (heaviest..2 * lightest).contains(&slack) {
            for (at, first) in terms.iter().enumerate() {
                for second in &terms[at + 1..] {
                    self.add([!condition, first.lit, second.lit]);
                }
            }
        } else {
            return false;
        }
        true
    }
}
