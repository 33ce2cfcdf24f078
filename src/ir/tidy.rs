//! Copy propagation and dead code elimination on a lowered program.
//!
//! Lowering makes a table wherever one might be needed. Afterwards a table that only copies another is replaced by that
//! one, and the tables that no result depends on are dropped.

use super::{Base, Definition, Lifetime, Moment, Program, Rule, TableId};
use crate::graph;

pub fn tidy(program: &mut Program) {
    propagate_copies(program);
    remove_dead_tables(program);
}

/// For each table, one that has the same rows: a union-find forest whose roots are the tables that stay.
struct Originals(Vec<TableId>);

impl Originals {
    fn find(&self, mut table: TableId) -> TableId {
        while self.0[table.index()] != table {
            table = self.0[table.index()];
        }
        table
    }

    fn add_copy(&mut self, copy: TableId, source: TableId) {
        // Tables that copy each other in a cycle are empty, and one of them has to stay.
        let original = self.find(source);
        if original != copy {
            self.0[copy.index()] = original;
        }
    }
}

fn propagate_copies(program: &mut Program) {
    // A table of possible facts names the solver's atoms, so it must stay apart from all others.
    let mut is_pinned = vec![false; program.tables.len()];
    for table in solver_tables(program) {
        is_pinned[table.index()] = true;
    }
    // Candidates that only copy what has been admitted would make that operator its own input.
    for table in &program.tables {
        if let Definition::Least(least) = &table.definition {
            is_pinned[least.candidates.index()] = true;
        }
    }
    let replaceable: Vec<TableId> = program.table_ids().filter(|table| !is_pinned[table.index()]).collect();

    let mut originals = Originals(program.table_ids().collect());
    for &table in &replaceable {
        if let Definition::Rules(rules) = &program[table].definition
            && let [rule] = &rules[..]
            && let Some(source) = rule.copies()
        {
            originals.add_copy(table, source);
        }
    }
    // Whether a temporal filter removes anything depends on the original behind its source, so these come second.
    for &table in &replaceable {
        if let Definition::TemporalFilter(source, lifetime) = &program[table].definition
            && lives_within(program, originals.find(*source), lifetime)
        {
            originals.add_copy(table, *source);
        }
    }
    replace_tables(program, |table| originals.find(table));
}

/// Whether the rows of `source` are there only during `lifetime` anyway.
fn lives_within(program: &Program, source: TableId, lifetime: &Lifetime) -> bool {
    let Definition::Expiring(rule, own) = &program[source].definition else { return false };
    let arrival = first_seen(program, rule);
    let starts_no_sooner = |from: Moment| own.from.iter().chain(&arrival).any(|own| from.never_after(own));
    let ends_no_later = |through: Moment| own.through.iter().any(|own| own.never_after(&through));
    lifetime.from.iter().all(|from| over_variables(from, rule).is_some_and(starts_no_sooner))
        && lifetime.through.iter().all(|through| over_variables(through, rule).is_some_and(ends_no_later))
}

/// Restates a moment over the columns of a rule's head as one over the rule's variables.
fn over_variables(moment: &Moment, rule: &Rule) -> Option<Moment> {
    let mut moment = moment.clone();
    if let Some(column) = moment.variable() {
        moment.base = Base::Var(rule.head[column.index()].as_var()?);
    }
    Some(moment)
}

/// The earliest evaluation tick that sees the stream fact which an expiring rule reads.
fn first_seen(program: &Program, rule: &Rule) -> Option<Moment> {
    Some(Moment::from(program.arrival_tick(rule)?).plus(-program.look_ahead?))
}

/// By table: how often the results, or the tables that those depend on, mention it.
pub fn count_mentions(program: &mut Program) -> Vec<usize> {
    let mut roots: Vec<usize> = solver_tables(program).into_iter().map(|table| table.index()).collect();
    roots.extend(result_tables(program).into_iter().map(|table| table.index()));
    let sources: Vec<Vec<usize>> =
        program.table_ids().map(|table| program.sources(table).into_iter().map(TableId::index).collect()).collect();
    let is_live = graph::reachable(&sources, roots.iter().copied());
    let mut mentions = vec![0; sources.len()];
    let read = sources.iter().zip(is_live).filter(|(_, is_live)| *is_live).flat_map(|(sources, _)| sources);
    for &table in read.chain(&roots) {
        mentions[table] += 1;
    }
    mentions
}

fn remove_dead_tables(program: &mut Program) {
    let mentions = count_mentions(program);

    let mut new_ids = vec![None; program.tables.len()];
    for (index, table) in std::mem::take(&mut program.tables).into_iter().enumerate() {
        if mentions[index] > 0 {
            new_ids[index] = Some(TableId(program.tables.len() as u32));
            program.tables.push(table);
        }
    }
    replace_tables(program, |table| new_ids[table.index()].expect("what is live mentions only live tables"));
}

/// Every mention of a table as a name for the solver's atoms.
fn solver_tables(program: &mut Program) -> Vec<&mut TableId> {
    let mut tables: Vec<&mut TableId> =
        program.relations.iter_mut().filter_map(|relation| relation.possible.as_mut()).collect();
    for rule in &mut program.ground {
        let groups = rule.aggregates.iter_mut().map(|aggregate| &mut aggregate.group);
        for atom in rule.head.atoms_mut().iter_mut().chain(&mut rule.present).chain(&mut rule.absent).chain(groups) {
            tables.push(&mut atom.table);
        }
    }
    tables
}

/// Every mention of a table, other than in a definition and those of `solver_tables`.
fn result_tables(program: &mut Program) -> Vec<&mut TableId> {
    let mut tables = Vec::new();
    if let Some(failure) = &mut program.failure {
        tables.push(failure);
    }
    for (instances, _) in &mut program.violations {
        tables.push(instances);
    }
    for relation in &mut program.relations {
        tables.extend(
            [&mut relation.entry, &mut relation.first_contents, &mut relation.content, &mut relation.visible]
                .into_iter()
                .flatten(),
        );
    }
    for rule in &mut program.ground {
        tables.push(&mut rule.instances);
    }
    if let Some(saved) = &mut program.saved {
        tables.extend(saved.tables_mut());
    }
    for waker in &mut program.wakers {
        tables.extend(&mut waker.tables);
        if let Some(rest) = &mut waker.rest {
            tables.push(&mut rest.restless);
        }
    }
    tables
}

fn replace_tables(program: &mut Program, replacement: impl Fn(TableId) -> TableId) {
    for table in &mut program.tables {
        for source in table.definition.tables_mut() {
            *source = replacement(*source);
        }
    }
    for table in solver_tables(program) {
        *table = replacement(*table);
    }
    for table in result_tables(program) {
        *table = replacement(*table);
    }
}
