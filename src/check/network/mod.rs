//! Deals the statements of a `.tdn` file out to its nodes, and links each node as a program.

mod queries;
mod simple;

use std::sync::Arc;

use super::Report;
use super::expand::{Expanded, Instance};
use super::link::{self, NodeNames};
use super::settings::Settings;
use crate::diagnostic::{Code, Diagnostic, Place};
use crate::program::{Network, Node};
use crate::syntax::ast::{Prefix, Rule, Statement};

pub fn link(expanded: &Expanded, settings: &Settings, report: &mut Report) -> Network {
    for &place in &settings.time_directives {
        let error = Diagnostic::new(Code::KindConflict, place, "a network has no `#clock` and no `#timeline`");
        report.diagnostics.push(error.help("each node counts its own steps from 0"));
    }
    let mut names: Vec<(Arc<str>, Place)> = Vec::new();
    for (name, place) in &expanded.nodes {
        if names.iter().all(|(known, _)| known != name) {
            names.push((name.clone(), *place));
        }
    }

    let (mut network, mut asked) = (Network::default(), Vec::new());
    let mut statements: Vec<Vec<&Instance>> = vec![Vec::new(); names.len()];
    for instance in &expanded.statements {
        if let Some(error) = unknown_node(instance, &names) {
            report.diagnostics.push(error);
            continue;
        }
        let (origin, resolved) = (instance.item.origin, &instance.rule);
        let named = resolved.references.iter().find_map(|reference| reference.node.as_ref());
        match (instance.item.statement(), named) {
            (Statement::Rule(Rule { prefix: Prefix::Query, .. }), _) => asked.push(instance),
            (Statement::Rule(Rule { prefix: Prefix::None, body: None, .. }), Some((node, _)))
                if resolved.references.len() == 1 =>
            {
                statements
                    .iter_mut()
                    .zip(&names)
                    .filter(|(_, (name, _))| name == node)
                    .for_each(|(own, _)| own.push(instance));
            }
            (_, Some((_, span))) => {
                let error = Diagnostic::new(
                    Code::KindConflict,
                    origin.place(*span),
                    "a rule reads and writes only its own node",
                );
                report.diagnostics.push(
                    error.help("put it in the node's block and `send` what others need, or write a `query` rule"),
                );
            }
            (_, None) => {
                let is_for = |name: &Arc<str>| instance.nodes.as_ref().is_none_or(|nodes| nodes.contains(name));
                statements
                    .iter_mut()
                    .zip(&names)
                    .filter(|(_, (name, _))| is_for(name))
                    .for_each(|(own, _)| own.push(instance));
            }
        }
    }
    for ((name, _), statements) in names.iter().zip(&statements) {
        let (program, _) =
            link::link(statements, expanded, settings, Some(NodeNames { own: name, all: &names }), report);
        for fact in program.facts.iter().filter(|fact| fact.tick.is_some_and(|tick| tick < 0)) {
            let error = Diagnostic::new(Code::KindConflict, fact.place, "this fact comes before the node's first step");
            report.diagnostics.push(error.help("each node counts its own steps from 0"));
        }
        network.nodes.push(Node { name: name.clone(), program });
    }
    network.queries = asked.into_iter().flat_map(|instance| queries::link(instance, &network, report)).collect();
    if settings.simple {
        report.diagnostics.extend(network.breaches_of_simplicity());
    }
    network
}

fn unknown_node(instance: &Instance, names: &[(Arc<str>, Place)]) -> Option<Diagnostic> {
    let addressee = match instance.item.statement() {
        Statement::Rule(Rule { prefix: Prefix::Send { to }, .. }) if to.as_name().is_some() => {
            let rule = instance.rule.rules.first();
            rule.and_then(|rule| rule.outer_terms().first()?.as_value()?.as_text()).map(|name| (name, to.span))
        }
        _ => None,
    };
    let prefixes = instance.rule.references.iter().filter_map(|reference| reference.node.as_ref());
    let mut mentioned = prefixes.map(|(name, span)| (&**name, *span)).chain(addressee);
    let (name, span) = mentioned.find(|(name, _)| names.iter().all(|(known, _)| &**known != *name))?;
    let error =
        Diagnostic::new(Code::UnknownName, instance.item.origin.place(span), format!("there is no node `{name}`"));
    Some(
        error.help(format!("add the block `node {name} {{ }}`")).suggest(name, names.iter().map(|(known, _)| &**known)),
    )
}
