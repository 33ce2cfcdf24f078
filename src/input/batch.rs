//! A block of rows, with what a reader knows about them.

use super::Error;
use super::notes::Notes;
use crate::block::Block;
pub use crate::block::{BACKGROUND, Label, Run, View};
use crate::value::Tick;

/// What is known about the rows after a batch.
#[derive(Clone, Copy, Debug, Default)]
pub enum Promise {
    #[default]
    InOrder,
    /// None is older by more than this than a row before it.
    Lateness(Tick),
    NoneBefore(Tick),
}

#[derive(Default)]
pub struct Batch {
    pub block: Block,
    /// No run of the input before these has this number, and they count up from it.
    pub first_serial: u64,
    pub promise: Promise,
    pub notes: Notes,
    /// How the input ended after these rows, if it did.
    pub end: Option<Result<(), Error>>,
}

impl std::ops::Deref for Batch {
    type Target = Block;

    fn deref(&self) -> &Block {
        &self.block
    }
}

impl std::ops::DerefMut for Batch {
    fn deref_mut(&mut self) -> &mut Block {
        &mut self.block
    }
}
