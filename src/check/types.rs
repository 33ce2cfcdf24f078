//! Lets types flow from declared columns through the rules, and reports what can never match.
//!
//! A type that comes from a declared column is *firm*. Literals, ticks and counts have a type too, but it is loose: it
//! gives no column its type, and clashes only with a firm one.

use crate::diagnostic::{Code, Diagnostic, Origin, Span};
use crate::graph;
use crate::program::{Aggregator, Atom, Formula, Head, Kind, Program, Question, Relation, Rule, Shape, Term, Type};
use crate::value::{Comparison, Function, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Found {
    /// Nothing is known yet, or the term is null.
    Nothing,
    Firm(Type),
    /// `Type::Any` stands for a compound here.
    Loose(Type),
    Anything,
}

impl Found {
    fn of_column(type_: Type) -> Found {
        match type_ {
            Type::Any => Found::Anything,
            Type::Time => Found::Firm(Type::Int),
            other => Found::Firm(other),
        }
    }

    fn of_value(value: &Value) -> Found {
        Found::Loose(match value {
            Value::Null => return Found::Nothing,
            Value::Int(_) => Type::Int,
            Value::Float(_) => Type::Float,
            Value::Text(_) => Type::Text,
            Value::Compound(_) => Type::Any,
        })
    }

    fn type_(self) -> Option<Type> {
        if let Found::Firm(type_) | Found::Loose(type_) = self { Some(type_) } else { None }
    }

    fn is_firm(self) -> bool {
        matches!(self, Found::Firm(_))
    }

    /// The type of what may come from either.
    fn or(self, other: Found) -> Found {
        match (self, other) {
            (Found::Nothing, found) | (found, Found::Nothing) => found,
            _ if self.type_() != other.type_() => Found::Anything,
            (Found::Loose(_), found) | (found, _) => found,
        }
    }
}

fn describe(type_: Type) -> &'static str {
    match type_ {
        Type::Int | Type::Time => "an int",
        Type::Float => "a float",
        Type::Text => "text",
        Type::Any => "a compound",
    }
}

fn is_declared(relation: &Relation) -> bool {
    matches!(relation.kind, Kind::Stream | Kind::Input | Kind::Message)
}

pub fn check(program: &mut Program, questions: &mut [Question], diagnostics: &mut Vec<Diagnostic>) {
    let columns = infer(program);
    for (relation, found) in program.relations.iter_mut().zip(&columns).filter(|(relation, _)| !is_declared(relation)) {
        for (column, found) in relation.columns.iter_mut().zip(found) {
            column.type_ = if let Found::Firm(type_) = found { *type_ } else { Type::Any };
        }
    }
    let Program { relations, rules, facts, tests, .. } = program;
    for fact in facts {
        for (value, column) in fact.values.iter_mut().zip(&relations[fact.relation.index()].columns) {
            *value = column.type_.fit(value.clone()).unwrap_or_else(|| value.clone());
        }
    }
    let mut verify = |origin, variables: usize, body: &mut Formula, head: Option<&mut Head>| {
        let mut pass = Verifier { relations, origin, error: None };
        let mut scope = Scope { columns: &columns, variables: vec![Found::Nothing; variables] };
        scope.learn(body);
        pass.formula(body, &scope);
        match head {
            Some(Head::Formula(head)) => pass.formula(head, &scope),
            Some(Head::Choice { options, .. }) => options.iter_mut().for_each(|option| {
                let scope = pass.place(&mut option.condition, &scope);
                pass.formula(&mut option.atom, &scope);
            }),
            _ => {}
        }
        diagnostics.extend(pass.error);
    };
    rules.iter_mut().for_each(|rule| verify(rule.origin, rule.variables.len(), &mut rule.body, Some(&mut rule.head)));
    for question in
        tests.iter_mut().flat_map(|test| &mut test.expectations).map(|(_, question)| question).chain(questions)
    {
        verify(question.origin, question.variables.len(), &mut question.body, None);
    }
}

