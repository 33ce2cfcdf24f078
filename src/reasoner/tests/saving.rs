//! A run that is saved and restored shows what one run shows, and so does a changed program that is let go on.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{DECLARATIONS, checked, pick, random_rule, seeds};

use crate::program::{Kind, Program};
use crate::reasoner::{Compiled, Gaps, Options, Reasoner, RestoreError, Snapshot};
use crate::value::{Tick, Value};

const LAST: Tick = 45;

/// State whose rules stay the same when a program is changed.
const STATE: &str = "
    stream e(k, v). stream f(k, v). input c(k, v). table t(k, v).
    t(0, 1). @12 e(1, 1).
    insert m(K, V) :- f(K, V).
    delete m(K, V) :- m(K, V), e(K, _).
    output o(K, 1) :- e(K, 3).
    record r(K, V) :- e(K, V), not @(now-1) [last 3] some r(K, _).
    record j(K, V) :- [range 2] some f(K, V).
    @T p(K, V) :- [range 4] @T e(K, V).
    #show q. #show o.
";

const WINDOWS: [&str; 20] = [
    "[range <n>]",
    "[range <n>]",
    "[range <n>]",
    "[last <n>]",
    "[range <n> step <n>]",
    "[range <n> ahead <n>]",
    "[ahead <n>]",
    "[tumble <n>]",
    "[tumble 6 step <n>]",
    "[each <n>]",
    "[past]",
    "[past]",
    "[past]",
    "[rows <n>]",
    "[rows <n> of e]",
    "[rows <n> of f by k]",
    "[rows <n> of e by v]",
    "[range <n>] [rows <n> of e by k]",
    "[rows <n> of e by k] [range <n>]",
    "@(now - <n>) [range <n>]",
];

/// `F` is a formula that binds `K` and `V`, and `W` a window.
const HEADS: [&str; 12] = [
    "q(K, V) :- F.",
    "q(K, V) :- F.",
    "q(K) :- F.",
    "q(K, V) :- F, not F.",
    "q(K, V, T) :- W @T F.",
    "q(K) :- #count { T, V : W @T F } >= <n>.",
    "q(K, N) :- N = #max { V : W some F }.",
    "q(K, N) :- N = #min { V : W some F }.",
    "q(K, N) :- N = #sum { V, T : W @T F }.",
    "q(K, N) :- N = #median { V, T : W @T F }.",
    "q(K, V) :- W @T F, now - T < V * <n>.",
    "q(K, V) :- F. :- e(0, <n>), f(1, _).",
];

fn formula(random: &mut Rng, depth: usize) -> String {
    let form = match depth {
        0 => return format!("{}(K, V)", pick(random, &["e", "e", "e", "e", "f", "f", "m", "r", "j", "t", "o", "p"])),
        _ => pick(
            random,
            &[
                "W some F",
                "W some F",
                "W some F",
                "W some F",
                "W always F",
                "W always F",
                "@(now - <n>) F",
                "(F, V > <n>)",
                "(F, not c(K, V))",
                "(F, not F)",
                "(F, F)",
                "(F or F)",
            ],
        ),
    };
    filled(form, random, depth - 1)
}

fn filled(form: &str, random: &mut Rng, depth: usize) -> String {
    let fill = |symbol: char| match symbol {
        'F' => {
            let depth = random.usize(depth.saturating_sub(1)..=depth);
            formula(random, depth)
        }
        'W' => pick(random, &WINDOWS).into(),
        other => other.into(),
    };
    form.chars().map(fill).collect()
}

