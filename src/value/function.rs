//! The built-in functions.

use std::fmt::Write;
use std::ops::RangeInclusive;

mod patterns;

use super::{Address, AddressBlock, Clock, Computed, Fault, Unquoted, Value, dates, json};
use crate::budget::MAX_ROW_BYTES;

/// A built-in function. A test, such as `#matches`, has a result exactly when it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Negate,
    Abs,
    Min,
    Max,
    Sqrt,
    Ln,
    Exp,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan2,
    Int,
    Floor,
    Ceil,
    Round,
    Float,
    Text,
    Concat,
    Length,
    Lower,
    Upper,
    Trim,
    Substr,
    Replace,
    Extract,
    Matches,
    Contains,
    InNetwork,
    Part,
    Json,
    /// This and the next have many results; see [`Function::members`].
    Split,
    Items,
    /// The one function that has a result where an argument has none. Pass null for such an argument.
    Coalesce,
    Time,
    Iso,
    Year,
    Month,
    Day,
    Weekday,
    Hour,
    Minute,
}

impl Function {
    /// The functions that are called as `#name(…)`.
    pub const NAMED: [(&'static str, Function); 41] = [
        ("min", Self::Min),
        ("max", Self::Max),
        ("sqrt", Self::Sqrt),
        ("ln", Self::Ln),
        ("exp", Self::Exp),
        ("sin", Self::Sin),
        ("cos", Self::Cos),
        ("tan", Self::Tan),
        ("asin", Self::Asin),
        ("acos", Self::Acos),
        ("atan2", Self::Atan2),
        ("int", Self::Int),
        ("floor", Self::Floor),
        ("ceil", Self::Ceil),
        ("round", Self::Round),
        ("float", Self::Float),
        ("text", Self::Text),
        ("concat", Self::Concat),
        ("length", Self::Length),
        ("lower", Self::Lower),
        ("upper", Self::Upper),
        ("trim", Self::Trim),
        ("substr", Self::Substr),
        ("replace", Self::Replace),
        ("extract", Self::Extract),
        ("matches", Self::Matches),
        ("contains", Self::Contains),
        ("in_network", Self::InNetwork),
        ("part", Self::Part),
        ("json", Self::Json),
        ("split", Self::Split),
        ("items", Self::Items),
        ("coalesce", Self::Coalesce),
        ("time", Self::Time),
        ("iso", Self::Iso),
        ("year", Self::Year),
        ("month", Self::Month),
        ("day", Self::Day),
        ("weekday", Self::Weekday),
        ("hour", Self::Hour),
        ("minute", Self::Minute),
    ];

    pub fn named(name: &str) -> Option<Function> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|&(_, function)| function)
    }

    pub fn name(self) -> &'static str {
        let unnamed = if self == Self::Abs { "abs" } else { "negate" };
        Self::NAMED.iter().find(|(_, known)| *known == self).map_or(unnamed, |(name, _)| name)
    }

    pub fn arity(self) -> RangeInclusive<usize> {
        match self {
            Self::Min | Self::Max | Self::Extract | Self::Matches | Self::Contains => 2..=2,
            Self::Atan2 | Self::InNetwork | Self::Json | Self::Split => 2..=2,
            Self::Substr | Self::Replace | Self::Part => 3..=3,
            Self::Time | Self::Round => 1..=2,
            Self::Concat | Self::Coalesce => 1..=usize::MAX,
            _ => 1..=1,
        }
    }

    pub fn is_test(self) -> bool {
        matches!(self, Self::Matches | Self::Contains | Self::InNetwork)
    }

    /// Whether it has [`Self::members`] in place of one result.
    pub fn has_members(self) -> bool {
        matches!(self, Self::Split | Self::Items)
    }

    pub fn needs_clock(self) -> bool {
        use Function::*;
        matches!(self, Time | Iso | Year | Month | Day | Weekday | Hour | Minute)
    }

    pub fn reads_calendar(self) -> bool {
        use Function::*;
        matches!(self, Year | Month | Day | Weekday | Hour | Minute)
    }

    pub fn gives_text(self) -> bool {
        use Function::*;
        matches!(self, Text | Concat | Lower | Upper | Trim | Substr | Replace | Extract | Part | Split | Iso)
    }

    /// The results of `#split` or `#items`, in their order and with their repeats.
    pub fn members(self, arguments: &[Value]) -> Vec<Value> {
        match (self, arguments) {
            (Self::Split, [Value::Text(text), Value::Text(separator)]) if !separator.is_empty() => {
                text.split(&**separator).map(Value::from).collect()
            }
            (Self::Items, [Value::Text(array)]) => json::items(array),
            _ => Vec::new(),
        }
    }

    /// Says why `#matches` and `#extract` cannot use a pattern.
    pub fn check_pattern(pattern: &str) -> Result<(), String> {
        patterns::check(pattern)
    }

    /// A pattern with the syntax and the limits that those functions have.
    pub fn compile_pattern(pattern: &str) -> Result<regex_automata::meta::Regex, String> {
        patterns::compile(pattern)
    }

    pub fn apply(self, arguments: &[Value], clock: Option<&Clock>) -> Computed {
        use Function::*;
        let checked = |result: Option<i64>| result.map(|int| Some(Value::Int(int))).ok_or(Fault::Overflow);
        let real = |value: &Value, function: fn(f64) -> f64| Ok(value.as_number().map(function).and_then(Value::float));
        match (self, arguments) {
            (Negate, [Value::Int(int)]) => checked(int.checked_neg()),
            (Abs, [Value::Int(int)]) => checked(int.checked_abs()),
            (Negate, [value]) => real(value, |float| -float),
            (Abs, [value]) => real(value, f64::abs),
            (Min, [a, b]) => Ok(Some(a.min(b).clone())),
            (Max, [a, b]) => Ok(Some(a.max(b).clone())),
            (Sqrt, [value]) => real(value, f64::sqrt),
            (Ln, [value]) => real(value, f64::ln),
            (Exp, [value]) => real(value, f64::exp),
            (Sin, [value]) => real(value, f64::sin),
            (Cos, [value]) => real(value, f64::cos),
            (Tan, [value]) => real(value, f64::tan),
            (Asin, [value]) => real(value, f64::asin),
            (Acos, [value]) => real(value, f64::acos),
            (Atan2, [y, x]) => Ok(y.as_number().zip(x.as_number()).and_then(|(y, x)| Value::float(y.atan2(x)))),
            (Round, [value, Value::Int(decimals)]) => Ok(round_to(value, *decimals)),
            (Coalesce, options) => {
                Ok(options.iter().find(|option| **option != Value::Null).cloned().or(Some(Value::Null)))
            }
            (Int | Floor | Ceil | Round, [int @ Value::Int(_)]) => Ok(Some(int.clone())),
            (Int, [Value::Float(float)]) => checked(whole(float.trunc())),
            (Floor, [Value::Float(float)]) => checked(whole(float.floor())),
            (Ceil, [Value::Float(float)]) => checked(whole(float.ceil())),
            (Round, [Value::Float(float)]) => checked(whole(float.round())),
            (Int, [Value::Text(text)]) => {
                let text = text.trim();
                Ok(text.parse().ok().or_else(|| whole(text.parse::<f64>().ok()?.trunc())).map(Value::Int))
            }
            (Float, [Value::Text(text)]) => Ok(text.trim().parse().ok().and_then(Value::float)),
            (Float, [value]) => real(value, |float| float),
            (Text | Concat, parts) => concatenate(parts),
            (_, [Value::Text(text), rest @ ..]) if !self.needs_clock() => self.on_text(text, rest),
            _ => Ok(clock.and_then(|clock| self.on_time(arguments, clock))),
        }
    }

    fn on_text(self, text: &str, rest: &[Value]) -> Computed {
        let passed = |holds: bool| holds.then_some(Value::Null);
        Ok(match (self, rest) {
            (Self::Length, []) => Some(Value::Int(text.chars().count() as i64)),
            (Self::Lower, []) => Some(text.to_lowercase().as_str().into()),
            (Self::Upper, []) => Some(text.to_uppercase().as_str().into()),
            (Self::Trim, []) => Some(text.trim().into()),
            (Self::Substr, [Value::Int(from), Value::Int(length)]) => Some(substring(text, *from, *length).into()),
            (Self::Replace, [Value::Text(old), Value::Text(_)]) if old.is_empty() => Some(text.into()),
            (Self::Replace, [Value::Text(old), Value::Text(new)]) => {
                let growth = text.matches(&**old).count().saturating_mul(new.len().saturating_sub(old.len()));
                if text.len().saturating_add(growth) > MAX_ROW_BYTES {
                    return Err(Fault::TooLarge);
                }
                Some(text.replace(&**old, new).as_str().into())
            }
            (Self::Extract, [Value::Text(pattern)]) => patterns::extract(text, pattern).map(Value::from),
            (Self::Matches, [Value::Text(pattern)]) => passed(patterns::matches(text, pattern)),
            (Self::Contains, [Value::Text(part)]) => passed(text.contains(&**part)),
            (Self::InNetwork, [Value::Text(network)]) => {
                let pair = Address::parse(text).zip(AddressBlock::parse(network));
                passed(pair.is_some_and(|(address, block)| block.contains(address)))
            }
            (Self::Part, [Value::Text(separator), Value::Int(position)]) => {
                part(text, separator, *position).map(Value::from)
            }
            (Self::Json, [Value::Text(path)]) => json::find(text, path).and_then(json::value),
            _ => None,
        })
    }

    fn on_time(self, arguments: &[Value], clock: &Clock) -> Option<Value> {
        let local = || clock.local_time(arguments.first()?.as_int()?);
        Some(Value::Int(match (self, arguments) {
            (Self::Time, [Value::Text(text)]) => dates::parse(text, clock)?,
            (Self::Time, [Value::Int(seconds)]) => clock.tick_at(i128::from(*seconds) * 1_000_000_000)?,
            (Self::Time, [Value::Float(seconds)]) => clock.tick_at(nanoseconds(*seconds)?)?,
            (Self::Time, [text, Value::Text(format)]) => {
                dates::parse_with_format(&Unquoted(text).to_string(), format, clock)?
            }
            (Self::Iso, [Value::Int(tick)]) => return Some(clock.format(*tick)?.as_str().into()),
            (Self::Year, _) => local()?.year().into(),
            (Self::Month, _) => local()?.month().into(),
            (Self::Day, _) => local()?.day().into(),
            (Self::Weekday, _) => local()?.weekday().to_monday_one_offset().into(),
            (Self::Hour, _) => local()?.hour().into(),
            (Self::Minute, _) => local()?.minute().into(),
            _ => return None,
        }))
    }
}

