//! On random programs with choices, negation through recursion and formulas in heads, the solver finds the answers
//! that trying every interpretation finds. Half of the programs have weak constraints.

use std::collections::BTreeSet;

use crate::common::Folder;
use crate::generate::{Generator, Readable, anchor};
use crate::naive::{Interpretation, Naive};
use crate::tree::{Case, Fact, Formula, Head, Rule, Term, VALUES, Window, join, show};
use crate::{generate_clingo, seeds};

/// `a` and `b` may be placed one tick from the evaluation tick; `c` is only ever at it.
const RELATIONS: [(&str, usize); 3] = [("a", 0), ("b", 0), ("c", 1)];

fn atom(generator: &mut Generator, value: Term) -> Formula {
    let (name, arity) = generator.pick(&RELATIONS);
    Formula::Atom(name, vec![value; arity])
}

fn head_formula(generator: &mut Generator, value: Term, depth: usize) -> Formula {
    let Some(depth) = depth.checked_sub(1) else { return atom(generator, value) };
    let mut part = || head_formula(generator, value, depth);
    let (left, right) = (part(), part());
    let moved = Formula::Atom(generator.pick(&["a", "b"]), Vec::new());
    let moved = if generator.chance(20) { Formula::Not(Vec::new(), Box::new(moved)) } else { moved };
    let near = Window::Range { back: 1, ahead: 0, step: 1 };
    match generator.rng.u8(..10) {
        0..3 => Formula::Or(vec![left, right]),
        3 => Formula::And(vec![left, right]),
        4 => Formula::Or(vec![Formula::Not(Vec::new(), Box::new(left)), right]),
        5 => Formula::Window(near, Box::new(Formula::Some(Box::new(moved)))),
        6 => Formula::Window(near, Box::new(Formula::Always(Box::new(moved)))),
        7 => Formula::At(Term::Now(-1), Box::new(moved)),
        _ => left,
    }
}

fn head(generator: &mut Generator, value: Term) -> Head {
    match generator.rng.u8(..10) {
        0 => Head::None,
        1 | 2 => {
            let atoms = (0..generator.rng.usize(1..4)).map(|_| atom(generator, value)).collect();
            Head::Choice(generator.chance(30).then_some(1), atoms, generator.chance(30).then_some(1))
        }
        3..6 => Head::Formula("", atom(generator, value)),
        kind => Head::Formula("", head_formula(generator, value, if kind == 9 { 2 } else { 1 })),
    }
}

fn cost(generator: &mut Generator, value: Term) -> Head {
    let Term::Variable(variable, _) = value else { unreachable!("each rule has a variable") };
    let weight = if generator.chance(50) { Term::Variable(variable, -1) } else { Term::Int(generator.rng.i64(-3..4)) };
    let priority = if generator.chance(25) { value } else { Term::Int(generator.rng.i64(0..2)) };
    Head::Cost { weight, priority, terms: vec![value; generator.rng.usize(0..2)] }
}

