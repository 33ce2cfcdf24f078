//! `#least` and `#greatest` on graphs whose edges come and go agree with deriving every value and keeping the best.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tidelog::{Program, Reasoner};

use crate::replay::{Event, replay, rows};
use crate::seeds;
use crate::tree::join;

const LAST: i64 = 30;

const RULES: &str = "
    #timeline 0..30. stream seen(from, to, weight). table built(from, to, weight). table start(node).
    edge(A, B, W) :- built(A, B, W) or [last 6] some seen(A, B, W).

    use graph::shortest(edge, start, distance).

    #least near/2.
    near(S, 0) :- start(S).
    near(B, E) :- near(A, D), edge(A, B, W), E = W + D, E <= 7.

    #greatest width/2.
    width(S, 9) :- start(S).
    width(B, #min(D, W)) :- width(A, D), edge(A, B, W).

    #greatest fuel/2.
    fuel(S, 8) :- start(S).
    fuel(B, F - W) :- fuel(A, F), edge(A, B, W), F >= W.

    #least even/2. #least odd/2.
    even(S, 0) :- start(S).
    odd(B, D + W) :- even(A, D), edge(A, B, W).
    even(B, D + W) :- odd(A, D), edge(A, B, W).

    #least hub/2.
    hub(S, 0) :- start(S).
    hub(B, D + 1) :- hub(A, D), cheap(A), edge(A, B, _).
    cheap(A) :- hub(A, D), D < 2.

    #least between/3.
    between(A, B, W) :- edge(A, B, W).
    between(A, C, D + E) :- between(A, B, D), between(B, C, E).

    link(A, B) :- edge(A, B, _).
    use graph::components(link, component).";

type Edge = [i64; 3];

/// All pairs of a node and a value that the seeds lead to. No best value is as large as 60.
fn explore(seeds: Vec<(i64, i64)>, edges: &[Edge], step: impl Fn(i64, i64) -> Option<i64>) -> BTreeSet<(i64, i64)> {
    let (mut reached, mut open) = (BTreeSet::new(), seeds);
    while let Some((node, value)) = open.pop() {
        if value < 60 && reached.insert((node, value)) {
            let onward = edges.iter().filter(|edge| edge[0] == node);
            open.extend(onward.filter_map(|&[_, to, weight]| Some((to, step(value, weight)?))));
        }
    }
    reached
}

fn greatest(pairs: BTreeSet<(i64, i64)>) -> BTreeMap<i64, i64> {
    pairs.into_iter().collect()
}

fn least(pairs: BTreeSet<(i64, i64)>) -> BTreeMap<i64, i64> {
    let mut best = BTreeMap::new();
    for (node, value) in pairs {
        best.entry(node).or_insert(value);
    }
    best
}

/// Each relation with its rows, as they print.
fn expected(nodes: i64, starts: &[i64], edges: &[Edge]) -> Vec<(&'static str, BTreeSet<String>)> {
    let from = |value| starts.iter().map(|&node| (node, value)).collect::<Vec<_>>();
    let print = |best: BTreeMap<i64, i64>| best.iter().map(|(node, value)| format!("{node},{value}")).collect();
    let add = |value, weight| Some(value + weight);

    // A second copy of each node stands for having taken an odd number of edges.
    let crossing: Vec<Edge> = edges.iter().flat_map(|&[a, b, w]| [[a, b + nodes, w], [a + nodes, b, w]]).collect();
    let mut even = least(explore(from(0), &crossing, add));
    let odd = even.split_off(&nodes).into_iter().map(|(node, value)| (node - nodes, value)).collect();

    let mut between = BTreeSet::new();
    for node in 0..nodes {
        let first = edges.iter().filter(|edge| edge[0] == node).map(|edge| (edge[1], edge[2])).collect();
        between.extend(least(explore(first, edges, add)).iter().map(|(to, value)| format!("{node},{to},{value}")));
    }
    let links: Vec<Edge> = edges.iter().flat_map(|&[a, b, w]| [[a, b, w], [b, a, w]]).collect();
    let labels = explore(links.iter().map(|link| (link[0], link[0])).collect(), &links, |label, _| Some(label));
    vec![
        ("distance", print(least(explore(from(0), edges, add)))),
        ("near", print(least(explore(from(0), edges, |d, w| (d + w <= 7).then_some(d + w))))),
        ("width", print(greatest(explore(from(9), edges, |d, w| Some(d.min(w)))))),
        ("fuel", print(greatest(explore(from(8), edges, |f, w| (f >= w).then_some(f - w))))),
        ("even", print(even)),
        ("odd", print(odd)),
        ("hub", print(least(explore(from(0), edges, |d, _| (d < 2).then_some(d + 1))))),
        ("between", between),
        ("component", print(least(labels))),
    ]
}

#[test]
fn extremes_follow_a_changing_graph() {
    let program = Program::compile(RULES).unwrap();
    for seed in seeds(30) {
        let mut rng = Rng::with_seed(seed);
        let nodes = rng.i64(2..8);
        let (mut events, mut graphs) = (Vec::new(), Vec::new());
        let (mut built, mut starts, mut seen) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for tick in 0..=LAST {
            for _ in 0..[0, 1, 2, 6][rng.usize(..4)] {
                let edge: Edge = [rng.i64(0..nodes), rng.i64(0..nodes), rng.i64(0..5)];
                let (relation, adds, values) = match rng.u8(..10) {
                    0 | 1 => ("start", starts.insert(edge[0] / 2) || !starts.remove(&(edge[0] / 2)), vec![edge[0] / 2]),
                    2 | 3 => {
                        built.insert(edge);
                        ("built", true, edge.to_vec())
                    }
                    4 | 5 => {
                        let edge = rng.choice(&built).copied().unwrap_or(edge);
                        built.remove(&edge);
                        ("built", false, edge.to_vec())
                    }
                    _ => {
                        seen.push((tick, edge));
                        ("seen", true, edge.to_vec())
                    }
                };
                events.push(Event { tick, adds, relation, values: values.into_iter().map(Into::into).collect() });
            }
            seen.retain(|&(at, _)| at > tick - 6);
            let edges: Vec<Edge> = seen.iter().map(|&(_, edge)| edge).chain(built.iter().copied()).collect();
            graphs.push((Vec::from_iter(starts.iter().copied()), edges));
        }
        let found = replay(Reasoner::new(&program), &events, 0..=LAST, seed);
        for (tick, ((_, shown), (starts, edges))) in found.iter().zip(graphs).enumerate() {
            for (relation, expected) in expected(nodes, &starts, &edges) {
                let found: BTreeSet<String> = rows(shown, relation).into_iter().map(|row| join(row, ",")).collect();
                assert_eq!(found, expected, "{relation} at tick {tick}, seed {seed}\n{}", join(&events, " "));
            }
        }
    }
}
