//! Parses one statement.

pub mod build;
mod explain;
pub mod habits;
mod hints;
mod left_out;

use lalrpop_util::ParseError;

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

pub const DIRECTIVES: [&str; 9] =
    ["#show", "#const", "#include", "#timeline", "#clock", "#allow", "#simple", "#minimize", "#maximize"];

type Tokens<'a> = [(Token<'a>, Span)];

/// Parses the text of one statement, as [`super::split`] cuts it.
pub fn parse(text: &str) -> Result<Statement, Diagnostic> {
    let tokens = prepared(text);
    if let Some(diagnostic) = left_out::statement(&tokens) {
        return Err(diagnostic);
    }
    run_grammar(&tokens, text).map_err(|error| explain::syntax_error(error, &tokens, text))
}

fn parses(text: &str) -> bool {
    run_grammar(&prepared(text), text).is_ok()
}

fn run_grammar<'a>(tokens: &Tokens<'a>, text: &str) -> Result<Statement, ParseError<usize, Token<'a>, Diagnostic>> {
    let checked = tokens.iter().map(|&(token, span)| match lexer::fault(token, span, text) {
        Some(diagnostic) => Err(diagnostic),
        None => Ok((span.start as usize, token, span.end as usize)),
    });
    grammar::StatementParser::new().parse(checked)
}

fn prepared(text: &str) -> Vec<(Token<'_>, Span)> {
    let mut tokens: Vec<_> = lexer::tokens(text).collect();
    mark_keyword(&mut tokens, text);
    fill_empty_parts(&tokens)
}

/// ASP-Core-2 lets a body, a condition and an aggregate's tuple be empty. The sign before an empty body or condition is
/// dropped, and `null`, which only `#count` does not skip, stands for the empty tuple.
///
/// A head with a variable needs a body, so there the grammar is left to say that it is missing.
fn fill_empty_parts<'a>(tokens: &Tokens<'a>) -> Vec<(Token<'a>, Span)> {
    use Token::{Aggregator, CloseBrace, Colon, Dot, If, OpenBrace, Semicolon, Variable};
    let mut filled: Vec<(Token<'a>, Span)> = Vec::with_capacity(tokens.len());
    // For each open brace, whether it is an aggregate's.
    let (mut braces, mut needs_body) = (Vec::new(), false);
    for (at, &(token, span)) in tokens.iter().enumerate() {
        let (before, after) = (filled.last().map(|last| last.0), tokens.get(at + 1).map(|next| next.0));
        if token == Colon && matches!(before, Some(OpenBrace | Semicolon)) && braces.last() == Some(&true) {
            filled.push((Token::Null, Span { end: span.start, ..span }));
        }
        match (token, after) {
            (OpenBrace, _) => braces.push(matches!(before, Some(Aggregator(_)))),
            (CloseBrace, _) => drop(braces.pop()),
            (Variable(_), _) => needs_body |= braces.is_empty(),
            (Colon, Some(Semicolon | CloseBrace)) if !braces.is_empty() => continue,
            (If, Some(Dot)) if at > 0 && !needs_body => continue,
            _ => {}
        }
        filled.push((token, span));
    }
    filled
}

fn mark_keyword<'a>(tokens: &mut [(Token<'a>, Span)], text: &'a str) {
    let [(first, span), rest @ ..] = tokens else { return };
    let word = match &text[span.range()] {
        "#minimise" => "#minimize",
        "#maximise" => "#maximize",
        word => word,
    };
    // A reserved word or a variable is wrong there too, but the message is better if the keyword is taken as one.
    let opens = |next: &(Token<'_>, Span)| {
        use Token::*;
        matches!(next.0, Name(_) | Text(_) | At | OpenBracket | Variable(_) | Not | Some | Always | Now | Null)
    };
    if DIRECTIVES.contains(&word) || (KEYWORDS.contains(&word) && rest.first().is_some_and(opens)) {
        *first = Token::Keyword(word);
    }
}
