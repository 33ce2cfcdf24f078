//! Rewrites of a lowered program that keep what each table holds, and change what that costs.
//!
//! `order` puts ordered indexes under inequalities, `extremes` lets windows forget what cannot be a minimum or maximum,
//! `streaks` does the same for `always`, `joins` takes rules apart or together, `unread` drops what is then left over, and
//! `sieves` lets tables leave out the rows that their reader would reject.
//! `implication` tells them what the body of a rule is sure of.
//!
//! An overflow is an error only if the rest of its rule holds. So arithmetic never simply moves to a table of its own.

mod extremes;
mod implication;
mod joins;
mod order;
mod sieves;
mod streaks;
mod unread;

use hashbrown::{HashMap, HashSet};

use super::variables::{Numbering, as_exprs};
use super::{Atom, Definition, Expr, Literal, Program, Rule, Table, TableId, Var};

/// Longer rules are left as they are, since the patterns are looked for among all pairs of literals.
const LONGEST_BODY: usize = 40;

struct Optimiser<'a> {
    program: &'a mut Program,
    /// These two are by table. A new table is never recursive.
    is_recursive: Vec<bool>,
    is_constant: Vec<bool>,
    /// The tables of which some rule wants a row to be absent.
    negated: HashSet<TableId>,
    /// The new tables, by their definition.
    shared: HashMap<Definition, TableId>,
    /// The table that is being rewritten, after which new ones are named.
    current: TableId,
    has_changed: bool,
}

/// Returns whether anything has changed. That leaves tables which nothing reads.
pub fn optimise(program: &mut Program) -> bool {
    let (is_recursive, is_constant) = (program.recursive_tables(), program.constant_tables());
    let mut negated = HashSet::new();
    for literal in program.tables.iter().flat_map(|table| table.definition.rules()).flat_map(|rule| &rule.body) {
        if let Literal::Absent(atom) = literal {
            negated.insert(atom.table);
        }
    }
    let mut optimiser = Optimiser {
        program,
        is_recursive,
        is_constant,
        negated,
        shared: HashMap::new(),
        current: TableId(0),
        has_changed: false,
    };
    optimiser.rewrite_rules(Optimiser::join_neighbours);
    optimiser.rewrite_rules(Optimiser::count_only_to_one);
    optimiser.rewrite_tables(Optimiser::rank_aggregate);
    optimiser.rewrite_rules(Optimiser::compare_with_extreme);
    optimiser.rewrite_rules(Optimiser::join_only_extremes);
    optimiser.rewrite_tables(Optimiser::aggregate_only_extremes);
    optimiser.rewrite_rules(Optimiser::inline_projections);
    optimiser.rewrite_rules(Optimiser::separate_unconnected_parts);
    // Saved state must also serve a program that shows more, or that has other background.
    if optimiser.program.saved.is_none() {
        optimiser.release_unshown_relations();
        optimiser.filter_views_by_constant_tables();
    }
    optimiser.rewrite_tables(Optimiser::follow_streaks);
    optimiser.sieve_for_only_reader();
    optimiser.has_changed
}

impl Optimiser<'_> {
    /// Gives each table outside a recursion the definition that `rewrite` finds for it, if any.
    fn rewrite_tables(&mut self, rewrite: impl Fn(&mut Self, TableId) -> Option<Definition>) {
        for table in self.program.table_ids() {
            self.current = table;
            if !self.is_recursive[table.index()]
                && let Some(definition) = rewrite(self, table)
            {
                self.redefine(table, definition);
            }
        }
    }

    /// Replaces each rule outside a recursion by those that `rewrite` finds for it, if any. The first of these is
    /// rewritten again.
    fn rewrite_rules(&mut self, rewrite: impl Fn(&mut Self, &Rule) -> Option<Vec<Rule>>) {
        self.rewrite_tables(|optimiser, table| {
            let Definition::Rules(rules) = &optimiser.program[table].definition else { return None };
            let (mut rules, mut is_rewritten) = (rules.clone(), false);
            for at in 0..rules.len() {
                while rules[at].body.len() <= LONGEST_BODY
                    && let Some(mut replacements) = rewrite(optimiser, &rules[at])
                {
                    rules[at] = replacements.remove(0);
                    rules.extend(replacements);
                    is_rewritten = true;
                }
            }
            is_rewritten.then_some(Definition::Rules(rules))
        });
    }

    fn redefine(&mut self, table: TableId, definition: Definition) {
        self.program.tables[table.index()].definition = definition;
        self.has_changed = true;
    }

    fn table(&mut self, definition: Definition, arity: usize) -> TableId {
        if let Some(&known) = self.shared.get(&definition) {
            return known;
        }
        let (id, current) = (TableId(self.program.tables.len() as u32), &self.program[self.current]);
        let place = definition.rules().first().and_then(|rule| rule.place).or(current.place);
        self.program.tables.push(Table { name: current.name.clone(), arity, definition: definition.clone(), place });
        let is_constant = self.program.sources(id).iter().all(|source| self.is_constant[source.index()]);
        self.is_constant.push(is_constant);
        self.is_recursive.push(false);
        self.shared.insert(definition, id);
        id
    }

    /// A table for a part of the rule `whole`.
    fn helper(&mut self, whole: &Rule, mut head: Vec<Expr>, mut body: Vec<Literal>) -> TableId {
        Numbering::default().rename_rule(&mut head, &mut body);
        let (arity, rule) = (head.len(), Rule { head, body, place: whole.place });
        rule.copies().unwrap_or_else(|| self.table(Definition::Rules(vec![rule]), arity))
    }

    /// An atom for the values that a part of the rule `whole` gives to `columns`.
    fn projection(&mut self, whole: &Rule, columns: &[Var], body: Vec<Literal>) -> Atom {
        Atom::new(self.helper(whole, as_exprs(columns), body), columns.iter().copied())
    }

    /// The one rule of a table outside a recursion.
    fn only_rule(&self, table: TableId) -> Option<&Rule> {
        match &self.program[table].definition {
            Definition::Rules(rules) if rules.len() == 1 && !self.is_recursive[table.index()] => Some(&rules[0]),
            _ => None,
        }
    }
}

/// Hands out variables that a rule does not have.
struct Fresh(u32);

impl Fresh {
    fn after(rule: &Rule) -> Fresh {
        Fresh(rule.variable_count() as u32)
    }

    fn next(&mut self) -> Var {
        self.0 += 1;
        Var(self.0 - 1)
    }
}

/// Whether the literal can be evaluated apart from the rest of its rule: it can neither overflow nor count without end.
fn can_move(literal: &Literal) -> bool {
    !matches!(literal, Literal::Within(..) | Literal::Member(..))
        && !literal.expressions().into_iter().any(Expr::can_overflow)
}
