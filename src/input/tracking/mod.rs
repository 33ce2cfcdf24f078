//! Keeps track of files by their content: as they grow and are rotated (`--follow`), and from run to run (`--state`).
//!
//! The work goes in *rounds*. A round lists the files of a request, tells which known file each of them is (`identify`),
//! and gives each file that has more a feed for that extent (`entry`). A run without `--follow` has one round.
//!
//! A feed that has read its extent holds up nobody. What holds up the merge is its *group*: the files of one glob when
//! following, and else all inputs. A group is like a pipe that has had all their rows, so its latest tick stays open.
//! Its next round starts only when all its feeds are done, which keeps one busy file from making the others late.

mod entry;
mod found;
mod identify;
mod saved;
mod start;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use entry::Entry;
use found::Found;
pub use saved::{Owner, Saved, write_rows};

use super::Error;
use super::contents::Contents;
use super::feed::{Feed, Position};
use super::job::{Content, Job, Setup, TableKind, Target};
use super::live::Silence;
use super::notes::Notes;
use super::source::{Progress, Source};
use crate::block::BACKGROUND;
use crate::files::FileId;
use crate::program::RelationId;
use crate::value::Tick;

/// How often followed files are looked at, unless there are so many that looking takes long.
const INTERVAL: Duration = Duration::from_millis(50);
/// So many of the files that were written last are kept open.
const MOST_OPEN_FILES: usize = 24;
/// So many files that are gone are still known if they come back.
const MOST_GONE_FILES: usize = 1000;

pub struct Tracker {
    setup: Arc<Setup>,
    progress: Arc<Progress>,
    watches: Vec<Watch>,
    pub groups: Vec<Group>,
    /// By the order in which they became known.
    entries: BTreeMap<u64, Entry>,
    /// The entry of each feed that reads an extent.
    readers: HashMap<usize, u64>,
    /// The entries whose last line has no line end.
    unfinished: BTreeSet<u64>,
    /// How many files and pipes each relation has had.
    counts: BTreeMap<String, u32>,
    /// The feeds that nothing uses any more.
    free_feeds: Vec<usize>,
    is_first_round: bool,
    next_look: Instant,
}

/// What the tracker shares with the merge.
pub struct Context<'a> {
    pub feeds: &'a mut Vec<Feed>,
    /// The earliest tick that a row can still have.
    pub floor: Tick,
    /// Whether the facts without a time have all been handed on.
    pub has_begun: bool,
    pub contents: &'a mut Contents,
    pub notes: &'a mut Notes,
    pub warnings: &'a mut Vec<String>,
}

/// One request.
struct Watch {
    path: PathBuf,
    /// `None` for a facts file.
    table: Option<(TableKind, RelationId)>,
    relation: Option<String>,
    group: Option<usize>,
    /// Whether it names files whose rows have times.
    has_files: bool,
    pipes: Vec<Source>,
    /// The lanes that it has not given out.
    lanes: std::ops::Range<u32>,
    /// The files that have been seen, and are no entry's.
    strangers: Vec<Found>,
    /// Those of them that could not be looked into.
    troubles: HashMap<FileId, identify::Trouble>,
}

pub struct Group {
    watermark: Tick,
    /// What the rows alone make of the watermark, without the wall clock.
    by_rows: Tick,
    /// The earliest tick of an unfinished line that is waited for.
    cap: Tick,
    silence: Silence,
    /// When its last round began.
    read_at: Instant,
    /// The feed for the rows of the wall clock.
    clock: Option<usize>,
}

impl Group {
    fn new(floor: Tick) -> Group {
        // It has no facts without a time to wait for.
        let floor = floor.max(BACKGROUND + 1);
        Group {
            watermark: floor,
            by_rows: floor,
            cap: Tick::MAX,
            silence: Silence::new(),
            read_at: Instant::now(),
            clock: None,
        }
    }

    /// No row that it has yet to read has an earlier tick.
    pub fn watermark(&self) -> Tick {
        self.watermark.min(self.cap)
    }
}

impl Watch {
    /// Each file gets two: the first for its backlogs.
    fn next_lane(&mut self) -> u32 {
        let lane = self.lanes.start + 1;
        if self.lanes.len() >= 4 {
            self.lanes.start += 2;
        }
        lane
    }

