//! One file of one relation: which extent of it is read next, and what becomes of a last line that has no line end.
//!
//! Such a line may be half written, so it is parsed but kept aside. It is read again if the file grows. It is taken as it
//! is only when time is about to pass it and its file seems done, or when the file is gone.

use std::sync::Arc;
use std::time::Instant;

use super::found::{Found, Probe, Seal};
use super::saved::Record;
use super::{Context, Tracker};
use crate::block::{BACKGROUND, Block};
use crate::input::batch::Batch;
use crate::input::bookmark::{Bookmark, Extent};
use crate::input::feed::Feed;
use crate::input::job::Job;
use crate::input::live::{LONGEST_OPEN_QUOTE, QUIET};
use crate::input::reader::Reader;
use crate::input::table::Carry;

/// So much of the start of each file is kept, which spares opening most files that a new one cannot be a copy of.
const START_BYTES: usize = 256;

pub struct Entry {
    pub record: Record,
    /// These two are `None` while the file is nowhere to be found.
    pub file: Option<Found>,
    pub watch: Option<usize>,
    pub group: Option<usize>,
    /// 0 until it has been given one.
    pub lane: u32,
    /// Reads what is new, and holds the rows that have not been handed on.
    pub feed: Option<usize>,
    /// The feeds that read earlier parts again.
    pub rereads: Vec<usize>,
    /// The rows that an earlier run left, until there is a feed for them.
    pub held: Block,
    pub last_line: Option<LastLine>,
    /// Whether the file has been dealt with in its present state, or its absence has.
    pub is_read: bool,
    pub changed_at: Instant,
    pub start: Vec<u8>,
    pub seal: Option<Seal>,
    /// The line of a row whose quote is open, and since when.
    pub open_quote: Option<(u64, Instant)>,
    /// The last warning about it, which is not repeated.
    pub warning: Option<String>,
}

pub struct LastLine {
    /// The rows that it gives if it is whole, and the bookmark after it.
    pub batch: Batch,
    /// Whether it is taken as it is when time is about to pass it.
    is_final: bool,
}

impl LastLine {
    pub fn saved(block: Block, after: Bookmark) -> LastLine {
        LastLine { batch: Batch { block, bookmark: Some(after), ..Batch::default() }, is_final: false }
    }

    fn read(job: Job) -> Batch {
        let (mut reader, mut whole, mut part) = (Reader::new(job, 0), Batch::default(), Batch::default());
        while whole.end.is_none() {
            reader.fill(&mut part);
            for run in &part.block.runs {
                whole.block.append(&part.block, run);
            }
            whole.notes.absorb(&mut part.notes, &mut Vec::new());
            (whole.bookmark, whole.end) = (part.bookmark.take(), part.end.take());
        }
        whole
    }

    /// Whether it can be read as it is.
    pub fn is_sound(&self) -> bool {
        !matches!(self.batch.end, Some(Err(_))) && self.batch.notes.tally().bad == 0
    }

    fn end(&self) -> Option<u64> {
        self.batch.bookmark.as_ref().map(|bookmark| bookmark.read.offset)
    }
}

impl Entry {
    pub fn new(record: Record) -> Entry {
        Entry {
            record,
            file: None,
            watch: None,
            group: None,
            lane: 0,
            feed: None,
            rereads: Vec::new(),
            held: Block::default(),
            last_line: None,
            is_read: false,
            changed_at: Instant::now(),
            start: Vec::new(),
            seal: None,
            open_quote: None,
            warning: None,
        }
    }

    pub fn feeds(&self) -> impl Iterator<Item = usize> {
        self.rereads.iter().copied().chain(self.feed)
    }

    pub fn bind(&mut self, watch: usize, group: Option<usize>, file: Found, probe: &Probe) {
        let record = &mut self.record;
        record.is_rotated |= !record.name.is_empty() && record.name != file.name();
        if probe.seal.is_some() && probe.whole == Some(record.content()) {
            record.seal = probe.seal;
        }
        (record.name, record.id) = (file.name(), Some(file.id()));
        (self.start, self.seal) = (probe.head[..probe.head.len().min(START_BYTES)].to_vec(), probe.seal);
        (self.file, self.watch, self.group) = (Some(file), Some(watch), group);
        (self.is_read, self.changed_at) = (false, Instant::now());
    }

    pub fn let_go(&mut self) {
        if let Some(file) = self.file.take() {
            (self.record.name, self.record.length) = (file.name(), self.seal.is_none().then_some(file.metadata.len()));
        }
        (self.watch, self.is_read) = (None, false);
    }

    /// Whether a file with this head may be a copy of its file.
    pub fn may_start_with(&self, head: &[u8]) -> bool {
        !head.is_empty() && self.record.has_rows() && self.start.iter().zip(head).all(|(own, other)| own == other)
    }

