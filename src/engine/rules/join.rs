//! Carries out a plan.

use super::code::{Code, Register, compare};
use super::plan::{Access, Pattern, Plan, Probe, Step, Sum};
use crate::engine::store::{AHEAD, Key, RowId, Table, ordinal_of_float};
use crate::engine::{Cause, Heap, Word};
use crate::ir::Timebase;
use crate::limits;
use crate::value::{Fault, Value};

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
    pub heap: &'a mut Heap,
    pub time: &'a Timebase,
    pub versions: Versions,
    /// Derivations are being taken back. One that overflows was never made.
    pub is_removing: bool,
    pub keeps_ranks: bool,
    pub registers: &'a mut [Word],
    pub heads: &'a mut Heads,
    /// A fault that counts only if the steps which remain can be passed.
    pub fault: Option<Fault>,
    pub work: u32,
}

/// The rows of a table that have some key.
#[derive(Clone, Copy)]
enum Group<'a> {
    /// The first one, and how many there are.
    Linked(RowId, u32),
    /// What a packed index keeps of them, and how many words that is for each.
    Packed(&'a [Word], usize),
}

impl Group<'_> {
    fn len(self) -> usize {
        match self {
            Group::Linked(_, count) => count as usize,
            Group::Packed(words, width) => words.len() / width,
        }
    }
}

/// A table with no more rows stays in the processor's caches.
const CACHED: usize = 4096;

type Outcome = Result<(), Cause>;

impl<'a> Join<'a> {
    /// Finds the heads for the given rows until there are `enough`; returns how many rows it took.
    pub fn run(&mut self, rows: &[RowId], enough: usize) -> Result<usize, Cause> {
        let plan = self.plan;
        let Some(start) = &plan.start else { return self.go_on(&plan.steps, 0).map(|()| rows.len()) };
        let table = &self.tables[start.table.index()];
        let lookup = plan.first_lookup.as_ref().map(|(at, columns)| (&plan.steps[*at], &columns[..]));
        let lookup = lookup
            .filter(|(step, _)| step.access().is_some_and(|access| self.tables[access.table.index()].len() > CACHED));
        for (taken, &id) in rows.iter().enumerate() {
            if self.heads.len() >= enough {
                return Ok(taken);
            }
            if let (Some((step, columns)), Some([soon, .., later])) =
                (lookup, rows.get(taken + AHEAD..taken + 2 * AHEAD))
            {
                self.prefetch(step, Key::of_part(table.row(*later), columns), Key::of_part(table.row(*soon), columns));
            }
            self.take_row(start, table, id, &plan.steps, 0)?;
        }
        Ok(rows.len())
    }

    /// Fetches the slot for the key `later`, and the rows for the key `soon`, whose slot has arrived by now.
    #[inline(always)]
    fn prefetch(&self, step: &Step, later: Key, soon: Key) {
        let Some(table) = step.access().map(|access| &self.tables[access.table.index()]) else { return };
        match *step {
            Step::Probe(Probe { index, is_packed: true, .. }) => {
                table.packed[index].prefetch(later);
                table.packed[index].prefetch_block(soon);
            }
            Step::Probe(Probe { index, .. }) => {
                table.hashed[index].prefetch(later);
                table.hashed[index].prefetch_first(&table.rows, soon);
            }
            _ => table.rows.prefetch_slot(later),
        }
    }

    /// Copies a row to the registers, and returns whether it fits those that are bound.
    #[inline(always)]
    fn load(&mut self, access: &Access, row: &[Word]) -> bool {
        for &(column, register) in &access.binds {
            self.registers[register as usize] = row[column as usize];
        }
        access.checks.iter().all(|&(column, register)| self.registers[register as usize] == row[column as usize])
    }

    #[inline(always)]
    fn take_row(&mut self, access: &Access, table: &Table, id: RowId, rest: &[Step], rank: u64) -> Outcome {
        if self.load(access, table.row(id)) {
            return self.go_on(rest, if access.is_ranked { rank.max(table.rank(id)) } else { rank });
        }
        Ok(())
    }

    /// The commonest steps are made here, without a call.
    #[inline(always)]
    fn go_on(&mut self, mut steps: &[Step], rank: u64) -> Outcome {
        while let [Step::Filter(left, comparison, right), rest @ ..] = steps {
            if !compare(*comparison, self.registers[*left as usize], self.registers[*right as usize], self.heap) {
                return Ok(());
            }
            steps = rest;
        }
        match (steps, self.fault) {
            ([step, rest @ ..], _) => self.step(step, rest, rank),
            ([], Some(fault)) => Err(Cause::Fault(fault)),
            ([], None) => {
                for &register in &self.plan.head {
                    self.heads.words.push(self.registers[register as usize]);
                }
                self.heads.count += 1;
                if self.keeps_ranks {
                    self.heads.ranks.push(rank);
                }
                Ok(())
            }
        }
    }

