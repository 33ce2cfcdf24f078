//! Resolves formulas.

use super::term::Blanks;
use super::{Resolved, Resolver, fail};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::program::{Aggregate, Element, Formula, Reference, RelationId, Shape, Term};
use crate::syntax::ast::{Expr, Items, Kind, Name, Separator};
use crate::syntax::parser::{DIRECTIVES, KEYWORDS};
use crate::value::{Comparison, Function, Value};

/// Whether a comparison is `<-` and an atom.
fn is_arrow(rest: &[(Comparison, Expr)]) -> bool {
    matches!(rest, [(Comparison::Less, Expr { kind: Kind::Minus(atom), .. })] if matches!(atom.kind, Kind::Apply { .. }))
}

impl<'a> Resolver<'a> {
    pub fn formula(&mut self, expr: &'a Expr) -> Resolved<Formula> {
        let span = expr.span;
        let shape = match &expr.kind {
            Kind::List(..) => return self.connected(expr.items()),
            Kind::Parens(inner) => self.formula(inner)?.shape,
            Kind::Not(inner) => return Ok(Formula::negation(self.formula(inner)?, span)),
            Kind::Compare(_, rest) if self.in_head && is_arrow(rest) => {
                return fail(Code::Syntax, span, "`<-` does not start a body", "a rule is written `HEAD :- BODY.`");
            }
            Kind::Call(name, None) if self.in_head && Function::named(&name.text).is_none() => {
                let word = format!("#{}", name.text);
                let error = Diagnostic::new(Code::Syntax, span, format!("`{word}` is not a directive"));
                return Err(error.suggest(&word, DIRECTIVES).into());
            }
            Kind::Compare(..) | Kind::Call(..) if self.in_head => {
                let is_aggregate = |side: &&Expr| matches!(side.kind, Kind::Aggregate(..));
                if expr.children().iter().any(is_aggregate) {
                    return self.aggregate_in_head(span);
                }
                let help = "to demand it, write a constraint with the opposite test: `:- BODY, not TEST.`";
                return fail(Code::BadHead, span, "a comparison or test cannot stand in a head", help);
            }
            Kind::Compare(first, rest) => self.comparison(first, rest, span)?,
            Kind::Call(name, _) if matches!(&*name.text, "true" | "false") => {
                return fail(
                    Code::Unsupported,
                    span,
                    format!("`#{}` is not supported", name.text),
                    "write `1 = 1` or `1 = 0`",
                );
            }
            Kind::Call(name, arguments) => match self.call(name, arguments.as_deref(), span)? {
                test @ Term::Call(Function::Matches | Function::Contains, _) => Shape::Test(test),
                _ => return fail(Code::Syntax, span, "expected a formula, found a term", "compare it with something"),
            },
            _ if self.sources.is_some() => {
                return fail(
                    Code::Syntax,
                    span,
                    "`where` takes comparisons and text tests, with `,`, `or` and `not`",
                    "",
                );
            }
            Kind::Apply { .. } => return self.atom(expr, "", span),
            Kind::Minus(inner) if matches!(inner.kind, Kind::Apply { .. }) => return self.atom(inner, "-", span),
            Kind::Some(inner) => Shape::Some(Box::new(self.formula(inner)?)),
            Kind::Always(inner) => Shape::Always(Box::new(self.formula(inner)?)),
            Kind::At(tick, inner) => Shape::At(self.tick(tick)?, Box::new(self.formula(inner)?)),
            Kind::Window(window, inner) => Shape::Window(self.window(window)?, Box::new(self.formula(inner)?)),
            Kind::Aggregate(..) if self.in_head => return self.aggregate_in_head(span),
            Kind::Aggregate(..) => {
                let help = "write `N = #count { … }` or `#count { … } > 0`";
                return fail(Code::Syntax, span, "an aggregate must be compared with something", help);
            }
            Kind::Variable(_) => {
                let help = "the name of a relation starts with a lower-case letter";
                return fail(Code::Syntax, span, "expected a formula, found a variable", help);
            }
            Kind::Chain(first, _) if first.as_name().is_some_and(|name| KEYWORDS.contains(&&*name.text)) => {
                let help = "only derived and background relations have a strong negation";
                return fail(Code::KindConflict, span, "`-` cannot follow this keyword", help);
            }
            Kind::Now | Kind::Null => {
                return fail(Code::Syntax, span, "this is a reserved word, not a relation", "choose another name");
            }
            _ => return fail(Code::Syntax, span, "expected a formula, found a term", ""),
        };
        Ok(Formula::new(shape, span))
    }

