//! Puts in the tokens that ASP lets a statement leave out, and drops the signs before empty parts, so that the grammar
//! has one form for each construct. With a bound that merely stands beside its aggregate, it would not be LR(1).
//!
//! | written | parsed as |
//! |---|---|
//! | `2 #sum { … } 5`, `2 { … }` | `2 <= #sum { … } <= 5`, `2 <= { … }` |
//! | `#count { : p }` | `#count { null : p }`, since only `#count` does not skip `null` |
//! | `p :- .`, `{ p : }` | `p.`, `{ p }` |
//! | `:- .` | `:- #true.` |
//!
//! A token that is put in has an empty span.

use super::Tokens;
use crate::diagnostic::Span;
use crate::syntax::lexer::Token::{
    self, Aggregator, At, Bar, CloseBrace, CloseParen, Colon, Comparison, Dot, Duration, Float, Hash, If, Int, Keyword,
    Minus, Name, Now, Null, OpenBrace, OpenParen, PositiveSum, Ranking, Semicolon, Text, Timestamp, Variable,
};
use crate::value::Comparison::{Equal, LessOrEqual};

/// An open brace.
struct Brace {
    /// A `#word` stands before it, so its elements start with a tuple.
    has_tuples: bool,
    /// It follows `=`.
    is_assigned: bool,
}

pub fn fill_in<'a>(tokens: &Tokens<'a>) -> Vec<(Token<'a>, Span)> {
    if matches!(tokens.first(), Some((Keyword("node" | "template" | "test"), _))) {
        return tokens.to_vec();
    }
    let mut filled: Vec<(Token<'a>, Span)> = Vec::with_capacity(tokens.len());
    let mut braces: Vec<Brace> = Vec::new();
    // A head with a variable needs a body, so there the grammar is left to say that it is missing.
    let mut needs_body = false;
    for (at, &(token, span)) in tokens.iter().enumerate() {
        let before = filled.last().map(|&(token, _)| token);
        let after = tokens.get(at + 1).map(|&(token, _)| token);
        let word_length = if token == OpenBrace { word_length(&filled) } else { 0 };
        match (token, after) {
            (OpenBrace, _) if word_length > 0 => {}
            (Aggregator(_) | PositiveSum, Some(OpenBrace)) | (Ranking(_) | OpenBrace, _)
                if ends_bound(&tokens[..at]) =>
            {
                filled.push((Comparison(LessOrEqual), span.at_start()));
            }
            (Colon, Some(Semicolon | CloseBrace | Dot | If)) if !starts_tuple(before, &braces) => continue,
            (Colon, _) if starts_tuple(before, &braces) => {
                filled.push((Null, span.at_start()));
                if matches!(after, Some(Semicolon | CloseBrace)) {
                    continue;
                }
            }
            (Variable(_), _) => needs_body |= braces.is_empty(),
            (If, Some(Dot)) if at > 0 && !needs_body => continue,
            _ => {}
        }
        filled.push((token, span));
        match token {
            If if at == 0 && after == Some(Dot) => filled.push((Hash("true"), span.at_end())),
            OpenBrace => {
                let left = filled.iter().rev().nth(1 + word_length);
                let is_assigned = matches!(left, Some((Comparison(Equal), _)));
                braces.push(Brace { has_tuples: word_length > 0, is_assigned });
            }
            CloseBrace if braces.pop().is_some_and(|brace| starts_bound(&tokens[at + 1..], &brace)) => {
                filled.push((Comparison(LessOrEqual), tokens[at + 1].1.at_start()));
            }
            _ => {}
        }
    }
    filled
}

/// How many of the last tokens name an aggregate, as `#sum` and `#top(3)` do.
fn word_length(tokens: &Tokens<'_>) -> usize {
    match tokens.last() {
        Some((Aggregator(_) | PositiveSum, _)) => 1,
        Some((CloseParen, _)) => match before_parentheses(tokens) {
            [earlier @ .., (Ranking(_), _)] => tokens.len() - earlier.len(),
            _ => 0,
        },
        _ => 0,
    }
}

/// The tokens before the pair of parentheses that the last one closes.
fn before_parentheses<'t, 'a>(tokens: &'t Tokens<'a>) -> &'t Tokens<'a> {
    let mut depth = 0;
    for (at, &(token, _)) in tokens.iter().enumerate().rev() {
        depth += isize::from(token == CloseParen) - isize::from(token == OpenParen);
        if depth == 0 {
            return &tokens[..at];
        }
    }
    &[]
}

fn starts_tuple(before: Option<Token<'_>>, braces: &[Brace]) -> bool {
    matches!(before, Some(OpenBrace | Semicolon)) && braces.last().is_some_and(|brace| brace.has_tuples)
}

fn is_operand(token: Token<'_>) -> bool {
    matches!(token, Int(_) | Float(_) | Duration(_) | Timestamp(_) | Text(_) | Name(_) | Variable(_) | Now)
}

/// Whether the tokens end with a term, other than the tick after an `@`.
fn ends_bound(tokens: &Tokens<'_>) -> bool {
    let mut rest = tokens.iter().rev().map(|&(token, _)| token).peekable();
    match rest.next() {
        Some(Bar) => return true,
        // `N = count { … }` lacks a `#`.
        Some(Name("count" | "sum" | "min" | "max" | "avg")) if matches!(rest.peek(), Some(Comparison(_))) => {
            return false;
        }
        Some(CloseParen) => return !matches!(before_parentheses(tokens), [.., (At, _)]),
        Some(last) if is_operand(last) => _ = rest.next_if_eq(&Minus),
        _ => return false,
    }
    rest.next() != Some(At)
}

/// Whether the tokens after the braces start a term.
fn starts_bound(tokens: &Tokens<'_>, brace: &Brace) -> bool {
    match *tokens {
        // Whoever writes `N = #count { … } - 1` means to subtract, and is told that this needs a variable.
        [(Minus, sign), (_, next), ..] => !brace.is_assigned && (sign.end == next.start || !brace.has_tuples),
        [(OpenParen | Bar, _), ..] | [(Hash(_) | Aggregator(_), _), (OpenParen, _), ..] => true,
        [(first, _), ..] => is_operand(first),
        [] => false,
    }
}
