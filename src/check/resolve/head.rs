//! Resolves the head of a rule, with its prefix.
//!
//! A rule whose head is `2 #sum { W : take(I) : item(I, W) } 5` becomes two: the choice `{ take(I) : item(I, W) }`, and
//! a constraint with `not 2 #sum { W : take(I), item(I, W) } 5` in its body.

use super::aggregate::elements;
use super::formula::truth;
use super::{Resolved, Resolver, fail, rule_span};
use crate::diagnostic::{Code, Span};
use crate::program::{Choice, Effect, Element, Formula, Head, Rule, SHOWN_TERMS, Shape, Term};
use crate::syntax::ast::{self, Aggregation, Expr, Items, Kind, Literal, Name, Prefix, Separator};
use crate::value::Comparison;

const ONE_ATOM: &str = "the head of this kind of rule must be one plain atom";

/// `TUPLE : ATOM : CONDITION`, in an aggregate that is a head.
struct WeightedOption<'a> {
    tuple: Items<'a>,
    atom: Items<'a>,
    condition: Option<Items<'a>>,
    span: Span,
}

impl<'a> Resolver<'a> {
    /// The rules that a rule of the text stands for.
    pub fn rules(&mut self, rule: &'a ast::Rule) -> Resolved<Vec<Rule>> {
        let span = rule_span(rule);
        if let ast::Head::Choice { aggregation, elements, bounds, span: head } = &rule.head
            && *aggregation != Aggregation::Literals
        {
            if matches!(aggregation, Aggregation::Ranked(..))
                || matches!(aggregation, Aggregation::Of(aggregator) if !aggregator.suits_solver())
            {
                return self.aggregate_in_head(*head);
            }
            let options = self.weighted_options(elements.as_ref(), bounds, *head)?;
            // The choice leaves out the tuples, and with them the second use of some variables.
            self.conditional_literals.push(*head);
            let mut rules = self.each_copy(span, |resolver| resolver.choice_of(&options, bounds, rule))?;
            if !bounds.is_empty() {
                rules.extend(self.each_copy(span, |resolver| resolver.limit_on(aggregation, &options, bounds, rule))?);
            }
            return Ok(rules);
        }
        self.each_copy(span, |resolver| {
            let (effect, head) = resolver.head(rule)?;
            let body = resolver.body(rule.body.as_ref())?;
            Ok(resolver.finish_rule(effect, head, body, span))
        })
    }

    pub fn body(&mut self, body: Option<&'a Expr>) -> Resolved<Option<Formula>> {
        body.map(|body| self.formula(body)).transpose()
    }

    fn head(&mut self, rule: &'a ast::Rule) -> Resolved<(Effect, Head)> {
        self.in_head = true;
        let head = match &rule.head {
            ast::Head::None => Head::None,
            ast::Head::Formula(formula) => self.formula_head(formula)?,
            ast::Head::Choice { bounds, span, .. } if bounds.iter().any(|(_, bound)| self.is_prefix(bound)) => {
                return fail(
                    Code::BadHead,
                    *span,
                    ONE_ATOM,
                    "choose in a plain rule, and read its atoms in a second one",
                );
            }
            ast::Head::Choice { elements: list, bounds, .. } => {
                let mut options = Vec::new();
                for element in elements(list.as_ref()) {
                    let (atom, condition) = element.split_at_colon(0);
                    options.extend(self.options(atom, condition, element.span())?);
                }
                Head::Choice { options, bounds: self.bounds(bounds)? }
            }
        };
        let effect = match &rule.prefix {
            Prefix::None | Prefix::Add => Effect::Plain,
            Prefix::Record => Effect::Record,
            Prefix::Insert => Effect::Insert,
            Prefix::Delete => Effect::Delete,
            Prefix::Output => Effect::Output,
            Prefix::Send { to } => Effect::Send(self.term(to)?),
            Prefix::Query => Effect::Ask,
        };
        self.in_head = false;
        let is_atom = matches!(&head, Head::Formula(formula) if formula.as_atom().is_some());
        match &rule.head {
            ast::Head::Formula(written) if effect != Effect::Plain && !is_atom => {
                let help = "it takes effect at the evaluation tick; put windows and `@` in the body";
                fail(Code::BadHead, written.span, ONE_ATOM, help)
            }
            _ => Ok((effect, head)),
        }
    }

