//! Goals: the form of a formula between the checked program and flat rules.
//!
//! Time is already data in a goal, but negation, disjunction and aggregates are still nested. A list of goals is a
//! conjunction. This module also has the binding analysis (sideways information passing) that says which variables a
//! conjunction gives values to, and in which order.

use std::sync::Arc;

use super::variables::{Vars, is_ready};
use crate::ir::moment::{Bound, Side};
use crate::ir::{Atom, Base, Before, Expr, Extreme, FOREVER, Literal, Moment, Var, Verdict};
use crate::value::{Aggregator, Comparison, Function, Value};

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
    /// The outer variables that some branch cannot bind by itself. Their values must be passed in.
    pub needs: Vars,
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub goals: Vec<Goal>,
    pub columns: Vec<Expr>,
}

/// What a nested goal says of the rows of its branches.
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
    /// The results are one of the least or greatest tuples.
    Top { count: u64, extreme: Extreme },
    /// The aggregate has no value, for want of tuples.
    NoAggregate(Aggregator),
    /// The solver tests the aggregate against the results.
    AggregateAtom { aggregator: Aggregator, comparisons: Vec<Comparison>, needs_a_tuple: bool },
    /// The sum of the first columns of all tuples that are possible passes the test.
    PossibleSum(Comparison, Value),
    /// The column is a tick, and there is a row for every tick between the bounds.
    Full { from: Vec<Moment>, to: Vec<Moment> },
    /// The columns are an interval, and the results are a maximal one that these cover.
    Coalesce,
    /// The column is a tick, and there is a row for every tick from `first` to the result. It uses no counting, so
    /// it may be part of a recursion.
    Consecutive { first: Var },
    /// The branch held at some tick of the past, or at every one.
    SoFar { quantifier: Quantifier, through: Through, saved_as: Option<Arc<Verdict>> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantifier {
    Some,
    Always,
}

/// The last tick that counts as the past.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Through {
    Now,
    PreviousTick,
}

/// How a tick variable may get its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Ticks {
    /// From an atom or an equation, like any other variable.
    Joined,
    /// Also by trying each tick between its bounds, which is the last resort.
    Enumerated,
}

/// A tick is at or after all of `from`, and at or before all of `to`.
#[derive(Default)]
pub struct TickBounds {
    pub from: Vec<Moment>,
    pub to: Vec<Moment>,
}

impl TickBounds {
    pub fn add(&mut self, bound: Bound) {
        match bound.side {
            Side::Lower => self.from.push(bound.moment),
            Side::Upper => self.to.push(bound.moment),
        }
    }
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

pub fn known_before(early: &Moment, late: &Moment) -> Goal {
    Goal::Known(Before(early.clone(), late.clone()))
}

pub fn same_tick(a: &Moment, b: &Moment) -> [Goal; 2] {
    [before(a, b), before(b, a)]
}

/// The empty disjunction.
pub fn never() -> Goal {
    Goal::Nested(Nested::new(Role::Exists, Vec::new(), Vec::new(), Vec::new()))
}

/// The moment as a value.
pub fn tick_expr(moment: &Moment) -> Expr {
    match moment.as_plain() {
        Some(variable) => Expr::Var(variable),
        None => Expr::Moment(moment.clone()),
    }
}

pub fn latest_of(moments: &[Moment]) -> Expr {
    let max = |left, right| Expr::Call(Function::Max, vec![left, right]);
    moments.iter().map(tick_expr).reduce(max).unwrap_or(Expr::int(-FOREVER))
}

pub fn earliest_of(moments: &[Moment]) -> Expr {
    let min = |left, right| Expr::Call(Function::Min, vec![left, right]);
    moments.iter().map(tick_expr).reduce(min).unwrap_or(Expr::int(FOREVER))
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
        match self {
            Goal::Nested(nested) => 1 + nested.goals().map(Goal::size).sum::<usize>(),
            Goal::Literal(_) | Goal::Known(_) => 1,
        }
    }

    /// The variables that it shares with the goals around it, with repeats.
    pub fn variables(&self) -> Vec<Var> {
        match self {
            Goal::Literal(literal) => literal.variables(),
            Goal::Known(_) => Vec::new(),
            Goal::Nested(nested) => nested.outer.iter().chain(&nested.results).copied().collect(),
        }
    }

    pub fn mentions(&self, variable: Var) -> bool {
        self.variables().contains(&variable)
    }

    /// Whether `test` accepts an atom in it, at any depth.
    pub fn has_atom(&self, test: &impl Fn(&Atom) -> bool) -> bool {
        match self {
            Goal::Literal(literal) => literal.atom().is_some_and(test),
            Goal::Known(_) => false,
            Goal::Nested(nested) => nested.goals().any(|inner| inner.has_atom(test)),
        }
    }

