//! A value in one machine word.
//!
//! Equal values have equal words, so joins compare and hash words alone. Every tick, and every int of up to 62 bits, is
//! its own word. Floats of everyday size give up two bits of their exponent to fit beside them, and all else is an
//! entry in the [`super::Interner`].

use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[repr(transparent)]
pub struct Word(u64);

/// Ints from `-INTS` to `INTS - 1` are their own two's complement.
const INTS: u64 = 5 << 60;
const FLOATS: u64 = INTS;
const ZERO: u64 = 9 << 60;
const INTERNED: u64 = 10 << 60;
/// Rotated so that the sign comes last, the floats with exponents from -255 to 256 are the 2^62 patterns from here.
const LEAST_FLOAT: u64 = 768 << 53;

impl Word {
    pub const NULL: Word = Word(ZERO + 1);

    /// `None` if the int needs the interner.
    #[inline]
    pub fn from_int(int: i64) -> Option<Word> {
        Word(int as u64).as_int().map(|_| Word(int as u64))
    }

    /// For a tick, a count or another int known to be at most 2^62 + 2^59 in size.
    #[inline]
    pub fn small(int: i64) -> Word {
        debug_assert!(Word::from_int(int).is_some());
        Word(int as u64)
    }

    /// `None` if the float needs the interner, or is no value.
    #[inline]
    pub fn from_float(float: f64) -> Option<Word> {
        let packed = float.to_bits().rotate_left(1).wrapping_sub(LEAST_FLOAT);
        if packed < 1 << 62 { Some(Word(FLOATS + packed)) } else { (float == 0.0).then_some(Word(ZERO)) }
    }

    /// `None` if the value needs the interner.
    pub fn from_value(value: &Value) -> Option<Word> {
        match value {
            Value::Null => Some(Word::NULL),
            Value::Int(int) => Word::from_int(*int),
            Value::Float(float) => Word::from_float(*float),
            _ => None,
        }
    }

    /// The int, unless it is in the interner.
    #[inline]
    pub fn as_int(self) -> Option<i64> {
        (self.0.wrapping_add(INTS) < 2 * INTS).then_some(self.0 as i64)
    }

    /// The float, unless it is in the interner.
    #[inline]
    pub fn as_float(self) -> Option<f64> {
        let packed = self.0.wrapping_sub(FLOATS);
        if packed < 1 << 62 {
            Some(f64::from_bits((packed + LEAST_FLOAT).rotate_right(1)))
        } else {
            (self.0 == ZERO).then_some(0.0)
        }
    }

    /// The int of a word that [`Word::small`] made.
    #[inline]
    pub fn tick(self) -> i64 {
        self.0 as i64
    }

    /// A one-to-one code that is small for small natural numbers and for values in the interner.
    #[inline(always)]
    pub fn compact(self) -> u64 {
        self.0.rotate_left(1) ^ (self.0 >> 63 << 62)
    }

    #[inline]
    pub fn bits(self) -> u64 {
        self.0
    }

    /// Stands for a value that is yet to be interned. It must never reach a table.
    #[inline]
    pub fn placeholder(index: usize) -> Word {
        Word::interned(index as u32)
    }

    #[inline]
    pub fn as_placeholder(self) -> Option<usize> {
        self.interner_slot()
    }

    #[inline]
    pub(super) fn interned(slot: u32) -> Word {
        Word(INTERNED + u64::from(slot))
    }

    #[inline]
    pub(super) fn interner_slot(self) -> Option<usize> {
        (self.0 >> 60 == INTERNED >> 60).then_some(self.0 as u32 as usize)
    }
}
