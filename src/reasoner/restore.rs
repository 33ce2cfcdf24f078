//! Lets a new reasoner go on from a [`Snapshot`], which may be that of another program.

use hashbrown::HashSet;

use super::Reasoner;
use super::gaps::Gap;
use super::snapshot::{Decoder, Rows, Snapshot};
use crate::engine::Resumed;
use crate::ir::{self, Definition, PastForm, RelationId, TableId};
use crate::store::{RowSet, Word};
use crate::value::{Tick, show_tick};

/// What to do if the saved facts may not suffice for the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gaps {
    Refuse,
    Accept,
}

#[derive(Clone, Debug)]
pub enum RestoreError {
    Gaps(Vec<Gap>),
    /// The saved ticks mean something else to this program, or the snapshot is at odds with itself.
    Incompatible(String),
}

impl Reasoner {
    /// For a new reasoner that has its background, and no row with a tick. Its next step evaluates the tick after the
    /// saved one, and gives the difference to what was shown then. After an error, the reasoner is of no more use.
    pub fn restore(&mut self, snapshot: &Snapshot, on_gaps: Gaps) -> Result<Vec<Gap>, RestoreError> {
        debug_assert!(self.reached.is_none() && self.watermark().is_none(), "the reasoner has started");
        self.restore_timeline(snapshot).map_err(RestoreError::Incompatible)?;
        let gaps = self.gaps(snapshot);
        if on_gaps == Gaps::Refuse && !gaps.is_empty() {
            return Err(RestoreError::Gaps(gaps));
        }
        let decoder = Decoder::new(snapshot, self.engine.interner_mut());
        let mut restoring = Restoring { reasoner: self, snapshot, decoder };
        restoring.streams()?;
        restoring.contents()?;
        if let Some((first, reached)) = snapshot.evaluated {
            restoring.state(reached)?;
            let shown = restoring.shown()?;
            self.start(first, reached + 1);
            self.engine.resume(Resumed { has_answer: snapshot.has_answer, shown });
            self.reached = Some(reached);
        }
        if let Some(watermark) = snapshot.watermark {
            self.watermark = watermark;
            self.own_runs_taken = self.compiled.facts.runs.partition_point(|run| run.label.tick <= watermark);
        }
        Ok(gaps)
    }

    fn restore_timeline(&mut self, snapshot: &Snapshot) -> Result<(), String> {
        if snapshot.clock != self.clock_as_saved() {
            return Err("the state was saved with another `#clock`, so its ticks are other times".into());
        }
        let first = snapshot.evaluated.map(|(first, _)| first);
        self.timeline.resume(snapshot.named, first).map_err(|start| {
            let start = show_tick(start, self.compiled.tables.clock.as_ref());
            format!("the saved timeline starts at {start}, and `#timeline` now says otherwise")
        })
    }
}

struct Restoring<'a> {
    reasoner: &'a mut Reasoner,
    snapshot: &'a Snapshot,
    decoder: Decoder,
}

