//! Tells which known file each file in a folder is.
//!
//! A file is the one whose bytes it starts with, as far as those were read. That covers growing, renaming, compressing,
//! and the copy that is made before a log is truncated. While the original is still there, a second file with its start
//! is a *copy*, and is not read.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};

use super::entry::Entry;
use super::found::{Found, Probe, list};
use super::saved::Record;
use super::{Context, MOST_OPEN_FILES, Tracker};
use crate::files::FileId;
use crate::input::Error;
use crate::input::bookmark::Fingerprint;

/// A file that has left its glob is read on until it has been quiet so long, since its writer may not know yet.
const LINGERING: Duration = Duration::from_secs(60);
/// A file that cannot be looked into gets a warning once it has stayed as it is so long.
const GRACE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(200);

pub struct Trouble {
    length: u64,
    since: Instant,
    retry_at: Instant,
    is_told: bool,
}

enum Verdict {
    Known(u64),
    /// With the entry that it already has, if any.
    Copy(Fingerprint, Option<u64>),
    New,
    /// Not in this round.
    Later,
}

impl Tracker {
    /// Binds the known files of the watches that are ready to their entries, and leaves the new ones as strangers.
    pub(super) fn identify(&mut self, is_ready: &[bool], context: &mut Context<'_>) -> Result<(), Error> {
        let listings = self.list_all()?;
        self.check_bound_files(&listings, is_ready);
        self.note_strangers(&listings, is_ready);
        let has_strangers = |index: &usize| is_ready[*index] && !self.watches[*index].strangers.is_empty();
        let watches: Vec<_> = (0..self.watches.len()).filter(has_strangers).collect();
        // Most are where they were. Those are bound first, so that no copy of one takes its place.
        for is_thorough in [false, true] {
            for &watch in &watches {
                for file in std::mem::take(&mut self.watches[watch].strangers) {
                    self.identify_one(watch, file, is_thorough, is_ready, context)?;
                }
            }
        }
        Ok(())
    }

    /// By watch. Watches of one path get the same files with the same lengths, so that they read the same rows.
    fn list_all(&self) -> Result<Vec<Vec<Found>>, Error> {
        let mut by_path: HashMap<&Path, Vec<Found>> = HashMap::new();
        let mut listings = Vec::new();
        for watch in &self.watches {
            if watch.has_files && !by_path.contains_key(&*watch.path) {
                let mut files = match list(&watch.path) {
                    Err(error) if self.is_first_round => {
                        return Err(Error::unreadable(&watch.path.to_string_lossy(), error));
                    }
                    files => files.unwrap_or_default(),
                };
                files.retain(|file| watch.pipes.iter().all(|pipe| pipe.path.as_ref() != Some(&file.path)));
                by_path.insert(&watch.path, files);
            }
            listings.push(if watch.has_files { by_path[&*watch.path].clone() } else { Vec::new() });
        }
        Ok(listings)
    }

    /// Sees what has become of the files that are bound, and lets go of those that are no longer what they were.
    fn check_bound_files(&mut self, listings: &[Vec<Found>], is_ready: &[bool]) {
        let mut listed = HashMap::new();
        for (watch, files) in listings.iter().enumerate() {
            for file in files {
                listed.entry((watch, file.id())).or_insert(file);
            }
        }
        let (mut unlisted, mut has_let_go) = (HashMap::new(), false);
        for entry in self.entries.values_mut() {
            let (Some(watch), Some(file)) = (entry.watch.filter(|&watch| is_ready[watch]), &entry.file) else {
                continue;
            };
            let now = match (listed.get(&(watch, file.id())), &file.handle) {
                (Some(&now), handle) => Some(Found { handle: handle.clone(), ..now.clone() }),
                (None, Some(handle)) => {
                    let metadata = unlisted.entry(file.id()).or_insert_with(|| handle.metadata().ok());
                    metadata.clone().map(|metadata| Found { metadata, is_listed: false, ..file.clone() })
                }
                (None, None) => None,
            };
            let has_changed = now.as_ref().is_some_and(|now| file.differs_from(&now.metadata));
            let is_over = entry.is_read && !has_changed && entry.changed_at.elapsed() > LINGERING;
            let Some(now) = now.filter(|now| now.is_listed || !is_over) else {
                (entry.record.is_rotated, has_let_go) = (true, true);
                entry.let_go();
                continue;
            };
            if has_changed {
                // Without rows it is known by nothing, and may by now be the copy of another file.
                let is_same = |mut probe: Probe| probe.starts_with(entry.record.content());
                let is_known = entry.record.has_rows() && entry.record.copy_of.is_none();
                if !is_known || !Probe::new(&now).and_then(is_same).unwrap_or(false) {
                    has_let_go = true;
                    entry.let_go();
                    self.watches[watch].strangers.push(now);
                    continue;
                }
                (entry.is_read, entry.changed_at) = (false, Instant::now());
            }
            if !now.is_listed && file.is_listed {
                entry.changed_at = Instant::now();
            }
            entry.record.is_rotated |= !now.is_listed || now.path != file.path;
            entry.file = Some(now);
        }
        // A copy may now have to stand in for its original.
        for entry in self.entries.values_mut().filter(|entry| has_let_go && entry.record.copy_of.is_some()) {
            if entry.watch.is_some_and(|watch| is_ready[watch]) {
                entry.let_go();
            }
        }
    }

