//! The memory, time and cancelling of one run, and the fixed limits on nesting and size.
//!
//! Long loops call [`Budget::check`] and turn a [`LimitExceeded`] into an error that says what they were doing.
//! Memory is counted in one of two ways. Large structures report their size through a [`Meter`], which is all that a
//! library can do. A front that owns the allocator can give a gauge instead, which sees every byte.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

/// How deep terms, formulas, includes and templates may nest.
pub const MAX_DEPTH: usize = 256;
/// The size of one row, token or value.
pub const MAX_ROW_BYTES: usize = 16 << 20;

const NO_DEADLINE: u64 = u64::MAX;

/// Why work had to stop. The limits come with their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum LimitExceeded {
    Memory(usize),
    Time(Duration),
    Cancelled,
}

impl fmt::Display for LimitExceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            LimitExceeded::Memory(bytes) => {
                let (amount, unit) = if bytes < 10 << 20 { (bytes >> 10, "KiB") } else { (bytes >> 20, "MiB") };
                write!(f, "the memory limit of {amount} {unit} was reached (--max-memory)")
            }
            LimitExceeded::Time(timeout) => {
                write!(f, "the time limit of {} s was reached (--timeout)", timeout.as_millis() as f64 / 1000.0)
            }
            LimitExceeded::Cancelled => f.write_str("interrupted"),
        }
    }
}

/// A handle on the limits of one run. Its clones share them. The default has no limit.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    max_bytes: AtomicUsize,
    /// The sum of all meters.
    metered_bytes: AtomicUsize,
    gauge: Option<&'static AtomicUsize>,
    opened: Instant,
    /// Both in microseconds; the deadline counts from `opened`.
    timeout: AtomicU64,
    deadline: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget::new(None)
    }
}

impl Budget {
    /// With a `gauge`, that tells the bytes in use, and meters do not count.
    pub fn new(gauge: Option<&'static AtomicUsize>) -> Budget {
        Budget(Arc::new(Account {
            max_bytes: AtomicUsize::new(usize::MAX),
            metered_bytes: AtomicUsize::new(0),
            gauge,
            opened: Instant::now(),
            timeout: AtomicU64::new(0),
            deadline: AtomicU64::new(NO_DEADLINE),
            is_cancelled: AtomicBool::new(false),
        }))
    }

    pub fn set_max_memory(&self, bytes: usize) {
        self.0.max_bytes.store(bytes, Relaxed);
    }

    pub fn max_memory(&self) -> usize {
        self.0.max_bytes.load(Relaxed)
    }

    /// Sets the deadline to `timeout` from now.
    pub fn set_timeout(&self, timeout: Duration) {
        let timeout = microseconds(timeout);
        self.0.timeout.store(timeout, Relaxed);
        self.0.deadline.store(microseconds(self.0.opened.elapsed()).saturating_add(timeout), Relaxed);
    }

    /// Moves the deadline to `grace` from now. An error still names the timeout that was set.
    pub fn allow_overtime(&self, grace: Duration) {
        self.0.deadline.store(microseconds(self.0.opened.elapsed() + grace), Relaxed);
    }

    /// Makes [`Budget::check`] fail until [`Budget::resume`] is called. Safe in a signal handler.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    pub fn resume(&self) {
        self.0.is_cancelled.store(false, Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<(), LimitExceeded> {
        self.check_room_for(0)
    }

    /// Like [`Budget::check`], before allocating `bytes` at once.
    #[inline]
    pub fn check_room_for(&self, bytes: usize) -> Result<(), LimitExceeded> {
        let account = &*self.0;
        if account.is_cancelled.load(Relaxed) {
            return Err(LimitExceeded::Cancelled);
        }
        let deadline = account.deadline.load(Relaxed);
        if deadline != NO_DEADLINE && microseconds(account.opened.elapsed()) >= deadline {
            return Err(LimitExceeded::Time(Duration::from_micros(account.timeout.load(Relaxed))));
        }
        let used = account.gauge.unwrap_or(&account.metered_bytes).load(Relaxed);
        if used.saturating_add(bytes) > self.max_memory() {
            return Err(LimitExceeded::Memory(self.max_memory()));
        }
        Ok(())
    }

    pub fn meter(&self) -> Meter {
        Meter { budget: self.clone(), bytes: 0 }
    }
}

fn microseconds(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}

/// The size of one structure, which counts against a budget until the meter is dropped.
pub struct Meter {
    budget: Budget,
    bytes: usize,
}

impl Meter {
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    #[inline]
    pub fn set(&mut self, bytes: usize) {
        if self.budget.0.gauge.is_some() {
            return;
        }
        // The difference wraps around when the structure has shrunk, and so does the sum.
        self.budget.0.metered_bytes.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }
}

impl Clone for Meter {
    fn clone(&self) -> Meter {
        let mut meter = self.budget.meter();
        meter.set(self.bytes);
        meter
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meters_count_until_they_are_dropped() {
        let budget = Budget::default();
        budget.set_max_memory(100);
        let mut meter = budget.meter();
        meter.set(60);
        assert_eq!(budget.check_room_for(40), Ok(()));
        let copy = meter.clone();
        assert_eq!(budget.check(), Err(LimitExceeded::Memory(100)));
        meter.set(40);
        assert_eq!(budget.check(), Ok(()));
        drop((meter, copy));
        assert_eq!(budget.check_room_for(100), Ok(()));
    }

    #[test]
    fn a_new_timeout_moves_the_deadline() {
        let budget = Budget::default();
        budget.set_timeout(Duration::ZERO);
        assert_eq!(budget.check(), Err(LimitExceeded::Time(Duration::ZERO)));
        budget.set_timeout(Duration::MAX);
        assert_eq!(budget.check(), Ok(()));
    }
}
