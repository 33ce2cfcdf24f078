//! Shapes of rule that must not try all pairs of rows, or visit all ticks. Each input is too large for that, so a
//! failure here is the time limit.

use insta::assert_snapshot;
use tidelog::{Limits, Program, Reasoner};

use crate::common::Folder;

fn run(program: &str, flags: &str) -> String {
    Folder::with(&[("p.lars", program)]).run(&format!("run p.lars --sorted --timeout 100 {flags}")).to_string()
}

#[test]
fn inequalities_under_not_and_aggregates_do_not_try_all_pairs() {
    let program = "n(X * 3) :- X = 1..20000.
        greatest(X) :- n(X), not (n(Y), Y > X).
        podium(X) :- n(X), #count { Y : n(Y), Y > X } < 2.
        steps(N) :- N = #count { A : n(A), n(B), A < B, not (n(C), A < C, C < B), B - A = 3 }.
        below(X, S) :- n(X), S = #sum { Y : n(Y), Y < X }, X = 12.
        #show greatest/1. #show podium/1. #show steps/1. #show below/2.";
    assert_snapshot!(run(program, ""), @"
    below(12,18).
    greatest(60000).
    podium(59997).
    podium(60000).
    steps(19999).
    ");
}

#[test]
fn a_moving_threshold_visits_only_the_rows_that_it_passes() {
    let program = "#timeline 0..20000. size(X) :- X = 1..20000. limit(60000 - now).
        over(X) :- size(X), limit(L), X * 2 > L - 3. #show over/1.";
    // 40000 > 59997 - now from tick 19998, and 39998 > 59997 - now from tick 20000.
    assert_snapshot!(run(program, ""), @"
    @19998 +over(20000).
    @20000 +over(19999).
    ");
}

#[test]
fn an_overflow_beside_a_threshold_is_an_error_only_once_the_threshold_is_there() {
    let program = "stream limit(l). size(1; 9000000000000000000). #timeline 1..9. @5 limit(0).
        over(X) :- size(X), [past] some limit(L), X * 2 > L. #show over/1.";
    assert!(run(program, "").contains("64 bits at tick 5, while evaluating `over`"));
}

#[test]
fn tests_of_now_jump_over_the_ticks_at_which_they_cannot_change() {
    let program = r#"#clock 1ms "Europe/Berlin". stream lease(id, until: time).
        valid(K) :- [range 9d] some lease(K, Until), now < Until.
        insert seen(K, now) :- lease(K, _).
        stale(K) :- seen(K, T), now - T > 2d.
        night(K) :- valid(K), #hour(now) < 3.
        @2031-03-29T12:00 lease(a, 2031-03-31T01:00). #show valid/1. #show stale/1. #show night/1."#;
    // Summer time starts on the 30th at two, which ends that night an hour early.
    assert_snapshot!(run(program, "--until 2031-04-05T00:00"), @"
    @2031-03-29T12:00:00+01:00 +valid(a).
    @2031-03-30T00:00:00+01:00 +night(a).
    @2031-03-30T03:00:00+02:00 -night(a).
    @2031-03-31T00:00:00+02:00 +night(a).
    @2031-03-31T01:00:00+02:00 -night(a).
    @2031-03-31T01:00:00+02:00 -valid(a).
    @2031-03-31T13:00:00.001+02:00 +stale(a).
    ");
}

#[test]
fn the_maximum_of_the_past_keeps_one_value() {
    let program = Program::compile("stream e(x). top(M) :- M = #max { X : [past] some e(X) }.").unwrap();
    let mut reasoner = Reasoner::with_limits(&program, Limits::default().max_memory(1 << 20));
    for tick in 0..50_000 {
        reasoner.push(tick, "e", &[(tick * 7919 % 50_000).into()]).unwrap();
        if tick % 100 == 99 {
            reasoner.advance(tick).unwrap();
        }
    }
    assert_eq!(reasoner.facts().unwrap()[0].to_string(), "top(49999)");
}

#[test]
fn a_column_that_only_decides_a_lifetime_is_read() {
    let program =
        "stream auction(id: int, expires: int). ends(A) :- [range 9] some auction(A, Expires), Expires = now.";
    let folder = Folder::with(&[("p.lars", program), ("a.csv", "time,id,expires\n1,7,4\n")]);
    assert_snapshot!(folder.run("run p.lars --input auction=a.csv --until 9"), @"
    @4 +ends(7).
    @5 -ends(7).
    ");
}
