//! Relations that are undefined or unused, and messages that their addressee does not read.

use hashbrown::{HashMap, HashSet};

use crate::check::Unit;
use crate::check::settings::Settings;
use crate::diagnostic::{Code, Diagnostic, nearest, within_budget};
use crate::graph;
use crate::program::{Effect, Kind, Network, Program, Question, Relation, RelationId, Rule, Shape, Term, Window};
use crate::value::{Function, Value};

/// In a network, a relation that any node defines or reads passes.
pub fn check(
    unit: &Unit,
    programs: &[&Program],
    questions: &[Question],
    settings: &Settings,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let is_used: Vec<Vec<bool>> = programs.iter().map(|program| used_relations(program, questions)).collect();
    let mut used: HashSet<&str> = HashSet::new();
    for (program, is_used) in programs.iter().zip(&is_used) {
        used.extend(program.relation_ids().filter(|id| is_used[id.index()]).map(|id| &*program[id].name));
    }
    if let Unit::Network(network) = unit {
        used.extend(["id", "all"]);
        used.extend(network.queries.iter().flat_map(|query| &query.references).map(|read| &*read.name));
        let claimed = network.claims.program.rules.iter().flat_map(|rule| rule.body.atoms());
        used.extend(claimed.map(|(read, ..)| &*network.claims.program[read.relation].name));
        unread_messages(network, &is_used, &used, diagnostics);
    }
    let relations = || programs.iter().flat_map(|program| &program.relations);
    let mut arities: HashMap<&str, Vec<usize>> = HashMap::new();
    for relation in relations().filter(|relation| relation.kind != Kind::Undefined) {
        let known = arities.entry(&relation.name).or_default();
        if !known.contains(&relation.arity()) {
            known.push(relation.arity());
        }
    }

    let mut undefined = HashSet::new();
    for relation in relations().filter(|relation| relation.kind == Kind::Undefined) {
        let (name, arity) = (relation.written_name(), relation.arity());
        let defined = arities.get(&*relation.name).map_or(&[][..], Vec::as_slice);
        let is_vouched_for = settings.defined.contains(&(relation.name.clone(), arity));
        if defined.contains(&arity) || is_vouched_for || !undefined.insert((&relation.name, arity)) {
            continue;
        }
        let message = format!("`{name}/{arity}` has no declaration and no rule, so it is empty");
        let warning = Diagnostic::new(Code::UndefinedRelation, relation.place, message);
        let others =
            within_budget(undefined.len() - 1, arities.keys()).copied().filter(|other| !other.contains(['#', '-']));
        diagnostics.push(if let Some(other) = defined.iter().min() {
            warning.help(format!("there is `{name}/{other}`; check the number of arguments"))
        } else if let Some(near) = nearest(name.trim_start_matches('-'), others) {
            // The slip is also why nothing reads the relation that was meant.
            used.insert(near);
            warning.replace_with(near)
        } else {
            warning.help(instead_of(relation))
        });
    }
    if !undefined.is_empty() {
        used.extend(programs.iter().flat_map(|program| hidden_by_undefined(program)));
    }
    for relation in relations() {
        if relation.kind != Kind::Undefined && !relation.is_private() && !used.contains(&*relation.name) {
            let (name, arity) = (relation.written_name(), relation.arity());
            let message = format!("`{name}/{arity}` is neither read nor shown");
            let warning = Diagnostic::new(Code::UnusedRelation, relation.place, message);
            diagnostics.push(warning.help(format!("read it in a rule, add `#show {name}/{arity}.`, or remove it")));
        }
    }
}

/// The background relations that read an undefined one. Had that been a stream, they would be shown by default.
fn hidden_by_undefined(program: &Program) -> Vec<&str> {
    let mut read_by = vec![Vec::new(); program.relations.len()];
    for rule in &program.rules {
        let Some(head) = rule.head_atom() else { continue };
        for (read, ..) in rule.body.atoms() {
            read_by[read.relation.index()].push(head.relation.index());
        }
    }
    let undefined = program.relation_ids().filter(|&id| program[id].kind == Kind::Undefined);
    let is_affected = graph::reachable(&read_by, undefined.map(RelationId::index));
    let hidden = program.relation_ids().filter(|&id| is_affected[id.index()] && program[id].kind == Kind::Background);
    hidden.map(|id| &*program[id].name).collect()
}

