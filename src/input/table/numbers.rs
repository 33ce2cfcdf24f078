//! Numbers as spreadsheets write them: with a decimal point or comma, and perhaps with their digits in groups.
//!
//! `1,234` may be either. [`Marks`] gathers what the other numbers of a file show, and without that it is refused.

/// Times a byte, it gives that byte in each of eight places.
const EACH: u64 = u64::MAX / 0xff;

/// An int as the language writes it, of up to 18 digits.
#[inline(always)]
pub fn short_int(text: &str) -> Option<i64> {
    let (sign, digits) = match text.as_bytes() {
        [b'-', digits @ ..] => (-1, digits),
        digits => (1, digits),
    };
    if digits.is_empty() || digits.len() > 18 || (digits[0] == b'0' && digits.len() > 1) {
        return None;
    }
    let digit = |byte: u8| Some(byte.wrapping_sub(b'0')).filter(|&digit| digit < 10);
    digits.iter().try_fold(0, |int, &byte| Some(int * 10 + i64::from(digit(byte)?))).map(|int| sign * int)
}

/// The number that `length` digits at `from` spell, if there are at most 16 and no leading zero.
#[inline(always)]
pub fn digits(bytes: &[u8], from: usize, length: usize) -> Option<i64> {
    let rest = &bytes[from..];
    // No branch on the length, which would be mispredicted where numbers have one digit or two.
    if (length > 1) & (rest.first() == Some(&b'0')) {
        return None;
    }
    let part = |from: usize, length: usize| {
        let (int, are_digits) = eight_digits(u64::from_le_bytes(*rest.get(from..)?.first_chunk()?), length as u64);
        are_digits.then_some(i64::from(int))
    };
    match length {
        1..=8 => part(0, length),
        9..=16 => Some(part(0, length - 8)? * 100_000_000 + part(length - 8, 8)?),
        _ => None,
    }
}

/// Reads the first one to eight bytes of a word at once, since a loop would mispredict where numbers differ in length.
/// Also says whether they are digits.
#[inline(always)]
pub fn eight_digits(bytes: u64, length: u64) -> (u32, bool) {
    let digits = (bytes ^ (EACH * u64::from(b'0'))) << (64 - 8 * length);
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let int = (fours & 0xffff) * 10_000 + (fours >> 32);
    (int as u32, (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80) == 0)
}

/// How many of the bytes, from the first on, are digits.
#[inline(always)]
pub fn leading_digits(bytes: &[u8; 8]) -> usize {
    let values = u64::from_le_bytes(*bytes) ^ (EACH * u64::from(b'0'));
    ((values | values.wrapping_add(EACH * 0x76)) & (EACH * 0x80)).trailing_zeros() as usize / 8
}

