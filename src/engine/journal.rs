//! The stream facts that a saved state needs: those from which a new engine would fill its windows alike.
//!
//! Views keep their own rows and forget the facts, so the journal copies each fact that is handed over. From time to time
//! it drops those that no window reaches any more, which is cheap. If many are left, and before each save, it *thins*
//! them to what [`Demand`] asks for.

use std::collections::VecDeque;
use std::ops::Range;

use super::arrivals::count_while;
use super::operators::Bounds;
use super::rules::{Driver, Invocation, Pass, Plans};
use super::{Cause, Engine, State};
use crate::ir::{Demand, Latest, Program, TableId, Timebase, View, Wants};
use crate::store::{Interner, Key, RowId, RowSet, Slots, Word, prefetch};
use crate::value::Tick;

/// A stream's journal is trimmed when it has grown by so many words,
const TRIM_WORDS: usize = if cfg!(test) { 4 } else { 1 << 15 };
/// and thinned when it has doubled and grown by so many.
const THIN_WORDS: usize = if cfg!(test) { 16 } else { 1 << 20 };
/// Picking the latest rows costs little but reading the journal, so that is done while it is still in the cache.
const THIN_LATEST_WORDS: usize = THIN_WORDS / 4;
/// How many facts a view's rule is given at a time.
const BATCH: usize = 2048;
/// How many keys are fetched from memory before the first is looked up.
const KEYS_AT_ONCE: usize = if cfg!(test) { 3 } else { 32 };

/// That of one stream.
#[derive(Clone)]
pub struct Journal {
    /// The arrivals.
    pub table: TableId,
    /// The column of the tick, which the position follows.
    tick_column: usize,
    /// Rows of the arrivals, in their order.
    pub words: VecDeque<Word>,
    /// The latest tick of which a fact is missing.
    pub dropped_through: Option<Tick>,
    /// How many words were left after the last trimming, and after the last thinning.
    trimmed: usize,
    thinned: usize,
    /// A buffer. For each partition of a `rows` window: its latest fact, and how many of its facts are needed.
    partitions: Slots<u32>,
}

/// A fact that keeps a row in a view.
#[derive(Clone, Copy)]
struct Witness {
    fact: usize,
    through: Tick,
}

impl Journal {
    pub fn for_streams(program: &Program) -> Vec<Journal> {
        let tables =
            program.saved.iter().flat_map(|saved| &saved.streams).map(|stream| program.arrivals(stream.relation));
        let journal = |table| Journal {
            table,
            tick_column: program[table].values(),
            words: VecDeque::new(),
            dropped_through: None,
            trimmed: 0,
            thinned: 0,
            partitions: Slots::default(),
        };
        tables.map(journal).collect()
    }

    fn width(&self) -> usize {
        self.tick_column + 2
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.width()
    }

    /// Only while it is being thinned, or after that, when its words lie in one piece.
    pub fn rows(&self, facts: Range<usize>) -> &[Word] {
        &self.words.as_slices().0[facts.start * self.width()..facts.end * self.width()]
    }

    fn tick(&self, fact: usize) -> Tick {
        self.words[fact * self.width() + self.tick_column].tick()
    }

    /// How many facts lie before the tick.
    fn count_before(&self, tick: Tick) -> usize {
        count_while(self.len(), |fact| self.tick(fact) < tick)
    }

    fn is_due(&self, slack: usize) -> bool {
        self.words.len() > self.trimmed + TRIM_WORDS.min(slack)
    }

    fn drop_before(&mut self, tick: Tick) {
        let count = self.count_before(tick);
        if count > 0 {
            self.dropped_through = self.dropped_through.max(Some(self.tick(count - 1)));
            self.words.drain(..count * self.width());
        }
    }

    /// Drops the facts that are marked `false`.
    fn retain(&mut self, is_needed: &[bool]) {
        let Some(last_dropped) = is_needed.iter().rposition(|is_needed| !is_needed) else { return };
        self.dropped_through = self.dropped_through.max(Some(self.tick(last_dropped)));
        let (width, count, mut kept) = (self.width(), self.len(), 0);
        let words = self.words.make_contiguous();
        for fact in 0..count {
            if is_needed.get(fact).is_none_or(|&is_needed| is_needed) {
                words.copy_within(fact * width..(fact + 1) * width, kept * width);
                kept += 1;
            }
        }
        self.words.truncate(kept * width);
    }

