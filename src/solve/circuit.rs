//! Gives bodies, formulas and aggregate atoms their literals, by Tseitin's transformation.
//!
//! The clauses and sums that are added here only define new variables. So they rule nothing out, and may stay when
//! the instances that needed them have gone.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::aggregate::Aggregate;
use super::ground::{AggregateAtom, AtomId, Ground, GroupId, Instance, Literal, Meaning};
use crate::budget::{Budget, LimitExceeded};
use crate::sat::{self, Lit};
use crate::value::Value;

pub type Lits = SmallVec<[Lit; 4]>;

pub struct Circuit {
    pub sat: sat::Solver,
    /// By atom. The owner gives each fact its literal. Any other atom without one stands for its definition.
    pub lits: Vec<Option<Lit>>,
    conjunctions: HashMap<Lits, Lit>,
    /// One for each aggregator that is applied to the group.
    aggregates: HashMap<GroupId, Vec<Aggregate>>,
}

impl Circuit {
    pub fn new(budget: &Budget) -> Circuit {
        Circuit {
            sat: sat::Solver::new(budget),
            lits: Vec::new(),
            conjunctions: HashMap::new(),
            aggregates: HashMap::new(),
        }
    }

    /// The literal of an atom that has been encoded.
    pub fn lit(&self, atom: AtomId) -> Lit {
        self.lits[atom.index()].expect("the atom has been encoded")
    }

    /// Whether an atom that has been encoded holds in the last model.
    pub fn holds(&self, atom: AtomId) -> bool {
        self.sat.value(self.lit(atom))
    }

    /// By atom: whether it is a fact that holds in the last model.
    pub fn model(&self, ground: &Ground) -> Vec<bool> {
        let mut model = vec![false; ground.atom_count()];
        for &fact in &ground.facts {
            model[fact.index()] = self.holds(fact);
        }
        model
    }

    pub fn satisfies(&self, literal: Literal) -> bool {
        self.holds(literal.atom) == literal.sign
    }

    pub fn encode(&mut self, ground: &Ground, atom: AtomId) -> Result<Lit, LimitExceeded> {
        if let Some(known) = self.lits[atom.index()] {
            return Ok(known);
        }
        let definition = self.definition(ground, atom)?;
        self.lits[atom.index()] = Some(definition);
        Ok(definition)
    }

    pub fn encode_body(&mut self, ground: &Ground, instance: &Instance) -> Result<Lits, LimitExceeded> {
        let mut lits = Lits::new();
        for literal in &instance.body {
            lits.push(self.encode(ground, literal.atom)?.signed(literal.sign));
        }
        Ok(lits)
    }

    /// A literal that is true exactly when the instance's body is.
    pub fn body(&mut self, ground: &Ground, instance: &Instance) -> Result<Lit, LimitExceeded> {
        let parts = self.encode_body(ground, instance)?;
        Ok(self.and(parts))
    }

    /// Equal conjunctions share their literal.
    pub fn and(&mut self, mut parts: Lits) -> Lit {
        parts.retain(|part| self.sat.fixed(*part) != Some(true));
        if parts.len() <= 1 {
            return self.sat.and(parts);
        }
        if parts.iter().any(|&part| self.sat.fixed(part) == Some(false)) {
            return self.sat.constant(false);
        }
        parts.sort_unstable();
        *self.conjunctions.entry(parts).or_insert_with_key(|parts| self.sat.and(parts.iter().copied()))
    }

    /// A literal for what a defined atom or an aggregate atom means in the ground program as it is now.
    pub fn definition(&mut self, ground: &Ground, atom: AtomId) -> Result<Lit, LimitExceeded> {
        match &ground[atom].meaning {
            Meaning::Fact(_) => unreachable!("a fact has no definition"),
            Meaning::Defined(_) => {
                let mut false_bodies = Lits::new();
                for support in ground.supports(atom) {
                    false_bodies.push(!self.body(ground, support)?);
                }
                Ok(!self.and(false_bodies))
            }
            Meaning::Aggregate(aggregate) => self.aggregate_atom(ground, aggregate),
        }
    }

    fn tuples(&mut self, ground: &Ground, group: GroupId) -> Result<Vec<(Value, Lit)>, LimitExceeded> {
        let mut tuples = Vec::with_capacity(ground.tuples(group).count());
        for (tuple, term) in ground.tuples(group) {
            tuples.push((term.clone(), self.encode(ground, *tuple)?));
        }
        Ok(tuples)
    }

    fn aggregate_atom(&mut self, ground: &Ground, atom: &AggregateAtom) -> Result<Lit, LimitExceeded> {
        let mut known = self.aggregates.remove(&atom.group).unwrap_or_default();
        let at = known.iter().position(|aggregate| aggregate.aggregator == atom.aggregator).unwrap_or(known.len());
        if at == known.len() {
            known.reserve_exact(1);
            known.push(Aggregate::new(atom.aggregator, self.tuples(ground, atom.group)?));
        }
        let conditions = known[at].conditions(atom, &mut self.sat)?;
        self.aggregates.insert(atom.group, known);
        Ok(self.and(conditions))
    }

    /// Takes in that the tuples of a group have changed.
    pub fn update_group(&mut self, ground: &Ground, group: GroupId) -> Result<(), LimitExceeded> {
        let Some(mut known) = self.aggregates.remove(&group) else { return Ok(()) };
        for aggregate in &mut known {
            let tuples = self.tuples(ground, group)?;
            aggregate.set_tuples(tuples, &mut self.sat);
        }
        self.aggregates.insert(group, known);
        Ok(())
    }
}
