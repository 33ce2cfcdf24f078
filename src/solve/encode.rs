//! The completion of the ground program, as clauses in a solver that lives across ticks.
//!
//! Clauses cannot be taken out of a solver, so they are switched on by assuming a *selector*. Learnt clauses carry the
//! selectors of all that they came from, so few are better: what is added together shares one. When part of such a
//! bundle goes, its selector is switched off for good, and the rest is added again in smaller bundles.
//! What follows from background alone needs no selector.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::aggregate::Aggregates;
use super::ground::{AtomId, Changes, Ground, InstanceId, Kind, Meaning};
use crate::budget::{Budget, LimitExceeded};
use crate::sat::{Lit, Solver};
use crate::store::Interner;

/// Into how many bundles the rest of a broken one goes.
const SPLIT: usize = 4;

/// What a set of clauses is about: that an instance's body implies its head, or that an atom needs a support.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Instance(InstanceId),
    Atom(AtomId),
}

pub struct Encoding {
    pub sat: Solver,
    /// By atom.
    pub lits: Vec<Lit>,
    /// By selector.
    pub bundles: BTreeMap<Lit, Vec<Subject>>,
    selectors: HashMap<Subject, Lit>,
    bodies: HashMap<InstanceId, Lit>,
    tests: HashMap<AtomId, Lit>,
    /// Switches on what was learnt about the heads that are formulas, until one of them comes or goes.
    pub formulas: Option<Lit>,
    /// Each instance gets a selector of its own, so that a conflict can be traced to it.
    isolates: bool,
    /// How many sets of clauses were ever added.
    written: usize,
    /// Its size when it had nothing dead in it.
    pub first_size: usize,
}

impl Encoding {
    pub fn new(isolates: bool, budget: &Budget) -> Encoding {
        Encoding {
            sat: Solver::new(budget),
            lits: Vec::new(),
            bundles: BTreeMap::new(),
            selectors: HashMap::new(),
            bodies: HashMap::new(),
            tests: HashMap::new(),
            formulas: None,
            isolates,
            written: 0,
            first_size: 0,
        }
    }

    /// A measure of all that was ever added.
    pub fn size(&self) -> usize {
        self.written + self.sat.variables()
    }

    pub fn lit(&self, (atom, must_hold): (AtomId, bool)) -> Lit {
        self.lits[atom as usize].signed(must_hold)
    }

    pub fn selector(&self, subject: Subject) -> Lit {
        self.selectors.get(&subject).copied().unwrap_or(self.sat.constant(true))
    }

    pub fn assumptions(&self) -> Vec<Lit> {
        self.bundles.keys().copied().chain(self.formulas).collect()
    }

    pub fn is_assumed(&self, lit: Lit) -> bool {
        self.bundles.contains_key(&lit) || self.formulas == Some(lit)
    }

    /// A literal that is true exactly when the instance's body is.
    pub fn body(&mut self, ground: &Ground, id: InstanceId) -> Lit {
        let parts = ground.instances[id as usize]
            .body
            .iter()
            .map(|&(atom, must_hold)| self.lits[atom as usize].signed(must_hold));
        *self.bodies.entry(id).or_insert_with(|| self.sat.and(parts))
    }

