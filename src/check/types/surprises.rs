//! Warns where a value is not the number that its reader takes it for: `integer-division` and `text-against-number`.
//!
//! Neither is a matter of firm types, so a second flow follows two kinds of value from the term that makes them, through
//! variables and columns, to their use. A column carries one only if everything that fills it does.

use hashbrown::{HashMap, HashSet};
use smallvec::smallvec;

use super::{Found, Scope};
use crate::diagnostic::{Code, Diagnostic, Place, Span};
use crate::program::{Formula, Head, Kind, Program, RelationId, Rule, Shape, Term, Type, VariableId};
use crate::value::{Comparison, Function, Operator, Value};

#[derive(Clone, Copy, PartialEq)]
enum Surprise {
    /// The result of `/` on two ints.
    Quotient,
    /// The result of a text function.
    Text,
}

/// A kind of value, and where it is made.
type Traced = (Surprise, Place);

pub fn check(program: &Program, types: &[Vec<Found>], diagnostics: &mut Vec<Diagnostic>) {
    let mut columns: HashMap<(RelationId, usize), Traced> = HashMap::new();
    let mut has_other_values = vec![false; program.relations.len()];
    for fact in &program.facts {
        has_other_values[fact.relation.index()] = true;
    }
    for id in program.relation_ids() {
        let relation = &program[id];
        let terms = relation.mapping.iter().flat_map(|mapping| &mapping.columns);
        for (at, (term, column)) in terms.zip(&relation.columns).enumerate() {
            if column.type_ == Type::Any && gives_text(term) {
                columns.insert((id, at), (Surprise::Text, relation.place));
            }
        }
    }
    if columns.is_empty() && !program.rules.iter().any(makes_a_surprise) {
        return;
    }

    let mut rules_of: Vec<Vec<&Rule>> = vec![Vec::new(); program.relations.len()];
    for rule in &program.rules {
        match rule.head_atom() {
            Some(head) => rules_of[head.relation.index()].push(rule),
            None => {
                for (atom, ..) in rule.conclusions().into_iter().flat_map(Formula::atoms) {
                    has_other_values[atom.relation.index()] = true;
                }
            }
        }
    }
    // In the order of the strata a relation comes after what it reads, but for recursion, which carries nothing.
    let mut order: Vec<RelationId> = program.relation_ids().collect();
    order.sort_by_key(|&id| program[id].stratum);
    for id in order {
        if has_other_values[id.index()] || program[id].kind == Kind::Message {
            continue;
        }
        let filled = rules_of[id.index()].iter().map(|rule| Flow::of(rule, types, &columns).head());
        let in_all = |left: Vec<Option<Traced>>, right: Vec<Option<Traced>>| {
            let both = |(a, b): (Option<Traced>, Option<Traced>)| a.filter(|a| b.is_some_and(|b| a.0 == b.0));
            left.into_iter().zip(right).map(both).collect()
        };
        for (at, traced) in filled.reduce(in_all).unwrap_or_default().into_iter().enumerate() {
            if let Some(traced) = traced {
                columns.insert((id, at), traced);
            }
        }
    }

    let mut warnings: Vec<(Traced, Diagnostic)> = Vec::new();
    for rule in &program.rules {
        Flow::of(rule, types, &columns).warn(&mut warnings);
    }
    // The term that makes the value is the one cause of all its misuses.
    let mut reported = HashSet::new();
    for ((_, cause), warning) in warnings {
        if reported.insert((cause, warning.code)) {
            diagnostics.push(warning);
        }
    }
}

fn gives_text(term: &Term) -> bool {
    matches!(term, Term::Call(function, _) if function.gives_text())
}

fn makes_a_surprise(rule: &Rule) -> bool {
    let mut found = false;
    let mut look = |term: &Term| match term {
        Term::Chain(_, rest) => found |= rest.iter().any(|(operator, _)| *operator == Operator::Divide),
        _ => found |= gives_text(term),
    };
    rule.visit(&mut |part| part.each_term(|term| term.visit(&mut look)));
    found
}

struct Flow<'a> {
    rule: &'a Rule,
    columns: &'a HashMap<(RelationId, usize), Traced>,
    scope: Scope<'a>,
    variables: HashMap<VariableId, Traced>,
}

