//! Reads facts files, tables and logs, and hands on their rows in the order of time.
//!
//! ```text
//! source ─ decode ─ text ─ rows (facts or table) ─ reader ─ feed ─ merge
//! bytes    UTF-8           blocks of rows          passes   one    all inputs
//!                           └ chunks                └ spool  └ watermark, reorder
//! ```
//!
//! With `--follow` or `--state`, `tracking` decides which parts of which files the feeds read, and `contents` turns
//! a table's new file into changes.
//!
//! A pipe is read by a thread of its own, and the chunks of a large file are parsed on all cores. Rows travel in blocks
//! that are used again, so a row costs no allocation, and memory does not grow with the input.

mod batch;
mod bookmark;
mod chunks;
mod codec;
mod contents;
mod decode;
mod facts;
mod feed;
mod glob;
mod job;
mod live;
mod masks;
mod merge;
mod notes;
mod options;
mod pipe;
mod pushdown;
mod reader;
mod reorder;
mod rows;
mod saving;
mod sifting;
mod source;
mod spool;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod tracking;
mod watermark;

use std::fmt;
use std::io;
use std::path::Path;

pub use codec::{NamedFact, decode_facts, encode_facts};
pub use facts::{Flaw, WrittenFact, parse_fact, read_facts};
pub use merge::{Event, Input};
pub use notes::{Notes, Tally};
pub use options::{Late, Options, Policy, Quotes, Request, Saving, TimeUnit};
pub use pushdown::{Demand, Pushdown, Test};
pub use source::Progress;
#[cfg(feature = "arrow")]
pub use table::Frame;
pub use table::read_table;
pub use tracking::{Saved, named_files};

use crate::budget::LimitExceeded;

/// What is wrong with an input: its place, its cause and, on further lines, the remedies.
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

    fn help_if_any(self, remedy: Option<impl fmt::Display>) -> Error {
        match remedy {
            Some(remedy) => self.help(remedy),
            None => self,
        }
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

/// The text of a program or another file that is needed whole, decoded as an input is by default.
pub fn read_text(path: &Path) -> io::Result<String> {
    const MOST_MEBIBYTES: usize = 512;
    let mut decoder = decode::Decoder::new(Box::new(std::fs::File::open(path)?), &Options::default(), None)?;
    let mut text = String::new();
    while decoder.read(&mut text)? {
        if text.len() > MOST_MEBIBYTES << 20 {
            return Err(io::Error::other(format!("it is longer than {MOST_MEBIBYTES} MiB")));
        }
    }
    Ok(text)
}