    pub fn update(&mut self, ground: &Ground, changes: Changes, interner: &Interner) -> Result<(), LimitExceeded> {
        while self.lits.len() < ground.atoms.len() {
            let same =
                ground.synonym(self.lits.len() as AtomId).filter(|&(other, _)| (other as usize) < self.lits.len());
            let lit = same.map(|other| self.lit(other)).unwrap_or_else(|| self.sat.fresh());
            self.lits.push(lit);
        }
        let mut fresh: BTreeMap<(bool, usize), Vec<Subject>> = BTreeMap::new();
        let (mut broken, mut lasting) = (Vec::new(), Vec::new());
        for atom in changes.atoms {
            if ground.is_lasting_atom(atom) {
                lasting.push(Subject::Atom(atom));
                continue;
            }
            broken.extend(self.selectors.remove(&Subject::Atom(atom)));
            self.tests.remove(&atom);
            let kin = match ground.atoms[atom as usize].meaning {
                Meaning::Fact(table, _) | Meaning::Defined(table, _) => table.index(),
                Meaning::Test(_) => usize::MAX,
            };
            fresh.entry((false, kin)).or_default().push(Subject::Atom(atom));
        }
        for id in changes.instances {
            let instance = &ground.instances[id as usize];
            broken.extend(self.selectors.remove(&Subject::Instance(id)));
            if instance.kind == Kind::Formula {
                self.formulas.take().into_iter().for_each(|old| self.sat.add([!old]));
            }
            match instance.kind {
                Kind::OneOf | Kind::Formula if instance.is_live => {
                    let (rule, _) = instance.origin;
                    let bundle = match (self.isolates, ground.lasting.rules[rule]) {
                        (false, true) => &mut lasting,
                        (false, false) => fresh.entry((true, rule)).or_default(),
                        (true, _) => fresh.entry((true, id as usize)).or_default(),
                    };
                    bundle.push(Subject::Instance(id));
                }
                _ => {}
            }
        }
        self.formulas.get_or_insert_with(|| self.sat.fresh());

        let mut aggregates = Aggregates::default();
        self.add_clauses(&lasting, self.sat.constant(true), ground, interner, &mut aggregates)?;
        for selector in broken {
            let Some(mut rest) = self.bundles.remove(&selector) else { continue };
            self.sat.add([!selector]);
            rest.retain(|subject| self.selectors.get(subject) == Some(&selector));
            let size = rest.len().div_ceil(SPLIT).max(8);
            rest.chunks(size).try_for_each(|part| self.add_bundle(part.to_vec(), ground, interner, &mut aggregates))?;
        }
        fresh.into_values().try_for_each(|subjects| self.add_bundle(subjects, ground, interner, &mut aggregates))
    }

    fn add_bundle(
        &mut self,
        subjects: Vec<Subject>,
        ground: &Ground,
        interner: &Interner,
        aggregates: &mut Aggregates,
    ) -> Result<(), LimitExceeded> {
        let selector = self.sat.fresh();
        self.selectors.extend(subjects.iter().map(|&subject| (subject, selector)));
        self.add_clauses(&subjects, selector, ground, interner, aggregates)?;
        self.bundles.insert(selector, subjects);
        Ok(())
    }

    fn add_clauses(
        &mut self,
        subjects: &[Subject],
        selector: Lit,
        ground: &Ground,
        interner: &Interner,
        aggregates: &mut Aggregates,
    ) -> Result<(), LimitExceeded> {
        for &subject in subjects {
            self.sat.check_limits()?;
            match subject {
                Subject::Atom(atom) => self.add_atom(atom, selector, ground, interner, aggregates)?,
                Subject::Instance(id) => {
                    let instance = &ground.instances[id as usize];
                    let body = instance.body.iter().map(|&(atom, must_hold)| (atom, !must_hold));
                    let literals = body.chain(instance.head.iter().map(|&atom| (atom, true)));
                    self.sat.add(literals.map(|(atom, sign)| self.lits[atom as usize].signed(sign)).chain([!selector]));
                }
            }
        }
        self.written += subjects.len();
        Ok(())
    }

    fn add_atom(
        &mut self,
        atom: AtomId,
        selector: Lit,
        ground: &Ground,
        interner: &Interner,
        aggregates: &mut Aggregates,
    ) -> Result<(), LimitExceeded> {
        let (own, meaning) = (self.lits[atom as usize], &ground.atoms[atom as usize].meaning);
        let mut reasons = Vec::new();
        if let Meaning::Test(test) = meaning {
            let known = self.tests.get(&atom).copied();
            reasons
                .push(known.map_or_else(|| aggregates.encode(test, ground, &self.lits, interner, &mut self.sat), Ok)?);
            self.tests.insert(atom, reasons[0]);
        }
        // A disjunction supports an atom only if its other atoms are false.
        for (id, instance) in ground.supports(atom) {
            let body = self.body(ground, id);
            let others = instance.head.iter().filter(|&&other| other != atom).map(|&other| !self.lits[other as usize]);
            reasons.push(self.sat.and(others.chain([body])));
        }
        if !matches!(meaning, Meaning::Fact(..)) {
            reasons.iter().for_each(|&reason| self.sat.add([!selector, !reason, own]));
        }
        self.sat.add(reasons.into_iter().chain([!selector, !own]));
        Ok(())
    }
}
