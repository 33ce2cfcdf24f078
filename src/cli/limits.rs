//! `--timeout` and `--max-memory`.

use std::io::{Cursor, Write};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use super::{Exit, allocator};
use crate::budget::{Budget, LimitExceeded};
use crate::machine;

/// How long the work has to notice that its time is up, and to say what it found.
const GRACE: Duration = Duration::from_secs(3);

static AVAILABLE: AtomicUsize = AtomicUsize::new(usize::MAX);
/// An analysis that runs out of time is undecided, where any other command has failed.
static IS_ANALYSIS: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args, Clone, Default)]
pub struct Limits {
    /// Give up after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    timeout: Option<Duration>,
    /// Give up at this much memory, such as 512M or 2G [default: three quarters of what the system allows]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    max_memory: Option<usize>,
}

impl Limits {
    /// For work that shares its process with other work.
    pub fn for_library(&self) -> crate::api::Limits {
        let limits = crate::api::Limits::default();
        let limits = self.max_memory.map_or(limits, |bytes| limits.max_memory(bytes));
        self.timeout.map_or(limits, |timeout| limits.timeout(timeout))
    }

    /// Starts the clock. Call it before the program is checked. Only analyses have a default.
    pub fn apply(&self, default_timeout: Option<Duration>) {
        IS_ANALYSIS.store(default_timeout.is_some(), Relaxed);
        if let Some(bytes) = self.max_memory {
            set_max_memory(bytes);
        }
        if let Some(timeout) = self.timeout.or(default_timeout) {
            set_timeout(timeout);
        }
    }
}

/// The budget of the one command that this process runs.
pub fn budget() -> &'static Budget {
    static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(Some(&allocator::USED)));
    &BUDGET
}

/// Sets the limits that hold for every command. Call it before any thread is started.
pub fn apply_defaults() {
    machine::prepare_process();
    let available = machine::available_memory(super::STACK_BYTES);
    AVAILABLE.store(available, Relaxed);
    set_max_memory(available / 4 * 3);
}

fn set_max_memory(bytes: usize) {
    budget().set_max_memory(bytes);
    allocator::set_limit(bytes, AVAILABLE.load(Relaxed));
}

/// A watchdog ends the process if the work does not notice in time that its time is up.
fn set_timeout(timeout: Duration) {
    budget().set_timeout(timeout);
    let watchdog = std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
        std::thread::sleep(timeout.saturating_add(GRACE));
        end_at_once(LimitExceeded::Time(timeout));
    });
    if watchdog.is_err() {
        end_at_once(LimitExceeded::Memory(budget().max_memory()));
    }
}

/// This may be called on any thread and from the allocator, so it neither allocates nor waits for a lock.
pub fn end_at_once(exceeded: LimitExceeded) -> ! {
    let mut message = Cursor::new([0; 200]);
    writeln!(message, "error: {exceeded}").ok();
    let exit = if matches!(exceeded, LimitExceeded::Time(_)) && IS_ANALYSIS.load(Relaxed) {
        Exit::Undecided
    } else {
        Exit::Error
    };
    machine::exit_with(&message.get_ref()[..message.position() as usize], exit as u8)
}

fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.strip_suffix('s').unwrap_or(text).parse().ok().filter(|&number: &f64| number > 0.0);
    let duration = number.map(|number| Duration::try_from_secs_f64(number).unwrap_or(Duration::MAX));
    duration.ok_or_else(|| "expected a number of seconds above 0, such as 30 or 0.5".into())
}

fn size(text: &str) -> Result<usize, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_ascii_uppercase();
    let unit = unit.strip_suffix("IB").filter(|unit| !unit.is_empty()).or(unit.strip_suffix('B')).unwrap_or(&unit);
    let power = ["", "K", "M", "G", "T"].iter().position(|known| *known == unit);
    match number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024f64.powi(power as i32)) {
        Some(bytes) if bytes >= 1024.0 => Ok(bytes as usize),
        _ => Err("expected a size of at least 1K, with K, M or G after it, such as 512M".into()),
    }
}
