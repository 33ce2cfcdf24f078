//! What is saved of the inputs, and its bytes. `docs/state-format.md` describes them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::found::Seal;
use crate::block::{BACKGROUND, Block, Label, Run};
use crate::files::FileId;
use crate::input::bookmark::{Backlog, Bookmark, End, Fingerprint};
use crate::input::codec::{NamedFact, read_runs, write_runs};
use crate::input::table::Carry;
use crate::program::{Kind, Relation, RelationId};
use crate::value::{MAX_TICK, Tick};

/// What is known of one file or pipe of one relation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// `None` for a facts file.
    pub relation: Option<String>,
    /// How many files and pipes the relation had before this one.
    pub number: u32,
    /// These two are as it was last seen, and only speed up the search for it.
    pub name: String,
    pub id: Option<FileId>,
    /// Its length, if it was there and not gzipped.
    pub length: Option<u64>,
    pub is_pipe: bool,
    /// It has been renamed or removed, so its writer has gone on to another.
    pub is_rotated: bool,
    /// If it only repeats the start of another file, and is not read: its content.
    pub copy_of: Option<Fingerprint>,
    /// That of a gzip file whose whole content is what has been read.
    pub seal: Option<Seal>,
    pub bookmark: Option<Bookmark>,
    pub background: Option<End>,
    pub backlogs: Vec<Backlog>,
    /// What the file before it had settled about dates when this one turned up.
    pub inherited: Option<Carry>,
    /// Where reading goes on if its last line, which has no line end, is taken as it is.
    pub after_last_line: Option<Bookmark>,
}

impl Record {
    /// The bytes by which the file is known.
    pub fn content(&self) -> Fingerprint {
        self.copy_of.or(self.bookmark.as_ref().map(|bookmark| bookmark.read)).unwrap_or_default()
    }

    /// Else all that was read of it, such as a header, could be the start of any file.
    pub fn has_rows(&self) -> bool {
        self.bookmark.as_ref().is_some_and(|bookmark| bookmark.carry.rows > 0 || bookmark.carry.has_ticks)
    }
}

/// A relation whose rows have a time. A change to a table has one more cell, for its sign.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Shape {
    name: String,
    cells: usize,
    is_table: bool,
}

