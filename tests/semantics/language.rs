//! Corners of the language, each with a result that was worked out by hand.

use insta::assert_snapshot;

use crate::common::Folder;

fn tidelog(command: &str, program: &str, stream: &str) -> String {
    let (command, flags) = command.split_once(' ').unwrap_or((command, ""));
    Folder::with(&[("p.lars", program), ("in.facts", stream)])
        .run(&format!("{command} p.lars in.facts {flags}"))
        .to_string()
}

fn changes(program: &str, stream: &str) -> String {
    tidelog("run --sorted --timeout 20", program, stream)
}

#[test]
fn a_comparison_with_another_atom_rules_out_an_overflow() {
    let program = "n(3; 4000000000). limit(10). small(Y) :- Y = X * X, n(X), limit(L), X < L. #show small/1.";
    assert_snapshot!(changes(program, ""), @"small(9).");
}

#[test]
fn an_overflow_names_the_rule_and_the_tick() {
    assert_snapshot!(changes("stream p(x).\nsquare(X * X) :- p(X).", "@1 p(3). @7 p(4000000000)."), @r"
    @1 +square(9).
    @2 -square(9).
    --- stderr
    error: integer overflow: the result does not fit in 64 bits at tick 7, while evaluating `square`
      in the rule at p.lars:2: square(X * X) :- p(X).
    --- exit 1
    ");
}

#[test]
fn a_bound_that_overflows_is_an_error_however_many_rows_it_is_compared_with() {
    for rows in ["b(null).", "b(null; t; u)."] {
        let program = format!("stream a(x). {rows} q(X, Y) :- a(X), b(Y), Y < X * 2.");
        let printed = changes(&program, "@0 a(1). @1 a(4611686018427387905).");
        assert!(printed.contains("does not fit in 64 bits at tick 1"), "{printed}");
    }
}

#[test]
fn a_rows_window_that_is_not_yet_full_starts_with_the_timeline() {
    let program = "#timeline 0.. . stream p(x). k(7). #show a.
        record a(X) :- [range 4] some [range 0] some [rows 2] @_T [rows 2 of p] always k(X).";
    assert_snapshot!(changes(program, "@1 p(1). @3 p(2)."), @"@0 +a(7).");
}

#[test]
fn a_tick_in_a_rows_window_is_not_counted_from_its_edge_if_a_near_tick_bounds_it() {
    let program = "#timeline 0.. . stream p(x). #show a. #allow same-value-throughout. record a(0) :- p(3).
        record a(X) :- p(X), [range 1] always [range 0] @_T [rows 2 of p] always [range 0] always a(X).";
    assert_snapshot!(changes(program, "@1700000000 p(3). @1700000002."), @r"
    @1700000000 +a(0).
    @1700000001 -a(0).
    ");
}

#[test]
fn sums_of_many_bindings_are_exact_whatever_their_terms() {
    let program = "stream p(x, y). sum(X + Y - 1) :- p(X, Y).";
    let facts = "@1 p(1, 2). @1 p(3, 4). @2 p(1, 2). @2 p(4611686018427387904, 4611686018427387903). @2 p(3, 4).
                 @3 p(1, 2). @3 p(3, 0.5). @3 p(a, 4).";
    assert_snapshot!(changes(program, facts), @r"
    @1 +sum(2).
    @1 +sum(6).
    @2 +sum(9223372036854775806).
    @3 +sum(2.5).
    @3 -sum(6).
    @3 -sum(9223372036854775806).
    ");
}

#[test]
fn a_bound_that_overflows_is_an_error_also_if_it_is_compared_only_with_nulls() {
    for test in ["c(_, Y), Y > X * 2", "#count { Y : c(_, Y), Y > X * 2 } = 0"] {
        let program = format!("stream p(x). input c(k, v). c(1, null). c(2, null). q(X) :- p(X), {test}.");
        let printed = changes(&program, "@1 p(1). @2 p(4611686018427387904).");
        assert!(printed.contains("overflow") && printed.contains("at tick 2"), "{printed}");
    }
}

#[test]
fn rows_that_never_hold_together_cannot_overflow_together() {
    let program = "stream p(x). stream q(x). product(X * Y) :- p(X), q(Y).";
    assert_snapshot!(changes(program, "@1 p(4000000000). @1 q(1). @2 p(2). @2 q(4000000000)."), @r"
    @1 +product(4000000000).
    @2 -product(4000000000).
    @2 +product(8000000000).
    ");
}

#[test]
fn a_float_sum_does_not_drift_when_a_large_term_leaves() {
    let program = "stream p(x). total(S) :- S = #sum { X, T : [range 1] @T p(X) }.";
    assert_snapshot!(changes(program, "@1 p(1e300). @1 p(1e17). @2 p(0.1). @3 p(0.2). @5."), @r"
    @1 +total(1e300).
    @3 +total(0.30000000000000004).
    @3 -total(1e300).
    @4 +total(0.2).
    @4 -total(0.30000000000000004).
    @5 +total(0).
    @5 -total(0.2).
    ");
}

#[test]
fn numbers_that_do_not_fit_in_a_word_join_and_compare_like_others() {
    let program = "a(9000000000000000000; 1e-300; 1e300; 5). b(9000000000000000000; 1e-300; 5.0).
                   both(X) :- a(X), b(X). large(X) :- a(X), X > 8000000000000000000. #show both/1. #show large/1.";
    assert_snapshot!(changes(program, ""), @r"
    both(1e-300).
    both(9000000000000000000).
    large(9000000000000000000).
    large(1e300).
    ");
}

#[test]
fn an_ordered_index_finds_ints_floats_and_text() {
    let program = "n(1..100; 50.5; apple; pear). probe(50; banana).
                   near(X, Y) :- probe(X), n(Y), Y >= X, Y < X + 2. before(X, Y) :- probe(X), n(Y), Y < X, not Y < 49.
                   #show near/2. #show before/2.";
    assert_snapshot!(changes(program, ""), @r"
    before(50,49).
    before(banana,apple).
    near(50,50).
    near(50,50.5).
    near(50,51).
    ");
}

#[test]
fn a_cycle_does_not_keep_itself_alive() {
    let program =
        "stream link(a, b). reach(Y) :- [range 1] some link(home, Y). reach(Z) :- reach(Y), [range 9] some link(Y, Z).";
    assert_snapshot!(changes(program, "@1 link(home, a). @1 link(a, b). @1 link(b, a). @4."), @r"
    @1 +reach(a).
    @1 +reach(b).
    @3 -reach(a).
    @3 -reach(b).
    ");
}

#[test]
fn a_negation_that_needs_values_from_a_recursion_stops_it_in_time() {
    let program = "stop(3). n(0). n(X + 1) :- n(X), not (stop(S), S <= X). #show n/1.";
    assert_snapshot!(changes(program, ""), @r"
    n(0).
    n(1).
    n(2).
    n(3).
    ");
}

#[test]
fn a_repeated_fact_counts_once_in_a_rows_window_inside_another() {
    let program = "stream calm. stream ask(x). out(X) :- [rows 1 of ask] [rows 3] some ask(X).";
    assert_snapshot!(changes(program, "@1 ask(a). @2 calm. @2 calm. @3 calm. @4 calm."), @r"
    @1 +out(a).
    @4 -out(a).
    ");
}

#[test]
fn rules_are_found_by_their_constants() {
    let rules: String =
        (0..8).map(|key| format!("hit({key}, V) :- p({key}, V). next({key}) :- hit({key}, on).\n")).collect();
    assert_snapshot!(changes(&format!("stream p(key, value). {rules} #show next/1."), "@1 p(3, on). @1 p(4, off). @1 p(9, on). @2 p(4, on). @3."), @r"
    @1 +next(3).
    @2 -next(3).
    @2 +next(4).
    @3 -next(4).
    ");
}

#[test]
fn state_that_does_not_change_costs_nothing_per_tick() {
    let program = "stream on. stream off. stream ping. insert lit :- on. delete lit :- off.
                   long :- [range 1000000000000] always lit.
                   unheard :- [range 1000000000000] some (lit, not [all] [range 500000000000] some ping).
                   #show long. #show unheard.";
    assert_snapshot!(changes(program, "@0 on. @0 ping. @9000000000000 off. @1000000000000000."), @r"
    @500000000001 +unheard.
    @1000000000001 +long.
    @9000000000001 -long.
    @10000000000001 -unheard.
    ");
}

#[test]
fn three_wide_windows_that_cut_each_other_cost_nothing_per_tick() {
    // An inner window starts no earlier than the one around it, so the tick of the fact must be in all three.
    let program =
        "stream p. q :- [range 3000000000000] some [range 2000000000000] always [range 5000000000000] some p.";
    assert_snapshot!(changes(program, "@0. @10000000000000 p. @1000000000000000."), @r"
    @12000000000000 +q.
    @13000000000001 -q.
    ");
}

#[test]
fn a_run_keeps_the_choices_that_still_fit() {
    let program = "stream busy(room). room(1..3). guest(ann; bo).
                   1 { in(G, R) : room(R) } 1 :- guest(G). :- in(ann, R), in(bo, R). :- in(_, R), busy(R). #show in/2.";
    // Tick 1 leaves the rooms 1 and 2, and tick 3 takes room 1 away: only its guest has to move.
    let output = changes(program, "@1 busy(3). @3 busy(1). @6.");
    let later: Vec<&str> = output.lines().filter(|line| !line.starts_with("@1 ")).collect();
    let guest = if output.contains("@1 +in(ann,1).") { "ann" } else { "bo" };
    assert_eq!(later, [format!("@3 -in({guest},1)."), format!("@3 +in({guest},3).")]);
}

#[test]
fn the_solver_is_renewed_without_losing_its_choices() {
    let program = "stream job(id). 1 { side(left); side(right) } 1. 1 { on(J, 1..2) } 1 :- [range 2] some job(J).
                   :- on(J, M), on(J + 1, M). #show side/1.";
    let stream: String = (0..1500).map(|tick| format!("@{tick} job({tick}).\n")).collect();
    assert_eq!(changes(program, &stream).lines().count(), 1);
}

#[test]
fn sums_and_averages_of_floats_are_decided_by_the_solver() {
    let program = "{ take(0.5; 1.5; 4) }. :- not #avg { X : take(X) } = 1.0. :- #sum { X : take(X) } != 2.0.";
    assert_snapshot!(tidelog("eval --models 0", program, ""), @r"
    % answer 1
    take(0.5).
    take(1.5).
    ");
}

#[test]
fn an_endless_recursion_meets_the_memory_limit() {
    let output = tidelog("run --max-memory 8M", "n(0). n(X + 1) :- n(X).", "");
    assert_snapshot!(output, @r"
    --- stderr
    error: the memory limit of 8192 KiB was reached (--max-memory) at tick 0, while `n` was growing
      in the rule at p.lars:1: n(X + 1) :- n(X).
    --- exit 1
    ");
}

#[test]
fn the_ir_shows_a_window_as_a_lifetime() {
    let folder = Folder::with(&[(
        "p.lars",
        "stream p(x, v). input known(x). quiet(X) :- known(X), not [range 30] some p(X, _).",
    )]);
    assert_snapshot!(folder.run("check --emit ir p.lars"), @r"
    p.0/4 = arrivals, with tick and position.
    known.1/1 = given facts.
    quiet.2(V0) :- known.1(V0), not quiet.3(V0).
    quiet.3(V0) :- p.0(V0, V1, V2, V3), kept through V2+30.
    show quiet.2.
    ");
}

#[test]
fn a_named_count_is_tested_where_it_is_made_and_a_computed_key_is_stored() {
    let program = "input a(x, y). input b(x).
        many(X) :- N = #count { Y : a(X, Y) }, 2 < N.
        same(X) :- a(X, Y), b(Z), #lower(Z) = Y.";
    let ir = Folder::with(&[("p.lars", program)]).run("check --emit ir p.lars").stdout;
    assert!(ir.contains("by its first 1, > 2.") && ir.contains("(V0, V1) :- b.1(V0), V1 = #lower(V0)."), "{ir}");
}

#[test]
fn a_tick_variable_under_always_is_bound_by_its_own_window() {
    // The window runs from the tick of the fact, and one tick must be at most 2 before each of its ticks.
    let program = "stream p. k(a). out(T) :- [rows 1 of p] always [range 2] @T k(a).";
    assert_snapshot!(changes(program, "@5 p. @9."), @r"
    @5 +out(5).
    @8 -out(5).
    ");
}

#[test]
fn large_counts_sums_and_averages_of_choices_are_solved() {
    let facts = |program: &str| -> Vec<i64> {
        let answer = tidelog("eval --timeout 100", &format!("{program} #show p/1."), "");
        assert!(answer.starts_with("% answer 1"), "{answer}");
        answer.lines().skip(1).map(|line| line.trim_matches(['p', '(', ')', '.']).parse().unwrap()).collect()
    };
    assert_eq!(facts("{ p(1..600) } = 300.").len(), 300);
    let averaged = "{ p(1..30) }. :- #avg { X : p(X) } < 23. :- #count { X : p(X) } < 15.";
    assert_eq!(facts(averaged), (16..=30).collect::<Vec<_>>());
    let weighed = "{ p(1..60) }. :- not 3000000000 <= #sum { X ** 5 : p(X) } <= 3010000000.";
    assert!((3_000_000_000..=3_010_000_000).contains(&facts(weighed).iter().map(|x| x.pow(5)).sum::<i64>()));
}

#[test]
fn a_sum_of_floats_that_is_too_large_has_no_result() {
    let program = "p(1e308; 1.5e308). s(S) :- S = #sum { X : p(X) }. none(S) :- S = #sum { X : p(X), X < 0 }.";
    assert_snapshot!(changes(&format!("{program} #show s/1. #show none/1."), ""), @"none(0).");
}

#[test]
fn an_interval_is_copied_unless_it_equals_a_variable_and_matches_whole_floats() {
    let program = "stream s(v: float).
        copied :- s(2), not 2 = 1..3.
        outside(X) :- s(X), not X = 1..2.
        inside :- s(1..2).";
    assert_snapshot!(changes(program, "@1 s(2). @2 s(1.5)."), @"
    @1 +copied.
    @1 +inside.
    @2 -copied.
    @2 -inside.
    @2 +outside(1.5).
    ");
}

#[test]
fn a_tick_that_nothing_uses_lets_the_clock_rest() {
    assert_snapshot!(changes("stream a. q :- [range 5] @_T not a.", "@0 a. @1000000000000000 a."), @"@1 +q.");
}

#[test]
fn long_bodies_and_deep_alternations_end_soon() {
    let chain: Vec<String> = (0..150).map(|at| format!("e(X{at}, X{})", at + 1)).collect();
    let program = format!("stream e(a, b). p(X0) :- {}, X150 > 0.", chain.join(", "));
    assert_snapshot!(changes(&program, "@1 e(1, 1). @2 e(2, 3)."), @"
    @1 +p(1).
    @2 -p(1).
    ");
    // An odd number of these says that `a` is nowhere in the window, since no inner window sees further back.
    let program = format!("stream a. b :- {}a.", "[range 5] always not ".repeat(11));
    assert_snapshot!(changes(&program, "@0 a. @10."), @"@6 +b.");
    // Each tick of the outer window must have `a` at most two ticks before it, and inside that window.
    let program = format!("stream a. b :- {}a.", "[range 3] always [range 2] some ".repeat(20));
    assert_snapshot!(changes(&program, "@1 a. @10."), @"
    @1 +b.
    @4 -b.
    ");
}

#[test]
fn a_tick_that_equals_now_is_now() {
    let program = "stream p(x). a(X) :- [range 3] @T p(X), T = now. b(X) :- [range 3] some p(X), X = now.";
    assert_snapshot!(changes(program, "@1 p(3). @9."), @"
    @1 +a(3).
    @2 -a(3).
    @3 +b(3).
    @4 -b(3).
    ");
}

#[test]
fn a_fact_does_not_keep_itself_alive_through_always() {
    let program = "#allow forgotten-in-window. stream p. a :- [range 2] always (a or not p).";
    assert_snapshot!(changes(program, "@0. @5 p. @9."), @"
    @0 +a.
    @5 -a.
    @8 +a.
    ");
}

#[test]
fn always_in_a_recursion_sees_every_tick_of_a_long_window() {
    let program = "k(0). record a(X) :- [past] always (a(X) or k(X)). #show a/1.";
    assert_snapshot!(changes(program, "@2. @40."), @"@2 +a(0).");
}

#[test]
fn the_clock_does_not_rest_in_the_block_that_a_fact_leaves() {
    // At an odd tick the block holds that tick, and so `a`. At an even one it is the two ticks before.
    let output = changes("stream p. k. record a :- k. :- [tumble 2] some a. #show a/0.", "@-1 p. @13.");
    let starts: Vec<&str> = output.lines().filter_map(|line| line.strip_suffix(" +a.")).collect();
    assert_eq!(starts, ["@0", "@4", "@8", "@12"]);
}

#[test]
fn the_clock_does_not_rest_while_another_rule_hides_a_change() {
    // The first rule holds at odd ticks.
    let program = "stream s. k. a :- [range 0] always [tumble 2] @now k. a :- [range 30] some s. #show a/0.";
    assert_snapshot!(changes(program, "@0 s. @35."), @"
    @0 +a.
    @32 -a.
    @33 +a.
    @34 -a.
    @35 +a.
    ");
}

#[test]
fn a_tick_is_not_walked_to_the_end_of_an_interval_that_still_lasts() {
    // T is any tick from 3 before to 2 after. Two ticks before it, the latest `p` must be at that very tick.
    let program = "stream p(x). k. a :- [range 3 ahead 2] some [all] [range 0] (@T k, T != now + 1),
        @(T - 2) [rows 1 of p] always p(_).  #show a/0.";
    assert_snapshot!(tidelog("run --max-memory 64M", program, "@0 p(1). @9."), @"
    @0 +a.
    @6 -a.
    ");
}

#[test]
fn an_interval_in_parentheses_binds() {
    assert_snapshot!(changes("p(X) :- (1..2) = X. q(N) :- N = #count { X : not p(X), X = (2..4) }.", ""), @r"
    p(1).
    p(2).
    q(2).
    ");
}

/// Where the other variables are bound, `not not F` has the truth of F, and is a place for F's own variables.
#[test]
fn a_variable_of_one_side_of_an_or_is_local_to_it() {
    let sides = [
        "(b(U, G), c(G))",
        "(b(U, G), not c(G))",
        "((b(U, G) or b(G, U)), G > 1)",
        "(c(U) or (b(G, U), G != U))",
        "[range 2] (@T b(U, _), @T c(U))",
        "[range 1] always (b(G, _), G >= U)",
        "(N = #count { X : b(U, X) }, N > 1)",
    ];
    let contexts = ["F", "not F", "[range 2] some F", "[range 2] always F", "[past] always F", "[past] some not F"];
    let program = |wrap: &str| {
        let mut text =
            String::from("#allow same-value-throughout. stream a(x). stream b(x, y). stream c(x). u(1..3).\n");
        let mut number = 0;
        for other in ["a(U)", "not a(U)"] {
            for (side, context) in sides.iter().flat_map(|side| contexts.map(|context| (side, context))) {
                let formula = context.replace('F', &format!("({other} or {wrap}{side})"));
                text += &format!("p{number}(U) :- u(U), {formula}.\n");
                number += 1;
            }
        }
        text
    };
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3 {
        let mut stream = String::new();
        for tick in 0..25 {
            for _ in 0..random.usize(..9) {
                let (x, y) = (random.u8(1..4), random.u8(1..4));
                let facts = [format!("a({x})"), format!("b({x}, {y})"), format!("b({y}, {x})"), format!("c({x})")];
                stream += &format!("@{tick} {}.\n", facts[random.usize(..4)]);
            }
        }
        let found = changes(&program(""), &stream);
        assert!(found.contains("+p0(") && !found.contains("stderr"), "{found}");
        assert_eq!(found, changes(&program("not not "), &stream));
    }
}

#[test]
fn a_side_with_its_own_variable_may_be_recursive() {
    let program = "e(1, 2; 2, 3; 5, 6). r(Y) :- Y = 1 or (r(X), e(X, Y)). #show r/1.";
    assert_snapshot!(changes(program, ""), @r"
    r(1).
    r(2).
    r(3).
    ");
}
