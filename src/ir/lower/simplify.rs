//! Builds nested goals and simplifies conjunctions, above all by removing tick variables that no atom binds.
//!
//! If such a variable occurs only in comparisons, there is a value for it exactly when each of its lower bounds is at
//! or before each of its upper bounds (Fourier-Motzkin elimination). That is why `some` costs nothing per tick, however
//! deeply windows nest. A disjunction that hides such comparisons is multiplied out, towards disjunctive normal form.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::Lowering;
use super::goal::{Branch, Goal, Nested, Role, TickBounds, Ticks, before, bindable};
use super::variables::{Vars, count_occurrences};
use crate::ir::{Base, Before, Expr, Literal, Var};
use crate::value::Comparison;

/// How many alternatives a conjunction may be multiplied out to.
const MAX_ALTERNATIVES: usize = 32;
/// A conjunction with more goals at all depths is not multiplied out, since each level of nesting would do so again.
const MAX_COPIED_GOALS: usize = 400;
/// Past this many new comparisons, a tick variable is left in.
const MAX_COMPARISONS: usize = 400;

impl Lowering<'_> {
    /// The goal that `goals` hold for some values of the variables from `first_local` on.
    pub fn exists(&self, first_local: Var, goals: Vec<Goal>) -> Goal {
        self.any_of(first_local, vec![goals])
    }

    /// The negation of `exists`.
    pub fn not_exists(&self, first_local: Var, goals: Vec<Goal>) -> Goal {
        self.nest(Role::Absent, first_local, vec![goals.into()], Vec::new())
    }

    /// Like `exists`, for a disjunction.
    pub fn any_of(&self, first_local: Var, alternatives: Vec<Vec<Goal>>) -> Goal {
        self.nest(Role::Exists, first_local, alternatives.into_iter().map(Branch::from).collect(), Vec::new())
    }

    /// A nested goal over `branches`. It shares the variables before `first_local` with the goals around it.
    pub fn nest(&self, role: Role, first_local: Var, branches: Vec<Branch>, results: Vec<Var>) -> Goal {
        Goal::Nested(self.nest_sharing(role, |variable| variable < first_local, branches, results))
    }

    pub fn nest_sharing(
        &self,
        role: Role,
        is_outer: impl Fn(Var) -> bool,
        branches: Vec<Branch>,
        results: Vec<Var>,
    ) -> Nested {
        let mut simplified = Vec::new();
        for branch in branches {
            let mut keep: Vars = branch.variables().filter(|&variable| is_outer(variable)).collect();
            keep.extend(branch.columns.iter().flat_map(Expr::variables));
            for goals in self.simplify(branch.goals, &keep) {
                simplified.push(Branch { goals, columns: branch.columns.clone() });
            }
        }
        let outer: Vars =
            simplified.iter().flat_map(Branch::variables).filter(|&variable| is_outer(variable)).collect();
        Nested::new(role, simplified, outer.into_iter().collect(), results)
    }

    /// Conjunctions of which one holds exactly when `goals` do, for the same values of `keep`.
    pub fn simplify(&self, goals: Vec<Goal>, keep: &Vars) -> Vec<Vec<Goal>> {
        self.multiply_out(goals, keep, None)
    }

    /// Like `simplify`, but also takes `exposed` out of disjunctions unless something binds it.
    pub fn multiply_out(&self, goals: Vec<Goal>, keep: &Vars, exposed: Option<Var>) -> Vec<Vec<Goal>> {
        let mut given = keep.clone();
        if let Some(exposed) = exposed {
            given.remove(&exposed);
        }
        let mut pending = vec![goals];
        let mut finished = Vec::new();
        while let Some(goals) = pending.pop() {
            let Some(goals) = self.unnest(goals, keep) else { continue };
            let Some(mut goals) = self.eliminate_ticks(goals, keep) else { continue };
            let max_branches = MAX_ALTERNATIVES.saturating_sub(pending.len() + finished.len());
            let Some(at) = self.disjunction_to_split(&goals, &given, max_branches) else {
                finished.push(equate_ticks(goals));
                continue;
            };
            let Goal::Nested(disjunction) = goals.remove(at) else { unreachable!("a disjunction is nested") };
            for branch in disjunction.branches.into_iter().rev() {
                pending.push([goals.clone(), branch.goals].concat());
            }
        }
        finished
    }

    /// Whether a rule may be split into one for each way in which the goal holds. Where an open atom stands under a
    /// `not`, that would change the reduct.
    fn may_split(&self, nested: &Nested) -> bool {
        nested.role == Role::Exists
            && !nested.goals().any(|goal| goal.has_atom_under_operator(&|atom| self.is_open(atom.table)))
    }

    /// The position of a disjunction that would make a poor table: it only compares ticks, or needs a variable that
    /// nothing binds.
    fn disjunction_to_split(&self, goals: &[Goal], given: &Vars, max_branches: usize) -> Option<usize> {
        if goals.iter().map(Goal::size).sum::<usize>() > MAX_COPIED_GOALS {
            return None;
        }
        // This is costly, and most conjunctions never ask for it.
        let bound = std::cell::LazyCell::new(|| bindable(goals, given.clone(), Ticks::Joined));
        goals.iter().position(|goal| {
            let Goal::Nested(nested) = goal else { return false };
            if nested.branches.len() > max_branches || !self.may_split(nested) {
                return false;
            }
            nested.goals().all(|goal| goal.as_before().is_some()) || !nested.needs.is_subset(&bound)
        })
    }

    /// Settles nested goals that are plainly true or false, and inlines those that gain nothing from a table. `None` if
    /// the conjunction is false.
    fn unnest(&self, goals: Vec<Goal>, keep: &Vars) -> Option<Vec<Goal>> {
        let counts = count_occurrences(goals.iter().flat_map(Goal::variables));
        // The variables that only one goal has, and that are not wanted outside.
        let mut private: Vars = counts.keys().copied().filter(|own| counts[own] == 1 && !keep.contains(own)).collect();
        let mut flat = Vec::new();
        let mut pending: Vec<Goal> = goals.into_iter().rev().collect();
        while let Some(goal) = pending.pop() {
            let Goal::Nested(mut nested) = goal else {
                flat.push(goal);
                continue;
            };
            // Miniscoping: a private variable becomes local to its goal, where it may be eliminated.
            if self.may_split(&nested) && nested.outer.iter().any(|variable| private.contains(variable)) {
                let shared: Vars = nested.outer.iter().copied().filter(|own| !private.contains(own)).collect();
                nested =
                    self.nest_sharing(Role::Exists, |variable| shared.contains(&variable), nested.branches, Vec::new());
            }
            let has_true_branch =
                nested.branches.iter().any(|branch| branch.goals.iter().all(|goal| matches!(goal, Goal::Known(_))));
            match (&nested.role, &nested.branches[..]) {
                // False.
                (role, []) if role.binds() => return None,
                (Role::Absent | Role::Violated, _) if has_true_branch => return None,
                // True.
                (Role::Exists, _) if has_true_branch => {}
                (Role::Absent | Role::Violated | Role::NoAggregate(_), []) => {}
                (Role::Exists, [only])
                    if self.may_split(&nested) && (!nested.needs.is_empty() || self.is_one_event(only)) =>
                {
                    // Its variables may now occur in several goals.
                    let inner = nested.branches.remove(0).goals;
                    for variable in inner.iter().flat_map(Goal::variables) {
                        private.remove(&variable);
                    }
                    pending.extend(inner.into_iter().rev());
                }
                _ => flat.push(Goal::Nested(nested)),
            }
        }
        Some(flat)
    }

    /// At most one atom, of an event: it gets a view of its own anyway, which can then take in more comparisons.
    fn is_one_event(&self, branch: &Branch) -> bool {
        let reads_table = |goal: &&Goal| matches!(goal, Goal::Literal(Literal::Atom(_)) | Goal::Nested(_));
        match branch.goals.iter().filter(reads_table).collect::<Vec<_>>()[..] {
            [] => true,
            [only] => only.as_atom().is_some_and(|atom| self.is_event(atom.table)),
            _ => false,
        }
    }

    /// Fourier-Motzkin elimination of the ticks that are only compared, innermost first. `None` if the conjunction is
    /// false.
    fn eliminate_ticks(&self, goals: Vec<Goal>, keep: &Vars) -> Option<Vec<Goal>> {
        let mut goals = self.prune(goals)?;
        let mut compared = Vars::new();
        let mut needed = keep.clone();
        for goal in &goals {
            match goal.as_before() {
                Some(comparison) => compared.extend(comparison.variables()),
                None => needed.extend(goal.variables()),
            }
        }
        for &tick in compared.iter().rev().filter(|tick| !needed.contains(tick)) {
            let Some(TickBounds { from, to }) = all_bounds(tick, &goals) else { continue };
            if from.len() * to.len() > MAX_COMPARISONS {
                continue;
            }
            goals.retain(|goal| goal.as_before().is_none_or(|comparison| !comparison.mentions(Base::Var(tick))));
            for low in &from {
                goals.extend(to.iter().map(|high| before(low, high)));
            }
            goals = self.prune(goals)?;
        }
        Some(goals)
    }

    /// Drops the comparisons that are constant or subsumed by another; `None` if one cannot hold. The comparisons of
    /// ticks come last in the result.
    pub fn prune(&self, goals: Vec<Goal>) -> Option<Vec<Goal>> {
        // One comparison can follow from another only if they have the same bases, so they are grouped by those.
        let mut known: HashMap<(Base, Base), Vec<Before>> = HashMap::new();
        let given = goals.iter().filter_map(|goal| if let Goal::Known(fact) = goal { Some(fact) } else { None });
        for fact in given.chain(&self.timeline_facts) {
            known.entry(fact.bases()).or_default().push(fact.clone());
        }
        let is_known = |claim: &Before| {
            claim.is_valid() || known.get(&claim.bases()).into_iter().flatten().any(|fact| claim.follows_from(fact))
        };
        let mut kept = Vec::new();
        let mut comparisons: BTreeMap<(Base, Base), Vec<Before>> = BTreeMap::new();
        for goal in goals {
            match goal {
                Goal::Literal(Literal::Before(claim)) if is_known(&claim.negated()) => return None,
                Goal::Literal(Literal::Before(claim)) if is_known(&claim) => {}
                Goal::Literal(Literal::Before(claim)) => {
                    let alike = comparisons.entry(claim.bases()).or_default();
                    if !alike.iter().any(|other| claim.follows_from(other)) {
                        alike.retain(|other| !other.follows_from(&claim));
                        alike.push(claim);
                    }
                }
                Goal::Literal(Literal::Compare(Expr::Value(left), comparison, Expr::Value(right))) => {
                    if !comparison.holds(&left, &right) {
                        return None;
                    }
                }
                Goal::Literal(Literal::Test(Expr::Value(_))) => {}
                other => kept.push(other),
            }
        }
        kept.extend(comparisons.into_values().flatten().map(|claim| Literal::Before(claim).into()));
        Some(kept)
    }
}

