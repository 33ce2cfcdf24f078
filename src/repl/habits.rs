//! Recognises what people type because other shells take it, and says how it is written here.

use crate::syntax::lexer::{Token, tokens};

/// What to write in place of `text`, if that is a bare command or a question with its mark behind.
pub fn correction(text: &str) -> Option<String> {
    let text = text.trim();
    match text.trim_end_matches("()") {
        "help" | "?" => return Some("commands start with a colon: write `:help`".into()),
        "exit" | "quit" => return Some("commands start with a colon: write `:quit`, or press Ctrl-D".into()),
        _ => {}
    }
    // A mark in a comment or in quotes is no token of its own.
    let (_, last) = tokens(text).filter(|(token, _)| *token != Token::Dot).last()?;
    if &text[last.range()] != "?" {
        return None;
    }
    let formula = text[..last.start as usize].trim_start_matches("?-").trim().trim_end_matches('.');
    Some(format!("a question has its mark in front: write `?- {formula}.`"))
}

/// The question that a refused statement may have meant, if it has variables and no body.
pub fn as_question(statement: &str) -> Option<String> {
    let words: Vec<Token<'_>> = tokens(statement).map(|(token, _)| token).collect();
    let has_keyword = matches!(words[..], [Token::Hash(_), ..] | [Token::Name(_), Token::Name(_), ..]);
    let is_formula = !has_keyword && !words.iter().any(|token| matches!(token, Token::If | Token::OpenBrace));
    let has_variable = words.iter().any(|token| matches!(token, Token::Variable(_) | Token::Blank));
    (is_formula && has_variable).then(|| format!("?- {}.", statement.trim_end_matches('.')))
}
