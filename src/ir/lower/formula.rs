//! Turns formulas and terms into goals: the standard translation of temporal logic into first-order logic.
//!
//! A formula is lowered in a [`Frame`], which has the window and the reference tick as moments. Temporal operators only
//! change the frame, and an atom compares its tick with it.

use super::Lowering;
use super::atom::Past;
use super::frame::Frame;
use super::goal::{Goal, before, same_tick, tick_expr};
use crate::ir::{Expr, Generator, Literal, Moment, Var};
use crate::program::{Formula, Shape, Term, VariableId, Window};
use crate::value::{Comparison, Function, Operator, Value};

/// A sum of ticks, each added or subtracted, and a constant.
#[derive(Default)]
struct TickSum {
    added: Vec<Moment>,
    subtracted: Vec<Moment>,
    constant: i128,
}

#[derive(Clone, Copy)]
enum Sign {
    Plus,
    Minus,
}

impl Sign {
    fn flipped(self) -> Sign {
        match self {
            Sign::Plus => Sign::Minus,
            Sign::Minus => Sign::Plus,
        }
    }
}

impl TickSum {
    fn add_tick(&mut self, sign: Sign, tick: Moment) {
        match sign {
            Sign::Plus => self.added.push(tick),
            Sign::Minus => self.subtracted.push(tick),
        }
    }

    fn add_constant(&mut self, sign: Sign, constant: i64) {
        match sign {
            Sign::Plus => self.constant += i128::from(constant),
            Sign::Minus => self.constant -= i128::from(constant),
        }
    }
}

