//! Lets Ctrl-C and SIGTERM end a run between two ticks.
//!
//! The signal cancels the work as a limit would, so a tick that is being evaluated is given up and one that is being
//! printed is finished. Once the output is flushed, the process dies of the signal, as its parent expects. A second
//! Ctrl-C ends it at once.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::low_level::{emulate_default_handler, register};

use crate::cli::{Outcome, Stop, budget};

static SIGNAL: AtomicI32 = AtomicI32::new(0);

pub fn has_come() -> bool {
    SIGNAL.load(Relaxed) != 0
}

pub fn deferred(work: impl FnOnce() -> Outcome) -> Outcome {
    for signal in [SIGINT, SIGTERM] {
        let handler = move || {
            // `timeout` and some supervisors signal the process and then its group, so only Ctrl-C counts twice.
            if SIGNAL.swap(signal, Relaxed) != 0 && signal == SIGINT {
                emulate_default_handler(signal).ok();
            }
            budget().cancel();
        };
        // SAFETY: the handler only stores to atomics and calls a function that is safe in handlers.
        // Without a handler the signal merely keeps its usual effect.
        unsafe { register(signal, handler) }.ok();
    }
    let outcome = work();
    if has_come() && !matches!(&outcome, Err(Stop::Output(error)) if error.kind() != std::io::ErrorKind::BrokenPipe) {
        emulate_default_handler(SIGNAL.load(Relaxed)).ok();
    }
    outcome
}
