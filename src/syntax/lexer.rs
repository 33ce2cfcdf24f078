//! The tokens of the language, and the values of its literals.

use logos::{FilterResult, Lexer, Logos};

use super::ast::Ranking;
use crate::budget::MAX_ROW_BYTES;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::value::{Aggregator, Comparison};

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[\s\u{feff}]+")]
pub enum Token<'a> {
    #[regex(r"_*\p{Ll}[\p{L}\p{M}\p{N}_']*")]
    Name(&'a str),
    #[regex(r"_*[\p{Lu}\p{Lt}][\p{L}\p{M}\p{N}_']*")]
    Variable(&'a str),
    #[token("_")]
    Blank,
    #[regex(r"[0-9]+|0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+")]
    Int(&'a str),
    #[regex(r"[0-9]+(\.[0-9]+([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)")]
    Float(&'a str),
    #[regex(r"[0-9]+(ns|us|ms|s|min|h|d)")]
    Duration(&'a str),
    #[regex(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:[0-9]{2})?")]
    Timestamp(&'a str),
    /// With its quotes and escapes; see [`unescape`].
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Text(&'a str),
    /// Text whose closing quote is missing, to the end of its line.
    #[regex(r#""([^"\\\n]|\\[^\n])*\\?"#)]
    OpenText,
    /// `#name`, without the `#`.
    #[regex(r"#[a-zA-Z_][a-zA-Z0-9_]*", |lexer| &lexer.slice()[1..])]
    Hash(&'a str),
    #[token("#count", |_| Aggregator::Count)]
    #[token("#sum", |_| Aggregator::Sum)]
    #[token("#min", |_| Aggregator::Min)]
    #[token("#max", |_| Aggregator::Max)]
    #[token("#avg", |_| Aggregator::Avg)]
    #[token("#median", |_| Aggregator::Median)]
    #[token("#stddev", |_| Aggregator::Stddev)]
    Aggregator(Aggregator),
    #[token("#quantile", |_| Ranking::Quantile)]
    #[token("#top", |_| Ranking::Top)]
    #[token("#bottom", |_| Ranking::Bottom)]
    Ranking(Ranking),
    #[token("#sum+")]
    PositiveSum,
    /// An error if it is a block comment without an end.
    #[token("%", comment)]
    Comment,

    #[token("not")]
    #[token("¬")]
    Not,
    #[token("some")]
    #[token("◇")]
    Some,
    #[token("always")]
    #[token("□")]
    Always,
    #[token("or")]
    #[token("∨")]
    Or,
    #[token("now")]
    Now,
    #[token("null")]
    Null,

    #[token("=", |_| Comparison::Equal)]
    #[token("==", |_| Comparison::Equal)]
    #[token("!=", |_| Comparison::NotEqual)]
    #[token("<>", |_| Comparison::NotEqual)]
    #[token("≠", |_| Comparison::NotEqual)]
    #[token("<", |_| Comparison::Less)]
    #[token("<=", |_| Comparison::LessOrEqual)]
    #[token("≤", |_| Comparison::LessOrEqual)]
    #[token(">", |_| Comparison::Greater)]
    #[token(">=", |_| Comparison::GreaterOrEqual)]
    #[token("≥", |_| Comparison::GreaterOrEqual)]
    Comparison(Comparison),
    #[token(":-")]
    #[token("←")]
    If,
    #[token(":~")]
    WeakIf,
    #[token("->")]
    #[token("→")]
    Arrow,
    #[token(",")]
    #[token("∧")]
    Comma,
    #[token(";")]
    Semicolon,
    #[token(":")]
    Colon,
    #[token("::")]
    DoubleColon,
    #[token(".")]
    Dot,
    #[token("..")]
    DotDot,
    #[token("|")]
    Bar,
    #[token("@")]
    At,
    #[token("⊞")]
    WindowSign,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("*")]
    Star,
    #[token("**")]
    StarStar,
    #[token("/")]
    Slash,
    #[token("\\")]
    Backslash,
    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,

    /// The word or `#word` that opens a statement. The lexer never gives it; the parser marks it.
    Keyword(&'a str),
    /// Anything that is not a token.
    Invalid,
}

impl Token<'_> {
    pub fn opens_bracket(self) -> bool {
        matches!(self, Token::OpenParen | Token::OpenBracket | Token::OpenBrace)
    }

    pub fn closes_bracket(self) -> bool {
        matches!(self, Token::CloseParen | Token::CloseBracket | Token::CloseBrace)
    }
}

fn comment<'a>(lexer: &mut Lexer<'a, Token<'a>>) -> FilterResult<(), ()> {
    let rest = lexer.remainder();
    let Some(block) = rest.strip_prefix('*') else {
        lexer.bump(rest.find(['\n', '\r']).unwrap_or(rest.len()));
        return FilterResult::Emit(());
    };
    let end = block.find("*%");
    lexer.bump(end.map_or(rest.len(), |end| end + 3));
    end.map_or(FilterResult::Error(()), |_| FilterResult::Emit(()))
}

/// Every token of `text`, comments included.
pub fn tokens_and_comments(text: &str) -> impl Iterator<Item = (Token<'_>, Span)> + Clone {
    Token::lexer(text).spanned().map(|(token, span)| (token.unwrap_or(Token::Invalid), Span::new(span.start, span.end)))
}

pub fn tokens(text: &str) -> impl Iterator<Item = (Token<'_>, Span)> + Clone {
    tokens_and_comments(text).filter(|(token, _)| *token != Token::Comment)
}

/// What is wrong with a token, whatever stands around it.
pub fn fault(token: Token<'_>, span: Span, text: &str) -> Option<Diagnostic> {
    let written = &text[span.range()];
    let start =
        |length: usize| Span::new(span.start as usize, span.start as usize + written.ceil_char_boundary(length));
    let error = |span: Span, message: String| Diagnostic::new(Code::Syntax, span, message);
    Some(match token {
        _ if written.len() > MAX_ROW_BYTES => {
            Diagnostic::new(Code::Limit, start(1), format!("this token is longer than {} MiB", MAX_ROW_BYTES >> 20))
        }
        Token::OpenText => error(span, "this text has no closing quote".into())
            .help("text ends on the line where it starts; write `\\n` for a line break"),
        Token::Invalid if written.starts_with("%*") => {
            error(start(2), "this comment is never closed".into()).help("end it with `*%`")
        }
        Token::Invalid => {
            let character = written.chars().next()?;
            let shown = if character == '\'' { character.to_string() } else { character.escape_debug().to_string() };
            let diagnostic = error(start(1), format!("unexpected character `{shown}`"));
            match character {
                '\'' | '“' | '”' | '„' | '‘' | '’' => {
                    diagnostic.help("text is written in straight double quotes: \"…\"")
                }
                '!' | '~' => diagnostic.help("negation is written `not`"),
                '&' => diagnostic.help("a conjunction is written with `,`"),
                '#' => diagnostic.help("a comment starts with `%`"),
                '–' | '−' => diagnostic.help("write a plain minus sign, `-`"),
                _ if character.is_alphabetic() => {
                    diagnostic.help("a name starts with a lower-case letter; put other text in quotes")
                }
                _ => diagnostic,
            }
        }
        _ => return None,
    })
}

/// The text that a [`Token::Text`] stands for, or the escape in it that means nothing.
pub fn unescape(quoted: &str) -> Result<String, String> {
    let mut rest = &quoted[1..quoted.len() - 1];
    let mut text = String::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let unicode = || {
            let (digits, _) = escape.strip_prefix("u{")?.split_once('}')?;
            let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
            Some((char::from_u32(code)?, digits.len() + 3))
        };
        let (character, length) = match escape.chars().next().unwrap_or(' ') {
            'n' => ('\n', 1),
            't' => ('\t', 1),
            'r' => ('\r', 1),
            same @ ('"' | '\\') => (same, 1),
            other => unicode().ok_or_else(|| format!("\\{other}"))?,
        };
        text.push(character);
        rest = &escape[length..];
    }
    text.push_str(rest);
    Ok(text)
}

/// The value of a [`Token::Int`], or `None` if it is far beyond 64 bits.
pub fn int_value(digits: &str) -> Option<i128> {
    match digits.split_at_checked(2) {
        Some(("0x", digits)) => i128::from_str_radix(digits, 16).ok(),
        Some(("0o", digits)) => i128::from_str_radix(digits, 8).ok(),
        Some(("0b", digits)) => i128::from_str_radix(digits, 2).ok(),
        _ => digits.parse().ok(),
    }
}

/// The length of a [`Token::Duration`], or `None` if its number does not fit in 64 bits.
pub fn duration_nanoseconds(duration: &str) -> Option<i128> {
    let (number, unit) = duration.split_at(duration.find(|character: char| !character.is_ascii_digit())?);
    let unit: i128 = match unit {
        "ns" => 1,
        "us" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "min" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => 86_400_000_000_000,
    };
    Some(i128::from(number.parse::<i64>().ok()?) * unit)
}
