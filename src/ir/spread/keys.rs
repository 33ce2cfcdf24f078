//! Chooses the key of each rule and operator, so that few rows have to change their worker.
//!
//! A rule is spread by a variable: the atoms that have it are divided by its value, and each worker gets all of the
//! others. A cycle, be it a recursion or one through state, needs a column that all its tables pass on unchanged.
//! One pass, from the inputs on, finds the keys that a table can have without moving rows. A second, from the results
//! back, picks among them what the table's readers wish for.

use hashbrown::HashMap;

use super::{Reason, Share};
use crate::graph;
use crate::ir::{Atom, Definition, Expr, Literal, Program, Rule, TableId, Var};
use crate::value::Aggregator;

/// The cost of sending the changes of a table to other workers.
const MOVING: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// It is made where it is read: an entry, or a clock that belongs to one rule.
    WithReader,
    /// A view of a stream. It is made anew for each key by which it is read, and else has this one.
    View(Option<Var>),
    /// The key of each rule. One without is evaluated alike by all workers.
    Rules(Vec<Option<Var>>),
    /// An operator whose sources all have the key in the same column as itself.
    Column(usize),
    /// It stays where the rows of its source are.
    InPlace,
    /// An aggregate without keys, of which each worker works out a part.
    InParts,
    Alone(Reason),
    Front(Reason),
}

pub struct Keys<'a> {
    program: &'a Program,
    /// The strongly connected components, sources first, each with whether it has a cycle.
    pub components: Vec<(Vec<TableId>, bool)>,
    /// These are by table.
    pub choices: Vec<Choice>,
    pub is_constant: Vec<bool>,
    /// The columns by which it can be spread without moving rows. In a cycle, that is just its key.
    natural: Vec<Vec<usize>>,
    is_on_cycle: Vec<bool>,
}

/// The error is why nothing can be spread.
pub fn choose(program: &Program) -> Result<Keys<'_>, Reason> {
    if program.costs.is_some() || program.tables.iter().any(|table| matches!(table.definition, Definition::Unsolved(_)))
    {
        return Err(Reason::Solver);
    }
    if program.compares_positions {
        return Err(Reason::NestedRows);
    }
    let sources: Vec<Vec<usize>> =
        program.table_ids().map(|table| program.sources(table).into_iter().map(TableId::index).collect()).collect();
    let mut components: Vec<(Vec<TableId>, bool)> = Vec::new();
    for mut members in graph::components(&sources) {
        members.sort_unstable();
        let is_cyclic = members.len() > 1
            || sources[members[0]].contains(&members[0])
            || matches!(program.tables[members[0]].definition, Definition::Least(_));
        components.push((members.into_iter().map(|member| TableId(member as u32)).collect(), is_cyclic));
    }
    let mut keys = Keys {
        program,
        components: Vec::new(),
        choices: vec![Choice::InPlace; sources.len()],
        is_constant: program.constant_tables(),
        natural: vec![Vec::new(); sources.len()],
        is_on_cycle: vec![false; sources.len()],
    };
    keys.mark_entries_and_front();
    for (members, is_cyclic) in &components {
        if *is_cyclic {
            keys.choose_for_cycle(members.clone());
        } else {
            keys.natural[members[0].index()] = keys.natural_keys(members[0]);
        }
    }
    let mut wishes = vec![None; sources.len()];
    for (members, is_cyclic) in components.iter().rev() {
        for &table in members {
            if !is_cyclic && keys.choices[table.index()] == Choice::InPlace {
                keys.choices[table.index()] = keys.choose_for(table, wishes[table.index()]);
            }
            for (source, need) in program.sources(table).into_iter().zip(keys.needs(table)) {
                let wish = if let Share::Key(column) = need { Some(column) } else { None };
                let passed_on = wishes[table.index()].filter(|_| keys.choices[table.index()] == Choice::InPlace);
                wishes[source.index()] = wishes[source.index()].or(wish).or(passed_on);
            }
        }
    }
    keys.components = components;
    Ok(keys)
}

fn atoms(rule: &Rule) -> impl Iterator<Item = &Atom> {
    rule.body.iter().filter_map(Literal::atom)
}

