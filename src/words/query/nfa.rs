//! Nondeterministic automata over marked letters, and the subset construction that makes queries of them.

use super::{Class, Marks, Query, Symbols, all_of};
use crate::words::automata::{Numbering, State, explore};
use crate::words::hyper::Letter;
use crate::words::{Limits, Result};

/// Some letters, or all but those.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Letters {
    pub listed: Vec<Letter>,
    pub is_complement: bool,
}

#[derive(Debug, Default)]
pub struct Nfa {
    /// In any order. Bit `i` of a transition's marks stands for `variables[i]`.
    pub(super) variables: Vec<String>,
    pub(super) initial: Vec<State>,
    pub(super) accepting: Vec<State>,
    states: Vec<Outgoing>,
    letter_sets: Numbering<Letters>,
}

#[derive(Debug, Default)]
struct Outgoing {
    /// Where it may go without reading.
    silent: Vec<State>,
    /// Each has the number of a set of letters.
    reading: Vec<(u32, Marks, State)>,
}

impl Nfa {
    pub(super) fn add_state(&mut self) -> State {
        self.states.push(Outgoing::default());
        self.states.len() as State - 1
    }

    pub(super) fn len(&self) -> usize {
        self.states.len()
    }

    pub(super) fn add_silent(&mut self, from: State, to: State) {
        self.states[from as usize].silent.push(to);
    }

    pub(super) fn add_reading(&mut self, from: State, letters: Letters, marks: Marks, to: State) {
        let letters = self.letter_sets.number(letters);
        self.states[from as usize].reading.push((letters, marks, to));
    }

    /// The query over an alphabet of this many `letters`.
    pub fn determinise(mut self, letters: usize, limits: Limits<'_>) -> Result<Query> {
        self.sort_variables();
        self.accepting.sort_unstable();
        let (symbols, listed_in) = self.symbols(letters);
        let has = |set: u32, class: Class| {
            listed_in[class].binary_search(&set).is_ok() != self.letter_sets[set].is_complement
        };
        let mut seen = vec![false; self.len()];
        // A state is the variables met so far, and where the runs that met each of them once have got to.
        let start: (Marks, Box<[State]>) = (0, self.closure(self.initial.clone(), &mut seen));
        let (table, subsets) = explore(start, symbols.len(), limits, |(met, states), symbol| {
            let Some((class, marks)) = symbols.meaning(symbol).filter(|(_, marks)| marks & met == 0) else {
                return Default::default();
            };
            let transitions = states.iter().flat_map(|&state| &self.states[state as usize].reading);
            let taken = transitions.filter(|&&(set, on_letter, _)| on_letter == marks && has(set, class));
            let next = self.closure(taken.map(|&(.., to)| to).collect(), &mut seen);
            (if next.is_empty() { 0 } else { met | marks }, next)
        })?;
        let is_match = |(met, states): &(Marks, Box<[State]>)| {
            *met == all_of(self.variables.len()) && states.iter().any(|&state| self.accepts(state))
        };
        let accepting: Vec<bool> = subsets.iter().map(is_match).collect();
        Query::minimal(self.variables, symbols, &table, &accepting, limits.budget)
    }

    fn accepts(&self, state: State) -> bool {
        self.accepting.binary_search(&state).is_ok()
    }

    fn sort_variables(&mut self) {
        let written = self.variables.clone();
        self.variables.sort();
        for (_, marks, _) in self.states.iter_mut().flat_map(|state| &mut state.reading) {
            let names = written.iter().enumerate().filter(|(bit, _)| *marks >> bit & 1 == 1);
            *marks = names.map(|(_, name)| 1 << self.variables.partition_point(|other| other < name)).sum();
        }
    }

    /// The symbols, and for each class the sets that list its letters.
    fn symbols(&self, letters: usize) -> (Symbols, Numbering<Vec<u32>>) {
        let mut listed_in = vec![Vec::new(); letters];
        for (number, set) in self.letter_sets.iter().enumerate() {
            set.listed.iter().for_each(|&letter| listed_in[letter as usize].push(number as u32));
        }
        let mut classes = Numbering::default();
        let class_of = listed_in.into_iter().map(|sets| classes.number(sets)).collect();
        let transitions = self.states.iter().flat_map(|state| &state.reading);
        let mut mark_sets: Vec<Marks> = transitions.map(|&(_, marks, _)| marks).chain([0]).collect();
        mark_sets.sort_unstable();
        mark_sets.dedup();
        (Symbols { class_of, classes: classes.len(), mark_sets }, classes)
    }

    /// The states that read or accept, among those that `pending` can get to silently. `seen` is left all false.
    fn closure(&self, mut pending: Vec<State>, seen: &mut [bool]) -> Box<[State]> {
        let mut reached = Vec::new();
        while let Some(state) = pending.pop() {
            if !std::mem::replace(&mut seen[state as usize], true) {
                reached.push(state);
                pending.extend(&self.states[state as usize].silent);
            }
        }
        reached.iter().for_each(|&state| seen[state as usize] = false);
        reached.retain(|&state| !self.states[state as usize].reading.is_empty() || self.accepts(state));
        reached.sort_unstable();
        reached.into()
    }
}
