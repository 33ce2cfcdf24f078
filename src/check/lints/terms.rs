//! Terms that are valid, but were meant as something else: an aggregate, or a variable.

use hashbrown::HashSet;

use crate::diagnostic::{Code, Diagnostic, Origin, Place, Sources};
use crate::graph;
use crate::program::{Formula, Kind, Polarity, Program, Rule, Shape, Term, Variable};
use crate::syntax::lexer::{Token, tokens};
use crate::value::{Function, Value};

/// How to write the aggregate that other languages write as the function `name`.
pub fn aggregate_form(name: &str) -> Option<&'static str> {
    Some(match name {
        "count" => "count in the body: `n(K, N) :- N = #count { X : p(K, X) }.`",
        "sum" => "add up in the body: `total(K, S) :- S = #sum { V, Id : p(K, Id, V) }.`",
        "avg" => "average in the body: `mean(K, A) :- A = #avg { V, Id : p(K, Id, V) }.`",
        "min" => "write `M = #min { V : p(K, V) }` in the body, or `#min(A, B)` for the lesser of two values",
        "max" => "write `M = #max { V : p(K, V) }` in the body, or `#max(A, B)` for the greater of two values",
        _ => return None,
    })
}

/// Compounds such as `sum(X)` that a head builds and no body takes apart, or that are ordered against a number.
pub fn aggregates_as_terms(programs: &[&Program], diagnostics: &mut Vec<Diagnostic>) {
    let rules = || programs.iter().flat_map(|program| &program.rules);
    let mut built: Vec<(&str, usize, Place)> = Vec::new();
    let mut ordered: Vec<(&str, Place)> = Vec::new();
    for rule in rules() {
        for head in rule.conclusions() {
            head.visit_terms(&mut |part, term| {
                if let Term::Compound(name, arguments) = term
                    && aggregate_form(name).is_some()
                {
                    built.push((name, arguments.len(), rule.origin.place(part.span)));
                }
            });
        }
        rule.body.visit(&mut |part| {
            if let Shape::Compare(Term::Compound(name, _), _, Term::Value(number))
            | Shape::Compare(Term::Value(number), _, Term::Compound(name, _)) = &part.shape
                && matches!(number, Value::Int(_) | Value::Float(_))
            {
                ordered.push((name, rule.origin.place(part.span)));
            }
        });
    }
    if !built.is_empty() {
        let mut taken_apart = HashSet::new();
        for premise in rules().flat_map(Rule::premises) {
            premise.visit_terms(&mut |_, term| match term {
                Term::Compound(name, arguments) => _ = taken_apart.insert((&**name, arguments.len())),
                Term::Value(Value::Compound(value)) => _ = taken_apart.insert((value.name(), value.arguments().len())),
                _ => {}
            });
        }
        built.retain(|&(name, arity, _)| !taken_apart.contains(&(name, arity)));
    }
    for (name, place) in built.into_iter().map(|(name, _, place)| (name, place)).chain(ordered) {
        if let Some(help) = aggregate_form(name) {
            let message = format!("`{name}(…)` is a compound term, and computes nothing");
            diagnostics.push(Diagnostic::new(Code::AggregateAsTerm, place, message).help(help));
        }
    }
}

/// Rules such as `path(x, y) :- edge(x, y).`, whose body cannot hold because nothing has the value `x`.
pub fn lower_case_variables(programs: &[&Program], sources: &Sources, diagnostics: &mut Vec<Diagnostic>) {
    let mut reported: HashSet<&str> = HashSet::new();
    let mut explained: Vec<Place> = Vec::new();
    for program in programs {
        let echoes: Vec<Vec<Echo<'_>>> = program.rules.iter().map(|rule| echoes(rule, sources)).collect();
        if echoes.iter().all(Vec::is_empty) {
            continue;
        }
        let (given, is_open) = (given_names(program, &echoes), open_relations(program));
        for (rule, echoes) in program.rules.iter().zip(&echoes) {
            let is_impossible = |echo: &&Echo<'_>| !given.contains(echo.name) && !is_open[echo.relation];
            let impossible: Vec<&Echo<'_>> = echoes.iter().filter(is_impossible).collect();
            let Some(&&Echo { name, place, .. }) = impossible.first() else { continue };
            explained.push(rule.place());
            // The habit is one cause, however many rules show it with the same names.
            if impossible.iter().all(|echo| !reported.contains(echo.name)) {
                let mut letters = name.chars();
                let capital: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
                let message = format!("`{name}` is a constant that no fact has, so this rule never applies");
                let warning = Diagnostic::new(Code::LowerCaseVariable, place, message);
                diagnostics.push(warning.help(format!("a variable starts with a capital: write `{capital}`")));
            }
            reported.extend(impossible.iter().map(|echo| echo.name));
        }
    }
    diagnostics
        .retain(|found| found.code != Code::OrderAgainstName || !explained.iter().any(|rule| rule.covers(found.place)));
}

