//! Terms, and their evaluation outside the engine: for constants and for the columns of tables.

use std::sync::Arc;

use crate::diagnostic::Span;
use crate::value::{Clock, Computed, Fault, Function, Operator, Value};

/// A position in a rule's `variables`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(pub u32);

impl VariableId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term {
    Value(Value),
    Variable(VariableId, Span),
    Now,
    /// The name is empty for a tuple.
    Compound(Arc<str>, Vec<Term>),
    Call(Function, Vec<Term>),
    /// Operators applied from the left.
    Chain(Box<Term>, Vec<(Operator, Term)>),
}

/// What a term is evaluated in.
pub trait Scope {
    /// `None` leaves the term without a result.
    fn variable(&mut self, variable: VariableId) -> Option<Value>;

    fn call(&mut self, function: Function, arguments: &[Value]) -> Computed;
}

/// The scope of constant terms.
impl Scope for Option<&Clock> {
    fn variable(&mut self, _: VariableId) -> Option<Value> {
        None
    }

    fn call(&mut self, function: Function, arguments: &[Value]) -> Computed {
        function.apply(arguments, *self)
    }
}

impl Term {
    pub fn children(&self) -> Vec<&Term> {
        match self {
            Term::Compound(_, arguments) | Term::Call(_, arguments) => arguments.iter().collect(),
            Term::Chain(first, rest) => [&**first].into_iter().chain(rest.iter().map(|(_, term)| term)).collect(),
            _ => Vec::new(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Term> {
        match self {
            Term::Compound(_, arguments) | Term::Call(_, arguments) => arguments.iter_mut().collect(),
            Term::Chain(first, rest) => {
                [&mut **first].into_iter().chain(rest.iter_mut().map(|(_, term)| term)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn as_variable(&self) -> Option<VariableId> {
        if let Term::Variable(variable, _) = self { Some(*variable) } else { None }
    }

    pub fn as_value(&self) -> Option<&Value> {
        if let Term::Value(value) = self { Some(value) } else { None }
    }

    /// Visits the term and all inside it, outer ones first.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        visit(self);
        match self {
            Term::Compound(_, arguments) | Term::Call(_, arguments) => {
                for argument in arguments {
                    argument.visit(visit);
                }
            }
            Term::Chain(first, rest) => {
                first.visit(visit);
                for (_, next) in rest {
                    next.visit(visit);
                }
            }
            Term::Value(_) | Term::Variable(..) | Term::Now => {}
        }
    }

    pub fn visit_variables(&self, visit: &mut impl FnMut(VariableId, Span)) {
        self.visit(&mut |part| {
            if let Term::Variable(variable, span) = part {
                visit(*variable, *span);
            }
        });
    }

    /// The variables that matching the term against a value binds: those outside arithmetic and functions.
    pub fn visit_pattern_variables(&self, visit: &mut impl FnMut(VariableId)) {
        match self {
            Term::Variable(variable, _) => visit(*variable),
            Term::Compound(_, arguments) => arguments.iter().for_each(|inner| inner.visit_pattern_variables(visit)),
            _ => {}
        }
    }

    pub fn uses_now(&self) -> bool {
        matches!(self, Term::Now) || self.children().into_iter().any(Term::uses_now)
    }

    /// The term as a variable or `now`, plus a constant.
    pub fn as_shifted(&self) -> Option<(&Term, i128)> {
        match self {
            Term::Variable(..) | Term::Now => Some((self, 0)),
            Term::Chain(first, rest) => {
                let (mut base, mut shift) = (None, 0);
                for (operator, term) in [(Operator::Add, &**first)].into_iter().chain(rest.iter().map(|(o, t)| (*o, t)))
                {
                    match (operator, term) {
                        (Operator::Add, Term::Value(Value::Int(int))) => shift += i128::from(*int),
                        (Operator::Subtract, Term::Value(Value::Int(int))) => shift -= i128::from(*int),
                        (Operator::Add, _) if base.is_none() => base = Some(term.as_shifted()?),
                        _ => return None,
                    }
                }
                base.map(|(base, inner)| (base, inner + shift))
            }
            _ => None,
        }
    }

    /// Whether the scope has all that the term needs, so that a lack of result is the term's own.
    fn is_settled_in(&self, scope: &mut impl Scope) -> bool {
        let mut is_settled = !self.uses_now();
        self.visit_variables(&mut |variable, _| is_settled &= scope.variable(variable).is_some());
        is_settled
    }

    /// `now` has no result here.
    pub fn evaluate(&self, scope: &mut impl Scope) -> Computed {
        match self {
            Term::Value(value) => Ok(Some(value.clone())),
            Term::Variable(variable, _) => Ok(scope.variable(*variable)),
            Term::Now => Ok(None),
            Term::Compound(name, arguments) => {
                evaluate_all(arguments, scope)?.map(|values| Value::compound(name.clone(), values)).transpose()
            }
            Term::Call(Function::Coalesce, options) => {
                for option in options {
                    match option.evaluate(scope)? {
                        None if !option.is_settled_in(scope) => return Ok(None),
                        None | Some(Value::Null) => {}
                        found => return Ok(found),
                    }
                }
                Ok(Some(Value::Null))
            }
            Term::Call(function, arguments) => match evaluate_all(arguments, scope)? {
                Some(values) => scope.call(*function, &values),
                None => Ok(None),
            },
            Term::Chain(first, rest) => {
                let mut result = first.evaluate(scope)?;
                for (operator, term) in rest {
                    let Some((left, right)) = result.zip(term.evaluate(scope)?) else { return Ok(None) };
                    result = operator.apply(&left, &right)?;
                }
                Ok(result)
            }
        }
    }
}

fn evaluate_all(terms: &[Term], scope: &mut impl Scope) -> Result<Option<Vec<Value>>, Fault> {
    terms.iter().map(|term| term.evaluate(scope).transpose()).collect::<Option<Result<_, _>>>().transpose()
}
