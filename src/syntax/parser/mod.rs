//! Parses one statement.

pub mod build;
mod explain;

use super::ast::Statement;
use super::lexer::{self, Token};
use crate::diagnostic::{Diagnostic, Span};

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all)]
    grammar,
    "/tidelog.rs"
);

/// The words that open a statement if a name, text, `@` or `[` follows.
pub const KEYWORDS: [&str; 14] = [
    "stream", "input", "message", "record", "insert", "delete", "output", "send", "query", "node", "template", "use",
    "test", "expect",
];

pub const DIRECTIVES: [&str; 7] = ["#show", "#const", "#include", "#timeline", "#clock", "#allow", "#simple"];

/// Parses the text of one statement, as [`super::split`] cuts it.
pub fn parse(text: &str) -> Result<Statement, Diagnostic> {
    let mut tokens: Vec<(Token<'_>, Span)> = lexer::tokens(text).collect();
    mark_keyword(&mut tokens, text);
    if let Some(diagnostic) = explain::left_out(&tokens) {
        return Err(diagnostic);
    }
    let checked = tokens.iter().map(|&(token, span)| match lexer::fault(token, span, text) {
        Some(diagnostic) => Err(diagnostic),
        None => Ok((span.start as usize, token, span.end as usize)),
    });
    grammar::StatementParser::new().parse(checked).map_err(|error| explain::syntax_error(error, &tokens, text))
}

fn mark_keyword<'a>(tokens: &mut [(Token<'a>, Span)], text: &'a str) {
    let [(first, span), rest @ ..] = tokens else { return };
    let word = &text[span.range()];
    // A reserved word or a variable is wrong there too, but the message is better if the keyword is taken as one.
    let opens = |next: &(Token<'_>, Span)| {
        use Token::*;
        matches!(next.0, Name(_) | Text(_) | At | OpenBracket | Variable(_) | Not | Some | Always | Now | Null)
    };
    if DIRECTIVES.contains(&word) || (KEYWORDS.contains(&word) && rest.first().is_some_and(opens)) {
        *first = Token::Keyword(word);
    }
}
