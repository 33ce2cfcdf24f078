//! Sliding, factor and tumbling windows, on the smallest Mealy machine of a kernel.
//!
//! In that machine different states have different futures. So the last n letters decide K exactly if every word of
//! n - 1 letters leads all states to one, and a block starts afresh exactly if it ends in the first state.

use hashbrown::HashMap;

use super::{Flaw, Property, Word};
use crate::budget::Budget;
use crate::words::Result;
use crate::words::automata::{Forgetting, START, State, Step, forgetting, shortest};
use crate::words::transducer::Transducer;

pub fn window(kernel: &Transducer, budget: &Budget) -> Result<Property<usize>> {
    let table = &kernel.table;
    let class = match forgetting(table, budget)? {
        Forgetting::After(letters) => {
            return Ok(Ok(if first_output(kernel, budget)?.is_some() { letters + 1 } else { 0 }));
        }
        Forgetting::Never(class) => class,
    };
    let are_apart = |pair: [State; 2]| class[pair[0] as usize] != class[pair[1] as usize];
    let before = table.shortest(budget, |state, symbol| are_apart([table.next(state, symbol), START]))?;
    let before = before.expect("there are two classes");
    // Keep the two runs apart until they are in a pair of states again.
    let (mut pair, mut word, mut seen) = ([table.run(START, &before), START], Word::new(), HashMap::new());
    while !seen.contains_key(&pair) {
        budget.check()?;
        seen.insert(pair, word.len());
        let after = |symbol| pair.map(|state| table.next(state, symbol));
        let apart = (0..table.symbols()).filter(|&symbol| are_apart(after(symbol)));
        let symbol = apart.min_by_key(|&symbol| !seen.contains_key(&after(symbol))).expect("classes stay apart");
        word.push(symbol);
        pair = after(symbol);
    }
    let repeatable = seen[&pair]..word.len();
    word.extend(tell_apart(kernel, pair, budget)?);
    Ok(Err(Flaw::Remembers { before, word, repeatable }))
}

/// A larger window than the least would only have more short words to be silent on.
pub fn factor(kernel: &Transducer, window: usize, budget: &Budget) -> Result<Property<usize>> {
    let early = first_output(kernel, budget)?.filter(|word| word.len() < window);
    Ok(early.map_or(Ok(window.max(1)), |word| Err(Flaw::Early(word))))
}

/// If any block adds something, it does so as the first block too. So there is only one length to try.
pub fn tumbling(kernel: &Transducer, budget: &Budget) -> Result<Property<usize>> {
    let table = &kernel.table;
    let Some(block) = first_output(kernel, budget)? else { return Ok(Ok(1)) };
    let before =
        shortest((START, 1), table.symbols(), budget, |&(state, length), symbol| match table.next(state, symbol) {
            next if length < block.len() => Step::To((next, length + 1)),
            START => Step::Nowhere,
            _ => Step::Found,
        })?;
    let Some(before) = before else { return Ok(Ok(block.len())) };
    let word = tell_apart(kernel, [table.run(START, &before), START], budget)?;
    Ok(Err(Flaw::Overlaps { block, before, word }))
}

/// A shortest word of which K is not empty.
fn first_output(kernel: &Transducer, budget: &Budget) -> Result<Option<Word>> {
    kernel.table.shortest(budget, |state, symbol| !kernel.output(state, symbol).is_empty())
}

/// A shortest word on whose last letter two different states print different things.
fn tell_apart(kernel: &Transducer, pair: [State; 2], budget: &Budget) -> Result<Word> {
    let word = shortest(pair, kernel.table.symbols(), budget, |pair, symbol| {
        match pair.map(|state| kernel.table.next(state, symbol)) {
            _ if kernel.output(pair[0], symbol) != kernel.output(pair[1], symbol) => Step::Found,
            [one, other] if one == other => Step::Nowhere,
            next => Step::To(next),
        }
    })?;
    Ok(word.expect("the states of a minimal machine differ"))
}