impl Lowering<'_> {
    /// The goals that say that `formula` holds in `frame`.
    pub fn formula(&mut self, formula: &Formula, frame: &Frame) -> Vec<Goal> {
        let mut goals = Vec::new();
        self.add_formula(formula, frame, &mut goals);
        goals
    }

    /// Like `formula`, for a scope with variables of its own.
    pub fn scoped(&mut self, formula: &Formula, locals: &[VariableId], frame: &Frame) -> Vec<Goal> {
        self.rename_apart(locals);
        self.formula(formula, frame)
    }

    fn add_formula(&mut self, formula: &Formula, frame: &Frame, goals: &mut Vec<Goal>) {
        let first_local = self.next_variable();
        match &formula.shape {
            Shape::Atom(atom) => self.atom(atom, frame, Past::Intervals, goals),
            Shape::Compare(left, comparison, right) => match self.tick_comparison(left, *comparison, right, frame) {
                Some(comparisons) => goals.extend(comparisons),
                None => {
                    let (left, right) = (self.term(left, frame, goals), self.term(right, frame, goals));
                    goals.push(Literal::Compare(left, *comparison, right).into());
                }
            },
            Shape::Test(test) => self.require_result(test, frame, goals),
            Shape::Member(each, call) => {
                let Term::Call(function, arguments) = call else { unreachable!("only a call has members") };
                let each = self.variable_for(each, frame, goals);
                let arguments = arguments.iter().map(|argument| self.term(argument, frame, goals)).collect();
                goals.push(Literal::Member(each, Generator::Members(*function), arguments).into());
            }
            Shape::Within(each, low, high) => {
                let each = self.variable_for(each, frame, goals);
                let (low, high) = (self.term(low, frame, goals), self.term(high, frame, goals));
                goals.push(Literal::Within(each, low, high).into());
            }
            Shape::Not { inner, locals } => {
                let inner = self.scoped(inner, locals, frame);
                goals.push(self.not_exists(first_local, inner));
            }
            Shape::And(parts) => {
                for part in parts {
                    self.add_formula(part, frame, goals);
                }
            }
            Shape::Or(sides) => {
                let sides = sides.iter().map(|side| self.formula(side, frame)).collect();
                goals.push(self.any_of(first_local, sides));
            }
            Shape::Exists { inner, locals } => goals.extend(self.scoped(inner, locals, frame)),
            Shape::Some(inner) => goals.push(self.some(inner, &[], frame)),
            Shape::Always(inner) => self.always(inner, &[], frame, goals),
            Shape::At(tick, inner) if tick.as_variable().is_some_and(|tick| self.rule.is_any_tick(tick)) => {
                goals.push(self.some(inner, &[], frame));
            }
            Shape::At(tick, inner) => {
                let frame = self.frame_at(tick, frame, goals);
                if let Some(atom) = inner.as_atom()
                    && tick.as_variable().is_some_and(|tick| self.rule.wants_each_tick(tick))
                {
                    self.atom(atom, &frame, Past::EachTick, goals);
                } else {
                    self.add_formula(inner, &frame, goals);
                }
            }
            Shape::Window(window @ Window::Rows { .. }, inner) => self.rows_window(window, inner, frame, goals),
            Shape::Window(window, inner) => {
                let frame = self.frame_around(inner, window, frame, goals);
                self.add_formula(inner, &frame, goals);
            }
            Shape::Aggregate(aggregate) => self.aggregate(aggregate, frame, goals),
        }
    }

    /// The term as an expression. The parts of a compound that must be computed get equations in `goals`, so that the
    /// compound is a pattern.
    pub fn term(&mut self, term: &Term, frame: &Frame, goals: &mut Vec<Goal>) -> Expr {
        match term {
            Term::Value(value) => Expr::Value(value.clone()),
            Term::Variable(variable, _) => Expr::Var(self.variable(*variable)),
            Term::Now => tick_expr(&frame.at),
            Term::Compound(name, parts) => {
                let pattern = |part: &Term| match part {
                    Term::Compound(..) => self.term(part, frame, goals),
                    _ => self.argument(part, frame, goals),
                };
                Expr::Compound(name.clone(), parts.iter().map(pattern).collect())
            }
            Term::Call(Function::Coalesce, _) => self.whole_term(term, frame),
            Term::Call(function, parts) => {
                Expr::Call(*function, parts.iter().map(|part| self.term(part, frame, goals)).collect())
            }
            Term::Chain(first, rest) => {
                let first = Box::new(self.term(first, frame, goals));
                let rest = rest.iter().map(|(operator, next)| (*operator, self.term(next, frame, goals))).collect();
                Expr::Chain(first, rest)
            }
        }
    }

    /// The term as one expression, for a place where it need not have a result.
    fn whole_term(&mut self, term: &Term, frame: &Frame) -> Expr {
        let mut whole = |term: &Term| self.whole_term(term, frame);
        match term {
            Term::Compound(name, parts) => Expr::Compound(name.clone(), parts.iter().map(whole).collect()),
            Term::Call(function, parts) => Expr::Call(*function, parts.iter().map(whole).collect()),
            Term::Chain(first, rest) => Expr::Chain(
                Box::new(whole(first)),
                rest.iter().map(|(operator, next)| (*operator, whole(next))).collect(),
            ),
            Term::Value(_) | Term::Variable(..) | Term::Now => self.term(term, frame, &mut Vec::new()),
        }
    }

    /// Adds the goal that `term` has a result.
    pub fn require_result(&mut self, term: &Term, frame: &Frame, goals: &mut Vec<Goal>) {
        let expr = self.term(term, frame, goals);
        goals.push(Literal::Test(expr).into());
    }

    /// The term as a value or a variable.
    pub fn argument(&mut self, term: &Term, frame: &Frame, goals: &mut Vec<Goal>) -> Expr {
        match term.as_value() {
            Some(value) => Expr::Value(value.clone()),
            None => Expr::Var(self.variable_for(term, frame, goals)),
        }
    }

    pub fn variable_for(&mut self, term: &Term, frame: &Frame, goals: &mut Vec<Goal>) -> Var {
        let expr = self.term(term, frame, goals);
        self.variable_equal_to(expr, goals)
    }

    pub fn variable_equal_to(&mut self, expr: Expr, goals: &mut Vec<Goal>) -> Var {
        if let Expr::Var(variable) = expr {
            return variable;
        }
        let variable = self.fresh();
        goals.push(Literal::equal(variable, expr).into());
        variable
    }

    /// A difference constraint between ticks, such as `now - T < 5`, in the form that windows have. Then it costs no
    /// more than they do. `None` for any other comparison.
    fn tick_comparison(
        &mut self,
        left: &Term,
        comparison: Comparison,
        right: &Term,
        frame: &Frame,
    ) -> Option<Vec<Goal>> {
        let mut difference = TickSum::default();
        self.add_to_sum(left, Sign::Plus, frame, &mut difference)?;
        self.add_to_sum(right, Sign::Minus, frame, &mut difference)?;
        let zero = Moment::constant(0);
        let (left, right) = match (&difference.added[..], &difference.subtracted[..]) {
            ([left], [right]) => (left, right),
            ([left], []) => (left, &zero),
            ([], [right]) => (&zero, right),
            _ => return None,
        };
        let left = &left.plus(difference.constant);
        match comparison {
            Comparison::Less => Some(vec![before(&left.plus(1), right)]),
            Comparison::LessOrEqual => Some(vec![before(left, right)]),
            Comparison::Greater => Some(vec![before(&right.plus(1), left)]),
            Comparison::GreaterOrEqual => Some(vec![before(right, left)]),
            Comparison::Equal => Some(same_tick(left, right).into()),
            Comparison::NotEqual => None,
        }
    }

    /// Adds `term` to `sum`; `None` if it is anything but a sum of ticks and ints.
    fn add_to_sum(&mut self, term: &Term, sign: Sign, frame: &Frame, sum: &mut TickSum) -> Option<()> {
        match term {
            Term::Value(Value::Int(int)) => sum.add_constant(sign, *int),
            Term::Now => sum.add_tick(sign, frame.at.clone()),
            Term::Variable(variable, _) if self.rule.is_only_a_tick(*variable) => {
                sum.add_tick(sign, self.variable(*variable).into());
            }
            Term::Chain(first, rest) => {
                self.add_to_sum(first, sign, frame, sum)?;
                for (operator, next) in rest {
                    match operator {
                        Operator::Add => self.add_to_sum(next, sign, frame, sum)?,
                        Operator::Subtract => self.add_to_sum(next, sign.flipped(), frame, sum)?,
                        _ => return None,
                    }
                }
            }
            _ => return None,
        }
        Some(())
    }
}
