//! The printed form of values, which the lexer reads back as the same values.

use std::fmt::{self, Display, Write};

use super::Value;

pub fn is_bare_text(text: &str) -> bool {
    /// By byte. Comparisons would branch on whether it is a letter or a digit, which is often mispredicted.
    static IS_OF_WORD: [bool; 256] = {
        let (mut is_of_word, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            is_of_word[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        is_of_word
    };
    let bytes = text.as_bytes();
    bytes.first().is_some_and(u8::is_ascii_lowercase)
        && bytes.iter().all(|&byte| IS_OF_WORD[usize::from(byte)])
        && !matches!(text, "not" | "some" | "always" | "or" | "now" | "null")
}

pub fn write_text(out: &mut impl Write, text: &str) -> fmt::Result {
    if is_bare_text(text) {
        return out.write_str(text);
    }
    out.write_char('"')?;
    for character in text.chars() {
        match character {
            '"' => out.write_str("\\\"")?,
            '\\' => out.write_str("\\\\")?,
            '\n' => out.write_str("\\n")?,
            '\t' => out.write_str("\\t")?,
            '\r' => out.write_str("\\r")?,
            control if control.is_control() => write!(out, "\\u{{{:x}}}", u32::from(control))?,
            plain => out.write_char(plain)?,
        }
    }
    out.write_char('"')
}

/// The shortest digits that read back, with a point or, below 1e-4 and from 1e16, an exponent.
pub fn write_float(out: &mut impl Write, float: f64) -> fmt::Result {
    write!(out, "{float:?}")
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("null"),
            Value::Int(int) => f.write_str(itoa::Buffer::new().format(*int)),
            Value::Float(float) => write_float(f, *float),
            Value::Text(text) => write_text(f, text),
            Value::Compound(compound) => {
                write!(f, "{}(", compound.name)?;
                for (position, argument) in compound.arguments.iter().enumerate() {
                    write!(f, "{}{argument}", if position > 0 { "," } else { "" })?;
                }
                f.write_char(')')
            }
        }
    }
}

/// Prints text as it is, and any other value as usual.
pub struct Unquoted<'a>(pub &'a Value);

impl Display for Unquoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Text(text) => f.write_str(text),
            other => other.fmt(f),
        }
    }
}
