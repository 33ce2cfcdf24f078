//! Spares a rule that reads the evaluation tick from being evaluated at each tick.
//!
//! A test that changes its outcome only once, such as `now < Until`, becomes a limit, like those of a window. What is
//! constant in stretches, such as `#hour(now)`, reads a clock that moves only between them.

use super::Lowering;
use super::variables::{Vars, occurrences, without_repeats};
use crate::ir::moment::{Bound, Side};
use crate::ir::{Atom, Base, Before, Definition, Expr, Grid, Literal, Moment, Step, TableId, Var, Waker};
use crate::value::{CalendarUnit, Comparison, Function, Operator, Value};

impl Lowering<'_> {
    /// Takes the tests of `now` against data out of the body, and adds the limits that they amount to.
    pub fn solve_tests_of_now(&mut self, head: &[Expr], body: &mut Vec<Literal>, limits: &mut Vec<Bound>) {
        let in_atoms: Vars = body.iter().filter_map(Literal::as_atom).flat_map(Atom::variables).collect();
        let mut unused = occurrences(head, body).chain(limits.iter().filter_map(|limit| limit.moment.variable())).max();
        for at in (0..body.len()).rev() {
            let Literal::Compare(left, comparison, right) = &body[at] else { continue };
            if *comparison == Comparison::Equal {
                let tick = as_tick_equation(left, right)
                    .filter(|tick| tick.variable().is_some_and(|own| in_atoms.contains(&own)));
                if let Some(tick) = tick {
                    limits.extend([Side::Lower, Side::Upper].map(|side| Bound { side, moment: tick.clone() }));
                    body.remove(at);
                }
            } else if let Some((side, onset)) = as_onset(left, *comparison, right) {
                let tick = *unused.insert(unused.map_or(Var(0), |highest| Var(highest.0 + 1)));
                limits.push(Bound { side, moment: Moment::from(tick).plus(if side == Side::Upper { -1 } else { 0 }) });
                body[at] = Literal::equal(tick, onset);
                self.store_beside_atom(at, body);
            }
        }
    }

    /// If the equation at `at` needs only one atom, over a table whose rows can be taken back, a table stores its result
    /// beside those rows. A temporal filter can then read it there.
    fn store_beside_atom(&mut self, at: usize, body: &mut Vec<Literal>) {
        let is_source = |literal: &Literal| {
            literal.as_atom().is_some_and(|atom| {
                onset_from(&body[at], atom).is_some() && !self.is_event(atom.table) && !self.is_recursive(atom.table)
            })
        };
        if let Some(source) = body.iter().position(is_source) {
            let pair = vec![body[source].clone(), body[at].clone()];
            body[source] = Literal::Atom(self.projection(without_repeats(occurrences(&[], &pair)), pair));
            body.remove(at);
        }
    }

    /// The table from which a rule takes the evaluation tick, as the variable `clock`.
    pub fn clock_for(&mut self, head: &[Expr], body: &[Literal], clock: Var) -> TableId {
        let mut tables: Vec<TableId> = body.iter().filter_map(Literal::as_atom).map(|atom| atom.table).collect();
        let mut steps = Steps { clock, found: Vec::new() };
        for expr in head {
            steps.add_expr(expr);
        }
        for literal in body {
            steps.add_literal(literal);
        }
        let mut steps = steps.found;
        steps.sort_unstable();
        steps.dedup();
        if steps.is_empty() || steps.contains(&Step::EachTick) {
            steps = vec![Step::EachTick];
        }

        // The shared clock can rest where a rule repeats itself, and needs no guard that waits for the rule. But while it
        // does not rest, it visits each tick, and a report needs only the ends of its blocks.
        let is_report = self.rule.has_each && steps != [Step::EachTick];
        let may_rest = !self.rule.reads_time_as_value && !is_report;
        if self.fingerprints || may_rest || tables.iter().any(|&table| self.is_recursive(table)) {
            self.out.wakers.push(Waker { tables, rest: None });
            return self.table(Definition::Clock, 1);
        }
        tables.sort_unstable();
        tables.dedup();
        self.table(Definition::GuardedClock { guards: tables, steps }, 1)
    }
}

/// The variable that the literal gives an onset to, if the atom has all that this takes.
pub fn onset_from(literal: &Literal, atom: &Atom) -> Option<Var> {
    let Literal::Compare(Expr::Var(tick), Comparison::Equal, onset @ Expr::Onset(..)) = literal else { return None };
    let variables = onset.variables();
    let is_given = variables.iter().all(|&used| atom.variables().any(|own| own == used));
    // Arithmetic stays in the rule, where another atom may have to rule out its overflow.
    (is_given && !variables.is_empty() && !onset.can_overflow()).then_some(*tick)
}

