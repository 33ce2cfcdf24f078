//! The constructs that come from clingo, each with answers that follow from its definition.

use crate::common::Folder;

/// Each answer as its facts without their full stops. Nothing may be reported.
#[track_caller]
fn assert_answers(program: &str, expected: &[&str]) {
    let output = Folder::with(&[("p.lars", program)]).run("eval p.lars --models 0 --timeout 60");
    let mut found = Vec::new();
    for block in output.stdout.split("% answer ").skip(1) {
        let mut facts: Vec<&str> = block.lines().skip(1).map(|line| line.trim_end_matches('.')).collect();
        facts.sort_unstable();
        found.push(facts.join(" "));
    }
    found.sort_unstable();
    assert_eq!(found, expected, "{output}");
    assert!(!output.stderr.contains("error[") && !output.stderr.contains("warning["), "{output}");
}

#[test]
fn a_semicolon_ends_a_condition_and_a_comma_does_not() {
    let program = "n(1). { on(1); x }. in :- on(N) : n(N), x. out :- on(N) : n(N); x. #show in. #show out. #show x.";
    assert_answers(program, &["in", "in out x", "x"]);
}

#[test]
fn a_pool_in_a_condition_copies_the_literal_and_one_before_it_the_rule() {
    let program = "p(1). q(1). all :- p(2) : q(0; 1). any :- p(0..1) : q(1). #show all. #show any.";
    assert_answers(program, &["any"]);
}

#[test]
fn a_variable_of_a_conditional_literal_may_be_used_once() {
    assert_answers("n(1..2). e(1, 2). leaf(X) :- n(X), #false : e(X, Y). #show leaf.", &["leaf(2)"]);
}

#[test]
fn a_conditional_head_is_a_minimal_disjunction_and_false_without_instances() {
    assert_answers("d(1..2). on(D) : d(D). #show on.", &["on(1)", "on(2)"]);
    assert_answers("d(1..2). on(2). on(D) : d(D). #show on.", &["on(2)"]);
    assert_answers("{ d(1) }. on(D) : d(D).", &["d(1) on(1)"]);
}

#[test]
fn a_head_that_derives_nothing_is_still_a_constraint() {
    assert_answers("1 { }.", &[]);
    assert_answers("d(1). #true : d(2).", &[]);
    assert_answers("d(1). #true : d(1). a | #true. b | #false.", &["b d(1)"]);
    assert_answers(":- .", &[]);
}

#[test]
fn braces_count_distinct_literals() {
    let count = |elements: &str, expected: &str| {
        assert_answers(
            &format!("e(1, 1..2). v(1). n(N) :- e(1, 1), v(1), N = {{ {elements} }}. #show n."),
            &[expected],
        );
    };
    count("v(X) : e(X, _); v(1)", "n(1)");
    count("e(1, _)", "n(2)");
    count("not e(2, _); not v(2); not v(1)", "n(2)");
    count("X < Y : e(X, Y); #true", "n(2)");
}

#[test]
fn a_bound_may_be_any_term_but_not_a_tick() {
    let program = "n(2). a :- n(N), N - 1 #count { 1; 2 } |-N|. b :- -3 #sum { -2 } -1. c :- (1 + 2) { a; b }.";
    assert_answers(program, &["a b n(2)"]);
    let program = "#timeline 3..3. s. a :- @3 { s } 0. b :- @(1 + 2) 1 { s }. c :- @now #count { 1 : s } = 1.";
    assert_answers(program, &["@3 b @3 c"]);
}

#[test]
fn an_aggregate_in_a_head_chooses_and_constrains() {
    let program = "item(1, 2). item(2, 3). item(3, -1). 2 #sum { W, I : take(I) : item(I, W) } 2. #show take.";
    assert_answers(program, &["take(1)", "take(2) take(3)"]);
    assert_answers(&program.replace("#sum", "#sum+"), &["take(1)", "take(1) take(3)"]);
    assert_answers("n(0). 1 / N #count { 1 : a } :- n(N).", &["n(0)"]);
}

