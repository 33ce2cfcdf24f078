//! `tidelog eval`.

use std::io::{BufWriter, Write};

use super::drive::Driver;
use super::inputs::{note, tick_argument};
use super::progress::Bar;
use super::session::{Common, Session};
use crate::cli::blocking::stdout;
use crate::cli::{Exit, Outcome, Stop};
use crate::output::{show_fact, sort_facts};
use crate::reasoner::{Consequences, Found, Options, Reasoner, Ticks};
use crate::value::Tick;

pub const EXAMPLES: &str = "Examples:
  tidelog eval trams.lars trams.facts --at 40     the answer at tick 40
  tidelog eval colouring.lars --models 0          all answers
  tidelog eval diagnosis.lars log.facts --brave   what holds in some answer at the last tick";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// The tick or time to evaluate at [default: the last that `run` would evaluate]
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = "Output")]
    at: Option<String>,
    /// Print up to N answers; 0 means all. `--cautious` and `--brave` always consider all
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Output")]
    models: u64,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let session = arguments.common.load()?;
    let consequences = arguments.common.consequences();
    let explore = consequences.is_some() || arguments.models != 1;
    let mut reasoner = session.reasoner(&Options { explore, ..Options::default() });
    let tick = advance(arguments, &session, &mut reasoner)?;
    let mut out = BufWriter::with_capacity(64 << 10, stdout());
    if !reasoner.has_answer() {
        writeln!(out, "% no answer")?;
        out.flush()?;
        session.tell_conflicts(&mut reasoner, tick);
        return Ok(Exit::Negative);
    }
    let mut print = |heading: &str, mut facts: Vec<Found>| {
        sort_facts(&session.program, &mut facts);
        writeln!(out, "% {heading}")?;
        facts.iter().try_for_each(|fact| writeln!(out, "{}", show_fact(&session.program, fact)))?;
        // The next answer may take long.
        out.flush()
    };
    let failure = |error| session.failure(&error);
    match consequences {
        Some(kind) => {
            let heading = if kind == Consequences::Cautious { "cautious" } else { "brave" };
            print(heading, reasoner.consequences(Ticks::All, kind).map_err(failure)?)?;
        }
        None if arguments.models == 1 => print("answer 1", reasoner.answer(Ticks::All))?,
        None => {
            let (mut count, mut written) = (0, Ok(()));
            let visit = |facts| {
                count += 1;
                written = print(&format!("answer {count}"), facts);
                written.is_ok() && count != arguments.models
            };
            reasoner.answers(Ticks::All, visit).map_err(failure)?;
            written?;
        }
    }
    Ok(Exit::Success)
}

/// Takes the reasoner to the tick that is asked for, and returns that.
fn advance(arguments: &Arguments, session: &Session, reasoner: &mut Reasoner) -> Result<Tick, Stop> {
    let (program, inputs) = (&session.program, &arguments.common.inputs);
    let at = arguments.at.as_ref().map(|at| tick_argument("--at", at, program)).transpose()?;
    let mut input = inputs.open(program, reasoner, false)?;
    let bar = Bar::start(&input.progress);
    let last =
        Driver { session, reasoner, observer: &mut (), bar: &bar, is_live: input.has_pipe() }.run(&mut input, at);
    drop(bar);
    input.notes.lines().iter().for_each(|line| note(line));
    let no_ticks =
        || Stop::Error(format!("{}; without input, choose a tick with `--at`", session.explain_no_ticks(inputs)));
    let last = last?.ok_or_else(no_ticks)?;
    if let Some(at) = at.filter(|_| !program.timeless) {
        reasoner.timeline().check(at, program.clock.as_ref()).map_err(Stop::Error)?;
    }
    Ok(last)
}
