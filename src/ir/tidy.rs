//! Removes the tables that only copy another, and those that nothing needs.

use super::{Base, Definition, Lifetime, Moment, Program, TableId};
use crate::graph;

pub fn tidy(mut program: Program) -> Program {
    // A table of possible facts names the solver's atoms, so it must stay apart from all others.
    let mut is_pinned = vec![false; program.tables.len()];
    solver_tables(&mut program).into_iter().for_each(|table| is_pinned[table.index()] = true);
    let mut target: Vec<TableId> = program.table_ids().collect();
    let resolve = |target: &[TableId], mut table: TableId| {
        while target[table.index()] != table {
            table = target[table.index()];
        }
        table
    };
    for needless_views in [false, true] {
        for table in program.table_ids().filter(|table| !is_pinned[table.index()]) {
            let source = match &program[table].definition {
                Definition::Rules(rules) if rules.len() == 1 => rules[0].copies(),
                Definition::TemporalFilter(source, lifetime) if needless_views => {
                    Some(resolve(&target, *source)).filter(|&source| is_within(&program, source, lifetime))
                }
                _ => None,
            };
            if let Some(source) = source.map(|source| resolve(&target, source)).filter(|&source| source != table) {
                target[table.index()] = source;
            }
        }
    }
    replace_tables(&mut program, |table| resolve(&target, table));

    let sources: Vec<Vec<usize>> =
        program.table_ids().map(|table| program.sources(table).into_iter().map(TableId::index).collect()).collect();
    let is_needed = graph::reachable(&sources, roots(&mut program).into_iter().map(|table| table.index()));
    let position: Vec<u32> = is_needed
        .iter()
        .scan(0, |count, &is_needed| Some(std::mem::replace(count, *count + u32::from(is_needed))))
        .collect();
    let mut keep = is_needed.iter();
    program.tables.retain(|_| keep.next() == Some(&true));
    replace_tables(&mut program, |table| TableId(position[table.index()]));
    program
}

/// Whether the rows of a table are there only during `lifetime` anyway.
fn is_within(program: &Program, source: TableId, lifetime: &Lifetime) -> bool {
    let Definition::Expiring(rule, own) = &program[source].definition else { return false };
    let in_rule = |moment: &Moment| {
        let column = moment.variable().map(|column| rule.head[column.index()].as_var());
        Some(Moment { base: column.map_or(Some(moment.base), |variable| variable.map(Base::Var))?, ..moment.clone() })
    };
    let arrival =
        rule.body[0].as_atom().filter(|atom| program[atom.table].definition == Definition::Arrivals).and_then(|atom| {
            Some(Moment::from(atom.arguments[atom.arguments.len() - 2].as_var()?).plus(-program.look_ahead?))
        });
    let starts_later = |from: Moment| own.from.iter().chain(&arrival).any(|own| from.never_after(own));
    let ends_sooner = |through: Moment| own.through.iter().any(|own| own.never_after(&through));
    lifetime.from.iter().all(|from| in_rule(from).is_some_and(starts_later))
        && lifetime.through.iter().all(|through| in_rule(through).is_some_and(ends_sooner))
}

fn solver_tables(program: &mut Program) -> Vec<&mut TableId> {
    let mut tables: Vec<&mut TableId> =
        program.relations.iter_mut().filter_map(|relation| relation.possible.as_mut()).collect();
    for rule in &mut program.ground {
        let groups = rule.aggregates.iter_mut().map(|aggregate| &mut aggregate.group);
        let atoms = rule.head.atoms_mut().iter_mut().chain(&mut rule.present).chain(&mut rule.absent).chain(groups);
        tables.extend(atoms.map(|atom| &mut atom.table));
    }
    tables
}

/// Every mention of a table, other than in a definition and those of `solver_tables`.
fn outer_tables(program: &mut Program) -> Vec<&mut TableId> {
    let Program { relations, failure, violations, ground, wakers, .. } = program;
    let mut tables: Vec<&mut TableId> =
        failure.iter_mut().chain(violations.iter_mut().map(|(table, _)| table)).collect();
    tables.extend(
        relations
            .iter_mut()
            .flat_map(|relation| [&mut relation.entry, &mut relation.content, &mut relation.visible])
            .flatten(),
    );
    tables.extend(ground.iter_mut().map(|rule| &mut rule.instances));
    for waker in wakers {
        tables.extend(waker.tables.iter_mut().chain(waker.rest.as_mut().map(|rest| &mut rest.restless)));
    }
    tables
}

fn roots(program: &mut Program) -> Vec<TableId> {
    let mut roots: Vec<TableId> = solver_tables(program).into_iter().map(|table| *table).collect();
    roots.extend(outer_tables(program).into_iter().map(|table| *table));
    roots
}

fn replace_tables(program: &mut Program, replacement: impl Fn(TableId) -> TableId) {
    let replace = |table: &mut TableId| *table = replacement(*table);
    program.tables.iter_mut().flat_map(|table| table.definition.tables_mut()).for_each(replace);
    solver_tables(program).into_iter().for_each(replace);
    outer_tables(program).into_iter().for_each(replace);
}
