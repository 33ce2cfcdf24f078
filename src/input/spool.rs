//! Keeps the parsed rows of a file in a temporary file until its order is known.
//!
//! That spares a second parse, and lets the batches come back by their earliest tick rather than as they stood. So a
//! file that is backwards, or made of sorted parts, or has a few stray rows needs only a few batches in memory at once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::batch::{BACKGROUND, Batch, Label, View};
use crate::program::RelationId;
use crate::value::{Tick, Value};

/// A file whose rows take less never touches the disk.
const BYTES_IN_MEMORY: usize = 256 << 10;

const NULL: u8 = 0;
const INT: u8 = 1;
const FLOAT: u8 = 2;
const TEXT: u8 = 3;
const COMPOUND: u8 = 4;

#[derive(Default)]
pub struct Spool {
    parts: Vec<Part>,
    /// `None` until it is needed. Once it has failed, the rest stays in memory.
    file: Option<File>,
    pub failure: Option<io::Error>,
    bytes_in_memory: usize,
    bytes_on_disk: u64,
    buffer: Vec<u8>,
}

struct Part {
    earliest: Tick,
    first_serial: u64,
    place: Place,
}

enum Place {
    Memory(Box<[u8]>),
    Disk { offset: u64, length: usize },
}

impl Spool {
    /// Takes the rows that have a time out of `batch`. If they `will_be_sorted`, a few that are far older than the
    /// rest are kept apart, so that the rest need not come back with them.
    pub fn take_from(&mut self, batch: &mut Batch, will_be_sorted: bool) {
        let mut ticks: Vec<Tick> =
            batch.runs.iter().map(|run| run.label.tick).filter(|&tick| tick != BACKGROUND).collect();
        let mut first_usual = BACKGROUND + 1;
        if will_be_sorted && !ticks.is_empty() {
            ticks.sort_unstable();
            let (low, high) = (ticks[ticks.len() / 3], ticks[ticks.len() * 2 / 3]);
            first_usual = low.saturating_sub(high.saturating_sub(low).saturating_mul(4)).max(first_usual);
        }
        self.add_part(batch, BACKGROUND + 1..first_usual);
        self.add_part(batch, first_usual..Tick::MAX);
        batch.runs.retain(|run| run.label.tick == BACKGROUND);
    }

    fn add_part(&mut self, batch: &Batch, ticks: std::ops::Range<Tick>) {
        let timed = || batch.runs.iter().filter(|run| ticks.contains(&run.label.tick));
        let Some(earliest) = timed().map(|run| run.label.tick).min() else { return };
        self.buffer.clear();
        for run in timed() {
            let Label { tick, lane, relation } = run.label;
            let relation = relation.map_or(-1, |relation| i64::from(relation.0));
            let header = [tick, lane.into(), relation, run.line as i64, run.rows as i64, run.arity as i64];
            header.into_iter().for_each(|number| write_int(&mut self.buffer, number));
            batch.views(run).for_each(|view| match view {
                View::Text(text) => write_text(&mut self.buffer, TEXT, text),
                View::Other(value) => write_value(&mut self.buffer, &value),
            });
        }
        let place = self.store();
        self.parts.push(Part { earliest, first_serial: batch.first_serial, place });
    }

    fn store(&mut self) -> Place {
        let length = self.buffer.len();
        if self.bytes_in_memory + length > BYTES_IN_MEMORY && self.failure.is_none() {
            let file = self.file.take().map_or_else(tempfile::tempfile, Ok);
            self.failure = file.and_then(|file| self.file.insert(file).write_all(&self.buffer)).err();
            if self.failure.is_none() {
                self.bytes_on_disk += length as u64;
                return Place::Disk { offset: self.bytes_on_disk - length as u64, length };
            }
        }
        self.bytes_in_memory += length;
        Place::Memory(self.buffer[..].into())
    }

