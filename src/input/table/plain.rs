//! The quick way through a table: simple lines of the right width, whose cells go straight into columns.
//!
//! It stops at the first row with anything unusual about it, such as an escape, padding, a null or a mistake, and leaves
//! that row to the general path. So it decides nothing, and can only agree with it.

use super::cells::{Cells, Datum, remark_on};
use super::delimited::{skip_lines, split_simple};
use super::record::{Cell, Form, Span};
use crate::input::batch::{Batch, Label};
use crate::program::Type;

#[derive(Clone, Copy)]
pub enum Field {
    Cell(usize, Type),
    RowNumber,
}

pub struct Plain {
    separator: u8,
    time: Option<usize>,
    fields: Vec<Field>,
    /// Only the times are wanted, so a line that starts with the time of the one before needs no closer look.
    is_skimming: bool,
    /// The cells of the line at hand.
    spans: Vec<Span>,
}

/// Where the quick way starts.
pub struct Start<'a> {
    pub text: &'a str,
    /// Where the batch has a copy of `text`.
    pub copy: usize,
    pub label: Label,
    pub line: u64,
    pub rows_before: u64,
}

impl Plain {
    pub fn new(separator: u8, width: usize, time: Option<usize>, fields: Vec<Field>, is_skimming: bool) -> Plain {
        Plain { separator, time, fields, is_skimming, spans: vec![Span::MISSING; width] }
    }

    pub fn reads_text(&self) -> bool {
        self.fields.iter().any(|field| matches!(field, Field::Cell(_, Type::Text | Type::Any)))
    }

    /// Returns how many bytes and rows it has read.
    #[inline(never)]
    pub fn read(&mut self, start: Start<'_>, cells: &mut Cells, batch: &mut Batch) -> (usize, u64) {
        let Start { text, copy, mut label, line, rows_before } = start;
        let (bytes, spans, fields) = (text.as_bytes(), &mut self.spans[..], &self.fields[..]);
        let has_nulls = !cells.setup.options.nulls.is_empty();
        let (mut at, mut rows, mut last_time) = (0, 0, &[][..]);
        // The first cell and the first row of the run at hand.
        let mut run = (batch.next_row(), 0);
        'rows: while let Some(next) = split_simple(bytes, at, self.separator, spans) {
            if let Some(index) = self.time {
                let Span { start: from, end: to, .. } = spans[index];
                if !is_same(last_time, &bytes[from..to]) {
                    let Some(Datum::Int(tick)) = read_tight(&text[from..to], Type::Time, cells) else { break };
                    if tick != label.tick {
                        batch.end_rows(run.0, (rows - run.1) as usize, label, line + run.1);
                        (label.tick, run) = (tick, (batch.next_row(), rows));
                    }
                    last_time = &bytes[from..to];
                }
            }
            let row = batch.next_row();
            for &field in fields {
                let Field::Cell(index, type_) = field else {
                    batch.push_int((rows_before + rows + 1) as i64);
                    continue;
                };
                let Span { start: from, end: to, .. } = spans[index];
                let cell = &bytes[from..to];
                match type_ {
                    Type::Int | Type::Any if !has_nulls && let Some(int) = digits(bytes, from, cell.len()) => {
                        batch.push_int(int)
                    }
                    Type::Text | Type::Any if !has_nulls && is_word(cell) => {
                        batch.push_copied(&text[from..to], copy + from)
                    }
                    _ => match read_tight(&text[from..to], type_, cells) {
                        Some(Datum::Int(int)) => batch.push_int(int),
                        Some(Datum::Text(text)) => batch.push_copied(text, copy + from),
                        Some(other) => batch.push_value(&other.into()),
                        None => {
                            batch.drop_row(row);
                            break 'rows;
                        }
                    },
                }
            }
            let line_start = at;
            (at, rows) = (next, rows + 1);
            if self.is_skimming && self.time == Some(0) {
                let start = &bytes[line_start..=spans[0].end];
                let (next, skipped) =
                    skip_lines(bytes, at, |line| line.get(..start.len()).is_some_and(|own| is_same(own, start)));
                (at, rows) = (next, rows + skipped);
            }
        }
        batch.end_rows(run.0, (rows - run.1) as usize, label, line + run.1);
        (at, rows)
    }
}

/// A cell that has no padding and calls for no note.
#[inline(never)]
fn read_tight<'a>(text: &'a str, type_: Type, cells: &mut Cells) -> Option<Datum<'a>> {
    if text.is_empty() || super::record::unpadded(text).len() < text.len() {
        return None;
    }
    match cells.read(Cell { text, form: Form::Bare }, type_).ok()? {
        Datum::Null => None,
        Datum::Text(text) if remark_on(text, type_).is_some() => None,
        datum => Some(datum),
    }
}

/// Text that is neither padded, nor a number, nor a word that calls for a note.
#[inline(always)]
fn is_word(cell: &[u8]) -> bool {
    cell.first()
        .is_some_and(|&first| first.is_ascii_alphabetic() && (cell.len() > 5 || !matches!(first, b'N' | b'T' | b'F')))
        && cell.last().is_some_and(u8::is_ascii_graphic)
}

/// Whether two cells are equal and not empty. Most are too short for a call of `memcmp` to pay.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn at_both_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
    }
    one.len() == other.len()
        && match one.len() {
            0 => false,
            4..=8 => at_both_ends::<4>(one, other),
            9..=16 => at_both_ends::<8>(one, other),
            17..=32 => at_both_ends::<16>(one, other),
            _ => one == other,
        }
}

/// The number that `length` digits at `from` spell, if there are at most 16 and no leading zero.
#[inline(always)]
fn digits(bytes: &[u8], from: usize, length: usize) -> Option<i64> {
    let rest = &bytes[from..];
    if length > 1 && rest[0] == b'0' {
        return None;
    }
    match length {
        1..=8 => eight_digits(rest, length),
        9..=16 => Some(eight_digits(rest, length - 8)? * 100_000_000 + eight_digits(&rest[length - 8..], 8)?),
        _ => None,
    }
}

/// Reads one to eight digits at once, since a loop would mispredict where numbers differ in length.
#[inline(always)]
fn eight_digits(bytes: &[u8], length: usize) -> Option<i64> {
    const EACH: u64 = u64::MAX / 0xff;
    let digits = (u64::from_le_bytes(*bytes.first_chunk()?) ^ (EACH * u64::from(b'0'))) << (64 - 8 * length);
    if (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80) != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff) as i64)
}

#[cfg(test)]
mod tests {
    use super::super::numbers::short_int;
    use super::*;

    #[test]
    fn digits_are_read_at_once_as_they_are_one_by_one() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let character = |random: &mut fastrand::Rng| match random.u8(..24) {
                0 => random.choice(['/', ':', ' ', '.', 'é', '°']).unwrap(),
                _ => random.digit(10),
            };
            let cell: String = (0..random.usize(..17)).map(|_| character(&mut random)).collect();
            let line = format!("{cell},99999999");
            assert_eq!(digits(line.as_bytes(), 0, cell.len()), short_int(&cell), "{cell}");
        }
    }
}
