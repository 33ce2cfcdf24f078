//! Parses one statement.

pub mod build;
mod explain;
pub mod habits;
mod hints;
mod implied;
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
pub const KEYWORDS: [&str; 17] = [
    "stream",
    "input",
    "table",
    "message",
    "record",
    "insert",
    "delete",
    "output",
    "send",
    "query",
    "node",
    "template",
    "use",
    "test",
    "expect",
    "never",
    "eventually",
];

pub const DIRECTIVES: [&str; 14] = [
    "#show",
    "#least",
    "#greatest",
    "#const",
    "#include",
    "#timeline",
    "#clock",
    "#allow",
    "#simple",
    "#minimize",
    "#maximize",
    "#defined",
    "#heuristic",
    "#project",
];

pub const AGGREGATES: &str = "the aggregates are `#count`, `#sum`, `#min`, `#max`, `#avg`, `#median`, `#stddev`, \
    `#quantile(Q)`, `#top(N)` and `#bottom(N)`";

type Tokens<'a> = [(Token<'a>, Span)];

/// Parses the text of one statement, as [`super::split`] cuts it.
pub fn parse(text: &str) -> Result<Statement, Diagnostic> {
    let tokens = prepared(text);
    if let Some(diagnostic) = left_out::statement(&tokens) {
        return Err(diagnostic);
    }
    run_grammar(&tokens, text).map_err(|error| {
        let written: Vec<_> = tokens.iter().copied().filter(|(_, span)| !span.is_empty()).collect();
        explain::syntax_error(error, &written, text)
    })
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
    implied::fill_in(&tokens)
}

fn mark_keyword<'a>(tokens: &mut [(Token<'a>, Span)], text: &'a str) {
    let [(first, span), rest @ ..] = tokens else { return };
    let word = match &text[span.range()] {
        "#minimise" => "#minimize",
        "#maximise" => "#maximize",
        "#show" if shows_term(rest) => "#show term",
        word => word,
    };
    // A reserved word or a variable is wrong there too, but the message is better if the keyword is taken as one.
    let opens = |next: &(Token<'_>, Span)| {
        use Token::*;
        matches!(next.0, Name(_) | Text(_) | At | OpenBracket | Variable(_) | Not | Some | Always | Now | Null)
    };
    if word == "#show term"
        || DIRECTIVES.contains(&word)
        || (KEYWORDS.contains(&word) && rest.first().is_some_and(opens))
    {
        *first = Token::Keyword(word);
    }
}

/// Whether what follows `#show` is a term. It is not if it names a relation, as `p`, `-p/1` and `p(id, due: time)` do.
fn shows_term(shown: &Tokens<'_>) -> bool {
    use Token::{CloseParen, Colon, Comma, Dot, Int, Minus, Name, OpenParen, Variable};
    let words: Vec<Token<'_>> = shown.iter().map(|&(token, _)| token).collect();
    let mut depth = 0;
    for &word in &words {
        depth += isize::from(word.opens_bracket()) - isize::from(word.closes_bracket());
        if word == Colon && depth == 0 {
            return true;
        }
    }
    match words.strip_prefix(&[Minus]).unwrap_or(&words) {
        [Name(_), OpenParen, columns @ .., CloseParen, Dot] => {
            let names_columns = columns.iter().any(|word| matches!(word, Colon | Token::Comparison(_)));
            !names_columns && !columns.iter().all(|word| matches!(word, Name(_) | Comma))
        }
        [Int(_) | Token::Float(_) | Token::Text(_) | Token::Hash(_) | Token::Bar | OpenParen, ..] => true,
        [Name(_) | Variable(_), Token::Plus | Token::Star | Token::DotDot, ..] => true,
        _ => false,
    }
}