/// Every comparison with `tick`, solved for it; `None` if one has the tick on both sides.
fn all_bounds(tick: Var, goals: &[Goal]) -> Option<TickBounds> {
    let mut bounds = TickBounds::default();
    for comparison in goals.iter().filter_map(Goal::as_before) {
        if comparison.mentions(Base::Var(tick)) {
            bounds.add(comparison.solved_for(Base::Var(tick))?);
        }
    }
    Some(bounds)
}

/// Turns `A <= B + c, B + c <= A` into an equation, which binds and can be joined on.
fn equate_ticks(mut goals: Vec<Goal>) -> Vec<Goal> {
    let mut at = 0;
    while at < goals.len() {
        if let Some(comparison) = goals[at].as_before()
            && let Some(equation) = as_equation(comparison)
            && let Some(offset) = goals[at + 1..].iter().position(|goal| is_converse(goal, comparison))
        {
            goals.remove(at + 1 + offset);
            goals[at] = equation.into();
        }
        at += 1;
    }
    goals
}

/// The equation between the sides of a comparison, solved for a variable. Comparisons with the evaluation tick stay as
/// they are, to become lifetimes.
fn as_equation(comparison: &Before) -> Option<Literal> {
    let Before(early, late) = comparison;
    if comparison.mentions(Base::Now) || !early.is_shifted() || !late.is_shifted() {
        return None;
    }
    let (side, other) = if early.variable().is_some() { (early, late) } else { (late, early) };
    let variable = Expr::Moment(side.variable()?.into());
    Some(Literal::Compare(variable, Comparison::Equal, Expr::Moment(other.plus(-side.shift))))
}

fn is_converse(goal: &Goal, Before(early, late): &Before) -> bool {
    let converse = Before(late.clone(), early.clone());
    goal.as_before().is_some_and(|other| other.follows_from(&converse) && converse.follows_from(other))
}
