//! Resolves aggregates, and rewrites clingo's other forms into the five that the rest of the program knows.
//!
//! | written | becomes |
//! |---|---|
//! | `{ p(X) : q(X); not r }` | `#count { p, X : p(X), q(X); "not", r : not r }` |
//! | `#sum+ { W, I : C }` | `#sum { #max(W, 0), W, I : C }` |

use super::term::Blanks;
use super::{Resolved, Resolver, fail};
use crate::diagnostic::{Code, Span};
use crate::program::{Aggregate, Element, Formula, Shape, Term};
use crate::syntax::ast::{Aggregation, Expr, Guarded, Items, Kind, Separator};
use crate::value::{Aggregator, Comparison, Function, Value};

/// The elements between a pair of braces.
pub fn elements(list: Option<&Expr>) -> Vec<Items<'_>> {
    list.map_or(Vec::new(), |list| list.items().split(Separator::Semicolon))
}

/// The aggregate that `aggregation` stands for.
pub fn aggregate(aggregation: Aggregation, mut elements: Vec<Element>, guards: Vec<(Comparison, Term)>) -> Shape {
    let aggregator = match aggregation {
        Aggregation::Of(aggregator) => aggregator,
        Aggregation::Literals => Aggregator::Count,
        Aggregation::PositiveSum => {
            for element in &mut elements {
                let weight = Term::Call(Function::Max, vec![element.terms[0].clone(), Term::Value(Value::Int(0))]);
                element.terms.insert(0, weight);
            }
            Aggregator::Sum
        }
    };
    Shape::Aggregate(Aggregate { aggregator, elements, guards, groups: Vec::new(), is_recursive: false })
}

impl<'a> Resolver<'a> {
    /// An aggregate in a body.
    pub fn aggregate(&mut self, guarded: &Guarded<'a>) -> Resolved<Shape> {
        let mut guards = Vec::new();
        for &(comparison, bound) in &guarded.guards {
            if guarded.aggregation == Aggregation::Literals {
                self.refuse_aggregator_as_bound(bound, guarded.elements)?;
            }
            guards.push((comparison, self.term(bound)?));
        }
        let mut resolved = Vec::new();
        for element in elements(guarded.elements) {
            let (front, condition) = element.split_at_colon(0);
            resolved.extend(self.each_copy(element.span(), |resolver| match guarded.aggregation {
                Aggregation::Literals => resolver.counted_literal(front, condition, element.span()),
                _ => {
                    let terms = resolver.tuple(front)?;
                    Ok(Element { terms, condition: resolver.condition(condition, element.span())?, locals: Vec::new() })
                }
            })?);
        }
        Ok(aggregate(guarded.aggregation, resolved, guards))
    }

    /// The grammar takes the `count` of `count { … }` for a bound.
    fn refuse_aggregator_as_bound(&self, bound: &Expr, elements: Option<&Expr>) -> Resolved<()> {
        match bound.as_name() {
            Some(name)
                if matches!(&*name.text, "count" | "sum" | "min" | "max" | "avg")
                    && !self.constants.defines(&name.text)
                    && elements.is_some_and(|elements| name.span.end < elements.span.start) =>
            {
                let help = "the aggregates are `#count`, `#sum`, `#min`, `#max` and `#avg`";
                fail(Code::Syntax, name.span, format!("`{}` needs a `#` before it", name.text), help)
            }
            _ => Ok(()),
        }
    }

    pub fn tuple(&mut self, terms: Items<'a>) -> Resolved<Vec<Term>> {
        match terms.separators {
            [.., (Separator::Bar, span)] | [(Separator::Bar, span), ..] => {
                fail(Code::Syntax, *span, "expected `:`, found `|`", "write `{ TERMS : FORMULA }`")
            }
            _ => self.terms(terms, Blanks::Refused),
        }
    }

    fn counted_literal(&mut self, front: Items<'a>, condition: Option<Items<'a>>, span: Span) -> Resolved<Element> {
        const HELP: &str = "write `{ p(X) : q(X); not r }`, or count tuples: `#count { X : FORMULA }`";
        let refusal =
            || fail(Code::Syntax, front.span(), "these braces count atoms, comparisons and their `not`", HELP);
        let [written] = front.items else { return refusal() };
        if matches!(written.kind, Kind::Variable(_)) {
            return refusal();
        }
        let literal = self.formula(written)?;
        let Some(terms) = self.identity(&literal, false) else { return refusal() };
        let condition = Formula::and([literal, self.condition(condition, span)?], span);
        Ok(Element { terms, condition, locals: Vec::new() })
    }

    /// A tuple that tells the instances of a literal from each other, and from all other literals.
    fn identity(&mut self, literal: &Formula, is_negated: bool) -> Option<Vec<Term>> {
        let is_comparison =
            |part: &Formula| matches!(part.shape, Shape::Compare(..) | Shape::Within(..) | Shape::Test(_));
        match &literal.shape {
            Shape::Atom(atom) => {
                let mut terms = vec![Term::Value(Value::Text(self.references[atom.relation.index()].name.clone()))];
                for argument in &atom.arguments {
                    let mut term = argument.clone();
                    self.settle_blanks(&mut term, is_negated);
                    terms.push(term);
                }
                Some(terms)
            }
            Shape::Not { inner, .. } => Some([vec![Term::Value("not".into())], self.identity(inner, true)?].concat()),
            _ if literal.conjuncts().iter().all(is_comparison) => {
                let mut terms = vec![Term::Value(Value::Int(literal.span.start.into()))];
                literal.visit_variables(&mut |variable, span| terms.push(Term::Variable(variable, span)));
                Some(terms)
            }
            _ => None,
        }
    }

    /// `p(_)` is a literal for each value, so its blank becomes a variable. `not p(_)` is just one.
    fn settle_blanks(&mut self, term: &mut Term, is_negated: bool) {
        match term.as_variable().filter(|variable| self.variables[variable.index()].is_blank()) {
            Some(_) if is_negated => *term = Term::Value(Value::Null),
            Some(blank) => self.variables[blank.index()].name = "".into(),
            None => {
                for part in term.children_mut() {
                    self.settle_blanks(part, is_negated);
                }
            }
        }
    }
}
