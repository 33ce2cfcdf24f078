//! An open-addressing table of row ids.
//!
//! It is not `hashbrown`, because large joins spend their time waiting for memory, and here the slot of a hash can be
//! fetched ahead. A slot keeps the hash, so growing and deleting never look at a row.

use super::RowId;

#[derive(Clone, Copy, Default)]
pub struct Slot<T> {
    hash: u32,
    /// The row plus one; 0 in an empty slot.
    tag: u32,
    pub extra: T,
}

impl<T> Slot<T> {
    #[inline]
    pub fn row(&self) -> RowId {
        self.tag - 1
    }

    #[inline]
    pub fn set_row(&mut self, row: RowId) {
        self.tag = row + 1;
    }
}

#[derive(Clone)]
pub struct Slots<T> {
    /// A power of two of them. A hash's home is given by its top bits, so that growing writes in order.
    slots: Vec<Slot<T>>,
    shift: u32,
    len: usize,
}

#[inline]
pub fn prefetch<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect on the program, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(place.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}

impl<T: Copy + Default> Default for Slots<T> {
    fn default() -> Self {
        Slots { slots: vec![Slot::default(); 2], shift: 31, len: 0 }
    }
}

impl<T: Copy + Default> Slots<T> {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        (hash >> self.shift) as usize
    }

    #[inline]
    pub fn prefetch(&self, hash: u32) {
        prefetch(self.slots.as_ptr().wrapping_add(self.home(hash)));
    }

    /// The position of the slot with this hash whose row `is_match` accepts, or else of the empty one where it would go.
    #[inline(always)]
    pub fn search(&self, hash: u32, is_match: impl Fn(RowId) -> bool) -> Result<usize, usize> {
        let mut at = self.home(hash);
        loop {
            let slot = &self.slots[at];
            if slot.tag == 0 {
                return Err(at);
            }
            if slot.hash == hash && is_match(slot.row()) {
                return Ok(at);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    /// Fills the empty slot that `search` gave.
    #[inline]
    pub fn fill(&mut self, at: usize, hash: u32, row: RowId, extra: T) {
        self.slots[at] = Slot { hash, tag: row + 1, extra };
        self.len += 1;
        if self.len > self.capacity() {
            self.grow();
        }
    }

    /// Small tables are kept sparse, which spares mispredicted branches; large ones denser, which spares memory.
    #[inline]
    pub fn capacity(&self) -> usize {
        match self.slots.len() {
            small @ ..=0x8000 => small / 4,
            medium @ ..=0x10_0000 => medium / 2,
            large => large / 4 * 3,
        }
    }

    #[cold]
    fn grow(&mut self) {
        let doubled = vec![Slot::default(); self.slots.len() * 2];
        self.shift -= 1;
        for slot in std::mem::replace(&mut self.slots, doubled).into_iter().filter(|slot| slot.tag != 0) {
            let (Ok(at) | Err(at)) = self.search(slot.hash, |_| false);
            self.slots[at] = slot;
        }
    }

    /// Empties a slot, and moves up those behind it that would else be cut off from their home.
    #[inline]
    pub fn remove(&mut self, mut hole: usize) {
        let mask = self.slots.len() - 1;
        let mut at = (hole + 1) & mask;
        while self.slots[at].tag != 0 {
            if at.wrapping_sub(self.home(self.slots[at].hash)) & mask >= at.wrapping_sub(hole) & mask {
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

impl<T> std::ops::Index<usize> for Slots<T> {
    type Output = Slot<T>;

    #[inline]
    fn index(&self, at: usize) -> &Slot<T> {
        &self.slots[at]
    }
}

impl<T> std::ops::IndexMut<usize> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, at: usize) -> &mut Slot<T> {
        &mut self.slots[at]
    }
}
