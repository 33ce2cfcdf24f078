//! Turns formulas and terms into goals.

use super::frame::Frame;
use super::goal::{Branch, Goal, Role, before, never, same_tick};
use super::{Lowering, Mode};
use crate::ir::{Base, Expr, Literal, Moment, Var};
use crate::program::{Aggregate, Formula, Shape, Term, VariableId, Window};
use crate::value::{Aggregator, Comparison, Operator, Value};

impl Lowering<'_> {
    pub fn formula(&mut self, formula: &Formula, frame: &Frame) -> Vec<Goal> {
        let mut goals = Vec::new();
        self.add_formula(formula, frame, &mut goals);
        goals
    }

    /// Like `formula`, for a place with variables of its own.
    pub fn place(&mut self, formula: &Formula, locals: &[VariableId], frame: &Frame) -> Vec<Goal> {
        self.rename(locals);
        self.formula(formula, frame)
    }

    pub fn add_formula(&mut self, formula: &Formula, frame: &Frame, goals: &mut Vec<Goal>) {
        let mark = self.mark();
        match &formula.shape {
            Shape::Atom(atom) => self.atom(atom, frame, goals),
            Shape::Compare(left, comparison, right) => match self.tick_comparison(left, *comparison, right, frame) {
                Some(comparisons) => goals.extend(comparisons),
                None => {
                    let (left, right) = (self.term(left, frame, goals), self.term(right, frame, goals));
                    goals.push(Literal::Compare(left, *comparison, right).into());
                }
            },
            Shape::Test(test) => {
                let test = self.term(test, frame, goals);
                goals.push(Literal::Test(test).into());
            }
            Shape::Within(each, low, high) => {
                let each = self.variable_for(each, frame, goals);
                let (low, high) = (self.term(low, frame, goals), self.term(high, frame, goals));
                goals.push(Literal::Within(each, low, high).into());
            }
            Shape::Not { inner, locals } => {
                let inner = self.place(inner, locals, frame);
                goals.push(self.nest(Role::Absent, mark, vec![inner.into()], Vec::new()));
            }
            Shape::And(parts) => parts.iter().for_each(|part| self.add_formula(part, frame, goals)),
            Shape::Or(sides) => {
                let sides = sides.iter().map(|side| self.formula(side, frame).into()).collect();
                goals.push(self.nest(Role::Exists, mark, sides, Vec::new()));
            }
            Shape::Some(inner) => goals.push(self.some(inner, &[], frame)),
            Shape::Always(inner) => self.always(inner, &[], frame, goals),
            Shape::At(tick, inner) if tick.as_variable().is_some_and(|tick| self.rule.is_any_tick(tick)) => {
                goals.push(self.some(inner, &[], frame))
            }
            Shape::At(tick, inner) => {
                let frame = self.at(tick, frame, goals);
                match (tick.as_variable(), inner.as_atom()) {
                    (Some(tick), Some(atom)) if self.rule.wants_each_tick(tick) => {
                        self.atom_by_ticks(atom, &frame, goals)
                    }
                    _ => self.add_formula(inner, &frame, goals),
                }
            }
            Shape::Window(window @ Window::Rows { .. }, inner) => self.rows_window(window, inner, frame, goals),
            Shape::Window(window, inner) => {
                let frame = self.cut(window, frame, goals);
                self.add_formula(inner, &frame, goals);
            }
            Shape::Aggregate(aggregate) => self.aggregate(aggregate, frame, goals),
        }
    }

    /// The frame after `@tick`.
    pub fn at(&mut self, tick: &Term, frame: &Frame, goals: &mut Vec<Goal>) -> Frame {
        let moment = match (tick, tick.as_shifted()) {
            (Term::Value(Value::Int(tick)), _) => Moment::constant(*tick),
            (_, Some((Term::Variable(variable, _), shift))) => Moment::from(self.variable(*variable)).plus(shift),
            (_, Some((_, shift))) => frame.at.plus(shift),
            _ => self.variable_for(tick, frame, goals).into(),
        };
        if moment != frame.at || !frame.inside {
            goals.extend(frame.contains(&moment));
        }
        frame.moved_to(moment)
    }

    pub fn term(&mut self, term: &Term, frame: &Frame, goals: &mut Vec<Goal>) -> Expr {
        match term {
            Term::Value(value) => Expr::Value(value.clone()),
            Term::Variable(variable, _) => Expr::Var(self.variable(*variable)),
            Term::Now => frame.at.as_plain().map_or_else(|| Expr::Moment(frame.at.clone()), Expr::Var),
            Term::Compound(name, parts) => {
                let mut pattern = |part: &Term| match part {
                    Term::Compound(..) => self.term(part, frame, goals),
                    _ => self.argument(part, frame, goals),
                };
                Expr::Compound(name.clone(), parts.iter().map(&mut pattern).collect())
            }
            Term::Call(function, parts) => {
                Expr::Call(*function, parts.iter().map(|part| self.term(part, frame, goals)).collect())
            }
            Term::Chain(first, rest) => {
                let first = Box::new(self.term(first, frame, goals));
                Expr::Chain(
                    first,
                    rest.iter().map(|(operator, next)| (*operator, self.term(next, frame, goals))).collect(),
                )
            }
        }
    }

    /// The term as a value or a variable.
    pub fn argument(&mut self, term: &Term, frame: &Frame, goals: &mut Vec<Goal>) -> Expr {
        term.as_value().cloned().map_or_else(|| Expr::Var(self.variable_for(term, frame, goals)), Expr::Value)
    }

    pub fn variable_for(&mut self, term: &Term, frame: &Frame, goals: &mut Vec<Goal>) -> Var {
        let expr = self.term(term, frame, goals);
        self.name(expr, goals)
    }

    /// A variable that equals `expr`.
    pub fn name(&mut self, expr: Expr, goals: &mut Vec<Goal>) -> Var {
        expr.as_var().unwrap_or_else(|| {
            let variable = self.fresh();
            goals.push(Literal::equal(variable, expr).into());
            variable
        })
    }

    /// A comparison between ticks, up to a constant, in the form that windows have. Then it costs no more than they.
    fn tick_comparison(
        &mut self,
        left: &Term,
        comparison: Comparison,
        right: &Term,
        frame: &Frame,
    ) -> Option<Vec<Goal>> {
        let (mut sides, mut constant) = ([Vec::new(), Vec::new()], 0);
        self.add_up(left, false, frame, &mut sides, &mut constant)?;
        self.add_up(right, true, frame, &mut sides, &mut constant)?;
        if sides.iter().all(Vec::is_empty) || sides.iter().any(|side| side.len() > 1) {
            return None;
        }
        let [left, right] = sides.map(|mut side| side.pop().unwrap_or(Base::Zero.into()));
        let left = left.plus(constant);
        Some(match comparison {
            Comparison::Less => vec![before(&left.plus(1), &right)],
            Comparison::LessOrEqual => vec![before(&left, &right)],
            Comparison::Greater => vec![before(&right.plus(1), &left)],
            Comparison::GreaterOrEqual => vec![before(&right, &left)],
            Comparison::Equal => same_tick(&left, &right).into(),
            Comparison::NotEqual => return None,
        })
    }

    /// Sorts the ticks in a sum by their sign, and adds up its constants; `None` if it holds anything else.
    fn add_up(
        &mut self,
        term: &Term,
        negated: bool,
        frame: &Frame,
        sides: &mut [Vec<Moment>; 2],
        constant: &mut i128,
    ) -> Option<()> {
        match term {
            Term::Value(Value::Int(int)) => *constant += if negated { -i128::from(*int) } else { i128::from(*int) },
            Term::Now => sides[usize::from(negated)].push(frame.at.clone()),
            Term::Variable(variable, _) if self.rule.is_only_a_tick(*variable) => {
                sides[usize::from(negated)].push(self.variable(*variable).into());
            }
            Term::Chain(first, rest) => {
                self.add_up(first, negated, frame, sides, constant)?;
                for (operator, next) in rest {
                    let subtracts =
                        [Operator::Add, Operator::Subtract].iter().position(|known| known == operator)? == 1;
                    self.add_up(next, negated != subtracts, frame, sides, constant)?;
                }
            }
            _ => return None,
        }
        Some(())
    }

    pub fn aggregate(&mut self, aggregate: &Aggregate, frame: &Frame, goals: &mut Vec<Goal>) {
        let guards: Vec<(Comparison, Expr)> =
            aggregate.guards.iter().map(|(comparison, bound)| (*comparison, self.term(bound, frame, goals))).collect();
        let (aggregator, is_grouped) = (aggregate.aggregator, !aggregate.groups.is_empty());
        let mark = self.mark();
        let tuples = self.tuples(aggregate, frame);
        let is_open = self.mode == Mode::Possible && tuples.iter().any(|tuple| self.has_open_atom(&tuple.goals));
        let result = self.fresh();
        let nested = |role, results| self.nest(role, mark, tuples.clone(), results);
        let tests = |value: &Expr, wanted: &dyn Fn(Comparison, &Expr) -> bool| -> Vec<Goal> {
            let guards = guards.iter().filter(|(comparison, bound)| wanted(*comparison, bound));
            guards
                .map(|(comparison, bound)| Literal::Compare(value.clone(), *comparison, bound.clone()).into())
                .collect()
        };
        // For the solver, the engine only lists the values that a variable may get.
        let may_bind =
            |comparison: Comparison, bound: &Expr| comparison == Comparison::Equal && bound.as_var().is_some();
        let is_judged = |comparison: Comparison, bound: &Expr| !is_open || may_bind(comparison, bound);
        let mut with_tuples = tests(&Expr::Var(result), &is_judged);
        let mut without = match aggregator {
            _ if is_grouped => vec![never()],
            Aggregator::Count | Aggregator::Sum => tests(&Expr::int(0), &is_judged),
            Aggregator::Avg => vec![never()],
            Aggregator::Min | Aggregator::Max => {
                let beyond =
                    if aggregator == Aggregator::Min { std::cmp::Ordering::Greater } else { std::cmp::Ordering::Less };
                let test = |(comparison, bound): &(Comparison, Expr)| {
                    if comparison.accepts(beyond) { Literal::Test(bound.clone()).into() } else { never() }
                };
                guards.iter().map(test).collect()
            }
        };
        if !is_open || !with_tuples.is_empty() {
            with_tuples.push(nested(Role::Aggregate(aggregator), vec![result]));
            // A sum of floats can have tuples and still no result.
            let judge = if aggregator == Aggregator::Sum { Aggregator::Count } else { aggregator };
            without.extend((!is_open).then(|| nested(Role::NoAggregate(judge), Vec::new())));
            goals.push(self.nest(Role::Exists, mark, vec![with_tuples.into(), without.into()], Vec::new()));
        } else if is_grouped {
            goals.push(self.nest(
                Role::Exists,
                mark,
                vec![vec![nested(Role::Aggregate(Aggregator::Count), vec![result])].into()],
                vec![],
            ));
        }
        if is_open {
            let comparisons = guards.iter().map(|(comparison, _)| *comparison).collect();
            let bounds = guards.into_iter().map(|(_, bound)| self.name(bound, goals)).collect();
            goals.push(self.nest(
                Role::AggregateAtom { aggregator, comparisons, needs_a_tuple: is_grouped },
                mark,
                tuples,
                bounds,
            ));
        }
    }

    /// Tuples of different lengths are padded, and told apart by a last column that holds the length.
    fn tuples(&mut self, aggregate: &Aggregate, frame: &Frame) -> Vec<Branch> {
        let lengths = || aggregate.elements.iter().map(|element| element.terms.len());
        let (shortest, longest) = (lengths().min(), lengths().max());
        let mut branches = Vec::new();
        for element in &aggregate.elements {
            let mut goals = self.place(&element.condition, &element.locals, frame);
            let mut columns: Vec<Expr> = element.terms.iter().map(|term| self.term(term, frame, &mut goals)).collect();
            if shortest != longest {
                columns.resize(longest.unwrap_or(0), Expr::Value(Value::Null));
                columns.push(Expr::int(element.terms.len() as i64));
            }
            branches.push(Branch { goals, columns });
        }
        branches
    }
}
