//! Networks in which more messages and more state can only lead to more output.
//!
//! Such a network is consistent on every input: after any run, the steps of any other can be taken again, and each
//! derives at least what it did before.

use hashbrown::HashSet;

use crate::network::{NodeId, programs};
use crate::program::{Effect, Formula, Head, Kind, Network, Program, RelationId, Rule, Shape, Term, Window};
use crate::value::{Aggregator, Comparison};

/// Whether every rule that an output depends on, at any node, is monotone.
pub fn is_monotone(network: &Network) -> bool {
    let outputs = programs(network).flat_map(|(node, program)| {
        program.relation_ids().filter(|&id| program[id].kind == Kind::Output).map(move |id| (node, id))
    });
    let mut pending: Vec<(NodeId, RelationId)> = outputs.collect();
    let (mut seen, mut nodes, mut messages) = (HashSet::new(), HashSet::new(), HashSet::new());
    let rules_of: Vec<Vec<Vec<&Rule>>> = network.nodes.iter().map(|node| rules_by_head(&node.program)).collect();
    while let Some((node, relation)) = pending.pop() {
        let (program, rules) = (&network.nodes[node.0].program, &rules_of[node.0][relation.index()]);
        let found = &program[relation];
        if found.kind == Kind::Message && messages.insert(&found.name) {
            pending.extend(
                programs(network).filter_map(|(other, its)| Some((other, its.find(&found.name, found.arity())?))),
            );
        }
        if found.kind.is_background() || !seen.insert((node, relation)) {
            continue;
        }
        let may_lack_an_answer = !rules.is_empty() && nodes.insert(node) && !has_one_answer(program);
        if may_lack_an_answer || found.keeps.is_some() || matches!(found.kind, Kind::Stream | Kind::Recorded) {
            return false;
        }
        for rule in rules {
            if !is_monotone_rule(program, rule) {
                return false;
            }
            pending.extend(rule.body.atoms().into_iter().map(|(atom, ..)| (node, atom.relation)));
        }
    }
    true
}

fn rules_by_head(program: &Program) -> Vec<Vec<&Rule>> {
    let mut rules = vec![Vec::new(); program.relations.len()];
    for rule in &program.rules {
        rule.head_atom().into_iter().for_each(|head| rules[head.relation.index()].push(rule));
    }
    rules
}

fn has_one_answer(program: &Program) -> bool {
    program.rules.iter().all(|rule| rule.head_atom().is_some())
        && !program.relations.iter().any(|relation| relation.guessed || relation.name.starts_with('-'))
}

fn is_monotone_rule(program: &Program, rule: &Rule) -> bool {
    let head_uses_time = matches!(&rule.head, Head::Formula(head) if head.is_temporal());
    let address_uses_time = rule.outer_terms().into_iter().any(Term::uses_now);
    rule.effect != Effect::Delete && !head_uses_time && !address_uses_time && is_monotone_formula(program, &rule.body)
}

/// Whether the formula stays true if the node has more facts, and has taken more steps before its first.
fn is_monotone_formula(program: &Program, formula: &Formula) -> bool {
    match &formula.shape {
        Shape::Some(inner) | Shape::Window(Window::Past | Window::Range { ahead: 0, step: 1, .. }, inner) => {
            is_monotone_formula(program, inner)
        }
        Shape::And(_) | Shape::Or(_) | Shape::Exists { .. } => {
            formula.children().into_iter().all(|part| is_monotone_formula(program, part))
        }
        _ => !formula.is_temporal() && stays(program, formula, true),
    }
}

/// Whether a formula without time keeps this truth value if the node has more facts.
fn stays(program: &Program, formula: &Formula, truth: bool) -> bool {
    if formula.atoms().iter().all(|(atom, ..)| program[atom.relation].kind.is_background()) {
        return true;
    }
    let all_stay = |truth| formula.children().into_iter().all(|part| stays(program, part, truth));
    match &formula.shape {
        Shape::Atom(_) => truth,
        Shape::And(_) | Shape::Or(_) | Shape::Exists { .. } => all_stay(truth),
        Shape::Not { .. } => all_stay(!truth),
        // The count only grows, so a lower bound stays true and an upper bound stays false.
        Shape::Aggregate(count) if count.aggregator == Aggregator::Count && (truth || count.groups.is_empty()) => {
            let lasting = match truth {
                true => [Comparison::Greater, Comparison::GreaterOrEqual],
                false => [Comparison::Less, Comparison::LessOrEqual],
            };
            all_stay(true) && count.guards.iter().all(|(comparison, _)| lasting.contains(comparison))
        }
        _ => false,
    }
}
