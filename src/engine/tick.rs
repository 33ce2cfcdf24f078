//! Evaluates one tick: visits, in order, the tables whose sources have changed or that have something due.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::Instant;

use super::layout::{Audience, Reader, rules_of};
use super::operators::Operator;
use super::rules::{Pass, Run};
use super::{Activity, Cause, Engine, Error};
use crate::budget::LimitExceeded;
use crate::diagnostic::Place;
use crate::ir::{Definition, Literal, TableId};
use crate::store::{Delta, Table, Word};
use crate::value::Tick;

/// What is left to do, in this tick and in later ones.
#[derive(Clone, Default)]
pub struct Schedule {
    /// The components to visit in this tick.
    pending: BinaryHeap<Reverse<usize>>,
    is_pending: Vec<bool>,
    /// By table: its readers whose source has changed.
    triggered: Vec<Vec<usize>>,
    /// By reader, for those that are routed.
    inboxes: Vec<Delta>,
    /// The tables that this tick has changed.
    pub changed: Vec<TableId>,
    /// When each table is next due, and the same ordered by tick.
    due: Vec<Option<Tick>>,
    alarms: BTreeSet<(Tick, TableId)>,
    last_rank: u64,
}

impl Schedule {
    pub fn new(tables: usize, components: usize, readers: usize) -> Schedule {
        let (is_pending, triggered, inboxes, due) =
            (vec![false; components], vec![Vec::new(); tables], vec![Delta::default(); readers], vec![None; tables]);
        Schedule { is_pending, triggered, inboxes, due, ..Schedule::default() }
    }

    pub fn next_alarm(&self) -> Option<Tick> {
        self.alarms.first().map(|&(tick, _)| tick)
    }

    pub fn set_alarm(&mut self, table: TableId, due: Option<Tick>) {
        let old = std::mem::replace(&mut self.due[table.index()], due);
        if old != due {
            if let Some(tick) = old {
                self.alarms.remove(&(tick, table));
            }
            self.alarms.extend(due.map(|tick| (tick, table)));
        }
    }

    fn visit(&mut self, component: usize) {
        if !std::mem::replace(&mut self.is_pending[component], true) {
            self.pending.push(Reverse(component));
        }
    }

    /// Tells `notify` of each reader that has rows to look at, and fills the inboxes of the routed ones.
    fn announce(
        inboxes: &mut [Delta],
        audience: &Audience,
        table: &Table,
        delta: &Delta,
        mut notify: impl FnMut(usize),
    ) {
        audience.direct.iter().copied().for_each(&mut notify);
        for (column, readers) in &audience.routes {
            for (id, is_added) in delta.iter() {
                for &reader in readers.get(&table.row(id)[*column]).into_iter().flatten() {
                    let inbox = &mut inboxes[reader];
                    if inbox.is_empty() {
                        notify(reader);
                    }
                    if is_added { &mut inbox.added } else { &mut inbox.removed }.push(id);
                }
            }
        }
    }
}

impl Engine {
    pub(super) fn evaluate(&mut self, now: Tick) -> Result<(), Error> {
        self.settle();
        self.meter.set(self.arrivals.bytes());
        // Memory is left to the rules, which can say what is growing.
        if let Some(tick) = self.evaluated
            && let Err(exceeded @ (LimitExceeded::Time(_) | LimitExceeded::Cancelled)) = self.state.check_room_for(0, 0)
        {
            return Err(Error { cause: exceeded.into(), tick, activity: Activity::Resting });
        }
        self.state.time.now = now;
        let is_first = self.evaluated.replace(now).is_none();
        if is_first {
            let tables = self.program.table_ids().filter(|table| !self.state.layout.is_arrivals[table.index()]);
            tables.for_each(|table| self.schedule.visit(self.state.layout.component_of[table.index()]));
        }
        while let Some(&(_, table)) = self.schedule.alarms.first().filter(|alarm| alarm.0 <= now) {
            self.schedule.set_alarm(table, None);
            self.last_change = now;
            self.wake(table);
        }
        if let Some(clock) = self.clock {
            self.replace_row(clock, Word::small(now));
        }
        let mut filled = Vec::new();
        let through = self.program.look_ahead.map_or(Tick::MAX, |ahead| now.saturating_add(ahead));
        self.arrivals.hand_over(through, &mut self.state.tables, &mut filled);
        if !filled.is_empty() {
            self.last_change = now;
        }
        filled.into_iter().for_each(|table| self.publish(table));

        while let Some(Reverse(component)) = self.schedule.pending.pop() {
            self.schedule.is_pending[component] = false;
            self.evaluate_component(component, is_first)?;
        }
        self.carry_over();
        Ok(())
    }