    /// Ends the writing. The batches will come back as they went in, or by their earliest ticks.
    pub fn rewind(&mut self, by_time: bool) {
        if by_time {
            self.parts.sort_by_key(|part| part.earliest);
        }
        self.parts.reverse();
    }

    pub fn batches_left(&self) -> usize {
        self.parts.len()
    }

    /// The earliest tick of the next batch.
    pub fn next_tick(&self) -> Option<Tick> {
        self.parts.last().map(|part| part.earliest)
    }

    /// Adds the next batch, if there is one.
    pub fn give_to(&mut self, batch: &mut Batch) -> io::Result<()> {
        let Some(Part { first_serial, place, .. }) = self.parts.pop() else { return Ok(()) };
        batch.first_serial = first_serial;
        let mut bytes = match (&place, &mut self.file) {
            (Place::Memory(bytes), _) => &bytes[..],
            (&Place::Disk { offset, length }, Some(file)) => {
                self.buffer.resize(length, 0);
                file.seek(SeekFrom::Start(offset))?;
                file.read_exact(&mut self.buffer)?;
                &self.buffer[..]
            }
            (Place::Disk { .. }, None) => return Err(io::ErrorKind::NotFound.into()),
        };
        while !bytes.is_empty() {
            read_run(&mut bytes, batch).ok_or(io::ErrorKind::InvalidData)?;
        }
        Ok(())
    }
}

/// Seven bits to a byte, with the sign in the lowest.
#[inline]
fn write_int(out: &mut Vec<u8>, int: i64) {
    let mut bits = ((int << 1) ^ (int >> 63)) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

#[inline]
fn write_text(out: &mut Vec<u8>, tag: u8, text: &str) {
    out.push(tag);
    write_int(out, text.len() as i64);
    out.extend_from_slice(text.as_bytes());
}

fn write_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => out.push(NULL),
        Value::Int(int) => {
            out.push(INT);
            write_int(out, *int);
        }
        Value::Float(float) => {
            out.push(FLOAT);
            out.extend(float.to_le_bytes());
        }
        Value::Text(text) => write_text(out, TEXT, text),
        Value::Compound(compound) => {
            write_text(out, COMPOUND, compound.name());
            write_int(out, compound.arguments().len() as i64);
            compound.arguments().iter().for_each(|argument| write_value(out, argument));
        }
    }
}

fn read_run(bytes: &mut &[u8], batch: &mut Batch) -> Option<()> {
    let mut next = || read_int(bytes);
    let label = Label { tick: next()?, lane: next()? as u32, relation: u32::try_from(next()?).ok().map(RelationId) };
    let (line, rows, arity, start) = (next()? as u64, next()? as usize, next()? as usize, batch.next_row());
    for _ in 0..rows * arity {
        match *bytes.split_off_first()? {
            INT => batch.push_int(read_int(bytes)?),
            TEXT => batch.push_text(read_text(bytes)?),
            tag => batch.push_value(&read_value(tag, bytes)?),
        }
    }
    batch.end_rows(start, rows, label, line);
    Some(())
}

#[inline]
fn read_int(bytes: &mut &[u8]) -> Option<i64> {
    let mut bits = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        bits |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Some((bits >> 1) as i64 ^ -((bits & 1) as i64))
}

#[inline]
fn read_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = read_int(bytes)? as usize;
    str::from_utf8(bytes.split_off(..length)?).ok()
}

fn read_value(tag: u8, bytes: &mut &[u8]) -> Option<Value> {
    match tag {
        NULL => Some(Value::Null),
        INT => read_int(bytes).map(Value::Int),
        FLOAT => Value::float(f64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?)),
        TEXT => read_text(bytes).map(Value::from),
        _ => {
            let name = read_text(bytes)?.into();
            let arguments = (0..read_int(bytes)?).map(|_| read_value(*bytes.split_off_first()?, bytes));
            Value::compound(name, arguments.collect::<Option<_>>()?).ok()
        }
    }
}