fn reads_now(expr: &Expr) -> bool {
    matches!(expr, Expr::Moment(Moment { base: Base::Now, .. })) || expr.children().into_iter().any(reads_now)
}

/// The expression as a variable or the evaluation tick, plus constants.
fn as_shifted(expr: &Expr) -> Option<Moment> {
    match expr {
        Expr::Var(variable) => Some((*variable).into()),
        Expr::Moment(moment) if moment.is_shifted() => Some(moment.clone()),
        Expr::Chain(first, rest) => shifted_by(as_shifted(first)?, rest),
        _ => None,
    }
}

fn shifted_by(mut moment: Moment, operations: &[(Operator, Expr)]) -> Option<Moment> {
    for operation in operations {
        moment = match *operation {
            (Operator::Add, Expr::Value(Value::Int(int))) => moment.plus(int),
            (Operator::Subtract, Expr::Value(Value::Int(int))) => moment.plus(-i128::from(int)),
            _ => return None,
        };
    }
    Some(moment)
}

/// The evaluation tick at which the two are equal, for `now + 1 = T - 2` or `now - T = 3`. As `=` is identity, only an
/// int passes, like in a comparison of ticks.
fn as_tick_equation(left: &Expr, right: &Expr) -> Option<Moment> {
    let (with_now, other) = if reads_now(left) { (left, right) } else { (right, left) };
    let (now, tick) = match (with_now, other) {
        (Expr::Chain(first, rest), Expr::Value(Value::Int(distance)))
            if let [(Operator::Subtract, tick)] = &rest[..] =>
        {
            (as_shifted(first)?, as_shifted(tick)?.plus(*distance))
        }
        _ => (as_shifted(with_now)?, as_shifted(other)?),
    };
    (now.base == Base::Now && tick.base != Base::Now).then(|| tick.plus(-now.shift))
}

/// A function of the evaluation tick that never falls, or never rises.
struct Monotone {
    operations: Vec<(Operator, Expr)>,
    rises: bool,
}

impl Monotone {
    /// `None` unless `now` stands in it once, and is only added to, subtracted from, and scaled by positive constants.
    fn of(expr: &Expr) -> Option<Monotone> {
        let (first, rest) = match expr {
            Expr::Moment(moment) if moment.base == Base::Now && moment.is_shifted() => {
                let operations = vec![(Operator::Add, Expr::int(moment.shift.try_into().ok()?))];
                return Some(Monotone { operations, rises: true });
            }
            Expr::Chain(first, rest) => (first, rest),
            _ => return None,
        };
        let (mut function, later) = match rest.iter().position(|(_, operand)| reads_now(operand)) {
            None => (Monotone::of(first)?, &rest[..]),
            Some(at) => {
                // What stands before `now` is one operand, and changes places with it.
                let before = if at == 0 { (**first).clone() } else { Expr::Chain(first.clone(), rest[..at].to_vec()) };
                let mut function = Monotone::of(&rest[at].1)?;
                match rest[at].0 {
                    operator @ (Operator::Add | Operator::Multiply) => function.then(operator, before)?,
                    Operator::Subtract => {
                        function.operations.push((Operator::Multiply, Expr::int(-1)));
                        function.rises = !function.rises;
                        function.then(Operator::Add, before)?;
                    }
                    _ => return None,
                }
                (function, &rest[at + 1..])
            }
        };
        for (operator, operand) in later {
            function.then(*operator, operand.clone())?;
        }
        Some(function)
    }

    fn then(&mut self, operator: Operator, operand: Expr) -> Option<()> {
        let keeps_order = match (operator, &operand) {
            (Operator::Add | Operator::Subtract, _) => !reads_now(&operand),
            (Operator::Multiply | Operator::Divide, Expr::Value(factor)) => {
                factor.as_number().is_some_and(|factor| factor > 0.0)
            }
            _ => false,
        };
        keeps_order.then(|| self.operations.push((operator, operand)))
    }
}

