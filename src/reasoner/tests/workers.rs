//! Several workers show what one shows, and fail where it fails.

use fastrand::Rng;

use super::{DECLARATIONS, checked, random_rule, run, saving, seeds};
use crate::budget::Budget;
use crate::ir;
use crate::reasoner::{Compiled, Crew, Options, Reasoner, Spread};

/// With several workers if the program can be spread.
pub fn reasoner(compiled: &Compiled, workers: usize) -> Reasoner {
    match Spread::new(compiled).filter(|_| workers > 1) {
        Some(spread) => spread.reasoner(Crew::of_threads(workers), &Budget::default()).unwrap(),
        None => Reasoner::new(compiled, &Budget::default()),
    }
}

/// Recursions, keys that change, aggregates without a key, and constraints.
const MORE_RULES: [&str; 14] = [
    "q(K, V) :- w(K, V). q(K, Z) :- q(K, V), w(V, Z).",
    "q(K, V) :- w(K, V). q(K, Z) :- q(K, V), q(V, Z).",
    "p(K, V) :- c(K, V). p(K, Z) :- p(K, V), c(V, Z). q(N) :- N = #count { K, V : p(K, V) }.",
    "p(K, V) :- c(K, V). p(K, Z) :- p(K, V), c(V, Z). q(V) :- e(_, K), p(K, V), not p(V, K).",
    "#least q/3. q(K, V, 1) :- w(K, V). q(K, Z, D + 1) :- q(K, V, D), w(V, Z).",
    "q(N) :- N = #count { K, V : w(K, V) }, N > 1.",
    "q(N) :- N = #count { V : w(_, V), not c(V, _) }.",
    "q(M, N) :- M = #max { V : m(_, V) }, N = #min { V : w(K, V), c(K, _) }.",
    "q(K, V) :- (V, K) = #top(2) { Y, J : w(J, Y) }.",
    "q(V, K) :- (K, J) = #bottom(1) { X, X : w(X, V) }, J = K.",
    "q(K, V) :- m(K, V), not w(V, _). :- e(K, 4), f(K, _).",
    "q(A, B, C) :- w(A, B), m(B, C), not n(C, A).",
    "q((K, V)) :- e(K, V). q(P) :- w(K, V), P = (V, K), not q((P, 0)), K = 9.",
    "q(K, now) :- n(K, 2), not w(2, K).",
];

#[test]
fn several_workers_show_what_one_shows() {
    let mut spread = 0;
    for seed in seeds(200) {
        let mut random = Rng::with_seed(seed);
        let rule =
            if seed % 3 == 0 { MORE_RULES[random.usize(..MORE_RULES.len())].into() } else { random_rule(&mut random) };
        let Some(program) = checked(&format!("{DECLARATIONS}{rule}")) else { continue };
        let (compiled, workers) = (Compiled::new(&program, &Options::default()), random.usize(2..5));
        spread += usize::from(Spread::new(&compiled).is_some());
        let expected = run(&program, reasoner(&compiled, 1), seed, Some(Rng::with_seed(seed)));
        let found = run(&program, reasoner(&compiled, workers), seed, Some(Rng::with_seed(!seed)));
        assert_eq!(found, expected, "seed {seed}, {workers} workers: {rule}\n{compiled}");
    }
    assert!(2 * spread > seeds(200).count(), "only {spread} programs were spread");
}

#[test]
fn nested_windows_and_state_show_the_same_on_several_workers() {
    // With the last seed, a view reads further than the block after it goes.
    for seed in seeds(150).chain([3_011_595]) {
        let [text, _] = saving::programs(&mut Rng::with_seed(seed));
        let Some(program) = checked(&text) else { continue };
        if seeds(150).count() == 1 {
            println!("{text}\n{}", Compiled::new(&program, &Options::default()));
        }
        let [one, several] = [1, 2 + seed as usize % 3].map(|workers| saving::uninterrupted(&program, seed, workers));
        saving::assert_same(&several, &one, &format!("seed {seed}\n{text}"));
    }
}

#[test]
fn by_default_several_workers_are_taken_only_where_no_rows_have_to_move() {
    let workers = |rules: &str, cores| {
        let program = checked(&format!("input e(from, to). {rules}")).unwrap();
        Spread::if_worthwhile(&Compiled::new(&program, &Options::default()), cores).map_or(1, |(_, workers)| workers)
    };
    let paths = "path(X, Y) :- e(X, Y). path(X, Z) :- path(X, Y), e(Y, Z).";
    assert_eq!(workers(&format!("{paths} size(N) :- N = #count {{ X, Y : path(X, Y) }}. #show size."), 2), 2);
    assert_eq!(workers(paths, 2), 1);
    let counts = "stream hit(who). busy(W) :- #count { T : [range 9] @T hit(W) } > 3.";
    assert_eq!([1, 2, 3, 4, 8, 64].map(|cores| workers(counts, cores)), [1, 1, 1, 2, 4, 8]);
    assert_eq!(workers("stream hit(who). seen(W) :- [range 9] some hit(W), e(W, _).", 8), 1);
}

#[test]
fn each_rule_has_its_key_or_a_reason() {
    let program = checked(
        "stream order(id, customer, amount). stream pay(id, amount). input edge(from, to).
        wrong(I, C) :- [range 9] some order(I, C, A), [range 9] some pay(I, B), A != B.
        worst(C) :- #count { I : wrong(I, C) } > 3.
        path(X, Y) :- edge(X, Y).
        path(X, Z) :- path(X, Y), edge(Y, Z).
        twin(X, Y) :- edge(P, X), edge(P, Y).
        twin(X, Y) :- twin(A, B), edge(A, X), edge(B, Y).
        total(S) :- S = #sum { A, I : [range 9] some pay(I, A) }.",
    );
    let placements = ir::explain(&program.unwrap());
    let lines = placements.iter().map(|own| format!("{:?} {}", own.keys, own.alone.unwrap_or("-")));
    insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"), @r#"
    ["I"] -
    ["I", "C"] -
    ["X"] -
    ["X"] -
    [] it is on a cycle that passes no column on unchanged
    [] it is on a cycle that passes no column on unchanged
    ["I"] an aggregate or a `rows` window in it has no key
    "#);
}
