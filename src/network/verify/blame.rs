//! Finds the rule and the literal that race: one that the producing run relied on, and the blocking run made false.

use hashbrown::{HashMap, HashSet};

use super::witness::{Judge, Race};
use crate::diagnostic::Place;
use crate::network::flat::{Flat, Literal, RelationId, Role, Rule};
use crate::network::simulate::Event;
use crate::network::world::{Binding, Next, World};
use crate::network::{Fact, NodeId, Row};
use crate::program::Kind;

pub struct Blame {
    pub node: NodeId,
    pub rule: Place,
    /// The negated literal; `None` if the rule reads `fact` and the blocking run deletes it.
    pub negation: Option<Place>,
    pub fact: Fact,
    /// The step of the blocking run that makes the literal false, counted from 1.
    pub step: usize,
}

type Ground = (RelationId, Row);

/// For each fact that `facts_of` lists for some step, the first such step, counted from 1.
fn first_steps<'e>(
    flat: &Flat,
    events: &'e [Event],
    facts_of: impl Fn(&'e Event) -> Vec<(NodeId, &'e Fact)>,
) -> HashMap<Ground, usize> {
    let mut steps = HashMap::new();
    for (position, event) in events.iter().enumerate().rev() {
        let ground = |(node, fact): (NodeId, &Fact)| {
            Some((flat.find(node, &fact.name, fact.values.len())?, fact.values.clone()))
        };
        steps.extend(facts_of(event).into_iter().filter_map(ground).map(|fact| (fact, position + 1)));
    }
    steps
}

fn made(event: &Event) -> Vec<(NodeId, &Fact)> {
    let added = event.inserted.iter().chain(&event.outputs).map(|fact| (event.step.node, fact));
    added.chain(event.sent.iter().map(|(to, message)| (*to, message))).collect()
}

/// Walks down from the fact through the instances that fired in the producing run, but not into what is in `hope`.
pub fn find(judge: &Judge<'_>, race: &Race, hope: Option<&World<'_>>) -> Option<Blame> {
    let flat = judge.flat;
    let (produced, blocked) = (first_steps(flat, &race.producing, made), first_steps(flat, &race.blocking, made));
    let deleted =
        first_steps(flat, &race.blocking, |event| event.deleted.iter().map(|fact| (event.step.node, fact)).collect());
    let world = facts_of_run(judge, race)?;
    let goal = (flat.find(race.node, &race.fact.name, race.fact.values.len())?, race.fact.values.clone());
    let (mut pending, mut seen) = (vec![(goal, race.producing.len())], HashSet::new());
    while let Some((head, latest)) = pending.pop() {
        let step = produced.get(&head).copied().unwrap_or(latest);
        for (rule, binding) in fired(flat, &world, &head, |fact| produced.get(fact).is_some_and(|&made| made < step)) {
            for literal in &rule.body {
                let Some(read) = literal.atom().and_then(|atom| Some((atom.relation, atom.row(&binding)?))) else {
                    continue;
                };
                let negation = if let Literal::Negated(_, place) = literal { Some(*place) } else { None };
                let is_hoped = hope.map_or(blocked.contains_key(&read), |hope| hope.table(read.0).contains(&read.1));
                match if negation.is_some() { blocked.get(&read) } else { deleted.get(&read) } {
                    Some(&step) => {
                        return Some(Blame {
                            node: rule.node,
                            rule: rule.place,
                            negation,
                            fact: flat.fact(read.0, read.1),
                            step,
                        });
                    }
                    None if negation.is_none() && !is_hoped && seen.insert(read.clone()) => pending.push((read, step)),
                    None => {}
                }
            }
        }
    }
    None
}

/// Everything that held at some step of the producing run.
fn facts_of_run<'a>(judge: &Judge<'a>, race: &Race) -> Option<World<'a>> {
    let (mut world, start) = (World::of_input(judge.flat, &race.input), judge.start(&race.input));
    start.node_ids().for_each(|node| world.give_all(node, &start.node(node).memory()));
    for Event { step, inserted, outputs, .. } in &race.producing {
        world.give_all(step.node, step.messages.iter().map(|(message, _)| message).chain(inserted).chain(outputs));
    }
    world.derive(|relation| matches!(judge.flat[relation].kind, Kind::Derived | Kind::Background)).ok()?;
    Some(world)
}

/// For each rule, an instance with this head whose negated memory and output atoms were not `is_earlier`.
fn fired<'a>(
    flat: &'a Flat,
    world: &World<'_>,
    head: &Ground,
    is_earlier: impl Fn(&Ground) -> bool,
) -> Vec<(&'a Rule, Binding)> {
    let negates_state =
        |literal: &Literal| matches!(literal, Literal::Negated(atom, _) if flat[atom.relation].role == Role::Growing);
    let mut found = Vec::new();
    for rule in &flat[head.0].rules {
        let mut keep = |binding: &Binding| {
            let mut negated = rule.body.iter().filter(|literal| negates_state(literal)).filter_map(Literal::atom);
            if negated.any(|atom| atom.row(binding).is_some_and(|row| is_earlier(&(atom.relation, row)))) {
                return Next::Binding;
            }
            found.push((rule, binding.clone()));
            Next::Head
        };
        // A limit only costs the story its last sentence.
        let _ = world.instances(&rule.without(negates_state), &head.1, &mut keep);
    }
    found
}
