//! Many mistakes, a line each.

use insta::assert_snapshot;

use crate::{briefly, rendered};

#[test]
fn asp_that_is_left_out_is_named_once() {
    let programs = [
        "#script (python)\nx.y = 1\n#end. a.",
        "#external a. [true]\nb :- a.",
        "p(#sup).",
        "#include <incmode>.",
        "&diff { a - b } <= 3.",
        "p(@f(1)).",
        "p(1 ^ 2).",
        "p(1)?",
    ];
    assert_snapshot!(briefly(&programs), @"
    #script (python) ⏎ x.y = 1 ⏎ #end. a.
      1:1 unsupported: `#script` is not supported
    #external a. [true] ⏎ b :- a.
      1:1 unsupported: `#external` is not supported
    p(#sup).
      1:3 unsupported: `#sup` is not supported
    #include <incmode>.
      1:10 unsupported: `#include <…>` is not supported
    &diff { a - b } <= 3.
      1:1 unsupported: theory atoms (`&name { … }`) are not supported
    p(@f(1)).
      1:3 unsupported: external functions (`@name(…)`) are not supported
    p(1 ^ 2).
      1:5 unsupported: bitwise operators are not supported
    p(1)?
      1:5 unsupported: queries with `?` are not supported
    ");
}

#[test]
fn the_empty_parts_of_asp_are_accepted() {
    let programs = ["a :- .", "{ a : ; b } :- .", "a. b :- #count { : a; 1 : } = 2.", "p(X) :- ."];
    assert_snapshot!(briefly(&programs), @"
    a :- .
    { a : ; b } :- .
    a. b :- #count { : a; 1 : } = 2.
    p(X) :- .
      1:9 syntax: expected an atom or a term, found `.`
    ");
}

#[test]
fn one_mistake_gives_one_message() {
    let programs = [
        "p(.5). q.",
        "p(1. 2). q.",
        "// It is. A comment\np.",
        "/* It is.\n A comment. */ p.",
        "stream a(x)\nq(X) :- [rows 1 of a] some a(X).\nr :- [rows 1 of a] some a(_).",
        "a :- b,\nb :- a.",
        "#timeline 0 to 9.\nstream a. [future] always q :- a.",
        "message m(X).\nnode x { send m(1) to x. }",
        "node x y { }\nnode z { }\nx::p(1).",
        "#const n = .\nstream a. q :- [range n] some a.",
        "#clock 1m.\nstream a. q :- [range 5min] some a.",
    ];
    assert_snapshot!(briefly(&programs), @"
    p(.5). q.
      1:3 syntax: expected `,` or `)`, found `.`
    p(1. 2). q.
      1:4 syntax: expected `,` or `)`, found `.`
    // It is. A comment ⏎ p.
      1:1 syntax: expected an atom or a term, found `/`
    /* It is. ⏎  A comment. */ p.
      1:1 syntax: expected an atom or a term, found `/`
    stream a(x) ⏎ q(X) :- [rows 1 of a] some a(X). ⏎ r :- [rows 1 of a] some a(_).
      1:12 syntax: this statement has no full stop
    a :- b, ⏎ b :- a.
      1:7 syntax: this statement ends with `,`
    #timeline 0 to 9. ⏎ stream a. [future] always q :- a.
      1:13 syntax: expected `..`, found `to`
    message m(X). ⏎ node x { send m(1) to x. }
      1:11 syntax: expected a name, found `X`
    node x y { } ⏎ node z { } ⏎ x::p(1).
      1:8 syntax: expected `,` or `{`, found `y`
    #const n = . ⏎ stream a. q :- [range n] some a.
      1:12 syntax: expected a term, found `.`
    #clock 1m. ⏎ stream a. q :- [range 5min] some a.
      1:8 syntax: expected a duration, found `1`
    ");
}

#[test]
fn checking_goes_on_after_a_mistake() {
    let programs = ["a :- b c.\np(X).\n:~ a.\nq(#nope(1))."];
    assert_snapshot!(briefly(&programs), @"
    a :- b c. ⏎ p(X). ⏎ :~ a. ⏎ q(#nope(1)).
      1:8 syntax: expected `,` or `.`, found `c`
      2:3 unbound-variable: nothing gives `X` a value
      3:6 syntax: expected `[`, found the end of the text
      4:3 unknown-name: there is no function `#nope`
    ");
}

#[test]
fn what_only_looks_right_is_refused() {
    let programs = [
        "record { a }.",
        "stream a. q :- a. test \"t\" { a. expect @1 q. }",
        "p(1). q(X) <- p(X).",
        "#simpel.",
        "stream s(a: text). q :- s(X), #count { Y : s(Y) } > X.",
        "template unused(a/1, n) { b(X, Y) :- [range n] some a(X). }",
    ];
    assert_snapshot!(briefly(&programs), @r#"
    record { a }.
      1:1 bad-head: the head of this kind of rule must be one plain atom
    stream a. q :- a. test "t" { a. expect @1 q. }
      1:30 kind-conflict: a test holds only stream facts, changes to tables and `expect @TICK …`
    p(1). q(X) <- p(X).
      1:7 syntax: `<-` does not start a body
    #simpel.
      1:1 syntax: `#simpel` is not a directive
    stream s(a: text). q :- s(X), #count { Y : s(Y) } > X.
      1:31 type-mismatch: `>` cannot compare an int with text
    template unused(a/1, n) { b(X, Y) :- [range n] some a(X). }
      1:32 unbound-variable: nothing gives `Y` a value
    "#);
}

#[test]
fn arithmetic_after_a_time_sign_needs_its_constants() {
    assert_snapshot!(briefly(&["stream a. q :- @(now - delay) a."]), @"
    stream a. q :- @(now - delay) a.
      1:17 unknown-name: there is no constant `delay`
    ");
}

#[test]
fn a_mistake_after_an_empty_tuple_is_reported() {
    assert_snapshot!(briefly(&["q :- #count { : a b } > 0."]), @"
    q :- #count { : a b } > 0.
      1:19 syntax: expected `}`, found `b`
    ");
}

#[test]
fn habits_from_other_languages_get_advice() {
    let programs = [
        "a :- 1 =< 2.",
        "a :- \\+ b.",
        "p(Y) :- Y is 1 + 2.",
        "a :- b and c.",
        "a :- @now-1 b.",
        "a :- [range 5m] some b.",
        "#show a/0, b/0.",
        "stream s(a int).",
    ];
    let advice = |program| format!("{program}  {}\n", rendered(program).trim_end().lines().last().unwrap().trim());
    assert_snapshot!(programs.map(advice).concat(), @r"
    a :- 1 =< 2.  = help: write `<=`
    a :- \+ b.  = help: negation is written `not`: `not p(X)`
    p(Y) :- Y is 1 + 2.  = help: write `=`
    a :- b and c.  = help: a conjunction is written with `,`
    a :- @now-1 b.  = help: after `@`, arithmetic needs parentheses: `@(T + 1) p`
    a :- [range 5m] some b.  = help: a duration is a whole number with one unit (`ms`, `s`, `min`, `h` or `d`), such as `90min`
    #show a/0, b/0.  = help: write one statement for each relation
    stream s(a int).  = help: a type follows a colon: `value: int`
    ");
}

#[test]
fn types_flow_around_a_long_cycle() {
    let cycle: String = (0..2000).map(|at| format!("r{}(X) :- r{at}(X).\n", (at + 1) % 2000)).collect();
    let report = briefly(&[&format!("stream s(x: text). r0(X) :- s(X).\n{cycle}q(X + 1) :- r1999(X).")]);
    assert!(report.ends_with("\n  2002:3 type-mismatch: this is text, so it cannot be used in arithmetic\n"));
}

#[test]
fn deeply_nested_alternatives_are_checked() {
    let nested = (0..60).fold("a(X)".to_string(), |inner, at| format!("((a(Y{at}), {inner}) or a(X))"));
    let bound: String = (0..60).map(|at| format!(", a(Y{at})")).collect();
    assert_eq!(rendered(&format!("a(1). q(X) :- {nested}{bound}.")), "");
}

#[test]
fn a_time_format_that_could_never_match_is_refused() {
    let program = |format: &str| format!("#clock 1s. p(#time(\"1\", \"{format}\")).");
    let programs = ["YYYY-MM-DD", "%Y-%J", "%e %b %Y %T%.f %Z"].map(program);
    assert_snapshot!(briefly(&programs.each_ref().map(String::as_str)), @r#"
    #clock 1s. p(#time("1", "YYYY-MM-DD")).
      1:25 syntax: this is not a strftime format
    #clock 1s. p(#time("1", "%Y-%J")).
      1:25 syntax: this is not a strftime format
    #clock 1s. p(#time("1", "%e %b %Y %T%.f %Z")).
    "#);
}
