//! An open-addressing table from keys to row ids.
//!
//! It is not `hashbrown`, because joins spend their time waiting for memory. Here the slot of a key can be fetched
//! ahead, and a key of small ints and text is packed into the slot itself, so that finding it touches no row.
//!
//! The slots lie in *buckets*, as in Facebook's F14. One word tells which slots of a bucket may have a key, so that there
//! is hardly a branch to mispredict, and a key that leaves needs neither a tombstone nor the moving of others.
//!
//! The words of interned text are numbered from 0, and so are the ints in many a column. While such keys fill enough of
//! their range, the table is *direct*: the number is the place, and nothing is hashed or probed.

use super::{RowId, Word};

/// Some words in 64 bits: the words themselves if they fit, else a hash of them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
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

    /// An exact key without the five lowest bits of its last number, and those bits.
    #[inline(always)]
    pub fn split(self) -> (Key, u32) {
        (Key(self.0 >> 6 << 1 | self.0 & 1), (self.0 >> 1) as u32 % 32)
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
    /// The row plus one; 0 in an empty slot of a direct table.
    link: u32,
    pub extra: T,
}

impl<T: Copy> Slot<T> {
    #[inline(always)]
    pub fn row(&self) -> RowId {
        self.link - 1
    }

    #[inline(always)]
    pub fn set_row(&mut self, row: RowId) {
        self.link = row + 1;
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Keyed<T: Copy> {
    key: Key,
    slot: Slot<T>,
}

/// How many slots a bucket has.
const LANES: usize = 7;

/// A byte for each slot: 0 if it is empty, else the *tag* of its key, which has the top bit set. The last byte counts the
/// keys that found the bucket full and went on to the next. Once it has reached 255, it stays there.
#[derive(Clone, Copy, Default)]
struct Bucket([u8; LANES + 1]);

impl Bucket {
    const LOW_BITS: u64 = 0x0001_0101_0101_0101;
    const TOP_BITS: u64 = Bucket::LOW_BITS << 7;

    /// The top bit of the byte of each slot with this tag, and rarely of another that is filled.
    #[inline(always)]
    fn matching(self, tag: u8) -> u64 {
        let differences = u64::from_le_bytes(self.0) ^ (Bucket::LOW_BITS * u64::from(tag));
        differences.wrapping_sub(Bucket::LOW_BITS) & !differences & Bucket::TOP_BITS
    }

    #[inline(always)]
    fn empty(self) -> u64 {
        !u64::from_le_bytes(self.0) & Bucket::TOP_BITS
    }

    #[inline(always)]
    fn has_overflowed(self) -> bool {
        self.0[LANES] != 0
    }

    fn count_overflow(&mut self, change: i8) {
        if self.0[LANES] != u8::MAX {
            self.0[LANES] = self.0[LANES].wrapping_add_signed(change);
        }
    }
}

#[inline(always)]
fn first_lane(top_bits: u64) -> usize {
    top_bits.trailing_zeros() as usize / 8
}

#[derive(Clone, Default)]
pub struct Slots<T: Copy> {
    /// If it is direct: the slots by number, and the lowest bit of all keys, which tells text from ints.
    direct: Vec<Slot<T>>,
    kind: u64,
    /// Else there is a power of two of buckets. A key's home is given by the top bits of its hash, so that growing writes
    /// in order.
    buckets: Vec<Bucket>,
    hashed: Vec<Keyed<T>>,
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

/// Also takes the memory from the other cores, which would else happen only when it is written.
#[inline(always)]
pub fn prefetch_for_writing<T>(items: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as for `prefetch`. The processors that lack this instruction ignore it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) items.as_ptr().wrapping_add(at), options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, at);
}

/// How many keys fit in so many buckets. Small tables are kept sparse, which spares overflows; large ones denser, which
/// spares memory. With six, the overflows would run together where keys come and go.
fn capacity_of(buckets: usize) -> usize {
    buckets * if buckets <= 0x2_0000 { 4 } else { 5 }
}

impl<T: Copy + Default> Slots<T> {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.direct[..]) + size_of_val(&self.hashed[..]) + size_of_val(&self.buckets[..])
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// How many bytes it may ask for at once while it takes `more` keys.
    pub fn growth(&self, more: usize) -> usize {
        if self.len + more > self.capacity { 2 * self.bytes() } else { 0 }
    }

    #[inline(always)]
    fn is_direct(&self) -> bool {
        self.buckets.is_empty()
    }

    /// The first bucket that can have the key, and its tag.
    #[inline(always)]
    fn home(&self, key: Key) -> (usize, u8) {
        let hash = mix(key.0).wrapping_mul(0xd6e8_feb8_6659_fd93);
        ((hash >> self.shift) as usize, (hash >> 24) as u8 | 0x80)
    }

