//! The evaluation tick, for one rule. It stands still while the rule can derive nothing, and between the ticks at which
//! what the rule computes from it can change.

use std::sync::Arc;

use super::{Flow, Operator};
use crate::engine::Cause;
use crate::ir::Step;
use crate::store::{RowId, Word};
use crate::value::Tick;

#[derive(Clone)]
pub struct GuardedClock {
    steps: Arc<[Step]>,
    /// By guard: how many rows it has.
    sizes: Vec<usize>,
    /// Its row, and the tick at which that is outdated.
    current: Option<(RowId, Tick)>,
}

impl GuardedClock {
    pub fn new(guards: usize, steps: &[Step]) -> GuardedClock {
        GuardedClock { steps: steps.into(), sizes: vec![0; guards], current: None }
    }
}

impl Operator for GuardedClock {
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause> {
        for (size, guard) in self.sizes.iter_mut().zip(flow.inputs) {
            *size = *size + guard.changes.added.len() - guard.changes.removed.len();
        }
        let is_needed = !self.sizes.contains(&0);
        if let Some((row, _)) = self.current.take_if(|&mut (_, due)| !is_needed || due <= flow.time.now) {
            flow.out.want(row, false);
        }
        if is_needed && self.current.is_none() {
            let due = self.steps.iter().map(|step| step.next(flow.time)).min().expect("a clock has a step");
            self.current = Some((flow.out.insert(&[Word::small(flow.time.now)]), due));
        }
        Ok(())
    }

    fn next_due(&self) -> Option<Tick> {
        self.current.map(|(_, due)| due)
    }

    fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
