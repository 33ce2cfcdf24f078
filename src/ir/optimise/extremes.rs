//! Lets a window forget the rows that can never be its minimum or maximum, where nothing else of it is wanted.

use super::implication::Window;
use super::{Fresh, Optimiser};
use crate::ir::variables::whole_row;
use crate::ir::{Atom, Definition, Expr, Literal, Rule, TableId};
use crate::value::Aggregator;

/// A minimum or maximum over a window.
struct Extreme {
    window: Window,
    keys: usize,
    aggregator: Aggregator,
}

impl Optimiser<'_> {
    fn as_extreme(&self, table: TableId) -> Option<Extreme> {
        let Definition::Aggregate { source, keys, aggregator, possible: false, .. } = self.program[table].definition
        else {
            return None;
        };
        let window = match &self.program[source].definition {
            _ if !matches!(aggregator, Aggregator::Min | Aggregator::Max) => return None,
            Definition::Extreme { rule, lifetime, .. } => Window { rule: rule.clone(), lifetime: lifetime.clone() },
            _ => self.as_window(source)?,
        };
        Some(Extreme { window, keys, aggregator })
    }

    fn extreme_table(&mut self, Extreme { window, keys, aggregator }: Extreme) -> TableId {
        let arity = window.rule.head.len();
        self.table(Definition::Extreme { rule: window.rule, lifetime: window.lifetime, keys, aggregator }, arity)
    }

    /// Whether an aggregate gives its result, and not only the outcome of tests.
    fn has_result(&self, aggregate: TableId) -> bool {
        matches!(&self.program[aggregate].definition, Definition::Aggregate { having, .. } if having.is_empty())
    }

    fn with_source(&self, aggregate: TableId, new: TableId) -> Definition {
        let mut definition = self.program[aggregate].definition.clone();
        if let Definition::Aggregate { source, .. } = &mut definition {
            *source = new;
        }
        definition
    }

    pub fn aggregate_only_extremes(&mut self, table: TableId) -> Option<Definition> {
        let mut extreme = self.as_extreme(table)?;
        let (mut source, columns) = (self.program.sources(table)[0], extreme.keys + 1);
        if !matches!(self.program[source].definition, Definition::Extreme { .. }) {
            // Tuples with equal values would only be ties.
            extreme.window.rule.head.truncate(columns);
            source = self.extreme_table(extreme);
        }
        if !self.has_result(table) {
            return Some(self.with_source(table, source));
        }
        // The best rows of a group all have its result.
        let best = whole_row(source, self.program[source].arity);
        let (head, place) = (best.arguments[..columns].to_vec(), self.program[table].place);
        Some(Definition::Rules(vec![Rule { head, body: vec![Literal::Atom(best)], place }]))
    }

    /// Arg-max: where a window is joined with its own maximum, only the rows that have that can match.
    pub fn join_only_extremes(&mut self, rule: &Rule) -> Option<Vec<Rule>> {
        if !rule.body.iter().filter_map(Literal::as_atom).any(|atom| self.as_window(atom.table).is_some()) {
            return None;
        }
        let facts = self.unfolded(&rule.body, &mut Fresh::after(rule));
        for aggregate in facts.iter().filter_map(Literal::as_atom) {
            for (at, literal) in rule.body.iter().enumerate() {
                if let Some(atom) = literal.as_atom().and_then(|atom| self.only_extremes(atom, aggregate)) {
                    let mut rule = rule.clone();
                    rule.body[at] = Literal::Atom(atom);
                    return Some(vec![rule]);
                }
            }
        }
        None
    }

    /// `atom` over the best rows of its window, if `aggregate` lets no others match.
    fn only_extremes(&mut self, atom: &Atom, aggregate: &Atom) -> Option<Atom> {
        let Extreme { window: mut wide, keys, aggregator } = self.as_extreme(aggregate.table)?;
        let mut window = self.as_window(atom.table)?;
        let is_same = wide.lifetime == window.lifetime && wide.rule.body == window.rule.body;
        // While a bound that is the same for all rows fails, the aggregate has no result to match.
        wide.lifetime.from.retain(|from| from.variable().is_some());
        wide.lifetime.through.retain(|through| through.variable().is_some());
        let mut columns = wide.columns_in(&window, keys + 1)?;
        if !self.has_result(aggregate.table)
            || !columns.iter().map(|&column| &atom.arguments[column]).eq(&aggregate.arguments)
        {
            return None;
        }
        let others: Vec<usize> = (0..atom.arguments.len()).filter(|column| !columns.contains(column)).collect();
        columns.extend(others);
        let reordered = |exprs: &[Expr]| columns.iter().map(|&column| exprs[column].clone()).collect();
        window.rule.head = reordered(&window.rule.head);
        let table = self.extreme_table(Extreme { window, keys, aggregator });
        if is_same {
            self.redefine(aggregate.table, self.with_source(aggregate.table, table));
        }
        Some(Atom { table, arguments: reordered(&atom.arguments) })
    }
}
