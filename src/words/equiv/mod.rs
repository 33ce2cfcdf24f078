//! Whether two programs show the same facts on every stream over a finite domain.
//!
//! The search runs through pairs of their states, breadth first, so the first difference is on a stream with the
//! fewest ticks. States are found only as the search needs them, so a difference can show even between programs with
//! endlessly many. The inputs of a tick are tried with the fewest facts first. The facts of `input` relations are
//! chosen along with the first tick.

mod constants;
mod scope;

use hashbrown::HashMap;
pub use scope::Scope;

use super::automata::{START, Search, State, Symbol};
use super::explorer::{Afterwards, Explorer, Shown, delay, statements, write_fact};
use super::{Limits, NoResult, Result};
use crate::diagnostic::Sources;
use crate::program::{Formula, Kind, Program, Shape, Window};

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

pub fn difference(scope: &Scope<'_>, limits: Limits<'_>) -> Result<Option<Difference>> {
    let programs = scope.programs;
    programs.into_iter().try_for_each(|(program, sources)| refuse_rows(program, sources))?;
    let [first, second] = programs.map(|(program, sources)| delay(program, sources, Afterwards::Empty));
    let delay = first?.max(second?);
    let [first, second] =
        programs.map(|(program, sources)| Explorer::new(program, sources, delay, Afterwards::Empty, limits));
    let mut sides = [first?, second?].map(|explorer| Side { explorer, steps: HashMap::new() });
    // The facts of streams come first in the scope.
    let streamed = scope.facts.partition_point(|fact| scope.relation(fact).kind == Kind::Stream);
    let (mut opening, mut later) = (Alphabet::new(scope.facts.len()), Alphabet::new(streamed));
    let mut sets = Vec::new();
    let mut search = Search::new([START; 2], limits);
    let mut pair = START;
    while (pair as usize) < search.len() {
        let (states, alphabet) = (*search.key(pair), if pair == START { &mut opening } else { &mut later });
        let mut position = 0;
        while let Some(symbol) = alphabet.symbol(position, &mut sets) {
            for (number, side) in sides.iter_mut().enumerate() {
                if symbol == side.explorer.inputs.len() {
                    side.explorer.inputs.push(scope.input(&sets[symbol], number));
                }
            }
            let (first, second) = (sides[0].step(states[0], symbol)?, sides[1].step(states[1], symbol)?);
            let (_, is_new) = search.reach(pair, symbol, [first.0, second.0])?;
            let ticks = [sides[0].ticks(first, is_new), sides[1].ticks(second, is_new)];
            if let Some(at) = ticks[0].iter().zip(&ticks[1]).position(|(one, other)| one != other) {
                let word = search.word_through(pair, symbol);
                let tick = word.len() - (sides[0].explorer.ending(first.0).len() + 1 - at);
                let only = [only_in(ticks[0][at], ticks[1][at]), only_in(ticks[1][at], ticks[0][at])];
                return Ok(Some(Difference { stream: write_stream(scope, &sets, &word), tick, only }));
            }
            position += 1;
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

/// All sets of the first facts of the scope, the smallest first. They become symbols as far as they are asked for.
struct Alphabet {
    facts: usize,
    symbols: Vec<Symbol>,
    /// The set after the last that has a symbol.
    next: Option<Vec<usize>>,
}

impl Alphabet {
    fn new(facts: usize) -> Alphabet {
        Alphabet { facts, symbols: Vec::new(), next: Some(Vec::new()) }
    }

    /// `sets` has the facts of each symbol, also those of other alphabets.
    fn symbol(&mut self, position: usize, sets: &mut Vec<Vec<usize>>) -> Option<Symbol> {
        if position == self.symbols.len() {
            let mut set = self.next.take()?;
            self.symbols.push(sets.len());
            sets.push(set.clone());
            let size = set.len();
            self.next = match (0..size).rfind(|&at| set[at] + size - at < self.facts) {
                Some(at) => {
                    set.splice(at.., set[at] + 1..=set[at] + size - at);
                    Some(set)
                }
                None => (size < self.facts).then(|| (0..=size).collect()),
            };
        }
        Some(self.symbols[position])
    }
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

fn write_stream(scope: &Scope<'_>, sets: &[Vec<usize>], word: &[Symbol]) -> Vec<Vec<String>> {
    let of_tick = |(tick, &symbol): (usize, &Symbol)| {
        let facts = sets[symbol].iter().map(|&fact| &scope.facts[fact]);
        let facts = facts.map(|fact| (scope.relation(fact), fact.values()));
        statements(tick, facts, tick == 0 || tick + 1 == word.len())
    };
    word.iter().enumerate().map(of_tick).collect()
}
