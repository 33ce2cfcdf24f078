//! Recognises the constructs of ASP that the language leaves out, so that the error can name them.

use super::Tokens;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::lexer::Token;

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
        "defined" => "declare the relation as `input`, or write `#allow undefined-relation.`",
        "project" => "answers that show the same facts count once, so `#show` does this",
        "hide" => "`#show.` hides everything that no other `#show` names",
        "false" => "leave the head empty: `:- BODY.`",
        "heuristic" | "edge" | "theory" => "remove it",
        _ => return None,
    };
    Some(unsupported(span, &format!("`#{name}` is"), help))
}

/// The error for a construct at whose token, the first of `rest`, the parser stopped.
pub fn construct(before: &Tokens<'_>, rest: &Tokens<'_>, text: &str) -> Option<Diagnostic> {
    use Token::{
        Aggregator, CloseParen, Colon, Comma, Hash, If, Int, Keyword, Name, OpenBrace, OpenParen, Plus, Text, Variable,
    };
    let &(token, span) = rest.first()?;
    let is_show = matches!(before, [(Keyword("#show"), _), ..]);
    let ends_term = matches!(before.last(), Some((Variable(_) | Int(_), _)));
    let (construct, help) = match (before, token, &text[span.range()]) {
        ([.., (Hash(name), span)], OpenBrace, _) if before.len() > 1 => {
            let error = Diagnostic::new(Code::UnknownName, *span, format!("there is no aggregate `#{name}`"));
            let known = ["#count", "#sum", "#min", "#max", "#avg"];
            let error = error.help("the aggregates are `#count`, `#sum`, `#min`, `#max` and `#avg`");
            return Some(error.respell(&text[span.range()], known));
        }
        ([.., (Hash(_) | Name("count" | "sum" | "min" | "max" | "avg"), _)], OpenBrace, _) => return None,
        (_, OpenBrace, _) if before.iter().any(|(token, _)| *token == If) => {
            ("`{…}` in a body is", "write an aggregate, as in `#count { X : p(X) } >= 2`")
        }
        ([.., (Aggregator(_), _)], Plus, _) => ("`#sum+` is", "use `#sum`, and test `W > 0` in its elements"),
        ([_] | [.., (OpenParen | Comma, _)], Variable(_) | Int(_) | Text(_) | OpenParen, _) | (_, Colon, _)
            if is_show =>
        {
            ("`#show` with a term or a condition is", "derive a relation, and show it: `#show p/1.`")
        }
        ([(Keyword("#include"), _)], _, "<") => {
            ("`#include <…>` is", "name a file in quotes; the standard library needs no include")
        }
        (_, _, "&") if matches!(rest, [_, (Name(_), _), (OpenBrace, _), ..]) => {
            ("theory atoms (`&name { … }`) are", "use comparisons and aggregates")
        }
        (_, _, "&" | "?" | "^") if ends_term && matches!(rest, [_, (Variable(_) | Int(_), _), ..]) => {
            ("bitwise operators are", "the operators are `+ - * / \\` and `**` for a power")
        }
        ([.., (CloseParen | Name(_), _)], _, "?") | ([], _, "?") => {
            ("queries with `?` are", "derive a relation and `#show` it, or ask with `?-` in `tidelog repl`")
        }
        _ => return None,
    };
    Some(unsupported(span, construct, help))
}
