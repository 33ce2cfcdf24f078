//! The command line: the only code that prints or exits. Of it, only [`crate::embedded`] is part of the library's API.

mod allocator;
mod blocking;
mod check;
mod cluster;
mod editing;
mod limits;
mod load;
pub(crate) mod networks;
pub(crate) mod reading;
mod running;
mod words;
mod workbench;

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

pub use allocator::CountingAllocator;
use clap::{Parser, Subcommand};
pub(crate) use limits::budget;
pub use running::embedded;

use crate::diagnostic::printable;

/// Enough for the recursion over formulas and terms that nest as deeply as is allowed.
const STACK_BYTES: usize = 128 << 20;

/// A rule language for data that keeps arriving
#[derive(Parser)]
#[command(name = "tidelog", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Running(running::Command),
    /// Report errors and warnings, without running
    #[command(after_help = check::EXAMPLES)]
    Check(check::Arguments),
    #[command(flatten)]
    Workbench(workbench::Command),
    #[command(flatten)]
    Networks(networks::Command),
    #[command(flatten)]
    Words(words::Command),
    #[command(flatten)]
    Editing(editing::Command),
}

/// How a command ends, as its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success = 0,
    /// An error in the program or the input, or a limit was passed.
    Error = 1,
    Usage = 2,
    /// A negative verdict.
    Negative = 3,
    Undecided = 4,
}

/// Why a command stopped before it had a result.
#[derive(Debug)]
enum Stop {
    /// What went wrong has been printed.
    Reported,
    /// To be printed after `error: `.
    Error(String),
    Usage(String),
    /// Writing the result failed.
    Output(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Stop {
        Stop::Output(error)
    }
}

type Outcome = Result<Exit, Stop>;

pub fn main() -> ExitCode {
    ExitCode::from(run(std::env::args_os()))
}

/// Runs the one command of this process, and returns its exit code. The first argument is the command's own name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = Arguments::parse_from(arguments).command;
    limits::apply_defaults();
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| dispatch(command));
    let outcome = match worker {
        Ok(worker) => worker.join().unwrap_or(Err(Stop::Reported)),
        Err(error) => Err(Stop::Error(format!("cannot start: {error}"))),
    };
    outcome.unwrap_or_else(report) as u8
}

fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Check(arguments) => check::run(&arguments),
        Command::Running(command) => running::dispatch(command),
        Command::Workbench(command) => workbench::dispatch(command),
        Command::Networks(command) => networks::dispatch(command),
        Command::Words(command) => words::dispatch(command),
        Command::Editing(command) => editing::dispatch(command),
    }
}

impl Stop {
    fn exit(&self) -> Exit {
        match self {
            Stop::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => Exit::Success,
            Stop::Reported | Stop::Output(_) | Stop::Error(_) => Exit::Error,
            Stop::Usage(_) => Exit::Usage,
        }
    }
}

fn report(stop: Stop) -> Exit {
    let exit = stop.exit();
    let message = match stop {
        Stop::Output(error) if exit != Exit::Success => format!("cannot write the output: {error}"),
        Stop::Error(message) | Stop::Usage(message) => message,
        Stop::Reported | Stop::Output(_) => return exit,
    };
    tell(&format!("error: {}\n", printable(&message)));
    exit
}

thread_local! {
    static OVERHEARD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Does some work, and returns what it has told on this thread instead of printing that.
fn overhear<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    OVERHEARD.set(Some(Vec::new()));
    (work(), OVERHEARD.take().unwrap_or_default())
}

/// Writes to standard error. If that is closed, there is nobody left to tell.
fn tell(text: &str) {
    if OVERHEARD.with_borrow_mut(|heard| heard.as_mut().map(|heard| heard.push(text.into()))).is_some() {
        return;
    }
    let _ = io::Write::write_all(&mut blocking::Blocking(io::stderr()), text.as_bytes());
}

fn stderr_has_colour() -> bool {
    OVERHEARD.with_borrow(Option::is_none)
        && io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
