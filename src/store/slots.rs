//! An open-addressing table from keys to row ids.
//!
//! It is not `hashbrown`, because joins spend their time waiting for memory. Here the slot of a key can be fetched
//! ahead, and a key of small ints and text is packed into the slot itself, so that finding it touches no row.
//!
//! The words of interned text are numbered from 0, and so are the ints in many a column. While such keys fill enough of
//! their range, the table is *direct*: the number is the place, and nothing is hashed or probed.

use super::{RowId, Word};

/// Some words in 64 bits: the words themselves if they fit, else a hash of them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u64);

const HASHED: u64 = 1 << 63;

#[inline(always)]
fn mix(bits: u64) -> u64 {
    let product = u128::from(bits) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

impl Key {
    #[inline(always)]
    pub fn of(words: impl ExactSizeIterator<Item = Word> + Clone) -> Key {
        const BITS: [u8; 9] = [63, 63, 31, 21, 15, 12, 10, 9, 7];
        let bits = BITS.get(words.len()).copied().unwrap_or(0);
        let (mut packed, mut all) = (0, 0);
        for word in words.clone() {
            packed = packed << bits | word.compact();
            all |= word.compact();
        }
        if all >> bits == 0 {
            return Key(packed);
        }
        let mut hash = 0x243f_6a88_85a3_08d3;
        for word in words {
            hash = mix(hash ^ word.bits());
        }
        Key(hash | HASHED)
    }

    #[inline(always)]
    pub fn of_row(row: &[Word]) -> Key {
        Key::of(row.iter().copied())
    }

    /// The key of the words of `row` at some positions.
    #[inline(always)]
    pub fn of_part(row: &[Word], positions: &[u32]) -> Key {
        match *positions {
            [only] => Key::of_row(&[row[only as usize]]),
            [first, second] => Key::of_row(&[row[first as usize], row[second as usize]]),
            _ => Key::of(positions.iter().map(|&at| row[at as usize])),
        }
    }

    /// Its place in a direct table. That is huge for a key of another kind.
    #[inline(always)]
    fn number(self, kind: u64) -> usize {
        (self.0 ^ kind).rotate_right(1).try_into().unwrap_or(usize::MAX)
    }

    /// Whether equal keys mean equal words.
    #[inline(always)]
    pub fn is_exact(self) -> bool {
        self.0 & HASHED == 0
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Slot<T: Copy> {
    key: Key,
    /// The row plus one; 0 in an empty slot.
    tag: u32,
    pub extra: T,
}

impl<T: Copy> Slot<T> {
    #[inline(always)]
    pub fn row(&self) -> RowId {
        self.tag - 1
    }

    #[inline(always)]
    pub fn set_row(&mut self, row: RowId) {
        self.tag = row + 1;
    }
}

#[derive(Clone)]
pub struct Slots<T: Copy> {
    /// Unless it is direct, there is a power of two of them, and a key's home is given by the top bits of its hash, so
    /// that growing writes in order.
    slots: Vec<Slot<T>>,
    /// If it is direct: the lowest bit of all its keys, which tells text from ints.
    direct: Option<u64>,
    shift: u32,
    len: usize,
    capacity: usize,
}

#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect on the program, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(items.as_ptr().wrapping_add(at).cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, at);
}

/// How many keys fit in so many hashed slots. Small tables are kept sparse, which spares mispredicted branches; large ones
/// denser, which spares memory.
fn capacity_of(size: usize) -> usize {
    match size {
        ..=0x2000 => (size / 4).max(2),
        0x2001..=0x10_0000 => size / 2,
        _ => size / 4 * 3,
    }
}

impl<T: Copy + Default> Default for Slots<T> {
    fn default() -> Self {
        Slots { slots: vec![Slot::default(); 2], direct: None, shift: 63, len: 0, capacity: 1 }
    }
}

impl<T: Copy + Default> Slots<T> {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline(always)]
    fn home(&self, key: Key) -> usize {
        match self.direct {
            Some(kind) => key.number(kind),
            None => (mix(key.0).wrapping_mul(0xd6e8_feb8_6659_fd93) >> self.shift) as usize,
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        let home = self.home(key);
        prefetch(&self.slots, home);
        if self.direct.is_none() {
            prefetch(&self.slots, home + 2);
        }
    }

    /// The position of the slot with this key, or else of the empty one where it would go. Where the key is only a
    /// hash, `is_match` decides by the slot's row.
    #[inline(always)]
    pub fn search(&self, key: Key, is_match: impl Fn(RowId) -> bool) -> Result<usize, usize> {
        let mut at = self.home(key);
        if self.direct.is_some() {
            return if self.slots.get(at).is_some_and(|slot| slot.tag != 0) { Ok(at) } else { Err(at) };
        }
        loop {
            let slot = self.slots[at];
            if slot.tag == 0 {
                return Err(at);
            }
            if { slot.key } == key && (key.is_exact() || is_match(slot.row())) {
                return Ok(at);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    /// Fills the empty slot that `search` gave.
    #[inline(always)]
    pub fn fill(&mut self, at: usize, key: Key, row: RowId, extra: T) {
        let slot = Slot { key, tag: row + 1, extra };
        self.len += 1;
        match self.slots.get_mut(at) {
            Some(place) if self.len <= self.capacity => *place = slot,
            _ => self.grow(slot),
        }
    }

    /// Makes the table anew, with one more slot filled.
    #[cold]
    fn grow(&mut self, new: Slot<T>) {
        let old = std::mem::take(&mut self.slots);
        let filled = || old.iter().chain([&new]).filter(|slot| slot.tag != 0);
        // A small table can afford to be sparser.
        let (kind, range) = (new.key.0 & 1, 3 * self.len + (6 * self.len).min(1 << 18));
        let highest =
            filled().try_fold(0, |highest, slot| Some(slot.key.number(kind).max(highest)).filter(|&it| it < range));
        let size = match highest {
            Some(highest) => {
                self.capacity = highest + highest / 2 + 2;
                self.capacity
            }
            None => {
                let mut size = 4;
                while capacity_of(size) < self.len + self.len / 4 {
                    size *= 2;
                }
                (self.capacity, self.shift) = (capacity_of(size), u64::BITS - size.ilog2());
                size
            }
        };
        (self.slots, self.direct) = (vec![Slot::default(); size], highest.map(|_| kind));
        for slot in filled() {
            let mut at = self.home(slot.key);
            while self.slots[at].tag != 0 {
                at = (at + 1) & (size - 1);
            }
            self.slots[at] = *slot;
        }
    }

    /// Empties a slot, and moves up those behind it that would else be cut off from their home.
    #[inline(always)]
    pub fn remove(&mut self, mut hole: usize) {
        let mask = self.slots.len() - 1;
        let mut at = (hole + 1) & mask;
        while self.direct.is_none() && self.slots[at].tag != 0 {
            if at.wrapping_sub(self.home(self.slots[at].key)) & mask >= at.wrapping_sub(hole) & mask {
                self.slots[hole] = self.slots[at];
                hole = at;
            }
            at = (at + 1) & mask;
        }
        self.slots[hole].tag = 0;
        self.len -= 1;
    }

    /// Takes time in proportion to what was in it, not to what once was.
    pub fn clear(&mut self) {
        if self.len * 32 < self.slots.len() {
            *self = Slots::default();
        }
        self.slots.fill(Slot::default());
        self.len = 0;
    }
}

impl<T: Copy> std::ops::Index<usize> for Slots<T> {
    type Output = Slot<T>;

    #[inline(always)]
    fn index(&self, at: usize) -> &Slot<T> {
        &self.slots[at]
    }
}

impl<T: Copy> std::ops::IndexMut<usize> for Slots<T> {
    #[inline(always)]
    fn index_mut(&mut self, at: usize) -> &mut Slot<T> {
        &mut self.slots[at]
    }
}
