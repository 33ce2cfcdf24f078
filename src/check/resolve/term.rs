//! Resolves terms, and folds those that are constant.

use std::sync::Arc;

use super::{Failure, Resolved, Resolver, fail};
use crate::check::lints;
use crate::diagnostic::{Code, Diagnostic, Span, counted, nearest};
use crate::program::{Formula, Shape, Source, Term, VariableId};
use crate::syntax::ast::{Expr, Items, Kind, Name, Separator};
use crate::syntax::lexer::{duration_nanoseconds, int_value};
use crate::value::{Clock, Fault, Function, Value, dates};

/// Whether `_` may stand here.
#[derive(Clone, Copy, PartialEq)]
pub enum Blanks {
    Allowed,
    Refused,
}

impl<'a> Resolver<'a> {
    pub fn term(&mut self, expr: &'a Expr) -> Resolved<Term> {
        self.pattern(expr, Blanks::Refused)
    }

    /// The value of a term that must be constant; if it is not, the error has `code`.
    pub fn constant(&mut self, expr: &'a Expr, code: Code, what: &str) -> Resolved<Value> {
        let Some(term) = self.only_copy(|resolver| resolver.term(expr))? else {
            return fail(code, expr.span, format!("{what} must be one value, not a pool"), "");
        };
        match term.evaluate(&mut self.constants.clock.as_ref()) {
            Ok(Some(value)) => Ok(value),
            Err(fault) => fail(Code::Limit, expr.span, fault.to_string(), ""),
            Ok(None) => {
                let help = "it may use literals, arithmetic and the names of earlier `#const`s, but no variables, intervals or `now`";
                fail(code, expr.span, format!("{what} must be a constant with a value"), help)
            }
        }
    }

    /// The terms between the parentheses of an atom, a compound or a call.
    pub fn arguments(&mut self, list: Option<&'a Expr>, blanks: Blanks) -> Resolved<Vec<Term>> {
        let Some(list) = list else { return Ok(Vec::new()) };
        let items = self.pools.pick(list);
        self.terms(items, blanks)
    }

    pub fn terms(&mut self, list: Items<'a>, blanks: Blanks) -> Resolved<Vec<Term>> {
        if let Some(&(_, span)) = list.separators.iter().find(|(separator, _)| *separator != Separator::Comma) {
            return fail(Code::Syntax, span, "expected `,` between terms", "");
        }
        list.items.iter().map(|item| self.pattern(item, blanks)).collect()
    }

