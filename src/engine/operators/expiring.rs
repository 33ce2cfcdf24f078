//! A window over a stream.
//!
//! Each row carries the last tick at which it holds. Deriving it again can move that tick later, never earlier, so
//! there is one row for each binding however many facts gave it, and the facts themselves are not kept. A row is on the
//! agenda once; when it comes up, it either leaves or is put down for its new last tick.

use super::{entry, span};
use crate::engine::agenda::Agenda;
use crate::engine::rules::{Pass, Plans, Run};
use crate::engine::{Cause, State};
use crate::ir::{Expr, FOREVER, Lifetime, Rule, TableId};
use crate::store::{RowId, Table, Word};
use crate::value::Tick;

#[derive(Clone, Default)]
pub struct Expiring {
    pub plans: Plans,
    /// By row.
    pub holds_through: Vec<Tick>,
    agenda: Agenda<RowId>,
    /// Rows that start to hold later, each followed by its last tick.
    pub waiting: Agenda<Word>,
    entered: Vec<RowId>,
}

impl Expiring {
    pub fn next_due(&self) -> Option<Tick> {
        self.agenda.next().into_iter().chain(self.waiting.next()).min()
    }

    pub fn update(
        &mut self,
        table: TableId,
        rule: &Rule,
        lifetime: &Lifetime,
        mut added: &[RowId],
        state: &mut State,
    ) -> Result<(), Cause> {
        let (now, arity) = (state.time.now, rule.head.len());
        let atom = rule.body[0].as_atom().expect("the atom comes first");
        let variables = lifetime.from.iter().chain(&lifetime.through).filter_map(|moment| moment.variable());
        let mut columns: smallvec::SmallVec<[(usize, usize); 2]> = variables
            .filter_map(|variable| {
                Some((variable.index(), atom.arguments.iter().position(|own| *own == Expr::Var(variable))?))
            })
            .collect();
        columns.dedup();
        let mut values: super::Row = smallvec::smallvec![Word::NULL; atom.arguments.len()];
        let mut plans = std::mem::take(&mut self.plans);
        state.tables[table.index()].rows.forget_hashes();
        let is_sorted = state.layout.is_arrivals[atom.table.index()]
            && columns.iter().all(|&(_, column)| column + 2 == atom.arguments.len());
        // Facts come tick by tick, so long runs of them share a lifetime.
        while let Some(&first) = added.first() {
            let source = &state.tables[atom.table.index()];
            columns.iter().for_each(|&(variable, column)| values[variable] = source.row(first)[column]);
            let differs =
                |&id: &RowId| columns.iter().any(|&(variable, column)| source.row(id)[column] != values[variable]);
            let (run, rest) = added.split_at(match is_sorted {
                true => added.partition_point(|id| !differs(id)),
                false => added.iter().position(differs).unwrap_or(added.len()),
            });
            added = rest;
            let (from, through) = span(lifetime, &values, &state.time);
            if from.max(now) > through || from == FOREVER {
                continue;
            }
            plans.run(&Run { rule, table, driver: Some(0), pass: Pass::Whole }, run, state, |state, heads| {
                if from <= now {
                    return self.hold(&heads.words, heads.len(), through, &mut state.tables[table.index()]);
                }
                for at in 0..heads.len() {
                    self.waiting
                        .at(from)
                        .extend(heads.words[at * arity..][..arity].iter().copied().chain([Word::small(through)]));
                }
            })?;
        }
        self.plans = plans;

        let out = &mut state.tables[table.index()];
        while let Some((_, rows)) = self.waiting.take_due(now) {
            rows.chunks(arity + 1).for_each(|row| self.hold(&row[..arity], 1, row[arity].tick(), out));
            self.waiting.recycle(rows);
        }
        while let Some((_, ids)) = self.agenda.take_due(now) {
            for &id in &ids {
                match self.holds_through[id as usize] {
                    FOREVER => {}
                    through if through < now => out.want(id, false),
                    through => self.agenda.at(through + 1).push(id),
                }
            }
            self.agenda.recycle(ids);
        }
        Ok(())
    }

    fn hold(&mut self, rows: &[Word], count: usize, through: Tick, out: &mut Table) {
        out.store_all(rows, count, |out, _, id, is_new| {
            let last = entry(&mut self.holds_through, id, through);
            if !is_new {
                return *last = through.max(*last);
            }
            *last = through;
            out.want(id, true);
            self.entered.push(id);
        });
        if through < FOREVER && !self.entered.is_empty() {
            self.agenda.at(through + 1).extend(&self.entered);
        }
        self.entered.clear();
    }
}
