//! `tidelog eval`.

use std::io::{self, BufWriter, Write};

use super::inputs::{note, tick_argument, warn};
use super::progress::Bar;
use super::session::{Common, Session};
use crate::cli::{Exit, Outcome, Stop};
use crate::engine::{self, Engine, Found, Ticks};
use crate::input::{self, driver};
use crate::output::report::Stance;
use crate::output::{show_fact, sort_facts};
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

struct Silent<'a> {
    session: &'a Session,
    bar: &'a Bar,
}

impl driver::Observer for Silent<'_> {
    type Stop = Stop;

    fn input_failed(&self, error: input::Error) -> Stop {
        error.into()
    }

    fn engine_failed(&self, error: engine::Error) -> Stop {
        self.session.failure(&error)
    }

    fn warn(&mut self, warning: &str) {
        self.bar.aside(|| warn(warning));
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let session = arguments.common.load()?;
    let stance = arguments.common.stance();
    let options = engine::Options { explore: stance != Stance::Chosen || arguments.models != 1, ..Default::default() };
    let mut engine = Engine::new(&session.program, &options);
    let tick = advance(arguments, &session, &mut engine)?;
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    if !engine.has_answer() {
        writeln!(out, "% no answer")?;
        out.flush()?;
        session.tell_clash(&mut engine, tick);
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
    match stance {
        Stance::Cautious => print("cautious", engine.consequences(Ticks::All, true).map_err(failure)?)?,
        Stance::Brave => print("brave", engine.consequences(Ticks::All, false).map_err(failure)?)?,
        Stance::Chosen if arguments.models == 1 => print("answer 1", engine.answer(Ticks::All))?,
        Stance::Chosen => {
            let (mut count, mut written) = (0, Ok(()));
            let visit = |facts| {
                count += 1;
                written = print(&format!("answer {count}"), facts);
                written.is_ok() && count != arguments.models
            };
            engine.answers(Ticks::All, visit).map_err(failure)?;
            written?;
        }
    }
    Ok(Exit::Success)
}

/// Takes the engine to the tick that is asked for, and returns that.
fn advance(arguments: &Arguments, session: &Session, engine: &mut Engine) -> Result<Tick, Stop> {
    let (program, inputs) = (&session.program, &arguments.common.inputs);
    let at = arguments.at.as_ref().map(|at| tick_argument("--at", at, program)).transpose()?;
    let mut input = inputs.open(program, false)?;
    let bar = Bar::start(&input.progress);
    let ticks = driver::drive(program, engine, &mut input, at, &mut Silent { session, bar: &bar });
    drop(bar);
    input.notes.lines().iter().for_each(|line| note(line));
    let no_ticks =
        || Stop::Error(format!("{}; without input, choose a tick with `--at`", session.explain_no_ticks(inputs)));
    let ticks = ticks?.ok_or_else(no_ticks)?;
    match at.filter(|at| !program.timeless && !ticks.contains(at)) {
        Some(at) => {
            let (edge, tick) = if at < *ticks.start() { ("starts", ticks.start()) } else { ("ends", ticks.end()) };
            Err(Stop::Error(format!(
                "{} is not on the timeline, which {edge} at {}",
                session.show(at),
                session.show(*tick)
            )))
        }
        None => Ok(*ticks.end()),
    }
}
