//! Reads times that are written as text.
//!
//! A text alone may leave two things open: which of its numbers is the day, and the year. [`Dates`] carries what the
//! earlier times of a file have said about both, and refuses to guess.

mod spelling;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::{Clock, Tick};

/// The tick of a time that can be read in just one way.
pub fn parse(text: &str, clock: &Clock) -> Option<Tick> {
    Dates::default().read(text, clock).ok()
}

/// The tick of a time in a strftime format.
pub fn parse_with_format(text: &str, format: &str, clock: &Clock) -> Option<Tick> {
    Dates::default().read_with_format(text, format, clock).ok()
}

/// Whether the text has strftime directives, and only known ones.
pub fn is_format(format: &str) -> bool {
    format.contains('%')
        && jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::new(jiff::Timestamp::UNIX_EPOCH, TimeZone::UTC))
            .is_ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Unreadable,
    NoSuchDate,
    /// Day and month could be either way round.
    Ambiguous,
    /// Day and month are the other way round than in an earlier date.
    Contradictory,
    NeedsYear,
}

/// What the times read so far have settled.
#[derive(Clone, Debug, Default)]
pub struct Dates {
    /// For each of [`ORDERS`], whether a date has ruled it out.
    ruled_out: [bool; 3],
    first_year: Option<i16>,
    previous: Option<DateTime>,
}

/// The places of year, month and day among three numbers.
const ORDERS: [[usize; 3]; 3] = [[2, 1, 0], [2, 0, 1], [0, 1, 2]];

/// A date as far as its text tells.
enum Day {
    Known(Date),
    WithoutYear {
        month: i8,
        day: i8,
    },
    /// What it would be in each of [`ORDERS`].
    OneOf([Option<Date>; 3]),
}

struct Written {
    day: Day,
    /// `None` for 24:00, the end of the day.
    time: Option<Time>,
    zone: Option<TimeZone>,
}

impl Dates {
    /// The first time without a year lies in `year`, and each later one as near as can be to the one before.
    pub fn starting_in(year: Option<i16>) -> Dates {
        Dates { first_year: year, ..Dates::default() }
    }

    /// If the next time has no year, it lies in the twelve months that end about two days after `now`.
    pub fn expect_recent(&mut self, now: DateTime) {
        (self.first_year, self.previous) = (Some(now.year()), Some(now.saturating_sub(jiff::Span::new().days(180))));
    }

    pub fn supplies_years(&self) -> bool {
        self.first_year.is_some()
    }

    pub fn knows_order(&self) -> bool {
        self.ruled_out.iter().filter(|&&ruled_out| !ruled_out).count() == 1
    }

    /// Takes over what `other` has learnt about the order of day and month.
    pub fn learn_order(&mut self, other: &Dates) {
        self.ruled_out = other.ruled_out;
    }

    pub fn read(&mut self, text: &str, clock: &Clock) -> Result<Tick, Trouble> {
        let text = text.trim();
        self.place(iso_8601(text).map_or_else(|| spelling::read(text), Ok)?, clock)
    }

    pub fn read_with_format(&mut self, text: &str, format: &str, clock: &Clock) -> Result<Tick, Trouble> {
        // jiff reads no zone abbreviations, since most of them are ambiguous.
        let (text, format, named_offset) = match (text.trim().rsplit_once(' '), format.trim().strip_suffix(" %Z")) {
            (Some((text, name)), Some(format)) => {
                (text, format, Some(spelling::zone_offset(name).ok_or(Trouble::Unreadable)?))
            }
            _ => (text.trim(), format.trim(), None),
        };
        let parts = BrokenDownTime::parse(format, text).map_err(|_| Trouble::Unreadable)?;
        if let Some(time) = parts.timestamp() {
            return clock.tick_at(time.as_nanosecond()).ok_or(Trouble::NoSuchDate);
        }
        let day = match (parts.to_date(), parts.year(), parts.month(), parts.day()) {
            (Ok(date), ..) => Day::Known(date),
            (_, None, Some(month), Some(day)) => Day::WithoutYear { month, day },
            (_, Some(year), month, None) if parts.day_of_year().is_none() => {
                Day::Known(Date::new(year, month.unwrap_or(1), 1).map_err(|_| Trouble::NoSuchDate)?)
            }
            _ => return Err(Trouble::NoSuchDate),
        };
        let zone = zone(parts.offset().or(named_offset), parts.iana_time_zone()).ok_or(Trouble::Unreadable)?;
        self.place(Written { day, time: Some(parts.to_time().map_err(|_| Trouble::Unreadable)?), zone }, clock)
    }

