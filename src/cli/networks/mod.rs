//! The commands for networks, and what they share.

pub(crate) mod data;
mod queries;
mod simulate;
mod verify;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::ProgressBar;

use super::limits::Limits;
use super::{Outcome, Stop, load, tell};
use crate::cli::blocking::stdout;
use crate::diagnostic::{Sources, printable};
use crate::files::write_atomically;
use crate::input::read_text;
use crate::network::Data;
use crate::network::queries::without_queries;
use crate::network::simulate::Faults;
use crate::program::Network;

const ANALYSIS_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a network, with messages in a random or a given order
    Simulate(simulate::Arguments),
    /// Prove a network's claims, or that it gives the same outputs in every message order
    Verify(verify::Arguments),
    /// Turn `query` rules into a consistent network
    Distribute(queries::Distribute),
    /// Print the `query` rules that a consistent simple network computes
    Extract(queries::Extract),
}

pub(super) fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Simulate(arguments) => simulate::run(&arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Distribute(arguments) => queries::distribute(&arguments),
        Command::Extract(arguments) => queries::extract(&arguments),
    }
}

#[derive(clap::Args)]
struct NetworkFile {
    /// The network
    #[arg(value_name = "NET.tdn")]
    path: PathBuf,
    #[command(flatten)]
    constants: load::Constants,
    #[command(flatten)]
    limits: Limits,
}

impl NetworkFile {
    /// Starts the limits, and checks the network.
    fn load(&self, default_timeout: Option<Duration>) -> Result<(Network, Sources), Stop> {
        self.limits.apply(default_timeout);
        let (network, sources) = load::network(&self.path, &self.constants.options())?;
        if network.nodes.is_empty() {
            return Err(Stop::Error(format!(
                "`{}` has no node; add a block such as `node x {{ }}`",
                self.path.display()
            )));
        }
        Ok((network, sources))
    }

    /// Also replaces its `query` rules.
    fn load_distributed(&self, default_timeout: Option<Duration>) -> Result<(Network, Sources), Stop> {
        let (network, sources) = self.load(default_timeout)?;
        without_queries(network, sources, &self.constants.options(), &read_text).map_err(|checked| {
            load::tell_diagnostics(&checked.diagnostics, &checked.sources);
            Stop::Error("the rules made from the `query` rules have these errors".into())
        })
    }
}

#[derive(clap::Args)]
struct DataFiles {
    /// Files with facts such as `x::a(1).`; `-` is standard input
    #[arg(value_name = "FACTS")]
    facts: Vec<PathBuf>,
    /// Read a table (CSV, TSV, JSON Lines); without NODE it needs a `node` column
    #[arg(long = "input", value_name = "[NODE::]REL=FILE", value_parser = load::assignment)]
    tables: Vec<(String, String)>,
    #[command(flatten)]
    table_flags: super::running::inputs::TableFlags,
}

impl DataFiles {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.facts.iter().map(PathBuf::as_path).chain(self.tables.iter().map(|(_, path)| Path::new(path)))
    }

    /// The facts in the network's text, and those of the files.
    fn read(&self, network: &Network) -> Result<Data, Stop> {
        if self.paths().filter(|path| *path == Path::new("-")).count() > 1 {
            return Err(Stop::Usage("standard input can be read only once".into()));
        }
        let mut data = Data::written_in(network);
        for path in &self.facts {
            for warning in data::read_facts(&mut data, network, path).map_err(Stop::Error)? {
                remark("warning", &warning);
            }
        }
        let (options, mut notes) = (self.table_flags.options(), crate::input::Notes::default());
        for (target, path) in &self.tables {
            data::read_table(&mut data, network, target, Path::new(path), &options, &mut notes).map_err(Stop::Error)?;
        }
        notes.lines().iter().for_each(|line| remark("note", line));
        Ok(data)
    }
}

#[derive(clap::Args)]
struct FaultFlags {
    /// Let a run lose up to N copies of messages
    #[arg(long, value_name = "N")]
    lose: Option<usize>,
    /// Let up to N nodes stop for good
    #[arg(long, value_name = "N")]
    crash: Option<usize>,
}

impl FaultFlags {
    fn faults(&self) -> Faults {
        Faults { losses: self.lose.unwrap_or(0), crashes: self.crash.unwrap_or(0) }
    }
}

fn remark(kind: &str, text: &str) {
    tell(&format!("{kind}: {}\n", printable(text)));
}

fn print(text: &str) -> io::Result<()> {
    let mut out = stdout();
    out.write_all(text.as_bytes())?;
    out.flush()
}

/// JSON on one line. It may have DEL and the C1 controls as they are, but a terminal would obey them.
pub(super) fn json_line(json: &serde_json::Value) -> String {
    let mut line = String::new();
    for character in json.to_string().chars() {
        if character.is_control() {
            line += &format!("\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    line + "\n"
}

/// Refuses to write a result over a file that the command reads, or over another result.
fn protect<'a>(read: impl IntoIterator<Item = &'a Path>, written: &[&Option<PathBuf>]) -> Result<(), Stop> {
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut taken: Vec<PathBuf> = read.into_iter().map(identity).collect();
    for path in written.iter().copied().flatten().filter(|path| path.is_file() || !path.exists()) {
        if taken.contains(&identity(path)) {
            return Err(Stop::Usage(format!("`{}` would be overwritten; choose another name", path.display())));
        }
        taken.push(identity(path));
    }
    Ok(())
}

fn save(path: &Path, content: &str) -> Result<(), Stop> {
    write_atomically(path, content.as_bytes())
        .map_err(|error| Stop::Error(format!("cannot write `{}`: {error}", path.display())))
}

/// Runs `work`. On a terminal, a line shows what it last reported, once it has taken a moment.
fn with_progress<T>(work: impl FnOnce(&dyn Fn(String)) -> T) -> T {
    const DELAY: Duration = Duration::from_millis(300);
    let style = indicatif::ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
    let line = ProgressBar::hidden().with_style(style.unwrap_or_else(|_| indicatif::ProgressStyle::default_spinner()));
    let (done, wait) = std::sync::mpsc::channel::<()>();
    let result = std::thread::scope(|scope| {
        let line = &line;
        scope.spawn(move || {
            if wait.recv_timeout(DELAY) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                line.set_draw_target(indicatif::ProgressDrawTarget::stderr());
                line.enable_steady_tick(DELAY / 3);
            }
        });
        let _done = done;
        work(&|message| line.set_message(printable(&message)))
    });
    line.finish_and_clear();
    result
}
