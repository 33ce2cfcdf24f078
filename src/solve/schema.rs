//! What the ground rules tell about their tables, before there is any instance.

use crate::graph;
use crate::ir::{Atom, Definition, GroundHead, GroundRule, Program, TableId};

/// The properties that all atoms of one table share.
#[derive(Clone, Default)]
pub struct Properties {
    /// The table that gets the facts of the chosen answer.
    pub chosen: Option<TableId>,
    /// Its facts are choices, and do not just follow from choices.
    pub is_guessed: bool,
    /// Its atoms are no facts, but stand for parts of formulas or for the tuples of aggregates.
    pub is_defined: bool,
    /// Some instance may name one of its atoms other than through an aggregate.
    pub is_named: bool,
    /// Its atoms keep the supports that the first tick gives them.
    pub is_lasting: bool,
    /// Its atoms may lie on a positive loop.
    pub is_recursive: bool,
    /// Such a loop may pass through an aggregate.
    pub is_recursive_through_aggregate: bool,
    /// For defined atoms, by sign: taking away facts of its loop never makes the literal true.
    pub is_monotone: [bool; 2],
    /// How many keys the aggregates over it have.
    pub key_lengths: Vec<usize>,
}

pub struct Schema {
    tables: Vec<Properties>,
    /// The positions of the ground rules that this solver works on.
    pub rules: Vec<usize>,
    /// By ground rule: it keeps the instances that the first tick gives it.
    pub is_lasting_rule: Vec<bool>,
    /// Some head is a formula other than a disjunction of atoms.
    pub has_formula_heads: bool,
    /// The table of the cost tuples, if they depend on a choice.
    pub costs: Option<TableId>,
    pub written_priorities: Vec<i64>,
}

impl std::ops::Index<TableId> for Schema {
    type Output = Properties;

    fn index(&self, table: TableId) -> &Properties {
        &self.tables[table.index()]
    }
}

/// The atoms that a head can make true.
pub fn derived_atoms(head: &GroundHead) -> &[Atom] {
    match head {
        GroundHead::OneOf(atoms) => atoms,
        GroundHead::Choice(atom) | GroundHead::Supports(atom) | GroundHead::Defines(atom) => std::slice::from_ref(atom),
        GroundHead::Formula(_) => &[],
    }
}

/// A node of the signed dependency graph: "an atom of the table holds", or "does not hold".
fn node(table: TableId, sign: bool) -> usize {
    2 * table.index() + usize::from(sign)
}

impl Schema {
    /// With `explores`, it includes the rules that only decide what is shown. `is_fixed` tells the tables that never
    /// change after the first tick.
    pub fn new(program: &Program, explores: bool, is_fixed: impl Fn(TableId) -> bool) -> Schema {
        let mut schema = Schema {
            tables: vec![Properties { is_lasting: true, ..Properties::default() }; program.tables.len()],
            rules: Vec::new(),
            is_lasting_rule: program.ground.iter().map(|rule| is_fixed(rule.instances)).collect(),
            has_formula_heads: false,
            costs: None,
            written_priorities: Vec::new(),
        };
        if let Some(costs) = &program.costs {
            schema.costs = program.relations[costs.relation.index()].possible;
            schema.written_priorities = costs.written_priorities.clone();
        }
        for relation in &program.relations {
            if let (Some(possible), Some(content)) = (relation.possible, relation.content)
                && program[content].definition == Definition::Chosen(possible)
            {
                schema.tables[possible.index()].chosen = Some(content);
                schema.tables[possible.index()].is_guessed = relation.guessed;
            }
        }
        for (position, rule) in program.ground.iter().enumerate() {
            if explores || !rule.only_shows {
                schema.add_rule(position, rule);
            }
        }
        schema.find_recursion(program);
        schema
    }

    pub fn table_count(&self) -> usize {
        self.tables.len()
    }

    fn add_rule(&mut self, position: usize, rule: &GroundRule) {
        self.rules.push(position);
        for atom in derived_atoms(&rule.head) {
            self.tables[atom.table.index()].is_lasting &= self.is_lasting_rule[position];
        }
        match &rule.head {
            GroundHead::Defines(atom) => self.tables[atom.table.index()].is_defined = true,
            GroundHead::Formula(atom) => {
                self.tables[atom.table.index()].is_named = true;
                self.has_formula_heads = true;
            }
            GroundHead::OneOf(_) | GroundHead::Choice(_) | GroundHead::Supports(_) => {}
        }
        for atom in rule.present.iter().chain(&rule.absent) {
            self.tables[atom.table.index()].is_named = true;
        }
        for aggregate in &rule.aggregates {
            let tuples = &mut self.tables[aggregate.group.table.index()];
            tuples.is_defined = true;
            if !tuples.key_lengths.contains(&aggregate.group.arguments.len()) {
                tuples.key_lengths.push(aggregate.group.arguments.len());
            }
        }
    }

    /// The signed dependency graph. That a fact does not hold needs no reason, so such a node has no successors. Two
    /// negations in a formula make a positive dependency, and an aggregate may depend on its tuples either way.
    fn dependencies(&self, program: &Program) -> Vec<Vec<usize>> {
        let mut needs = vec![Vec::new(); 2 * self.tables.len()];
        for rule in self.rules.iter().map(|&position| &program.ground[position]) {
            for head in derived_atoms(&rule.head) {
                let signs: &[bool] = if self[head.table].is_defined { &[true, false] } else { &[true] };
                for &sign in signs {
                    let needs = &mut needs[node(head.table, sign)];
                    needs.extend(rule.present.iter().map(|atom| node(atom.table, sign)));
                    needs.extend(rule.absent.iter().map(|atom| node(atom.table, !sign)));
                    for aggregate in &rule.aggregates {
                        needs.extend([node(aggregate.group.table, true), node(aggregate.group.table, false)]);
                    }
                }
            }
        }
        needs
    }

    fn find_recursion(&mut self, program: &Program) {
        let needs = self.dependencies(program);
        let mut within_formulas = needs.clone();
        for table in program.table_ids().filter(|&table| !self[table].is_defined) {
            within_formulas[node(table, true)].clear();
        }
        for members in graph::components(&needs) {
            if !graph::is_cycle(&members, &needs) {
                continue;
            }
            let tables = members.iter().map(|&member| TableId(member as u32 / 2));
            let facts: Vec<TableId> = tables.filter(|&table| !self[table].is_defined).collect();
            let has_aggregate = members.iter().any(|&member| !self.tables[member / 2].key_lengths.is_empty());
            for member in members {
                let properties = &mut self.tables[member / 2];
                properties.is_recursive = true;
                properties.is_recursive_through_aggregate |= has_aggregate;
                if properties.is_defined {
                    let occurs = graph::reachable(&within_formulas, [member]);
                    properties.is_monotone[member % 2] = !facts.iter().any(|&table| occurs[node(table, false)]);
                }
            }
        }
    }
}
