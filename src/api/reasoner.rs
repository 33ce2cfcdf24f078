//! The reasoner as embedders see it: by names and values, and with every call checked.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use super::{Changes, Error, ErrorKind, Fact, Program};
use crate::budget::Budget;
use crate::input::Saved;
use crate::machine;
use crate::program::{ADDED, Kind, REMOVED, RelationId};
use crate::reasoner::{self, Cost, Found, Gaps, Ticks};
use crate::state::{self, Commit, Folder, Part, Refusal, State};
use crate::value::{Tick, Value};

/// What one [`Reasoner`] may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    max_memory: usize,
    timeout: Option<Duration>,
}

/// Three quarters of the memory that the system allows the process, and no limit on time.
impl Default for Limits {
    fn default() -> Limits {
        static AVAILABLE: LazyLock<usize> = LazyLock::new(|| machine::available_memory(0));
        Limits { max_memory: *AVAILABLE / 4 * 3, timeout: None }
    }
}

impl Limits {
    /// The bytes that the reasoner may hold, by its own estimate. The rest of the process does not count.
    pub fn max_memory(self, bytes: usize) -> Limits {
        Limits { max_memory: bytes, ..self }
    }

    /// How long one call may evaluate or search.
    pub fn timeout(self, timeout: Duration) -> Limits {
        Limits { timeout: Some(timeout), ..self }
    }

    /// For a budget that serves one call, which starts now.
    pub(crate) fn impose_on(&self, budget: &Budget) {
        budget.set_max_memory(self.max_memory);
        if let Some(timeout) = self.timeout {
            budget.set_timeout(timeout);
        }
    }

    fn budget(&self) -> Budget {
        let budget = Budget::default();
        budget.set_max_memory(self.max_memory);
        budget
    }
}

/// Stops one [`Reasoner`] from another thread.
#[derive(Clone, Debug)]
pub struct Canceller(pub(crate) Budget);

impl Canceller {
    /// Makes the call that is evaluating, and all later ones, fail with [`ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

/// A program that is running on a stream.
///
/// The timeline starts where `#timeline` says, or else at the first tick of a fact or of [`Reasoner::advance`].
/// A clone goes on from the same state by itself, with limits of the same size.
pub struct Reasoner {
    program: Program,
    inner: reasoner::Reasoner,
    limits: Limits,
    budget: Budget,
    /// The latest tick of a fact or of `advance`.
    latest: Option<Tick>,
    had_answer: bool,
    /// Whether a `table` has been given first contents.
    has_contents: bool,
}

impl Clone for Reasoner {
    fn clone(&self) -> Reasoner {
        let (mut inner, budget) = (self.inner.clone(), self.limits.budget());
        inner.set_budget(&budget);
        Reasoner { program: self.program.clone(), inner, budget, ..*self }
    }
}

impl Reasoner {
    /// A reasoner that has seen no input, with the default limits.
    pub fn new(program: &Program) -> Reasoner {
        Reasoner::with_limits(program, Limits::default())
    }

    /// A reasoner that has seen no input.
    pub fn with_limits(program: &Program, limits: Limits) -> Reasoner {
        let budget = limits.budget();
        let inner = reasoner::Reasoner::new(program.compiled(), &budget);
        Reasoner {
            program: program.clone(),
            inner,
            limits,
            budget,
            latest: None,
            had_answer: true,
            has_contents: false,
        }
    }

    /// A reasoner that goes on from what [`Reasoner::save`] or `tidelog run --state` has left in a folder. The program
    /// may have changed, as long as the saved facts suffice for it.
    pub fn restore(program: &Program, folder: impl AsRef<Path>) -> Result<Reasoner, Error> {
        if let Some(input) = program.checked().relations.iter().find(|relation| relation.kind == Kind::Input) {
            let name = &input.name;
            return Err(refusal(format!(
                "the facts of the input `{name}` are not saved: `add` them, and then `resume`"
            )));
        }
        Reasoner::new(program).resume(folder)
    }

