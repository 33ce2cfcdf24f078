//! Evaluates a program tick by tick.

mod heap;
mod word;

pub use heap::Heap;
pub use word::Word;
