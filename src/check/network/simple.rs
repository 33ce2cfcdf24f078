//! The six restrictions that make a network *simple*, and so let `verify` decide whether it is consistent.

use std::collections::VecDeque;

use indexmap::IndexSet;

use crate::diagnostic::{Code, Diagnostic, Place, Span};
use crate::graph;
use crate::program::{Atom, Effect, Formula, Head, Kind, Network, Node, Polarity, Program, Rule, Shape, Term};
use crate::value::Comparison;

impl Network {
    /// Every way in which the network is not simple, in the order of the text.
    pub fn breaches_of_simplicity(&self) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        for node in &self.nodes {
            check_relations(&node.program, &mut found);
            node.program.rules.iter().for_each(|rule| check_rule(&node.program, rule, &mut found));
            found.extend(cycles_within(node));
        }
        found.extend(cycles_of_messages(self));
        found.sort_by_key(|exceeded| (exceeded.place, exceeded.code));
        found.dedup_by_key(|exceeded| (exceeded.place, exceeded.code));
        found
    }
}

/// Something that a conjunctive rule cannot hold: where it is, what to call it, and a way out.
pub struct Excess {
    pub span: Span,
    pub what: &'static str,
    pub help: &'static str,
}

/// The parts of a rule with one head atom that are not atoms, negated atoms or `!=` over variables and constants.
pub fn excesses(rule: &Rule) -> Vec<Excess> {
    let mut found: Vec<Excess> = rule.body.conjuncts().iter().filter_map(excess_in_literal).collect();
    if let Head::Formula(head) = &rule.head {
        found.extend(excess_in_terms(head.terms().into_iter().chain(rule.outer_terms()), head.span));
    }
    found
}

fn excess_in_literal(literal: &Formula) -> Option<Excess> {
    let (what, help) = match &literal.shape {
        Shape::Atom(_) | Shape::Compare(_, Comparison::NotEqual, _) => {
            return excess_in_terms(literal.terms(), literal.span);
        }
        Shape::Not { inner, locals } if inner.as_atom().is_some() => {
            if locals.is_empty() {
                return excess_in_terms(inner.terms(), literal.span);
            }
            ("`_` under `not`", "it asks that no value at all fits; negate an input that lists the values instead")
        }
        Shape::Not { .. } => ("`not` before anything but an atom", "negate single atoms, with one rule for each case"),
        Shape::Compare(_, Comparison::Equal, _) => ("`=`", "write the same variable or constant in both places"),
        Shape::Compare(..) | Shape::Test(_) => {
            ("a comparison other than `!=`", "list the values that pass in an `input` or a table of facts")
        }
        Shape::Member(..) => ("a function", "give each part as a fact of an `input`"),
        Shape::Within(..) => ("an interval", "list the values in a table of facts, and read that"),
        Shape::Or(_) | Shape::Exists { .. } | Shape::And(_) => ("`or`", "write one rule for each side"),
        Shape::Aggregate(_) => {
            ("an aggregate", "to ask for several values, use an atom for each and `!=` between them")
        }
        Shape::Some(_) | Shape::Always(_) | Shape::At(..) | Shape::Window(..) => {
            ("a window or temporal operator", "`insert` what must be remembered, and read the memory")
        }
    };
    Some(Excess { span: literal.span, what, help })
}

fn excess_in_terms<'a>(terms: impl IntoIterator<Item = &'a Term>, span: Span) -> Option<Excess> {
    let (what, help) = terms.into_iter().find_map(|term| match term {
        Term::Value(_) | Term::Variable(..) => None,
        Term::Now => Some(("`now`", "a node's tick depends on the schedule; use a value from the input")),
        Term::Compound(..) => Some(("a compound term", "give each of its parts a column")),
        Term::Call(..) | Term::Chain(..) => {
            Some(("arithmetic or a function", "compute the value beforehand, and give it as a column of an `input`"))
        }
    })?;
    Some(Excess { span, what, help })
}

fn not_conjunctive(place: Place, what: &str, help: &str) -> Diagnostic {
    Diagnostic::new(Code::NotConjunctive, place, format!("a simple network cannot have {what}"))
        .label("the proof covers only rules that match values and tell them apart")
        .help(help)
}

fn check_relations(program: &Program, found: &mut Vec<Diagnostic>) {
    for relation in &program.relations {
        if relation.kind == Kind::Stream {
            found.push(not_conjunctive(relation.place, "a `stream`", "declare it as an `input`"));
        } else if let Some(extreme) = relation.keeps {
            found.push(not_conjunctive(
                relation.place,
                &format!("`#{}`", extreme.name()),
                "list only the facts that hold",
            ));
        } else if relation.name.starts_with('-') {
            found.push(not_conjunctive(relation.place, "strong negation", "use a relation of another name, or `not`"));
        }
    }
    for fact in program.facts.iter().filter(|fact| program[fact.relation].kind == Kind::Memory) {
        let exceeded = not_conjunctive(fact.place, "a fact for memory", "write it as an `insert` rule without a body");
        found.push(exceeded.label("the proof assumes that memory starts empty"));
    }
}

