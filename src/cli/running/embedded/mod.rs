//! `run`, `eval` and `why` on whole inputs, for a host in the same process, such as the Python package.
//!
//! A [`Call`] takes the flags of its command, and frames beside files. It has limits of its own, returns its results as
//! values, and gathers what the command would have said on standard error.

mod tables;

use std::collections::BTreeMap;

pub use arrow_array::RecordBatch;
use clap::{Args, Parser};

use self::tables::Collector;
use super::drive::Driver;
use super::inputs::{Inputs, note, note_ignored_rows, tick_argument};
use super::progress::Bar;
use super::session::Session;
use super::{eval, run, workers};
use crate::api::{self, Canceller, Error, ErrorKind, Fact, Program};
use crate::budget::Budget;
use crate::check::{self, Unit};
use crate::cli::limits::Limits;
use crate::cli::workbench::why;
use crate::cli::{Stop, overhear};
pub use crate::input::Frame;
use crate::output::report::Emit;
use crate::output::sort_facts;
use crate::reasoner::{Compiled, Cost, Found, Options, Reasoner, Ticks};
use crate::value::{Tick, Value};

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct CommandLine<Own: Args> {
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Args)]
struct RunFlags {
    #[arg(long, value_enum, default_value = "changes")]
    emit: Emit,
    #[arg(long)]
    sorted: bool,
    #[arg(long)]
    from: Option<String>,
    #[arg(long)]
    until: Option<String>,
    #[arg(long)]
    show: Vec<String>,
    #[arg(long, value_parser = workers::count, default_value = "auto")]
    workers: workers::Count,
}

#[derive(Args)]
struct EvalFlags {
    #[arg(long)]
    at: Option<String>,
    #[arg(long, default_value = "1")]
    models: usize,
    #[arg(long)]
    show: Vec<String>,
}

/// A program with its inputs and options.
pub struct Call {
    program: Program,
    flags: Vec<String>,
    frames: BTreeMap<String, Frame>,
    budget: Budget,
}

/// A result, with what was said on the way to it.
pub struct Told<T> {
    pub result: Result<T, Error>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// Its facts, each with its tick unless it holds at all times, and what it costs.
pub type Answer = (Vec<(Option<Tick>, Fact)>, Vec<Cost>);

fn parse<Own: Args>(flags: &[String]) -> Result<CommandLine<Own>, Stop> {
    CommandLine::try_parse_from(flags).map_err(|error| {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default();
        Stop::Usage(cause.trim_start_matches("error: ").trim_end().into())
    })
}

fn refusal(stop: Stop) -> Error {
    let message = match stop {
        Stop::Error(message) | Stop::Usage(message) => message,
        Stop::Output(error) => error.to_string(),
        Stop::Reported => String::new(),
    };
    Error::new(ErrorKind::Input, message)
}

/// The limits that `--max-memory` and `--timeout` among the flags ask for.
pub fn limits(flags: &[String]) -> Result<api::Limits, Error> {
    #[derive(Args)]
    struct NoMore {}
    Ok(parse::<NoMore>(flags).map_err(refusal)?.limits.for_library())
}

/// The tick of a written time, which is in the clock's zone unless it has an offset.
pub fn tick_of(time: &str, program: &Program) -> Result<Tick, Error> {
    let program = program.checked();
    let Some(clock) = &program.clock else {
        return Err(Error::new(ErrorKind::Input, format!("the time {time} needs a `#clock` in the program")));
    };
    let tick = crate::value::dates::parse(time, clock);
    tick.ok_or_else(|| Error::new(ErrorKind::Input, format!("the time {time} lies on no tick")))
}

/// `name(arguments)`, or a tuple if the name is empty.
pub fn compound(name: &str, arguments: Vec<Value>) -> Result<Value, Error> {
    Value::compound(name.into(), arguments).map_err(|fault| Error::new(ErrorKind::Input, fault.to_string()))
}

impl Call {
    /// The flags are like those of a command line. A frame is named in them as a file would be, by its key.
    pub fn new(program: &Program, flags: Vec<String>, frames: BTreeMap<String, Frame>) -> Call {
        Call { program: program.clone(), flags, frames, budget: Budget::default() }
    }

    /// With this, another thread can stop the call.
    pub fn canceller(&self) -> Canceller {
        Canceller(self.budget.clone())
    }

