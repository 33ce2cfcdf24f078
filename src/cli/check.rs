//! `tidelog check`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::{Exit, Outcome, load};
use crate::check::{Options, Unit};
use crate::cli::blocking::stdout;
use crate::diagnostic::{Diagnostic, Sources, to_json};
use crate::input::read_text;
use crate::reasoner::Compiled;
use crate::words::hyper;

pub const EXAMPLES: &str = "Examples:
  tidelog check alerts.lars
  tidelog check --simple shop.tdn
  tidelog check --format json --deny-warnings *.lars";

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs (.lars), networks (.tdn) and hyperstreams (.hyper)
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// With `json`, one object a line on standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with 1 on a warning too
    #[arg(long)]
    deny_warnings: bool,
    /// Demand that a network is simple, so that `verify` can decide it
    #[arg(long)]
    simple: bool,
    /// Print the tables and rules that the engine would run
    #[arg(long, value_enum, value_name = "FORM")]
    emit: Option<Form>,
    #[command(flatten)]
    constants: load::Constants,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Format {
    fn report(self, diagnostics: &[Diagnostic], sources: &Sources, out: &mut impl Write) -> io::Result<()> {
        match self {
            Format::Text => load::tell_diagnostics(diagnostics, sources),
            Format::Json => diagnostics.iter().try_for_each(|one| writeln!(out, "{}", to_json(one, sources)))?,
        }
        Ok(())
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    Ir,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let options = Options { simple: arguments.simple, ..arguments.constants.options() };
    let mut out = stdout();
    let mut exit = Exit::Success;
    for path in &arguments.files {
        if hyper::is_hyperstream(path) {
            let (_, errors, sources) = hyper::check(path, &load::read(path)?, &read_text, super::budget());
            arguments.format.report(&errors, &sources, &mut out)?;
            exit = if errors.is_empty() { exit } else { Exit::Error };
            continue;
        }
        let checked = load::check_file(path, &options)?;
        arguments.format.report(&checked.diagnostics, &checked.sources, &mut out)?;
        match &checked.unit {
            _ if arguments.emit.is_none() || checked.has_errors() => {}
            Unit::Program(program) => write!(out, "{}", Compiled::new(program, &Default::default()))?,
            Unit::Network(network) => {
                for node in &network.nodes {
                    write!(out, "% node {}\n{}", node.name, Compiled::new(&node.program, &Default::default()))?;
                }
            }
        }
        if checked.has_errors() || (arguments.deny_warnings && !checked.diagnostics.is_empty()) {
            exit = Exit::Error;
        }
    }
    out.flush()?;
    Ok(exit)
}
