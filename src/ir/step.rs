//! The ticks at which a function of the evaluation tick can change.

use std::fmt;

use super::Timebase;
use crate::value::{Clock, Tick};

const SECOND: i128 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    EachTick,
    /// The ticks that are `phase` after a multiple of `period`.
    Periodic {
        period: i64,
        phase: i64,
    },
    /// The ticks at which the local time of `shift` ticks later starts a minute, an hour or a day, or jumps.
    Local {
        seconds: i64,
        shift: i64,
    },
}

impl Step {
    /// The first one after the evaluation tick.
    pub fn next(self, time: &Timebase) -> Tick {
        let next = match self {
            Step::EachTick => None,
            Step::Periodic { period, phase } => {
                let since = (i128::from(time.now) - i128::from(phase)).rem_euclid(period.into()) as i64;
                Some(time.now.saturating_add(period - since))
            }
            Step::Local { seconds, shift } => time
                .clock
                .as_ref()
                .and_then(|clock| next_local(clock, time.now.checked_add(shift)?, seconds)?.checked_sub(shift)),
        };
        next.unwrap_or(time.now + 1)
    }
}

/// `None` beyond the years of the calendar.
fn next_local(clock: &Clock, tick: Tick, seconds: i64) -> Option<Tick> {
    let (start, length) = (clock.start_of(tick)?, i128::from(seconds) * SECOND);
    let local = start.as_nanosecond() + i128::from(clock.zone().to_offset(start).seconds()) * SECOND;
    let mut next = start.as_nanosecond() + length - local.rem_euclid(length);
    if let Some(transition) = clock.zone().following(start).next() {
        next = next.min(transition.timestamp().as_nanosecond());
    }
    clock.tick_at(next + clock.tick_nanoseconds() - 1).filter(|&next| next > tick)
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::EachTick => f.write_str("at each tick"),
            Step::Periodic { period, phase } => write!(f, "every {period} ticks from {phase}"),
            Step::Local { seconds, shift } => write!(f, "every {seconds} s of the local time at now{shift:+}"),
        }
    }
}
