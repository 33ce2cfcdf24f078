//! Brings one table up to date with the changes of one tick, and says what went wrong if that fails.

use std::time::Instant;

use smallvec::SmallVec;

use super::layout::{Layout, Reader};
use super::operators::{Flow, Input, Node};
use super::rules::{Driver, Invocation, Pass, Scope, Sign};
use super::{Activity, Cause, Engine, Error};
use crate::budget::LimitExceeded;
use crate::diagnostic::Place;
use crate::ir::{Literal, TableId};
use crate::store::{Changes, Delta, RowId, Table};

/// All tables but one, which can be changed meanwhile.
pub struct Others<'a> {
    before: &'a [Table],
    after: &'a [Table],
}

impl<'a> Others<'a> {
    #[inline]
    pub fn split(tables: &'a mut [Table], id: TableId) -> (&'a mut Table, Others<'a>) {
        let (before, rest) = tables.split_at_mut(id.index());
        let (table, after) = rest.split_first_mut().expect("the table exists");
        (table, Others { before, after })
    }

    #[inline]
    pub fn get(&self, id: TableId) -> &'a Table {
        debug_assert_ne!(id.index(), self.before.len(), "an operator is not its own input");
        self.before.get(id.index()).unwrap_or_else(|| &self.after[id.index() - self.before.len() - 1])
    }
}

impl Engine {
    /// Lends `work` the changes that a reader is to read. They leave their place meanwhile, since it changes the tables.
    #[inline]
    pub(super) fn with_delta<T>(
        &mut self,
        layout: &Layout,
        reader: usize,
        work: impl FnOnce(&mut Engine, &Delta) -> T,
    ) -> T {
        let delta = std::mem::take(self.delta_mut(layout, reader));
        let result = work(self, &delta);
        *self.delta_mut(layout, reader) = delta;
        result
    }

    #[inline]
    pub(super) fn delta_mut(&mut self, layout: &Layout, reader: usize) -> &mut Delta {
        let Reader { source, is_routed, .. } = layout.readers[reader];
        if is_routed { &mut self.schedule.inboxes[reader] } else { &mut self.state.tables[source.index()].delta }
    }

    /// What the rows that are added to a reader's source do to its derivations, and what the removed ones do.
    #[inline]
    pub(super) fn effects(&self, reader: &Reader) -> [Option<Sign>; 2] {
        match &self.nodes[reader.table.index()] {
            Node::Rules(_) => match self.program[reader.table].definition.rules()[reader.rule].body[reader.literal] {
                Literal::Absent(_) => [Some(Sign::Remove), Some(Sign::Insert)],
                _ => [Some(Sign::Insert), Some(Sign::Remove)],
            },
            // A view keeps its rows whatever becomes of those that gave them.
            Node::View(_) => [Some(Sign::Insert), None],
            _ => [None, None],
        }
    }

    /// Joins the changed rows of a reader's source with the rest of its rule.
    #[inline]
    pub(super) fn join_changes(&mut self, reader: &Reader, changes: Changes<'_>, scope: Scope) -> Result<(), Error> {
        let (first, second) = match self.effects(reader) {
            // Insertions go first, so that a head whose derivation is only replaced never loses its last.
            [Some(Sign::Remove), _] => (changes.removed, changes.added),
            [Some(Sign::Insert), Some(_)] => (changes.added, changes.removed),
            [Some(Sign::Insert), None] => (changes.added, &[][..]),
            [None, _] => return Ok(()),
        };
        for (rows, sign) in [(first, Sign::Insert), (second, Sign::Remove)] {
            if !rows.is_empty() {
                self.join(reader.table, reader.rule, Some(reader.literal), Pass::Delta(scope, sign), rows)?;
            }
        }
        Ok(())
    }

