//! Finds the finite machine of a program by running the reasoner on every input from every state.
//!
//! A state is the reasoner between two ticks, up to a shift in time, which its fingerprint tells. One step gives the
//! reasoner the facts of one tick. A program that looks ahead is evaluated a fixed *delay* behind its input, and the
//! ticks that are then still held back are a state's *ending*.

use std::sync::Arc;

use hashbrown::HashMap;

use super::automata::{Numbering, START, Search, State, Symbol, Table};
use super::{Limits, NoResult, Result};
use crate::budget::LimitExceeded;
use crate::diagnostic::{Place, Sources, counted};
use crate::program::{self, Formula, Head, Kind, Program, Reach, Relation, RelationId, Shape};
use crate::reasoner::{self, Cause, Compiled, Options, Reasoner, Ticks, Unshiftable};
use crate::value::{Tick, Value};

/// Reasoners are kept for this many states that wait to be explored. The others are found again from the start.
const MOST_REASONERS: usize = 20_000;
/// Looking further ahead than this needs more states than any limit allows, or as long to find that out.
const LONGEST_DELAY: usize = 1 << 20;

/// The facts that a tick shows, with the names of their relations, sorted.
pub type Shown = Vec<(Arc<str>, Vec<Value>)>;
/// The stream facts of one tick. The first may also have facts of `input` relations, which then stay.
pub type Input = Vec<(RelationId, Vec<Value>)>;

/// What the ticks after the last input are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Afterwards {
    /// They exist and are empty, as under `run`.
    Empty,
    /// The timeline ends with the input, as for a word.
    Nothing,
}

pub struct Explorer<'a> {
    program: &'a Program,
    sources: &'a Sources,
    delay: usize,
    afterwards: Afterwards,
    /// The program can have several answers at a tick.
    has_choices: bool,
    /// What each symbol stands for. More may be added while exploring.
    pub inputs: Vec<Input>,
    /// Numbers what ticks show. Nothing has the number 0, also while the first tick is held back.
    pub shown: Numbering<Shown>,
    /// The facts of `input` relations that a first tick has brought. No fingerprint shows them.
    backgrounds: Numbering<Input>,
    /// The ticks that are held back, a number in `backgrounds`, and the fingerprint.
    search: Search<(usize, u32, Box<[u8]>)>,
    start: Reasoner,
    /// Each with the number of ticks that it has read.
    reasoners: HashMap<State, (Reasoner, Tick)>,
    endings: Vec<Box<[u32]>>,
}