impl Restoring<'_> {
    fn name(&self, relation: RelationId) -> &str {
        &self.reasoner.compiled.tables.saved().names[relation.index()]
    }

    /// The words of rows that are meant for a table.
    fn words(&mut self, rows: &Rows, table: TableId) -> Result<Vec<Word>, RestoreError> {
        let table = &self.reasoner.compiled.tables[table];
        if rows.width != table.arity {
            return Err(RestoreError::Incompatible(format!("the saved facts of `{}` are of another kind", table.name)));
        }
        Ok(self.decoder.words(rows, self.reasoner.engine.interner_mut()))
    }

    fn start_from(&mut self, table: TableId, rows: &Rows) -> Result<(), RestoreError> {
        let words = self.words(rows, table)?;
        self.reasoner.engine.start_from(table, &words, rows.count);
        Ok(())
    }

    /// Pushes the facts of all streams in the order in which they had come.
    fn streams(&mut self) -> Result<(), RestoreError> {
        let program = self.reasoner.compiled.tables.clone();
        let (mut streams, mut arrivals) = (Vec::new(), Vec::new());
        for (at, stream) in program.saved().streams.iter().enumerate() {
            let table = program.arrivals(stream.relation);
            let saved = self.snapshot.streams.get(self.name(stream.relation));
            let dropped_through = saved.map_or(self.snapshot.reached(), |saved| saved.dropped_through);
            self.reasoner.engine.note_dropped(at, dropped_through);
            let Some(saved) = saved else { continue };
            let stamps = saved.rows.last_two_ints().expect("a snapshot is checked when it is read");
            arrivals.extend(stamps.into_iter().enumerate().map(|(fact, stamp)| (stamp, streams.len(), fact)));
            streams.push((stream.relation, saved.rows.width, self.words(&saved.rows, table)?));
        }
        arrivals.sort();
        for ((tick, _), stream, fact) in arrivals {
            let (relation, width, words) = &streams[stream];
            self.reasoner.take_row(*relation, tick, &words[fact * width..][..width - 2]);
        }
        Ok(())
    }

    /// Memory, outputs and tables. Where the text gives a table other facts than it did, the difference holds from now on.
    fn contents(&mut self) -> Result<(), RestoreError> {
        let (program, snapshot) = (self.reasoner.compiled.tables.clone(), self.snapshot);
        for &(relation, _) in &program.saved().memories {
            if let Some(rows) = snapshot.contents.get(self.name(relation)) {
                self.start_from(program.content(relation), rows)?;
            }
        }
        for (relation, tables) in (0..).map(RelationId).zip(&program.relations) {
            let (Some(table), Some(rows)) = (tables.first_contents, snapshot.contents.get(self.name(relation))) else {
                continue;
            };
            let none = Rows::default();
            let old = snapshot.written.get(self.name(relation)).unwrap_or(&none);
            let old_words = if old.count == 0 { Vec::new() } else { self.words(old, table)? };
            let (words, written) = (self.words(rows, table)?, self.reasoner.written_contents(relation));
            let was_written: HashSet<&[Word]> = split(&old_words, old).collect();
            let is_written: HashSet<&[Word]> = written.iter().map(Vec::as_slice).collect();
            let mut contents: Vec<&[Word]> = split(&words, rows).collect();
            contents.retain(|row| is_written.contains(row) || !was_written.contains(row));
            contents.extend(written.iter().map(Vec::as_slice).filter(|row| !was_written.contains(row)));
            self.reasoner.engine.start_from(table, &contents.concat(), contents.len());
        }
        Ok(())
    }

    /// The pasts, the verdicts and the solver's choices.
    fn state(&mut self, reached: Tick) -> Result<(), RestoreError> {
        let (program, snapshot) = (self.reasoner.compiled.tables.clone(), self.snapshot);
        for past in &program.saved().pasts {
            let Some(saved) = snapshot.pasts.get(self.name(past.relation)) else { continue };
            let intervals = self.words(&saved.rows, past.history)?;
            for &(table, form) in &past.readers {
                let (words, count) = past_as(form, split(&intervals, &saved.rows), past, reached);
                self.reasoner.engine.start_from(table, &words, count);
            }
        }
        for verdict in &program.saved().verdicts {
            if let Some(saved) = snapshot.verdicts.get(&verdict.text) {
                self.start_from(verdict.previous, &saved.rows)?;
            }
        }
        for (relation, tables) in (0..).map(RelationId).zip(&program.relations) {
            // Choices are only a preference, so those of a relation that has changed its form are left out.
            if let (Some(table), Some(rows)) = (tables.content, snapshot.chosen.get(self.name(relation)))
                && matches!(program[table].definition, Definition::Chosen(_))
                && rows.width == program[table].arity
            {
                self.start_from(table, rows)?;
            }
        }
        Ok(())
    }

    fn shown(&mut self) -> Result<Vec<RowSet>, RestoreError> {
        let (program, snapshot) = (self.reasoner.compiled.tables.clone(), self.snapshot);
        let mut shown = Vec::new();
        for (relation, tables) in (0..).map(RelationId).zip(&program.relations) {
            let mut set = RowSet::new(tables.visible.map_or(0, |table| program[table].arity));
            // One that stands in for a relation which is no longer shown may be the second of its name.
            let name = self.name(relation).trim_end_matches("#1");
            if let (Some(table), Some(rows)) = (tables.visible, snapshot.shown.get(name)) {
                for row in split(&self.words(rows, table)?, rows) {
                    set.insert(row);
                }
            }
            shown.push(set);
        }
        Ok(shown)
    }
}

fn split<'a>(words: &'a [Word], rows: &Rows) -> impl Iterator<Item = &'a [Word]> + use<'a> {
    let width = rows.width;
    (0..rows.count).map(move |at| &words[at * width..][..width])
}

/// The rows that a reader of a past starts from, one after the other, and their number.
fn past_as<'a>(
    form: PastForm,
    intervals: impl Iterator<Item = &'a [Word]>,
    past: &ir::Past,
    reached: Tick,
) -> (Vec<Word>, usize) {
    let earliest = past.back.map_or(Tick::MIN, |back| (reached + 1).saturating_sub(back));
    let (mut words, mut count) = (Vec::new(), 0);
    let mut add = |fact: &[Word], ticks: &[Word]| {
        words.extend(fact.iter().chain(ticks));
        count += 1;
    };
    for interval in intervals {
        let (fact, ends) = interval.split_at(interval.len() - 2);
        let (first, last) = (ends[0].tick(), ends[1].tick());
        match form {
            PastForm::Intervals => add(fact, ends),
            PastForm::Previous if last == reached => add(fact, &[]),
            PastForm::Previous => {}
            PastForm::EachTick { shift } => {
                for tick in first.max(earliest)..=last.min(reached + shift) {
                    add(fact, &[Word::small(tick)]);
                }
            }
        }
    }
    (words, count)
}
