//! Lets types flow from declared columns through the rules, and reports what can never match.
//!
//! A type that comes from a declared column is *firm*. Literals, ticks and counts have a type too, but it is loose: it
//! gives no column its type, and clashes only with a firm one.

mod infer;
mod surprises;

use smallvec::{SmallVec, smallvec};

use crate::diagnostic::{Code, Diagnostic, Origin, Place, Span};
use crate::program::{Aggregate, Atom, Formula, Head, Program, Question, Relation, Shape, Term, Type};
use crate::value::{Aggregator, Comparison, Function, Value};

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
    relation.kind.is_declared()
}

pub fn check(program: &mut Program, questions: &mut [Question], diagnostics: &mut Vec<Diagnostic>) {
    let columns = infer::columns(program);
    for (relation, found) in program.relations.iter_mut().zip(&columns).filter(|(relation, _)| !is_declared(relation)) {
        for (column, found) in relation.columns.iter_mut().zip(found) {
            column.type_ = if let Found::Firm(type_) = found { *type_ } else { Type::Any };
        }
    }
    let known = diagnostics.len();
    let is_name = |found: &&Diagnostic| found.code == Code::OrderAgainstName;
    let mut ordered_names: Vec<Place> = diagnostics.iter().filter(is_name).map(|found| found.place).collect();
    ordered_names.sort_unstable();
    let Program { relations, rules, facts, tests, .. } = program;
    for fact in facts {
        for (value, column) in fact.values.iter_mut().zip(&relations[fact.relation.index()].columns) {
            *value = column.type_.fit(value.clone()).unwrap_or_else(|| value.clone());
        }
    }
    let mut verify = |origin, variables: usize, body: &mut Formula, head: Option<&mut Head>| {
        let mut pass = Verifier { relations, ordered_names: &ordered_names, origin, error: None };
        let mut scope = Scope { columns: &columns, variables: smallvec![Found::Nothing; variables] };
        scope.learn(body);
        pass.formula(body, &scope);
        match head {
            Some(Head::Formula(head)) => pass.formula(head, &scope),
            Some(head) => {
                for option in head.options_mut() {
                    let scope = pass.place(&mut option.condition, &scope);
                    pass.formula(&mut option.atom, &scope);
                }
            }
            None => {}
        }
        diagnostics.extend(pass.error);
    };
    rules.iter_mut().for_each(|rule| verify(rule.origin, rule.variables.len(), &mut rule.body, Some(&mut rule.head)));
    for question in
        tests.iter_mut().flat_map(|test| &mut test.expectations).map(|(_, question)| question).chain(questions)
    {
        verify(question.origin, question.variables.len(), &mut question.body, None);
    }
    if diagnostics.len() == known {
        surprises::check(program, &columns, diagnostics);
    }
}

