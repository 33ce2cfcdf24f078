//! `tidelog certain`.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::{Bounds, DEFAULT_TIMEOUT, Ending, Failure, follow};
use crate::cli::blocking::stdout;
use crate::cli::{Exit, Stop, budget, load};
use crate::diagnostic::{Diagnostic, Sources, nearest};
use crate::input::read_text;
use crate::words::certain::{Address, Pattern, Position, Verdict};
use crate::words::hyper::{self, Alphabet};
use crate::words::query::{Query, parse_automaton, parse_regex};

pub const EXAMPLES: &str = "\
Examples:
  tidelog certain log.hyper --regex '.* x:fail fail fail .*'
  tidelog certain log.hyper --regex '.* x:login [^logout]*' --open --count
  shipper | tidelog certain - --program alarm.lars --follow";

#[derive(clap::Args)]
pub struct Arguments {
    /// A hyperstream (.hyper), or `-` for standard input
    #[arg(value_name = "FILE")]
    pub(super) file: PathBuf,
    #[command(flatten)]
    query: QuerySource,
    /// Give the full valuations that can no longer match, in place of the answers
    #[arg(long, conflicts_with = "open")]
    nonanswers: bool,
    /// Give the full valuations that depend on the missing parts, in place of the answers
    #[arg(long)]
    open: bool,
    /// Print only how many there are
    #[arg(long, conflicts_with = "limit")]
    count: bool,
    /// Print at most this many
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<u64>,
    /// Print addresses, such as 2.3.1, in place of positions
    #[arg(long)]
    addresses: bool,
    /// Judge one valuation, such as x=3,y=4; it may be partial or empty
    #[arg(long, value_name = "VALUATION", conflicts_with_all = ["nonanswers", "open", "count", "limit"])]
    at: Option<String>,
    /// Read the equations one by one, and print each answer when it becomes certain
    #[arg(long, conflicts_with_all = ["nonanswers", "open", "count", "at"])]
    follow: bool,
    #[command(flatten)]
    bounds: Bounds,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct QuerySource {
    /// The query as a regex over the whole word, in which `x:` marks the next letter
    #[arg(long, allow_hyphen_values = true)]
    regex: Option<String>,
    /// The query as a nondeterministic automaton, in JSON
    #[arg(long, value_name = "FILE")]
    automaton: Option<PathBuf>,
    /// The query as a program, which selects as `x` each letter at whose tick it shows its atom
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Ending {
    // A followed pipe may well stay open for days.
    let is_endless = arguments.follow && !arguments.file.is_file();
    arguments.bounds.limits.apply((!is_endless).then_some(DEFAULT_TIMEOUT));
    let mut out = BufWriter::new(stdout());
    let result = if arguments.follow { follow::run(arguments, &mut out) } else { answer(arguments, &mut out) };
    out.flush()?;
    result.map(|()| Exit::Success)
}

fn answer(arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let text = match arguments.reads_stdin() {
        true => io::read_to_string(io::stdin()).map_err(|error| arguments.unreadable(&error))?,
        false => load::read(&arguments.file)?,
    };
    let (stream, diagnostics, sources) = hyper::check(arguments.source_name(), &text, &read_text, budget());
    refuse(&diagnostics, &sources)?;
    drop(text);
    let query = arguments.query(&stream.alphabet)?;
    let mut pattern = Pattern::new(&stream, &query, budget())?;
    let verdict = match (arguments.nonanswers, arguments.open) {
        (true, _) => Verdict::Nonanswer,
        (_, true) => Verdict::Open,
        _ => Verdict::Answer,
    };
    if arguments.count {
        return Ok(writeln!(out, "{}", pattern.count(verdict)?)?);
    }
    if arguments.at.is_some() || query.variables.is_empty() {
        let valuation = valuation(arguments, &query, &mut pattern)?;
        return Ok(writeln!(out, "{}", pattern.decide(&valuation)?)?);
    }
    let mut valuations = pattern.list(verdict);
    for _ in 0..arguments.limit.unwrap_or(u64::MAX) {
        let Some(positions) = valuations.next()? else { break };
        match arguments.addresses {
            true => write_valuation(out, &query, positions.into_iter().map(|position| pattern.address(position)))?,
            false => write_valuation(out, &query, positions.into_iter().map(|position| position + 1))?,
        }
    }
    Ok(())
}

pub(super) fn write_valuation(
    out: &mut impl Write,
    query: &Query,
    places: impl IntoIterator<Item = impl Display>,
) -> io::Result<()> {
    for (number, (variable, place)) in query.variables.iter().zip(places).enumerate() {
        write!(out, "{}{variable}={place}", if number > 0 { " " } else { "" })?;
    }
    writeln!(out)
}

/// Stops, with the diagnostics printed, if there are any.
pub(super) fn refuse(diagnostics: &[Diagnostic], sources: &Sources) -> Result<(), Stop> {
    load::tell_diagnostics(diagnostics, sources);
    if diagnostics.is_empty() { Ok(()) } else { Err(Stop::Reported) }
}

/// The valuation of `--at`. A place with a point in it is an address, and with `--addresses` every place is.
fn valuation(
    arguments: &Arguments,
    query: &Query,
    pattern: &mut Pattern<'_>,
) -> Result<Vec<(usize, Position)>, Failure> {
    let mut valuation = Vec::new();
    let written = arguments.at.as_deref().unwrap_or_default().replace('=', " = ").replace(',', " ");
    for assignment in written.split_whitespace().collect::<Vec<_>>().chunks(3) {
        let [name, "=", place] = assignment else {
            return Err(Stop::Usage("`--at` takes variables with their positions, such as `x=3,y=4`".into()).into());
        };
        let variable =
            query.variables.iter().position(|known| known == name).ok_or_else(|| no_variable(name, query))?;
        if valuation.iter().any(|&(placed, _)| placed == variable) {
            return Err(Stop::Usage(format!("`--at` places `{name}` twice")).into());
        }
        let malformed = || Stop::Usage(format!("`{place}` is neither a position nor an address; both count from 1"));
        let position = if arguments.addresses || place.contains('.') {
            let items = place.split('.').map(|item| item.parse::<usize>().ok()?.checked_sub(1));
            pattern.locate(&Address(items.collect::<Option<_>>().ok_or_else(malformed)?))?
        } else {
            place.parse::<Position>().ok().and_then(|number| number.checked_sub(1)).ok_or_else(malformed)?
        };
        valuation.push((variable, position));
    }
    Ok(valuation)
}

fn no_variable(name: &str, query: &Query) -> Stop {
    let hint = match nearest(name, query.variables.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None if query.variables.is_empty() => "it has none".into(),
        None => format!("it has {}", query.variables.join(", ")),
    };
    Stop::Usage(format!("the query has no variable `{name}`; {hint}"))
}

impl Arguments {
    pub(super) fn reads_stdin(&self) -> bool {
        self.file == Path::new("-")
    }

    pub(super) fn source_name(&self) -> &Path {
        if self.reads_stdin() { Path::new("<stdin>") } else { &self.file }
    }

    pub(super) fn unreadable(&self, error: &dyn Display) -> Stop {
        Stop::Error(format!("cannot read `{}`: {error}", self.source_name().display()))
    }

    pub(super) fn query(&self, alphabet: &Alphabet) -> Result<Query, Failure> {
        let limits = self.bounds.for_automata();
        let nfa = match &self.query {
            QuerySource { regex: Some(regex), .. } => {
                reported(parse_regex(regex, alphabet), "--regex", regex)?.to_nfa(limits)?
            }
            QuerySource { automaton: Some(path), .. } => {
                let text = load::read(path)?;
                let text = text.trim_start_matches('\u{feff}');
                reported(parse_automaton(text, alphabet), &path.display().to_string(), text)?
            }
            QuerySource { program, .. } => {
                let path = program.as_ref().expect("the arguments have one of the three");
                let (program, sources) = load::program(path, &self.bounds.constants.options())?;
                return Ok(Query::from_program(&program, &sources, alphabet, limits)?);
            }
        };
        Ok(nfa.determinise(alphabet.len(), limits)?)
    }
}

/// Prints a diagnostic that points into `text`.
fn reported<T>(parsed: Result<T, Diagnostic>, name: &str, text: &str) -> Result<T, Stop> {
    parsed.map_err(|diagnostic| {
        let mut sources = Sources::default();
        sources.add(name, text.into());
        load::tell_diagnostics(&[diagnostic], &sources);
        Stop::Reported
    })
}
