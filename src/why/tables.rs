//! Explains a fact of a table by the change that added or removed it.

use hashbrown::{HashMap, HashSet};

use super::Explainer;
use super::facts::Goal;
use super::tree::Line;
use crate::program::REMOVED;
use crate::value::{Tick, Value};

/// A change, or without a tick a fact of the first contents.
struct Change<'a> {
    tick: Option<Tick>,
    values: &'a [Value],
    is_removal: bool,
    location: String,
}

impl Explainer<'_> {
    pub(super) fn in_table(&self, line: Line, goal: &Goal) -> Line {
        let changes = self.changes(goal);
        let (past, future) = changes.split_at(changes.partition_point(|change| change.tick <= Some(goal.tick)));
        // Adding what is there, or removing what is not, changes nothing.
        let (mut added, mut removed) = (HashMap::new(), None);
        for change in past {
            if !change.is_removal {
                added.entry(change.values).or_insert(change);
            } else if added.remove(change.values).is_some() {
                removed = Some(change);
            }
        }
        let (verb, change) = match (goal.holds, removed) {
            (true, _) => ("added at", added.into_values().min_by_key(|change| change.tick)),
            (false, Some(removal)) => ("removed at", Some(removal)),
            (false, None) => ("not added before", future.iter().find(|change| !change.is_removal)),
        };
        let Some(Change { tick, values, location, .. }) = change else { return line.aside("never added") };
        let Some(tick) = tick else { return line.aside(format!("from the start, {location}")) };
        let mut subject = String::new();
        if goal.values.contains(&None) && removed.is_some() {
            let values: Vec<_> = values.iter().cloned().map(Some).collect();
            subject = self.show_fact(goal.relation, None, &values) + " was ";
        }
        line.aside(format!("{subject}{verb} {}, {location}", self.replay.show(*tick)))
    }

    /// The changes that fit the goal, in order. Of those to one fact in one tick, it has only the last.
    fn changes(&self, goal: &Goal) -> Vec<Change<'_>> {
        let (program, arity) = (self.replay.program, goal.values.len());
        let written = program.facts.iter().filter(|fact| goal.fits(Some(fact.relation), &fact.values));
        let written = written.map(|fact| (fact.tick, &fact.values, self.sources.location(fact.place)));
        let read = self.replay.arrivals.iter().filter(|arrival| goal.fits(arrival.relation, &arrival.values));
        let read = read.map(|arrival| (arrival.tick, &arrival.values, format!("{}:{}", arrival.file, arrival.line)));
        let (mut changes, mut seen) = (Vec::new(), HashSet::new());
        for (tick, cells, location) in written.chain(read).rev() {
            let (values, sign) = cells.split_at(arity);
            if seen.insert((tick, values)) {
                changes.push(Change { tick, values, is_removal: sign == [Value::Int(REMOVED)], location });
            }
        }
        changes.reverse();
        changes.sort_by_key(|change| change.tick);
        changes
    }
}