#[derive(Clone)]
struct Scope<'a> {
    columns: &'a [Vec<Found>],
    variables: SmallVec<[Found; 16]>,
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
            Shape::Member(each, call) => self.note(each, self.term(call)),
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
                let (result, groups) = self.aggregate(aggregate);
                for (group, found) in aggregate.groups.iter().zip(groups) {
                    self.note(&Term::Variable(*group, formula.span), found);
                }
                for (_, term) in aggregate.guards.iter().filter(|guard| guard.0 == Comparison::Equal) {
                    self.note(term, result);
                }
                if let [(_, Term::Compound(name, parts))] = &aggregate.guards[..]
                    && name.is_empty()
                    && result == Found::Loose(Type::Any)
                {
                    for (position, part) in parts.iter().enumerate() {
                        if let found @ Found::Firm(_) = self.column_of(aggregate, position) {
                            self.note(part, found);
                        }
                    }
                }
            }
            other => {
                if let Shape::At(tick, _) = other {
                    self.note(tick, Found::Loose(Type::Int));
                }
                formula.each_child(|child| self.gather(child));
            }
        }
    }

    /// The type of the terms at one position of an aggregate's tuples.
    fn column_of(&self, aggregate: &Aggregate, position: usize) -> Found {
        let mut found = Found::Nothing;
        for element in &aggregate.elements {
            let mut scope = self.clone();
            scope.gather(&element.condition);
            found = found.or(element.terms.get(position).map_or(Found::Anything, |term| scope.term(term)));
        }
        found
    }

    /// The type of an aggregate's result, and those of the variables that group it.
    fn aggregate(&self, aggregate: &Aggregate) -> (Found, Vec<Found>) {
        let mut first_terms = Found::Nothing;
        let mut groups = vec![Found::Nothing; aggregate.groups.len()];
        for element in &aggregate.elements {
            let mut scope = self.clone();
            scope.gather(&element.condition);
            first_terms = first_terms.or(scope.term(&element.terms[0]));
            for (found, group) in groups.iter_mut().zip(&aggregate.groups) {
                *found = found.or(scope.variables[group.index()]);
            }
        }
        let result = match (aggregate.aggregator, first_terms) {
            (Aggregator::Count, _) => Found::Loose(Type::Int),
            (Aggregator::Avg | Aggregator::Median | Aggregator::Stddev, Found::Firm(_)) => Found::Firm(Type::Float),
            (Aggregator::Top(_) | Aggregator::Bottom(_), _)
                if aggregate.elements.iter().any(|element| element.terms.len() > 1) =>
            {
                Found::Loose(Type::Any)
            }
            (Aggregator::Top(_) | Aggregator::Bottom(_) | Aggregator::Quantile(_), Found::Firm(_)) => first_terms,
            (Aggregator::Min | Aggregator::Max, Found::Firm(_)) | (Aggregator::Sum, Found::Firm(Type::Int)) => {
                first_terms
            }
            _ => Found::Anything,
        };
        (result, groups)
    }

    fn term(&self, term: &Term) -> Found {
        let parts: SmallVec<[Found; 8]> = term.children().into_iter().map(|part| self.term(part)).collect();
        let of = |type_| if parts.iter().any(|part| part.is_firm()) { Found::Firm(type_) } else { Found::Loose(type_) };
        let all = |type_| parts.iter().all(|part| part.type_() == Some(type_));
        use Function::*;
        match term {
            Term::Value(value) => Found::of_value(value),
            Term::Variable(variable, _) => self.variables[variable.index()],
            Term::Now => Found::Loose(Type::Int),
            Term::Compound(..) => Found::Loose(Type::Any),
            Term::Call(function, _) if function.gives_text() => of(Type::Text),
            Term::Call(Sqrt | Ln | Exp | Sin | Cos | Tan | Asin | Acos | Atan2 | Float, _) => of(Type::Float),
            Term::Call(Round, _) if parts.len() == 2 => of(Type::Float),
            Term::Call(Json | Items, _) => Found::Anything,
            Term::Call(Coalesce, _) if parts.contains(&Found::Nothing) => Found::Nothing,
            Term::Call(Coalesce, _) => parts.iter().copied().fold(Found::Nothing, Found::or),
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
    /// The places that have the warning `order-against-name`, in order. It names the cause of their clash.
    ordered_names: &'a [Place],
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
        formula.each_term(|term| self.arithmetic(term, span, scope));
        match &mut formula.shape {
            Shape::Atom(atom) => self.atom(atom, span, scope),
            Shape::Compare(left, comparison, right) => self.comparison(left, *comparison, right, span, scope),
            Shape::Member(each, call) => self.comparison(each, Comparison::Equal, call, span, scope),
            Shape::Within(each, low, high) if scope.term(each) == Found::Firm(Type::Float) => {
                let whole = Term::Call(Function::Float, vec![Term::Call(Function::Floor, vec![each.clone()])]);
                let tests = [
                    (Comparison::GreaterOrEqual, low.clone()),
                    (Comparison::LessOrEqual, high.clone()),
                    (Comparison::Equal, whole),
                ];
                let test = |(comparison, term)| Formula::new(Shape::Compare(each.clone(), comparison, term), span);
                formula.shape = Shape::And(tests.map(test).into());
            }
            Shape::Or(sides) => sides.iter_mut().for_each(|side| drop(self.place(side, scope))),
            Shape::Not { inner, .. } => drop(self.place(inner, scope)),
            Shape::Aggregate(aggregate) => self.aggregate(aggregate, span, scope),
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

    fn aggregate(&mut self, aggregate: &mut Aggregate, span: Span, scope: &Scope<'_>) {
        let aggregator = aggregate.aggregator;
        for element in &mut aggregate.elements {
            let scope = self.place(&mut element.condition, scope);
            element.terms.iter().for_each(|term| self.arithmetic(term, span, &scope));
            if aggregator.reads_numbers() && scope.term(&element.terms[0]) == Found::Firm(Type::Text) {
                let (message, help) = match aggregator {
                    Aggregator::Sum | Aggregator::Avg => {
                        ("text cannot be added up".into(), "the first term is the one that is added")
                    }
                    _ => (
                        format!("`#{}` skips all but numbers, and this is text", aggregator.name()),
                        "put the number first",
                    ),
                };
                self.clash(&element.terms[0], span, message, help);
            }
        }
        let (result, _) = scope.aggregate(aggregate);
        for (comparison, bound) in &mut aggregate.guards {
            if comparison.tests_identity() {
                read_as_float(bound, result);
            }
            // Which kind of number an aggregate gives is too subtle to be an error.
            let sides = [result, scope.term(bound)];
            if sides.iter().any(|side| side.type_() == Some(Type::Text)) {
                self.compare(sides, *comparison, span);
            }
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
        self.compare([scope.term(left), scope.term(right)], comparison, span);
    }

    fn has_ordered_name(&self, span: Span) -> bool {
        let place = self.origin.place(span);
        let earlier =
            self.ordered_names.partition_point(|name| (name.file, name.span.start) < (place.file, place.span.start));
        self.ordered_names.get(earlier).is_some_and(|&name| place.covers(name))
    }

    fn compare(&mut self, sides: [Found; 2], comparison: Comparison, span: Span) {
        let [Some(a), Some(b)] = sides.map(Found::type_) else { return };
        let are_ordered =
            !comparison.tests_identity() && [a, b].iter().all(|type_| matches!(type_, Type::Int | Type::Float));
        if a != b && !are_ordered && sides.iter().any(|side| side.is_firm()) && !self.has_ordered_name(span) {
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
