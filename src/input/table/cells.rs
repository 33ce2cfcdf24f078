//! Reads a cell as a value of a column's type, or as a time.

use std::sync::Arc;

use super::numbers::{Mark, Marks, Misfit, is_literal, short_int};
use super::record::{Cell, Form};
use crate::input::notes::Remark;
use crate::input::reader::Setup;
use crate::input::{TimeUnit, quoted};
use crate::program::Type;
use crate::value::dates::{Dates, Trouble};
use crate::value::{Clock, MAX_TICK, Tick, Value};

/// A value that borrows its text.
#[derive(Clone, Copy)]
pub enum Datum<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a str),
}

impl From<Datum<'_>> for Value {
    fn from(datum: Datum<'_>) -> Value {
        match datum {
            Datum::Null => Value::Null,
            Datum::Int(int) => Value::Int(int),
            Datum::Float(float) => Value::Float(float + 0.0),
            Datum::Text(text) => text.into(),
        }
    }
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
    DayAndMonth,
    Number(Mark),
}

pub type Read<T> = Result<T, Box<Problem>>;

impl Problem {
    #[cold]
    pub fn new(message: String) -> Box<Problem> {
        Box::new(Problem { message, help: None, gravity: Gravity::BadRow })
    }

    fn about(cell: &str, complaint: &str) -> Box<Problem> {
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
pub fn remark_on(text: &str, type_: Type) -> Option<Remark> {
    match text.as_bytes() {
        _ if is_null_word(text) => Some(Remark::NullWord),
        _ if type_ != Type::Any => None,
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
    pub dates: Dates,
    pub marks: Marks,
    /// Whether `2,5` is a number in an `any` column too, as it is where commas do not separate cells.
    pub has_decimal_commas: bool,
    /// The last time and its tick, since the next row often has the same.
    last_time: (String, Option<Arc<str>>, Option<Tick>),
    /// A number that was read as Unix seconds but looks like a date.
    pub odd_seconds: Option<String>,
}

impl Cells {
    pub fn new(setup: Arc<Setup>) -> Cells {
        let dates = Dates::starting_in(setup.options.year);
        let (marks, last_time) = Default::default();
        Cells { setup, dates, marks, has_decimal_commas: false, last_time, odd_seconds: None }
    }

    pub fn has_settled(&self, doubt: Doubt) -> bool {
        match doubt {
            Doubt::DayAndMonth => self.dates.knows_order(),
            Doubt::Number(mark) => self.marks.knows(mark),
        }
    }

    #[inline(always)]
    pub fn is_null(&self, cell: Cell<'_>) -> bool {
        (cell.text.is_empty() && cell.form != Form::Text)
            || self.setup.options.nulls.iter().any(|null| null == cell.text)
    }

    #[inline(always)]
    pub fn read<'a>(&mut self, cell: Cell<'a>, type_: Type) -> Read<Datum<'a>> {
        match type_ {
            _ if self.is_null(cell) => Ok(Datum::Null),
            Type::Text => Ok(Datum::Text(cell.text)),
            Type::Any if cell.form == Form::Text || !matches!(cell.text.as_bytes()[0], b'-' | b'0'..=b'9') => {
                Ok(Datum::Text(cell.text))
            }
            Type::Any | Type::Int if let Some(int) = short_int(cell.text) => Ok(Datum::Int(int)),
            Type::Any => self.any(cell.text),
            _ => self.typed(cell.text.trim(), type_),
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

    fn typed(&mut self, text: &str, type_: Type) -> Read<Datum<'static>> {
        match type_ {
            _ if text.is_empty() || is_null_word(text) => Ok(Datum::Null),
            Type::Int => self.int(text).map(Datum::Int),
            Type::Time => self.time(text, None).map(Datum::Int),
            _ => match self.float(text)? {
                float if float.is_finite() => Ok(Datum::Float(float)),
                _ => Err(Problem::about(text, "is too large for a float")),
            },
        }
    }

    fn int(&mut self, text: &str) -> Read<i64> {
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

    /// The tick of a time, which is written in `format` if there is one.
    #[inline(always)]
    pub fn time(&mut self, text: &str, format: Option<&Arc<str>>) -> Read<Tick> {
        match &self.last_time {
            (last, last_format, Some(tick)) if last == text && last_format.as_ref() == format => Ok(*tick),
            _ => self.new_time(text, format),
        }
    }

    fn new_time(&mut self, text: &str, format: Option<&Arc<str>>) -> Read<Tick> {
        let setup = &*self.setup;
        if setup.options.live
            && setup.options.year.is_none()
            && let Some((clock, now)) = setup.clock.as_ref().zip(setup.wall_clock(Default::default()))
        {
            clock.local_time(now).into_iter().for_each(|now| self.dates.expect_recent(now));
        }
        let is_number = || short_int(text).is_some() || is_literal(text, b'.') || is_literal(text, b',');
        let tick = match (&self.setup.clock, format) {
            (Some(clock), Some(format)) => self
                .dates
                .read_with_format(text, format, clock)
                .map_err(|trouble| explain(trouble, text, Some(format)))?,
            (Some(clock), None) if !is_number() => {
                self.dates.read(text, clock).map_err(|trouble| explain(trouble, text, None))?
            }
            (Some(clock), None) if self.setup.options.time_unit != TimeUnit::Tick => {
                if self.odd_seconds.is_none() && self.setup.options.time_unit == TimeUnit::S && looks_like_date(text) {
                    self.odd_seconds = Some(quoted(text));
                }
                unix_time(text, self.setup.options.time_unit, clock)?
            }
            _ => self.tick(text)?,
        };
        text.clone_into(&mut self.last_time.0);
        (self.last_time.1, self.last_time.2) = (format.cloned(), Some(tick));
        Ok(tick)
    }

    fn tick(&mut self, text: &str) -> Read<Tick> {
        let int = short_int(text).map_or_else(|| self.int(text.trim()), Ok).map_err(|problem| match problem.gravity {
            Gravity::BadRow => Problem::about(text, "is not a tick, which is an integer within ±2^62")
                .help("for real times, say in the program how long a tick is, as in `#clock 1s.`"),
            _ => problem,
        });
        in_range(int?)
    }
}

pub fn in_range(tick: i64) -> Read<Tick> {
    let is_tick = (-MAX_TICK..=MAX_TICK).contains(&tick);
    if is_tick { Ok(tick) } else { Err(Problem::new(format!("the tick {tick} lies outside ±2^62"))) }
}

/// `20210719`, or the days since 1900 with a fraction, which is how a spreadsheet holds a time.
fn looks_like_date(number: &str) -> bool {
    let is_serial = matches!(number.as_bytes(), [b'3'..=b'5', _, _, _, _, b'.' | b',', ..]);
    let is_compact = number.len() == 8 && (number.starts_with("19") || number.starts_with("20"));
    is_serial || (is_compact && number.parse::<jiff::civil::Date>().is_ok())
}

fn unix_time(number: &str, unit: TimeUnit, clock: &Clock) -> Read<Tick> {
    let unit_digits = 9 - 3 * unit as u32;
    let nanoseconds = match short_int(number) {
        Some(int) => Some(i128::from(int) * 10i128.pow(unit_digits)),
        None => scaled(number, unit_digits),
    };
    let tick = nanoseconds.and_then(|nanoseconds| clock.tick_at(nanoseconds));
    tick.filter(|&tick| clock.start_of(tick).is_some()).ok_or_else(|| {
        let unit = ["seconds", "milliseconds", "microseconds", "nanoseconds"][unit as usize];
        Problem::about(number, &format!("is not in the years up to 9999 if it counts Unix {unit}"))
            .help("say what it counts with `--time-unit ms`, `us`, `ns` or `tick`")
    })
}

/// A decimal number times ten to the power of `digits`, rounded down. A float would lose the nanoseconds.
fn scaled(number: &str, digits: u32) -> Option<i128> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let fraction = &fraction[..fraction.len().min(18)];
    let int: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift = exponent.parse::<i32>().ok()?.checked_add(digits as i32 - fraction.len() as i32)?;
    let power = 10i128.checked_pow(shift.unsigned_abs())?;
    if shift < 0 { Some(int.div_euclid(power)) } else { int.checked_mul(power) }
}

fn explain(trouble: Trouble, text: &str, format: Option<&str>) -> Box<Problem> {
    let remedy = "give the format in the declaration, as in `at #time(date, \"%d/%m/%Y %H:%M\")`";
    match (trouble, format) {
        (Trouble::Unreadable, Some(format)) => Problem::about(text, &format!("is not a time in the format `{format}`")),
        (Trouble::Unreadable, None) => Problem::about(text, "is not a time in a known format").help(remedy),
        (Trouble::NoSuchDate, _) => Problem::about(text, "is not a date in the calendar"),
        (Trouble::Ambiguous, _) => Problem::about(text, "could have its day or its month first")
            .help(remedy)
            .gravity(Gravity::Doubt(Doubt::DayAndMonth)),
        (Trouble::Contradictory, _) => {
            Problem::about(text, "has its day and month the other way round than other dates here").help(remedy)
        }
        (Trouble::NeedsYear, _) => Problem::about(text, "has no year")
            .help("pass `--year` with the year of the first row")
            .gravity(Gravity::Hopeless),
    }
}
