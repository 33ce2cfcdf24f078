//! State that one tick leaves to the next: memory, and the previous content of a table.

use crate::ir::{Definition, TableId};
use crate::store::{Table, Word};

#[derive(Clone, Default)]
pub struct Delay {
    /// The rows that change at the next tick, and for each whether it comes.
    pub words: Vec<Word>,
    pub comes: Vec<bool>,
    has_started: bool,
}

impl Delay {
    /// Notes what the tick that has just been evaluated changes; returns whether that is anything.
    pub fn note(&mut self, table: TableId, definition: &Definition, tables: &[Table]) -> bool {
        let mut change = |row: &[Word], comes: bool| {
            self.words.extend_from_slice(row);
            self.comes.push(comes);
        };
        match definition {
            Definition::Previous(source) => {
                let source = &tables[source.index()];
                source.delta.iter().for_each(|(id, is_added)| change(source.row(id), is_added));
            }
            // A row that has long been inserted, or deleted, has had its effect. So only changes need a look.
            Definition::Memory { insert, delete, .. } => {
                let [own, insert, delete] = [table, *insert, *delete].map(|id| &tables[id.index()]);
                for row in
                    [insert, delete].into_iter().flat_map(|source| source.delta.iter().map(|(id, _)| source.row(id)))
                {
                    let is_inserted = insert.contains(row);
                    if is_inserted != delete.contains(row) && is_inserted != own.contains(row) {
                        change(row, is_inserted);
                    }
                }
            }
            _ => {}
        }
        !self.comes.is_empty()
    }

    pub fn update(&mut self, table: TableId, definition: &Definition, tables: &mut [Table]) {
        if let (Definition::Memory { initial, .. }, false) =
            (definition, std::mem::replace(&mut self.has_started, true))
        {
            // The first contents are proposed to their own table before any tick, and may not be committed yet.
            let first = &tables[initial.index()].rows;
            self.words.extend_from_slice(first.words());
            self.comes.resize(first.len(), true);
        }
        let out = &mut tables[table.index()];
        let arity = out.rows.arity();
        for (at, comes) in self.comes.drain(..).enumerate() {
            let row = &self.words[at * arity..][..arity];
            if comes {
                out.insert(row);
            } else {
                out.remove(row)
            }
        }
        self.words.clear();
    }
}
