//! What is worth telling about an input, though it does not stop the run.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Error, Policy};
use crate::diagnostic::counted;
use crate::value::Tick;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Note {
    UnknownRelation {
        name: String,
        arity: usize,
    },
    /// No input is named for a declared relation, although others are.
    NoInput {
        relation: Arc<str>,
    },
    /// It counts the inputs of the relation.
    RowNumbersRepeat {
        relation: Arc<str>,
    },
    /// A line above the header could have been meant as the header.
    DoubtfulHeader {
        file: Arc<str>,
    },
    /// A pipe is held up by a cell that only a later one can explain.
    HeldUp {
        file: Arc<str>,
    },
    DateAsUnixTime {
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
    /// The lines of a log that do not fit the `match` of a relation.
    Unmatched {
        relation: Arc<str>,
    },
    /// It is told at the end as it is.
    Plain {
        text: String,
    },
    NoRoomOnDisk,
    BadRows,
    LateRows,
    /// They count at the first open tick.
    PostponedRows,
}

/// A cell that is null, or is read as text though it looks like something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Remark {
    Null,
    NullWord,
    Number,
    Boolean,
}

/// What a relation has got from its inputs.
#[derive(Clone, Default)]
pub(super) struct Intake {
    pub rows: u64,
    /// Those of them that no reader wanted.
    pub dropped: u64,
    /// The rows that `where` ignored, the first of them, and the latest time among them.
    pub ignored: u64,
    pub first_ignored: Option<String>,
    pub latest_ignored: Option<Tick>,
    /// The keys that its declaration names in JSON, and whether any row has had them.
    pub keys: IndexMap<String, bool>,
}

impl Intake {
    fn absorb(&mut self, other: Intake) {
        self.rows += other.rows;
        self.dropped += other.dropped;
        self.ignored += other.ignored;
        self.first_ignored = self.first_ignored.take().or(other.first_ignored);
        self.latest_ignored = self.latest_ignored.max(other.latest_ignored);
        for (key, was_seen) in other.keys {
            *self.keys.entry(key).or_default() |= was_seen;
        }
    }

    fn is_empty(&self) -> bool {
        self.rows == 0 && self.ignored == 0
    }
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub rows: u64,
    pub late: u64,
    pub bad: u64,
}

#[derive(Default)]
pub struct Notes {
    /// How often each note applied, with its first example.
    counts: IndexMap<Note, (u64, String)>,
    intakes: IndexMap<Arc<str>, Intake>,
    /// The relations that should have had rows by now.
    expected: Vec<Arc<str>>,
}

impl Notes {
    pub(super) fn add(&mut self, note: Note, count: u64, example: impl FnOnce() -> String) {
        if count > 0 {
            self.counts.entry(note).or_insert_with(|| (0, example())).0 += count;
        }
    }

    pub(super) fn remark(&mut self, text: String) {
        self.add(Note::Plain { text }, 1, String::new);
    }

    pub(super) fn add_intake(&mut self, relation: Arc<str>, intake: Intake) {
        self.intakes.entry(relation).or_default().absorb(intake);
    }

    pub(super) fn dropped_rows(&self) -> u64 {
        self.intakes.values().map(|intake| intake.dropped).sum()
    }

    pub(super) fn expect_rows(&mut self, relation: Arc<str>) {
        self.expected.push(relation);
    }

    /// How many rows have been read, and how many were late or bad.
    pub fn tally(&self) -> Tally {
        let count = |note| self.counts.get(&note).map_or(0, |(count, _)| *count);
        Tally {
            rows: self.intakes.values().map(|intake| intake.rows).sum(),
            late: count(Note::LateRows) + count(Note::PostponedRows),
            bad: count(Note::BadRows),
        }
    }

    /// Counts a bad row, or fails with it.
    pub(super) fn bad_row(&mut self, error: Error, policy: Policy) -> Result<(), Error> {
        self.bad_rows(error, 1, policy)
    }

    pub(super) fn bad_rows(&mut self, error: Error, count: usize, policy: Policy) -> Result<(), Error> {
        if policy == Policy::Error {
            return Err(error.help("`--bad-rows skip` goes on without such rows"));
        }
        self.add(Note::BadRows, count as u64, || error.0);
        Ok(())
    }

    /// Moves `other` into these notes, and adds the warnings among them that are new to `warnings`.
    pub(super) fn absorb(&mut self, other: &mut Notes, warnings: &mut Vec<String>) {
        for (note, (count, example)) in other.counts.drain(..) {
            if !self.counts.contains_key(&note)
                && let Some(warning) = note.warning(count, &example)
            {
                warnings.push(warning);
            }
            self.add(note, count, || example);
        }
        for (relation, intake) in other.intakes.drain(..) {
            self.add_intake(relation, intake);
        }
    }