    /// Opens new files at once, since they may be rotated away before their group is ready for them.
    fn note_strangers(&mut self, listings: &[Vec<Found>], is_ready: &[bool]) {
        let bound =
            self.entries.values().filter_map(|entry| Some((entry.record.relation.clone(), entry.file.as_ref()?.id())));
        let mut known: HashSet<_> = bound.collect();
        for (index, watch) in self.watches.iter_mut().enumerate() {
            let mut earlier: HashMap<FileId, Found> = watch.strangers.drain(..).map(|file| (file.id(), file)).collect();
            let mut strangers = Vec::new();
            for file in listings[index].iter().filter(|file| known.insert((watch.relation.clone(), file.id()))) {
                let handle = earlier.remove(&file.id()).and_then(|earlier| earlier.handle);
                strangers.push(Found { handle, ..file.clone() });
            }
            for file in earlier.into_values().filter(|file| !known.contains(&(watch.relation.clone(), file.id()))) {
                if let Some(Ok(metadata)) = file.handle.as_ref().map(|handle| handle.metadata()) {
                    watch.strangers.push(Found { metadata, is_listed: false, ..file });
                }
            }
            watch.strangers.sort_by_key(|file| file.metadata.modified().ok());
            watch.strangers.append(&mut strangers);
            for file in watch.strangers.iter_mut().take(MOST_OPEN_FILES).filter(|_| !is_ready[index]) {
                file.open().ok();
            }
            watch.troubles.retain(|id, _| watch.strangers.iter().any(|file| file.id() == *id));
        }
    }

    fn identify_one(
        &mut self,
        watch: usize,
        file: Found,
        is_thorough: bool,
        is_ready: &[bool],
        context: &mut Context<'_>,
    ) -> Result<(), Error> {
        let started = Instant::now();
        if self.watches[watch].troubles.get(&file.id()).is_some_and(|trouble| started < trouble.retry_at) {
            return Ok(());
        }
        let examined = Probe::new(&file).and_then(|mut probe| {
            let verdict = if is_thorough {
                self.examine(watch, &file, &mut probe, is_ready)?
            } else {
                self.recognise(watch, &file, &mut probe)?
            };
            Ok((verdict, probe))
        });
        match examined {
            Ok((Verdict::Known(key), probe)) => self.bind(key, watch, file, &probe),
            Ok((Verdict::Copy(content, key), probe)) => {
                let record = Record {
                    relation: self.watches[watch].relation.clone(),
                    copy_of: Some(content),
                    ..Record::default()
                };
                let key = key.unwrap_or_else(|| self.add_entry(Entry::new(record)));
                self.bind(key, watch, file, &probe);
            }
            Ok((Verdict::New, _)) => self.watches[watch].strangers.push(file),
            Ok((Verdict::Later, _)) => {}
            Err(error) if self.is_first_round && (!self.follows() || error.kind() == ErrorKind::PermissionDenied) => {
                return Err(Error::unreadable(&file.name(), error));
            }
            Err(error) => self.put_off(watch, &file, &error, started, context),
        }
        Ok(())
    }

    /// Most often the file is still being compressed.
    fn put_off(&mut self, watch: usize, file: &Found, error: &io::Error, started: Instant, context: &mut Context<'_>) {
        let (length, retry_at) = (file.metadata.len(), Instant::now() + RETRY.max(10 * started.elapsed()));
        let new = || Trouble { length, since: started, retry_at, is_told: false };
        let trouble = self.watches[watch].troubles.entry(file.id()).or_insert_with(new);
        if trouble.length != length {
            *trouble = new();
        }
        trouble.retry_at = retry_at;
        if trouble.since.elapsed() > GRACE && !std::mem::replace(&mut trouble.is_told, true) {
            context.warnings.push(format!("{}; going on without it for now", Error::unreadable(&file.name(), error)));
        }
    }

