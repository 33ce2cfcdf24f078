//! `--state`: takes up what an earlier run has saved, and decides when to save.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::inputs::warn;
use super::session::Session;
use super::{signals, status};
use crate::cli::Stop;
use crate::files::folder_of;
use crate::input::{Input, encode_facts};
use crate::output::OutputFile;
use crate::output::report::Report;
use crate::reasoner::{Gaps, Reasoner};
use crate::state::{self, Commit, Folder, Part, Refusal, State};
use crate::value::Tick;

/// Rows go into the journal in groups, since each commit waits for the disk: when there are so many bytes of them, or
/// at a pause that comes so long after the last commit.
const GROUP_BYTES: usize = 1 << 20;
const GROUP_TIME: Duration = Duration::from_millis(20);
/// A checkpoint comes early once the journal is larger than this, and than the last checkpoint.
const JOURNAL_BYTES: u64 = 32 << 20;

pub struct Keeper<'a> {
    session: &'a Session,
    folder: Folder,
    outputs: Vec<OutputFile>,
    interval: Duration,
    /// Whether rows must be durable before their results are written, because they could not be read again.
    has_journal: bool,
    /// The revision of the input, and the tick reached, at the last checkpoint of this process.
    checkpointed: Option<(u64, Option<Tick>)>,
    committed_revision: u64,
    last_checkpoint: Instant,
    last_commit: Instant,
    has_failed: bool,
}

impl From<state::Error> for Stop {
    fn from(error: state::Error) -> Stop {
        Stop::Error(error.to_string())
    }
}

pub fn restore(state: &State, reasoner: &mut Reasoner, session: &Session, accepts_gaps: bool) -> Result<(), Stop> {
    let gaps = if accepts_gaps { Gaps::Accept } else { Gaps::Refuse };
    let gaps = state.restore(reasoner, &session.program, &session.sources, gaps).map_err(|refusal| {
        Stop::Error(match refusal {
            Refusal::Gaps(text) => format!("{text}\n  help: `--accept-gaps` goes on without what is lacking"),
            Refusal::Incompatible(text) => format!("{text}\n  help: name another folder to start afresh"),
        })
    })?;
    for gap in gaps {
        warn(&format!("going on with a gap: {gap}"));
    }
    status::set_saved_tick(reasoner.reached());
    reasoner.reached().inspect(|&tick| status::set_tick(tick));
    Ok(())
}

/// Whether the ticks that are left to evaluate have all their rows.
pub fn can_save(reasoner: &Reasoner, input: &Input) -> bool {
    input.sifted().map(|(_, through)| through) <= reasoner.reached()
}

impl<'a> Keeper<'a> {
    pub fn new(session: &'a Session, folder: Folder, outputs: Vec<OutputFile>, interval: Duration) -> Keeper<'a> {
        let now = Instant::now();
        Keeper {
            session,
            folder,
            outputs,
            interval,
            has_journal: false,
            checkpointed: None,
            committed_revision: 0,
            last_checkpoint: now,
            last_commit: now,
            has_failed: false,
        }
    }

    /// Call it before the first tick is evaluated.
    pub fn begin(
        &mut self,
        reasoner: &mut Reasoner,
        input: &mut Input,
        report: &mut Report<'_>,
        is_live: bool,
    ) -> Result<(), Stop> {
        if is_live {
            self.has_journal = true;
            input.keep_journal();
        }
        let marks = self.outputs.iter().map(OutputFile::mark).collect::<Result<Vec<_>, _>>()?;
        if marks == self.folder.outputs() {
            return Ok(());
        }
        for output in &self.outputs {
            state::sync_folder(folder_of(&output.path))?;
        }
        // What is written to a file that the state does not know could not be cut off after a crash.
        if self.folder.is_empty() { Ok(()) } else { self.checkpoint(reasoner, input, report) }
    }

    /// Whether the rows that have been given should wait for more before they are made durable.
    pub fn gathers(&self, input: &Input, is_pause: bool) -> bool {
        self.has_journal
            && input.journal_bytes() < GROUP_BYTES
            && !(is_pause && self.last_commit.elapsed() > GROUP_TIME)
    }

    /// Makes durable what a later run could not read again.
    pub fn secure(&mut self, reasoner: &mut Reasoner, input: &mut Input, report: &mut Report<'_>) -> Result<(), Stop> {
        if !self.has_journal || input.revision() == self.committed_revision {
            return Ok(());
        }
        // A journal goes with the checkpoint of one process, and so with one program.
        if self.checkpointed.is_none()
            || self.folder.length(Part::Journal) > JOURNAL_BYTES.max(self.folder.length(Part::Reasoner))
        {
            return self.checkpoint(reasoner, input, report);
        }
        self.has_failed = true;
        let commit = Commit { replaced: vec![(Part::Input, input.save()?)], rows: input.take_journal(), outputs: None };
        self.commit(commit, input)
    }

    pub fn is_due(&self) -> bool {
        signals::has_come() || self.last_checkpoint.elapsed() >= self.interval
    }

    /// Saves everything, unless nothing has happened since that was last done.
    pub fn keep_up(&mut self, reasoner: &mut Reasoner, input: &mut Input, report: &mut Report<'_>) -> Result<(), Stop> {
        if self.checkpointed == Some((input.revision(), reasoner.reached())) {
            self.last_checkpoint = Instant::now();
            return Ok(());
        }
        self.checkpoint(reasoner, input, report)
    }

    /// Saves for the last time, with the rows that are left in the inputs.
    pub fn finish(
        &mut self,
        reasoner: &mut Reasoner,
        input: &mut Input,
        report: &mut Report<'_>,
        is_in_a_hurry: bool,
    ) -> Result<(), Stop> {
        if self.has_failed || !can_save(reasoner, input) {
            return Ok(());
        }
        signals::STOP.fetch_or(is_in_a_hurry, Relaxed);
        let rest = input.read_the_rest();
        self.checkpoint(reasoner, input, report)?;
        Ok(rest?)
    }

    fn checkpoint(&mut self, reasoner: &mut Reasoner, input: &mut Input, report: &mut Report<'_>) -> Result<(), Stop> {
        self.has_failed = true;
        report.flush()?;
        let marks = self.outputs.iter().map(OutputFile::mark).collect::<Result<Vec<_>, _>>()?;
        self.outputs.iter().try_for_each(OutputFile::sync)?;
        let shown =
            report.consequences().map(|(relation, values)| (&*self.session.program[*relation].name, &values[..]));
        if let Some((relation, through)) = input.sifted() {
            reasoner.note_left_out(relation, through);
        }
        let snapshot = reasoner.save().map_err(|error| self.session.failure(&error))?;
        let commit = Commit::checkpoint(&snapshot, input.save()?, encode_facts(shown));
        input.take_journal();
        self.commit(Commit { outputs: Some(marks), ..commit }, input)?;
        (self.checkpointed, self.last_checkpoint) = (Some((input.revision(), reasoner.reached())), Instant::now());
        status::set_saved_tick(reasoner.reached());
        Ok(())
    }

    fn commit(&mut self, mut commit: Commit, input: &mut Input) -> Result<(), Stop> {
        commit.replaced.extend(input.save_contents().map(|bytes| (Part::Tables, bytes)));
        self.folder.commit(commit)?;
        (self.committed_revision, self.last_commit, self.has_failed) = (input.revision(), Instant::now(), false);
        Ok(())
    }
}
