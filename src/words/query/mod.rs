//! Queries that mark letters of a word with variables, as minimal deterministic automata.
//!
//! The automaton reads a letter together with the variables that stand on it, and accepts the words in which they
//! make a match and each stands exactly once. Letters that the query cannot tell apart are one *class*, so a large
//! alphabet costs little.

mod json;
mod nfa;
mod program;
mod regex;

use super::Result;
use super::automata::{START, State, Symbol, Table, minimise};
use super::hyper::Letter;
use crate::budget::Budget;
pub use json::parse_automaton;
pub use regex::parse_regex;

/// A set of variables: bit `i` stands for the `i`-th by name.
pub type Marks = u64;
/// The number of a class of letters.
pub type Class = u32;

const MOST_VARIABLES: usize = Marks::BITS as usize;

#[derive(Debug)]
pub struct Query {
    /// Sorted by name.
    pub variables: Vec<String>,
    symbols: Symbols,
    table: Table,
    accepting: Vec<bool>,
}

/// How the automaton's symbols are numbered: one for each class and set of marks, and a last for all other marks.
#[derive(Debug)]
struct Symbols {
    class_of: Vec<Class>,
    classes: usize,
    /// The sets of variables that can stand on one letter in a match, sorted.
    mark_sets: Vec<Marks>,
}

impl Symbols {
    fn len(&self) -> usize {
        self.classes * self.mark_sets.len() + 1
    }

    /// `None` for the symbol that no match has.
    fn meaning(&self, symbol: Symbol) -> Option<(Class, Marks)> {
        let marks = self.mark_sets.get(symbol / self.classes)?;
        Some(((symbol % self.classes) as Class, *marks))
    }
}

impl Query {
    fn minimal(
        variables: Vec<String>,
        symbols: Symbols,
        table: &Table,
        accepting: &[bool],
        budget: &Budget,
    ) -> Result<Query> {
        let colours: Vec<u32> = accepting.iter().map(|&accepts| accepts.into()).collect();
        let (table, old) = minimise(table, &colours, budget)?;
        let accepting = old.iter().map(|&state| accepting[state as usize]).collect();
        Ok(Query { variables, symbols, table, accepting })
    }

    pub fn all_variables(&self) -> Marks {
        all_of(self.variables.len())
    }

    pub fn class(&self, letter: Letter) -> Class {
        self.symbols.class_of[letter as usize]
    }

    pub fn classes(&self) -> std::ops::Range<Class> {
        0..self.symbols.classes as Class
    }

    /// The sets of variables that can stand on one letter. Any other leads to [`Query::dead`].
    pub fn mark_sets(&self) -> &[Marks] {
        &self.symbols.mark_sets
    }

    pub fn next(&self, state: State, class: Class, marks: Marks) -> State {
        match self.mark_sets().binary_search(&marks) {
            Ok(set) => self.table.next(state, set * self.symbols.classes + class as usize),
            Err(_) => self.dead(),
        }
    }

    /// The one state from which nothing is accepted.
    pub fn dead(&self) -> State {
        self.table.next(START, self.symbols.len() - 1)
    }

    pub fn accepts(&self, state: State) -> bool {
        self.accepting[state as usize]
    }
}

fn all_of(variables: usize) -> Marks {
    ((1u128 << variables) - 1) as Marks
}
