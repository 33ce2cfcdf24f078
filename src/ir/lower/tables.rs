//! Makes tables, shares those that are defined alike, and keeps notes on them.

use super::Lowering;
use crate::ir::{Definition, Expr, Literal, Rule, Table, TableId};

#[derive(Clone, Copy, Default)]
pub struct Notes {
    /// Its rows are atoms that the solver decides.
    pub is_open: bool,
    /// Only the moment at which a row is added counts; rules read it through a view.
    pub is_event: bool,
    /// It is the clock, or a helper that is computed from it.
    pub follows_clock: bool,
    /// The latest stratum that it depends on within a tick.
    pub stratum: Option<usize>,
}

impl Rule {
    /// The table whose rows the rule copies unchanged.
    pub fn copies(&self) -> Option<TableId> {
        let [Literal::Atom(atom)] = &self.body[..] else { return None };
        let is_column =
            |(column, expr): (usize, &Expr)| expr.as_var().is_some_and(|variable| variable.index() == column);
        (atom.arguments == self.head && self.head.iter().enumerate().all(is_column)).then_some(atom.table)
    }
}

impl Lowering<'_> {
    pub fn new_table(&mut self, mut definition: Definition, arity: usize) -> TableId {
        let is_delayed = definition.is_delayed();
        let sources: Vec<Notes> = definition
            .tables_mut()
            .into_iter()
            .filter(|_| !is_delayed)
            .map(|source| self.notes[source.index()])
            .collect();
        let follows_clock = match definition {
            Definition::Clock => true,
            Definition::Expiring(..) => false,
            _ => sources.iter().any(|source| source.follows_clock),
        };
        let stratum = sources.iter().filter_map(|source| source.stratum).max();
        self.notes.push(Notes { stratum, follows_clock, is_event: definition == Definition::Arrivals, is_open: false });
        self.out.tables.push(Table { name: self.name.clone(), arity, definition, place: self.rule.place });
        TableId(self.notes.len() as u32 - 1)
    }

    /// A table with this definition, which must not change afterwards.
    pub fn table(&mut self, definition: Definition, arity: usize) -> TableId {
        let mut key = definition.clone();
        match &mut key {
            Definition::Rules(rules) => {
                if let Some(source) =
                    rules.first().and_then(Rule::copies).filter(|&source| rules.len() == 1 && !self.is_open(source))
                {
                    return source;
                }
                rules.iter_mut().for_each(|rule| rule.place = None);
            }
            Definition::Expiring(rule, _) => rule.place = None,
            _ => {}
        }
        let key = (key, arity);
        self.shared.get(&key).copied().unwrap_or_else(|| {
            let table = self.new_table(definition, arity);
            self.shared.insert(key, table);
            table
        })
    }

    /// Adds a rule to a table that `new_table` made.
    pub fn add_rule(&mut self, table: TableId, head: Vec<Expr>, body: Vec<Literal>) {
        let rule = self.emit(head, body);
        let stratum =
            rule.body.iter().filter_map(Literal::atom).filter_map(|atom| self.notes[atom.table.index()].stratum).max();
        let own = &mut self.notes[table.index()].stratum;
        *own = stratum.max(*own);
        if let Definition::Rules(rules) = &mut self.out.tables[table.index()].definition {
            rules.push(rule);
        }
    }

    pub fn is_open(&self, table: TableId) -> bool {
        self.notes[table.index()].is_open
    }

    pub fn is_event(&self, table: TableId) -> bool {
        self.notes[table.index()].is_event
    }

    pub fn is_stream(&self, table: TableId) -> bool {
        matches!(self.out[table].definition, Definition::Arrivals | Definition::RowsWindow { .. })
    }

    /// Whether the table may depend on the rule that is being lowered.
    pub fn is_recursive(&self, table: TableId) -> bool {
        self.notes[table.index()].stratum.is_some_and(|stratum| stratum >= self.rule.stratum)
    }
}
