//! From a consistent simple network to the queries that it computes.
//!
//! Its result holds a fact exactly if some run outputs it. So: ask the solver for a run that outputs a fact which no
//! rule so far derives, make a rule of the reasons why that run works, and repeat until there is none.

use std::fmt::Write;

use super::{atom, block, cover, generalise, laid_out, rule};
use crate::budget::{Budget, LimitExceeded};
use crate::network::flat::{Atom, Flat, Literal, RelationId, Rule, Term};
use crate::network::runs::{Arrival, Runs};
use crate::network::{Progress, Set};
use crate::program::{Column, Kind, Network, Type};

/// The nodes, their inputs and the `query` rules, as the text of a network.
pub fn extract(network: &Network, budget: &Budget, progress: Progress<'_>) -> Result<String, LimitExceeded> {
    let (flat, mut text) = (Flat::new(network, None, budget), String::new());
    for node in &network.nodes {
        let column = |column: &Column| match column.type_ {
            Type::Any => column.name.to_string(),
            type_ => format!("{}: {}", column.name, type_.name()),
        };
        let inputs = node.program.relations.iter().filter(|relation| relation.kind == Kind::Input);
        let declarations =
            inputs.map(|input| format!("input {}.", atom(&public(&input.name), input.columns.iter().map(column))));
        text += &block(&node.name, &declarations.collect::<Vec<_>>());
    }
    for output in flat.outputs().filter(|&output| !flat[output].name.contains('#')) {
        let rules = cover::simplify(&flat, rules_for(&flat, output, progress)?)?;
        let mut lines: Vec<String> = rules.iter().map(|rule| print(&flat, rule)).collect();
        lines.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        text += if lines.is_empty() { "" } else { "\n" };
        lines.iter().for_each(|line| _ = writeln!(text, "{line}"));
    }
    Ok(laid_out(text))
}

/// A name that can be written, also for a relation that is private to a template.
fn public(name: &str) -> String {
    name.replace('#', "'")
}

fn rules_for(flat: &Flat, output: RelationId, progress: Progress<'_>) -> Result<Vec<Rule>, LimitExceeded> {
    let mut runs = Runs::new(flat, output, Arrival::Exact)?;
    runs.add_run(true)?;
    let (goal, mut rules) = (runs.goal().1.clone(), Vec::new());
    while let Some(solution) = runs.solve(&[], &mut || ())? {
        if !runs.logic.refute(&rules, &goal, &solution.model, &solution.input)? {
            rules.push(generalise::rule(&mut runs, &solution)?);
            progress(format!("{} rules for {}::{}", rules.len(), flat.nodes[flat[output].node.0], flat[output].name));
        }
    }
    Ok(rules)
}

fn print(flat: &Flat, query: &Rule) -> String {
    let is_shared =
        |term: &&Term| matches!(term, Term::Variable(_)) && query.terms().filter(|other| other == term).count() > 1;
    let named: Set<&Term> = query.terms().filter(is_shared).collect();
    let term = |term: &Term| match (term, named.get_index_of(term)) {
        (Term::Value(value), _) => value.to_string(),
        (_, None) => "_".to_string(),
        (_, Some(position)) => {
            ["X", "Y", "Z", "U", "V", "W"].get(position).map_or(format!("V{}", position + 1), |name| name.to_string())
        }
    };
    let located = |Atom { relation, terms }: &Atom| {
        let (relation, terms) = (&flat[*relation], terms.iter().map(term));
        match relation.kind {
            Kind::Background => atom(&relation.name, terms),
            _ => format!("{}::{}", flat.nodes[relation.node.0], atom(&public(&relation.name), terms)),
        }
    };
    let literal = |literal: &Literal| match literal {
        Literal::Positive(atom) => located(atom),
        Literal::Negated(atom, _) => format!("not {}", located(atom)),
        Literal::Unequal([left, right]) => format!("{} != {}", term(left), term(right)),
    };
    rule(&format!("query {}", located(&query.head)), &query.body.iter().map(literal).collect::<Vec<_>>())
}