impl<'a> Flow<'a> {
    fn of(rule: &'a Rule, types: &'a [Vec<Found>], columns: &'a HashMap<(RelationId, usize), Traced>) -> Flow<'a> {
        let mut scope = Scope { columns: types, variables: smallvec![Found::Nothing; rule.variables.len()] };
        scope.learn(&rule.body);
        let mut flow = Flow { rule, columns, scope, variables: HashMap::new() };
        flow.enter(&rule.body);
        flow
    }

    /// Takes in what holds wherever the formula does.
    fn enter(&mut self, formula: &Formula) {
        let mut known = usize::MAX;
        while known != self.variables.len() {
            known = self.variables.len();
            self.gather(formula);
        }
    }

    fn gather(&mut self, formula: &Formula) {
        match &formula.shape {
            Shape::Atom(atom) => {
                for (at, argument) in atom.arguments.iter().enumerate() {
                    self.note(argument, self.columns.get(&(atom.relation, at)).copied());
                }
            }
            Shape::Compare(left, Comparison::Equal, right) => {
                self.note(left, self.trace(right, formula.span));
                self.note(right, self.trace(left, formula.span));
            }
            Shape::Member(each, call) => self.note(each, self.trace(call, formula.span)),
            Shape::Not { .. } | Shape::Or(_) | Shape::Aggregate(_) => {}
            _ => formula.each_child(|child| self.gather(child)),
        }
    }

    fn note(&mut self, term: &Term, traced: Option<Traced>) {
        if let (Some(variable), Some(traced)) = (term.as_variable(), traced) {
            self.variables.entry(variable).or_insert(traced);
        }
    }

    fn trace(&self, term: &Term, span: Span) -> Option<Traced> {
        let here = self.rule.origin.place(span);
        match term {
            Term::Variable(variable, _) => self.variables.get(variable).copied(),
            _ if gives_text(term) => Some((Surprise::Text, here)),
            _ if self.divides_ints(term) => Some((Surprise::Quotient, here)),
            Term::Chain(..) | Term::Call(Function::Negate | Function::Abs, _) if self.is_int(term) => {
                let mut operands = term.children().into_iter().filter_map(|operand| self.trace(operand, span));
                operands.find(|(surprise, _)| *surprise == Surprise::Quotient)
            }
            _ => None,
        }
    }

    fn is_int(&self, term: &Term) -> bool {
        self.scope.term(term).type_() == Some(Type::Int)
    }

    fn divides_ints(&self, term: &Term) -> bool {
        let Term::Chain(first, rest) = term else { return false };
        let mut on_ints = rest.iter().take_while(|(_, operand)| self.is_int(operand));
        self.is_int(first) && on_ints.any(|(operator, _)| *operator == Operator::Divide)
    }

    /// What the rule puts into each column of its one head atom.
    fn head(&self) -> Vec<Option<Traced>> {
        let Head::Formula(head) = &self.rule.head else { return Vec::new() };
        head.terms().into_iter().map(|term| self.trace(term, head.span)).collect()
    }

    fn warn(&mut self, warnings: &mut Vec<(Traced, Diagnostic)>) {
        for formula in self.rule.premises().into_iter().chain(self.rule.conclusions()) {
            self.within(formula, warnings);
        }
    }

    /// Walks a formula whose bindings do not hold outside it.
    fn within(&mut self, formula: &Formula, warnings: &mut Vec<(Traced, Diagnostic)>) {
        let outside = (self.scope.clone(), self.variables.clone());
        self.scope.learn(formula);
        self.enter(formula);
        self.walk(formula, warnings);
        (self.scope, self.variables) = outside;
    }

    fn walk(&mut self, formula: &Formula, warnings: &mut Vec<(Traced, Diagnostic)>) {
        let span = formula.span;
        formula.each_term(|term| {
            term.visit(&mut |part| {
                if matches!(part, Term::Chain(..) | Term::Call(Function::Negate | Function::Abs, _)) {
                    for operand in part.children() {
                        self.wants_number(operand, span, "arithmetic on it has no result", warnings);
                    }
                }
            });
        });
        match &formula.shape {
            Shape::Compare(left, _, right) => {
                self.comparison(left, right, span, warnings);
                self.comparison(right, left, span, warnings);
            }
            Shape::Aggregate(aggregate) => {
                for element in &aggregate.elements {
                    self.within(&element.condition, warnings);
                    if aggregate.aggregator.reads_numbers() {
                        let outside = self.variables.clone();
                        self.enter(&element.condition);
                        self.wants_number(&element.terms[0], span, "the aggregate skips it", warnings);
                        self.variables = outside;
                    }
                }
            }
            Shape::Not { .. } | Shape::Or(_) => formula.each_child(|child| self.within(child, warnings)),
            _ => formula.each_child(|child| self.walk(child, warnings)),
        }
    }

    fn comparison(&self, term: &Term, other: &Term, span: Span, warnings: &mut Vec<(Traced, Diagnostic)>) {
        if matches!(self.scope.term(other).type_(), Some(Type::Int | Type::Float)) {
            self.wants_number(term, span, "it is neither equal to, less nor greater than a number", warnings);
        }
        if let Term::Value(value @ Value::Float(float)) = other
            && float.fract() != 0.0
            && let Some(traced @ (Surprise::Quotient, cause)) = self.trace(term, span)
        {
            let message = format!("a quotient of ints is a whole number, but is compared with {value}");
            let mut warning = Diagnostic::new(Code::IntegerDivision, self.rule.origin.place(span), message)
                .help("to keep the fraction, make one side of the `/` a float: `#float(A) / B`");
            if cause != warning.place {
                warning = warning.related(cause, "`/` drops the fraction here");
            }
            warnings.push((traced, warning));
        }
    }

    fn wants_number(&self, term: &Term, span: Span, effect: &str, warnings: &mut Vec<(Traced, Diagnostic)>) {
        let Some(traced @ (Surprise::Text, cause)) = self.trace(term, span) else { return };
        let (span, subject) = match term {
            Term::Variable(variable, own) => (*own, format!("`{}`", self.rule.variables[variable.index()].name)),
            _ => (span, "the function's result".into()),
        };
        let message = format!("{subject} is text, so {effect}");
        let mut warning = Diagnostic::new(Code::TextAgainstNumber, self.rule.origin.place(span), message)
            .help("read a number from the text with `#int(…)` or `#float(…)`, as in `status = #int(#extract(…))`");
        if cause != warning.place {
            warning = warning.related(cause, "a function gives text here");
        }
        warnings.push((traced, warning));
    }
}
