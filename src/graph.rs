//! Strongly connected components, without recursion: dependency chains may be very long.

/// The components of a graph whose nodes are `0..successors.len()`, each listed after all those that it can reach.
pub fn components(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const UNSEEN: usize = usize::MAX;
    const FINISHED: usize = usize::MAX - 1;
    // Tarjan's algorithm, with a node's position on `open` as its number.
    let mut low = vec![UNSEEN; successors.len()];
    let (mut open, mut path, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for root in 0..successors.len() {
        if low[root] == UNSEEN {
            path.push((root, 0, 0));
        }
        while let Some((node, next, position)) = path.pop() {
            if low[node] == UNSEEN {
                low[node] = position;
                open.push(node);
            }
            match successors[node].get(next) {
                Some(&successor) if low[successor] == UNSEEN => {
                    path.extend([(node, next, position), (successor, 0, open.len())]);
                }
                Some(&successor) => {
                    low[node] = low[node].min(low[successor]);
                    path.push((node, next + 1, position));
                }
                None if low[node] == position => {
                    let component = open.split_off(position);
                    component.iter().for_each(|&member| low[member] = FINISHED);
                    found.push(component);
                }
                None => {}
            }
        }
    }
    found
}

/// Whether a component has a cycle, as all do but a single node without an edge to itself.
pub fn is_cycle(component: &[usize], successors: &[Vec<usize>]) -> bool {
    component.len() > 1 || successors[component[0]].contains(&component[0])
}

/// For each node, the position of its component in `components`.
pub fn membership(components: &[Vec<usize>]) -> Vec<usize> {
    let mut component_of = vec![0; components.iter().map(Vec::len).sum()];
    for (position, component) in components.iter().enumerate() {
        component.iter().for_each(|&node| component_of[node] = position);
    }
    component_of
}

/// Which nodes can be reached from `roots`, these included.
pub fn reachable(successors: &[Vec<usize>], roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let mut reached = vec![false; successors.len()];
    let mut pending: Vec<usize> = roots.into_iter().collect();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut reached[node], true) {
            pending.extend(&successors[node]);
        }
    }
    reached
}
