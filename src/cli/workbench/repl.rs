//! `tidelog repl`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::limits::Limits;
use crate::cli::running::inputs::Inputs;
use crate::cli::{Exit, Outcome, budget, load, stderr_has_colour, tell};
use crate::repl::{self, Entry, Settings};

pub const EXAMPLES: &str = "Examples:
  tidelog repl                         start with nothing; `:help` lists the commands
  tidelog repl alerts.lars day.facts   step through a recorded day
  tidelog repl race.tdn < steps.txt    follow a script";

#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.hide(true).value_parser(refuse_timeout)))]
#[command(mut_arg("facts", |facts| facts.help("Facts files")))]
pub struct Arguments {
    /// A program (.lars) or network (.tdn) to load first
    program: Option<PathBuf>,
    #[command(flatten)]
    constants: load::Constants,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    limits: Limits,
}

fn refuse_timeout(_: &str) -> Result<Duration, &'static str> {
    Err("a session has no time limit; Ctrl-C stops an evaluation")
}

pub fn run(arguments: Arguments) -> Outcome {
    arguments.limits.apply(None);
    let (requests, input) = arguments.inputs.into_parts();
    let settings = Settings {
        check: arguments.constants.options(),
        input,
        budget: budget().clone(),
        is_interactive: std::io::stdin().is_terminal(),
        has_colour: stderr_has_colour(),
        tell,
    };
    let entries = arguments.program.map(Entry::Program).into_iter().chain(requests.into_iter().map(Entry::Data));
    Ok(if repl::run(settings, entries.collect())? { Exit::Success } else { Exit::Error })
}
