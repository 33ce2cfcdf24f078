//! The stream axioms of Özçep and Möller, decided on the smallest transducer of a word query.
//!
//! Q is the query, and K its kernel: what the last letter of a word adds to Q. Each property that fails comes with
//! words that show it. These are found by breadth-first search, so they are short.

mod filter;
mod windows;

use super::Result;
use super::automata::{START, Step, Symbol, shortest};
use super::transducer::Transducer;
use crate::budget::Budget;
use crate::graph;

pub type Word = Vec<Symbol>;

/// Why a property fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// The property is about the kernel, and Q has none.
    NotMonotone,
    /// Q of the word without its last letter is no prefix of Q of the word.
    Retracts(Word),
    /// After the first word, repeating the second adds nothing to Q.
    Stalls(Word, Word),
    /// Q of the word is neither Q of its rest, nor that after its first letter.
    Unfiltered(Word),
    /// Q of the letter is neither the letter nor empty.
    Rewrites(Symbol),
    /// Q of the word is not Q of all but its last letter, and then Q of that.
    Undistributed(Word),
    /// K of the word has the wrong length.
    Adds(Word),
    /// K of `before` and `word` is not K of `word`, however often `repeatable`, a range of `word`, is repeated.
    Remembers {
        before: Word,
        word: Word,
        repeatable: std::ops::Range<usize>,
    },
    NoWindow,
    /// The word is shorter than the window, and K of it is not empty.
    Early(Word),
    /// K of `block` is the first that is not empty, so blocks have its length. But `before` has that length too, and K
    /// of it and `word` is not K of `word`.
    Overlaps {
        block: Word,
        before: Word,
        word: Word,
    },
}

pub type Property<T = ()> = std::result::Result<T, Flaw>;

#[derive(Debug)]
pub struct Axioms {
    pub monotone: Property,
    pub infinite_to_infinite: Property,
    pub filter: Property,
    pub time_invariant_filter: Property,
    pub distributive: Property,
    pub synchronous: Property,
    pub no_dilation: Property,
    pub window: Property<usize>,
    pub factor: Property<usize>,
    pub tumbling: Property<usize>,
    pub states: Property<usize>,
}

pub fn axioms(query: &Transducer, budget: &Budget) -> Result<Axioms> {
    let table = &query.table;
    let monotone = unless(table.shortest(budget, |state, symbol| query.retracts(state, symbol))?, Flaw::Retracts);
    let is_monotone = monotone.is_ok();
    let kernel_length = |is_allowed: fn(usize) -> bool| -> Result<Property> {
        let wrong = table.shortest(budget, |state, symbol| !is_allowed(query.output(state, symbol).len()))?;
        Ok(if is_monotone { unless(wrong, Flaw::Adds) } else { Err(Flaw::NotMonotone) })
    };
    let distributive = distributive(query, budget)?;
    let rewritten = (0..table.symbols()).find(|&letter| ![letter as u32].starts_with(&query.apply(&[letter])));
    let [window, factor, tumbling, states] = if is_monotone {
        let window = windows::window(query, budget)?;
        let factor =
            window.as_ref().map_or(Ok(Err(Flaw::NoWindow)), |&window| windows::factor(query, window, budget))?;
        [window, factor, windows::tumbling(query, budget)?, Ok(table.len())]
    } else {
        [const { Err(Flaw::NotMonotone) }; 4]
    };
    Ok(Axioms {
        monotone,
        infinite_to_infinite: infinite_to_infinite(query, budget)?,
        filter: unless(filter::counterexample(query, budget)?, Flaw::Unfiltered),
        time_invariant_filter: unless(rewritten, Flaw::Rewrites).and(distributive.clone()),
        distributive,
        synchronous: kernel_length(|length| length == 1)?,
        no_dilation: kernel_length(|length| length <= 1)?,
        window,
        factor,
        tumbling,
        states,
    })
}

fn unless<T>(counterexample: Option<T>, flaw: fn(T) -> Flaw) -> Property {
    counterexample.map(flaw).map_or(Ok(()), Err)
}

/// By induction it is enough that Q(wa) = Q(w)·Q(a) for each letter a.
fn distributive(query: &Transducer, budget: &Budget) -> Result<Property> {
    let differs = |state, symbol| {
        query.last_output(state, symbol) != [query.ending(state), &query.last_output(START, symbol)].concat()
    };
    Ok(unless(query.table.shortest(budget, differs)?, Flaw::Undistributed))
}

/// The endings are bounded, so Q stays bounded along some infinite word exactly if a cycle prints nothing.
fn infinite_to_infinite(query: &Transducer, budget: &Budget) -> Result<Property> {
    let table = &query.table;
    let silent = |state, symbol| Some(table.next(state, symbol)).filter(|_| query.output(state, symbol).is_empty());
    let successors = |state| (0..table.symbols()).filter_map(|symbol| Some(silent(state, symbol)? as usize)).collect();
    let component = graph::membership(&graph::components(&table.states().map(successors).collect::<Vec<_>>()));
    let is_on_cycle =
        |state, symbol| silent(state, symbol).is_some_and(|next| component[next as usize] == component[state as usize]);
    let Some(mut before) = table.shortest(budget, is_on_cycle)? else { return Ok(Ok(())) };
    before.pop();
    let entry = table.run(START, &before);
    let cycle = shortest(entry, table.symbols(), budget, |&state, symbol| match silent(state, symbol) {
        Some(next) if next == entry => Step::Found,
        next => next.map_or(Step::Nowhere, Step::To),
    })?;
    Ok(Err(Flaw::Stalls(before, cycle.expect("the state is on a silent cycle"))))
}