    /// The latest time of a row that `where` ignored, and its relation. If that lies past the last tick evaluated, a rule
    /// about silence may not have had its chance.
    pub fn latest_ignored(&self) -> Option<(Tick, &str)> {
        self.intakes.iter().filter_map(|(relation, intake)| Some((intake.latest_ignored?, &**relation))).max()
    }

    /// The lines for the end of a run. They leave out the warnings, which are told when they arise.
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> =
            self.counts.iter().filter_map(|(note, (count, example))| note.summary(*count, example)).collect();
        for (relation, intake) in self.intakes.iter().filter(|(_, intake)| !intake.is_empty()) {
            for (key, _) in intake.keys.iter().filter(|(_, was_seen)| !**was_seen) {
                lines.push(format!(
                    "no row of `{relation}` has the key `{key}`; check its spelling, \
                     or give the path of a nested key, as in `#column(\"outer.{key}\")`"
                ));
            }
            if let (0, Some(first)) = (intake.rows, &intake.first_ignored) {
                let rows = counted(intake.ignored as usize, "row");
                lines.push(format!("the `where` of `{relation}` ignored every row ({rows}); check it against {first}"));
            }
        }
        let has_input = |relation: &Arc<str>| self.intakes.get(relation).is_some_and(|intake| !intake.is_empty());
        if self.intakes.keys().any(has_input) {
            for relation in self.expected.iter().filter(|relation| !has_input(relation)) {
                lines.push(format!(
                    "`{relation}` got no facts from the input, so it is empty; \
                     give them in a facts file, or with `--input {relation}=FILE`"
                ));
            }
        }
        lines.sort();
        lines
    }
}

impl Note {
    /// What is told at once, when the note first applies.
    fn warning(&self, count: u64, example: &str) -> Option<String> {
        Some(match self {
            Note::UnknownRelation { name, arity } => {
                format!("{example}: the program never mentions `{name}/{arity}`, so its facts are skipped")
            }
            Note::NoInput { relation } => {
                format!("`{relation}` gets no input, so it is empty; give it some with `--input {relation}=FILE`")
            }
            Note::RowNumbersRepeat { relation } => format!(
                "`{relation}` reads {count} files, and `#row` starts again in each, so rows of different files may \
                 count as one; `#id` tells them all apart"
            ),
            Note::DoubtfulHeader { .. } => example.into(),
            Note::HeldUp { .. } => format!("{example}; waiting for a later row that tells which"),
            Note::DateAsUnixTime { file } => format!("{file}: {example}"),
            Note::NoRoomOnDisk => format!(
                "cannot write a temporary file ({example}), so rows wait in memory; set `TMPDIR`, or pass `--lateness`"
            ),
            Note::BadRows => format!("skipping bad rows, from this one on: {example}"),
            Note::LateRows => {
                format!(
                    "skipping late rows, from this one on: {example}\n  help: a larger `--lateness` keeps such rows"
                )
            }
            Note::PostponedRows => format!(
                "counting late rows at the first open tick, from this one on: {example}\n  \
                 help: a larger `--lateness` keeps their own ticks"
            ),
            Note::Windows1252 { .. }
            | Note::Empty { .. }
            | Note::Plain { .. }
            | Note::Cells { .. }
            | Note::Unmatched { .. } => return None,
        })
    }

    /// What is told at the end.
    fn summary(&self, count: u64, example: &str) -> Option<String> {
        let counted = |noun| counted(count as usize, noun);
        let first_line = example.lines().next().unwrap_or_default();
        Some(match self {
            Note::Windows1252 { file } => format!(
                "`{file}` has lines that are not UTF-8; they were read as Windows-1252, and `--encoding` names another encoding"
            ),
            Note::Plain { text } => text.clone(),
            Note::Empty { file } => format!("`{file}` is empty"),
            Note::Cells { remark, relation, column } => {
                let remedy = match remark {
                    Remark::Null => return Some(format!("column `{column}` of `{relation}` had {}", counted("null"))),
                    Remark::NullWord => format!("`--null '{example}'` makes that null"),
                    Remark::Number => "declare it as `int` or `float` for numbers, or else as `text`".into(),
                    Remark::Boolean => format!("`{column} = #lower(…)` gives `true` and `false`"),
                };
                let cells = counted("cell");
                format!("column `{column}` of `{relation}` had {cells} like `{example}`, read as text; {remedy}")
            }
            Note::Unmatched { relation } => {
                format!("the `match` of `{relation}` ignored {}; the first: {first_line}", counted("line"))
            }
            Note::BadRows => format!("skipped {}; the first: {first_line}", counted("bad row")),
            Note::LateRows => format!("skipped {}; the first: {first_line}", counted("late row")),
            Note::PostponedRows => format!("counted {} at a later tick; the first: {first_line}", counted("late row")),
            _ => return None,
        })
    }
}
