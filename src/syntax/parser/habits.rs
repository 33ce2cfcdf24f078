//! Recognises what people write by habit from Prolog, Soufflé, SQL, CQL, Dedalus and the dialects of LARS, and shows them
//! the tidelog form. It is asked only about text that does not parse.

use super::Tokens;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::lexer::{Token, tokens};

const WINDOW_FIRST: &str = "a window stands before its formula: `[range 5] some p(X)`, or `[range 5] always p(X)`";
const ROWS: &str = "to count facts, write `[rows 3] some p(X)`, or `[rows 1 of p by COLUMN] some p(X)` for each key";
const AGGREGATE: &str =
    "an aggregate is written `N = #count { X : p(X) }` in the body; likewise `#sum`, `#min`, `#max` and `#avg`";
const NEGATION: &str = "negation is written `not`: `not p(X)`";
const SOME: &str = "write `some`: `[range 5] some p(X)`";
const ALWAYS: &str = "write `always`: `[range 5] always p(X)`";
const NO_DYNAMIC: &str = "leave it out; declare data with `input p(x).` or `stream p(x).`, and change facts with `insert` and `delete` rules";

/// What stands for the Soufflé directive `.name`.
fn souffle_directive(name: &str) -> Option<&'static str> {
    Some(match name {
        "decl" => "declare data as `input edge(from: int, to: int).`; a relation with rules needs no declaration",
        "input" => "declare `input edge(from, to).`, and name its file with `--input edge=FILE`",
        "output" | "printsize" => "write `#show path/2.`",
        "type" | "symbol_type" | "number_type" => {
            "leave it out; the types are `int`, `float`, `text`, `time` and `any`"
        }
        "comp" | "init" => "write `template name(edge/2) { … }` and `use name(link).`",
        "include" => "write `#include \"file\".`",
        "functor" | "pragma" | "plan" | "limitsize" | "override" => "leave it out",
        _ => return None,
    })
}

/// What stands for the SQL statement that starts the text.
fn sql_statement(text: &str) -> Option<&'static str> {
    let mut words = tokens(text);
    let (Token::Name(first) | Token::Variable(first), _) = words.next()? else { return None };
    let is_one_of = |word: &str, known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(word));
    if !is_one_of(first, &["select", "with", "create", "insert"]) {
        return None;
    }
    let second = match words.next()? {
        (Token::Name(word) | Token::Variable(word), _) => word,
        (Token::Star, _) => "*",
        _ => return None,
    };
    if is_one_of(first, &["insert"]) {
        let has_table =
            is_one_of(second, &["into"]) && matches!(words.next(), Some((Token::Name(_) | Token::Variable(_), _)));
        return has_table
            .then_some("a row is a fact, such as `orders(1, 9.5).`; to copy rows, write a rule `b(X) :- a(X).`");
    }
    Some(if is_one_of(first, &["create"]) && is_one_of(second, &["table", "stream", "source"]) {
        "declare `input orders(id: int, amount: float).`, or `stream orders(…).` if its rows have a time"
    } else {
        "a query is a rule, `big(Id) :- orders(Id, Amount), Amount > 5.`; join by sharing a variable, and group with `N = #count { … }`"
    })
}

/// The whole of a Soufflé directive or an SQL statement that starts at the token `first`. Neither ends with a full stop.
pub fn foreign_statement(text: &str, first: Span) -> Option<Span> {
    let (start, rest) = (first.start as usize, &text[first.start as usize..]);
    let mut lines = rest.split_inclusive('\n');
    let mut length = 0;
    if directive_name(rest).and_then(souffle_directive).is_some() {
        let mut open = 0;
        for line in lines {
            length += line.len();
            open += line.matches(['(', '{']).count() as isize - line.matches([')', '}']).count() as isize;
            if open <= 0 {
                break;
            }
        }
    } else {
        sql_statement(rest)?;
        while let Some(line) = lines.next().filter(|line| !line.trim().is_empty()) {
            length += line.len();
            if line.trim_end().ends_with([';', '.']) {
                break;
            }
        }
    }
    Some(Span::new(start, start + rest[..length].trim_end().len()))
}

fn directive_name(text: &str) -> Option<&str> {
    text.strip_prefix('.')?.split(|character: char| !character.is_alphanumeric() && character != '_').next()
}

