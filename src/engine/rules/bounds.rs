//! Solves a comparison for one variable, so that an ordered index can find the rows that may satisfy it.

use crate::ir::{Base, Expr, Literal, Side, Var};
use crate::value::{Comparison, Function, Operator};

/// One term of a sum.
#[derive(Clone, Debug)]
pub struct Term<T> {
    pub is_subtracted: bool,
    pub value: T,
}

/// The variable is at least, or at most, the sum.
pub struct Bound {
    pub side: Side,
    pub sum: Vec<Term<Expr>>,
}

impl Bound {
    fn at(side: Side, value: Expr) -> Bound {
        Bound { side, sum: vec![Term { is_subtracted: false, value }] }
    }
}

/// The bounds that `literal` puts on `variable`. Strictness is ignored.
pub fn bounds(literal: &Literal, variable: Var) -> Vec<Bound> {
    let (left, comparison, right) = match literal {
        Literal::Before(before) => {
            let solved = before.solved_for(Base::Var(variable));
            return solved.into_iter().map(|bound| Bound::at(bound.side, Expr::Moment(bound.moment))).collect();
        }
        Literal::Within(each, low, high) if *each == variable => {
            return vec![Bound::at(Side::Lower, low.clone()), Bound::at(Side::Upper, high.clone())];
        }
        Literal::Compare(left, comparison, right) => (left, *comparison, right),
        _ => return Vec::new(),
    };
    let ordered: &[(&Expr, &Expr)] = match comparison {
        Comparison::Less | Comparison::LessOrEqual => &[(left, right)],
        Comparison::Greater | Comparison::GreaterOrEqual => &[(right, left)],
        Comparison::Equal => &[(left, right), (right, left)],
        Comparison::NotEqual => &[],
    };
    let mut found = Vec::new();
    for &(small, large) in ordered {
        // `|x| <= y` says both `x <= y` and `-x <= y`.
        let signed: &[(&Expr, bool)] = match small {
            Expr::Call(Function::Abs, inner) => &[(&inner[0], false), (&inner[0], true)],
            _ => &[(small, false)],
        };
        for &(small, is_negated) in signed {
            // The terms of `large - small`, which is at least 0.
            let mut sum = Vec::new();
            add_terms(large, false, &mut sum);
            add_terms(small, !is_negated, &mut sum);
            let Some(at) = sum.iter().position(|term| term.value.as_var() == Some(variable)) else { continue };
            // `rest - x >= 0` is `x <= rest`, and `rest + x >= 0` is `x >= -rest`.
            if sum.remove(at).is_subtracted {
                found.push(Bound { side: Side::Upper, sum });
                continue;
            }
            for term in &mut sum {
                term.is_subtracted = !term.is_subtracted;
            }
            found.push(Bound { side: Side::Lower, sum });
        }
    }
    found
}

fn add_terms(expr: &Expr, is_subtracted: bool, sum: &mut Vec<Term<Expr>>) {
    match expr {
        Expr::Chain(first, rest)
            if rest.iter().all(|(operator, _)| matches!(operator, Operator::Add | Operator::Subtract)) =>
        {
            add_terms(first, is_subtracted, sum);
            for (operator, next) in rest {
                add_terms(next, is_subtracted != (*operator == Operator::Subtract), sum);
            }
        }
        _ => sum.push(Term { is_subtracted, value: expr.clone() }),
    }
}