fn whole(float: f64) -> Option<i64> {
    (float >= i64::MIN as f64 && float < -(i64::MIN as f64)).then_some(float as i64)
}

/// Rounds the digits that a number prints, so that 2.675 goes up although its float lies just below.
fn round_to(value: &Value, decimals: i64) -> Option<Value> {
    let (number, decimals) = (value.as_number()?, usize::try_from(decimals).ok()?);
    let printed = number.abs().to_string();
    let Some((whole, fraction)) = printed.split_once('.').filter(|(_, fraction)| fraction.len() > decimals) else {
        return Value::float(number);
    };
    // A float prints at most 17 digits that count, so those that are kept fit.
    let kept: u64 = format!("{whole}{}", &fraction[..decimals]).parse().ok()?;
    let rounded = kept + u64::from(fraction.as_bytes()[decimals] >= b'5');
    Value::float(format!("{rounded}e-{decimals}").parse::<f64>().ok()?.copysign(number))
}

/// The part of `text` at a position, counted from 1.
fn part<'a>(text: &'a str, separator: &str, position: i64) -> Option<&'a str> {
    let skipped = usize::try_from(position).ok()?.checked_sub(1)?;
    if separator.is_empty() { None } else { text.split(separator).nth(skipped) }
}

fn concatenate(parts: &[Value]) -> Computed {
    let mut text = String::new();
    for part in parts {
        if write!(text, "{}", Unquoted(part)).is_err() || text.len() > MAX_ROW_BYTES {
            return Err(Fault::TooLarge);
        }
    }
    Ok(Some(text.as_str().into()))
}

