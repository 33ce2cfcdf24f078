//! Finds the positive loops of the ground program, and hands them to the propagator of unfounded sets.
//!
//! A *loop* is a strongly connected component of the graph in which a literal depends on the literals that can make it
//! true. A model of the completion can fail to be minimal only within one. The propagator follows a loop through facts,
//! monotone formulas, and convex counts and sums. A loop is *hard* if it also passes through any other formula or
//! aggregate, or has two facts of one disjunction (a head cycle). The propagator then does what it can, and `minimal`
//! decides.

use hashbrown::{HashMap, HashSet};

use super::circuit::{Circuit, Lits};
use super::ground::{AggregateAtom, AtomId, Ground, Literal, Meaning};
use super::selectors::{Selectors, Subject};
use crate::budget::LimitExceeded;
use crate::graph;
use crate::sat::{Lit, Support};
use crate::value::{Aggregator, Comparison, Value};

/// Replaces the propagator's loops by those of `ground`. Returns whether one of them is hard.
pub fn require_founded(ground: &Ground, circuit: &mut Circuit, selectors: &Selectors) -> Result<bool, LimitExceeded> {
    let mut builder =
        Builder { ground, circuit, nodes: Vec::new(), supports: Vec::new(), node_of: HashMap::new(), is_hard: false };
    for members in find_loops(ground) {
        builder.circuit.sat.check_limits()?;
        builder.add_loop(&members, selectors)?;
    }
    builder.circuit.sat.require_founded(&builder.nodes, builder.supports);
    Ok(builder.is_hard)
}

fn find_loops(ground: &Ground) -> Vec<Vec<Literal>> {
    let atoms: Vec<AtomId> = ground.atom_ids().filter(|&atom| ground.properties(atom).is_recursive).collect();
    let node = |literal: Literal| Some(2 * atoms.binary_search(&literal.atom).ok()? + usize::from(literal.sign));
    let literal = |node: usize| Literal { atom: atoms[node / 2], sign: node % 2 == 1 };
    let needs: Vec<Vec<usize>> = (0..2 * atoms.len())
        .map(|from| dependencies(ground, literal(from)).into_iter().filter_map(node).collect())
        .collect();
    let loops = graph::components(&needs).into_iter().filter(|members| graph::is_cycle(members, &needs));
    loops.map(|members| members.into_iter().map(literal).collect()).collect()
}

fn dependencies(ground: &Ground, Literal { atom, sign }: Literal) -> Vec<Literal> {
    let mut needs = Vec::new();
    match &ground[atom].meaning {
        Meaning::Fact(_) if !sign => {}
        Meaning::Fact(_) | Meaning::Defined(_) => {
            for part in ground.supports(atom).flat_map(|support| &support.body) {
                needs.push(Literal { atom: part.atom, sign: part.sign == sign });
            }
        }
        Meaning::Aggregate(aggregate) => {
            for &(atom, _) in ground.tuples(aggregate.group) {
                needs.extend([Literal { atom, sign: true }, Literal { atom, sign: false }]);
            }
        }
    }
    needs
}

/// The weighted tuples and the lower bound of an aggregate atom, if leaving out tuples can make it false only by
/// missing that bound.
fn as_weight_constraint(ground: &Ground, aggregate: &AggregateAtom) -> Option<(Vec<(AtomId, i128)>, i128)> {
    if aggregate.needs_a_tuple || !matches!(aggregate.aggregator, Aggregator::Count | Aggregator::Sum) {
        return None;
    }
    let mut at_least = 0;
    for (comparison, bound) in &aggregate.guards {
        let bound = i128::from(bound.as_int()?);
        match comparison {
            Comparison::Greater => at_least = at_least.max(bound + 1),
            Comparison::GreaterOrEqual | Comparison::Equal => at_least = at_least.max(bound),
            Comparison::Less | Comparison::LessOrEqual => {}
            Comparison::NotEqual => return None,
        }
    }
    let mut tuples = Vec::new();
    for (atom, term) in ground.tuples(aggregate.group) {
        let weight = if aggregate.aggregator == Aggregator::Count { 1 } else { term.as_int()? };
        if weight < 0 {
            return None;
        }
        tuples.push((*atom, i128::from(weight)));
    }
    Some((tuples, at_least))
}

/// Collects what the propagator gets.
struct Builder<'a> {
    ground: &'a Ground,
    circuit: &'a mut Circuit,
    /// What must be founded if it is true.
    nodes: Vec<Lit>,
    supports: Vec<Support>,
    /// The nodes of the loop at hand.
    node_of: HashMap<Literal, usize>,
    is_hard: bool,
}