    /// Like `has_atom`, for the atoms under a negation, an aggregate or any other role than `Exists`.
    pub fn has_atom_under_operator(&self, test: &impl Fn(&Atom) -> bool) -> bool {
        match self {
            Goal::Nested(nested) if nested.role == Role::Exists => {
                nested.goals().any(|inner| inner.has_atom_under_operator(test))
            }
            Goal::Nested(_) => self.has_atom(test),
            Goal::Literal(_) | Goal::Known(_) => false,
        }
    }

    /// Whether the goal can be evaluated when `bound` have values; if so, all its variables have one afterwards.
    pub fn is_ready(&self, bound: &Vars, ticks: Ticks) -> bool {
        match self {
            Goal::Literal(literal) => is_ready(literal, bound),
            Goal::Known(_) => true,
            Goal::Nested(nested) => nested.is_ready(bound, ticks),
        }
    }

    /// The bound that the goal puts on `tick`, if that can be computed when `bound` have values.
    pub fn bound_on(&self, tick: Var, bound: &Vars) -> Option<Bound> {
        let solved = self.as_before()?.solved_for(Base::Var(tick))?;
        match solved.moment.variable() {
            Some(other) if !bound.contains(&other) => None,
            _ => Some(solved),
        }
    }
}

impl Branch {
    /// With repeats.
    pub fn variables(&self) -> impl Iterator<Item = Var> + '_ {
        self.goals.iter().flat_map(Goal::variables).chain(self.columns.iter().flat_map(Expr::variables))
    }
}

impl Nested {
    pub fn new(role: Role, branches: Vec<Branch>, outer: Vec<Var>, results: Vec<Var>) -> Nested {
        let mut needs = Vars::new();
        for branch in &branches {
            let bound = bindable(&branch.goals, Vars::new(), Ticks::Joined);
            needs.extend(outer.iter().filter(|variable| !bound.contains(variable)));
        }
        Nested { role, branches, outer, results, needs }
    }

    pub fn goals(&self) -> impl Iterator<Item = &Goal> {
        self.branches.iter().flat_map(|branch| &branch.goals)
    }

    fn is_ready(&self, bound: &Vars, ticks: Ticks) -> bool {
        if !self.role.binds() {
            return self.outer.iter().chain(&self.results).all(|variable| bound.contains(variable));
        }
        if self.needs.is_subset(bound) {
            return true;
        }
        if ticks == Ticks::Joined && self.needs.is_disjoint(bound) {
            return false;
        }
        // Some of what it needs is known, and the branches may be able to work out the rest from that.
        let given: Vars = self.outer.iter().copied().filter(|variable| bound.contains(variable)).collect();
        self.branches.iter().all(|branch| self.needs.is_subset(&bindable(&branch.goals, given.clone(), ticks)))
    }
}

/// The bounds that `goals` put on `tick` by means of what is `bound`.
pub fn tick_bounds(tick: Var, goals: &[Goal], bound: &Vars) -> TickBounds {
    let mut bounds = TickBounds::default();
    for goal in goals {
        if let Some(solved) = goal.bound_on(tick, bound) {
            bounds.add(solved);
        }
    }
    bounds
}

/// The tick variables that have no value yet, but a lower and an upper bound.
pub fn enumerable_ticks(goals: &[Goal], bound: &Vars) -> impl Iterator<Item = (Var, TickBounds)> {
    let compared: Vars = goals.iter().filter_map(Goal::as_before).flat_map(Before::variables).collect();
    let unbound = compared.into_iter().filter(|tick| !bound.contains(tick));
    unbound
        .map(|tick| (tick, tick_bounds(tick, goals, bound)))
        .filter(|(_, TickBounds { from, to })| !from.is_empty() && !to.is_empty())
}

/// The variables that `goals` give values to, starting from `bound`: a least fixpoint.
pub fn bindable(goals: &[Goal], mut bound: Vars, ticks: Ticks) -> Vars {
    let mut pending: Vec<&Goal> = goals.iter().collect();
    loop {
        let waiting = pending.len();
        for goal in std::mem::take(&mut pending) {
            if goal.is_ready(&bound, ticks) {
                bound.extend(goal.variables());
            } else {
                pending.push(goal);
            }
        }
        if pending.len() < waiting {
            continue;
        }
        let enumerated = if ticks == Ticks::Enumerated { enumerable_ticks(goals, &bound).next() } else { None };
        let Some((tick, _)) = enumerated else { return bound };
        bound.insert(tick);
    }
}
