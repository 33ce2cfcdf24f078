//! Saved state: what a run or a reasoner leaves in a folder, so that a later one can go on.
//!
//! A *checkpoint* saves everything. Between two of them, rows that cannot be read again go into a *journal*, which a later
//! run hands to the restored reasoner once more. `docs/state-format.md` describes the bytes.

mod folder;

use std::fmt;
use std::path::Path;

#[cfg(fuzzing)]
pub use folder::Manifest;
pub use folder::{Commit, Folder, Part, sync_folder};

use crate::diagnostic::Sources;
use crate::input::{self, NamedFact, decode_facts};
use crate::program::Program;
use crate::reasoner::{Gap, Gaps, Reasoner, RestoreError, Snapshot};

/// Why a state cannot be saved or used, with the file that is at fault.
#[derive(Debug)]
pub struct Error(String);

impl Error {
    fn cannot(verb: &str, path: &Path, cause: std::io::Error) -> Error {
        Error(format!("cannot {verb} the saved state `{}`: {cause}", path.display()))
    }

    fn damaged(path: &Path, cause: impl fmt::Display) -> Error {
        Error(format!(
            "the saved state `{}` is damaged: {cause}\n  help: put back a copy of the folder, or remove it to start afresh",
            path.display()
        ))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// All that a folder has.
pub struct State {
    pub snapshot: Snapshot,
    pub input: input::Saved,
    /// What a run with `--cautious` or `--brave` had shown.
    pub consequences: Vec<NamedFact>,
}

/// Why a program cannot go on from a state, in words.
pub enum Refusal {
    Gaps(String),
    Incompatible(String),
}

impl State {
    /// `None` if nothing has been saved yet.
    pub fn load(folder: &Folder) -> Result<Option<State>, Error> {
        if folder.is_empty() {
            return Ok(None);
        }
        State::decode(|part| folder.read(part), |part, cause| Error::damaged(&folder.path_of(part), cause)).map(Some)
    }

    pub fn decode<E>(read: impl Fn(Part) -> Result<Vec<u8>, E>, damaged: impl Fn(Part, &str) -> E) -> Result<State, E> {
        let malformed = |part| damaged(part, "its content is malformed");
        let facts = |part| decode_facts(&read(part)?).ok_or_else(|| malformed(part));
        let snapshot = Snapshot::from_bytes(&read(Part::Reasoner)?).map_err(|cause| damaged(Part::Reasoner, &cause))?;
        let mut input = input::Saved::from_bytes(&read(Part::Input)?).ok_or_else(|| malformed(Part::Input))?;
        input.add_rows(&read(Part::Journal)?).ok_or_else(|| malformed(Part::Journal))?;
        input.contents = facts(Part::Tables)?;
        Ok(State { snapshot, input, consequences: facts(Part::Consequences)? })
    }

    /// Restores a new reasoner that has had its background facts. Returns the gaps that were accepted.
    pub fn restore(
        &self,
        reasoner: &mut Reasoner,
        program: &Program,
        sources: &Sources,
        gaps: Gaps,
    ) -> Result<Vec<String>, Refusal> {
        let mut found = self.input.gaps(&program.relations);
        let refuses = matches!(gaps, Gaps::Refuse);
        let incompatible = |cause: &str| Refusal::Incompatible(format!("cannot go on from the saved state: {cause}"));
        let describe = |Gap { place, message }| match place {
            Some(place) => format!("{}: {message}", sources.location(place)),
            None => message,
        };
        match reasoner.restore(&self.snapshot, gaps) {
            Ok(gaps) | Err(RestoreError::Gaps(gaps)) => found.extend(gaps.into_iter().map(describe)),
            Err(RestoreError::Incompatible(cause)) => return Err(incompatible(&cause)),
        }
        if refuses && !found.is_empty() {
            return Err(Refusal::Gaps(format!(
                "the saved state does not suffice for the program as it is now\n  {}",
                found.join("\n  ")
            )));
        }
        if !self.input.can_follow(reasoner.watermark()) {
            return Err(incompatible("its inputs are at an earlier tick than its reasoner"));
        }
        Ok(found)
    }
}

impl Commit {
    /// Replaces all but the first contents of the tables.
    pub fn checkpoint(snapshot: &Snapshot, input: Vec<u8>, consequences: Vec<u8>) -> Commit {
        let replaced = vec![
            (Part::Reasoner, snapshot.to_bytes()),
            (Part::Input, input),
            (Part::Journal, Vec::new()),
            (Part::Consequences, consequences),
        ];
        Commit { replaced, ..Commit::default() }
    }
}
