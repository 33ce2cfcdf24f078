//! Bindings of a rule's variables, many at a time, with one column for each register.

use std::cell::RefCell;

use super::code::{Binding, Code, Register};
use super::plan::Plan;
use crate::store::{Key, Word};

#[derive(Default)]
pub struct Columns {
    words: Vec<Word>,
    /// How many bindings a column can hold.
    pub capacity: usize,
    pub len: usize,
}

impl Columns {
    #[inline(always)]
    pub fn column(&self, register: Register) -> &[Word] {
        &self.words[register as usize * self.capacity..][..self.len]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, register: Register) -> &mut [Word] {
        &mut self.words[register as usize * self.capacity..][..self.len]
    }

    #[inline(always)]
    pub fn binding(&self, at: usize) -> Binding<'_> {
        Binding { words: &self.words[at..], stride: self.capacity }
    }

    #[inline(always)]
    pub fn get(&self, register: Register, at: usize) -> Word {
        self.words[register as usize * self.capacity + at]
    }

    #[inline(always)]
    pub fn set(&mut self, register: Register, at: usize, word: Word) {
        self.words[register as usize * self.capacity + at] = word;
    }

    /// Replaces `keys` by the key that some registers make in each binding.
    #[inline]
    pub fn keys(&self, registers: &[Register], keys: &mut Vec<Key>) {
        keys.clear();
        match *registers {
            [only] => keys.extend(self.column(only).iter().map(|&word| Key::of_row(&[word]))),
            [first, second] => {
                let pairs = self.column(first).iter().zip(self.column(second));
                keys.extend(pairs.map(|(&first, &second)| Key::of_row(&[first, second])));
            }
            _ => keys.extend((0..self.len).map(|at| Key::of(registers.iter().map(|&one| self.get(one, at))))),
        }
    }
}

/// Where the rows with some key start, and how many there are.
pub type Group = (usize, u32);

/// Bindings, with the lists that a step needs while it works on them.
#[derive(Default)]
pub struct Batch {
    pub columns: Columns,
    pub keys: Vec<Key>,
    /// What two terms come to in each binding.
    pub sums: [Vec<Word>; 2],
    /// The positions of the bindings that pass a test.
    pub kept: Vec<u32>,
    /// While the batch is being filled: the binding that each one extends, and the row that it adds.
    pub parents: Vec<u32>,
    pub places: Vec<usize>,
    /// For each binding that is to be extended: its rows, for up to two atoms.
    pub groups: [Vec<Group>; 2],
}

thread_local! {
    /// These belong to no engine, so that copying one stays cheap.
    #[expect(clippy::vec_box, reason = "a batch is moved at each step")]
    static SPARE: RefCell<Vec<Box<Batch>>> = const { RefCell::new(Vec::new()) };
}

impl Batch {
    /// Lends `work` a batch that is large enough for the plan. What its columns hold is left over from others.
    #[inline]
    pub fn with<T>(plan: &Plan, work: impl FnOnce(&mut Batch) -> T) -> T {
        let mut batch = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        let words = plan.registers.len().max(1) * plan.capacity;
        if batch.columns.words.len() < words {
            batch.columns.words.resize(words, Word::NULL);
        }
        if batch.kept.len() < plan.capacity {
            batch.kept.resize(plan.capacity, 0);
            batch.parents.resize(plan.capacity, 0);
            batch.places.resize(plan.capacity, 0);
            batch.sums = [(); 2].map(|()| vec![Word::NULL; plan.capacity]);
        }
        batch.columns.capacity = plan.capacity;
        let result = work(&mut batch);
        SPARE.with_borrow_mut(|spare| spare.push(batch));
        result
    }

    /// Keeps the bindings that pass, in the `live` columns. The test may write to the binding that it is given.
    #[inline(always)]
    pub fn retain(&mut self, live: impl Iterator<Item = Register>, mut test: impl FnMut(&mut Columns, usize) -> bool) {
        // No branch depends on the test, whose outcome may be hard to predict.
        let mut count = 0;
        for at in 0..self.columns.len {
            self.kept[count] = at as u32;
            count += usize::from(test(&mut self.columns, at));
        }
        self.compact(live, count);
    }

    /// Fills one of `sums`, where [`Code::add_up`] can and there are enough bindings for that to pay.
    #[inline]
    pub fn add_up(&mut self, code: &Code, side: usize) -> bool {
        self.columns.len > 1 && code.add_up(&self.columns, &mut self.sums[side][..self.columns.len])
    }

    /// Keeps the first `count` of `kept`.
    #[inline]
    pub fn compact(&mut self, live: impl Iterator<Item = Register>, count: usize) {
        if 0 < count && count < self.columns.len {
            for register in live {
                let column = self.columns.column_mut(register);
                for (to, &from) in self.kept[..count].iter().enumerate() {
                    column[to] = column[from as usize];
                }
            }
        }
        self.columns.len = count;
    }

    /// Starts `count` bindings, each with the `carried` columns of its parent.
    #[inline]
    pub fn inherit(&mut self, parent: &Columns, carried: impl Iterator<Item = Register>, count: usize) {
        self.columns.len = count;
        for register in carried {
            let inherited = parent.column(register);
            for (word, &parent) in self.columns.column_mut(register).iter_mut().zip(&self.parents) {
                *word = inherited[parent as usize];
            }
        }
    }
}
