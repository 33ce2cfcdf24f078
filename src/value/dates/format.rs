//! Times in a `strptime` format, which is compiled once.
//!
//! It reads what glibc reads in the C locale, and also `%f`, `%.f`, `%:z`, `%Q` and `%q`. Where glibc reads a field and
//! ignores it, here the field decides the date, or must agree with the fields that do.

use jiff::civil::{Date, ISOWeekDate, Time, Weekday};
use jiff::tz::TimeZone;

use super::cursor::{Cursor, MONTHS, WEEKDAYS, full_year};
use super::{Day, Trouble, Written, Zone};

#[derive(Clone, Debug)]
pub struct Format {
    items: Vec<Item>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Byte(u8),
    /// Any amount of white space, or none.
    Space,
    Number {
        field: Field,
        least: i16,
        most: i16,
        digits: u8,
    },
    MonthName,
    WeekdayName,
    AmOrPm,
    Fraction,
    /// A point and a fraction, or nothing.
    OptionalFraction,
    UnixSeconds,
    Offset,
    ZoneName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Year,
    Century,
    YearOfCentury,
    Quarter,
    Month,
    Day,
    DayOfYear,
    /// Sunday is 0 or 7.
    Weekday,
    IsoYear,
    IsoYearOfCentury,
    IsoWeek,
    WeekFromSunday,
    WeekFromMonday,
    Hour,
    HourOfHalfDay,
    Minute,
    Second,
}

const WEEKS: [Field; 3] = [Field::IsoWeek, Field::WeekFromSunday, Field::WeekFromMonday];

/// What a text has said.
#[derive(Default)]
struct Fields<'a> {
    numbers: [Option<i16>; Field::Second as usize + 1],
    is_afternoon: Option<bool>,
    nanosecond: i32,
    unix_seconds: Option<&'a str>,
    zone: Zone<'a>,
}

impl Format {
    /// `None` if it has no directive, an unknown one, or one that could not count.
    pub fn new(format: &str) -> Option<Format> {
        let mut compiled = Format { items: Vec::new() };
        compiled.compile(format.trim())?;
        (format.contains('%') && compiled.honours_weeks()).then_some(compiled)
    }

    fn compile(&mut self, format: &str) -> Option<()> {
        let mut cursor = Cursor::new(format);
        while let Some(byte) = cursor.next_byte() {
            if byte != b'%' {
                self.items.push(if byte.is_ascii_whitespace() { Item::Space } else { Item::Byte(byte) });
                continue;
            }
            // Padding, widths and the locale's alternatives matter only for printing.
            let flags = cursor.take(|byte| b"_-^#:.EO".contains(&byte) || byte.is_ascii_digit());
            match cursor.next_byte()? {
                b'c' => self.compile("%a %b %e %H:%M:%S %Y")?,
                b'D' | b'x' => self.compile("%m/%d/%y")?,
                b'F' => self.compile("%Y-%m-%d")?,
                b'r' => self.compile("%I:%M:%S %p")?,
                b'R' => self.compile("%H:%M")?,
                b'T' | b'X' => self.compile("%H:%M:%S")?,
                b'f' if flags.contains('.') => self.items.push(Item::OptionalFraction),
                letter => self.items.push(directive(letter)?),
            }
        }
        Some(())
    }

    fn has(&self, fields: &[Field]) -> bool {
        self.items.iter().any(|item| match item {
            Item::Number { field, .. } => fields.contains(field),
            Item::WeekdayName => fields.contains(&Field::Weekday),
            _ => false,
        })
    }

    /// A week needs a year, and a weekday needs a week or a day.
    fn honours_weeks(&self) -> bool {
        use Field::*;
        let has_year = self.has(&[Year, Century, YearOfCentury, IsoYear, IsoYearOfCentury]);
        let places_weekday = self.has(&WEEKS) || self.has(&[Day, DayOfYear]) || self.items.contains(&Item::UnixSeconds);
        (has_year || !self.has(&WEEKS)) && (places_weekday || !self.has(&[Weekday]))
    }

    pub(super) fn read<'a>(&self, text: &'a str) -> Result<Written<'a>, Trouble> {
        let (mut cursor, mut fields) = (Cursor::new(text), Fields::default());
        for &item in &self.items {
            fields.read(item, &mut cursor).ok_or(Trouble::Unreadable)?;
        }
        if !cursor.is_at_end() {
            return Err(Trouble::Unreadable);
        }
        if let Some(seconds) = fields.unix_seconds {
            return Written::at_unix_time(seconds, fields.nanosecond).ok_or(Trouble::NoSuchDate);
        }
        let time = fields.time().ok_or(Trouble::Unreadable)?;
        Ok(Written { day: fields.day().ok_or(Trouble::NoSuchDate)?, time: Some(time), zone: fields.zone })
    }
}

