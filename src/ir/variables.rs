//! Lists, counts and renames the variables of flat rules.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use crate::ir::{AggregateAtom, Atom, Base, Expr, Lifetime, Literal, TableId, Var};
use crate::value::Comparison;

pub type Vars = BTreeSet<Var>;

/// The atom whose variable `i` is column `i` of the table.
pub fn whole_row(table: TableId, arity: usize) -> Atom {
    Atom::new(table, (0..arity as u32).map(Var))
}

pub fn as_exprs(variables: &[Var]) -> Vec<Expr> {
    variables.iter().copied().map(Expr::Var).collect()
}

/// Each occurrence of a variable in a rule.
pub fn occurrences<'a>(head: &'a [Expr], body: &'a [Literal]) -> impl Iterator<Item = Var> + 'a {
    body.iter().flat_map(Literal::variables).chain(head.iter().flat_map(Expr::variables))
}

pub fn count_occurrences(variables: impl IntoIterator<Item = Var>) -> HashMap<Var, usize> {
    let mut counts = HashMap::new();
    for variable in variables {
        *counts.entry(variable).or_default() += 1;
    }
    counts
}

/// The variables in the order of their first occurrence.
pub fn without_repeats(variables: impl IntoIterator<Item = Var>) -> Vec<Var> {
    let mut distinct = Vec::new();
    for variable in variables {
        if !distinct.contains(&variable) {
            distinct.push(variable);
        }
    }
    distinct
}

/// Whether the literal can be evaluated when `bound` have values.
pub fn is_ready(literal: &Literal, bound: &Vars) -> bool {
    let is_known = |expr: &Expr| expr.variables().iter().all(|variable| bound.contains(variable));
    match literal {
        Literal::Atom(_) => true,
        Literal::Compare(left, Comparison::Equal, right) => {
            (is_known(left) && (right.is_pattern() || is_known(right))) || (is_known(right) && left.is_pattern())
        }
        Literal::Within(_, low, high) => is_known(low) && is_known(high),
        Literal::Member(_, _, arguments) => arguments.iter().all(is_known),
        _ => literal.variables().iter().all(|variable| bound.contains(variable)),
    }
}

/// The variables that some literals give values to by themselves.
pub fn bound_by(literals: &[Literal]) -> Vars {
    let mut bound = Vars::new();
    loop {
        let before = bound.len();
        for literal in literals {
            if is_ready(literal, &bound) {
                bound.extend(literal.variables());
            }
        }
        if bound.len() == before {
            return bound;
        }
    }
}

pub fn unused_variable(body: &[Literal]) -> Var {
    body.iter().flat_map(Literal::variables).max().map_or(Var(0), |highest| Var(highest.0 + 1))
}

/// Visits each variable of a rule and the base of each moment, the body's first, so that they can be replaced.
pub fn visit_bases(head: &mut [Expr], body: &mut [Literal], mut visit: impl FnMut(&mut Base)) {
    for literal in body {
        literal.visit_bases(&mut visit);
    }
    for expr in head {
        expr.visit_bases(&mut visit);
    }
}

/// Puts the variable `new` for `old`. Returns whether `old` was there.
pub fn replace_base(head: &mut [Expr], body: &mut [Literal], old: Base, new: Var) -> bool {
    let mut was_there = false;
    visit_bases(head, body, |base| {
        if *base == old {
            *base = Base::Var(new);
            was_there = true;
        }
    });
    was_there
}

/// Numbers variables in the order in which they are met, so that rules which differ only in names become equal.
#[derive(Default)]
pub struct Numbering(HashMap<Var, Var>);

impl Numbering {
    /// The numbering in which variable `i` is the one at `columns[i]`.
    pub fn of_columns(columns: &[Var]) -> Numbering {
        let mut numbering = Numbering::default();
        for &variable in columns {
            numbering.rename(&mut Base::Var(variable));
        }
        debug_assert_eq!(numbering.0.len(), columns.len(), "a variable names one column");
        numbering
    }

    fn rename(&mut self, base: &mut Base) {
        if let Base::Var(variable) = base {
            let next = Var(self.0.len() as u32);
            *variable = *self.0.entry(*variable).or_insert(next);
        }
    }

    pub fn rename_rule(&mut self, head: &mut [Expr], body: &mut [Literal]) {
        visit_bases(head, body, |base| self.rename(base));
    }

    pub fn rename_exprs(&mut self, exprs: &mut [Expr]) {
        self.rename_rule(exprs, &mut []);
    }

    pub fn rename_aggregate(&mut self, aggregate: &mut AggregateAtom) {
        self.rename_exprs(&mut aggregate.group.arguments);
        for (_, bound) in &mut aggregate.guards {
            bound.visit_as_base(&mut |base| self.rename(base));
        }
    }

    pub fn rename_lifetime(&mut self, lifetime: &mut Lifetime) {
        for moment in lifetime.moments_mut() {
            self.rename(&mut moment.base);
        }
    }
}