/// The comment after the offset, if it reads as the rest of `X % 2 = 0`.
pub fn remainder_comment(text: &str, offset: usize) -> Option<Span> {
    let comment = text[offset..].trim_start_matches([' ', '\t']);
    let line = comment.strip_prefix('%')?.lines().next()?;
    let words: Vec<Token<'_>> = tokens(line).map(|(token, _)| token).take(2).collect();
    let is_arithmetic = match words[..] {
        [Token::Int(_) | Token::Variable(_) | Token::Duration(_), next] => {
            use Token::{CloseParen, Comma, Comparison, Dot, Minus, Plus, Star};
            matches!(next, Comparison(_) | CloseParen | Comma | Dot | Plus | Minus | Star)
        }
        [Token::Name(_), Token::Comparison(_)] | [Token::OpenParen, Token::Int(_) | Token::Variable(_)] => true,
        _ => false,
    };
    let start = text.len() - comment.len();
    is_arithmetic.then(|| Span::new(start, start + 1 + line.len()))
}

/// The error for a statement that is foreign as a whole, or that lost its end to a `%`. The parser stopped at `offset`.
pub fn statement(tokens: &Tokens<'_>, offset: usize, text: &str) -> Option<Diagnostic> {
    let &(_, first) = tokens.first()?;
    if let Some(name) = directive_name(text)
        && let Some(help) = souffle_directive(name)
    {
        let message = format!("`.{name}` is a directive of Soufflé");
        return Some(Diagnostic::new(Code::Syntax, Span::new(0, name.len() + 1), message).help(help));
    }
    if text.starts_with("--") {
        let error =
            Diagnostic::new(Code::Syntax, Span::new(0, 2), format!("`{}` does not start a comment", &text[..2]));
        return Some(error.help("a comment starts with `%`, or stands between `%*` and `*%`"));
    }
    if let Some(help) = sql_statement(text) {
        return Some(Diagnostic::new(Code::Syntax, first, "this is SQL, and a program is made of rules").help(help));
    }
    for &(token, span) in tokens.iter().take_while(|(_, span)| span.end as usize <= offset) {
        if matches!(token, Token::Variable(_) | Token::Int(_) | Token::Now | Token::CloseParen)
            && let Some(comment) = remainder_comment(text, span.end as usize)
        {
            let sign = Span { end: comment.start + 1, ..comment };
            let error = Diagnostic::new(Code::Syntax, sign, "`%` starts a comment, which hides the rest of this line");
            return Some(error.help("the remainder is written `\\`, as in `X \\ 2 = 0`").fix(sign, "\\"));
        }
    }
    None
}

/// The tidelog form of the construct in which the parser stopped, between `before` and `rest`.
pub fn advice(before: &Tokens<'_>, rest: &Tokens<'_>, text: &str) -> Option<&'static str> {
    const NEAR: usize = 8;
    let lowered = |tokens: &Tokens<'_>| -> Vec<String> {
        tokens.iter().map(|(_, span)| text[span.range()].to_lowercase()).collect()
    };
    let (last, next) = (lowered(&before[before.len().saturating_sub(NEAR)..]), lowered(&rest[..rest.len().min(NEAR)]));
    let last: Vec<&str> = last.iter().map(String::as_str).collect();
    let next: Vec<&str> = next.iter().map(String::as_str).collect();
    let first = before.first().map_or("", |(_, span)| &text[span.range()]);
    if matches!(first, "stream" | "input" | "table" | "message") || first.starts_with('#') {
        return in_declaration(&last, &next);
    }
    let follows_atom = matches!(before.last(), Some((Token::CloseParen | Token::Name(_), _)));
    let has_body = before.iter().any(|(token, _)| *token == Token::If);
    from_streams(&last, &next, follows_atom)
        .or_else(|| from_dedalus(&last, &next))
        .or_else(|| from_prolog(&last, &next))
        .or_else(|| if has_body { from_sql(&last, &next) } else { count_star(&last, &next) })
}

