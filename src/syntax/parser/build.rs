//! The actions of the grammar that take more than a line.

use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::ast::{Expr, Guarded, Head, Kind, Name, Separator};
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

/// A head that is one aggregate with its bounds is a choice.
pub fn head(expr: Expr) -> Head {
    let Some(Guarded { aggregation, elements, guards }) = expr.as_guarded() else { return Head::Formula(expr) };
    let bounds = guards.into_iter().map(|(comparison, bound)| (comparison, bound.clone())).collect();
    Head::Choice { aggregation: aggregation.clone(), elements: elements.cloned(), bounds, span: expr.span }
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
    if matches!(&*word.text, "match" | "at" | "where") {
        return Ok(word);
    }
    Err(Diagnostic::new(
        Code::Syntax,
        word.span,
        format!("expected `.`, `match`, `at` or `where`, found `{}`", word.text),
    ))
}

pub fn expect_equals(found: Comparison, span: Span) -> Built<()> {
    if found == Comparison::Equal {
        return Ok(());
    }
    Err(Diagnostic::new(Code::Syntax, span, format!("expected `=`, found `{}`", found.symbol())))
}
