//! Goals: the form of a formula between the checked program and flat rules.
//!
//! Time is already data in a goal, but negation, alternatives and aggregates are still nested. A list of goals is a
//! conjunction.

use std::collections::BTreeSet;

use crate::ir::{Atom, Base, Before, Expr, Literal, Moment, Var};
use crate::value::{Aggregator, Comparison};

pub type Vars = BTreeSet<Var>;

#[derive(Clone, Debug)]
pub enum Goal {
    Literal(Literal),
    /// True by virtue of an atom beside it. It only serves to drop comparisons that follow from it.
    Known(Before),
    Nested(Nested),
}

/// A goal that becomes a table of its own, with a rule for each branch. Its columns are `outer`, then the `columns` of
/// the branch.
#[derive(Clone, Debug)]
pub struct Nested {
    pub role: Role,
    pub branches: Vec<Branch>,
    /// The variables that it shares with the goals around it.
    pub outer: Vec<Var>,
    /// The variables for the columns that the role adds to `outer`.
    pub results: Vec<Var>,
    /// The outer variables that some branch cannot bind by itself.
    pub needs: Vars,
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub goals: Vec<Goal>,
    pub columns: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// Some branch holds.
    Exists,
    /// No branch holds.
    Absent,
    /// Like `Absent`, for the head of a rule that the solver must make true.
    Violated,
    /// The result is the aggregate of the tuples.
    Aggregate(Aggregator),
    /// The aggregate has no value, for want of tuples.
    NoAggregate(Aggregator),
    /// The solver tests the aggregate against the results.
    AggregateAtom { aggregator: Aggregator, comparisons: Vec<Comparison>, needs_a_tuple: bool },
    /// The column is a tick, and there is a row for every tick between the bounds.
    Full { from: Vec<Moment>, to: Vec<Moment> },
    /// The columns are an interval, and the results are a maximal one that these cover.
    Cover,
    /// The column is a tick, and there is a row for every tick from `first` to the result. It uses no counting, so
    /// it may be part of a recursion.
    Run { first: Var },
    /// The branch held at some tick so far, or at every one; with `delayed`, not counting this one.
    SoFar { every: bool, delayed: bool },
}

impl Role {
    /// Whether the goal gives values to its variables, rather than testing them.
    pub fn binds(&self) -> bool {
        !matches!(self, Role::Absent | Role::Violated | Role::NoAggregate(_) | Role::AggregateAtom { .. })
    }
}

impl From<Literal> for Goal {
    fn from(literal: Literal) -> Goal {
        Goal::Literal(literal)
    }
}

impl From<Atom> for Goal {
    fn from(atom: Atom) -> Goal {
        Literal::Atom(atom).into()
    }
}

impl From<Vec<Goal>> for Branch {
    fn from(goals: Vec<Goal>) -> Branch {
        Branch { goals, columns: Vec::new() }
    }
}

pub fn before(early: &Moment, late: &Moment) -> Goal {
    Literal::Before(Before(early.clone(), late.clone())).into()
}

pub fn same_tick(a: &Moment, b: &Moment) -> [Goal; 2] {
    [before(a, b), before(b, a)]
}

pub fn never() -> Goal {
    Goal::Nested(Nested::new(Role::Exists, Vec::new(), Vec::new(), Vec::new()))
}

impl Goal {
    pub fn as_before(&self) -> Option<&Before> {
        if let Goal::Literal(Literal::Before(before)) = self { Some(before) } else { None }
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        if let Goal::Literal(literal) = self { literal.as_atom() } else { None }
    }

    /// How many goals it is, at all depths.
    pub fn size(&self) -> usize {
        1 + if let Goal::Nested(nested) = self { nested.goals().map(Goal::size).sum() } else { 0 }
    }

    /// With repeats.
    pub fn variables(&self) -> Vec<Var> {
        match self {
            Goal::Literal(literal) => literal.variables(),
            Goal::Known(_) => Vec::new(),
            Goal::Nested(nested) => nested.outer.iter().chain(&nested.results).copied().collect(),
        }
    }