fn directive(letter: u8) -> Option<Item> {
    let number = |field, least, most, digits| Item::Number { field, least, most, digits };
    Some(match letter {
        b'%' => Item::Byte(b'%'),
        b'n' | b't' => Item::Space,
        b'Y' => number(Field::Year, 0, 9999, 4),
        b'C' => number(Field::Century, 0, 99, 2),
        b'y' => number(Field::YearOfCentury, 0, 99, 2),
        b'q' => number(Field::Quarter, 1, 4, 1),
        b'm' => number(Field::Month, 1, 12, 2),
        b'b' | b'B' | b'h' => Item::MonthName,
        b'd' | b'e' => number(Field::Day, 1, 31, 2),
        b'j' => number(Field::DayOfYear, 1, 366, 3),
        b'a' | b'A' => Item::WeekdayName,
        b'u' => number(Field::Weekday, 1, 7, 1),
        b'w' => number(Field::Weekday, 0, 6, 1),
        b'G' => number(Field::IsoYear, 0, 9999, 4),
        b'g' => number(Field::IsoYearOfCentury, 0, 99, 2),
        b'V' => number(Field::IsoWeek, 1, 53, 2),
        b'U' => number(Field::WeekFromSunday, 0, 53, 2),
        b'W' => number(Field::WeekFromMonday, 0, 53, 2),
        b'H' | b'k' => number(Field::Hour, 0, 23, 2),
        b'I' | b'l' => number(Field::HourOfHalfDay, 1, 12, 2),
        b'p' | b'P' => Item::AmOrPm,
        b'M' => number(Field::Minute, 0, 59, 2),
        b'S' => number(Field::Second, 0, 61, 2),
        b'f' | b'N' => Item::Fraction,
        b's' => Item::UnixSeconds,
        b'z' => Item::Offset,
        b'Z' | b'Q' => Item::ZoneName,
        _ => return None,
    })
}

impl<'a> Fields<'a> {
    fn get(&self, field: Field) -> Option<i16> {
        self.numbers[field as usize]
    }

    fn set(&mut self, field: Field, number: i16) {
        self.numbers[field as usize] = Some(number);
    }

    #[inline]
    fn read(&mut self, item: Item, cursor: &mut Cursor<'a>) -> Option<()> {
        match item {
            Item::Byte(byte) => cursor.expect(byte)?,
            Item::Space => cursor.skip_space(),
            Item::Number { field, least, most, digits } => {
                cursor.skip_space();
                // As in glibc, a number ends where another digit would make it too large.
                let (mut number, mut count) = (cursor.digit()?, 1);
                while count < digits
                    && number * 10 <= most
                    && let Some(digit) = cursor.digit()
                {
                    (number, count) = (number * 10 + digit, count + 1);
                }
                if number < least || number > most {
                    return None;
                }
                self.set(field, number);
            }
            Item::MonthName => self.set(Field::Month, cursor.name(&MONTHS)? + 1),
            Item::WeekdayName => self.set(Field::Weekday, cursor.name(&WEEKDAYS)? + 1),
            Item::AmOrPm => self.is_afternoon = Some(cursor.name(&["am", "pm"])? == 1),
            Item::Fraction => self.nanosecond = cursor.fraction()?,
            Item::OptionalFraction => {
                if cursor.eat(b'.') {
                    self.nanosecond = cursor.fraction()?;
                }
            }
            Item::UnixSeconds => self.unix_seconds = Some(cursor.take(|byte| byte == b'-' || byte.is_ascii_digit())),
            Item::Offset => {
                cursor.skip_space();
                self.zone = Zone::Offset(cursor.offset()?);
            }
            Item::ZoneName => self.read_zone_name(cursor)?,
        }
        Some(())
    }

    /// An abbreviation, a name such as `Europe/Oslo`, or an offset, which is all that some zones have for a name.
    fn read_zone_name(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        cursor.skip_space();
        let mut ahead = *cursor;
        let word = ahead.take(|byte| byte.is_ascii_alphabetic());
        let zone = if word.is_empty() {
            Zone::Offset(cursor.offset()?)
        } else if ahead.eat(b'/') {
            let name = cursor.take(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(&byte));
            Zone::Named(TimeZone::get(name).ok()?)
        } else {
            *cursor = ahead;
            Zone::Abbreviation(word)
        };
        if !matches!(self.zone, Zone::Offset(_)) {
            self.zone = zone;
        }
        Some(())
    }

