//! What the commands lend to the readers of input: the budget, and the whole language for the facts of a facts file.

use std::path::Path;

use crate::budget::Budget;
use crate::check::{self, Database, Unit};
use crate::input::{Flaw, Options};
use crate::output::sort_facts;
use crate::program::{Effect, Kind, Relation, RelationId, Rule};
use crate::reasoner::{Compiled, Reasoner, Ticks};
use crate::syntax::lexer::{self, Token};
use crate::value::{Clock, Value};

/// How input is read if no flag says otherwise.
pub fn default_options() -> Options {
    Options { budget: super::budget().clone(), evaluator: Some(evaluate), ..Options::default() }
}

/// Reads a statement as a program of its own. The checker knows pools, arithmetic and what to say about mistakes.
fn evaluate(atom: &str, clock: Option<&Clock>, budget: &Budget) -> Result<Vec<(String, Vec<Value>)>, Flaw> {
    let clock = clock.map_or(String::new(), |clock| {
        format!("#clock {}ns \"{}\".\n", clock.tick_nanoseconds(), clock.zone().iana_name().unwrap_or("UTC"))
    });
    let no_files = |_: &Path| Err(std::io::ErrorKind::Unsupported.into());
    let (path, options) = (Path::new("facts"), check::Options::default());
    let checked = check::check(&mut Database::default(), path, &(clock + atom), &options, &no_files);
    if let Some(error) = checked.diagnostics.into_iter().find(|found| found.is_error()) {
        return Err(Flaw { message: error.message, help: error.help });
    }
    let Unit::Program(program) = checked.unit else { return Err(Flaw::no_fact()) };
    let has_body = lexer::tokens(atom).any(|(token, _)| token == Token::If);
    let is_atom = |rule: &Rule| rule.effect == Effect::Plain && rule.head_atom().is_some();
    let is_plain = |relation: &Relation| relation.kind == Kind::Background;
    if has_body || !program.rules.iter().all(is_atom) || !program.relations.iter().all(is_plain) {
        return Err(Flaw::no_fact());
    }
    let written = |relation: RelationId, values: Vec<Value>| (program[relation].name.to_string(), values);
    if program.rules.is_empty() {
        return Ok(program.facts.iter().map(|fact| written(fact.relation, fact.values.clone())).collect());
    }
    // The checker leaves ranges to the engine.
    let mut reasoner = Reasoner::new(&Compiled::new(&program, &Default::default()), budget);
    reasoner.end_input();
    reasoner.run_through(0).map_err(|error| Flaw::new(error.describe(&checked.sources, None)))?;
    let mut found = reasoner.answer(Ticks::Current);
    sort_facts(&program, &mut found);
    Ok(found.into_iter().map(|fact| written(fact.relation, fact.values)).collect())
}