/// The type of each column of each relation: firm, or anything.
fn infer(program: &Program) -> Vec<Vec<Found>> {
    let start = |relation: &Relation| {
        relation
            .columns
            .iter()
            .map(|column| if is_declared(relation) { Found::of_column(column.type_) } else { Found::Nothing })
            .collect()
    };
    let mut columns: Vec<Vec<Found>> = program.relations.iter().map(start).collect();
    let (mut reads, mut rules_of) = (vec![Vec::new(); columns.len()], vec![Vec::new(); columns.len()]);
    let mut literals: Vec<Vec<(usize, &Value)>> = vec![Vec::new(); columns.len()];
    for fact in program.facts.iter().filter(|fact| !is_declared(&program[fact.relation])) {
        literals[fact.relation.index()].extend(fact.values.iter().enumerate());
    }
    for rule in &program.rules {
        for (head, ..) in rule.conclusions().into_iter().flat_map(|head| head.atoms()) {
            let (relation, premises) = (head.relation.index(), rule.premises());
            if !is_declared(&program.relations[relation]) {
                rules_of[relation].push((rule, head));
                reads[relation]
                    .extend(premises.iter().flat_map(|premise| premise.atoms()).map(|read| read.0.relation.index()));
                literals[relation]
                    .extend(head.arguments.iter().enumerate().filter_map(|(at, term)| Some((at, term.as_value()?))));
            }
        }
    }
    for component in graph::components(&reads) {
        let flow = |columns: &mut Vec<Vec<Found>>| {
            component
                .iter()
                .flat_map(|&relation| &rules_of[relation])
                .filter(|(rule, head)| fill(rule, head, columns))
                .count()
                > 0
        };
        // Once the flow has settled, a column without a firm type, or with a literal of another, holds anything.
        loop {
            while flow(&mut columns) {}
            let mut widened = false;
            for &relation in &component {
                for (at, column) in columns[relation].iter_mut().enumerate() {
                    let fits = |type_: Type| {
                        literals[relation].iter().all(|&(of, value)| of != at || type_.fit(value.clone()).is_some())
                    };
                    if !matches!(*column, Found::Firm(type_) if fits(type_)) {
                        widened |= std::mem::replace(column, Found::Anything) != Found::Anything;
                    }
                }
            }
            if !widened {
                break;
            }
        }
    }
    columns
}

/// Lets a rule's types flow into the columns of one atom of its head; returns whether they changed.
fn fill(rule: &Rule, head: &Atom, columns: &mut [Vec<Found>]) -> bool {
    let mut scope = Scope { columns, variables: vec![Found::Nothing; rule.variables.len()] };
    rule.premises().into_iter().for_each(|premise| scope.learn(premise));
    let given = |term: &Term| if term.as_value().is_some() { Found::Nothing } else { scope.term(term) };
    let filled: Vec<Found> =
        head.arguments.iter().zip(&columns[head.relation.index()]).map(|(term, known)| known.or(given(term))).collect();
    std::mem::replace(&mut columns[head.relation.index()], filled) != columns[head.relation.index()]
}

#[derive(Clone)]
struct Scope<'a> {
    columns: &'a [Vec<Found>],
    variables: Vec<Found>,
}

