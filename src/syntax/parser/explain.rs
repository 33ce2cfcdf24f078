//! Turns a failed parse into a message that names the likely mistake.

use lalrpop_util::ParseError;

use super::{DIRECTIVES, KEYWORDS};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::lexer::Token;

type Tokens<'a> = [(Token<'a>, Span)];

const OPTIMISE: &str = "tidelog does not optimise; bound the cost instead, as in `:- #sum { W, X : take(X, W) } > 10.`";

/// The error for a statement of ASP that the language leaves out.
pub fn left_out(tokens: &Tokens<'_>) -> Option<Diagnostic> {
    let &(first, span) = tokens.first()?;
    let (construct, help) = match first {
        Token::WeakIf => ("weak constraints are".to_string(), OPTIMISE),
        Token::Hash(name) => {
            let help = match name {
                "minimize" | "maximize" | "minimise" | "maximise" => OPTIMISE,
                "script" => "use the built-in functions, or compute the facts first and pass them as input",
                "program" => "remove it; for data that arrives step by step, declare a `stream`",
                "external" => "declare the relation as `input` or `stream`, or leave it open with a choice `{ … }`",
                "defined" => "declare the relation as `input`, or write `#allow undefined-relation.`",
                "project" => "answers that show the same facts count once, so `#show` does this",
                "heuristic" | "edge" | "theory" => "remove it",
                _ => return None,
            };
            (format!("`#{name}` is"), help)
        }
        _ => return None,
    };
    Some(Diagnostic::new(Code::Unsupported, span, format!("{construct} not supported")).help(help))
}

pub fn syntax_error(error: ParseError<usize, Token<'_>, Diagnostic>, tokens: &Tokens<'_>, text: &str) -> Diagnostic {
    let (offset, expected) = match error {
        ParseError::User { error } => return error,
        ParseError::UnrecognizedToken { token: (start, ..), expected } => (start, expected),
        ParseError::UnrecognizedEof { expected, .. } => (text.len(), expected),
        ParseError::ExtraToken { token: (start, ..) } | ParseError::InvalidToken { location: start } => (start, vec![]),
    };
    let (before, rest) = tokens.split_at(tokens.partition_point(|(_, span)| (span.start as usize) < offset));
    let failure = Failure { before, found: rest.first().copied(), expected: &expected, text };
    failure.left_out().or_else(|| failure.misspelt_start()).unwrap_or_else(|| failure.unexpected())
}

struct Failure<'a> {
    before: &'a Tokens<'a>,
    found: Option<(Token<'a>, Span)>,
    expected: &'a [String],
    text: &'a str,
}

impl Failure<'_> {
    fn expects(&self, terminal: &str) -> bool {
        self.expected.iter().any(|quoted| quoted.trim_matches('"') == terminal)
    }

    fn left_out(&self) -> Option<Diagnostic> {
        let (token, span) = self.found?;
        let (message, help) = match (self.before, token) {
            ([.., (Token::Hash(_), _)], _) => return None,
            (before, Token::OpenBrace) if before.iter().any(|(token, _)| *token == Token::If) => {
                ("`{…}` in a body is not supported", "write an aggregate, as in `#count { X : p(X) } >= 2`")
            }
            ([.., (Token::Aggregator(_), _)], Token::Plus) => {
                ("`#sum+` is not supported", "use `#sum`, and test `W > 0` in its elements")
            }
            ([(Token::Keyword("#show"), _), .., last], _) if token == Token::Colon || last.0 != Token::Slash => {
                ("`#show` with a term or a condition is not supported", "derive a relation, and show it: `#show p/1.`")
            }
            ([(Token::Keyword("#show"), _)], _) => {
                ("`#show` with a term is not supported", "derive a relation, and show it: `#show p/1.`")
            }
            _ => return None,
        };
        let starts_line = self.before.last().is_some_and(|(_, last)| self.breaks_line(*last, span));
        (!starts_line || token == Token::OpenBrace)
            .then(|| Diagnostic::new(Code::Unsupported, span, message).help(help))
    }

    fn misspelt_start(&self) -> Option<Diagnostic> {
        let ([(first, span)], Some((_, next))) = (self.before, self.found) else { return None };
        let word = &self.text[span.range()];
        let (what, known) = match first {
            Token::Hash(_) => ("directive", &DIRECTIVES[..]),
            Token::Name(_) | Token::Variable(_) if !self.breaks_line(*span, next) => ("keyword", &KEYWORDS[..]),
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
        if may_end && self.found.is_none_or(|(_, span)| self.breaks_line(last, span)) {
            return Diagnostic::new(Code::Syntax, after_last, "this statement has no full stop")
                .label("expected `.` here")
                .help("end it with `.`, or write `,` if the body goes on")
                .fix(after_last, ".");
        }
        let (span, found) = match self.found {
            Some((_, span)) => (span, format!("`{}`", self.text[span.range()].chars().take(40).collect::<String>())),
            None => (after_last, "the end of the text".to_string()),
        };
        let wanted = match bracket {
            Some((_, ")")) => "`,` or `)`".to_string(),
            Some((_, closer)) => format!("`{closer}`"),
            None if may_end => "`,` or `.`".to_string(),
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
        let previous = self.before.last().map(|&(token, _)| token);
        match (previous, self.found.map(|(token, _)| token)) {
            (_, Some(Token::Not | Token::Some | Token::Always | Token::Or | Token::Now | Token::Null))
                if self.expects("name") =>
            {
                diagnostic.help(format!("{found} is a reserved word; choose another name"))
            }
            (_, Some(Token::Variable(_))) if self.expects("name") => {
                diagnostic.help("a name starts with a lower-case letter")
            }
            (Some(Token::Variable(_)), Some(Token::OpenParen)) => {
                diagnostic.help("the name of a relation starts with a lower-case letter")
            }
            (Some(Token::Int(_) | Token::Float(_)), Some(Token::Name(_))) if last.end == span.start => {
                diagnostic.help("a duration is a whole number with one of the units `ms`, `s`, `min`, `h` and `d`")
            }
            (Some(Token::Blank), Some(Token::Name(_))) => {
                diagnostic.help("a variable starts with a capital, or with `_` and a capital")
            }
            (Some(Token::Slash), Some(Token::Slash | Token::Star)) | (None, Some(Token::Slash)) => {
                diagnostic.help("a comment starts with `%`")
            }
            _ => diagnostic,
        }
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
