//! `tidelog run`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::drive::Driver;
use super::inputs::{note, note_ignored_rows, tick_argument, warn};
use super::keeper::{self, Keeper};
use super::outputs::Outputs;
use super::progress::Bar;
use super::session::{Common, Session};
use super::watcher::{CONFLICTS_TOLD, Watcher};
use super::workers::Workers;
use super::{signals, status};
use crate::cli::cluster::Setup;
use crate::cli::{Exit, Outcome, Stop, allocator, budget, tell};
use crate::diagnostic::printable;
use crate::files;
use crate::input::{self, Saving};
use crate::machine;
use crate::output::plot::Plot;
use crate::output::report::{Emit, Order, Report, Style};
use crate::output::{Format, Printer};
use crate::program::{Kind, Program, Rule, Shape, Window};
use crate::reasoner::Reasoner;
use crate::state::{Folder, State};
use crate::value::Tick;

pub const EXAMPLES: &str = "Examples:
  tidelog run trams.lars trams.facts
  tidelog run heat.lars --input reading=readings.csv --emit new --format csv
  tail -f auth.log | tidelog run logins.lars --lines failed=- --live
  tidelog run logins.lars --lines 'failed=auth.log*' --follow --live --state state --output alerts.txt";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// Let the wall clock complete ticks, and give rows without a time that of their arrival
    #[arg(long, help_heading = "Input")]
    live: bool,
    /// With `--live`, a row that is further past the wall clock is a bad row
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5min", requires = "live", help_heading = "Input")]
    max_ahead: Duration,
    /// Read on as files grow, are rotated or come to match a glob, until a signal
    #[arg(long, help_heading = "Input")]
    follow: bool,
    /// Write to a file instead of standard output; with REL=, the lines of that relation
    #[arg(long, value_name = "[REL=]FILE", allow_hyphen_values = true, help_heading = "Output")]
    output: Vec<PathBuf>,
    /// Which lines to print
    #[arg(long, value_enum, value_name = "WHAT", default_value = "changes", help_heading = "Output")]
    emit: Emit,
    /// How to print them
    #[arg(long, value_enum, default_value = "text", help_heading = "Output")]
    format: Format,
    /// Sort the lines of each tick by name, arity and values
    #[arg(long, help_heading = "Output")]
    sorted: bool,
    /// Hide the lines before this tick or time
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = "Output")]
    from: Option<String>,
    /// The last tick or time to evaluate; it may lie past the input
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = "Output")]
    until: Option<String>,
    /// Draw when each shown fact held
    #[arg(long, value_name = "F.svg", help_heading = "Output")]
    plot: Option<PathBuf>,
    /// Report rows, ticks, rate, peak memory and the costliest rules
    #[arg(long, help_heading = "Output")]
    stats: bool,
    /// Save the state in this folder, and go on from what is saved there
    #[arg(long, value_name = "DIR", help_heading = "Service")]
    state: Option<PathBuf>,
    /// How often to save it
    #[arg(long, value_name = "TIME", value_parser = interval, default_value = "10s", requires = "state", help_heading = "Service")]
    checkpoint_every: Duration,
    /// Go on even if the saved state lacks something that a changed program needs
    #[arg(long, requires = "state", help_heading = "Service")]
    accept_gaps: bool,
    /// Print a line of JSON about the run's health on standard error so often, as SIGUSR1 does at any time
    #[arg(long, value_name = "TIME", value_parser = interval, help_heading = "Service")]
    status_every: Option<Duration>,
    #[command(flatten)]
    workers: Workers,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let span = || text.parse::<jiff::Span>().ok()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok();
    seconds.or_else(|| span()?.try_into().ok()).ok_or("expected a length of time, such as 500ms, 10s, 5min or 1h")
}

pub fn interval(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|duration| !duration.is_zero()).ok_or("expected a length of time above 0")
}

