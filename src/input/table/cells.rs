//! Reads a cell as a value of a column's type, or as a time.

use std::sync::Arc;

use super::numbers::{Mark, Marks, Misfit, is_literal, short_int};
use super::record::{Cell, Form};
use super::times::{SiteId, Times, in_range};
use crate::input::job::Setup;
use crate::input::notes::Remark;
use crate::input::quoted;
use crate::program::Type;
use crate::value::{Comparison, Tick, Value};

/// A value that may borrow its text.
pub enum Datum<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a str),
    /// Text that is no part of the row, or a compound.
    Owned(Value),
}

impl From<Datum<'_>> for Value {
    #[inline]
    fn from(datum: Datum<'_>) -> Value {
        match datum {
            Datum::Null => Value::Null,
            Datum::Int(int) => Value::Int(int),
            Datum::Float(float) => Value::Float(float + 0.0),
            Datum::Text(text) => text.into(),
            Datum::Owned(value) => value,
        }
    }
}

impl From<Value> for Datum<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Datum::Null,
            Value::Int(int) => Datum::Int(int),
            Value::Float(float) => Datum::Float(float),
            other => Datum::Owned(other),
        }
    }
}

impl<'a> Datum<'a> {
    #[inline(always)]
    pub fn borrowed(value: &'a Value) -> Datum<'a> {
        match value {
            Value::Int(int) => Datum::Int(*int),
            Value::Text(text) => Datum::Text(text),
            other => other.clone().into(),
        }
    }

    #[inline(always)]
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Datum::Text(text) => Some(text),
            Datum::Owned(value) => value.as_text(),
            _ => None,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Datum::Int(_) | Datum::Float(_))
    }

    /// The part of a text that `cut` finds.
    #[inline(always)]
    pub fn part(self, cut: impl FnOnce(&str) -> Option<&str>) -> Option<Datum<'a>> {
        match self {
            Datum::Text(text) => cut(text).map(Datum::Text),
            other => Some(Datum::Owned(cut(other.as_text()?)?.into())),
        }
    }

    /// As [`Comparison::holds`].
    pub fn compare(self, comparison: Comparison, other: Datum<'_>) -> bool {
        match (self.as_text(), other.as_text()) {
            (Some(one), Some(other)) => comparison.accepts(one.cmp(other)),
            _ => comparison.holds(&self.into(), &other.into()),
        }
    }
}

/// How a cell is read.
#[derive(Clone, Copy)]
pub enum Reading {
    Text,
    Any,
    Int,
    Float,
    Time(SiteId),
    /// As an `int` or a `float` column would, and else as text.
    Number,
}

/// Why a row cannot be read.
#[derive(Debug)]
pub struct Problem {
    pub message: String,
    pub help: Option<String>,
    pub gravity: Gravity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gravity {
    BadRow,
    /// Another row may tell how to read this one.
    Doubt(Doubt),
    /// The next row would fare no better.
    Hopeless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    DateOrder,
    Number(Mark),
}

pub type Read<T> = Result<T, Box<Problem>>;

impl Problem {
    #[cold]
    pub fn new(message: String) -> Box<Problem> {
        Box::new(Problem { message, help: None, gravity: Gravity::BadRow })
    }

    #[cold]
    pub fn about(cell: &str, complaint: &str) -> Box<Problem> {
        Problem::new(format!("{} {complaint}", quoted(cell)))
    }

    pub fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Problem> {
        self.help = Some(help.into());
        self
    }

    pub fn gravity(mut self: Box<Self>, gravity: Gravity) -> Box<Problem> {
        self.gravity = gravity;
        self
    }