    fn pattern(&mut self, expr: &'a Expr, blanks: Blanks) -> Resolved<Term> {
        let span = expr.span;
        let term = match &expr.kind {
            Kind::Int(digits) => int(int_value(digits), span)?,
            Kind::Minus(inner) => match &inner.kind {
                Kind::Int(digits) => int(int_value(digits).map(|size| -size), span)?,
                Kind::Apply { name, arguments, .. } if arguments.is_some() || !self.constants.defines(&name.text) => {
                    self.negated_names.push(span);
                    Term::Call(Function::Negate, vec![self.term(inner)?])
                }
                _ => Term::Call(Function::Negate, vec![self.term(inner)?]),
            },
            Kind::Float(digits) => match digits.parse().ok().and_then(Value::float) {
                Some(value) => Term::Value(value),
                None => return fail(Code::Syntax, span, "this number is too large for a float", ""),
            },
            Kind::Duration(text) => Term::Value(self.duration(text, span)?),
            Kind::Timestamp(text) => match dates::parse(text, self.clock("a timestamp", span)?) {
                Some(tick) => Term::Value(Value::Int(tick)),
                None => return fail(Code::Syntax, span, format!("there is no such time as `{text}`"), ""),
            },
            Kind::Text(text) => Term::Value(Value::Text(text.clone())),
            Kind::Null => Term::Value(Value::Null),
            Kind::Now | Kind::Blank | Kind::Variable(_) | Kind::Interval(..) if self.sources.is_some() => {
                let help = "name a column of the file in lower case, or as `#column(\"Its Name\")`";
                return fail(Code::Syntax, span, "a declaration has no variables, intervals or `now`", help);
            }
            Kind::Now => Term::Now,
            Kind::Blank if self.in_head => {
                return fail(Code::BadHead, span, "`_` cannot stand in a head", "a derived fact needs a value here");
            }
            Kind::Blank if blanks == Blanks::Refused => {
                let message = "`_` stands only in the arguments of an atom, outside arithmetic";
                return fail(Code::Syntax, span, message, "give the variable a name");
            }
            Kind::Blank => self.fresh_variable("_".into(), span),
            Kind::Variable(name) => self.variable(name, span),
            Kind::Apply { node: None, name, arguments: None } => self.bare_name(name)?,
            Kind::Apply { node: None, name, arguments } => {
                if let Some(help) = lints::aggregate_form(&name.text)
                    && (self.in_head || blanks == Blanks::Refused)
                    && has_blank(expr)
                {
                    let message = format!("`{}(…)` is a compound term, not an aggregate", name.text);
                    return fail(if self.in_head { Code::BadHead } else { Code::Syntax }, span, message, help);
                }
                Term::Compound(name.text.clone(), self.arguments(arguments.as_deref(), blanks)?)
            }
            Kind::Parens(inner) => match self.arguments(Some(inner), blanks)? {
                mut single if single.len() == 1 => single.remove(0),
                parts => Term::Compound("".into(), parts),
            },
            Kind::Abs(inner) => Term::Call(Function::Abs, vec![self.term(inner)?]),
            Kind::Chain(first, rest) => {
                let first = Box::new(self.term(first)?);
                let rest = rest.iter().map(|(operator, next)| Ok((*operator, self.term(next)?)));
                Term::Chain(first, rest.collect::<Resolved<_>>()?)
            }
            Kind::Interval(low, high) => {
                let (each, low, high) = (self.fresh_variable("".into(), span), self.term(low)?, self.term(high)?);
                self.intervals.push(Formula::new(Shape::Within(each.clone(), low, high), span));
                each
            }
            Kind::Call(name, _) if Function::named(&name.text).is_some_and(Function::is_test) => {
                let message = format!("`#{}` is a test and has no value", name.text);
                return fail(Code::Syntax, span, message, "write it by itself, as a part of the body");
            }
            Kind::Call(name, _) if Function::named(&name.text).is_some_and(Function::has_members) => {
                let message =
                    format!("`#{}` has many results, so it stands only as a whole side of `=` in a body", name.text);
                let help = match &*name.text {
                    "split" => "bind each part with `X = #split(S, \",\")`, or take one with `#part(S, \",\", 1)`",
                    _ => "bind each element with `X = #items(J)`, or take one with `#json(J, \"0\")`",
                };
                return fail(Code::Syntax, span, message, help);
            }
            Kind::Call(name, arguments) => self.call(name, arguments.as_deref(), span)?,
            Kind::Aggregate(..) if self.in_head => return self.aggregate_in_head(span),
            Kind::Aggregate(..) => {
                let help = "bind it first, as in `N = #count { … }`, and use `N` here";
                return fail(Code::Syntax, span, "an aggregate cannot be part of a term", help);
            }
            Kind::At(name, call) if name.as_name().is_some() && name.span.end == call.span.start => {
                let help = "the built-in functions start with `#`";
                return fail(Code::Unsupported, span, "external functions (`@name(…)`) are not supported", help);
            }
            Kind::Some(_) | Kind::Always(_) => {
                let help = "`some` and `always` are reserved words; choose another name for a compound";
                return fail(Code::Syntax, span, "expected a term, found a formula", help);
            }
            _ => return fail(Code::Syntax, span, "expected a term, found a formula", ""),
        };
        self.folded(term, span)
    }

    /// An overflow is left for the run to meet, since a comparison may rule it out first.
    pub fn folded(&self, term: Term, span: Span) -> Resolved<Term> {
        let parts = term.children();
        if parts.is_empty() || parts.iter().any(|part| part.as_value().is_none()) {
            return Ok(term);
        }
        match term.evaluate(&mut self.constants.clock.as_ref()) {
            Ok(Some(value)) => Ok(Term::Value(value)),
            Ok(None) | Err(Fault::Overflow) => Ok(term),
            Err(fault) => fail(Code::Limit, span, fault.to_string(), ""),
        }
    }

    pub fn variable(&mut self, name: &Arc<str>, span: Span) -> Term {
        if let Some(&known) = self.named.get(name) {
            return Term::Variable(known, span);
        }
        self.named.insert(name.clone(), VariableId(self.variables.len() as u32));
        self.fresh_variable(name.clone(), span)
    }

    fn bare_name(&mut self, name: &Name) -> Resolved<Term> {
        match self.constants.values.get(&name.text) {
            Some(value) => value.clone().map(Term::Value).ok_or(Failure(None)),
            None => Ok(self
                .source(Source::Column(name.text.clone()), name.span)
                .unwrap_or_else(|| Term::Value(Value::Text(name.text.clone())))),
        }
    }

    /// The term for a part of a table's row; `None` outside a declaration.
    pub fn source(&mut self, source: Source, span: Span) -> Option<Term> {
        let sources = self.sources.as_mut()?;
        let position = sources.iter().position(|known| *known == source).unwrap_or_else(|| {
            sources.push(source);
            sources.len() - 1
        });
        Some(Term::Variable(VariableId(position as u32), span))
    }