fn is_state(program: &Program, atom: &Atom) -> bool {
    matches!(program[atom.relation].kind, Kind::Memory | Kind::Output)
}

fn check_rule(program: &Program, rule: &Rule, found: &mut Vec<Diagnostic>) {
    let excesses = if rule.effect.shapes_answer() { Vec::new() } else { excesses(rule) };
    found.extend(
        excesses.iter().map(|excess| not_conjunctive(rule.origin.place(excess.span), excess.what, excess.help)),
    );
    match rule.effect {
        Effect::Plain | Effect::Record | Effect::Ask => found.push(other_kind_of_rule(rule)),
        Effect::Delete => found.push(
            Diagnostic::new(Code::NotInflationary, rule.place(), "a simple network cannot `delete`")
                .label("memory that shrinks lets a run go on changing for ever")
                .help("`insert` the fact into a second relation, such as `gone`, and read that with `not`"),
        ),
        Effect::Send(_) => found.extend(state_in_send(program, rule)),
        Effect::Insert | Effect::Output if excesses.is_empty() => found.extend(unbounded_variables(program, rule)),
        Effect::Insert | Effect::Output => {}
    }
    found.extend(rule.body.conjuncts().iter().filter_map(|literal| negated_message(program, rule, literal)));
}

fn other_kind_of_rule(rule: &Rule) -> Diagnostic {
    let (what, help) = match (&rule.effect, &rule.head) {
        (Effect::Record, _) => ("a `record` rule", "`insert` what must be remembered"),
        (_, Head::None) => ("a constraint", "`output` a fact that reports the violation"),
        _ => ("a plain rule", "write its body into the rules that read it, or make it an `insert` rule"),
    };
    not_conjunctive(rule.place(), what, help).label("the proof covers only `send`, `insert` and `output` rules")
}

fn negated_message(program: &Program, rule: &Rule, literal: &Formula) -> Option<Diagnostic> {
    let Shape::Not { inner, .. } = &literal.shape else { return None };
    let message = Some(&program[inner.as_atom()?.relation]).filter(|relation| relation.kind == Kind::Message)?;
    let text = format!("a simple network cannot negate the message `{}`", message.written_name());
    Some(
        Diagnostic::new(Code::NotMessagePositive, rule.origin.place(literal.span), text)
            .label("this holds at any step that the message has not reached yet")
            .help("let the sender test its own input, and send a message that says \"absent\""),
    )
}

fn state_in_send(program: &Program, rule: &Rule) -> Vec<Diagnostic> {
    let exceeded = |(atom, span, _): (&Atom, Span, Polarity)| {
        let relation = &program[atom.relation];
        let (name, kind) = (relation.written_name(), relation.kind.describe());
        let text = format!("in a simple network `send` cannot read `{name}`, which is {kind}");
        Diagnostic::new(Code::NotStatic, rule.origin.place(span), text)
            .label("what is sent would depend on the order of earlier steps")
            .help("send from the inputs and messages that fill it")
    };
    rule.body.atoms().into_iter().filter(|(atom, ..)| is_state(program, atom)).map(exceeded).collect()
}

fn unbounded_variables(program: &Program, rule: &Rule) -> Vec<Diagnostic> {
    let (atoms, mut found) = (rule.body.atoms(), Vec::new());
    for (position, variable) in rule.variables.iter().enumerate() {
        let use_in = |atom: &Atom| {
            atom.arguments.iter().find_map(|term| match term {
                Term::Variable(id, span) if id.index() == position => Some(*span),
                _ => None,
            })
        };
        if rule.head_atom().and_then(use_in).is_some() {
            continue;
        }
        let in_state = atoms.iter().filter(|(atom, ..)| is_state(program, atom)).find_map(|(atom, ..)| use_in(atom));
        let is_in_message = atoms.iter().any(|(atom, _, polarity)| {
            *polarity == Polarity::Positive && program[atom.relation].kind == Kind::Message && use_in(atom).is_some()
        });
        let (span, fault, label, help) = match in_state {
            Some(span) => (
                span,
                "reads memory or output",
                "the head would depend on state about any number of other values",
                "add it to the head, or `insert` into a relation without this column and read that",
            ),
            None if is_in_message => continue,
            None => (
                variable.span,
                "comes from no message",
                "the rule searches the node's data, which has no bound",
                "add it to the head, or let the node `send` the matches to itself and read that message",
            ),
        };
        let text = format!("`{}` is not in the head, and {fault}", variable.name);
        found.push(Diagnostic::new(Code::NotMessageBounded, rule.origin.place(span), text).label(label).help(help));
    }
    found
}

