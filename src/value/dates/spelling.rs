//! Dates as people, mail and logs spell them: `Mon, 19 Jul 2021 10:05 EDT`, `7/19/21 2:05 pm`, `Jul 19 14:05:00`.
//!
//! Trying formats in turn would take the first that fits, where several may. So the text is cut into numbers, words and
//! a time of day, and every reading of the numbers is kept.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use smallvec::SmallVec;

use super::cursor::{Cursor, MONTHS, WEEKDAYS, full_year};
use super::zones::usual_offset;
use super::{Day, ORDERS, Trouble, Written, Zone};

const FILLERS: [&str; 7] = ["t", "at", "of", "st", "nd", "rd", "th"];

struct Parts<'a> {
    cursor: Cursor<'a>,
    numbers: SmallVec<[&'a str; 4]>,
    month: Option<i8>,
    /// Hour, minute, second and nanosecond.
    time: Option<(i8, i8, i8, i32)>,
    offset: Option<Offset>,
    abbreviation: Option<&'a str>,
}

pub(super) fn read(text: &str) -> Result<Written<'_>, Trouble> {
    let cursor = Cursor::new(text);
    let mut parts =
        Parts { cursor, numbers: SmallVec::new(), month: None, time: None, offset: None, abbreviation: None };
    parts.scan().ok_or(Trouble::Unreadable)?;
    let time = match parts.time.unwrap_or_default() {
        (24, 0, 0, 0) => None,
        (hour, minute, second, nanosecond) => {
            let second = if second == 60 { 59 } else { second };
            Some(Time::new(hour, minute, second, nanosecond).map_err(|_| Trouble::Unreadable)?)
        }
    };
    let zone = match (parts.offset, parts.abbreviation) {
        (Some(offset), _) => Zone::Offset(offset),
        (None, Some(name)) => Zone::Abbreviation(name),
        (None, None) => Zone::Unsaid,
    };
    Ok(Written { day: parts.day(text)?, time, zone })
}

impl<'a> Parts<'a> {
    fn scan(&mut self) -> Option<()> {
        while let Some(next) = self.cursor.peek() {
            match next {
                b'0'..=b'9' => self.number()?,
                b'a'..=b'z' | b'A'..=b'Z' => self.word()?,
                b'+' | b'-' if self.time.is_some() && self.offset.is_none() => {
                    self.offset = Some(self.numeric_offset()?)
                }
                // Go prints the offset again for a zone that has no abbreviation.
                b'+' | b'-' if self.offset.is_some() && self.offset == self.peek_offset() => {
                    self.numeric_offset()?;
                }
                b'(' if self.has_zone() && self.cursor.rest().ends_with(')') => break,
                b'/' | b'-' | b'.' | b',' | b':' | b' ' => self.cursor.expect(next)?,
                _ if self.cursor.rest().starts_with(char::is_whitespace) => self.cursor.skip_space(),
                _ => return None,
            }
        }
        Some(())
    }

    fn has_zone(&self) -> bool {
        self.offset.is_some() || self.abbreviation.is_some()
    }

    /// Gets past one of `marks`, if that and a digit come next.
    fn eat_before_digit(&mut self, marks: &[u8]) -> bool {
        match self.cursor.rest().as_bytes() {
            [mark, b'0'..=b'9', ..] if marks.contains(mark) => self.cursor.eat(*mark),
            _ => false,
        }
    }

