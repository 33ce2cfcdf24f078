//! Join steps that extend a binding with each matching row of an atom, each int of an interval, or each result of a
//! generator.
//!
//! They fill a new batch, and take it through the rest of the plan whenever it is full.

use super::batch::{Batch, Columns, Group};
use super::code::{Binding, Code, Register};
use super::join::{Join, Outcome};
use super::plan::{Access, Probe, Stage, Step, Sum};
use crate::ir::Generator;
use crate::store::{Key, RowId, ordinal_of_float};

/// What a step works on. It is the first of `stages`.
#[derive(Clone, Copy)]
struct Task<'a> {
    stages: &'a [Stage],
    parent: &'a Columns,
    /// The atom whose rows are taken, and another that must be there too.
    probe: Option<&'a Probe>,
    other: Option<&'a Access>,
}

/// What a sum comes to.
enum Estimate {
    /// Moved outwards by more than it can have been rounded.
    Number(f64),
    NoNumber,
    MayOverflow,
}

impl Join<'_> {
    pub fn extend(&mut self, stages: &[Stage], parent: &Columns, next: &mut Batch) -> Outcome {
        let task = |probe, other| Task { stages, parent, probe, other };
        let [mut groups, mut rivals] = std::mem::take(&mut next.groups);
        match &stages[0].step {
            Step::Probe(probe) => {
                self.find_groups(probe, parent, &mut next.keys, &mut groups);
                self.walk(task(Some(probe), None), probe, &groups, next)?;
            }
            Step::Shorter(pair) => {
                self.find_groups(&pair[0].0, parent, &mut next.keys, &mut groups);
                self.find_groups(&pair[1].0, parent, &mut next.keys, &mut rivals);
                // As in a worst-case optimal join, each binding walks the smaller of its two groups.
                for (group, rival) in groups.iter_mut().zip(&mut rivals) {
                    (group.1, rival.1) = if rival.1 < group.1 { (0, rival.1) } else { (group.1, 0) };
                }
                for ((probe, other), groups) in pair.iter().zip([&groups, &rivals]) {
                    self.walk(task(Some(probe), Some(other)), probe, groups, next)?;
                }
            }
            Step::Range { probe, lower, upper } => self.range(task(Some(probe), None), probe, lower, upper, next)?,
            Step::Within(each, low, high) => self.count(task(None, None), *each, low, high, next)?,
            Step::Member(each, generator, arguments) => {
                self.list(task(None, None), *each, *generator, arguments, next)?
            }
            _ => unreachable!("the other steps are tests"),
        }
        next.groups = [groups, rivals];
        Ok(())
    }

    /// Finds the group of each binding, and fetches its first row.
    fn find_groups(&self, probe: &Probe, parent: &Columns, keys: &mut Vec<Key>, groups: &mut Vec<Group>) {
        let (table, registers) = (&self.tables[probe.access.table.index()], &probe.access.key);
        let has_key = |at: usize, id: RowId, columns: &[u32]| {
            parent.binding(at).spells(registers, columns.iter().map(|&column| table.row(id)[column as usize]))
        };
        parent.keys(registers, keys);
        groups.resize(keys.len(), (0, 0));
        let numbered = groups.iter_mut().zip(&*keys).enumerate();
        if probe.is_packed {
            let index = &table.packed[probe.index];
            for &key in &*keys {
                index.prefetch(key);
            }
            for (at, (group, &key)) in numbered {
                *group = index.group(key, |id| has_key(at, id, &index.columns));
            }
        } else {
            let index = &table.hashed[probe.index];
            for &key in &*keys {
                index.prefetch(key);
            }
            for (at, (group, &key)) in numbered {
                let (first, count) = index.group(key, |id| has_key(at, id, &index.columns));
                table.prefetch(first);
                *group = (first as usize, count);
            }
        }
    }

    fn walk(&mut self, task: Task<'_>, probe: &Probe, groups: &[Group], next: &mut Batch) -> Outcome {
        let table = &self.tables[probe.access.table.index()];
        let mut count = 0;
        if probe.is_packed {
            // The rows of a fixed table are in every version that matters: a head that is found twice does no harm.
            for (at, &(start, rows)) in groups.iter().enumerate() {
                for place in start..start + rows as usize {
                    self.add(task, at, place, true, &mut count, next)?;
                }
                self.probes.tried += rows as usize;
            }
        } else {
            let (index, versions) = (&table.hashed[probe.index], self.pass.versions(probe.access.side));
            for (at, &(first, rows)) in groups.iter().enumerate() {
                let (mut id, stamp) = (first as RowId, self.stamp(task.parent, at));
                for _ in 0..rows {
                    let is_visible = table.versions_at(id, stamp) & versions == versions;
                    self.add(task, at, id as usize, is_visible, &mut count, next)?;
                    id = index.next(id);
                }
                self.probes.tried += rows as usize;
            }
        }
        self.flush(task, count, next)
    }

    fn range(&mut self, task: Task<'_>, probe: &Probe, lower: &[Sum], upper: &[Sum], next: &mut Batch) -> Outcome {
        let (table, versions) = (&self.tables[probe.access.table.index()], self.pass.versions(probe.access.side));
        let mut count = 0;
        for at in 0..task.parent.len {
            let (binding, stamp) = (task.parent.binding(at), self.stamp(task.parent, at));
            let [low, high] = self.ordinals(lower, upper, binding);
            let key = Key::of(probe.access.key.iter().map(|&register| binding.get(register)));
            for id in table.ordered[probe.index].range(key, low, high) {
                let is_visible = table.versions_at(id, stamp) & versions == versions;
                self.probes.tried += 1;
                self.add(task, at, id as usize, is_visible, &mut count, next)?;
            }
        }
        self.flush(task, count, next)
    }

    /// The part of an ordered index in which the rows between some bounds lie.
    fn ordinals(&mut self, lower: &[Sum], upper: &[Sum], binding: Binding<'_>) -> [u64; 2] {
        let (mut low, mut high, mut are_numbers) = (f64::NEG_INFINITY, f64::INFINITY, true);
        for (sums, outwards) in [(lower, -1.0), (upper, 1.0)] {
            for sum in sums {
                match self.estimate(sum, outwards, binding) {
                    Estimate::Number(bound) if outwards < 0.0 => low = low.max(bound),
                    Estimate::Number(bound) => high = high.min(bound),
                    Estimate::NoNumber => are_numbers = false,
                    // With any row that is an error, even with one that has no number.
                    Estimate::MayOverflow => return [0, u64::MAX],
                }
            }
        }
        // A bound that is no number can be met only by values that are none either, and those come last.
        if are_numbers { [low, high].map(ordinal_of_float) } else { [u64::MAX; 2] }
    }

    fn estimate(&mut self, sum: &Sum, outwards: f64, binding: Binding<'_>) -> Estimate {
        let (mut total, mut size, mut are_numbers) = (0.0, 0.0, true);
        for term in sum {
            let Ok(word) = self.evaluate(&term.value, binding) else { return Estimate::MayOverflow };
            let number = word.and_then(|word| self.interner.value(word).as_number());
            are_numbers &= number.is_some();
            let number = number.unwrap_or(0.0);
            total += if term.is_subtracted { -number } else { number };
            size += number.abs();
        }
        let estimate = total + outwards * size * f64::EPSILON * 4.0 * sum.len() as f64;
        if !estimate.is_finite() || (sum.len() > 1 && total.abs() >= i64::MAX as f64) {
            Estimate::MayOverflow
        } else if are_numbers {
            Estimate::Number(estimate)
        } else {
            Estimate::NoNumber
        }
    }

    fn count(&mut self, task: Task<'_>, each: Register, low: &Code, high: &Code, next: &mut Batch) -> Outcome {
        let mut count = 0;
        for at in 0..task.parent.len {
            match self.interval(low, high, task.parent.binding(at)) {
                Ok(Some((low, high))) => {
                    for int in low..=high {
                        next.columns.set(each, count, self.interner.int(int));
                        self.add(task, at, 0, true, &mut count, next)?;
                    }
                }
                Ok(None) => {}
                Err(fault) => self.after_fault(fault, task.stages, task.parent.binding(at))?,
            }
        }
        self.flush(task, count, next)
    }

    fn list(
        &mut self,
        task: Task<'_>,
        each: Register,
        generator: Generator,
        arguments: &[Code],
        next: &mut Batch,
    ) -> Outcome {
        let mut count = 0;
        for at in 0..task.parent.len {
            match self.generate(generator, arguments, task.parent.binding(at)) {
                Ok(words) => {
                    for word in words {
                        next.columns.set(each, count, word);
                        self.add(task, at, 0, true, &mut count, next)?;
                    }
                }
                Err(fault) => self.after_fault(fault, task.stages, task.parent.binding(at))?,
            }
        }
        self.flush(task, count, next)
    }

    /// Extends the binding `at` by the row at `place`, if that `counts`.
    #[inline(always)]
    fn add(
        &mut self,
        task: Task<'_>,
        at: usize,
        place: usize,
        counts: bool,
        count: &mut usize,
        next: &mut Batch,
    ) -> Outcome {
        (next.parents[*count], next.places[*count]) = (at as u32, place);
        *count += usize::from(counts);
        if *count == next.columns.capacity { self.flush(task, std::mem::take(count), next) } else { Ok(()) }
    }

    #[inline(never)]
    fn flush(&mut self, task: Task<'_>, count: usize, next: &mut Batch) -> Outcome {
        if count == 0 {
            return Ok(());
        }
        let stage = &task.stages[0];
        next.inherit(task.parent, self.plan.carried(stage), count);
        if let Some(Probe { access, index, is_packed }) = task.probe {
            let table = &self.tables[access.table.index()];
            let (words, width) =
                if *is_packed { table.packed[*index].rows() } else { (table.rows.words(), table.rows.arity()) };
            self.load(access, words, width, stage, next);
            self.probes.matched += count;
        }
        if let Some(other) = task.other {
            self.look_up(other, true, stage, next);
        }
        self.spend(count)?;
        self.go_on(&task.stages[1..], next)
    }
}
