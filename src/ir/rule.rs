//! Flat rules: a head, and a body of atoms and comparisons.

use std::sync::Arc;

use super::{Base, Before, Generator, Moment, TableId};
use crate::diagnostic::Place;
use crate::value::{Comparison, Function, Operator, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub u32);

impl Var {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub head: Vec<Expr>,
    pub body: Vec<Literal>,
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Atom(Atom),
    Absent(Atom),
    /// `=` also binds a side that is a pattern: a variable, a compound, or a variable's tick plus a constant.
    Compare(Expr, Comparison, Expr),
    /// The expression has a result.
    Test(Expr),
    /// The variable is an int between the two.
    Within(Var, Expr, Expr),
    /// The variable is one of the results that the generator has for these arguments.
    Member(Var, Generator, Vec<Expr>),
    Before(Before),
    /// The table's reader rejects the rows that fail this comparison, so they may be left out. It is made after all else
    /// in the rule, and passes where it overflows, so it changes no error.
    Sieve(Expr, Comparison, Expr),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atom {
    pub table: TableId,
    /// Variables and values only.
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Var(Var),
    Value(Value),
    /// Of variables, values and compounds only, unless it stands in a `#coalesce`.
    Compound(Arc<str>, Vec<Expr>),
    Call(Function, Vec<Expr>),
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    /// Without a result if its variable is no int.
    Moment(Moment),
    /// The first tick at which a test holds that stays true from then on, or [`FOREVER`]. The test takes the tick
    /// through the operations, which cannot overflow here, and compares the outcome with the last expression.
    Onset(Vec<(Operator, Expr)>, Comparison, Box<Expr>),
    /// Null where the expression would overflow.
    OrNull(Box<Expr>),
    /// An int that is the same for values that compare with each other. Null has none.
    Kind(Box<Expr>),
}

impl Rule {
    /// One more than its highest variable.
    pub fn variable_count(&self) -> usize {
        let variables = self.body.iter().flat_map(Literal::variables).chain(self.head.iter().flat_map(Expr::variables));
        variables.map(|variable| variable.index() + 1).max().unwrap_or(0)
    }
}

impl Atom {
    pub fn new(table: TableId, variables: impl IntoIterator<Item = Var>) -> Atom {
        Atom { table, arguments: variables.into_iter().map(Expr::Var).collect() }
    }

    pub fn variables(&self) -> impl Iterator<Item = Var> + '_ {
        self.arguments.iter().filter_map(Expr::as_var)
    }
}

impl Literal {
    pub fn equal(variable: Var, value: Expr) -> Literal {
        Literal::Compare(Expr::Var(variable), Comparison::Equal, value)
    }

    /// The atom, if it must be present.
    pub fn as_atom(&self) -> Option<&Atom> {
        if let Literal::Atom(atom) = self { Some(atom) } else { None }
    }

    /// The atom, whether it must be present or absent.
    pub fn atom(&self) -> Option<&Atom> {
        if let Literal::Atom(atom) | Literal::Absent(atom) = self { Some(atom) } else { None }
    }

    /// The literal as a comparison of `variable`, on the left, with a constant.
    pub fn as_test_of(&self, variable: Var) -> Option<(Comparison, Value)> {
        match self {
            Literal::Compare(Expr::Var(left), comparison, Expr::Value(bound)) if *left == variable => {
                Some((*comparison, bound.clone()))
            }
            Literal::Compare(Expr::Value(bound), comparison, Expr::Var(right)) if *right == variable => {
                Some((comparison.flipped(), bound.clone()))
            }
            _ => None,
        }
    }

