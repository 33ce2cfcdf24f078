//! `tidelog analyze`.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Bounds, Constants, DEFAULT_TIMEOUT, Ending, Failure, constants, report};
use crate::cli::blocking::stdout;
use crate::cli::networks::json_line;
use crate::cli::{Exit, Stop, budget, load, tell};
use crate::files::write_atomically;
use crate::words::axioms::axioms;
use crate::words::bounds::bounds;
use crate::words::transducer::Transducer;
use crate::words::{NoResult, diagram};

pub const EXAMPLES: &str = "\
Examples:
  tidelog analyze alerts.lars
  tidelog analyze parity.lars --alphabet 0,1 --diagram parity.svg";

#[derive(clap::Args)]
pub struct Arguments {
    program: PathBuf,
    /// Also decide the stream axioms, on words over these letters, such as a,b or 0,1
    #[arg(long, value_name = "LETTERS", value_parser = constants, allow_hyphen_values = true)]
    alphabet: Option<Constants>,
    /// Draw the program's machine as SVG, or for Graphviz if the name ends in .dot or .gv
    #[arg(long, value_name = "FILE", requires = "alphabet")]
    diagram: Option<PathBuf>,
    /// With `json`, one object
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    bounds: Bounds,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(arguments: &Arguments) -> Ending {
    arguments.bounds.limits.apply(Some(DEFAULT_TIMEOUT));
    let (program, sources) = load::program(&arguments.program, &arguments.bounds.constants.options())?;
    let bounds = bounds(&program);
    let classify = |Constants(alphabet): &Constants| {
        let query = Transducer::compile(&program, &sources, alphabet, arguments.bounds.for_automata())?;
        Ok((axioms(&query, budget())?, query))
    };
    // The bounds are worth printing also where the axioms are undecided.
    let (classified, undecided) = match arguments.alphabet.as_ref().map(classify).transpose() {
        Err(NoResult::Undecided(reason)) => (None, Some(reason)),
        other => (other?, None),
    };
    let text = match arguments.format {
        Format::Json => {
            json_line(&report::json(&program, &sources, &bounds, classified.as_ref().map(|found| &found.0)))
        }
        Format::Text => {
            let axioms = classified.as_ref().map(|(axioms, query)| report::axioms_text(axioms, query));
            report::bounds_text(&program, &sources, &bounds)
                + &axioms.unwrap_or_else(|| report::workers_text(&program, &sources))
        }
    };
    stdout().write_all(text.as_bytes())?;
    if let Some((path, (_, query))) = arguments.diagram.as_ref().zip(classified) {
        draw(path, &query)?;
    }
    undecided.map_or(Ok(Exit::Success), |reason| Err(Failure::Undecided(reason)))
}

fn draw(path: &Path, query: &Transducer) -> Result<(), Stop> {
    let is_dot = path.extension().is_some_and(|suffix| suffix == "dot" || suffix == "gv");
    if !is_dot && query.table.len() > diagram::MOST_DRAWN {
        let (drawn, states) = (diagram::MOST_DRAWN, query.table.len());
        tell(&format!("note: the picture has the first {drawn} of {states} states; a .dot file would have them all\n"));
    }
    let picture = if is_dot { diagram::dot(query) } else { diagram::svg(query) };
    write_atomically(path, picture.as_bytes())
        .map_err(|error| Stop::Error(format!("cannot write `{}`: {error}", path.display())))
}
