//! Dates as people, mail and logs spell them: `Mon, 19 Jul 2021 10:05 EDT`, `7/19/21 2:05 pm`, `Jul 19 14:05:00`.
//!
//! Trying formats in turn would take the first that fits, where several may. So the text is cut into numbers, words and
//! a time of day, and every reading of the numbers is kept.

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use smallvec::SmallVec;

use super::{Day, ORDERS, Trouble, Written};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const FILLERS: [&str; 7] = ["t", "at", "of", "st", "nd", "rd", "th"];

/// The zones of RFC 2822, and European ones that have a single meaning, in hours east of Greenwich.
const ZONES: [(&str, i8); 18] = [
    ("z", 0),
    ("ut", 0),
    ("utc", 0),
    ("gmt", 0),
    ("est", -5),
    ("edt", -4),
    ("cst", -6),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
    ("wet", 0),
    ("west", 1),
    ("cet", 1),
    ("cest", 2),
    ("eet", 2),
    ("eest", 3),
];

pub fn zone_offset(name: &str) -> Option<Offset> {
    ZONES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, hours)| Offset::constant(hours))
}

#[derive(Default)]
struct Parts<'a> {
    rest: &'a str,
    numbers: SmallVec<[&'a str; 3]>,
    month: Option<i8>,
    /// Hour, minute, second and nanosecond.
    time: Option<(i8, i8, i8, i32)>,
    offset: Option<Offset>,
}

pub(super) fn read(text: &str) -> Result<Written, Trouble> {
    let mut parts = Parts { rest: text, ..Parts::default() };
    parts.scan().ok_or(Trouble::Unreadable)?;
    let time = match parts.time.unwrap_or_default() {
        (24, 0, 0, 0) => None,
        (hour, minute, second, nanosecond) => {
            let second = if second == 60 { 59 } else { second };
            Some(Time::new(hour, minute, second, nanosecond).map_err(|_| Trouble::Unreadable)?)
        }
    };
    let has_dots = parts.numbers.first().is_some_and(|first| text.starts_with(&format!("{first}.")));
    Ok(Written { day: parts.day(has_dots)?, time, zone: parts.offset.map(TimeZone::fixed) })
}

impl<'a> Parts<'a> {
    fn scan(&mut self) -> Option<()> {
        while let Some(next) = self.rest.chars().next() {
            match next {
                '0'..='9' => self.number()?,
                'a'..='z' | 'A'..='Z' => self.word()?,
                '+' | '-' if self.time.is_some() && self.offset.is_none_or(|offset| offset.is_zero()) => {
                    self.numeric_offset()?;
                }
                '(' if self.offset.is_some() && self.rest.ends_with(')') => break,
                '/' | '-' | '.' | ',' | ':' => self.rest = &self.rest[1..],
                space if space.is_whitespace() => self.rest = self.rest.trim_start(),
                _ => return None,
            }
        }
        Some(())
    }

    fn take(&mut self, belongs: fn(&u8) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.bytes().take_while(belongs).count());
        taken
    }

    /// The digits after one of `marks`, if that is what comes next.
    fn digits_after(&mut self, marks: &[char]) -> Option<&'a str> {
        self.rest =
            self.rest.strip_prefix(marks).filter(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))?;
        Some(self.take(u8::is_ascii_digit))
    }

    fn number(&mut self) -> Option<()> {
        let digits = self.take(u8::is_ascii_digit);
        if digits.len() > 2 || !self.rest.starts_with(':') {
            self.numbers.push(digits);
            return (self.numbers.len() <= 4 && matches!(digits.len(), 1 | 2 | 4)).then_some(());
        }
        let minute = self.digits_after(&[':'])?.parse().ok()?;
        let second = self.digits_after(&[':']);
        let fraction = second.and_then(|_| self.digits_after(&['.', ','])).unwrap_or("");
        let nanosecond =
            fraction.bytes().chain([b'0'; 9]).take(9).fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
        let time = (digits.parse().ok()?, minute, second.unwrap_or("0").parse().ok()?, nanosecond);
        self.time.replace(time).is_none().then_some(())
    }

    fn word(&mut self) -> Option<()> {
        let word = self.take(|byte| byte.is_ascii_alphabetic() || *byte == b'.').replace('.', "").to_ascii_lowercase();
        let abbreviates = |name: &&str| word.len() >= 3 && name.starts_with(&word);
        if let Some(month) = MONTHS.iter().position(abbreviates) {
            self.month.replace(month as i8 + 1).is_none().then_some(())
        } else if word == "am" || word == "pm" {
            if self.time.is_none() {
                self.time = Some((self.numbers.pop()?.parse().ok()?, 0, 0, 0));
            }
            let (hour, ..) = self.time.as_mut().filter(|(hour, ..)| *hour <= 12)?;
            *hour = *hour % 12 + if word == "pm" { 12 } else { 0 };
            Some(())
        } else if let Some(offset) = zone_offset(&word) {
            self.offset.get_or_insert(offset);
            Some(())
        } else {
            (WEEKDAYS.iter().any(abbreviates) || FILLERS.contains(&word.as_str())).then_some(())
        }
    }

    fn numeric_offset(&mut self) -> Option<()> {
        let sign = if self.rest.starts_with('-') { -1 } else { 1 };
        let digits = self.digits_after(&['+', '-'])?;
        let (hours, minutes) = match digits.len() {
            1 | 2 => (digits, self.digits_after(&[':']).unwrap_or("0")),
            4 => digits.split_at(2),
            _ => return None,
        };
        let (hours, minutes) =
            (hours.parse::<i32>().ok()?, minutes.parse::<i32>().ok().filter(|&minutes| minutes < 60)?);
        self.offset = Some(Offset::from_seconds(sign * (hours * 3600 + minutes * 60)).ok()?);
        Some(())
    }

    fn day(&self, has_dots: bool) -> Result<Day, Trouble> {
        let known = |date: Option<Date>| date.map(Day::Known).ok_or(Trouble::NoSuchDate);
        match (self.month, &self.numbers[..]) {
            (Some(month), [day]) => Ok(Day::WithoutYear { month, day: day.parse().map_err(|_| Trouble::Unreadable)? }),
            (Some(month), [year, day]) if year.len() == 4 => known(date(year, Some(month), day)),
            // RFC 2822, which has a zone, starts its century earlier.
            (Some(month), [day, year]) if self.offset.is_some() && year.len() == 2 && *year >= "50" => {
                known(date(&format!("19{year}"), Some(month), day))
            }
            (Some(month), [day, year]) => known(date(year, Some(month), day)),
            (None, [year, month, day]) if year.len() == 4 => known(date(year, month.parse().ok(), day)),
            (None, numbers @ [_, _, _]) => Ok(Day::OneOf(ORDERS.map(|[year, month, day]| {
                date(numbers[year], numbers[month].parse().ok(), numbers[day]).filter(|_| year != 0 || !has_dots)
            }))),
            _ => Err(Trouble::Unreadable),
        }
    }
}

/// A year of two digits lies between 1969 and 2068, as in POSIX.
fn date(year: &str, month: Option<i8>, day: &str) -> Option<Date> {
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year) => year,
        (2, year @ 69..) => 1900 + year,
        (2, year) => 2000 + year,
        _ => return None,
    };
    Date::new(year, month?, day.parse().ok().filter(|_| day.len() <= 2)?).ok()
}
