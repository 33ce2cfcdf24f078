//! `tidelog check`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::{Exit, Outcome, load};
use crate::check::{Options, Unit};
use crate::diagnostic::to_json;
use crate::ir;

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs (.lars) and networks (.tdn)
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    Ir,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let options = Options { simple: arguments.simple, ..arguments.constants.options() };
    let mut out = io::stdout().lock();
    let mut exit = Exit::Success;
    for path in &arguments.files {
        let checked = load::check_file(path, &options)?;
        match arguments.format {
            Format::Text => load::tell_diagnostics(&checked.diagnostics, &checked.sources),
            Format::Json => {
                for diagnostic in &checked.diagnostics {
                    writeln!(out, "{}", to_json(diagnostic, &checked.sources))?;
                }
            }
        }
        match &checked.unit {
            _ if arguments.emit.is_none() || checked.has_errors() => {}
            Unit::Program(program) => write!(out, "{}", ir::lower(program, &[], false, false))?,
            Unit::Network(network) => {
                for node in &network.nodes {
                    write!(out, "% node {}\n{}", node.name, ir::lower(&node.program, &[], false, false))?;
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
