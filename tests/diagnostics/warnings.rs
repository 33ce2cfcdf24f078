//! Warnings about likely mistakes, and the right programs that look like them.

use crate::briefly;

#[track_caller]
pub fn assert_codes(program: &str, expected: &[&str]) {
    let report = briefly(&[program]);
    let codes: Vec<&str> = report.lines().skip(1).map(|line| line.split([' ', ':']).nth(4).unwrap()).collect();
    assert_eq!(codes, expected, "{report}");
}

#[test]
fn a_quotient_of_ints_is_followed_through_variables_and_relations() {
    let with = |rules: &str| format!("stream d(used: int, size: int, load: float). {rules}");
    for wrong in [
        "p :- d(U, S, _), 0.9 < U / S.",
        "p :- d(U, S, _), R = U / S * 100, R > 99.5.",
        "r(U / S) :- d(U, S, _). p :- r(R), R > 0.9. q :- r(R), R < 0.1.",
        "p :- A = #count { U : d(U, _, _) }, B = #count { S : d(_, S, _) }, A / B > 0.5.",
        "p :- d(U, _, _), not (d(_, S, _), U / S > 0.5).",
    ] {
        assert_codes(&with(wrong), &["integer-division"]);
    }
    for right in [
        "p :- d(U, S, _), U * 1.0 / S > 0.9.",
        "p :- d(U, S, _), U / S > 2.0.",
        "p :- d(_, S, L), L / S > 0.9.",
        "r(U / S) :- d(U, S, _). r(L) :- d(_, _, L). p :- r(R), R > 0.9.",
    ] {
        assert_codes(&with(right), &[]);
    }
}

#[test]
fn text_from_a_function_is_no_number() {
    let with = |rules: &str| format!("stream q(ms = #trim(line), raw = line). {rules}");
    for wrong in [
        "p(M + 1) :- q(M, _).",
        "p :- q(M, _), M = 5.",
        "r(M) :- q(M, _). p :- r(M), M > 5.",
        "p(S) :- S = #sum { M : q(M, _) }.",
        "p :- q(_, L), N = #substr(L, 1, 3), N >= 500.",
    ] {
        assert_codes(&with(wrong), &["text-against-number"]);
    }
    for right in ["p :- q(M, _), #int(M) > 5, M > \"a\".", "p :- q(_, L), L > 5.", "p :- (q(M, _) or q(_, M)), M > 5."]
    {
        assert_codes(&with(right), &[]);
    }
}

#[test]
fn a_missing_constant_is_reported_once() {
    assert_codes("stream v(x: int). p :- v(X), X > top. q :- v(X), X < top - 1.", &["order-against-name"]);
    assert_codes("stream v(x). p :- #count { X : v(X) } >= top.", &["order-against-name"]);
    assert_codes("stream v(x: int). p :- v(X), X > \"top\".", &["type-mismatch"]);
    assert_codes("#const top = 1. template t(v/1, p/0) { p :- v(X), X > top. }", &[]);
}

#[test]
fn a_clock_must_fit_the_zone_only_if_a_calendar_is_read() {
    let with = |clock: &str, body: &str| format!("#clock {clock}. stream s. p :- s, {body}.");
    assert_codes(&with("1h \"Asia/Kolkata\"", "#hour(now) = 1"), &["clock-off-zone"]);
    assert_codes(&with("7d", "[previous month] some s"), &["clock-off-zone"]);
    // Singapore was 7:30 hours ahead until the end of 1981.
    assert_codes(&with("1h \"Asia/Singapore\"", "#day(now) = 1"), &["clock-off-zone"]);
    assert_codes(&with("30min \"Asia/Kolkata\"", "#hour(now) = 1"), &[]);
    assert_codes(&with("1d", "#day(now) = 1"), &[]);
    assert_codes(&with("1h \"Asia/Kolkata\"", "[range 2h] some s"), &[]);
}

#[test]
fn a_name_is_a_lower_case_variable_only_if_nothing_could_give_it() {
    assert_codes("n(1). big(x) :- n(x), x > 3. small(x) :- n(x).", &["lower-case-variable"]);
    for right in [
        "n(1). p(\"x\") :- n(\"x\").",
        "n(1). p(x) :- not n(x).",
        "input i(c). n(X) :- i(X). p(x) :- n(x).",
        "n(f(x)). m(X) :- n(f(X)). p(x) :- m(x).",
        "n(X) :- X = x. p(x) :- n(x).",
        "n(#concat(a, N)) :- N = 1..2. p(a1) :- n(a1).",
        "{ n(x) }. p(x) :- n(x).",
    ] {
        assert_codes(right, &[]);
    }
}

#[test]
fn a_compound_with_the_name_of_an_aggregate_is_fine_if_it_is_taken_apart() {
    assert_codes("n(1). p(f(max(X))) :- n(X).", &["aggregate-as-term"]);
    assert_codes("n(1). p :- n(X), count(X) > 3.", &["aggregate-as-term"]);
    assert_codes("n(1). p(max(X)) :- n(X). q(X) :- p(T), T = max(X).", &[]);
}

#[test]
fn one_slip_gives_one_warning() {
    assert_codes("stream door(id). open :- dor(_).", &["undefined-relation"]);
    assert_codes("n(1, 2). p(X) :- n(X, Value), n(X, Valu).", &["single-use-variable"]);
    assert_codes("stream s. p :- some [range 5] s.", &["window-without-effect"]);
    assert_codes("stream s. h :- s. p :- [last 2] some h. q :- [last 3] always h.", &["forgotten-in-window"]);
}

#[test]
fn a_side_of_an_or_must_bind_its_own_variables() {
    assert_codes("n(1). p(U) :- n(U), (n(2) or G > U).", &["unbound-variable"]);
    assert_codes("n(1). p(U) :- n(U) or (U = G, G = U).", &["unbound-variable"]);
    assert_codes("n(1). p :- (n(2) or n(G)), G > 1.", &["unbound-variable"]);
}

#[test]
fn a_run_without_ticks_shows_the_stream_to_declare() {
    let program = "hot(R) :- temp(R, D), D > 30. @1 temp(hall, 35).";
    let notes = crate::common::Folder::with(&[("a.lars", program)]).run("run a.lars").stderr;
    assert!(notes.contains("`stream temp(c1, c2).`"), "{notes}");
}
