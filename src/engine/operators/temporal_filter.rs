//! A window over a table whose rows can also be taken back.

use super::lifetime::{Bounds, Span};
use super::{Flow, NO_ROW, Operator, entry};
use crate::engine::Cause;
use crate::engine::agenda::Agenda;
use crate::ir::{FOREVER, Lifetime, Var};
use crate::store::{RowId, Word};
use crate::value::Tick;

#[derive(Clone, Copy)]
struct Mirror {
    /// The row in this table, while it is in the window.
    own: RowId,
    /// When the source's row next enters or leaves. An entry on the agenda for another tick is stale.
    due: Tick,
}

const OUTSIDE: Mirror = Mirror { own: NO_ROW, due: FOREVER };

#[derive(Clone)]
pub struct TemporalFilter {
    bounds: Bounds,
    /// By row of the source.
    mirrors: Vec<Mirror>,
    agenda: Agenda,
}

impl TemporalFilter {
    pub fn new(lifetime: &Lifetime) -> TemporalFilter {
        TemporalFilter { bounds: Bounds::new(lifetime, Var::index), mirrors: Vec::new(), agenda: Agenda::default() }
    }

    fn withdraw(&mut self, id: RowId, flow: &mut Flow<'_>) {
        let mirror = std::mem::replace(&mut self.mirrors[id as usize], OUTSIDE);
        if mirror.own != NO_ROW {
            flow.out.want(mirror.own, false);
        }
    }

    fn place(&mut self, id: RowId, flow: &mut Flow<'_>) {
        let (row, now) = (flow.inputs[0].table.row(id), flow.time.now);
        let mirror = match self.bounds.span(row, now, flow.time) {
            None => OUTSIDE,
            Some(Span { from, .. }) if from > now => Mirror { own: NO_ROW, due: from },
            Some(Span { through, .. }) => Mirror { own: flow.out.insert(row), due: through + 1 },
        };
        if mirror.due < FOREVER {
            self.agenda.push(mirror.due, id);
        }
        *entry(&mut self.mirrors, id, OUTSIDE) = mirror;
    }
}

impl Operator for TemporalFilter {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        for (id, is_added) in flow.inputs[0].changes.iter() {
            if is_added {
                self.place(id, flow);
            } else {
                self.withdraw(id, flow);
            }
        }
        while let Some((due, id)) = self.agenda.pop_due(flow.time.now) {
            if self.mirrors[id as usize].due == due {
                self.withdraw(id, flow);
                self.place(id, flow);
            }
        }
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        self.agenda.next()
    }

    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
