//! Lets `always` over a sliding window of a stream keep one entry for each key, and not one for each key and tick.

use super::Optimiser;
use super::unread::can_fail;
use crate::ir::{Base, Definition, Expr, Moment, TableId};

impl Optimiser<'_> {
    pub fn follow_streaks(&mut self, table: TableId) -> Option<Definition> {
        let Definition::Full { source, from, to } = &self.program[table].definition else { return None };
        let window = &self.program[*source].definition;
        let Definition::Expiring(rule, lifetime) = window else { return None };
        let (tick, [through]) = (self.program.arrival_tick(rule)?, &lifetime.through[..]) else { return None };

        let has_its_tick = rule.head.last() == Some(&Expr::Var(tick));
        let starts_with_it = match &lifetime.from[..] {
            [] => self.program.look_ahead == Some(0),
            from => from == [Moment::from(tick)],
        };
        let slides = through.is_shifted() && through.variable() == Some(tick) && *to == [Moment::now()];
        // The view has all facts from the window's start on.
        let is_in_reach = |from: &Moment| from.is_shifted() && from.base == Base::Now && -from.shift <= through.shift;
        if !(has_its_tick && starts_with_it && slides && from.iter().any(is_in_reach)) || can_fail(window) {
            return None;
        }
        let streaks = Definition::Streaks { rule: rule.clone(), lifetime: lifetime.clone(), from: from.clone() };
        // The same facts are saved for both, so even a run that saves can do without the view.
        let (source, has_solver) = (*source, self.program.failure.is_some());
        for relation in self.program.relations.iter_mut().filter(|relation| relation.visible.is_none() && !has_solver) {
            relation.content.take_if(|content| *content == source);
        }
        Some(streaks)
    }
}
