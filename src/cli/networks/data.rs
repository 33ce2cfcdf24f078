//! Reads the facts that a network is given: from facts files, from tables, and one by one.

use std::path::Path;

use hashbrown::HashSet;

use crate::cli::reading::default_options;
use crate::input::{self, WrittenFact};
use crate::network::{Data, Fact};
use crate::program::Network;

/// Adds the facts of a file, and returns warnings. A fact without a node goes to every node that declares it.
pub fn read_facts(data: &mut Data, network: &Network, path: &Path) -> Result<Vec<String>, String> {
    let (mut skipped, mut warnings) = (HashSet::new(), Vec::new());
    for written in input::read_facts(path, &default_options()).map_err(|error| error.to_string())? {
        let WrittenFact { node, name, tick, values, line } = written;
        let located = |text: String| format!("{}:{line}: {text}", path.display());
        if network.mentions(&name) {
            let admitted = match node {
                Some(node) => {
                    network.node_called(&node).and_then(|node| data.admit(network, node, tick, &name, &values))
                }
                None => data.admit_everywhere(network, tick, &name, &values),
            };
            admitted.map_err(located)?;
        } else if !name.is_empty() && skipped.insert((name.clone(), values.len())) {
            let arity = values.len();
            warnings.push(located(format!("the network never mentions `{name}/{arity}`, so its facts are skipped")));
        }
    }
    Ok(warnings)
}

/// Adds the rows of a table for `REL` or `NODE::REL`. Without a node, its column `node` has it.
pub fn read_table(
    data: &mut Data,
    network: &Network,
    target: &str,
    path: &Path,
    options: &input::Options,
    notes: &mut input::Notes,
) -> Result<(), String> {
    let (own, name) = match target.split_once("::") {
        Some((node, name)) => (Some(network.node_called(node)?), name),
        None => (None, target),
    };
    let relation = network.fed_by_table(own, name)?;
    let rows = input::read_table(path, relation, None, own.is_none(), options, notes);
    for row in rows.map_err(|error| error.to_string())? {
        let node = match (own, &row.node) {
            (Some(node), _) => Ok(node),
            (None, Some(named)) => network.node_called(named),
            (None, None) => Err("the cell in the column `node` is empty".into()),
        };
        node.and_then(|node| data.admit(network, node, row.tick, name, &row.values))
            .map_err(|cause| format!("{}:{}: {cause}", path.display(), row.line))?;
    }
    Ok(())
}

/// Reads a fact as it prints. A message that is private to a template has `#` and a number after its name.
pub fn parse_fact(text: &str) -> Result<Fact, String> {
    let (name, arguments) = text.trim().split_at(text.trim().find('(').unwrap_or(text.trim().len()));
    let (public, _) = name.split_once('#').unwrap_or((name, ""));
    let written =
        input::parse_fact(&format!("{public}{arguments}"), &default_options()).map_err(|error| error.to_string())?;
    if written.node.is_some() || written.tick.is_some() {
        return Err("write it without a node or a time".into());
    }
    Ok(Fact { name: if public == name { written.name } else { name.into() }, values: written.values.into() })
}
