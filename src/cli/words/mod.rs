//! `tidelog analyze`, `equiv` and `certain`.

mod certain;
mod follow;

use std::time::Duration;

use super::limits::Limits;
use super::{Exit, Outcome, Stop, tell};
use crate::diagnostic::printable;
use crate::words::NoResult;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find the matches that are certain although parts of the stream are missing
    #[command(after_help = certain::EXAMPLES)]
    Certain(certain::Arguments),
}

pub fn dispatch(command: Command) -> Outcome {
    let result = match command {
        Command::Certain(arguments) => certain::run(&arguments),
    };
    result.or_else(|failure| match failure {
        Failure::Stop(stop) => Err(stop),
        Failure::Undecided(reason) => {
            tell(&format!("undecided: {}\n", printable(&reason)));
            Ok(Exit::Undecided)
        }
    })
}

/// The flags that all three commands have.
#[derive(clap::Args)]
struct Bounds {
    /// Give up when a machine has more states than this
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    max_states: usize,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    constants: super::load::Constants,
}

/// Why a command has no result.
enum Failure {
    Stop(Stop),
    Undecided(String),
}

type Ending = Result<Exit, Failure>;

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Failure {
        Failure::Stop(stop)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Failure::Stop(error.into())
    }
}

impl From<NoResult> for Failure {
    fn from(no_result: NoResult) -> Failure {
        match no_result {
            NoResult::Undecided(reason) => Failure::Undecided(reason),
            NoResult::Error(message) => Failure::Stop(Stop::Error(message)),
        }
    }
}
