//! Blocks of ticks and the operators that only add speed, against single ticks without those operators.
//!
//! The programs are of the shapes that `ir::optimise` and `ir::lower::clock` look for, and the values of all kinds, with
//! nulls, ties and overflows. `tests/semantics` holds the language against its definitions.

mod saving;
mod workers;

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::check::{Checked, Unit, check};
use crate::program::Program;
use crate::value::Comparison;

const DECLARATIONS: &str = r#"
    #timeline -20.. .
    #clock 20min "Asia/Kathmandu".
    stream e(k, v). stream f(k, v). input c(k, v).
    w(K, V) :- [range 7] some f(K, V).
    n(K, N) :- N = #count { V : [range 9] some e(K, V) }.
    insert m(K, V) :- f(K, V).
    delete m(K, V) :- m(K, V), e(K, _).
    record r(K, V) :- e(K, V).
    record j(K) :- f(K, _).
    #show q.
"#;

/// Formulas that bind a key and a value.
const SOURCES: [&str; 19] = [
    "e(K, V)",
    "f(K, V)",
    "[range 6] some e(K, V)",
    "[range 6] some e(K, V)",
    "[range 12] some f(K, V)",
    "[tumble 4] some f(K, V)",
    "[range 2 step 5] some e(K, V)",
    "[past] some e(K, V)",
    "[rows 1 of f by k] some f(K, V)",
    "[range 9] @V e(K, _)",
    "[range 3 ahead 2] some r(K, V)",
    "[range 5] @V j(K)",
    "(@(now - 3) r(K, V), not [last 3] some j(K))",
    "w(K, V)",
    "n(K, V)",
    "m(K, V)",
    "c(K, V)",
    "(w(K, V), c(K, _))",
    "(w(K, V), [range 1] always e(K, _))",
];

/// `S(K,V)` and `T(K,V)` are two sources, `<?>` is an inequality, `<k>` is `K` or another key, `<n>` is a small number,
/// and `<X>` is a term of `X`.
const RULES: [&str; 31] = [
    "q(K, X) :- S(K,X), not (T(<k>,Y), <Y> <?> <X>).",
    "q(K, X) :- S(K,X), not (S(<k>,Y), Y <?> X).",
    "q(K, X) :- S(K,X), T(<k>,Y), <X> <?> <Y>, Y != <n>.",
    "q(K) :- S(K,X), T(<k>,Y), <X> <?> <Y>.",
    "q(K, X, N) :- S(K,X), N = #count { Y : T(<k>,Y), <Y> <?> <X> }.",
    "q(K, X, N) :- S(K,X), N = #count { J : T(J,Y), <Y> <?> X }.",
    "q(K, X) :- S(K,X), #count { Y, J : S(J,Y), Y <?> X } <?> <n>.",
    "q(K, X) :- S(K,X), #count { Y : T(<k>,Y), Y <?> <X> } = <n>.",
    "q(K, X, N) :- S(K,X), N = #sum { Y, J : T(J,Y), Y <?> X }.",
    "q(K, X, N) :- S(K,X), N = #avg { J : T(J,Y), Y <?> <X> }.",
    "q(K, X, N) :- S(K,X), N = #min { Y : T(<k>,Y), Y <?> <X> }.",
    "q(K, X) :- S(K,X), #max { Y : T(<k>,Y), Y <?> X } <?> <n>.",
    "q(K, A, B) :- S(K,A), S(K,B), A < B, not (S(K,C), A < C, C < B).",
    "q(K, A, B) :- S(K,A), T(K,B), A <= B, not (S(<k>,C), A < C, C <= B).",
    "q(K, A, B) :- S(K,A), T(K,B), A <?> B, not (T(<k>,C), A <?> C, C <?> B).",
    "q(K, A, B) :- S(K,A), S(K,B), A < B, not (S(K,C), A < C, C < B, T(K,A)).",
    "q(K, M) :- M = #max { X : S(K,X) }.",
    "q(K, M) :- M = #min { X : S(_,X) }, S(K,M).",
    "top(K, M) :- T(K,_), M = #max { X : S(K,X) }. q(K, M) :- top(K, M), S(K,M).",
    "q(K, X) :- S(K,X), T(J,Y), Y <?> <n>, not c(J, Y).",
    "q(K, X) :- S(K,X), c(K, <n>), not c(X, K).",
    "@A p(K) :- [range 3] @A e(K, X), X <?> 6. q(K) :- [range 2] always p(K).",
    "@A p(K) :- [range 2] @A e(K, _). q(K, X) :- [range 2] always p(K), S(K,X).",
    "@A p :- [range 4] @A f(_, X), X != <n>. q(K) :- S(K,_), not [range 4] always p.",
    "p(K, <X>, Y) :- S(K,X), T(<k>,Y). q(K, X) :- p(K, X, Y), <X> <?> <Y>.",
    "p(K, X) :- S(K,X). p(X, K) :- T(K,X), K != <n>. q(K, <Y>) :- p(K, X), <X> <?> <n>, T(K,Y), <Y> != 2.",
    "q(K, X) :- S(K,X), now <?> <X>.",
    "q(K, X) :- S(K,X), T(K,Y), (<X> - now) / 2 <?> Y.",
    "q(K, now - X) :- S(K,X), now - X = <n>.",
    "q(K, #hour(now + <n>)) :- S(K,X), #weekday(now) > 3, X + 1 != now / 7.",
    "q(K) :- S(K,_), (now - <n>) \\ 9 <?> <n>.",
];