/// A bare name in the head of a rule without variables, which a positive atom of its body has as an argument too.
struct Echo<'a> {
    name: &'a str,
    /// In the head.
    place: Place,
    /// That of the atom in the body.
    relation: usize,
}

fn echoes<'a>(rule: &'a Rule, sources: &Sources) -> Vec<Echo<'a>> {
    let mut found = Vec::new();
    if rule.variables.iter().any(Variable::is_named) {
        return found;
    }
    // Checked rules do not tell `x` from `"x"`, but their text does.
    let bare = |name: &str, within: Place| {
        let (_, span) = tokens(sources.snippet(within)).skip(1).find(|(token, _)| *token == Token::Name(name))?;
        Some(Origin { file: within.file, offset: within.span.start }.place(span))
    };
    for (atom, span, polarity) in rule.body.atoms() {
        for name in atom.arguments.iter().filter_map(|argument| argument.as_value()?.as_text()) {
            if polarity == Polarity::Positive
                && bare(name, rule.origin.place(span)).is_some()
                && let Some(place) = rule.conclusions().iter().find_map(|head| bare(name, rule.origin.place(head.span)))
            {
                found.push(Echo { name, place, relation: atom.relation.index() });
            }
        }
    }
    found
}

/// All text that facts hold, or that a rule brings in without needing it first.
fn given_names<'a>(program: &'a Program, echoes: &[Vec<Echo<'a>>]) -> HashSet<&'a str> {
    fn add<'a>(value: &'a Value, names: &mut HashSet<&'a str>) {
        match value {
            Value::Text(text) => _ = names.insert(text),
            Value::Compound(compound) => {
                for argument in compound.arguments() {
                    add(argument, names);
                }
            }
            _ => {}
        }
    }
    let mut names = HashSet::new();
    for value in program.facts.iter().flat_map(|fact| &fact.values) {
        add(value, &mut names);
    }
    for (rule, echoes) in program.rules.iter().zip(echoes) {
        let mut note = |term: &'a Term| {
            if let Term::Value(value) = term
                && echoes.iter().all(|echo| value.as_text() != Some(echo.name))
            {
                add(value, &mut names);
            }
        };
        for head in rule.conclusions() {
            head.visit_terms(&mut |_, term| note(term));
        }
        // `X = a` and `X = #min { a; b }` bring a value in as well.
        for premise in rule.premises().into_iter().filter(|_| rule.variables.iter().any(Variable::is_named)) {
            premise.visit_terms(&mut |part, term| {
                if part.as_atom().is_none() {
                    note(term);
                }
            });
        }
    }
    names
}

/// For each relation, whether it may hold text that the program does not spell out.
fn open_relations(program: &Program) -> Vec<bool> {
    let is_open = |kind: Kind| kind.is_declared() || kind == Kind::Undefined;
    let mut roots: Vec<usize> =
        (0..program.relations.len()).filter(|&at| is_open(program.relations[at].kind)).collect();
    let mut flows_to = vec![Vec::new(); program.relations.len()];
    for rule in &program.rules {
        let mut makes_text = false;
        rule.visit(&mut |part| {
            part.each_term(|term| {
                term.visit(&mut |inner| {
                    makes_text |= matches!(inner, Term::Call(function, _) if function.gives_text() || matches!(function, Function::Json | Function::Items))
                });
            });
        });
        for (head, ..) in rule.conclusions().into_iter().flat_map(Formula::atoms) {
            if makes_text {
                roots.push(head.relation.index());
            }
            for (read, ..) in rule.premises().into_iter().flat_map(Formula::atoms) {
                if head.arguments.iter().any(|argument| argument.as_value().is_none()) {
                    flows_to[read.relation.index()].push(head.relation.index());
                }
            }
        }
    }
    graph::reachable(&flows_to, roots)
}