    #[cold]
    pub fn in_column(mut self: Box<Self>, name: &str) -> Box<Problem> {
        self.message = format!("in column `{name}`, {}", self.message);
        self
    }
}

#[inline]
pub fn is_null_word(text: &str) -> bool {
    matches!(text, "NA" | "N/A" | "NaN" | "NULL" | "\\N")
}

/// What is worth a note about a cell that is read as text.
#[inline]
pub fn remark_on(text: &str, reading: Reading) -> Option<Remark> {
    match text.as_bytes() {
        _ if is_null_word(text) => Some(Remark::NullWord),
        _ if !matches!(reading, Reading::Any) => None,
        b"TRUE" | b"FALSE" | b"True" | b"False" => Some(Remark::Boolean),
        [b'-' | b'.' | b'0'..=b'9', ..] if text.len() < 32 && looks_like_number(text) => Some(Remark::Number),
        _ => None,
    }
}

/// `2,5`, `.5` or a JSON string of digits, but not `007` or `10.0.0.1`.
fn looks_like_number(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    unsigned.bytes().all(|byte| matches!(byte, b'.' | b',' | b'0'..=b'9'))
        && !matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..])
        && (unsigned.contains(',') || unsigned.parse::<f64>().is_ok())
}

/// Reads the cells of one file, and remembers the habits that they show.
#[derive(Clone)]
pub struct Cells {
    pub setup: Arc<Setup>,
    pub times: Times,
    pub marks: Marks,
    /// Whether `2,5` is a number in an `any` column too, as it is where commas do not separate cells.
    pub has_decimal_commas: bool,
    pub has_null_spellings: bool,
}

impl Cells {
    pub fn new(setup: Arc<Setup>) -> Cells {
        let (times, has_null_spellings) = (Times::new(setup.clone()), !setup.options.nulls.is_empty());
        Cells { setup, times, marks: Marks::default(), has_decimal_commas: false, has_null_spellings }
    }

    /// The reading for one more column.
    pub fn reading(&mut self, type_: Type) -> Reading {
        match type_ {
            Type::Text => Reading::Text,
            Type::Any => Reading::Any,
            Type::Int => Reading::Int,
            Type::Float => Reading::Float,
            Type::Time => Reading::Time(self.times.site()),
        }
    }

    pub fn has_settled(&self, doubt: Doubt) -> bool {
        match doubt {
            Doubt::DateOrder => self.times.dates.knows_order(),
            Doubt::Number(mark) => self.marks.knows(mark),
        }
    }

    #[inline(always)]
    pub fn is_null(&self, cell: Cell<'_>) -> bool {
        (cell.text.is_empty() && cell.form != Form::Text)
            || (self.has_null_spellings && self.setup.options.nulls.iter().any(|null| null == cell.text))
    }

