use fastrand::Rng;
use hashbrown::{HashMap, HashSet};

use super::{alphabet, checked, pick, run, words_up_to};
use crate::budget::Budget;
use crate::value::Value;
use crate::words::Limits;
use crate::words::axioms::{Flaw, axioms};
use crate::words::transducer::Transducer;

/// The programs have so few states that words of this length show every flaw.
const LONGEST: usize = 8;
const LARGEST_WINDOW: usize = 4;

/// A table of moves and outputs, which may peek at the next letter.
fn random_program(random: &mut Rng) -> String {
    let (states, peeks, keeps_letters) = (random.usize(1..=3), random.usize(..4) == 0, random.bool());
    let (is_cycle, is_shift) = (random.usize(..4) == 0, random.usize(..4) == 0);
    let mut text = "stream s(letter). #show out/2. at(0). delete at(P) :- at(P).".to_string();
    for (state, (number, letter)) in
        (0..states).flat_map(|state| ["a", "b"].into_iter().enumerate().map(move |letter| (state, letter)))
    {
        let next = if is_cycle {
            state + 1
        } else if is_shift {
            number
        } else {
            random.usize(..states)
        } % states;
        text += &format!(" insert at({next}) :- at({state}), s({letter}).");
        let outputs = if is_cycle && next > 0 { 0 } else { [0, 1, 1, 1, 2][random.usize(..5)] };
        for order in 0..outputs {
            let printed = if keeps_letters { letter } else { pick(random, &["a", "b"]) };
            let peek = if peeks {
                pick(random, &["", ", @(now+1) s(a)", ", not @(now+1) s(b)", ", @(now+1) s(_)"])
            } else {
                ""
            };
            text += &format!(" out({order}, {printed}) :- at({state}), s({letter}){peek}.");
        }
    }
    text + " out(0, a) :- s(c)."
}

/// Q on all short words, from runs of the engine.
struct Query(HashMap<Vec<usize>, Vec<Value>>);

impl Query {
    fn q(&self, word: &[usize]) -> &[Value] {
        &self.0[word]
    }

    fn k(&self, word: &[usize]) -> &[Value] {
        &self.q(word)[self.q(&word[..word.len().saturating_sub(1)]).len()..]
    }

    fn always(&self, holds: impl Fn(&[usize]) -> bool) -> bool {
        self.0.keys().all(|word| word.is_empty() || holds(word))
    }

    fn filters(&self, word: &[usize]) -> bool {
        let rest = self.q(&word[1..]);
        self.q(word) == rest || self.q(word) == [&[alphabet()[word[0]].clone()], rest].concat()
    }

    fn has_window(&self, size: usize) -> bool {
        self.always(|word| self.k(word) == self.k(&word[word.len().saturating_sub(size)..]))
    }

    fn tumbles(&self, size: usize) -> bool {
        self.always(|word| {
            self.k(word) == if word.len() % size == 0 { self.k(&word[word.len() - size..]) } else { &[] }
        })
    }

    /// How many short words differ in what K does after them.
    fn residuals(&self) -> usize {
        let after = |start: Vec<usize>| -> Vec<&[Value]> {
            words_up_to(2, 4)[1..].iter().map(|rest| self.k(&[&start[..], rest].concat())).collect()
        };
        words_up_to(2, 4).into_iter().map(after).collect::<HashSet<_>>().len()
    }
}

#[test]
fn the_axioms_are_those_of_their_definitions() {
    let mut random = Rng::with_seed(5);
    for _ in 0..150 {
        let text = random_program(&mut random);
        let (program, sources) = checked(&text).unwrap();
        let limits = Limits { max_states: 1000, budget: &Budget::default() };
        let machine = Transducer::compile(&program, &sources, &alphabet(), limits).unwrap();
        let apply = |word: &[usize]| -> Vec<Value> {
            machine.apply(word).iter().map(|&letter| machine.letters[letter].clone()).collect()
        };
        let query = Query(words_up_to(2, LONGEST).into_iter().map(|word| (word.clone(), apply(&word))).collect());
        for word in &words_up_to(2, 2)[1..] {
            let rows = run(&program, &word.iter().map(|&letter| vec![letter]).collect::<Vec<_>>(), true).concat();
            assert_eq!(query.q(word), rows.into_iter().map(|row| row[1].clone()).collect::<Vec<_>>(), "{text}");
        }

        let found = axioms(&machine, limits.budget).unwrap();
        let monotone = query.always(|word| query.q(word).starts_with(query.q(&word[..word.len() - 1])));
        let distributive = query.always(|word| {
            (0..word.len()).all(|cut| query.q(word) == [query.q(&word[..cut]), query.q(&word[cut..])].concat())
        });
        let keeps_or_drops = (0..2).all(|letter| alphabet()[letter..=letter].starts_with(query.q(&[letter])));
        let lengths = |allowed: &[usize]| monotone && query.always(|word| allowed.contains(&query.k(word).len()));
        let flags = [
            &found.monotone,
            &found.filter,
            &found.time_invariant_filter,
            &found.distributive,
            &found.synchronous,
            &found.no_dilation,
        ];
        let expected = [
            monotone,
            query.always(|word| query.filters(word)),
            distributive && keeps_or_drops,
            distributive,
            lengths(&[1]),
            lengths(&[0, 1]),
        ];
        assert_eq!(flags.map(Result::is_ok), expected, "{text}");

        let least =
            |first, holds: &dyn Fn(usize) -> bool| (first..=LARGEST_WINDOW).find(|&size| monotone && holds(size));
        let is_silent_below = |size| query.always(|word| word.len() >= size || query.k(word).is_empty());
        let expected = [
            least(0, &|size| query.has_window(size)),
            least(1, &|size| query.has_window(size) && is_silent_below(size)),
            least(1, &|size| query.tumbles(size)),
            monotone.then(|| query.residuals()),
        ];
        assert_eq!(
            [&found.window, &found.factor, &found.tumbling, &found.states].map(|number| number.clone().ok()),
            expected,
            "{text}"
        );

        let repeated = |before: &[usize], cycle: &[usize], times| apply(&[before, &cycle.repeat(times)].concat()).len();
        let stalls = |before: &[usize], cycle: &[usize]| repeated(before, cycle, 12) == repeated(before, cycle, 24);
        match &found.infinite_to_infinite {
            Err(Flaw::Stalls(before, cycle)) => assert!(stalls(before, cycle), "{text}"),
            _ => assert!(
                !query
                    .0
                    .keys()
                    .filter(|word| word.len() <= 5)
                    .any(|word| (0..word.len()).any(|cut| stalls(&word[..cut], &word[cut..]))),
                "{text}"
            ),
        }
        if let Err(Flaw::Unfiltered(word)) = &found.filter {
            assert!(
                !query.filters(word) && query.always(|other| other.len() >= word.len() || query.filters(other)),
                "{text}"
            );
        }
        if let Err(Flaw::Remembers { before, word, repeatable }) = &found.window {
            let pumped =
                [&word[..repeatable.start], &word[repeatable.clone()].repeat(5), &word[repeatable.end..]].concat();
            let kernel = |word: &[usize]| apply(word).split_off(apply(&word[..word.len() - 1]).len());
            assert_ne!(kernel(&pumped), kernel(&[&before[..], &pumped].concat()), "{text}");
        }
    }
}
