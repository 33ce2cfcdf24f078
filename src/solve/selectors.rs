//! Lets clauses be retracted from a solver that cannot delete any.
//!
//! Such a clause has the negation of a *selector*, which every search assumes. Making the selector false for good
//! retracts the clause, and with it all that was learnt from it. Learnt clauses carry the selectors of all that they
//! came from, so few are better: what is added together shares one, as a *bundle*. When part of a bundle goes, the rest
//! is added again in smaller bundles.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::ground::{AtomId, InstanceId};
use crate::sat::{Lit, Solver};

/// The rest of a broken bundle goes into at most so many new ones, of at least this size.
const SPLIT: usize = 4;
const SMALLEST_SPLIT: usize = 8;

/// What some clauses are about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    /// The instance's body implies its head.
    Instance(InstanceId),
    /// The fact needs a support, or the atom equals its definition.
    Atom(AtomId),
}

#[derive(Default)]
pub struct Selectors {
    bundles: BTreeMap<Lit, Vec<Subject>>,
    selector_of: HashMap<Subject, Lit>,
    /// The selectors of the bundles that have lost a subject.
    broken: Vec<Lit>,
}

impl Selectors {
    /// Those that are to be assumed, oldest first.
    pub fn live(&self) -> impl Iterator<Item = Lit> {
        self.bundles.keys().copied()
    }

    /// `None` unless `lit` is a live selector.
    pub fn subjects(&self, lit: Lit) -> Option<&[Subject]> {
        self.bundles.get(&lit).map(Vec::as_slice)
    }

    /// `None` if the subject's clauses are there for good.
    pub fn of(&self, subject: Subject) -> Option<Lit> {
        self.selector_of.get(&subject).copied()
    }

    /// Records that the clauses about `subjects` have this selector.
    pub fn insert(&mut self, selector: Lit, subjects: Vec<Subject>) {
        for &subject in &subjects {
            let old = self.selector_of.insert(subject, selector);
            debug_assert!(old.is_none_or(|old| !self.bundles.contains_key(&old)), "a subject is in one bundle");
        }
        self.bundles.insert(selector, subjects);
    }

    /// Marks the clauses about `subject`, if there are any, for [`Selectors::retract`].
    pub fn remove(&mut self, subject: Subject) {
        if let Some(selector) = self.selector_of.remove(&subject) {
            self.broken.push(selector);
        }
    }

    /// Retracts the bundles that have lost a subject. Returns the bundles in which the rest must be added again.
    pub fn retract(&mut self, sat: &mut Solver) -> Vec<Vec<Subject>> {
        let mut again = Vec::new();
        for selector in self.broken.drain(..) {
            let Some(mut rest) = self.bundles.remove(&selector) else { continue };
            sat.add([!selector]);
            rest.retain(|subject| self.selector_of.contains_key(subject));
            again.extend(rest.chunks(rest.len().div_ceil(SPLIT).max(SMALLEST_SPLIT)).map(<[Subject]>::to_vec));
        }
        again
    }
}
