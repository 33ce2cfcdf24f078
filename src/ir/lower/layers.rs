//! Decides which relations the solver sees, by the splitting set theorem.
//!
//! Stratified rules below the guessed relations are evaluated before the solver, and those above them after it, on the
//! answer that it chose. Only what can decide whether there is an answer goes in.

use crate::graph;
use crate::program::{Formula, Head, Program, RelationId, Rule, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    /// It depends on no guess.
    Below,
    /// It is guessed, or lies between a guess and a rule that can fail.
    Solver,
    /// It depends on a guess, and cannot rule an answer out.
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
    !rule.is_definite() || rule.head == Head::None || rule.conclusions().into_iter().any(can_leave_window)
}

/// Whether a head can ask for a fact outside its window. An outermost `@` cannot: it drops such an instance.
fn can_leave_window(head: &Formula) -> bool {
    let inner = if let Shape::At(_, inner) = &head.shape { inner } else { head };
    inner.any(&|part| matches!(part.shape, Shape::At(..) | Shape::Window(..)))
}

/// Each strongly negated relation `-p`, then its `p`.
pub fn complementary_pairs(program: &Program) -> Vec<[RelationId; 2]> {
    let mut pairs = Vec::new();
    for negative in program.relation_ids() {
        if let Some(name) = program[negative].name.strip_prefix('-')
            && let Some(positive) = program.find(name, program[negative].arity())
        {
            pairs.push([negative, positive]);
        }
    }
    pairs
}

/// The layer of each relation.
pub fn layers(program: &Program) -> Vec<Layer> {
    let count = program.relations.len();
    let guessed: Vec<usize> = program.relation_ids().filter(|&id| program[id].guessed).map(RelationId::index).collect();
    if guessed.is_empty() {
        return vec![Layer::Below; count];
    }
    // The dependency graph in both directions, and the relations that decide by themselves which answers there are.
    let mut needs = vec![Vec::new(); count];
    let mut needed_by = vec![Vec::new(); count];
    let mut deciding = guessed.clone();
    deciding.extend(complementary_pairs(program).into_iter().flatten().map(RelationId::index));
    deciding.extend(program.costs.map(RelationId::index));
    for rule in program.rules.iter().filter(|rule| rule.effect.shapes_answer()) {
        let (heads, dependencies) = (heads(rule), dependencies(program, rule));
        for head in &heads {
            for dependency in &dependencies {
                needs[head.index()].push(dependency.index());
                needed_by[dependency.index()].push(head.index());
            }
        }
        if can_fail(rule) {
            deciding.extend(dependencies.iter().chain(&heads).map(|id| id.index()));
        }
    }
    let depends_on_guess = graph::reachable(&needed_by, guessed);
    let can_decide = graph::reachable(&needs, deciding);
    let layer = |relation: usize| {
        if !depends_on_guess[relation] {
            Layer::Below
        } else if can_decide[relation] {
            Layer::Solver
        } else {
            Layer::Above
        }
    };
    (0..count).map(layer).collect()
}
