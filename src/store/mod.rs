//! Where values and rows live: words, the interner, flat arenas of rows, indexes over them, and exact sums.
//!
//! Nothing here knows of rules or of time.

mod delta;
mod index;
mod interner;
mod members;
mod moments;
mod packed;
mod ranked;
mod repeats;
mod rows;
mod short_text;
mod slots;
mod sum;
mod table;
#[cfg(test)]
mod tests;
mod word;

pub use delta::{Changes, Cursor, Delta, Stamp};
pub use index::ordinal_of_float;
pub use interner::Interner;
pub use moments::Moments;
pub use ranked::{Forest, Tree};
pub use repeats::{Doubling, remove_repeats};
pub(crate) use rows::with_arity;
use rows::{AHEAD, BATCH};
pub use rows::{Hashing, RowId, RowSet};
pub use short_text::ShortText;
pub use slots::{Key, Slots, prefetch, prefetch_for_writing};
pub use sum::Total;
pub use table::{NEW, OLD, PREVIOUS, Ranker, Support, Table};
pub use word::Word;
