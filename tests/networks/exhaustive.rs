//! Searches the runs of a simple network on one input, state by state. It knows nothing of cones, trees or solvers.

use std::collections::{BTreeSet, HashSet, VecDeque};

use crate::naive::{Effect, Facts, Literal, Network};

/// A set of facts, each at its node, as bits.
type Bits = u128;

struct Instance {
    node: usize,
    head: Bits,
    needs: Bits,
    bars: Bits,
}

pub struct Space {
    /// With the node that holds or receives each.
    facts: Vec<(usize, String)>,
    instances: Vec<Instance>,
    /// For each node, the messages that can ever reach it and that it reads.
    readable: Vec<Bits>,
    messages: Bits,
    outputs: Bits,
}

fn subsets(set: Bits) -> impl Iterator<Item = Bits> {
    std::iter::successors(Some(set), move |&subset| (subset > 0).then(|| (subset - 1) & set))
}

impl Space {
    /// `None` if there are too many facts or messages to search.
    pub fn new(network: &Network, input: &Facts) -> Option<Space> {
        let ground = network.ground(input);
        let home = |effect: &Effect, node| if let Effect::Send(to) = effect { network.node(to) } else { Some(node) };
        let atoms = |body: &[Literal], wanted: bool| -> Vec<String> {
            body.iter()
                .filter_map(|each| {
                    if let Literal::Atom(atom, sign) = each {
                        (*sign == wanted).then(|| atom.to_string())
                    } else {
                        None
                    }
                })
                .collect()
        };
        let mut possible = BTreeSet::new();
        let is_possible = |rule: &&crate::naive::Rule, possible: &BTreeSet<_>| {
            atoms(&rule.body, true).into_iter().all(|fact| possible.contains(&(rule.node, fact)))
        };
        // Without recursion, no chain of rules is longer than the list of them.
        for _ in &network.rules {
            let heads = ground
                .iter()
                .filter(|rule| is_possible(rule, &possible))
                .filter_map(|rule| Some((home(&rule.effect, rule.node)?, rule.head.to_string())));
            possible = heads.collect();
        }
        let facts = Some(Vec::from_iter(possible.clone())).filter(|facts| facts.len() <= Bits::BITS as usize)?;
        let mut space =
            Space { facts, instances: Vec::new(), readable: vec![0; network.nodes.len()], messages: 0, outputs: 0 };
        for rule in ground.iter().filter(|rule| is_possible(rule, &possible)) {
            let head = home(&rule.effect, rule.node).map_or(0, |node| space.bits(node, [&rule.head.to_string()]));
            let [needs, bars] = [true, false].map(|sign| space.bits(rule.node, &atoms(&rule.body, sign)));
            space.messages |= if matches!(rule.effect, Effect::Send(_)) { head } else { 0 };
            space.outputs |= if rule.effect == Effect::Output { head } else { 0 };
            space.readable[rule.node] |= needs;
            space.instances.push(Instance { node: rule.node, head, needs, bars });
        }
        space.readable.iter_mut().for_each(|readable| *readable &= space.messages);
        space.readable.iter().all(|readable| readable.count_ones() <= 8).then_some(space)
    }

    pub fn bits<'a>(&self, node: usize, facts: impl IntoIterator<Item = &'a String>) -> Bits {
        let position = |fact| self.facts.iter().position(|(at, known)| (*at, known) == (node, fact));
        facts.into_iter().filter_map(position).fold(0, |bits, position| bits | 1 << position)
    }

    fn heads(&self, node: usize, holding: Bits) -> Bits {
        let fires = |each: &&Instance| each.node == node && each.needs & !holding == 0 && each.bars & holding == 0;
        self.instances.iter().filter(fires).fold(0, |heads, each| heads | each.head)
    }

    /// The outputs of the first node that any steps from `state` could bring, even if every message were always at hand.
    pub fn hopes(&self, state: Bits) -> Bits {
        let (mut pending, mut seen) = (vec![state], HashSet::from([state]));
        while let Some(state) = pending.pop() {
            let next =
                subsets(self.readable[0]).map(|delivered| state | (self.heads(0, state | delivered) & !self.messages));
            pending.extend(next.filter(|&next| seen.insert(next)));
        }
        seen.into_iter().fold(0, |all, state| all | state) & self.outputs
    }

    /// Whether one run has an output that another has lost. Buffers keep two copies, and `limit` configurations are seen.
    pub fn has_race(&self, limit: usize) -> bool {
        let wanted = self.readable.iter().fold(0, |all, readable| all | readable);
        // The state, the messages with a copy, and those with two.
        let (mut pending, mut seen) = (VecDeque::from([(0, 0, 0)]), HashSet::<(Bits, Bits, Bits)>::new());
        while let Some((state, once, twice)) = pending.pop_front().filter(|_| seen.len() < limit) {
            for (node, readable) in self.readable.iter().enumerate() {
                for delivered in subsets(once & readable) {
                    let (heads, left) = (self.heads(node, state | delivered), (once & !delivered) | twice);
                    let next = (
                        state | (heads & !self.messages),
                        left | (heads & wanted),
                        (twice & !delivered) | (left & heads),
                    );
                    pending.extend(seen.insert(next).then_some(next));
                }
            }
        }
        let states: HashSet<Bits> = seen.into_iter().map(|(state, ..)| state).collect();
        let produced = states.iter().fold(0, |all, state| all | state) & self.outputs;
        states.into_iter().any(|state| produced & !self.hopes(state) != 0)
    }
}