fn in_declaration(last: &[&str], next: &[&str]) -> Option<&'static str> {
    Some(match (last, next) {
        (["#define"], _) => "write `#const limit = 5.`",
        (["#from" | "#source"], _) => "declare `stream p(x).`, and name its file with `--input p=FILE`",
        ([.., "stream" | "input" | "table" | "message", _, "(", _] | [.., ",", _], [type_, ..])
            if matches!(*type_, "integer" | "bigint" | "varchar" | "string" | "double" | "real" | "timestamp") =>
        {
            "a type follows a colon, and is `int`, `float`, `text`, `time` or `any`: `value: int`"
        }
        ([.., ")"], ["[", ..]) => {
            "a declaration has no window; write it where the stream is read: `[range 5] some p(X)`"
        }
        (_, ["in" | "like" | "between" | "is", ..]) => return from_sql(last, next),
        _ => return None,
    })
}

/// CQL, Ticker, Laser, I-DLV-sr, DatalogMTL and the notation of papers on LARS.
fn from_streams(last: &[&str], next: &[&str], follows_atom: bool) -> Option<&'static str> {
    let in_window = last.iter().rposition(|word| matches!(*word, "[" | "]")).filter(|&at| last[at] == "[");
    if let Some(open) = in_window {
        let words: Vec<&str> = last[open + 1..].iter().chain(next).copied().take_while(|word| *word != "]").collect();
        return in_brackets(&words);
    }
    Some(match (last, next) {
        ([.., "diamond" | "diamondminus" | "<>" | "sometime" | "sometimes" | "eventually" | "once" | "ever"], _)
        | (_, ["<>" | "◊" | "⋄" | "♢", ..]) => SOME,
        ([.., "box" | "boxminus" | "globally" | "historically" | "throughout"], _) | (_, ["⊟" | "◻" | "☐", ..]) => {
            ALWAYS
        }
        ([.., "diamondplus" | "boxplus"], _) => "to look ahead, write `[ahead 5] some p(X)` or `[ahead 5] always p(X)`",
        ([.., "⊞"], ["^", "#", ..] | ["#", ..]) => ROWS,
        ([.., "⊞"], _) => "the size of a window goes in brackets: `[range 5] some p(X)`",
        ([.., "prev" | "previous" | "previously" | "yesterday"], _) => "for the tick before, write `@(now - 1) p(X)`",
        ([.., "next"], _) => "for the next tick, write `@(now + 1) p(X)`",
        _ if !follows_atom => return None,
        (_, ["always", ..]) => ALWAYS,
        (_, ["at", "least" | "most", ..] | ["count", _, "in", ..]) => {
            "count the ticks: `#count { T : [range 5] @T p(X) } >= 2`"
        }
        (_, ["[", words @ ..]) if words.iter().any(|word| matches!(*word, "rows" | "#" | "partition")) => ROWS,
        (_, ["[", ..] | ["in", "[" | "{", ..] | ["over" | "within" | "during" | "window", ..]) => WINDOW_FIRST,
        (_, ["at", ..]) => "the time comes before its formula: `[range 5] @T p(X)`",
        (_, ["since", ..]) => "write `[past] @T q, [past] always (now <= T or p)` for \"p since q\"",
        (_, ["until", ..]) => "write `[ahead 9] @T q, [ahead 9] always (now >= T or p)` for \"p until q\"",
        _ => return None,
    })
}

/// `words` stand between the brackets of what may be a window, or a list.
fn in_brackets(words: &[&str]) -> Option<&'static str> {
    let has = |known: &[&str]| words.iter().any(|word| known.contains(word));
    Some(match words {
        [] => "for \"at every tick\" write `always`, as in `[range 5] always p(X)`; there are no lists",
        _ if has(&["|"]) => "there are no lists; keep the elements in a relation, such as `item(List, Position, X)`",
        _ if has(&["partition", "#", "tuples", "tuple"]) => ROWS,
        _ if has(&["unbounded"]) => "for all ticks so far, write `[past] some p(X)`",
        _ if has(&["slide", "hop", "every"]) => {
            "write `[range 60 step 10]`, `[tumble 60 step 10]` for whole blocks, or `[each 60 step 10]` to report each once"
        }
        ["now"] => "an atom without a window is read at the current tick: write just `p(X)`",
        _ if has(&[
            "sec", "secs", "second", "seconds", "minute", "minutes", "hour", "hours", "day", "days", "msec",
        ]) =>
        {
            "write `[range 5s]` (or `ms`, `min`, `h`, `d`), with a clock such as `#clock 1s.`"
        }
        _ => return None,
    })
}

