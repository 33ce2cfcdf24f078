//! Turns the facts of a file into rows of the program's relations.

use std::sync::Arc;

use hashbrown::HashMap;

use super::located;
use super::scan::{Argument, Scanner, comment_length, statement_length};
use super::statements::{Flaw, Statement, Statements, is_space};
use crate::diagnostic::counted;
use crate::input::batch::{BACKGROUND, Batch, Label};
use crate::input::notes::Note;
use crate::input::reader::{Job, Pass, Rows};
use crate::input::text::Text;
use crate::input::{Error, quoted};
use crate::program::{Kind, Relation, RelationId, Type};
use crate::value::Value;

pub struct FactRows {
    text: Text,
    statements: Statements,
    target: Target,
    pass: Pass,
}

struct Target {
    job: Job,
    by_name: HashMap<Arc<str>, Vec<RelationId>>,
    has_ticks: bool,
    /// The last flaw lay with the program, so skipping the row would not help.
    is_hopeless: bool,
}

impl FactRows {
    pub fn open(job: &Job, pass: Pass) -> Result<FactRows, Error> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (index, relation) in job.setup.relations.iter().enumerate() {
            by_name.entry(relation.name.clone()).or_default().push(RelationId(index as u32));
        }
        let target = Target { job: job.clone(), by_name, has_ticks: false, is_hopeless: false };
        Ok(FactRows {
            text: Text::open(&job.source)?,
            statements: Statements::new(job.setup.clock.as_ref()),
            target,
            pass,
        })
    }

    /// Reads only the times, and fails at a fact that has none and stands after one that has.
    fn skim(&mut self, batch: &mut Batch) -> Result<(), Error> {
        loop {
            let (rest, is_last) = (self.text.rest(), self.text.is_finished);
            let length = match rest.chars().next() {
                None => return Ok(()),
                Some(space) if is_space(space) => Some(space.len_utf8()),
                Some('%') => comment_length(rest, is_last),
                Some(_) => statement_length(rest, is_last),
            };
            let Some(length) = length else { return Ok(()) };
            let mut scanner = Scanner::new(&rest[..length], self.target.job.setup.clock.as_ref());
            if let Some(tick) = scanner.eat(b'@').then(|| scanner.tick()).flatten() {
                self.target.has_ticks = true;
                batch.end_row(0, Label { tick, lane: 0, relation: None }, 0);
            } else if rest.starts_with('@')
                || (self.target.has_ticks && !rest.starts_with(|first| is_space(first) || first == '%'))
            {
                return Err(Error::unreadable(&self.text.source.name, "its order cannot be told from its times alone"));
            }
            self.text.consume(length, 0);
        }
    }
}

impl Rows for FactRows {
    fn read(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        self.text.fill()?;
        if self.pass == Pass::Times {
            return self.skim(batch).map(|()| !self.text.is_finished);
        }
        loop {
            let mut add = |statement: Statement<'_>| self.target.add(&statement, self.text.line, batch);
            let Some(step) = self.statements.step(self.text.rest(), self.text.is_finished, &mut add) else { break };
            if let Err(flaw) = step.outcome {
                let error = located(flaw, &self.text);
                if self.target.is_hopeless {
                    return Err(error);
                }
                batch.notes.bad_row(error, self.target.job.setup.options.bad_rows)?;
            }
            self.text.consume(step.bytes, step.lines);
        }
        if self.text.is_finished {
            self.text.note_encoding(&mut batch.notes);
        }
        Ok(!self.text.is_finished)
    }

    fn is_quick(&self) -> bool {
        true
    }
}

