//! Searches that are too large for the naive evaluator, against a direct computation, and the limits of a search.

use std::collections::BTreeSet;

use fastrand::Rng;
use insta::assert_snapshot;
use tidelog::{Program, Reasoner, Value};

use crate::common::{Finished, Folder};
use crate::seeds;

const ITEMS: i64 = 11;

/// The first arguments of the shown facts, as a set of bits.
fn chosen(reasoner: &Reasoner) -> u32 {
    let bit = |fact: &tidelog::Fact| if let Value::Int(item) = fact.values[0] { 1 << item } else { 0 };
    reasoner.facts().unwrap().iter().map(bit).sum()
}

fn eval(program: &str, flags: &str) -> Finished {
    Folder::with(&[("p.lars", program)]).run(&format!("eval p.lars {flags}"))
}

#[test]
fn each_tick_takes_an_optimal_answer_and_the_last_one_if_it_can() {
    let rules = format!(
        "stream tie(x, y, weight, priority).
        {{ on(0..{}) }}.
        :- #sum {{ X + 2 : on(X) }} > 30.
        :~ [range 3] some tie(X, Y, W, P), on(X), not on(Y). [W@P, X, Y]
        #minimize {{ 0@0; 0@1 }}.
        #show on/1.",
        ITEMS - 1
    );
    let program = Program::compile(&rules).unwrap();
    for seed in seeds(12) {
        let mut rng = Rng::with_seed(seed);
        let (mut reasoner, mut ties, mut last) = (Reasoner::new(&program), Vec::new(), None);
        let weights = [-1..2, -9..10, -1000..1000][seed as usize % 3].clone();
        for tick in 0..12 {
            for _ in 0..[0, 1, 25][rng.usize(..3)] {
                let tie = [rng.i64(0..ITEMS), rng.i64(0..ITEMS), rng.i64(weights.clone()), rng.i64(0..2)];
                reasoner.push(tick, "tie", &tie.map(Value::Int)).unwrap();
                ties.push((tick, tie));
            }
            reasoner.advance(tick).unwrap();

            let window: BTreeSet<[i64; 4]> = ties.iter().filter(|tie| tie.0 >= tick - 3).map(|tie| tie.1).collect();
            let cost = |on: u32| {
                let mut sums = [0; 2];
                for &[x, y, weight, priority] in &window {
                    if on >> x & 1 == 1 && on >> y & 1 == 0 {
                        sums[1 - priority as usize] += i128::from(weight);
                    }
                }
                sums
            };
            let fits = |&on: &u32| (0..ITEMS).filter(|x| on >> x & 1 == 1).map(|x| x + 2).sum::<i64>() <= 30;
            let least = (0..1 << ITEMS).filter(fits).map(cost).min().unwrap();
            let (taken, reported) = (chosen(&reasoner), reasoner.cost().unwrap());
            assert!(fits(&taken) && cost(taken) == least, "seed {seed}, tick {tick}");
            assert_eq!(Vec::from_iter(reported.iter().map(|cost| cost.sum)), least, "seed {seed}, tick {tick}");
            if let Some(last) = last.replace(taken).filter(|&last| cost(last) == least) {
                assert_eq!(taken, last, "seed {seed}, tick {tick}");
            }
        }
    }
}

#[test]
fn a_loop_holds_only_what_can_be_reached_as_edges_come_and_go() {
    let program = Program::compile(
        "stream edge(x, y).
        { open(X, Y) : [range 4] some edge(X, Y) }.
        reached(0).
        reached(Y) :- reached(X), open(X, Y).
        #maximize { 1@1, X : reached(X) }.
        #minimize { 1, X, Y : open(X, Y) }.
        #show reached/1.",
    )
    .unwrap();
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let (mut reasoner, mut edges) = (Reasoner::new(&program), Vec::new());
        // Long enough for the solver to be made anew.
        for tick in 0..300 {
            for _ in 0..4 {
                let edge = [rng.i64(0..ITEMS), rng.i64(0..ITEMS)];
                reasoner.push(tick, "edge", &edge.map(Value::Int)).unwrap();
                edges.push(edge);
            }
            reasoner.advance(tick).unwrap();
            let mut reached = 1_u32;
            for _ in 0..ITEMS {
                for [x, y] in edges.iter().rev().take(20) {
                    reached |= (reached >> x & 1) << y;
                }
            }
            let nodes = i128::from(reached.count_ones());
            let cost = Vec::from_iter(reasoner.cost().unwrap().iter().map(|cost| cost.sum));
            assert_eq!((chosen(&reasoner), cost), (reached, vec![-nodes, nodes - 1]), "seed {seed}, tick {tick}");
        }
    }
}

