//! The heads that a join has found, waiting to be handed to their table in one go.

use std::cell::RefCell;

use super::batch::Columns;
use super::code::Register;
use super::plan::Plan;
use crate::store::{Stamp, Word};

#[derive(Default)]
pub struct Heads {
    pub words: Vec<Word>,
    /// For a ranked table: for each head, the highest rank among its premises.
    pub ranks: Vec<u64>,
    /// For a driver with stamps: that of each head.
    pub stamps: Vec<Stamp>,
    /// The values of [`super::Invocation::tags`], head by head.
    pub tags: Vec<Word>,
    /// The ids of the rows of [`Plan::premises`], head by head, until they have been marked.
    pub premises: Vec<Word>,
    count: usize,
}

thread_local! {
    /// These belong to no engine, so that copying one stays cheap.
    #[expect(clippy::vec_box, reason = "they are moved at each run")]
    static SPARE: RefCell<Vec<Box<Heads>>> = const { RefCell::new(Vec::new()) };
}

impl Heads {
    /// Lends `work` an empty list.
    #[inline]
    pub fn with<T>(work: impl FnOnce(&mut Heads) -> T) -> T {
        let mut heads = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        let result = work(&mut heads);
        // One that a single row has blown up is not worth its memory.
        if heads.words.capacity() <= 1 << 20 {
            heads.clear();
            SPARE.with_borrow_mut(|spare| spare.push(heads));
        }
        result
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        size_of::<Word>() * (self.words.len() + self.ranks.len() + self.stamps.len() + self.tags.len())
    }

    #[inline]
    pub fn clear(&mut self) {
        self.words.clear();
        self.ranks.clear();
        self.stamps.clear();
        self.tags.clear();
        self.premises.clear();
        self.count = 0;
    }

    /// The first head after `start` whose stamp or tags differ from those of that.
    #[inline]
    pub fn end_of_run(&self, start: usize, tags_per_head: usize) -> usize {
        let mut end = self.count;
        if let Some([stamp, later @ ..]) = self.stamps.get(start..) {
            end = start + 1 + later.iter().take_while(|other| *other == stamp).count();
        }
        if tags_per_head > 0 {
            // Each word of the tags is compared with its like in the head before.
            let tags = &self.tags[start * tags_per_head..end * tags_per_head];
            let alike = tags.iter().zip(&tags[tags_per_head..]).take_while(|(one, other)| one == other).count();
            end = start + 1 + if tags_per_head == 1 { alike } else { alike / tags_per_head };
        }
        end
    }

    /// Adds a head for each binding.
    #[inline]
    pub(super) fn push_all(&mut self, plan: &Plan, head: &[Register], tags: &[Register], columns: &Columns) {
        self.count += columns.len;
        append_rows(&mut self.words, head.iter().copied(), columns);
        append_rows(&mut self.tags, tags.iter().copied(), columns);
        append_rows(&mut self.premises, plan.premises.iter().map(|&(_, register)| register), columns);
        if let Some(rank) = plan.rank {
            self.ranks.extend(columns.column(rank).iter().map(|rank| rank.bits()));
        }
        if let Some(stamp) = plan.stamp {
            self.stamps.extend(columns.column(stamp).iter().map(|stamp| stamp.tick()));
        }
    }
}

/// Transposes some columns to rows.
#[inline]
fn append_rows(words: &mut Vec<Word>, registers: impl ExactSizeIterator<Item = Register>, columns: &Columns) {
    let (start, width) = (words.len(), registers.len());
    words.resize(start + columns.len * width, Word::NULL);
    for (place, register) in registers.enumerate() {
        for (row, &word) in words[start..].chunks_exact_mut(width).zip(columns.column(register)) {
            row[place] = word;
        }
    }
}