impl<'a> Explorer<'a> {
    /// The `delay` must be at least [`delay`] of the program.
    pub fn new(
        program: &'a Program,
        sources: &'a Sources,
        delay: usize,
        afterwards: Afterwards,
        limits: Limits<'_>,
    ) -> Result<Explorer<'a>> {
        if let Some(fact) = program.facts.iter().find(|fact| program[fact.relation].kind == Kind::Stream) {
            let place = sources.location(fact.place);
            return Err(NoResult::Undecided(format!(
                "the stream fact at {place} ties the program to one tick; move the stream to a facts file"
            )));
        }
        if let Some(table) = program.relations.iter().find(|relation| relation.kind == Kind::Table) {
            let (name, place) = (table.written_name(), sources.location(table.place));
            return Err(NoResult::Undecided(format!(
                "the changes to the table `{name}` at {place} are not explored; declare it as an `input`, or keep it \
                 as memory that a stream changes"
            )));
        }
        // Answers that show the same facts count as one, so show all that a choice could change.
        let has_choices = program.relations.iter().any(|relation| relation.guessed);
        let mut watched = program.clone();
        let chosen = program.relation_ids().filter(|&id| program[id].guessed);
        let hidden = chosen.filter(|&id| program.shown.iter().all(|shown| shown.relation != id));
        watched
            .shown
            .extend(hidden.map(|relation| program::Shown { relation, columns: program[relation].columns.clone() }));
        let options = Options {
            explore: has_choices,
            ends_later: afterwards == Afterwards::Nothing && delay > 0,
            fingerprints: true,
            ordering_columns: match &watched.shown[..] {
                [word] if afterwards == Afterwards::Nothing => program[word.relation].arity().saturating_sub(1),
                _ => 0,
            },
            ..Options::default()
        };
        let mut start = Reasoner::new(&Compiled::new(&watched, &options), limits.budget);
        start.name_tick(0);
        let mut shown = Numbering::default();
        shown.number(Shown::new());
        let (search, inputs, reasoners) = (Search::new((0, 0, Box::default()), limits), Vec::new(), HashMap::new());
        Ok(Explorer {
            program,
            sources,
            delay,
            afterwards,
            has_choices,
            inputs,
            shown,
            backgrounds: Numbering::default(),
            search,
            start,
            reasoners,
            endings: vec![Box::default()],
        })
    }

    pub fn states(&self) -> usize {
        self.search.len()
    }

    /// What the ticks that are held back in `state` show if the input ends there, the oldest first.
    pub fn ending(&self, state: State) -> &[u32] {
        &self.endings[state as usize]
    }

    /// The state after one more tick of input, and what the tick shows that is evaluated then.
    pub fn step(&mut self, state: State, symbol: Symbol) -> Result<(State, u32)> {
        if !self.reasoners.contains_key(&state) {
            let (word, mut reasoner) = (self.search.word(state), self.start.clone());
            for (tick, &symbol) in word.iter().enumerate() {
                self.feed(&mut reasoner, tick as Tick, symbol)?;
            }
            self.reasoners.insert(state, (reasoner, word.len() as Tick));
        }
        let (mut reasoner, tick) = self.reasoners[&state].clone();
        let evaluated = self.feed(&mut reasoner, tick, symbol)?;
        let explain = |explorer: &Self, trouble| explorer.explain(trouble, state, symbol);
        let output =
            evaluated.map_or(Ok(0), |tick| self.read(&mut reasoner, tick)).map_err(|trouble| explain(self, trouble))?;
        let held = self.delay.min(tick as usize + 1);
        let fingerprint = self.fingerprint(&reasoner)?;
        let background = if state == START {
            let given = self.inputs[symbol].iter().filter(|(relation, _)| self.program[*relation].kind == Kind::Input);
            self.backgrounds.number(given.cloned().collect())
        } else {
            self.search.key(state).1
        };
        let (next, is_new) = self.search.reach(state, symbol, (held, background, fingerprint.into()))?;
        if is_new {
            let ending = self.finish(&reasoner, tick, held).map_err(|trouble| explain(self, trouble))?;
            self.endings.push(ending);
            if self.reasoners.len() < MOST_REASONERS {
                self.reasoners.insert(next, (reasoner, tick + 1));
            }
        }
        Ok((next, output))
    }

    fn fingerprint(&self, reasoner: &Reasoner) -> Result<Vec<u8>> {
        reasoner.fingerprint().map_err(|Unshiftable { rule, cause }| {
            let culprit =
                rule.map_or("the program".into(), |rule| format!("the rule at {}", self.sources.location(rule)));
            NoResult::Undecided(format!("{culprit} {cause}"))
        })
    }

    /// Says that no more steps will be taken from `state`.
    pub fn release(&mut self, state: State) {
        self.reasoners.remove(&state);
    }

    /// Gives the reasoner the input of `tick`. Returns the tick that could then be evaluated, if one could.
    fn feed(&self, reasoner: &mut Reasoner, tick: Tick, symbol: Symbol) -> Result<Option<Tick>> {
        for (relation, values) in &self.inputs[symbol] {
            reasoner.push_fact(*relation, (self.program[*relation].kind != Kind::Input).then_some(tick), values);
        }
        reasoner.raise_watermark(tick + 1);
        let due = Some(tick - self.delay as Tick).filter(|&due| due >= 0);
        if let Some(due) = due {
            reasoner.run_through(due).map_err(|error| self.failed(&error))?;
        }
        Ok(due)
    }

    fn finish(&mut self, reasoner: &Reasoner, last: Tick, held: usize) -> std::result::Result<Box<[u32]>, Trouble> {
        if held == 0 {
            return Ok(Box::default());
        }
        let mut reasoner = reasoner.clone();
        match self.afterwards {
            Afterwards::Nothing => reasoner.end_timeline(last),
            Afterwards::Empty => reasoner.end_input(),
        }
        let evaluate = |tick| {
            reasoner.run_through(tick)?;
            self.read(&mut reasoner, tick)
        };
        (last + 1 - held as Tick..=last).map(evaluate).collect()
    }

    /// What the reasoner shows at `tick`, which it has just evaluated.
    fn read(&mut self, reasoner: &mut Reasoner, tick: Tick) -> std::result::Result<u32, Trouble> {
        if !reasoner.has_answer() {
            return Err(Trouble::Answers("no answer", tick));
        }
        let mut facts = Shown::new();
        for relation in self.program.shown.iter().map(|shown| shown.relation) {
            let name: Arc<str> = self.program[relation].written_name().into();
            facts.extend(reasoner.facts(relation).map(|row| (name.clone(), reasoner.interner().values(row))));
        }
        facts.sort_unstable();
        let mut answers = 0;
        if self.has_choices {
            reasoner.answers(Ticks::All, |_| {
                answers += 1;
                answers < 2
            })?;
        }
        if answers > 1 { Err(Trouble::Answers("several answers", tick)) } else { Ok(self.shown.number(facts)) }
    }

    fn explain(&self, trouble: Trouble, state: State, symbol: Symbol) -> NoResult {
        const LONGEST_QUOTED: usize = 30;
        let (how_many, tick) = match trouble {
            Trouble::Reasoner(error) => return self.failed(&error),
            Trouble::Answers(how_many, tick) => (how_many, tick),
        };
        let word = self.search.word_through(state, symbol);
        let ticks = word.iter().enumerate().flat_map(|(at, &symbol)| {
            let facts = self.inputs[symbol].iter().map(|(relation, values)| (&self.program[*relation], &values[..]));
            statements(at, facts, true)
        });
        let stream = match word.len() {
            ..=LONGEST_QUOTED => format!("the stream `{}`", ticks.collect::<Vec<_>>().join(" ")),
            length => format!("a stream of {length} ticks"),
        };
        let file = self.sources.name(Default::default());
        NoResult::Undecided(format!(
            "each tick must have one answer, but `{file}` has {how_many} at tick {tick} of {stream}"
        ))
    }

    fn failed(&self, error: &reasoner::Error) -> NoResult {
        match error.cause {
            Cause::Limit(exceeded @ LimitExceeded::Time(_)) => exceeded.into(),
            Cause::Limit(_) => NoResult::Error(error.describe(self.sources, None)),
            _ => NoResult::Undecided(format!("some stream stops the program: {}", error.describe(self.sources, None))),
        }
    }
}