    fn job(&self, source: Source, lane: u32, number: u32, setup: &Arc<Setup>) -> Job {
        let content = match self.table {
            Some((kind, relation)) => {
                Content::Table { kind, targets: vec![Target { relation, lane, earlier_inputs: number as usize }] }
            }
            None => Content::Facts,
        };
        Job { source, lane, content, setup: setup.clone() }
    }
}

impl Tracker {
    /// Where a group stands in the merge.
    pub fn position(&self, group: usize) -> Position {
        let tick = self.groups[group].watermark();
        (tick, if self.setup.holds_open_tick { 0 } else { u32::MAX })
    }

    pub fn follows(&self) -> bool {
        self.setup.options.follow
    }

    /// How long until [`Tracker::look`] is due.
    pub fn time_to_look(&self) -> Option<Duration> {
        self.follows().then(|| self.next_look.saturating_duration_since(Instant::now()))
    }

    /// Has a round for each group that is done with its last.
    pub fn look(&mut self, context: &mut Context<'_>) -> Result<(), Error> {
        let started = Instant::now();
        let mut is_ready = vec![true; self.groups.len()];
        for feed in context.feeds.iter().filter(|feed| !feed.has_ended()) {
            if let Some(group) = feed.group {
                is_ready[group] = false;
            }
        }
        for group in (0..self.groups.len()).filter(|&group| is_ready[group]) {
            self.follow_wall_clock(group, context);
            self.groups[group].read_at = started;
        }
        let is_ready: Vec<_> =
            self.watches.iter().map(|watch| watch.group.is_some_and(|group| is_ready[group])).collect();
        self.identify(&is_ready, context)?;
        for watch in (0..self.watches.len()).filter(|&watch| is_ready[watch]) {
            self.welcome(watch, context);
        }
        self.end_round(&is_ready, context);
        self.next_look = Instant::now() + INTERVAL.max(4 * started.elapsed()).min(8 * INTERVAL);
        Ok(())
    }

    /// Starts on all that is new in the files of the watches that are ready.
    fn end_round(&mut self, is_ready: &[bool], context: &mut Context<'_>) {
        self.choose_open_files();
        let keys: Vec<_> =
            self.entries.iter().filter(|(_, entry)| entry.has_work(is_ready)).map(|(key, _)| *key).collect();
        for key in keys {
            self.attend_to(key, context);
        }
        self.settle_unfinished_lines(context);
        self.forget(context);
        self.is_first_round = false;
    }

    fn follow_wall_clock(&mut self, index: usize, context: &mut Context<'_>) {
        let (Group { silence, read_at, watermark, clock, .. }, setup) = (&self.groups[index], self.setup.clone());
        let Some(now) = silence.wall_clock(*read_at, &setup).filter(|_| setup.options.live) else { return };
        let reached = now.saturating_sub(setup.options.lateness.unwrap_or(0));
        if reached <= *watermark {
            return;
        }
        let clock = match *clock {
            Some(clock) => clock,
            None => self.add_feed(self.job_without_file("the wall clock", 1), Some(index), context),
        };
        (self.groups[index].watermark, self.groups[index].clock) = (reached, Some(clock));
        // Such a row only serves to start the timeline, so one at a time will do.
        if context.feeds[clock].is_exhausted() && setup.timeline.is_none_or(|timeline| now >= timeline.first) {
            context.feeds[clock].hold_time(now);
        }
    }

    /// Takes note of what a feed has received. Returns whether other feeds or a group now stand earlier in the merge.
    pub fn fetched(&mut self, index: usize, context: &mut Context<'_>) -> bool {
        self.hear(&context.feeds[index]);
        if context.feeds[index].has_ended()
            && let Some(key) = self.readers.remove(&index)
        {
            self.finish_extent(key, index, context);
        }
        !self.unfinished.is_empty() && self.settle_unfinished_lines(context)
    }

    fn hear(&mut self, feed: &Feed) {
        if let Some(group) = feed.group.map(|group| &mut self.groups[group]) {
            group.by_rows = group.by_rows.max(feed.reached());
            group.watermark = group.watermark.max(group.by_rows);
            group.silence.join(&feed.silence);
        }
    }

