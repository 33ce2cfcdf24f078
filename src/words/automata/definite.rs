//! Whether an automaton forgets: whether its last few symbols alone decide its state.
//!
//! The method is that of Perles, Rabin and Shamir. Round k merges the states that every word of k symbols leads to
//! one state, which are those whose successors were merged before. Only the predecessors of what a round merged are
//! looked at in the next, so a long chain of states does not take quadratic time.

use hashbrown::HashMap;

use super::{State, Table};
use crate::budget::Budget;
use crate::words::Result;

pub enum Forgetting {
    /// The least length such that a word of that length leads all states to one.
    After(usize),
    /// A class for each state. For two states of different classes, some symbol leads to different classes again.
    Never(Vec<State>),
}

pub fn forgetting(table: &Table, budget: &Budget) -> Result<Forgetting> {
    let mut predecessors = table.predecessors();
    let mut merged_into: Vec<State> = table.states().collect();
    let mut with_row: HashMap<Vec<State>, State> = HashMap::new();
    let mut changed: Vec<State> = table.states().collect();
    let (mut classes, mut rounds) = (table.len(), 0);
    while classes > 1 {
        budget.check()?;
        let mut alike = Vec::new();
        for state in changed.drain(..) {
            let row = table.row(state).iter().map(|&next| class(&merged_into, next)).collect();
            alike.push((state, *with_row.entry(row).or_insert(state)));
        }
        for (one, other) in alike {
            let mut pair = [one, other].map(|state| class(&merged_into, state) as usize);
            pair.sort_by_key(|&class| predecessors[class].len());
            let [smaller, larger] = pair;
            if smaller != larger {
                merged_into[smaller] = larger as State;
                classes -= 1;
                let moved = std::mem::take(&mut predecessors[smaller]);
                changed.extend(moved.iter().map(|&(_, source)| source));
                predecessors[larger].extend(moved);
            }
        }
        rounds += 1;
        if changed.is_empty() && classes > 1 {
            return Ok(Forgetting::Never(table.states().map(|state| class(&merged_into, state)).collect()));
        }
        changed.sort_unstable();
        changed.dedup();
    }
    Ok(Forgetting::After(rounds))
}

/// The smaller class always joins the larger, so the way to a class's name is short.
fn class(merged_into: &[State], mut state: State) -> State {
    while merged_into[state as usize] != state {
        state = merged_into[state as usize];
    }
    state
}
