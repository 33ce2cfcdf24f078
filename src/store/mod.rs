//! Where values and rows live: words, the interner, flat arenas of rows, indexes over them, and exact sums.
//!
//! Nothing here knows of rules or of time.

mod index;
mod interner;
mod packed;
mod rows;
mod slots;
mod sum;
mod table;
mod word;

pub use index::ordinal_of_float;
pub use interner::Interner;
pub(crate) use rows::with_arity;
use rows::{AHEAD, BATCH};
pub use rows::{Hashing, RowId, RowSet};
pub use slots::{Key, prefetch};
pub use sum::Total;
pub use table::{Delta, NEW, OLD, PREVIOUS, Support, Table};
pub use word::Word;
