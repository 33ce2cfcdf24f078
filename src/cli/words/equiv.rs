//! `tidelog equiv`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::{Bounds, Constants, DEFAULT_TIMEOUT, Ending, Failure, constants};
use crate::cli::blocking::stdout;
use crate::cli::{Exit, load, tell};
use crate::diagnostic::printable;
use crate::words::NoResult;
use crate::words::equiv::{Difference, Scope, difference};

pub const EXAMPLES: &str = "\
Examples:
  tidelog equiv old.lars new.lars --domain a,b
  tidelog equiv old.lars new.lars | tail -n +2 > difference.facts";

#[derive(clap::Args)]
pub struct Arguments {
    /// A program
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The program to compare it with; it must have the same streams
    #[arg(value_name = "B")]
    second: PathBuf,
    /// The values that the facts of streams and inputs may have, such as a,b or 1,2,3
    #[arg(long, value_name = "VALUES", value_parser = constants, allow_hyphen_values = true)]
    domain: Option<Constants>,
    #[command(flatten)]
    bounds: Bounds,
}

pub fn run(arguments: &Arguments) -> Ending {
    arguments.bounds.limits.apply(Some(DEFAULT_TIMEOUT));
    let options = arguments.bounds.constants.options();
    let (first, second) = (load::program(&arguments.first, &options)?, load::program(&arguments.second, &options)?);
    let domain = arguments.domain.as_ref().map_or(&[][..], |domain| &domain.0);
    let mut out = BufWriter::new(stdout());
    let limits = arguments.bounds.for_automata();
    let scope = Scope::new([(&first.0, &first.1), (&second.0, &second.1)], domain, limits.budget);
    let ending = match scope.and_then(|scope| Ok((difference(&scope, limits)?, scope))) {
        Ok((None, scope)) => {
            for warning in scope.warnings() {
                tell(&format!("warning: {}\n", printable(&warning)));
            }
            writeln!(out, "equivalent\n{}", printable(&scope.describe().join("\n"))).map(|()| Ok(Exit::Success))?
        }
        Ok((Some(difference), _)) => write_difference(&mut out, arguments, &difference).map(|()| Ok(Exit::Negative))?,
        Err(NoResult::Undecided(reason)) => writeln!(out, "unknown").map(|()| Err(Failure::Undecided(reason)))?,
        Err(error) => Err(error.into()),
    };
    out.flush()?;
    ending
}

fn write_difference(out: &mut impl Write, arguments: &Arguments, difference: &Difference) -> io::Result<()> {
    writeln!(out, "different")?;
    difference.stream.iter().flatten().try_for_each(|statement| writeln!(out, "{statement}"))?;
    for (path, facts) in [&arguments.first, &arguments.second].into_iter().zip(&difference.only) {
        let file = printable(&path.display().to_string()).replace('\n', " ");
        facts.iter().try_for_each(|fact| writeln!(out, "% at tick {}, only {file} shows {fact}", difference.tick))?;
    }
    Ok(())
}