    fn perform<Own: Args, T>(&self, work: impl FnOnce(Own, &Inputs) -> Result<T, Stop>) -> Told<T> {
        let (result, said) = overhear(|| {
            let CommandLine { own, mut inputs, limits } = parse(&self.flags)?;
            limits.for_library().impose_on(&self.budget);
            inputs.lend(&self.budget, self.frames.clone());
            work(own, &inputs)
        });
        let after = |opening: &str| -> Vec<String> {
            said.iter().filter_map(|line| Some(line.strip_prefix(opening)?.trim_end().to_string())).collect()
        };
        // The checker has more to say about a question than the error does.
        let diagnostics: String = said.iter().filter(|line| line.starts_with("error[")).map(String::as_str).collect();
        let result =
            result.map_err(|stop| refusal(if diagnostics.is_empty() { stop } else { Stop::Error(diagnostics) }));
        Told { result, warnings: after("warning: "), notes: after("note: ") }
    }

    fn session(&self, show: Vec<String>) -> Result<Session, Stop> {
        if show.is_empty() {
            return Ok(Session { program: self.program.checked().clone(), sources: self.program.sources().clone() });
        }
        let checked = self.program.check_again(check::Options { show, ..Default::default() });
        crate::cli::load::tell_diagnostics(&checked.diagnostics, &checked.sources);
        match checked.unit {
            Unit::Program(program) if !checked.diagnostics.iter().any(|found| found.is_error()) => {
                Ok(Session { program, sources: checked.sources })
            }
            _ => Err(Stop::Reported),
        }
    }

    /// What `run` prints, as a table for each shown relation.
    pub fn run(&self) -> Told<Vec<(String, RecordBatch)>> {
        self.perform(|RunFlags { emit, sorted, from, until, show, workers }, inputs| {
            let session = &self.session(show)?;
            let program = &session.program;
            let tick = |flag, text: Option<String>| text.map(|text| tick_argument(flag, &text, program)).transpose();
            let (from, until) = (tick("--from", from)?, tick("--until", until)?);
            let reasoner = &mut workers.reasoner(&Compiled::new(program, &Options::default()), false, &self.budget)?;
            let mut input = inputs.open(program, reasoner, inputs.options(false), None)?;
            let (mut collector, bar) = (Collector::new(session, emit, from, &self.budget), Bar::start(&input.progress));
            let last = Driver { session, reasoner, observer: &mut collector, bar: &bar, is_live: false }
                .run(&mut input, until)?;
            input.notes.lines().iter().for_each(|line| note(line));
            match last {
                None => {
                    super::inputs::warn(&format!("nothing was evaluated, because {}", session.explain_no_ticks(inputs)))
                }
                Some(last) if until.is_none() => {
                    run::note_open_blocks(session, last);
                    note_ignored_rows(&input, program, last);
                }
                Some(_) => {}
            }
            collector.into_tables(sorted)
        })
    }

    /// What `eval` prints.
    pub fn answers(&self) -> Told<Vec<Answer>> {
        self.perform(|EvalFlags { at, models, show }, inputs| {
            let session = &self.session(show)?;
            let program = &session.program;
            let compiled = Compiled::new(program, &Options { explore: models != 1, ..Options::default() });
            let mut reasoner = Reasoner::new(&compiled, &self.budget);
            let tick = eval::advance(at.as_deref(), inputs, session, &mut reasoner)?;
            if !reasoner.has_answer() {
                session.tell_conflicts(&mut reasoner, tick);
                return Ok(Vec::new());
            }
            let (mut answers, cost) = (Vec::new(), reasoner.answer_cost().unwrap_or_default());
            let (mut meter, mut bytes) = (self.budget.meter(), 0);
            let named = |Found { relation, tick, values }| {
                (tick.filter(|_| !program.timeless), Fact { relation: program[relation].written_name().into(), values })
            };
            let searched = reasoner.answers(Ticks::All, |mut facts| {
                sort_facts(program, &mut facts);
                bytes += (1 + facts.len()) * 4 * size_of::<Fact>();
                meter.set(bytes);
                answers.push((facts.into_iter().map(named).collect(), cost.clone()));
                answers.len() != models
            });
            searched.map(|()| answers).map_err(|error| session.failure(&error))
        })
    }

    /// What `why` prints.
    pub fn why(&self) -> Told<String> {
        self.perform(|question: why::Question, inputs| {
            let checked = self.program.check_again(question.options(check::Options::default()));
            Ok(question.explain(checked, inputs, &self.budget)?.to_string())
        })
    }
}
