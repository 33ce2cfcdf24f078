//! Reads facts files, tables and logs, and hands their rows to the engine in the order of time.
//!
//! ```text
//! source ─ decode ─ text ─ facts or table ─ reader, spool ═ feed ─ order ─ merge
//! bytes    UTF-8           batches of rows                  one input      all
//! ```
//!
//! Everything left of `═` runs on a thread of its own for a pipe or a large file. Rows travel in batches that are used
//! again, so a row costs no allocation, and memory does not grow with the input.

mod batch;
mod decode;
mod facts;
mod feed;
mod merge;
mod notes;
mod order;
mod reader;
mod source;
mod spool;
mod table;
mod text;

use std::fmt;
use std::path::{Path, PathBuf};

pub use facts::{WrittenFact, parse_fact, read_facts};
pub use merge::{Event, Input};
pub use notes::Notes;
pub use source::Progress;
pub use table::read_table;

use crate::budget::LimitExceeded;
use crate::value::Tick;

/// One input, as the command line names it. `-` is standard input, and the path of a table may be a glob.
#[derive(Clone, Debug)]
pub enum Request {
    Facts(PathBuf),
    Table { relation: String, path: PathBuf },
    Lines { relation: String, path: PathBuf },
}

/// How all inputs are read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Tables have no header.
    pub by_position: bool,
    /// More spellings of null.
    pub nulls: Vec<String>,
    pub time_unit: TimeUnit,
    pub year: Option<i16>,
    pub bad_rows: Policy,
    pub lateness: Option<Tick>,
    pub late_rows: Policy,
    pub live: bool,
}

/// What a number in a time column counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum TimeUnit {
    #[default]
    S,
    Ms,
    Us,
    Ns,
    Tick,
}

/// What to do with a row that cannot be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Policy {
    #[default]
    Error,
    Skip,
}

/// What is wrong with an input: its place, its cause and, on a second line, the remedy.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    fn at(file: &str, line: u64, message: impl fmt::Display) -> Error {
        Error(format!("{file}:{line}: {message}"))
    }

    fn unreadable(file: &str, cause: impl fmt::Display) -> Error {
        Error(format!("cannot read `{file}`: {cause}"))
    }

    fn help(self, remedy: impl fmt::Display) -> Error {
        Error(format!("{}\n  help: {remedy}", self.0))
    }
}

impl From<LimitExceeded> for Error {
    fn from(exceeded: LimitExceeded) -> Error {
        Error(format!("{exceeded} while reading the input"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The start of `text` in backquotes, short enough for a message.
fn quoted(text: &str) -> String {
    const LONGEST: usize = 120;
    let shown = &text[..text.floor_char_boundary(LONGEST)];
    format!("`{}{}`", shown.replace('\n', "\\n"), if shown.len() < text.len() { "…" } else { "" })
}

/// The text of a file, in whichever of the known encodings it was saved.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    let mut decoder = decode::Decoder::new(Box::new(std::fs::File::open(path)?))?;
    let mut text = String::new();
    while decoder.read(&mut text)? {
        crate::limits::check_room_for(text.len()).map_err(|exceeded| std::io::Error::other(exceeded.to_string()))?;
    }
    Ok(text)
}
