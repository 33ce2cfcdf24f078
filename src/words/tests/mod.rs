//! The machines against the reasoner itself, and the axioms against their definitions, on random programs.

mod axioms;
mod budget;
mod equiv;
mod machines;

use fastrand::Rng;

use crate::check::{Checked, Unit, check};
use crate::diagnostic::Sources;
use crate::program::{Program, Timeline};
use crate::reasoner::{Compiled, Reasoner};
use crate::value::{Tick, Value};

fn checked(text: &str) -> Option<(Program, Sources)> {
    let no_files = |_: &_| Err(std::io::ErrorKind::NotFound.into());
    let checked = check(&mut Default::default(), "p.lars".as_ref(), text, &Default::default(), &no_files);
    match (checked.has_errors(), checked) {
        (false, Checked { unit: Unit::Program(program), sources, .. }) => Some((program, sources)),
        _ => None,
    }
}

fn alphabet() -> [Value; 2] {
    ["a".into(), "b".into()]
}

/// All words of up to `longest` letters below `letters`, the shorter ones first.
fn words_up_to(letters: usize, longest: usize) -> Vec<Vec<usize>> {
    let of_length = |length: usize| {
        let word = move |number: usize| (0..length as u32).map(|digit| number / letters.pow(digit) % letters).collect();
        (0..letters.pow(length as u32)).map(word)
    };
    (0..=longest).flat_map(of_length).collect()
}

/// The rows that a fresh reasoner shows at each tick, sorted, when `ticks` has the letters of the stream `s`.
fn run(program: &Program, ticks: &[Vec<usize>], ends_with_them: bool) -> Vec<Vec<Vec<Value>>> {
    let timeline = ends_with_them.then_some(Timeline { first: 0, last: Some(ticks.len() as Tick - 1) });
    let compiled = Compiled::new(&Program { timeline, ..program.clone() }, &Default::default());
    let mut reasoner = Reasoner::new(&compiled, &Default::default());
    reasoner.name_tick(0);
    for (tick, letters) in ticks.iter().enumerate() {
        for &letter in letters {
            reasoner.push_fact(program.find("s", 1).unwrap(), Some(tick as Tick), &alphabet()[letter..=letter]);
        }
    }
    reasoner.end_input();
    let shown_at = |tick| {
        reasoner.run_through(tick).unwrap();
        let mut rows: Vec<_> =
            reasoner.facts(program.shown[0].relation).map(|row| reasoner.interner().values(row)).collect();
        rows.sort();
        rows
    };
    (0..ticks.len() as Tick).map(shown_at).collect()
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn random_formula(random: &mut Rng, depth: usize, windows: &[&str]) -> String {
    const LEAVES: [&str; 14] = [
        "s(a)",
        "s(b)",
        "s(a)",
        "s(b)",
        "s(_)",
        "[past] on",
        "[past] seen",
        "now \\ 3 = 1",
        "(now - 4) \\ 2 = 1",
        "now > 6",
        "[past] some s(b)",
        "[past] always s(a)",
        "#count { T : [range 2] @T s(a) } = 2",
        "not not (last(L), now - L > 3)",
    ];
    let inner = |random: &mut Rng| random_formula(random, depth - 1, windows);
    match if depth == 0 { 0 } else { random.usize(..9) } {
        0 => pick(random, &LEAVES).into(),
        1 => format!("not {}", inner(random)),
        2 => format!("({}, {})", inner(random), inner(random)),
        3 => format!("({} or {})", inner(random), inner(random)),
        4 => format!("@(now{}) {}", pick(random, &["-1", "-2", "+1"]), inner(random)),
        _ => format!("{} {} {}", pick(random, windows), pick(random, &["some", "always"]), inner(random)),
    }
}

const TIME_WINDOWS: [&str; 9] = [
    "[range 1]",
    "[range 2]",
    "[range 3]",
    "[all] [range 2]",
    "[ahead 1]",
    "[range 1 ahead 1]",
    "[tumble 2]",
    "[range 1 step 3]",
    "[past]",
];

/// A program over the stream `s` that shows `out`, with `body` and with state of every kind for it to read.
fn with_state(body: &str) -> String {
    format!(
        "stream s(letter). #show out/1.
         insert on :- s(a), not on. delete on :- s(a), on.
         record seen :- s(b), not @(now-1) seen.
         insert last(now) :- s(a). delete last(T) :- last(T), s(a).
         out(a) :- {body}."
    )
}