impl Shape {
    fn of(relation: &Relation) -> Option<Shape> {
        let is_table = relation.kind == Kind::Table;
        let cells = relation.arity() + usize::from(is_table);
        (is_table || relation.kind == Kind::Stream).then(|| Shape { name: relation.name.to_string(), cells, is_table })
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Header {
    /// The earliest tick that a row can still have.
    floor: Option<Tick>,
    /// By the number that rows have for their relation.
    relations: Vec<Option<Shape>>,
    /// How many files and pipes each relation has had.
    counts: BTreeMap<String, u32>,
    files: Vec<Record>,
}

/// Whose rows a saved run has. It stands in the place of the lane.
#[derive(Clone, Copy)]
pub enum Owner {
    /// The reasoner was given them after its own state was saved.
    Journal,
    /// They were read from the file of that index, and not yet handed on.
    Held(usize),
    /// They are what that file's unfinished last line would give.
    LastLine(usize),
}

impl Owner {
    fn lane(self) -> u32 {
        match self {
            Owner::Journal => 0,
            Owner::Held(file) => 2 * file as u32 + 1,
            Owner::LastLine(file) => 2 * file as u32 + 2,
        }
    }
}

/// Adds the runs that have a time to `out`, as one frame.
pub fn write_rows(out: &mut Vec<u8>, owner: Owner, block: &Block, runs: impl Iterator<Item = Run>) {
    let start = out.len();
    out.extend([0; 4]);
    let relabel = |mut run: Run| {
        run.label.lane = owner.lane();
        run
    };
    write_runs(out, block, runs.filter(|run| run.label.tick != BACKGROUND).map(relabel));
    match out.len() - start - 4 {
        0 => out.truncate(start),
        length => out[start..start + 4].copy_from_slice(&(length as u32).to_le_bytes()),
    }
}

/// The place of all inputs at one moment.
#[derive(Default)]
pub struct Saved {
    header: Header,
    rows: Block,
    /// The first contents of the tables, as they were last read.
    pub contents: Vec<NamedFact>,
}

/// The saved state of the inputs in the terms of a program, which may have changed since.
#[derive(Default)]
pub struct Resumed {
    pub floor: Option<Tick>,
    pub counts: BTreeMap<String, u32>,
    pub journal: Block,
    pub files: Vec<ResumedFile>,
}

pub struct ResumedFile {
    pub record: Record,
    pub held: Block,
    pub last_line: Block,
}

impl Saved {
    /// `rows` has frames from [`write_rows`].
    pub(super) fn encode(
        floor: Option<Tick>,
        relations: &[Relation],
        counts: BTreeMap<String, u32>,
        files: Vec<Record>,
        rows: &[u8],
    ) -> Vec<u8> {
        let header = Header { floor, relations: relations.iter().map(Shape::of).collect(), counts, files };
        let mut bytes = serde_json::to_vec(&header).expect("the header has only what JSON can hold");
        bytes.push(b'\n');
        bytes.extend_from_slice(rows);
        bytes
    }

    /// The bytes for a reasoner that was given its rows without any file.
    pub fn without_files(floor: Option<Tick>) -> Vec<u8> {
        Saved::encode(floor, &[], BTreeMap::new(), Vec::new(), &[])
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Saved> {
        let (header, frames) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
        let mut saved = Saved { header: serde_json::from_slice(header).ok()?, ..Saved::default() };
        // Runs are checked one by one, so they must not be joined.
        saved.rows.keeps_lines = true;
        saved.add_rows(frames)?;
        saved.header.floor.is_none_or(|floor| floor >= -MAX_TICK).then_some(saved)
    }

    /// Takes frames from [`write_rows`], such as those of the journal.
    pub fn add_rows(&mut self, mut frames: &[u8]) -> Option<()> {
        while let Some((length, rest)) = frames.split_first_chunk() {
            let (frame, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            read_runs(frame, &mut self.rows)?;
            frames = rest;
        }
        let Header { floor, relations, files, .. } = &self.header;
        let is_sound = |run: &Run| {
            let Label { tick, lane, relation } = run.label;
            let shape = |id: RelationId| relations.get(id.index())?.as_ref();
            (-MAX_TICK..=MAX_TICK).contains(&tick)
                && lane as usize <= 2 * files.len()
                && (lane != 0 || Some(tick) <= *floor)
                && relation.is_none_or(|id| shape(id).is_some_and(|shape| shape.cells == run.arity))
        };
        let journal = self.rows.runs.iter().filter(|run| run.label.lane == 0);
        (frames.is_empty() && self.rows.runs.iter().all(is_sound) && journal.is_sorted_by_key(|run| run.label.tick))
            .then_some(())
    }

    /// Whether its rows can follow those of a reasoner with this watermark.
    pub fn can_follow(&self, watermark: Option<Tick>) -> bool {
        let is_last_line = |run: &Run| run.label.lane != 0 && run.label.lane.is_multiple_of(2);
        self.header.floor >= watermark
            && self.rows.runs.iter().all(|run| is_last_line(run) || Some(run.label.tick) >= watermark)
    }

    /// Names the relations whose rows are lost, because they are now declared in another way.
    pub fn gaps(&self, relations: &[Relation]) -> Vec<String> {
        let mut gaps = Vec::new();
        for (index, old) in self.header.relations.iter().enumerate() {
            if let Some(old) = old
                && relations.iter().filter_map(Shape::of).any(|new| new.name == old.name && new != *old)
                && self.rows.runs.iter().any(|run| run.label.relation == Some(RelationId(index as u32)))
            {
                gaps.push(format!("the saved rows of `{}` for open ticks do not fit its new declaration", old.name));
            }
        }
        gaps
    }

    pub fn resume(&self, relations: &[Relation]) -> Resumed {
        let Header { floor, counts, files, .. } = &self.header;
        let file = |record: &Record| ResumedFile {
            record: record.clone(),
            held: Block::default(),
            last_line: Block::default(),
        };
        let (mut journal, mut files) = (Block::default(), files.iter().map(file).collect::<Vec<_>>());
        let shapes: Vec<_> = relations.iter().map(Shape::of).collect();
        let new_id = |old| shapes.iter().position(|new| new == old).map(|index| RelationId(index as u32));
        let ids: Vec<_> = self.header.relations.iter().map(new_id).collect();
        for mut run in self.rows.runs.iter().copied() {
            let block = match run.label.lane as usize {
                0 => &mut journal,
                lane if lane % 2 == 1 => &mut files[lane / 2].held,
                lane => &mut files[lane / 2 - 1].last_line,
            };
            run.label.relation = run.label.relation.and_then(|id| ids[id.index()]);
            match run.label.relation {
                Some(_) => block.append(&self.rows, &run),
                None => block.push_row(run.label, &[]),
            }
        }
        Resumed { floor: *floor, counts: counts.clone(), journal, files }
    }
}

impl Resumed {
    /// All rows that were read and that the saved reasoner has not had, in the order of arrival.
    pub fn into_rows(self) -> Block {
        let mut rows = self.journal;
        for file in &self.files {
            for run in &file.held.runs {
                rows.append(&file.held, run);
            }
        }
        rows.runs.sort_by_key(|run| run.label.tick);
        rows
    }
}
