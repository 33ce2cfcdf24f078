//! The first contents of `table`s, for a run that is followed or saved.
//!
//! They are background facts only once. From then on, whatever differs from the contents that were read last becomes
//! changes at the first open tick. So the changes that other inputs have made to the table stay.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use indexmap::IndexSet;

use super::codec::{NamedFact, encode_facts};
use super::job::{Content, Job, Setup, TableKind, Target};
use super::rows::{Pass, Rows};
use super::source::Source;
use super::{Error, Notes, named_files};
use crate::block::{BACKGROUND, Block, Label, Run};
use crate::files::{self, FileId};
use crate::program::{ADDED, Kind, Program, REMOVED, RelationId};
use crate::value::{Tick, Value};

const INTERVAL: Duration = Duration::from_millis(100);
/// A file may be rewritten in place, so it is read once it has stayed as it is for a while. An empty one must stay longer.
const SETTLING: Duration = Duration::from_millis(200);
const SETTLING_IF_EMPTY: Duration = Duration::from_secs(2);

type Facts = IndexSet<Vec<Value>, foldhash::fast::FixedState>;
type Stamp = (FileId, u64, Option<SystemTime>);

#[derive(Default)]
pub struct Contents {
    tables: BTreeMap<RelationId, Table>,
    /// The reasoner has had first contents from an earlier run.
    is_resumed: bool,
    is_saved: bool,
    last_look: Option<Instant>,
}

#[derive(Default)]
struct Table {
    name: Arc<str>,
    /// What the reasoner has been told.
    told: Facts,
    /// What has been read since from its `files`, if anything has.
    news: Option<Facts>,
    /// These stand in the program, and no file can take them away.
    written: Facts,
    /// From facts files and from pipes.
    others: Facts,
    files: Vec<Files>,
    /// When its files were seen to change, unless they have been read since.
    changed_at: Option<Instant>,
}

/// A request whose files have no times.
struct Files {
    path: PathBuf,
    kind: TableKind,
    setup: Arc<Setup>,
    stamps: Vec<Stamp>,
}

impl Contents {
    pub fn new(program: &Program, saved: Option<&[NamedFact]>) -> Contents {
        let ids = program.relation_ids().filter(|&id| program[id].kind == Kind::Table);
        let mut tables: BTreeMap<_, _> =
            ids.map(|id| (id, Table { name: program[id].name.clone(), ..Table::default() })).collect();
        for fact in program.facts.iter().filter(|fact| fact.tick.is_none()) {
            if let Some(table) = tables.get_mut(&fact.relation) {
                table.written.insert(fact.values.clone());
            }
        }
        for (name, values) in saved.unwrap_or_default() {
            if let Some(table) = program.find(name, values.len()).and_then(|id| tables.get_mut(&id)) {
                table.told.insert(values.clone());
            }
        }
        Contents { tables, is_resumed: saved.is_some(), ..Contents::default() }
    }

    /// Watches the files of a request, unless they have times. Returns whether it does.
    pub fn adopt(&mut self, path: &Path, kind: TableKind, relation: RelationId, setup: &Arc<Setup>) -> bool {
        let files = Files { path: path.to_owned(), kind, setup: setup.clone(), stamps: stamps(path) };
        // An error is met again, and told, when they are read for the run.
        if let Ok(false) = files.read(relation, &mut 0, &mut Notes::default(), |_, _| {}) {
            return false;
        }
        let table = self.tables.entry(relation).or_default();
        table.files.push(files);
        table.news.get_or_insert_default();
        true
    }

    /// Takes note of background facts on their way to the reasoner, and makes nothing of those that it must not get.
    pub fn intercept(&mut self, block: &mut Block, index: usize, is_from_adopted_file: bool) {
        let run = block.runs[index];
        let Some(table) = run.label.relation.and_then(|id| self.tables.get_mut(&id)) else { return };
        let news = table.news.get_or_insert_default();
        add_rows(if is_from_adopted_file { news } else { &mut table.others }, block, &run);
        if self.is_resumed {
            block.runs[index].label.relation = None;
        }
    }

    /// All background facts have been given.
    pub fn begin(&mut self) {
        for table in self.tables.values_mut().filter(|_| !self.is_resumed) {
            table.told = table.news.take().unwrap_or_default();
            table.told.extend(table.others.iter().cloned());
        }
    }

