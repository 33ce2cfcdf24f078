//! Reads and checks the program that a command is given.

use std::path::Path;

use super::{Stop, stderr_has_colour, tell};
use crate::check::{self, Checked, Database, Options, Unit};
use crate::diagnostic::{Diagnostic, Sources, counted, render};
use crate::input::read_text;
use crate::program::{Network, Program};

#[derive(clap::Args, Clone, Default)]
pub struct Constants {
    /// Override a `#const`
    #[arg(long = "const", value_name = "NAME=VALUE", value_parser = assignment)]
    constants: Vec<(String, String)>,
}

impl Constants {
    pub fn options(&self) -> Options {
        Options { constants: self.constants.clone(), budget: super::budget().clone(), ..Options::default() }
    }
}

/// Reads `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
    Ok((name.trim().to_string(), value.to_string()))
}

pub fn read(path: &Path) -> Result<String, Stop> {
    read_text(path).map_err(|error| Stop::Error(format!("cannot read `{}`: {error}", path.display())))
}

/// Checks a file, without printing what was found.
pub fn check_file(path: &Path, options: &Options) -> Result<Checked, Stop> {
    Ok(check::check(&mut Database::default(), path, &read(path)?, options, &read_text))
}

/// Prints the first errors and the first warnings, and counts the rest.
pub fn tell_diagnostics(diagnostics: &[Diagnostic], sources: &Sources) {
    const MOST_PRINTED: usize = 50;
    let (mut errors, mut warnings) = (0, 0);
    for diagnostic in diagnostics {
        let count = if diagnostic.is_error() { &mut errors } else { &mut warnings };
        *count += 1;
        if *count <= MOST_PRINTED {
            tell(&render(diagnostic, sources, stderr_has_colour()));
        }
    }
    for (count, noun) in [(warnings, "more warning"), (errors, "more error")] {
        if count > MOST_PRINTED {
            let rest = counted(count - MOST_PRINTED, noun);
            tell(&format!("note: {rest} not shown; `tidelog check --format json` lists all\n"));
        }
    }
}

/// Checks a file and prints what was found; stops if that includes an error.
pub fn accepted(path: &Path, options: &Options) -> Result<Checked, Stop> {
    let checked = check_file(path, options)?;
    tell_diagnostics(&checked.diagnostics, &checked.sources);
    if checked.has_errors() { Err(Stop::Reported) } else { Ok(checked) }
}

pub fn program(path: &Path, options: &Options) -> Result<(Program, Sources), Stop> {
    match accepted(path, options)? {
        Checked { unit: Unit::Program(program), sources, .. } => Ok((program, sources)),
        _ => Err(Stop::Error(format!("`{}` is a network; use `tidelog simulate` or `tidelog verify`", path.display()))),
    }
}

pub fn network(path: &Path, options: &Options) -> Result<(Network, Sources), Stop> {
    match accepted(path, options)? {
        Checked { unit: Unit::Network(network), sources, .. } => Ok((network, sources)),
        _ => Err(Stop::Error(format!("`{}` is not a network: it has no `node` block", path.display()))),
    }
}