/// Two programs that differ in one number, unless it has none.
pub fn programs(random: &mut Rng) -> [String; 2] {
    let timeline = pick(random, &["", "", "#timeline -3.. .", "#timeline 0..50."]);
    let (form, depth) = (pick(random, &HEADS), random.usize(1..=2));
    let text = format!("{timeline}{STATE}{}", filled(form, random, depth));
    let changed = random.usize(..text.matches("<n>").count().max(1));
    let mut programs = [String::new(), String::new()];
    for (at, part) in text.split_inclusive("<n>").enumerate() {
        let mut number = random.u8(1..=6);
        for program in &mut programs {
            program.push_str(&part.replace("<n>", &number.to_string()));
            number = if at == changed { random.u8(1..=6) } else { number };
        }
    }
    programs
}

type Facts = BTreeSet<(String, Vec<Value>)>;

/// A reasoner on a random input, with what it has shown at each tick.
struct Run {
    program: Program,
    reasoner: Reasoner,
    seed: u64,
    facts: Facts,
    shown: Vec<(Tick, Facts)>,
}

fn reasoner_for(program: &Program, saves: bool, seed: u64, workers: usize) -> Reasoner {
    let compiled = Compiled::new(program, &Options { saves, ..Options::default() });
    let (mut reasoner, mut random) = (super::workers::reasoner(&compiled, workers), Rng::with_seed(seed));
    for _ in 0..4 {
        let values = [random.i64(0..3).into(), random.i64(0..5).into()];
        reasoner.push_fact(program.find("c", 2).unwrap(), None, &values);
    }
    reasoner
}

impl Run {
    fn new(program: &Program, saves: bool, seed: u64) -> Run {
        let reasoner = reasoner_for(program, saves, seed, 1);
        Run { program: program.clone(), reasoner, seed, facts: Facts::new(), shown: Vec::new() }
    }

    /// Pushes one of the two halves of a tick's rows.
    fn push(&mut self, tick: Tick, half: u64) {
        let mut random = Rng::with_seed(self.seed * 1000 + 2 * tick as u64 + half);
        self.reasoner.name_tick(tick);
        for _ in 0..if tick % 20 < 13 { random.u8(..4) } else { 0 } {
            let name = pick(&mut random, &["e", "e", "e", "f", "f", "t"]);
            let Some(relation) = self.program.find(name, 2) else { continue };
            let mut values = vec![random.i64(0..3).into(), random.i64(0..5).into()];
            if random.u8(..8) == 0 {
                let pair = Value::compound("".into(), vec!["a".into(), Value::Float(1e300)]).unwrap();
                values[1] = [Value::Null, Value::Float(2.5), "a".into(), pair][random.usize(..4)].clone();
            }
            if self.program[relation].kind == Kind::Table {
                values.push(random.i64(0..2).into());
            }
            self.reasoner.push_fact(relation, Some(tick), &values);
        }
    }

    fn evaluate(&mut self, through: Tick) {
        let first = self.reasoner.reached().map_or(self.reasoner.timeline().first(), |reached| reached + 1);
        let mut ticks = first..;
        while let Some(tick) = self.reasoner.step_in_blocks(through).unwrap() {
            while ticks.start < tick {
                self.shown.push((ticks.next().unwrap(), self.facts.clone()));
            }
            self.reasoner.changes(|relation, is_added, row| {
                let fact = (self.program[relation].name.to_string(), self.reasoner.interner().values(row));
                assert!(if is_added { self.facts.insert(fact) } else { self.facts.remove(&fact) }, "no change");
            });
        }
        while Some(ticks.start) <= self.reasoner.reached() {
            self.shown.push((ticks.next().unwrap(), self.facts.clone()));
        }
    }

    fn finish(mut self) -> Vec<(Tick, Facts)> {
        self.reasoner.end_input();
        self.evaluate(LAST);
        self.shown
    }

    fn restart(&mut self, program: &Program) -> Result<(), RestoreError> {
        let snapshot = Snapshot::from_bytes(&self.reasoner.save().unwrap().to_bytes()).unwrap();
        let workers = [1, 1, 2, 3][(self.seed as usize + self.shown.len()) % 4];
        (self.program, self.reasoner) = (program.clone(), reasoner_for(program, true, self.seed, workers));
        self.reasoner.restore(&snapshot, Gaps::Refuse).map(drop)
    }
}

