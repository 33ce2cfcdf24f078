//! The first round: sorts the requests, and takes up what an earlier run has left.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::entry::{Entry, LastLine};
use super::saved::{Record, Resumed};
use super::{Context, Group, Tracker, Watch};
use crate::block::BACKGROUND;
use crate::input::feed::Feed;
use crate::input::job::{Job, Setup, add_job, facts_source, table_of};
use crate::input::source::{Progress, Source};
use crate::input::{Error, Request, glob};
use crate::program::{Kind, Program, RelationId, Rule, Shape, Window};

/// The lanes before those of the first request: for rows of relations that no request names.
const FIRST_LANES: u32 = 1 << 12;

impl Tracker {
    /// Also returns the relation of each file and pipe, or `None` for facts.
    pub fn start(
        program: &Program,
        requests: &[Request],
        mut setup: Setup,
        resumed: Resumed,
        progress: &Arc<Progress>,
        context: &mut Context<'_>,
    ) -> Result<(Tracker, Vec<Option<RelationId>>), Error> {
        let (mut watches, mut plain_files, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        // Good enough to look into files, before it is known how many there are.
        let first_setup = Arc::new(Setup::new(setup.relations.clone(), setup.clock.clone(), &setup.options));
        let span = (u32::MAX - 1 - FIRST_LANES) / requests.len().max(1) as u32;
        for (index, request) in requests.iter().enumerate() {
            let table = table_of(program, request)?;
            let sources = sources_of(request, &setup, context)?;
            inputs.extend(std::iter::repeat_n(table.map(|(_, relation)| relation), sources.len().max(1)));
            let (pipes, mut files): (Vec<_>, Vec<_>) = sources.into_iter().partition(Source::is_pipe);
            let has_times = match table {
                Some((kind, relation)) if program[relation].kind == Kind::Table && pipes.is_empty() => {
                    !context.contents.adopt(request.path(), kind, relation, &first_setup)
                }
                _ => table.is_none_or(|(_, relation)| program[relation].kind != Kind::Input),
            };
            let has_files = has_times && (pipes.is_empty() || !files.is_empty());
            files.retain(|_| !has_times);
            plain_files.push(files);
            let first_lane = FIRST_LANES + index as u32 * span;
            watches.push(Watch {
                path: request.path().to_owned(),
                table,
                relation: table.map(|(_, relation)| program[relation].name.to_string()),
                group: None,
                has_files,
                pipes,
                lanes: first_lane..first_lane + span,
                strangers: Vec::new(),
                troubles: Default::default(),
            });
        }
        setup.options.follow &= watches.iter().any(|watch| watch.has_files);
        setup.share_memory(inputs.len());
        let timed = watches.iter().filter(|watch| watch.has_files || !watch.pipes.is_empty()).count();
        setup.holds_open_tick = timed > 1 && depends_on_arrival_order(program);
        let mut tracker = Tracker {
            groups: (0..assign_groups(&mut watches, &setup)).map(|_| Group::new(context.floor)).collect(),
            setup: Arc::new(setup),
            progress: progress.clone(),
            watches,
            entries: BTreeMap::new(),
            readers: Default::default(),
            unfinished: Default::default(),
            counts: Default::default(),
            free_feeds: Vec::new(),
            is_first_round: true,
            next_look: Instant::now(),
        };
        tracker.take_up(resumed);
        let is_ready = vec![true; requests.len()];
        tracker.identify(&is_ready, context)?;
        tracker.place_gone_entries();
        let (mut jobs, mut plain_counts) = (Vec::new(), vec![0; program.relations.len()]);
        for (watch, files) in plain_files.into_iter().enumerate() {
            tracker.welcome(watch, context);
            for source in files.into_iter().chain(tracker.watches[watch].pipes.clone()) {
                add_job(&mut jobs, tracker.job_for_whole(watch, source, &mut plain_counts))?;
            }
        }
        for job in jobs {
            tracker.start_whole(job, context)?;
        }
        tracker.end_round(&is_ready, context);
        Ok((tracker, inputs))
    }

    fn take_up(&mut self, resumed: Resumed) {
        self.counts = resumed.counts;
        for mut file in resumed.files {
            let last_line = file.record.after_last_line.take().map(|after| LastLine::saved(file.last_line, after));
            self.add_entry(Entry { held: file.held, last_line, ..Entry::new(file.record) });
        }
    }

    /// Gives lanes to the saved rows whose file or pipe is gone: before those of what has come in its place.
    fn place_gone_entries(&mut self) {
        let mut first_lanes = 1..FIRST_LANES - 1;
        let has_rows = |entry: &Entry| !entry.held.runs.is_empty() || entry.last_line.is_some();
        for entry in self.entries.values_mut().filter(|entry| entry.file.is_none() && has_rows(entry)) {
            let record = &mut entry.record;
            let fitting = self.watches.iter_mut().filter(|watch| watch.relation == record.relation);
            // The first of the same kind, or else the first.
            match fitting.min_by_key(|watch| watch.pipes.is_empty() == record.is_pipe) {
                Some(watch) => (entry.lane, entry.group) = (watch.next_lane(), watch.group),
                None => entry.lane = first_lanes.next().unwrap_or(FIRST_LANES - 1),
            }
            if !self.setup.options.follow {
                entry.group = (!self.groups.is_empty()).then_some(0);
            }
        }
    }

    /// The job for a pipe, or for a file of background facts. These are read whole by every run.
    fn job_for_whole(&mut self, watch: usize, mut source: Source, plain_counts: &mut [u32]) -> Job {
        let (lane, relation) = (self.watches[watch].next_lane(), self.watches[watch].relation.clone());
        let number = match self.watches[watch].table {
            Some((_, id)) if !source.is_pipe() || self.setup.relations[id.index()].kind == Kind::Input => {
                plain_counts[id.index()] += 1;
                plain_counts[id.index()] - 1
            }
            _ => self.count(relation.as_ref()),
        };
        if source.is_pipe() {
            let record = Record { relation, number, name: source.name.to_string(), is_pipe: true, ..Record::default() };
            self.add_entry(Entry { lane, ..Entry::new(record) });
        }
        (source.progress, source.stays_open) = (self.progress.clone(), false);
        self.watches[watch].job(source, lane, number, &self.setup)
    }

    fn start_whole(&mut self, job: Job, context: &mut Context<'_>) -> Result<(), Error> {
        job.count_towards_progress();
        let mut feed = Feed::new(job)?;
        if feed.job.source.is_pipe() {
            feed.group = (!self.follows() && !self.groups.is_empty()).then_some(0);
            feed.watermark.floor = context.floor;
            feed.watermark.tick =
                if feed.job.can_have_background() { BACKGROUND } else { context.floor.max(BACKGROUND + 1) };
            let is_its = |lane| lane == feed.job.lane || feed.job.targets().iter().any(|target| target.lane == lane);
            for entry in self.entries.values_mut().filter(|entry| is_its(entry.lane)) {
                entry.feed = Some(context.feeds.len());
            }
        }
        context.feeds.push(feed);
        Ok(())
    }
}

fn sources_of(request: &Request, setup: &Setup, context: &mut Context<'_>) -> Result<Vec<Source>, Error> {
    let path = request.path();
    if let Request::Facts(_) = request {
        return Ok(vec![facts_source(path)?]);
    }
    let pattern = path.to_string_lossy();
    let is_empty_glob =
        glob::is_pattern(&pattern) && !path.exists() && glob::expand(path).is_ok_and(|it| it.is_empty());
    if setup.options.follow && is_empty_glob {
        context.warnings.push(format!("no file matches `{pattern}` yet; waiting for one"));
        return Ok(Vec::new());
    }
    Source::matching(path)
}

/// Returns how many groups there are. With `--until` and without `--follow` there is none, since the input is complete.
fn assign_groups(watches: &mut [Watch], setup: &Setup) -> usize {
    let options = &setup.options;
    let mut paths = BTreeMap::new();
    for watch in watches.iter_mut().filter(|watch| watch.has_files) {
        if options.follow {
            let count = paths.len();
            watch.group = Some(*paths.entry(watch.path.clone()).or_insert(count));
        } else if options.ends_in_a_pause() {
            watch.group = Some(0);
        }
    }
    if options.follow { paths.len() } else { usize::from(options.ends_in_a_pause()) }
}

/// Whether a result can depend on which of two inputs has its rows first within a tick.
fn depends_on_arrival_order(program: &Program) -> bool {
    let counts_rows = |part: &crate::program::Formula| matches!(part.shape, Shape::Window(Window::Rows { .. }, _));
    program.rules.iter().flat_map(Rule::premises).any(|formula| formula.any(&counts_rows))
}