    #[inline(always)]
    fn after(&self, bucket: usize) -> usize {
        (bucket + 1) & (self.buckets.len() - 1)
    }

    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        if self.is_direct() {
            return prefetch(&self.direct, key.number(self.kind));
        }
        let (home, _) = self.home(key);
        prefetch(&self.buckets, home);
        // The first slots of a bucket are filled first.
        prefetch(&self.hashed, home * LANES);
        prefetch(&self.hashed, home * LANES + 3);
    }

    /// The position of the slot with this key. Where the key is only a hash, `is_match` decides by the slot's row.
    #[inline(always)]
    pub fn search(&self, key: Key, is_match: impl Fn(RowId) -> bool) -> Option<usize> {
        if self.is_direct() {
            let at = key.number(self.kind);
            return self.direct.get(at).is_some_and(|slot| slot.link != 0).then_some(at);
        }
        let (home, tag) = self.home(key);
        let mut bucket = home;
        loop {
            let mut lanes = self.buckets[bucket].matching(tag);
            while lanes != 0 {
                let at = bucket * LANES + first_lane(lanes);
                let Keyed { key: own, slot } = self.hashed[at];
                if own == key && (key.is_exact() || is_match(slot.row())) {
                    return Some(at);
                }
                lanes &= lanes - 1;
            }
            if !self.buckets[bucket].has_overflowed() || self.after(bucket) == home {
                return None;
            }
            bucket = self.after(bucket);
        }
    }

    /// Adds a key that `search` has not found.
    #[inline(always)]
    pub fn add(&mut self, key: Key, row: RowId, extra: T) {
        self.add_link(key, row + 1, extra);
    }

    /// For a table that has 32 bits for each key, in place of a row. Returns whether the bit was clear.
    #[inline(always)]
    pub fn set_bit(&mut self, key: Key, bit: u32) -> bool {
        let Some(at) = self.search(key, |_| true) else {
            self.add_link(key, 1 << bit, T::default());
            return true;
        };
        let known = self[at].link;
        self[at].link = known | 1 << bit;
        known >> bit & 1 == 0
    }

    #[inline(always)]
    fn add_link(&mut self, key: Key, link: u32, extra: T) {
        if self.len == self.capacity || (self.is_direct() && key.number(self.kind) >= self.direct.len()) {
            self.grow(key);
        }
        self.len += 1;
        self.place(key, Slot { link, extra });
    }

    #[inline(always)]
    fn place(&mut self, key: Key, slot: Slot<T>) {
        if self.is_direct() {
            self.direct[key.number(self.kind)] = slot;
            return;
        }
        let (mut bucket, tag) = self.home(key);
        while self.buckets[bucket].empty() == 0 {
            self.buckets[bucket].count_overflow(1);
            bucket = self.after(bucket);
        }
        let lane = first_lane(self.buckets[bucket].empty());
        self.buckets[bucket].0[lane % 8] = tag;
        self.hashed[bucket * LANES + lane] = Keyed { key, slot };
    }

    fn filled(&self) -> impl Iterator<Item = Keyed<T>> {
        let numbered = (0..).zip(&self.direct).filter(|(_, slot)| slot.link != 0);
        let lanes = self.buckets.iter().zip(self.hashed.chunks_exact(LANES));
        let tagged = lanes.flat_map(|(bucket, slots)| slots.iter().zip(bucket.0).filter(|(_, tag)| *tag != 0));
        numbered
            .map(|(number, &slot)| Keyed { key: Key(number << 1 | self.kind), slot })
            .chain(tagged.map(|(&keyed, _)| keyed))
    }

    /// Makes the table anew, with room for one more key.
    #[cold]
    fn grow(&mut self, new: Key) {
        let old = std::mem::take(self);
        (self.len, self.kind) = (old.len, new.0 & 1);
        // A small table can afford to be sparser.
        let (len, mut numbers) = (old.len + 1, old.filled().map(|keyed| keyed.key).chain([new]));
        let range = 4 * len + (12 * len).min(1 << 19);
        match numbers.try_fold(0, |highest, key| Some(key.number(self.kind).max(highest)).filter(|&it| it < range)) {
            Some(highest) => {
                self.capacity = highest + highest / 2 + 2;
                self.direct = vec![Slot::default(); self.capacity];
            }
            None => {
                let mut buckets = 2;
                while capacity_of(buckets) < len + len / 4 {
                    buckets *= 2;
                }
                (self.capacity, self.shift) = (capacity_of(buckets), u64::BITS - buckets.ilog2());
                (self.hashed, self.buckets) =
                    (vec![Keyed::default(); buckets * LANES], vec![Bucket::default(); buckets]);
            }
        }
        old.filled().for_each(|Keyed { key, slot }| self.place(key, slot));
    }

    #[inline(always)]
    pub fn remove(&mut self, at: usize) {
        self.len -= 1;
        if self.is_direct() {
            self.direct[at].link = 0;
            return;
        }
        let ((mut passed, _), bucket) = (self.home(self.hashed[at].key), at / LANES);
        self.buckets[bucket].0[at % LANES] = 0;
        while passed != bucket {
            self.buckets[passed].count_overflow(-1);
            passed = self.after(passed);
        }
    }

    /// Takes time in proportion to what was in it, not to what once was.
    pub fn clear(&mut self) {
        if self.len * 32 < self.direct.len() + self.hashed.len() {
            *self = Slots::default();
        }
        self.direct.fill(Slot::default());
        self.buckets.fill(Bucket::default());
        self.len = 0;
    }
}

impl<T: Copy + Default> std::ops::Index<usize> for Slots<T> {
    type Output = Slot<T>;

    #[inline(always)]
    fn index(&self, at: usize) -> &Slot<T> {
        if self.is_direct() { &self.direct[at] } else { &self.hashed[at].slot }
    }
}

impl<T: Copy + Default> std::ops::IndexMut<usize> for Slots<T> {
    #[inline(always)]
    fn index_mut(&mut self, at: usize) -> &mut Slot<T> {
        if self.is_direct() { &mut self.direct[at] } else { &mut self.hashed[at].slot }
    }
}
