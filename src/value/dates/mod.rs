//! Reads times that are written as text.
//!
//! A text alone may leave three things open: which of its numbers is the day, the year, and the pass of a repeated hour.
//! [`Dates`] carries what the earlier times of a file have said about the first two, and refuses to guess.

mod cursor;
mod format;
mod spelling;
mod zones;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Clock, Tick};
use cursor::Cursor;
pub use format::Format;
use zones::Zone;
pub use zones::is_repeated;

/// Nanoseconds since the Unix epoch.
pub type Instant = i128;

/// The tick of a time that can be read in just one way.
pub fn parse(text: &str, clock: &Clock) -> Option<Tick> {
    clock.tick_at(Dates::default().read(text, None, clock, None).ok()?)
}

/// The tick of a time in a `strptime` format.
pub fn parse_with_format(text: &str, format: &str, clock: &Clock) -> Option<Tick> {
    clock.tick_at(Dates::default().read(text, Some(&Format::new(format)?), clock, None).ok()?)
}

/// Whether the text has `strptime` directives, and only such as are known and can count.
pub fn is_format(format: &str) -> bool {
    Format::new(format).is_some()
}

/// The instant of a decimal number whose unit is ten to the power of `unit_digits` nanoseconds, rounded down. It goes by
/// the digits, since a float would lose the nanoseconds.
pub fn unix_time(number: &str, unit_digits: u32) -> Option<Instant> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let fraction = fraction.get(..fraction.len().min(18))?;
    let mut digits: i128 = 0;
    for digit in whole.strip_prefix('-').unwrap_or(whole).chars().chain(fraction.chars()) {
        digits = digits.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())?;
    }
    let signed = if whole.starts_with('-') { -digits } else { digits };
    let shift = exponent.parse::<i32>().ok()?.checked_add(unit_digits as i32 - fraction.len() as i32)?;
    if shift < 0 {
        Some(signed.div_euclid(10i128.saturating_pow(shift.unsigned_abs())))
    } else {
        signed.checked_mul(10i128.checked_pow(shift.unsigned_abs())?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Unreadable,
    NoSuchDate,
    UnknownZone,
    /// Day and month could be either way round.
    DayOrMonthFirst,
    /// A year of two digits could come first or last.
    YearFirstOrLast,
    /// Day and month are the other way round than in an earlier date.
    Contradictory,
    NeedsYear,
}

/// What the times read so far have settled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dates {
    /// For each of [`ORDERS`], whether a date has ruled it out.
    ruled_out: [bool; 3],
    first_year: Option<i16>,
    /// The last time, if years are supplied.
    #[serde(serialize_with = "write_time", deserialize_with = "read_time")]
    previous: Option<DateTime>,
}

fn write_time<S: Serializer>(time: &Option<DateTime>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.to_string()).serialize(serializer)
}

fn read_time<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<DateTime>, D::Error> {
    Option::<String>::deserialize(deserializer)?.map(|text| text.parse().map_err(serde::de::Error::custom)).transpose()
}

/// The places of year, month and day among three numbers.
const ORDERS: [[usize; 3]; 3] = [[2, 1, 0], [2, 0, 1], [0, 1, 2]];
const YEAR_FIRST: usize = 2;

/// A date as far as its text tells.
enum Day {
    Known(Date),
    WithoutYear {
        month: i8,
        day: i8,
    },
    /// The number of a day, from 1.
    OfSomeYear(i16),
    /// What it would be in each of [`ORDERS`].
    OneOf([Option<Date>; 3]),
}

struct Written<'a> {
    day: Day,
    /// `None` for 24:00, the end of the day.
    time: Option<Time>,
    zone: Zone<'a>,
}

