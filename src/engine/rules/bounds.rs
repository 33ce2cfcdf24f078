//! Solves a comparison for one variable, so that an ordered index can find the rows that may satisfy it.

use crate::ir::{Base, Expr, Literal, Var};
use crate::value::{Comparison, Function, Operator};

/// Terms, each with whether it is subtracted.
pub type Terms = Vec<(bool, Expr)>;

/// The bounds that `literal` puts on `variable`, each with whether it is a lower one. Strictness is ignored.
pub fn bounds(literal: &Literal, variable: Var) -> Vec<(bool, Terms)> {
    let (left, comparison, right) = match literal {
        Literal::Before(before) => {
            let bound = before.bound_on(Base::Var(variable));
            return bound
                .map(|(is_lower, moment)| (is_lower, vec![(false, Expr::Moment(moment))]))
                .into_iter()
                .collect();
        }
        Literal::Within(each, low, high) if *each == variable => {
            return vec![(true, vec![(false, low.clone())]), (false, vec![(false, high.clone())])];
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
        let signed: &[(&Expr, bool)] = match small {
            Expr::Call(Function::Abs, inner) => &[(&inner[0], false), (&inner[0], true)],
            _ => &[(small, false)],
        };
        for &(small, is_negated) in signed {
            // The terms of `large - small`, which is at least 0.
            let mut terms = Terms::new();
            spread(large, false, &mut terms);
            spread(small, !is_negated, &mut terms);
            let Some(at) = terms.iter().position(|(_, term)| term.as_var() == Some(variable)) else { continue };
            let is_lower = !terms.remove(at).0;
            found.push((
                is_lower,
                terms.into_iter().map(|(is_subtracted, term)| (is_subtracted != is_lower, term)).collect(),
            ));
        }
    }
    found
}

fn spread(expr: &Expr, is_subtracted: bool, terms: &mut Terms) {
    match expr {
        Expr::Chain(first, rest)
            if rest.iter().all(|(operator, _)| matches!(operator, Operator::Add | Operator::Subtract)) =>
        {
            spread(first, is_subtracted, terms);
            rest.iter()
                .for_each(|(operator, next)| spread(next, is_subtracted != (*operator == Operator::Subtract), terms));
        }
        _ => terms.push((is_subtracted, expr.clone())),
    }
}
