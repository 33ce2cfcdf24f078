//! Complete deterministic automata over numbered symbols, and breadth-first search through states of any type.
//!
//! A [`Table`] has only the transitions. What a state accepts or a transition prints is kept beside it by its user,
//! so acceptors and transducers share the algorithms.

mod definite;
mod minimise;

use std::hash::Hash;

pub use definite::{Forgetting, forgetting};
use foldhash::fast::FixedState;
use indexmap::IndexSet;
pub use minimise::minimise;

use super::{Limits, NoResult, Result};
use crate::budget::Budget;
use crate::diagnostic::counted;

pub type State = u32;
pub type Symbol = usize;

pub const START: State = 0;

/// Numbers distinct values from 0, in the order in which they come.
#[derive(Clone, Debug)]
pub struct Numbering<T>(IndexSet<T, FixedState>);

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Numbering(IndexSet::default())
    }
}

impl<T: Hash + Eq> Numbering<T> {
    pub fn number(&mut self, value: T) -> u32 {
        self.0.insert_full(value).0 as u32
    }

    pub fn find<Q: Hash + indexmap::Equivalent<T> + ?Sized>(&self, value: &Q) -> Option<u32> {
        self.0.get_index_of(value).map(|number| number as u32)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl Numbering<Box<[u32]>> {
    /// The number of the set of `members`, which may be in any order and have repeats.
    pub fn number_set(&mut self, members: &mut [u32]) -> u32 {
        members.sort_unstable();
        let set: smallvec::SmallVec<[u32; 16]> = members.chunk_by(u32::eq).map(|same| same[0]).collect();
        self.find(&set[..]).unwrap_or_else(|| self.number(set[..].into()))
    }
}

impl<T> std::ops::Index<u32> for Numbering<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.0[number as usize]
    }
}

/// The transitions of an automaton. Every state can be reached from [`START`], and has one for every symbol.
#[derive(Clone, Debug)]
pub struct Table {
    symbols: usize,
    next: Vec<State>,
}

impl Table {
    /// `next` has the successors of one state after the other.
    pub fn new(symbols: usize, next: Vec<State>) -> Table {
        Table { symbols, next }
    }

    pub fn len(&self) -> usize {
        self.next.len() / self.symbols
    }

    pub fn states(&self) -> std::ops::Range<State> {
        0..self.len() as State
    }

    pub fn symbols(&self) -> usize {
        self.symbols
    }

    /// The position of a transition, for lists that are kept beside the table.
    pub fn transition(&self, state: State, symbol: Symbol) -> usize {
        state as usize * self.symbols + symbol
    }

    pub fn next(&self, state: State, symbol: Symbol) -> State {
        self.next[self.transition(state, symbol)]
    }

    pub fn row(&self, state: State) -> &[State] {
        &self.next[self.transition(state, 0)..][..self.symbols]
    }

    pub fn run(&self, state: State, word: &[Symbol]) -> State {
        word.iter().fold(state, |state, &symbol| self.next(state, symbol))
    }

    /// A shortest word whose last transition passes `test`.
    pub fn shortest(
        &self,
        budget: &Budget,
        mut test: impl FnMut(State, Symbol) -> bool,
    ) -> Result<Option<Vec<Symbol>>> {
        shortest(START, self.symbols, budget, |&state, symbol| {
            if test(state, symbol) { Step::Found } else { Step::To(self.next(state, symbol)) }
        })
    }

    /// For each state, the transitions that lead to it, as their symbol and source.
    fn predecessors(&self) -> Vec<Vec<(u32, State)>> {
        let mut predecessors = vec![Vec::new(); self.len()];
        for (transition, &target) in self.next.iter().enumerate() {
            predecessors[target as usize]
                .push(((transition % self.symbols) as u32, (transition / self.symbols) as u32));
        }
        predecessors
    }
}

/// The states that a search has met, numbered in that order, each with the word that first led to it.
pub struct Search<K> {
    keys: Numbering<K>,
    came_from: Vec<(State, u32)>,
    max_states: usize,
    budget: Budget,
}

impl<K: Hash + Eq> Search<K> {
    pub fn new(start: K, limits: Limits<'_>) -> Search<K> {
        let mut keys = Numbering::default();
        keys.number(start);
        let max_states = limits.max_states.min(State::MAX as usize - 1);
        Search { keys, came_from: vec![(START, 0)], max_states, budget: limits.budget.clone() }
    }

    /// Notes that `symbol` leads from `source` to `key`. Returns its number, and whether it is new.
    pub fn reach(&mut self, source: State, symbol: Symbol, key: K) -> Result<(State, bool)> {
        self.budget.check()?;
        let state = self.keys.number(key);
        let is_new = state as usize == self.came_from.len();
        if is_new {
            self.came_from.push((source, symbol as u32));
        }
        if self.len() > self.max_states { Err(too_many_states(self.max_states)) } else { Ok((state, is_new)) }
    }

    pub fn len(&self) -> usize {
        self.came_from.len()
    }

    pub fn key(&self, state: State) -> &K {
        &self.keys[state]
    }

    pub fn word(&self, mut state: State) -> Vec<Symbol> {
        let mut word = Vec::new();
        while state != START {
            let (source, symbol) = self.came_from[state as usize];
            word.push(symbol as Symbol);
            state = source;
        }
        word.reverse();
        word
    }

    /// The word that leads to `state`, and then `symbol`.
    pub fn word_through(&self, state: State, symbol: Symbol) -> Vec<Symbol> {
        [self.word(state), vec![symbol]].concat()
    }
}

pub fn too_many_states(max_states: usize) -> NoResult {
    NoResult::Undecided(format!("the limit of {} was reached (--max-states)", counted(max_states, "state")))
}

/// The automaton whose states are all that `step` can make of `start`, and what each of them stands for.
pub fn explore<K: Hash + Eq>(
    start: K,
    symbols: usize,
    limits: Limits<'_>,
    mut step: impl FnMut(&K, Symbol) -> K,
) -> Result<(Table, Vec<K>)> {
    let (mut search, mut next) = (Search::new(start, limits), Vec::new());
    let mut state = START;
    while (state as usize) < search.len() {
        for symbol in 0..symbols {
            let key = step(search.key(state), symbol);
            next.push(search.reach(state, symbol, key)?.0);
        }
        state += 1;
    }
    Ok((Table::new(symbols, next), search.keys.0.into_iter().collect()))
}

/// What a symbol does in a search for a word.
pub enum Step<K> {
    Found,
    To(K),
    Nowhere,
}

/// A shortest word on whose last symbol `step` says [`Step::Found`].
pub fn shortest<K: Hash + Eq>(
    start: K,
    symbols: usize,
    budget: &Budget,
    mut step: impl FnMut(&K, Symbol) -> Step<K>,
) -> Result<Option<Vec<Symbol>>> {
    let mut search = Search::new(start, Limits::of_any_size(budget));
    let mut state = START;
    while (state as usize) < search.len() {
        for symbol in 0..symbols {
            match step(search.key(state), symbol) {
                Step::Found => return Ok(Some(search.word_through(state, symbol))),
                Step::To(key) => drop(search.reach(state, symbol, key)?),
                Step::Nowhere => {}
            }
        }
        state += 1;
    }
    Ok(None)
}