/// A head that depends on a positive atom, both of them memory, output or message.
struct Dependency<'a> {
    read: &'a str,
    head: &'a str,
    is_between_messages: bool,
    node: &'a str,
    place: Place,
    /// Tell apart relations of one name: that of the atom, and that of the head.
    arities: [usize; 2],
}

fn dependencies(node: &Node) -> Vec<Dependency<'_>> {
    let (program, mut found) = (&node.program, Vec::new());
    let rules =
        program.rules.iter().filter(|rule| matches!(rule.effect, Effect::Send(_) | Effect::Insert | Effect::Output));
    for (rule, head) in rules.filter_map(|rule| Some((rule, &program[rule.head_atom()?.relation]))) {
        for (atom, span, polarity) in rule.body.atoms() {
            let read = &program[atom.relation];
            if polarity == Polarity::Positive && (is_state(program, atom) || read.kind == Kind::Message) {
                found.push(Dependency {
                    read: &read.name,
                    head: &head.name,
                    is_between_messages: read.kind == Kind::Message && head.kind == Kind::Message,
                    node: &node.name,
                    place: rule.origin.place(span),
                    arities: [read.arity(), head.arity()],
                });
            }
        }
    }
    found
}

fn cycles_within(node: &Node) -> Vec<Diagnostic> {
    let dependencies = dependencies(node);
    let help = "unfold it to a fixed depth, with a relation of its own for each level";
    let cycles = cycles(&dependencies, |first| !first.is_between_messages);
    cycles.iter().map(|cycle| describe_cycle(cycle, help)).collect()
}

fn cycles_of_messages(network: &Network) -> Vec<Diagnostic> {
    let all = network.nodes.iter().flat_map(dependencies);
    let dependencies: Vec<Dependency<'_>> = all.filter(|dependency| dependency.is_between_messages).collect();
    let help = "give each hop a message of its own, so that every chain of messages ends";
    cycles(&dependencies, |_| true).iter().map(|cycle| describe_cycle(cycle, help)).collect()
}

/// For each set of relations that depend on each other, a shortest cycle through its first dependency that `may_start`.
fn cycles<'a, 'b>(
    dependencies: &'a [Dependency<'b>],
    may_start: impl Fn(&Dependency<'_>) -> bool,
) -> Vec<Vec<&'a Dependency<'b>>> {
    let mut relations = IndexSet::new();
    let mut number = |name, arity| relations.insert_full((name, arity)).0;
    let edges: Vec<(usize, usize)> = dependencies
        .iter()
        .map(|each| (number(each.read, each.arities[0]), number(each.head, each.arities[1])))
        .collect();
    let (mut successors, mut leaving) = (vec![Vec::new(); relations.len()], vec![Vec::new(); relations.len()]);
    for (edge, &(from, to)) in edges.iter().enumerate() {
        successors[from].push(to);
        leaving[from].push(edge);
    }
    let component = graph::membership(&graph::components(&successors));
    let (mut reached_by, mut found) = (vec![None; relations.len()], Vec::new());
    for (first, &(start, next)) in edges.iter().enumerate() {
        if component[start] != component[next] || reached_by[start].is_some() || !may_start(&dependencies[first]) {
            continue;
        }
        let mut pending = VecDeque::from([first]);
        while let Some(edge) = pending.pop_front() {
            let to = edges[edge].1;
            if component[to] == component[start] && reached_by[to].is_none() {
                reached_by[to] = Some(edge);
                pending.extend(&leaving[to]);
            }
        }
        let earlier = |&edge: &usize| reached_by[edges[edge].0].filter(|_| edge != first);
        let backwards: Vec<usize> = std::iter::successors(reached_by[start], earlier).collect();
        found.push(backwards.into_iter().rev().map(|edge| &dependencies[edge]).collect());
    }
    found
}

fn describe_cycle(cycle: &[&Dependency<'_>], help: &str) -> Diagnostic {
    let written = |name: &str| format!("`{}`", name.split_once('#').map_or(name, |(written, _)| written));
    let link =
        |each: &Dependency<'_>| format!("at {}, {} leads to {}", each.node, written(each.read), written(each.head));
    let path: Vec<String> = cycle.iter().map(|each| written(each.read)).chain([written(cycle[0].read)]).collect();
    let text = format!("a simple network cannot have recursion: {}", path.join(" → "));
    let exceeded = Diagnostic::new(Code::NotRecursionFree, cycle[0].place, text)
        .label(link(cycle[0]))
        .help(format!("a cycle can follow a chain of any length, so a race may need an input of any size; {help}"));
    cycle[1..].iter().fold(exceeded, |exceeded, each| exceeded.related(each.place, link(each)))
}
