//! Whether two programs show the same facts on every stream over a finite domain.
//!
//! The search runs through pairs of their states, breadth first, so the first difference is on a stream with the
//! fewest ticks. States are found only as the search needs them, so a difference can show even between programs with
//! endlessly many. The inputs of a tick are tried with the fewest facts first.

use hashbrown::HashMap;

use super::automata::{START, Search, State, Symbol};
use super::explorer::{Afterwards, Explorer, Input, Shown, delay, timed, write_fact};
use super::{Limits, NoResult, Result};
use crate::budget::Budget;
use crate::diagnostic::Sources;
use crate::program::{Formula, Kind, Program, RelationId, Shape, Window};
use crate::value::Value;

/// A stream on which two programs differ.
pub struct Difference {
    /// As the statements of a facts file, tick by tick. The first and the last tick have at least one.
    pub stream: Vec<Vec<String>>,
    /// The first tick at which they show different facts.
    pub tick: usize,
    /// The facts that only the first shows then, and only the second.
    pub only: [Vec<String>; 2],
}

type Pair<'a> = [(&'a Program, &'a Sources); 2];

/// A fact that a tick may have, as each program knows it.
type Fact = [(RelationId, Vec<Value>); 2];

pub fn difference(programs: Pair<'_>, domain: &[Value], limits: Limits<'_>) -> Result<Option<Difference>> {
    let facts = possible_facts(programs, domain, limits.budget)?;
    programs.into_iter().try_for_each(|(program, sources)| refuse_rows(program, sources))?;
    let [first, second] = programs.map(|(program, sources)| delay(program, sources, Afterwards::Empty));
    let delay = first?.max(second?);
    let [first, second] =
        programs.map(|(program, sources)| Explorer::new(program, sources, delay, Afterwards::Empty, limits));
    let mut sides = [first?, second?].map(|explorer| Side { explorer, steps: HashMap::new() });
    let mut chosen = Some(Vec::new());
    let mut search = Search::new([START; 2], limits);
    let mut pair = START;
    while (pair as usize) < search.len() {
        let states = *search.key(pair);
        let mut symbol = 0;
        while symbol < sides[0].explorer.inputs.len() || add_input(&mut sides, &facts, &mut chosen) {
            let (first, second) = (sides[0].step(states[0], symbol)?, sides[1].step(states[1], symbol)?);
            let (_, is_new) = search.reach(pair, symbol, [first.0, second.0])?;
            let ticks = [sides[0].ticks(first, is_new), sides[1].ticks(second, is_new)];
            if let Some(at) = ticks[0].iter().zip(&ticks[1]).position(|(one, other)| one != other) {
                let word = search.word_through(pair, symbol);
                let tick = word.len() - (sides[0].explorer.ending(first.0).len() + 1 - at);
                let only = [only_in(ticks[0][at], ticks[1][at]), only_in(ticks[1][at], ticks[0][at])];
                return Ok(Some(Difference {
                    stream: write_stream(programs[0].0, &sides[0].explorer.inputs, &word),
                    tick,
                    only,
                }));
            }
            symbol += 1;
        }
        sides.iter_mut().zip(states).for_each(|(side, state)| side.explorer.release(state));
        pair += 1;
    }
    Ok(None)
}

struct Side<'a> {
    explorer: Explorer<'a>,
    steps: HashMap<(State, u32), (State, u32)>,
}

impl Side<'_> {
    fn step(&mut self, state: State, symbol: Symbol) -> Result<(State, u32)> {
        if let Some(&known) = self.steps.get(&(state, symbol as u32)) {
            return Ok(known);
        }
        let step = self.explorer.step(state, symbol)?;
        self.steps.insert((state, symbol as u32), step);
        Ok(step)
    }

    /// What a step showed, and then perhaps the ending of the state that it led to.
    fn ticks(&self, (state, output): (State, u32), with_ending: bool) -> Vec<&Shown> {
        let ending = if with_ending { self.explorer.ending(state) } else { &[] };
        [output].iter().chain(ending).map(|&shown| &self.explorer.shown[shown]).collect()
    }
}

