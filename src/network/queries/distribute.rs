//! From `query` rules to `send` and `output` rules.
//!
//! A rule becomes a chain of *stages*. Each tests some literals at the node that has their input, and sends the values
//! that are still needed to the next. A negation waits until its variables have values, so a remote one is a probe and
//! a reply. Nothing is remembered and only inputs are negated, which makes the chain simple and consistent.

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::HashSet;

use super::{atom, block, laid_out, rule};
use crate::check::{Checked, Database, Options, Reader, Unit, check};
use crate::diagnostic::{FileId, Sources};
use crate::network::{NodeId, Set};
use crate::program::{Formula, Network, Query, Reference, Shape, Term, Type, VariableId};
use crate::value::{Value, is_bare_text};

/// The new text of each file that changes. The first file, which is always among them, gains the new rules at its end.
///
/// A `query` statement becomes a comment, so every line keeps its number.
pub fn distribute(network: &Network, sources: &Sources) -> BTreeMap<FileId, String> {
    let mut texts = BTreeMap::from([(FileId(0), sources.text(FileId(0)).to_string())]);
    let mut places: Vec<_> = network.queries.iter().map(|query| query.rule.place()).collect();
    places.sort();
    places.dedup();
    for place in places.into_iter().rev() {
        let text = texts.entry(place.file).or_insert_with(|| sources.text(place.file).to_string());
        let rest_of_line = text[place.span.end as usize..].lines().next().unwrap_or("").trim();
        let statement = sources.snippet(place);
        let comment = if rest_of_line.is_empty() || (rest_of_line.starts_with('%') && !rest_of_line.starts_with("%*")) {
            format!("% {}", statement.replace('\n', "\n% "))
        } else {
            format!("%* {} *%", statement.replace("*%", "* %").replace("%*", "% *"))
        };
        text.replace_range(place.span.range(), &comment);
    }
    if !network.queries.is_empty() {
        let added = laid_out(Writer::new(network, sources).write_all());
        texts.entry(FileId(0)).and_modify(|text| *text = format!("{}\n\n{added}", text.trim_end()));
    }
    texts
}

/// The network with its `query` rules distributed, if it has any. The last two are as when it was checked.
pub fn without_queries(
    network: Network,
    sources: Sources,
    options: &Options,
    read_file: Reader<'_>,
) -> Result<(Network, Sources), Box<Checked>> {
    if network.queries.is_empty() {
        return Ok((network, sources));
    }
    let texts = distribute(&network, &sources);
    let read = |path: &Path| match sources.ids().find(|&file| Path::new(sources.name(file)) == path) {
        Some(file) => Ok(texts.get(&file).map_or(sources.text(file), String::as_str).to_string()),
        None => read_file(path),
    };
    let checked =
        check(&mut Database::default(), Path::new(sources.name(FileId(0))), &texts[&FileId(0)], options, &read);
    match checked {
        Checked { unit: Unit::Network(network), sources, .. } if !checked.has_errors() => Ok((network, sources)),
        faulty => Err(Box::new(faulty)),
    }
}

struct Literal {
    /// `None` if any node can test it.
    node: Option<NodeId>,
    is_positive: bool,
    text: String,
    variables: Vec<VariableId>,
    /// Each use of a variable, with the type of its column.
    columns: Vec<(VariableId, Type)>,
    is_comparison: bool,
    constant: Option<Value>,
}

struct Stage {
    node: NodeId,
    literals: Vec<Literal>,
}

struct Writer<'a> {
    network: &'a Network,
    /// A `#const` would replace a bare name.
    quotes_text: bool,
    taken: HashSet<String>,
    messages: Vec<String>,
    rules: Vec<Vec<String>>,
}

