//! Resolves formulas.

use super::term::Blanks;
use super::{Failure, Resolved, Resolver, fail};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::program::{Formula, Reference, RelationId, Shape, Term};
use crate::syntax::ast::{Expr, Items, Kind, Literal, Name, Separator};
use crate::syntax::parser::{DIRECTIVES, KEYWORDS};
use crate::value::{Comparison, Function, Value};

/// Whether a comparison is `<-` and an atom.
fn is_arrow(rest: &[(Comparison, Expr)]) -> bool {
    matches!(rest, [(Comparison::Less, Expr { kind: Kind::Minus(atom), .. })] if matches!(atom.kind, Kind::Apply { .. }))
}

/// `#true` or `#false`.
pub fn truth(holds: bool, span: Span) -> Formula {
    let comparison = if holds { Comparison::Equal } else { Comparison::NotEqual };
    Formula::new(Shape::Compare(Term::Value(Value::Int(0)), comparison, Term::Value(Value::Int(0))), span)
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
            Kind::Call(..) if let Some(holds) = expr.as_truth() => {
                if self.in_head {
                    let help = "it can be a whole head, or one side of a disjunction";
                    return fail(Code::BadHead, span, "`#true` or `#false` cannot stand inside this head", help);
                }
                return Ok(truth(holds, span));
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
            Kind::Compare(first, rest) => {
                self.note_ordered_names(first, rest);
                match expr.as_guarded() {
                    Some(guarded) if self.sources.is_none() => self.aggregate(&guarded, span)?,
                    _ => self.comparison(first, rest)?,
                }
            }
            Kind::Call(name, arguments) => match self.call(name, arguments.as_deref(), span)? {
                test @ Term::Call(function, _) if function.is_test() => Shape::Test(test),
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
            Kind::Apply { .. } => return self.atom(expr, |name| name.into(), span),
            Kind::Minus(inner) if matches!(inner.kind, Kind::Apply { .. }) => {
                return self.atom(inner, |name| format!("-{name}"), span);
            }
            Kind::Some(inner) => Shape::Some(self.quantified(inner, "some", span)?),
            Kind::Always(inner) => Shape::Always(self.quantified(inner, "always", span)?),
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

    /// The formula after `some` or `always`. A clingo program may have a relation of that name.
    fn quantified(&mut self, inner: &'a Expr, word: &str, span: Span) -> Resolved<Box<Formula>> {
        let looks_like_atom = inner.span.start == span.start + word.len() as u32;
        match self.formula(inner) {
            Err(Failure(Some(error))) if looks_like_atom && error.message.starts_with("expected a formula") => {
                fail(Code::Syntax, span, format!("`{word}` is a reserved word, not a relation"), "choose another name")
            }
            formula => formula.map(Box::new),
        }
    }

    /// Formulas with one kind of separator between them.
    pub fn connected(&mut self, list: Items<'a>) -> Resolved<Formula> {
        let (literals, separators) = list.literals();
        let connective = self.connective(&separators)?;
        let span = list.span();
        let mut parts = literals.into_iter().map(|literal| self.literal(literal)).collect::<Resolved<Vec<_>>>()?;
        Ok(match connective {
            Some(Separator::Or) => Formula::new(Shape::Or(parts), span),
            Some(Separator::Arrow) => {
                let conclusion = parts.remove(1);
                Formula::implication(parts.remove(0), conclusion, span)
            }
            _ => Formula::and(parts, span),
        })
    }

    /// What the separators all mean: `,`, `or` or `->`.
    pub fn connective(&self, separators: &[(Separator, Span)]) -> Resolved<Option<Separator>> {
        let mut connective = None;
        for &(separator, span) in separators {
            let meaning = match separator {
                Separator::Semicolon | Separator::Bar if self.in_head => Separator::Or,
                Separator::Semicolon if self.sources.is_none() => Separator::Comma,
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
        Ok(connective)
    }

    /// `A : C` becomes `C -> A`, once for each copy of C.
    fn literal(&mut self, literal: Literal<'a>) -> Resolved<Formula> {
        let conclusion = self.formula(literal.formula)?;
        let Some(condition) = literal.condition else { return Ok(conclusion) };
        let span = literal.span();
        if self.in_head {
            let help = "give it a place among the sides of the whole head: `p(X) : q(X) | r`";
            return fail(Code::BadHead, span, "a condition cannot stand inside this head", help);
        }
        self.conditional_literals.push(span);
        let copies = self.each_copy(span, |resolver| {
            let condition = resolver.condition(Some(condition), span)?;
            Ok(Formula::implication(condition, conclusion.clone(), span))
        })?;
        Ok(Formula::and(copies, span))
    }

    /// What follows the `:` of a conditional literal or an element, with the formulas for the intervals of its copy.
    pub fn condition(&mut self, list: Option<Items<'a>>, span: Span) -> Resolved<Formula> {
        let mut separators = list.iter().flat_map(|list| list.separators);
        if let Some(&(_, colon)) = separators.find(|(separator, _)| *separator == Separator::Colon) {
            let help = "join its parts with `,`, end it with `;`, or put an inner conditional literal in parentheses";
            return fail(Code::Syntax, colon, "a condition cannot have another `:`", help);
        }
        let in_head = std::mem::replace(&mut self.in_head, false);
        let condition = list.map(|list| self.connected(list)).transpose()?;
        self.in_head = in_head;
        Ok(self.with_intervals(condition, span))
    }

    /// `rename` gives the relation for the name that is written.
    pub fn atom(&mut self, expr: &'a Expr, rename: impl Fn(&str) -> String, span: Span) -> Resolved<Formula> {
        let Kind::Apply { node, name, arguments } = &expr.kind else { unreachable!("the caller saw an application") };
        let owner = node.as_ref().map(|node| self.owner(node)).transpose()?.flatten();
        let name = Name { text: rename(&name.text).into(), span: name.span };
        let (relation, mut arguments) = match arguments.as_deref().map(|list| self.pools.pick(list)) {
            Some(list) if list.names_columns() => self.named_arguments(node.as_ref(), &name, list)?,
            list => {
                let arguments = list.map_or(Ok(Vec::new()), |list| self.terms(list, Blanks::Allowed))?;
                (self.reference(node.as_ref(), &name, Some(arguments.len())), arguments)
            }
        };
        if let Some(owner) = owner {
            arguments.insert(0, owner);
        }
        Ok(Formula::atom(relation, arguments, span))
    }

    /// In a claim, the term for what stands before `::`.
    fn owner(&mut self, node: &Name) -> Resolved<Option<Term>> {
        if !self.in_claim && node.is_variable() {
            let help = "name the node; a variable can stand there only in `never` and `eventually`";
            return fail(Code::Syntax, node.span, "expected the name of a node before `::`", help);
        }
        Ok(self.in_claim.then(|| match &*node.text {
            "_" => self.fresh_variable(node.text.clone(), node.span),
            _ if node.is_variable() => self.variable(&node.text, node.span),
            _ => Term::Value(Value::Text(node.text.clone())),
        }))
    }

    /// `request(status: 500, ip: Ip)`. Linking puts the arguments in their order, and adds the others.
    fn named_arguments(
        &mut self,
        node: Option<&Name>,
        name: &Name,
        list: Items<'a>,
    ) -> Resolved<(RelationId, Vec<Term>)> {
        if self.in_head {
            let help = "give all the arguments, in their order";
            return fail(Code::BadHead, list.span(), "only an atom in a body can name its columns", help);
        }
        let (mut columns, mut arguments) = (Vec::new(), Vec::new());
        for argument in list.split(Separator::Comma) {
            let ([column, _], [(Separator::Colon, _)]) = (argument.items, argument.separators) else {
                let help = "name all the arguments or none, as in `request(status: 500, ip: Ip)`";
                return fail(Code::Syntax, argument.span(), "expected `COLUMN: TERM`", help);
            };
            let Some(column) = column.as_name() else {
                return fail(Code::Syntax, column.span, "expected the name of a column", "it is as in the declaration");
            };
            if columns.iter().any(|(earlier, _)| *earlier == column.text) {
                return fail(Code::Syntax, column.span, format!("the column `{}` is named twice", column.text), "");
            }
            columns.push((column.text.clone(), column.span));
            arguments.extend(self.terms(argument.items[1].items(), Blanks::Allowed)?);
        }
        // The alternatives of a pool may name different columns, so each has a reference of its own.
        let position = *self.reference_at.entry((list.span(), None)).or_insert_with(|| {
            let node = node.map(|node| (node.text.clone(), node.span));
            self.references.push(Reference { node, name: name.text.clone(), arity: None, columns, span: name.span });
            self.references.len() - 1
        });
        Ok((RelationId(position as u32), arguments))
    }

    pub fn reference(&mut self, node: Option<&Name>, name: &Name, arity: Option<usize>) -> RelationId {
        let position = *self.reference_at.entry((name.span, arity)).or_insert_with(|| {
            let node = node.map(|node| (node.text.clone(), node.span));
            self.references.push(Reference {
                node,
                name: name.text.clone(),
                arity,
                columns: Vec::new(),
                span: name.span,
            });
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

    /// One comparison, or a chain such as `1 < X < 9`, which is the conjunction of its links.
    fn comparison(&mut self, first: &'a Expr, rest: &'a [(Comparison, Expr)]) -> Resolved<Shape> {
        if let [(comparison, second)] = rest {
            for (each, call) in [(first, second), (second, first)] {
                if let (Comparison::Equal, Kind::Call(name, arguments), None) =
                    (comparison, &call.without_parens().kind, &self.sources)
                    && Function::named(&name.text).is_some_and(Function::has_members)
                {
                    return Ok(Shape::Member(self.term(each)?, self.call(name, arguments.as_deref(), call.span)?));
                }
            }
            for (each, interval) in [(first, second), (second, first)] {
                if let (Kind::Variable(_), Comparison::Equal, Kind::Interval(low, high), None) =
                    (&each.without_parens().kind, comparison, &interval.without_parens().kind, &self.sources)
                {
                    return Ok(Shape::Within(self.term(each)?, self.term(low)?, self.term(high)?));
                }
            }
            return Ok(Shape::Compare(self.term(first)?, *comparison, self.term(second)?));
        }
        let mut links = Vec::new();
        let (mut left, mut left_span) = (self.term(first)?, first.span);
        for (comparison, side) in rest {
            let (right, span) = (self.term(side)?, left_span.to(side.span));
            self.chain_links.push(span);
            links.push(Formula::new(Shape::Compare(left, *comparison, right.clone()), span));
            (left, left_span) = (right, side.span);
        }
        Ok(Shape::And(links))
    }

    fn note_ordered_names(&mut self, first: &Expr, rest: &[(Comparison, Expr)]) {
        let mut left = first;
        for (comparison, right) in rest {
            if !comparison.tests_identity() {
                self.note_ordered_name(left);
                self.note_ordered_name(right);
            }
            left = right;
        }
    }

    pub fn note_ordered_name(&mut self, side: &Expr) {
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
}
