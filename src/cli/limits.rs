//! `--timeout` and `--max-memory`.

use std::io::{Cursor, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use super::{Exit, machine};
use crate::limits::{self, Breach};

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
    /// Starts the clock. Call it before the program is checked. Only analyses have a default.
    pub fn apply(&self, default_timeout: Option<Duration>) {
        IS_ANALYSIS.store(default_timeout.is_some(), Relaxed);
        self.max_memory.into_iter().for_each(|bytes| limits::set_memory_limit(bytes, AVAILABLE.load(Relaxed)));
        self.timeout.or(default_timeout).into_iter().for_each(limits::set_timeout);
    }
}

/// Sets the limits that hold for every command. Call it before any thread is started.
pub fn apply_defaults() {
    machine::prepare_process();
    let available = machine::available_memory(super::STACK_BYTES);
    AVAILABLE.store(available, Relaxed);
    limits::set_memory_limit(available / 4 * 3, available);
    limits::set_last_resort(end_at_once);
}

fn end_at_once(breach: Breach) -> ! {
    let mut message = Cursor::new([0; 200]);
    writeln!(message, "error: {breach}").ok();
    let exit = if breach == Breach::Time && IS_ANALYSIS.load(Relaxed) { Exit::Undecided } else { Exit::Error };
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
