//! Why an evaluation stopped.

use std::sync::Arc;

use crate::budget::LimitExceeded;
use crate::diagnostic::{Place, Sources};
use crate::value::{Clock, Fault, Tick};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Fault(Fault),
    Limit(LimitExceeded),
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

/// The engine that returned this must not be used again.
#[derive(Clone, Debug)]
pub struct Error {
    pub cause: Cause,
    pub tick: Tick,
    /// The rule and the relation that were being evaluated; neither in the solver.
    pub rule: Option<Place>,
    pub relation: Option<Arc<str>>,
}

impl Error {
    pub fn describe(&self, sources: &Sources, clock: Option<&Clock>) -> String {
        const LONGEST_RULE: usize = 200;
        let tick = clock.and_then(|clock| clock.format(self.tick)).unwrap_or_else(|| self.tick.to_string());
        let cause = match self.cause {
            Cause::Fault(fault) => fault.to_string(),
            Cause::Limit(exceeded) => exceeded.to_string(),
        };
        let doing = match (&self.relation, self.cause) {
            (Some(relation), Cause::Limit(LimitExceeded::Memory(_))) => format!("`{relation}` was growing"),
            (Some(relation), _) => format!("evaluating `{relation}`"),
            (None, _) => "searching for an answer".to_string(),
        };
        let rule = self.rule.map(|place| {
            let text = sources.snippet(place).split_whitespace().collect::<Vec<_>>().join(" ");
            let (shown, rest) = text.split_at(text.floor_char_boundary(LONGEST_RULE));
            format!(
                "\n  in the rule at {}: {shown}{}",
                sources.location(place),
                if rest.is_empty() { "." } else { " …" }
            )
        });
        format!("{cause} at tick {tick}, while {doing}{}", rule.unwrap_or_default())
    }
}