    fn place(&mut self, written: Written, clock: &Clock) -> Result<Tick, Trouble> {
        let date = match written.day {
            Day::Known(date) => date,
            Day::WithoutYear { month, day } => self.supply_year(month, day, written.time.unwrap_or(Time::MAX))?,
            Day::OneOf(readings) => self.choose(readings)?,
        };
        let local = match written.time {
            Some(time) => date.to_datetime(time),
            None => date.tomorrow().map_err(|_| Trouble::NoSuchDate)?.into(),
        };
        self.previous = Some(local);
        clock.tick_at_local(local, written.zone.as_ref().unwrap_or(clock.zone())).ok_or(Trouble::NoSuchDate)
    }

    fn supply_year(&self, month: i8, day: i8, time: Time) -> Result<Date, Trouble> {
        let first_year = self.first_year.ok_or(Trouble::NeedsYear)?;
        let Some(previous) = self.previous else {
            return Date::new(first_year, month, day).map_err(|_| Trouble::NoSuchDate);
        };
        // The year is chosen before the day is checked, so that 29 February cannot move a log to another year.
        let distance = |year: &i16| {
            let near = Date::new(*year, month, day).or_else(|_| Date::new(*year, month, day.min(28)));
            near.map_or(i64::MAX, |date| date.to_datetime(time).duration_since(previous).as_secs().abs())
        };
        let year = (previous.year() - 1..=previous.year() + 1).min_by_key(distance).unwrap_or(first_year);
        Date::new(year, month, day).map_err(|_| Trouble::NoSuchDate)
    }

    fn choose(&mut self, readings: [Option<Date>; 3]) -> Result<Date, Trouble> {
        let left: [Option<Date>; 3] = std::array::from_fn(|order| readings[order].filter(|_| !self.ruled_out[order]));
        let Some(&date) = left.iter().flatten().next() else {
            return Err(if readings == [None; 3] { Trouble::NoSuchDate } else { Trouble::Contradictory });
        };
        self.ruled_out = left.map(|reading| reading.is_none());
        if left.iter().flatten().all(|&other| other == date) { Ok(date) } else { Err(Trouble::Ambiguous) }
    }
}

fn iso_8601(text: &str) -> Option<Written> {
    // jiff's errors are costly, so it sees only what starts with a year.
    if !text.as_bytes().get(..4)?.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let (date, time) = text.split_at(text.find(['T', ' ']).unwrap_or(text.len()));
    let is_ordinal = matches!(date.as_bytes(), [_, _, _, _, b'-', _, b'0'..=b'9', _]);
    if is_ordinal || date.contains("-W") {
        let date = Date::strptime(if is_ordinal { "%Y-%j" } else { "%G-W%V-%u" }, date).ok()?;
        return iso_8601(&format!("{date}{time}"));
    }
    let pieces = Pieces::parse(text).ok()?;
    let zone = match pieces.to_numeric_offset() {
        Some(offset) => Some(TimeZone::fixed(offset)),
        None => pieces.to_time_zone().ok()?,
    };
    Some(Written { day: Day::Known(pieces.date()), time: Some(pieces.time().unwrap_or(Time::MIN)), zone })
}

