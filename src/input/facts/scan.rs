//! The quick way through a facts file: statements whose arguments are all literals.
//!
//! It never explains anything. What it does not understand goes to the real parser, which either reads it or says why.

use std::ops::Range;

use crate::budget::MAX_DEPTH;
use crate::input::masks::{BLOCK, find};
use crate::syntax::lexer::{self, Token};
use crate::value::{Clock, MAX_TICK, Tick, Value, dates};

/// An argument. Plain text stays where it is, as a range of the statement.
#[derive(Clone)]
pub enum Argument {
    Text(Range<usize>),
    Value(Value),
}

impl Argument {
    pub fn value(&self, statement: &str) -> Value {
        match self {
            Argument::Text(range) => statement[range.clone()].into(),
            Argument::Value(value) => value.clone(),
        }
    }
}

pub struct Scanner<'a> {
    text: &'a str,
    pub at: usize,
    pub has_passed_a_line_end: bool,
    clock: Option<&'a Clock>,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, clock: Option<&'a Clock>) -> Scanner<'a> {
        Scanner { text, at: 0, has_passed_a_line_end: false, clock }
    }

    /// The next byte after any spaces, or 0.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t') => self.at += 1,
                Some(b'\r' | b'\n') => (self.at, self.has_passed_a_line_end) = (self.at + 1, true),
                next => return next.copied().unwrap_or(0),
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        // Not `at += usize::from(is_next)`: Rust 1.95 optimises that comparison away when a caller branches on it.
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    /// A full stop, and something after it which shows that it is not part of a number or a range.
    #[inline]
    pub fn full_stop(&mut self, is_last: bool) -> bool {
        self.eat(b'.') && self.text.as_bytes().get(self.at).map_or(is_last, |next| !matches!(next, b'.' | b'0'..=b'9'))
    }

    fn token(&mut self) -> Option<Token<'a>> {
        let (token, span) =
            lexer::tokens_and_comments(&self.text[self.at..]).next().filter(|(_, span)| span.start == 0)?;
        self.at += span.end as usize;
        Some(token)
    }

    /// What follows an `@`.
    #[inline]
    pub fn tick(&mut self) -> Option<Tick> {
        self.number()?.as_int().filter(|tick| (-MAX_TICK..=MAX_TICK).contains(tick))
    }

    #[inline]
    fn number(&mut self) -> Option<Value> {
        let is_negative = self.eat(b'-');
        let bytes = self.text.as_bytes();
        let (mut end, mut int) = (self.at, 0);
        while let Some(digit @ b'0'..=b'9') = bytes.get(end).filter(|_| end - self.at < 18) {
            (end, int) = (end + 1, int * 10 + i64::from(digit - b'0'));
        }
        if end > self.at && matches!(bytes[end..], [b',' | b')' | b' ', ..] | [b'.', b'\n', ..]) {
            self.at = end;
            return Some(Value::Int(if is_negative { -int } else { int }));
        }
        if end > self.at && bytes.get(end) == Some(&b'.') {
            let decimals = bytes[end + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            end += 1 + decimals;
            if decimals > 0 && matches!(bytes.get(end), Some(b',' | b')')) {
                let size: f64 = self.text[self.at..end].parse().ok()?;
                self.at = end;
                return Value::float(if is_negative { -size } else { size });
            }
        }
        self.other_number(is_negative)
    }

    fn other_number(&mut self, is_negative: bool) -> Option<Value> {
        let sign = if is_negative { -1 } else { 1 };
        match self.token()? {
            Token::Int(digits) => i64::try_from(digits.parse::<i128>().ok()? * i128::from(sign)).ok().map(Value::Int),
            Token::Float(digits) => Value::float(digits.parse::<f64>().ok()? * f64::from(sign)),
            Token::Timestamp(text) if !is_negative => dates::parse(text, self.clock?).map(Value::Int),
            _ => None,
        }
    }

    /// A name, or a reserved word.
    #[inline]
    fn word(&mut self) -> Option<Range<usize>> {
        let (first, start, bytes) = (self.peek(), self.at, self.text.as_bytes());
        let length = bytes[start..].iter().position(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_')?;
        if first.is_ascii_lowercase() && bytes[start + length].is_ascii() && bytes[start + length] != b'\'' {
            self.at += length;
        } else if !matches!(self.token()?, Token::Name(_)) {
            return None;
        }
        Some(start..self.at)
    }

    /// `node::`, if that comes next.
    pub fn node(&mut self) -> Option<Range<usize>> {
        let start = self.at;
        let node = self.word().filter(|_| self.eat(b':') && self.eat(b':'));
        if node.is_none() {
            self.at = start;
        }
        node
    }

    /// An atom. Returns its name, with the signs of a change and of a strong negation.
    #[inline]
    pub fn atom(&mut self, arguments: &mut Vec<Argument>) -> Option<Range<usize>> {
        self.peek();
        let start = self.at;
        if let [b'+' | b'-', next, ..] = self.text.as_bytes()[start..] {
            self.at += 1 + usize::from(next == b'-');
        }
        let after_signs = self.at;
        let name = self.word().filter(|name| name.start == after_signs && !is_reserved(&self.text[name.clone()]))?;
        if self.eat(b'(') {
            self.arguments(0, |argument| arguments.push(argument))?;
        }
        Some(start..name.end)
    }

    /// What follows an opening parenthesis.
    #[inline]
    fn arguments(&mut self, depth: usize, mut add: impl FnMut(Argument)) -> Option<()> {
        loop {
            add(self.argument(depth)?);
            if !self.eat(b',') {
                return self.eat(b')').then_some(());
            }
        }
    }

    #[inline]
    fn argument(&mut self, depth: usize) -> Option<Argument> {
        let name = match self.peek() {
            b'-' | b'0'..=b'9' => return self.number().map(Argument::Value),
            b'"' => return self.quoted(),
            b'(' => self.at..self.at,
            _ => self.word()?,
        };
        match &self.text[name.clone()] {
            "null" => Some(Argument::Value(Value::Null)),
            word if is_reserved(word) => None,
            word if self.eat(b'(') => self.compound(word, depth + 1).map(Argument::Value),
            _ => Some(Argument::Text(name)),
        }
    }

    fn compound(&mut self, name: &str, depth: usize) -> Option<Value> {
        let (text, mut values) = (self.text, Vec::new());
        (depth <= MAX_DEPTH).then(|| self.arguments(depth, |argument| values.push(argument.value(text))))??;
        if name.is_empty() && values.len() == 1 { values.pop() } else { Value::compound(name.into(), values).ok() }
    }

    fn quoted(&mut self) -> Option<Argument> {
        let start = self.at + 1;
        let end = start + memchr::memchr3(b'"', b'\\', b'\n', &self.text.as_bytes()[start..])?;
        if self.text.as_bytes()[end] == b'"' {
            self.at = end + 1;
            return Some(Argument::Text(start..end));
        }
        let Token::Text(quoted) = self.token()? else { return None };
        Some(Argument::Value(lexer::unescape(quoted).ok()?.as_str().into()))
    }
}

#[inline]
fn is_reserved(word: &str) -> bool {
    matches!(word, "not" | "some" | "always" | "or" | "now" | "null")
}

/// The length of the comment that `text` starts with, if it is whole.
pub fn comment_length(text: &str, is_last: bool) -> Option<usize> {
    match text.strip_prefix("%*") {
        Some(block) => block.find("*%").map(|end| end + 4),
        None => text.find('\n').or(is_last.then_some(text.len())),
    }
}

/// The length of the statement that `text` starts with, if it is whole. One that lacks its full stop ends before the
/// next line that starts with a time, so that it takes no good fact with it.
pub fn statement_length(text: &str, is_last: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(next) = next_mark(bytes, at) {
        at = next;
        at += match bytes[at..] {
            [b'.', b'.', ..] | [b'.', b'0'..=b'9', ..] => 2,
            [b'.', _, ..] => return Some(at + 1),
            [b'\n', b'@', ..] => return Some(at),
            [b'%', ..] => comment_length(&text[at..], is_last).unwrap_or(bytes.len() - at),
            [b'"', ..]
                if let Some(length) = memchr::memchr3(b'"', b'\\', b'\n', &bytes[at + 1..])
                    && bytes[at + 1 + length] == b'"' =>
            {
                length + 2
            }
            [b'"', ..] => lexer::tokens(&text[at..]).next().map_or(1, |(_, span)| span.end as usize),
            _ => 1,
        };
    }
    is_last.then_some(bytes.len())
}

/// The next byte from `at` on that may end a statement, or hide its end.
#[inline(always)]
fn next_mark(bytes: &[u8], mut at: usize) -> Option<usize> {
    const MARKS: [u8; 4] = *b".\n%\"";
    while let Some(block) = bytes[at..].first_chunk() {
        let found = MARKS.iter().fold(0, |found, &mark| found | find(block, mark));
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += BLOCK;
    }
    bytes[at..].iter().position(|byte| MARKS.contains(byte)).map(|next| at + next)
}