    /// Like [`Reasoner::restore`], for a new reasoner with other limits, or one that has been given the facts of its
    /// `input` relations again.
    pub fn resume(mut self, folder: impl AsRef<Path>) -> Result<Reasoner, Error> {
        if self.latest.is_some() || self.has_contents {
            return Err(refusal("only the facts of `input` relations can come before a saved state"));
        }
        let (path, program) = (folder.as_ref(), self.program.checked());
        let state = if path.is_dir() { State::load(&Folder::open(path)?)? } else { None };
        let state =
            state.ok_or_else(|| Error::new(ErrorKind::State, format!("`{}` has no saved state", path.display())))?;
        self.start_clock();
        if let Err(refusal) = state.restore(&mut self.inner, program, self.program.sources(), Gaps::Refuse) {
            let (Refusal::Gaps(message) | Refusal::Incompatible(message)) = refusal;
            return Err(Error::new(ErrorKind::State, message));
        }
        self.had_answer = self.tick().is_none() || self.inner.has_answer();
        let resumed = state.input.resume(&program.relations);
        let (floor, rows) = (resumed.floor, resumed.into_rows());
        self.inner.push(&rows, &rows.runs);
        floor.inspect(|&floor| self.inner.raise_watermark(floor));
        self.latest = self.inner.watermark();
        Ok(self)
    }

    /// Saves all that later ticks need in a folder, in place of any state that is there. After a crash, the folder has
    /// the old state or the new one.
    pub fn save(&mut self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let snapshot = self.inner.save().map_err(|error| self.program.describe(&error))?;
        let input = Saved::without_files(self.inner.watermark());
        let mut commit = Commit::checkpoint(&snapshot, input, Vec::new());
        commit.replaced.push((Part::Tables, Vec::new()));
        Ok(Folder::open(folder.as_ref())?.commit(Commit { outputs: Some(Vec::new()), ..commit })?)
    }

    /// A handle with which another thread can stop this reasoner.
    pub fn canceller(&self) -> Canceller {
        Canceller(self.budget.clone())
    }

    /// Adds a fact of an `input` relation, or to the first contents of a `table`. These come before the first tick.
    pub fn add(&mut self, relation: &str, values: &[Value]) -> Result<(), Error> {
        self.add_all(relation, [values])
    }

    /// Like [`Reasoner::add`], for many facts. If one is refused, none is added.
    pub fn add_all<R: AsRef<[Value]>>(
        &mut self,
        relation: &str,
        rows: impl IntoIterator<Item = R>,
    ) -> Result<(), Error> {
        let rows = rows.into_iter().map(|row| self.fit(relation, row.as_ref(), Kind::Input));
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        if self.latest.is_some() {
            return Err(refusal(
                "the facts of an `input`, and the first contents of a `table`, must come before the first tick",
            ));
        }
        for (relation, values) in rows {
            self.has_contents |= self.program.checked()[relation].kind == Kind::Table;
            self.inner.push_fact(relation, None, &values);
        }
        Ok(())
    }

    /// Adds a fact of a `stream`, or one that holds in a `table` from this tick on. Ticks must not go back, or be complete already.
    pub fn push(&mut self, tick: Tick, relation: &str, values: &[Value]) -> Result<(), Error> {
        self.push_all([(tick, relation, values)])
    }

    /// Like [`Reasoner::push`], for many facts in the order of their ticks. If one is refused, none is added.
    pub fn push_all<'a, R: AsRef<[Value]>>(
        &mut self,
        facts: impl IntoIterator<Item = (Tick, &'a str, R)>,
    ) -> Result<(), Error> {
        self.push_rows(facts, Kind::Stream, ADDED)
    }

    /// Takes a fact out of a `table` from this tick on. Of the changes to one fact in one tick, the last counts.
    pub fn remove(&mut self, tick: Tick, relation: &str, values: &[Value]) -> Result<(), Error> {
        self.push_rows([(tick, relation, values)], Kind::Table, REMOVED)
    }