fn case(seed: u64) -> Case {
    let mut generator = Generator::new(seed);
    generator.reports = seed.is_multiple_of(3);
    let mut rules: Vec<_> = RELATIONS.iter().map(|&(name, arity)| anchor("", name, arity)).collect();
    for _ in 0..generator.rng.usize(2..6) {
        let (depth, is_constraint) = (generator.rng.usize(0..3), generator.chance(12));
        let readable = |&(name, arity): &(&'static str, usize)| Readable {
            name,
            arity,
            under_not: true,
            in_aggregate: is_constraint,
        };
        generator.readable = RELATIONS.iter().chain(&RELATIONS).map(readable).collect();
        generator.tick_variables = usize::from(generator.chance(10));
        rules.push(generator.rule(
            depth,
            0,
            |generator, value, _| if is_constraint { Head::None } else { head(generator, value) },
        ));
    }
    if seed % 2 == 1 {
        for _ in 0..generator.rng.usize(1..5) {
            let readable =
                |&(name, arity): &(&'static str, usize)| Readable { name, arity, under_not: true, in_aggregate: true };
            generator.readable = RELATIONS.iter().cycle().take(9).map(readable).collect();
            let depth = generator.rng.usize(0..2);
            rules.push(generator.rule(depth, 0, |generator, value, _| cost(generator, value)));
        }
        // So that there is something to choose.
        let atoms = (0..2).map(|_| atom(&mut generator, Term::Int(1))).collect();
        let body = Formula::Compare(Term::Now(0), "=", Term::Now(0));
        rules.push(Rule { head: Head::Choice(None, atoms, None), body, variables: Vec::new(), stratum: 0 });
    }
    generator.case(rules, RELATIONS.map(|(name, _)| name).to_vec(), 2)
}

/// The optimal answers, and their cost.
fn answers(case: &Case, naive: &Naive<'_>) -> (Vec<Interpretation>, Vec<i64>) {
    let near = (naive.now - 1..=naive.now)
        .filter(|&tick| tick >= case.first)
        .flat_map(|tick| ["a", "b"].map(|name| (tick, (name, Vec::new()))));
    let candidates: Vec<(i64, Fact)> = near.chain((0..VALUES).map(|value| (naive.now, ("c", vec![value])))).collect();
    naive.optimal(naive.answers(&candidates))
}

#[test]
fn each_tick_of_a_run_shows_an_answer_if_there_is_one() {
    compare_runs(case);
}

#[test]
fn eval_lists_all_answers_and_what_they_share() {
    compare_evals(case);
}

#[test]
fn runs_are_right_with_the_constructs_of_clingo() {
    compare_runs(generate_clingo::case);
}

#[test]
fn eval_is_right_with_the_constructs_of_clingo() {
    compare_evals(generate_clingo::case);
}

fn compare_runs(case: fn(u64) -> Case) {
    let mut tried = 0;
    for seed in seeds(60) {
        let case = case(seed);
        let Some(found) = case.run() else { continue };
        let mut naive = Naive::new(&case);
        for (tick, (has_answer, shown)) in (case.first..).zip(found) {
            naive.now = tick;
            let at_tick = |answer: &Interpretation| {
                answer.iter().filter(|fact| fact.0 == tick).map(|fact| show(&fact.1)).collect()
            };
            let expected: BTreeSet<BTreeSet<String>> = answers(&case, &naive).0.iter().map(at_tick).collect();
            let is_right = if has_answer { expected.contains(&shown) } else { expected.is_empty() && shown.is_empty() };
            assert!(
                is_right,
                "tick {tick} has {has_answer} {shown:?}, not one of {expected:?}; seed {seed}\n{case}{}",
                case.input()
            );
        }
        tried += 1;
    }
    assert!(tried * 2 >= seeds(60).count(), "the checker accepted only {tried} programs");
}

fn compare_evals(case: fn(u64) -> Case) {
    for seed in seeds(80) {
        let case = case(seed);
        if tidelog::Program::compile(&case.to_string()).is_err() {
            continue;
        }
        let mut naive = Naive::new(&case);
        naive.now = case.stream.get(case.stream.len() / 2).map_or(case.first, |fact| fact.0);
        let lines =
            |answer: &Interpretation| answer.iter().map(|(tick, fact)| format!("@{tick} {}.", show(fact))).collect();
        let (optimal, optimum) = answers(&case, &naive);
        let has_costs = case.rules.iter().any(|rule| matches!(rule.head, Head::Cost { .. })) && !optimal.is_empty();
        let cost_line = has_costs.then(|| join(optimum.iter().map(|sum| format!(" {sum}")), "") + "\n");
        let mut all: Vec<BTreeSet<String>> = optimal.iter().map(lines).collect();
        all.sort();
        let combined = |combine: fn(&BTreeSet<String>, &BTreeSet<String>) -> BTreeSet<String>| {
            all.iter().cloned().reduce(|a, b| combine(&a, &b)).into_iter().collect()
        };

        let folder = Folder::with(&[("case.lars", &case.to_string()), ("case.facts", &case.input())]);
        for (flag, expected) in
            [("--models 0", all.clone()), ("--cautious", combined(|a, b| a & b)), ("--brave", combined(|a, b| a | b))]
        {
            let output = folder.run(&format!("eval case.lars case.facts --at={} {flag}", naive.now));
            let (listed, found_cost) = match output.stdout.split_once("% optimum") {
                Some((listed, cost)) => (listed, Some(cost.to_string())),
                None => (&output.stdout[..], None),
            };
            let blocks = listed.split('%').skip(1).filter(|block| !block.starts_with(" no answer"));
            let mut found: Vec<BTreeSet<String>> =
                blocks.map(|block| block.lines().skip(1).map(String::from).collect()).collect();
            found.sort();
            assert_eq!(
                (found, &found_cost),
                (expected, &cost_line),
                "{flag} at {} with seed {seed}\n{case}{}\n{}",
                naive.now,
                case.input(),
                output.stderr
            );
        }
    }
}
