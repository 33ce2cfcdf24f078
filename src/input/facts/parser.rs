//! Turns the facts of a file into rows of the program's relations.

use std::sync::Arc;

use hashbrown::HashMap;

use super::located;
use super::scan::{Argument, Scanner, comment_length, statement_length};
use super::statements::{Flaw, Statement, Statements, is_change, is_space};
use crate::block::{BACKGROUND, Block, Label};
use crate::diagnostic::counted;
use crate::input::job::Job;
use crate::input::notes::{Intake, Note, Notes};
use crate::input::rows::Pass;
use crate::input::text::Text;
use crate::input::{Demand, Error, Policy, quoted};
use crate::program::{ADDED, Kind, REMOVED, Relation, RelationId, Type};
use crate::value::Value;

#[derive(Clone)]
pub struct FactParser {
    statements: Statements,
    target: Target,
    pass: Pass,
    bad_rows: Policy,
}

#[derive(Clone)]
struct Target {
    job: Job,
    by_name: Arc<HashMap<Arc<str>, Vec<RelationId>>>,
    /// These two are by relation.
    demands: Arc<[Demand]>,
    counts: Vec<Count>,
    has_ticks: bool,
    /// The last flaw lay with the program, so skipping the row would not help.
    is_hopeless: bool,
}

/// The rows that have not been reported yet.
#[derive(Clone, Copy, Default)]
struct Count {
    rows: u64,
    dropped: u64,
}

impl FactParser {
    pub fn new(job: &Job, pass: Pass) -> FactParser {
        let (options, mut by_name, mut demands) = (&job.setup.options, HashMap::<_, Vec<_>>::new(), Vec::new());
        for (index, relation) in job.setup.relations.iter().enumerate() {
            by_name.entry(relation.name.clone()).or_default().push(RelationId(index as u32));
            if relation.kind == Kind::Table {
                for sign in ['+', '-'] {
                    by_name
                        .entry(format!("{sign}{}", relation.name).into())
                        .or_default()
                        .push(RelationId(index as u32));
                }
            }
            demands.push(options.demand(RelationId(index as u32)));
        }
        let target = Target {
            job: job.clone(),
            by_name: Arc::new(by_name),
            counts: vec![Count::default(); demands.len()],
            demands: demands.into(),
            has_ticks: false,
            is_hopeless: false,
        };
        FactParser {
            statements: Statements::new(job.setup.clock.as_ref(), options),
            target,
            pass,
            bad_rows: options.bad_rows,
        }
    }

    /// Makes it fail at the first statement that is not made of literals.
    pub fn make_speculative(&mut self) {
        (self.statements.evaluator, self.bad_rows) = (None, Policy::Error);
    }

    pub fn has_ticks(&self) -> bool {
        self.target.has_ticks
    }

    pub fn set_has_ticks(&mut self, has_ticks: bool) {
        self.target.has_ticks = has_ticks;
    }

    /// Parses the whole statements at hand.
    pub fn parse(&mut self, text: &mut Text, block: &mut Block, notes: &mut Notes) -> Result<(), Error> {
        if self.pass == Pass::Times {
            return self.skim(text, block);
        }
        let outcome = self.parse_statements(text, block, notes);
        for (relation, count) in self.target.job.setup.relations.iter().zip(&mut self.target.counts) {
            if count.rows > 0 {
                let Count { rows, dropped } = std::mem::take(count);
                notes.add_intake(relation.name.clone(), Intake { rows, dropped, ..Intake::default() });
            }
        }
        outcome
    }

    fn parse_statements(&mut self, text: &mut Text, block: &mut Block, notes: &mut Notes) -> Result<(), Error> {
        loop {
            let mut add = |statement: Statement<'_>| self.target.add(&statement, text.line, block, notes);
            let Some(step) = self.statements.step(text.rest(), text.is_finished, &mut add) else { return Ok(()) };
            if let Err(flaw) = step.outcome {
                let error = located(flaw, text);
                if std::mem::take(&mut self.target.is_hopeless) && !self.target.job.setup.options.outlives_odd_rows() {
                    return Err(error);
                }
                notes.bad_row(error, self.bad_rows)?;
            }
            text.consume(step.bytes, step.lines);
        }
    }

