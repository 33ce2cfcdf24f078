//! Resolves aggregates, and rewrites clingo's other forms into those that the rest of the program knows.
//!
//! | written | becomes |
//! |---|---|
//! | `{ p(X) : q(X); not r }` | `#count { p, X : p(X), q(X); "not", r : not r }` |
//! | `#sum+ { W, I : C }` | `#sum { #max(W, 0), W, I : C }` |

use super::term::Blanks;
use super::{Resolved, Resolver, fail};
use crate::diagnostic::{Code, Span, counted};
use crate::program::{Aggregate, Element, Formula, Shape, Term};
use crate::syntax::ast::{Aggregation, Expr, Guarded, Items, Kind, Ranking, Separator};
use crate::syntax::parser::AGGREGATES;
use crate::value::{Aggregator, Comparison, Fraction, Function, Value};

/// The elements between a pair of braces.
pub fn elements(list: Option<&Expr>) -> Vec<Items<'_>> {
    list.map_or(Vec::new(), |list| list.items().split(Separator::Semicolon))
}

/// `#top` and `#bottom` stand in one equation, whose other side can match their tuples.
fn check_picks(aggregate: &Aggregate, span: Span) -> Resolved<()> {
    let name = aggregate.aggregator.name();
    let [(Comparison::Equal, pattern)] = &aggregate.guards[..] else {
        let help = format!("bind each result with `X = #{name}(…) {{ … }}`, and compare `X`");
        return fail(Code::Syntax, span, format!("`#{name}` has many results, so it stands only in one `=`"), &help);
    };
    let Some(width) = aggregate.elements.first().map(|element| element.terms.len()) else { return Ok(()) };
    if aggregate.elements.iter().any(|element| element.terms.len() != width) {
        let message = format!("the tuples of this `#{name}` differ in length");
        return fail(Code::ArityMismatch, span, message, "give each element as many terms");
    }
    match pattern {
        Term::Compound(functor, parts) if functor.is_empty() && width > 1 && parts.len() != width => {
            let message = format!("the tuples of this `#{name}` have {}, not {}", counted(width, "term"), parts.len());
            fail(Code::ArityMismatch, span, message, "give the tuple on the other side of `=` as many")
        }
        _ => Ok(()),
    }
}

impl<'a> Resolver<'a> {
    /// An aggregate in a body.
    pub fn aggregate(&mut self, guarded: &Guarded<'a>, span: Span) -> Resolved<Shape> {
        let mut guards = Vec::new();
        for &(comparison, bound) in &guarded.guards {
            if *guarded.aggregation == Aggregation::Literals {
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
        let aggregate = self.aggregate_of(guarded.aggregation, resolved, guards)?;
        if aggregate.aggregator.picks_tuples() {
            check_picks(&aggregate, span)?;
        }
        Ok(Shape::Aggregate(aggregate))
    }

    /// The aggregate that `aggregation` stands for.
    pub fn aggregate_of(
        &mut self,
        aggregation: &'a Aggregation,
        mut elements: Vec<Element>,
        guards: Vec<(Comparison, Term)>,
    ) -> Resolved<Aggregate> {
        let aggregator = match aggregation {
            Aggregation::Of(aggregator) => *aggregator,
            Aggregation::Ranked(Ranking::Quantile, share) => Aggregator::Quantile(self.fraction(share)?),
            Aggregation::Ranked(Ranking::Top, count) => Aggregator::Top(self.count(count)?),
            Aggregation::Ranked(Ranking::Bottom, count) => Aggregator::Bottom(self.count(count)?),
            Aggregation::Literals => Aggregator::Count,
            Aggregation::PositiveSum => {
                for element in &mut elements {
                    let weight = Term::Call(Function::Max, vec![element.terms[0].clone(), Term::Value(Value::Int(0))]);
                    element.terms.insert(0, weight);
                }
                Aggregator::Sum
            }
        };
        Ok(Aggregate { aggregator, elements, guards, groups: Vec::new(), is_recursive: false })
    }

    fn fraction(&mut self, expr: &'a Expr) -> Resolved<Fraction> {
        let value = self.constant(expr, Code::TypeMismatch, "the share of a `#quantile`")?;
        let Some(fraction) = Fraction::new(&value) else {
            let message = format!("the share of a `#quantile` is a number from 0 to 1, and `{value}` is not");
            return fail(Code::TypeMismatch, expr.span, message, "for the 95th percentile, write `#quantile(0.95)`");
        };
        Ok(fraction)
    }

    fn count(&mut self, expr: &'a Expr) -> Resolved<u64> {
        match self.constant(expr, Code::TypeMismatch, "the number of tuples to pick")? {
            Value::Int(count @ 1..) => Ok(count as u64),
            other => {
                let message = format!("the number of tuples to pick is an int of at least 1, and `{other}` is not");
                let help = if other.as_text().is_some() { "define the name with `#const`" } else { "" };
                fail(Code::TypeMismatch, expr.span, message, help)
            }
        }
    }

    /// The grammar takes the `count` of `count { … }` for a bound.
    fn refuse_aggregator_as_bound(&self, bound: &Expr, elements: Option<&Expr>) -> Resolved<()> {
        match bound.as_name() {
            Some(name)
                if Aggregator::NAMES.contains(&&*name.text)
                    && !self.constants.defines(&name.text)
                    && elements.is_some_and(|elements| name.span.end < elements.span.start) =>
            {
                fail(Code::Syntax, name.span, format!("`{}` needs a `#` before it", name.text), AGGREGATES)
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
        if literal.atoms().iter().any(|(atom, ..)| !self.references[atom.relation.index()].columns.is_empty()) {
            let help = "give all its arguments in order, or count tuples: `#count { X : p(name: X) }`";
            return fail(
                Code::Unsupported,
                front.span(),
                "an atom that these braces count cannot name its columns",
                help,
            );
        }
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
