//! `tidelog fmt`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::cli::blocking::stdout;
use crate::cli::{Exit, Outcome, Stop, load, report};
use crate::diagnostic::{Sources, printable};
use crate::files::{self, programs_below};
use crate::syntax::format::format;
use crate::words::hyper;

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs, networks, facts files and hyperstreams; a folder for the .lars and .tdn files below it; `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Change nothing; list the files that would change, and exit with 3 if there are any
    #[arg(long)]
    check: bool,
}

/// A file with an error does not keep the others from being formatted.
pub fn run(arguments: &Arguments) -> Outcome {
    let mut files = Vec::new();
    for path in &arguments.files {
        let unreadable = |error| Stop::Error(format!("cannot list `{}`: {error}", path.display()));
        let named = if path.is_dir() { programs_below(path, usize::MAX) } else { vec![Ok(path.clone())] };
        files.extend(named.into_iter().collect::<io::Result<Vec<_>>>().map_err(unreadable)?);
    }
    let mut exit = Exit::Success;
    for path in &files {
        match format_file(path, arguments.check) {
            Ok(Exit::Negative) if exit == Exit::Success => exit = Exit::Negative,
            Ok(_) => {}
            Err(stop @ Stop::Output(_)) => return Err(stop),
            Err(stop) => exit = report(stop),
        }
    }
    Ok(exit)
}

fn format_file(path: &Path, only_check: bool) -> Outcome {
    let is_piped = path == Path::new("-");
    let name = if is_piped { "<stdin>".to_string() } else { path.display().to_string() };
    // Other commands decode and unpack what they read, which here would change how the file is stored.
    let text = if is_piped { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
    let text = text.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => Stop::Error(format!("cannot format `{name}`: it is not UTF-8 text")),
        _ => Stop::Error(format!("cannot read `{name}`: {error}")),
    })?;
    let is_hyper = hyper::is_hyperstream(path);
    let formatted = if is_hyper { hyper::format(&text) } else { format(&text) };
    let formatted = formatted.map_err(|errors| {
        let mut sources = Sources::default();
        sources.add(&name, text.as_str().into());
        load::tell_diagnostics(&errors, &sources);
        Stop::Reported
    })?;
    match (only_check, formatted != text) {
        (true, true) => {
            let same = text.split_inclusive('\n').zip(formatted.split_inclusive('\n')).take_while(|(a, b)| a == b);
            writeln!(stdout(), "{}:{}: not formatted", printable(&name), same.count() + 1)?;
            return Ok(Exit::Negative);
        }
        (false, _) if is_piped => stdout().write_all(formatted.as_bytes())?,
        (false, true) => {
            replace(path, &formatted).map_err(|error| Stop::Error(format!("cannot write `{name}`: {error}")))?
        }
        (_, false) => {}
    }
    Ok(Exit::Success)
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    // Renaming over a file needs no permission to write to it.
    if path.metadata()?.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    files::replace(path, text.as_bytes())
}