    /// `sign` ends each row of a table.
    fn push_rows<'a, R: AsRef<[Value]>>(
        &mut self,
        facts: impl IntoIterator<Item = (Tick, &'a str, R)>,
        kind: Kind,
        sign: i64,
    ) -> Result<(), Error> {
        let (mut latest, mut rows) = (self.latest, Vec::new());
        for (tick, relation, values) in facts {
            let (relation, mut row) = self.fit(relation, values.as_ref(), kind)?;
            if self.program.checked()[relation].kind == Kind::Table {
                row.push(Value::Int(sign));
            }
            if let Some(latest) = latest.filter(|&latest| tick < latest || Some(tick) < self.inner.watermark()) {
                return Err(refusal(format!(
                    "a fact for tick {tick} is too late: the stream has reached tick {latest}"
                )));
            }
            self.check_tick(tick)?;
            latest = Some(tick);
            rows.push((tick, relation, row));
        }
        self.latest = latest;
        for (tick, relation, values) in rows {
            self.inner.push_fact(relation, Some(tick), &values);
        }
        Ok(())
    }

    /// Says that all facts up to `tick` have been pushed, and returns the changes that this settles, in order. A program
    /// that looks ahead holds back as many ticks as it needs.
    ///
    /// If a rule fails or a limit is reached, [`Error::finished`] has the ticks before that one, and every later call
    /// fails too.
    pub fn advance(&mut self, tick: Tick) -> Result<Vec<Changes>, Error> {
        self.complete(tick)?;
        self.collect(tick)
    }

    /// Like [`Reasoner::advance`], but hands on the changes of each tick as soon as they are known.
    pub fn advance_with(&mut self, tick: Tick, mut take: impl FnMut(Changes)) -> Result<(), Error> {
        self.complete(tick)?;
        self.start_clock();
        while let Some(changes) = self.next_changes(tick)? {
            take(changes);
        }
        Ok(())
    }

    /// Ends the input, and returns the remaining changes up to its last tick, or to that of the `#timeline`.
    pub fn finish(mut self) -> Result<Vec<Changes>, Error> {
        self.inner.end_input();
        match self.inner.timeline().last() {
            Some(last) => self.collect(last),
            None => Ok(Vec::new()),
        }
    }

    /// The last tick that is settled; `None` before the first.
    pub fn tick(&self) -> Option<Tick> {
        self.inner.reached()
    }

    /// The shown facts that hold at [`Reasoner::tick`], in no particular order.
    pub fn facts(&self) -> Result<Vec<Fact>, Error> {
        self.check_health()?;
        Ok(if self.tick().is_some() { named(&self.program, self.inner.answer(Ticks::Current)) } else { Vec::new() })
    }

    /// What the answer at [`Reasoner::tick`] costs, from the highest priority down; no other answer costs less. It is
    /// empty if there is no answer, or the program has nothing to optimise.
    pub fn cost(&self) -> Result<Vec<Cost>, Error> {
        self.check_health()?;
        Ok(self.tick().and_then(|_| self.inner.answer_cost()).unwrap_or_default())
    }

    /// Up to `most` optimal answers at [`Reasoner::tick`] that differ in what they show there, the chosen one first.
    pub fn answers(&mut self, most: usize) -> Result<Vec<Vec<Fact>>, Error> {
        self.check_health()?;
        let mut answers = Vec::new();
        if most > 0 && self.tick().is_some() {
            self.start_clock();
            let (mut meter, mut bytes) = (self.budget.meter(), 0);
            let outcome = self.inner.answers(Ticks::Current, |found| {
                let facts = named(&self.program, found);
                bytes += size_of_facts(&facts);
                meter.set(bytes);
                answers.push(facts);
                answers.len() < most
            });
            outcome.map_err(|error| self.program.describe(&error))?;
        }
        Ok(answers)
    }

