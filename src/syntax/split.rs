//! Cuts a file into statements.

use std::iter::Peekable;

use super::lexer::{Token, tokens};
use super::parser::habits;
use crate::budget::MAX_DEPTH;
use crate::diagnostic::{Code, Diagnostic, Place, Span};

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
/// The head of a block (`node x {`) and its closing brace each count as a statement. Text that is wrong is cut so that
/// one mistake stays within one piece.
pub fn split(text: &str) -> Vec<Span> {
    let mut statements: Vec<Span> = Vec::new();
    let mut tokens = tokens(text).peekable();
    let mut open_before = 0;
    while let Some((first, start)) = tokens.next() {
        if let Some(foreign) = foreign_comment(text, start).or_else(|| habits::foreign_statement(text, start)) {
            while tokens.next_if(|(_, span)| span.start < foreign.end).is_some() {}
            statements.push(foreign);
            open_before = 0;
            continue;
        }
        let (mut span, open) = statement(first, start, &mut tokens);
        if first == Token::WeakIf || matches!(first, Token::Hash("external" | "heuristic")) {
            span = with_annotation(span, &mut tokens);
        }
        // In `X % 2 = 0.` at the end of a block or file, the full stop is part of a comment.
        if !text[span.range()].ends_with(['.', '{', '}', ']'])
            && let Some(comment) = habits::remainder_comment(text, span.end as usize)
        {
            span = span.to(comment);
        }
        // The point in `p(1. 2).` ends nothing.
        let goes_on = |last: &&mut Span| !text[last.end as usize..span.start as usize].contains('\n');
        match statements.last_mut().filter(|_| open_before > 0 && open < 0).filter(goes_on) {
            Some(last) => *last = last.to(span),
            None => statements.push(span),
        }
        open_before = open;
    }
    statements
}

/// Reads on to the end of a statement. Also counts the parentheses that it leaves open.
fn statement<'a>(
    first: Token<'a>,
    mut span: Span,
    tokens: &mut Peekable<impl Iterator<Item = (Token<'a>, Span)>>,
) -> (Span, isize) {
    let opens_block = matches!(
        (first, tokens.peek()),
        (Token::Name("node" | "template" | "test"), Some((Token::Name(_) | Token::Variable(_) | Token::Text(_), _)))
    );
    let is_last = |token: Token<'_>, before: Token<'_>| match first {
        Token::Hash("script") => token == Token::Dot && before == Token::Hash("end"),
        _ => matches!(token, Token::Dot | Token::OpenText) || (opens_block && token == Token::OpenBrace),
    };
    let (mut before, mut last, mut braces, mut parentheses) = (first, first, 0, 0);
    loop {
        braces += isize::from(last == Token::OpenBrace) - isize::from(last == Token::CloseBrace);
        parentheses += isize::from(last == Token::OpenParen) - isize::from(last == Token::CloseParen);
        let is_done = first == Token::CloseBrace || is_last(last, before);
        match tokens.next_if(|(token, _)| !is_done && (*token != Token::CloseBrace || braces > 0)) {
            Some((token, next)) => (before, last, span) = (last, token, span.to(next)),
            None => return (span, parentheses),
        }
    }
}

/// Takes in the `[…]` that ASP writes after the full stop of some statements.
fn with_annotation<'a>(mut span: Span, tokens: &mut Peekable<impl Iterator<Item = (Token<'a>, Span)>>) -> Span {
    if tokens.peek().is_some_and(|(token, _)| *token == Token::OpenBracket) {
        for (token, next) in tokens.by_ref() {
            span = span.to(next);
            if matches!(token, Token::CloseBracket | Token::Dot) {
                break;
            }
        }
        span = tokens.next_if(|(token, _)| *token == Token::Dot).map_or(span, |(_, dot)| span.to(dot));
    }
    span
}

/// A comment in the style of another language, if one starts at the token `first`.
fn foreign_comment(text: &str, first: Span) -> Option<Span> {
    let (start, rest) = (first.start as usize, &text[first.start as usize..]);
    let length = match rest.get(..2)? {
        "/*" => rest.find("*/").map_or(rest.len(), |end| end + 2),
        "--" if !rest[2..].starts_with([' ', '-']) => return None,
        "//" | "--" | "# " | "##" | "#!" => rest.find(['\n', '\r']).unwrap_or(rest.len()),
        _ => return None,
    };
    Some(Span::new(start, start + length))
}
