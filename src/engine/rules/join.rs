//! Carries out a plan, on a batch of bindings at a time.
//!
//! Each step is one short loop over the batch. So the plan is not interpreted again for each row, and the lookups of
//! a step wait for memory together, not one after the other. The steps here keep or drop each binding; those in
//! `extend` can make several of one.

use super::batch::{Batch, Columns};
use super::code::{Binding, Code, Register, compare, values};
use super::plan::{Access, Pattern, Plan, Stage, Step};
use super::{Driver, ENOUGH_HEADS, Heads, Pass, Probes};
use crate::budget::Budget;
use crate::engine::{Cause, with_stack};
use crate::ir::{Generator, Timebase};
use crate::store::{Interner, RowId, Stamp, Table, Word};
use crate::value::{Comparison, Fault, Value};

pub struct Join<'a> {
    pub plan: &'a Plan,
    pub tables: &'a [Table],
    pub interner: &'a mut Interner,
    pub time: &'a Timebase,
    pub pass: Pass,
    pub heads: &'a mut Heads,
    /// A fault that counts only if the steps which remain can be passed.
    pub fault: Option<Fault>,
    /// How many bindings it has made since it checked the limits.
    pub unchecked_work: usize,
    pub probes: &'a mut Probes,
    pub budget: &'a Budget,
}

pub type Outcome = Result<(), Cause>;