impl<'a> Writer<'a> {
    fn new(network: &'a Network, sources: &Sources) -> Writer<'a> {
        let relations = network.nodes.iter().flat_map(|node| &node.program.relations).map(|relation| &relation.name);
        let asked = network.queries.iter().flat_map(|query| &query.references).map(|reference| &reference.name);
        let taken = relations.chain(asked).map(|name| name.to_string()).collect();
        let quotes_text = sources.ids().any(|file| sources.text(file).contains("#const"));
        Writer { network, quotes_text, taken, messages: Vec::new(), rules: vec![Vec::new(); network.nodes.len()] }
    }

    fn write_all(mut self) -> String {
        self.network.queries.iter().for_each(|query| self.write(query));
        let blocks = self.network.nodes.iter().zip(&self.rules).filter(|(_, rules)| !rules.is_empty());
        let blocks: String = blocks.map(|(node, rules)| block(&node.name, rules)).collect();
        if self.messages.is_empty() { blocks } else { format!("{}\n\n{blocks}", self.messages.join("\n")) }
    }

    fn node_of(&self, reference: &Reference) -> Option<NodeId> {
        self.network.find(&reference.node.as_ref()?.0)
    }

    fn term(&self, query: &Query, term: &Term) -> String {
        match term {
            Term::Variable(variable, _) => query.rule.variables[variable.index()].name.to_string(),
            Term::Value(Value::Text(text)) if self.quotes_text && is_bare_text(text) => format!("\"{text}\""),
            other => other.as_value().map(Value::to_string).unwrap_or_default(),
        }
    }

    fn literal(&self, query: &Query, formula: &Formula) -> Literal {
        let inner = if let Shape::Not { inner, .. } = &formula.shape { inner } else { formula };
        let terms: Vec<String> = inner.terms().into_iter().map(|term| self.term(query, term)).collect();
        let read = inner.as_atom().map(|atom| &query.references[atom.relation.index()]);
        let node = read.and_then(|read| self.node_of(read));
        let input = node.zip(read).and_then(|(node, read)| {
            let program = &self.network.nodes[node.0].program;
            Some(&program[program.find(&read.name, terms.len())?])
        });
        let type_ = |column: usize| input.map_or(Type::Any, |input| input.columns[column].type_);
        let columns = inner
            .terms()
            .into_iter()
            .enumerate()
            .filter_map(|(column, term)| Some((term.as_variable()?, type_(column))));
        let text = match read {
            Some(read) => {
                format!("{}{}", if formula.as_atom().is_some() { "" } else { "not " }, atom(&read.name, &terms))
            }
            None => terms.join(" != "),
        };
        let (is_positive, is_comparison) = (formula.as_atom().is_some(), read.is_none());
        let constant = inner.terms().into_iter().find_map(Term::as_value).cloned();
        Literal {
            node,
            is_positive,
            text,
            variables: formula.free_variables(),
            columns: columns.collect(),
            is_comparison,
            constant,
        }
    }

    fn write(&mut self, query: &Query) {
        let Some(head) = query.rule.head_atom() else { return };
        let result = &query.references[head.relation.index()];
        let Some(home) = self.node_of(result) else { return };
        let wanted: Vec<VariableId> = head.arguments.iter().filter_map(Term::as_variable).collect();
        let literals = query.rule.body.conjuncts().iter().map(|formula| self.literal(query, formula)).collect();
        let stages = plan(literals, home, &wanted);
        let (mut carried, mut received): (Set<VariableId>, Option<String>) = Default::default();
        for (position, Stage { node, literals }) in stages.iter().enumerate() {
            let later = &stages[position + 1..];
            let body: Vec<String> =
                received.take().into_iter().chain(literals.iter().map(|literal| literal.text.clone())).collect();
            let Some(next) = later.first() else {
                let head = atom(&result.name, head.arguments.iter().map(|term| self.term(query, term)));
                return self.rules[node.0].push(rule(&format!("output {head}"), &body));
            };
            let needed: Vec<&VariableId> =
                later.iter().flat_map(|stage| &stage.literals).flat_map(|each| &each.variables).collect();
            carried.extend(literals.iter().flat_map(|literal| &literal.variables));
            carried.retain(|variable| wanted.contains(variable) || needed.contains(&variable));
            let role = match (next.is_probe(), stages[position].is_probe() && position > 0) {
                (true, _) if later.len() > 1 => "probe",
                (_, true) => "reply",
                _ => "match",
            };
            let names: Vec<&str> =
                carried.iter().map(|variable| &*query.rule.variables[variable.index()].name).collect();
            let message = atom(&self.declare(&result.name, role, &names), &names);
            self.rules[node.0].push(rule(&format!("send {message} to {}", self.network.name(next.node)), &body));
            received = Some(message);
        }
    }

    /// Declares a message with a new name, and returns the name.
    fn declare(&mut self, result: &str, role: &str, variables: &[&str]) -> String {
        let numbered =
            |number: usize| format!("{result}_{role}{}", if number > 1 { number.to_string() } else { String::new() });
        let name = (1..).map(numbered).find(|name| self.taken.insert(name.clone())).unwrap_or_default();
        let columns: Set<String> =
            variables.iter().map(|name| name.to_lowercase()).filter(|name| is_bare_text(name)).collect();
        let numbered = || (1..=variables.len()).map(|column| format!("c{column}")).collect();
        self.messages.push(format!(
            "message {}.",
            atom(&name, if columns.len() == variables.len() { columns } else { numbered() })
        ));
        name
    }
}

impl Stage {
    fn is_probe(&self) -> bool {
        !self.literals.is_empty() && !self.literals.iter().any(|literal| literal.is_positive)
    }

