//! Takes apart the rules whose parts have nothing to do with each other, and puts together those that gain nothing
//! from a table between them.

use super::implication::instantiate;
use super::{Fresh, Optimiser, can_move};
use crate::ir::tidy::count_mentions;
use crate::ir::variables::{Vars, occurrences, visit_bases};
use crate::ir::{Base, Definition, Expr, Literal, Rule, TableId, Var};

impl Optimiser<'_> {
    /// A part of a body that shares no variable with the rest is evaluated once, and not for each binding of the rest.
    pub fn separate_unconnected_parts(&mut self, rule: &Rule) -> Option<Vec<Rule>> {
        let in_head: Vars = occurrences(&rule.head, &[]).collect();
        for first in rule.body.iter().filter(|literal| literal.as_atom().is_some()) {
            let mut variables: Vars = first.variables().into_iter().collect();
            let is_connected =
                |literal: &Literal, variables: &Vars| literal.variables().iter().any(|own| variables.contains(own));
            for _ in &rule.body {
                for literal in &rule.body {
                    if is_connected(literal, &variables) {
                        variables.extend(literal.variables());
                    }
                }
            }
            let (part, mut rest): (Vec<Literal>, Vec<Literal>) =
                rule.body.iter().cloned().partition(|literal| is_connected(literal, &variables));
            let wanted: Vec<Var> = variables.intersection(&in_head).copied().collect();
            // A join that gives values could be large while the rest is empty. A lone atom is evaluated once as it is.
            let atoms = part.iter().filter_map(Literal::as_atom).count();
            let saves_work = wanted.len() < variables.len() && part.len() > 1 && (wanted.is_empty() || atoms == 1);
            if saves_work && part.iter().all(can_move) && rest.iter().any(|literal| literal.as_atom().is_some()) {
                rest.push(Literal::Atom(self.projection(rule, &wanted, part)));
                return Some(vec![Rule { body: rest, ..rule.clone() }]);
            }
        }
        None
    }

    /// Inlines a table that only drops columns, where that drops no rows: those of the latest fact of each key. The same
    /// for the best rows of a window, whose ties are looked at only when an event asks for them.
    pub fn inline_projections(&mut self, rule: &Rule) -> Option<Vec<Rule>> {
        for (at, literal) in rule.body.iter().enumerate() {
            if let Some(atom) = literal.as_atom()
                && let Some(projection) = self.only_rule(atom.table)
                && let [Literal::Atom(inner)] = &projection.body[..]
                && match self.latest_row_keys(inner.table) {
                    Some(keys) => keys.iter().all(|&key| projection.head.contains(&inner.arguments[key])),
                    None => {
                        matches!(self.program[inner.table].definition, Definition::Extreme { keys: 1.., .. })
                            && rule.body.iter().filter_map(Literal::as_atom).any(|other| self.is_momentary(other.table))
                    }
                }
                && let Some(inner) = instantiate(projection, &atom.arguments, &mut Fresh::after(rule))
            {
                let mut rule = rule.clone();
                rule.body.splice(at..=at, inner);
                return Some(vec![rule]);
            }
        }
        None
    }

    /// The columns by which a table has only the latest fact of a stream, if it is such a one.
    pub fn latest_row_keys(&self, table: TableId) -> Option<&[usize]> {
        match &self.program[table].definition {
            Definition::RowsWindow { rows, history: false, .. } if rows.count == 1 => Some(&rows.by),
            _ => None,
        }
    }

    /// Semi-join pushdown: a view that one rule reads keeps only the rows that pass that rule's look-ups in tables which
    /// never change.
    pub fn filter_views_by_constant_tables(&mut self) {
        let readers = count_mentions(self.program);
        for table in self.program.table_ids() {
            let Definition::Rules(rules) = &self.program[table].definition else { continue };
            let is_constant =
                |literal: &Literal| literal.atom().is_some_and(|atom| self.is_constant[atom.table.index()]);
            if readers[table.index()] == 0 || !rules.iter().flat_map(|rule| &rule.body).any(is_constant) {
                continue;
            }
            let mut rules = rules.clone();
            for rule in rules.iter_mut().filter(|rule| rule.body.len() <= super::LONGEST_BODY) {
                for atom in rule.body.clone().iter().filter_map(Literal::as_atom) {
                    if readers[atom.table.index()] == 1 {
                        self.filter_view(atom.table, &atom.arguments, &mut rule.body);
                    }
                }
            }
            self.program.tables[table.index()].definition = Definition::Rules(rules);
        }
    }

    /// Moves the look-ups that need only a view's `arguments` from `body` to the view's own rule.
    fn filter_view(&mut self, table: TableId, arguments: &[Expr], body: &mut Vec<Literal>) {
        let Definition::Expiring(view, _) = &mut self.program.tables[table.index()].definition else { return };
        let passing = Passing { head: &view.head, arguments };
        let can_look_up = |literal: &mut Literal| {
            literal.atom().is_some_and(|atom| {
                self.is_constant[atom.table.index()]
                    && atom.variables().next().is_some()
                    && atom.variables().all(|variable| passing.in_head(variable).is_some())
            })
        };
        let mut look_ups: Vec<Literal> = body.extract_if(.., can_look_up).collect();
        passing.rename_for_head(&mut look_ups);
        self.has_changed |= !look_ups.is_empty();
        view.body.extend(look_ups);
    }
}

/// How a rule passes its variables to a reader: through its `head`, and the `arguments` of the reader's atom.
pub struct Passing<'a> {
    pub head: &'a [Expr],
    pub arguments: &'a [Expr],
}

impl Passing<'_> {
    /// The rule's own variable for one of the reader.
    pub fn in_head(&self, variable: Var) -> Option<Var> {
        self.head[self.arguments.iter().position(|own| own.as_var() == Some(variable))?].as_var()
    }

    /// Makes literals of the reader into such of the rule.
    pub fn rename_for_head(&self, literals: &mut [Literal]) {
        visit_bases(&mut [], literals, |base| {
            if let Base::Var(variable) = base {
                *variable = self.in_head(*variable).expect("the head has the variable");
            }
        });
    }
}
