//! Makes a [`Snapshot`] of a reasoner.

use super::snapshot::{Encoder, Past, Snapshot, Stream, Verdict};
use super::{ENDED, Error, Reasoner};
use crate::block::BACKGROUND;
use crate::ir::{self, Definition, FOREVER, RelationId, Timebase};
use crate::store::Word;
use crate::value::{Tick, Value};

/// The same for the same lines, in whatever order.
pub fn checksum<T: AsRef<str> + Ord>(lines: impl IntoIterator<Item = T>) -> u32 {
    let mut lines: Vec<T> = lines.into_iter().collect();
    lines.sort_unstable();
    let mut checksum = flate2::Crc::new();
    for line in lines {
        checksum.update(line.as_ref().as_bytes());
        checksum.update(b"\n");
    }
    checksum.sum()
}

fn fact_text(name: &str, values: &[Value]) -> String {
    format!("{name}({})", values.iter().map(Value::to_string).collect::<Vec<_>>().join(","))
}

impl Reasoner {
    /// All that later ticks depend on, but for the program and its background. This needs [`super::Options::saves`],
    /// and the last [`Reasoner::step_in_blocks`] must have returned no tick. A reasoner that has failed cannot be saved.
    pub fn save(&mut self) -> Result<Snapshot, Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.engine.trim_journals(true);
        let program = self.compiled.tables.clone();
        let (saved, watermark) = (program.saved(), self.lasting_watermark());
        let name = |relation: RelationId| saved.names[relation.index()].to_string();
        let mut snapshot = Snapshot {
            clock: self.clock_as_saved(),
            named: self.timeline.named(),
            evaluated: self.reached.map(|reached| (self.timeline.first(), reached)),
            watermark,
            has_answer: self.has_answer(),
            rules: checksum(&saved.rules),
            timed_facts: self.checksum_of_timed_facts(watermark),
            ..Snapshot::default()
        };
        let tables =
            (0..).map(RelationId).zip(&program.relations).filter(|(_, tables)| tables.first_contents.is_some());
        let tables: Vec<_> = tables.map(|(relation, _)| (relation, self.written_contents(relation))).collect();
        if self.reached.is_some() {
            self.backgrounds = Some(self.checksums_of_backgrounds());
        }

