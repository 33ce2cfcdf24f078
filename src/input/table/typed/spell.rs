//! Writes a typed value as the cell that JSON would have for it, with times in ISO 8601.

use std::fmt::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, MapArray, StructArray, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use jiff::civil::{self, DateTime, Time};
use jiff::{SignedDuration, Span as Days};

use crate::input::table::record::{Cut, Form, Span};

pub const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// One value of an array.
pub enum Scalar<'a> {
    Null,
    Flag(bool),
    Int(i128),
    Float(f64),
    /// The digits, and how many of them follow the point.
    Decimal(i128, i8),
    Text(&'a str),
    Uuid(u128),
    Date(civil::Date),
    Time(Time),
    /// In UTC if it has a zone.
    Timestamp {
        time: DateTime,
        has_zone: bool,
    },
    Struct(&'a StructArray, usize),
    List(&'a dyn Array, Range<usize>),
    Map(&'a MapArray, Range<usize>),
    /// Why it is no value.
    Unreadable(String),
}

pub fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// The counts in an array of timestamps with that unit.
pub fn counts(array: &dyn Array, unit: TimeUnit) -> &[i64] {
    match unit {
        TimeUnit::Second => array.as_primitive::<TimestampSecondType>().values(),
        TimeUnit::Millisecond => array.as_primitive::<TimestampMillisecondType>().values(),
        TimeUnit::Microsecond => array.as_primitive::<TimestampMicrosecondType>().values(),
        TimeUnit::Nanosecond => array.as_primitive::<TimestampNanosecondType>().values(),
    }
}

/// The float with the digits that this one prints, so that 0.1 stays 0.1.
pub fn widen(float: f32) -> f64 {
    float.to_string().parse().unwrap_or(f64::NAN)
}

/// The text in an array of text.
#[inline]
pub fn text(array: &dyn Array, row: usize) -> Option<&str> {
    match array.data_type() {
        DataType::Utf8 => Some(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => Some(array.as_string::<i64>().value(row)),
        DataType::Utf8View => Some(array.as_string_view().value(row)),
        _ => None,
    }
}

fn duration(count: i64, unit: TimeUnit) -> SignedDuration {
    SignedDuration::from_nanos_i128(i128::from(count) * i128::from(nanoseconds_in(unit)))
}

pub fn scalar(array: &dyn Array, row: usize) -> Scalar<'_> {
    if array.is_null(row) {
        return Scalar::Null;
    }
    let float = |float: f64| if float.is_nan() { Scalar::Null } else { Scalar::Float(float) };
    let bytes = |bytes| {
        str::from_utf8(bytes).map_or(Scalar::Unreadable("there are bytes that are no text".into()), Scalar::Text)
    };
    let far = |_| Scalar::Unreadable("there is a time outside the years up to 9999".into());
    let date = |days: i64| {
        Days::new().try_days(days).and_then(|days| EPOCH.date().checked_add(days)).map_or_else(far, Scalar::Date)
    };
    let time = |count: i64, unit| Time::midnight().checked_add(duration(count, unit)).map_or_else(far, Scalar::Time);
    let range = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    match array.data_type() {
        _ if let Some(text) = text(array, row) => Scalar::Text(text),
        DataType::Null => Scalar::Null,
        DataType::Boolean => Scalar::Flag(array.as_boolean().value(row)),
        DataType::Float64 => float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Float32 => float(widen(array.as_primitive::<Float32Type>().value(row))),
        DataType::Float16 => float(array.as_primitive::<Float16Type>().value(row).to_f64()),
        &DataType::Decimal32(_, scale) => {
            Scalar::Decimal(array.as_primitive::<Decimal32Type>().value(row).into(), scale)
        }
        &DataType::Decimal64(_, scale) => {
            Scalar::Decimal(array.as_primitive::<Decimal64Type>().value(row).into(), scale)
        }
        &DataType::Decimal128(_, scale) => Scalar::Decimal(array.as_primitive::<Decimal128Type>().value(row), scale),
        DataType::Decimal256(..) => {
            float(array.as_primitive::<Decimal256Type>().value_as_string(row).parse().unwrap_or(f64::NAN))
        }
        DataType::Binary => bytes(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => bytes(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => bytes(array.as_binary_view().value(row)),
        DataType::FixedSizeBinary(_) => {
            let value = array.as_fixed_size_binary().value(row);
            value.try_into().map_or_else(|_| bytes(value), |uuid| Scalar::Uuid(u128::from_be_bytes(uuid)))
        }
        DataType::Date32 => date(array.as_primitive::<Date32Type>().value(row).into()),
        DataType::Date64 => date(array.as_primitive::<Date64Type>().value(row).div_euclid(86_400_000)),
        &DataType::Time32(unit @ TimeUnit::Second) => {
            time(array.as_primitive::<Time32SecondType>().value(row).into(), unit)
        }
        &DataType::Time32(unit) => time(array.as_primitive::<Time32MillisecondType>().value(row).into(), unit),
        &DataType::Time64(unit @ TimeUnit::Microsecond) => {
            time(array.as_primitive::<Time64MicrosecondType>().value(row), unit)
        }
        &DataType::Time64(unit) => time(array.as_primitive::<Time64NanosecondType>().value(row), unit),
        DataType::Timestamp(unit, zone) => {
            let time = EPOCH.checked_add(duration(counts(array, *unit)[row], *unit));
            time.map_or_else(far, |time| Scalar::Timestamp { time, has_zone: zone.is_some() })
        }
        DataType::Struct(_) => Scalar::Struct(array.as_struct(), row),
        DataType::List(_) => Scalar::List(array.as_list::<i32>().values(), range(array.as_list::<i32>().offsets())),
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            Scalar::List(list.values(), list.offsets()[row] as usize..list.offsets()[row + 1] as usize)
        }
        &DataType::FixedSizeList(_, size) => {
            Scalar::List(array.as_fixed_size_list().values(), row * size as usize..(row + 1) * size as usize)
        }
        DataType::Map(..) => Scalar::Map(array.as_map(), range(array.as_map().offsets())),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => array.key(row).map_or(Scalar::Null, |key| scalar(array.values(), key)),
            _ => Scalar::Null
        ),
        _ => downcast_integer_array!(
            array => Scalar::Int(array.value(row).into()),
            other => Scalar::Unreadable(format!("there are values of the type {other}, which cannot be read"))
        ),
    }
}

impl Scalar<'_> {
    /// Adds the value to the row as a cell. The error says why it is none.
    pub fn add_to(&self, cut: &mut Cut) -> Result<Span, String> {
        let start = cut.copy.len();
        let form = self.write(&mut cut.copy)?;
        Ok(Span { start, end: cut.copy.len(), form })
    }

    /// Without quotes; empty if it is no value.
    pub fn plain_text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text).map_or(String::new(), |_| text)
    }

    fn write(&self, out: &mut String) -> Result<Form, String> {
        let written = match self {
            Scalar::Unreadable(cause) => return Err(cause.clone()),
            Scalar::Null => Ok(()),
            Scalar::Flag(flag) => write!(out, "{flag}"),
            Scalar::Int(int) => out.write_str(itoa::Buffer::new().format(*int)),
            Scalar::Float(float) => write!(out, "{float:?}"),
            &Scalar::Decimal(digits, scale) => match usize::try_from(scale) {
                Ok(scale @ 1..) => {
                    let padded = format!("{:01$}", digits.unsigned_abs(), scale + 1);
                    let (whole, fraction) = padded.split_at(padded.len() - scale);
                    write!(out, "{}{whole}.{fraction}", if digits < 0 { "-" } else { "" })
                }
                Ok(0) => write!(out, "{digits}.0"),
                Err(_) => write!(out, "{digits}e{}", scale.unsigned_abs()),
            },
            Scalar::Text(text) => out.write_str(text),
            Scalar::Uuid(uuid) => {
                let hex = format!("{uuid:032x}");
                write!(out, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
            }
            Scalar::Date(date) => write!(out, "{date}"),
            Scalar::Time(time) => write!(out, "{time}"),
            Scalar::Timestamp { time, has_zone } => write!(out, "{time}{}", if *has_zone { "Z" } else { "" }),
            Scalar::Struct(..) | Scalar::List(..) | Scalar::Map(..) => out.write_str(&self.json()?),
        };
        written.map_err(|error| error.to_string())?;
        let is_bare =
            matches!(self, Scalar::Null | Scalar::Flag(_) | Scalar::Int(_) | Scalar::Float(_) | Scalar::Decimal(..));
        Ok(if is_bare { Form::Bare } else { Form::Text })
    }

    fn json(&self) -> Result<String, String> {
        let string = |text: &str| serde_json::Value::from(text).to_string();
        let entry = |key: &str, value: Scalar<'_>| Ok(format!("{}:{}", string(key), value.json()?));
        let (brackets, parts): (_, Result<Vec<String>, String>) = match self {
            Scalar::Null => return Ok("null".into()),
            Scalar::Float(float) if float.is_infinite() => return Ok(string(&self.plain_text())),
            Scalar::List(items, rows) => (['[', ']'], rows.clone().map(|row| scalar(*items, row).json()).collect()),
            Scalar::Struct(fields, row) => {
                let named = fields.column_names().into_iter().zip(fields.columns());
                (['{', '}'], named.map(|(name, field)| entry(name, scalar(field, *row))).collect())
            }
            Scalar::Map(map, rows) => {
                let at = |row| entry(&scalar(map.keys(), row).plain_text(), scalar(map.values(), row));
                (['{', '}'], rows.clone().map(at).collect())
            }
            _ => {
                let mut text = String::new();
                return Ok(if self.write(&mut text)? == Form::Text { string(&text) } else { text });
            }
        };
        Ok(format!("{}{}{}", brackets[0], parts?.join(","), brackets[1]))
    }
}
