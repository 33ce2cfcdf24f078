//! The arguments that name the inputs of a program and say how to read them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, Args, FromArgMatches};
use encoding_rs::Encoding;

use crate::block::Arrival;
use crate::budget::Budget;
use crate::cli::load::assignment;
use crate::cli::reading::default_options;
use crate::cli::{Stop, tell};
use crate::diagnostic::printable;
use crate::input::{self, Demand, Frame, Input, Late, Policy, Pushdown, Quotes, Request, Saved, Test, TimeUnit};
use crate::program::Program;
use crate::reasoner::{Reasoner, Selection};
use crate::value::{MAX_TICK, Tick, dates, show_tick};

const MOST_TESTING_READERS: usize = 8;

/// Flatten this into a command's arguments, after the program.
#[derive(Clone)]
pub struct Inputs {
    /// In the order of the command line, which is the order of arrival within a tick.
    requests: Vec<Request>,
    options: input::Options,
    /// As far as flags have chosen them.
    policies: (Option<Late>, Option<Policy>),
}

#[derive(Args)]
struct Flags {
    /// Facts files, or `-` for standard input
    #[arg(value_name = "INPUT")]
    facts: Vec<PathBuf>,
    /// Read a table (CSV, TSV or JSON Lines, also gzipped, or Parquet); FILE may be `-` or a glob
    #[arg(long, value_name = "REL=FILE", value_parser = assignment, help_heading = "Input")]
    input: Vec<(String, String)>,
    /// Read a raw log: each line is a row with the one column `line`
    #[arg(long, value_name = "REL=FILE", value_parser = assignment, help_heading = "Input")]
    lines: Vec<(String, String)>,
    #[command(flatten)]
    tables: TableFlags,
    /// What a number in a time column counts, with `#clock`
    #[arg(long, value_parser = one_of(TimeUnit::NAMED), value_name = "UNIT", default_value = "s", help_heading = "Input")]
    time_unit: TimeUnit,
    /// The year of an input's first row, for times that have none
    #[arg(long, value_parser = clap::value_parser!(i16).range(1000..=9998), help_heading = "Input")]
    year: Option<i16>,
    /// Promise that no row is more than N ticks older than one before it [default for pipes: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..), help_heading = "Input")]
    lateness: Option<Tick>,
    /// What to do with a row that breaks that promise [default: error; with --live or --follow: next]
    #[arg(long, value_parser = one_of(Late::NAMED), value_name = "WHAT", help_heading = "Input")]
    late: Option<Late>,
}

/// The flags that apply to any table.
#[derive(Args)]
pub struct TableFlags {
    /// Tables have no header: map their columns by position, time first
    #[arg(long, help_heading = "Input")]
    no_header: bool,
    /// Read a cell with this text as null
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Input")]
    null: Vec<String>,
    /// What to do with a row that cannot be read [default: error; for `run --live` or `--follow`: skip]
    #[arg(long, value_parser = one_of(Policy::NAMED), value_name = "WHAT", help_heading = "Input")]
    bad_rows: Option<Policy>,
    /// How a quote is written inside a quoted cell; with `none`, quotes are plain characters
    #[arg(long, value_parser = one_of(Quotes::NAMED), value_name = "HOW", default_value = "double", help_heading = "Input")]
    quotes: Quotes,
    /// The encoding of all inputs, such as windows-1250 or shift_jis [default: UTF-16, UTF-8 or Windows-1252]
    #[arg(long, value_parser = encoding, value_name = "LABEL", help_heading = "Input")]
    encoding: Option<&'static Encoding>,
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name)).try_map(move |word| {
        choices.iter().find(|(name, _)| *name == word).map(|choice| choice.1).ok_or("no such choice")
    })
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a label of the WHATWG Encoding Standard, such as utf-8, windows-1250 or shift_jis")
}

impl TableFlags {
    pub fn options(&self) -> input::Options {
        let (by_position, nulls, bad_rows) =
            (self.no_header, self.null.clone(), self.bad_rows.unwrap_or(Policy::Error));
        input::Options {
            by_position,
            nulls,
            bad_rows,
            quotes: self.quotes,
            encoding: self.encoding,
            ..default_options()
        }
    }
}

impl Args for Inputs {
    fn augment_args(command: clap::Command) -> clap::Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Flags::augment_args_for_update(command)
    }
}

