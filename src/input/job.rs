//! Turns the requests into jobs: one for each file and relation, but one for all the relations that share a pipe.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::chunks::Helpers;
use super::source::Source;
use super::spool::Scratch;
use super::table::{self, Patterns};
use super::{Error, Options, Request};
use crate::program::{Kind, Program, Relation, RelationId, Timeline};
use crate::value::{Clock, Tick};

/// For a thread that parses. It is enough for terms that nest as deeply as is allowed.
pub const STACK_BYTES: usize = 16 << 20;
const MOST_OPEN_FILES: usize = 16;

/// What all readers share.
pub struct Setup {
    pub relations: Vec<Relation>,
    pub clock: Option<Clock>,
    pub timeline: Option<Timeline>,
    pub options: Options,
    /// Gives each row a run of its own, and with that its line.
    pub keeps_lines: bool,
    /// No row goes on while its tick is open, so that rows that come later can still take their place before it.
    pub holds_open_tick: bool,
    /// If the chunks of a file may be [sifted](super::sifting): the tick before which the run ends.
    pub sifts_before: OnceLock<Tick>,
    pub helpers: OnceLock<Helpers>,
    pub scratch: Mutex<Scratch>,
    pub patterns: Patterns,
}

impl Setup {
    pub fn new(relations: Vec<Relation>, clock: Option<Clock>, options: &Options) -> Setup {
        Setup {
            relations,
            clock,
            timeline: None,
            options: options.clone(),
            keeps_lines: false,
            holds_open_tick: false,
            sifts_before: OnceLock::new(),
            helpers: OnceLock::new(),
            scratch: Mutex::default(),
            patterns: Patterns::default(),
        }
    }

    /// The rows of a chunk take several times its size. Each input holds one chunk, and a few hold a dozen.
    pub fn share_memory(&mut self, inputs: usize) {
        let affordable = (self.options.budget.max_memory() / 512).min((16 << 20) / inputs.max(1));
        self.options.chunk_bytes = self.options.chunk_bytes.min(affordable.max(2 << 10));
    }

    /// A tick as output shows it.
    pub fn show(&self, tick: Tick) -> String {
        self.clock.as_ref().and_then(|clock| clock.format(tick)).unwrap_or_else(|| tick.to_string())
    }

    pub fn wall_clock(&self, lag: Duration) -> Option<Tick> {
        self.clock.as_ref()?.tick_at(jiff::Timestamp::now().as_nanosecond() - lag.as_nanos() as i128)
    }
}

/// One input, and what to make of it.
#[derive(Clone)]
pub struct Job {
    pub source: Source,
    /// That of its first relation.
    pub lane: u32,
    pub content: Content,
    pub setup: Arc<Setup>,
}

