//! Rewrites `or` and plain rules without recursion into several conjunctive rules, which may make a network simple.
//!
//! A body is brought into disjunctive normal form, with each atom of a plain rule's head replaced by the bodies that
//! derive it. Under `not` that works only where no variable is left to range over all values.

use hashbrown::HashMap;

use crate::diagnostic::Span;
use crate::network::Set;
use crate::program::{
    Atom, Effect, Formula, Head, Kind, Network, Program, RelationId, Rule, Shape, Term, Variable, VariableId,
};
use crate::value::{Comparison, Value};

/// A body that unfolds to more cases than this is left as it is.
const MOST_CASES: usize = 2000;
/// So is one whose plain rules nest deeper.
const DEEPEST: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Slot {
    Variable(usize),
    Value(Value),
}

#[derive(Clone)]
enum Test {
    Atom(RelationId, Vec<Slot>),
    Equal([Slot; 2]),
}

#[derive(Clone)]
struct Literal {
    test: Test,
    is_positive: bool,
    /// The part of the rule's own text that it comes from.
    span: Span,
}

/// A disjunction of conjunctions.
type Cases = Vec<Vec<Literal>>;

/// What the variables of one use of a rule stand for.
type Names = HashMap<VariableId, Slot>;

/// A network whose steps do the same, if it is simple.
pub fn simple_form(network: &Network) -> Option<Network> {
    let mut unfolded = network.clone();
    for node in &mut unfolded.nodes {
        node.program.rules = unfold(&node.program)?;
    }
    unfolded.breaches_of_simplicity().is_empty().then_some(unfolded)
}

fn unfold(program: &Program) -> Option<Vec<Rule>> {
    let mut definitions = HashMap::<RelationId, Vec<&Rule>>::new();
    for rule in program.rules.iter().filter(|rule| rule.effect == Effect::Plain) {
        definitions.entry(rule.head_atom()?.relation).or_default().push(rule);
    }
    if program.relations.iter().any(|relation| relation.guessed) {
        return None;
    }
    let mut rules = Vec::new();
    for rule in program.rules.iter().filter(|rule| rule.effect != Effect::Plain) {
        let mut unfolder = Unfolder { program, definitions: &definitions, variables: 0, active: Vec::new() };
        let mut names = Names::new();
        let outer = rule.head_atom()?.arguments.iter().chain(rule.outer_terms());
        let outer = outer.map(|term| unfolder.slot(term, &mut names)).collect::<Option<Vec<_>>>()?;
        for case in unfolder.cases(&rule.body, true, &mut names, None)? {
            if let Some((outer, body)) = without_equalities(outer.clone(), case) {
                rules.push(conjunctive_rule(rule, &outer, &body)?);
            }
        }
    }
    Some(rules)
}

struct Unfolder<'a> {
    program: &'a Program,
    definitions: &'a HashMap<RelationId, Vec<&'a Rule>>,
    /// How many have been made.
    variables: usize,
    /// The relations that are being unfolded.
    active: Vec<RelationId>,
}

impl Unfolder<'_> {
    fn slot(&mut self, term: &Term, names: &mut Names) -> Option<Slot> {
        match term {
            Term::Value(value) => Some(Slot::Value(value.clone())),
            Term::Variable(variable, _) => {
                let fresh = || {
                    self.variables += 1;
                    Slot::Variable(self.variables)
                };
                Some(names.entry(*variable).or_insert_with(fresh).clone())
            }
            _ => None,
        }
    }

    /// The cases in which the formula holds, or those in which it does not. Inside a plain rule, `call` is the atom that
    /// was replaced.
    fn cases(&mut self, formula: &Formula, is_positive: bool, names: &mut Names, call: Option<Span>) -> Option<Cases> {
        let span = call.unwrap_or(formula.span);
        match &formula.shape {
            Shape::And(parts) | Shape::Or(parts) => {
                let parts = parts.iter().map(|part| self.cases(part, is_positive, names, call));
                combine(parts.collect::<Option<_>>()?, matches!(formula.shape, Shape::And(_)) == is_positive)
            }
            Shape::Exists { inner, locals } if is_positive || locals.is_empty() => {
                self.cases(inner, is_positive, names, call)
            }
            Shape::Not { inner, locals } if !is_positive || locals.is_empty() => {
                self.cases(inner, !is_positive, names, Some(span))
            }
            Shape::Compare(left, comparison, right) if comparison.tests_identity() => {
                let test = Test::Equal([self.slot(left, names)?, self.slot(right, names)?]);
                Some(vec![vec![Literal { test, is_positive: (*comparison == Comparison::Equal) == is_positive, span }]])
            }
            Shape::Atom(Atom { relation, arguments, .. }) => {
                let slots = arguments.iter().map(|term| self.slot(term, names)).collect::<Option<Vec<_>>>()?;
                if self.definitions.contains_key(relation) || self.program[*relation].kind == Kind::Derived {
                    return self.derivations(*relation, &slots, is_positive, span);
                }
                Some(vec![vec![Literal { test: Test::Atom(*relation, slots), is_positive, span }]])
            }
            _ => None,
        }
    }

    /// The cases of an atom that plain rules derive, and perhaps facts.
    fn derivations(&mut self, relation: RelationId, slots: &[Slot], is_positive: bool, span: Span) -> Option<Cases> {
        if self.active.contains(&relation) || self.active.len() == DEEPEST {
            return None;
        }
        self.active.push(relation);
        let equal =
            |left: &Slot, right| vec![vec![Literal { test: Test::Equal([left.clone(), right]), is_positive, span }]];
        let mut ways = Vec::new();
        for fact in self.program.facts.iter().filter(|fact| fact.relation == relation) {
            let cells = slots.iter().zip(&fact.values).map(|(slot, value)| equal(slot, Slot::Value(value.clone())));
            ways.push(combine(cells.collect(), is_positive)?);
        }
        for rule in self.definitions.get(&relation).into_iter().flatten() {
            let (mut names, mut parts) = (Names::new(), Vec::new());
            for (term, slot) in rule.head_atom()?.arguments.iter().zip(slots) {
                match term.as_variable().filter(|variable| !names.contains_key(variable)) {
                    Some(variable) => drop(names.insert(variable, slot.clone())),
                    None => parts.push(equal(slot, self.slot(term, &mut names)?)),
                }
            }
            if !is_positive && rule.body.free_variables().iter().any(|variable| !names.contains_key(variable)) {
                return None;
            }
            parts.push(self.cases(&rule.body, is_positive, &mut names, Some(span))?);
            ways.push(combine(parts, is_positive)?);
        }
        self.active.pop();
        combine(ways, !is_positive)
    }
}

