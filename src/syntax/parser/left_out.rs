//! Recognises the constructs of ASP that the language leaves out, so that the error can name them.

use super::{AGGREGATES, Tokens};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::lexer::Token;
use crate::value::Aggregator;

fn unsupported(span: Span, construct: &str, help: &str) -> Diagnostic {
    Diagnostic::new(Code::Unsupported, span, format!("{construct} not supported")).help(help)
}

/// The error for a statement that its first word gives away.
pub fn statement(tokens: &Tokens<'_>) -> Option<Diagnostic> {
    let &(Token::Hash(name), span) = tokens.first()? else { return None };
    let help = match name {
        "script" => "use the built-in functions, or compute the facts first and pass them as input",
        "program" => "remove it; for data that arrives step by step, declare a `stream`",
        "external" => "declare the relation as `input` or `stream`, or leave it open with a choice `{ … }`",
        "hide" => "`#show.` hides everything that no other `#show` names",
        "domain" => "bind the variable with an atom in each rule that uses it",
        "edge" => "derive which nodes reach each other, and forbid a cycle: `:- reaches(X, X).`",
        "theory" => "use comparisons and aggregates",
        _ => return None,
    };
    Some(unsupported(span, &format!("`#{name}` is"), help))
}

/// The error for a construct at whose token, the first of `rest`, the parser stopped.
pub fn construct(before: &Tokens<'_>, rest: &Tokens<'_>, text: &str) -> Option<Diagnostic> {
    use Token::{CloseParen, Hash, Int, Keyword, Name, OpenBrace, OpenParen, Variable};
    const OPERATORS: &str = "the operators are `+ - * / \\` and `**` for a power";
    let &(token, span) = rest.first()?;
    let ends_term = matches!(before.last(), Some((Variable(_) | Int(_) | CloseParen | Name(_), _)));
    let starts_term = matches!(rest, [_, (Variable(_) | Int(_) | OpenParen, _), ..]);
    let (construct, help) = match (before, token, &text[span.range()]) {
        ([.., (Hash(name), span)], OpenBrace, _) if before.len() > 1 => {
            let error = Diagnostic::new(Code::UnknownName, *span, format!("there is no aggregate `#{name}`"));
            let known = Aggregator::NAMES.map(|name| format!("#{name}"));
            return Some(error.help(AGGREGATES).respell(&text[span.range()], known.iter().map(String::as_str)));
        }
        ([(Keyword("#include"), _)], _, "<") => {
            ("`#include <…>` is", "name a file in quotes; the standard library needs no include")
        }
        (_, _, "&") if matches!(rest, [_, (Name(_), _), (OpenBrace, _), ..]) || before.is_empty() => {
            ("theory atoms (`&name { … }`) are", "use comparisons and aggregates")
        }
        (_, _, "&" | "?" | "^") if ends_term && starts_term => ("bitwise operators are", OPERATORS),
        (_, _, "~") if matches!(rest, [_, (Variable(_) | Int(_), _), ..]) => ("bitwise operators are", OPERATORS),
        ([.., (CloseParen | Name(_), _)], _, "?") | ([], _, "?") => {
            ("queries with `?` are", "derive a relation and `#show` it, or ask with `?-` in `tidelog repl`")
        }
        _ => return None,
    };
    Some(unsupported(span, construct, help))
}
