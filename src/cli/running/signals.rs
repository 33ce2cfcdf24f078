//! Lets Ctrl-C and SIGTERM end a run between two ticks.
//!
//! The signal cancels the work as a limit would, so a tick that is being evaluated is given up and one that is being
//! printed is finished. A run that saves its state is only asked to stop, since it cannot save inside a tick. Once the
//! output is flushed, the process dies of the signal, as its parent expects. A second signal ends it at once.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::{emulate_default_handler, register};

use crate::cli::{Outcome, Stop, budget};

/// `timeout` and some supervisors signal the process and then its group, which is no second SIGTERM.
const ECHO_MILLISECONDS: u64 = 1000;

static SIGNAL: AtomicI32 = AtomicI32::new(0);
/// Tells the readers of pipes to end.
pub static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn has_come() -> bool {
    SIGNAL.load(Relaxed) != 0
}

/// As it is by `nohup`, and by a shell for a job in the background.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: `action` is plain data and valid for writing, and without a new action nothing changes.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// For a run that has no terminal to lose, and may be told to reopen files that it follows anyway.
pub fn ignore_hangups() {
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(SIGHUP, libc::SIG_IGN) };
}

pub fn deferred(saves: bool, work: impl FnOnce() -> Outcome) -> Outcome {
    static FIRST_AT: AtomicU64 = AtomicU64::new(u64::MAX);
    let started = Instant::now();
    for signal in [SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal)) {
        let stop = STOP.clone();
        let handler = move || {
            let now = started.elapsed().as_millis() as u64;
            let since_first = now.saturating_sub(FIRST_AT.fetch_min(now, Relaxed));
            if SIGNAL.swap(signal, Relaxed) != 0 && (signal == SIGINT || since_first > ECHO_MILLISECONDS) {
                emulate_default_handler(signal).ok();
            }
            if saves { stop.store(true, Relaxed) } else { budget().cancel() }
        };
        // SAFETY: the handler only uses atomics, and functions that are safe in handlers.
        // Without a handler the signal merely keeps its usual effect.
        unsafe { register(signal, handler) }.ok();
    }
    let outcome = work();
    let has_failed = match &outcome {
        Err(Stop::Output(error)) => error.kind() != std::io::ErrorKind::BrokenPipe,
        Err(Stop::Error(_)) => saves,
        _ => false,
    };
    if has_come() && !has_failed {
        emulate_default_handler(SIGNAL.load(Relaxed)).ok();
    }
    outcome
}