/// The cases in which all the parts hold, or else those in which one does.
fn combine(parts: Vec<Cases>, needs_all: bool) -> Option<Cases> {
    if !needs_all {
        return Some(parts.concat()).filter(|cases| cases.len() <= MOST_CASES);
    }
    let mut cases: Cases = vec![Vec::new()];
    for part in parts {
        let literals = |cases: &Cases| cases.iter().map(Vec::len).max().unwrap_or(0);
        if cases.len() * part.len() > MOST_CASES || literals(&cases) + literals(&part) > MOST_CASES {
            return None;
        }
        cases = cases.iter().flat_map(|case| part.iter().map(move |more| [&case[..], more].concat())).collect();
    }
    Some(cases)
}

impl Literal {
    fn slots(&mut self) -> &mut [Slot] {
        match &mut self.test {
            Test::Atom(_, slots) => slots,
            Test::Equal(sides) => sides,
        }
    }
}

/// Writes the same slot for both sides of each `=`. `None` if two constants would have to be equal.
fn without_equalities(mut outer: Vec<Slot>, mut body: Vec<Literal>) -> Option<(Vec<Slot>, Vec<Literal>)> {
    while let Some(at) = body.iter().position(|literal| literal.is_positive && matches!(literal.test, Test::Equal(_))) {
        let (old, new) = match body.remove(at).slots() {
            [old @ Slot::Variable(_), new] | [new, old @ Slot::Variable(_)] => (old.clone(), new.clone()),
            [one, other] if one == other => continue,
            _ => return None,
        };
        for slot in outer.iter_mut().chain(body.iter_mut().flat_map(Literal::slots)).filter(|slot| **slot == old) {
            *slot = new.clone();
        }
    }
    Some((outer, body))
}

/// `outer` has the arguments of the head, and then the addressee. `None` if no positive atom binds some variable.
fn conjunctive_rule(source: &Rule, outer: &[Slot], body: &[Literal]) -> Option<Rule> {
    let mut bound = Set::default();
    for literal in body {
        if let (Test::Atom(_, slots), true) = (&literal.test, literal.is_positive) {
            bound.extend(slots.iter().filter(|slot| matches!(slot, Slot::Variable(_))));
        }
    }
    let term = |slot: &Slot| match slot {
        Slot::Value(value) => Some(Term::Value(value.clone())),
        Slot::Variable(_) => Some(Term::Variable(VariableId(bound.get_index_of(slot)? as u32), source.span)),
    };
    let terms = |slots: &[Slot]| slots.iter().map(term).collect::<Option<Vec<Term>>>();
    let mut parts = Vec::new();
    for Literal { test, is_positive, span } in body {
        parts.push(match test {
            Test::Atom(relation, slots) if *is_positive => Formula::atom(*relation, terms(slots)?, *span),
            Test::Atom(relation, slots) => Formula::negation(Formula::atom(*relation, terms(slots)?, *span), *span),
            Test::Equal([left, right]) => {
                Formula::new(Shape::Compare(term(left)?, Comparison::NotEqual, term(right)?), *span)
            }
        });
    }
    let (head, mut arguments) = (source.head_atom()?, terms(outer)?);
    let effect = match source.effect {
        Effect::Send(_) => Effect::Send(arguments.pop()?),
        _ => source.effect.clone(),
    };
    Some(Rule {
        effect,
        head: Head::Formula(Formula::atom(head.relation, arguments, source.span)),
        body: Formula::and(parts, source.body.span),
        variables: vec![Variable { name: "_".into(), span: source.span }; bound.len()],
        origin: source.origin,
        span: source.span,
    })
}
