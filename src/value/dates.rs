//! Reads times that are written as text.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;

use super::{Clock, Tick};

/// The tick of a time in ISO 8601, with or without an offset.
pub fn parse(text: &str, clock: &Clock) -> Option<Tick> {
    match text.parse::<Timestamp>() {
        Ok(time) => clock.tick_at(time.as_nanosecond()),
        Err(_) => clock.tick_at_local(text.parse::<DateTime>().ok()?),
    }
}

/// The tick of a time in a strftime format.
pub fn parse_with_format(text: &str, format: &str, clock: &Clock) -> Option<Tick> {
    let parts = BrokenDownTime::parse(format, text).ok()?;
    match parts.to_timestamp() {
        Ok(time) => clock.tick_at(time.as_nanosecond()),
        Err(_) => clock.tick_at_local(parts.to_datetime().ok()?),
    }
}
