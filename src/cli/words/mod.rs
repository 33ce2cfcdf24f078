//! `tidelog analyze`, `equiv` and `certain`.

mod analyze;
mod certain;
mod equiv;
mod follow;
mod report;

use std::time::Duration;

use indexmap::IndexSet;

use super::limits::Limits;
use super::{Exit, Outcome, Stop, budget, tell};
use crate::diagnostic::printable;
use crate::input::parse_fact;
use crate::value::Value;
use crate::words::{self, NoResult};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Tell how late answers come and how much memory a program needs, before it runs
    #[command(after_help = analyze::EXAMPLES)]
    Analyze(analyze::Arguments),
    /// Decide whether two programs show the same facts on every stream
    #[command(after_help = equiv::EXAMPLES)]
    Equiv(equiv::Arguments),
    /// Find the matches that are certain although parts of the stream are missing
    #[command(after_help = certain::EXAMPLES)]
    Certain(certain::Arguments),
}

pub fn dispatch(command: Command) -> Outcome {
    let result = match command {
        Command::Analyze(arguments) => analyze::run(&arguments),
        Command::Equiv(arguments) => equiv::run(&arguments),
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

impl Bounds {
    fn for_automata(&self) -> words::Limits<'static> {
        words::Limits { max_states: self.max_states, budget: budget() }
    }
}

/// Distinct values, at least one.
#[derive(Clone)]
struct Constants(Vec<Value>);

/// Reads values as a program writes them, with commas between them.
fn constants(text: &str) -> Result<Constants, String> {
    let advice = "write constants with commas between them, such as a,b or 0,1; other text needs double quotes";
    let fact = parse_fact(&format!("constants({text})"), &super::reading::default_options()).map_err(|_| advice)?;
    let values: IndexSet<Value> = fact.values.into_iter().collect();
    if values.is_empty() { Err(advice.into()) } else { Ok(Constants(values.into_iter().collect())) }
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
