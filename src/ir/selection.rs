//! Which rows and columns of a stream a program can ever look at, so that the rest need not be read.

use super::variables::{count_occurrences, occurrences};
use super::{Definition, Expr, Lifetime, Program, RelationId, Rule};
use crate::value::{Comparison, Value};

pub struct Selection {
    pub relation: RelationId,
    /// The columns that no reader looks at.
    pub unread: Vec<usize>,
    /// For each reader: the comparisons of a column with a constant that a row must pass.
    pub tests: Vec<Vec<(usize, Comparison, Value)>>,
}

impl Program {
    /// One for each stream, except those that a `rows` window counts, for which every row and column matters.
    pub fn selections(&self) -> Vec<Selection> {
        let mut readers: Vec<Vec<(&Rule, &Lifetime)>> = vec![Vec::new(); self.tables.len()];
        for table in &self.tables {
            // Only views read a stream that is not counted.
            if let Definition::Expiring(rule, lifetime)
            | Definition::Extreme { rule, lifetime, .. }
            | Definition::Streaks { rule, lifetime, .. } = &table.definition
            {
                let atom = rule.body[0].as_atom().expect("a view starts with its atom");
                readers[atom.table.index()].push((rule, lifetime));
            }
        }
        let mut selections = Vec::new();
        for (relation, tables) in (0..).map(RelationId).zip(&self.relations) {
            let is_stream = |&table: &_| {
                self[table].definition == Definition::Arrivals && !tables.is_counted && tables.first_contents.is_none()
            };
            let Some(table) = tables.entry.filter(is_stream) else { continue };
            let mut selection = Selection { relation, unread: (0..self[table].values()).collect(), tests: Vec::new() };
            for (rule, lifetime) in &readers[table.index()] {
                selection.add_reader(rule, lifetime, self[table].values());
            }
            // Saved rows are whole, since another program may go on from them.
            if self.saved.is_some() {
                selection.unread.clear();
            }
            selections.push(selection);
        }
        selections
    }
}

impl Selection {
    /// Adds the rule of a view, whose first literal is the stream's atom.
    fn add_reader(&mut self, rule: &Rule, lifetime: &Lifetime, values: usize) {
        let uses = count_occurrences(occurrences(&rule.head, &rule.body).chain(lifetime.variables()));
        let atom = rule.body[0].as_atom().expect("a view starts with its atom");
        let mut tests = Vec::new();
        for (column, argument) in atom.arguments[..values].iter().enumerate() {
            // The rule tests the row again, so a tested column is read.
            if argument.as_var().is_none_or(|variable| uses[&variable] > 1) {
                self.unread.retain(|&unread| unread != column);
            }
            match argument {
                Expr::Value(value) => tests.push((column, Comparison::Equal, value.clone())),
                Expr::Var(variable) => {
                    let own = rule.body.iter().filter_map(|literal| literal.as_test_of(*variable));
                    tests.extend(own.map(|(comparison, value)| (column, comparison, value)));
                }
                _ => unreachable!("an atom has only variables and values"),
            }
        }
        self.tests.push(tests);
    }
}
