//! Checks that a model is an answer: that no smaller set of facts is a model of its reduct.
//!
//! The reduct is that of Faber, Leone and Pfeifer: the instances whose body holds in the model. The question is as hard
//! as any search, so a second SAT solver gets it. Facts that it can leave out are an *unfounded set*, and give a *loop
//! formula* that rules the set out in other models too. Only hard loops and heads that are formulas need this check.

use hashbrown::{HashMap, HashSet};

use super::circuit::Circuit;
use super::ground::{AtomId, Ground, Instance, Kind, Meaning};
use crate::budget::LimitExceeded;
use crate::sat::Lit;

/// Returns whether the last model of `model` is an answer. If not, it adds clauses under `selector` that exclude it.
pub fn check(ground: &Ground, model: &mut Circuit, selector: Lit) -> Result<bool, LimitExceeded> {
    let mut smaller = Circuit::new(model.sat.budget());
    smaller.lits.resize(ground.atom_count(), None);
    let mut facts = Vec::new();
    for &atom in &ground.facts {
        // The solver tries to keep each fact first. So it finds small sets, which give strong loop formulas.
        let lit = if model.holds(atom) { !smaller.sat.fresh() } else { smaller.sat.constant(false) };
        smaller.lits[atom.index()] = Some(lit);
        if model.holds(atom) {
            facts.push(atom);
        }
    }
    let mut formulas = Vec::new();
    for instance in ground.live_instances().map(|id| &ground[id]) {
        if instance.kind == Kind::Formula {
            formulas.push(instance);
        }
        if makes_a_demand(instance, model) {
            smaller.sat.check_limits()?;
            let mut clause: Vec<Lit> = smaller.encode_body(ground, instance)?.into_iter().map(|lit| !lit).collect();
            for &atom in &instance.head {
                clause.push(smaller.encode(ground, atom)?);
            }
            smaller.sat.add(clause);
        }
    }
    let leaves_one_out: Vec<Lit> = facts.iter().map(|&fact| !smaller.lit(fact)).collect();
    smaller.sat.add(leaves_one_out);

    let mut is_answer = true;
    while smaller.sat.solve(&[])? {
        is_answer = false;
        let unfounded: Vec<AtomId> = facts.iter().copied().filter(|&fact| !smaller.holds(fact)).collect();
        let formula = LoopFormula {
            ground,
            model,
            smaller: &smaller,
            is_affected: unfounded.iter().map(|&fact| (fact, true)).collect(),
            explained: HashSet::new(),
            clause: vec![!selector],
        };
        formula.add(&unfounded, &formulas)?;
        // Further sets, apart from this one, save further searches for a model.
        for fact in unfounded {
            smaller.sat.add([smaller.lit(fact)]);
        }
    }
    Ok(is_answer)
}

/// Whether the instance is in the reduct and demands something there.
fn makes_a_demand(instance: &Instance, model: &Circuit) -> bool {
    let can_demand = match instance.kind {
        Kind::OneOf | Kind::Formula => true,
        Kind::Choice => model.holds(instance.head[0]),
        Kind::Supports | Kind::Defines => false,
    };
    can_demand && instance.body.iter().all(|&literal| model.satisfies(literal))
}

/// The clause that says: a fact of the set holds only if one of the reasons why the set can be left out is gone.
struct LoopFormula<'a> {
    ground: &'a Ground,
    model: &'a mut Circuit,
    /// Its last model is that of `model` without the set.
    smaller: &'a Circuit,
    /// Whether an atom is or contains a fact of the set, as far as that is known.
    is_affected: HashMap<AtomId, bool>,
    explained: HashSet<AtomId>,
    clause: Vec<Lit>,
}

impl<'a> LoopFormula<'a> {
    fn add(mut self, set: &[AtomId], formulas: &[&Instance]) -> Result<(), LimitExceeded> {
        // Leaving the set out can break only the instances whose head it affects.
        for &fact in set {
            for instance in self.ground.supports(fact).filter(|instance| instance.kind != Kind::Supports) {
                self.explain_instance(instance)?;
            }
        }
        for instance in formulas {
            if self.affects(instance.head[0]) {
                self.explain_instance(instance)?;
            }
        }
        let holds_one = self.model.sat.fresh();
        for &fact in set {
            self.model.sat.add([!self.model.lit(fact), holds_one]);
        }
        self.clause.push(!holds_one);
        self.model.sat.add(self.clause);
        Ok(())
    }

    /// The atoms whose values decide that of `atom`.
    fn parts(&self, atom: AtomId) -> Vec<AtomId> {
        match &self.ground[atom].meaning {
            Meaning::Fact(_) => Vec::new(),
            Meaning::Defined(_) => {
                self.ground.supports(atom).flat_map(|support| &support.body).map(|part| part.atom).collect()
            }
            Meaning::Aggregate(aggregate) => self.ground.tuples(aggregate.group).map(|&(tuple, _)| tuple).collect(),
        }
    }

    fn affects(&mut self, atom: AtomId) -> bool {
        if let Some(&known) = self.is_affected.get(&atom) {
            return known;
        }
        let is_affected = self.parts(atom).into_iter().any(|part| self.affects(part));
        self.is_affected.insert(atom, is_affected);
        is_affected
    }

    /// Whether the body needs a fact of the set, and so is false without the set in every model.
    fn is_internal(&mut self, instance: &Instance) -> bool {
        instance.body.iter().any(|part| part.sign && self.ground[part.atom].is_fact() && self.affects(part.atom))
    }

    /// Adds why the instance does not stand in the way of leaving the set out.
    fn explain_instance(&mut self, instance: &Instance) -> Result<(), LimitExceeded> {
        if self.is_internal(instance) {
            return Ok(());
        }
        if !instance.body.iter().all(|&literal| self.model.satisfies(literal)) {
            self.clause.push(self.model.body(self.ground, instance)?);
        } else if let Some(&atom) = instance.head.iter().find(|&&atom| self.smaller.holds(atom)) {
            self.explain_atom(atom);
        } else {
            self.explain_false_body(instance);
        }
        Ok(())
    }

    fn explain_false_body(&mut self, instance: &Instance) {
        if !self.is_internal(instance) {
            let false_literal = instance.body.iter().find(|&&literal| !self.smaller.satisfies(literal));
            self.explain_atom(false_literal.expect("the body is false without the set").atom);
        }
    }

    /// Adds the negation of what gives `atom` its value without the set.
    fn explain_atom(&mut self, atom: AtomId) {
        if !self.explained.insert(atom) {
            return;
        }
        if !self.affects(atom) {
            self.clause.push(self.model.lit(atom).signed(!self.model.holds(atom)));
            return;
        }
        let (ground, smaller) = (self.ground, self.smaller);
        if !matches!(ground[atom].meaning, Meaning::Defined(_)) {
            for tuple in self.parts(atom) {
                self.explain_atom(tuple);
            }
            return;
        }
        let is_true = |support: &&'a Instance| support.body.iter().all(|&literal| smaller.satisfies(literal));
        if let Some(support) = ground.supports(atom).find(is_true) {
            for literal in &support.body {
                self.explain_atom(literal.atom);
            }
        } else {
            for support in ground.supports(atom) {
                self.explain_false_body(support);
            }
        }
    }
}