fn halves() -> impl Iterator<Item = (Tick, u64)> {
    (0..LAST - 8).flat_map(|tick| [(tick, 0), (tick, 1)])
}

pub fn uninterrupted(program: &Program, seed: u64, workers: usize) -> Vec<(Tick, Facts)> {
    let mut run = Run::new(program, false, seed);
    run.reasoner = reasoner_for(program, false, seed, workers);
    for (tick, half) in halves() {
        run.push(tick, half);
        if workers > 1 && tick % 5 == 0 {
            run.evaluate(tick);
        }
    }
    run.finish()
}

pub fn assert_same(found: &[(Tick, Facts)], expected: &[(Tick, Facts)], context: &str) {
    assert_eq!(found.len(), expected.len(), "{context}");
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found, expected, "{context}");
    }
}

#[test]
fn a_run_that_is_saved_and_restored_shows_what_one_run_shows() {
    let mut accepted = 0;
    for seed in seeds(150) {
        let mut random = Rng::with_seed(seed);
        let [mut text, _] = programs(&mut random);
        if seed % 4 == 0 {
            text = format!("{DECLARATIONS}{}", random_rule(&mut random));
        }
        let Some(program) = checked(&text) else { continue };
        accepted += 1;
        let mut run = Run::new(&program, true, seed);
        for (tick, half) in halves() {
            while random.u8(..16) == 0 {
                run.restart(&program).unwrap_or_else(|error| panic!("seed {seed}: {error:?}\n{text}"));
            }
            run.push(tick, half);
            if random.u8(..3) == 0 {
                run.evaluate(tick - random.i64(0..3));
            }
        }
        assert_same(&run.finish(), &uninterrupted(&program, seed, 1), &format!("seed {seed}\n{text}"));
    }
    assert!(3 * accepted > 2 * seeds(150).count(), "the checker accepts only {accepted} programs");
}

#[test]
fn a_changed_program_that_may_go_on_shows_what_it_would_have_shown() {
    let (mut allowed, mut refused) = (0, 0);
    for seed in seeds(150) {
        let mut random = Rng::with_seed(seed);
        let [old_text, mut text] = programs(&mut random);
        if seed % 3 == 0 {
            text = format!("{}{STATE}{}", &text[..text.find(STATE).unwrap()], filled("q(K, V) :- F.", &mut random, 1));
            text = text.replace("<n>", "2");
        }
        // A constraint decides what goes into the state, which is then the old program's.
        let (Some(old), Some(new), false) = (checked(&old_text), checked(&text), old_text.contains(". :-")) else {
            continue;
        };
        let (mut run, cut) = (Run::new(&old, true, seed), random.usize(..halves().count()));
        for (tick, half) in halves().take(cut) {
            run.push(tick, half);
        }
        run.evaluate(LAST);
        if run.restart(&new).is_err() {
            refused += 1;
            continue;
        }
        allowed += 1;
        let before = run.shown.len();
        run.facts.retain(|(name, values)| new.find(name, values.len()).is_some());
        for (tick, half) in halves().skip(cut) {
            run.push(tick, half);
        }
        let context = format!("seed {seed}\n{old_text}\n{text}");
        assert_same(&run.finish()[before..], &uninterrupted(&new, seed, 1)[before..], &context);
    }
    assert!(2 * allowed > refused && 20 * refused > allowed, "{allowed} went on, and {refused} were refused");
}

/// The messages for what `new` lacks after `old` has run.
fn gaps(old: &str, new: &str) -> Vec<String> {
    let program = |rules| checked(&format!("stream e(k, v). stream f(k, v). input c(k, v). {rules}")).expect(rules);
    let mut run = Run::new(&program(old), true, 1);
    for (tick, half) in halves().take(64) {
        run.push(tick, half);
    }
    run.evaluate(LAST);
    match run.restart(&program(new)) {
        Ok(()) => Vec::new(),
        Err(RestoreError::Gaps(gaps)) => gaps.into_iter().map(|gap| gap.message).collect(),
        Err(RestoreError::Incompatible(message)) => vec![message],
    }
}