/// The tick from which an inequality of `now` and data holds (`Lower`), or no longer holds (`Upper`).
fn as_onset(left: &Expr, comparison: Comparison, right: &Expr) -> Option<(Side, Expr)> {
    let (with_now, comparison, bound) =
        if reads_now(left) { (left, comparison, right) } else { (right, comparison.flipped(), left) };
    let Monotone { operations, rises } = Monotone::of(with_now).filter(|_| !reads_now(bound))?;
    let (wants_more, opposite) = match comparison {
        Comparison::Greater => (true, Comparison::LessOrEqual),
        Comparison::GreaterOrEqual => (true, Comparison::Less),
        Comparison::Less => (false, Comparison::GreaterOrEqual),
        Comparison::LessOrEqual => (false, Comparison::Greater),
        Comparison::Equal | Comparison::NotEqual => return None,
    };
    let (side, comparison) = if wants_more == rises { (Side::Lower, comparison) } else { (Side::Upper, opposite) };
    Some((side, Expr::Onset(operations, comparison, Box::new(bound.clone()))))
}

/// Collects the ticks at which anything that a rule computes from its clock can change.
struct Steps {
    clock: Var,
    found: Vec<Step>,
}

impl Steps {
    fn add_literal(&mut self, literal: &Literal) {
        match literal {
            Literal::Before(Before(early, late)) => {
                self.add_moment(early);
                self.add_moment(late);
            }
            Literal::Compare(remainder, _, Expr::Value(Value::Int(bound)))
            | Literal::Compare(Expr::Value(Value::Int(bound)), _, remainder)
                if let Some((shift, [(Operator::Remainder, Expr::Value(Value::Int(period @ 1..)))])) =
                    self.split(remainder) =>
            {
                // The remainder starts again at 0, or for negative ticks ends there, and it passes the bound.
                for phase in [0, 1, i128::from(*bound), i128::from(*bound) + 1] {
                    self.add_periodic(*period, phase - shift);
                }
            }
            _ => {
                for expr in literal.expressions() {
                    self.add_expr(expr);
                }
            }
        }
    }

    fn add_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Var(variable) => self.add_moment(&(*variable).into()),
            Expr::Moment(moment) => self.add_moment(moment),
            Expr::Call(function, arguments)
                if let Some(seconds) = seconds_of(*function)
                    && let Some((shift, [])) = self.split(&arguments[0]) =>
            {
                self.add_local(seconds, shift);
            }
            _ if let Some((shift, [(Operator::Divide, Expr::Value(Value::Int(period @ 1..))), rest @ ..])) =
                self.split(expr) =>
            {
                // Division rounds towards zero, so a negative quotient changes one tick later.
                self.add_periodic(*period, -shift);
                self.add_periodic(*period, 1 - shift);
                for (_, operand) in rest {
                    self.add_expr(operand);
                }
            }
            _ => {
                for child in expr.children() {
                    self.add_expr(child);
                }
            }
        }
    }

    /// For an expression that starts with the clock plus constants: their sum, and the operations that follow.
    fn split<'a>(&self, expr: &'a Expr) -> Option<(i128, &'a [(Operator, Expr)])> {
        let (start, rest) = match expr {
            Expr::Chain(first, rest) if as_shifted(expr).is_none() => (&**first, &rest[..]),
            _ => (expr, &[][..]),
        };
        as_shifted(start).filter(|moment| moment.variable() == Some(self.clock)).map(|moment| (moment.shift, rest))
    }

    fn add_moment(&mut self, moment: &Moment) {
        if moment.variable() != Some(self.clock) {
            return;
        }
        match moment.roundings.first().map(|rounding| (rounding.grid, rounding.add)) {
            None => self.found.push(Step::EachTick),
            Some((Grid::Every(period), shift)) => self.add_periodic(period, -shift),
            Some((Grid::Calendar(CalendarUnit::Hour, _), shift)) => self.add_local(HOUR, shift),
            Some((Grid::Calendar(..), shift)) => self.add_local(DAY, shift),
        }
    }

    fn add_periodic(&mut self, period: i64, phase: i128) {
        self.found.push(Step::Periodic { period, phase: phase.rem_euclid(period.into()) as i64 });
    }

    fn add_local(&mut self, seconds: i64, shift: i128) {
        self.found.push(shift.try_into().map_or(Step::EachTick, |shift| Step::Local { seconds, shift }));
    }
}

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// For how long a part of the local time stays the same.
fn seconds_of(function: Function) -> Option<i64> {
    match function {
        Function::Minute => Some(60),
        Function::Hour => Some(HOUR),
        Function::Day | Function::Weekday | Function::Month | Function::Year => Some(DAY),
        _ => None,
    }
}