    /// Whether `test` accepts an atom in it, given whether anything but `Exists` stands above that atom.
    pub fn has_atom(&self, test: &impl Fn(&Atom, bool) -> bool) -> bool {
        fn search(goal: &Goal, indirect: bool, test: &impl Fn(&Atom, bool) -> bool) -> bool {
            match goal {
                Goal::Literal(literal) => literal.atom().is_some_and(|atom| test(atom, indirect)),
                Goal::Known(_) => false,
                Goal::Nested(nested) => {
                    nested.goals().any(|inner| search(inner, indirect || nested.role != Role::Exists, test))
                }
            }
        }
        search(self, false, test)
    }

    /// Whether the goal can be judged when `bound` have values; if so, they all have afterwards.
    pub fn is_ready(&self, bound: &Vars, walking: bool) -> bool {
        match self {
            Goal::Literal(literal) => is_ready(literal, bound),
            Goal::Known(_) => true,
            Goal::Nested(nested) if !nested.role.binds() => {
                self.variables().iter().all(|variable| bound.contains(variable))
            }
            Goal::Nested(nested) if nested.needs.is_subset(bound) => true,
            Goal::Nested(nested) if !walking && nested.needs.is_disjoint(bound) => false,
            Goal::Nested(nested) => nested.branches.iter().all(|branch| {
                let given = nested.outer.iter().copied().filter(|variable| bound.contains(variable)).collect();
                nested.needs.is_subset(&bindable(&branch.goals, given, walking))
            }),
        }
    }
}

impl Nested {
    pub fn new(role: Role, branches: Vec<Branch>, outer: Vec<Var>, results: Vec<Var>) -> Nested {
        let mut needs = Vars::new();
        for branch in &branches {
            let bound = bindable(&branch.goals, Vars::new(), false);
            needs.extend(outer.iter().filter(|variable| !bound.contains(variable)));
        }
        Nested { role, branches, outer, results, needs }
    }

    pub fn goals(&self) -> impl Iterator<Item = &Goal> {
        self.branches.iter().flat_map(|branch| &branch.goals)
    }
}

pub fn is_ready(literal: &Literal, bound: &Vars) -> bool {
    let is_known = |expr: &Expr| expr.variables().iter().all(|variable| bound.contains(variable));
    match literal {
        Literal::Atom(_) => true,
        Literal::Compare(left, Comparison::Equal, right) => {
            (is_known(left) && (right.is_pattern() || is_known(right))) || (is_known(right) && left.is_pattern())
        }
        Literal::Within(_, low, high) => is_known(low) && is_known(high),
        _ => literal.variables().iter().all(|variable| bound.contains(variable)),
    }
}

/// The lower and the upper bounds that `goals` put on the tick `variable` by means of what is `bound`.
pub fn tick_bounds<'a>(variable: Var, goals: impl IntoIterator<Item = &'a Goal>, bound: &Vars) -> [Vec<Moment>; 2] {
    let mut bounds = [Vec::new(), Vec::new()];
    for (is_lower, moment) in goals.into_iter().filter_map(|goal| goal.as_before()?.bound_on(Base::Var(variable))) {
        if moment.variable().is_none_or(|other| bound.contains(&other)) {
            bounds[usize::from(!is_lower)].push(moment);
        }
    }
    bounds
}

/// A tick variable without a value that can be given each value between two bounds.
pub fn walkable<'a>(goals: impl IntoIterator<Item = &'a Goal> + Copy, bound: &Vars) -> Option<Var> {
    let unbound: Vars = goals.into_iter().filter_map(Goal::as_before).flat_map(Before::variables).collect();
    unbound
        .difference(bound)
        .copied()
        .find(|&variable| tick_bounds(variable, goals, bound).iter().all(|side| !side.is_empty()))
}

/// The variables that `goals` give values to, starting from `bound`. With `walking`, a tick may also range between
/// its bounds.
pub fn bindable(goals: &[Goal], mut bound: Vars, walking: bool) -> Vars {
    let mut pending: Vec<&Goal> = goals.iter().collect();
    loop {
        let waiting = pending.len();
        pending.retain(|goal| {
            let is_ready = goal.is_ready(&bound, walking);
            bound.extend(goal.variables().into_iter().filter(|_| is_ready));
            !is_ready
        });
        if pending.len() == waiting {
            match walking.then(|| walkable(goals, &bound)).flatten() {
                Some(variable) => drop(bound.insert(variable)),
                None => return bound,
            }
        }
    }
}
