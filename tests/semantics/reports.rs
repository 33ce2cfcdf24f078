//! Report windows, statistics, functions on logs, extremes and tables, each with a result worked out from its definition.

use insta::assert_snapshot;

use crate::common::Folder;

fn run(flags: &str, program: &str, stream: &str) -> String {
    let folder = Folder::with(&[("p.lars", program), ("in.facts", stream)]);
    folder.run(&format!("run p.lars in.facts --sorted --timeout 60 {flags}")).to_string()
}

fn once(program: &str) -> String {
    run("", program, "")
}

#[test]
fn each_block_is_reported_even_if_its_result_repeats() {
    let program = "stream p(x). each(N) :- [each 3] (N = #count { X : some p(X) }).
        held(N) :- [tumble 3] (N = #count { X : some p(X) }).";
    assert_snapshot!(run("--emit new", program, "@0 p(a). @4 p(b). @8."), @"
    @2 each(1).
    @2 held(1).
    @5 each(1).
    @8 each(0).
    @8 held(0).
    ");
}

#[test]
fn hopping_windows_overlap() {
    let program = "stream p(x). total(S) :- [each 4 step 2] (S = #sum { X, T : @T p(X) }).";
    assert_snapshot!(run("--emit new", program, "@0 p(1). @2 p(10). @3 p(100). @5 p(1000). @7."), @"
    @1 total(1).
    @3 total(111).
    @5 total(1110).
    @7 total(1000).
    ");
}

#[test]
fn a_day_is_reported_at_its_last_tick_also_when_it_is_short() {
    let program = r#"#clock 1h "Europe/Berlin". #timeline 2031-03-29T00:00..2031-03-31T05:00.
        hours(N) :- [each day] (N = #count { T : @T #true })."#;
    assert_snapshot!(run("--emit new", program, ""), @"
    @2031-03-29T23:00:00+01:00 hours(24).
    @2031-03-30T23:00:00+02:00 hours(23).
    ");
}

#[test]
fn a_quantile_takes_its_share_as_the_decimal_that_is_written() {
    // In floats, 0.07 · 100 is a little more than 7.
    let program = "n(1..100). #show q/2.
        q(0, X) :- X = #quantile(0) { N : n(N) }.
        q(7, X) :- X = #quantile(0.07) { N : n(N) }.
        q(100, X) :- X = #quantile(1) { N : n(N) }.
        q(none, X) :- X = #quantile(0.5) { N : n(N), N < 0 }.";
    assert_snapshot!(once(program), @"
    q(0,1).
    q(7,7).
    q(100,100).
    ");
}

#[test]
fn a_median_and_a_deviation_skip_what_is_no_number() {
    let program = "n(1; 3; 5; null; text). #show s/2.
        s(median, X) :- X = #median { N : n(N) }.
        s(of_two, X) :- X = #median { N : n(N), N < 4 }.
        s(stddev, X) :- X = #stddev { N : n(N) }.
        s(of_one, X) :- X = #stddev { N : n(N), N < 2 }.";
    assert_snapshot!(once(program), @"
    s(median,3.0).
    s(of_two,2.0).
    s(stddev,2.0).
    ");
}

#[test]
fn a_deviation_does_not_drift_when_a_large_term_leaves() {
    let program = "stream p(x). s(S) :- S = #stddev { X, T : [last 3] @T p(X) }, now = 4.";
    assert_snapshot!(run("--emit new", program, "@1 p(1e150). @2 p(0.5). @3 p(1.0). @4 p(1.5)."), @"@4 s(0.5).");
}

#[test]
fn a_ranking_breaks_ties_by_the_rest_of_the_tuple() {
    let program = "score(ann, 3; bo, 7; cy, 3; di, null). #show best/1. #show worst/2.
        best(T) :- T = #top(2) { S, P : score(P, S) }.
        worst(P, S) :- (S, P) = #bottom(1) { X, Q : score(Q, X) }.";
    assert_snapshot!(once(program), @"
    best((3,cy)).
    best((7,bo)).
    worst(ann,3).
    ");
}

#[test]
fn text_is_split_into_parts_and_json_into_items() {
    let program = r#"split(X) :- X = #split("a,,b", ","). split(X) :- X = #split("c", "").
        part(N, #part("a/b", "/", N)) :- N = 0..3.
        item(X) :- X = #items("[1, 2.5, \"x\", null, [3]]"). item(X) :- X = #items("{}").
        at(P, #json("{\"a\":[{\"b\":7}],\"0\":true}", P)) :- P = ("a.0.b"; "a[0].b"; "0"; "a.1")."#;
    assert_snapshot!(once(program), @r#"
    at("0",true).
    at("a.0.b",7).
    at("a[0].b",7).
    item(null).
    item(1).
    item(2.5).
    item("[3]").
    item(x).
    part(1,a).
    part(2,b).
    split("").
    split(a).
    split(b).
    "#);
}

#[test]
fn rounding_goes_by_the_printed_digits_and_coalesce_by_the_first_value() {
    let program = "r(1, #round(2.675, 2)). r(2, #round(-0.5, 0)). r(3, #round(7, 1)).
        r(4, #coalesce(null, 1 / 0, 5, 6)). r(5, #coalesce(null, 1 / 0)).
        r(6, #round(#atan2(1, -1), 3)). r(7, #asin(2)). r(8, #acos(1)). r(9, #tan(0)).";
    assert_snapshot!(once(program), @"
    r(1,2.68).
    r(2,-1.0).
    r(3,7.0).
    r(4,5).
    r(5,null).
    r(6,2.356).
    r(8,0.0).
    r(9,0.0).
    ");
}

#[test]
fn an_address_is_in_each_block_that_shares_its_prefix() {
    let program = r#"table block(network). stream hit(ip). in(Ip, N) :- hit(Ip), block(N), #in_network(Ip, N)."#;
    let stream = r#"block("10.0.0.0/8"). block("10.1.2.3"). block("2001:db8::/32"). block("0.0.0.0/0"). block(junk).
        @1 hit("10.1.2.3"). @1 hit("11.0.0.0"). @1 hit("2001:DB8::1"). @1 hit("2001:db9::1"). @1 hit(junk). @1 hit(7).
        @2 -block("0.0.0.0/0"). @2 hit("10.255.255.255")."#;
    assert_snapshot!(run("--emit new", program, stream), @r#"
    @1 in("10.1.2.3","0.0.0.0/0").
    @1 in("10.1.2.3","10.0.0.0/8").
    @1 in("10.1.2.3","10.1.2.3").
    @1 in("11.0.0.0","0.0.0.0/0").
    @1 in("2001:DB8::1","2001:db8::/32").
    @2 in("10.255.255.255","10.0.0.0/8").
    "#);
}

#[test]
fn a_shortest_way_grows_when_its_road_leaves_the_window() {
    let program = "stream road(a, b, w). #least d/2. d(s, 0). d(B, D + W) :- d(A, D), [last 3] some road(A, B, W).";
    assert_snapshot!(run("", program, "@1 road(s, t, 1). @2 road(s, t, 5). @2 road(t, s, 0). @6."), @"
    @1 +d(s,0).
    @1 +d(t,1).
    @4 -d(t,1).
    @4 +d(t,5).
    @5 -d(t,5).
    ");
}

#[test]
fn a_cycle_that_improves_for_ever_is_an_error() {
    let program = "stream road(a, b, w). #least d/2. d(s, 0). d(B, D + W) :- d(A, D), [past] some road(A, B, W).";
    let printed = run("", program, "@1 road(s, t, 1). @7 road(t, s, -2).");
    assert!(printed.starts_with("@1 +d(s,0).\n@1 +d(t,1).\n--- stderr\nerror: "), "{printed}");
    assert!(printed.contains("`d`") && printed.contains("tick 7") && printed.ends_with("exit 1"), "{printed}");
}

#[test]
fn the_last_change_to_a_fact_in_a_tick_counts() {
    let stream =
        "t(a). @1 +t(b). @1 -t(b). @1 -t(a). @1 +t(a). @2 t(c). @2 -t(c). @2 t(c). @3 -t(a). @3 -t(z). @4 +t(c).";
    assert_snapshot!(run("", "table t(x). #show t/1.", stream), @"
    @1 +t(a).
    @2 +t(c).
    @3 -t(a).
    ");
}

#[test]
fn the_output_of_one_run_is_a_table_for_the_next() {
    let first = run("", "stream p(x). on(X) :- [last 4] some p(X).", "@1 p(a). @3 p(b). @9.");
    assert_snapshot!(run("", "table on(x). steady(X) :- [last 3] always on(X), @(now - 2) on(X).", &first), @"
    @3 +steady(a).
    @5 -steady(a).
    @5 +steady(b).
    @7 -steady(b).
    ");
}
