//! Clark's completion of the ground program, in a SAT solver that lives across ticks.
//!
//! Each instance's body implies its head, and each fact implies the body of one of its supports. What can change
//! from tick to tick is under a selector. What follows from background alone needs none.

use std::collections::BTreeMap;

use super::circuit::{Circuit, Lits};
use super::ground::{AtomId, Changes, Ground, InstanceId, Kind, Meaning};
use super::optimise::Objective;
use super::selectors::{Selectors, Subject};
use super::{loops, minimal};
use crate::budget::{Budget, LimitExceeded};
use crate::ir::TableId;
use crate::sat::{Lit, Verdict};

/// How the instances share selectors.
#[derive(Clone, Copy, PartialEq)]
pub enum Bundling {
    Shared,
    /// Each gets its own, so that a conflict can be traced to it.
    Separate,
}

/// New subjects of one kind tend to go together later, so they share a bundle.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum BundleKey {
    Atoms(TableId),
    Rule(usize),
    Instance(InstanceId),
}

pub struct Encoding {
    pub circuit: Circuit,
    pub selectors: Selectors,
    pub objective: Objective,
    bundling: Bundling,
    /// Whether a loop has changed since the propagator of unfounded sets was given the loops.
    are_loops_stale: bool,
    /// Whether some loop is beyond that propagator.
    has_hard_loop: bool,
    /// If models need the check of minimality: the selector of what the check adds. It lasts until anything changes.
    check_selector: Option<Lit>,
    /// How many times the clauses about a subject were added.
    written: usize,
    /// Its size when it had nothing dead in it.
    pub first_size: usize,
}

impl Encoding {
    pub fn new(ground: &Ground, bundling: Bundling, budget: &Budget) -> Result<Encoding, LimitExceeded> {
        let mut encoding = Encoding {
            circuit: Circuit::new(budget),
            selectors: Selectors::default(),
            objective: Objective::default(),
            bundling,
            are_loops_stale: false,
            has_hard_loop: false,
            check_selector: None,
            written: 0,
            first_size: 0,
        };
        encoding.update(ground, &ground.everything())?;
        encoding.first_size = encoding.size();
        Ok(encoding)
    }

    /// A measure of all that was ever added.
    pub fn size(&self) -> usize {
        self.written + self.circuit.sat.variables()
    }

    /// What every search must assume.
    pub fn assumptions(&self) -> Vec<Lit> {
        self.selectors.live().chain(self.check_selector).collect()
    }

    pub fn is_assumed(&self, lit: Lit) -> bool {
        self.selectors.subjects(lit).is_some() || self.check_selector == Some(lit)
    }

    /// Looks for an answer in which `assumptions` hold, until the SAT solver has met `max_conflicts` in all.
    pub fn search(
        &mut self,
        ground: &Ground,
        assumptions: &[Lit],
        max_conflicts: u64,
    ) -> Result<Verdict, LimitExceeded> {
        loop {
            let verdict = self.circuit.sat.solve_until(assumptions, max_conflicts)?;
            let (Verdict::Satisfiable, Some(selector)) = (verdict, self.check_selector) else { return Ok(verdict) };
            if minimal::check(ground, &mut self.circuit, selector)? {
                return Ok(verdict);
            }
        }
    }

    pub fn update(&mut self, ground: &Ground, changes: &Changes) -> Result<(), LimitExceeded> {
        if changes.atoms.is_empty() && changes.instances.is_empty() {
            return Ok(());
        }
        let mut lasting = Vec::new();
        let mut bundles: BTreeMap<BundleKey, Vec<Subject>> = BTreeMap::new();
        self.circuit.lits.resize(ground.atom_count(), None);
        for &atom in &changes.atoms {
            self.are_loops_stale |= ground.properties(atom).is_recursive;
            if !needs_variable(ground, atom) {
                self.circuit.lits[atom.index()] = None;
                continue;
            }
            let (subject, is_lasting) = (Subject::Atom(atom), ground.properties(atom).is_lasting);
            self.selectors.remove(subject);
            if ground[atom].is_dead() && !is_lasting {
                self.retire(atom);
                continue;
            }
            if self.circuit.lits[atom.index()].is_none_or(|lit| lit == self.circuit.sat.constant(false)) {
                // Atoms that are guessed to be false would fill the loop formulas of aggregates, and make them weak.
                let is_tried_true = ground.properties(atom).is_recursive_through_aggregate;
                self.circuit.lits[atom.index()] = Some(self.circuit.sat.fresh().signed(!is_tried_true));
            }
            if is_lasting {
                lasting.push(subject);
            } else {
                bundles.entry(BundleKey::Atoms(ground[atom].table)).or_default().push(subject);
            }
        }
        for &group in &changes.groups {
            self.circuit.update_group(ground, group)?;
        }
        for &id in &changes.instances {
            let (instance, subject) = (&ground[id], Subject::Instance(id));
            if !matches!(instance.kind, Kind::OneOf | Kind::Formula) {
                continue;
            }
            if !instance.is_live {
                self.selectors.remove(subject);
            } else if self.bundling == Bundling::Separate {
                bundles.insert(BundleKey::Instance(id), vec![subject]);
            } else if ground.schema.is_lasting_rule[instance.origin.rule] {
                lasting.push(subject);
            } else {
                bundles.entry(BundleKey::Rule(instance.origin.rule)).or_default().push(subject);
            }
        }

        self.add_clauses(ground, &lasting, self.circuit.sat.constant(true))?;
        let again = self.selectors.retract(&mut self.circuit.sat);
        for subjects in again.into_iter().chain(bundles.into_values()) {
            let selector = self.circuit.sat.fresh_implied();
            self.add_clauses(ground, &subjects, selector)?;
            self.selectors.insert(selector, subjects);
        }
        // A model must give every atom a value, even one that no clause has needed.
        for &atom in &changes.atoms {
            self.circuit.encode(ground, atom)?;
        }
        self.objective.update(ground, &mut self.circuit);
        self.update_stability(ground)
    }

