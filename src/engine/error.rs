//! Why an evaluation stopped.

use std::sync::Arc;

use crate::budget::LimitExceeded;
use crate::diagnostic::{Place, Sources};
use crate::value::{Clock, Fault, Tick, show_tick};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Cause {
    Fault(Fault),
    Limit(LimitExceeded),
    /// A cycle of a `#least` or `#greatest` relation gives ever better values.
    ImprovesForEver,
    /// Such a recursion computes with values that are not all numbers, or all text.
    MixedValues,
}

impl From<Fault> for Cause {
    fn from(fault: Fault) -> Cause {
        Cause::Fault(fault)
    }
}

impl From<LimitExceeded> for Cause {
    fn from(exceeded: LimitExceeded) -> Cause {
        Cause::Limit(exceeded)
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Cause::Fault(fault) => fault.fmt(f),
            Cause::Limit(exceeded) => exceeded.fmt(f),
            Cause::ImprovesForEver => f.write_str("a cycle improves a value for ever"),
            Cause::MixedValues => f.write_str("the values that a recursion keeps are neither all numbers nor all text"),
        }
    }
}

/// The engine that returned this must not be used again.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Error {
    pub cause: Cause,
    pub tick: Tick,
    pub activity: Activity,
}

/// What the engine was doing at the tick of an error.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Activity {
    Evaluating {
        relation: Arc<str>,
        rule: Option<Place>,
    },
    Searching,
    /// It had finished the tick, and not begun the next.
    Resting,
}

impl Error {
    pub fn while_resting(exceeded: LimitExceeded, tick: Tick) -> Error {
        Error { cause: exceeded.into(), tick, activity: Activity::Resting }
    }

    /// The last tick whose results are whole.
    pub fn last_good_tick(&self) -> Tick {
        if matches!(self.activity, Activity::Resting) { self.tick } else { self.tick - 1 }
    }

    pub fn rule(&self) -> Option<Place> {
        if let Activity::Evaluating { rule, .. } = self.activity { rule } else { None }
    }

    pub fn describe(&self, sources: &Sources, clock: Option<&Clock>) -> String {
        let tick = show_tick(self.tick, clock);
        let cause = self.cause;
        match &self.activity {
            Activity::Resting => format!("{cause} after tick {tick}"),
            Activity::Searching => format!("{cause} at tick {tick}, while searching for an answer"),
            Activity::Evaluating { relation, rule } => {
                let doing = match self.cause {
                    Cause::Limit(LimitExceeded::Memory(_)) => format!("`{relation}` was growing"),
                    _ => format!("evaluating `{relation}`"),
                };
                let rule = rule.map(|rule| cite(rule, sources)).unwrap_or_default();
                format!("{cause} at tick {tick}, while {doing}{rule}")
            }
        }
    }
}

fn cite(rule: Place, sources: &Sources) -> String {
    const LONGEST_RULE: usize = 200;
    let text = sources.snippet(rule).split_whitespace().collect::<Vec<_>>().join(" ");
    let (shown, rest) = text.split_at(text.floor_char_boundary(LONGEST_RULE));
    let ending = if rest.is_empty() { "." } else { " …" };
    format!("\n  in the rule at {}: {shown}{ending}", sources.location(rule))
}
