//! A block of rows from one input, with what its reader knows about them.

use super::Error;
use super::bookmark::Bookmark;
use super::notes::Notes;
use crate::block::Block;
use crate::value::Tick;

#[derive(Default)]
pub struct Batch {
    pub block: Block,
    /// Batches are numbered in the order of their input.
    pub number: u64,
    pub bound: Bound,
    pub notes: Notes,
    /// In an extent: how far it has been read, if that is a place to read on from.
    pub bookmark: Option<Bookmark>,
    pub spooling: Spooling,
    /// How the input ended after these rows, if it did.
    pub end: Option<Result<(), Error>>,
}

/// Whether the rows with a time that were read for a batch have gone into a spool, and whether that has all by now.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Spooling {
    #[default]
    None,
    UnderWay,
    Done,
}

/// How early the rows that are still to come can be.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    /// None is older by more than this than a row before it.
    Lateness(Tick),
    /// The batches come by their earliest ticks and then by number, and this is the next.
    NextBatch { earliest: Tick, number: u64 },
    /// The batches came by their earliest ticks, and this is the last.
    LastBatch,
}

impl Default for Bound {
    fn default() -> Bound {
        Bound::Lateness(0)
    }
}