enum Trouble {
    Reasoner(reasoner::Error),
    /// How many there are, and at which tick.
    Answers(&'static str, Tick),
}

impl From<reasoner::Error> for Trouble {
    fn from(error: reasoner::Error) -> Trouble {
        Trouble::Reasoner(error)
    }
}

pub fn write_fact(name: &str, values: &[Value]) -> String {
    let values: Vec<String> = values.iter().map(Value::to_string).collect();
    if values.is_empty() { name.into() } else { format!("{name}({})", values.join(",")) }
}

/// The statements of a facts file for one tick. A tick without stream facts is written only if it `is_named`.
pub fn statements<'f>(
    tick: usize,
    facts: impl Iterator<Item = (&'f Relation, &'f [Value])>,
    is_named: bool,
) -> Vec<String> {
    let (mut given, mut timed) = (Vec::new(), Vec::new());
    for (relation, values) in facts {
        let fact = write_fact(relation.written_name(), values);
        if relation.kind == Kind::Input {
            given.push(format!("{fact}."));
        } else {
            timed.push(format!("@{tick} {fact}."));
        }
    }
    if timed.is_empty() && is_named {
        timed.push(format!("@{tick}."));
    }
    [given, timed].concat()
}

/// How many ticks must be read beyond one before it is known what that shows.
///
/// Where the timeline ends with the input, that covers every look at a later tick, even if no stream is read there.
pub fn delay(program: &Program, sources: &Sources, afterwards: Afterwards) -> Result<usize> {
    let sees_end = afterwards == Afterwards::Nothing;
    let mut furthest = (0, Place::default());
    for rule in &program.rules {
        let mut rule = rule.clone();
        // A head that only places one atom is dropped off the timeline, which matters only to those who read there.
        if let Head::Formula(Formula { shape: Shape::At(_, inner), .. }) = &rule.head
            && inner.as_atom().is_some()
        {
            rule.head = Head::None;
        }
        if sees_end {
            rule.probe_reach(program.clock.as_ref());
        }
        let mut note = |part: &Formula| {
            let reach = part.as_atom().filter(|_| sees_end).map(|atom| atom.reach);
            let ahead = reach.or_else(|| program.stream_reach(part)).map_or(0, Reach::ahead);
            if ahead > furthest.0 {
                furthest = (ahead, rule.origin.place(part.span));
            }
        };
        rule.premises().into_iter().chain(rule.conclusions()).for_each(|formula| formula.visit(&mut note));
    }
    let (ahead, place) = furthest;
    usize::try_from(ahead).ok().filter(|&ahead| ahead <= LONGEST_DELAY).ok_or_else(|| {
        let distance = match Tick::try_from(ahead) {
            Ok(ticks) => format!("{ticks} ticks ahead, which is too far"),
            Err(_) => "ahead without bound".into(),
        };
        NoResult::Undecided(format!("`{}` at {} looks {distance}", sources.snippet(place), sources.location(place)))
    })
}

