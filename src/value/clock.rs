//! What `#clock` declares: how long a tick is, and in which zone the calendar is read.

use std::hash::{Hash, Hasher};

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};

use super::{MAX_TICK, Tick};

/// The calendar repeats after 400 years. jiff's timestamps end a day before the year 9999 does, and its last day is a
/// common stand-in for "never", so that day is worked out one cycle earlier.
const CYCLE_YEARS: i16 = 400;
const CYCLE_NANOSECONDS: i128 = 146_097 * 86_400_000_000_000;

#[derive(Clone, Debug)]
pub struct Clock {
    tick_nanoseconds: i128,
    zone: TimeZone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CalendarUnit {
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl CalendarUnit {
    pub const ALL: [CalendarUnit; 5] = [Self::Hour, Self::Day, Self::Week, Self::Month, Self::Year];

    pub fn name(self) -> &'static str {
        ["hour", "day", "week", "month", "year"][self as usize]
    }

    pub fn named(name: &str) -> Option<CalendarUnit> {
        CalendarUnit::ALL.into_iter().find(|unit| unit.name() == name)
    }

    /// No such unit is longer. Zones have moved by up to a day at once.
    fn longest_in_hours(self) -> i128 {
        [2, 48, 8 * 24, 32 * 24, 367 * 24][self as usize]
    }
}

impl Clock {
    /// `None` if there is no such zone.
    pub fn new(tick_nanoseconds: i128, zone: Option<&str>) -> Option<Clock> {
        let zone = zone.map_or(Some(TimeZone::UTC), |name| TimeZone::get(name).ok())?;
        Some(Clock { tick_nanoseconds, zone })
    }

    pub fn tick_nanoseconds(&self) -> i128 {
        self.tick_nanoseconds
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// The tick that contains a time, given in nanoseconds since the Unix epoch.
    #[inline]
    pub fn tick_at(&self, nanoseconds: i128) -> Option<Tick> {
        // Times within 292 years of 1970 need only the quicker division.
        let tick = match (i64::try_from(nanoseconds), i64::try_from(self.tick_nanoseconds)) {
            (Ok(nanoseconds), Ok(length)) => nanoseconds.div_euclid(length),
            _ => Tick::try_from(nanoseconds.div_euclid(self.tick_nanoseconds)).ok()?,
        };
        Some(tick).filter(|tick| (-MAX_TICK..=MAX_TICK).contains(tick))
    }

    /// `None` outside the years -9999 to 9999.
    pub fn start_of(&self, tick: Tick) -> Option<Timestamp> {
        timestamp(i128::from(tick).checked_mul(self.tick_nanoseconds)?)
    }

    /// The start of a tick, and the years by which that had to be moved back.
    fn start_in_range(&self, tick: Tick) -> Option<(Timestamp, i16)> {
        self.start_of(tick).map(|start| (start, 0)).or_else(|| {
            let earlier =
                timestamp(i128::from(tick).checked_mul(self.tick_nanoseconds)?.checked_sub(CYCLE_NANOSECONDS)?)?;
            (self.zone.to_datetime(earlier).year() + CYCLE_YEARS == 9999).then_some((earlier, CYCLE_YEARS))
        })
    }

    pub fn local_time(&self, tick: Tick) -> Option<DateTime> {
        let (start, years) = self.start_in_range(tick)?;
        let local = self.zone.to_datetime(start);
        if years == 0 { Some(local) } else { local.with().year(local.year() + years).build().ok() }
    }

    /// The start of a tick in RFC 3339.
    pub fn format(&self, tick: Tick) -> Option<String> {
        let (start, years) = self.start_in_range(tick)?;
        // RFC 3339 has no seconds in offsets, as local mean times do, and no sign before the year.
        let offset = Offset::from_seconds(self.zone.to_offset(start).seconds() / 60 * 60).ok()?;
        if offset.to_datetime(start).year() < 0 {
            return None;
        }
        let is_utc = matches!(self.zone.iana_name(), Some("UTC" | "Etc/UTC"));
        let text = if is_utc { start.to_string() } else { start.display_with_offset(offset).to_string() };
        Some(if years == 0 { text } else { format!("9999{}", &text[4..]) })
    }

    /// An upper bound on the number of ticks in one unit.
    pub fn ticks_in(&self, unit: CalendarUnit) -> i128 {
        unit.longest_in_hours() * 3_600_000_000_000 / self.tick_nanoseconds + 1
    }

    /// The first tick that starts in or after the unit which lies `ahead` units after the one where `tick` starts.
    pub fn unit_start(&self, unit: CalendarUnit, tick: Tick, ahead: i8) -> Option<Tick> {
        let mut start = self.floor(unit, self.start_of(tick)?)?;
        for _ in ahead..0 {
            start = self.floor(unit, start.checked_sub(Span::new().nanoseconds(1)).ok()?)?;
        }
        for _ in 0..ahead {
            start = self.following(unit, start)?;
        }
        self.tick_at(start.as_nanosecond() + self.tick_nanoseconds - 1)
    }

    fn floor(&self, unit: CalendarUnit, time: Timestamp) -> Option<Timestamp> {
        let local = self.zone.to_datetime(time);
        let date = local.date();
        self.midnight(match unit {
            CalendarUnit::Hour => {
                let into_hour = Span::new().minutes(local.minute()).seconds(local.second());
                return time.checked_sub(into_hour.nanoseconds(local.subsec_nanosecond())).ok();
            }
            CalendarUnit::Day => date,
            CalendarUnit::Week => date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())).ok()?,
            CalendarUnit::Month => date.first_of_month(),
            CalendarUnit::Year => date.first_of_year(),
        })
    }

    fn following(&self, unit: CalendarUnit, start: Timestamp) -> Option<Timestamp> {
        let length = match unit {
            CalendarUnit::Hour => return start.checked_add(Span::new().hours(1)).ok(),
            CalendarUnit::Day => Span::new().days(1),
            CalendarUnit::Week => Span::new().weeks(1),
            CalendarUnit::Month => Span::new().months(1),
            CalendarUnit::Year => Span::new().years(1),
        };
        self.midnight(self.zone.to_datetime(start).date().checked_add(length).ok()?)
    }

    fn midnight(&self, date: Date) -> Option<Timestamp> {
        self.zone.to_ambiguous_timestamp(date.at(0, 0, 0, 0)).compatible().ok()
    }
}

fn timestamp(nanoseconds: i128) -> Option<Timestamp> {
    let in_range = (Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond()).contains(&nanoseconds);
    in_range.then(|| Timestamp::from_nanosecond(nanoseconds).ok())?
}

impl PartialEq for Clock {
    fn eq(&self, other: &Clock) -> bool {
        self.tick_nanoseconds == other.tick_nanoseconds && self.zone.iana_name() == other.zone.iana_name()
    }
}

impl Eq for Clock {}

impl Hash for Clock {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.tick_nanoseconds, self.zone.iana_name()).hash(state);
    }
}