    pub fn clock(&self, what: &str, span: Span) -> Resolved<&'a Clock> {
        let help = "say how long a tick is, as in `#clock 1s.`";
        self.constants
            .clock
            .as_ref()
            .map_or_else(|| fail(Code::NeedsClock, span, format!("{what} needs a `#clock`"), help), Ok)
    }

    fn duration(&self, text: &str, span: Span) -> Resolved<Value> {
        let tick = self.clock("a duration", span)?.tick_nanoseconds();
        let length = duration_nanoseconds(text);
        if length.is_some_and(|length| length % tick != 0) {
            let message = format!("`{text}` is not a whole number of ticks");
            return fail(Code::TypeMismatch, span, message, "use a multiple of the `#clock`'s tick, or a shorter tick");
        }
        let ticks = length.and_then(|length| i64::try_from(length / tick).ok());
        ticks.map_or_else(|| fail(Code::Syntax, span, "this duration is too long", ""), |ticks| Ok(Value::Int(ticks)))
    }

    pub fn call(&mut self, name: &Name, list: Option<&'a Expr>, span: Span) -> Resolved<Term> {
        let arguments = self.arguments(list, Blanks::Refused)?;
        let Some(function) = Function::named(&name.text) else { return self.special(name, &arguments, span) };
        let arity = function.arity();
        if !arity.contains(&arguments.len()) {
            let wanted = match (*arity.start(), *arity.end()) {
                (least, usize::MAX) => format!("at least {}", counted(least, "argument")),
                (least, most) if least < most => format!("{least} or {most} arguments"),
                (_, exactly) => counted(exactly, "argument"),
            };
            return fail(
                Code::ArityMismatch,
                span,
                format!("`#{}` takes {wanted}, not {}", name.text, arguments.len()),
                "",
            );
        }
        if function.needs_clock() {
            self.clock(&format!("`#{}`", name.text), name.span)?;
        }
        let last = list.and_then(|list| list.items().items.last()).map_or(span, |last| last.span);
        match (function, &arguments[..]) {
            (Function::Matches | Function::Extract, [_, Term::Value(Value::Text(pattern))])
                if let Err(flaw) = Function::check_pattern(pattern) =>
            {
                fail(Code::Syntax, last, flaw, "")
            }
            (Function::Time, [_, Term::Value(Value::Text(format))]) if !crate::value::dates::is_format(format) => {
                let help = "for 31.12.2025 23:59:00, write \"%d.%m.%Y %H:%M:%S\"";
                fail(Code::Syntax, last, "this is not a strftime format", help)
            }
            _ => Ok(Term::Call(function, arguments)),
        }
    }

    /// A `#word` that is no function.
    fn special(&mut self, name: &Name, arguments: &[Term], span: Span) -> Resolved<Term> {
        let word = &*name.text;
        let source = match (word, arguments) {
            ("row", []) => Source::Row,
            ("id", []) => Source::Id,
            ("file", []) => Source::File,
            ("column", [Term::Value(Value::Text(column))]) => Source::Column(column.clone()),
            ("row" | "id" | "file", _) => {
                return fail(Code::ArityMismatch, span, format!("`#{word}` takes no arguments"), "");
            }
            ("column", _) => return fail(Code::ArityMismatch, span, "`#column` takes one name, in quotes", ""),
            ("inf" | "sup" | "infimum" | "supremum", _) => {
                let help = "to test for an empty `#min` or `#max`, use `not` on its condition";
                return fail(Code::Unsupported, span, format!("`#{word}` is not supported"), help);
            }
            ("true" | "false", _) => {
                return fail(
                    Code::Syntax,
                    span,
                    "expected a term, found a formula",
                    "as a value, write `true` or `false`",
                );
            }
            ("count" | "sum" | "avg" | "median" | "stddev", _) => {
                return fail(Code::Syntax, span, format!("`#{word}` takes braces"), "write `{ TERMS : FORMULA }`");
            }
            _ => {
                let error = Diagnostic::new(Code::UnknownName, name.span, format!("there is no function `#{word}`"));
                return Err(match (word, nearest(word, Function::NAMED.iter().map(|(known, _)| *known))) {
                    ("abs", _) => error.help("write `|X|`"),
                    ("mod" | "rem", _) => error.help("write `X \\ Y`"),
                    ("pow" | "power", _) => error.help("write `X ** Y`"),
                    ("len" | "strlen", _) => error.replace_with("#length"),
                    ("cat", _) => error.replace_with("#concat"),
                    ("substring", _) => error.replace_with("#substr"),
                    ("like" | "regex" | "regexp", _) => error.replace_with("#matches"),
                    ("percentile", _) => error.help("write `X = #quantile(0.95) { V, Id : p(Id, V) }`"),
                    ("ifnull" | "nvl", _) => error.replace_with("#coalesce"),
                    ("atan", _) => error.help("write `#atan2(X, 1)`"),
                    ("now", _) => error.help("write `now`"),
                    (_, Some(near)) => error.replace_with(&format!("#{near}")),
                    (_, None) => error,
                }
                .into());
            }
        };
        let outside = || fail(Code::UnknownName, span, format!("`#{word}` has a meaning only in a declaration"), "");
        self.source(source, span).map_or_else(outside, Ok)
    }
}

fn has_blank(expr: &Expr) -> bool {
    expr.kind == Kind::Blank || expr.children().into_iter().any(has_blank)
}

fn int(value: Option<i128>, span: Span) -> Resolved<Term> {
    match value.and_then(|value| i64::try_from(value).ok()) {
        Some(int) => Ok(Term::Value(Value::Int(int))),
        None => fail(Code::Syntax, span, "this number does not fit in 64 bits", "write it as a float, or as text"),
    }
}
