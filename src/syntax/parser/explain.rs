//! Turns a failed parse into a message that names the likely mistake.

use lalrpop_util::ParseError;

use super::{DIRECTIVES, KEYWORDS, Tokens, habits, hints, left_out, parses};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::lexer::Token;

pub fn syntax_error(error: ParseError<usize, Token<'_>, Diagnostic>, tokens: &Tokens<'_>, text: &str) -> Diagnostic {
    let (offset, expected, specific) = match error {
        ParseError::User { error } if error.code != Code::Syntax => return error,
        ParseError::User { error } => (error.place.span.start as usize, Vec::new(), Some(error)),
        ParseError::UnrecognizedToken { token: (start, ..), expected } => (start, expected, None),
        ParseError::UnrecognizedEof { expected, .. } => (text.len(), expected, None),
        ParseError::ExtraToken { token: (start, ..) } | ParseError::InvalidToken { location: start } => {
            (start, Vec::new(), None)
        }
    };
    let (before, rest) = tokens.split_at(tokens.partition_point(|(_, span)| (span.start as usize) < offset));
    let failure = Failure { before, rest, expected: &expected, text };
    if let Some(error) = habits::statement(tokens, offset, text).or_else(|| failure.two_statements()) {
        return error;
    }
    let advice = habits::advice(before, rest, text);
    let error = match left_out::construct(before, rest, text).or(specific) {
        Some(error) => error,
        None if advice.is_some() => failure.unexpected(),
        None => failure.misspelt_start().unwrap_or_else(|| failure.unexpected()),
    };
    match advice {
        Some(advice) => Diagnostic { fix: None, ..error.help(advice) },
        None => error,
    }
}

fn missing_full_stop(last: Span) -> Diagnostic {
    let after = Span { start: last.end, end: last.end };
    Diagnostic::new(Code::Syntax, after, "this statement has no full stop")
        .label("expected `.` here")
        .help("end it with `.`, or write `,` if the body goes on")
        .fix(after, ".")
}

struct Failure<'a> {
    before: &'a Tokens<'a>,
    /// From the token at which the parser stopped.
    rest: &'a Tokens<'a>,
    expected: &'a [String],
    text: &'a str,
}

impl Failure<'_> {
    fn expects(&self, terminal: &str) -> bool {
        self.expected.iter().any(|quoted| quoted.trim_matches('"') == terminal)
    }

    /// The error if the text is two good statements, and the second starts the line on which the parser stopped.
    fn two_statements(&self) -> Option<Diagnostic> {
        let read: Vec<_> = self.before.iter().chain(self.rest.first()).collect();
        let pair = read.windows(2).rfind(|pair| self.breaks_line(pair[0].1, pair[1].1))?;
        let (&(token, last), &(_, next)) = (pair[0], pair[1]);
        let end = if token == Token::Comma { last.start } else { last.end };
        if !parses(&format!("{} .", &self.text[..end as usize])) || !parses(&self.text[next.start as usize..]) {
            return None;
        }
        Some(match token {
            Token::Comma => Diagnostic::new(Code::Syntax, last, "this statement ends with `,`")
                .related(next, "the next one starts here")
                .help("end it with `.`")
                .fix(last, "."),
            _ => missing_full_stop(last),
        })
    }

    fn misspelt_start(&self) -> Option<Diagnostic> {
        let ([(first, span)], [(_, next), ..]) = (self.before, self.rest) else { return None };
        let word = &self.text[span.range()];
        let (what, known) = match first {
            Token::Hash(_) => ("directive", &DIRECTIVES[..]),
            Token::Name(_) | Token::Variable(_) if !self.breaks_line(*span, *next) => ("keyword", &KEYWORDS[..]),
            _ => return None,
        };
        let diagnostic = Diagnostic::new(Code::Syntax, *span, format!("`{word}` is not a {what}"));
        Some(diagnostic.suggest(word, known.iter().copied()))
            .filter(|found| found.help.is_some() || what == "directive")
    }

    fn breaks_line(&self, from: Span, to: Span) -> bool {
        self.text[from.end as usize..to.start as usize].contains('\n')
    }

    /// The innermost bracket that is still open, with the sign that would close it.
    fn open_bracket(&self) -> Option<(Span, &'static str)> {
        let mut open = Vec::new();
        for &(token, span) in self.before {
            match token {
                Token::OpenParen => open.push((span, ")")),
                Token::OpenBracket => open.push((span, "]")),
                Token::OpenBrace => open.push((span, "}")),
                Token::CloseParen | Token::CloseBracket | Token::CloseBrace => drop(open.pop()),
                _ => {}
            }
        }
        open.pop()
    }

    fn unexpected(&self) -> Diagnostic {
        let last = self.before.last().map_or(Span::default(), |&(_, span)| span);
        let after_last = Span { start: last.end, end: last.end };
        let bracket = self.open_bracket().filter(|(_, closer)| self.expects(closer));
        let may_end = self.expects(".") && self.open_bracket().is_none();
        let hint = hints::hint(self.before, self.rest, self.text, self.expects("name"));
        let found = self.rest.first().copied();
        if may_end && found.is_none_or(|(_, span)| self.breaks_line(last, span)) {
            return missing_full_stop(last);
        }
        let (span, found) = match found {
            Some((_, span)) => (span, format!("`{}`", self.text[span.range()].chars().take(40).collect::<String>())),
            None => (after_last, "the end of the text".to_string()),
        };
        let wanted = match bracket {
            Some((_, ")")) => "`,` or `)`".to_string(),
            Some((_, closer)) => format!("`{closer}`"),
            None if may_end && (self.expects(",") || self.before.iter().any(|(token, _)| *token == Token::If)) => {
                "`,` or `.`".to_string()
            }
            None if may_end => "`.`".to_string(),
            None if self.expected.is_empty() => "the end of the statement".to_string(),
            None if self.expects("not") => "an atom or a term".to_string(),
            None if self.expects("variable") => "a term".to_string(),
            None => {
                self.expected.iter().map(|quoted| describe(quoted.trim_matches('"'))).collect::<Vec<_>>().join(" or ")
            }
        };
        let mut diagnostic = Diagnostic::new(Code::Syntax, span, format!("expected {wanted}, found {found}"));
        if let Some((opener, _)) = bracket {
            diagnostic = diagnostic.related(opener, "this is still open");
        }
        Diagnostic { help: hint.map(String::from), ..diagnostic }
    }
}

fn describe(terminal: &str) -> String {
    match terminal {
        "name" | "duration" => format!("a {terminal}"),
        "int" => "a number".to_string(),
        "text" => "quoted text".to_string(),
        "comparison" => "`=`".to_string(),
        sign => format!("`{sign}`"),
    }
}
