//! Finds the rules whose heads could give a fact.

use super::facts::Goal;
use super::scene::{Scene, only_during};
use crate::diagnostic::Span;
use crate::program::{Atom, Formula, Head, Program, Rule, Shape, Term};
use crate::value::{Comparison, Value};

/// One atom in the head of one rule, matched with a fact.
pub struct Derivation<'a> {
    pub rule: &'a Rule,
    pub head: &'a Formula,
    /// Binds the variables that the fact settles.
    pub scene: Scene,
    /// The parts of the body, and of the condition in a choice.
    pub body: Vec<Formula>,
    /// What else must hold for the atom to be the fact.
    pub fit: Vec<Formula>,
}

impl Derivation<'_> {
    pub fn premise(&self) -> Formula {
        Formula::and(self.body.iter().chain(&self.fit).cloned(), self.rule.span)
    }

    fn unify(&mut self, term: &Term, value: &Value, head: Span) -> bool {
        match (term, value) {
            (Term::Value(constant), _) => constant == value,
            (Term::Variable(variable, _), _) => {
                self.scene.values[variable.index()].get_or_insert(value.clone()) == value
            }
            (Term::Compound(name, terms), Value::Compound(compound)) => {
                (&**name, terms.len()) == (compound.name(), compound.arguments().len())
                    && terms.iter().zip(compound.arguments()).all(|(term, value)| self.unify(term, value, head))
            }
            (Term::Compound(..), _) => false,
            _ => {
                let equal = Shape::Compare(term.clone(), Comparison::Equal, Term::Value(value.clone()));
                self.fit.push(Formula::new(equal, head));
                true
            }
        }
    }

    /// Demands that the operators around the atom, outermost first, can put it at the goal's tick.
    fn place(&mut self, around: &[&Formula], goal: &Goal, head: Span) -> bool {
        match around {
            [] => return goal.tick == goal.evaluated,
            [Formula { shape: Shape::At(tick, _), .. }] => return self.unify(tick, &Value::Int(goal.tick), head),
            _ => {}
        }
        let wrap = |inner, operator: &&Formula| {
            let shape = match &operator.shape {
                Shape::At(tick, _) => Shape::At(tick.clone(), Box::new(inner)),
                Shape::Window(window, _) => Shape::Window(window.clone(), Box::new(inner)),
                _ => Shape::Some(Box::new(inner)),
            };
            Formula::new(shape, head)
        };
        self.fit.push(around.iter().rev().fold(only_during(goal.tick, goal.tick, head), wrap));
        true
    }
}

/// The atoms that a head can make true, each with the temporal operators around it.
fn conclusions<'f>(head: &'f Formula, is_positive: bool, around: &[&'f Formula]) -> Vec<(&'f Atom, Vec<&'f Formula>)> {
    match &head.shape {
        Shape::Atom(atom) if is_positive => vec![(atom, around.to_vec())],
        Shape::Not { inner, .. } => conclusions(inner, !is_positive, around),
        Shape::At(_, inner) | Shape::Window(_, inner) | Shape::Some(inner) | Shape::Always(inner) => {
            conclusions(inner, is_positive, &[around, &[head]].concat())
        }
        _ => head.children().into_iter().flat_map(|part| conclusions(part, is_positive, around)).collect(),
    }
}

/// How `rule` could give the goal's fact when it is evaluated at `goal.evaluated`.
pub fn derivations<'a>(rule: &'a Rule, goal: &Goal, program: &Program) -> Vec<Derivation<'a>> {
    let heads: Vec<(&Formula, &[Formula])> = match &rule.head {
        Head::None => Vec::new(),
        Head::Formula(head) => vec![(head, &[])],
        Head::Choice { options, .. } | Head::Conditional(options) => {
            options.iter().map(|option| (&option.atom, option.condition.conjuncts())).collect()
        }
    };
    let mut found = Vec::new();
    for (head, condition) in heads {
        for (atom, around) in
            conclusions(head, true, &[]).into_iter().filter(|(atom, _)| atom.relation == goal.relation)
        {
            let mut derivation = Derivation {
                rule,
                head,
                scene: Scene::new(&rule.variables, rule.origin, goal.evaluated, program),
                body: [rule.body.conjuncts(), condition].concat(),
                fit: Vec::new(),
            };
            let mut known =
                atom.arguments.iter().zip(&goal.values).filter_map(|(term, value)| Some((term, value.as_ref()?)));
            if known.all(|(term, value)| derivation.unify(term, value, head.span))
                && derivation.place(&around, goal, head.span)
            {
                found.push(derivation);
            }
        }
    }
    found
}