    pub fn aggregate_in_head<T>(&self, span: Span) -> Resolved<T> {
        let help = "bind it in the body, as in `total(N) :- N = #count { … }.`, or write a choice `1 { … } 2`";
        fail(Code::BadHead, span, "an aggregate cannot stand in a head", help)
    }

    /// Formulas with one kind of separator between them.
    pub fn connected(&mut self, list: Items<'a>) -> Resolved<Formula> {
        if let Some(&(_, span)) = list.separators.iter().find(|(separator, _)| *separator == Separator::Colon) {
            let help = "for \"each X with q(X) has p(X)\" write `(q(X) -> p(X))`; in a head, write a choice `1 { p(X) : q(X) }`";
            return fail(Code::Unsupported, span, "conditional literals are not supported", help);
        }
        let mut connective = None;
        for &(separator, span) in list.separators {
            let meaning = match separator {
                Separator::Semicolon | Separator::Bar if self.in_head => Separator::Or,
                Separator::Semicolon | Separator::Bar => {
                    return fail(Code::Syntax, span, "this sign cannot join the parts of a body", "write `,` or `or`");
                }
                other => other,
            };
            match connective.replace(meaning) {
                Some(Separator::Arrow) if meaning == Separator::Arrow => {
                    return fail(Code::Syntax, span, "`->` cannot be chained", "add parentheses: `a -> (b -> c)`");
                }
                Some(earlier) if earlier != meaning => {
                    let help = "say what belongs together with parentheses, as in `a, (b or c)`";
                    return fail(Code::Syntax, span, "`,`, `or` and `->` cannot be mixed at one level", help);
                }
                _ => {}
            }
        }
        let span = list.span();
        let mut parts = list.items.iter().map(|item| self.formula(item)).collect::<Resolved<Vec<_>>>()?;
        Ok(match connective {
            Some(Separator::Or) => Formula::new(Shape::Or(parts), span),
            Some(Separator::Arrow) => {
                let conclusion = parts.remove(1);
                parts.push(Formula::negation(conclusion, list.items[1].span));
                Formula::negation(Formula::and(parts, span), span)
            }
            _ => Formula::and(parts, span),
        })
    }

    fn atom(&mut self, expr: &'a Expr, sign: &str, span: Span) -> Resolved<Formula> {
        let Kind::Apply { node, name, arguments } = &expr.kind else { unreachable!("the caller saw an application") };
        let arguments = self.arguments(arguments.as_deref(), Blanks::Allowed)?;
        let name = Name { text: format!("{sign}{}", name.text).into(), span: name.span };
        Ok(Formula::atom(self.reference(node.as_ref(), &name, Some(arguments.len())), arguments, span))
    }

    pub fn reference(&mut self, node: Option<&Name>, name: &Name, arity: Option<usize>) -> RelationId {
        let position = *self.reference_at.entry((name.span, arity)).or_insert_with(|| {
            let node = node.map(|node| (node.text.clone(), node.span));
            self.references.push(Reference { node, name: name.text.clone(), arity, span: name.span });
            self.references.len() - 1
        });
        RelationId(position as u32)
    }

    fn tick(&mut self, expr: &'a Expr) -> Resolved<Term> {
        let term = self.term(expr)?;
        // Arithmetic on a name that no `#const` defines would silently never hold.
        let operands = if matches!(term, Term::Chain(..)) { term.children() } else { Vec::new() };
        let name = operands.into_iter().filter_map(Term::as_value).find(|value| value.as_text().is_some());
        if let Some(wrong) = term.as_value().or(name).filter(|value| !matches!(value, Value::Int(_))) {
            super::as_tick(wrong, expr.span)?;
        }
        Ok(term)
    }

