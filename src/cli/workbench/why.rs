//! `tidelog why`.

use std::io::Write;
use std::path::PathBuf;

use crate::budget::Budget;
use crate::check::{Checked, Options, Unit};
use crate::cli::blocking::stdout;
use crate::cli::limits::Limits;
use crate::cli::running::inputs::{Inputs, tick_argument};
use crate::cli::{Exit, Outcome, Stop, budget, load};
use crate::diagnostic::Code;
use crate::program::{Shape, Term};
use crate::reasoner::Timeline;
use crate::value::Value;
use crate::why::{self, Detail, Line, Replay};

pub const EXAMPLES: &str = "Examples:
  tidelog why alerts.lars day.facts --fact 'alert(lab)' --at 9      the proof, or what is missing
  tidelog why alerts.lars --input temp=temps.csv --fact 'alert(_)'  any alert, at the last tick";

#[derive(clap::Args)]
pub struct Arguments {
    /// The program (.lars)
    program: PathBuf,
    #[command(flatten)]
    question: Question,
    #[command(flatten)]
    constants: load::Constants,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
pub struct Question {
    /// The fact to explain; any formula will do
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    fact: String,
    /// The tick or time to evaluate at [default: the one after an `@` that starts F, else the last of the input]
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    at: Option<String>,
    /// Follow at most N facts down from the first
    #[arg(long, value_name = "N", default_value_t = Detail::default().depth as u16)]
    depth: u16,
    /// Show N tuples of each aggregate, and N ticks of each `always`
    #[arg(long, value_name = "N", default_value_t = Detail::default().examples)]
    examples: usize,
}

pub fn run(Arguments { program, question, constants, inputs, limits }: &Arguments) -> Outcome {
    limits.apply(None);
    let checked = load::check_file(program, &question.options(constants.options()))?;
    let explanation = question.explain(checked, inputs, budget())?;
    let mut out = stdout();
    out.write_all(explanation.to_string().as_bytes())?;
    out.flush()?;
    Ok(if explanation.holds == Some(true) { Exit::Success } else { Exit::Negative })
}

impl Question {
    /// Has the checker check the question too.
    pub fn options(&self, options: Options) -> Options {
        Options { questions: vec![why::bare_formula(&self.fact)], ..options }
    }

    /// The program must have been checked with [`Question::options`].
    pub(in crate::cli) fn explain(&self, checked: Checked, inputs: &Inputs, budget: &Budget) -> Result<Line, Stop> {
        let Checked { sources, mut diagnostics, unit, questions, .. } = checked;
        let Unit::Program(program) = unit else {
            return Err(Stop::Error("`why` explains programs; for a network, use `tidelog simulate --trace`".into()));
        };
        diagnostics.retain(|found| {
            found.is_error() || found.code == Code::UndefinedRelation || !why::is_about_question(found, &sources)
        });
        load::tell_diagnostics(&diagnostics, &why::as_typed(&sources));
        let mut errors = diagnostics.iter().filter(|found| found.is_error()).peekable();
        let question = match &questions[..] {
            [question] if errors.peek().is_none() => question,
            _ if errors.any(|error| !why::is_about_question(error, &sources)) => return Err(Stop::Reported),
            _ => return Err(Stop::Usage("`--fact` takes one fact or formula, such as 'alert(lab)'".into())),
        };
        let at = self.at.as_ref().map(|at| tick_argument("--at", at, &program)).transpose()?;
        Timeline::check_facts(&program).map_err(Stop::Error)?;
        let arrivals = inputs.read_all(&program)?;
        let replay = Replay::new(&program, &arrivals, budget);
        let tick = match (at, &question.body.shape) {
            _ if program.timeless => replay.first(),
            (Some(tick), _) | (None, &Shape::At(Term::Value(Value::Int(tick)), _)) => tick,
            _ => replay.last(),
        };
        replay.check_tick(tick).map_err(Stop::Error)?;
        let detail = Detail { depth: self.depth.into(), examples: self.examples };
        why::explain(replay, &sources, question, tick, detail)
            .map_err(|error| Stop::Error(error.describe(&sources, program.clock.as_ref())))
    }
}