    pub fn job_without_file(&self, name: &str, lane: u32) -> Job {
        Job { source: Source::absent(name), lane, content: Content::Facts, setup: self.setup.clone() }
    }

    fn add_feed(&mut self, job: Job, group: Option<usize>, context: &mut Context<'_>) -> usize {
        let mut feed = Feed::idle(job);
        feed.group = group;
        let Some(index) = self.free_feeds.pop() else {
            context.feeds.push(feed);
            return context.feeds.len() - 1;
        };
        context.feeds[index] = feed;
        index
    }

    fn add_entry(&mut self, entry: Entry) -> u64 {
        let key = self.entries.last_key_value().map_or(0, |(last, _)| last + 1);
        self.entries.insert(key, entry);
        key
    }

    /// The number of a relation's next file or pipe.
    fn count(&mut self, relation: Option<&String>) -> u32 {
        let Some(count) = relation.map(|name| self.counts.entry(name.clone()).or_default()) else { return 0 };
        std::mem::replace(count, count.saturating_add(1))
    }

    /// Keeps open the files that were written last, since those are the ones that are rotated.
    fn choose_open_files(&mut self) {
        let mut files: Vec<_> = self.entries.values_mut().filter_map(|entry| entry.file.as_mut()).collect();
        files.retain(|file| file.is_listed);
        if files.len() > MOST_OPEN_FILES {
            files.select_nth_unstable_by_key(MOST_OPEN_FILES, |file| std::cmp::Reverse(file.metadata.modified().ok()));
        }
        for (index, file) in files.into_iter().enumerate() {
            if index < MOST_OPEN_FILES {
                // Whoever reads it next meets the same error, and tells it.
                file.open().ok();
            } else {
                file.handle = None;
            }
        }
    }

    /// Drops what is no longer needed of files that are gone.
    fn forget(&mut self, context: &mut Context<'_>) {
        let (mut gone, mut forgotten) = (0, Vec::new());
        for (&key, entry) in self.entries.iter_mut().rev().filter(|(_, entry)| entry.file.is_none()) {
            if entry.feeds().any(|feed| !context.feeds[feed].is_exhausted()) || entry.record.is_pipe {
                continue;
            }
            entry.record = entry.current_record(context.feeds);
            for feed in entry.feed.take().into_iter().chain(entry.rereads.drain(..)) {
                context.feeds[feed] = Feed::idle(Job { source: Source::absent(""), ..context.feeds[feed].job.clone() });
                self.free_feeds.push(feed);
            }
            gone += 1;
            if gone > MOST_GONE_FILES || !(entry.record.has_rows() || entry.record.copy_of.is_some()) {
                forgotten.push(key);
            }
        }
        for key in forgotten {
            self.entries.remove(&key);
        }
    }

    /// The bytes of a [`Saved`].
    pub fn save(&self, feeds: &[Feed], floor: Tick) -> Vec<u8> {
        let (mut records, mut rows) = (Vec::new(), Vec::new());
        for entry in self.entries.values() {
            let (file, before) = (records.len(), rows.len());
            for feed in entry.feeds() {
                feeds[feed].visit_held(|block, runs| {
                    // Several relations may share a pipe.
                    let own = runs.iter().filter(|run| !entry.record.is_pipe || run.label.lane == entry.lane);
                    write_rows(&mut rows, Owner::Held(file), block, own.copied());
                });
            }
            let mut record = entry.current_record(feeds);
            if let Some(line) = entry.last_line.as_ref().filter(|line| line.is_sound()) {
                write_rows(&mut rows, Owner::LastLine(file), &line.batch.block, line.batch.block.runs.iter().copied());
                record.after_last_line = line.batch.bookmark.clone();
            }
            if !record.is_pipe || rows.len() > before {
                records.push(record);
            }
        }
        let (floor, setup) = (Some(floor).filter(|&floor| floor != BACKGROUND), &self.setup);
        Saved::encode(floor, &setup.relations, self.counts.clone(), records, &rows)
    }
}

/// The files that a path or a glob names now.
pub fn named_files(path: &Path) -> Vec<(PathBuf, Metadata)> {
    found::list(path).unwrap_or_default().into_iter().map(|file| (file.path, file.metadata)).collect()
}
