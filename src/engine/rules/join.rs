//! Carries out a plan, on a batch of bindings at a time.
//!
//! Each step is one short loop over the batch. So the plan is not interpreted again for each row, and the lookups of
//! a step wait for memory together, not one after the other. The steps here keep or drop each binding; those in
//! `extend` can make several of one.

use super::batch::{Batch, Columns};
use super::code::{Binding, Code, Register, compare};
use super::plan::{Access, Pattern, Plan, Stage, Step};
use crate::budget::Budget;
use crate::engine::Cause;
use crate::ir::Timebase;
use crate::store::{Interner, RowId, Table, Word};
use crate::value::{Fault, Value};

/// How many heads are collected before they go to their table.
const ENOUGH: usize = 1024;

/// The heads that a join has found, waiting to be handed to their table in one go.
#[derive(Clone, Default)]
pub struct Heads {
    pub words: Vec<Word>,
    /// For a ranked table: for each head, the highest rank among its premises.
    pub ranks: Vec<u64>,
    count: usize,
}

impl Heads {
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.ranks.clear();
        self.count = 0;
    }
}

/// The versions that a row must be in, by [`super::plan::Side`].
pub type Versions = [u8; 4];

pub struct Join<'a> {
    pub plan: &'a Plan,
    pub tables: &'a [Table],
    pub interner: &'a mut Interner,
    pub time: &'a Timebase,
    pub versions: Versions,
    /// Derivations are being taken back. One that overflows was never made.
    pub is_removing: bool,
    pub keeps_ranks: bool,
    pub heads: &'a mut Heads,
    /// A fault that counts only if the steps which remain can be passed.
    pub fault: Option<Fault>,
    pub work: usize,
    pub budget: &'a Budget,
}

pub type Outcome = Result<(), Cause>;

