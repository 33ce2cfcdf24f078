//! A progress bar for long files, on a terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::cli::blocking::stdout;
use crate::input::Progress;

const LEAST_BYTES: u64 = 1 << 20;
/// A run that is over sooner shows no bar at all.
const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);

/// It is cleared away when dropped.
pub struct Bar(Option<(ProgressBar, Sender<()>, JoinHandle<()>)>);

impl Bar {
    pub fn none() -> Bar {
        Bar(None)
    }

    pub fn start(progress: &Arc<Progress>) -> Bar {
        let total = progress.total.load(Relaxed);
        if total < LEAST_BYTES || !io::stderr().is_terminal() {
            return Bar(None);
        }
        let style = ProgressStyle::with_template("reading {wide_bar} {percent:>3}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let ((alive, dropped), progress, drawn) = (channel(), progress.clone(), bar.clone());
        let draw = move || {
            let mut wait = DELAY;
            while dropped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                if std::mem::replace(&mut wait, INTERVAL) == DELAY {
                    drawn.set_draw_target(ProgressDrawTarget::stderr());
                }
                drawn.set_position(progress.done.load(Relaxed).min(total));
            }
            drawn.finish_and_clear();
        };
        Bar(std::thread::Builder::new().spawn(draw).ok().map(|thread| (bar, alive, thread)))
    }

    /// Takes the bar off the screen while `print` runs.
    pub fn aside(&self, print: impl FnOnce()) {
        match &self.0 {
            Some((bar, ..)) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn standard_output(&self) -> Box<dyn Write + Send> {
        match &self.0 {
            Some((bar, ..)) if io::stdout().is_terminal() => Box::new(AboveBar(bar.clone())),
            _ => Box::new(stdout()),
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some((_, alive, thread)) = self.0.take() {
            drop(alive);
            thread.join().ok();
        }
    }
}

struct AboveBar(ProgressBar);

impl Write for AboveBar {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| stdout().write_all(lines)).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        stdout().flush()
    }
}