    /// Makes a dead atom's variable false for good, so that no search spends time on it. All that the clauses said of
    /// it has been retracted. If the atom comes back, it gets a new one.
    fn retire(&mut self, atom: AtomId) {
        let never = self.circuit.sat.constant(false);
        if let Some(old) = self.circuit.lits[atom.index()].replace(never) {
            self.circuit.sat.add([!old]);
        }
    }

    /// Sees to what the completion leaves open: positive loops, and heads that are formulas.
    fn update_stability(&mut self, ground: &Ground) -> Result<(), LimitExceeded> {
        if self.are_loops_stale {
            self.has_hard_loop = loops::require_founded(ground, &mut self.circuit, &self.selectors)?;
            self.are_loops_stale = false;
        }
        if let Some(old) = self.check_selector.take() {
            self.circuit.sat.add([!old]);
        }
        if self.has_hard_loop || ground.schema.has_formula_heads {
            self.check_selector = Some(self.circuit.sat.fresh_implied());
        }
        Ok(())
    }

    fn add_clauses(&mut self, ground: &Ground, subjects: &[Subject], selector: Lit) -> Result<(), LimitExceeded> {
        for &subject in subjects {
            self.circuit.sat.check_limits()?;
            match subject {
                Subject::Instance(id) => self.add_instance(ground, id, selector)?,
                Subject::Atom(atom) => {
                    // The propagator knows the atom's selector.
                    self.are_loops_stale |= ground.properties(atom).is_recursive;
                    if ground[atom].is_fact() {
                        self.add_support(ground, atom, selector)?;
                    } else {
                        self.add_definition(ground, atom, selector)?;
                    }
                }
            }
        }
        self.written += subjects.len();
        Ok(())
    }

    fn add_instance(&mut self, ground: &Ground, id: InstanceId, selector: Lit) -> Result<(), LimitExceeded> {
        let instance = &ground[id];
        let mut clause = Lits::from_slice(&[!selector]);
        if instance.is_constraint() {
            clause.extend(self.circuit.encode_body(ground, instance)?.into_iter().map(|lit| !lit));
        } else {
            // The body has a literal anyway, as a support.
            clause.push(!self.circuit.body(ground, instance)?);
        }
        for &atom in &instance.head {
            clause.push(self.circuit.encode(ground, atom)?);
        }
        self.circuit.sat.add(clause);
        Ok(())
    }

    fn add_support(&mut self, ground: &Ground, fact: AtomId, selector: Lit) -> Result<(), LimitExceeded> {
        let mut clause = Lits::from_slice(&[!selector, !self.circuit.lit(fact)]);
        for support in ground.supports(fact) {
            // A disjunction supports a fact only if its other facts are false.
            let mut conditions = Lits::from_slice(&[self.circuit.body(ground, support)?]);
            conditions
                .extend(support.head.iter().filter(|&&other| other != fact).map(|&other| !self.circuit.lit(other)));
            clause.push(self.circuit.and(conditions));
        }
        self.circuit.sat.add(clause);
        Ok(())
    }

    fn add_definition(&mut self, ground: &Ground, atom: AtomId, selector: Lit) -> Result<(), LimitExceeded> {
        let (own, definition) = (self.circuit.lit(atom), self.circuit.definition(ground, atom)?);
        self.circuit.sat.add([!selector, !own, definition]);
        self.circuit.sat.add([!selector, own, !definition]);
        Ok(())
    }
}

/// Whether an atom gets a variable of its own. Any other stands for its definition, so that must either never change,
/// or be read only by aggregates, which are encoded again when it does.
fn needs_variable(ground: &Ground, atom: AtomId) -> bool {
    let properties = ground.properties(atom);
    match ground[atom].meaning {
        Meaning::Fact(_) => true,
        Meaning::Defined(_) => !properties.is_lasting && properties.is_named,
        Meaning::Aggregate(_) => !properties.is_lasting,
    }
}