    /// The relation of a fact, which is of this kind or a table, and its values as the columns hold them.
    fn fit(&self, name: &str, values: &[Value], kind: Kind) -> Result<(RelationId, Vec<Value>), Error> {
        let program = self.program.checked();
        let Some(relation) =
            program.find(name, values.len()).filter(|&id| [kind, Kind::Table].contains(&program[id].kind))
        else {
            return Err(refusal(format!("`{name}/{}` is not declared as {}", values.len(), kind.describe())));
        };
        let mut row = Vec::with_capacity(values.len());
        for (value, column) in values.iter().zip(&program[relation].columns) {
            let proper = if let Value::Float(float) = value { Value::float(*float) } else { Some(value.clone()) };
            let Some(fitting) = proper.and_then(|value| column.type_.fit(value)) else {
                let (column, type_) = (&column.name, column.type_.name());
                return Err(refusal(format!("`{value}` does not fit the column `{column}: {type_}` of `{name}`")));
            };
            row.push(fitting);
        }
        Ok((relation, row))
    }

    fn check_tick(&self, tick: Tick) -> Result<(), Error> {
        let allowed = self.inner.timeline().allowed();
        if allowed.contains(&tick) {
            return Ok(());
        }
        Err(refusal(format!("tick {tick} is not on the timeline, {}..{}", allowed.start(), allowed.end())))
    }

    fn check_health(&self) -> Result<(), Error> {
        self.inner.failure().map_or(Ok(()), |error| Err(self.program.describe(error)))
    }

    fn complete(&mut self, tick: Tick) -> Result<(), Error> {
        self.check_tick(tick)?;
        // A tick before the first fact does not move the start.
        if Some(tick) >= self.latest {
            self.latest = Some(tick);
            self.inner.name_tick(tick);
            self.inner.raise_watermark(tick + 1);
        }
        Ok(())
    }

    fn start_clock(&self) {
        if let Some(timeout) = self.limits.timeout {
            self.budget.set_timeout(timeout);
        }
    }

    fn collect(&mut self, through: Tick) -> Result<Vec<Changes>, Error> {
        self.start_clock();
        let (mut all, mut meter, mut bytes) = (Vec::new(), self.budget.meter(), 0);
        loop {
            match self.next_changes(through) {
                Ok(Some(changes)) => {
                    bytes += 2 * size_of::<Changes>() + size_of_facts(&changes.added) + size_of_facts(&changes.removed);
                    meter.set(bytes);
                    all.push(changes);
                }
                Ok(None) => return Ok(all),
                Err(error) => return Err(error.after(all)),
            }
        }
    }

    /// Steps to the next tick that shows a difference.
    fn next_changes(&mut self, through: Tick) -> Result<Option<Changes>, Error> {
        while let Some(tick) = self.inner.step_in_blocks(through).map_err(|error| self.program.describe(&error))? {
            let has_answer = self.inner.has_answer();
            let mut changes = Changes { tick, has_answer, added: Vec::new(), removed: Vec::new() };
            self.inner.changes(|relation, is_added, row| {
                let relation = self.program.checked()[relation].written_name().into();
                let facts = if is_added { &mut changes.added } else { &mut changes.removed };
                facts.push(Fact { relation, values: self.inner.interner().values(row) });
            });
            let has_flipped = std::mem::replace(&mut self.had_answer, has_answer) != has_answer;
            if has_flipped || !changes.added.is_empty() || !changes.removed.is_empty() {
                return Ok(Some(changes));
            }
        }
        Ok(None)
    }
}

impl From<state::Error> for Error {
    fn from(error: state::Error) -> Error {
        Error::new(ErrorKind::State, error.to_string())
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Input, message)
}

fn named(program: &Program, facts: Vec<Found>) -> Vec<Fact> {
    let name =
        |fact: Found| Fact { relation: program.checked()[fact.relation].written_name().into(), values: fact.values };
    facts.into_iter().map(name).collect()
}

/// With the room that a growing list leaves unused.
fn size_of_facts(facts: &[Fact]) -> usize {
    facts.iter().map(|fact| 4 * size_of::<Fact>() + size_of_val(&fact.values[..])).sum()
}