impl Target {
    #[inline]
    fn add(&mut self, statement: &Statement<'_>, line: u64, batch: &mut Batch) -> Result<(), Flaw> {
        let start = batch.next_row();
        let relation = self.relation(statement).inspect_err(|_| self.is_hopeless = true)?;
        if let Some(id) = relation {
            let relation = &self.job.setup.relations[id.index()];
            self.check_time(statement, relation)?;
            push_arguments(statement, relation, batch).inspect_err(|_| batch.drop_row(start))?;
        } else if !statement.name.is_empty() {
            let note = Note::UnknownRelation { name: statement.name.into(), arity: statement.arguments.len() };
            batch.notes.add(note, 1, || format!("{}:{line}", self.job.source.name));
        }
        self.has_ticks |= statement.tick.is_some();
        batch.end_row(start, Label { tick: statement.tick.unwrap_or(BACKGROUND), lane: self.job.lane, relation }, line);
        Ok(())
    }

    /// The declared relation of a fact; `None` if the program does not mention it.
    #[inline]
    fn relation(&self, statement: &Statement<'_>) -> Result<Option<RelationId>, Flaw> {
        if let Some(node) = statement.node {
            return Err(Flaw::new(format!("this fact is for the node `{node}`, but the program is not a network")));
        }
        for &id in self.by_name.get(statement.name).into_iter().flatten() {
            let relation = &self.job.setup.relations[id.index()];
            if matches!(relation.kind, Kind::Stream | Kind::Input) {
                return Ok(Some(id));
            }
            if relation.arity() == statement.arguments.len() {
                return Err(undeclared(relation, statement));
            }
        }
        Ok(None)
    }

    #[inline]
    fn check_time(&self, statement: &Statement<'_>, relation: &Relation) -> Result<(), Flaw> {
        let name = &relation.name;
        match (relation.kind, statement.tick) {
            (Kind::Stream, None) => Err(Flaw::new(format!("`{name}` is a stream, so this fact needs a time"))
                .help(format!("a time applies only to the one fact after it: write `@TICK {name}…`"))),
            (Kind::Input, Some(_)) => Err(Flaw::new(format!("`{name}` is an `input`, so its facts have no time"))
                .help("leave the time out, or declare a `stream`")),
            (Kind::Input, None) if self.has_ticks && self.job.source.is_pipe() => {
                Err(Flaw::new(format!("in a pipe, the facts of the input `{name}` must come before the first tick")))
            }
            _ => Ok(()),
        }
    }
}

fn undeclared(relation: &Relation, statement: &Statement<'_>) -> Flaw {
    let columns: Vec<&str> = relation.columns.iter().map(|column| &*column.name).collect();
    let columns = if columns.is_empty() { String::new() } else { format!("({})", columns.join(", ")) };
    let (name, keyword) = (&relation.name, if statement.tick.is_some() { "stream" } else { "input" });
    let flaw =
        Flaw::new(format!("the program does not declare `{name}/{}`, so it cannot be given facts", relation.arity()));
    match relation.kind {
        Kind::Undefined | Kind::Background => flaw.help(format!("add `{keyword} {name}{columns}.`")),
        _ => {
            flaw.help(format!("add `{keyword} {name}{columns}.`, and give the relation that rules define another name"))
        }
    }
}

#[inline]
fn push_arguments(statement: &Statement<'_>, relation: &Relation, batch: &mut Batch) -> Result<(), Flaw> {
    if statement.arguments.len() != relation.arity() {
        let (declared, given) = (counted(relation.arity(), "column"), statement.arguments.len());
        return Err(Flaw::new(format!("`{}` has {declared}, but this fact has {given}", relation.name)));
    }
    for (argument, column) in statement.arguments.iter().zip(&relation.columns) {
        match (argument, column.type_) {
            (Argument::Text(range), Type::Text | Type::Any) => batch.push_text(&statement.text[range.clone()]),
            (Argument::Value(Value::Int(int)), Type::Int | Type::Time | Type::Any) => batch.push_int(*int),
            (_, type_) => batch.push_value(&type_.fit(argument.value(statement.text)).ok_or_else(|| {
                let value = quoted(&argument.value(statement.text).to_string());
                Flaw::new(format!(
                    "{value} does not fit the column `{}: {}` of `{}`",
                    column.name,
                    type_.name(),
                    relation.name
                ))
            })?),
        }
    }
    Ok(())
}