impl Builder<'_> {
    fn add_node(&mut self, lit: Lit) -> usize {
        self.nodes.push(lit);
        self.nodes.len() - 1
    }

    fn add_loop(&mut self, members: &[Literal], selectors: &Selectors) -> Result<(), LimitExceeded> {
        self.node_of = HashMap::with_capacity(members.len());
        let negated: HashSet<AtomId> = members.iter().filter(|member| !member.sign).map(|member| member.atom).collect();
        for &member in members {
            let can_follow = match &self.ground[member.atom].meaning {
                Meaning::Fact(_) => true,
                Meaning::Defined(_) => self.ground.properties(member.atom).is_monotone[usize::from(member.sign)],
                Meaning::Aggregate(aggregate) => {
                    let is_negated = |&(atom, _): &(AtomId, Value)| negated.contains(&atom);
                    member.sign
                        && self.ground.properties(member.atom).is_monotone[usize::from(true)]
                        && !self.ground.tuples(aggregate.group).any(is_negated)
                        && as_weight_constraint(self.ground, aggregate).is_some()
                }
            };
            if can_follow {
                let node = self.add_node(self.circuit.lit(member.atom).signed(member.sign));
                self.node_of.insert(member, node);
            } else {
                self.is_hard = true;
            }
        }
        for member in members {
            let Some(&node) = self.node_of.get(member) else { continue };
            if let Meaning::Aggregate(aggregate) = &self.ground[member.atom].meaning {
                self.add_weighted_support(aggregate, node);
            } else if member.sign {
                self.add_supports(member.atom, node)?;
            } else {
                self.add_supports_of_negation(member.atom, node)?;
            }
            // Under another selector the atom may have other supports. Counting that as one more support puts the
            // selector into every loop formula, so that what is learnt from it is retracted in time.
            if let Some(selector) = selectors.of(Subject::Atom(member.atom)) {
                self.supports.push(Support::conjunction(node, !selector, []));
            }
        }
        Ok(())
    }

    fn add_supports(&mut self, atom: AtomId, node: usize) -> Result<(), LimitExceeded> {
        for instance in self.ground.supports(atom) {
            // A disjunction is shifted: its other facts must be false. That is not sound for those on the same loop.
            let mut conditions = Lits::from_slice(&[self.circuit.body(self.ground, instance)?]);
            for &other in instance.head.iter().filter(|&&other| other != atom) {
                if self.node_of.contains_key(&Literal { atom: other, sign: true }) {
                    self.is_hard = true;
                } else {
                    conditions.push(!self.circuit.lit(other));
                }
            }
            let needs = instance.body.iter().filter_map(|part| self.node_of.get(part).copied());
            self.supports.push(Support::conjunction(node, self.circuit.and(conditions), needs));
        }
        Ok(())
    }

    /// Each tuple gets a node of its own, which is founded only while the tuple is not false.
    fn add_weighted_support(&mut self, aggregate: &AggregateAtom, node: usize) {
        let (tuples, at_least) = as_weight_constraint(self.ground, aggregate).expect("it is followed");
        let mut support = Support { head: node, body: self.nodes[node], needs: Vec::new(), slack: -at_least };
        for (atom, weight) in tuples {
            let lit = self.circuit.lit(atom);
            let tuple = self.add_node(lit);
            self.supports.push(Support::conjunction(
                tuple,
                lit,
                self.node_of.get(&Literal { atom, sign: true }).copied(),
            ));
            support.needs.push((tuple, weight));
            support.slack += weight;
        }
        self.supports.push(support);
    }

    /// A defined atom is false if all its bodies are. So each body gets a node that says it is false, with a support
    /// for each of its literals.
    fn add_supports_of_negation(&mut self, atom: AtomId, node: usize) -> Result<(), LimitExceeded> {
        let mut false_bodies = Vec::new();
        for instance in self.ground.supports(atom) {
            let body = self.circuit.body(self.ground, instance)?;
            let head = self.add_node(!body);
            false_bodies.push(head);
            for part in &instance.body {
                let negated = Literal { atom: part.atom, sign: !part.sign };
                let needs = self.node_of.get(&negated).copied();
                self.supports.push(Support::conjunction(head, self.circuit.lit(part.atom).signed(negated.sign), needs));
            }
        }
        self.supports.push(Support::conjunction(node, self.nodes[node], false_bodies));
        Ok(())
    }
}
