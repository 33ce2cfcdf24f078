//! A window over a table whose rows can also be taken back.

use super::{Flow, NO_ROW, entry, span};
use crate::engine::agenda::Agenda;
use crate::ir::{FOREVER, Lifetime};
use crate::store::RowId;
use crate::value::Tick;

#[derive(Clone, Copy)]
struct Mirror {
    /// The row in this table, while it is in the window.
    own: RowId,
    /// When the source's row next enters or leaves. An entry on the agenda for another tick is stale.
    due: Tick,
}

const OUTSIDE: Mirror = Mirror { own: NO_ROW, due: FOREVER };

#[derive(Clone, Default)]
pub struct TemporalFilter {
    /// By row of the source.
    mirrors: Vec<Mirror>,
    pub agenda: Agenda<RowId>,
}

impl TemporalFilter {
    pub fn update(&mut self, lifetime: &Lifetime, mut flow: Flow<'_>) {
        flow.delta.removed.iter().for_each(|&id| self.withdraw(id, &mut flow));
        flow.delta.added.iter().for_each(|&id| self.place(id, lifetime, &mut flow));
        while let Some((due, ids)) = self.agenda.take_due(flow.time.now) {
            for &id in &ids {
                if self.mirrors[id as usize].due == due {
                    self.withdraw(id, &mut flow);
                    self.place(id, lifetime, &mut flow);
                }
            }
            self.agenda.recycle(ids);
        }
    }

    fn withdraw(&mut self, id: RowId, flow: &mut Flow<'_>) {
        let mirror = std::mem::replace(&mut self.mirrors[id as usize], OUTSIDE);
        if mirror.own != NO_ROW {
            flow.out.want(mirror.own, false);
        }
    }

    fn place(&mut self, id: RowId, lifetime: &Lifetime, flow: &mut Flow<'_>) {
        let (row, now) = (flow.source.row(id), flow.time.now);
        let mirror = match span(lifetime, row, flow.time) {
            (from, through) if from.max(now) > through => OUTSIDE,
            (from, _) if from > now => Mirror { own: NO_ROW, due: from },
            (_, through) => Mirror { own: flow.out.insert(row), due: through + 1 },
        };
        if mirror.due < FOREVER {
            self.agenda.at(mirror.due).push(id);
        }
        *entry(&mut self.mirrors, id, OUTSIDE) = mirror;
    }
}
