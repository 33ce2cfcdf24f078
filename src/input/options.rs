//! What the caller says about the inputs: which they are, and how to read them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use encoding_rs::Encoding;

use super::facts::Evaluator;
use super::{Demand, Pushdown};
use crate::budget::Budget;
use crate::program::RelationId;
use crate::value::Tick;

/// One input, as the command line names it. `-` is standard input, and the path of a table may be a glob.
#[derive(Clone, Debug)]
pub enum Request {
    Facts(PathBuf),
    Table { relation: String, path: PathBuf },
    Lines { relation: String, path: PathBuf },
}

impl Request {
    pub fn path(&self) -> &Path {
        let (Request::Facts(path) | Request::Table { path, .. } | Request::Lines { path, .. }) = self;
        path
    }
}

/// How all inputs are read.
#[derive(Clone, Debug)]
pub struct Options {
    /// `None` for UTF-16, or else UTF-8 with any other line in Windows-1252.
    pub encoding: Option<&'static Encoding>,
    /// Tables have no header.
    pub by_position: bool,
    pub quotes: Quotes,
    /// More spellings of null.
    pub nulls: Vec<String>,
    pub time_unit: TimeUnit,
    pub year: Option<i16>,
    pub bad_rows: Policy,
    /// The lateness bound: no row is more than so many ticks older than one before it in its input.
    pub lateness: Option<Tick>,
    pub late_rows: Late,
    pub live: bool,
    /// With `live`: a row that lies further past the wall clock is a bad row.
    pub max_ahead: Duration,
    /// Files are read on as they grow, and so are new ones that match a glob.
    pub follow: bool,
    /// `Some` if the input will be saved, so that its end is a pause.
    pub saving: Option<Saving>,
    pub pushdown: Pushdown,
    pub budget: Budget,
    /// Without one, a facts file can have only literals.
    pub evaluator: Option<Evaluator>,
    /// The most text that is parsed at once. It changes no result.
    pub chunk_bytes: usize,
    /// How many threads parse files, the caller's included; `None` for one on each core. It changes no result.
    pub threads: Option<usize>,
    /// The tables in memory. A request names one in the place of a file.
    #[cfg(feature = "arrow")]
    pub frames: std::collections::BTreeMap<String, super::Frame>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            encoding: None,
            by_position: false,
            quotes: Quotes::Double,
            nulls: Vec::new(),
            time_unit: TimeUnit::Seconds,
            year: None,
            bad_rows: Policy::Error,
            lateness: None,
            late_rows: Late::Error,
            live: false,
            max_ahead: Duration::from_secs(300),
            follow: false,
            saving: None,
            pushdown: Pushdown::default(),
            budget: Budget::default(),
            evaluator: None,
            chunk_bytes: 64 << 10,
            threads: None,
            #[cfg(feature = "arrow")]
            frames: Default::default(),
        }
    }
}

impl Options {
    /// What a parser may leave out. In a run that saves, that is nothing until it is told to [sift](super::sifting).
    pub(super) fn demand(&self, relation: RelationId) -> Demand {
        if self.saving.is_some() { Demand::default() } else { self.pushdown.demand(relation) }
    }

    /// Whether a row that would end a run is just another bad row.
    pub(super) fn outlives_odd_rows(&self) -> bool {
        (self.live || self.follow) && self.bad_rows == Policy::Skip
    }

    /// Whether the latest tick stays open when the input ends.
    pub(super) fn ends_in_a_pause(&self) -> bool {
        self.saving.as_ref().is_some_and(|saving| saving.complete_before.is_none())
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.saving.as_ref().is_some_and(|saving| saving.stop.load(Relaxed))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Saving {
    /// The input is complete before this tick, and the rows from there on are kept for a later run.
    pub complete_before: Option<Tick>,
    /// Makes the readers of pipes end at their next line end. A signal handler may set it.
    pub stop: Arc<AtomicBool>,
}

/// How a quote is written inside a quoted cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quotes {
    Double,
    /// As `\"`, or doubled. A backslash is `\\`.
    Backslash,
    /// There are no quoted cells.
    None,
}

impl Quotes {
    pub const NAMED: [(&'static str, Quotes); 3] =
        [("double", Quotes::Double), ("backslash", Quotes::Backslash), ("none", Quotes::None)];
}

/// What a number in a time column counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
    Ticks,
}

impl TimeUnit {
    pub const NAMED: [(&'static str, TimeUnit); 5] = [
        ("s", TimeUnit::Seconds),
        ("ms", TimeUnit::Milliseconds),
        ("us", TimeUnit::Microseconds),
        ("ns", TimeUnit::Nanoseconds),
        ("tick", TimeUnit::Ticks),
    ];
}

/// What to do with a row that cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Error,
    Skip,
}

impl Policy {
    pub const NAMED: [(&'static str, Policy); 2] = [("error", Policy::Error), ("skip", Policy::Skip)];
}

/// What to do with a row for a tick that is no longer open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Late {
    Error,
    Skip,
    /// Count it at the first open tick.
    Next,
}

impl Late {
    pub const NAMED: [(&'static str, Late); 3] = [("error", Late::Error), ("skip", Late::Skip), ("next", Late::Next)];
}
