//! `tidelog eval`.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use super::drive::Driver;
use super::inputs::{Inputs, note, tick_argument};
use super::progress::Bar;
use super::session::{Common, Session};
use crate::budget::LimitExceeded;
use crate::cli::blocking::stdout;
use crate::cli::{Exit, Outcome, Stop};
use crate::output::{show_cost, show_fact, sort_facts};
use crate::reasoner::{Cause, Consequences, Error, Found, Options, Reasoner, Ticks};
use crate::value::Tick;

pub const EXAMPLES: &str = "Examples:
  tidelog eval trams.lars trams.facts --at 40     the answer at tick 40
  tidelog eval colouring.lars --models 0          all answers
  tidelog eval diagnosis.lars log.facts --brave   what holds in some answer at the last tick";

/// How long the rules may take to show the best answer so far. The watchdog of `--timeout` waits longer than that.
const OVERTIME: Duration = Duration::from_secs(2);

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
    reasoner.accept_best_so_far(OVERTIME);
    let tick = advance(arguments.at.as_deref(), &arguments.common.inputs, &session, &mut reasoner)?;
    let mut out = BufWriter::with_capacity(64 << 10, stdout());
    if !reasoner.has_answer() {
        writeln!(out, "% no answer")?;
        out.flush()?;
        session.tell_conflicts(&mut reasoner, tick);
        return Ok(Exit::Negative);
    }
    let mut listing = Listing { session: &session, out, answers: 0 };
    let outcome = if reasoner.is_cut_short() {
        Ok(())
    } else {
        listing.print_all(&mut reasoner, consequences, arguments.models)?
    };
    let cost = reasoner.answer_cost();
    let has_timed_out = match outcome {
        Ok(()) => reasoner.is_cut_short(),
        Err(Error { cause: Cause::Limit(LimitExceeded::Time(_)), .. }) if cost.is_some() => true,
        Err(error) => return Err(session.failure(&error)),
    };
    if has_timed_out && listing.answers == 0 {
        listing.print_answer(reasoner.answer(Ticks::All))?;
    }
    if let Some(cost) = cost {
        writeln!(listing.out, "{}", show_cost(if has_timed_out { "cost" } else { "optimum" }, &cost))?;
        listing.out.flush()?;
    }
    if !has_timed_out {
        return Ok(Exit::Success);
    }
    let unfinished =
        if reasoner.is_cut_short() { "a better answer may exist" } else { "other optimal answers may exist" };
    note(&format!("the time limit was reached (--timeout), so {unfinished}"));
    Ok(Exit::Undecided)
}

/// Prints sets of facts, each under its heading.
struct Listing<'a, W> {
    session: &'a Session,
    out: W,
    /// How many answers have been printed.
    answers: u64,
}

impl<W: Write> Listing<'_, W> {
    /// Prints the consequences, or else up to `models` answers. The inner error is that of the search.
    fn print_all(
        &mut self,
        reasoner: &mut Reasoner,
        consequences: Option<Consequences>,
        models: u64,
    ) -> io::Result<Result<(), Error>> {
        let mut written = Ok(());
        let searched = if let Some(kind) = consequences {
            let heading = if kind == Consequences::Cautious { "cautious" } else { "brave" };
            reasoner.consequences(Ticks::All, kind).map(|facts| written = self.print(heading, facts))
        } else {
            reasoner.answers(Ticks::All, |facts| {
                written = self.print_answer(facts);
                written.is_ok() && self.answers != models
            })
        };
        written.map(|()| searched)
    }

    fn print_answer(&mut self, facts: Vec<Found>) -> io::Result<()> {
        self.answers += 1;
        self.print(&format!("answer {}", self.answers), facts)
    }

    fn print(&mut self, heading: &str, mut facts: Vec<Found>) -> io::Result<()> {
        sort_facts(&self.session.program, &mut facts);
        writeln!(self.out, "% {heading}")?;
        for fact in &facts {
            writeln!(self.out, "{}", show_fact(&self.session.program, fact))?;
        }
        // The next answer may take long.
        self.out.flush()
    }
}

/// Takes the reasoner to the tick that is asked for, and returns that.
pub(super) fn advance(
    at: Option<&str>,
    inputs: &Inputs,
    session: &Session,
    reasoner: &mut Reasoner,
) -> Result<Tick, Stop> {
    let program = &session.program;
    let at = at.map(|at| tick_argument("--at", at, program)).transpose()?;
    let mut input = inputs.open(program, reasoner, inputs.options(false), None)?;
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