impl Written<'_> {
    fn at_unix_time(seconds: &str, fraction: i32) -> Option<Written<'static>> {
        let nanoseconds = if seconds.starts_with('-') { -fraction } else { fraction };
        let utc = Offset::UTC.to_datetime(jiff::Timestamp::new(seconds.parse().ok()?, nanoseconds).ok()?);
        Some(Written { day: Day::Known(utc.date()), time: Some(utc.time()), zone: Zone::Offset(Offset::UTC) })
    }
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

    pub fn previous(&self) -> Option<DateTime> {
        self.previous
    }

    /// Goes on with the years of an `earlier` file that started in the same year.
    pub fn go_on_from(&mut self, earlier: &Dates) {
        if self.first_year == earlier.first_year {
            self.previous = earlier.previous;
        }
    }

    pub fn knows_order(&self) -> bool {
        self.ruled_out.iter().filter(|&&ruled_out| !ruled_out).count() == 1
    }

    pub fn supplies_years(&self) -> bool {
        self.first_year.is_some()
    }

    pub fn has_order_of(&self, other: &Dates) -> bool {
        self.ruled_out == other.ruled_out
    }

    /// Takes over what `other` has learnt about the order of day and month.
    pub fn learn_order(&mut self, other: &Dates) {
        self.ruled_out = other.ruled_out;
    }

    /// `before` is the time of the row before, which decides the pass of a repeated hour.
    pub fn read(
        &mut self,
        text: &str,
        format: Option<&Format>,
        clock: &Clock,
        before: Option<Instant>,
    ) -> Result<Instant, Trouble> {
        let text = text.trim();
        let written = match format {
            Some(format) => format.read(text)?,
            None => rfc_3339(text).or_else(|| iso_8601(text)).map_or_else(|| spelling::read(text), Ok)?,
        };
        let time = written.time.unwrap_or(Time::MAX);
        let date = match written.day {
            Day::Known(date) => Some(date),
            // The year is chosen before the day is checked, so that 29 February cannot move a log to another year.
            Day::WithoutYear { month, day } => {
                let near = |year| Date::new(year, month, day).or_else(|_| Date::new(year, month, day.min(28))).ok();
                Date::new(self.supply_year(near, time)?, month, day).ok()
            }
            Day::OfSomeYear(day) => day_of_year(self.supply_year(|year| day_of_year(year, day.min(365)), time)?, day),
            Day::OneOf(readings) => Some(self.choose(readings)?),
        };
        let date = date.ok_or(Trouble::NoSuchDate)?;
        let local = match written.time {
            Some(time) => date.to_datetime(time),
            None => date.tomorrow().map_err(|_| Trouble::NoSuchDate)?.into(),
        };
        let instant = written.zone.instant(local, clock.zone(), before).ok_or(Trouble::UnknownZone)?;
        if self.first_year.is_some() {
            self.previous = Some(local);
        }
        Ok(instant)
    }

    /// The year that puts a date nearest to the time before.
    fn supply_year(&self, date_in: impl Fn(i16) -> Option<Date>, time: Time) -> Result<i16, Trouble> {
        let first_year = self.first_year.ok_or(Trouble::NeedsYear)?;
        let Some(previous) = self.previous else { return Ok(first_year) };
        let distance = |year: &i16| {
            date_in(*year).map_or(i64::MAX, |date| date.to_datetime(time).duration_since(previous).as_secs().abs())
        };
        Ok((previous.year() - 1..=previous.year() + 1).min_by_key(distance).unwrap_or(first_year))
    }

    fn choose(&mut self, readings: [Option<Date>; 3]) -> Result<Date, Trouble> {
        let left: [Option<Date>; 3] = std::array::from_fn(|order| readings[order].filter(|_| !self.ruled_out[order]));
        let Some(&date) = left.iter().flatten().next() else {
            return Err(if readings == [None; 3] { Trouble::NoSuchDate } else { Trouble::Contradictory });
        };
        self.ruled_out = left.map(|reading| reading.is_none());
        if left.iter().flatten().all(|&other| other == date) {
            Ok(date)
        } else if left[YEAR_FIRST].is_some() {
            Err(Trouble::YearFirstOrLast)
        } else {
            Err(Trouble::DayOrMonthFirst)
        }
    }
}

fn day_of_year(year: i16, day: i16) -> Option<Date> {
    Date::new(year, 1, 1).ok()?.with().day_of_year(day).build().ok()
}

/// The commonest spelling, with or without its offset. This is several times as quick as [`iso_8601`].
#[inline]
fn rfc_3339(text: &str) -> Option<Written<'static>> {
    let mut cursor = Cursor::new(text);
    let year = i16::from(cursor.two_digits()?) * 100 + i16::from(cursor.two_digits()?);
    let mut after = |marks: &[u8]| cursor.next_byte().filter(|mark| marks.contains(mark)).and(cursor.two_digits());
    let date = Date::new(year, after(b"-")?, after(b"-")?).ok()?;
    let (hour, minute, second) = (after(b"T ")?, after(b":")?, after(b":")?);
    let nanosecond = if cursor.eat(b'.') || cursor.eat(b',') { cursor.fraction()? } else { 0 };
    let zone = if cursor.is_at_end() { Zone::Unsaid } else { Zone::Offset(cursor.offset()?) };
    let time = Time::new(hour, minute, second, nanosecond).ok()?;
    cursor.is_at_end().then_some(Written { day: Day::Known(date), time: Some(time), zone })
}

