//! Keeps the parsed rows of a file in a temporary file until its order is known.
//!
//! That spares a second parse, and lets the batches come back by their earliest tick rather than as they stood. So a
//! file that is backwards, or made of sorted parts, or has a few stray rows needs only a few batches in memory at once.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, MutexGuard, PoisonError};

use super::batch::{Batch, Bound};
use super::codec::{read_runs, write_runs};
use super::job::Setup;
use super::notes::{Note, Notes};
use crate::block::{BACKGROUND, Block};
use crate::value::Tick;

/// Inputs whose rows take less never touch the disk.
const BYTES_IN_MEMORY: usize = 512 << 10;

/// The one temporary file of all inputs.
#[derive(Default)]
pub struct Scratch {
    /// `None` until it is needed.
    file: Option<File>,
    /// From then on, the rest stays in memory.
    has_failed: bool,
    bytes_in_memory: usize,
    bytes_on_disk: u64,
    /// The part that is being written or read.
    buffer: Vec<u8>,
}

enum Place {
    Memory(Box<[u8]>),
    Disk { offset: u64, length: usize },
}

impl Scratch {
    fn store_buffer(&mut self, notes: &mut Notes) -> Place {
        let (offset, length) = (self.bytes_on_disk, self.buffer.len());
        if self.bytes_in_memory + length > BYTES_IN_MEMORY && !self.has_failed {
            match self.write_buffer() {
                Ok(()) => return Place::Disk { offset, length },
                Err(error) => notes.add(Note::NoRoomOnDisk, 1, || error.to_string()),
            }
            self.has_failed = true;
        }
        self.bytes_in_memory += length;
        Place::Memory(self.buffer[..].into())
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(self.bytes_on_disk))?;
        file.write_all(&self.buffer)?;
        self.bytes_on_disk += self.buffer.len() as u64;
        Ok(())
    }

    fn load<'a>(&'a mut self, place: &'a Place) -> io::Result<&'a [u8]> {
        match place {
            Place::Memory(bytes) => Ok(bytes),
            &Place::Disk { offset, length } => {
                let file = self.file.as_mut().ok_or(io::ErrorKind::NotFound)?;
                self.buffer.resize(length, 0);
                file.seek(SeekFrom::Start(offset))?;
                file.read_exact(&mut self.buffer)?;
                Ok(&self.buffer)
            }
        }
    }
}

pub struct Spool {
    setup: Arc<Setup>,
    parts: VecDeque<Part>,
}

/// The rows of a batch, or those in some range of ticks.
struct Part {
    earliest: Tick,
    number: u64,
    place: Place,
}

impl Spool {
    pub fn new(setup: Arc<Setup>) -> Spool {
        Spool { setup, parts: VecDeque::new() }
    }

    /// Takes the rows that have a time out of `batch`.
    pub fn take_from(&mut self, batch: &mut Batch) {
        let will_be_sorted = self.setup.options.lateness.is_none();
        let first_usual = if will_be_sorted { first_usual_tick(&batch.block) } else { BACKGROUND + 1 };
        self.add_part(batch, BACKGROUND + 1..first_usual);
        self.add_part(batch, first_usual..Tick::MAX);
        batch.block.runs.retain(|run| run.label.tick == BACKGROUND);
    }

    fn add_part(&mut self, batch: &mut Batch, ticks: Range<Tick>) {
        let runs = || batch.block.runs.iter().filter(|run| ticks.contains(&run.label.tick));
        let Some(earliest) = runs().map(|run| run.label.tick).min() else { return };
        let mut scratch = lock(&self.setup);
        scratch.buffer.clear();
        write_runs(&mut scratch.buffer, &batch.block, runs().copied());
        let place = scratch.store_buffer(&mut batch.notes);
        self.parts.push_back(Part { earliest, number: batch.number, place });
    }

    /// Makes the batches come back by their earliest ticks, and not as they went in.
    pub fn sort(&mut self) {
        self.parts.make_contiguous().sort_by_key(|part| part.earliest);
    }

    pub fn batches_left(&self) -> usize {
        self.parts.len()
    }

    /// What is known about the batches that are left, once they are sorted.
    pub fn bound(&self) -> Bound {
        self.parts
            .front()
            .map_or(Bound::LastBatch, |part| Bound::NextBatch { earliest: part.earliest, number: part.number })
    }

    /// Adds the next batch, if there is one.
    pub fn give_to(&mut self, batch: &mut Batch) -> io::Result<()> {
        let Some(Part { number, place, .. }) = self.parts.pop_front() else { return Ok(()) };
        (batch.number, batch.block.keeps_lines) = (number, self.setup.keeps_lines);
        read_runs(lock(&self.setup).load(&place)?, &mut batch.block).ok_or(io::ErrorKind::InvalidData.into())
    }
}

fn lock(setup: &Setup) -> MutexGuard<'_, Scratch> {
    setup.scratch.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A few rows that are far older than the rest are kept apart, so that the rest need not come back with them.
fn first_usual_tick(block: &Block) -> Tick {
    const SAMPLE: usize = 128;
    let sample = block.runs.iter().step_by(block.runs.len() / SAMPLE + 1);
    let mut ticks: Vec<Tick> = sample.map(|run| run.label.tick).filter(|&tick| tick != BACKGROUND).collect();
    if ticks.is_empty() {
        return BACKGROUND + 1;
    }
    ticks.sort_unstable();
    let (low, high) = (ticks[ticks.len() / 3], ticks[ticks.len() * 2 / 3]);
    low.saturating_sub(high.saturating_sub(low).saturating_mul(4)).max(BACKGROUND + 1)
}
