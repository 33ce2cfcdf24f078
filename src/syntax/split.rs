//! Cuts a file into statements.

use super::lexer::{Token, tokens};
use crate::diagnostic::{Code, Diagnostic, Place, Span};
use crate::limits::MAX_DEPTH;

pub fn unclosed_block(head: impl Into<Place>) -> Diagnostic {
    Diagnostic::new(Code::Syntax, head, "this block is never closed").help("end it with `}`")
}

pub fn stray_brace(brace: impl Into<Place>) -> Diagnostic {
    Diagnostic::new(Code::Syntax, brace, "this `}` closes no block")
}

pub fn deep_block(head: impl Into<Place>) -> Diagnostic {
    Diagnostic::new(Code::Limit, head, format!("blocks are nested more than {MAX_DEPTH} levels deep"))
}

/// The spans of the statements of `text`, without the comments between them.
///
/// The head of a block (`node x {`) and its closing brace each count as a statement.
pub fn split(text: &str) -> Vec<Span> {
    let mut statements = Vec::new();
    let mut tokens = tokens(text).peekable();
    while let Some((first, mut span)) = tokens.next() {
        let opens_block = matches!(
            (first, tokens.peek()),
            (Token::Name("node" | "template"), Some((Token::Name(_), _)))
                | (Token::Name("test"), Some((Token::Text(_), _)))
        );
        // A weak constraint and a script go on after what would end another statement.
        let is_last = |token: Token<'_>, before: Token<'_>| match first {
            Token::WeakIf => token == Token::CloseBracket,
            Token::Hash("script") => token == Token::Dot && before == Token::Hash("end"),
            _ => matches!(token, Token::Dot | Token::OpenText) || (opens_block && token == Token::OpenBrace),
        };
        let (mut before, mut last, mut open_braces) = (first, first, usize::from(first == Token::OpenBrace));
        while first != Token::CloseBrace && !is_last(last, before) {
            let ends_block = |token: &Token<'_>| *token == Token::CloseBrace && open_braces == 0;
            let Some((token, next)) = tokens.next_if(|(token, _)| !ends_block(token)) else { break };
            open_braces =
                open_braces + usize::from(token == Token::OpenBrace) - usize::from(token == Token::CloseBrace);
            (before, last, span) = (last, token, span.to(next));
        }
        statements.push(span);
    }
    statements
}
