//! Opens all inputs and merges them by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::batch::{BACKGROUND, Batch, Label, Run};
use super::feed::Feed;
use super::reader::{Content, Job, Setup};
use super::source::{Progress, Source};
use super::{Error, Notes, Options, Request, table};
use crate::block::{Arrival, Block};
use crate::budget::LimitExceeded;
use crate::limits;
use crate::program::{Program, RelationId};
use crate::value::Tick;

/// A smaller file is read before a thread for it would have started.
const LEAST_BYTES_FOR_THREAD: u64 = 64 << 10;
const MOST_FILE_THREADS: usize = 8;
/// An input that never waits still pauses this often, so that rare output does not sit in a buffer.
const LONGEST_WITHOUT_PAUSE: Duration = Duration::from_millis(100);
/// When memory runs out, the engine gets this long to notice first, since it can name the rule that is growing.
const FETCHES_OVER_LIMIT: u8 = 3;

/// All inputs of a program.
pub struct Input {
    feeds: Vec<Feed>,
    /// The feeds that have not ended, by [`Feed::position`].
    queue: BinaryHeap<Reverse<((Tick, u32), usize)>>,
    /// The feed of the last run.
    current: usize,
    last_pause: Instant,
    has_paused: bool,
    fetches_over_limit: u8,
    pub progress: Arc<Progress>,
    /// To be told at once, by whoever takes them.
    pub warnings: Vec<String>,
    pub notes: Notes,
    /// How many rows have been handed on.
    pub rows: u64,
}

pub enum Event {
    /// The next rows; their cells are in [`Input::block`].
    Rows(Run),
    /// The ticks before `watermark` are complete, and what comes next may take a while.
    Pause {
        watermark: Tick,
    },
    End,
}

impl Input {
    pub fn open(program: &Program, requests: &[Request], options: &Options) -> Result<Input, Error> {
        Input::start(program, requests, options, false)
    }

    /// Reads everything: the facts of `input` relations, then those of streams in the
    /// order of arrival. The input that is returned has only its warnings and notes left.
    pub fn read_all(
        program: &Program,
        requests: &[Request],
        options: &Options,
    ) -> Result<(Vec<Arrival>, Input), Error> {
        let mut input = Input::start(program, requests, options, true)?;
        let mut arrivals = Vec::new();
        loop {
            let run = match input.next()? {
                Event::Rows(run) => run,
                Event::Pause { .. } => continue,
                Event::End => return Ok((arrivals, input)),
            };
            let Label { tick, relation, .. } = run.label;
            let (file, line) = (input.feeds[input.current].job.source.name.clone(), run.line);
            let (tick, values) = ((tick != BACKGROUND).then_some(tick), input.block().values(&run));
            arrivals.push(Arrival { relation, tick, values, file, line });
        }
    }

    fn start(program: &Program, requests: &[Request], options: &Options, keeps_lines: bool) -> Result<Input, Error> {
        let (relations, clock, options) = (program.relations.clone(), program.clock.clone(), options.clone());
        let setup = Arc::new(Setup { relations, clock, timeline: program.timeline, options, keeps_lines });
        let progress = Arc::<Progress>::default();
        let mut feeds = Vec::new();
        let mut file_threads = 0;
        for mut job in jobs(program, requests, &setup)? {
            job.source.progress = progress.clone();
            let length = job.source.length;
            progress.total.fetch_add(length.unwrap_or(0) << u8::from(job.needs_two_passes()), Relaxed);
            let is_large = length.is_some_and(|length| length >= LEAST_BYTES_FOR_THREAD);
            file_threads += usize::from(is_large);
            let has_thread = length.is_none() || (is_large && file_threads <= MOST_FILE_THREADS);
            feeds.push(if has_thread { Feed::on_thread(job)? } else { Feed::direct(job) });
        }
        Ok(Input {
            queue: feeds.iter().enumerate().map(|(index, feed)| Reverse((feed.position(), index))).collect(),
            feeds,
            current: 0,
            last_pause: Instant::now(),
            has_paused: false,
            fetches_over_limit: 0,
            progress,
            warnings: Vec::new(),
            notes: Notes::default(),
            rows: 0,
        })
    }

