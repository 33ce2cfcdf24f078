//! The templates that go through a key's rows in order agree with a loop over the rows, and keep little of them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tidelog::{Limits, Program, Reasoner, Value};

use crate::replay::{Event, is_close, replay, rows};
use crate::seeds;
use crate::tree::join;

const GAP: i64 = 3;

const RULES: &str = "
    #timeline 0.. . stream row(key, id, value).
    use temporal::previous(row, paired).
    use temporal::ewma(row, average, 0.3).
    use temporal::session_totals(row, closed, 3).";

struct Session {
    first: i64,
    last: i64,
    count: i64,
    sum: i64,
}

#[test]
fn previous_ewma_and_session_totals_agree_with_a_loop() {
    let program = Program::compile(RULES).unwrap();
    for seed in seeds(30) {
        let mut rng = Rng::with_seed(seed);
        let mut events = Vec::new();
        for tick in 0..40 {
            for _ in 0..[0, 0, 0, 1, 2, 7][rng.usize(..6)] {
                let value = if rng.u8(..8) == 0 { Value::Null } else { rng.i64(1..5).into() };
                let values = vec![rng.i64(0..3).into(), (events.len() as i64).into(), value];
                events.push(Event { tick, adds: true, relation: "row", values });
            }
        }
        let found = replay(Reasoner::new(&program), &events, 0..=45, seed);

        let (mut latest, mut averages, mut sessions) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (now, (_, shown)) in (0..).zip(found) {
            let (mut paired, mut closed) = (BTreeSet::new(), BTreeSet::new());
            for event in events.iter().filter(|event| event.tick == now) {
                let [Value::Int(key), id, value] = &event.values[..] else { unreachable!() };
                paired.extend(latest.insert(*key, value).map(|before| format!("{key},{id},{value},{before}")));
                let session = sessions.entry(*key).or_insert(Session { first: now, last: now, count: 0, sum: 0 });
                (session.last, session.count) = (now, session.count + 1);
                if let Value::Int(value) = *value {
                    session.sum += value;
                    let average = averages.entry(*key).or_insert(value as f64);
                    *average += 0.3 * (value as f64 - *average);
                }
            }
            for (key, Session { first, last, count, sum }) in sessions.extract_if(.., |_, open| open.last + GAP == now)
            {
                closed.insert(format!("{key},{first},{last},{count},{sum}"));
            }

            let context = format!("seed {seed}, tick {now}\n{}", join(&events, " "));
            let printed = |relation| rows(&shown, relation).into_iter().map(|row| join(row, ",")).collect();
            assert_eq!((paired, closed), (printed("paired"), printed("closed")), "{context}");
            let found = rows(&shown, "average");
            let is_same =
                |(row, (&key, &average)): (&&[Value], _)| row[0] == Value::Int(key) && is_close(&row[1], average);
            let agrees = found.len() == averages.len() && found.iter().zip(&averages).all(is_same);
            assert!(agrees, "{found:?} is not {averages:?}: {context}");
        }
    }
}

#[test]
fn their_memory_does_not_grow_with_the_rows_of_a_key() {
    let program = Program::compile(RULES).unwrap();
    let mut reasoner = Reasoner::with_limits(&program, Limits::default().max_memory(256 << 10));
    // One session lasts throughout. Nine thousand rows would not fit in the limit.
    for id in 0..9_000 {
        reasoner.push(id / 3, "row", &[1.into(), (id % 3).into(), (id * 7919 % 101).into()]).unwrap();
        if id % 30 == 29 {
            reasoner.advance(id / 3).unwrap();
        }
    }
    reasoner.advance(2_999 + GAP).unwrap();
    let sum: i64 = (0..9_000).map(|id| id * 7919 % 101).sum();
    let session = format!("closed(1,0,2999,9000,{sum})");
    assert!(reasoner.facts().unwrap().iter().any(|fact| fact.to_string() == session));
}

#[test]
fn the_edges_of_components_may_be_chosen() {
    let rules = "edge(1, 2; 3, 4). { edge(2, 3) }. use graph::components(edge, part). :- not part(4, 1). #show part/2.";
    let mut reasoner = Reasoner::new(&Program::compile(rules).unwrap());
    reasoner.advance(0).unwrap();
    let mut parts: Vec<String> = reasoner.facts().unwrap().iter().map(ToString::to_string).collect();
    parts.sort();
    assert_eq!(parts, ["part(1,1)", "part(2,1)", "part(3,1)", "part(4,1)"]);
}

#[test]
fn a_template_of_the_program_cannot_take_the_least_of_a_choice() {
    let rules = "{ edge(2, 3) }.
        template own(link/2, out/2) { #least component_label/2. component_label(X, Y) :- link(X, Y). out(X, Y) :- component_label(X, Y). }
        use own(edge, part).";
    assert_eq!(Program::compile(rules).err().unwrap().diagnostics()[0].code, "unsupported");
}
