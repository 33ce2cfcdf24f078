//! What `tidelog why` prints.

use insta::assert_snapshot;

use crate::common::{Finished, Folder};

pub fn why(program: &str, facts: &str, fact: &str, more: &str) -> Finished {
    let folder = Folder::with(&[("p.lars", program), ("in.facts", facts)]);
    let arguments = ["why", "p.lars", "in.facts", "--fact", fact].into_iter().chain(more.split_whitespace());
    folder.pipe(&arguments.collect::<Vec<_>>(), "")
}

const LEAKS: &str = "stream drip(pipe). input lagged(pipe).
leak(P) :- [range 2] some drip(P), not lagged(P).
leak(P) :- drip(P), P = main.";

#[test]
fn a_proof_goes_through_windows_and_negation_to_input_lines() {
    assert_snapshot!(why(LEAKS, "lagged(c). @1 drip(b).\n@4 drip(a).\n@9.", "leak(a)", "--at 6"), @"
    @6 leak(a) holds
    │ by p.lars:2: leak(P) :- [range 2] some drip(P), not lagged(P).
    ├─ ✓ [range 2] some drip(a)
    │  └─ ✓ @4 drip(a)  (in.facts:2)
    └─ ✓ not lagged(a)
       └─ ✗ lagged(a)  (not in the input)
    ");
}

#[test]
fn an_absent_fact_lists_each_rule_with_its_first_failure() {
    assert_snapshot!(why(LEAKS, "lagged(a).\n@4 drip(a).\n@9.", "leak(a)", "--at 4"), @"
    @4 leak(a) does not hold
    ├─ p.lars:2: leak(P) :- [range 2] some drip(P), not lagged(P).
    │  ├─ ✓ [range 2] some drip(a)
    │  └─ ✗ not lagged(a)
    │     └─ ✓ lagged(a)  (in.facts:1)
    └─ p.lars:3: leak(P) :- drip(P), P = main.
       ├─ ✓ @4 drip(a)  (in.facts:2)
       └─ ✗ a = main
    --- exit 3
    ");
    assert_snapshot!(why(LEAKS, "lagged(c). @4 drip(a).\n@9.", "leak(a)", "--at 7"), @"
    @7 leak(a) does not hold
    ├─ p.lars:2: leak(P) :- [range 2] some drip(P), not lagged(P).
    │  └─ ✗ [range 2] some drip(a)  (at no tick from 5 to 7)
    │     └─ ✗ @7 drip(a)  (the nearest is @4 drip(a), in.facts:1)
    └─ p.lars:3: leak(P) :- drip(P), P = main.
       └─ ✗ @7 drip(a)  (the nearest is @4 drip(a), in.facts:1)
    --- exit 3
    ");
}

#[test]
fn a_table_row_is_named_by_its_line() {
    let folder = Folder::with(&[("p.lars", &format!("{LEAKS} lagged(c).")), ("drips.csv", "time,pipe\n7,b\n2,a\n")]);
    assert_snapshot!(folder.run("why p.lars --input drip=drips.csv --fact leak(a) --at 2"), @"
    @2 leak(a) holds
    │ by p.lars:2: leak(P) :- [range 2] some drip(P), not lagged(P).
    ├─ ✓ [range 2] some drip(a)
    │  └─ ✓ @2 drip(a)  (drips.csv:3)
    └─ ✓ not lagged(a)
       └─ ✗ lagged(a)  (not in the input)
    ");
}

#[test]
fn a_line_printed_by_run_brings_its_own_tick() {
    assert_snapshot!(why(LEAKS, "@4 drip(a).\n@9.", "@4 +leak(a).", "").stdout.lines().next().unwrap(), @"@4 leak(a) holds");
}

#[test]
fn a_part_waits_for_the_one_that_binds_its_variables() {
    let program = "stream load(host, n). busy :- N > 9, not load(H, 0), load(H, N).";
    assert_snapshot!(why(program, "@1 load(a, 3).\n@1 load(b, 4).", "busy", ""), @"
    @1 busy does not hold
    └─ p.lars:1: busy :- N > 9, not load(H, 0), load(H, N).
       ├─ ✓ @1 load(a,3)  (in.facts:1)
       ├─ … the first of 2 ways to get this far, none of which goes on
       └─ ✗ 3 > 9
    --- exit 3
    ");
}

#[test]
fn or_is_explained_by_a_side_that_holds() {
    assert_snapshot!(why("stream a(x). stream b(x). any :- a(_) or b(_).", "@0 a(3). @1 b(7).", "any", ""), @"
    @1 any holds
    │ by p.lars:1: any :- a(_) or b(_).
    └─ ✓ @1 b(7)  (in.facts:1)
    ");
}

#[test]
fn an_aggregate_shows_its_value_and_tuples() {
    let program = "stream sale(amount). good :- #sum { A, T : [past] @T sale(A) } > 20.";
    assert_snapshot!(why(program, "@1 sale(5).\n@2 sale(5).\n@3 sale(7).", "good", "--examples 1"), @"
    @3 good does not hold
    └─ p.lars:1: good :- #sum { A, T : [past] @T sale(A) } > 20.
       └─ ✗ #sum { A, T : [past] @T sale(A) } > 20  (the sum is 17, over 3 tuples)
          ├─ tuple 5, 1
          │  └─ ✓ [past] @1 sale(5)
          │     └─ ✓ @1 sale(5)  (in.facts:1)
          └─ … 2 more tuples
    --- exit 3
    ");
}

#[test]
fn always_names_the_tick_at_which_it_fails() {
    let program = "stream beat(n). record ok :- beat(N), N > 0. steady :- [last 3] always ok.";
    let facts = "@1 beat(1).\n@2 beat(0).\n@3 beat(1).\n@4 beat(1).\n@5 beat(1).";
    assert_snapshot!(why(program, facts, "steady", "--at 4"), @"
    @4 steady does not hold
    └─ p.lars:1: steady :- [last 3] always ok.
       └─ ✗ [last 3] always ok  (it fails at 2)
          └─ ✗ @2 ok
             └─ p.lars:1: record ok :- beat(N), N > 0.
                ├─ ✓ @2 beat(0)  (in.facts:2)
                └─ ✗ 0 > 0
    --- exit 3
    ");
    assert_snapshot!(why(program, facts, "steady", "--at 5 --examples 1"), @"
    @5 steady holds
    │ by p.lars:1: steady :- [last 3] always ok.
    └─ ✓ [last 3] always ok
       ├─ … 2 earlier ticks, from 3
       └─ ✓ @5 ok
          │ by p.lars:1: record ok :- beat(N), N > 0.
          ├─ ✓ @5 beat(1)  (in.facts:5)
          └─ ✓ 1 > 0
    ");
}

const DOORS: &str = "stream opens(door). stream shuts(door).
insert open(D) :- opens(D).
delete open(D) :- shuts(D).
output used(D) :- open(D).
open(gate).
:- opens(fault).";

#[test]
fn state_goes_back_to_the_tick_that_last_changed_it() {
    let facts = "@1 opens(a).\n@3 shuts(a).\n@5 opens(a).\n@6 opens(fault).\n@7 opens(a).\n@9.";
    let all =
        ["open(a) --at 9", "open(a) --at 5", "open(gate) --at 9", "open(b) --at 9", "used(a) --at 2"].map(|call| {
            let (fact, at) = call.split_once(' ').unwrap();
            why(DOORS, facts, fact, at).stdout
        });
    assert_snapshot!(all.concat(), @"
    @9 open(a) holds
    │ inserted at 5 by p.lars:2: insert open(D) :- opens(D).
    └─ ✓ @5 opens(a)  (in.facts:3)
    @5 open(a) does not hold
    │ deleted at 3 by p.lars:3: delete open(D) :- shuts(D).
    └─ ✓ @3 shuts(a)  (in.facts:2)
    @9 open(gate) holds  (from the start, p.lars:5)
    @9 open(b) does not hold  (never inserted; the rules at 8:)
    └─ p.lars:2: insert open(D) :- opens(D).
       └─ ✗ @8 opens(b)  (nowhere in the input)
    @2 used(a) holds
    │ output at 2 by p.lars:4: output used(D) :- open(D).
    └─ ✓ @2 open(a)
       │ inserted at 1 by p.lars:2: insert open(D) :- opens(D).
       └─ ✓ @1 opens(a)  (in.facts:1)
    ");
}

#[test]
fn a_tick_without_an_answer_names_the_constraint() {
    assert_snapshot!(why(DOORS, "@1 opens(fault). @1 shuts(hatch).", "open(gate)", ""), @"
    there is no answer at 1
    └─ p.lars:6: :- opens(fault).
         with opens(fault).
    --- exit 3
    ");
}

#[test]
fn a_placed_fact_is_matched_by_its_tick() {
    let program = "stream order(item). @(T + 2) due(I) :- [range 5] @T order(I).";
    assert_snapshot!(why(program, "@1 order(tea).", "@3 due(tea)", "--at 1"), @"
    @3 due(tea) holds
    │ by p.lars:1: @(T + 2) due(I) :- [range 5] @T order(I).
    └─ ✓ [range 5] @1 order(tea)
       └─ ✓ @1 order(tea)  (in.facts:1)
    ");
    assert_snapshot!(why(program, "@1 order(tea).", "due(tea)", "--at 2"), @"
    @2 due(tea) does not hold
    └─ p.lars:1: @(T + 2) due(I) :- [range 5] @T order(I).
       ├─ ✓ [range 5] @1 order(tea)
       └─ but then the head is @(1 + 2) due(tea)
    --- exit 3
    ");
}

#[test]
fn a_chosen_fact_comes_with_the_rule_that_supports_it() {
    let program = "job(a).\nday(J) | night(J) :- job(J).\n:- day(a).";
    assert_snapshot!(why(program, "", "night(a)", ""), @"
    night(a) holds
    │ chosen, as allowed by p.lars:2: day(J) | night(J) :- job(J).
    └─ ✓ job(a)  (p.lars:1)
    ");
    assert_snapshot!(why(program, "", "day(a)", ""), @"
    day(a) does not hold
    └─ p.lars:2: day(J) | night(J) :- job(J).
       └─ the body holds, but this answer chose otherwise
    --- exit 3
    ");
}

#[test]
fn a_proof_stops_at_the_depth_that_is_asked_for() {
    assert_snapshot!(why("n(0). n(X + 1) :- n(X), X < 9.", "", "n(9)", "--depth 2"), @"
    n(9) holds
    │ by p.lars:1: n(X + 1) :- n(X), X < 9.
    ├─ ✓ n(8)
    │  │ by p.lars:1: n(X + 1) :- n(X), X < 9.
    │  ├─ ✓ n(7)  (ask about this fact to go deeper)
    │  └─ ✓ 7 < 9
    └─ ✓ 8 < 9
    ");
}

#[test]
fn ticks_are_found_on_a_timeline_too_long_to_walk() {
    let program = "stream on. stream off. insert lit :- on. delete lit :- off.
was_lit :- [range 900000000000] some lit, [range 3] some not on.";
    assert_snapshot!(why(program, "@0 on.\n@123456789012 off.", "was_lit", "--at 500000000000 --timeout 60"), @"
    @500000000000 was_lit holds
    │ by p.lars:2: was_lit :- [range 900000000000] some lit, [range 3] some not on.
    ├─ ✓ [range 900000000000] some lit
    │  └─ ✓ @123456789012 lit
    │     │ inserted at 0 by p.lars:1: insert lit :- on.
    │     └─ ✓ @0 on  (in.facts:1)
    └─ ✓ [range 3] some not on
       └─ ✓ not on
          └─ ✗ @500000000000 on  (the nearest is @0 on, in.facts:1)
    ");
}

#[test]
fn mistakes_in_the_call_are_named() {
    assert_snapshot!(why(LEAKS, "@4 drip(a).", "drip(a, b)", ""), @"
    --- stderr
    error[arity-mismatch]: `drip` has 1 column, not 2
      ┌─ <question>:1:14
      │
    1 │              drip(a, b)
      │              ^^^^
      │
      ┌─ p.lars:1:8
      │
    1 │ stream drip(pipe). input lagged(pipe).
      │        ---- declared here

    error: `--fact` takes one fact or formula, such as 'alert(lab)'
    --- exit 2
    ");
    assert_snapshot!(why(LEAKS, "lagged(c). @4 drip(a).", "leak(a)", "--at 3"), @"
    --- stderr
    error: 3 is not on the timeline, which starts at 4
    --- exit 1
    ");
}

#[test]
fn a_conditional_literal_fails_for_an_instance_and_a_linear_term_is_solved() {
    let program = "input needs(job, other). input done(job).\nready(J) :- done(J - 1), done(K) : needs(J, K).";
    assert_snapshot!(why(program, "done(2).\nneeds(3, 2).\nneeds(3, 1).", "ready(3)", ""), @"
    ready(3) does not hold
    └─ p.lars:2: ready(J) :- done(J - 1), done(K) : needs(J, K).
       ├─ ✓ done(2)  (in.facts:1)
       └─ ✗ done(K) : needs(3, K)
          ├─ ✓ needs(3,1)  (in.facts:3)
          └─ ✗ done(1)  (not in the input)
    --- exit 3
    ");
}