/// Also Bloom and NDlog.
fn from_dedalus(last: &[&str], next: &[&str]) -> Option<&'static str> {
    const SEND: &str = "declare `message m(x).`, and write `send m(X) to NODE :- BODY.`";
    Some(match (last, next) {
        (_, ["@", "async", ..]) | ([.., "<"], ["~", ..]) => SEND,
        (_, ["@", "next", ..]) | ([.., "<"], ["+", ..]) => {
            "write `insert p(X) :- BODY.`; the fact holds from the next tick until a `delete p(X) :- …` rule removes it"
        }
        ([.., "notin" | "naf" | "neg"], _) => NEGATION,
        ([.., "(", "@", _], ["," | ")", ..]) | ([.., "("], ["#", ..]) => {
            "atoms have no location; put the rule in a `node` block, and write `send m(X) to NODE :- BODY.`"
        }
        (
            [.., "count" | "sum" | "min" | "max" | "avg", "<", _, ">"]
            | [.., "count" | "sum" | "min" | "max" | "avg", "<"],
            _,
        ) => AGGREGATE,
        ([.., ";"], []) => "a statement ends with `.`",
        _ => return None,
    })
}

/// Also Soufflé.
fn from_prolog(last: &[&str], next: &[&str]) -> Option<&'static str> {
    Some(match (last, next) {
        ([":-", "dynamic" | "discontiguous" | "table" | "multifile"], _) => NO_DYNAMIC,
        (_, ["\\", "+", ..]) => NEGATION,
        (_, ["!", "," | ".", ..]) => {
            "there is no cut, and all rules apply; guard the other rule with the opposite test, as in `not p(X)`"
        }
        ([.., "="], [":", "=", ..]) => "write `=`",
        ([.., "="], ["\\", "=", ..]) => "write `!=`",
        ([.., "=" | "=="], ["..", ..]) => "take a compound apart by matching it: `T = f(X, Y)`",
        (_, ["div", ..]) => "`/` on two ints gives an int: `X / 2`",
        (_, ["rem", ..]) => "the remainder is written `\\`",
        (
            [.., "count" | "sum" | "min" | "max" | "mean", ":"] | [.., "sum" | "min" | "max" | "mean", _, ":"],
            ["{", ..],
        ) => AGGREGATE,
        ([.., "=", "sum" | "min" | "max" | "mean"], [_, ":", ..]) => AGGREGATE,
        _ if last.windows(2).any(|pair| pair == ["|", "|"]) => {
            "a disjunction is written `or`, and text is joined with `#concat(A, B)`"
        }
        _ => return None,
    })
}

fn from_sql(last: &[&str], next: &[&str]) -> Option<&'static str> {
    Some(match (last, next) {
        (_, ["is", "not", "null", ..]) => "write `X != null`",
        (_, ["is", "null", ..]) => "write `X = null`",
        (_, ["not", "in", ..]) => "put the values in a relation, and write `not listed(X)`",
        (_, ["in", "(", ..]) => "write `(X = a or X = b)`, or put the values in a relation",
        (_, ["in", _, "..", ..]) => "write `X = 1..10`",
        (_, ["like" | "ilike" | "regexp" | "rlike", ..]) => {
            "write `#contains(X, \"part\")` or `#matches(X, \"^regex\")`"
        }
        (_, ["between", ..]) => "write `1 <= X, X <= 10`",
        (_, ["where" | "having" | "join", ..]) => "the parts of a body are joined with `,`: `p(X), q(X), X > 5`",
        (_, ["group", "by", ..]) => {
            "a variable that the head shares with an aggregate groups it: `n(K, N) :- N = #count { X : p(K, X) }.`"
        }
        (_, ["order", "by", ..] | ["limit", ..]) => {
            "facts have no order; for the greatest three, write `(V, K) = #top(3) { W, J : p(J, W) }`"
        }
        ([.., "distinct"], _) => "facts and the tuples of an aggregate are sets already: `N = #count { X : p(X) }`",
        ([.., "not", "exists"], _) => "write `not p(X, _)`",
        ([.., "case"], _) | ([.., "if"], _) => {
            "write one rule for each case, with its condition in the body: `size(X, big) :- p(X), X > 5.`"
        }
        _ => return count_star(last, next),
    })
}

fn count_star(last: &[&str], next: &[&str]) -> Option<&'static str> {
    match (last, next) {
        ([.., "count", "("], ["*", ..]) => Some(AGGREGATE),
        _ => None,
    }
}