/// Whether `text` is an int or a float as the language writes it, but with `mark` for the point.
pub fn is_literal(text: &str, mark: u8) -> bool {
    fn digits(bytes: &[u8]) -> Option<&[u8]> {
        let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| &bytes[count..])
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let after_fraction = match digits(unsigned) {
        _ if matches!(unsigned, [b'0', b'0'..=b'9', ..]) => None,
        Some([first, fraction @ ..]) if *first == mark => digits(fraction),
        rest => rest,
    };
    match after_fraction {
        Some([b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..]) => digits(exponent) == Some(&[]),
        rest => rest == Some(&[]),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Misfit {
    NoNumber,
    /// The mark could be decimal, or stand between thousands.
    Ambiguous(Mark),
    /// A decimal comma has come after a `1.234` that was taken to have a decimal point.
    Contradictory,
}

/// What each [`Mark`] has been seen to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Marks {
    is_decimal: [bool; 2],
    groups: [bool; 2],
    /// Nothing more can be learnt ahead, so `1.234` has a decimal point unless something has spoken against that.
    pub trusts_points: bool,
    has_trusted: bool,
}

impl Marks {
    /// For a format whose points are always decimal.
    pub fn of_json() -> Marks {
        Marks { is_decimal: [true, false], ..Marks::default() }
    }

    pub fn knows(&self, mark: Mark) -> bool {
        self.is_decimal[mark as usize] || self.groups[mark as usize]
    }

    pub fn learn(&mut self, other: &Marks) {
        (self.is_decimal, self.groups) = (other.is_decimal, other.groups);
    }

    /// Learns from a cell that need not be a number. Groups alone show nothing there: `192.168.100.200` has them too.
    pub fn learn_decimal_mark(&mut self, cell: &str) {
        if !cell.starts_with(char::is_alphabetic) && cell.contains(['.', ',']) {
            let mut alone = Marks::default();
            if alone.standard(cell, false).is_ok() && alone.is_decimal != [false; 2] {
                for mark in 0..2 {
                    self.is_decimal[mark] |= alone.is_decimal[mark];
                    self.groups[mark] |= alone.groups[mark];
                }
            }
        }
    }

    /// Whether a number with a point can be parsed as it stands.
    #[inline]
    pub fn points_are_decimal(&self) -> bool {
        self.is_decimal[Mark::Point as usize] && !self.groups[Mark::Point as usize]
    }

    /// The value of up to 15 digits, if their mark is known to be decimal and they have nothing new to teach.
    #[inline(always)]
    pub fn short_float(&self, cell: &[u8]) -> Option<f64> {
        const POWERS_OF_TEN: [f64; 15] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        let unsigned = cell.strip_prefix(b"-").unwrap_or(cell);
        if unsigned.len() > 15 || matches!(unsigned, [] | [b'0', b'0'..=b'9', ..]) {
            return None;
        }
        let (mut mantissa, mut mark_at) = (0, None);
        for (at, &byte) in unsigned.iter().enumerate() {
            if byte.is_ascii_digit() {
                mantissa = mantissa * 10 + i64::from(byte - b'0');
            } else if mark_at.replace(at).is_some() {
                return None;
            }
        }
        let mut decimals = 0;
        if let Some(at) = mark_at {
            let mark = mark_of(unsigned[at].into())? as usize;
            decimals = unsigned.len() - at - 1;
            let is_trusted =
                || self.has_trusted && unsigned[at] == b'.' && self.is_decimal == [false; 2] && is_ambiguous(unsigned);
            if at == 0
                || decimals == 0
                || self.groups[mark]
                || self.has_trusted && unsigned[at] == b','
                || !(self.is_decimal[mark] || is_trusted())
            {
                return None;
            }
        }
        // Both are exact, so their quotient is rounded as the decimal number is.
        let size = mantissa as f64 / POWERS_OF_TEN[decimals];
        Some(if unsigned.len() < cell.len() { -size } else { size })
    }

    /// `text` as Rust parses numbers. `is_whole` says that it is expected to be an int.
    pub fn standard(&mut self, text: &str, is_whole: bool) -> Result<String, Misfit> {
        let (sign, unsigned) = match text.strip_prefix(['-', '−', '–']) {
            Some(unsigned) => ("-", unsigned),
            None => ("", text.strip_prefix('+').unwrap_or(text)),
        };
        let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction, decimal) = self.split(mantissa, is_whole, exponent.is_empty())?;
        let group = whole.chars().find(|character| !character.is_ascii_digit());
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let is_well_grouped = |group: char| {
            let sizes = |(index, part): (usize, &str)| {
                is_digits(part) && (part.len() == 3 || (index == 0 && matches!(part.len(), 1 | 2)))
            };
            ".,' ’\u{a0}\u{202f}\u{2009}".contains(group)
                && !whole.starts_with('0')
                && whole.split(group).enumerate().all(sizes)
        };
        let digits: String = whole.chars().filter(char::is_ascii_digit).collect();
        let standard = format!("{sign}{digits}{}{fraction}{exponent}", if decimal.is_some() { "." } else { "" });
        if !is_digits(fraction) || !group.is_none_or(is_well_grouped) || standard.parse::<f64>().is_err() {
            return Err(Misfit::NoNumber);
        }
        if decimal == Some(Mark::Comma) && self.has_trusted && !self.knows(Mark::Point) {
            return Err(Misfit::Contradictory);
        }
        if !is_ambiguous(mantissa.as_bytes()) || !exponent.is_empty() {
            if let Some(mark) = decimal {
                self.is_decimal[mark as usize] = true;
            }
            if let Some(mark) = group.and_then(mark_of) {
                self.groups[mark as usize] = true;
            }
        }
        Ok(standard)
    }

    /// What stands before and after the decimal mark, and that mark.
    fn split<'a>(
        &mut self,
        mantissa: &'a str,
        is_whole: bool,
        may_group: bool,
    ) -> Result<(&'a str, &'a str, Option<Mark>), Misfit> {
        let Some(last) = mantissa.rfind(['.', ',']) else { return Ok((mantissa, "", None)) };
        let character = char::from(mantissa.as_bytes()[last]);
        let mark = if character == '.' { Mark::Point } else { Mark::Comma };
        let is_decimal = match (self.is_decimal[mark as usize], self.groups[mark as usize]) {
            _ if !may_group || !is_ambiguous(mantissa.as_bytes()) => !mantissa[..last].contains(character),
            (is_decimal, groups) if is_decimal != groups => is_decimal,
            (false, _)
                if mark == Mark::Point && self.trusts_points && !is_whole && !self.is_decimal[Mark::Comma as usize] =>
            {
                self.has_trusted = true;
                true
            }
            _ => return Err(Misfit::Ambiguous(mark)),
        };
        Ok(if is_decimal { (&mantissa[..last], &mantissa[last + 1..], Some(mark)) } else { (mantissa, "", None) })
    }
}

