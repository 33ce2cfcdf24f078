//! Names for relations, and text for formulas, that do not depend on layout, comments or the names of variables.
//!
//! Saved state is filed under them. So they are part of its format, and what is written here must stay as it is.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{Effect, Formula, Head, Program, RelationId, Rule, Shape, Source, Term, Variable, VariableId, Window};
use crate::value::Aggregator;

pub struct Canonical<'a> {
    program: &'a Program,
    /// By [`RelationId`].
    pub names: Vec<Arc<str>>,
}

impl<'a> Canonical<'a> {
    pub fn new(program: &'a Program) -> Canonical<'a> {
        Canonical { program, names: relation_names(program) }
    }

    /// The text of a formula, and its variables in the order in which that numbers them.
    pub fn formula(&self, formula: &Formula, variables: &[Variable]) -> (String, Vec<VariableId>) {
        let mut writer = Writer { names: &self.names, variables, seen: Vec::new() };
        (writer.formula(formula), writer.seen)
    }

    pub fn rule(&self, rule: &Rule) -> String {
        let mut writer = Writer { names: &self.names, variables: &rule.variables, seen: Vec::new() };
        let effect = match rule.effect {
            Effect::Plain => "rule",
            Effect::Record => "record",
            Effect::Insert => "insert",
            Effect::Delete => "delete",
            Effect::Output => "output",
            Effect::Send(_) => "send",
            Effect::Ask => "ask",
        };
        let mut head: Vec<String> = rule.conclusions().into_iter().map(|formula| writer.formula(formula)).collect();
        if let Head::Choice { bounds, .. } = &rule.head {
            let bounds = bounds.iter().map(|(comparison, bound)| node(comparison.symbol(), [writer.term(bound)]));
            head.push(node("choice", bounds));
        }
        let premises: Vec<String> = rule.premises().into_iter().map(|formula| writer.formula(formula)).collect();
        node(effect, [node("head", head), node("body", premises)])
    }

    /// All that decides which facts the rows of an input become.
    pub fn declaration(&self, relation: RelationId) -> String {
        let relation = &self.program[relation];
        let mut parts: Vec<String> = relation.columns.iter().map(|column| column.type_.name().into()).collect();
        let Some(mapping) = &relation.mapping else { return node("columns", parts) };
        let mut writer = Writer { names: &self.names, variables: &[], seen: Vec::new() };
        parts.extend(mapping.columns.iter().chain(&mapping.at).map(|term| writer.term(term)));
        parts.extend(mapping.filter.iter().map(|filter| writer.formula(filter)));
        parts.extend(mapping.pattern.iter().map(|pattern| node("match", [pattern.to_string()])));
        for variable in writer.seen {
            parts.push(match &mapping.sources[variable.index()] {
                Source::Column(name) => node("column", [name.to_string()]),
                Source::Row => "row".into(),
                Source::Id => "id".into(),
                Source::File => "file".into(),
            });
        }
        node("columns", parts)
    }

    /// The background relations that a formula reads, directly or not, and the text of their rules.
    pub fn background_of(&self, formula: &Formula) -> (BTreeSet<RelationId>, Vec<String>) {
        let (mut relations, mut rules, mut pending) = (BTreeSet::new(), Vec::new(), vec![formula]);
        while let Some(formula) = pending.pop() {
            for (atom, ..) in formula.atoms() {
                if !self.program[atom.relation].kind.is_background() || !relations.insert(atom.relation) {
                    continue;
                }
                for rule in &self.program.rules {
                    let mut heads = rule.conclusions().into_iter().flat_map(Formula::atoms);
                    if heads.any(|(head, ..)| head.relation == atom.relation) {
                        rules.push(self.rule(rule));
                        pending.extend(rule.premises());
                    }
                }
            }
        }
        (relations, rules)
    }
}

/// `hit/1` for an ordinary relation. A template's own relation has the number of its use, which changes when a `use` is
/// added above. So it is named after the ordinary relations in the rules of that use instead.
fn relation_names(program: &Program) -> Vec<Arc<str>> {
    let plain = |id: RelationId| format!("{}/{}", program[id].name, program[id].arity());
    let use_of = |id: RelationId| program[id].name.split_once('#').filter(|_| !program[id].is_implicit());
    let mut neighbours: HashMap<&str, BTreeSet<String>> = HashMap::new();
    for rule in &program.rules {
        let mut mentioned = Vec::new();
        rule.visit(&mut |part| mentioned.extend(part.as_atom().map(|atom| atom.relation)));
        for (_, number) in mentioned.iter().filter_map(|&id| use_of(id)) {
            let ordinary = mentioned.iter().filter(|&&id| !program[id].is_private());
            neighbours.entry(number).or_default().extend(ordinary.map(|&id| plain(id)));
        }
    }
    let mut taken: HashMap<String, usize> = HashMap::new();
    let mut names = Vec::new();
    for id in program.relation_ids() {
        let mut name = plain(id);
        if let Some((written, number)) = use_of(id) {
            let around = neighbours.get(number).into_iter().flatten().cloned();
            name = node(&format!("{written}/{}", program[id].arity()), around);
        }
        let namesakes = taken.entry(name.clone()).or_default();
        names.push(if *namesakes == 0 { name.into() } else { format!("{name}#{namesakes}").into() });
        *namesakes += 1;
    }
    names
}

fn node(label: &str, parts: impl IntoIterator<Item = String>) -> String {
    format!("{label}({})", parts.into_iter().collect::<Vec<_>>().join(","))
}

struct Writer<'a> {
    names: &'a [Arc<str>],
    variables: &'a [Variable],
    seen: Vec<VariableId>,
}