    #[inline(always)]
    pub fn read<'a>(&mut self, cell: Cell<'a>, reading: Reading) -> Read<Datum<'a>> {
        match reading {
            _ if self.is_null(cell) => Ok(Datum::Null),
            Reading::Text => Ok(Datum::Text(cell.text)),
            Reading::Any if cell.form == Form::Text || !matches!(cell.text.as_bytes()[0], b'-' | b'0'..=b'9') => {
                Ok(Datum::Text(cell.text))
            }
            Reading::Any | Reading::Int | Reading::Number if let Some(int) = short_int(cell.text) => {
                Ok(Datum::Int(int))
            }
            Reading::Any => self.any(cell.text),
            Reading::Number => self.number(cell.text),
            _ => self.typed(cell.text.trim(), reading),
        }
    }

    fn number<'a>(&mut self, written: &'a str) -> Read<Datum<'a>> {
        let text = written.trim();
        if let Ok(int) = text.parse() {
            return Ok(Datum::Int(int));
        }
        if is_null_word(text) {
            return Ok(Datum::Null);
        }
        if !text.ends_with(|last: char| last.is_ascii_digit() || last == '.') || text.starts_with(char::is_alphabetic) {
            return Ok(Datum::Text(written));
        }
        if let Some(float) = self.marks.short_float(text.as_bytes()) {
            return Ok(Datum::Float(float));
        }
        match self.standard(text, false) {
            Ok(standard) if let Ok(int) = standard.parse() => Ok(Datum::Int(int)),
            Ok(standard) => Ok(standard.parse().ok().and_then(Value::float).map_or(Datum::Text(written), Datum::from)),
            Err(problem) if problem.gravity == Gravity::BadRow => Ok(Datum::Text(written)),
            Err(problem) => Err(problem),
        }
    }

    fn any<'a>(&mut self, text: &'a str) -> Read<Datum<'a>> {
        let is_number = is_literal(text, b'.') || (self.has_decimal_commas && is_literal(text, b','));
        if !is_number {
            return Ok(Datum::Text(text));
        }
        if !text.bytes().any(|byte| matches!(byte, b'.' | b',' | b'e' | b'E')) {
            return self.int(text).map(Datum::Int);
        }
        // An identifier in hexadecimal can look like a float, and one too large to be any.
        let float = self.float(text)?;
        Ok(if float.is_finite() { Datum::Float(float) } else { Datum::Text(text) })
    }

    fn typed(&mut self, text: &str, reading: Reading) -> Read<Datum<'static>> {
        match reading {
            _ if text.is_empty() || is_null_word(text) => Ok(Datum::Null),
            Reading::Int => self.int(text).map(Datum::Int),
            Reading::Time(site) => self.time(site, text).map(Datum::Int),
            _ => match self.float(text)? {
                float if float.is_finite() => Ok(Datum::Float(float)),
                _ => Err(Problem::about(text, "is too large for a float")),
            },
        }
    }

    fn int(&mut self, text: &str) -> Read<i64> {
        if let Ok(int) = text.parse() {
            return Ok(int);
        }
        let standard = self.standard(text, true)?;
        let (whole, fraction) = standard.split_once('.').unwrap_or((&standard, ""));
        let exact = |float: f64| (float.fract() == 0.0 && float.abs() < 2f64.powi(53)).then_some(float as i64);
        if standard.contains(['e', 'E']) {
            standard.parse().ok().and_then(exact).ok_or_else(|| Problem::about(text, "is not an int"))
        } else if whole.ends_with(|last: char| last.is_ascii_digit()) && fraction.bytes().all(|digit| digit == b'0') {
            whole.parse().map_err(|_| {
                Problem::about(text, "does not fit in 64 bits").help("declare the column as `text` or `float`")
            })
        } else {
            Err(Problem::about(text, "is not an int").help("declare the column as `float`"))
        }
    }

    fn float(&mut self, text: &str) -> Read<f64> {
        if let Some(float) = self.marks.short_float(text.as_bytes()) {
            return Ok(float);
        }
        let is_plain = self.marks.points_are_decimal() || !text.contains('.');
        if let Some(float) = is_plain.then(|| text.parse::<f64>().ok()).flatten().filter(|float| float.is_finite()) {
            return Ok(float);
        }
        self.standard(text, false)?.parse().map_err(|_| Problem::about(text, "is not a number"))
    }

    fn standard(&mut self, text: &str, is_whole: bool) -> Read<String> {
        let remedy = "save the file without thousands separators, or declare the column as `text` and use `#replace`";
        self.marks.standard(text, is_whole).map_err(|misfit| match misfit {
            Misfit::NoNumber if text.contains(|character: char| character.is_ascii_digit()) => {
                Problem::about(text, "is not a number")
            }
            Misfit::NoNumber => Problem::about(text, "is not a number")
                .help(format!("if it stands for a missing value, pass `--null {}`", quoted(text).replace('`', "'"))),
            Misfit::Ambiguous(mark) => Problem::about(text, "could have a decimal mark or a thousands separator")
                .help(remedy)
                .gravity(Gravity::Doubt(Doubt::Number(mark))),
            Misfit::Contradictory => {
                Problem::about(text, "has a decimal comma, but a point was read as decimal in an earlier row")
                    .help(remedy)
                    .gravity(Gravity::Hopeless)
            }
        })
    }

    #[inline(always)]
    pub fn time(&mut self, site: SiteId, text: &str) -> Read<Tick> {
        if !self.times.is_tick(site, text) {
            return self.times.read(site, text);
        }
        match short_int(text) {
            Some(int) => in_range(int),
            None => self.unusual_tick(text),
        }
    }

    fn unusual_tick(&mut self, text: &str) -> Read<Tick> {
        let int = self.int(text.trim()).map_err(|problem| match problem.gravity {
            Gravity::BadRow => Problem::about(text, "is not a tick, which is an integer within ±2^62")
                .help("for real times, say in the program how long a tick is, as in `#clock 1s.`"),
            _ => problem,
        });
        in_range(int?)
    }
}
