//! Interns the values that do not fit in a word: text, compounds, and the largest and smallest numbers.
//!
//! Each is stored once. Nothing counts references; when the interner has doubled, its owner marks the words that it
//! still holds and the rest are swept. So a word that is kept elsewhere is valid only until the next collection.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::Word;
use super::prefetch;
use crate::value::Value;

/// Below this many bytes, collecting is not worth a walk over all rows.
const LEAST_GARBAGE: usize = 12 << 20;
const BYTES_PER_ENTRY: usize = 64;

#[derive(Clone, Default)]
pub struct Interner {
    /// `Null` in a free slot.
    values: Vec<Value>,
    /// Slots, each with the low half of its value's hash.
    lookup: HashTable<(u32, u32)>,
    /// Short text that was looked up since the last collection, so that it is found with one read of memory. An
    /// open-addressing table, whose size is 0 or a power of two.
    short: Vec<Short>,
    short_len: usize,
    free: Vec<u32>,
    bytes: usize,
    /// The bytes that the last collection kept, plus those of the rows that it had to walk.
    walked: usize,
}

/// Text of 1 to 16 bytes. Its ends overlap, which with the length tells it from any other.
#[derive(Clone, Copy, Default)]
struct Short {
    ends: [u64; 2],
    /// 0 in an empty entry.
    len: u32,
    slot: u32,
}

#[inline(always)]
fn ends(text: &[u8]) -> Option<[u64; 2]> {
    match text.len() {
        8..=16 => Some([*text.first_chunk()?, *text.last_chunk()?].map(u64::from_le_bytes)),
        4..8 => Some([*text.first_chunk()?, *text.last_chunk()?].map(|end| u32::from_le_bytes(end).into())),
        len @ 1..4 => Some([u64::from(text[0]) << 8 | u64::from(text[len / 2]), text[len - 1].into()]),
        _ => None,
    }
}