    fn formula_head(&mut self, formula: &'a Expr) -> Resolved<Head> {
        let (sides, separators) = formula.items().literals();
        if let Some(&(_, span)) = separators.iter().find(|(separator, _)| *separator == Separator::Comma) {
            let help = "write `(a, b)` for both, or `a | b` for one of them";
            return fail(Code::Syntax, span, "a conjunction in a head needs parentheses", help);
        }
        let is_plain = |side: &Literal<'_>| side.condition.is_none() && side.formula.as_truth().is_none();
        if sides.iter().all(is_plain) || self.connective(&separators)? == Some(Separator::Arrow) {
            return Ok(Head::Formula(self.formula(formula)?));
        }
        let mut options = Vec::new();
        for side in sides {
            let span = side.span();
            // A pool or an interval before the `:` copies the rule, and one after it only this side.
            let copied_before = self.pools.picks() + self.intervals.len();
            let atom = match side.formula.as_truth() {
                Some(true) => truth(true, side.formula.span),
                Some(false) => continue,
                None => self.formula(side.formula)?,
            };
            if side.condition.is_some() {
                self.conditional_literals.push(span);
                if self.pools.picks() + self.intervals.len() > copied_before {
                    self.pooled_heads.push(side.formula.span);
                }
            }
            options.extend(self.each_copy(span, |resolver| {
                Ok(Choice {
                    atom: atom.clone(),
                    condition: resolver.condition(side.condition, span)?,
                    locals: Vec::new(),
                })
            })?);
        }
        Ok(if options.is_empty() { Head::None } else { Head::Conditional(options) })
    }

    /// The grammar takes the `record` of `record { a }.` for a bound.
    fn is_prefix(&self, bound: &Expr) -> bool {
        bound.as_name().is_some_and(|name| {
            matches!(&*name.text, "record" | "insert" | "delete" | "output") && !self.constants.defines(&name.text)
        })
    }

    fn bounds(&mut self, bounds: &'a [(Comparison, Expr)]) -> Resolved<Vec<(Comparison, Term)>> {
        let mut resolved = Vec::new();
        for (comparison, bound) in bounds {
            self.note_ordered_name(bound);
            resolved.push((*comparison, self.term(bound)?));
        }
        Ok(resolved)
    }

    /// The copies of one element of a choice.
    fn options(&mut self, atom: Items<'a>, condition: Option<Items<'a>>, span: Span) -> Resolved<Vec<Choice>> {
        self.each_copy(span, |resolver| {
            let atom = resolver.connected(atom)?;
            if atom.as_atom().is_none() {
                let help = "separate the elements with `;`, and put conditions after `:`";
                return fail(Code::BadHead, atom.span, "an element of a choice must be one plain atom", help);
            }
            Ok(Choice { atom, condition: resolver.condition(condition, span)?, locals: Vec::new() })
        })
    }