impl Join<'_> {
    /// Finds the heads for the given rows until there are enough; returns how many rows it took. It takes them `pace`
    /// at a time, which it lowers where each gives many heads, so that those stay in the cache.
    pub fn run(&mut self, rows: &[RowId], pace: &mut usize) -> Result<usize, Cause> {
        let plan = self.plan;
        Batch::with(plan, |batch| {
            let mut taken = 0;
            while taken < rows.len() && self.heads.len() < ENOUGH {
                let (ids, before) = (&rows[taken..rows.len().min(taken + *pace)], self.heads.len());
                batch.columns.len = ids.len();
                plan.rank.into_iter().for_each(|rank| batch.columns.column_mut(rank).fill(Word::small(0)));
                batch.places.iter_mut().zip(ids).for_each(|(place, &id)| *place = id as usize);
                self.go_on(&plan.stages, batch)?;
                self.spend(ids.len())?;
                taken += ids.len();
                *pace = match self.heads.len() - before {
                    made if made > 4 * ENOUGH => (ids.len() * 2 * ENOUGH / made).max(1),
                    _ => (2 * ids.len()).clamp(*pace, plan.room),
                };
            }
            Ok(taken)
        })
    }

    #[inline]
    pub fn spend(&mut self, rows: usize) -> Outcome {
        self.work += rows;
        if self.work > 4096 {
            self.work = 0;
            let heads = size_of_val(&self.heads.words[..]) + size_of_val(&self.heads.ranks[..]);
            self.budget.check_room_for(2 * heads + self.interner.bytes())?;
        }
        Ok(())
    }

    pub fn go_on(&mut self, mut stages: &[Stage], batch: &mut Batch) -> Outcome {
        let plan = self.plan;
        while batch.columns.len > 0 {
            let [stage, rest @ ..] = stages else { return self.fault.map_or(Ok(()), |fault| Err(Cause::Fault(fault))) };
            for &constant in &stage.constants {
                batch.columns.column_mut(constant).fill(plan.registers[constant as usize]);
            }
            match &stage.step {
                Step::Given(access) => {
                    let rows = &self.tables[access.table.index()].rows;
                    self.load(access, rows.words(), rows.arity(), stage, batch);
                }
                Step::Present(access) => self.look_up(access, true, stage, batch),
                Step::Absent(access) => self.look_up(access, false, stage, batch),
                &Step::Filter(left, comparison, right) => {
                    let (pairs, mut count) = (batch.columns.column(left).iter().zip(batch.columns.column(right)), 0);
                    for (at, (&left, &right)) in pairs.enumerate() {
                        batch.kept[count] = at as u32;
                        count += usize::from(compare(comparison, left, right, self.interner));
                    }
                    batch.compact(plan.live_after(stage), count);
                }
                Step::Assign(register, code) => self.test(stages, batch, |join, columns, at| {
                    Ok(join.evaluate(code, columns.binding(at))?.map(|word| columns.set(*register, at, word)).is_some())
                })?,
                Step::Match(code, pattern) => self.test(stages, batch, |join, columns, at| {
                    let value = join.evaluate(code, columns.binding(at))?;
                    let value = value.map(|word| join.interner.value(word).into_owned());
                    Ok(value.is_some_and(|value| join.matches(pattern, &value, columns, at)))
                })?,
                Step::IsWithin(each, low, high) => self.test(stages, batch, |join, columns, at| {
                    let int = join.interner.value(columns.binding(at).get(*each)).as_int();
                    let interval = join.interval(low, high, columns.binding(at))?;
                    Ok(interval.zip(int).is_some_and(|((low, high), int)| low <= int && int <= high))
                })?,
                Step::Head(registers) if self.fault.is_none() => self.take_heads(registers, &batch.columns),
                Step::Head(_) => {}
                Step::Probe(_) | Step::Shorter(_) | Step::Range { .. } | Step::Within(..) => {
                    // Each atom of the rule takes a level of recursion.
                    return super::super::with_stack(|| {
                        Batch::with(plan, |next| self.extend(stages, &batch.columns, next))
                    });
                }
            }
            stages = rest;
        }
        Ok(())
    }

    /// Binds an atom's variables to the rows at the batch's places in `words`, and drops the rows that do not fit.
    pub fn load(&self, access: &Access, words: &[Word], width: usize, stage: &Stage, batch: &mut Batch) {
        let Batch { columns, places, kept, .. } = batch;
        for &(column, register) in &access.binds {
            let targets = columns.column_mut(register).iter_mut();
            targets.zip(&*places).for_each(|(word, place)| *word = words[place * width + column as usize]);
        }
        if let Some(rank) = self.plan.rank.filter(|_| access.is_ranked) {
            let table = &self.tables[access.table.index()];
            columns.column_mut(rank).iter_mut().zip(&*places).for_each(|(rank, &id)| raise(rank, table, id as RowId));
        }
        if !access.checks.is_empty() {
            let mut count = 0;
            for (at, place) in places[..columns.len].iter().enumerate() {
                let (row, binding) = (&words[place * width..], columns.binding(at));
                kept[count] = at as u32;
                count +=
                    usize::from(access.checks.iter().all(|&(column, own)| binding.get(own) == row[column as usize]));
            }
            batch.compact(self.plan.live_within(stage), count);
        }
    }

    /// Keeps the bindings for which an atom without open variables is there, or is not.
    pub fn look_up(&self, access: &Access, is_present: bool, stage: &Stage, batch: &mut Batch) {
        let (table, versions) = (&self.tables[access.table.index()], self.versions[access.side as usize]);
        let mut keys = std::mem::take(&mut batch.keys);
        batch.columns.keys(&access.key, &mut keys);
        keys.iter().for_each(|&key| table.rows.prefetch_slot(key));
        let rank = self.plan.rank.filter(|_| access.is_ranked);
        batch.retain(self.plan.live_after(stage), |columns, at| {
            let is_match = |id| columns.binding(at).spells(&access.key, table.row(id).iter().copied());
            match table.rows.find_by(keys[at], is_match) {
                None => !is_present,
                Some(id) if !is_present => !table.is_in_any(id, versions),
                Some(id) => {
                    rank.into_iter().for_each(|rank| raise(&mut columns.column_mut(rank)[at], table, id));
                    table.is_in_all(id, versions)
                }
            }
        });
        batch.keys = keys;
    }

    /// Makes the first of `stages`, which is a test that can meet a fault.
    #[inline(always)]
    fn test(
        &mut self,
        stages: &[Stage],
        batch: &mut Batch,
        mut passes: impl FnMut(&mut Self, &mut Columns, usize) -> Result<bool, Fault>,
    ) -> Outcome {
        let (plan, mut outcome) = (self.plan, Ok(()));
        batch.retain(plan.live_after(&stages[0]), |columns, at| {
            passes(self, columns, at).unwrap_or_else(|fault| {
                if outcome.is_ok() {
                    outcome = self.after_fault(fault, stages, columns.binding(at));
                }
                false
            })
        });
        outcome
    }

    fn take_heads(&mut self, registers: &[Register], columns: &Columns) {
        let (start, arity) = (self.heads.words.len(), registers.len());
        self.heads.words.resize(start + columns.len * arity, Word::NULL);
        for (place, &register) in registers.iter().enumerate() {
            let heads = &mut self.heads.words[start + place..];
            columns.column(register).iter().enumerate().for_each(|(at, &word)| heads[at * arity] = word);
        }
        self.heads.count += columns.len;
        if self.keeps_ranks {
            let ranks = self.plan.rank.map_or(&[][..], |rank| columns.column(rank));
            self.heads.ranks.extend(ranks.iter().map(|rank| rank.bits()));
            self.heads.ranks.resize(self.heads.count, 0);
        }
    }

    #[inline(always)]
    pub fn evaluate(&mut self, code: &Code, binding: Binding<'_>) -> Result<Option<Word>, Fault> {
        code.evaluate(binding, self.interner, self.time)
    }

    pub fn interval(&mut self, low: &Code, high: &Code, binding: Binding<'_>) -> Result<Option<(i64, i64)>, Fault> {
        let bounds = self.evaluate(low, binding)?.zip(self.evaluate(high, binding)?);
        Ok(bounds.and_then(|(low, high)| self.interner.value(low).as_int().zip(self.interner.value(high).as_int())))
    }

    fn matches(&mut self, pattern: &Pattern, value: &Value, columns: &mut Columns, at: usize) -> bool {
        match (pattern, value) {
            (Pattern::Bind(register), _) => {
                columns.set(*register, at, self.interner.word(value));
                true
            }
            (Pattern::Same(register), _) => *self.interner.value(columns.binding(at).get(*register)) == *value,
            (Pattern::Compound(name, parts), Value::Compound(compound)) => {
                let arguments = compound.arguments();
                **name == *compound.name()
                    && parts.len() == arguments.len()
                    && parts.iter().zip(arguments).all(|(part, value)| self.matches(part, value, columns, at))
            }
            _ => false,
        }
    }

    /// A fault in the first of `stages` stops the run only if every test that can be made without the result passes.
    #[cold]
    pub fn after_fault(&mut self, fault: Fault, stages: &[Stage], binding: Binding<'_>) -> Outcome {
        if self.is_removing {
            return Ok(());
        }
        let mut unknown = stages[0].step.registers().writes;
        let mut remaining = Vec::new();
        for stage in &stages[1..] {
            let uses = stage.step.registers();
            if uses.reads.iter().chain(&uses.late_reads).any(|register| unknown.contains(register)) {
                unknown.extend(uses.writes)
            } else {
                remaining.push(stage.clone())
            }
        }
        let (plan, earlier) = (self.plan, self.fault.replace(fault));
        let outcome = Batch::with(plan, |alone| {
            alone.columns.len = 1;
            (0..plan.registers.len() as Register).for_each(|own| alone.columns.set(own, 0, binding.get(own)));
            self.go_on(&remaining, alone)
        });
        self.fault = earlier;
        outcome
    }
}

/// Takes a row into the rank of a derivation.
#[inline(always)]
fn raise(rank: &mut Word, table: &Table, id: RowId) {
    *rank = Word::small(rank.bits().max(table.rank(id)) as i64);
}