    pub fn has_work(&self, is_ready: &[bool]) -> bool {
        self.watch.is_none_or(|watch| is_ready[watch]) && (!self.is_read || self.open_quote.is_some())
    }

    /// The record with what its feeds have read since it was last brought up to date.
    pub fn current_record(&self, feeds: &[Feed]) -> Record {
        let mut record = self.record.clone();
        record.backlogs.extend(self.rereads.iter().filter_map(|&feed| feeds[feed].reading.backlog.clone()));
        if let Some(file) = &self.file {
            (record.name, record.length) = (file.name(), self.seal.is_none().then_some(file.metadata.len()));
        }
        if let Some(reading) = self.feed.filter(|_| !record.is_pipe).map(|feed| &feeds[feed].reading) {
            (record.bookmark, record.background) = (reading.bookmark.clone(), reading.background);
            match &reading.backlog {
                // Nothing of it has been used, so the file may yet be mended there.
                Some(backlog) if backlog.done_through == BACKGROUND => record.bookmark = backlog.from.clone(),
                backlog => record.backlogs.extend(backlog.clone()),
            }
        }
        record
    }

    fn gives_up_open_quote(&mut self, is_unchanged: bool) -> bool {
        let is_quiet = is_unchanged && self.changed_at.elapsed() > QUIET;
        self.open_quote.take_if(|(_, since)| is_quiet || since.elapsed() > LONGEST_OPEN_QUOTE).is_some()
    }

    fn warn(&mut self, warning: String, context: &mut Context<'_>) {
        if self.warning.as_ref() != Some(&warning) {
            context.warnings.push(self.warning.insert(warning).clone());
        }
    }
}

impl Tracker {
    pub(super) fn attend_to(&mut self, key: u64, context: &mut Context<'_>) {
        let Some(mut entry) = self.entries.remove(&key) else { return };
        if !entry.held.runs.is_empty() {
            let feed = self.feed_of(&mut entry, context);
            context.feeds[feed].restore(std::mem::take(&mut entry.held));
            self.hear(&context.feeds[feed]);
        }
        let was_read = std::mem::replace(&mut entry.is_read, true);
        if entry.record.is_pipe || entry.record.copy_of.is_some() {
            // There is nothing to read.
        } else if entry.file.is_none() {
            self.give_up(key, &mut entry, context);
        } else if entry.gives_up_open_quote(was_read) {
            let from = entry.record.bookmark.clone();
            let to = from.as_ref().map(|bookmark| bookmark.read.offset);
            self.read(key, &mut entry, Extent { from, to, is_streamed: true, ..Extent::default() }, context);
            entry.is_read = false;
        } else if !was_read {
            self.read_earlier_parts(&mut entry, context);
            self.read_what_is_new(key, &mut entry, context);
        }
        self.entries.insert(key, entry);
    }

    fn feed_of(&mut self, entry: &mut Entry, context: &mut Context<'_>) -> usize {
        let feed = match entry.feed {
            Some(feed) => feed,
            None => {
                let feed = self.add_feed(self.job_without_file(&entry.record.name, entry.lane), entry.group, context);
                let reading = &mut context.feeds[feed].reading;
                (reading.bookmark, reading.background) = (entry.record.bookmark.clone(), entry.record.background);
                *entry.feed.insert(feed)
            }
        };
        context.feeds[feed].group = entry.group;
        context.feeds[feed].watermark.takes_background = !context.has_begun;
        feed
    }

    /// `None` if the file is gone.
    fn job(&self, entry: &Entry, lane: u32, extent: Extent) -> Option<Job> {
        let mut source = entry.file.as_ref()?.source();
        (source.extent, source.progress) = (Some(Arc::new(extent)), self.progress.clone());
        Some(self.watches[entry.watch?].job(source, lane, entry.record.number, &self.setup))
    }

    fn read(&mut self, key: u64, entry: &mut Entry, extent: Extent, context: &mut Context<'_>) {
        let Some(job) = self.job(entry, entry.lane, extent) else { return };
        job.count_towards_progress();
        let feed = self.feed_of(entry, context);
        context.feeds[feed].read_on(job, context.floor);
        entry.record.seal = None;
        self.readers.insert(feed, key);
        self.unfinished.remove(&key);
    }

