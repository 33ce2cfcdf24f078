//! The pieces that all spellings of a time are made of: digits, names, fractions and offsets.

use jiff::tz::Offset;

pub const MONTHS: [&str; 12] = [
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
pub const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// A year of two digits lies between 1969 and 2068, as in POSIX.
pub fn full_year(of_century: i16) -> i16 {
    if of_century >= 69 { 1900 + of_century } else { 2000 + of_century }
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Cursor<'a> {
        Cursor { text, at: 0 }
    }

    pub fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    /// Empty inside a character.
    pub fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or("")
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    pub fn next_byte(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.at += 1;
        Some(byte)
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        if self.peek()? != byte {
            return None;
        }
        self.at += 1;
        Some(())
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        self.expect(byte).is_some()
    }

    /// The bytes from here on that `belongs` accepts, which must be ASCII.
    #[inline]
    pub fn take(&mut self, belongs: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        while self.peek().is_some_and(&belongs) {
            self.at += 1;
        }
        self.text.get(start..self.at).unwrap_or("")
    }

    #[inline]
    pub fn skip_space(&mut self) {
        if self.peek().is_some_and(|byte| !byte.is_ascii_graphic()) {
            self.at += self.rest().len() - self.rest().trim_start().len();
        }
    }

    #[inline]
    pub fn digit(&mut self) -> Option<i16> {
        let digit = self.peek().filter(u8::is_ascii_digit)? - b'0';
        self.at += 1;
        Some(digit.into())
    }

    #[inline]
    pub fn two_digits(&mut self) -> Option<i8> {
        Some((self.digit()? * 10 + self.digit()?) as i8)
    }

    /// The digits of a fraction of a second, as nanoseconds.
    #[inline]
    pub fn fraction(&mut self) -> Option<i32> {
        let mut unit = 100_000_000;
        let mut nanoseconds = i32::from(self.digit()?) * unit;
        while let Some(digit) = self.digit() {
            unit /= 10;
            nanoseconds += i32::from(digit) * unit;
        }
        Some(nanoseconds)
    }

    /// The position among `names` of the one that comes next, in full or by its first three letters, in any case.
    pub fn name(&mut self, names: &[&str]) -> Option<i16> {
        let rest = &self.text.as_bytes()[self.at..];
        let comes_next = |name: &[u8]| rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        for (position, name) in names.iter().enumerate() {
            let (full, short) = (name.as_bytes(), &name.as_bytes()[..name.len().min(3)]);
            if comes_next(short) {
                self.at += if comes_next(full) { full.len() } else { short.len() };
                return Some(position as i16);
            }
        }
        None
    }

    /// `Z`, `+02`, `+0200` or `+02:00`, perhaps with seconds.
    #[inline]
    pub fn offset(&mut self) -> Option<Offset> {
        let sign = match self.next_byte()? {
            b'Z' | b'z' => return Some(Offset::UTC),
            b'+' => 1,
            b'-' => -1,
            _ => return None,
        };
        let mut seconds = i32::from(self.two_digits()?) * 3600;
        for unit in [60, 1] {
            let mut ahead = *self;
            ahead.eat(b':');
            let Some(count @ 0..60) = ahead.two_digits() else { break };
            (*self, seconds) = (ahead, seconds + i32::from(count) * unit);
        }
        Offset::from_seconds(sign * seconds).ok()
    }
}