    fn digits(&mut self) -> &'a str {
        self.cursor.take(|byte| byte.is_ascii_digit())
    }

    fn number(&mut self) -> Option<()> {
        let digits = self.digits();
        if digits.len() > 2 || !self.cursor.eat(b':') {
            self.numbers.push(digits);
            return (self.numbers.len() <= 4 && matches!(digits.len(), 1 | 2 | 4)).then_some(());
        }
        let (hour, minute) = (digits.parse().ok()?, self.digits().parse().ok()?);
        let (mut second, mut nanosecond) = (0, 0);
        if self.eat_before_digit(b":") {
            second = self.digits().parse().ok()?;
            if self.eat_before_digit(b".,") {
                nanosecond = self.cursor.fraction()?;
            }
        }
        self.time.replace((hour, minute, second, nanosecond)).is_none().then_some(())
    }

    fn word(&mut self) -> Option<()> {
        let word = self.cursor.take(|byte| byte.is_ascii_alphabetic() || byte == b'.').trim_end_matches('.');
        let is = |other: &&str| word.eq_ignore_ascii_case(other);
        let abbreviates = |name: &&str| word.len() >= 3 && name.get(..word.len()).is_some_and(|start| is(&start));
        if let Some(month) = MONTHS.iter().position(abbreviates) {
            return self.month.replace(month as i8 + 1).is_none().then_some(());
        }
        if ["am", "a.m", "pm", "p.m"].iter().any(is) {
            if self.time.is_none() {
                self.time = Some((self.numbers.pop()?.parse().ok()?, 0, 0, 0));
            }
            let (hour, ..) = self.time.as_mut().filter(|(hour, ..)| *hour <= 12)?;
            *hour = *hour % 12 + if word.starts_with(['p', 'P']) { 12 } else { 0 };
        } else if !WEEKDAYS.iter().any(abbreviates) && !FILLERS.iter().any(is) {
            let looks_like_a_zone = matches!(word.len(), 3..=5) && word.starts_with(char::is_uppercase);
            if usual_offset(word).is_none() && !(looks_like_a_zone && self.time.is_some()) {
                return None;
            }
            self.abbreviation.get_or_insert(word);
        }
        Some(())
    }

    fn peek_offset(&self) -> Option<Offset> {
        self.cursor.clone().offset()
    }

    fn numeric_offset(&mut self) -> Option<Offset> {
        let sign = if self.cursor.next_byte()? == b'-' { -1 } else { 1 };
        let digits = self.digits();
        let (hours, minutes) = match digits.len() {
            1 | 2 if self.eat_before_digit(b":") => (digits, self.digits()),
            1 | 2 => (digits, "0"),
            4 => digits.split_at(2),
            _ => return None,
        };
        let (hours, minutes) =
            (hours.parse::<i32>().ok()?, minutes.parse::<i32>().ok().filter(|&minutes| minutes < 60)?);
        Offset::from_seconds(sign * (hours * 3600 + minutes * 60)).ok()
    }

    fn day(&self, text: &str) -> Result<Day, Trouble> {
        let known = |date: Option<Date>| date.map(Day::Known).ok_or(Trouble::NoSuchDate);
        match (self.month, &self.numbers[..]) {
            (Some(month), [day]) => Ok(Day::WithoutYear { month, day: day.parse().map_err(|_| Trouble::Unreadable)? }),
            (Some(month), [year, day]) if year.len() == 4 => known(date(year, Some(month), day)),
            // RFC 2822, which has a zone, starts its century earlier.
            (Some(month), [day, year]) if self.has_zone() && year.len() == 2 && *year >= "50" => {
                known(date(&format!("19{year}"), Some(month), day))
            }
            (Some(month), [day, year]) => known(date(year, Some(month), day)),
            (None, [year, month, day]) if year.len() == 4 => known(date(year, month.parse().ok(), day)),
            (None, numbers @ [first, _, _]) => {
                // Nobody who writes dots puts a short year first.
                let has_dots = text.strip_prefix(first).is_some_and(|rest| rest.starts_with('.'));
                Ok(Day::OneOf(ORDERS.map(|[year, month, day]| {
                    date(numbers[year], numbers[month].parse().ok(), numbers[day]).filter(|_| year != 0 || !has_dots)
                })))
            }
            _ => Err(Trouble::Unreadable),
        }
    }
}

fn date(year: &str, month: Option<i8>, day: &str) -> Option<Date> {
    let year = match year.len() {
        4 => year.parse().ok()?,
        2 => full_year(year.parse().ok()?),
        _ => return None,
    };
    Date::new(year, month?, day.parse().ok().filter(|_| day.len() <= 2)?).ok()
}
