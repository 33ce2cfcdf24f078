//! `tidelog run`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::drive::{Driver, Observer};
use super::inputs::{note, note_ignored_rows, tick_argument, warn};
use super::progress::Bar;
use super::session::{Common, Session};
use crate::cli::{Exit, Outcome, Stop, budget, tell};
use crate::diagnostic::{counted, printable};
use crate::files;
use crate::machine;
use crate::output::plot::Plot;
use crate::output::report::{Emit, Failure, Order, Report, Style};
use crate::output::{Format, Pipe, Printer};
use crate::program::{Program, Rule, Shape, Window};
use crate::reasoner::{Options, Reasoner};
use crate::value::Tick;

pub const EXAMPLES: &str = "Examples:
  tidelog run trams.lars trams.facts
  tidelog run heat.lars --input reading=readings.csv --emit new --format csv
  tail -f auth.log | tidelog run logins.lars --lines failed=- --live";

/// Finding an unsatisfiable core can take longer than many ticks, and the later ones are mostly like the first.
const CONFLICTS_TOLD: u64 = 3;
/// How long the lines of finished ticks may wait while slow ticks follow.
const LONGEST_DELAY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// Let the wall clock complete ticks, and give rows without a time that of their arrival
    #[arg(long, help_heading = "Input")]
    live: bool,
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
}

struct Watcher<'a, 'b> {
    session: &'a Session,
    report: Report<'a>,
    bar: &'b Bar,
    first: Option<Tick>,
    evaluated: u64,
    had_answer: bool,
    stretches_without_answer: u64,
    last_flush: Instant,
}

impl Watcher<'_, '_> {
    fn stop(&self, failure: Failure) -> Stop {
        match failure {
            Failure::Write(error) => Stop::Output(error),
            Failure::Reasoner(error) => self.session.failure(&error),
            Failure::Limit(exceeded) => Stop::Error(format!("{exceeded} while printing")),
        }
    }
}

impl Observer for Watcher<'_, '_> {
    fn reads_state(&self) -> bool {
        self.report.reads_state()
    }

    fn evaluated(&mut self, reasoner: &mut Reasoner, tick: Tick) -> Result<(), Stop> {
        self.report.evaluated(reasoner, tick).map_err(|failure| self.stop(failure))?;
        self.first.get_or_insert(tick);
        self.evaluated += 1;
        if std::mem::replace(&mut self.had_answer, reasoner.has_answer()) && !self.had_answer {
            self.stretches_without_answer += 1;
            if self.stretches_without_answer <= CONFLICTS_TOLD {
                self.pause()?;
                self.bar.aside(|| self.session.tell_conflicts(reasoner, tick));
            }
        }
        // Quick ticks come by the million, so after the first of them the clock is read only now and then.
        if (self.evaluated < 4096 || self.evaluated.is_multiple_of(64)) && self.last_flush.elapsed() > LONGEST_DELAY {
            self.pause()?;
        }
        Ok(())
    }

    fn unchanged_through(&mut self, tick: Tick) -> Result<(), Stop> {
        self.report.unchanged_through(tick).map_err(|failure| self.stop(failure))
    }