    fn entries_of(&self, watch: usize) -> impl Iterator<Item = (u64, &Entry)> {
        let relation = &self.watches[watch].relation;
        let own =
            self.entries.iter().filter(move |(_, entry)| entry.record.relation == *relation && !entry.record.is_pipe);
        own.map(|(key, entry)| (*key, entry))
    }

    /// Finds the entry of a file that has kept its place on the disk or its name.
    fn recognise(&self, watch: usize, file: &Found, probe: &mut Probe) -> io::Result<Verdict> {
        self.spare_unpacking(watch, probe);
        let name = file.name();
        for (key, Entry { record, .. }) in self.entries_of(watch).filter(|(_, entry)| entry.file.is_none()) {
            if (record.id == Some(file.id()) || record.name == name)
                && record.has_rows()
                && probe.starts_with(record.content())?
            {
                return Ok(Verdict::Known(key));
            }
        }
        Ok(Verdict::New)
    }

    fn spare_unpacking(&self, watch: usize, probe: &mut Probe) {
        if probe.seal.is_some() {
            let sealed = self.entries_of(watch).find(|(_, entry)| entry.record.seal == probe.seal);
            probe.whole = sealed.map(|(_, entry)| entry.record.content());
        }
    }

    fn examine(&self, watch: usize, file: &Found, probe: &mut Probe, is_ready: &[bool]) -> io::Result<Verdict> {
        self.spare_unpacking(watch, probe);
        if probe.seal.is_some() && !self.is_first_round {
            probe.whole()?;
        }
        let mut known: Vec<_> = Vec::new();
        for (key, entry) in self.entries_of(watch).filter(|(_, entry)| entry.record.has_rows()) {
            if probe.starts_with(entry.record.content())? {
                known.push((key, entry));
            }
        }
        known.sort_by_key(|(_, entry)| (std::cmp::Reverse(entry.record.content().offset), entry.file.is_some()));
        for (key, entry) in known {
            let Some(original) = &entry.file else { return Ok(Verdict::Known(key)) };
            let (content, whole) = (Probe::new(original)?.whole()?, probe.whole()?);
            if (whole.offset > content.offset || !original.is_listed) && probe.starts_with(content)? {
                let is_idle = entry.watch.is_some_and(|watch| is_ready[watch]);
                return Ok(if is_idle { Verdict::Known(key) } else { Verdict::Later });
            }
        }
        for (key, entry) in self.entries_of(watch) {
            let is_here = entry.file.is_some();
            if let Some(content) = entry.record.copy_of {
                if probe.starts_with(content)? && probe.whole()? == content {
                    return Ok(Verdict::Copy(content, Some(key).filter(|_| !is_here)));
                }
            } else if let Some(original) = entry.file.as_ref().filter(|_| entry.may_start_with(&probe.head)) {
                let mut original = Probe::new(original)?;
                if original.head.starts_with(&probe.head) && original.starts_with(probe.whole()?)? {
                    return Ok(Verdict::Copy(probe.whole()?, None));
                }
            }
        }
        // A file that had no rows keeps its number.
        for (key, entry) in self.entries_of(watch).filter(|(_, entry)| entry.file.is_none()) {
            let record = &entry.record;
            let is_in_place = record.id == Some(file.id()) && record.copy_of.is_none() && !record.has_rows();
            if is_in_place && probe.starts_with(record.content())? {
                return Ok(Verdict::Known(key));
            }
        }
        // An empty file that turns up may be about to become a copy.
        Ok(if probe.head.is_empty() && !self.is_first_round { Verdict::Later } else { Verdict::New })
    }

    fn bind(&mut self, key: u64, watch: usize, file: Found, probe: &Probe) {
        let group = self.watches[watch].group;
        if let Some(entry) = self.entries.get_mut(&key) {
            entry.bind(watch, group, file, probe);
        }
    }

    /// Makes entries for the strangers of a watch, and gives each of its files a lane, the older ones first.
    pub(super) fn welcome(&mut self, watch: usize, context: &mut Context<'_>) {
        for file in std::mem::take(&mut self.watches[watch].strangers) {
            let started = Instant::now();
            match Probe::new(&file) {
                Ok(probe) => {
                    let relation = self.watches[watch].relation.clone();
                    let record = Record { number: self.count(relation.as_ref()), relation, ..Record::default() };
                    let key = self.add_entry(Entry::new(record));
                    self.bind(key, watch, file, &probe);
                }
                Err(error) => self.put_off(watch, &file, &error, started, context),
            }
        }
        for entry in self.entries.values_mut() {
            if entry.watch == Some(watch) && entry.lane == 0 && entry.record.copy_of.is_none() {
                entry.lane = self.watches[watch].next_lane();
            }
        }
    }
}