#[inline]
fn mark_of(character: char) -> Option<Mark> {
    match character {
        '.' => Some(Mark::Point),
        ',' => Some(Mark::Comma),
        _ => None,
    }
}

/// One to three digits, a point or a comma, and three digits.
fn is_ambiguous(mantissa: &[u8]) -> bool {
    match mantissa {
        [b'1'..=b'9', more @ .., b'.' | b',', a, b, c] => {
            more.len() < 3 && more.iter().chain([a, b, c]).all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str]) -> Result<String, Misfit> {
        let mut marks = Marks { trusts_points: true, ..Marks::default() };
        cells.iter().map(|cell| marks.standard(cell, false)).last().unwrap()
    }

    #[test]
    fn digits_are_read_at_once_as_they_are_one_by_one() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let character = |random: &mut fastrand::Rng| match random.u8(..24) {
                0 => random.choice(['/', ':', ' ', '.', 'é', '°']).unwrap(),
                _ => random.digit(10),
            };
            let cell: String = (0..random.usize(..17)).map(|_| character(&mut random)).collect();
            let line = format!("{cell},99999999");
            assert_eq!(digits(line.as_bytes(), 0, cell.len()), short_int(&cell), "{cell}");
        }
    }

    #[test]
    fn a_short_float_is_the_one_that_the_standard_library_reads() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let [whole, fraction] = [(); 2].map(|()| random.u32(..) >> random.u32(9..32));
            let cell = format!("{}{whole}.{fraction:03}", if random.bool() { "-" } else { "" });
            assert_eq!(Marks::of_json().short_float(cell.as_bytes()), cell.parse().ok(), "{cell}");
        }
    }

    #[test]
    fn a_number_with_one_reading_needs_no_other() {
        for cell in ["1234,5", "1.234,5", "1,234.5", "1 234,5", "1'234.5", "+1234.5"] {
            assert_eq!(read(&[cell]), Ok("1234.5".into()), "{cell}");
        }
        for cell in ["1,23,4", "12 34", "1.2.3", "-", "inf", "1e", "5 kg", "0,001,000"] {
            assert_eq!(read(&[cell]), Err(Misfit::NoNumber), "{cell}");
        }
    }

    #[test]
    fn three_digits_after_a_mark_go_by_the_other_numbers() {
        assert_eq!(read(&["2,5", "1,234"]), Ok("1.234".into()));
        assert_eq!(read(&["2,000.5", "1,234"]), Ok("1234".into()));
        assert_eq!(read(&["2.000,5", "1.234"]), Ok("1234".into()));
        assert_eq!(read(&["1.234"]), Ok("1.234".into()));
        assert_eq!(read(&["2.5", "1,234"]), Err(Misfit::Ambiguous(Mark::Comma)));
        assert_eq!(read(&["2,5", "1.234"]), Err(Misfit::Ambiguous(Mark::Point)));
        assert_eq!(read(&["1.234", "2,5"]), Err(Misfit::Contradictory));
    }
}