/// The stream of a program that reads a word: its only one, with one column. `what` names such programs in errors.
pub fn only_stream(program: &Program, what: &str) -> Result<RelationId> {
    let streams: Vec<RelationId> = program.relation_ids().filter(|&id| program[id].kind == Kind::Stream).collect();
    Err(NoResult::Error(match streams[..] {
        _ if program.timeline.is_some() => format!("{what} has no `#timeline`: the word is its timeline"),
        [stream] if program[stream].arity() == 1 => return Ok(stream),
        [stream] => {
            let (name, columns) = (&program[stream].name, counted(program[stream].arity(), "column"));
            format!("the stream of {what} has one column, for the letter, but `{name}` has {columns}")
        }
        _ => format!("{what} has one stream, but this program has {}", streams.len()),
    }))
}

/// The whole machine of a program that reads one letter at each tick.
pub struct Machine {
    pub table: Table,
    pub delay: usize,
    pub shown: Numbering<Shown>,
    /// For each transition, a number in `shown`.
    pub outputs: Vec<u32>,
    /// For each state, see [`Explorer::ending`].
    pub endings: Vec<Box<[u32]>>,
}

impl Machine {
    pub fn explore(
        program: &Program,
        sources: &Sources,
        stream: RelationId,
        alphabet: &[Value],
        limits: Limits<'_>,
    ) -> Result<Machine> {
        let (name, type_) = (&program[stream].name, program[stream].columns[0].type_);
        let input = |letter: &Value| match type_.fit(letter.clone()) {
            Some(value) => Ok(vec![(stream, vec![value])]),
            None => Err(NoResult::Error(format!(
                "the letter `{letter}` does not fit `{name}`, whose column is `{}`",
                type_.name()
            ))),
        };
        let inputs = alphabet.iter().map(input).collect::<Result<_>>()?;
        let delay = delay(program, sources, Afterwards::Nothing)?;
        let mut explorer = Explorer::new(program, sources, delay, Afterwards::Nothing, limits)?;
        explorer.inputs = inputs;
        let (mut next, mut outputs, mut state) = (Vec::new(), Vec::new(), START);
        while (state as usize) < explorer.states() {
            for symbol in 0..alphabet.len() {
                let (target, output) = explorer.step(state, symbol)?;
                next.push(target);
                outputs.push(output);
            }
            explorer.release(state);
            state += 1;
        }
        Ok(Machine {
            table: Table::new(alphabet.len(), next),
            delay,
            shown: explorer.shown,
            outputs,
            endings: explorer.endings,
        })
    }
}
