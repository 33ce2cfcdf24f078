//! Lets a linear term bind its variable, in a positive atom or on one side of `=`.
//!
//! `p(2 * X + 1)` becomes `V = 2 * X + 1, p(V), X = (V - 1) / 2 .. (V - 1) / 2` with a variable V of its own. The interval
//! gives X a value only if that is an int, and the equation fails if the division left a remainder.

use crate::diagnostic::Span;
use crate::program::{Formula, Rule, Shape, Term, Variable, VariableId};
use crate::value::{Comparison, Function, Operator, Value};

/// `factor * X + offset`.
#[derive(Clone, Copy)]
struct Linear {
    factor: i64,
    offset: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Atoms,
    Equations,
}

/// Rewrites the linear terms in one of the `unbound` variables, and returns whether there were any. The others may get
/// their values from that one.
pub fn solve_for_one(rule: &mut Rule, unbound: &[VariableId], chain_links: &[Span]) -> bool {
    for source in [Source::Atoms, Source::Equations] {
        for &wanted in unbound {
            let known = rule.variables.len();
            let mut pass = Pass { wanted, source, unbound, chain_links, variables: &mut rule.variables };
            pass.walk(&mut rule.body, true);
            for option in rule.head.options_mut() {
                pass.walk(&mut option.condition, option.locals.contains(&wanted));
            }
            if rule.variables.len() > known {
                return true;
            }
        }
    }
    false
}

struct Pass<'a> {
    wanted: VariableId,
    source: Source,
    unbound: &'a [VariableId],
    chain_links: &'a [Span],
    variables: &'a mut Vec<Variable>,
}

impl Pass<'_> {
    /// With `may_bind`, the formula stands directly in the place of the wanted variable, if it has that variable.
    fn walk(&mut self, formula: &mut Formula, may_bind: bool) {
        match &mut formula.shape {
            Shape::Not { inner, locals } => self.walk(inner, locals.contains(&self.wanted)),
            Shape::Exists { inner, locals } => self.walk(inner, may_bind || locals.contains(&self.wanted)),
            Shape::Aggregate(aggregate) => {
                for element in &mut aggregate.elements {
                    self.walk(&mut element.condition, element.locals.contains(&self.wanted));
                }
            }
            _ => {
                for child in formula.children_mut() {
                    self.walk(child, may_bind);
                }
            }
        }
        if may_bind {
            self.rewrite(formula);
        }
    }

    fn rewrite(&mut self, formula: &mut Formula) {
        let (span, implicit) = (formula.span, formula.span.at_end());
        let patterns: Vec<&mut Term> = match (&mut formula.shape, self.source) {
            (Shape::Atom(atom), Source::Atoms) => atom.arguments.iter_mut().collect(),
            (Shape::Compare(left, Comparison::Equal, right), Source::Equations)
                if !span.is_empty() && !self.chain_links.contains(&span) =>
            {
                match (self.has_value(left), self.has_value(right)) {
                    (true, false) => vec![right],
                    (false, true) => vec![left],
                    _ => return,
                }
            }
            (Shape::Aggregate(aggregate), Source::Equations) => {
                let results = aggregate.guards.iter_mut().filter(|(comparison, _)| *comparison == Comparison::Equal);
                results.map(|(_, result)| result).collect()
            }
            _ => return,
        };
        let Some((term, linear)) = patterns.into_iter().find_map(|pattern| self.find(pattern)) else { return };

        let own = VariableId(self.variables.len() as u32);
        self.variables.push(Variable { name: "".into(), span: implicit });
        let (value, wanted) = (Term::Variable(own, implicit), Term::Variable(self.wanted, implicit));
        let original = std::mem::replace(term, value.clone());
        let solution = linear.inverse(value.clone());
        let parts = vec![
            Formula::new(Shape::Compare(value, Comparison::Equal, original), implicit),
            formula.clone(),
            Formula::new(Shape::Within(wanted, solution.clone(), solution), implicit),
        ];
        formula.shape = Shape::Exists { inner: Box::new(Formula::new(Shape::And(parts), span)), locals: vec![own] };
    }

    fn has_value(&self, term: &Term) -> bool {
        let mut all = true;
        term.visit_variables(&mut |variable, _| all &= !self.unbound.contains(&variable));
        all
    }

    /// A term that is linear in the wanted variable: the pattern itself, or an argument of a compound.
    fn find<'t>(&self, pattern: &'t mut Term) -> Option<(&'t mut Term, Linear)> {
        match pattern {
            Term::Compound(_, arguments) => arguments.iter_mut().find_map(|argument| self.find(argument)),
            Term::Variable(..) => None,
            _ => {
                let linear = Linear::of(pattern, self.wanted).filter(|linear| linear.factor != 0)?;
                Some((pattern, linear))
            }
        }
    }
}

impl Linear {
    /// `None` if the term has anything but that variable and ints, or multiplies the variable by itself.
    fn of(term: &Term, variable: VariableId) -> Option<Linear> {
        match term {
            Term::Value(Value::Int(int)) => Some(Linear { factor: 0, offset: *int }),
            Term::Variable(found, _) if *found == variable => Some(Linear { factor: 1, offset: 0 }),
            Term::Call(Function::Negate, operands) => Linear::of(&operands[0], variable)?.times(-1),
            Term::Chain(first, rest) => {
                let mut result = Linear::of(first, variable)?;
                for (operator, next) in rest {
                    result = result.apply(*operator, Linear::of(next, variable)?)?;
                }
                Some(result)
            }
            _ => None,
        }
    }

    fn apply(self, operator: Operator, right: Linear) -> Option<Linear> {
        let on = |a, b| operator.on_ints(a, b).ok().flatten();
        match (operator, self.factor, right.factor) {
            (_, 0, 0) => Some(Linear { factor: 0, offset: on(self.offset, right.offset)? }),
            (Operator::Add | Operator::Subtract, ..) => {
                Some(Linear { factor: on(self.factor, right.factor)?, offset: on(self.offset, right.offset)? })
            }
            (Operator::Multiply, 0, _) => right.times(self.offset),
            (Operator::Multiply, _, 0) => self.times(right.offset),
            _ => None,
        }
    }

    fn times(self, by: i64) -> Option<Linear> {
        Some(Linear { factor: self.factor.checked_mul(by)?, offset: self.offset.checked_mul(by)? })
    }

    /// `(value - offset) / factor`.
    fn inverse(self, value: Term) -> Term {
        let mut steps = vec![(Operator::Subtract, Term::Value(Value::Int(self.offset)))];
        if self.factor != 1 {
            steps.push((Operator::Divide, Term::Value(Value::Int(self.factor))));
        }
        Term::Chain(Box::new(value), steps)
    }
}