#[test]
fn a_loop_through_a_sum_holds_only_what_can_be_derived_as_tuples_come_and_go() {
    let program = Program::compile(
        "stream owns(x, y, share).
        person(0..10).
        held(0..1).
        { held(Y) } :- person(Y), #sum { S, X : held(X), [range 4] some owns(X, Y, S) } >= 3.
        #maximize { 1, X : held(X) }.
        #show held/1.",
    )
    .unwrap();
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let (mut reasoner, mut shares) = (Reasoner::new(&program), Vec::new());
        for tick in 0..60 {
            for _ in 0..8 {
                let share = [rng.i64(0..ITEMS), rng.i64(0..ITEMS), rng.i64(0..4)];
                reasoner.push(tick, "owns", &share.map(Value::Int)).unwrap();
                shares.push(share);
            }
            reasoner.advance(tick).unwrap();
            let window: BTreeSet<[i64; 3]> = shares.iter().rev().take(40).copied().collect();
            let mut held = 0b11_u32;
            for owned in (0..ITEMS * ITEMS).map(|round| round % ITEMS) {
                let of_held = window.iter().filter(|&&[x, y, _]| y == owned && held >> x & 1 == 1);
                if of_held.map(|[_, _, share]| share).sum::<i64>() >= 3 {
                    held |= 1 << owned;
                }
            }
            assert_eq!(chosen(&reasoner), held, "seed {seed}, tick {tick}");
        }
    }
}

#[test]
fn many_independent_costs_are_proved_least() {
    let program = "job(1..200). 1 { on(J, 1..3) } 1 :- job(J). :~ on(J, M). [(J + M) \\ 3 + 1, J]";
    assert!(eval(program, "").stdout.ends_with("% optimum 200\n"));
}

#[test]
fn a_cost_may_pass_64_bits() {
    let output = eval("2 { p(1..3) }. :~ p(X). [9223372036854775807 - X]", "");
    assert_eq!(output.stdout, "% answer 1\np(2).\np(3).\n% optimum 18446744073709551609\n");
}

#[test]
fn a_priority_is_listed_if_any_optimal_answer_has_it() {
    let output = eval("{ p(1..2) }. :~ p(X). [X - 1@X] :~ p(1). [0@5]", "--cautious");
    assert_eq!(output.stdout, "% cautious\n% optimum 0 0\n");
}

/// No search proves soon that 20 pigeons do not fit into 19 holes.
const PIGEONS: &str = "pigeon(1..20). hole(1..19).
    { sits(P, H) : hole(H) } 1 :- pigeon(P).
    :- sits(P, H), sits(Q, H), P < Q.
    seated(P) :- sits(P, _).
    :~ pigeon(P), not seated(P). [1, P]
    left(N) :- N = #count { P : pigeon(P), not seated(P) }.
    #show left/1.";

#[test]
fn a_timeout_leaves_eval_with_the_best_answer_so_far() {
    for flags in ["", "--models 0", "--brave"] {
        let output = eval(PIGEONS, &format!("--timeout 3 {flags}"));
        let cost = output.stdout.rsplit(' ').next().unwrap().trim();
        assert_eq!((&output.stdout, output.exit), (&format!("% answer 1\nleft({cost}).\n% cost {cost}\n"), 4));
    }
}

#[test]
fn run_takes_no_answer_that_may_not_be_optimal() {
    let output = Folder::with(&[("p.lars", PIGEONS)]).run("run p.lars --timeout 1");
    assert_eq!((&output.stdout[..], output.exit), ("", 1));
}

#[test]
fn a_hard_refutation_is_not_repeated_to_explain_it() {
    let program =
        "pigeon(1..9). hole(1..8). 1 { sits(P, H) : hole(H) } :- pigeon(P). :- sits(P, H), sits(Q, H), P < Q.";
    assert_snapshot!(eval(program, "").stderr, @"note: there is no answer");
}

#[test]
fn the_statistics_tell_the_time_of_the_solver() {
    let stderr = Folder::with(&[("p.lars", "1 { a; b } 1.")]).run("run p.lars --stats").stderr;
    assert!(stderr.lines().any(|line| line.starts_with("solver ") && line.ends_with(" s, 0 conflicts")), "{stderr}");
}