    #[inline]
    fn spend(&mut self, rows: u32) -> Outcome {
        self.work = self.work.saturating_add(rows);
        if self.work > 4096 {
            self.work = 0;
            limits::check_room_for(size_of_val(&self.heads.words[..]) + size_of_val(&self.heads.ranks[..]))?;
        }
        Ok(())
    }

    fn step(&mut self, step: &Step, rest: &[Step], rank: u64) -> Outcome {
        match step {
            Step::Probe(probe) => self.walk(probe, self.group(probe), None, rest, rank),
            Step::Present(access) => self.present(access, rank).map_or(Ok(()), |rank| self.go_on(rest, rank)),
            Step::Absent(access) => {
                let table = &self.tables[access.table.index()];
                let found = table.rows.find_scattered(self.registers, &access.key);
                if found.is_some_and(|id| table.is_in_any(id, self.versions[access.side as usize])) {
                    Ok(())
                } else {
                    self.go_on(rest, rank)
                }
            }
            Step::Shorter(pair) => self.intersect(pair, rest, rank),
            Step::Range { probe, lower, upper } => self.range(probe, lower, upper, rest, rank),
            Step::Within(each, low, high) => match self.interval(low, high) {
                Ok(Some((low, high))) => (low..=high).try_for_each(|int| {
                    self.registers[*each as usize] = self.heap.int(int);
                    self.spend(1).and_then(|()| self.go_on(rest, rank))
                }),
                Ok(None) => Ok(()),
                Err(fault) => self.after_fault(fault, step, rest),
            },
            _ => match self.passes(step) {
                Ok(true) => self.go_on(rest, rank),
                Ok(false) => Ok(()),
                Err(fault) => self.after_fault(fault, step, rest),
            },
        }
    }

    #[inline]
    fn evaluate(&mut self, code: &Code) -> Result<Option<Word>, Fault> {
        code.evaluate(self.registers, self.heap, self.time)
    }

    #[inline(never)]
    fn passes(&mut self, step: &Step) -> Result<bool, Fault> {
        Ok(match step {
            Step::Compare(left, comparison, right) => {
                let sides = self.evaluate(left)?.zip(self.evaluate(right)?);
                sides.is_some_and(|(left, right)| compare(*comparison, left, right, self.heap))
            }
            Step::Assign(register, code) => {
                self.evaluate(code)?.map(|word| self.registers[*register as usize] = word).is_some()
            }
            Step::Match(code, pattern) => {
                let value = self.evaluate(code)?.map(|word| self.heap.value(word).into_owned());
                value.is_some_and(|value| self.matches(pattern, &value))
            }
            Step::IsWithin(each, low, high) => {
                let int = self.heap.value(self.registers[*each as usize]).as_int();
                self.interval(low, high)?.zip(int).is_some_and(|((low, high), int)| low <= int && int <= high)
            }
            _ => unreachable!("the other steps are not tests"),
        })
    }

    fn interval(&mut self, low: &Code, high: &Code) -> Result<Option<(i64, i64)>, Fault> {
        let bounds = self.evaluate(low)?.zip(self.evaluate(high)?);
        Ok(bounds.and_then(|(low, high)| self.heap.value(low).as_int().zip(self.heap.value(high).as_int())))
    }

    fn matches(&mut self, pattern: &Pattern, value: &Value) -> bool {
        match (pattern, value) {
            (Pattern::Bind(register), _) => {
                self.registers[*register as usize] = self.heap.word(value);
                true
            }
            (Pattern::Same(register), _) => *self.heap.value(self.registers[*register as usize]) == *value,
            (Pattern::Compound(name, parts), Value::Compound(compound)) => {
                let arguments = compound.arguments();
                **name == *compound.name()
                    && parts.len() == arguments.len()
                    && parts.iter().zip(arguments).all(|(part, value)| self.matches(part, value))
            }
            _ => false,
        }
    }

    /// A fault stops the run only if every test that can be made without the result passes.
    #[cold]
    fn after_fault(&mut self, fault: Fault, step: &Step, rest: &[Step]) -> Outcome {
        if self.is_removing {
            return Ok(());
        }
        let [_, mut unknown] = step.registers();
        let mut remaining = Vec::new();
        for step in rest {
            let [reads, writes] = step.registers();
            if reads.iter().any(|register: &Register| unknown.contains(register)) {
                unknown.extend(writes)
            } else {
                remaining.push(step.clone())
            }
        }
        let earlier = self.fault.replace(fault);
        let outcome = self.go_on(&remaining, 0);
        self.fault = earlier;
        outcome
    }

    /// The rank of the derivation if the row is there.
    #[inline]
    fn present(&self, access: &Access, rank: u64) -> Option<u64> {
        let table = &self.tables[access.table.index()];
        let id = table
            .rows
            .find_scattered(self.registers, &access.key)
            .filter(|&id| table.is_in_all(id, self.versions[access.side as usize]))?;
        Some(if access.is_ranked { rank.max(table.rank(id)) } else { rank })
    }