/// The zone that a text gives, if any; `None` if it names one that does not exist.
fn zone(offset: Option<Offset>, name: Option<&str>) -> Option<Option<TimeZone>> {
    match (offset, name) {
        (None, Some(name)) => TimeZone::get(name).ok().map(Some),
        _ => Some(offset.map(TimeZone::fixed)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(mut dates: Dates, texts: &[&str]) -> Vec<Result<String, Trouble>> {
        let clock = Clock::new(1_000_000_000, None).unwrap();
        texts.iter().map(|text| dates.read(text, &clock).map(|tick| clock.format(tick).unwrap())).collect()
    }

    #[test]
    fn spellings_of_one_time_agree() {
        for text in [
            "2021-07-19T14:05:00Z",
            "2021-07-19 14:05",
            "2021-07-19 14:05:00,750",
            "2021-07-19 16:05:00 +0200",
            "2021-07-19 14:05:00 UTC",
            "2021-07-19T16:05[Europe/Paris]",
            "20210719T140500Z",
            "2021-W29-1T14:05Z",
            "2021-200T14:05Z",
            "2021/7/19 2:05 pm",
            "Mon, 19 Jul 2021 10:05:00 EDT",
            "Mon, 19 Jul 2021 07:05:00 -0700 (PDT)",
            "Mon Jul 19 14:05:00 2021",
            "Mon Jul 19 16:05:00 CEST 2021",
            "Mon Jul 19 2021 19:35:00 GMT+0530 (India Standard Time)",
            "July 19th, 2021 at 2:05 P.M.",
            "19-Jul-21 14:05",
            "19/Jul/2021:15:05:00 +0100",
            "19.07.2021 14:05",
            "7/19/21 14:05",
        ] {
            assert_eq!(read_all(Dates::default(), &[text]), [Ok("2021-07-19T14:05:00Z".into())], "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in ["", "soon", "14:05", "2021-07", "2021-07-19 25:00", "2021-07-19 14:05 IST", "19 Jul 2021 13:00 am"]
        {
            assert_eq!(read_all(Dates::default(), &[text]), [Err(Trouble::Unreadable)], "{text}");
        }
        assert_eq!(read_all(Dates::default(), &["2021-02-29"]), [Err(Trouble::NoSuchDate)]);
    }

    #[test]
    fn far_and_short_years_are_read_as_meant() {
        let found = read_all(Dates::default(), &["9999-12-31T23:59:59", "13 Apr 55 06:00 GMT", "13-Apr-55"]);
        let expected = ["9999-12-31T23:59:59Z", "1955-04-13T06:00:00Z", "2055-04-13T00:00:00Z"];
        assert_eq!(found, expected.map(|time| Ok(time.into())));
    }

    #[test]
    fn one_date_settles_day_and_month() {
        let found = read_all(Dates::default(), &["02/01/2021", "13/01/2021", "02/01/2021", "01/14/2021"]);
        let day = |day: u8| Ok(format!("2021-01-{day:02}T00:00:00Z"));
        assert_eq!(found, [Err(Trouble::Ambiguous), day(13), day(2), Err(Trouble::Contradictory)]);
    }

    #[test]
    fn a_recent_time_without_a_year_is_not_far_in_the_future() {
        let mut dates = Dates::default();
        dates.expect_recent(jiff::civil::date(2020, 12, 31).into());
        assert_eq!(read_all(dates.clone(), &["Mar 1 00:00"]), [Ok("2020-03-01T00:00:00Z".into())]);
        assert_eq!(read_all(dates, &["Jan 1 00:00"]), [Ok("2021-01-01T00:00:00Z".into())]);
    }

    #[test]
    fn a_missing_year_is_the_nearest_to_the_time_before() {
        let found = read_all(Dates::starting_in(Some(2020)), &["Dec 31 24:00", "Dec 31 23:00", "Feb 29 01:00"]);
        let expected = [Ok("2021-01-01T00:00:00Z".into()), Ok("2020-12-31T23:00:00Z".into()), Err(Trouble::NoSuchDate)];
        assert_eq!(found, expected);
    }
}
