//! Diagnostics as the user sees them.

use insta::assert_snapshot;

use crate::common::Folder;
use crate::rendered;

#[test]
fn a_missing_full_stop_is_shown_where_it_belongs() {
    assert_snapshot!(rendered("stream bell(door)\nring(D) :- bell(D)."), @"
    error[syntax]: this statement has no full stop
      ┌─ a.lars:1:18
      │
    1 │ stream bell(door)
      │                  ^ expected `.` here
      │
      = help: end it with `.`, or write `,` if the body goes on
    ");
}

#[test]
fn an_open_bracket_is_shown_with_the_token_that_does_not_close_it() {
    assert_snapshot!(rendered("ring(D) :- bell(D, not muted(D)."), @"
    error[syntax]: expected `,` or `)`, found `.`
      ┌─ a.lars:1:32
      │
    1 │ ring(D) :- bell(D, not muted(D).
      │                -               ^
      │                │
      │                this is still open
    ");
}

#[test]
fn an_unbound_variable_is_shown_with_what_fails_to_bind_it() {
    assert_snapshot!(rendered("stream a(x). stream b.\nq(X) :- a(X) or b."), @"
    error[unbound-variable]: nothing gives `X` a value
      ┌─ a.lars:2:3
      │
    2 │ q(X) :- a(X) or b.
      │   ^     --------- `or` binds only what all its sides bind
      │   │
      │   the head needs it here
      │
      = help: bind `X` in a positive atom, or with `X = …`
    ");
}

#[test]
fn a_wrong_arity_points_at_the_declaration() {
    assert_snapshot!(rendered("stream bell(door, loudness).\nring(D) :- bell(D)."), @"
    error[arity-mismatch]: `bell` has 2 columns, not 1
      ┌─ a.lars:2:12
      │
    1 │ stream bell(door, loudness).
      │        ---- declared here
    2 │ ring(D) :- bell(D).
      │            ^^^^
      │
      = help: write `_` for a column that does not matter
    ");
}

#[test]
fn a_second_kind_points_at_the_first() {
    assert_snapshot!(rendered("stream a.\ninsert m :- a.\nrecord m :- a."), @"
    error[kind-conflict]: `m` is memory, but this makes it recorded
      ┌─ a.lars:3:8
      │
    2 │ insert m :- a.
      │        - memory because of this
    3 │ record m :- a.
      │        ^
      │
      = help: a relation has one kind; give all its rules the same prefix, or use two names
    ");
}

#[test]
fn a_type_clash_is_found_through_rules() {
    assert_snapshot!(rendered("stream a(x: int). input b(x: text).\nc(X) :- a(X).\nq(X) :- c(X), b(X)."), @"
    error[type-mismatch]: this is an int, but the column `x` of `b` holds text
      ┌─ a.lars:3:17
      │
    3 │ q(X) :- c(X), b(X).
      │                 ^
      │
      = help: they can never match; convert one with `#int`, `#float` or `#text`, or change a column's type
    ");
}

#[test]
fn a_misspelt_relation_gets_a_suggestion() {
    assert_snapshot!(rendered("parent(a, b).\nchild(Y) :- parnet(_, Y)."), @"
    warning[undefined-relation]: `parnet/2` has no declaration and no rule, so it is empty
      ┌─ a.lars:2:13
      │
    2 │ child(Y) :- parnet(_, Y).
      │             ^^^^^^
      │
      = help: did you mean `parent`?
    ");
}

#[test]
fn a_quantifier_before_its_window_is_told_to_follow_it() {
    assert_snapshot!(rendered("#timeline 0..9.\nstream a.\nq :- always [range 3] a."), @"
    warning[window-without-effect]: this window has no effect
      ┌─ a.lars:3:13
      │
    3 │ q :- always [range 3] a.
      │             ^^^^^^^^^^^ this looks only at the current tick
      │
      = help: write the window first: `[…] always p`
    ");
}

#[test]
fn a_forgotten_fact_points_at_its_rule() {
    assert_snapshot!(rendered("stream a.\nb :- a.\nq :- [range 3] some b."), @"
    warning[forgotten-in-window]: `b` is read at other ticks, where it never holds
      ┌─ a.lars:3:21
      │
    2 │ b :- a.
      │ - derived facts last for one evaluation
    3 │ q :- [range 3] some b.
      │                     ^
      │
      = help: write `record` before the rules of `b` to keep its facts
    ");
}

#[test]
fn an_error_in_a_template_points_at_the_use() {
    assert_snapshot!(rendered("template recent(e/0, n) { r :- [last n] some e. }\nstream a.\nuse recent(a, 0)."), @"
    error[bad-window]: this size must be at least 1, but is 0
      ┌─ a.lars:1:38
      │
    1 │ template recent(e/0, n) { r :- [last n] some e. }
      │                                      ^
    2 │ stream a.
    3 │ use recent(a, 0).
      │ ----------------- in this use of the template
    ");
}

#[test]
fn a_carriage_return_inside_a_quoted_line_cannot_overwrite_it() {
    let text = rendered("a.\r\np(X)\r:- a.\r\n");
    assert!(text.contains("2 │ p(X)?:- a.\n"), "{text}");
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    assert_snapshot!(rendered("p(\x1b[2J)."), @r"
    error[syntax]: unexpected character `\u{1b}`
      ┌─ a.lars:1:3
      │
    1 │ p(?[2J).
      │   ^
    ");
}

#[test]
fn an_error_in_the_standard_library_points_at_the_use() {
    let text = rendered("input road(a, b). input route(a, b).\nuse graph::closure(road, route).");
    assert!(text.contains("the template is used here"), "{text}");
}

#[test]
fn json_names_the_included_file_and_counts_characters() {
    let folder = Folder::with(&[("a.lars", "#include \"lib/b.lars\"."), ("lib/b.lars", "\np(\"größe\", X).")]);
    assert_snapshot!(folder.run("check --format json a.lars"), @r#"
    {"code":"unbound-variable","severity":"error","message":"nothing gives `X` a value","file":"lib/b.lars","line":2,"column":12,"end_line":2,"end_column":13,"help":"bind `X` in a positive atom, or with `X = …`"}
    --- exit 1
    "#);
}
