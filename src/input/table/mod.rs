//! Tables and logs: CSV and its relatives, JSON Lines, and raw lines.
//!
//! `header` finds the layout, `delimited` and `json` cut a row into a `record`, and a `binding` makes a fact of that
//! as a declaration says, with `cells` for single values and `terms` for the rest. `rows` runs them over an input,
//! except where `plain` can take a short cut.

mod binding;
mod cells;
mod delimited;
mod header;
mod json;
mod numbers;
mod plain;
mod record;
mod rows;
mod terms;
mod timing;

use std::path::Path;
use std::sync::Arc;

pub(super) use rows::TableRows;

use super::batch::{BACKGROUND, Batch};
use super::reader::{Content, Job, Pass, Rows, Setup};
use super::{Error, Notes, Options, source};
use crate::diagnostic::{Span, nearest};
use crate::program::{Column, Kind, Program, Relation, RelationId, Source, Term, Type, VariableId};
use crate::value::{Clock, Tick, Value};

#[derive(Clone, Debug)]
pub struct TableRow {
    /// The `node` column, if it was asked for and is not empty.
    pub node: Option<Arc<str>>,
    /// `None` for an `input` relation.
    pub tick: Option<Tick>,
    pub values: Vec<Value>,
    pub line: u64,
}

/// All rows of a table as facts of a declared relation, in the order in which they stand. `path` may be `-` or a glob.
pub fn read_table(
    path: &Path,
    relation: &Relation,
    clock: Option<&Clock>,
    has_node: bool,
    options: &Options,
    notes: &mut Notes,
) -> Result<Vec<TableRow>, Error> {
    let mut relation = relation.clone();
    if has_node && let Some(mapping) = relation.mapping.as_mut().map(Arc::make_mut) {
        mapping.columns.push(Term::Variable(VariableId(mapping.sources.len() as u32), Span::default()));
        mapping.sources.push(Source::Column("node".into()));
        relation.columns.push(Column { name: "node".into(), type_: Type::Text });
    }
    let (relations, clock, options) = (vec![relation], clock.cloned(), options.clone());
    let setup = Arc::new(Setup { relations, clock, timeline: None, options, keeps_lines: true });
    let (relations, mut found) = (vec![(RelationId(0), 0)], Vec::new());
    for source in source::Source::matching(path)? {
        let content = Content::Table { is_log: false, relations: relations.clone() };
        let job = Job { source, lane: 0, content, setup: setup.clone() };
        let (mut rows, mut batch) = (TableRows::open(&job, false, &relations, Pass::Whole)?, Batch::default());
        batch.keeps_lines = true;
        let mut has_more = true;
        while has_more {
            batch.clear();
            has_more = rows.read(&mut batch)?;
            notes.absorb(&mut batch.notes, &mut Vec::new());
            found.extend(batch.runs.iter().map(|run| {
                let mut values = batch.values(run);
                let node = values.pop_if(|_| has_node).and_then(|node| node.as_text().map(Arc::from));
                TableRow { node, tick: Some(run.label.tick).filter(|&tick| tick != BACKGROUND), values, line: run.line }
            }));
        }
    }
    Ok(found)
}

/// The `stream` or `input` relation of that name.
pub(super) fn find_relation(program: &Program, name: &str) -> Result<RelationId, Error> {
    let is_declared = |id: &RelationId| matches!(program[*id].kind, Kind::Stream | Kind::Input);
    program.named(name).find(is_declared).ok_or_else(|| {
        let declared: Vec<&str> = program.relation_ids().filter(is_declared).map(|id| &*program[id].name).collect();
        let error = Error(format!("the program declares no `stream` or `input` called `{name}`"));
        match (program.named(name).next(), nearest(name, declared.iter().copied())) {
            (Some(id), _) => {
                let columns = vec!["COLUMN"; program[id].arity()].join(", ");
                error.help(format!("add `stream {name}({columns}).` or `input {name}({columns}).`"))
            }
            (_, Some(near)) => error.help(format!("did you mean `{near}`?")),
            _ if declared.is_empty() => error,
            _ => error.help(format!("it declares `{}`", declared.join("`, `"))),
        }
    })
}
