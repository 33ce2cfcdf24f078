//! The fast path through a typed table: plain columns as words and ticks.
//!
//! Like the short cuts for text, it refuses whatever is unusual or calls for a note, and so decides nothing.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_schema::DataType;
use jiff::SignedDuration;
use jiff::tz::AmbiguousOffset;

use super::spell::{self, EPOCH};
use crate::block::{Block, Column, RowMask, Word};
use crate::input::table::cells::{Cells, Reading, remark_on};
use crate::input::table::columnar::fill;
use crate::input::table::record::{Form, Span};
use crate::input::table::shortcut::{self, Shortcut};
use crate::input::table::times::SiteId;
use crate::value::{Clock, Tick};

/// Longer text is left to the general code, which keeps to the limit on a row.
const LONGEST_TEXT: usize = 4 << 10;
const HOUR: i64 = 3_600_000_000_000;

/// A batch of one column, in one of few forms. What stands in the place of a null means nothing.
pub enum Flat {
    Ints(Vec<i64>),
    /// NaN stands for what needs the general code.
    Floats(Vec<f64>),
    Texts(ArrayRef),
    /// The texts of a dictionary, and the key of each row.
    Keyed(ArrayRef, Vec<usize>),
    Flags(ArrayRef),
    /// In nanoseconds, and `i64::MIN` where that overflows.
    Timestamps {
        counts: Vec<i64>,
        has_zone: bool,
    },
    Other,
}

impl Flat {
    pub fn of(column: &ArrayRef) -> Flat {
        let array = &**column;
        match array.data_type() {
            DataType::Float64 => Flat::Floats(array.as_primitive::<Float64Type>().values().to_vec()),
            DataType::Float32 => Flat::Floats(
                array.as_primitive::<Float32Type>().values().iter().map(|&float| spell::widen(float)).collect(),
            ),
            // The quotient of two floats that are exact is the float nearest to the decimal.
            &DataType::Decimal128(..=15, scale @ 0..=15) => {
                let (digits, divisor) =
                    (array.as_primitive::<Decimal128Type>().values(), 10i64.pow(scale as u32) as f64);
                Flat::Floats(digits.iter().map(|&digits| digits as i64 as f64 / divisor).collect())
            }
            DataType::Boolean => Flat::Flags(column.clone()),
            DataType::Timestamp(unit, zone) => {
                let scale = |count: &i64| count.checked_mul(spell::nanoseconds_in(*unit)).unwrap_or(i64::MIN);
                Flat::Timestamps {
                    counts: spell::counts(array, *unit).iter().map(scale).collect(),
                    has_zone: zone.is_some(),
                }
            }
            DataType::Dictionary(_, values) if values.is_string() && !array.as_any_dictionary().values().is_empty() => {
                let dictionary = array.as_any_dictionary();
                Flat::Keyed(dictionary.values().clone(), dictionary.normalized_keys())
            }
            type_ if type_.is_string() => Flat::Texts(column.clone()),
            _ => downcast_integer_array!(
                array => {
                    let ints = array.values().iter().map(|&int| i64::try_from(i128::from(int)));
                    ints.collect::<Result<_, _>>().map_or(Flat::Other, Flat::Ints)
                },
                _ => Flat::Other
            ),
        }
    }

    #[inline]
    fn text(&self, row: usize) -> Option<&str> {
        match self {
            Flat::Texts(texts) => spell::text(texts, row),
            Flat::Keyed(texts, keys) => spell::text(texts, keys[row]),
            Flat::Flags(flags) => Some(if flags.as_boolean().value(row) { "true" } else { "false" }),
            _ => None,
        }
    }

    /// Converts some of the rows from `first` on, and returns those that it could.
    pub fn convert(
        &self,
        shortcut: Shortcut,
        first: usize,
        rows: RowMask,
        column: &mut Column,
        block: &mut Block,
    ) -> RowMask {
        let text = |at, reading| {
            self.text(first + at).filter(|text| text.len() <= LONGEST_TEXT && remark_on(text, reading).is_none())
        };
        let mut word = |text: &str| block.text_word(text, 0..text.len());
        match (self, shortcut) {
            (Flat::Ints(ints), Shortcut::Int(_) | Shortcut::Any(_)) => {
                fill(column, rows, |at| Word::from_int(ints[first + at]))
            }
            (Flat::Ints(ints), Shortcut::Float(_)) => {
                fill(column, rows, |at| Word::from_float(ints[first + at] as f64))
            }
            (Flat::Floats(floats), Shortcut::Float(_) | Shortcut::Any(_)) => {
                fill(column, rows, |at| Word::from_float(floats[first + at]))
            }
            (_, Shortcut::Text(_)) => fill(column, rows, |at| text(at, Reading::Text).map(&mut word)),
            (_, Shortcut::Any(_)) => fill(column, rows, |at| text(at, Reading::Any).map(&mut word)),
            (_, Shortcut::UnreadText(_)) => fill(column, rows, |at| text(at, Reading::Text).map(|_| Word::NULL)),
            _ => 0,
        }
    }

    /// How many of some rows, from the first on, are seen at a glance to have the same value.
    #[inline]
    pub fn alike(&self, rows: Range<usize>) -> usize {
        match self {
            Flat::Ints(values) | Flat::Timestamps { counts: values, .. } => {
                values[rows.clone()].iter().take_while(|&&value| value == values[rows.start]).count()
            }
            _ => 1,
        }
    }

    #[inline]
    pub fn tick(&self, row: usize, site: SiteId, hour: &mut LocalHour, cells: &mut Cells) -> Option<Tick> {
        match self {
            Flat::Ints(ints) => cells.times.of_int(ints[row]),
            Flat::Timestamps { counts, has_zone } => {
                let count = Some(counts[row]).filter(|&count| count != i64::MIN)?;
                let offset = if *has_zone { 0 } else { hour.offset(count.div_euclid(HOUR), site, cells)? };
                cells.setup.clock.as_ref()?.tick_at(i128::from(count) - i128::from(offset))
            }
            _ => {
                let text = self.text(row)?;
                shortcut::tick(text.as_bytes(), Span { start: 0, end: text.len(), form: Form::Text }, site, cells)
            }
        }
    }
}

/// The hour of the last time without a zone, counted from 1970, and the offset of the clock's zone if it has just one then.
#[derive(Default)]
pub struct LocalHour(Option<(i64, Option<i64>)>);

impl LocalHour {
    /// In nanoseconds.
    #[inline]
    fn offset(&mut self, hour: i64, site: SiteId, cells: &mut Cells) -> Option<i64> {
        if let Some((_, offset)) = self.0.filter(|&(known, _)| known == hour) {
            return offset;
        }
        let offset = cells.setup.clock.as_ref().and_then(|clock| sole_offset(hour, clock));
        if offset.is_some() {
            cells.times.leave_repeated_hour(site);
        }
        self.0.insert((hour, offset)).1
    }
}

fn sole_offset(hour: i64, clock: &Clock) -> Option<i64> {
    let at = |second: i64| {
        let time = EPOCH.checked_add(SignedDuration::from_secs(hour * 3600 + second)).ok()?;
        match clock.zone().to_ambiguous_timestamp(time).offset() {
            AmbiguousOffset::Unambiguous { offset } => Some(i64::from(offset.seconds()) * 1_000_000_000),
            _ => None,
        }
    };
    at(0).filter(|&offset| at(3599) == Some(offset))
}
