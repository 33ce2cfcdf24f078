//! The filter axiom: Q(us) is u·Q(s) or Q(s).
//!
//! Two copies of the transducer read s, one of them after u. Which of the two cases holds may depend on all of s, so
//! the search keeps for each case by what text one copy is ahead of the other. While the axiom holds the two outputs
//! differ in length by at most one letter and an ending, so those leads are short and the search ends.

use super::Word;
use crate::budget::Budget;
use crate::words::Result;
use crate::words::automata::{START, State, Step, Symbol, shortest};
use crate::words::transducer::{Text, Transducer};

/// What each copy has printed beyond their common prefix; `None` once they have printed different letters.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Lead(Option<[Text; 2]>);

impl Lead {
    fn then(&self, printed: [&[u32]; 2]) -> Lead {
        Lead(self.0.as_ref().and_then(|ahead| {
            let texts = [0, 1].map(|copy| [&ahead[copy], printed[copy]].concat());
            let common = texts[0].len().min(texts[1].len());
            (texts[0][..common] == texts[1][..common]).then(|| texts.map(|text| text[common..].to_vec()))
        }))
    }

    fn is_level(&self) -> bool {
        self.0.as_ref().is_some_and(|ahead| ahead.iter().all(Vec::is_empty))
    }
}

/// The states of the two copies, and their leads if u is kept and if it is dropped.
type Copies = ([State; 2], [Lead; 2]);

/// A shortest word us for which the axiom fails.
pub fn counterexample(query: &Transducer, budget: &Budget) -> Result<Option<Word>> {
    let first = |letter: Symbol| -> Copies {
        let (level, printed) = (Lead(Some(Default::default())), query.output(START, letter));
        (
            [query.table.next(START, letter), START],
            [level.then([printed, &[letter as u32]]), level.then([printed, &[]])],
        )
    };
    let later = |(states, leads): &Copies, letter: Symbol| -> Copies {
        let printed = states.map(|state| query.output(state, letter));
        (states.map(|state| query.table.next(state, letter)), leads.each_ref().map(|lead| lead.then(printed)))
    };
    shortest(None, query.table.symbols(), budget, |copies: &Option<Copies>, letter| {
        let (states, leads) = copies.as_ref().map_or_else(|| first(letter), |copies| later(copies, letter));
        let holds = leads.iter().any(|lead| lead.then(states.map(|state| query.ending(state))).is_level());
        if holds { Step::To(Some((states, leads))) } else { Step::Found }
    })
}
