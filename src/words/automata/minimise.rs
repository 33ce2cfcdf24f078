//! Hopcroft's minimisation, in time n log n for n transitions.

use super::{START, State, Table, explore};
use crate::budget::Budget;
use crate::words::{Limits, Result};

/// Merges the states from which every word leads to equal colours. Colours are numbered from 0.
///
/// Returns the smallest automaton, with its states in breadth-first order, and an old state for each of them.
pub fn minimise(table: &Table, colours: &[u32], budget: &Budget) -> Result<(Table, Vec<State>)> {
    let predecessors = table.predecessors();
    let mut partition = Partition::by(colours);
    // Every block splits the others once. Of a block that is split later, the smaller half does so again.
    let mut splitter = 0;
    while splitter < partition.blocks.len() {
        budget.check()?;
        let members = partition.members(splitter).iter();
        let mut incoming: Vec<(u32, State)> =
            members.flat_map(|&state| &predecessors[state as usize]).copied().collect();
        incoming.sort_unstable();
        for same_symbol in incoming.chunk_by(|a, b| a.0 == b.0) {
            partition.split_off(same_symbol.iter().map(|&(_, source)| source));
        }
        splitter += 1;
    }
    let chosen = |state: State| partition.members(partition.block_of[state as usize])[0];
    let limits = Limits::of_any_size(budget);
    explore(chosen(START), table.symbols(), limits, |&state, symbol| chosen(table.next(state, symbol)))
}

/// The states in an order in which each block is a range.
struct Partition {
    order: Vec<State>,
    position: Vec<usize>,
    block_of: Vec<usize>,
    blocks: Vec<Block>,
}

#[derive(Clone, Copy)]
struct Block {
    start: usize,
    end: usize,
    /// During a split, how many states at its start are leaving.
    marked: usize,
}

impl Partition {
    fn by(colours: &[u32]) -> Partition {
        let mut order: Vec<State> = (0..colours.len() as State).collect();
        order.sort_by_key(|&state| colours[state as usize]);
        let (mut position, mut block_of) = (vec![0; order.len()], vec![0; order.len()]);
        let (mut blocks, mut start) = (Vec::new(), 0);
        for members in order.chunk_by(|&a, &b| colours[a as usize] == colours[b as usize]) {
            for (at, &state) in members.iter().enumerate() {
                (position[state as usize], block_of[state as usize]) = (start + at, blocks.len());
            }
            blocks.push(Block { start, end: start + members.len(), marked: 0 });
            start += members.len();
        }
        Partition { order, position, block_of, blocks }
    }

    fn members(&self, block: usize) -> &[State] {
        &self.order[self.blocks[block].start..self.blocks[block].end]
    }

    /// Separates `states`, which are distinct, from the rest of their blocks. The smaller half becomes a new block.
    fn split_off(&mut self, states: impl Iterator<Item = State>) {
        let mut touched = Vec::new();
        for state in states {
            let number = self.block_of[state as usize];
            let block = &mut self.blocks[number];
            if block.marked == 0 {
                touched.push(number);
            }
            let (from, to) = (self.position[state as usize], block.start + block.marked);
            block.marked += 1;
            self.position.swap(state as usize, self.order[to] as usize);
            self.order.swap(from, to);
        }
        for number in touched {
            let Block { start, end, marked } = self.blocks[number];
            let mut halves = [(start, start + marked), (start + marked, end)];
            halves.sort_by_key(|(start, end)| end - start);
            let [smaller, larger] = halves.map(|(start, end)| Block { start, end, marked: 0 });
            self.blocks[number] = larger;
            if smaller.start < smaller.end {
                for &state in &self.order[smaller.start..smaller.end] {
                    self.block_of[state as usize] = self.blocks.len();
                }
                self.blocks.push(smaller);
            }
        }
    }
}