impl Writer<'_> {
    fn formula(&mut self, formula: &Formula) -> String {
        let mut parts = Vec::new();
        let label = match &formula.shape {
            Shape::Atom(atom) => self.names[atom.relation.index()].to_string(),
            Shape::Compare(_, comparison, _) => comparison.symbol().into(),
            Shape::Test(_) => "test".into(),
            Shape::Within(..) => "within".into(),
            Shape::Member(..) => "member".into(),
            Shape::Not { .. } => "not".into(),
            Shape::And(_) => "and".into(),
            Shape::Or(_) => "or".into(),
            Shape::Exists { inner, .. } => return self.formula(inner),
            Shape::Some(_) => "some".into(),
            Shape::Always(_) => "always".into(),
            Shape::At(..) => "@".into(),
            Shape::Window(window, _) => format!("[{}]", self.window(window)),
            Shape::Aggregate(aggregate) => {
                parts.extend(aggregate.guards.iter().map(|(comparison, _)| comparison.symbol().into()));
                parts.extend(aggregate.elements.iter().map(|element| element.terms.len().to_string()));
                match aggregate.aggregator {
                    Aggregator::Quantile(fraction) => format!("#quantile {fraction}"),
                    Aggregator::Top(count) => format!("#top {count}"),
                    Aggregator::Bottom(count) => format!("#bottom {count}"),
                    other => format!("#{}", other.name()),
                }
            }
        };
        formula.each_term(|term| parts.push(self.term(term)));
        formula.each_child(|child| parts.push(self.formula(child)));
        node(&label, parts)
    }

    fn window(&self, window: &Window) -> String {
        match window {
            Window::Range { back, ahead, step } => format!("range {back} {ahead} {step}"),
            Window::Tumble { length, step } => format!("tumble {length} {step}"),
            Window::Each { length, step } => format!("each {length} {step}"),
            Window::EachUnit(unit) => format!("each {}", unit.name()),
            Window::This(unit) => format!("this {}", unit.name()),
            Window::Previous(unit) => format!("previous {}", unit.name()),
            Window::Past => "past".into(),
            Window::Future => "future".into(),
            Window::All => "all".into(),
            Window::Rows { count, of, by, .. } => {
                let stream = of.map_or("", |stream| &self.names[stream.index()]);
                node(&format!("rows {count} {stream}"), by.iter().map(usize::to_string))
            }
        }
    }

    fn term(&mut self, term: &Term) -> String {
        let label = match term {
            Term::Value(value) => return value.to_string(),
            Term::Variable(variable, _) => return self.variable(*variable),
            Term::Now => return "Now".into(),
            Term::Compound(name, _) => name.to_string(),
            Term::Call(function, _) => format!("#{}", function.name()),
            Term::Chain(_, rest) => rest.iter().map(|(operator, _)| format!("[{}]", operator.symbol())).collect(),
        };
        node(&label, term.children().into_iter().map(|child| self.term(child)))
    }

    fn variable(&mut self, variable: VariableId) -> String {
        if self.variables.get(variable.index()).is_some_and(Variable::is_blank) {
            return "_".into();
        }
        let number = self.seen.iter().position(|&known| known == variable).unwrap_or(self.seen.len());
        if number == self.seen.len() {
            self.seen.push(variable);
        }
        format!("V{number}")
    }
}
