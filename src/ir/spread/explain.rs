//! Says for each rule of the text how its work is divided among workers.

use hashbrown::HashMap;

use super::{Note, Reason, keys, stages};
use crate::diagnostic::Place;
use crate::ir::{self, Definition, Expr, Literal, RelationId, TableId};
use crate::program::{Formula, Program, Rule};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub rule: Place,
    /// The variables by which its parts are spread. A `_` goes by the name of its column.
    pub keys: Vec<String>,
    /// Why it needs one worker, in whole or in part.
    pub alone: Option<&'static str>,
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Reason::Solver => "the program needs the solver",
            Reason::NestedRows => "the program has a `rows` window inside another",
            Reason::EachTick => "it has to be tried at each tick",
            Reason::SavedState => "it reads state that is saved",
            Reason::AfterFront => "it reads the results of a rule that has to be tried at each tick",
            Reason::Cycle => "it is on a cycle that passes no column on unchanged",
            Reason::NoKey => "an aggregate or a `rows` window in it has no key",
        }
    }
}

pub fn explain(source: &Program) -> Vec<Placement> {
    let program = ir::lower(source, &ir::Options { observe: source.relation_ids().collect(), ..Default::default() });
    let notes = match keys::choose(&program) {
        Ok(keys) => stages::cut(&program, &keys).1,
        Err(reason) => source.rules.iter().map(|rule| (Some(rule.place()), TableId(0), Note::Alone(reason))).collect(),
    };
    let (mut by_place, mut by_table) = (HashMap::<_, Vec<Note>>::new(), HashMap::<_, Vec<Note>>::new());
    for (place, table, note) in notes {
        by_place.entry(place).or_default().push(note);
        by_table.entry(table).or_default().push(note);
    }
    let mut relations: HashMap<TableId, Vec<RelationId>> = HashMap::new();
    for (id, relation) in source.relation_ids().zip(&program.relations) {
        for table in [relation.entry, relation.first_contents, relation.content].into_iter().flatten() {
            relations.entry(table).or_default().push(id);
        }
    }

    let mut placements: Vec<Placement> = Vec::new();
    for rule in &source.rules {
        // A rule that only copies, or that is like an earlier one, has no table of its own.
        let shared = || by_table.get(&program.relations[rule.head_atom()?.relation.index()].content?);
        let mut placement = Placement { rule: rule.place(), keys: Vec::new(), alone: None };
        for note in by_place.get(&Some(rule.place())).or_else(shared).into_iter().flatten() {
            match *note {
                Note::Alone(reason) => placement.alone = placement.alone.or(Some(reason.text())),
                Note::By(table, column) => {
                    let name = key_name(source, rule, &origins(&program, &relations, table, column));
                    placement.keys.extend(name.filter(|name| !placement.keys.contains(name)));
                }
            }
        }
        if placements.last().is_none_or(|last| last.rule != placement.rule) {
            placements.push(placement);
        }
    }
    placements
}

/// The columns of relations from which a column of a table has its values, the nearest first.
fn origins(
    program: &ir::Program,
    relations: &HashMap<TableId, Vec<RelationId>>,
    mut table: TableId,
    mut column: usize,
) -> Vec<(RelationId, usize)> {
    let (mut origins, mut seen) = (Vec::new(), Vec::new());
    while !seen.contains(&table) {
        seen.push(table);
        origins.extend(relations.get(&table).into_iter().flatten().map(|&relation| (relation, column)));
        let earlier = match program[table].definition.rules().first() {
            None if matches!(program[table].definition, Definition::Aggregate { keys, .. } if column == keys) => None,
            None => program.sources(table).first().map(|&source| (source, column)),
            Some(rule) => rule.body.iter().filter_map(Literal::as_atom).find_map(|atom| {
                let is_key = |argument: &Expr| argument.as_var().is_some() && Some(argument) == rule.head.get(column);
                Some((atom.table, atom.arguments.iter().position(is_key)?))
            }),
        };
        let Some(earlier) = earlier else { break };
        (table, column) = earlier;
    }
    origins
}

fn key_name(source: &Program, rule: &Rule, origins: &[(RelationId, usize)]) -> Option<String> {
    let atoms: Vec<_> = rule.premises().into_iter().chain(rule.conclusions()).flat_map(Formula::atoms).collect();
    for &(relation, column) in origins {
        let arguments = atoms
            .iter()
            .filter(|(atom, ..)| atom.relation == relation)
            .filter_map(|(atom, ..)| atom.arguments.get(column));
        let mut variables =
            arguments.filter_map(|argument| Some(&rule.variables[argument.as_variable()?.index()])).peekable();
        if variables.peek().is_some() {
            let named = variables.find(|variable| variable.is_named()).map(|variable| &variable.name);
            return Some(named.unwrap_or(&source[relation].columns[column].name).to_string());
        }
    }
    None
}