/// Makes the `chosen` facts the next symbol, and moves on to the next set of them; false if all sets have one.
fn add_input(sides: &mut [Side<'_>; 2], facts: &[Fact], chosen: &mut Option<Vec<usize>>) -> bool {
    let Some(mut set) = chosen.take() else { return false };
    for (number, side) in sides.iter_mut().enumerate() {
        side.explorer.inputs.push(set.iter().map(|&fact| facts[fact][number].clone()).collect());
    }
    let size = set.len();
    *chosen = match (0..size).rfind(|&at| set[at] + size - at < facts.len()) {
        Some(at) => {
            set.splice(at.., set[at] + 1..=set[at] + size - at);
            Some(set)
        }
        None => (size < facts.len()).then(|| (0..=size).collect()),
    };
    true
}

fn streams(program: &Program) -> impl Iterator<Item = RelationId> {
    program.relation_ids().filter(|&id| program[id].kind == Kind::Stream)
}

/// Every fact over the domain, of the streams that either program reads or shows.
fn possible_facts(programs: Pair<'_>, domain: &[Value], budget: &Budget) -> Result<Vec<Fact>> {
    let file = |side: usize| programs[side].1.name(Default::default());
    let twin = |side: usize, stream: RelationId| {
        let (relation, other) = (&programs[side].0[stream], programs[1 - side].0);
        other.find(&relation.name, relation.arity()).filter(|&twin| other[twin].kind == Kind::Stream).ok_or_else(|| {
            let (name, arity) = (&relation.name, relation.arity());
            NoResult::Error(format!(
                "the streams differ: `{}` has `{name}/{arity}` and `{}` has not",
                file(side),
                file(1 - side)
            ))
        })
    };
    if let Some(side) = (0..2).find(|&side| programs[side].0.timeline.is_some()) {
        return Err(NoResult::Error(format!(
            "`{}` has a `#timeline`, but programs are compared on streams of every length",
            file(side)
        )));
    }
    streams(programs[1].0).try_for_each(|stream| twin(1, stream).map(drop))?;
    let mut facts = Vec::new();
    for stream in streams(programs[0].0) {
        let ids = [stream, twin(0, stream)?];
        let rows = facts_of(programs.map(|(program, _)| program), ids, domain, budget)?;
        if (0..2).any(|side| is_read(programs[side].0, ids[side])) {
            facts.extend(rows);
        }
    }
    Ok(facts)
}

fn facts_of(programs: [&Program; 2], ids: [RelationId; 2], domain: &[Value], budget: &Budget) -> Result<Vec<Fact>> {
    let relation = &programs[0][ids[0]];
    let mut facts: Vec<Fact> = vec![ids.map(|id| (id, Vec::new()))];
    for (column, declared) in relation.columns.iter().enumerate() {
        let fit = |side: usize, value: &Value| programs[side][ids[side]].columns[column].type_.fit(value.clone());
        let values: Vec<[Value; 2]> =
            domain.iter().filter_map(|value| Some([fit(0, value)?, fit(1, value)?])).collect();
        if values.is_empty() {
            let (name, column) = (&relation.name, &declared.name);
            return Err(NoResult::Error(match domain {
                [] => format!("the stream `{name}` has columns, so give the values to try, as in `--domain a,b`"),
                _ => format!("no value of the domain fits the column `{column}` of `{name}` in both programs"),
            }));
        }
        budget.check_room_for(facts.len().saturating_mul(values.len()).saturating_mul(2 * size_of::<Fact>()))?;
        let longer = |fact: &Fact, value: &[Value; 2]| {
            [0, 1].map(|side| (ids[side], [&fact[side].1, &value[side..=side]].concat()))
        };
        facts = facts.iter().flat_map(|fact| values.iter().map(move |value| longer(fact, value))).collect();
    }
    Ok(facts)
}

fn is_read(program: &Program, stream: RelationId) -> bool {
    let reads = |part: &Formula| part.as_atom().is_some_and(|atom| atom.relation == stream);
    program.shown.iter().any(|shown| shown.relation == stream)
        || program.rules.iter().flat_map(|rule| rule.premises()).any(|premise| premise.any(&reads))
}

fn refuse_rows(program: &Program, sources: &Sources) -> Result<()> {
    let is_rows = |part: &Formula| matches!(part.shape, Shape::Window(Window::Rows { .. }, _));
    let rule = program.rules.iter().find(|rule| rule.premises().iter().any(|premise| premise.any(&is_rows)));
    rule.map_or(Ok(()), |rule| {
        let place = sources.location(rule.place());
        Err(NoResult::Undecided(format!(
            "the `rows` window at {place} depends on the order of the facts within a tick"
        )))
    })
}

fn only_in(these: &Shown, those: &Shown) -> Vec<String> {
    these
        .iter()
        .filter(|fact| those.binary_search(fact).is_err())
        .map(|(name, values)| write_fact(name, values))
        .collect()
}

fn write_stream(program: &Program, inputs: &[Input], word: &[Symbol]) -> Vec<Vec<String>> {
    let statements = |(tick, &symbol): (usize, &Symbol)| {
        let facts = inputs[symbol].iter().map(|(stream, values)| write_fact(&program[*stream].name, values));
        timed(tick, facts, tick == 0 || tick + 1 == word.len())
    };
    word.iter().enumerate().map(statements).collect()
}