    /// Closes the previous tick.
    fn settle(&mut self) {
        for id in self.schedule.changed.drain(..) {
            let table = &mut self.state.tables[id.index()];
            if self.arrivals.streams[id.index()].is_some() { table.delta.clear() } else { table.settle() }
        }
        if self.state.interner.is_due_for_collection() {
            let super::State { interner, tables, layout, .. } = &mut self.state;
            interner.collect(|visit| {
                visit(&layout.constants);
                tables.iter().for_each(|table| visit(table.rows.words()));
                self.operators.iter().for_each(|operator| operator.visit_words(visit));
                self.arrivals.visit_words(visit);
                self.solver.iter().for_each(|solver| solver.visit_words(visit));
            });
        }
    }

    pub(super) fn wake(&mut self, table: TableId) {
        self.schedule.visit(self.state.layout.component_of[table.index()]);
    }

    /// Gives a table of one row another one.
    pub(super) fn replace_row(&mut self, id: TableId, word: Word) {
        let table = &mut self.state.tables[id.index()];
        table.ids().collect::<Vec<_>>().into_iter().for_each(|row| table.want(row, false));
        table.insert(&[word]);
        self.wake(id);
    }

    /// Lets the readers outside a table's recursion know that it has changed.
    fn publish(&mut self, id: TableId) {
        let (table, layout) = (&self.state.tables[id.index()], &self.state.layout);
        if table.delta.is_empty() {
            return;
        }
        self.schedule.changed.push(id);
        let mut inboxes = std::mem::take(&mut self.schedule.inboxes);
        Schedule::announce(&mut inboxes, &layout.audiences[id.index()][0], table, &table.delta, |reader| {
            let target = layout.readers[reader].table.index();
            self.schedule.triggered[target].push(reader);
            self.schedule.visit(layout.component_of[target]);
        });
        self.schedule.inboxes = inboxes;
    }

    fn evaluate_component(&mut self, component: usize, is_first: bool) -> Result<(), Error> {
        let layout = self.state.layout.clone();
        let members = &layout.components[component];
        for &table in members {
            self.take_outer_changes(table, is_first)?;
        }
        if layout.is_recursive[component] {
            self.iterate(members)?;
        }
        for &id in members {
            let table = &mut self.state.tables[id.index()];
            if layout.is_recursive[component] {
                table.end_recursion()
            } else {
                table.commit(&self.state.interner)
            }
            self.publish(id);
        }
        Ok(())
    }

    fn take_outer_changes(&mut self, table: TableId, is_first: bool) -> Result<(), Error> {
        let mut triggered = std::mem::take(&mut self.schedule.triggered[table.index()]);
        match (&self.operators[table.index()], &self.program[table].definition) {
            (Operator::Rules(rules), _) if is_first => {
                (0..rules.len()).try_for_each(|rule| self.derive_all(table, rule))?;
                triggered.iter().for_each(|&reader| self.schedule.inboxes[reader].clear());
            }
            (_, Definition::Unsolved(_)) => self.solve(table)?,
            (Operator::RowsWindow(_) | Operator::RowsEdge(_), _) => self.operate(table, &Delta::default())?,
            _ if !triggered.is_empty() => {
                for &reader in &triggered {
                    // The rows are lent out while the reader runs, since it changes the tables.
                    let source = self.state.layout.readers[reader].source.index();
                    let delta = std::mem::take(&mut self.state.tables[source].delta);
                    self.read(reader, &delta, Pass::Outer)?;
                    self.state.tables[source].delta = delta;
                }
            }
            (Operator::Rules(_), _) => {}
            _ => self.operate(table, &Delta::default())?,
        }
        triggered.clear();
        self.schedule.triggered[table.index()] = triggered;
        Ok(())
    }

    /// Runs the rounds of a recursion. Removals go first, so that nothing is derived from a row that is on its way out.
    fn iterate(&mut self, members: &[TableId]) -> Result<(), Error> {
        let layout = self.state.layout.clone();
        let (mut doubting, mut proposing) = (BTreeSet::new(), BTreeSet::new());
        let (mut round, mut readers, mut touched) = (Delta::default(), Vec::new(), members.to_vec());
        loop {
            for id in touched.drain(..) {
                let (table, priority) = (&self.state.tables[id.index()], layout.priority[id.index()]);
                doubting.extend(table.has_doubts().then_some(priority));
                proposing.extend(table.has_proposals().then_some(priority));
            }
            let is_removal = !doubting.is_empty();
            let Some(id) = doubting.pop_first().or_else(|| proposing.pop_first()).map(|priority| members[priority])
            else {
                return Ok(());
            };
            let table = &mut self.state.tables[id.index()];
            if is_removal {
                table.commit_doubts(&mut round)
            } else {
                table.commit_round(&mut round, &mut self.schedule.last_rank, &self.state.interner)
            }
            if !round.is_empty() {
                Schedule::announce(
                    &mut self.schedule.inboxes,
                    &layout.audiences[id.index()][1],
                    table,
                    &round,
                    |reader| readers.push(reader),
                );
            }
            touched.push(id);
            for reader in readers.drain(..) {
                self.read(reader, &round, Pass::Inner)?;
                touched.push(layout.readers[reader].table);
            }
            self.state.tables[id.index()].end_round(&mut round);
        }
    }

