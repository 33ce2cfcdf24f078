//! Keeps a buffer of rows from growing with their repeats, at next to no cost where there are none.

use super::{RowSet, Word};

/// A buffer with fewer words is left alone.
const FEWEST_WORDS: usize = 1 << 20;

/// Says when a growing list of rows is worth a look: each time that it has doubled.
#[derive(Clone, Copy, Default)]
pub struct Doubling {
    /// How many rows the last look left.
    left: usize,
}

impl Doubling {
    #[inline]
    pub fn is_due(self, rows: usize, width: usize) -> bool {
        rows * width >= FEWEST_WORDS && rows >= 2 * self.left
    }

    pub fn leaving(rows: usize) -> Doubling {
        Doubling { left: rows }
    }
}

/// Moves the first of each set of equal rows to the front, and returns how many rows are to be kept. A row has `width`
/// words, of which the first `compared` count. If few rows are repeats, it may keep them all.
pub fn remove_repeats(words: &mut [Word], width: usize, compared: usize) -> usize {
    let rows = words.len() / width;
    if !has_many_repeats(words, width, compared) {
        return rows;
    }
    let mut seen = RowSet::new(compared);
    for at in 0..rows {
        let (id, is_new) = seen.insert(&words[at * width..][..compared]);
        if is_new {
            words.copy_within(at * width..(at + 1) * width, id as usize * width);
        }
    }
    seen.len()
}

/// The birthday problem: if each row has a twin, a sample of 4√n rows has about eight pairs of them.
fn has_many_repeats(words: &[Word], width: usize, compared: usize) -> bool {
    let rows = words.len() / width;
    let mut random = fastrand::Rng::with_seed(0);
    let mut sample: Vec<usize> = (0..4 * rows.isqrt()).map(|_| random.usize(..rows)).collect();
    sample.sort_unstable();
    sample.dedup();
    let mut seen = RowSet::new(compared);
    for &at in &sample {
        seen.insert(&words[at * width..][..compared]);
    }
    sample.len() - seen.len() >= 3
}