#[derive(Clone)]
pub enum Content {
    Facts,
    /// There are several targets only if they share a pipe.
    Table {
        kind: TableKind,
        targets: Vec<Target>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableKind {
    Columns,
    Log,
}

/// A relation that a table is read for.
#[derive(Clone, Copy)]
pub struct Target {
    pub relation: RelationId,
    pub lane: u32,
    /// How many files and pipes the relation has had before this one.
    pub earlier_inputs: usize,
}

impl Job {
    /// Empty for a facts file.
    pub fn targets(&self) -> &[Target] {
        match &self.content {
            Content::Facts => &[],
            Content::Table { targets, .. } => targets,
        }
    }

    /// Whether it is anything but a table for `input` relations.
    pub fn has_times(&self) -> bool {
        self.targets().first().is_none_or(|target| self.setup.relations[target.relation.index()].kind != Kind::Input)
    }

    pub fn can_have_background(&self) -> bool {
        let has_background = |relation: &Relation| matches!(relation.kind, Kind::Input | Kind::Table);
        match self.targets().first() {
            Some(target) => has_background(&self.setup.relations[target.relation.index()]),
            None => self.setup.relations.iter().any(has_background),
        }
    }

    /// Whether it is an extent that follows the rule for pipes.
    pub fn is_streamed(&self) -> bool {
        self.source.extent.as_ref().is_some_and(|extent| extent.is_streamed)
    }

    /// The tick of the wall clock, as its rows see it.
    pub fn wall_clock(&self) -> Option<Tick> {
        self.source.extent.as_ref().and_then(|extent| extent.now).or_else(|| self.setup.wall_clock(Duration::ZERO))
    }

    pub fn count_towards_progress(&self) {
        let start =
            self.source.extent.as_ref().and_then(|extent| extent.from.as_ref()).map_or(0, |from| from.read.offset);
        let bytes = self.source.length.unwrap_or(0).saturating_sub(start);
        self.source.progress.total.fetch_add(if self.needs_two_passes() { 2 * bytes } else { bytes }, Relaxed);
    }

    /// Whether all of the input must be seen before its first tick.
    pub fn needs_two_passes(&self) -> bool {
        let options = &self.setup.options;
        match &self.content {
            _ if self.source.is_pipe() || self.is_streamed() => false,
            // The facts without a time may stand anywhere in a file, and are needed first.
            Content::Facts => options.lateness.is_none() || self.can_have_background(),
            Content::Table { .. } => options.lateness.is_none() && self.has_times(),
        }
    }

    fn share_pipe(&mut self, other: Content) -> Result<(), Error> {
        let kind_of = |targets: &[Target]| self.setup.relations[targets[0].relation.index()].kind;
        match (&mut self.content, other) {
            (Content::Table { kind, targets }, Content::Table { kind: other_kind, targets: more })
                if *kind == other_kind && kind_of(targets) == kind_of(&more) =>
            {
                targets.extend(more);
                Ok(())
            }
            _ => Err(Error::unreadable(&self.source.name, "a pipe can be read only once")
                .help("several streams can share it, if all use `--input` or all use `--lines`")),
        }
    }
}

pub fn jobs(program: &Program, requests: &[Request], mut setup: Setup) -> Result<Vec<Job>, Error> {
    let mut inputs = Vec::new();
    let mut inputs_of = vec![0; program.relations.len()];
    for request in requests {
        if let Request::Facts(path) = request {
            inputs.push((facts_source(path)?, Content::Facts));
            continue;
        }
        let sources = table_sources(request.path(), &setup.options)?;
        let Some((kind, relation)) = table_of(program, request)? else { continue };
        for source in sources {
            let target = Target { relation, lane: lane(inputs.len()), earlier_inputs: inputs_of[relation.index()] };
            inputs_of[relation.index()] += 1;
            inputs.push((source, Content::Table { kind, targets: vec![target] }));
        }
    }
    setup.share_memory(inputs.len());
    let setup = Arc::new(setup);
    let mut jobs: Vec<Job> = Vec::new();
    for (index, (mut source, content)) in inputs.into_iter().enumerate() {
        source.stays_open = index < MOST_OPEN_FILES;
        add_job(&mut jobs, Job { source, lane: lane(index), content, setup: setup.clone() })?;
    }
    Ok(jobs)
}

/// `None` for a facts file.
pub fn table_of(program: &Program, request: &Request) -> Result<Option<(TableKind, RelationId)>, Error> {
    let (kind, name) = match request {
        Request::Table { relation, .. } => (TableKind::Columns, relation),
        Request::Lines { relation, .. } => (TableKind::Log, relation),
        Request::Facts(_) => return Ok(None),
    };
    Ok(Some((kind, table::find_relation(program, name)?)))
}

/// Adds a job, unless it is for the pipe of an earlier one, which then takes its relation too.
pub fn add_job(jobs: &mut Vec<Job>, job: Job) -> Result<(), Error> {
    if job.source.is_pipe()
        && let Some(earlier) = jobs.iter_mut().find(|earlier| earlier.source.path == job.source.path)
    {
        return earlier.share_pipe(job.content);
    }
    jobs.push(job);
    Ok(())
}

#[cfg_attr(not(feature = "arrow"), allow(unused_variables))]
fn table_sources(path: &Path, options: &Options) -> Result<Vec<Source>, Error> {
    #[cfg(feature = "arrow")]
    if let Some(name) = path.to_str().filter(|&name| options.frames.contains_key(name)) {
        return Ok(vec![Source::absent(name)]);
    }
    Source::matching(path)
}

/// Lane 0 is for the program's own facts.
fn lane(input: usize) -> u32 {
    input as u32 + 1
}

pub fn facts_source(path: &Path) -> Result<Source, Error> {
    let meant_a_table = path.to_str().filter(|text| text.contains('='));
    Source::new(path)
        .map_err(|error| error.help_if_any(meant_a_table.map(|text| format!("a table is given as `--input {text}`"))))
}