    /// Whether the checker accepts `literal` in this stage's rule. Types that never match may meet only through a message.
    fn accepts(&self, literal: &Literal) -> bool {
        let plain = |type_: Type| if type_ == Type::Time { Type::Int } else { type_ };
        let known = self.literals.iter().filter(|each| each.is_positive).flat_map(|each| &each.columns);
        let known: Vec<_> = known.filter(|(_, type_)| *type_ != Type::Any).collect();
        let type_of =
            |variable: &VariableId| known.iter().find(|(of, _)| of == variable).map(|(_, type_)| plain(*type_));
        match literal.variables.iter().map(type_of).collect::<Vec<_>>()[..] {
            [Some(left), Some(right)] if literal.is_comparison => left == right,
            [Some(type_)] if literal.is_comparison => {
                literal.constant.clone().and_then(|value| type_.fit(value)).is_some()
            }
            _ => literal.columns.iter().all(|(variable, type_)| {
                *type_ == Type::Any || type_of(variable).is_none_or(|known| known == plain(*type_))
            }),
        }
    }
}

/// Orders the literals into stages. The last is at `home`, and may be an `output` rule with the variables `wanted`.
fn plan(mut left: Vec<Literal>, home: NodeId, wanted: &[VariableId]) -> Vec<Stage> {
    let (mut stages, mut bound, mut received) = (Vec::<Stage>::new(), Set::default(), 0);
    let is_ready = |literal: &Literal, bound: &Set<VariableId>| {
        literal.is_positive || literal.variables.iter().all(|each| bound.contains(each))
    };
    // A node is visited for a test before a join, for a join before a product, and the result's own node last.
    let cost = |literal: &Literal, bound: &Set<VariableId>| {
        let shared = literal.variables.iter().filter(|&each| bound.contains(each)).count();
        (
            shared == 0 && !bound.is_empty(),
            literal.node.is_none_or(|node| node == home),
            shared < literal.variables.len(),
        )
    };
    while let Some(next) =
        left.iter().filter(|literal| is_ready(literal, &bound)).min_by_key(|literal| cost(literal, &bound))
    {
        let mut stage = Stage { node: next.node.unwrap_or(home), literals: Vec::new() };
        received = bound.len();
        while let Some(position) = left.iter().position(|literal| {
            let is_here = literal.node.is_none_or(|node| node == stage.node);
            is_here
                && is_ready(literal, &bound)
                && stage.accepts(literal)
                && (literal.is_positive || !has_positive(&left, stage.node))
        }) {
            bound.extend(left[position].variables.iter().copied());
            stage.literals.push(left.remove(position));
        }
        stages.push(stage);
    }
    let is_bounded = bound.iter().skip(received).all(|variable| wanted.contains(variable));
    if !(is_bounded && stages.last().is_some_and(|last| last.node == home)) {
        stages.push(Stage { node: home, literals: Vec::new() });
    }
    stages
}

fn has_positive(literals: &[Literal], node: NodeId) -> bool {
    literals.iter().any(|literal| literal.is_positive && literal.node.is_none_or(|own| own == node))
}
