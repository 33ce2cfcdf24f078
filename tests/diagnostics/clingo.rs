//! What a program from clingo is told where tidelog differs.

use crate::rendered;
use crate::warnings::assert_codes;

#[test]
fn a_fact_that_supports_itself_through_not_is_no_choice() {
    for differs in [
        "a :- not not a.",
        "a | not a.",
        "a :- not not b. b :- a.",
        "a :- not { a } 0.",
        "a :- { not a } 0.",
        "{ b }. a :- b : not a.",
        "a :- 1 { a; not a }.",
    ] {
        assert_codes(differs, &["not-a-choice"]);
    }
    for agrees in [
        "{ b }. a :- not not b.",
        "a :- not b. b :- not a.",
        "a :- not not b. b :- not a.",
        "a :- not 1 { a }.",
        "{ b }. a :- a : b.",
        "{ b }. a :- (b -> a).",
        "{ b }. a | not b.",
    ] {
        assert_codes(agrees, &[]);
    }
}

#[test]
fn the_choice_to_write_keeps_the_rest_of_the_body() {
    let text = rendered("d(1). on(D) :- d(D), not not on(D).");
    assert!(text.contains("write `{ on(D) } :- d(D).`"), "{text}");
}

#[test]
fn a_recursive_aggregate_may_only_be_compared() {
    assert_codes("n(1). p(N) :- n(N), N = #count { X : p(X) }.", &[]);
    assert_codes("p(1). p(N) :- N = #count { X : p(X) }.", &["recursive-aggregate"]);
    assert_codes("e(1, 2). p(1). p(Y) :- 1 #count { X : p(X), e(X, Y) }.", &["recursive-aggregate"]);
    assert_codes("stream s. record r :- s, a. a :- { r } 0.", &["recursive-aggregate"]);
}

#[test]
fn mistakes_in_the_constructs_have_one_message() {
    for (program, code) in [
        ("p(1). q(X) : p(X). p(2) :- q(1).", "unsupported"),
        ("p | q. p : q.", "unsupported"),
        ("p(X) :- 1 < X < 4.", "unbound-variable"),
        ("p(X) :- X = 1 = 1.", "unbound-variable"),
        ("p(4). q(X) :- p(X * X).", "unbound-variable"),
        ("p(4). q :- not p(X + 1).", "unbound-variable"),
        ("p(1). q :- p(X) : not p(X).", "unbound-variable"),
        ("p(1). q :- #count { X : p(X) : p(X) } > 0.", "syntax"),
        ("p(1). q(N) :- N = #count { X : p(X) } - 1.", "syntax"),
        ("p(1). q :- count { X : p(X) } > 1.", "syntax"),
        ("p(1). q :- 1 { X : p(X) }.", "syntax"),
        ("#sum { 1 } 2.", "bad-head"),
        ("p(1). record q(X) : p(X).", "bad-head"),
        ("p(0x8000000000000000).", "syntax"),
        ("p(-a).", "order-against-name"),
        ("{ p }. #heuristic p. [1, true]", "ignored"),
        ("{ p }. #project p/0.", "ignored"),
        ("#defined q/1. p :- not q(1), not q.", "undefined-relation"),
    ] {
        assert_codes(program, &[code]);
    }
}

#[test]
fn a_reserved_word_is_called_so() {
    for program in ["some(X) :- p(X).", "p(always(1)).", "now(1).", "null(1).", "or(1).", "some :- a."] {
        let text = rendered(program);
        assert!(text.contains("error[syntax]") && text.contains("reserved"), "{text}");
    }
}

#[test]
fn a_pool_before_the_condition_of_a_head_copies_the_rule() {
    assert_codes("p(1, 2; 3, 4). t(A; B) : p(A, B).", &["pool-before-condition"]);
    assert_codes("p(1, 2; 3, 4). t(A, 1..2) : p(A, _).", &["pool-before-condition"]);
    assert_codes("p(1, 2; 3, 4). t(A) : p(A, (2; 4)).", &[]);
    assert_codes("p(1, 2; 3, 4). { t(A; B) : p(A, B) }.", &[]);
}