impl FromArgMatches for Inputs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Inputs, clap::Error> {
        let flags = Flags::from_arg_matches(matches)?;
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let tables = flags.input.into_iter().map(|(relation, path)| Request::Table { relation, path: path.into() });
        let logs = flags.lines.into_iter().map(|(relation, path)| Request::Lines { relation, path: path.into() });
        let mut requests: Vec<_> = places("facts").zip(flags.facts.into_iter().map(Request::Facts)).collect();
        requests.extend(places("input").zip(tables).chain(places("lines").zip(logs)));
        requests.sort_by_key(|&(place, _)| place);
        let options = input::Options {
            time_unit: flags.time_unit,
            year: flags.year,
            lateness: flags.lateness,
            late_rows: flags.late.unwrap_or(Late::Error),
            ..flags.tables.options()
        };
        Ok(Inputs {
            requests: requests.into_iter().map(|(_, request)| request).collect(),
            options,
            policies: (flags.late, flags.tables.bad_rows),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Inputs::from_arg_matches(matches).map(|inputs| *self = inputs)
    }
}

impl Inputs {
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Has them read within a budget other than that of the process, and with tables that are in memory.
    pub fn lend(&mut self, budget: &Budget, frames: BTreeMap<String, Frame>) {
        (self.options.budget, self.options.frames) = (budget.clone(), frames);
    }

    pub fn into_parts(self) -> (Vec<Request>, input::Options) {
        (self.requests, self.options)
    }

    pub fn paths(&self) -> Vec<&Path> {
        self.requests.iter().map(Request::path).collect()
    }

    /// For a run that `is_unattended`, no odd row is an error unless a flag says so.
    pub fn options(&self, is_unattended: bool) -> input::Options {
        let (mut options, (late, bad_rows)) = (self.options.clone(), self.policies);
        if is_unattended {
            (options.late_rows, options.bad_rows) = (late.unwrap_or(Late::Next), bad_rows.unwrap_or(Policy::Skip));
        }
        options
    }

    /// Opens the inputs, to read what `reasoner` can look at.
    pub fn open(
        &self,
        program: &Program,
        reasoner: &Reasoner,
        options: input::Options,
        saved: Option<&Saved>,
    ) -> Result<Input, Stop> {
        let mut pushdown = Pushdown::default();
        for Selection { relation, unread, tests } in reasoner.selections() {
            let test = |(column, comparison, constant)| Test { column, comparison, constant };
            // With many readers, the engine's hash table finds those of a row sooner than trying each would.
            let is_worth_it = tests.len() <= MOST_TESTING_READERS && tests.iter().all(|tests| !tests.is_empty());
            let readers =
                is_worth_it.then(|| tests.into_iter().map(|tests| tests.into_iter().map(test).collect()).collect());
            pushdown.relations.insert(relation, Demand { unread, readers });
        }
        Ok(Input::open(program, &self.requests, &input::Options { pushdown, ..options }, saved)?)
    }

    /// Reads everything as [`Input::read_all`] does, and tells the warnings and notes.
    pub fn read_all(&self, program: &Program) -> Result<Vec<Arrival>, Stop> {
        let (arrivals, input) = Input::read_all(program, &self.requests, &self.options)?;
        for warning in &input.warnings {
            warn(warning);
        }
        for line in input.notes.lines() {
            note(&line);
        }
        Ok(arrivals)
    }
}

/// Tells if a rule about silence has not had its chance, because the rows after the `last` tick were all ignored.
pub fn note_ignored_rows(input: &Input, program: &Program, last: Tick) {
    if let Some((tick, relation)) = input.notes.latest_ignored()
        && tick > last
        && program.timeline.is_none_or(|timeline| timeline.last.is_none())
    {
        note(&format!(
            "rows that the `where` of `{relation}` ignored go on past the last tick evaluated; \
             `--until {}` goes on to the last of them",
            show_tick(tick, program.clock.as_ref())
        ));
    }
}

pub fn warn(text: &str) {
    tell(&format!("warning: {}\n", printable(text)));
}

pub fn note(text: &str) {
    tell(&format!("note: {}\n", printable(text)));
}

/// The value of a flag such as `--at`: a tick or, with `#clock`, a time.
pub fn tick_argument(flag: &str, text: &str, program: &Program) -> Result<Tick, Stop> {
    let text = text.strip_prefix('@').unwrap_or(text);
    let tick = text.parse().ok().or_else(|| dates::parse(text, program.clock.as_ref()?));
    tick.filter(|tick| (-MAX_TICK..=MAX_TICK).contains(tick)).ok_or_else(|| {
        Stop::Usage(match program.clock {
            Some(_) => {
                format!("`{flag} {text}` is neither a time, such as 2030-01-31T08:00:00Z, nor a tick within ±2^62")
            }
            None => format!("`{flag} {text}` is not a tick within ±2^62; a time needs a `#clock` in the program"),
        })
    })
}
