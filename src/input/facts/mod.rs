//! Facts files: ground facts in the language's syntax, each perhaps with a time.

mod parser;
mod scan;
mod statements;

use std::path::Path;
use std::sync::Arc;

pub(super) use parser::FactParser;
pub use statements::{Evaluator, Flaw};
use statements::{Statement, Statements, is_change};

use super::source::Source;
use super::text::Text;
use super::{Error, Options};
use crate::value::{Tick, Value};

/// A fact as it is written, whatever the program says about its relation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WrittenFact {
    pub node: Option<Arc<str>>,
    /// Empty for a time alone.
    pub name: Arc<str>,
    pub tick: Option<Tick>,
    pub values: Vec<Value>,
    pub line: u64,
}

impl WrittenFact {
    fn new(statement: &Statement<'_>, line: u64) -> Result<WrittenFact, Flaw> {
        if is_change(statement.name) {
            let flaw = Flaw::new(format!("`{}` is a change to a table, and a fact is expected here", statement.name));
            return Err(flaw.help("write the facts with `--emit new` or `--emit all`"));
        }
        let values = statement.arguments.iter().map(|argument| argument.value(statement.text)).collect();
        Ok(WrittenFact {
            node: statement.node.map(Arc::from),
            name: statement.name.into(),
            tick: statement.tick,
            values,
            line,
        })
    }
}

/// All facts of a file, or of standard input for `-`, in the order in which they stand.
pub fn read_facts(path: &Path, options: &Options) -> Result<Vec<WrittenFact>, Error> {
    let mut text = Text::open(&Source::new(path)?, options)?;
    let (mut statements, mut facts) = (Statements::new(None, options), Vec::new());
    while !text.is_finished {
        text.fill()?;
        while let Some(step) = statements.step(text.rest(), text.is_finished, &mut |statement| {
            facts.push(WrittenFact::new(&statement, text.line)?);
            Ok(())
        }) {
            step.outcome.map_err(|flaw| located(flaw, &text))?;
            text.consume(step.bytes, step.lines);
        }
    }
    Ok(facts)
}

/// One fact, with or without its full stop.
pub fn parse_fact(text: &str, options: &Options) -> Result<WrittenFact, Error> {
    let written = format!("{}.", text.trim().strip_suffix('.').unwrap_or(text.trim()));
    let mut facts = Vec::new();
    let step = Statements::new(None, options).step(&written, true, &mut |statement| {
        facts.push(WrittenFact::new(&statement, 1)?);
        Ok(())
    });
    match (step, facts.pop()) {
        (Some(statements::Step { outcome: Err(flaw), .. }), _) => Err(Error(flaw.message).help_if_any(flaw.help)),
        (Some(step), Some(fact)) if step.bytes == written.len() && facts.is_empty() && !fact.name.is_empty() => {
            Ok(fact)
        }
        _ => Err(Error(format!("{} is not one fact", super::quoted(text)))),
    }
}

fn located(flaw: Flaw, text: &Text) -> Error {
    Error::at(&text.source.name, text.line, flaw.message).help_if_any(flaw.help)
}
