//! Interns the values that do not fit in a word: text, compounds, and the largest and smallest numbers.
//!
//! Each is stored once. Nothing counts references; when the interner has doubled, its owner marks the words that it
//! still holds and the rest are swept. So a word that is kept elsewhere is valid only until the next collection.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::{ShortText, Word, prefetch};
use crate::value::Value;

/// Below this many bytes, collecting is not worth a walk over all rows.
const LEAST_GARBAGE: usize = 12 << 20;
const BYTES_PER_ENTRY: usize = 64;
/// More values would push the first out of the cache.
const MOST_PREFETCHED: usize = 4096;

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

#[derive(Clone, Copy, Default)]
struct Short {
    text: ShortText,
    /// The slot plus one; 0 in an empty entry.
    tag: u32,
}

/// Spreads the stored half of a hash over the bits that the table uses.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Interner {
    /// The hash that [`Interner::hashed_text`] needs. It can be taken on another thread.
    #[inline]
    pub fn hash_text(text: &str) -> u32 {
        ShortText::of(text).map_or_else(|| FixedState::default().hash_one(text.as_bytes()) as u32, ShortText::hash)
    }

    /// Whether it pays to call [`Interner::prefetch_short`] ahead of [`Interner::short_text`].
    #[inline]
    pub fn is_large(&self) -> bool {
        self.short_len > 2048
    }

    #[inline]
    pub fn prefetch_short(&self, hash: u32) {
        prefetch(&self.short, hash as usize & self.short.len().wrapping_sub(1));
    }

    /// The word for a text, which must be UTF-8, and its hash.
    #[inline(always)]
    pub fn short_text(&mut self, text: &ShortText, hash: u32) -> Word {
        let mask = self.short.len().wrapping_sub(1);
        let mut at = hash as usize & mask;
        while let Some(entry) = self.short.get(at).filter(|entry| entry.tag > 0) {
            if entry.text == *text {
                return Word::interned(entry.tag - 1);
            }
            at = (at + 1) & mask;
        }
        self.remember_short(text, hash, at)
    }

    /// `at` is the empty entry for the text.
    #[inline(never)]
    fn remember_short(&mut self, text: &ShortText, hash: u32, at: usize) -> Word {
        let word = self.hashed_text(text.as_bytes(), hash);
        // A small table is kept sparse, which spares mispredicted branches.
        let sparseness = if self.short.len() <= 1 << 14 { 4 } else { 2 };
        if self.short_len * sparseness >= self.short.len() {
            self.grow_short();
        } else if let Some(slot) = word.interner_slot() {
            self.short[at] = Short { text: *text, tag: slot as u32 + 1 };
            self.short_len += 1;
        }
        word
    }

    fn grow_short(&mut self) {
        let size = (self.short.len() * 2).max(16);
        for entry in std::mem::replace(&mut self.short, vec![Short::default(); size]) {
            if entry.tag > 0 {
                let mut at = entry.text.hash() as usize & (size - 1);
                while self.short[at].tag > 0 {
                    at = (at + 1) & (size - 1);
                }
                self.short[at] = entry;
            }
        }
    }

    /// The word for a text, which must be UTF-8, and its hash.
    pub fn hashed_text(&mut self, text: &[u8], hash: u32) -> Word {
        let is_same = |&(slot, known): &(u32, u32)| {
            known == hash && self.values[slot as usize].as_text().map(str::as_bytes) == Some(text)
        };
        match self.lookup.find(spread(hash), is_same) {
            Some(&(slot, _)) => Word::interned(slot),
            None => self.add(str::from_utf8(text).expect("text is UTF-8").into(), hash),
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

    /// Fetches the values of the first words from memory, so that the waits overlap.
    pub fn prefetch_values(&self, words: &[Word]) {
        let slots = || words.iter().take(MOST_PREFETCHED).filter_map(|word| word.interner_slot());
        for slot in slots() {
            prefetch(&self.values, slot);
        }
        for text in slots().filter_map(|slot| self.values[slot].as_text()) {
            prefetch(text.as_bytes(), 0);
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

    /// Garbage must not take much of `max_memory`, however little that is.
    pub fn is_due_for_collection(&self, max_memory: usize) -> bool {
        self.bytes > LEAST_GARBAGE.min(max_memory / 8) + 2 * self.walked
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
