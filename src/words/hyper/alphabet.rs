//! Letters, as `.hyper` files, the files that they name, regexes and command lines write them.

use crate::diagnostic::{Code, Diagnostic, Place, Span};
use crate::syntax::lexer::{self, Token};
use crate::value::{Unquoted, Value};
use crate::words::automata::Numbering;

/// A position in the alphabet.
pub type Letter = u32;

#[derive(Clone, Debug, Default)]
pub struct Alphabet {
    values: Numbering<Value>,
    /// Where a `.hyper` file declares it.
    pub(super) place: Option<Place>,
}

impl Alphabet {
    pub(super) fn add(&mut self, value: Value) {
        self.values.number(value);
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.values.iter()
    }

    pub fn find(&self, value: &Value) -> Option<Letter> {
        self.values.find(value)
    }

    /// The letter that a word without quotes stands for: an integer if the alphabet has that, else text.
    pub fn find_bare(&self, word: &str) -> Option<Letter> {
        word.parse().ok().and_then(|int| self.find(&Value::Int(int))).or_else(|| self.find(&word.into()))
    }

    /// The error for a value that is not a letter.
    pub fn lacks(&self, value: &Value, place: impl Into<Place>) -> Diagnostic {
        const LISTED: usize = 12;
        let names: Vec<String> = self.values().map(Value::to_string).collect();
        let more = if names.len() > LISTED { ", …" } else { "" };
        let error = Diagnostic::new(Code::UnknownName, place, format!("`{value}` is not in the alphabet"))
            .help(format!("the letters are {}{more}", names[..names.len().min(LISTED)].join(", ")));
        match self.find_bare(&Unquoted(value).to_string()).or_else(|| self.find(&value.to_string()[..].into())) {
            Some(twin) => error.help(format!("did you mean `{}`? Text and integers differ", self.values[twin])),
            None => error.suggest(&value.to_string(), names.iter().map(String::as_str)),
        }
    }
}

/// The name, integer or quoted text that starts at `start`, if one does.
pub fn letter_at(text: &str, start: usize) -> Option<(Result<Value, Diagnostic>, Span)> {
    let rest = &text[start..];
    let sign = usize::from(rest.starts_with('-'));
    let digits = rest[sign..].bytes().take_while(u8::is_ascii_digit).count();
    if digits > 0 {
        let span = Span::new(start, start + sign + digits);
        let too_large = |_| Diagnostic::new(Code::Syntax, span, "this integer does not fit in 64 bits");
        return Some((text[span.range()].parse().map(Value::Int).map_err(too_large), span));
    }
    let (token, length) = lexer::tokens_and_comments(rest).next().filter(|(_, span)| span.start == 0)?;
    let span = Span::new(start, start + length.end as usize);
    let written = &text[span.range()];
    let value = match token {
        Token::Name(name) => Ok(name.into()),
        Token::Not | Token::Some | Token::Always | Token::Or | Token::Now | Token::Null if written.is_ascii() => {
            Ok(written.into())
        }
        Token::Text(quoted) => lexer::unescape(quoted).map(|text| text[..].into()).map_err(|escape| {
            Diagnostic::new(Code::Syntax, span, format!("`{escape}` is not an escape"))
                .help("the escapes are \\\" \\\\ \\n \\t \\r and \\u{…}")
        }),
        Token::OpenText => Err(lexer::fault(token, span, text)?),
        _ => return None,
    };
    Some((value, span))
}
