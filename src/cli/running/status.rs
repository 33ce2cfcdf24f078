//! The line that tells how a run is doing.
//!
//! Threads of its own print it, so that it also comes while the run is inside a long tick, or waits for its reader.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

use serde_json::{Value, json};
use signal_hook::consts::SIGUSR1;
use signal_hook::iterator::Signals;

use super::signals;
use crate::cli::{Stop, allocator, tell};
use crate::input::Tally;
use crate::value::{Clock, Tick};

const STACK_BYTES: usize = 128 << 10;
const NO_TICK: Tick = Tick::MIN;

pub static CLOCK: OnceLock<Clock> = OnceLock::new();
static ROWS: AtomicU64 = AtomicU64::new(0);
static LATE: AtomicU64 = AtomicU64::new(0);
static BAD: AtomicU64 = AtomicU64::new(0);
static TICK: AtomicI64 = AtomicI64::new(NO_TICK);
static SAVED_TICK: AtomicI64 = AtomicI64::new(NO_TICK);

/// Prints the line on SIGUSR1, and at an interval.
pub fn start(interval: Option<Duration>) -> Result<(), Stop> {
    let thread = || std::thread::Builder::new().stack_size(STACK_BYTES);
    let start = || -> std::io::Result<()> {
        if !signals::is_ignored(SIGUSR1) {
            let mut signals = Signals::new([SIGUSR1])?;
            thread().spawn(move || signals.forever().for_each(|_| print()))?;
        }
        if let Some(interval) = interval {
            thread().spawn(move || {
                loop {
                    std::thread::sleep(interval);
                    print();
                }
            })?;
        }
        Ok(())
    };
    start().map_err(|error| Stop::Error(format!("cannot start: {error}")))
}

pub fn set_counts(Tally { rows, late, bad }: Tally) {
    ROWS.store(rows, Relaxed);
    LATE.store(late, Relaxed);
    BAD.store(bad, Relaxed);
}

#[inline]
pub fn set_tick(tick: Tick) {
    TICK.store(tick, Relaxed);
}

pub fn set_saved_tick(tick: Option<Tick>) {
    SAVED_TICK.store(tick.unwrap_or(NO_TICK), Relaxed);
}

fn print() {
    let [tick, saved_tick] = [&TICK, &SAVED_TICK].map(|tick| Some(tick.load(Relaxed)).filter(|&tick| tick != NO_TICK));
    let show = |tick: Tick| CLOCK.get().and_then(|clock| clock.format(tick)).map_or(Value::from(tick), Value::from);
    let mut line = json!({ "rows": ROWS.load(Relaxed), "late": LATE.load(Relaxed), "bad": BAD.load(Relaxed), "tick": tick.map(show) });
    if let Some(clock) = CLOCK.get() {
        let end = tick.and_then(|tick| clock.start_of(tick + 1));
        let lag = end.map(|end| jiff::Timestamp::now().duration_since(end).as_millis() as f64 / 1000.0);
        line["lag_seconds"] = lag.into();
    }
    line["memory_bytes"] = allocator::USED.load(Relaxed).into();
    line["saved_tick"] = saved_tick.map(show).into();
    tell(&format!("{line}\n"));
}