/// What to write for an undefined relation, which another language may have built in.
fn instead_of(relation: &Relation) -> String {
    let help = match (relation.written_name(), relation.arity()) {
        ("true", 0) => "leave it out, or write `#true`",
        ("fail" | "false", 0) => "to forbid something, write a constraint: `:- BODY.`",
        ("write" | "writeln" | "print", 1) | ("nl", 0) | ("format", 2) => {
            "rules do not print; derive a relation, and show it: `#show p/1.`"
        }
        ("assert" | "asserta" | "assertz", 1) => "to remember a fact, write `insert p(X) :- BODY.`",
        ("retract" | "retractall", 1) => "to forget a fact, write `delete p(X) :- BODY.`",
        ("findall" | "bagof" | "setof" | "aggregate_all", 3) => {
            "there are no lists; use an aggregate: `N = #count { X : p(X) }`"
        }
        ("forall", 2) => "for \"each X with p(X) has q(X)\" write `(p(X) -> q(X))`",
        ("between", 3) => "write `X = 1..10`",
        ("succ", 2) => "write `Y = X + 1`",
        ("dif", 2) => "write `X != Y`",
        ("match", 2) => "write `#matches(Text, Regex)`",
        ("diamond" | "eventually" | "sometimes" | "once", 1) => "write `some`: `[range 5] some p(X)`",
        ("box" | "globally" | "historically", 1) => "write `always`: `[range 5] always p(X)`",
        ("prev" | "previous", 1) => "for the tick before, write `@(now - 1) p(X)`",
        ("time_win", 4) => "a window stands before its formula: `[range 5] some p(X)`",
        ("tuple_win", 2) => "a window stands before its formula: `[rows 3] some p(X)`",
        (name, arity) if Function::named(name).is_some_and(|test| test.is_test() && test.arity().contains(&arity)) => {
            return format!("the built-in test is written `#{name}(…)`");
        }
        _ => "if its facts come from outside, declare it with `stream`, `input` or `table`",
    };
    help.into()
}

/// A message that no node reads is `unused-relation` instead. `is_used` leaves out the nodes that have a twin.
fn unread_messages(network: &Network, is_used: &[Vec<bool>], used: &HashSet<&str>, diagnostics: &mut Vec<Diagnostic>) {
    let mut read: HashSet<(&str, &str)> = HashSet::new();
    let originals = || network.nodes.iter().filter(|node| node.twin.is_none());
    for (node, is_used) in originals().zip(is_used) {
        for (relation, &is_used) in node.program.relations.iter().zip(is_used) {
            if is_used && relation.kind == Kind::Message {
                read.insert((&node.name, &relation.name));
            }
        }
    }
    let twins: HashMap<&str, &str> =
        network.nodes.iter().filter_map(|node| Some((&*node.name, &*network.nodes[node.twin?].name))).collect();
    for node in originals() {
        for rule in &node.program.rules {
            let (Effect::Send(Term::Value(Value::Text(to))), Some(head)) = (&rule.effect, rule.head_atom()) else {
                continue;
            };
            let sent = &node.program[head.relation];
            let reader = twins.get(&**to).copied().unwrap_or(to);
            if used.contains(&*sent.name) && !read.contains(&(reader, &*sent.name)) {
                let name = sent.written_name();
                let message = format!("`{name}` is sent to `{to}`, which never reads it");
                let warning = Diagnostic::new(Code::UnreadMessage, rule.place(), message);
                diagnostics.push(
                    warning.help(format!("send it to a node that reads it, or read `{name}` in a rule of `{to}`")),
                );
            }
        }
    }
}

/// For each relation, whether it is read or shown.
fn used_relations(program: &Program, questions: &[Question]) -> Vec<bool> {
    let mut used = vec![false; program.relations.len()];
    for shown in &program.shown {
        used[shown.relation.index()] = true;
    }
    let mut counts_all_streams = false;
    let expected = program.tests.iter().flat_map(|test| &test.expectations).map(|(_, question)| question);
    let asked = expected.chain(questions).map(|question| &question.body);
    // The atoms of a choice or a disjunction matter to each other.
    let chosen = program.rules.iter().filter(|rule| !rule.is_definite()).flat_map(Rule::conclusions);
    for formula in program.rules.iter().flat_map(Rule::premises).chain(asked).chain(chosen) {
        formula.visit(&mut |part| match &part.shape {
            Shape::Atom(atom) => used[atom.relation.index()] = true,
            Shape::Window(Window::Rows { of: Some(stream), .. }, _) => used[stream.index()] = true,
            Shape::Window(Window::Rows { of: None, .. }, _) => counts_all_streams = true,
            _ => {}
        });
    }
    for (used, relation) in used.iter_mut().zip(&program.relations) {
        *used |= counts_all_streams && relation.kind == Kind::Stream;
    }
    used
}