    /// Reads only the times, and fails at a fact that has none and stands after one that has.
    fn skim(&mut self, text: &mut Text, block: &mut Block) -> Result<(), Error> {
        loop {
            let (rest, is_last) = (text.rest(), text.is_finished);
            let length = match rest.chars().next() {
                None => return Ok(()),
                Some(space) if is_space(space) => Some(space.len_utf8()),
                Some('%') => comment_length(rest, is_last),
                Some(_) => statement_length(rest, is_last),
            };
            let Some(length) = length else { return Ok(()) };
            let mut scanner = Scanner::new(&rest[..length], self.target.job.setup.clock.as_ref());
            if scanner.eat(b'@')
                && let Some(tick) = scanner.tick()
            {
                self.target.has_ticks = true;
                block.end_row(0, Label { tick, lane: 0, relation: None }, 0);
            } else if rest.starts_with('@')
                || (self.target.has_ticks && !rest.starts_with(|first| is_space(first) || first == '%'))
            {
                return Err(Error::unreadable(&text.source.name, "its order cannot be told from its times alone"));
            }
            text.consume(length, 0);
        }
    }
}

impl Target {
    #[inline]
    fn add(&mut self, statement: &Statement<'_>, line: u64, block: &mut Block, notes: &mut Notes) -> Result<(), Flaw> {
        let start = block.next_row();
        let mut relation = self.relation(statement).inspect_err(|_| self.is_hopeless = true)?;
        if let Some(id) = relation {
            let declared = &self.job.setup.relations[id.index()];
            self.check_time(statement, declared)?;
            push_arguments(statement, declared, block).inspect_err(|_| block.drop_row(start))?;
            if declared.kind == Kind::Table && statement.tick.is_some() {
                block.push_int(if statement.name.starts_with('-') { REMOVED } else { ADDED });
            }
            self.counts[id.index()].rows += 1;
            if !self.demands[id.index()].apply(block, start) {
                self.counts[id.index()].dropped += 1;
                relation = None;
            }
        } else if !statement.name.is_empty() {
            let name = self.unknown_name(statement)?;
            let note = Note::UnknownRelation { name: name.into(), arity: statement.arguments.len() };
            notes.add(note, 1, || format!("{}:{line}", self.job.source.name));
        }
        self.has_ticks |= statement.tick.is_some();
        block.end_row(start, Label { tick: statement.tick.unwrap_or(BACKGROUND), lane: self.job.lane, relation }, line);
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
            if relation.kind.is_external() {
                return Ok(Some(id));
            }
            if relation.arity() == statement.arguments.len() {
                return Err(undeclared(relation, statement));
            }
        }
        Ok(None)
    }

    /// The name by which to report a fact or a change that is skipped. Fails at a change to anything but a table.
    #[cold]
    fn unknown_name<'a>(&self, statement: &Statement<'a>) -> Result<&'a str, Flaw> {
        let name = &statement.name[usize::from(is_change(statement.name))..];
        let known = self.by_name.get(name).into_iter().flatten().map(|id| &self.job.setup.relations[id.index()]);
        for relation in known.filter(|_| is_change(statement.name)) {
            if relation.kind.is_external() || relation.arity() == statement.arguments.len() {
                let flaw = Flaw::new(format!("`{name}` is not declared as a `table`, so it cannot be changed"));
                return Err(flaw.help("declare it so, or write its facts with `--emit new` or `--emit all`"));
            }
        }
        // The additions and removals of one relation get one warning.
        let positive = name.trim_start_matches('-');
        Ok(if self.by_name.contains_key(positive) { name } else { positive })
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
            (Kind::Table, None) if statement.name != &**name => {
                Err(Flaw::new(format!("this change to the table `{name}` needs a time"))
                    .help(format!("write `@TICK {}…`; the first contents have no sign", statement.name)))
            }
            (Kind::Table, None) if self.has_ticks && self.job.source.is_pipe() => Err(Flaw::new(format!(
                "in a pipe, the first contents of the table `{name}` must come before the first tick"
            ))
            .help(format!("a later change has a time: `@TICK +{name}…`"))),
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
fn push_arguments(statement: &Statement<'_>, relation: &Relation, block: &mut Block) -> Result<(), Flaw> {
    if statement.arguments.len() != relation.arity() {
        let (declared, given) = (counted(relation.arity(), "column"), statement.arguments.len());
        return Err(Flaw::new(format!("`{}` has {declared}, but this fact has {given}", relation.name)));
    }
    for (argument, column) in statement.arguments.iter().zip(&relation.columns) {
        match (argument, column.type_) {
            (Argument::Text(range), Type::Text | Type::Any) => block.push_text(&statement.text[range.clone()]),
            (Argument::Value(Value::Int(int)), Type::Int | Type::Time | Type::Any) => block.push_int(*int),
            (_, type_) => block.push_value(&type_.fit(argument.value(statement.text)).ok_or_else(|| {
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
