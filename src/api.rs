//! The library's interface. All of it is a promise to users, so it is kept small.

use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::check::{self, Checked, Database, Unit};
use crate::diagnostic::{Sources, render};
use crate::engine::{self, Engine};
use crate::input::read_text;
use crate::output::show_atom;
use crate::program::{self, Kind, RelationId};
use crate::store::Word;
use crate::value::{MAX_TICK, Tick, Value};

/// A checked program. It is cheap to clone.
#[derive(Clone)]
pub struct Program(Arc<(program::Program, Sources)>);

/// What went wrong, worded for people as the command line words it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A fact of a shown relation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Fact {
    /// The relation's name.
    pub relation: Arc<str>,
    /// One for each column.
    pub values: Vec<Value>,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show_atom(&self.relation, &self.values, &[], None))
    }
}

/// How a tick differs from the one before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The tick.
    pub tick: Tick,
    /// Whether the program has an answer from this tick on. Without one, only `output` relations are shown.
    pub has_answer: bool,
    /// The facts that start to hold.
    pub added: Vec<Fact>,
    /// The facts that no longer hold.
    pub removed: Vec<Fact>,
}

impl Program {
    /// Checks the text of a `.lars` file. An `#include` in it is relative to the working directory.
    pub fn compile(text: &str) -> Result<Program, Error> {
        let options = check::Options::default();
        let Checked { unit, sources, diagnostics, .. } =
            check::check(&mut Database::default(), Path::new("program"), text, &options, &read_text);
        let errors: String =
            diagnostics.iter().filter(|found| found.is_error()).map(|error| render(error, &sources, false)).collect();
        match unit {
            _ if !errors.is_empty() => Err(Error(errors)),
            Unit::Program(program) => Ok(Program(Arc::new((program, sources)))),
            Unit::Network(_) => Err(Error("this is a network, not a single program".into())),
        }
    }
}

/// A program that is running on a stream.
///
/// The timeline starts where `#timeline` says, or else at the first tick of a fact or of [`Reasoner::advance`].
#[derive(Clone)]
pub struct Reasoner {
    program: Program,
    engine: Engine,
    look_ahead: Option<Tick>,
    /// The stream facts of the program that are not pushed yet, by tick.
    written: VecDeque<program::Fact>,
    /// The latest tick of a fact or of `advance`, and whether it is complete.
    latest: Option<(Tick, bool)>,
    had_answer: bool,
    failure: Option<Error>,
}

impl Reasoner {
    /// A reasoner that has seen no input.
    pub fn new(program: &Program) -> Reasoner {
        let (source, _) = &*program.0;
        let mut written: Vec<program::Fact> = source.facts.iter().filter(|fact| fact.tick.is_some()).cloned().collect();
        written.sort_by_key(|fact| fact.tick);
        let (engine, look_ahead) = (Engine::new(source, &engine::Options::default()), source.look_ahead());
        Reasoner {
            program: program.clone(),
            engine,
            look_ahead,
            written: written.into(),
            latest: None,
            had_answer: true,
            failure: None,
        }
    }

    /// Adds a fact of an `input` relation. These come before the first tick.
    pub fn add(&mut self, relation: &str, values: &[Value]) -> Result<(), Error> {
        let (relation, row) = self.row(relation, values, Kind::Input)?;
        if self.latest.is_some() {
            return Err(Error("the facts of an `input` must come before the first tick".into()));
        }
        self.engine.add(relation, &row);
        Ok(())
    }

    /// Adds a fact of a `stream`. Ticks must not go back, or be complete already.
    pub fn push(&mut self, tick: Tick, relation: &str, values: &[Value]) -> Result<(), Error> {
        let (relation, row) = self.row(relation, values, Kind::Stream)?;
        if let Some((latest, _)) = self.latest.filter(|&latest| (tick, false) < latest) {
            return Err(Error(format!("a fact for tick {tick} is too late: the stream has reached tick {latest}")));
        }
        self.reach(tick, false)?;
        self.engine.push(relation, tick, &row);
        Ok(())
    }

    /// Says that all facts up to `tick` have been pushed, and returns the changes that this settles, in order. A program
    /// that looks ahead holds back as many ticks as it needs. After an error in a rule, every later call returns it too.
    pub fn advance(&mut self, tick: Tick) -> Result<Vec<Changes>, Error> {
        self.reach(tick, true)?;
        self.evaluate(self.look_ahead.map_or(Tick::MIN, |ahead| tick.saturating_sub(ahead)))
    }

