//! Decides which relations the solver sees.
//!
//! Stratified rules below the guessed relations are evaluated before the solver, and those above them after it, on the
//! answer that it chose. Only what can decide whether there is an answer goes in.

use crate::graph;
use crate::program::{Formula, Program, RelationId, Rule, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    Below,
    Solver,
    Above,
}

pub fn heads(rule: &Rule) -> Vec<RelationId> {
    rule.conclusions().into_iter().flat_map(Formula::atoms).map(|(atom, ..)| atom.relation).collect()
}

/// The relations that a rule needs at the evaluation tick.
pub fn dependencies(program: &Program, rule: &Rule) -> Vec<RelationId> {
    let atoms = rule.premises().into_iter().flat_map(Formula::atoms);
    atoms.filter(|(atom, ..)| program.is_dependency(atom)).map(|(atom, ..)| atom.relation).collect()
}

/// Whether the rule can leave a tick without an answer, even in a stratified program.
pub fn can_fail(rule: &Rule) -> bool {
    let can_be_false = |head: &&Formula| {
        let inner = if let Shape::At(_, inner) = &head.shape { inner } else { *head };
        inner.any(&|part| matches!(part.shape, Shape::At(..) | Shape::Window(..)))
    };
    !rule.is_definite() || rule.head == crate::program::Head::None || rule.conclusions().iter().any(can_be_false)
}

/// Each relation `-p` with its `p`.
pub fn opposites(program: &Program) -> Vec<[RelationId; 2]> {
    let positive = |id: RelationId| program.find(program[id].name.strip_prefix('-')?, program[id].arity());
    program.relation_ids().filter_map(|id| Some([id, positive(id)?])).collect()
}

pub fn layers(program: &Program) -> Vec<Layer> {
    let count = program.relations.len();
    let (mut needs, mut needed_by) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    let guessed: Vec<usize> = program.relation_ids().filter(|&id| program[id].guessed).map(RelationId::index).collect();
    let mut deciding: Vec<usize> =
        opposites(program).into_iter().flatten().map(RelationId::index).chain(guessed.clone()).collect();
    for rule in program.rules.iter().filter(|rule| rule.effect.shapes_answer() && !guessed.is_empty()) {
        let (heads, dependencies) = (heads(rule), dependencies(program, rule));
        for head in &heads {
            needs[head.index()].extend(dependencies.iter().map(|id| id.index()));
            dependencies.iter().for_each(|id| needed_by[id.index()].push(head.index()));
        }
        if can_fail(rule) {
            deciding.extend(dependencies.iter().chain(&heads).map(|id| id.index()));
        }
    }
    let layer = |(is_open, decides)| match (is_open, decides) {
        (false, _) => Layer::Below,
        (true, true) => Layer::Solver,
        (true, false) => Layer::Above,
    };
    graph::reachable(&needed_by, guessed).into_iter().zip(graph::reachable(&needs, deciding)).map(layer).collect()
}
