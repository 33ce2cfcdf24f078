use fastrand::Rng;

use super::{TIME_WINDOWS, alphabet, checked, random_formula, run, with_state, words_up_to};
use crate::budget::Budget;
use crate::words::Limits;
use crate::words::equiv::{Scope, difference};

/// Streams of up to this many ticks are all tried.
const LONGEST: usize = 3;

#[test]
fn a_difference_is_real_and_no_shorter_stream_has_one() {
    let (mut random, mut verdicts) = (Rng::with_seed(6), [0; 2]);
    let edits = [
        ("range 2", "range 3"),
        ("some", "always"),
        ("now-1", "now-2"),
        ("s(a)", "not not s(a)"),
        ("s(_)", "(s(a) or s(b))"),
    ];
    for _ in 0..40 {
        let (body, (old, new)) = (random_formula(&mut random, 2, &TIME_WINDOWS), edits[random.usize(..edits.len())]);
        let texts = [with_state(&body), with_state(&body.replacen(old, new, 1))];
        let [Some(first), Some(second)] = texts.each_ref().map(|text| checked(text).filter(|_| texts[0] != texts[1]))
        else {
            continue;
        };
        let limits = Limits { max_states: 400, budget: &Budget::default() };
        let domain = alphabet();
        let scope = Scope::new([(&first.0, &first.1), (&second.0, &second.1)], &domain, limits.budget).unwrap();
        let Ok(found) = difference(&scope, limits) else {
            continue;
        };
        let first_difference = |ticks: &[Vec<usize>]| {
            let shown = [&first.0, &second.0].map(|program| run(program, ticks, false));
            shown[0].iter().zip(&shown[1]).position(|(one, other)| one != other)
        };
        if let Some(found) = &found {
            let letters = |facts: &Vec<String>| {
                (0..2).filter(|&letter| facts.concat().contains(["s(a)", "s(b)"][letter])).collect()
            };
            assert_eq!(
                first_difference(&found.stream.iter().map(letters).collect::<Vec<_>>()),
                Some(found.tick),
                "{texts:#?}"
            );
        }
        for sets in &words_up_to(4, found.as_ref().map_or(LONGEST, |found| LONGEST.min(found.stream.len() - 1)))[1..] {
            let ticks: Vec<Vec<usize>> =
                sets.iter().map(|set| (0..2).filter(|letter| set >> letter & 1 == 1).collect()).collect();
            assert_eq!(first_difference(&ticks), None, "on {ticks:?}: {texts:#?}");
        }
        verdicts[usize::from(found.is_some())] += 1;
    }
    assert!(verdicts.iter().all(|&count| count >= 3), "{verdicts:?}");
}