    fn weighted_options(
        &self,
        list: Option<&'a Expr>,
        bounds: &[(Comparison, Expr)],
        head: Span,
    ) -> Resolved<Vec<WeightedOption<'a>>> {
        // `total(N) = #count { … }` is an attempt to derive the result.
        if bounds.iter().any(|(_, bound)| matches!(bound.kind, Kind::Apply { arguments: Some(_), .. })) {
            return self.aggregate_in_head(head);
        }
        let mut options = Vec::new();
        for element in elements(list) {
            let (front, condition) = element.split_at_colon(1);
            let (tuple, Some(atom)) = front.split_at_colon(0) else {
                let help = "write `TERMS : ATOM : CONDITION`, as in `#sum { W, I : take(I) : item(I, W) } 5`";
                return fail(Code::BadHead, element.span(), "this element has no atom to choose", help);
            };
            options.push(WeightedOption { tuple, atom, condition, span: element.span() });
        }
        Ok(options)
    }

    /// The body of `rule`, with the demand that its bounds have a result.
    fn body_with_bounds(&mut self, rule: &'a ast::Rule, bounds: &[(Comparison, Term)]) -> Resolved<Vec<Formula>> {
        let mut parts = Vec::from_iter(self.body(rule.body.as_ref())?);
        for (_, bound) in bounds.iter().filter(|(_, bound)| bound.as_value().is_none()) {
            parts.push(Formula::new(Shape::Test(bound.clone()), rule_span(rule).at_end()));
        }
        Ok(parts)
    }

    fn choice_of(
        &mut self,
        weighted: &[WeightedOption<'a>],
        bounds: &'a [(Comparison, Expr)],
        rule: &'a ast::Rule,
    ) -> Resolved<Rule> {
        let span = rule_span(rule);
        let mut options = Vec::new();
        self.in_head = true;
        for option in weighted {
            options.extend(self.options(option.atom, option.condition, option.span)?);
        }
        let bounds = self.bounds(bounds)?;
        self.in_head = false;
        let body = Formula::and(self.body_with_bounds(rule, &bounds)?, span);
        Ok(self.finish_rule(Effect::Plain, Head::Choice { options, bounds: Vec::new() }, Some(body), span))
    }

    fn limit_on(
        &mut self,
        aggregation: &'a Aggregation,
        options: &[WeightedOption<'a>],
        bounds: &'a [(Comparison, Expr)],
        rule: &'a ast::Rule,
    ) -> Resolved<Rule> {
        let span = rule_span(rule);
        let mut elements = Vec::new();
        for option in options {
            elements.extend(self.each_copy(option.span, |resolver| {
                let (terms, atom) = (resolver.tuple(option.tuple)?, resolver.connected(option.atom)?);
                let condition = Formula::and([atom, resolver.condition(option.condition, option.span)?], option.span);
                Ok(Element { terms, condition, locals: Vec::new() })
            })?);
        }
        let guards = self.bounds(bounds)?;
        let mut body = self.body_with_bounds(rule, &guards)?;
        let aggregate = Shape::Aggregate(self.aggregate_of(aggregation, elements, guards)?);
        body.push(Formula::negation(Formula::new(aggregate, span), span));
        Ok(self.finish_rule(Effect::Plain, Head::None, Some(Formula::and(body, span)), span))
    }

    /// `#show TERM : BODY.` is a rule for a relation that no body can name; see [`SHOWN_TERMS`].
    pub fn shown_term(&mut self, term: &'a Expr, body: Option<&'a Expr>, span: Span) -> Resolved<Rule> {
        self.in_head = true;
        let head = match &term.kind {
            Kind::Apply { name, arguments, .. } if arguments.is_some() || !self.constants.defines(&name.text) => {
                self.atom(term, |name| format!("{name}{SHOWN_TERMS}"), term.span)?
            }
            // The mark in the middle keeps `-p` from being the strong negation of `p`, since both may be shown.
            Kind::Minus(positive) if matches!(positive.kind, Kind::Apply { .. }) => {
                self.atom(positive, |name| format!("-{name}#-{SHOWN_TERMS}"), term.span)?
            }
            _ => {
                let relation = self.reference(None, &Name { text: SHOWN_TERMS.into(), span: term.span }, Some(1));
                Formula::atom(relation, vec![self.term(term)?], term.span)
            }
        };
        self.in_head = false;
        let body = self.body(body)?;
        Ok(self.finish_rule(Effect::Plain, Head::Formula(head), body, span))
    }
}
