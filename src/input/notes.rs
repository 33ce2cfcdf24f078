//! What is worth telling about an input, though it does not stop the run.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Error, Policy};
use crate::diagnostic::counted;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Note {
    UnknownRelation {
        name: String,
        arity: usize,
    },
    /// A pipe is held up by a cell that only a later one can explain.
    HeldUp {
        file: Arc<str>,
    },
    OddSeconds {
        file: Arc<str>,
    },
    Windows1252 {
        file: Arc<str>,
    },
    Empty {
        file: Arc<str>,
    },
    Cells {
        remark: Remark,
        relation: Arc<str>,
        column: Arc<str>,
    },
    NoRoomOnDisk,
    BadRows,
    LateRows,
}

/// A cell that is null, or is read as text though it looks like something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Remark {
    Null,
    NullWord,
    Number,
    Boolean,
}

/// How often each note applied, with its first example.
#[derive(Default)]
pub struct Notes(IndexMap<Note, (u64, String)>);

impl Notes {
    pub(super) fn add(&mut self, note: Note, count: u64, example: impl FnOnce() -> String) {
        if count > 0 {
            self.0.entry(note).or_insert_with(|| (0, example())).0 += count;
        }
    }

    /// Counts a bad row, or fails with it.
    pub(super) fn bad_row(&mut self, error: Error, policy: Policy) -> Result<(), Error> {
        if policy == Policy::Error {
            return Err(error.help("`--bad-rows skip` goes on without such rows"));
        }
        self.add(Note::BadRows, 1, || error.0);
        Ok(())
    }

    /// Moves `other` into these notes, and adds the warnings among them that are new to `warnings`.
    pub(super) fn absorb(&mut self, other: &mut Notes, warnings: &mut Vec<String>) {
        for (note, (count, example)) in other.0.drain(..) {
            if note.is_warning() && !self.0.contains_key(&note) {
                warnings.push(note.describe(count, &example));
            }
            self.add(note, count, || example);
        }
    }

    /// The lines for the end of a run. They leave out the warnings, which are told when they arise.
    pub fn lines(&self) -> Vec<String> {
        let notes = self.0.iter().filter(|(note, _)| !note.is_warning());
        let mut lines: Vec<_> = notes.map(|(note, (count, example))| note.describe(*count, example)).collect();
        lines.sort();
        lines
    }
}

impl Note {
    fn is_warning(&self) -> bool {
        matches!(
            self,
            Note::UnknownRelation { .. } | Note::HeldUp { .. } | Note::OddSeconds { .. } | Note::NoRoomOnDisk
        )
    }

    fn describe(&self, count: u64, example: &str) -> String {
        let counted = |noun| counted(count as usize, noun);
        match self {
            Note::UnknownRelation { name, arity } => {
                format!("{example}: the program never mentions `{name}/{arity}`, so its facts are skipped")
            }
            Note::HeldUp { .. } => format!("{example}; waiting for a later row that tells which"),
            Note::OddSeconds { file } => format!(
                "{file}: the time {example} is read as Unix seconds, which puts it in 1970; \
                 if it is a date, give its format, as in `at #time(date, \"%Y%m%d\")`"
            ),
            Note::Windows1252 { file } => {
                format!("`{file}` has bytes that are not UTF-8; they were read as Windows-1252")
            }
            Note::Empty { file } => format!("`{file}` is empty"),
            Note::Cells { remark, relation, column } => {
                let remedy = match remark {
                    Remark::Null => return format!("column `{column}` of `{relation}` had {}", counted("null")),
                    Remark::NullWord => format!("`--null '{example}'` makes that null"),
                    Remark::Number => "declare it as `int` or `float` for numbers, or else as `text`".into(),
                    Remark::Boolean => format!("`{column} = #lower(…)` gives `true` and `false`"),
                };
                let cells = counted("cell");
                format!("column `{column}` of `{relation}` had {cells} like `{example}`, read as text; {remedy}")
            }
            Note::NoRoomOnDisk => format!(
                "cannot write a temporary file ({example}), so rows wait in memory; set `TMPDIR`, or pass `--lateness`"
            ),
            Note::BadRows => format!("skipped {}; the first: {example}", counted("bad row")),
            Note::LateRows => format!("skipped {}; the first: {example}", counted("late row")),
        }
    }
}
