//! Resolves the head of a rule, with its prefix.

use super::{Resolved, Resolver, fail};
use crate::diagnostic::Code;
use crate::program::{Choice, Effect, Formula, Head};
use crate::syntax::ast::{self, Items, Prefix, Separator};

impl<'a> Resolver<'a> {
    pub fn head(&mut self, rule: &'a ast::Rule) -> Resolved<(Effect, Head)> {
        self.in_head = true;
        let head = match &rule.head {
            ast::Head::None => Head::None,
            ast::Head::Formula(formula) => {
                let separators = formula.items().separators;
                let find = |wanted| separators.iter().find(|(separator, _)| *separator == wanted);
                if let (Some(&(_, span)), None) = (find(Separator::Comma), find(Separator::Colon)) {
                    let help = "write `(a, b)` for both, or `a | b` for one of them";
                    return fail(Code::Syntax, span, "a conjunction in a head needs parentheses", help);
                }
                Head::Formula(self.formula(formula)?)
            }
            ast::Head::Choice { bounds, span, .. } if bounds.iter().any(|(_, bound)| self.is_prefix(bound)) => {
                let help = "choose in a plain rule, and read its atoms in a second one";
                return fail(Code::BadHead, *span, "the head of this kind of rule must be one plain atom", help);
            }
            ast::Head::Choice { elements, bounds, .. } => {
                let option = |atom, condition| Choice { atom, condition, locals: Vec::new() };
                let options = self.each_element(elements.as_ref(), Self::option, option)?;
                let bounds = bounds.iter().map(|(comparison, bound)| Ok((*comparison, self.term(bound)?)));
                Head::Choice { options, bounds: bounds.collect::<Resolved<_>>()? }
            }
        };
        let effect = match &rule.prefix {
            Prefix::None => Effect::Plain,
            Prefix::Record => Effect::Record,
            Prefix::Insert => Effect::Insert,
            Prefix::Delete => Effect::Delete,
            Prefix::Output => Effect::Output,
            Prefix::Send { to } => Effect::Send(self.term(to)?),
            Prefix::Query => Effect::Ask,
        };
        self.in_head = false;
        match &head {
            Head::Formula(formula) if effect != Effect::Plain && formula.as_atom().is_none() => {
                let help = "it takes effect at the evaluation tick; put windows and `@` in the body";
                fail(Code::BadHead, formula.span, "the head of this kind of rule must be one plain atom", help)
            }
            _ => Ok((effect, head)),
        }
    }

    /// The grammar takes the `record` of `record { a }.` for a bound.
    fn is_prefix(&self, bound: &ast::Expr) -> bool {
        bound.as_name().is_some_and(|name| {
            matches!(&*name.text, "record" | "insert" | "delete" | "output")
                && !self.constants.values.contains_key(&name.text)
        })
    }

    fn option(&mut self, front: Items<'a>) -> Resolved<Formula> {
        let atom = self.connected(front)?;
        if atom.as_atom().is_none() {
            let help = "separate the elements with `;`, and put conditions after `:`";
            return fail(Code::BadHead, atom.span, "an element of a choice must be one plain atom", help);
        }
        Ok(atom)
    }
}
