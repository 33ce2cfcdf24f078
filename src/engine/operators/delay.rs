//! State that one tick leaves to the next: memory, and the previous content of a table.

use super::{Flow, Operator};
use crate::engine::Cause;
use crate::ir::TableId;
use crate::store::{Changes, Table, Word};
use crate::value::Tick;

#[derive(Clone, Copy)]
struct Memory {
    own: TableId,
    initial: TableId,
    insert: TableId,
    delete: TableId,
}

#[derive(Clone, Default)]
pub struct Delay {
    /// `None` for the previous content of a table.
    memory: Option<Memory>,
    /// The rows that change at the next tick, and for each whether it comes.
    words: Vec<Word>,
    comes: Vec<bool>,
    /// That tick, if there are any.
    pub due: Option<Tick>,
    /// The rows that come are a saved previous content, of which the source knows nothing.
    is_resumed: bool,
}

impl Delay {
    pub fn of_previous() -> Delay {
        Delay::default()
    }

    pub fn of_memory(own: TableId, initial: TableId, insert: TableId, delete: TableId) -> Delay {
        Delay { memory: Some(Memory { own, initial, insert, delete }), ..Delay::default() }
    }

    /// Before the first tick, when the first contents of memory are in their table but not yet committed.
    pub fn start(&mut self, tables: &[Table]) {
        if let Some(memory) = self.memory {
            let rows = &tables[memory.initial.index()].rows;
            self.words.extend_from_slice(rows.words());
            self.comes.resize(rows.len(), true);
        }
    }

    /// Before the first tick: gives the content that the source had at the tick before.
    pub fn start_from(&mut self, rows: &[Word], count: usize) {
        (self.words, self.comes, self.is_resumed) = (rows.to_vec(), vec![true; count], count > 0);
    }

    /// Notes what follows from the changes that a source had at `tick`, which is the last that this table has seen.
    pub fn note(&mut self, source: TableId, changes: Changes<'_>, tick: Tick, tables: &[Table]) {
        // A row that has long been inserted, or deleted, has had its effect. So only changes need a look.
        for (id, is_added) in changes.iter() {
            let row = tables[source.index()].row(id);
            let mut comes = is_added;
            if let Some(Memory { own, insert, delete, .. }) = self.memory {
                let holds = |table: TableId| {
                    if table == source { is_added } else { tables[table.index()].contains_at(row, tick) }
                };
                comes = holds(insert);
                let is_known = || tables[own.index()].contains_at(row, tick);
                if comes == holds(delete) || comes == is_known() {
                    continue;
                }
            }
            self.words.extend_from_slice(row);
            self.comes.push(comes);
            self.due = Some(tick + 1);
        }
    }

    /// The rows that change at the next tick, each with whether it comes.
    pub fn pending(&self, arity: usize) -> impl Iterator<Item = (&[Word], bool)> {
        self.comes.iter().enumerate().map(move |(at, &comes)| (&self.words[at * arity..][..arity], comes))
    }
}

impl Operator for Delay {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        for (row, comes) in self.pending(flow.out.rows.arity()) {
            if comes {
                flow.out.insert(row);
            } else {
                flow.out.remove(row);
            }
        }
        // They go again, but for those that the source is about to add.
        if std::mem::take(&mut self.is_resumed) {
            self.comes.fill(false);
            self.due = Some(flow.time.now + 1);
            return Ok(());
        }
        self.words.clear();
        self.comes.clear();
        self.due = None;
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        self.due
    }

    fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        visit(&self.words);
    }
}
