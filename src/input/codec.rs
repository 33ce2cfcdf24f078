//! Rows as bytes, for the spool and for saved state. It is part of the format in `docs/state-format.md`.

use std::sync::Arc;

use crate::block::{Block, Label, Run, View};
use crate::budget::MAX_DEPTH;
use crate::program::RelationId;
use crate::value::Value;

const NULL: u8 = 0;
const INT: u8 = 1;
const FLOAT: u8 = 2;
const TEXT: u8 = 3;
const COMPOUND: u8 = 4;

/// Each run has its tick and line as differences from the last, and its lane, relation and arity only if they change.
pub fn write_runs(out: &mut Vec<u8>, block: &Block, runs: impl Iterator<Item = Run>) {
    let (mut tick, mut line, mut last_shape) = (0, 0, None);
    for run in runs {
        let shape = [run.label.lane.into(), run.label.relation.map_or(-1, |id| id.0.into()), run.arity as i64];
        if last_shape != Some(shape) {
            last_shape = Some(shape);
            // No run has 0 rows.
            write_int(out, 0);
            for number in shape {
                write_int(out, number);
            }
        }
        write_int(out, run.rows as i64);
        write_int(out, run.label.tick.wrapping_sub(tick));
        write_int(out, run.line.wrapping_sub(line) as i64);
        (tick, line) = (run.label.tick, run.line);
        for view in block.views(&run) {
            match view {
                View::Int(int) => {
                    out.push(INT);
                    write_int(out, int);
                }
                View::Text(text) => write_text(out, TEXT, text),
                View::Other(value) => write_value(out, &value),
            }
        }
    }
}

/// `None` if [`write_runs`] has not written these bytes.
pub fn read_runs(mut bytes: &[u8], block: &mut Block) -> Option<()> {
    let bytes = &mut bytes;
    let (mut label, mut line, mut arity) = (Label { tick: 0, lane: 0, relation: None }, 0u64, 0);
    while !bytes.is_empty() {
        let rows = u32::try_from(read_int(bytes)?).ok()? as usize;
        if rows == 0 {
            label.lane = read_int(bytes)? as u32;
            label.relation = u32::try_from(read_int(bytes)?).ok().map(RelationId);
            arity = u32::try_from(read_int(bytes)?).ok()? as usize;
            continue;
        }
        label.tick = label.tick.wrapping_add(read_int(bytes)?);
        line = line.wrapping_add(read_int(bytes)? as u64);
        let start = block.next_row();
        for _ in 0..rows.checked_mul(arity)? {
            match *bytes.split_off_first()? {
                INT => block.push_int(read_int(bytes)?),
                TEXT => block.push_text(read_text(bytes)?),
                tag => block.push_value(&read_value(tag, bytes, 0)?),
            }
        }
        block.end_rows(start, rows, label, line);
    }
    Some(())
}

/// A fact whose relation is known by its name, and so to any program.
pub type NamedFact = (Arc<str>, Vec<Value>);

pub fn encode_facts<'a>(facts: impl Iterator<Item = (&'a str, &'a [Value])>) -> Vec<u8> {
    let mut out = Vec::new();
    for (name, values) in facts {
        write_text(&mut out, COMPOUND, name.as_bytes());
        write_int(&mut out, values.len() as i64);
        for value in values {
            write_value(&mut out, value);
        }
    }
    out
}

/// `None` if [`encode_facts`] has not written these bytes.
pub fn decode_facts(mut bytes: &[u8]) -> Option<Vec<NamedFact>> {
    let (bytes, mut facts) = (&mut bytes, Vec::new());
    while let Some(&tag) = bytes.split_off_first() {
        let name = read_text(bytes).filter(|_| tag == COMPOUND)?.into();
        let values = (0..read_int(bytes)?).map(|_| read_value(*bytes.split_off_first()?, bytes, 0));
        facts.push((name, values.collect::<Option<_>>()?));
    }
    Some(facts)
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
fn write_text(out: &mut Vec<u8>, tag: u8, text: &[u8]) {
    out.push(tag);
    write_int(out, text.len() as i64);
    out.extend_from_slice(text);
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
        Value::Text(text) => write_text(out, TEXT, text.as_bytes()),
        Value::Compound(compound) => {
            write_text(out, COMPOUND, compound.name().as_bytes());
            write_int(out, compound.arguments().len() as i64);
            for argument in compound.arguments() {
                write_value(out, argument);
            }
        }
    }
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

fn read_value(tag: u8, bytes: &mut &[u8], depth: usize) -> Option<Value> {
    match tag {
        NULL => Some(Value::Null),
        INT => read_int(bytes).map(Value::Int),
        FLOAT => Value::float(f64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?)),
        TEXT => read_text(bytes).map(Value::from),
        COMPOUND if depth <= MAX_DEPTH => {
            let name = read_text(bytes)?.into();
            let arguments = (0..read_int(bytes)?).map(|_| read_value(*bytes.split_off_first()?, bytes, depth + 1));
            Value::compound(name, arguments.collect::<Option<_>>()?).ok()
        }
        _ => None,
    }
}