fn iso_8601(text: &str) -> Option<Written<'static>> {
    // jiff's errors are costly, so it sees only what starts as it should.
    if !matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-' | b'0'..=b'9', ..]) {
        return None;
    }
    let (date, time) = text.split_at(text.find(['T', ' ']).unwrap_or(text.len()));
    let is_ordinal = matches!(date.as_bytes(), [_, _, _, _, b'-', _, b'0'..=b'9', _]);
    if is_ordinal || date.get(4..6) == Some("-W") {
        let date = match date.len() {
            _ if is_ordinal => Date::strptime("%Y-%j", date),
            8 => Date::strptime("%G-W%V-%u", format!("{date}-1")),
            _ => Date::strptime("%G-W%V-%u", date),
        };
        return iso_8601(&format!("{}{time}", date.ok()?));
    }
    let pieces = Pieces::parse(text).ok()?;
    let zone = match pieces.to_numeric_offset() {
        Some(offset) => Zone::Offset(offset),
        None => pieces.to_time_zone().ok()?.map_or(Zone::Unsaid, Zone::Named),
    };
    Some(Written { day: Day::Known(pieces.date()), time: Some(pieces.time().unwrap_or(Time::MIN)), zone })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(mut dates: Dates, texts: &[&str]) -> Vec<Result<String, Trouble>> {
        let clock = Clock::new(1_000_000_000, None).unwrap();
        texts.iter().map(|text| dates.read(text, None, &clock, None).map(|time| show(time, &clock))).collect()
    }

    fn show(time: Instant, clock: &Clock) -> String {
        clock.format(clock.tick_at(time).unwrap()).unwrap()
    }

    fn read_in(zone: &str, text: &str, format: Option<&str>) -> Result<String, Trouble> {
        let (clock, format) =
            (Clock::new(1_000_000, Some(zone)).unwrap(), format.map(|text| Format::new(text).unwrap()));
        Dates::default().read(text, format.as_ref(), &clock, None).map(|time| show(time, &clock))
    }

    #[test]
    fn every_directive_of_a_format_counts() {
        for (text, format, time) in [
            ("8 JULY 2021", "%e %b %Y", "2021-07-08T00:00:00Z"),
            ("Thu Jul  8 14:05:09 2021", "%c", "2021-07-08T14:05:09Z"),
            ("07/08/21 02:05:09 pm", "%x %r", "2021-07-08T14:05:09Z"),
            ("2021-07-08 02:05 PM", "%F %H:%M %p", "2021-07-08T14:05:00Z"),
            ("2021-07-08 12 am", "%F %I %p", "2021-07-08T00:00:00Z"),
            ("19 21 189", "%C %y %j", "1921-07-08T00:00:00Z"),
            ("2021-07-08T14:05:09.25Z", "%FT%T%.f%z", "2021-07-08T14:05:09.25Z"),
            ("20210708 1405 -01", "%Y%m%d %H%M %z", "2021-07-08T15:05:00Z"),
            ("2021-07-08 14:05+05:30", "%F %R%z", "2021-07-08T08:35:00Z"),
            ("Jul 8 14:05 CEST 2021", "%b %-d %R %Z %Y", "2021-07-08T12:05:00Z"),
            ("2021-07-08 14:05 +0100 XYZ", "%F %R %z %Z", "2021-07-08T13:05:00Z"),
            ("2021-07-08 14:05 Asia/Tokyo", "%F %R %Q", "2021-07-08T05:05:00Z"),
            ("86400.5", "%s.%f", "1970-01-02T00:00:00.5Z"),
            ("-0.5", "%s.%f", "1969-12-31T23:59:59.5Z"),
            ("2020-W01", "%G-W%V", "2019-12-30T00:00:00Z"),
            ("2021 27 Sun", "%Y %V %a", "2021-07-11T00:00:00Z"),
            ("2021 27 Sun", "%Y %U %a", "2021-07-04T00:00:00Z"),
            ("2021 27", "%Y %U", "2021-07-05T00:00:00Z"),
            ("2021 00 5", "%Y %W %u", "2021-01-01T00:00:00Z"),
            ("2021-Q3", "%Y-Q%q", "2021-07-01T00:00:00Z"),
            ("2021年7月8日", "%Y年%m月%d日", "2021-07-08T00:00:00Z"),
        ] {
            assert_eq!(read_in("UTC", text, Some(format)), Ok(time.into()), "{text}");
        }
        for (text, format) in [("Fri 2021-07-08", "%a %F"), ("2021-07-08 26", "%F %V"), ("2021 53", "%G %V")] {
            assert_eq!(read_in("UTC", text, Some(format)), Err(Trouble::NoSuchDate), "{text}");
        }
        for format in ["plain", "%Y %", "%Y %!", "%V", "%Y %a"] {
            assert!(!is_format(format), "{format}");
        }
    }

    #[test]
    fn an_abbreviation_means_the_zone_of_the_clock_if_that_uses_it() {
        for (zone, text, time) in [
            ("America/Havana", "2021-01-08 14:05 CST", "2021-01-08T14:05:00-05:00"),
            ("Asia/Shanghai", "2021-07-08 01:05 CDT", "2021-07-08T14:05:00+08:00"),
            ("Europe/Dublin", "2021-10-31 01:30 IST", "2021-10-31T01:30:00+01:00"),
            ("Australia/Sydney", "2021-04-04 02:30 AEST", "2021-04-04T02:30:00+10:00"),
            ("UTC", "2021-07-08 14:05 CST +0800", "2021-07-08T06:05:00Z"),
            ("UTC", "2021-07-08 14:05:00 +0300 +03", "2021-07-08T11:05:00Z"),
        ] {
            assert_eq!(read_in(zone, text, None), Ok(time.into()), "{text}");
        }
        assert_eq!(read_in("UTC", "2021-07-08 14:05 BST", None), Err(Trouble::UnknownZone));
    }

    #[test]
    fn the_row_before_decides_the_pass_of_a_repeated_hour() {
        let clock = Clock::new(1_000_000_000, Some("America/New_York")).unwrap();
        let offset_after = |before: &str, text: &str| {
            let before = Dates::default().read(before, None, &clock, None).ok();
            show(Dates::default().read(text, None, &clock, before).unwrap(), &clock)[19..].to_string()
        };
        assert_eq!(offset_after("2021-11-07 01:40", "2021-11-07 01:11"), "-04:00");
        assert_eq!(offset_after("2021-11-07 01:40", "2021-11-07 01:10"), "-05:00");
        assert_eq!(offset_after("2021-11-07 01:10-05:00", "2021-11-07 01:20"), "-05:00");
        assert_eq!(offset_after("2021-11-07 02:00", "2021-11-07 01:59"), "-04:00");
        assert_eq!(offset_after("2022-11-06 01:30", "2021-11-07 01:30"), "-04:00");
    }

    #[test]
    fn a_unix_time_goes_by_its_digits() {
        assert_eq!(unix_time("1900000000.000000001", 9), Some(1_900_000_000_000_000_001));
        assert_eq!(unix_time("-0,25", 6), Some(-250_000));
        assert_eq!(unix_time("1.5e3", 0), Some(1500));
        assert_eq!((unix_time("1e-300", 9), unix_time("1e300", 9)), (Some(0), None));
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
        for text in ["", "soon", "14:05", "2021-07", "2021-07-19 25:00", "19 Jul 2021 13:00 am"] {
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
        assert_eq!(found, [Err(Trouble::DayOrMonthFirst), day(13), day(2), Err(Trouble::Contradictory)]);
    }

    #[test]
    fn a_recent_time_without_a_year_is_not_far_in_the_future() {
        let mut dates = Dates::default();
        dates.expect_recent(jiff::civil::date(2020, 12, 31).into());
        assert_eq!(read_all(dates, &["Mar 1 00:00"]), [Ok("2020-03-01T00:00:00Z".into())]);
        assert_eq!(read_all(dates, &["Jan 1 00:00"]), [Ok("2021-01-01T00:00:00Z".into())]);
    }

    #[test]
    fn a_missing_year_is_the_nearest_to_the_time_before() {
        let found = read_all(Dates::starting_in(Some(2020)), &["Dec 31 24:00", "Dec 31 23:00", "Feb 29 01:00"]);
        let expected = [Ok("2021-01-01T00:00:00Z".into()), Ok("2020-12-31T23:00:00Z".into()), Err(Trouble::NoSuchDate)];
        assert_eq!(found, expected);
    }
}