impl Scope<'_> {
    /// Takes in what a formula says about the variables that it binds.
    fn learn(&mut self, formula: &Formula) {
        for _ in 0..=self.variables.len() {
            let before = self.variables.clone();
            self.gather(formula);
            if before == self.variables {
                break;
            }
        }
    }

    fn note(&mut self, term: &Term, found: Found) {
        let strength = |found: Found| {
            [Found::Nothing, Found::Anything]
                .iter()
                .position(|weak| *weak == found)
                .unwrap_or(2 + usize::from(found.is_firm()))
        };
        match term {
            Term::Variable(variable, _) if strength(found) > strength(self.variables[variable.index()]) => {
                self.variables[variable.index()] = found;
            }
            Term::Compound(_, parts) => parts.iter().for_each(|part| self.note(part, Found::Anything)),
            _ => {}
        }
    }

    fn gather(&mut self, formula: &Formula) {
        match &formula.shape {
            Shape::Atom(atom) => {
                let columns = self.columns;
                atom.arguments
                    .iter()
                    .zip(&columns[atom.relation.index()])
                    .for_each(|(term, found)| self.note(term, *found));
            }
            Shape::Compare(left, Comparison::Equal, right) => {
                self.note(left, self.term(right));
                self.note(right, self.term(left));
            }
            Shape::Within(each, ..) => self.note(each, Found::Loose(Type::Int)),
            Shape::Not { .. } => {}
            Shape::Or(sides) => {
                let learnt = sides.iter().map(|side| {
                    let mut scope = self.clone();
                    scope.gather(side);
                    scope.variables
                });
                // A side that says nothing about a variable lets it be anything.
                let either = |(a, b): (Found, Found)| {
                    if (a == Found::Nothing) != (b == Found::Nothing) { Found::Nothing } else { a.or(b) }
                };
                let merged = learnt.reduce(|left, right| left.into_iter().zip(right).map(either).collect());
                self.variables = merged.unwrap_or_default();
            }
            Shape::Aggregate(aggregate) => {
                let mut result = Found::Nothing;
                let mut groups = vec![Found::Nothing; aggregate.groups.len()];
                for element in &aggregate.elements {
                    let mut scope = self.clone();
                    scope.gather(&element.condition);
                    result = result.or(scope.term(&element.terms[0]));
                    groups
                        .iter_mut()
                        .zip(&aggregate.groups)
                        .for_each(|(found, group)| *found = found.or(scope.variables[group.index()]));
                }
                let result = match (aggregate.aggregator, result) {
                    (Aggregator::Count, _) => Found::Loose(Type::Int),
                    (Aggregator::Avg, Found::Firm(_)) => Found::Firm(Type::Float),
                    (Aggregator::Min | Aggregator::Max, Found::Firm(_)) | (Aggregator::Sum, Found::Firm(Type::Int)) => {
                        result
                    }
                    _ => Found::Anything,
                };
                aggregate
                    .groups
                    .iter()
                    .zip(groups)
                    .for_each(|(group, found)| self.note(&Term::Variable(*group, formula.span), found));
                aggregate
                    .guards
                    .iter()
                    .filter(|guard| guard.0 == Comparison::Equal)
                    .for_each(|(_, term)| self.note(term, result));
            }
            other => {
                if let Shape::At(tick, _) = other {
                    self.note(tick, Found::Loose(Type::Int));
                }
                formula.children().into_iter().for_each(|child| self.gather(child));
            }
        }
    }

    fn term(&self, term: &Term) -> Found {
        let parts: Vec<Found> = term.children().into_iter().map(|part| self.term(part)).collect();
        let of = |type_| if parts.iter().any(|part| part.is_firm()) { Found::Firm(type_) } else { Found::Loose(type_) };
        let all = |type_| parts.iter().all(|part| part.type_() == Some(type_));
        use Function::*;
        match term {
            Term::Value(value) => Found::of_value(value),
            Term::Variable(variable, _) => self.variables[variable.index()],
            Term::Now => Found::Loose(Type::Int),
            Term::Compound(..) => Found::Loose(Type::Any),
            Term::Call(Text | Concat | Lower | Upper | Trim | Substr | Replace | Extract | Iso, _) => of(Type::Text),
            Term::Call(Sqrt | Ln | Exp | Sin | Cos | Float, _) => of(Type::Float),
            Term::Call(Min | Max, _) => parts[0].or(parts[1]),
            Term::Chain(..) | Term::Call(Negate | Abs, _) if all(Type::Int) => of(Type::Int),
            Term::Chain(..) | Term::Call(Negate | Abs, _)
                if parts.iter().any(|part| part.type_() == Some(Type::Float)) =>
            {
                of(Type::Float)
            }
            Term::Chain(..) | Term::Call(Negate | Abs, _) if parts.contains(&Found::Nothing) => Found::Nothing,
            Term::Chain(..) | Term::Call(Negate | Abs, _) => Found::Anything,
            Term::Call(..) => of(Type::Int),
        }
    }
}

/// Finds the first clash in a rule, and reads int literals as floats where floats are due.
struct Verifier<'a> {
    relations: &'a [Relation],
    origin: Origin,
    error: Option<Diagnostic>,
}