    /// Reads the files that have been replaced.
    pub fn look(&mut self, notes: &mut Notes, warnings: &mut Vec<String>) {
        if self.last_look.is_some_and(|last| last.elapsed() < INTERVAL) {
            return;
        }
        self.last_look = Some(Instant::now());
        for (&relation, table) in &mut self.tables {
            for files in &mut table.files {
                if std::mem::replace(&mut files.stamps, stamps(&files.path)) != files.stamps {
                    table.changed_at = self.last_look;
                }
            }
            let is_empty = |files: &Files| files.stamps.iter().all(|&(_, length, _)| length == 0);
            let settling = if table.files.iter().any(is_empty) { SETTLING_IF_EMPTY } else { SETTLING };
            if table.changed_at.take_if(|time| time.elapsed() >= settling).is_none() {
                continue;
            }
            let mut own_notes = Notes::default();
            match table.read(relation, &mut own_notes) {
                Ok(facts) => {
                    table.news = Some(facts);
                    notes.absorb(&mut own_notes, warnings);
                }
                Err(error) => warnings.push(format!("{error}\n  note: `{}` keeps its old contents", table.name)),
            }
        }
    }

    pub fn has_news(&self) -> bool {
        self.tables.values().any(|table| table.news.is_some())
    }

    /// The changes that take the tables to what has been read.
    pub fn changes(&mut self, tick: Tick) -> Block {
        let mut block = Block::default();
        for (&relation, table) in &mut self.tables {
            let Some(mut facts) = table.news.take() else { continue };
            facts.extend(table.others.iter().cloned());
            for (from, without, sign) in [(&table.told, &facts, REMOVED), (&facts, &table.told, ADDED)] {
                for values in from.difference(without).filter(|values| !table.written.contains(*values)) {
                    let label = Label { tick, lane: 0, relation: Some(relation) };
                    block.push_row(label, &[values, &[Value::Int(sign)][..]].concat());
                }
            }
            table.told = facts;
        }
        self.is_saved &= block.runs.is_empty();
        block
    }

    /// What the reasoner has been told, unless the last call has returned just that.
    pub fn save(&mut self) -> Option<Vec<u8>> {
        let facts = self.tables.values().flat_map(|table| table.told.iter().map(|values| (&*table.name, &values[..])));
        (!std::mem::replace(&mut self.is_saved, true)).then(|| encode_facts(facts))
    }
}

impl Table {
    fn read(&self, relation: RelationId, notes: &mut Notes) -> Result<Facts, Error> {
        let (mut facts, mut count) = (Facts::default(), 0);
        for files in &self.files {
            if !files.read(relation, &mut count, notes, |block, run| add_rows(&mut facts, block, run))? {
                return Err(Error::unreadable(&files.path.to_string_lossy(), "it now has times")
                    .help("start the run again to follow it as a file of changes"));
            }
        }
        Ok(facts)
    }
}

impl Files {
    /// Returns false as soon as a file is seen to have times. `count` counts the files of the relation.
    fn read(
        &self,
        relation: RelationId,
        count: &mut usize,
        notes: &mut Notes,
        mut visit: impl FnMut(&Block, &Run),
    ) -> Result<bool, Error> {
        for source in Source::matching(&self.path)? {
            let targets = vec![Target { relation, lane: 0, earlier_inputs: *count }];
            *count += 1;
            let job = Job {
                source,
                lane: 0,
                content: Content::Table { kind: self.kind, targets },
                setup: self.setup.clone(),
            };
            if job.source.is_pipe() {
                return Err(Error::unreadable(&job.source.name, "it is no longer an ordinary file"));
            }
            let (mut rows, mut block, mut has_more) = (Rows::open(&job, Pass::Whole)?, Block::default(), true);
            while has_more && !rows.has_changes() {
                self.setup.options.budget.check()?;
                has_more = rows.read(&mut block, notes)?;
                for run in block.runs.iter().filter(|run| run.label.relation.is_some() && run.label.tick == BACKGROUND)
                {
                    visit(&block, run);
                }
            }
            if rows.has_changes() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn stamps(path: &Path) -> Vec<Stamp> {
    named_files(path).iter().map(|(_, file)| (files::id_of(file), file.len(), file.modified().ok())).collect()
}

fn add_rows(facts: &mut Facts, block: &Block, run: &Run) {
    let values = block.values(run);
    facts.extend((0..run.rows).map(|row| values[row * run.arity..][..run.arity].to_vec()));
}
