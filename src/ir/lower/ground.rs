//! Rules for the solver, and constraints.
//!
//! The engine is the grounder. It keeps, as ordinary tables, the instances whose body may hold and the atoms that their
//! heads make possible. That is an over-approximation, in which the absence of an open atom counts as true. The open
//! literals go into a [`GroundRule`], which the solver instantiates with each row.

use super::flatten::Body;
use super::goal::Goal;
use super::variables::{Numbering, Vars};
use super::{Lowering, Mode};
use crate::ir::{Atom, Expr, GroundHead, GroundRule, Literal, Var, Witness};
use crate::program::RelationId;

/// Atoms of a rule's body, to show one of its instances.
pub type Evidence = [(RelationId, Vec<Expr>)];

/// With repeats.
pub fn evidence_variables(evidence: &Evidence) -> impl Iterator<Item = Var> + '_ {
    evidence.iter().flat_map(|(_, arguments)| arguments).flat_map(Expr::variables)
}

impl GroundHead {
    pub fn atoms_mut(&mut self) -> &mut [Atom] {
        match self {
            GroundHead::OneOf(atoms) => atoms,
            GroundHead::Choice(atom)
            | GroundHead::Supports(atom)
            | GroundHead::Formula(atom)
            | GroundHead::Defines(atom) => std::slice::from_mut(atom),
        }
    }
}

impl Lowering<'_> {
    pub fn has_open_atom(&self, goals: &[Goal]) -> bool {
        goals.iter().any(|goal| goal.has_atom(&|atom| self.is_open(atom.table)))
    }

    pub fn is_for_solver(&self, body: &Body) -> bool {
        !body.aggregates.is_empty()
            || body.literals.iter().filter_map(Literal::atom).any(|atom| self.is_open(atom.table))
    }

    /// Adds the ground rules by which `goals` give `head`.
    pub fn add_ground_rules(&mut self, mut head: GroundHead, goals: Vec<Goal>, evidence: &Evidence) {
        let mut keep: Vars = evidence_variables(evidence).collect();
        for atom in head.atoms_mut() {
            keep.extend(atom.variables());
        }
        for body in self.bodies(goals, keep) {
            self.add_ground_rule(head.clone(), body, evidence);
        }
    }

    pub fn add_ground_rule(&mut self, head: GroundHead, body: Body, evidence: &Evidence) {
        let Body { literals, mut aggregates, required } = body;
        let mut head = required.map_or(head, GroundHead::Formula);
        let (mut present, mut absent) = (Vec::new(), Vec::new());
        for literal in &literals {
            match literal {
                Literal::Atom(atom) if self.is_open(atom.table) => present.push(atom.clone()),
                Literal::Absent(atom) if self.is_open(atom.table) => absent.push(atom.clone()),
                _ => {}
            }
        }

        // An instance has a column for each variable that the solver or the user gets to see.
        let mut columns: Vars = evidence_variables(evidence).collect();
        for atom in head.atoms_mut().iter().chain(&present).chain(&absent) {
            columns.extend(atom.variables());
        }
        for aggregate in &aggregates {
            columns.extend(aggregate.group.variables());
            columns.extend(aggregate.guards.iter().map(|&(_, bound)| bound));
        }
        let columns = Vec::from_iter(columns);
        let instances = self.possible_values(&columns, &literals);
        // The atom of a formula head is possible by its own definition.
        if !matches!(head, GroundHead::Formula(_)) {
            for atom in head.atoms_mut() {
                self.add_rule(atom.table, atom.arguments.clone(), vec![Literal::Atom(instances.clone())]);
            }
        }

        let mut numbering = Numbering::of_columns(&columns);
        for atom in head.atoms_mut().iter_mut().chain(&mut present).chain(&mut absent) {
            numbering.rename_exprs(&mut atom.arguments);
        }
        for aggregate in &mut aggregates {
            numbering.rename_aggregate(aggregate);
        }
        self.out.ground.push(GroundRule {
            instances: instances.table,
            head,
            present,
            absent,
            aggregates,
            witness: self.witness(evidence, &columns),
            only_shows: self.mode == Mode::OnlyShown,
        });
    }

    /// Says that `goals` hold in no answer.
    pub fn add_constraint(&mut self, goals: Vec<Goal>, evidence: &Evidence) {
        for body in self.bodies(goals, evidence_variables(evidence)) {
            if self.is_for_solver(&body) || body.required.is_some() {
                self.add_ground_rule(GroundHead::OneOf(Vec::new()), body, evidence);
            } else {
                self.add_engine_constraint(body, evidence);
            }
        }
    }

    /// A constraint that is judged without the solver: each of its instances is a violation.
    fn add_engine_constraint(&mut self, body: Body, evidence: &Evidence) {
        let columns = Vec::from_iter(evidence_variables(evidence).collect::<Vars>());
        let instances = self.possible_values(&columns, &body.literals);
        self.out.violations.push((instances.table, self.witness(evidence, &columns)));
        self.add_rule(self.violated, Vec::new(), vec![Literal::Atom(instances)]);
    }

    fn witness(&self, evidence: &Evidence, columns: &[Var]) -> Witness {
        let mut numbering = Numbering::of_columns(columns);
        let mut atoms = evidence.to_vec();
        for (_, arguments) in &mut atoms {
            numbering.rename_exprs(arguments);
        }
        Witness { place: self.rule.place.unwrap_or_default(), atoms }
    }
}
