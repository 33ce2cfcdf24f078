//! Counts the bytes that the process holds, and ends it with a message where code that does not poll takes too many.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::budget::LimitExceeded;

pub static USED: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
/// Beyond this, the process ends at once.
static CEILING: AtomicUsize = AtomicUsize::new(usize::MAX);

/// A thread adds to the count in steps of this size, since all would wait for each other if they shared it at each call.
const STEP: usize = 16 << 10;

thread_local! {
    /// What this thread has allocated, less what it has freed, since it last added to the count.
    static UNCOUNTED: Cell<isize> = const { Cell::new(0) };
}

/// Counts `growth` more bytes.
#[inline]
fn count(growth: isize) {
    let uncounted = UNCOUNTED.get() + growth;
    if uncounted.unsigned_abs() < STEP {
        return UNCOUNTED.set(uncounted);
    }
    UNCOUNTED.set(0);
    // One thread may free what others have not counted yet.
    let add = |used: usize| Some(used.saturating_add_signed(uncounted));
    let used = USED.fetch_update(Relaxed, Relaxed, add).unwrap_or_default();
    if growth > 0 && used.saturating_add_signed(uncounted) > CEILING.load(Relaxed) {
        give_up();
    }
}

/// `available` is what the system allows. A table that doubles may pass the limit before anyone looks, but not that.
pub fn set_limit(bytes: usize, available: usize) {
    LIMIT.store(bytes, Relaxed);
    CEILING.store(bytes.saturating_mul(3).saturating_add(32 << 20).min(available.max(bytes)), Relaxed);
}

/// Has large blocks go back to the system when they are freed. Left to itself, glibc learns to keep them, and the holes
/// that each checkpoint leaves would add up in a long run.
pub fn return_large_blocks() {
    // SAFETY: `mallopt` only changes a setting, under the allocator's lock.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        // The same learning would have raised this. Smaller blocks that come and go must not cost page faults each time.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

#[cold]
fn give_up() -> ! {
    super::limits::end_at_once(LimitExceeded::Memory(LIMIT.load(Relaxed)))
}

/// The system's allocator, with a count of the bytes in use for the memory limit.
pub struct CountingAllocator;

const LARGE: usize = 4 << 20;

/// Large tables are probed at random, where huge pages save most of the address translation.
fn advise_huge_pages(block: *mut u8, size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if size >= LARGE && !block.is_null() {
        let into_page = block as usize % 4096;
        // SAFETY: the range lies in pages that hold this allocation, and the advice does not change their content.
        unsafe { libc::madvise(block.wrapping_sub(into_page).cast(), size + into_page, libc::MADV_HUGEPAGE) };
    }
    block
}

/// Counts `growth` more bytes, and makes a block of `size` with `allocate`.
#[inline]
fn counted(growth: isize, size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    count(growth);
    let block = allocate();
    if block.is_null() {
        give_up();
    }
    advise_huge_pages(block, size)
}

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(layout.size() as isize, layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(layout.size() as isize, layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(size as isize - layout.size() as isize, size, || unsafe { System.realloc(block, layout, size) })
    }
}
