//! Feeds a reasoner a stream in random pieces, and gathers what it shows at each tick.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

use tidelog::{Fact, Reasoner, Value};

use crate::tree::join;

/// A stream fact, or a change to a table.
#[derive(Clone, Debug)]
pub struct Event {
    pub tick: i64,
    pub adds: bool,
    pub relation: &'static str,
    pub values: Vec<Value>,
}

/// As a line of a facts file.
impl Display for Event {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let values = if self.values.is_empty() { String::new() } else { format!("({})", join(&self.values, ",")) };
        write!(f, "@{} {}{}{values}.", self.tick, if self.adds { "" } else { "-" }, self.relation)
    }
}

/// Facts, by how they print.
pub type Shown = BTreeMap<String, Fact>;

/// For each of the ticks, whether it has an answer, and what is shown. The events are in the order of their ticks.
pub fn replay(mut reasoner: Reasoner, events: &[Event], ticks: RangeInclusive<i64>, seed: u64) -> Vec<(bool, Shown)> {
    let mut changes = Vec::new();
    // The reasoner evaluates what it is given at once as a block, so the stream is cut at random.
    let mut random = fastrand::Rng::with_seed(seed);
    let ticks_in_a_block = [1, 3, 30][random.usize(..3)];
    for events in events.chunk_by(|a, b| a.tick == b.tick) {
        for Event { tick, adds, relation, values } in events {
            if *adds { reasoner.push(*tick, relation, values) } else { reasoner.remove(*tick, relation, values) }
                .unwrap();
        }
        if random.usize(..ticks_in_a_block) == 0 {
            changes.extend(reasoner.advance(events[0].tick).unwrap());
        }
    }
    changes.extend(reasoner.advance(*ticks.end()).unwrap());
    changes.extend(reasoner.finish().unwrap());

    let mut current = (true, Shown::new());
    let at_tick = |tick| {
        for change in changes.iter().filter(|change| change.tick == tick) {
            current.0 = change.has_answer;
            change.removed.iter().for_each(|fact| assert!(current.1.remove(&fact.to_string()).is_some()));
            change.added.iter().for_each(|fact| assert!(current.1.insert(fact.to_string(), fact.clone()).is_none()));
        }
        current.clone()
    };
    ticks.map(at_tick).collect()
}

/// The values of the shown facts of one relation.
pub fn rows<'a>(shown: &'a Shown, relation: &str) -> Vec<&'a [Value]> {
    shown.values().filter(|fact| &*fact.relation == relation).map(|fact| &fact.values[..]).collect()
}

/// Whether a value is a float that agrees with `expected` to nine digits.
pub fn is_close(value: &Value, expected: f64) -> bool {
    matches!(value, Value::Float(found) if (found - expected).abs() <= 1e-9 * expected.abs().max(1e-3))
}