    /// Lets one reader take in a change of its source.
    fn read(&mut self, position: usize, delta: &Delta, pass: fn(bool) -> Pass) -> Result<(), Error> {
        let Reader { table, rule, literal, is_routed, .. } = self.state.layout.readers[position];
        let mut inbox = std::mem::take(&mut self.schedule.inboxes[position]);
        let delta = if is_routed { &inbox } else { delta };
        if matches!(self.operators[table.index()], Operator::Rules(_)) {
            let is_absent = matches!(rules_of(&self.program[table].definition)[rule].body[literal], Literal::Absent(_));
            let (gained, lost) =
                if is_absent { (&delta.removed, &delta.added) } else { (&delta.added, &delta.removed) };
            self.derive(table, rule, Some(literal), pass(true), gained)?;
            self.derive(table, rule, Some(literal), pass(false), lost)?;
        } else {
            self.operate(table, delta)?;
        }
        inbox.clear();
        self.schedule.inboxes[position] = inbox;
        Ok(())
    }

    /// Evaluates a rule from scratch, starting from its smallest table. Those of its own recursion are still empty.
    fn derive_all(&mut self, table: TableId, rule: usize) -> Result<(), Error> {
        let atoms = rules_of(&self.program[table].definition)[rule].body.iter().enumerate();
        let smallest = atoms
            .filter_map(|(at, literal)| Some((literal.as_atom()?.table, at)))
            .min_by_key(|&(id, _)| (self.state.tables[id.index()].len(), id));
        let rows = smallest.map_or(vec![0], |(id, _)| self.state.tables[id.index()].ids().collect());
        self.derive(table, rule, smallest.map(|(_, at)| at), Pass::Whole, &rows)
    }

    fn derive(
        &mut self,
        table: TableId,
        rule: usize,
        driver: Option<usize>,
        pass: Pass,
        rows: &[u32],
    ) -> Result<(), Error> {
        let Operator::Rules(plans) = &mut self.operators[table.index()] else { return Ok(()) };
        if rows.is_empty() {
            return Ok(());
        }
        let started = self.costs.is_some().then(Instant::now);
        let run = Run { rule: &rules_of(&self.program[table].definition)[rule], table, driver, pass };
        let (outcome, place) = (plans[rule].derive(&run, rows, &mut self.state), run.rule.place);
        self.account(outcome, table, place, started)
    }

    fn operate(&mut self, table: TableId, delta: &Delta) -> Result<(), Error> {
        let started = self.costs.is_some().then(Instant::now);
        let operator = &mut self.operators[table.index()];
        let outcome = operator.update(table, &self.program[table].definition, delta, &mut self.state);
        if !matches!(operator, Operator::None) {
            self.schedule.set_alarm(table, operator.next_due());
        }
        self.account(outcome, table, self.program[table].place, started)
    }

    fn account(
        &mut self,
        outcome: Result<(), Cause>,
        table: TableId,
        rule: Option<Place>,
        started: Option<Instant>,
    ) -> Result<(), Error> {
        if let (Some(costs), Some(rule), Some(started)) = (&mut self.costs, rule, started) {
            *costs.entry(rule).or_default() += started.elapsed();
        }
        outcome.map_err(|cause| {
            let name = &self.program[table].name;
            let relation = name.split_once('#').map_or(name.clone(), |(written, _)| written.into());
            Error { cause, tick: self.state.time.now, activity: Activity::Evaluating { relation, rule } }
        })
    }

    /// Notes what this tick leaves to the next.
    fn carry_over(&mut self) {
        let (layout, now) = (self.state.layout.clone(), self.state.time.now);
        let mut carriers: Vec<TableId> =
            self.schedule.changed.iter().flat_map(|table| &layout.carriers[table.index()]).copied().collect();
        carriers.sort_unstable();
        carriers.dedup();
        for table in carriers {
            if let Operator::Delay(delay) = &mut self.operators[table.index()]
                && delay.note(table, &self.program[table].definition, &self.state.tables)
            {
                self.schedule.set_alarm(table, Some(now + 1));
            }
        }
        if self.schedule.changed.iter().any(|table| self.is_outcome[table.index()]) {
            self.last_change = now;
        }
    }
}
