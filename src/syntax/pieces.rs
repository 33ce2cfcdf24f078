//! Finds the long runs of plain facts in a file, which are data and too many to keep a tree for each.

use hashbrown::HashMap;

use super::lexer::{Token, tokens};
use super::split;
use crate::diagnostic::Span;

/// How many facts of one form count as statements, in each block, before the rest count as data.
const LEADING_FACTS: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Statement(Span),
    /// Facts over literals. Each has the relation of an earlier statement in its block, and a tick if that has one.
    Facts(Span),
}

#[derive(PartialEq, Eq, Hash)]
struct Form<'a> {
    name: &'a str,
    arity: usize,
    has_tick: bool,
}

/// The statements of `text` as [`split`] cuts them, with runs of facts joined.
pub fn pieces(text: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut seen: HashMap<Form<'_>, usize> = HashMap::new();
    let mut is_data_allowed = true;
    for span in split(text) {
        let statement = &text[span.range()];
        if statement.ends_with(['{', '}']) {
            seen.clear();
            // The facts of a test or a template are not simply added to the program.
            is_data_allowed = statement == "}" || statement.starts_with("node");
        }
        let mut is_data = false;
        if is_data_allowed && let Some(form) = plain_fact(statement) {
            let count = seen.entry(form).or_default();
            *count += 1;
            is_data = *count > LEADING_FACTS;
        }
        match pieces.last_mut() {
            Some(Piece::Facts(run)) if is_data => *run = run.to(span),
            _ if is_data => pieces.push(Piece::Facts(span)),
            _ => pieces.push(Piece::Statement(span)),
        }
    }
    pieces
}

/// The form of a statement that looks like `@TICK name(LITERALS).`, with or without the tick and the arguments.
fn plain_fact(statement: &str) -> Option<Form<'_>> {
    use Token::{At, CloseParen, Comma, Dot, Duration, Float, Int, Minus, Name, Null, OpenParen, Text, Timestamp};
    let mut tokens = tokens(statement).map(|(token, _)| token).peekable();
    let has_tick = tokens.next_if_eq(&At).is_some();
    if has_tick {
        tokens.next_if_eq(&Minus);
        tokens.next_if(|token| matches!(token, Int(_) | Timestamp(_) | Duration(_)))?;
    }
    let Name(name) = tokens.next()? else { return None };
    let mut arity = 0;
    if tokens.next_if_eq(&OpenParen).is_some() {
        arity = usize::from(tokens.peek() != Some(&CloseParen));
        let mut depth = 1;
        while depth > 0 {
            match tokens.next()? {
                OpenParen => depth += 1,
                CloseParen => depth -= 1,
                Comma if depth == 1 => arity += 1,
                Comma | Minus | Name(_) | Text(_) | Int(_) | Float(_) | Timestamp(_) | Duration(_) | Null => {}
                _ => return None,
            }
        }
    }
    tokens.next_if_eq(&Dot)?;
    Some(Form { name, arity, has_tick })
}

#[test]
fn facts_become_a_run_once_their_form_is_familiar() {
    let text =
        "p(1, f(a, b)). ".repeat(LEADING_FACTS) + "p(2, x). p(-3, \"y\"). p(4). @1 p(5, 6). p(7, 1..2). p(8, 9).";
    let describe = |piece: &Piece| match piece {
        Piece::Statement(span) => text[span.range()].to_string(),
        Piece::Facts(span) => format!("<{}>", &text[span.range()]),
    };
    let rest: Vec<String> = pieces(&text)[LEADING_FACTS..].iter().map(describe).collect();
    assert_eq!(rest, ["<p(2, x). p(-3, \"y\").>", "p(4).", "@1 p(5, 6).", "p(7, 1..2).", "<p(8, 9).>"]);
}
