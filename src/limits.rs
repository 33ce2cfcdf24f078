//! The limits on nesting, size, memory and time.
//!
//! Memory and time belong to the process, so their state is global. Long loops call [`check`], which reads two
//! atomics, and turn a [`Breach`] into an error that says what they were doing. Without [`set_memory_limit`] and
//! [`set_timeout`], as in a library user's process, nothing is ever breached.
//!
//! For code that does not poll there is a last resort: the allocator and the timer call the function given to
//! [`set_last_resort`], which ends the process with a message instead of an abort or a hang.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};
use std::time::Duration;

/// How deep terms, formulas, includes and templates may nest.
pub const MAX_DEPTH: usize = 256;
/// The size of one row, token or value.
pub const MAX_ROW_BYTES: usize = 16 << 20;

const RUNNING: u8 = 0;
const TIMED_OUT: u8 = 1;
const CANCELLED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);
static TIMEOUT_MILLISECONDS: AtomicU64 = AtomicU64::new(0);
static MEMORY_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static MEMORY_USED: AtomicUsize = AtomicUsize::new(0);
/// Beyond this, the allocator takes the last resort.
static MEMORY_CEILING: AtomicUsize = AtomicUsize::new(usize::MAX);
static LAST_RESORT: OnceLock<fn(Breach) -> !> = OnceLock::new();

/// How long the work has to notice that its time is up, and to say what it found.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    Memory,
    Time,
    /// The user asked to stop.
    Cancelled,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Breach::Memory => {
                let limit = MEMORY_LIMIT.load(Relaxed);
                let (amount, unit) = if limit < 10 << 20 { (limit >> 10, "KiB") } else { (limit >> 20, "MiB") };
                write!(f, "the memory limit of {amount} {unit} was reached (--max-memory)")
            }
            Breach::Time => {
                let seconds = TIMEOUT_MILLISECONDS.load(Relaxed) as f64 / 1000.0;
                write!(f, "the time limit of {seconds} s was reached (--timeout)")
            }
            Breach::Cancelled => f.write_str("interrupted"),
        }
    }
}

#[inline]
pub fn check() -> Result<(), Breach> {
    check_room_for(0)
}

/// Like [`check`], before allocating `bytes` at once.
#[inline]
pub fn check_room_for(bytes: usize) -> Result<(), Breach> {
    match STATE.load(Relaxed) {
        TIMED_OUT => Err(Breach::Time),
        CANCELLED => Err(Breach::Cancelled),
        _ if MEMORY_USED.load(Relaxed).saturating_add(bytes) > MEMORY_LIMIT.load(Relaxed) => Err(Breach::Memory),
        _ => Ok(()),
    }
}

/// `available` is what the system allows. A table that doubles may pass the limit before anyone looks, but not that.
pub fn set_memory_limit(bytes: usize, available: usize) {
    MEMORY_LIMIT.store(bytes, Relaxed);
    MEMORY_CEILING.store(bytes.saturating_mul(3).saturating_add(32 << 20).min(available.max(bytes)), Relaxed);
}

pub fn set_timeout(timeout: Duration) {
    TIMEOUT_MILLISECONDS.store(timeout.as_millis().try_into().unwrap_or(u64::MAX), Relaxed);
    let watchdog = std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
        std::thread::sleep(timeout);
        STATE.store(TIMED_OUT, Relaxed);
        std::thread::sleep(GRACE);
        if STATE.load(Relaxed) == TIMED_OUT {
            give_up(Breach::Time);
        }
    });
    if watchdog.is_err() {
        give_up(Breach::Memory);
    }
}

/// `end` may be called on any thread and from the allocator, so it must neither allocate nor wait for a lock.
pub fn set_last_resort(end: fn(Breach) -> !) {
    LAST_RESORT.get_or_init(|| end);
}

#[cold]
fn give_up(breach: Breach) {
    if let Some(end) = LAST_RESORT.get() {
        end(breach);
    }
}

/// Makes [`check`] fail until [`resume`] is called. Safe in a signal handler.
pub fn cancel() {
    STATE.store(CANCELLED, Relaxed);
}

pub fn resume() {
    STATE.store(RUNNING, Relaxed);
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

/// Counts `growth` more bytes, which wraps around for fewer, and makes a block of `size` with `allocate`.
#[inline]
fn counted(growth: usize, size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if MEMORY_USED.fetch_add(growth, Relaxed).wrapping_add(growth) > MEMORY_CEILING.load(Relaxed) {
        give_up(Breach::Memory);
    }
    let block = allocate();
    if block.is_null() {
        MEMORY_USED.fetch_sub(growth, Relaxed);
        give_up(Breach::Memory);
    }
    advise_huge_pages(block, size)
}

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(layout.size(), layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(layout.size(), layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        MEMORY_USED.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(size.wrapping_sub(layout.size()), size, || unsafe { System.realloc(block, layout, size) })
    }
}
