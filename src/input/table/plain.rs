//! The fast path through a table: simple lines of the right width, whose cells go straight into columns.
//!
//! It stops at the first row with anything unusual about it, such as an escape, padding, a null or a mistake, and leaves
//! that row to the general path. So it decides nothing, and can only agree with it.

use super::binding::Binding;
use super::cells::{Cells, Datum, Reading, remark_on};
use super::delimited::{Dialect, skip_lines, split_simple};
use super::record::{Cell, Form, Span};
use super::times::SiteId;
use crate::block::{Block, Label};
use crate::input::rows::Pass;

#[derive(Clone, Copy)]
pub enum Field {
    Cell { index: usize, reading: Reading, is_needed: bool },
    RowNumber { offset: i64 },
}

#[derive(Clone)]
pub struct Plain {
    dialect: Dialect,
    time: Option<(usize, SiteId)>,
    fields: Vec<Field>,
    /// In a table without a time: a column that is read, and its name, by which a repeated header shows.
    header_cell: Option<(usize, String)>,
    /// Only the times are wanted, so a line that starts with the time of the one before needs no closer look.
    is_skimming: bool,
    /// The cells of the line at hand.
    spans: Vec<Span>,
}

/// Where the fast path starts.
pub struct Start<'a> {
    pub text: &'a str,
    pub line: u64,
    pub rows_before: u64,
}

impl Plain {
    /// `None` if no cell is read, since only that tells a blank row from another.
    pub fn new(
        dialect: Dialect,
        names: &[String],
        time: Option<(usize, SiteId)>,
        fields: Vec<Field>,
        pass: Pass,
    ) -> Option<Plain> {
        let mut header_cell = None;
        if time.is_none() {
            let index = fields.iter().find_map(|field| match field {
                Field::Cell { index, .. } => Some(*index),
                Field::RowNumber { .. } => None,
            })?;
            header_cell = Some((index, names[index].clone()));
        }
        let spans = vec![Span::MISSING; names.len()];
        Some(Plain { dialect, time, fields, header_cell, is_skimming: pass == Pass::Times, spans })
    }

    /// Returns how many bytes and rows it has read.
    #[inline(never)]
    pub fn read(&mut self, start: Start<'_>, binding: &mut Binding, block: &mut Block) -> (usize, u64) {
        let Start { text, line, rows_before } = start;
        let (bytes, spans, fields) = (text.as_bytes(), &mut self.spans[..], &self.fields[..]);
        let (cells, mut label) = (&mut binding.cells, binding.label);
        let has_nulls = cells.has_null_spellings;
        let (mut at, mut rows, mut last_time) = (0, 0, &[][..]);
        'rows: while let Some(next) = split_simple(bytes, at, self.dialect, spans) {
            if let Some((index, site)) = self.time {
                let Span { start: from, end: to, .. } = spans[index];
                if !has_nulls
                    && let Some(int) = digits(bytes, from, to - from)
                    && let Some(tick) = cells.times.of_int(int)
                {
                    (label.tick, last_time) = (tick, &[]);
                } else if !is_same(last_time, &bytes[from..to]) {
                    let Some(Datum::Int(tick)) = read_tight(&text[from..to], Reading::Time(site), cells) else { break };
                    (label.tick, last_time) = (tick, &bytes[from..to]);
                }
            } else if let Some((index, name)) = &self.header_cell
                && text[spans[*index].start..spans[*index].end].ends_with(name.as_str())
            {
                break;
            }
            let row = block.next_row();
            for &field in fields {
                let (index, reading, is_needed) = match field {
                    Field::Cell { index, reading, is_needed } => (index, reading, is_needed),
                    Field::RowNumber { offset } => {
                        block.push_int(offset + (rows_before + rows + 1) as i64);
                        continue;
                    }
                };
                let Span { start: from, end: to, .. } = spans[index];
                let cell = &bytes[from..to];
                match reading {
                    Reading::Int | Reading::Any if !has_nulls && let Some(int) = digits(bytes, from, cell.len()) => {
                        block.push_int(int)
                    }
                    Reading::Text | Reading::Any if !has_nulls && is_word(cell) => {
                        if is_needed {
                            block.push_text(&text[from..to])
                        } else {
                            block.push_null()
                        }
                    }
                    _ => match read_tight(&text[from..to], reading, cells) {
                        Some(Datum::Int(int)) => block.push_int(int),
                        Some(Datum::Text(text)) => block.push_text(text),
                        Some(other) => block.push_value(&other.into()),
                        None => {
                            block.drop_row(row);
                            break 'rows;
                        }
                    },
                }
            }
            if binding.demand.apply(block, row) {
                block.end_row(row, label, line + rows);
            } else {
                binding.intake.dropped += 1;
                block.end_row(row, Label { relation: None, ..label }, line + rows);
            }
            let line_start = at;
            (at, rows) = (next, rows + 1);
            if self.is_skimming && matches!(self.time, Some((0, _))) {
                let start = &bytes[line_start..=spans[0].end];
                let (next, skipped) =
                    skip_lines(bytes, at, |line| line.get(..start.len()).is_some_and(|own| is_same(own, start)));
                (at, rows) = (next, rows + skipped);
            }
        }
        binding.intake.rows += rows;
        (at, rows)
    }
}

/// A cell that has no padding and calls for no note.
#[inline(never)]
fn read_tight<'a>(text: &'a str, reading: Reading, cells: &mut Cells) -> Option<Datum<'a>> {
    if text.is_empty() || super::record::unpadded(text).len() < text.len() {
        return None;
    }
    match cells.read(Cell { text, form: Form::Bare }, reading).ok()? {
        Datum::Null => None,
        Datum::Text(text) if remark_on(text, reading).is_some() => None,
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
