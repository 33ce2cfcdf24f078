//! Advice for common slips. The constructs of other languages are in `habits`.

use super::{AGGREGATES, Tokens};
use crate::syntax::lexer::Token::{self, *};

const DURATION: &str = "a duration is a whole number with one unit (`ms`, `s`, `min`, `h` or `d`), such as `90min`";
const WINDOW: &str = "a window looks like `[range 5]`, `[range 9 step 3]` or `[rows 2 of STREAM]`; there are no lists";
const WEAK: &str = "a weak constraint is written `:~ BODY. [WEIGHT@PRIORITY, TERMS]`";
const COSTS: &str = "write `#minimize { WEIGHT@PRIORITY, TERMS : BODY; … }.`, with `,` between the parts of a body";
const TICK: &str = "after `@`, arithmetic needs parentheses: `@(T + 1) p`";

/// What was probably meant, when the parser stopped between `before` and `rest`.
pub fn hint(before: &Tokens<'_>, rest: &Tokens<'_>, text: &str, wants_name: bool) -> Option<&'static str> {
    let last: Vec<Token<'_>> = before[before.len().saturating_sub(6)..].iter().map(|&(token, _)| token).collect();
    if matches!((before.first(), &last[..]), (Option::Some((WeakIf, _)), [.., Dot] | [.., Dot, OpenBracket])) {
        return WEAK.into();
    }
    let &(found, span) = rest.first()?;
    let written = &text[span.range()];
    let previous = before.last().map_or("", |(_, span)| &text[span.range()]);
    let touches = before.last().is_some_and(|(_, last)| last.end == span.start);
    let first = before.first().map_or(found, |&(token, _)| token);
    let advice = match (&last[..], found) {
        ([Keyword("#minimize" | "#maximize")], _) | ([Keyword("#minimize" | "#maximize"), ..], Colon | Not) => COSTS,
        (_, Comparison(_)) if previous == "=" && written == "<" => "write `<=`",
        (_, Comparison(_)) if previous == "=" && written == ">" => "write `>=` to compare, or `->` for \"implies\"",
        ([.., Backslash], Comparison(_)) => "write `!=`",
        ([.., Colon], Comparison(_)) | (_, Name("if")) => "a rule is written `HEAD :- BODY.`",
        ([.., Variable("NOT" | "Not")], _) => "negation is written `not`",
        (_, Name("is")) => "write `=`",
        (_, Name("mod")) => "the remainder is written `\\`",
        (_, Name("and") | Variable("AND")) => "a conjunction is written with `,`",
        (_, Name("v") | Variable("OR")) => "a disjunction is written `or`",
        ([Keyword("eventually")], _) => {
            "in a rule, write `some`; a claim about a network is written `eventually \"its name\" :- BODY.`"
        }
        ([Keyword("never")] | [Keyword("never" | "eventually"), Text(_)], _) => {
            "a claim has a name in quotes and a body: `never \"two leaders\" :- A::leader, B::leader, A != B.`"
        }
        ([.., Name("sometimes" | "eventually" | "once" | "exists")], _) => "write `some`",
        ([.., Hash(_) | Name("count" | "sum" | "min" | "max" | "avg")], OpenBrace) => AGGREGATES,
        ([.., Ranking(_)], _)
        | ([.., Ranking(_), OpenParen, _], Comma)
        | ([.., Ranking(_), OpenParen, _, CloseParen], _) => {
            "write `X = #quantile(0.95) { V, Id : p(Id, V) }` or `(V, Id) = #top(3) { W, I : p(I, W) }`"
        }
        ([Keyword("#least" | "#greatest"), ..], _) => "name one relation with its arity: `#least distance/2.`",
        ([At, _, Plus, Name(_), ..], If) => "only a fact can change a table; rules change memory, with `insert`",
        ([], Plus) => "a change to a table has a time, as in `@5 +allowed(a).`; its first contents have no sign",
        ([.., At, Int(_), Minus, Int(_), Minus, Int(_)], _) => "a timestamp has a time of day: `2024-05-01T00:00`",
        ([.., At, _], Plus) | ([At, _, Plus] | [At, _, Plus, Name(_)], _) => TICK,
        ([.., At, Variable(_) | Now, Minus, Int(_)], _) => TICK,
        ([.., CloseParen | Name(_)], At) => "the time comes before its formula: `@T p(X)`",
        ([.., Int("0")], Name(_) | Variable(_)) if touches && written.starts_with(['x', 'b', 'o', 'X']) => {
            "42 is written `0x2A`, `0o52` or `0b101010` in the other bases"
        }
        ([.., Int(_) | Float(_)], Name(_)) | ([.., Duration(_)], Duration(_)) if touches => DURATION,
        ([.., Int(_) | Float(_), Name(_)], CloseBracket) | ([Keyword("#clock")], _) => DURATION,
        ([Keyword("#clock"), Duration(_)], _) => "the zone goes in quotes: `#clock 1s \"Europe/Paris\".`",
        ([Keyword("#timeline"), ..], Dot) => "write `#timeline 0..50.`, or `#timeline 0.. .` for one without an end",
        ([.., OpenBracket], _) | ([.., Comma, Name("step" | "ahead")], _) => WINDOW,
        (_, Dot) if matches!(rest, [_, (Int(_) | CloseParen, next), ..] if next.start == span.end) => {
            "a float has digits on both sides of its point"
        }
        ([.., Comma], Dot | CloseParen) => "remove the last `,`",
        ([.., If], Dot) => "write the body, or remove the `:-`",
        ([.., Slash, Int(_)] | [_, Name(_)], Comma)
            if matches!(first, Keyword("#show" | "stream" | "input" | "table" | "message")) =>
        {
            "write one statement for each relation"
        }
        ([Keyword("stream" | "input" | "table" | "message"), Name(_)], Slash) => {
            "name the columns: `stream temp(sensor, value).`"
        }
        ([Keyword("stream" | "input" | "table" | "message"), Name(_), OpenParen], CloseParen) => {
            "without columns, leave out the parentheses"
        }
        ([.., Name(_)], Name("int" | "float" | "text" | "time" | "any")) => "a type follows a colon: `value: int`",
        (_, Dot | If) if wants_name && first == Keyword("send") => "write `send m(X) to NODE`",
        (_, Not | Some | Always | Or | Now | Null) if wants_name => "this is a reserved word; choose another name",
        ([.., Now | Null], OpenParen) => "this is a reserved word; choose another name",
        ([.., Some | Always], Comma | Semicolon | Colon | CloseParen | CloseBrace | Dot | If | Comparison(_)) => {
            "`some` and `always` are reserved; as text, they need quotes"
        }
        (_, Variable(_)) if wants_name => "a name starts with a lower-case letter",
        ([.., Variable(_)], OpenParen) => "the name of a relation starts with a lower-case letter",
        ([.., Slash], Slash | Star) | ([], Slash) => "a comment starts with `%`",
        _ => return None,
    };
    advice.into()
}
