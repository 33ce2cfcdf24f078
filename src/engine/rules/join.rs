//! Carries out a plan.

use super::code::{Code, Register, compare};
use super::plan::{Access, Pattern, Plan, Probe, Step, Sum};
use crate::engine::store::{RowId, Table, hash_words, ordinal_of_float};
use crate::engine::{Cause, Heap, Word};
use crate::ir::Timebase;
use crate::limits;
use crate::value::{Fault, Value};

/// The heads that a join has found, waiting to be handed to their table in one go.
#[derive(Clone, Default)]
pub struct Heads {
    pub words: Vec<Word>,
    /// For each head, the highest rank among its premises.
    pub ranks: Vec<u64>,
}

impl Heads {
    pub fn len(&self) -> usize {
        self.ranks.len()
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.ranks.clear();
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
    pub registers: &'a mut [Word],
    pub heads: &'a mut Heads,
    /// A fault that counts only if the steps which remain can be passed.
    pub fault: Option<Fault>,
    pub work: u32,
}

type Outcome = Result<(), Cause>;

impl<'a> Join<'a> {
    /// Finds the heads for the given rows until there are `enough`; returns how many rows it took.
    pub fn run(&mut self, rows: &[RowId], enough: usize) -> Result<usize, Cause> {
        let plan = self.plan;
        let Some(start) = &plan.start else { return self.go_on(&plan.steps, 0).map(|()| rows.len()) };
        let table = &self.tables[start.table.index()];
        for (taken, &id) in rows.iter().enumerate() {
            if self.heads.len() >= enough {
                return Ok(taken);
            }
            self.take_row(start, table, id, &plan.steps, 0)?;
        }
        Ok(rows.len())
    }

    #[inline(always)]
    fn take_row(&mut self, access: &Access, table: &Table, id: RowId, rest: &[Step], rank: u64) -> Outcome {
        let row = table.row(id);
        access.binds.iter().for_each(|&(column, register)| self.registers[register as usize] = row[column as usize]);
        if access.checks.iter().all(|&(column, register)| self.registers[register as usize] == row[column as usize]) {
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
                self.heads.words.extend(self.plan.head.iter().map(|&register| self.registers[register as usize]));
                self.heads.ranks.push(rank);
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
            Step::Probe(probe) => self.walk(probe, self.group(probe), rest, rank),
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

    #[inline]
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

    #[inline]
    fn group(&self, Probe { access, index }: &Probe) -> (RowId, u32) {
        let table = &self.tables[access.table.index()];
        table.hashed[*index].group(&table.rows, access.key.iter().map(|&register| self.registers[register as usize]))
    }

    #[inline]
    fn walk(
        &mut self,
        Probe { access, index }: &Probe,
        (mut id, count): (RowId, u32),
        rest: &[Step],
        rank: u64,
    ) -> Outcome {
        let table = &self.tables[access.table.index()];
        let (index, versions) = (&table.hashed[*index], self.versions[access.side as usize]);
        self.spend(count)?;
        for _ in 0..count {
            let current = id;
            id = index.next(current);
            if table.is_in_all(current, versions) {
                self.take_row(access, table, current, rest, rank)?;
            }
        }
        Ok(())
    }

    fn intersect(&mut self, pair: &[(Probe, Access); 2], rest: &[Step], rank: u64) -> Outcome {
        let groups = [self.group(&pair[0].0), self.group(&pair[1].0)];
        let shorter = usize::from(groups[1].1 < groups[0].1);
        let ((Probe { access, index }, other), (mut id, count)) = (&pair[shorter], groups[shorter]);
        let table = &self.tables[access.table.index()];
        self.spend(count)?;
        for _ in 0..count {
            let row = table.row(id);
            access
                .binds
                .iter()
                .for_each(|&(column, register)| self.registers[register as usize] = row[column as usize]);
            if table.is_in_all(id, self.versions[access.side as usize])
                && let Some(rank) = self.present(other, rank)
            {
                self.take_row(access, table, id, rest, rank)?;
            }
            id = table.hashed[*index].next(id);
        }
        Ok(())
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

    fn range(
        &mut self,
        Probe { access, index }: &Probe,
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
        let key = hash_words(access.key.iter().map(|&register| self.registers[register as usize]));
        for id in table.ordered[*index].range(key, low, high) {
            self.spend(1)?;
            if table.is_in_all(id, self.versions[access.side as usize]) {
                self.take_row(access, table, id, rest, rank)?;
            }
        }
        Ok(())
    }
}
