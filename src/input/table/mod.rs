//! Tables and logs: CSV and its relatives, JSON Lines, raw lines and, in `typed`, Parquet.
//!
//! `header` finds the layout, `delimited` and `json` cut a row into a `record`, and a `binding` makes a fact of that
//! as a declaration says, with `cells` and `times` for single values and `terms` for the rest. `parser` runs them over
//! a text. `groups` adds the cells that a `match` finds in a line, and `changes` the sign of a change to a `table`.
//!
//! `usual` is the fast path, with `grid` and `json_scan` for lines, `shortcut` for cells and `backtrack` for regexes. Each
//! leaves all that is unusual to the general code, and is tested against it.

mod backtrack;
mod binding;
mod cells;
mod changes;
mod columnar;
mod delimited;
mod grid;
mod grid_column;
mod groups;
mod header;
mod json;
mod json_scan;
mod numbers;
mod parser;
mod patterns;
mod record;
mod shortcut;
mod terms;
mod times;
mod timing;
#[cfg(feature = "arrow")]
mod typed;
mod usual;

use std::path::Path;
use std::sync::Arc;

pub(super) use parser::{Carry, TableParser};
pub(super) use patterns::Patterns;
#[cfg(feature = "arrow")]
pub use typed::Frame;
#[cfg(feature = "arrow")]
pub(super) use typed::TypedRows;

use super::job::{Content, Job, Setup, TableKind, Target};
use super::rows::{Pass, Rows};
use super::{Error, Notes, Options, source};
use crate::block::{BACKGROUND, Block};
use crate::diagnostic::{Span, nearest};
use crate::program::{Column, Program, Relation, RelationId, Source, Term, Type, VariableId};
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
    let setup = Arc::new(Setup { keeps_lines: true, ..Setup::new(vec![relation], clock.cloned(), options) });
    let (mut found, mut block) = (Vec::new(), Block::default());
    for (earlier_inputs, mut source) in source::Source::matching(path)?.into_iter().enumerate() {
        source.stays_open = true;
        let targets = vec![Target { relation: RelationId(0), lane: 0, earlier_inputs }];
        let job = Job {
            source,
            lane: 0,
            content: Content::Table { kind: TableKind::Columns, targets },
            setup: setup.clone(),
        };
        let (mut rows, mut has_more) = (Rows::open(&job, Pass::Whole)?, true);
        while has_more {
            has_more = rows.read(&mut block, notes)?;
            for run in &block.runs {
                let mut values = block.values(run);
                let node = values.pop_if(|_| has_node).and_then(|node| node.as_text().map(Arc::from));
                let tick = Some(run.label.tick).filter(|&tick| tick != BACKGROUND);
                found.push(TableRow { node, tick, values, line: run.line });
            }
        }
    }
    Ok(found)
}

/// The `stream`, `input` or `table` relation of that name.
pub(super) fn find_relation(program: &Program, name: &str) -> Result<RelationId, Error> {
    let is_declared = |id: &RelationId| program[*id].kind.is_external();
    program.named(name).find(is_declared).ok_or_else(|| {
        let declared: Vec<&str> = program.relation_ids().filter(is_declared).map(|id| &*program[id].name).collect();
        let error = Error(format!("the program declares no `stream`, `input` or `table` called `{name}`"));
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
