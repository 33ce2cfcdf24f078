//! Conjunctive rules: a head atom, and a body of atoms, negated atoms and `!=` over variables and constants.

use crate::diagnostic::Place;
use crate::network::{NodeId, Set};
use crate::value::Value;

/// A position in [`super::Flat::relations`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RelationId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Variable(usize),
    Value(Value),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atom {
    pub relation: RelationId,
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Positive(Atom),
    Negated(Atom, Place),
    Unequal([Term; 2]),
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// Where it fires.
    pub node: NodeId,
    pub head: Atom,
    pub body: Vec<Literal>,
    /// The variables are numbered below this, perhaps with gaps.
    pub variables: usize,
    /// Pairs of variables that can swap their values without changing the rule. Matching tries only the order in which
    /// the first is not the greater, which spares a rule that asks for n different values its n! orders.
    pub twins: Vec<[Term; 2]>,
    pub place: Place,
}

impl Literal {
    pub fn atom(&self) -> Option<&Atom> {
        match self {
            Literal::Positive(atom) | Literal::Negated(atom, _) => Some(atom),
            Literal::Unequal(_) => None,
        }
    }

    pub fn is_positive(&self) -> bool {
        matches!(self, Literal::Positive(_))
    }

    pub fn terms(&self) -> &[Term] {
        match self {
            Literal::Positive(atom) | Literal::Negated(atom, _) => &atom.terms,
            Literal::Unequal(sides) => sides,
        }
    }

    fn terms_mut(&mut self) -> &mut [Term] {
        match self {
            Literal::Positive(atom) | Literal::Negated(atom, _) => &mut atom.terms,
            Literal::Unequal(sides) => sides,
        }
    }
}

impl Rule {
    pub fn positive(&self) -> impl Iterator<Item = &Atom> {
        self.body.iter().filter(|literal| literal.is_positive()).filter_map(Literal::atom)
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.head.terms.iter().chain(self.body.iter().flat_map(Literal::terms))
    }

    pub fn replace(&mut self, old: &Term, new: &Term) {
        let terms = self.head.terms.iter_mut().chain(self.body.iter_mut().flat_map(Literal::terms_mut));
        terms.filter(|term| *term == old).for_each(|term| *term = new.clone());
    }

    pub fn without(&self, is_left_out: impl Fn(&Literal) -> bool) -> Rule {
        let mut rule = self.clone();
        rule.body.retain(|literal| !is_left_out(literal));
        rule
    }

    /// Links each variable outside the head to the last one before it that is its twin.
    pub fn find_twins(&mut self) {
        let is_open = |term: &&Term| matches!(term, Term::Variable(_)) && !self.head.terms.contains(term);
        let open = Vec::from_iter(self.terms().filter(is_open).cloned().collect::<Set<_>>());
        let key = |literal: &Literal, terms: Vec<Term>| {
            (literal.is_positive(), literal.atom().map(|atom| atom.relation), terms)
        };
        let mut literals: Set<_> = self.body.iter().map(|literal| key(literal, literal.terms().to_vec())).collect();
        let unequal = self.body.iter().filter(|literal| literal.atom().is_none());
        literals.extend(unequal.map(|literal| key(literal, literal.terms().iter().rev().cloned().collect())));
        let are_twins = |[a, b]: &[Term; 2]| {
            let swap = |term: &Term| {
                if term == a {
                    b
                } else if term == b {
                    a
                } else {
                    term
                }
                .clone()
            };
            self.body.iter().all(|literal| literals.contains(&key(literal, literal.terms().iter().map(swap).collect())))
        };
        let pairs = |later: usize| {
            open[..later].iter().rev().map(|earlier| [earlier.clone(), open[later].clone()]).find(are_twins)
        };
        self.twins = (0..open.len()).filter_map(pairs).collect();
    }

    /// Leaves out the literals with a variable that no positive atom binds. Fails if the head has such a variable.
    pub fn without_unbound(mut self) -> Option<Rule> {
        let bound: Set<Term> = self.positive().flat_map(|atom| atom.terms.iter().cloned()).collect();
        let is_bound = |term: &Term| matches!(term, Term::Value(_)) || bound.contains(term);
        self.body.retain(|literal| literal.terms().iter().all(is_bound));
        self.head.terms.iter().all(is_bound).then_some(self)
    }
}
