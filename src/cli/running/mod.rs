//! `tidelog run` and `tidelog eval`, and the arguments for inputs, which other commands share.

mod choices;
mod drive;
pub mod embedded;
mod eval;
pub(super) mod inputs;
mod keeper;
mod outputs;
mod progress;
mod run;
mod session;
mod signals;
mod status;
mod watcher;
mod workers;

use super::{Outcome, Stop};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Evaluate a program over a stream, tick by tick
    #[command(after_help = run::EXAMPLES)]
    Run(Box<run::Arguments>),
    /// Print the whole answer, or several, at one tick
    #[command(after_help = eval::EXAMPLES)]
    Eval(Box<eval::Arguments>),
}

pub fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Eval(arguments) => eval::run(&arguments),
    }
}

impl From<crate::input::Error> for Stop {
    fn from(error: crate::input::Error) -> Stop {
        Stop::Error(error.to_string())
    }
}