#[test]
fn another_threshold_a_shorter_window_and_a_rule_over_what_is_derived_go_on() {
    let same_but_for_a_number = [
        ("q(K) :- #count { T : [range 9] @T e(K, _) } >= N.", "1", "4"),
        ("q(K) :- #max { V : [range 9] some e(K, V) } > N.", "3", "1"),
        ("q(K) :- #min { V : [past] some e(K, V) } < N.", "1", "3"),
        ("q(K) :- #sum { V, T : [tumble 8] @T e(K, V) } > N.", "9", "3"),
        ("record q(K) :- #count { T : [range 9] @T e(K, _) } >= N, not @(now-1) [last 5] some q(K).", "3", "2"),
        ("q(K) :- [range N] some e(K, _).", "9", "3"),
        ("q(K) :- [range N] always e(K, _).", "9", "3"),
        ("q(K, M) :- M = #max { V : [range N] some e(K, V) }.", "9", "3"),
        ("q(K, V) :- [rows N of e by k] some e(K, V).", "3", "2"),
        ("record r(K) :- e(K, 1). q(K) :- [range N] some r(K).", "9", "3"),
    ];
    for (rule, old, new) in same_but_for_a_number {
        assert_eq!(gaps(&rule.replace('N', old), &rule.replace('N', new)), [""; 0], "{rule}");
    }
    let old = "unused(K) :- [range 9] some e(K, _). q(K) :- [past] some (e(K, V), f(K, V)). #show q.";
    let new = "now_too(V) :- f(_, V). q(A) :- [past] some (e(A, B), f(A, B)). unused(K) :- [range 9] some e(K, _).
        used(K) :- unused(K), K > 0.";
    assert_eq!(gaps(old, new), [""; 0]);
}

#[test]
fn the_state_of_a_template_is_found_when_another_use_comes_before_it() {
    let template = "template once(source, first) { insert seen(K) :- source(K). first(K) :- source(K), not seen(K). }
        template copy(from, to) { inner(K) :- from(K). to(K) :- inner(K). } key(K) :- e(K, _).";
    let (old, new) = (format!("{template} use once(key, q)."), format!("{template} use copy(q, s). use once(key, q)."));
    assert_eq!(gaps(&old, &new), [""; 0]);
}

