//! Formulas and windows.

use super::{Reach, RelationId, Term, VariableId};
use crate::diagnostic::Span;
use crate::value::{Aggregator, CalendarUnit, Comparison};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Formula {
    pub shape: Shape,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Atom(Atom),
    Compare(Term, Comparison, Term),
    /// Holds if the term has a result. Only a call of a test, such as `#matches`, can be written so.
    Test(Term),
    /// The first term is an int from the second to the third.
    Within(Term, Term, Term),
    /// The first term matches one of the results of the second, which is a call of `#split` or `#items`.
    Member(Term, Term),
    /// With the variables that belong to this place.
    Not {
        inner: Box<Formula>,
        locals: Vec<VariableId>,
    },
    /// True if it has no parts.
    And(Vec<Formula>),
    Or(Vec<Formula>),
    /// A side of an `or`, with the variables that are used nowhere else. It holds if it does for some of their values.
    Exists {
        inner: Box<Formula>,
        locals: Vec<VariableId>,
    },
    Some(Box<Formula>),
    Always(Box<Formula>),
    At(Term, Box<Formula>),
    Window(Window, Box<Formula>),
    Aggregate(Aggregate),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Atom {
    pub relation: RelationId,
    pub arguments: Vec<Term>,
    pub reach: Reach,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Window {
    /// Also `[last n]` and `[ahead n]`.
    Range {
        back: i64,
        ahead: i64,
        step: i64,
    },
    /// The `length` ticks that end at the latest tick before a multiple of `step`.
    Tumble {
        length: i64,
        step: i64,
    },
    /// The same where it ends at the reference tick, and no ticks elsewhere.
    Each {
        length: i64,
        step: i64,
    },
    /// [`Window::This`] at the last tick of a unit, and no ticks elsewhere.
    EachUnit(CalendarUnit),
    This(CalendarUnit),
    Previous(CalendarUnit),
    Past,
    Future,
    All,
    /// `reach` covers the stream facts that are counted, and `reference` the tick at which the window is cut.
    Rows {
        count: i64,
        of: Option<RelationId>,
        by: Vec<usize>,
        reach: Reach,
        reference: Reach,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Aggregate {
    pub aggregator: Aggregator,
    pub elements: Vec<Element>,
    /// Each reads "the aggregate COMPARISON term". `#top` and `#bottom` have just one, with `=`. Their elements all
    /// have as many terms, and the guard is matched against each tuple that they pick, or against its only term.
    pub guards: Vec<(Comparison, Term)>,
    /// The rule variables that only this aggregate binds. If there are any, it holds only where it has a tuple.
    pub groups: Vec<VariableId>,
    /// It reads a relation that depends on the head of its rule. Then it binds nothing.
    pub is_recursive: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    pub terms: Vec<Term>,
    pub condition: Formula,
    pub locals: Vec<VariableId>,
}

/// What stands between an atom and the top of its formula. The later cases outrank the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Polarity {
    Positive,
    /// One `not` or more.
    Negated,
    Aggregated,
}

impl Element {
    /// The variables in it that belong to a place around it, with repeats.
    pub fn free_variables(&self) -> Vec<VariableId> {
        let mut free = self.condition.free_variables();
        self.terms.iter().for_each(|term| term.visit_variables(&mut |variable, _| free.push(variable)));
        free.retain(|variable| !self.locals.contains(variable));
        free
    }
}

impl Formula {
    pub fn new(shape: Shape, span: Span) -> Formula {
        Formula { shape, span }
    }

    pub fn atom(relation: RelationId, arguments: Vec<Term>, span: Span) -> Formula {
        Formula::new(Shape::Atom(Atom { relation, arguments, reach: Reach::NOW }), span)
    }

    /// The conjunction of `parts`, in which no part is a conjunction.
    pub fn and(parts: impl IntoIterator<Item = Formula>, span: Span) -> Formula {
        let mut flat = Vec::new();
        for part in parts {
            match part.shape {
                Shape::And(inner) => flat.extend(inner),
                _ => flat.push(part),
            }
        }
        if flat.len() == 1 { flat.remove(0) } else { Formula::new(Shape::And(flat), span) }
    }

    pub fn negation(inner: Formula, span: Span) -> Formula {
        Formula::new(Shape::Not { inner: Box::new(inner), locals: Vec::new() }, span)
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        if let Shape::Atom(atom) = &self.shape { Some(atom) } else { None }
    }

    /// `not (premise, not conclusion)`, in the form that [`Self::is_implication`] knows.
    pub fn implication(premise: Formula, conclusion: Formula, span: Span) -> Formula {
        let own = conclusion.span;
        Formula::negation(Formula::and([premise, Formula::negation(conclusion, own)], span), span)
    }

    /// Whether this is the outer `not` of `A -> B` or `B : A`, which the text does not have.
    pub fn is_implication(&self) -> bool {
        let Shape::Not { inner, .. } = &self.shape else { return false };
        matches!(&inner.shape, Shape::And(parts) if parts.last().is_some_and(Formula::is_conclusion))
    }

    /// Likewise for the inner one, `not B`.
    pub fn is_conclusion(&self) -> bool {
        matches!(&self.shape, Shape::Not { inner, .. } if inner.span == self.span) && !self.is_implication()
    }

    /// Whether the checker added it, so that there is no text to show for it.
    pub fn is_implicit(&self) -> bool {
        self.span.is_empty()
    }

    /// The parts of a conjunction, or else the formula itself.
    pub fn conjuncts(&self) -> &[Formula] {
        if let Shape::And(parts) = &self.shape { parts } else { std::slice::from_ref(self) }
    }

    pub fn children(&self) -> Vec<&Formula> {
        let mut children = Vec::new();
        self.each_child(|child| children.push(child));
        children
    }

    pub fn children_mut(&mut self) -> Vec<&mut Formula> {
        match &mut self.shape {
            Shape::Atom(_) | Shape::Compare(..) | Shape::Test(_) | Shape::Within(..) | Shape::Member(..) => Vec::new(),
            Shape::Not { inner, .. } | Shape::Some(inner) | Shape::Always(inner) => vec![inner],
            Shape::At(_, inner) | Shape::Window(_, inner) | Shape::Exists { inner, .. } => vec![inner],
            Shape::And(parts) | Shape::Or(parts) => parts.iter_mut().collect(),
            Shape::Aggregate(aggregate) => {
                aggregate.elements.iter_mut().map(|element| &mut element.condition).collect()
            }
        }
    }

    /// The terms of this node, not those of its children. For an aggregate, its guards come first.
    pub fn terms(&self) -> Vec<&Term> {
        let mut terms = Vec::new();
        self.each_term(|term| terms.push(term));
        terms
    }

    pub fn terms_mut(&mut self) -> Vec<&mut Term> {
        match &mut self.shape {
            Shape::Atom(atom) => atom.arguments.iter_mut().collect(),
            Shape::Compare(left, _, right) | Shape::Member(left, right) => vec![left, right],
            Shape::Test(term) | Shape::At(term, _) => vec![term],
            Shape::Within(term, low, high) => vec![term, low, high],
            Shape::Aggregate(Aggregate { guards, elements, .. }) => {
                let tuples = elements.iter_mut().flat_map(|element| &mut element.terms);
                guards.iter_mut().map(|(_, term)| term).chain(tuples).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Like [`Self::children`], without a list. The walks below run many times over each rule.
    pub fn each_child<'a>(&'a self, mut visit: impl FnMut(&'a Formula)) {
        match &self.shape {
            Shape::Atom(_) | Shape::Compare(..) | Shape::Test(_) | Shape::Within(..) | Shape::Member(..) => {}
            Shape::Not { inner, .. } | Shape::Some(inner) | Shape::Always(inner) => visit(inner),
            Shape::At(_, inner) | Shape::Window(_, inner) | Shape::Exists { inner, .. } => visit(inner),
            Shape::And(parts) | Shape::Or(parts) => {
                for part in parts {
                    visit(part);
                }
            }
            Shape::Aggregate(aggregate) => {
                for element in &aggregate.elements {
                    visit(&element.condition);
                }
            }
        }
    }

    /// Like [`Self::terms`], without a list.
    pub fn each_term<'a>(&'a self, mut visit: impl FnMut(&'a Term)) {
        match &self.shape {
            Shape::Atom(atom) => {
                for argument in &atom.arguments {
                    visit(argument);
                }
            }
            Shape::Compare(left, _, right) | Shape::Member(left, right) => {
                visit(left);
                visit(right);
            }
            Shape::Test(term) | Shape::At(term, _) => visit(term),
            Shape::Within(term, low, high) => {
                visit(term);
                visit(low);
                visit(high);
            }
            Shape::Aggregate(Aggregate { guards, elements, .. }) => {
                let tuples = elements.iter().flat_map(|element| &element.terms);
                for term in guards.iter().map(|(_, term)| term).chain(tuples) {
                    visit(term);
                }
            }
            _ => {}
        }
    }

    /// Visits the formula and all inside it, outer ones first.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Formula)) {
        visit(self);
        self.each_child(|child| child.visit(visit));
    }

    pub fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Formula)) {
        visit(self);
        for child in self.children_mut() {
            child.visit_mut(visit);
        }
    }

    pub fn any(&self, test: &impl Fn(&Formula) -> bool) -> bool {
        let mut found = test(self);
        self.each_child(|child| found = found || child.any(test));
        found
    }

    /// Visits the terms of the formula and of all inside it, and their parts.
    pub fn visit_terms<'a>(&'a self, visit: &mut impl FnMut(&'a Formula, &'a Term)) {
        self.visit(&mut |part| part.each_term(|term| term.visit(&mut |inner| visit(part, inner))));
    }

    pub fn visit_variables(&self, visit: &mut impl FnMut(VariableId, Span)) {
        self.visit(&mut |part| part.each_term(|term| term.visit_variables(visit)));
    }

    /// The variables in it that belong to no place inside it, with repeats. Blanks are among them.
    pub fn free_variables(&self) -> Vec<VariableId> {
        let mut free = Vec::new();
        match &self.shape {
            Shape::Not { inner, locals } | Shape::Exists { inner, locals } => {
                free.extend(inner.free_variables().into_iter().filter(|variable| !locals.contains(variable)));
            }
            Shape::Aggregate(Aggregate { guards, elements, .. }) => {
                guards.iter().for_each(|(_, term)| term.visit_variables(&mut |variable, _| free.push(variable)));
                free.extend(elements.iter().flat_map(Element::free_variables));
            }
            _ => {
                self.terms().into_iter().for_each(|term| term.visit_variables(&mut |variable, _| free.push(variable)));
                free.extend(self.children().into_iter().flat_map(Formula::free_variables));
            }
        }
        free
    }

    pub fn atoms(&self) -> Vec<(&Atom, Span, Polarity)> {
        fn collect<'a>(formula: &'a Formula, polarity: Polarity, atoms: &mut Vec<(&'a Atom, Span, Polarity)>) {
            let inner = match &formula.shape {
                Shape::Atom(atom) => return atoms.push((atom, formula.span, polarity)),
                Shape::Not { .. } => Polarity::Negated,
                Shape::Aggregate(_) => Polarity::Aggregated,
                _ => Polarity::Positive,
            };
            formula.each_child(|child| collect(child, polarity.max(inner), atoms));
        }
        let mut atoms = Vec::new();
        collect(self, Polarity::Positive, &mut atoms);
        atoms
    }

    /// Whether it has a temporal operator or `now`.
    pub fn is_temporal(&self) -> bool {
        self.any(&|part| matches!(part.shape, Shape::Some(_) | Shape::Always(_) | Shape::At(..) | Shape::Window(..)))
            || self.uses_now()
    }

    pub fn uses_now(&self) -> bool {
        let mut found = false;
        self.visit_terms(&mut |_, term| found |= matches!(term, Term::Now));
        found
    }
}
