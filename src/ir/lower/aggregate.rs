//! Turns an aggregate into goals.
//!
//! The engine's operator gives a row only for a group that has tuples, so the empty group is a case of its own. An
//! aggregate over open atoms is left to the solver, as an aggregate atom. The engine then only lists the values that it
//! may give to a variable. If the aggregate is recursive, the engine also tests whether the tuples that are possible so
//! far can reach its bounds, so that grounding ends where the aggregate cannot hold.

use std::cmp::Ordering;

use super::frame::Frame;
use super::goal::{Branch, Goal, Role, never};
use super::variables::as_exprs;
use super::{Lowering, Mode};
use crate::ir::{Expr, Extreme, Literal, Var};
use crate::program::Aggregate;
use crate::value::{Aggregator, Comparison, Function, Value};

/// A comparison of the aggregate, on the left, with a bound.
struct Guard {
    comparison: Comparison,
    bound: Expr,
}

impl Guard {
    fn may_bind(&self) -> bool {
        self.comparison == Comparison::Equal && self.bound.as_var().is_some()
    }
}

impl Lowering<'_> {
    pub fn aggregate(&mut self, aggregate: &Aggregate, frame: &Frame, goals: &mut Vec<Goal>) {
        let mut guards = Vec::new();
        for (comparison, bound) in &aggregate.guards {
            guards.push(Guard { comparison: *comparison, bound: self.term(bound, frame, goals) });
        }
        let aggregator = aggregate.aggregator;
        let is_grouped = !aggregate.groups.is_empty();
        let first_local = self.next_variable();
        let tuples = self.tuples(aggregate, frame);
        if let Aggregator::Top(count) | Aggregator::Bottom(count) = aggregator {
            let extreme = if aggregator == Aggregator::Top(count) { Extreme::Greatest } else { Extreme::Least };
            goals.push(self.top(Role::Top { count, extreme }, tuples, &guards[0].bound, first_local));
            return;
        }
        let is_open = self.mode != Mode::Actual && tuples.iter().any(|tuple| self.has_open_atom(&tuple.goals));
        let result = self.fresh();
        let over_tuples = |role, results| self.nest(role, first_local, tuples.clone(), results);

        let is_for_engine = |guard: &&Guard| !is_open || (guard.may_bind() && !aggregate.is_recursive);
        let for_engine: Vec<&Guard> = guards.iter().filter(is_for_engine).collect();
        if !is_open || !for_engine.is_empty() {
            let mut with_tuples = tests(&Expr::Var(result), &for_engine);
            with_tuples.push(over_tuples(Role::Aggregate(aggregator), vec![result]));
            let mut without_tuples = match aggregator {
                _ if is_grouped => vec![never()],
                Aggregator::Count | Aggregator::Sum => tests(&Expr::int(0), &for_engine),

                Aggregator::Min => tests_of_infinity(Ordering::Greater, &guards),
                Aggregator::Max => tests_of_infinity(Ordering::Less, &guards),
                _ => vec![never()],
            };
            // An open group may be empty in some answer, whichever tuples are possible.
            if !is_open {
                // A sum of floats can have tuples and still no result, so count them.
                let probe = if aggregator == Aggregator::Sum { Aggregator::Count } else { aggregator };
                without_tuples.push(over_tuples(Role::NoAggregate(probe), Vec::new()));
            }
            goals.push(self.any_of(first_local, vec![with_tuples, without_tuples]));
        } else if is_grouped {
            // The variables of the groups get their values from the possible tuples.
            let has_tuples = over_tuples(Role::Aggregate(Aggregator::Count), vec![result]);
            goals.push(self.exists(first_local, vec![has_tuples]));
        }
        if is_open && aggregate.is_recursive {
            for Guard { comparison, bound } in &guards {
                let sides = match comparison {
                    Comparison::Equal => vec![Comparison::GreaterOrEqual, Comparison::LessOrEqual],
                    Comparison::NotEqual => Vec::new(),
                    _ => vec![*comparison],
                };
                for comparison in sides {
                    let side = Guard { comparison, bound: bound.clone() };
                    goals.extend(self.may_reach(aggregator, &side, &tuples, first_local));
                }
            }
        }
        if is_open {
            let comparisons = guards.iter().map(|guard| guard.comparison).collect();
            let bounds = guards.into_iter().map(|guard| self.variable_equal_to(guard.bound, goals)).collect();
            let role = Role::AggregateAtom { aggregator, comparisons, needs_a_tuple: is_grouped };
            goals.push(self.nest(role, first_local, tuples, bounds));
        }
    }

    /// The goal that `wanted` is one of the tuples that a `#top` or `#bottom` picks.
    fn top(&mut self, role: Role, mut tuples: Vec<Branch>, wanted: &Expr, first_local: Var) -> Goal {
        let width = tuples.first().map_or(1, |tuple| tuple.columns.len());
        for tuple in &mut tuples {
            tuple.goals.push(
                Literal::Compare(tuple.columns[0].clone(), Comparison::NotEqual, Expr::Value(Value::Null)).into(),
            );
        }
        let results: Vec<Var> = (0..width).map(|_| self.fresh()).collect();
        let mut goals = vec![self.nest(role, first_local, tuples, results.clone())];
        match wanted {
            _ if width == 1 => goals.push(Literal::equal(results[0], wanted.clone()).into()),
            // This spares making a value of each tuple.
            Expr::Compound(name, parts) if name.is_empty() && parts.len() == width => {
                for (&result, part) in results.iter().zip(parts) {
                    goals.push(Literal::equal(result, part.clone()).into());
                }
            }
            _ => {
                let tuple = Expr::Compound("".into(), as_exprs(&results));
                goals.push(Literal::Compare(wanted.clone(), Comparison::Equal, tuple).into());
            }
        }
        self.exists(first_local, goals)
    }

    /// A goal that holds if some set of the tuples may pass a guard with `<`, `<=`, `>` or `>=`. It lies on the same cycle
    /// as the aggregate, so it must be one row that stays while tuples are added: a sum that is tested against a constant.
    fn may_reach(
        &mut self,
        aggregator: Aggregator,
        guard: &Guard,
        tuples: &[Branch],
        first_local: Var,
    ) -> Option<Goal> {
        let wants_more = matches!(guard.comparison, Comparison::Greater | Comparison::GreaterOrEqual);
        let (role, branches) = match (aggregator, wants_more) {
            (Aggregator::Count | Aggregator::Sum, _) => self.best_case(aggregator, guard, wants_more, tuples),
            // One tuple that passes is enough.
            (Aggregator::Max, true) | (Aggregator::Min, false) => {
                let passing = |tuple: &Branch| Branch {
                    goals: [tuple.goals.clone(), tests(&tuple.columns[0], &[guard])].concat(),
                    columns: vec![Expr::int(1)],
                };
                (Role::PossibleSum(Comparison::Greater, Value::Int(0)), tuples.iter().map(passing).collect())
            }
            _ => return None,
        };
        let result = self.fresh();
        Some(self.nest(role, first_local, branches, vec![result]))
    }

    /// The tuples with the weights that they have at best: one that the solver may leave out counts only if it helps.
    fn best_case(
        &self,
        aggregator: Aggregator,
        guard: &Guard,
        wants_more: bool,
        tuples: &[Branch],
    ) -> (Role, Vec<Branch>) {
        let (better, round) =
            if wants_more { (Function::Max, Function::Ceil) } else { (Function::Min, Function::Floor) };
        let constant = if let Expr::Value(value) = &guard.bound { Some(value.clone()) } else { None };
        let mut branches = Vec::new();
        for tuple in tuples {
            let mut weight = if aggregator == Aggregator::Count { Expr::int(1) } else { tuple.columns[0].clone() };
            if self.has_open_atom(&tuple.goals) {
                weight = Expr::Call(better, vec![weight, Expr::int(0)]);
            }
            // A sum of floats that is rounded up to its bound would fall short if the bound were one of its terms.
            if constant.is_none() {
                weight = Expr::Call(round, vec![weight]);
            }
            let columns = [vec![weight, Expr::int(1)], tuple.columns.clone()].concat();
            branches.push(Branch { goals: tuple.goals.clone(), columns });
        }
        // One more tuple takes a bound that varies to the left side. It also gives the empty group a row.
        let extra = match &constant {
            None => Some(Expr::Call(Function::Negate, vec![guard.bound.clone()])),
            Some(bound) if guard.comparison.holds(&Value::Int(0), bound) => Some(Expr::int(0)),
            Some(_) => None,
        };
        if let Some(weight) = extra {
            let mut columns = vec![weight];
            columns.resize(branches.first().map_or(1, |branch| branch.columns.len()), Expr::int(0));
            branches.push(Branch { goals: Vec::new(), columns });
        }
        (Role::PossibleSum(guard.comparison, constant.unwrap_or(Value::Int(0))), branches)
    }

    /// A branch for each element. Tuples of different lengths are padded, and told apart by a last column that holds
    /// the length.
    fn tuples(&mut self, aggregate: &Aggregate, frame: &Frame) -> Vec<Branch> {
        let longest = aggregate.elements.iter().map(|element| element.terms.len()).max().unwrap_or(0);
        let lengths_differ = aggregate.elements.iter().any(|element| element.terms.len() < longest);
        let mut branches = Vec::new();
        for element in &aggregate.elements {
            let mut goals = self.scoped(&element.condition, &element.locals, frame);
            let mut columns: Vec<Expr> = element.terms.iter().map(|term| self.term(term, frame, &mut goals)).collect();
            if lengths_differ {
                columns.resize(longest, Expr::Value(Value::Null));
                columns.push(Expr::int(element.terms.len() as i64));
            }
            branches.push(Branch { goals, columns });
        }
        branches
    }
}

/// The goals that say that `value` passes the guards.
fn tests(value: &Expr, guards: &[&Guard]) -> Vec<Goal> {
    guards.iter().map(|guard| Literal::Compare(value.clone(), guard.comparison, guard.bound.clone()).into()).collect()
}

/// Like `tests`, for the minimum or maximum of nothing, which compares with every value as `ordering` says.
fn tests_of_infinity(ordering: Ordering, guards: &[Guard]) -> Vec<Goal> {
    let test = |guard: &Guard| {
        if guard.comparison.accepts(ordering) { Literal::Test(guard.bound.clone()).into() } else { never() }
    };
    guards.iter().map(test).collect()
}