impl Arguments {
    fn input_options(&self, program: &Program, until: Option<Tick>) -> input::Options {
        // Without a bound on the look-ahead, only the end of all input completes a tick.
        let complete_before = |until: Tick| {
            let last = program.timeline.and_then(|timeline| timeline.last).unwrap_or(until).min(until);
            program.look_ahead().map_or(Tick::MAX, |ahead| last.saturating_add(ahead).saturating_add(1))
        };
        let saving = Saving { complete_before: until.map(complete_before), stop: signals::STOP.clone() };
        input::Options {
            live: self.live,
            max_ahead: self.max_ahead,
            follow: self.follow,
            saving: self.state.is_some().then_some(saving),
            ..self.common.inputs.options(self.live || self.follow)
        }
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    if arguments.follow {
        signals::ignore_hangups();
    }
    if arguments.state.is_some() {
        allocator::return_large_blocks();
    }
    status::start(arguments.status_every)?;
    let outcome = if arguments.workers.only_serves() {
        arguments.workers.serve(&arguments.common, arguments.stats)
    } else {
        signals::deferred(arguments.state.is_some(), || run_until_stopped(arguments))
    };
    arguments.workers.dismiss(&outcome);
    outcome
}

fn run_until_stopped(arguments: &Arguments) -> Outcome {
    let started = Instant::now();
    let mut session = arguments.common.load()?;
    let (program, inputs, consequences) = (&session.program, &arguments.common.inputs, arguments.common.consequences());
    let tick = |flag, text: &Option<String>| text.as_ref().map(|text| tick_argument(flag, text, program)).transpose();
    let (from, until) = (tick("--from", &arguments.from)?, tick("--until", &arguments.until)?);
    check_usage(arguments, program)?;
    program.clock.clone().map(|clock| status::CLOCK.set(clock));

    let folder = arguments.state.as_deref().map(Folder::open).transpose()?;
    let mut state = folder.as_ref().map(State::load).transpose()?.flatten();
    // A table of CSV has no place for other relations, and the processes of a cluster must have one program.
    if let Some(state) = state.as_ref().filter(|_| arguments.format != Format::Csv && !arguments.workers.is_cluster()) {
        state.snapshot.show_what_is_gone(&mut session.program);
    }
    let program = &session.program;
    let outputs =
        Outputs::open(&arguments.output, arguments.format, &session, &inputs.paths(), arguments.plot.as_deref())?;
    let (show, explore) = (arguments.common.show.clone(), consequences.is_some());
    let setup = Setup { show, explore, saves: folder.is_some(), stats: arguments.stats };
    let mut reasoner = arguments.workers.reasoner(&arguments.common, &session, setup)?;
    let restore =
        |state: &State, reasoner: &mut Reasoner| keeper::restore(state, reasoner, &session, arguments.accept_gaps);
    // Where it can, a state is refused before anything has been taken out of a pipe.
    let needs_background = program.relations.iter().any(|relation| relation.kind == Kind::Input);
    if let Some(state) = state.as_ref().filter(|_| !needs_background) {
        restore(state, &mut reasoner)?;
    }
    let saved = state.as_ref().map(|state| &state.input);
    let mut input = inputs.open(program, &reasoner, arguments.input_options(program, until), saved)?;
    if (input.has_pipe() || input.follows()) && until.is_none() {
        warn_of_growth(&session);
    } else if arguments.live && !arguments.follow && !input.has_pipe() && !inputs.is_empty() {
        note("`--live` reads files only as far as they go now; `--follow` reads on as they grow");
    }
    let is_live = input.has_pipe() || arguments.live || arguments.follow;
    let order = if arguments.sorted {
        Order::Sorted
    } else if is_live && reasoner.takes_blocks() {
        Order::Repeatable
    } else {
        Order::AsDerived
    };
    let bar = if input.follows() { Bar::none() } else { Bar::start(&input.progress) };
    let style = Style { emit: arguments.emit, consequences, order, from };
    let printer = Printer::new(program, arguments.format, io::stdout().is_terminal() && outputs.has_standard_output());
    let destinations = outputs.start(folder.as_ref().filter(|_| state.is_some()).map(Folder::outputs), &bar)?;
    let mut report = Report::new(program, style, printer, destinations, tell, budget());
    report.plot = arguments.plot.as_ref().map(|_| Plot::default());
    if let Some(state) = &mut state {
        report.resume(
            state
                .consequences
                .drain(..)
                .filter_map(|(name, values)| Some((program.find(&name, values.len())?, values))),
        );
    }
    let keeper = folder
        .map(|folder| Keeper::new(&session, folder, outputs.files().cloned().collect(), arguments.checkpoint_every));
    let mut watcher = Watcher::new(&session, report, keeper, &bar);
    let mut driver = Driver { session: &session, reasoner: &mut reasoner, observer: &mut watcher, bar: &bar, is_live };
    if arguments.state.is_some() {
        if !driver.take_background(&mut input)? {
            return Err(Stop::Reported);
        }
        if let Some(state) = state.take().filter(|_| needs_background) {
            restore(&state, driver.reasoner)?;
        }
        driver.take_rows(&input);
        driver.observer.begin(driver.reasoner, &mut input, is_live)?;
    }
    let mut ticks = match driver.run(&mut input, until) {
        Err(Stop::Output(error)) => return Err(Stop::Output(error)),
        ticks => ticks,
    };
    if let Err(stop) = watcher.finish(&mut reasoner, &mut input, ticks.is_err()) {
        // If the input has failed, it fails again in the same way.
        ticks = Err(stop);
    }
    let Watcher { mut report, first, stretches_without_answer, .. } = watcher;
    report.flush()?;
    drop(bar);

    input.warnings.iter().for_each(|warning| warn(warning));
    input.notes.lines().iter().for_each(|line| note(line));
    if stretches_without_answer > CONFLICTS_TOLD {
        note(&format!(
            "{stretches_without_answer} stretches of ticks had no answer; `eval --at T` explains any of them"
        ));
    }
    match &ticks {
        Ok(None) if arguments.state.is_some() => {
            note("no tick is complete yet: with `--state`, the latest one waits for a later run or for `--until`")
        }
        Ok(None) => {
            note(&format!("nothing was evaluated, because {}", session.explain_no_ticks(&arguments.common.inputs)))
        }
        Ok(Some(last)) if until.is_none() && arguments.state.is_none() => {
            note_open_blocks(&session, *last);
            note_ignored_rows(&input, program, *last);
        }
        _ => {}
    }
    let (first, last) = first.zip(report.last).unwrap_or((0, -1));
    if let Some((plot, path)) = report.plot.take().zip(arguments.plot.as_ref())
        && (ticks.is_ok() || signals::has_come())
    {
        let picture = plot.draw(program, from.map_or(first, |from| from.max(first))..=last);
        files::write_atomically(path, picture.as_bytes()).map_err(|error| cannot_write(path, error))?;
    }
    if arguments.stats {
        let ticks = format!("{} ({} evaluated)", i128::from(last) + 1 - i128::from(first), reasoner.evaluated_ticks());
        tell(&printable(&statistics(
            &session,
            &mut reasoner,
            input.rows + program.facts.iter().filter(|fact| fact.tick.is_some()).count() as u64,
            &ticks,
            started.elapsed(),
        )));
    }
    // The process is about to end, which frees it all at once.
    std::mem::forget(reasoner);
    ticks.map(|_| if stretches_without_answer > 0 { Exit::Negative } else { Exit::Success })
}

fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Stop {
    Stop::Error(format!("cannot write `{}`: {cause}", path.display()))
}

fn check_usage(arguments: &Arguments, program: &Program) -> Result<(), Stop> {
    for (flag, is_given) in [("--state", arguments.state.is_some()), ("--follow", arguments.follow)] {
        if is_given && program.timeless {
            return Err(Stop::Usage(format!("`{flag}` needs a program with time, such as one that has a `stream`")));
        }
    }
    if arguments.live && program.clock.is_none() {
        return Err(Stop::Usage("`--live` needs a `#clock` in the program, such as `#clock 1s.`".into()));
    }
    if (arguments.live || arguments.follow) && program.look_ahead().is_none() {
        let flag = if arguments.live { "--live" } else { "--follow" };
        return Err(Stop::Error(format!(
            "the program looks ahead without bound, so with `{flag}` no tick would ever be complete"
        )));
    }
    // Found out now, rather than after a long run.
    match arguments.plot.as_ref().and_then(|path| Some((path, path.parent()?))) {
        Some((path, folder)) if !Path::new(".").join(folder).is_dir() => {
            Err(cannot_write(path, "there is no such folder"))
        }
        _ => Ok(()),
    }
}

/// Warns of a program that cannot follow an endless input in bounded memory.
fn warn_of_growth(Session { program, sources }: &Session) {
    if program.timeline.is_none_or(|timeline| timeline.last.is_none())
        && let Some(blame) = crate::words::bounds::grows_with_stream(program)
    {
        let (place, part) = (sources.location(blame.place), sources.snippet(blame.place));
        warn(&format!("{place}: memory grows with the stream: `{part}` {}; see `tidelog analyze`", blame.cause));
    }
}

/// Tells how to complete the `tumble`, `each` and calendar blocks in which the input ends.
pub(super) fn note_open_blocks(session: &Session, last: Tick) {
    let mut ends = std::collections::BTreeSet::new();
    for formula in session.program.rules.iter().flat_map(Rule::premises) {
        formula.visit(&mut |part| {
            let Shape::Window(window, _) = &part.shape else { return };
            let block_end = |step: Tick| last.saturating_add(step - 1 - last.rem_euclid(step));
            let next_unit = |unit| session.program.clock.as_ref().and_then(|clock| clock.unit_start(unit, last, 1));
            ends.extend(match *window {
                Window::Tumble { step, .. } => Some((block_end(step), "a `tumble` block".to_string())),
                Window::Each { step, .. } => Some((block_end(step), "an `each` block".to_string())),
                Window::Previous(unit) => next_unit(unit).map(|next| (next, format!("a calendar {}", unit.name()))),
                Window::EachUnit(unit) => next_unit(unit).map(|next| (next - 1, format!("a calendar {}", unit.name()))),
                _ => None,
            });
        });
    }
    let has_end = session.program.timeline.is_some_and(|timeline| timeline.last.is_some());
    for (end, block) in ends.into_iter().filter(|&(end, _)| end > last && end <= crate::value::MAX_TICK && !has_end) {
        note(&format!("the input ends inside {block}; `--until {}` completes it", session.show(end)));
    }
}

fn statistics(session: &Session, reasoner: &mut Reasoner, rows: u64, ticks: &str, elapsed: Duration) -> String {
    const RULES: usize = 5;
    let seconds = elapsed.as_secs_f64();
    let mut text = format!("rows         {rows}\nticks        {ticks}\ntime         {seconds:.3} s\n");
    text += &format!("rate         {:.0} rows/s\n", rows as f64 / seconds);
    text.extend(machine::peak_memory_line());
    if let Some(effort) = reasoner.search_effort() {
        text += &format!("solver       {:.3} s, {} conflicts\n", effort.time.as_secs_f64(), effort.conflicts);
    }
    let (times, costs) = reasoner.work_done();
    for (worker, time) in times.iter().enumerate() {
        text += &format!("worker {worker}  {:.3} s\n", time.as_secs_f64());
    }
    text += "costliest rules\n";
    for (rule, cost) in costs.into_iter().take(RULES) {
        let start = session.sources.snippet(rule).lines().next().unwrap_or("");
        let start = &start[..start.floor_char_boundary(80)];
        text += &format!("  {:>8.3} s  {}  {start}\n", cost.as_secs_f64(), session.sources.location(rule));
    }
    text
}