    #[inline(always)]
    fn group(&self, Probe { access, index, is_packed }: &Probe) -> Group<'a> {
        let table = &self.tables[access.table.index()];
        if !is_packed {
            let (first, count) = table.hashed[*index].group(&table.rows, self.registers, &access.key);
            return Group::Linked(first, count);
        }
        let index = &table.packed[*index];
        let has_key = |id| table.rows.agrees(id, &index.columns, self.registers, &access.key);
        Group::Packed(index.group(Key::of_part(self.registers, &access.key), has_key), index.others.len())
    }

    /// Goes on with each row of a group for which the `other` atom is there too.
    #[inline(always)]
    fn walk(&mut self, probe: &Probe, group: Group<'a>, other: Option<&Access>, rest: &[Step], rank: u64) -> Outcome {
        let (access, table) = (&probe.access, &self.tables[probe.access.table.index()]);
        let go_on = |join: &mut Self, rank: u64| match other.map_or(Some(rank), |other| join.present(other, rank)) {
            Some(rank) => join.go_on(rest, rank),
            None => Ok(()),
        };
        match group {
            // The rows of a fixed table are in every version that matters: a head that is found twice does no harm.
            Group::Packed(words, width) => {
                self.spend(words.len() as u32)?;
                if rest.is_empty() && other.is_none() && words.len() > 4 * width && self.can_copy(access) {
                    self.copy_heads(access, words, width);
                    return Ok(());
                }
                let mut words = words;
                while let Some((row, later)) = words.split_at_checked(width) {
                    words = later;
                    if self.load(access, row) {
                        go_on(self, rank)?;
                    }
                }
            }
            Group::Linked(mut id, count) => {
                self.spend(count)?;
                let (index, versions) = (&table.hashed[probe.index], self.versions[access.side as usize]);
                for remaining in (0..count).rev() {
                    let current = id;
                    if remaining > 0 {
                        id = index.next(current);
                    }
                    if table.is_in_all(current, versions) && self.load(access, table.row(current)) {
                        go_on(self, if access.is_ranked { rank.max(table.rank(current)) } else { rank })?;
                    }
                }
            }
        }
        Ok(())
    }

    fn can_copy(&self, access: &Access) -> bool {
        access.checks.is_empty() && self.fault.is_none() && !self.keeps_ranks && !self.plan.head.is_empty()
    }

    /// Makes a head of each row, column by column.
    fn copy_heads(&mut self, access: &Access, words: &[Word], width: usize) {
        let (count, arity, start) = (words.len() / width, self.plan.head.len(), self.heads.words.len());
        self.heads.words.resize(start + count * arity, Word::NULL);
        self.heads.count += count;
        for (place, register) in self.plan.head.iter().enumerate() {
            let heads = &mut self.heads.words[start..];
            match access.binds.iter().find(|(_, bound)| bound == register) {
                Some(&(column, _)) => {
                    (0..count).for_each(|row| heads[row * arity + place] = words[row * width + column as usize])
                }
                None => (0..count).for_each(|row| heads[row * arity + place] = self.registers[*register as usize]),
            }
        }
    }

    #[inline(never)]
    fn intersect(&mut self, pair: &[(Probe, Access); 2], rest: &[Step], rank: u64) -> Outcome {
        let groups = [self.group(&pair[0].0), self.group(&pair[1].0)];
        let shorter = usize::from(groups[1].len() < groups[0].len());
        self.walk(&pair[shorter].0, groups[shorter], Some(&pair[shorter].1), rest, rank)
    }

    /// The sum as a float, moved outwards by more than it can have been rounded; `None` if a term is no number.
    fn estimate(&mut self, sum: &Sum, outwards: f64) -> Option<f64> {
        let (mut total, mut size) = (0.0, 0.0);
        for (is_subtracted, term) in sum {
            let Ok(word) = self.evaluate(term) else { return Some(outwards * f64::INFINITY) };
            let number = self.heap.value(word?).as_number()?;
            (total, size) = (if *is_subtracted { total - number } else { total + number }, size + number.abs());
        }
        let estimate = total + outwards * size * f64::EPSILON * 4.0 * sum.len() as f64;
        Some(if estimate.is_finite() { estimate } else { outwards * f64::INFINITY })
    }

    #[inline(never)]
    fn range(
        &mut self,
        Probe { access, index, .. }: &Probe,
        lower: &[Sum],
        upper: &[Sum],
        rest: &[Step],
        rank: u64,
    ) -> Outcome {
        let low = lower.iter().try_fold(f64::NEG_INFINITY, |low, sum| Some(low.max(self.estimate(sum, -1.0)?)));
        let high = upper.iter().try_fold(f64::INFINITY, |high, sum| Some(high.min(self.estimate(sum, 1.0)?)));
        let (low, high) =
            low.zip(high).map_or((u64::MAX, u64::MAX), |(low, high)| (ordinal_of_float(low), ordinal_of_float(high)));
        let table = &self.tables[access.table.index()];
        let key = Key::of_part(self.registers, &access.key);
        for id in table.ordered[*index].range(key, low, high) {
            self.spend(1)?;
            if table.is_in_all(id, self.versions[access.side as usize]) {
                self.take_row(access, table, id, rest, rank)?;
            }
        }
        Ok(())
    }
}