    /// A run that goes on needs the facts without a time again, and the rest of each backlog.
    fn read_earlier_parts(&mut self, entry: &mut Entry, context: &mut Context<'_>) {
        if let Some(end) = entry.record.background.filter(|_| self.is_first_round) {
            let extent = Extent { is_for_background: true, is_streamed: true, ..Extent::again(None, end) };
            if let Some(job) = self.job(entry, entry.lane - 1, extent) {
                let feed = self.add_feed(job.clone(), entry.group, context);
                context.feeds[feed].read_on(job, BACKGROUND);
                entry.rereads.push(feed);
            }
        }
        for backlog in std::mem::take(&mut entry.record.backlogs) {
            let inherited = entry.record.inherited.clone();
            let extent = Extent { now: backlog.now, inherited, ..Extent::again(backlog.from.clone(), backlog.to) };
            if let Some(job) = self.job(entry, entry.lane - 1, extent) {
                job.count_towards_progress();
                let feed = self.add_feed(job.clone(), entry.group, context);
                context.feeds[feed].read_again(job, backlog, context.floor);
                entry.rereads.push(feed);
            }
        }
    }

    fn read_what_is_new(&mut self, key: u64, entry: &mut Entry, context: &mut Context<'_>) {
        let options = &self.setup.options;
        let from = entry.record.bookmark.clone();
        let has_more = match (entry.seal, &entry.file) {
            (Some(seal), _) => entry.record.seal != Some(seal),
            (None, file) => file.as_ref().is_some_and(|file| file.metadata.len() > entry.record.content().offset),
        };
        if !has_more && from.as_ref().is_none_or(|from| from.rest.is_empty()) {
            entry.last_line = None;
            self.unfinished.remove(&key);
            return;
        }
        if from.is_none() && entry.record.inherited.is_none() {
            entry.record.inherited = self.dates_before(entry);
        }
        let extent = Extent {
            from,
            is_open: entry.seal.is_none() && (options.follow || options.ends_in_a_pause()),
            is_streamed: !self.is_first_round,
            now: self.setup.wall_clock(Default::default()).filter(|_| options.live && self.is_first_round),
            inherited: entry.record.inherited.clone(),
            ..Extent::default()
        };
        self.read(key, entry, extent, context);
    }

    /// What the file of the same relation that has got furthest in time has settled.
    fn dates_before(&self, entry: &Entry) -> Option<Carry> {
        let records = self.entries.values().map(|other| &other.record);
        let others = records.filter(|other| other.relation == entry.record.relation && other.has_rows());
        let carries = others.filter_map(|other| Some(&other.bookmark.as_ref()?.carry));
        carries.max_by_key(|carry| carry.last_date()).filter(|_| self.setup.clock.is_some()).cloned()
    }

    /// The feed of an entry has come to the end of its extent.
    pub(super) fn finish_extent(&mut self, key: u64, feed: usize, context: &mut Context<'_>) {
        let Some(mut entry) = self.entries.remove(&key) else { return };
        let Feed { job, reading, .. } = &mut context.feeds[feed];
        (entry.record.bookmark, entry.record.background) = (reading.bookmark.clone(), reading.background);
        let (job, trouble) = (job.clone(), reading.trouble.take());
        let earlier_end = entry.last_line.take().and_then(|line| line.end());
        let open_row = entry.record.bookmark.as_ref().filter(|bookmark| bookmark.rest.contains('\n'));
        entry.open_quote = open_row.filter(|_| self.setup.options.live && trouble.is_none()).map(|bookmark| {
            entry.open_quote.filter(|(line, _)| *line == bookmark.line).unwrap_or((bookmark.line, Instant::now()))
        });
        match trouble {
            // The next round finds out what has happened to it.
            Some(_) if job.source.has_changed() => entry.is_read = false,
            Some(error) => entry.warn(format!("{error}\n  note: it is read on from there when it changes"), context),
            None if entry.seal.is_some() => entry.record.seal = entry.seal,
            None => self.read_last_line(key, &mut entry, &job, earlier_end),
        }
        // The feed must not keep a deleted file on the disk.
        context.feeds[feed].job = self.job_without_file(&job.source.name, entry.lane);
        self.entries.insert(key, entry);
    }

    fn read_last_line(&mut self, key: u64, entry: &mut Entry, job: &Job, earlier_end: Option<u64>) {
        let (Some(extent), from) = (&job.source.extent, entry.record.bookmark.clone()) else { return };
        let has_rest = from.as_ref().is_some_and(|from| !from.rest.is_empty());
        if !extent.is_open || !(has_rest || job.source.length > Some(entry.record.content().offset)) {
            return;
        }
        let mut job = job.clone();
        let is_at_start = !extent.is_streamed;
        let extent = Extent { from, is_open: false, is_streamed: true, ..Extent::clone(extent) };
        (job.source.extent, job.source.progress) = (Some(Arc::new(extent)), Arc::default());
        let mut line = LastLine { batch: LastLine::read(job), is_final: false };
        let age = entry.file.as_ref().and_then(|file| file.metadata.modified().ok()?.elapsed().ok());
        let has_pipe = self.watches.iter().any(|watch| !watch.pipes.is_empty());
        line.is_final = match self.follows() {
            // A writer that buffers its output always stops inside a line, so only what a restart finds is final.
            true => is_at_start && earlier_end.is_none(),
            false => has_pipe || age > Some(QUIET) || (earlier_end.is_some() && earlier_end == line.end()),
        };
        entry.last_line = Some(line);
        self.unfinished.insert(key);
    }