impl Join<'_> {
    /// Takes rows off the driver until there are `enough` heads. It takes them `batch_size` at a time, which it lowers
    /// where each gives many heads, so that those stay in the cache.
    #[inline]
    pub fn run(&mut self, driver: &mut Driver<'_>, batch_size: &mut usize, enough: usize) -> Outcome {
        let plan = self.plan;
        Batch::with(plan, |batch| {
            while !driver.rows.is_empty() && self.heads.len() < enough {
                let (count, before) = (driver.rows.len().min(*batch_size), self.heads.len());
                self.start(driver, count, batch);
                self.go_on(&plan.stages, batch)?;
                self.spend(count)?;
                driver.skip(count);
                let made = self.heads.len() - before;
                *batch_size = if made > 4 * ENOUGH_HEADS {
                    (count * 2 * ENOUGH_HEADS / made).max(1)
                } else {
                    (2 * count).clamp(*batch_size, plan.capacity)
                };
            }
            Ok(())
        })
    }

    /// Starts a binding for each of the driver's next rows. One that leaves needs none, unless it has been a premise.
    #[inline]
    fn start(&self, driver: &Driver<'_>, count: usize, batch: &mut Batch) {
        let Batch { columns, places, kept, .. } = batch;
        columns.len = count;
        match &self.plan.stages[0].step {
            Step::Given(Access { table, premise: Some(_), .. }) if self.pass.removes() => {
                columns.len = 0;
                for (at, &id) in driver.rows[..count].iter().enumerate() {
                    if self.tables[table.index()].was_premise(id) {
                        (places[columns.len], kept[columns.len]) = (id as usize, at as u32);
                        columns.len += 1;
                    }
                }
            }
            _ => {
                for (place, &id) in places.iter_mut().zip(&driver.rows[..count]) {
                    *place = id as usize;
                }
            }
        }
        if let Some(rank) = self.plan.rank {
            columns.column_mut(rank).fill(Word::small(0));
        }
        if let Some(stamp) = self.plan.stamp {
            let has_all = columns.len == count;
            for (at, word) in columns.column_mut(stamp).iter_mut().enumerate() {
                *word = Word::small(driver.stamps[if has_all { at } else { kept[at] as usize }]);
            }
        }
    }

    #[inline]
    pub fn spend(&mut self, bindings: usize) -> Outcome {
        self.unchecked_work += bindings;
        if self.unchecked_work > 4096 {
            self.unchecked_work = 0;
            self.budget.check_room_for(2 * self.heads.bytes() + self.interner.bytes())?;
        }
        Ok(())
    }

    /// The stamp as of which a binding sees the tables.
    #[inline(always)]
    pub fn stamp(&self, columns: &Columns, at: usize) -> Stamp {
        self.plan.stamp.map_or(self.time.now, |stamp| columns.get(stamp, at).tick())
    }

    /// Takes a batch through the rest of the plan.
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
                    let sides = [batch.columns.column(left), batch.columns.column(right)];
                    let count = list_passing(sides, comparison, self.interner, &mut batch.kept);
                    batch.compact(plan.live_after(stage), count);
                }
                Step::Sieve(left, comparison, right) if batch.add_up(left, 0) && batch.add_up(right, 1) => {
                    let sides = batch.sums.each_ref().map(|sums| &sums[..batch.columns.len]);
                    let count = list_passing(sides, *comparison, self.interner, &mut batch.kept);
                    batch.compact(plan.live_after(stage), count);
                }
                Step::Sieve(left, comparison, right) => batch.retain(plan.live_after(stage), |columns, at| {
                    match (self.evaluate(left, columns.binding(at)), self.evaluate(right, columns.binding(at))) {
                        (Ok(Some(left)), Ok(Some(right))) => compare(*comparison, left, right, self.interner),
                        (left, right) => left.is_err() || right.is_err(),
                    }
                }),
                Step::Assign(register, code) if batch.add_up(code, 0) => {
                    let column = batch.columns.column_mut(*register);
                    column.copy_from_slice(&batch.sums[0][..column.len()]);
                }
                Step::Assign(register, code) => self.test(stages, batch, |join, columns, at| {
                    let Some(word) = join.evaluate(code, columns.binding(at))? else { return Ok(false) };
                    columns.set(*register, at, word);
                    Ok(true)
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
                Step::IsMember(each, generator, arguments) => self.test(stages, batch, |join, columns, at| {
                    Ok(join.generate(*generator, arguments, columns.binding(at))?.contains(&columns.get(*each, at)))
                })?,
                Step::Head { head, tags } if self.fault.is_none() => {
                    self.heads.push_all(plan, head, tags, &batch.columns)
                }
                Step::Head { .. } => {}
                Step::Probe(_) | Step::Shorter(_) | Step::Range { .. } | Step::Within(..) | Step::Member(..) => {
                    // Each atom of the rule takes a level of recursion.
                    return with_stack(|| Batch::with(plan, |next| self.extend(stages, &batch.columns, next)));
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
            for (word, place) in columns.column_mut(register).iter_mut().zip(&*places) {
                *word = words[place * width + column as usize];
            }
        }
        if let Some(premise) = access.premise {
            for (word, &id) in columns.column_mut(premise).iter_mut().zip(&*places) {
                *word = Word::small(id as i64);
            }
        }
        if let Some(rank) = self.plan.rank.filter(|_| access.is_ranked) {
            let table = &self.tables[access.table.index()];
            for (rank, &id) in columns.column_mut(rank).iter_mut().zip(&*places) {
                raise(rank, table, id as RowId);
            }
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
        let (table, versions) = (&self.tables[access.table.index()], self.pass.versions(access.side));
        let mut keys = std::mem::take(&mut batch.keys);
        batch.columns.keys(&access.key, &mut keys);
        for &key in &keys {
            table.rows.prefetch_slot(key);
        }
        let rank = self.plan.rank.filter(|_| access.is_ranked);
        batch.retain(self.plan.live_after(stage), |columns, at| {
            let is_match = |id| columns.binding(at).spells(&access.key, table.row(id).iter().copied());
            let Some(id) = table.rows.find_by(keys[at], is_match) else { return !is_present };
            if let Some(rank) = rank {
                raise(&mut columns.column_mut(rank)[at], table, id);
            }
            if let Some(premise) = access.premise {
                columns.set(premise, at, Word::small(id.into()));
            }
            // An atom must be present, or absent, in each of the versions.
            table.versions_at(id, self.stamp(columns, at)) & versions == if is_present { versions } else { 0 }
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

    #[inline(always)]
    pub fn evaluate(&mut self, code: &Code, binding: Binding<'_>) -> Result<Option<Word>, Fault> {
        code.evaluate(binding, self.interner, self.time)
    }

    pub fn interval(&mut self, low: &Code, high: &Code, binding: Binding<'_>) -> Result<Option<(i64, i64)>, Fault> {
        let bounds = self.evaluate(low, binding)?.zip(self.evaluate(high, binding)?);
        Ok(bounds.and_then(|(low, high)| self.interner.value(low).as_int().zip(self.interner.value(high).as_int())))
    }

    /// The results of a generator, without repeats: each must be one derivation, whether it is bound or tested.
    pub fn generate(
        &mut self,
        generator: Generator,
        arguments: &[Code],
        binding: Binding<'_>,
    ) -> Result<Vec<Word>, Fault> {
        let Some(arguments) = values(arguments, binding, self.interner, self.time)? else { return Ok(Vec::new()) };
        let mut words: Vec<Word> =
            generator.results(&arguments).iter().map(|value| self.interner.word(value)).collect();
        words.sort_unstable();
        words.dedup();
        Ok(words)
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
        // A derivation that overflows was never made, so there is none to take back.
        if self.pass.removes() {
            return Ok(());
        }
        let mut unknown = stages[0].step.registers().writes;
        let mut remaining = Vec::new();
        for stage in &stages[1..] {
            let uses = stage.step.registers();
            if uses.reads.iter().chain(&uses.late_reads).any(|register| unknown.contains(register)) {
                unknown.extend(uses.writes);
            } else if !matches!(stage.step, Step::Sieve(..)) {
                remaining.push(stage.clone());
            }
        }
        let (plan, earlier) = (self.plan, self.fault.replace(fault));
        let outcome = Batch::with(plan, |alone| {
            alone.columns.len = 1;
            for register in 0..plan.registers.len() as Register {
                alone.columns.set(register, 0, binding.get(register));
            }
            self.go_on(&remaining, alone)
        });
        self.fault = earlier;
        outcome
    }
}

/// Lists the positions at which the comparison holds, and returns their number.
#[inline]
fn list_passing([left, right]: [&[Word]; 2], comparison: Comparison, interner: &Interner, kept: &mut [u32]) -> usize {
    let mut count = 0;
    for (at, (&left, &right)) in left.iter().zip(right).enumerate() {
        kept[count] = at as u32;
        count += usize::from(compare(comparison, left, right, interner));
    }
    count
}

/// Takes a row into the rank of a derivation.
#[inline(always)]
fn raise(rank: &mut Word, table: &Table, id: RowId) {
    *rank = Word::small(rank.bits().max(table.rank(id)) as i64);
}