    fn pause(&mut self) -> Result<(), Stop> {
        self.last_flush = Instant::now();
        Ok(self.report.flush()?)
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let started = Instant::now();
    let session = arguments.common.load()?;
    let (program, consequences) = (&session.program, arguments.common.consequences());
    let tick = |flag, text: &Option<String>| text.as_ref().map(|text| tick_argument(flag, text, program)).transpose();
    let (from, until) = (tick("--from", &arguments.from)?, tick("--until", &arguments.until)?);
    check_usage(arguments, program)?;

    let mut reasoner = session.reasoner(&Options { explore: consequences.is_some(), ..Options::default() });
    if arguments.stats {
        reasoner.profile();
    }
    let mut input = arguments.common.inputs.open(program, &reasoner, arguments.live)?;
    if input.has_pipe() && until.is_none() {
        warn_of_growth(&session);
    }
    let is_live = input.has_pipe() || arguments.live;
    let order = if arguments.sorted {
        Order::Sorted
    } else if is_live && reasoner.takes_blocks() {
        Order::Repeatable
    } else {
        Order::AsDerived
    };
    let bar = Bar::start(&input.progress);
    let style = Style { emit: arguments.emit, consequences, order, from };
    let printer = Printer::new(program, arguments.format, io::stdout().is_terminal());
    let mut report = Report::new(program, style, printer, Pipe::new(bar.standard_output()), tell, budget());
    report.plot = arguments.plot.as_ref().map(|_| Plot::default());
    let mut watcher = Watcher {
        session: &session,
        report,
        bar: &bar,
        first: None,
        evaluated: 0,
        had_answer: true,
        stretches_without_answer: 0,
        last_flush: started,
    };
    let mut driver = Driver { session: &session, reasoner: &mut reasoner, observer: &mut watcher, bar: &bar, is_live };
    let ticks = match driver.run(&mut input, until) {
        Err(Stop::Output(error)) => return Err(Stop::Output(error)),
        ticks => ticks,
    };
    let Watcher { mut report, first, stretches_without_answer, .. } = watcher;
    report.flush()?;
    drop(bar);

    input.notes.lines().iter().for_each(|line| note(line));
    if stretches_without_answer > CONFLICTS_TOLD {
        note(&format!(
            "{stretches_without_answer} stretches of ticks had no answer; `eval --at T` explains any of them"
        ));
    }
    match &ticks {
        Ok(None) => {
            note(&format!("nothing was evaluated, because {}", session.explain_no_ticks(&arguments.common.inputs)))
        }
        Ok(Some(last)) if until.is_none() => {
            note_open_blocks(&session, *last);
            note_ignored_rows(&input, program, *last);
        }
        _ => {}
    }
    let (first, last) = first.zip(report.last).unwrap_or((0, -1));
    if let Some((plot, path)) = report.plot.take().zip(arguments.plot.as_ref())
        && (ticks.is_ok() || super::signals::has_come())
    {
        let picture = plot.draw(program, from.map_or(first, |from| from.max(first))..=last);
        files::write_atomically(path, picture.as_bytes()).map_err(|error| cannot_write(path, error))?;
    }
    if arguments.stats {
        let ticks = format!("{} ({} evaluated)", i128::from(last) + 1 - i128::from(first), reasoner.evaluated_ticks());
        tell(&printable(&statistics(
            &session,
            &reasoner,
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
    if arguments.format == Format::Csv && program.shown.len() != 1 {
        let names: Vec<_> =
            program.shown.iter().map(|shown| format!(" `{}`", program[shown.relation].written_name())).collect();
        let shown = counted(names.len(), "relation") + if names.is_empty() { "" } else { ":" } + &names.join(",");
        return Err(Stop::Usage(format!(
            "`--format csv` prints one relation, but the program shows {shown}; choose one with `--show`"
        )));
    }
    if arguments.live && program.clock.is_none() {
        return Err(Stop::Usage("`--live` needs a `#clock` in the program, such as `#clock 1s.`".into()));
    }
    if arguments.live && program.look_ahead().is_none() {
        return Err(Stop::Error(
            "the program looks ahead without bound, so with `--live` no tick would ever be complete".into(),
        ));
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
fn note_open_blocks(session: &Session, last: Tick) {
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

fn statistics(session: &Session, reasoner: &Reasoner, rows: u64, ticks: &str, elapsed: Duration) -> String {
    const RULES: usize = 5;
    let seconds = elapsed.as_secs_f64();
    let mut text = format!("rows         {rows}\nticks        {ticks}\ntime         {seconds:.3} s\n");
    text += &format!("rate         {:.0} rows/s\n", rows as f64 / seconds);
    text.extend(
        machine::peak_memory().map(|bytes| format!("peak memory  {:.1} MiB\n", bytes as f64 / f64::from(1 << 20))),
    );
    if let Some(effort) = reasoner.search_effort() {
        text += &format!("solver       {:.3} s, {} conflicts\n", effort.time.as_secs_f64(), effort.conflicts);
    }
    text += "costliest rules\n";
    for (rule, cost) in reasoner.costs().into_iter().take(RULES) {
        let start = session.sources.snippet(rule).lines().next().unwrap_or("");
        let start = &start[..start.floor_char_boundary(80)];
        text += &format!("  {:>8.3} s  {}  {start}\n", cost.as_secs_f64(), session.sources.location(rule));
    }
    text
}