impl Keys<'_> {
    fn mark_entries_and_front(&mut self) {
        let (program, readers) = (self.program, self.program.readers());
        let saved: Vec<TableId> =
            program.saved.clone().iter_mut().flat_map(|saved| saved.tables_mut()).map(|id| *id).collect();
        let reason_for_front = |table: TableId| match program[table].definition {
            Definition::Clock | Definition::Last => Some(Reason::EachTick),
            Definition::Memory { .. } | Definition::Edited { .. } if program.saved.is_some() => {
                Some(Reason::SavedState)
            }
            _ => saved.contains(&table).then_some(Reason::SavedState),
        };
        let first = program.table_ids().filter(|&table| reason_for_front(table).is_some());
        let is_front = graph::reachable(&readers, first.map(TableId::index));
        for table in program.table_ids() {
            if is_front[table.index()] {
                let reason = [table].into_iter().chain(program.sources(table)).find_map(reason_for_front);
                self.choices[table.index()] = Choice::Front(reason.unwrap_or(Reason::AfterFront));
            } else if program.is_entry(table) || self.is_clock_of_its_rules(table, &readers[table.index()]) {
                self.choices[table.index()] = Choice::WithReader;
            }
        }
    }

    /// Whether each rule that reads a guarded clock has all its guards as atoms. It can then have a clock of its own on
    /// each worker, which needs to run only while that worker's parts of those have rows.
    fn is_clock_of_its_rules(&self, clock: TableId, readers: &[usize]) -> bool {
        let Definition::GuardedClock { guards, .. } = &self.program[clock].definition else { return false };
        let has_guards = |rule: &Rule| {
            let is_positive =
                |table: TableId| rule.body.iter().filter_map(Literal::as_atom).any(|atom| atom.table == table);
            atoms(rule).all(|atom| atom.table != clock) || guards.iter().all(|&guard| is_positive(guard))
        };
        readers.iter().all(|&reader| {
            matches!(&self.program.tables[reader].definition, Definition::Rules(rules) if rules.iter().all(has_guards))
        })
    }

    pub fn is_own_clock(&self, table: TableId) -> bool {
        self.choices[table.index()] == Choice::WithReader && !self.program.is_entry(table)
    }

    /// The columns of an operator, or of a view of extremes, in which rows with different values never meet.
    fn key_columns(&self, table: TableId) -> Vec<usize> {
        let (arity, values) = (self.program[table].arity, self.program[table].values());
        let count = match &self.program[table].definition {
            Definition::RowsWindow { rows, .. } => return rows.by.clone(),
            Definition::Aggregate { keys, .. } | Definition::Top { keys, .. } | Definition::Extreme { keys, .. } => {
                *keys
            }
            Definition::Ranking(ranking) => ranking.keys,
            Definition::Least(_) => arity - 1,
            _ => values,
        };
        (0..count).collect()
    }

    /// The column by which an atom is divided if its rule is spread by `key`.
    fn column_for(&self, atom: &Atom, key: Var) -> Option<usize> {
        // The tick of a stream fact is not among the values that are handed out.
        let (table, natural) = (&self.program[atom.table], &self.natural[atom.table.index()]);
        let count = if self.choices[atom.table.index()] == Choice::WithReader { table.values() } else { table.arity };
        let columns = (0..count).filter(|&column| atom.arguments[column] == Expr::Var(key));
        columns.min_by_key(|column| !natural.contains(column))
    }

    /// Roughly how many rows move if a rule is spread by `key`; `None` if it cannot be.
    fn cost(&self, rule: &Rule, key: Var) -> Option<usize> {
        rule.body.iter().filter_map(Literal::as_atom).find_map(|atom| self.column_for(atom, key))?;
        let cost = |atom: &Atom| match (self.column_for(atom, key), self.is_constant[atom.table.index()]) {
            (Some(column), _) if self.natural[atom.table.index()].contains(&column) => 0,
            (Some(_), true) => 2,
            (None, true) => 3,
            (Some(_), false) => MOVING,
            (None, false) => 10 * MOVING,
        };
        Some(atoms(rule).filter(|atom| !self.is_own_clock(atom.table)).map(cost).sum())
    }

    fn natural_keys(&self, table: TableId) -> Vec<usize> {
        let (mut columns, definition) = (self.key_columns(table), &self.program[table].definition);
        for rule in definition.rules() {
            let cost = |&column: &usize| self.cost(rule, rule.head[column].as_var()?);
            columns.retain(|column| cost(column).is_some_and(|cost| cost < MOVING));
        }
        let sources = if definition.rules().is_empty() { self.program.sources(table) } else { Vec::new() };
        let suits_sources = |column: &usize| sources.iter().all(|source| self.natural[source.index()].contains(column));
        // Where rows must move to reach an operator, it can as well have any key.
        if columns.iter().any(suits_sources) || matches!(definition, Definition::TemporalFilter(..)) {
            columns.retain(suits_sources);
        }
        columns
    }

    fn key_of_rule(&self, rule: &Rule, wish: Option<usize>) -> Option<Var> {
        // An input leaves out the columns that nothing reads, so a variable that is used again comes first.
        let uses =
            |key: Var| crate::ir::variables::occurrences(&rule.head, &rule.body).filter(|&used| used == key).count();
        let cost = |key: Var| {
            let misses_wish = wish.is_some_and(|column| rule.head[column] != Expr::Var(key));
            Some((
                self.cost(rule, key)? + usize::from(misses_wish) * MOVING / 2,
                !rule.head.contains(&Expr::Var(key)),
                uses(key) == 1,
                key,
            ))
        };
        let mut candidates: Vec<Var> = atoms(rule).flat_map(Atom::variables).collect();
        candidates.sort_unstable();
        candidates.dedup();
        candidates.into_iter().filter_map(cost).min().map(|(.., key)| key)
    }

    fn choose_for(&self, table: TableId, wish: Option<usize>) -> Choice {
        let natural = &self.natural[table.index()];
        let column = wish.filter(|wish| natural.contains(wish)).or(natural.first().copied());
        match &self.program[table].definition {
            Definition::TemporalFilter(source, _) if !self.program.is_entry(*source) => Choice::InPlace,
            Definition::Expiring(rule, _) if atoms(rule).all(|atom| self.program.is_entry(atom.table)) => {
                Choice::View(self.key_of_rule(rule, wish))
            }
            definition @ (Definition::Rules(_) | Definition::Expiring(..)) => {
                Choice::Rules(definition.rules().iter().map(|rule| self.key_of_rule(rule, wish)).collect())
            }
            Definition::Extreme { rule, .. } | Definition::Streaks { rule, .. } => {
                column.map_or(Choice::Alone(Reason::NoKey), |column| Choice::Rules(vec![rule.head[column].as_var()]))
            }
            Definition::Aggregate {
                keys: 0,
                aggregator: Aggregator::Count | Aggregator::Min | Aggregator::Max,
                ..
            } => Choice::InParts,
            _ => column.map_or(Choice::Alone(Reason::NoKey), Choice::Column),
        }
    }

    fn choose_for_cycle(&mut self, mut members: Vec<TableId>) {
        members.retain(|member| self.choices[member.index()] == Choice::InPlace);
        let Some(&first) = members.first() else { return };
        let keys = (0..self.program[first].arity).find_map(|column| self.keys_of_cycle(&members, column));
        for &member in &members {
            let Some(column) = keys.as_ref().map(|keys| keys[&member]) else {
                self.choices[member.index()] = Choice::Alone(Reason::Cycle);
                continue;
            };
            self.natural[member.index()] = vec![column];
            self.is_on_cycle[member.index()] = true;
            self.choices[member.index()] = match self.program[member].definition.rules() {
                [] => Choice::Column(column),
                rules => Choice::Rules(rules.iter().map(|rule| rule.head[column].as_var()).collect()),
            };
        }
    }

    /// The key of each member, if the first has `column`: each must find it in all members that it reads.
    fn keys_of_cycle(&self, members: &[TableId], column: usize) -> Option<HashMap<TableId, usize>> {
        let (mut keys, mut pending) = (HashMap::from([(members[0], column)]), vec![members[0]]);
        while let Some(table) = pending.pop() {
            let (column, rules) = (keys[&table], self.program[table].definition.rules());
            let mut wanted: Vec<(TableId, Vec<usize>)> = Vec::new();
            if rules.is_empty() {
                self.key_columns(table).contains(&column).then_some(())?;
                wanted.extend(self.program.sources(table).into_iter().map(|source| (source, vec![column])));
            }
            for rule in rules {
                let key = rule.head[column].as_var().filter(|&key| self.cost(rule, key).is_some())?;
                for Atom { table, arguments } in atoms(rule) {
                    wanted.push((*table, (0..arguments.len()).filter(|&at| arguments[at] == Expr::Var(key)).collect()));
                }
            }
            for (source, columns) in wanted.into_iter().filter(|(source, _)| members.binary_search(source).is_ok()) {
                if !keys.contains_key(&source) {
                    keys.insert(source, *columns.first()?);
                    pending.push(source);
                }
                columns.contains(&keys[&source]).then_some(())?;
            }
        }
        Some(keys)
    }

    pub fn key_in_cycle(&self, table: TableId) -> Option<usize> {
        self.natural[table.index()].first().copied().filter(|_| self.is_on_cycle[table.index()])
    }

    /// How a rule needs the table of each of its atoms.
    pub fn needs_of_rule(&self, rule: &Rule, key: Option<Var>) -> Vec<Share> {
        atoms(rule).map(|atom| key.and_then(|key| self.column_for(atom, key)).map_or(Share::All, Share::Key)).collect()
    }

    /// Whether a view of a stream can have a column for its key, and by which variable.
    pub fn key_of_view(&self, rule: &Rule, column: usize) -> Option<Var> {
        rule.head[column]
            .as_var()
            .filter(|&key| rule.body[0].atom().is_some_and(|atom| self.column_for(atom, key).is_some()))
    }

    /// How a table needs each of [`Program::sources`].
    pub fn needs(&self, table: TableId) -> Vec<Share> {
        let rules = self.program[table].definition.rules();
        let alike = match &self.choices[table.index()] {
            Choice::View(key) => return self.needs_of_rule(&rules[0], *key),
            Choice::Rules(keys) => {
                return rules.iter().zip(keys).flat_map(|(rule, key)| self.needs_of_rule(rule, *key)).collect();
            }
            Choice::Column(column) => Share::Key(*column),
            Choice::WithReader | Choice::InPlace | Choice::InParts => Share::Any,
            Choice::Alone(_) | Choice::Front(_) => Share::First,
        };
        vec![alike; self.program.sources(table).len()]
    }
}