    pub(super) fn atom_mut(&mut self) -> Option<&mut Atom> {
        if let Literal::Atom(atom) | Literal::Absent(atom) = self { Some(atom) } else { None }
    }

    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Literal::Atom(atom) | Literal::Absent(atom) => atom.arguments.iter().collect(),
            Literal::Compare(left, _, right) | Literal::Sieve(left, _, right) | Literal::Within(_, left, right) => {
                vec![left, right]
            }
            Literal::Member(_, _, arguments) => arguments.iter().collect(),
            Literal::Test(expr) => vec![expr],
            Literal::Before(_) => Vec::new(),
        }
    }

    /// With repeats.
    pub fn variables(&self) -> Vec<Var> {
        let own = match self {
            Literal::Within(variable, ..) | Literal::Member(variable, ..) => vec![*variable],
            Literal::Before(before) => before.variables().collect(),
            _ => Vec::new(),
        };
        own.into_iter().chain(self.expressions().into_iter().flat_map(Expr::variables)).collect()
    }

    /// Visits each variable, and the base of each moment, so that they can be replaced.
    pub(super) fn visit_bases(&mut self, visit: &mut impl FnMut(&mut Base)) {
        match self {
            Literal::Atom(atom) | Literal::Absent(atom) => {
                for argument in &mut atom.arguments {
                    argument.visit_bases(visit);
                }
            }
            Literal::Compare(left, _, right) | Literal::Sieve(left, _, right) => {
                left.visit_bases(visit);
                right.visit_bases(visit);
            }
            Literal::Test(expr) => expr.visit_bases(visit),
            Literal::Within(variable, low, high) => {
                variable.visit_as_base(visit);
                low.visit_bases(visit);
                high.visit_bases(visit);
            }
            Literal::Member(variable, _, arguments) => {
                variable.visit_as_base(visit);
                for argument in arguments {
                    argument.visit_bases(visit);
                }
            }
            Literal::Before(Before(early, late)) => {
                visit(&mut early.base);
                visit(&mut late.base);
            }
        }
    }
}

impl Var {
    pub(super) fn visit_as_base(&mut self, visit: &mut impl FnMut(&mut Base)) {
        let mut base = Base::Var(*self);
        visit(&mut base);
        if let Base::Var(renamed) = base {
            *self = renamed;
        }
    }
}

impl Expr {
    pub fn int(int: i64) -> Expr {
        Expr::Value(Value::Int(int))
    }

    pub fn as_var(&self) -> Option<Var> {
        if let Expr::Var(variable) = self { Some(*variable) } else { None }
    }

    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Expr::Compound(_, parts) | Expr::Call(_, parts) => parts.iter().collect(),
            Expr::Chain(first, rest) => [&**first].into_iter().chain(rest.iter().map(|(_, next)| next)).collect(),
            Expr::Onset(operations, _, bound) => operations.iter().map(|(_, next)| next).chain([&**bound]).collect(),
            Expr::OrNull(inner) | Expr::Kind(inner) => vec![inner],
            Expr::Var(_) | Expr::Value(_) | Expr::Moment(_) => Vec::new(),
        }
    }

    /// With repeats.
    pub fn variables(&self) -> Vec<Var> {
        match self {
            Expr::Var(variable) => vec![*variable],
            Expr::Moment(moment) => moment.variable().into_iter().collect(),
            _ => self.children().into_iter().flat_map(Expr::variables).collect(),
        }
    }

    /// Whether matching it against a value gives values to all its variables.
    pub fn is_pattern(&self) -> bool {
        match self {
            Expr::Var(_) | Expr::Value(_) | Expr::Compound(..) => true,
            Expr::Moment(moment) => moment.is_shifted(),
            Expr::Call(..) | Expr::Chain(..) | Expr::Onset(..) | Expr::OrNull(_) | Expr::Kind(_) => false,
        }
    }

    /// Whether computing it can overflow.
    pub fn can_overflow(&self) -> bool {
        use Function::*;
        let only_shrinks = |step: &(Operator, Expr)| {
            matches!(step, (Operator::Remainder, _) | (Operator::Divide, Expr::Value(Value::Int(1..))))
        };
        matches!(self, Expr::Chain(_, rest) if !rest.iter().all(only_shrinks))
            || matches!(self, Expr::Call(Negate | Abs | Int | Floor | Ceil | Round, _))
            || (!matches!(self, Expr::OrNull(_)) && self.children().into_iter().any(Expr::can_overflow))
    }

    pub(super) fn visit_bases(&mut self, visit: &mut impl FnMut(&mut Base)) {
        match self {
            Expr::Var(variable) => variable.visit_as_base(visit),
            Expr::Value(_) => {}
            Expr::Compound(_, parts) | Expr::Call(_, parts) => {
                for part in parts {
                    part.visit_bases(visit);
                }
            }
            Expr::Chain(operand, rest) | Expr::Onset(rest, _, operand) => {
                operand.visit_bases(visit);
                for (_, next) in rest {
                    next.visit_bases(visit);
                }
            }
            Expr::OrNull(inner) | Expr::Kind(inner) => inner.visit_bases(visit),
            Expr::Moment(moment) => visit(&mut moment.base),
        }
    }
}
