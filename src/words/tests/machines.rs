use fastrand::Rng;

use super::{TIME_WINDOWS, alphabet, checked, random_formula, run, with_state};
use crate::budget::Budget;
use crate::value::Value;
use crate::words::bounds::{Memory, bounds};
use crate::words::transducer::Transducer;
use crate::words::{Limits, NoResult};

/// Checks the machine on words that are long enough for every horizon, with long runs of one letter among them.
fn check_machine(text: &str, random: &mut Rng, max_states: usize) -> Result<(), NoResult> {
    let (program, sources) = checked(text).ok_or(NoResult::Error("the program has errors".into()))?;
    let machine =
        Transducer::compile(&program, &sources, &alphabet(), Limits { max_states, budget: &Budget::default() })?;
    for longest_run in [1, 1, 2, 3, 6, 30] {
        let word: Vec<usize> =
            (0..random.usize(1..12)).flat_map(|_| vec![random.usize(..2); random.usize(1..=longest_run)]).collect();
        let ticks: Vec<Vec<usize>> = word.iter().map(|&letter| vec![letter]).collect();
        let expected: Vec<Value> = run(&program, &ticks, true).concat().concat();
        let printed: Vec<Value> =
            machine.apply(&word).into_iter().map(|letter| machine.letters[letter].clone()).collect();
        assert_eq!(printed, expected, "on {word:?}:\n{text}");
    }
    Ok(())
}

#[test]
fn a_machine_prints_what_the_engine_shows() {
    let (mut random, windows) =
        (Rng::with_seed(1), [&TIME_WINDOWS[..], &["[rows 2]", "[rows 1 of s by letter]"]].concat());
    let mut finite = 0;
    for _ in 0..30 {
        let text = with_state(&format!("s(_), {}", random_formula(&mut random, 2, &windows))) + " out(b) :- s(b).";
        finite += usize::from(check_machine(&text, &mut random, 300).is_ok());
    }
    assert!(finite >= 15, "only {finite} programs had a machine");
}

#[test]
fn ticks_may_be_kept_compared_and_placed() {
    let programs = [
        "insert due(now + 3) :- s(a). delete due(T) :- due(T), T <= now. out(a) :- due(now).",
        "insert first(now) :- s(a), not first(_). out(b) :- first(T), (now - T) \\ 4 = 3.",
        "last(0). insert last(now) :- s(b). delete last(T) :- last(T), s(b). out(a) :- last(T), T + 5 < now.",
        "out(now - T) :- [range 3] @T s(a).",
        "out(X) :- M = #max { T : [range 4] @T s(b) }, [range 4] @(M - 1) s(X).",
        "@(T + 2) echo(X) :- [range 3] @T s(X). out(X) :- echo(X).",
        "@(T + 1) on :- [range 3] @T on, @T s(a). @T on :- [range 3] @T s(b). out(a) :- on.",
        "@(now + 1) next :- s(a). out(a) :- @(now + 1) next.",
        "out(X) :- s(X), @(now + 2) 1 < 2.",
        "out(X) :- s(X), @(now + 2) @(now - 3) s(X).",
        "out(X) :- s(X), now = 9.",
        "gap(2). out(X) :- gap(N), [range 3] @(now - N) s(X).",
        "out(X) :- [rows 1 of s by letter] @T s(X), T < now - 2.",
        "one | two :- s(a). :- two. out(a) :- one, not @(now-1) s(a).",
    ];
    let mut random = Rng::with_seed(2);
    for rules in programs {
        assert_eq!(
            check_machine(&format!("stream s(letter). #show out/1. {rules}"), &mut random, 3000),
            Ok(()),
            "{rules}"
        );
    }
}

#[test]
fn a_wide_always_has_few_states() {
    let text = "stream s(letter). #show out/1. out(X) :- [range 25] always s(X).";
    assert_eq!(check_machine(text, &mut Rng::with_seed(3), 1500), Ok(()));
}

/// Over two letters there are only so many values, so memory that does not grow with the stream has an end.
#[test]
fn only_a_program_whose_memory_grows_with_the_stream_has_endlessly_many_states() {
    let (mut random, mut bounded) = (Rng::with_seed(4), 0);
    for _ in 0..30 {
        let text = with_state(&random_formula(&mut random, 1, &TIME_WINDOWS)).replace("last(now)", "last(1)");
        let Some((program, _)) = checked(&text).filter(|_| !text.contains("last(L)")) else { continue };
        if bounds(&program).total.memory.value < Memory::Stream {
            assert_eq!(check_machine(&text, &mut random, 20_000), Ok(()), "{text}");
            bounded += 1;
        }
    }
    assert!(bounded >= 15, "only {bounded} programs had bounded memory");
}
