//! Takes out what later ticks depend on, and puts it into a new engine.
//!
//! That engine evaluates its first tick as any other does, from scratch. It sees all saved stream facts at once, as if by
//! look-ahead, and the tables that carry state start from their saved rows. No old tick is evaluated again.

use hashbrown::HashMap;

use super::Engine;
use super::operators::Node;
use crate::ir::{Definition, RelationId, TableId};
use crate::store::{RowId, RowSet, Word};
use crate::value::Tick;

/// What a saved run had shown, until the first tick after it is over.
#[derive(Clone)]
pub struct Resumed {
    pub has_answer: bool,
    /// By [`RelationId`].
    pub shown: Vec<RowSet>,
}

/// The rows of a set from which none has been removed, or of a table that is yet to be committed.
pub fn all_rows(rows: &RowSet) -> impl Iterator<Item = &[Word]> {
    (0..rows.len() as RowId).map(|id| rows.row(id))
}

impl Engine {
    /// The facts of one of [`crate::ir::Saved::streams`] that the ticks to come need, each with its tick and position, in the order of arrival.
    /// Also the latest tick of which a fact is missing. The journals must just have been thinned.
    pub fn journal(&self, stream: usize) -> (impl Iterator<Item = &[Word]>, Option<Tick>) {
        let journal = &self.journals[stream];
        let waiting = self.arrivals.streams[journal.table.index()].as_ref().expect("each stream is kept").waiting();
        let width = self.program[journal.table].arity;
        (journal.rows(0..journal.len()).chunks_exact(width).chain(waiting.chunks_exact(width)), journal.dropped_through)
    }

    /// What a table that carries state leaves to the next tick. Before the first tick, that is what it starts from.
    pub fn carried(&self, id: TableId) -> Vec<&[Word]> {
        let (table, has_started) = (&self.state.tables[id.index()], self.evaluated.is_some());
        match (&self.program[id].definition, &self.nodes[id.index()]) {
            (Definition::Memory { initial, .. } | Definition::Edited { initial, .. }, _) if !has_started => {
                all_rows(&self.state.tables[initial.index()].rows).collect()
            }
            (_, Node::Delay(delay)) => {
                let changes: HashMap<&[Word], bool> = delay.pending(table.rows.arity()).collect();
                let mut rows: Vec<&[Word]> = table.iter().filter(|row| !changes.contains_key(row)).collect();
                rows.extend(delay.pending(table.rows.arity()).map(|(row, _)| row).filter(|row| changes[row]));
                rows
            }
            (_, Node::History(history)) if !has_started => history.earlier.chunks_exact(table.rows.arity()).collect(),
            _ if !has_started => all_rows(&table.rows).collect(),
            _ => table.iter().collect(),
        }
    }

    /// Before the first tick: has a table start from `count` rows that lie one after the other, and from no others.
    pub fn start_from(&mut self, id: TableId, rows: &[Word], count: usize) {
        debug_assert!(self.evaluated.is_none());
        let program = self.program.clone();
        match (&program[id].definition, &mut self.nodes[id.index()]) {
            (&(Definition::Memory { initial, .. } | Definition::Edited { initial, .. }), _) => {
                self.start_from(initial, rows, count);
            }
            (_, Node::Delay(delay)) => delay.start_from(rows, count),
            (_, Node::History(history)) => history.earlier = rows.to_vec(),
            (definition, _) => {
                let mut table = self.state.layout.new_table(&program, id);
                table.store_all(rows, count, |table, _, row, _| table.want(row, true));
                if let (&Definition::Chosen(possible), Some(solver)) = (definition, &mut self.solver) {
                    solver.recall_answer(possible, all_rows(&table.rows), &self.state.interner);
                }
                self.state.tables[id.index()] = table;
            }
        }
    }

    /// Notes a tick of which the journal of a stream lacks a fact.
    pub fn note_dropped(&mut self, stream: usize, tick: Option<Tick>) {
        let latest = &mut self.journals[stream].dropped_through;
        *latest = tick.max(*latest);
    }

    /// Has the first tick give its difference to what a saved run had shown.
    pub fn resume(&mut self, resumed: Resumed) {
        self.resumed = Some(Box::new(resumed));
    }

    /// Visits how the first tick after a saved run differs from what that had shown.
    #[cold]
    pub(super) fn changes_since(&self, resumed: &Resumed, visit: &mut dyn FnMut(RelationId, bool, &[Word])) {
        for &table in self.state.layout.order.iter().filter(|_| self.evaluated.is_some()) {
            for &relation in &self.state.layout[table].shows {
                let shown = &resumed.shown[relation.index()];
                let (mut stays, mut added) = (vec![false; shown.len()], Vec::new());
                for row in self.state.tables[table.index()].iter() {
                    match shown.find(row) {
                        Some(id) => stays[id as usize] = true,
                        None => added.push(row),
                    }
                }
                for (row, _) in all_rows(shown).zip(stays).filter(|(_, stays)| !stays) {
                    visit(relation, false, row);
                }
                for row in added {
                    visit(relation, true, row);
                }
            }
        }
    }

    /// What was shown by a saved run, while no tick has been evaluated since.
    pub(super) fn just_resumed(&self) -> Option<&Resumed> {
        self.resumed.as_deref().filter(|_| self.evaluated.is_none())
    }
}