    /// Takes or waits for the unfinished lines that time is about to pass. Returns whether the merge has changed.
    pub(super) fn settle_unfinished_lines(&mut self, context: &mut Context<'_>) -> bool {
        let mut has_changed = false;
        for key in self.unfinished.clone() {
            let entry = &self.entries[&key];
            let (Some(line), Some(group), Some(feed)) = (&entry.last_line, entry.group, entry.feed) else { continue };
            let earliest = line.batch.block.runs.iter().map(|run| run.label.tick).min().filter(|_| line.is_sound());
            let is_final = line.is_final || entry.record.is_rotated;
            let reached = context.feeds[feed].reached();
            let tick = earliest.unwrap_or(reached).max(reached);
            let is_taken = match earliest {
                // The facts without a time are needed now or never.
                Some(BACKGROUND) => !context.has_begun,
                Some(_) => is_final && self.groups[group].by_rows > tick,
                None => false,
            };
            if is_taken {
                let Some(mut entry) = self.entries.remove(&key) else { continue };
                self.take_last_line(key, &mut entry, context);
                self.entries.insert(key, entry);
                has_changed = true;
            } else if !self.follows()
                && !is_final
                && (earliest.is_some() || !line.is_sound())
                && entry.record.has_rows()
            {
                let cap = &mut self.groups[group].cap;
                has_changed |= tick.max(context.floor) < *cap;
                *cap = tick.max(context.floor).min(*cap);
            }
        }
        has_changed
    }

    fn take_last_line(&mut self, key: u64, entry: &mut Entry, context: &mut Context<'_>) {
        self.unfinished.remove(&key);
        let Some(LastLine { mut batch, .. }) = entry.last_line.take() else { return };
        for run in &mut batch.block.runs {
            run.label.lane = entry.lane;
        }
        let mut job = self.job_without_file(&entry.record.name, entry.lane);
        job.source.extent = Some(Arc::new(Extent { is_streamed: true, ..Extent::default() }));
        let feed = self.feed_of(entry, context);
        context.feeds[feed].go_on_with(job, batch, context.floor);
        self.readers.insert(feed, key);
    }

    /// Deals with a file that is nowhere to be found.
    fn give_up(&mut self, key: u64, entry: &mut Entry, context: &mut Context<'_>) {
        let line = entry.last_line.as_ref().filter(|line| line.is_sound());
        let read = line.and_then(LastLine::end).unwrap_or(entry.record.content().offset);
        let has_last_row =
            line.is_some_and(|line| line.batch.block.runs.iter().all(|run| run.label.tick != BACKGROUND));
        let Record { name, length, backlogs, .. } = &mut entry.record;
        let (name, length, backlogs) = (name.clone(), length.take(), std::mem::take(backlogs));
        let is_in_its_place = |other: &Entry| {
            other.record.relation == entry.record.relation
                && other.file.as_ref().is_some_and(|file| file.name() == name)
        };
        let is_replaced = self.entries.values().any(is_in_its_place) || !self.is_first_round;
        if length > Some(read) || !backlogs.is_empty() {
            let warning = format!("`{name}` is gone or has been rewritten before all of it was read, so rows are lost");
            context.warnings.push(warning);
        } else if length.is_some() && is_replaced && entry.record.has_rows() && !entry.record.is_rotated {
            let text = format!(
                "`{name}` has been truncated or replaced, so any rows that were added to it after it was last read are \
                 lost; a glob that also matches its rotated copies avoids that"
            );
            if self.follows() {
                context.warnings.push(text);
            } else {
                context.notes.remark(text);
            }
        }
        if has_last_row {
            self.take_last_line(key, entry, context);
        }
        (entry.last_line, entry.open_quote) = (None, None);
        self.unfinished.remove(&key);
    }

    /// The names of the files whose last line is left for a later run.
    pub fn unfinished_files(&self) -> impl Iterator<Item = &str> {
        let is_a_row = |line: &LastLine| !line.is_sound() || !line.batch.block.runs.is_empty();
        let entries = self.unfinished.iter().map(|key| &self.entries[key]);
        entries.filter(move |entry| entry.last_line.as_ref().is_some_and(is_a_row)).map(|entry| &*entry.record.name)
    }
}