impl Verifier<'_> {
    fn clash(&mut self, term: &Term, span: Span, message: String, help: &str) {
        let span = if let Term::Variable(_, own) = term { *own } else { span };
        self.error
            .get_or_insert_with(|| Diagnostic::new(Code::TypeMismatch, self.origin.place(span), message).help(help));
    }

    fn place<'a>(&mut self, formula: &mut Formula, outer: &Scope<'a>) -> Scope<'a> {
        let mut scope = outer.clone();
        scope.learn(formula);
        self.formula(formula, &scope);
        scope
    }

    fn formula(&mut self, formula: &mut Formula, scope: &Scope<'_>) {
        let span = formula.span;
        formula.terms().into_iter().for_each(|term| self.arithmetic(term, span, scope));
        match &mut formula.shape {
            Shape::Atom(atom) => self.atom(atom, span, scope),
            Shape::Compare(left, comparison, right) => self.comparison(left, *comparison, right, span, scope),
            Shape::Or(sides) => sides.iter_mut().for_each(|side| drop(self.place(side, scope))),
            Shape::Not { inner, .. } => drop(self.place(inner, scope)),
            Shape::Aggregate(aggregate) => {
                for element in &mut aggregate.elements {
                    let scope = self.place(&mut element.condition, scope);
                    element.terms.iter().for_each(|term| self.arithmetic(term, span, &scope));
                    let adds = matches!(aggregate.aggregator, Aggregator::Sum | Aggregator::Avg);
                    if adds && scope.term(&element.terms[0]) == Found::Firm(Type::Text) {
                        self.clash(
                            &element.terms[0],
                            span,
                            "text cannot be added up".into(),
                            "the first term is the one that is added",
                        );
                    }
                }
            }
            Shape::At(tick, inner) => {
                if let Found::Firm(type_ @ (Type::Float | Type::Text)) = scope.term(tick) {
                    let help = "convert it with `#int(…)` or `#time(…)`, or declare the column as `time`";
                    self.clash(tick, span, format!("a tick is an int, but this is {}", describe(type_)), help);
                }
                self.formula(inner, scope);
            }
            _ => formula.children_mut().into_iter().for_each(|child| self.formula(child, scope)),
        }
    }

    fn arithmetic(&mut self, term: &Term, span: Span, scope: &Scope<'_>) {
        let is_arithmetic = matches!(term, Term::Chain(..) | Term::Call(Function::Negate | Function::Abs, _));
        for part in term.children() {
            self.arithmetic(part, span, scope);
            if is_arithmetic && scope.term(part) == Found::Firm(Type::Text) {
                let help = "read a number with `#int(…)` or `#float(…)`, or join text with `#concat(…)`";
                self.clash(part, span, "this is text, so it cannot be used in arithmetic".into(), help);
            }
        }
    }

    fn atom(&mut self, atom: &mut Atom, span: Span, scope: &Scope<'_>) {
        let relation = &self.relations[atom.relation.index()];
        for (term, column) in atom.arguments.iter_mut().zip(&relation.columns) {
            let wanted = Found::of_column(column.type_);
            read_as_float(term, wanted);
            if let Some((found, wanted)) =
                scope.term(term).type_().zip(wanted.type_()).filter(|(found, wanted)| found != wanted)
            {
                let (name, found, wanted) = (relation.written_name(), describe(found), describe(wanted));
                let message = format!("this is {found}, but the column `{}` of `{name}` holds {wanted}", column.name);
                self.clash(term, span, message, CONVERT);
            }
        }
    }

    fn comparison(&mut self, left: &mut Term, comparison: Comparison, right: &mut Term, span: Span, scope: &Scope<'_>) {
        if comparison.tests_identity() {
            read_as_float(left, scope.term(right));
            read_as_float(right, scope.term(left));
        }
        let sides = [scope.term(left), scope.term(right)];
        let [Some(a), Some(b)] = sides.map(Found::type_) else { return };
        let are_ordered =
            !comparison.tests_identity() && [a, b].iter().all(|type_| matches!(type_, Type::Int | Type::Float));
        if a != b && !are_ordered && sides.iter().any(|side| side.is_firm()) {
            let message = format!("`{}` cannot compare {} with {}", comparison.symbol(), describe(a), describe(b));
            self.clash(&Term::Now, span, message, CONVERT);
        }
    }
}

const CONVERT: &str = "they can never match; convert one with `#int`, `#float` or `#text`, or change a column's type";

fn read_as_float(term: &mut Term, other: Found) {
    if let (Term::Value(Value::Int(int)), Found::Firm(Type::Float)) = (&*term, other) {
        *term = Term::Value(Value::Float(*int as f64));
    }
}
