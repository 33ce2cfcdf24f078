//! `tidelog test`.

use insta::assert_snapshot;

use crate::common::Folder;

fn with_tests(tests: &str) -> String {
    format!("stream knock(door).\nwaiting(D) :- [range 1] some knock(D).\n{tests}")
}

fn test(program: &str) -> String {
    Folder::with(&[("p.lars", program)]).run("test p.lars").to_string()
}

#[test]
fn a_failure_names_the_test_and_says_why() {
    let program = with_tests(
        r#"test "waits" { @1 knock(a). expect @2 waiting(a). }
test "waits long" {
    @1 knock(a).
    expect @3 waiting(a).
    expect @2 not waiting(_).
}"#,
    );
    assert_snapshot!(test(&program), @"
    ok     p.lars:3: waits
    FAILED p.lars:4: waits long
      p.lars:6: expect @3 waiting(a).
        @3 waiting(a) does not hold
        └─ p.lars:2: waiting(D) :- [range 1] some knock(D).
           └─ ✗ [range 1] some knock(a)  (at no tick from 2 to 3)
              └─ ✗ @3 knock(a)  (the nearest is @1 knock(a), p.lars:5)
      p.lars:7: expect @2 not waiting(_).
        not waiting(_) does not hold
        └─ ✓ @2 waiting(a)
           │ by p.lars:2: waiting(D) :- [range 1] some knock(D).
           └─ ✓ [range 1] some knock(a)
              └─ ✓ @1 knock(a)  (p.lars:5)
    1 passed, 1 failed
    --- exit 3
    ");
}

#[test]
fn a_test_sees_neither_the_stream_in_the_program_nor_another_test() {
    let program = with_tests(
        r#"@1 knock(z).
test "one" { @1 knock(a). expect @1 (waiting(a), not waiting(z)). }
test "two" { @1 knock(b). expect @1 not waiting(a). expect @0 not waiting(b). }"#,
    );
    assert_snapshot!(test(&program), @"
    ok     p.lars:4: one
    ok     p.lars:5: two
    2 passed, 0 failed
    ");
}

#[test]
fn nothing_can_be_expected_without_an_answer_or_off_the_timeline() {
    let program = with_tests(
        r#"#timeline 0..5. :- waiting(x).
test "clash" { @1 knock(x). expect @1 not waiting(a). }
test "late" { expect @6 not waiting(a). }
test "late fact" { @6 knock(a). }"#,
    );
    assert_snapshot!(test(&program), @"
    FAILED p.lars:4: clash
      p.lars:4: expect @1 not waiting(a).
        there is no answer at 1
        └─ p.lars:3: :- waiting(x).
             with waiting(x).
    FAILED p.lars:5: late
      p.lars:5: expect @6 not waiting(a).
        6 is not on the timeline, which ends at 5
    FAILED p.lars:6: late fact
      p.lars:6: @6 knock(a).
        6 is not on the timeline, which ends at 5
    0 passed, 3 failed
    --- exit 3
    ");
}

#[test]
fn formulas_see_an_output_from_the_next_tick() {
    let program = r#"stream knock. output came :- knock. test "t" { @1 knock. expect @1 came. expect @2 came. }"#;
    assert_snapshot!(test(program), @"
    FAILED p.lars:1: t
      p.lars:1: expect @1 came.
        @1 came is output at this tick, and formulas see it from the next one on
    0 passed, 1 failed
    --- exit 3
    ");
}

#[test]
fn a_folder_is_searched_and_a_broken_file_does_not_stop_the_rest() {
    let good = with_tests(r#"test "quiet" { expect @0 not waiting(_). } test "other" { expect @0 waiting(a). }"#);
    let overflows = r#"stream n(v). big(X * X) :- n(X). test "quiet too" { @0 n(4000000000). expect @0 big(_). }"#;
    let folder = Folder::with(&[("rules/a.lars", overflows), ("rules/more/b.lars", &good), ("rules/notes.txt", "(")]);
    assert_snapshot!(folder.run("test rules --filter quiet"), @r#"
    ok     rules/more/b.lars:3: quiet
    1 passed, 0 failed, 1 file with errors
    --- stderr
    error: in the test "quiet too": integer overflow: the result does not fit in 64 bits at tick 0, while evaluating `big`
      in the rule at rules/a.lars:1: big(X * X) :- n(X).
    --- exit 1
    "#);
}
