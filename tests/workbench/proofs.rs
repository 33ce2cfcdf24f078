//! Holds the proofs of `tidelog why` on random graphs against a breadth-first search.

use std::collections::HashMap;

use crate::why::why;

const NODES: u8 = 6;

/// How many edges the shortest path from node 0 to each node has.
fn distances(edges: &[(u8, u8)]) -> HashMap<u8, usize> {
    let mut distances = HashMap::from([(0, 0)]);
    for length in 0..usize::from(NODES) {
        for (from, to) in edges {
            if distances.get(from) == Some(&length) {
                distances.entry(*to).or_insert(length + 1);
            }
        }
    }
    distances
}

#[test]
fn a_proof_in_a_graph_with_cycles_is_a_shortest_path_of_input_lines() {
    let program = "stream edge(from, to). reach(0). reach(Y) :- reach(X), [range 9] some edge(X, Y).";
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..25 {
        let edges: Vec<(u8, u8)> = (0..10).map(|_| (random.u8(..NODES), random.u8(..NODES))).collect();
        let facts: Vec<String> =
            edges.iter().enumerate().map(|(tick, (from, to))| format!("@{tick} edge({from},{to})")).collect();
        let target = random.u8(1..NODES);
        let finished = why(program, &(facts.join(".\n") + "."), &format!("reach({target})"), "");
        let Some(&distance) = distances(&edges).get(&target) else {
            assert_eq!(finished.exit, 3, "{facts:?}\n{finished}");
            continue;
        };
        let cited = finished
            .stdout
            .lines()
            .filter_map(|line| line.split_once("✓ ")?.1.strip_suffix(')')?.split_once("  (in.facts:"));
        let (mut node, mut length) = (0, 0);
        for (fact, line) in cited {
            let position = line.parse::<usize>().unwrap() - 1;
            assert_eq!((fact, node), (&*facts[position], edges[position].0), "{finished}");
            (node, length) = (edges[position].1, length + 1);
        }
        assert_eq!((finished.exit, node, length), (0, target, distance), "{facts:?}\n{finished}");
    }
}
