//! `tidelog run` and `tidelog eval`, and the arguments for inputs, which other commands share.

mod choices;
mod drive;
mod eval;
pub(super) mod inputs;
mod progress;
mod run;
mod session;
mod signals;

use super::{Outcome, Stop};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Evaluate a program over a stream, tick by tick
    #[command(after_help = run::EXAMPLES)]
    Run(run::Arguments),
    /// Print the whole answer, or several, at one tick
    #[command(after_help = eval::EXAMPLES)]
    Eval(eval::Arguments),
}

pub fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Run(arguments) => signals::deferred(|| run::run(&arguments)),
        Command::Eval(arguments) => eval::run(&arguments),
    }
}

impl From<crate::input::Error> for Stop {
    fn from(error: crate::input::Error) -> Stop {
        Stop::Error(error.to_string())
    }
}
