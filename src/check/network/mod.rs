//! Deals the statements of a `.tdn` file out to its nodes, and links each node as a program.

mod claims;
mod queries;
mod simple;

use std::sync::Arc;

use super::Report;
use super::expand::{Expanded, Instance};
use super::link::{self, NodeNames};
use super::settings::Settings;
use crate::diagnostic::{Code, Diagnostic, Place, Span};
use crate::program::{Network, Node, Program, Reference};
use crate::syntax::ast::{Name, Prefix, Rule, Statement};

pub fn link(expanded: &Expanded, settings: &Settings, is_for_editor: bool, report: &mut Report) -> Network {
    for &place in &settings.time_directives {
        let error = Diagnostic::new(Code::KindConflict, place, "a network has no `#clock` and no `#timeline`");
        report.diagnostics.push(error.help("each node counts its own steps from 0"));
    }
    for (block, _) in &expanded.tests {
        let warning = Diagnostic::new(Code::Ignored, block.place(), "a `test` in a network is never run");
        report.diagnostics.push(warning.help("state a `never` or `eventually` claim, and run `tidelog verify`"));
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
    let needs_each_program = !is_for_editor || settings.simple || !asked.is_empty();
    for (position, (name, _)) in names.iter().enumerate() {
        let (own, node) = (&statements[position], NodeNames { own: name, all: &names });
        let is_same = |other: &Vec<&Instance>| {
            other.len() == own.len() && other.iter().zip(own).all(|(a, b)| std::ptr::eq(*a, *b))
        };
        if let Some(twin) = statements[..position].iter().position(is_same) {
            let mut program = Program::default();
            if needs_each_program {
                program = link::for_twin(&network.nodes[twin].program, &names[position]);
            }
            network.nodes.push(Node { name: name.clone(), program, twin: Some(twin) });
            continue;
        }
        let (program, _) = link::link(own, expanded, settings, Some(node), report);
        for fact in program.facts.iter().filter(|fact| fact.tick.is_some_and(|tick| tick < 0)) {
            let error = Diagnostic::new(Code::KindConflict, fact.place, "this fact comes before the node's first step");
            report.diagnostics.push(error.help("each node counts its own steps from 0"));
        }
        network.nodes.push(Node { name: name.clone(), program, twin: None });
    }
    network.queries = asked.into_iter().flat_map(|instance| queries::link(instance, &network, report)).collect();
    let mut claimed = Vec::new();
    for instance in &expanded.claims {
        match unknown_node(instance, &names) {
            Some(error) => report.diagnostics.push(error),
            None => claimed.push(instance),
        }
    }
    if let Some((own, _)) = names.first().filter(|_| !claimed.is_empty()) {
        let is_common = |instance: &&Instance| {
            instance.nodes.is_none() && instance.rule.references.iter().all(|reference| reference.node.is_none())
        };
        let common: Vec<&Instance> = statements[0].iter().copied().filter(is_common).collect();
        // What is wrong with these statements has been reported for the nodes.
        let mut again = Report { diagnostics: Vec::new(), mentions: Vec::new() };
        let (common, _) = link::link(&common, expanded, settings, Some(NodeNames { own, all: &names }), &mut again);
        network.claims = claims::link(&claimed, common, &network, report);
    }
    if settings.simple {
        report.diagnostics.extend(network.breaches_of_simplicity());
    }
    network
}

/// The node before `::`, unless it is a variable.
fn named_node(reference: &Reference) -> Option<&(Arc<str>, Span)> {
    reference.node.as_ref().filter(|(text, span)| !Name { text: text.clone(), span: *span }.is_variable())
}

fn unknown_node(instance: &Instance, names: &[(Arc<str>, Place)]) -> Option<Diagnostic> {
    let addressee = match instance.item.statement() {
        Statement::Rule(Rule { prefix: Prefix::Send { to }, .. }) if to.as_name().is_some() => {
            let rule = instance.rule.rules.first();
            rule.and_then(|rule| rule.outer_terms().first()?.as_value()?.as_text()).map(|name| (name, to.span))
        }
        _ => None,
    };
    let prefixes = instance.rule.references.iter().filter_map(named_node);
    let mut mentioned = prefixes.map(|(name, span)| (&**name, *span)).chain(addressee);
    let (name, span) = mentioned.find(|(name, _)| names.iter().all(|(known, _)| &**known != *name))?;
    let error =
        Diagnostic::new(Code::UnknownName, instance.item.origin.place(span), format!("there is no node `{name}`"));
    Some(match name {
        "all" | "everyone" | "everybody" | "broadcast" => {
            error.help("to reach every node, bind a variable to each: `send m(X) to N :- …, all(N).`")
        }
        "others" | "peers" => error.help("to reach the other nodes, write `send m(X) to N :- …, all(N), not id(N).`"),
        "self" | "me" | "myself" | "this" | "id" => {
            error.help("a node finds its own name in `id`: `send m(X) to N :- …, id(N).`")
        }
        "sender" => {
            error.help("a message does not tell its sender; give it a column for that, and fill it from `id(N)`")
        }
        _ => error
            .help(format!("add the block `node {name} {{ }}`"))
            .suggest(name, names.iter().map(|(known, _)| &**known)),
    })
}
