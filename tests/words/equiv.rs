use insta::assert_snapshot;

use crate::common::Folder;

fn equiv(first: &str, second: &str, flags: &str) -> String {
    Folder::with(&[("a.lars", first), ("b.lars", second)]).run(&format!("equiv a.lars b.lars {flags}")).to_string()
}

#[test]
fn a_window_equals_a_countdown() {
    let countdown = "stream beat. #show alive.
        delete left(N) :- left(N), not (beat, N = 30).
        insert left(30) :- beat.
        insert left(N - 1) :- left(N), N > 1, not beat.
        alive :- beat or left(_).";
    assert!(equiv("stream beat. alive :- [range 30] some beat.", countdown, "").starts_with("equivalent\n"));
    assert_snapshot!(equiv("stream beat. alive :- [range 29] some beat.", countdown, ""), @"
    different
    @0 beat.
    @30.
    % at tick 30, only b.lars shows alive
    --- exit 3
    ");
}

#[test]
fn the_stream_replays_under_run() {
    let folder = Folder::with(&[
        ("a.lars", "#clock 1s. stream ask(id: text, n: int). late(X) :- ask(X, 1), not [ahead 2] some ask(X, 2)."),
        ("b.lars", "#clock 1s. stream ask(id: text, n: int). late(X) :- ask(X, 1), not [ahead 1] some ask(X, 2)."),
    ]);
    let found = folder.pipe(&["equiv", "a.lars", "b.lars", "--domain", r#""A b",1,2"#], "");
    assert_snapshot!(found, @r#"
    different
    @0 ask("A b",1).
    @2 ask("A b",2).
    % at tick 0, only b.lars shows late("A b")
    --- exit 3
    "#);
    folder.write("found.facts", found.stdout.strip_prefix("different\n").unwrap());
    assert_eq!(folder.run("run a.lars found.facts --emit all").to_string(), "");
    assert_eq!(folder.run("run b.lars found.facts --emit all").to_string(), "@1970-01-01T00:00:00Z late(\"A b\").\n");
}

#[test]
fn a_difference_on_one_tick_is_found_in_a_large_domain() {
    let (first, second) = ("stream e(a, b). out(X) :- e(X, Y), e(Y, X).", "stream e(a, b). out(X) :- e(X, X).");
    assert_snapshot!(equiv(first, second, "--domain 1,2,3,4,5,6,7,8,9"), @"
    different
    @0 e(1,2).
    @0 e(2,1).
    % at tick 0, only a.lars shows out(1)
    % at tick 0, only a.lars shows out(2)
    --- exit 3
    ");
}

#[test]
fn a_limit_is_no_proof() {
    let counter = "stream p. #show q. n(0). delete n(N) :- n(N), p. insert n(N + 1) :- n(N), p. q :- p, not n(80).";
    assert_snapshot!(equiv(counter, "stream p. q :- p.", "--max-states 50"), @"
    unknown
    --- stderr
    undecided: the limit of 50 states was reached (--max-states)
    --- exit 4
    ");
    assert!(equiv(counter, "stream p. q :- p.", "").ends_with("@80 p.\n% at tick 80, only b.lars shows q\n--- exit 3"));
}

#[test]
fn what_cannot_be_compared_is_named() {
    let pairs = [
        ("stream p. q :- p.", "stream p(id). q :- p(_)."),
        ("stream p(id). q :- p(_).", "stream p(id). q :- p(a)."),
        ("stream p. q :- p.", "#timeline 0..5. stream p. q :- p."),
        ("stream p. q :- p.", "stream p. q :- [rows 1] some p."),
    ];
    assert_snapshot!(pairs.map(|(first, second)| equiv(first, second, "")).join("\n"), @"
    --- stderr
    error: the streams differ: `b.lars` has `p/1` and `a.lars` has not
    --- exit 1
    --- stderr
    error: the stream `p` has columns, so give the values to try, as in `--domain a,b`
    --- exit 1
    --- stderr
    error: `b.lars` has a `#timeline`, but programs are compared on streams of every length
    --- exit 1
    unknown
    --- stderr
    undecided: the `rows` window at b.lars:1 depends on the order of the facts within a tick
    --- exit 4
    ");
}

#[test]
fn an_input_without_facts_ranges_over_the_domain() {
    let program = |body: &str| format!("stream alert(host). input muted(host). page(H) :- {body}.");
    let muting = program("[range 1] some alert(H), not muted(H)");
    assert_snapshot!(equiv(&muting, &program("(alert(H), not muted(H)) or @(now - 1) alert(H)"), "--domain a"), @"
    different
    muted(a).
    @0 alert(a).
    @1.
    % at tick 1, only b.lars shows page(a)
    --- exit 3
    ");
    assert_snapshot!(equiv(&muting, &program("[range 1] some (alert(H), not muted(H))"), "--domain a,b"), @"
    equivalent
    Relations compared: page/1.
    Domain: a, b.
    Inputs with any facts over the domain: muted/1.
    Streams start at tick 0, and have any length.
    ");
    assert_snapshot!(equiv("input e(x). out(X) :- e(X).", "input e(x). out(X) :- e(X), X != b.", "--domain a,b"), @"
    different
    e(b).
    @0.
    % at tick 0, only a.lars shows out(b)
    --- exit 3
    ");
}

#[test]
fn only_constants_that_meet_the_domain_get_a_warning() {
    let program = "stream t(v: int). #show hot. n(0). delete n(N) :- n(N), N < 4. insert n(N + 1) :- n(N), N < 4.
        seen(V + 1) :- t(V). hot :- seen(V), V > 30, n(4). hot :- t(1). hot :- t(7).";
    assert_snapshot!(equiv(program, program, "--domain 1,50"), @"
    equivalent
    Relations compared: hot/0.
    Domain: 1, 50.
    Streams start at tick 0, and have any length.
    --- stderr
    warning: a.lars:2: the rule compares with `30`, which is not in the domain
    warning: a.lars:2: the rule compares with `7`, which is not in the domain
    ");
}

#[test]
fn different_clocks_are_an_error() {
    let clocks = ["#clock 1min.", ""]
        .map(|clock| equiv("#clock 1s. stream p. q :- p.", &format!("{clock} stream p. q :- p."), ""));
    assert_snapshot!(clocks.join("\n"), @"
    --- stderr
    error: the clocks differ: the ticks of `a.lars` and `b.lars` are not equally long
    --- exit 1
    --- stderr
    error: the clocks differ: `a.lars` has a `#clock` and `b.lars` has none
    --- exit 1
    ");
}
