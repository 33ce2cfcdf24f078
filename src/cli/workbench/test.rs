//! `tidelog test`.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::check::{Checked, Unit};
use crate::cli::blocking::stdout;
use crate::cli::limits::Limits;
use crate::cli::running::inputs::note;
use crate::cli::{Exit, Outcome, Stop, budget, load, report};
use crate::diagnostic::counted;
use crate::files::programs_below;
use crate::why::testing;

pub const EXAMPLES: &str = "Examples:
  tidelog test alerts.lars             run the `test` blocks of one program
  tidelog test rules/ --filter late    in all programs under rules/, the tests with `late` in their name";

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs, or folders to search for them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run only the tests whose name contains this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    filter: String,
    #[command(flatten)]
    constants: load::Constants,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    /// Files whose tests could not all be run.
    broken: usize,
}

pub fn run(arguments: &Arguments) -> Outcome {
    arguments.limits.apply(None);
    let (mut out, mut tally) = (stdout(), Tally::default());
    let listed = |path: &PathBuf| if path.is_dir() { programs_below(path, usize::MAX) } else { vec![Ok(path.clone())] };
    for path in arguments.files.iter().flat_map(listed) {
        let path = path.map_err(|error| Stop::Error(format!("cannot list a folder: {error}")));
        match path.and_then(|path| run_file(&path, arguments, &mut tally, &mut out)) {
            Ok(()) => {}
            Err(stop @ Stop::Output(_)) => return Err(stop),
            Err(stop) if budget().check().is_err() => return Err(stop),
            Err(stop) => {
                report(stop);
                tally.broken += 1;
            }
        }
    }
    let Tally { passed, failed, broken } = tally;
    let errors = if broken == 0 { String::new() } else { format!(", {} with errors", counted(broken, "file")) };
    writeln!(out, "{passed} passed, {failed} failed{errors}")?;
    out.flush()?;
    if passed + failed + broken == 0 {
        note(if arguments.filter.is_empty() {
            "there is no `test` block"
        } else {
            "no test's name contains the filter"
        });
    }
    Ok(match (broken, failed) {
        (0, 0) => Exit::Success,
        (0, _) => Exit::Negative,
        _ => Exit::Error,
    })
}

fn run_file(path: &Path, arguments: &Arguments, tally: &mut Tally, out: &mut impl Write) -> Result<(), Stop> {
    let Checked { unit: Unit::Program(program), sources, .. } = load::accepted(path, &arguments.constants.options())?
    else {
        return Ok(());
    };
    for test in program.tests.iter().filter(|test| test.name.contains(&arguments.filter)) {
        let failures = testing::run(&program, &sources, test, budget()).map_err(|error| {
            Stop::Error(format!("in the test \"{}\": {}", test.name, error.describe(&sources, program.clock.as_ref())))
        })?;
        *(if failures.is_empty() { &mut tally.passed } else { &mut tally.failed }) += 1;
        out.write_all(testing::describe(test, &failures, &program, &sources).as_bytes())?;
    }
    Ok(())
}