    #[inline(never)]
    fn mark_latest(&mut self, latest: &Latest, facts: Range<usize>, time: &Timebase, is_needed: &mut [bool]) {
        let after_cut = self.count_before(latest.cut(time) + 1).max(facts.start);
        is_needed[after_cut..facts.end].fill(true);
        let by: Vec<u32> = latest.by.iter().map(|&column| column as u32).collect();
        let mut partitions = std::mem::take(&mut self.partitions);
        partitions.clear();
        let (width, rows) = (self.width(), self.rows(facts.start..after_cut));
        let (mut fact, mut keys) = (after_cut - facts.start, [Key::default(); KEYS_AT_ONCE]);
        for batch in rows.rchunks(KEYS_AT_ONCE * width) {
            for (key, row) in keys.iter_mut().zip(batch.rchunks_exact(width)) {
                // That is the row in this place of the batch after the next.
                prefetch(row, (2 * batch.len()).wrapping_neg());
                *key = Key::of_part(row, &by);
                partitions.prefetch(*key);
            }
            for &key in &keys[..batch.len() / width] {
                fact -= 1;
                let cell = |fact: usize, column: usize| rows[fact * width + column];
                let is_alike = |other| latest.by.iter().all(|&at| cell(other as usize, at) == cell(fact, at));
                match partitions.search(key, is_alike) {
                    Some(at) if i64::from(partitions[at].extra) >= latest.count => continue,
                    Some(at) => partitions[at].extra += 1,
                    None => partitions.add(key, fact as RowId, 1),
                }
                is_needed[facts.start + fact] = true;
            }
        }
        self.partitions = partitions;
    }
}

impl Engine {
    /// Drops facts that the ticks after those reached do not need: all such, or only where that is worth its time.
    #[inline]
    pub fn trim_journals(&mut self, is_thorough: bool) {
        if self.evaluated.is_none()
            || !(is_thorough || self.journals.iter().any(|journal| journal.is_due(self.slack())))
        {
            return;
        }
        let (program, mut journals) = (self.program.clone(), std::mem::take(&mut self.journals));
        for (journal, stream) in journals.iter_mut().zip(&program.saved().streams) {
            if is_thorough || journal.is_due(self.slack()) {
                self.trim(journal, &stream.demands, is_thorough);
            }
        }
        self.journals = journals;
    }

    /// The most words by which a journal may grow unchecked. That must not be much of the memory, however little that is.
    fn slack(&self) -> usize {
        self.meter.budget().max_memory() / 32 / size_of::<Word>()
    }

    fn trim(&mut self, journal: &mut Journal, demands: &[Demand], is_thorough: bool) {
        let time = Timebase { now: self.reached + 1, ..self.state.time.clone() };
        // Facts of the ticks to come are all kept, since the next program may read others of them.
        journal.drop_before(demands.iter().map(|demand| demand.earliest(&time)).fold(time.now, Tick::min));
        let wants_latest = demands.iter().all(|demand| matches!(demand.wants, Wants::Latest(_)));
        let growth = if wants_latest { THIN_LATEST_WORDS } else { THIN_WORDS };
        if is_thorough || journal.words.len() > 2 * journal.thinned + growth.min(self.slack()) {
            journal.words.make_contiguous();
            // Where a limit stops the thinning, more facts are kept than need be.
            if let Ok(is_needed) = self.needed_facts(journal, demands, &time) {
                journal.retain(&is_needed);
            }
            journal.thinned = journal.words.len();
        }
        journal.trimmed = journal.words.len();
    }

    /// For each fact of the ticks that have been evaluated: whether a demand needs it.
    fn needed_facts(&mut self, journal: &mut Journal, demands: &[Demand], time: &Timebase) -> Result<Vec<bool>, Cause> {
        let mut is_needed = vec![false; journal.count_before(time.now)];
        // Each rule that has a window makes a demand, though they may share its operator.
        let mut marked = Vec::new();
        for demand in demands {
            let facts = journal.count_before(demand.earliest(time).min(time.now))..is_needed.len();
            match &demand.wants {
                _ if facts.is_empty() => {}
                Wants::Latest(latest) if marked.contains(&latest) => {}
                Wants::Latest(latest) => {
                    journal.mark_latest(latest, facts, time, &mut is_needed);
                    marked.push(latest);
                }
                Wants::Witnesses(view) => {
                    for witness in self.witnesses(journal, view, facts, time)? {
                        is_needed[witness.fact] = true;
                    }
                }
            }
        }
        Ok(is_needed)
    }