        let (engine, time) = (&self.engine, self.time_after(self.reached));
        let mut encoder = Encoder::new(engine.interner());
        for (at, stream) in saved.streams.iter().enumerate() {
            let table = program.arrivals(stream.relation);
            let (rows, dropped_through) = engine.journal(at);
            // After the end of the input, the engine has the program's own facts of all ticks.
            let rows = rows.take_while(|row| Some(row[program[table].values()].tick()) <= watermark);
            let (rows, declaration) = (encoder.rows(program[table].arity, rows), stream.declaration.clone());
            let kept = stream.demands.iter().map(|demand| demand.kept(&time)).collect();
            snapshot.streams.insert(name(stream.relation), Stream { declaration, dropped_through, kept, rows });
        }
        for (relation, written) in &tables {
            let table = program.content(*relation);
            snapshot.contents.insert(name(*relation), encoder.rows(program[table].arity, engine.carried(table)));
            snapshot.written.insert(name(*relation), encoder.rows(program[table].arity, written));
        }
        if let Some(reached) = self.reached {
            let mut carried = |table| encoder.rows(program[table].arity, engine.carried(table));
            for &(relation, _) in &saved.memories {
                snapshot.contents.insert(name(relation), carried(program.content(relation)));
            }
            for (verdict, &background) in saved.verdicts.iter().zip(self.backgrounds.iter().flatten()) {
                snapshot.verdicts.insert(verdict.text.clone(), Verdict { background, rows: carried(verdict.previous) });
            }
            for (relation, tables) in (0..).map(RelationId).zip(&program.relations) {
                let is_chosen = |&table: &_| matches!(program[table].definition, Definition::Chosen(_));
                if let Some(table) = tables.content.filter(is_chosen) {
                    snapshot.chosen.insert(name(relation), encoder.rows(program[table].arity, engine.carried(table)));
                }
                if let Some(table) = tables.visible {
                    let name = name(relation).trim_end_matches("#1").into();
                    snapshot.shown.insert(name, encoder.rows(program[table].arity, engine.facts(relation)));
                }
            }
            for past in &saved.pasts {
                let intervals = engine.carried(past.history).into_iter().filter_map(|row| in_reach(row, past, reached));
                let rows = encoder.rows(program[past.history].arity, intervals);
                snapshot.pasts.insert(name(past.relation), Past { back: past.back, rows });
            }
        }
        snapshot.dictionary = encoder.dictionary;
        Ok(snapshot)
    }

    /// Notes that facts of a stream were left out for [`Reasoner::selections`], up to a tick that has been evaluated.
    pub fn note_left_out(&mut self, relation: RelationId, through: Tick) {
        let stream = self.compiled.tables.saved().streams.iter().position(|stream| stream.relation == relation);
        self.engine.note_dropped(stream.expect("each stream is saved"), Some(through));
    }

    /// The end of the input is only a pause for whoever resumes. So it promises no more than the evaluated ticks needed.
    fn lasting_watermark(&self) -> Option<Tick> {
        let given = Some(if self.watermark == ENDED { self.watermark_before_end } else { self.watermark });
        let ahead = self.compiled.tables.look_ahead.filter(|_| self.watermark == ENDED).unwrap_or(0);
        let needed = self.reached.map(|reached| (reached + 1).saturating_add(ahead));
        given.filter(|&tick| tick != BACKGROUND).max(needed).map(|tick| tick.min(FOREVER))
    }

    /// With `now` for the first tick that is yet to be evaluated.
    pub(super) fn time_after(&self, reached: Option<Tick>) -> Timebase {
        let start = self.timeline.first();
        Timebase { now: reached.map_or(start, |reached| reached + 1), start, clock: self.compiled.tables.clock.clone() }
    }

    pub(super) fn clock_as_saved(&self) -> Option<(i128, String)> {
        let clock = self.compiled.tables.clock.as_ref()?;
        Some((clock.tick_nanoseconds(), clock.zone().iana_name().unwrap_or("UTC").into()))
    }

    pub(super) fn checksum_of_timed_facts(&self, through: Option<Tick>) -> u32 {
        let (facts, names) = (&self.compiled.facts, &self.compiled.tables.saved().names);
        let timed = facts.runs.iter().filter(|run| run.label.tick != BACKGROUND && Some(run.label.tick) <= through);
        let mut lines = Vec::new();
        for run in timed {
            let (name, values) =
                (run.label.relation.map_or("", |relation| &names[relation.index()]), facts.values(run));
            for at in 0..run.rows {
                lines.push(format!("@{} {}", run.label.tick, fact_text(name, &values[at * run.arity..][..run.arity])));
            }
        }
        checksum(lines)
    }

    /// For each verdict.
    pub(super) fn checksums_of_backgrounds(&self) -> Vec<u32> {
        let (program, engine) = (&self.compiled.tables, &self.engine);
        let of_verdict = |verdict: &ir::Verdict| {
            let mut lines = verdict.background_rules.clone();
            for relation in &verdict.background {
                let name = &program.saved().names[relation.index()];
                let given =
                    program.relations[relation.index()].entry.into_iter().flat_map(|table| engine.carried(table));
                lines.extend(given.map(|row| fact_text(name, &engine.interner().values(row))));
            }
            checksum(lines)
        };
        let checksums = self.backgrounds.clone();
        checksums.unwrap_or_else(|| program.saved().verdicts.iter().map(of_verdict).collect())
    }

    /// The facts without a tick that the program's text gives a table.
    pub(super) fn written_contents(&mut self, relation: RelationId) -> Vec<Vec<Word>> {
        let (facts, mut rows) = (&self.compiled.facts, Vec::new());
        for run in facts.runs.iter().filter(|run| run.label.tick == BACKGROUND && run.label.relation == Some(relation))
        {
            let words = facts.words(run, self.engine.interner_mut(), &mut self.words);
            rows.extend((0..run.rows).map(|at| words[at * run.arity..][..run.arity].to_vec()));
        }
        rows
    }
}

/// The row of an interval, cut off at `reached`, unless no later tick reads it.
fn in_reach(row: &[Word], past: &ir::Past, reached: Tick) -> Option<Vec<Word>> {
    let (last, rest) = row.split_last().expect("an interval has ends");
    let last = last.tick().min(reached);
    past.back.is_none_or(|back| last.saturating_add(back) > reached).then(|| [rest, &[Word::small(last)]].concat())
}
