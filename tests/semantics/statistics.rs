//! Statistics and rankings of long windows with values of all kinds agree with sorting the window at each tick.

use std::collections::BTreeSet;

use fastrand::Rng;
use tidelog::{Program, Reasoner, Value};

use crate::replay::{Event, is_close, replay, rows};
use crate::seeds;
use crate::tree::join;

const KEYS: i64 = 2;
const LAST: i64 = 50;

/// The derived order is the sorting order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Datum {
    Null,
    Number { quarters: i64, is_float: bool },
    Text(&'static str),
}

impl Datum {
    fn random(rng: &mut Rng, offset: i64, spread: i64) -> Datum {
        match rng.u8(..20) {
            0 => Datum::Null,
            1 => Datum::Text(["a", "b", "some longer text"][rng.usize(..3)]),
            2..8 => Datum::Number { quarters: 4 * offset + rng.i64(-4 * spread..4 * spread), is_float: true },
            _ => Datum::Number { quarters: 4 * (offset + rng.i64(-spread..spread)), is_float: false },
        }
    }

    fn quarters(self) -> Option<i64> {
        if let Datum::Number { quarters, .. } = self { Some(quarters) } else { None }
    }

    fn value(self) -> Value {
        match self {
            Datum::Null => Value::Null,
            Datum::Number { quarters, is_float: true } => Value::Float(quarters as f64 / 4.0),
            Datum::Number { quarters, is_float: false } => Value::Int(quarters / 4),
            Datum::Text(text) => text.into(),
        }
    }
}

struct Row {
    tick: i64,
    key: i64,
    datum: Datum,
    id: i64,
}

/// Whether a window has a row at a tick.
type Filter = Box<dyn Fn(&Row, i64, &[Row]) -> bool>;

fn window(rng: &mut Rng) -> (String, Filter) {
    let (size, step) = (rng.i64(1..25), rng.i64(1..8));
    let ends_at = move |row: &Row, end: i64| end - size < row.tick && row.tick <= end;
    match rng.u8(..6) {
        0 | 1 => (format!("[last {size}]"), Box::new(move |row, now, _| ends_at(row, now))),
        2 => ("[past]".into(), Box::new(|row, now, _| row.tick <= now)),
        3 => {
            (format!("[tumble {size} step {step}]"), Box::new(move |row, now, _| ends_at(row, now - (now + 1) % step)))
        }
        4 => (
            format!("[each {size} step {step}]"),
            Box::new(move |row, now, _| (now + 1) % step == 0 && ends_at(row, now)),
        ),
        _ => (
            format!("[rows {size} of v by key]"),
            Box::new(move |row, now, all| {
                let later = all.iter().filter(|other| other.key == row.key && other.id > row.id && other.tick <= now);
                row.tick <= now && (later.count() as i64) < size
            }),
        ),
    }
}

fn deviation(quarters: &[i64]) -> Option<f64> {
    let n = quarters.len() as i128;
    let sum: i128 = quarters.iter().map(|&x| i128::from(x)).sum();
    let squares: i128 = quarters.iter().map(|&x| i128::from(x).pow(2)).sum();
    (n > 1).then(|| ((n * squares - sum * sum) as f64 / (n * (n - 1)) as f64).sqrt() / 4.0)
}

#[test]
fn statistics_and_rankings_agree_with_sorting() {
    for seed in seeds(60) {
        let mut rng = Rng::with_seed(seed);
        let (offset, spread) = ([0, 0, 1_000_000_000_000][rng.usize(..3)], [2, 10, 1000][rng.usize(..3)]);
        let mut all = Vec::new();
        for tick in 0..LAST - 10 {
            for _ in 0..[0, 0, 1, 1, 2, 9][rng.usize(..6)] {
                let (key, datum) = (rng.i64(0..KEYS), Datum::random(&mut rng, offset, spread));
                all.push(Row { tick, key, datum, id: all.len() as i64 });
            }
        }
        let ((window, has), percent, count) = (window(&mut rng), rng.usize(0..=100), rng.usize(1..6));
        let set = format!("{{ X, I : {window} some v(K, X, I) }}");
        let text = format!(
            "#timeline 0..{LAST}. stream v(key, x, id).
            quantile(K, Q) :- Q = #quantile({}.{:02}) {set}.
            median(K, M) :- M = #median {set}.
            stddev(K, S) :- S = #stddev {set}.
            top(K, Y, J) :- (Y, J) = #top({count}) {set}.
            bottom(K, Y) :- Y = #bottom({count}) {{ X : {window} some v(K, X, _) }}.",
            percent / 100,
            percent % 100
        );
        let event = |row: &Row| Event {
            tick: row.tick,
            adds: true,
            relation: "v",
            values: vec![row.key.into(), row.datum.value(), row.id.into()],
        };
        let events: Vec<Event> = all.iter().map(event).collect();
        let found = replay(Reasoner::new(&Program::compile(&text).unwrap()), &events, 0..=LAST, seed);

        for (now, (_, shown)) in (0..).zip(found) {
            for key in 0..KEYS {
                let context = || format!("seed {seed}, tick {now}, key {key}\n{text}\n{}", join(&events, " "));
                let of_key = |relation| -> Vec<&[Value]> {
                    let own = rows(&shown, relation).into_iter().filter(|row| row[0] == Value::Int(key));
                    own.map(|row| &row[1..]).collect()
                };
                let expect = |relation, expected: Vec<Vec<Value>>| {
                    let found = of_key(relation);
                    let is_same = found.len() == expected.len() && expected.iter().all(|row| found.contains(&&row[..]));
                    assert!(is_same, "{relation} has {found:?}, not {expected:?}: {}", context());
                };
                let in_window =
                    all.iter().filter(|row| row.key == key && row.datum != Datum::Null && has(row, now, &all));
                let sorted: BTreeSet<(Datum, i64)> = in_window.map(|row| (row.datum, row.id)).collect();
                let distinct: BTreeSet<Datum> = sorted.iter().map(|&(datum, _)| datum).collect();
                expect("top", sorted.iter().rev().take(count).map(|&(x, id)| vec![x.value(), id.into()]).collect());
                expect("bottom", distinct.iter().take(count).map(|x| vec![x.value()]).collect());

                let numbers: Vec<Datum> = sorted.iter().map(|&(x, _)| x).filter(|x| x.quarters().is_some()).collect();
                let quarters: Vec<i64> = numbers.iter().filter_map(|x| x.quarters()).collect();
                let n = numbers.len();
                let quantile = numbers.get((percent * n).div_ceil(100).max(1) - 1);
                expect("quantile", quantile.iter().map(|x| vec![x.value()]).collect());
                let median = (n > 0).then(|| (quarters[(n - 1) / 2] + quarters[n / 2]) as f64 / 8.0);
                expect("median", median.iter().map(|&x| vec![Value::Float(x)]).collect());
                match (&of_key("stddev")[..], deviation(&quarters)) {
                    ([], None) => {}
                    ([[found]], Some(expected)) if is_close(found, expected) => {}
                    (found, expected) => panic!("stddev has {found:?}, not {expected:?}: {}", context()),
                }
            }
        }
    }
}