#[test]
fn a_linear_term_binds_to_ints_only() {
    let with = |rule: &str| format!("v(4; 7; 9.0; x; f(1)). {rule} #show s.");
    assert_answers(&with("s(X) :- v(2 * X + 1)."), &["s(3)"]);
    assert_answers(&with("s(X) :- v(-(X - 1))."), &["s(-3) s(-6)"]);
    assert_answers(&with("s(X) :- v(f(X + 1)) or v(X * 7)."), &["s(0) s(1)"]);
    assert_answers(&with("s(X) :- v(V), V = X * 2."), &["s(2)"]);
    assert_answers(&with("s(X) :- #count { V : v(V) } = X + 1."), &["s(4)"]);
    // Here something else binds it.
    assert_answers(&with("s(X) :- v(X + 1), X = 8.0."), &["s(8.0)"]);
}

#[test]
fn a_linear_term_goes_before_grouping() {
    assert_answers("t(2; 3). e(1, a). n(X, N) :- t(X + 1), N = #count { Y : e(X, Y) }. #show n.", &["n(1,1) n(2,0)"]);
}

#[test]
fn chains_bases_and_names_with_an_underscore() {
    assert_answers("_n(0b1; 0o10; 0xA; -0x1). in(X) :- _n(X), 0 < X <= 8 != X. #show in.", &["in(1)"]);
}

#[test]
fn a_shown_term_is_printed_once_and_never_read() {
    assert_answers("{ a }. b. #show b : a. #show c(1) : a. d :- c(1). #defined c/1.", &["a b c(1)", "b"]);
    assert_answers("1 { a; b } 1. h(a) :- b. #show a/0. #show F : h(F).", &["a"]);
    assert_answers("h(f(1); 7; (1, 2)). #show. #show F : h(F). #show f(1). #show -f(1).", &["(1,2) -f(1) 7 f(1)"]);
}

#[test]
fn a_shown_term_that_passes_to_a_fact_is_no_change() {
    let program = "stream s(x). on :- s(1). #show on/0. #show on : s(2). @1 s(1). @2 s(2). @3 s(3).";
    assert_eq!(Folder::with(&[("p.lars", program)]).run("run p.lars").to_string(), "@1 +on.\n@3 -on.\n");
}

#[test]
fn a_recursive_aggregate_does_not_support_itself() {
    assert_answers("{ s }. a :- 1 { b; s }. b :- #count { 1 : a } >= 1.", &["", "a b s"]);
    assert_answers("n(1..3). p(X) :- n(X), #count { Y : p(Y), Y != X } = 0. #show p.", &["p(1)", "p(2)", "p(3)"]);
    // The sum is 0 both with all of these and with none.
    assert_answers("a :- #sum { 1 : a; -1 : b } >= 0. a :- b. b :- a.", &["a b"]);
}

#[test]
fn grounding_ends_where_a_recursive_aggregate_cannot_hold() {
    for aggregate in [
        "2 { l(X) : X = L..3; l(0) }",
        "#count { X : l(X), X < 3 } > L",
        "#sum { -1, X : l(X), X < 3 } < -L",
        "#max { X : l(X), X < 3 } >= L",
        "#count { X : X = 1..L; 0 : l(9) } < 3",
    ] {
        let program = format!("l(0..1). l(L + 1) :- l(L), {aggregate}. #show. #show top(L) : l(L), not l(L + 1).");
        assert_answers(&program, &[if aggregate.starts_with('2') { "top(4)" } else { "top(3)" }]);
    }
}

#[test]
fn a_recursive_sum_of_floats_reaches_the_bound_that_it_rounds_to() {
    assert_answers("a. need(0.4). b :- need(N), #sum { 0.1 : a; 0.3 : a; 5 : b } >= N. #show b.", &["b"]);
}