    fn comparison(&mut self, first: &'a Expr, rest: &'a [(Comparison, Expr)], span: Span) -> Resolved<Shape> {
        let sides: Vec<&Expr> = [first].into_iter().chain(rest.iter().map(|(_, side)| side)).collect();
        for (pair, (comparison, _)) in sides.windows(2).zip(rest) {
            if !comparison.tests_identity() && self.sources.is_none() {
                self.note_ordered_name(pair[0]);
                self.note_ordered_name(pair[1]);
            }
        }
        let aggregate = sides.iter().enumerate().find_map(|(at, side)| match &side.kind {
            Kind::Aggregate(aggregator, elements) if self.sources.is_none() => {
                Some((at, *aggregator, elements.as_deref()))
            }
            _ => None,
        });
        match (aggregate, rest) {
            (Some((at, aggregator, elements)), [_]) | (Some((at @ 1, aggregator, elements)), [_, _]) => {
                let mut guards = Vec::new();
                if at == 1 {
                    guards.push((rest[0].0.flipped(), self.term(first)?));
                }
                if let Some((comparison, bound)) = rest.get(at) {
                    guards.push((*comparison, self.term(bound)?));
                }
                let elements = self.elements(elements)?;
                Ok(Shape::Aggregate(Aggregate { aggregator, elements, guards, groups: Vec::new() }))
            }
            (None, [(comparison, second)]) => {
                for (each, interval) in [(first, second), (second, first)] {
                    if let (Kind::Variable(_), Comparison::Equal, Kind::Interval(low, high), None) =
                        (&each.without_parens().kind, comparison, &interval.without_parens().kind, &self.sources)
                    {
                        return Ok(Shape::Within(self.term(each)?, self.term(low)?, self.term(high)?));
                    }
                }
                Ok(Shape::Compare(self.term(first)?, *comparison, self.term(second)?))
            }
            _ => fail(Code::Syntax, span, "only an aggregate can be compared on both sides", "write `A < B, B < C`"),
        }
    }

    fn note_ordered_name(&mut self, side: &Expr) {
        if let Some(name) = side.as_name() {
            if !self.constants.defines(&name.text) {
                self.ordered_names.push(name.clone());
            }
        } else if matches!(side.kind, Kind::Parens(_) | Kind::Chain(..) | Kind::Minus(_) | Kind::Abs(_)) {
            for operand in side.children() {
                self.note_ordered_name(operand);
            }
        }
    }

    /// Resolves each copy of each `FRONT : CONDITION` between braces. The condition that `build` gets includes the
    /// intervals of both.
    pub fn each_element<F, T>(
        &mut self,
        list: Option<&'a Expr>,
        front: impl Fn(&mut Self, Items<'a>) -> Resolved<F>,
        build: impl Fn(F, Formula) -> T,
    ) -> Resolved<Vec<T>> {
        let mut elements = Vec::new();
        for element in list.into_iter().flat_map(|list| list.items().split(Separator::Semicolon)) {
            let colon = element.separators.iter().position(|(separator, _)| *separator == Separator::Colon);
            let end = colon.unwrap_or(element.separators.len());
            let before = Items { items: &element.items[..=end], separators: &element.separators[..end] };
            let after =
                colon.map(|at| Items { items: &element.items[at + 1..], separators: &element.separators[at + 1..] });
            elements.extend(self.each_copy(element.span(), |resolver| {
                let front = front(resolver, before)?;
                let in_head = std::mem::replace(&mut resolver.in_head, false);
                let condition = after.map(|after| resolver.connected(after)).transpose()?;
                resolver.in_head = in_head;
                Ok(build(front, resolver.with_intervals(condition, element.span())))
            })?);
        }
        Ok(elements)
    }

    fn elements(&mut self, list: Option<&'a Expr>) -> Resolved<Vec<Element>> {
        let tuple = |resolver: &mut Self, terms: Items<'a>| match terms.separators {
            [.., (Separator::Bar, span)] | [(Separator::Bar, span), ..] => {
                fail(Code::Syntax, *span, "expected `:`, found `|`", "write `{ TERMS : FORMULA }`")
            }
            _ => resolver.terms(terms, Blanks::Refused),
        };
        self.each_element(list, tuple, |terms, condition| Element { terms, condition, locals: Vec::new() })
    }
}