    /// Ends the input, and returns the remaining changes up to its last tick, or to that of the `#timeline`.
    pub fn finish(mut self) -> Result<Vec<Changes>, Error> {
        let (source, _) = &*self.program.0;
        let ends = [
            self.latest.map(|(tick, _)| tick),
            self.written.back().and_then(|fact| fact.tick),
            source.timeline.and_then(|timeline| timeline.last),
        ];
        let Some(last) = ends.into_iter().flatten().max().or(source.timeless.then_some(0)) else {
            return Ok(Vec::new());
        };
        self.reach(last, true)?;
        self.evaluate(last)
    }

    fn row(&mut self, name: &str, values: &[Value], kind: Kind) -> Result<(RelationId, Vec<Word>), Error> {
        let (source, _) = &*self.program.0;
        let found = source.find(name, values.len()).filter(|&id| source[id].kind == kind);
        let id =
            found.ok_or_else(|| Error(format!("`{name}/{}` is not declared as {}", values.len(), kind.describe())))?;
        let word = |(value, column): (&Value, &program::Column)| {
            let proper = if let Value::Float(float) = value { Value::float(*float) } else { Some(value.clone()) };
            let misfit = || {
                Error(format!(
                    "`{value}` does not fit the column `{}: {}` of `{name}`",
                    column.name,
                    column.type_.name()
                ))
            };
            Ok(self.engine.interner_mut().word(&proper.and_then(|value| column.type_.fit(value)).ok_or_else(misfit)?))
        };
        Ok((id, values.iter().zip(&source[id].columns).map(word).collect::<Result<_, _>>()?))
    }

    /// Moves the input on to `tick`, with the facts that the program has for it and earlier ticks.
    fn reach(&mut self, tick: Tick, is_complete: bool) -> Result<(), Error> {
        let timeline = self.program.0.0.timeline;
        let allowed = timeline.map_or(-MAX_TICK, |timeline| timeline.first)
            ..=timeline.and_then(|timeline| timeline.last).unwrap_or(MAX_TICK);
        let first = self.written.front().and_then(|fact| fact.tick).map_or(tick, |written| written.min(tick));
        if let Some(outside) = [first, tick].into_iter().find(|tick| !allowed.contains(tick)) {
            return Err(Error(format!(
                "tick {outside} is not on the timeline, {}..{}",
                allowed.start(),
                allowed.end()
            )));
        }
        if self.latest.is_none() {
            self.engine.start(timeline.map_or(first, |timeline| timeline.first));
        }
        self.latest = self.latest.max(Some((tick, is_complete)));
        while let Some(fact) = self.written.pop_front_if(|fact| fact.tick <= Some(tick)) {
            let row: Vec<Word> = fact.values.iter().map(|value| self.engine.interner_mut().word(value)).collect();
            self.engine.push(fact.relation, fact.tick.unwrap_or(tick), &row);
        }
        Ok(())
    }

    fn evaluate(&mut self, through: Tick) -> Result<Vec<Changes>, Error> {
        let (source, sources) = &*self.program.0;
        let mut all = Vec::new();
        while self.failure.is_none() {
            let tick = match self.engine.advance(through) {
                Ok(Some(tick)) => tick,
                Ok(None) => return Ok(all),
                Err(error) => {
                    self.failure = Some(Error(error.describe(sources, source.clock.as_ref())));
                    break;
                }
            };
            let mut changes =
                Changes { tick, has_answer: self.engine.has_answer(), added: Vec::new(), removed: Vec::new() };
            self.engine.changes(|relation, is_added, row| {
                let fact = Fact { relation: source[relation].name.clone(), values: self.engine.interner().values(row) };
                if is_added { &mut changes.added } else { &mut changes.removed }.push(fact);
            });
            let has_flipped = std::mem::replace(&mut self.had_answer, changes.has_answer) != changes.has_answer;
            all.extend((has_flipped || !changes.added.is_empty() || !changes.removed.is_empty()).then_some(changes));
        }
        self.failure.clone().map_or(Ok(all), Err)
    }
}
