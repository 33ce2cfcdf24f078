//! Makes tables, shares those that are defined alike (hash consing), and tracks what lowering must know of each.

use super::Lowering;
use crate::ir::{Definition, Expr, Literal, Rule, Table, TableId};

#[derive(Clone, Copy, Default)]
pub struct Properties {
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
        if atom.arguments == self.head && self.head.iter().enumerate().all(is_column) { Some(atom.table) } else { None }
    }
}

impl Lowering<'_> {
    /// A table that is shared with no other.
    pub fn new_table(&mut self, mut definition: Definition, arity: usize) -> TableId {
        let mut properties = Properties { is_event: definition == Definition::Arrivals, ..Properties::default() };
        // A delayed table reads the previous tick, and so inherits nothing.
        if !definition.is_delayed() {
            for source in definition.tables_mut() {
                let source = self.properties[source.index()];
                properties.follows_clock |= source.follows_clock;
                properties.stratum = properties.stratum.max(source.stratum);
            }
        }
        match definition {
            Definition::Clock | Definition::GuardedClock { .. } => properties.follows_clock = true,
            // Its rows stay as they were made, whatever becomes of their source.
            Definition::Expiring(..) => properties.follows_clock = false,
            _ => {}
        }
        let id = TableId(self.out.tables.len() as u32);
        self.properties.push(properties);
        self.out.tables.push(Table { name: self.name.clone(), arity, definition, place: self.rule.place });
        id
    }

    /// A table to which `add_rule` can add rules.
    pub fn new_rule_table(&mut self, arity: usize) -> TableId {
        self.new_table(Definition::Rules(Vec::new()), arity)
    }

    /// Like `new_rule_table`, for the possible atoms of the solver.
    pub fn new_open_table(&mut self, arity: usize) -> TableId {
        let table = self.new_rule_table(arity);
        self.properties[table.index()].is_open = true;
        table
    }

    /// A table with this definition, which must not change afterwards. It may be one that is there already.
    pub fn table(&mut self, definition: Definition, arity: usize) -> TableId {
        // A copy of an open table is not open itself: it has the rows that are possible, as plain facts.
        if let Definition::Rules(rules) = &definition
            && let [rule] = &rules[..]
            && let Some(source) = rule.copies()
            && !self.is_open(source)
        {
            return source;
        }
        let key = (without_places(definition.clone()), arity);
        if let Some(&known) = self.shared.get(&key) {
            return known;
        }
        let table = self.new_table(definition, arity);
        self.shared.insert(key, table);
        table
    }

    /// Adds a rule to a table that `new_rule_table` made.
    pub fn add_rule(&mut self, table: TableId, head: Vec<Expr>, body: Vec<Literal>) {
        debug_assert_eq!(head.len(), self.out[table].arity, "a rule of {} has the wrong arity", self.out[table].name);
        let rule = self.emit(head, body);
        for atom in rule.body.iter().filter_map(Literal::atom) {
            let read = self.properties[atom.table.index()].stratum;
            let own = &mut self.properties[table.index()].stratum;
            *own = read.max(*own);
        }
        let Definition::Rules(rules) = &mut self.out.tables[table.index()].definition else {
            unreachable!("only a table of rules is the head of a rule");
        };
        rules.push(rule);
    }

    pub fn is_open(&self, table: TableId) -> bool {
        self.properties[table.index()].is_open
    }

    pub fn is_event(&self, table: TableId) -> bool {
        self.properties[table.index()].is_event
    }

    pub fn is_stream(&self, table: TableId) -> bool {
        matches!(self.out[table].definition, Definition::Arrivals | Definition::RowsWindow { .. })
    }

    /// Whether the table may depend on the rule that is being lowered.
    pub fn is_recursive(&self, table: TableId) -> bool {
        match (self.properties[table.index()].stratum, self.rule.stratum) {
            (Some(read), Some(concluded)) => read >= concluded,
            _ => false,
        }
    }
}

/// Definitions are alike wherever in the text their rules come from.
fn without_places(mut definition: Definition) -> Definition {
    match &mut definition {
        Definition::Rules(rules) => {
            for rule in rules {
                rule.place = None;
            }
        }
        Definition::Expiring(rule, _) => rule.place = None,
        _ => {}
    }
    definition
}
