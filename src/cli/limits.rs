//! `--timeout` and `--max-memory`.

use std::time::Duration;

use crate::limits;

#[derive(clap::Args, Clone, Default)]
pub struct Limits {
    /// Give up after this many seconds
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// Give up at this much memory, in bytes
    #[arg(long, value_name = "SIZE")]
    max_memory: Option<usize>,
}

impl Limits {
    /// Starts the clock. Call it before the program is checked.
    pub fn apply(&self, default_timeout: Option<Duration>) {
        self.max_memory.into_iter().for_each(limits::set_memory_limit);
        self.timeout.map(Duration::from_secs_f64).or(default_timeout).into_iter().for_each(limits::set_timeout);
    }
}
