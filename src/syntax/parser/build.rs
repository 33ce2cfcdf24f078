//! The actions of the grammar that take more than a line.

use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::ast::{Expr, Head, Kind, Name, Separator};
use crate::syntax::lexer::unescape;
use crate::value::{Comparison, Operator};

type Built<T> = Result<T, Diagnostic>;

pub fn node(kind: Kind, start: usize, end: usize) -> Built<Expr> {
    Expr::new(kind, Span::new(start, end))
}

/// `first` alone if nothing follows it, else the node that `kind` makes of the sequence.
fn sequence<T>(first: Expr, rest: Vec<(T, Expr)>, kind: impl FnOnce(Expr, Vec<(T, Expr)>) -> Kind) -> Built<Expr> {
    let Some((_, last)) = rest.last() else { return Ok(first) };
    let span = first.span.to(last.span);
    Expr::new(kind(first, rest), span)
}

pub fn list(first: Expr, rest: Vec<((Separator, Span), Expr)>) -> Built<Expr> {
    sequence(first, rest, |first, rest| {
        let (separators, mut items): (Vec<_>, Vec<_>) = rest.into_iter().unzip();
        items.insert(0, first);
        Kind::List(items, separators)
    })
}

pub fn chain(first: Expr, rest: Vec<(Operator, Expr)>) -> Built<Expr> {
    sequence(first, rest, |first, rest| Kind::Chain(Box::new(first), rest))
}

pub fn compare(first: Expr, rest: Vec<(Comparison, Expr)>) -> Built<Expr> {
    sequence(first, rest, |first, rest| Kind::Compare(Box::new(first), rest))
}

pub fn choice(
    lower: Option<(Expr, Option<Comparison>)>,
    elements: Option<Expr>,
    upper: Option<(Option<Comparison>, Expr)>,
    span: Span,
) -> Head {
    let lower = lower.map(|(bound, sign)| (sign.unwrap_or(Comparison::LessOrEqual).flipped(), bound));
    let upper = upper.map(|(sign, bound)| (sign.unwrap_or(Comparison::LessOrEqual), bound));
    Head::Choice { elements, bounds: lower.into_iter().chain(upper).collect(), span }
}

pub fn text(quoted: &str, span: Span) -> Built<Name> {
    unescape(quoted).map(|text| Name { text: text.into(), span }).map_err(|escape| {
        Diagnostic::new(Code::Syntax, span, format!("`{escape}` is not an escape"))
            .help("the escapes are `\\\"`, `\\\\`, `\\n`, `\\t`, `\\r` and `\\u{…}`; in a regex, double each backslash")
    })
}

pub fn arity(digits: &str, span: Span) -> Built<usize> {
    digits.parse::<u16>().map(usize::from).map_err(|_| Diagnostic::new(Code::Syntax, span, "this arity is too large"))
}

pub fn expect_word(found: &Name, word: &str) -> Built<()> {
    if &*found.text == word {
        return Ok(());
    }
    Err(Diagnostic::new(Code::Syntax, found.span, format!("expected `{word}`, found `{}`", found.text)))
}

/// The word that opens a clause of a declaration.
pub fn clause_word(word: Name) -> Built<Name> {
    if matches!(&*word.text, "at" | "where") {
        return Ok(word);
    }
    Err(Diagnostic::new(Code::Syntax, word.span, format!("expected `.`, `at` or `where`, found `{}`", word.text)))
}

pub fn expect_equals(found: Comparison, span: Span) -> Built<()> {
    if found == Comparison::Equal {
        return Ok(());
    }
    Err(Diagnostic::new(Code::Syntax, span, format!("expected `=`, found `{}`", found.symbol())))
}