    fn time(&self) -> Option<Time> {
        let hour = match (self.get(Field::Hour), self.get(Field::HourOfHalfDay), self.is_afternoon) {
            (Some(hour), _, None) | (Some(hour @ 13..), _, Some(true)) => hour,
            (Some(13..), _, Some(false)) => return None,
            (hour, of_half_day, is_afternoon) => {
                hour.or(of_half_day).unwrap_or(0) % 12 + if is_afternoon == Some(true) { 12 } else { 0 }
            }
        };
        let (minute, second) = (self.get(Field::Minute).unwrap_or(0), self.get(Field::Second).unwrap_or(0));
        Time::new(hour as i8, minute as i8, second.min(59) as i8, self.nanosecond).ok()
    }

    fn year(&self, whole: Field, of_century: Field) -> Option<i16> {
        match (self.get(whole), self.get(Field::Century), self.get(of_century)) {
            (Some(year), ..) => Some(year),
            (None, Some(century), Some(year)) => Some(century * 100 + year),
            (None, _, year) => year.map(full_year),
        }
    }

    fn day(&self) -> Option<Day> {
        let iso_year = self.year(Field::IsoYear, Field::IsoYearOfCentury);
        let own_year = self.year(Field::Year, Field::YearOfCentury);
        let month = self.get(Field::Month).or(self.get(Field::Quarter).map(|quarter| quarter * 3 - 2));
        let (day, day_of_year) = (self.get(Field::Day), self.get(Field::DayOfYear));
        let Some(year) = own_year.or(iso_year).or(self.get(Field::Century).map(|century| century * 100)) else {
            return match day_of_year {
                Some(day) => Some(Day::OfSomeYear(day)),
                None => Some(Day::WithoutYear { month: month? as i8, day: day.unwrap_or(1) as i8 }),
            };
        };
        let weekday = Weekday::from_sunday_zero_offset((self.get(Field::Weekday).unwrap_or(1) % 7) as i8).ok()?;
        let date = if let Some(day) = day_of_year {
            super::day_of_year(year, day)?
        } else if let Some(day) = day {
            Date::new(year, month.unwrap_or(1) as i8, day as i8).ok()?
        } else if let Some(week) = self.get(Field::IsoWeek) {
            ISOWeekDate::new(iso_year.unwrap_or(year), week as i8, weekday).ok()?.date()
        } else if let Some(week) = self.get(Field::WeekFromSunday) {
            return day_in_week(year, week, Weekday::Sunday, weekday).map(Day::Known);
        } else if let Some(week) = self.get(Field::WeekFromMonday) {
            return day_in_week(year, week, Weekday::Monday, weekday).map(Day::Known);
        } else if own_year.is_none() && iso_year.is_some() && month.is_none() {
            ISOWeekDate::new(year, 1, weekday).ok()?.date()
        } else {
            Date::new(year, month.unwrap_or(1) as i8, 1).ok()?
        };
        let is_in_its_year = iso_year.is_none_or(|year| year == date.iso_week_date().year());
        (is_in_its_year && self.agrees_with(date)).then_some(Day::Known(date))
    }

    fn agrees_with(&self, date: Date) -> bool {
        let week_from = |first: Weekday| (date.day_of_year() + 6 - i16::from(date.weekday().since(first))) / 7;
        self.get(Field::Month).is_none_or(|month| month == i16::from(date.month()))
            && self.get(Field::Day).is_none_or(|day| day == i16::from(date.day()))
            && self.get(Field::Weekday).is_none_or(|day| day % 7 == i16::from(date.weekday().to_sunday_zero_offset()))
            && self.get(Field::IsoWeek).is_none_or(|week| week == i16::from(date.iso_week_date().week()))
            && self.get(Field::WeekFromSunday).is_none_or(|week| week == week_from(Weekday::Sunday))
            && self.get(Field::WeekFromMonday).is_none_or(|week| week == week_from(Weekday::Monday))
    }
}

/// Week 1 starts on the year's first `week_start`, so the start of week 0 lies in the year before.
fn day_in_week(year: i16, week: i16, week_start: Weekday, weekday: Weekday) -> Option<Date> {
    let week_one = Date::new(year, 1, 1).ok()?.nth_weekday_of_month(1, week_start).ok()?;
    week_one.checked_add(jiff::Span::new().days((week - 1) * 7 + i16::from(weekday.since(week_start)))).ok()
}