/// The characters at the positions `from` to `from + length - 1`, counted from 1, as far as they exist.
pub fn substring(text: &str, from: i64, length: i64) -> &str {
    let offset = |position: i64| {
        let skipped = position.saturating_sub(1).max(0) as usize;
        if text.as_bytes().get(..skipped).is_some_and(<[u8]>::is_ascii) {
            return skipped;
        }
        text.char_indices().nth(skipped).map_or(text.len(), |(offset, _)| offset)
    };
    &text[offset(from)..offset(from.saturating_add(length.max(0)))]
}

/// A number of seconds by the digits that it prints, so that 0.29 is not taken for 0.28999…. Rounds down.
fn nanoseconds(seconds: f64) -> Option<i128> {
    let digits = seconds.abs().to_string();
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let size: i128 = format!("{whole}{fraction:0<9.9}").parse().ok()?;
    Some(if seconds < 0.0 { -size - i128::from(fraction.len() > 9) } else { size })
}

#[test]
fn seconds_count_by_their_printed_digits() {
    assert_eq!(nanoseconds(1700000000.29), Some(1_700_000_000_290_000_000));
    assert_eq!(nanoseconds(0.9999999), Some(999_999_900));
    assert_eq!(nanoseconds(-1.5), Some(-1_500_000_000));
    assert_eq!(nanoseconds(-1e-12), Some(-1));
    assert_eq!(nanoseconds(1e300), None);
}

#[test]
fn rounding_goes_by_the_printed_digits_and_halves_go_away_from_zero() {
    let rounded = |number: f64, decimals| round_to(&Value::Float(number), decimals).map(|value| value.to_string());
    for (number, decimals, printed) in
        [(2.675, 2, "2.68"), (-1.005, 2, "-1.01"), (9.995, 2, "10.0"), (-0.004, 2, "0.0"), (1.25, 400, "1.25")]
    {
        assert_eq!(rounded(number, decimals).as_deref(), Some(printed));
    }
    assert_eq!(round_to(&Value::Int(7), 2), Some(Value::Float(7.0)));
    assert_eq!(rounded(15.5, -1), None);
}