    /// Runs the rule of a view on some facts, and keeps a witness for each head and each tick from which that holds.
    fn witnesses(
        &mut self,
        journal: &Journal,
        view: &View,
        facts: Range<usize>,
        time: &Timebase,
    ) -> Result<Vec<Witness>, Cause> {
        let (rule, lifetime) = &view.defined_by;
        let atom = rule.body[0].as_atom().expect("a view starts with its atom");
        let (arity, width) = (rule.head.len(), journal.width());
        // The rule is given each fact's place in the journal for its position, and gives that back as the last tag.
        let mut tags = lifetime.variables();
        let mut bounds = Bounds::new(lifetime, |variable| tags.partition_point(|&tag| tag < variable));
        tags.push(atom.arguments[width - 1].as_var().expect("a position is a variable"));
        let invocation = Invocation { rule, table: view.table, literal: Some(0), pass: Pass::Whole, tags: &tags };

        let (mut heads_and_starts, mut witnesses) = (RowSet::new(arity + 1), Vec::<Witness>::new());
        let mut key = Vec::new();
        let mut take = |head: &[Word], tags: &[Word]| {
            let Some(span) = bounds.span(tags, time.now, time) else { return };
            let witness = Witness { fact: tags[tags.len() - 1].tick() as usize, through: span.through };
            key.clear();
            key.extend_from_slice(head);
            key.push(Word::small(span.from));
            match witnesses.get_mut(heads_and_starts.insert(&key).0 as usize) {
                Some(known) if (known.through, known.fact) > (witness.through, witness.fact) => {}
                Some(known) => *known = witness,
                None => witnesses.push(witness),
            }
        };

        let scratch = self.state.layout.new_table(&self.program, atom.table);
        let arrivals = std::mem::replace(&mut self.state.tables[atom.table.index()], scratch);
        let (mut plans, mut batch, ids) = (Plans::default(), Vec::new(), Vec::from_iter(0..BATCH as RowId));
        let outcome = facts.clone().step_by(BATCH).try_for_each(|first| {
            let count = BATCH.min(facts.end - first);
            batch.clear();
            batch.extend_from_slice(journal.rows(first..first + count));
            for (fact, row) in (first..).zip(batch.chunks_exact_mut(width)) {
                row[width - 1] = Word::small(fact as i64);
            }
            self.state.tables[atom.table.index()].replace_list(&mut batch);
            plans.run(
                &invocation,
                Driver { rows: &ids[..count], stamps: &[] },
                &mut self.state,
                |_: &mut State, heads| {
                    for (at, tags) in heads.tags.chunks_exact(tags.len()).enumerate() {
                        take(&heads.words[at * arity..][..arity], tags);
                    }
                },
            )
        });
        self.state.tables[atom.table.index()] = arrivals;
        outcome?;
        Ok(match view.best {
            Some((keys, is_greatest)) => {
                unbeaten(&witnesses, &heads_and_starts, keys, is_greatest, &self.state.interner)
            }
            None => witnesses,
        })
    }
}

/// The witnesses for which no other has the same keys and start, a better value, and at least as long a life.
fn unbeaten(
    witnesses: &[Witness],
    heads: &RowSet,
    keys: usize,
    is_greatest: bool,
    interner: &Interner,
) -> Vec<Witness> {
    let order =
        |one: Word, other: Word| if is_greatest { interner.order(one, other) } else { interner.order(other, one) };
    let value = |id: RowId| heads.row(id)[keys];
    let mut ids: Vec<RowId> = (0..witnesses.len() as RowId).filter(|&id| value(id) != Word::NULL).collect();
    ids.sort_by_key(|&id| std::cmp::Reverse(witnesses[id as usize].through));
    let columns: Vec<u32> = (0..keys as u32).chain([heads.arity() as u32 - 1]).collect();
    let (mut groups, mut best, mut kept) = (RowSet::new(columns.len()), Vec::new(), Vec::new());
    for equally_long in
        ids.chunk_by(|&one, &other| witnesses[one as usize].through == witnesses[other as usize].through)
    {
        for &id in equally_long {
            match best.get_mut(groups.insert_part(heads.row(id), &columns) as usize) {
                Some(known) if order(value(id), *known).is_gt() => *known = value(id),
                Some(_) => {}
                None => best.push(value(id)),
            }
        }
        for &id in equally_long {
            if order(value(id), best[groups.insert_part(heads.row(id), &columns) as usize]).is_eq() {
                kept.push(witnesses[id as usize]);
            }
        }
    }
    kept
}