    /// Whether some input is a pipe, and so may never end.
    pub fn has_pipe(&self) -> bool {
        self.feeds.iter().any(|feed| feed.job.source.is_pipe())
    }

    pub fn next(&mut self) -> Result<Event, Error> {
        while let Some(mut first) = self.queue.peek_mut() {
            let Reverse(((floor, _), index)) = *first;
            let feed = &mut self.feeds[index];
            if let Some(run) = feed.take() {
                first.0.0 = feed.position();
                self.current = index;
                self.rows += if run.label.relation.is_some() { run.rows as u64 } else { 0 };
                return Ok(Event::Rows(run));
            }
            if feed.is_exhausted() {
                feed.batch = Batch::default();
                PeekMut::pop(first);
                continue;
            }
            if !std::mem::take(&mut self.has_paused)
                && (feed.is_stuck() || !self.warnings.is_empty() || self.last_pause.elapsed() > LONGEST_WITHOUT_PAUSE)
            {
                (self.has_paused, self.last_pause) = (true, Instant::now());
                return Ok(Event::Pause { watermark: floor });
            }
            self.fetches_over_limit = match limits::check() {
                Ok(()) => 0,
                Err(LimitExceeded::Memory(_)) if self.fetches_over_limit < FETCHES_OVER_LIMIT => {
                    self.fetches_over_limit + 1
                }
                Err(exceeded) => return Err(exceeded.into()),
            };
            feed.fetch()?;
            self.notes.absorb(&mut feed.batch.notes, &mut self.warnings);
            first.0.0 = feed.position();
        }
        Ok(Event::End)
    }

    pub fn block(&self) -> &Block {
        &self.feeds[self.current].batch
    }
}

/// One job for each file and relation, but one for all the relations that share a pipe.
fn jobs(program: &Program, requests: &[Request], setup: &Arc<Setup>) -> Result<Vec<Job>, Error> {
    let mut jobs: Vec<Job> = Vec::new();
    let mut lane = 0;
    for request in requests {
        let (sources, relation) = match request {
            Request::Facts(path) => (vec![facts_source(path)?], None),
            Request::Table { relation, path } | Request::Lines { relation, path } => {
                (Source::matching(path)?, Some(table::find_relation(program, relation)?))
            }
        };
        for source in sources {
            lane += 1;
            let is_log = matches!(request, Request::Lines { .. });
            let content = relation.map_or(Content::Facts, |id| Content::Table { is_log, relations: vec![(id, lane)] });
            let shared = source.is_pipe().then(|| jobs.iter_mut().find(|job| job.source.path == source.path));
            match shared.flatten() {
                Some(job) => share(job, content)?,
                None => jobs.push(Job { source, lane, content, setup: setup.clone() }),
            }
        }
    }
    Ok(jobs)
}

fn facts_source(path: &Path) -> Result<Source, Error> {
    Source::new(path).map_err(|error| match path.to_str().filter(|text| text.contains('=')) {
        Some(text) => error.help(format!("a table is given as `--input {text}`")),
        None => error,
    })
}

fn share(job: &mut Job, other: Content) -> Result<(), Error> {
    let kind = |relations: &[(RelationId, u32)]| job.setup.relations[relations[0].0.index()].kind;
    match (&mut job.content, other) {
        (Content::Table { is_log, relations }, Content::Table { is_log: other_is_log, relations: more })
            if *is_log == other_is_log && kind(relations) == kind(&more) =>
        {
            relations.extend(more);
            Ok(())
        }
        _ => Err(Error::unreadable(&job.source.name, "a pipe can be read only once")
            .help("several streams can share it, if all use `--input` or all use `--lines`")),
    }
}