#[test]
fn a_gap_names_the_rule_and_what_it_lacks() {
    let changes = [
        ("q(K) :- [range 3] some e(K, _).", "q(K) :- [range 9] some e(K, _)."),
        ("q(K) :- [range 9] some e(K, _).", "q(K, V) :- [range 9] some e(K, V)."),
        ("q(K) :- e(K, _).", "stream g(k). q(K) :- [range 2] some g(K)."),
        ("stream g(k: int). q(K) :- [range 2] some g(K).", "stream g(k: text). q(K) :- [range 2] some g(K)."),
        (
            "record r(K) :- e(K, 1). q(K) :- [range 3] some r(K).",
            "record r(K) :- e(K, 1). q(K) :- [range 9] some r(K).",
        ),
        ("q(K) :- e(K, _).", "insert q(K) :- e(K, _)."),
        ("q(K) :- e(K, _).", "q(K) :- [past] always e(K, _)."),
        ("b(1). q(K) :- [past] always (e(K, V), b(V)).", "b(2). q(K) :- [past] always (e(K, V), b(V))."),
        ("@3 e(1, 1). q(K) :- e(K, _).", "@4 e(1, 1). q(K) :- e(K, _)."),
        ("q(K) :- e(K, _).", "#clock 1s. q(K) :- e(K, _)."),
        ("q(K) :- e(K, _).", "#timeline -5.. . q(K) :- e(K, _)."),
    ];
    let messages: Vec<String> = changes.iter().map(|(old, new)| gaps(old, new).join("; ")).collect();
    insta::assert_snapshot!(messages.join("\n"), @r"
    the rule for `q` needs facts of `e` from @22 on, and through @29 only those were saved that the earlier rules needed
    the rule for `q` needs facts of `e` from @22 on, and through @29 only those were saved that the earlier rules needed
    the rule for `q` needs facts of `g` from @29 on, and the saved run did not have that stream
    the rule for `q` needs facts of `g` from @29 on, and the saved run read them by another declaration
    this rule reads `r` from @22 on, and the saved state has it from @28 on
    `q` is new, and lacks what the earlier ticks would have put in it
    this rule judges a formula over the whole past, and the saved state does not say for what that formula has held
    this rule judges a formula over the whole past, and the facts that it reads were others in the saved run
    the program's own facts for the ticks that have been read are not those of the saved run
    the state was saved with another `#clock`, so its ticks are other times
    the saved timeline starts at 0, and `#timeline` now says otherwise
    ");
}

#[test]
fn the_solver_keeps_its_choices() {
    let rules = "stream e(k, v). stream f(k, v). input c(k, v). slot(1..9).
        1 { q(K, S) : slot(S) } 1 :- K = 0..2. :- q(K, S), e(K, V), S != V + 1, now = 1. #show q.";
    let program = checked(rules).unwrap();
    let mut run = Run::new(&program, true, 0);
    for (key, value) in [(0, 6), (1, 2), (2, 8)] {
        run.reasoner.push_fact(program.find("e", 2).unwrap(), Some(1), &[key.into(), value.into()]);
    }
    run.reasoner.name_tick(4);
    run.evaluate(3);
    run.restart(&program).unwrap();
    run.restart(&program).unwrap();
    let chosen: Facts = [(0, 7), (1, 3), (2, 9)].map(|(key, slot)| ("q".into(), vec![key.into(), slot.into()])).into();
    assert!(run.finish().iter().all(|(_, facts)| *facts == chosen));
}

#[test]
fn a_snapshot_has_one_fact_for_each_row_of_a_window() {
    let program = checked(
        "stream e(k, v). input c(k, v). q(K) :- [past] some e(K, _). top(M) :- M = #max { V : [past] some e(_, V) }.",
    );
    let mut run = Run::new(&program.unwrap(), true, 0);
    for tick in 0..2000 {
        run.reasoner.push_fact(run.program.find("e", 2).unwrap(), Some(tick), &[(tick % 5).into(), (-tick).into()]);
    }
    run.evaluate(1998);
    // The latest of each key, the greatest, and the one of the open tick.
    assert_eq!(run.reasoner.save().unwrap().streams["e/2"].rows.count, 5 + 1 + 1);
}

#[test]
fn damaged_bytes_are_refused_or_do_no_harm() {
    let program =
        checked(&format!("{STATE} q(K, T) :- [range 3] @T r(K, _), [past] always [rows 2] some e(K, _).")).unwrap();
    let mut run = Run::new(&program, true, 3);
    for (tick, half) in halves().take(20) {
        run.push(tick, half);
    }
    run.evaluate(LAST);
    let (bytes, mut random) = (run.reasoner.save().unwrap().to_bytes(), Rng::with_seed(0));
    let new = reasoner_for(&program, true, 3, 1);
    for at in 0..bytes.len() {
        assert!(Snapshot::from_bytes(&bytes[..at]).is_err());
        let (mut damaged, mut reasoner) = (bytes.clone(), new.clone());
        damaged[at] ^= 1 << random.u8(..8);
        if Snapshot::from_bytes(&damaged).is_ok_and(|snapshot| reasoner.restore(&snapshot, Gaps::Accept).is_ok()) {
            reasoner.end_input();
            reasoner.run_through(LAST).unwrap();
        }
    }
}
