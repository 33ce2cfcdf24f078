//! Where rows live: flat arenas of words, with hash and ordered indexes over them.

mod index;
mod packed;
mod rows;
mod slots;
mod table;

pub use index::ordinal_of_float;
pub(super) use rows::with_arity;
use rows::{AHEAD, BATCH};
pub use rows::{Hashing, RowId, RowSet};
pub use slots::{Key, prefetch};
pub use table::{Delta, NEW, OLD, PREVIOUS, Support, Table};