/// Spreads the stored half of a hash over the bits that the table uses.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Interner {
    /// The hash that [`Interner::hashed_text`] needs. It can be taken on another thread.
    #[inline(always)]
    pub fn hash_text(text: &str) -> u32 {
        let Some([first, last]) = ends(text.as_bytes()) else {
            return FixedState::default().hash_one(text.as_bytes()) as u32;
        };
        // A folded multiplication, as in foldhash. The constants are digits of π.
        let product =
            u128::from(first ^ 0x243f_6a88_85a3_08d3) * u128::from(last ^ 0x1319_8a2e_0370_7344 ^ text.len() as u64);
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded.wrapping_mul(0xa409_3822_299f_31d1) >> 32) as u32
    }

    /// Whether it pays to call [`Interner::prefetch_text`] ahead of [`Interner::hashed_text`].
    #[inline]
    pub fn is_large(&self) -> bool {
        self.short_len > 4096
    }

    #[inline]
    pub fn prefetch_text(&self, hash: u32) {
        prefetch(&self.short, hash as usize & self.short.len().wrapping_sub(1));
    }

    #[inline(always)]
    pub fn hashed_text(&mut self, text: &str, hash: u32) -> Word {
        let Some(ends) = ends(text.as_bytes()) else { return self.any_text(text, hash) };
        let mask = self.short.len().wrapping_sub(1);
        let mut at = hash as usize & mask;
        while let Some(entry) = self.short.get(at).filter(|entry| entry.len > 0) {
            if entry.ends[0] == ends[0] && entry.ends[1] == ends[1] && entry.len as usize == text.len() {
                return Word::interned(entry.slot);
            }
            at = (at + 1) & mask;
        }
        self.remember_short(text, hash, ends, at)
    }

    /// `at` is the empty entry for the text. A full table starts again, empty and twice as large.
    #[inline(never)]
    fn remember_short(&mut self, text: &str, hash: u32, ends: [u64; 2], at: usize) -> Word {
        let word = self.any_text(text, hash);
        if self.short_len * 2 >= self.short.len() {
            (self.short, self.short_len) = (vec![Short::default(); (self.short.len() * 2).max(16)], 0);
        } else if let Some(slot) = word.interner_slot() {
            self.short[at] = Short { ends, len: text.len() as u32, slot: slot as u32 };
            self.short_len += 1;
        }
        word
    }

    fn any_text(&mut self, text: &str, hash: u32) -> Word {
        let is_same = |&(slot, known): &(u32, u32)| known == hash && self.values[slot as usize].as_text() == Some(text);
        match self.lookup.find(spread(hash), is_same) {
            Some(&(slot, _)) => Word::interned(slot),
            None => self.add(text.into(), hash),
        }
    }

    pub fn word(&mut self, value: &Value) -> Word {
        if let Some(word) = Word::from_value(value) {
            return word;
        }
        let hash = value.as_text().map_or_else(|| FixedState::default().hash_one(value) as u32, Interner::hash_text);
        match self.lookup.find(spread(hash), |&(slot, known)| known == hash && self.values[slot as usize] == *value) {
            Some(&(slot, _)) => Word::interned(slot),
            None => self.add(value.clone(), hash),
        }
    }

    #[inline]
    pub fn int(&mut self, int: i64) -> Word {
        Word::from_int(int).unwrap_or_else(|| self.word(&Value::Int(int)))
    }

    #[inline]
    pub fn value(&self, word: Word) -> Cow<'_, Value> {
        match word.interner_slot() {
            Some(slot) => Cow::Borrowed(&self.values[slot]),
            None => {
                Cow::Owned(word.as_int().map(Value::Int).or(word.as_float().map(Value::Float)).unwrap_or(Value::Null))
            }
        }
    }

    /// The order of the words' values.
    #[inline(always)]
    pub fn order(&self, one: Word, other: Word) -> Ordering {
        match (one.as_int(), other.as_int()) {
            (Some(one), Some(other)) => one.cmp(&other),
            _ => self.order_of_others(one, other),
        }
    }

    #[inline(never)]
    fn order_of_others(&self, one: Word, other: Word) -> Ordering {
        match (one.as_float(), other.as_float()) {
            (Some(one), Some(other)) => one.total_cmp(&other),
            _ if one == other => Ordering::Equal,
            _ => self.value(one).cmp(&self.value(other)),
        }
    }

    pub fn values(&self, row: &[Word]) -> Vec<Value> {
        row.iter().map(|&word| self.value(word).into_owned()).collect()
    }

    fn add(&mut self, value: Value, hash: u32) -> Word {
        self.bytes += BYTES_PER_ENTRY + value.size();
        let slot = self.free.pop().unwrap_or_else(|| {
            self.values.push(Value::Null);
            self.values.len() as u32 - 1
        });
        self.values[slot as usize] = value;
        self.lookup.insert_unique(spread(hash), (slot, hash), |&(_, hash)| spread(hash));
        Word::interned(slot)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_due_for_collection(&self) -> bool {
        self.bytes > LEAST_GARBAGE + 2 * self.walked
    }

    /// Frees every value whose word `roots` does not pass to its argument.
    pub fn collect(&mut self, roots: impl FnOnce(&mut dyn FnMut(&[Word]))) {
        let mut is_live = vec![false; self.values.len()];
        let mut words_walked = 0;
        roots(&mut |words| {
            words_walked += words.len();
            for slot in words.iter().filter_map(|word| word.interner_slot()) {
                is_live[slot] = true;
            }
        });
        self.lookup.retain(|&mut (slot, _)| is_live[slot as usize]);
        // In the order of the slots, which is much the order in memory.
        self.free.clear();
        for (slot, value) in self.values.iter_mut().enumerate().rev().filter(|(slot, _)| !is_live[*slot]) {
            if *value != Value::Null {
                self.bytes -= BYTES_PER_ENTRY + std::mem::replace(value, Value::Null).size();
            }
            self.free.push(slot as u32);
        }
        self.short.fill(Short::default());
        self.short_len = 0;
        self.walked = self.bytes + words_walked;
    }
}
