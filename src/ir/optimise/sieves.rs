//! Predicate pushdown between rules: a table that one rule reads need not keep the rows that fail that rule's tests.

use super::Optimiser;
use super::joins::Passing;
use crate::ir::tidy::count_mentions;
use crate::ir::{Atom, Definition, Expr, Literal, Rule};

impl Optimiser<'_> {
    /// The other rewrites know nothing of sieves, so this comes last.
    pub fn sieve_for_only_reader(&mut self) {
        // The solver names relations by their tables.
        if self.program.failure.is_some() {
            return;
        }
        let mentions = count_mentions(self.program);
        let mut readers = mentions.clone();
        // A relation that is not shown is evaluated only for the sake of its errors, and a sieve hides none.
        for relation in self.program.relations.iter().filter(|relation| relation.visible.is_none()) {
            if let Some(table) = relation.content {
                readers[table.index()] -= 1;
            }
        }

        for table in self.program.table_ids().filter(|table| mentions[table.index()] > 0) {
            let Definition::Rules(rules) = &self.program[table].definition else { continue };
            for reader in rules.clone().iter().filter(|rule| rule.body.len() <= super::LONGEST_BODY) {
                for atom in reader.body.iter().filter_map(Literal::as_atom) {
                    if readers[atom.table.index()] == 1
                        && !self.is_recursive[atom.table.index()]
                        && let Definition::Rules(rules) = &mut self.program.tables[atom.table.index()].definition
                    {
                        for rule in rules {
                            rule.body.extend(sieves(reader, atom, &rule.head));
                        }
                    }
                }
            }
        }
    }
}

/// The tests that `reader` makes of the rows of `atom`, for a rule that gives those rows with this `head`.
fn sieves(reader: &Rule, atom: &Atom, head: &[Expr]) -> Vec<Literal> {
    let passing = Passing { head, arguments: &atom.arguments };
    let mut sieves = Vec::new();
    for literal in &reader.body {
        match literal {
            Literal::Compare(left, comparison, right)
                if is_cheap(left)
                    && is_cheap(right)
                    && literal.variables().into_iter().all(|it| passing.in_head(it).is_some()) =>
            {
                sieves.push(Literal::Sieve(left.clone(), *comparison, right.clone()));
            }
            // Whether this is an error may depend on whether the table has any rows.
            _ if literal.expressions().into_iter().any(Expr::can_overflow) => return Vec::new(),
            _ => {}
        }
    }
    passing.rename_for_head(&mut sieves);
    sieves
}

/// The rows that pass are tested twice.
fn is_cheap(expr: &Expr) -> bool {
    matches!(expr, Expr::Var(_) | Expr::Value(_) | Expr::Chain(..)) && expr.children().into_iter().all(is_cheap)
}
