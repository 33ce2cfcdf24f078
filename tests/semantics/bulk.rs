//! Tables of thousands of rows, which fill the engine's batches many times over, against nested loops.

use std::collections::{BTreeMap, BTreeSet};

use tidelog::{Program, Reasoner};

const PROGRAM: &str = "
    stream edge(x: int, y: int).
    input weight(x: int, w: int).
    link(X, Y) :- [last 3] some edge(X, Y).
    two(X, Z) :- link(X, Y), link(Y, Z), X < 5, Z \\ 7 = 0.
    triangle(X, Z) :- link(X, Y), link(Y, Z), link(Z, X).
    one_way(X, Y) :- link(X, Y), not link(Y, X), X \\ 9 = 1.
    near(X, W) :- link(X, X + 1), weight(0, W), W > X, W <= X + 2.
    heavy(X, N) :- link(X, 0), X < 9, N = #sum { W : weight(X \\ 2, W), W \\ 3 = X \\ 3 }.
    step(X, I) :- link(0, X), X < 4, I = X..400.
    alike(X, Y) :- link(X, 0), link(0, Y), X / 3 = Y \\ 50.
    reach(Y) :- link(1, Y).
    reach(Z) :- reach(Y), link(Y, Z), Y > 0.
    busy(X, N) :- N = #count { Y, T : [last 3] @T edge(X, Y) }.
    top(X, M) :- M = #max { Y : link(X, Y) }.
    bottom(X, M) :- M = #min { Y, T : [last 3] @T edge(X, Y), Y > 5 }.
    latest(X, Y) :- [rows 2 of edge by x] some edge(X, Y).
    #show two/2. #show triangle/2. #show one_way/2. #show near/2. #show heavy/2. #show step/2. #show reach/1.
    #show top/2. #show bottom/2. #show alike/2. #show busy/2. #show latest/2.";

const VERTICES: i64 = 400;

/// What holds after these ticks, each with its distinct edges in the order of arrival.
fn expected(ticks: &[Vec<(i64, i64)>]) -> BTreeSet<String> {
    let recent = ticks[ticks.len().saturating_sub(3)..].concat();
    let links: BTreeSet<(i64, i64)> = recent.iter().copied().collect();
    let from = |x: i64| links.range((x, 0)..(x + 1, 0)).map(|&(_, y)| y);
    let mut facts = BTreeSet::new();
    let mut add = |holds: bool, name: &str, a: i64, b: i64| facts.extend(holds.then(|| format!("{name}({a},{b})")));
    for &(x, y) in &links {
        for z in from(y) {
            add(x < 5 && z % 7 == 0, "two", x, z);
            add(links.contains(&(z, x)), "triangle", x, z);
        }
        add(!links.contains(&(y, x)) && x % 9 == 1, "one_way", x, y);
        (x + 1..=x + 2).for_each(|w| add(y == x + 1 && w < VERTICES, "near", x, w));
        from(0).for_each(|z| add(y == 0 && x / 3 == z % 50, "alike", x, z));
        if y == 0 && x < 9 {
            add(true, "heavy", x, (0..VERTICES).filter(|w| w % 3 == x % 3).sum());
        }
        if x == 0 && y < 4 {
            (y..=400).for_each(|int| add(true, "step", y, int));
        }
    }
    let mut rows: BTreeMap<i64, Vec<i64>> = BTreeMap::new();
    ticks.concat().into_iter().for_each(|(x, y)| rows.entry(x).or_default().push(y));
    for (x, ys) in rows {
        ys.iter().rev().take(2).for_each(|&y| add(true, "latest", x, y));
        let count = recent.iter().filter(|edge| edge.0 == x).count() as i64;
        add(count > 0, "busy", x, count);
        from(x).max().into_iter().for_each(|y| add(true, "top", x, y));
        from(x).find(|&y| y > 5).into_iter().for_each(|y| add(true, "bottom", x, y));
    }
    let mut open: Vec<i64> = from(1).collect();
    while let Some(y) = open.pop() {
        if facts.insert(format!("reach({y})")) && y > 0 {
            open.extend(from(y));
        }
    }
    facts
}

#[test]
fn large_joins_agree_with_nested_loops() {
    let program = Program::compile(&format!("{PROGRAM} weight(0..1, 0..{}).", VERTICES - 1)).unwrap();
    let (mut reasoner, mut rng) = (Reasoner::new(&program), fastrand::Rng::with_seed(7));
    let (mut ticks, mut held) = (Vec::new(), BTreeSet::new());
    for (tick, size) in (0..).zip([900, 3, 1200, 700, 0, 40, 1, 600, 0, 0, 0]) {
        let mut edges = Vec::new();
        for _ in 0..size {
            // Vertex 0 is a hub.
            let [x, y] = [(); 2].map(|()| if rng.u8(..4) == 0 { 0 } else { rng.i64(0..VERTICES) });
            reasoner.push(tick, "edge", &[x.into(), y.into()]).unwrap();
            edges.extend((!edges.contains(&(x, y))).then_some((x, y)));
        }
        ticks.push(edges);
        for changes in reasoner.advance(tick).unwrap() {
            changes.removed.iter().for_each(|fact| assert!(held.remove(&fact.to_string())));
            changes.added.iter().for_each(|fact| assert!(held.insert(fact.to_string())));
        }
        let wrong: Vec<_> = held.symmetric_difference(&expected(&ticks)).take(10).cloned().collect();
        assert_eq!(wrong, [""; 0], "at tick {tick}");
    }
}