    /// Runs a rule on some rows of its `literal`, at the evaluation tick, and hands the heads to its table.
    pub(super) fn join(
        &mut self,
        table: TableId,
        rule: usize,
        literal: Option<usize>,
        pass: Pass,
        rows: &[RowId],
    ) -> Result<(), Error> {
        let started = self.start_timing();
        let own = &self.program[table].definition.rules()[rule];
        let invocation = Invocation { rule: own, table, literal, pass, tags: &[] };
        let driver = Driver { rows, stamps: &[] };
        let outcome = match &mut self.nodes[table.index()] {
            Node::Rules(plans) => plans[rule].derive(&invocation, driver, &mut self.state),
            Node::View(view) => view.take_facts(invocation, driver, &mut self.state),
            _ => unreachable!("only these have rules"),
        };
        self.account(outcome, table, own.place, started)
    }

    /// Runs a table's operator, if it has one, and sets its alarm. It gets the deltas of its inputs, or in a `round` of
    /// a recursion the changes of one of them.
    #[inline]
    pub(super) fn operate(
        &mut self,
        layout: &Layout,
        table: TableId,
        round: Option<(usize, Changes<'_>)>,
    ) -> Result<(), Error> {
        let (site, started) = (&layout[table], self.start_timing());
        let Some(operator) = self.nodes[table.index()].operator_mut() else {
            self.schedule.alarms.set(site.position, None);
            return Ok(());
        };
        let (out, others) = Others::split(&mut self.state.tables, table);
        let mut inputs: SmallVec<[Input<'_>; 2]> = SmallVec::new();
        for (position, &source) in site.inputs.iter().enumerate() {
            let changes = match round {
                None => others.get(source).delta.changes(),
                Some((changed, changes)) if changed == position => changes,
                Some(_) => Changes::default(),
            };
            inputs.push(Input { table: others.get(source), changes });
        }
        let outcome = operator.update(&mut Flow {
            inputs: &inputs,
            out,
            retention: site.retention.as_deref(),
            interner: &mut self.state.interner,
            time: &self.state.time,
            budget: self.state.meter.budget(),
        });
        drop(inputs);
        debug_assert!(outcome.is_err() || operator.next_due().is_none_or(|due| due > self.state.time.now));
        self.schedule.alarms.set(site.position, operator.next_due());
        self.account(outcome, table, self.program[table].place, started)
    }

    #[inline]
    pub(super) fn start_timing(&self) -> Option<Instant> {
        self.costs.is_some().then(Instant::now)
    }

    /// Charges the time since `started` to a rule.
    #[inline]
    pub(super) fn charge(&mut self, rule: Option<Place>, started: Option<Instant>) {
        if let (Some(costs), Some(rule), Some(started)) = (&mut self.costs, rule, started) {
            *costs.entry(rule).or_default() += started.elapsed();
        }
    }

    /// Charges a rule, and blames it for an error.
    #[inline]
    pub(super) fn account(
        &mut self,
        outcome: Result<(), Cause>,
        table: TableId,
        rule: Option<Place>,
        started: Option<Instant>,
    ) -> Result<(), Error> {
        self.charge(rule, started);
        outcome.map_err(|cause| self.blame(cause, table, rule))
    }

    #[cold]
    pub(super) fn blame(&self, cause: Cause, mut table: TableId, mut rule: Option<Place>) -> Error {
        // Memory that fills up over many ticks runs out in whichever rule looks next, which may hold next to none of it.
        if let Cause::Limit(LimitExceeded::Memory(limit)) = cause
            && self.state.meter.budget().check_room_for(limit / 2 + self.state.interner.bytes()).is_err()
        {
            let rows = |table: &TableId| self.state.tables[table.index()].len();
            let changing = self.program.table_ids().filter(|&table| !self.state.layout.is_fixed(table));
            if let Some(largest) = changing.max_by_key(rows).filter(|largest| rows(largest) > 4 * rows(&table)) {
                (table, rule) = (largest, self.program[largest].place);
            }
        }
        // A template's own relations have the number of its use after their name.
        let name = &self.program[table].name;
        let relation = name.split_once('#').map_or(name.clone(), |(written, _)| written.into());
        Error { cause, tick: self.state.time.now, activity: Activity::Evaluating { relation, rule } }
    }
}
