//! Simplifies a conjunction of goals, above all by removing tick variables that no atom binds.
//!
//! If such a variable occurs only in comparisons, there is a value for it exactly when each of its lower bounds is at
//! or before each of its upper bounds (Fourier-Motzkin elimination). That is why `some` costs nothing per tick, however
//! deeply windows nest.

use hashbrown::HashMap;

use super::Lowering;
use super::goal::{Branch, Goal, Nested, Role, Vars, bindable};
use crate::ir::{Base, Before, Expr, Literal, Moment, Var};
use crate::value::Comparison;

/// How many alternatives a conjunction may be multiplied out to.
const MAX_ALTERNATIVES: usize = 32;
/// A conjunction with more goals at all depths is not multiplied out, since each level of nesting would do so again.
const MAX_COPIED_GOALS: usize = 400;
/// Past this many new comparisons, a tick variable is left in.
const MAX_COMPARISONS: usize = 400;

impl Lowering<'_> {
    /// A nested goal over `branches`. It shares the variables before `mark` with the goals around it.
    pub fn nest(&self, role: Role, mark: Var, branches: Vec<Branch>, results: Vec<Var>) -> Goal {
        Goal::Nested(self.nest_sharing(role, |variable| variable < mark, branches, results))
    }

    fn nest_sharing(
        &self,
        role: Role,
        is_outer: impl Fn(Var) -> bool,
        branches: Vec<Branch>,
        results: Vec<Var>,
    ) -> Nested {
        let variables = |branch: &Branch| -> Vec<Var> {
            branch
                .goals
                .iter()
                .flat_map(Goal::variables)
                .chain(branch.columns.iter().flat_map(Expr::variables))
                .collect()
        };
        let mut simplified = Vec::new();
        for branch in branches {
            let mut keep: Vars = variables(&branch).into_iter().filter(|&variable| is_outer(variable)).collect();
            keep.extend(branch.columns.iter().flat_map(Expr::variables));
            let Branch { goals, columns } = branch;
            simplified.extend(
                self.simplify(goals, &keep).into_iter().map(|goals| Branch { goals, columns: columns.clone() }),
            );
        }
        let outer: Vars = simplified.iter().flat_map(variables).filter(|&variable| is_outer(variable)).collect();
        Nested::new(role, simplified, outer.into_iter().collect(), results)
    }

    /// Conjunctions of which one holds exactly when `goals` do, for the same values of `keep`.
    pub fn simplify(&self, goals: Vec<Goal>, keep: &Vars) -> Vec<Vec<Goal>> {
        self.multiply_out(goals, keep, None)
    }

    /// Like `simplify`, but also takes `exposed` out of alternatives unless something binds it.
    pub fn multiply_out(&self, goals: Vec<Goal>, keep: &Vars, exposed: Option<Var>) -> Vec<Vec<Goal>> {
        let (mut pending, mut finished) = (vec![goals], Vec::new());
        while let Some(goals) = pending.pop() {
            let Some(mut goals) = self.unnest(goals, keep).and_then(|goals| self.eliminate_ticks(goals, keep)) else {
                continue;
            };
            let room = MAX_ALTERNATIVES.saturating_sub(pending.len() + finished.len());
            match self.worth_splitting(&goals, keep, exposed, room).map(|at| goals.remove(at)) {
                Some(Goal::Nested(nested)) => {
                    pending
                        .extend(nested.branches.into_iter().rev().map(|branch| [goals.clone(), branch.goals].concat()));
                }
                _ => finished.push(equate_ticks(goals)),
            }
        }
        finished
    }

    /// Whether a rule may be split into one for each way in which the goal holds. Where a guessed atom stands under
    /// a `not`, that would change the reduct.
    fn may_split(&self, nested: &Nested) -> bool {
        let is_delicate = |goal: &Goal| goal.has_atom(&|atom, indirect| indirect && self.is_open(atom.table));
        nested.role == Role::Exists && !nested.goals().any(is_delicate)
    }

    fn worth_splitting(&self, goals: &[Goal], keep: &Vars, exposed: Option<Var>, room: usize) -> Option<usize> {
        if goals.iter().map(Goal::size).sum::<usize>() > MAX_COPIED_GOALS {
            return None;
        }
        let mut bound = None;
        goals.iter().position(|goal| {
            let Goal::Nested(nested) = goal else { return false };
            if nested.branches.len() > room || !self.may_split(nested) {
                return false;
            }
            let given = || keep.iter().copied().filter(|&variable| Some(variable) != exposed).collect();
            let bound: &Vars = bound.get_or_insert_with(|| bindable(goals, given(), false));
            nested.goals().all(|goal| goal.as_before().is_some()) || !nested.needs.is_subset(bound)
        })
    }

    /// Settles nested goals that are plainly true or false, and inlines those that gain nothing from a table.
    fn unnest(&self, mut goals: Vec<Goal>, keep: &Vars) -> Option<Vec<Goal>> {
        let mut mentions: HashMap<Var, usize> = HashMap::new();
        goals.iter().flat_map(Goal::variables).for_each(|variable| *mentions.entry(variable).or_default() += 1);
        let mut flat = Vec::new();
        goals.reverse();
        while let Some(goal) = goals.pop() {
            let Goal::Nested(mut nested) = goal else {
                flat.push(goal);
                continue;
            };
            let is_shared = |variable: Var| keep.contains(&variable) || mentions.get(&variable) != Some(&1);
            if self.may_split(&nested) && !nested.outer.iter().all(|&variable| is_shared(variable)) {
                let shared: Vars = nested.outer.iter().copied().filter(|&variable| is_shared(variable)).collect();
                nested =
                    self.nest_sharing(Role::Exists, |variable| shared.contains(&variable), nested.branches, Vec::new());
            }
            let is_true =
                nested.branches.iter().any(|branch| branch.goals.iter().all(|goal| matches!(goal, Goal::Known(_))));
            match (&nested.role, &nested.branches[..]) {
                (role, []) if role.binds() => return None,
                (Role::Absent | Role::Violated, _) if is_true => return None,
                (Role::Exists, _) if is_true => {}
                (Role::Absent | Role::Violated | Role::NoAggregate(_), []) => {}
                (Role::Exists, [only])
                    if self.may_split(&nested) && (!nested.needs.is_empty() || self.is_slight(only)) =>
                {
                    let inner = nested.branches.remove(0).goals;
                    inner
                        .iter()
                        .flat_map(Goal::variables)
                        .for_each(|variable| *mentions.entry(variable).or_default() += 2);
                    goals.extend(inner.into_iter().rev());
                }
                _ => flat.push(Goal::Nested(nested)),
            }
        }
        Some(flat)
    }

    /// At most one atom, of a stream: it gets a table of its own anyway, which can then take in more comparisons.
    fn is_slight(&self, branch: &Branch) -> bool {
        let mut tables = branch.goals.iter().filter(|goal| goal.as_atom().is_some() || matches!(goal, Goal::Nested(_)));
        tables.next().is_none_or(|first| first.as_atom().is_some_and(|atom| self.is_event(atom.table)))
            && tables.next().is_none()
    }

    fn eliminate_ticks(&self, mut goals: Vec<Goal>, keep: &Vars) -> Option<Vec<Goal>> {
        goals = self.prune(goals)?;
        let (compared, others): (Vec<&Goal>, Vec<&Goal>) = goals.iter().partition(|goal| goal.as_before().is_some());
        let needed: Vars = others.into_iter().flat_map(Goal::variables).chain(keep.iter().copied()).collect();
        let compared: Vars = compared.into_iter().flat_map(Goal::variables).collect();
        for &variable in compared.difference(&needed).collect::<Vec<_>>().into_iter().rev() {
            let base = Base::Var(variable);
            let comparisons = goals.iter().filter_map(Goal::as_before).filter(|before| before.mentions(base));
            let Some(bounds) = comparisons.map(|before| before.bound_on(base)).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let (lower, upper): (Vec<_>, Vec<_>) = bounds.into_iter().partition(|(is_lower, _)| *is_lower);
            if lower.len() * upper.len() > MAX_COMPARISONS {
                continue;
            }
            goals.retain(|goal| goal.as_before().is_none_or(|before| !before.mentions(base)));
            for (_, low) in &lower {
                goals.extend(upper.iter().map(|(_, high)| super::goal::before(low, high)));
            }
            goals = self.prune(goals)?;
        }
        Some(goals)
    }

    /// Drops the comparisons of ticks that follow from others; `None` if one cannot hold.
    pub fn prune(&self, goals: Vec<Goal>) -> Option<Vec<Goal>> {
        let mut known: HashMap<(Base, Base), Vec<Before>> = HashMap::new();
        let given = goals.iter().filter_map(|goal| if let Goal::Known(before) = goal { Some(before) } else { None });
        given
            .chain(&self.timeline_facts)
            .for_each(|before| known.entry(before.bases()).or_default().push(before.clone()));
        let is_known = |before: &Before| {
            before.0.never_after(&before.1)
                || known.get(&before.bases()).into_iter().flatten().any(|other| before.follows_from(other))
        };
        let (mut kept, mut comparisons) = (Vec::new(), std::collections::BTreeMap::<_, Vec<Before>>::new());
        for goal in goals {
            match goal {
                Goal::Literal(Literal::Before(before)) if is_known(&before.negated()) => return None,
                Goal::Literal(Literal::Before(before)) if is_known(&before) => {}
                Goal::Literal(Literal::Before(before)) => {
                    let alike = comparisons.entry(before.bases()).or_default();
                    if !alike.iter().any(|other| before.follows_from(other)) {
                        alike.retain(|other| !other.follows_from(&before));
                        alike.push(before);
                    }
                }
                Goal::Literal(Literal::Compare(Expr::Value(left), comparison, Expr::Value(right))) => {
                    comparison.holds(&left, &right).then_some(())?;
                }
                Goal::Literal(Literal::Test(Expr::Value(_))) => {}
                other => kept.push(other),
            }
        }
        kept.extend(comparisons.into_values().flatten().map(|before| Literal::Before(before).into()));
        Some(kept)
    }
}

/// Turns `A <= B + c, B + c <= A` into an equation, which binds and can be joined on.
fn equate_ticks(mut goals: Vec<Goal>) -> Vec<Goal> {
    let mut at = 0;
    while at < goals.len() {
        if let Some(Before(early, late)) = goals[at].as_before().filter(|before| !before.mentions(Base::Now)).cloned()
            && early.is_shifted()
            && late.is_shifted()
            && let Some((variable, value)) = solved(&early, &late).or_else(|| solved(&late, &early))
        {
            let converse = Before(late, early);
            let is_converse = |goal: &Goal| {
                goal.as_before().is_some_and(|other| other.follows_from(&converse) && converse.follows_from(other))
            };
            if let Some(other) = goals[at + 1..].iter().position(is_converse) {
                goals.remove(at + 1 + other);
                goals[at] =
                    Literal::Compare(Expr::Moment(variable.into()), Comparison::Equal, Expr::Moment(value)).into();
            }
        }
        at += 1;
    }
    goals
}

fn solved(side: &Moment, other: &Moment) -> Option<(Var, Moment)> {
    Some((side.variable()?, other.plus(-side.shift)))
}