/// `0..quick`, or the range in `TIDELOG_SEEDS`.
fn seeds(quick: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("TIDELOG_SEEDS") else { return 0..quick };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn checked(text: &str) -> Option<Program> {
    let no_files = |_: &_| Err(std::io::ErrorKind::NotFound.into());
    let checked = check(&mut Default::default(), "p.lars".as_ref(), text, &Default::default(), &no_files);
    let (false, Checked { unit: Unit::Program(program), .. }) = (checked.has_errors(), checked) else { return None };
    Some(program)
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn random_rule(random: &mut Rng) -> String {
    let mut rule = pick(random, &RULES).to_string();
    let holes: [(&str, &[&str]); 5] = [
        ("<?>", &["<", "<=", ">", ">="]),
        ("<k>", &["K", "_"]),
        ("<n>", &["0", "1", "2", "3", "-2"]),
        ("<X>", &["X", "X", "X + 2", "X * 2", "1.5 - X"]),
        ("<Y>", &["Y", "Y", "Y - 1", "Y * 3"]),
    ];
    for (hole, choices) in holes {
        while rule.contains(hole) {
            rule = rule.replacen(hole, pick(random, choices), 1);
        }
    }
    for name in ["S(", "T("] {
        let source = pick(random, &SOURCES);
        while let Some(at) = rule.find(name) {
            let (key, value) = (&rule[at + 2..at + 3], &rule[at + 4..at + 5]);
            let formula = source.replace('V', "%").replace('K', key).replace('%', value);
            rule.replace_range(at..at + 6, &formula);
        }
    }
    rule
}

fn random_value(random: &mut Rng, tick: Tick, is_mixed: bool) -> Value {
    match random.u8(..if is_mixed { 40 } else { 30 }) {
        0..10 => Value::Int(tick + random.i64(-3..9)),
        10..30 => Value::Int(random.i64(-3..9)),
        30..35 => Value::Float(random.i64(-6..18) as f64 / 2.0),
        35..38 => pick(random, &["a", "b", "c"]).into(),
        38 if random.u8(..8) == 0 => Value::Int(i64::MAX / 2 + 1),
        _ => Value::Null,
    }
}

/// The changes, and the tick of the error that ended the run if one did.
type Outcome = (BTreeSet<(Tick, bool, Vec<Value>)>, Option<Tick>);

/// Runs the same random stream whatever `cuts` is. With that, it goes in blocks of random sizes, and leaves out what the
/// program has not selected.
fn run(program: &Program, mut reasoner: Reasoner, seed: u64, mut cuts: Option<Rng>) -> Outcome {
    if let Some(cuts) = &mut cuts {
        reasoner.engine.limit_blocks([1, 2, 1000][cuts.usize(..3)]);
    }
    let selections = if cuts.is_some() { reasoner.selections() } else { Vec::new() };
    let mut random = Rng::with_seed(seed);
    let (is_mixed, most_facts) = (random.bool(), [2, 3, 8][random.usize(..3)]);
    let mut push = |reasoner: &mut Reasoner, name: &str, tick: Option<Tick>| {
        for _ in 0..random.u8(..if tick.is_some() { most_facts } else { 12 }) {
            let mut values = [Value::Int(random.i64(0..3)), random_value(&mut random, tick.unwrap_or(0), is_mixed)];
            let relation = program.find(name, 2).unwrap();
            if let Some(selection) = selections.iter().find(|selection| selection.relation == relation) {
                let passes = |(column, comparison, constant): &(usize, Comparison, Value)| {
                    comparison.holds(&values[*column], constant)
                };
                if !selection.tests.iter().any(|tests| tests.iter().all(passes)) {
                    continue;
                }
                for &column in &selection.unread {
                    values[column] = Value::Null;
                }
            }
            reasoner.push_fact(relation, tick, &values);
        }
    };
    push(&mut reasoner, "c", None);
    let mut changes = BTreeSet::new();
    for tick in -20..=60 {
        if tick < 30 && tick % 20 < 14 {
            push(&mut reasoner, "e", Some(tick));
            push(&mut reasoner, "f", Some(tick));
        }
        reasoner.raise_watermark(tick + 1);
        if tick < 60 && cuts.as_mut().is_some_and(|cuts| cuts.u8(..25) > 0) {
            continue;
        }
        reasoner.let_workers_lag(tick < 60 && tick % 4 != 0);
        loop {
            match if cuts.is_some() { reasoner.step_in_blocks(tick) } else { reasoner.step(tick) } {
                Ok(None) => break,
                Ok(Some(tick)) => reasoner.changes(|_, is_added, row| {
                    assert!(changes.insert((tick, is_added, reasoner.interner().values(row))));
                }),
                Err(error) => return (changes, Some(error.tick)),
            }
        }
    }
    (changes, None)
}

#[test]
fn blocks_and_fast_operators_change_no_result() {
    let (mut accepted, mut tried) = (0, 0);
    for seed in seeds(400) {
        let rule = random_rule(&mut Rng::with_seed(seed));
        tried += 1;
        let Some(program) = checked(&format!("{DECLARATIONS}{rule}")) else { continue };
        accepted += 1;
        let plain = Compiled::new(&program, &Options { fingerprints: true, ..Options::default() });
        let fast = Compiled::new(&program, &Options::default());
        let expected = run(&program, workers::reasoner(&plain, 1), seed, None);
        assert_eq!(
            run(&program, workers::reasoner(&plain, 1), seed, Some(Rng::with_seed(!seed))),
            expected,
            "seed {seed}: {rule}\n{plain}"
        );
        let mut found = run(&program, workers::reasoner(&fast, 1), seed, Some(Rng::with_seed(!seed)));
        // A test of `now` that has become a limit is exact where its arithmetic would have overflowed.
        if let Some(failed) =
            expected.1.filter(|&failed| rule.contains("now") && found.1.is_none_or(|own| own > failed))
        {
            found = (found.0.into_iter().filter(|&(tick, ..)| tick < failed).collect(), expected.1);
        }
        assert_eq!(found, expected, "seed {seed}: {rule}\n{fast}");
    }
    assert!(4 * accepted > 3 * tried, "the checker accepts only {accepted} of {tried} programs");
}
