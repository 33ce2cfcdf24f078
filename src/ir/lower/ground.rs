//! Rules for the solver. The engine keeps the instances whose body may hold, and the atoms that their heads make
//! possible, as ordinary tables.

use super::Lowering;
use super::emit::Numbering;
use super::flatten::Body;
use super::goal::Goal;
use crate::ir::{Atom, Expr, GroundHead, GroundRule, Literal, Var, Witness};
use crate::program::RelationId;

/// Atoms of a rule's body, to show one of its instances.
pub type Evidence = [(RelationId, Vec<Expr>)];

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
        goals.iter().any(|goal| goal.has_atom(&|atom, _| self.is_open(atom.table)))
    }

    pub fn is_for_solver(&self, body: &Body) -> bool {
        !body.aggregates.is_empty()
            || body.literals.iter().filter_map(Literal::atom).any(|atom| self.is_open(atom.table))
    }

    /// The literals without those that ask for the absence of what the solver decides.
    pub fn hopeful(&self, literals: &[Literal]) -> Vec<Literal> {
        let is_doubt = |literal: &Literal| matches!(literal, Literal::Absent(atom) if self.is_open(atom.table));
        literals.iter().filter(|literal| !is_doubt(literal)).cloned().collect()
    }

    /// `expr` as a value or a variable.
    pub fn plain(&mut self, expr: Expr, literals: &mut Vec<Literal>) -> Expr {
        if matches!(expr, Expr::Var(_) | Expr::Value(_)) {
            return expr;
        }
        let variable = self.fresh();
        literals.push(Literal::equal(variable, expr));
        Expr::Var(variable)
    }

    pub fn witness(&self, evidence: &Evidence, numbering: &mut Numbering) -> Witness {
        let mut atoms = evidence.to_vec();
        atoms.iter_mut().for_each(|(_, arguments)| numbering.exprs(arguments));
        Witness { place: self.rule.place.unwrap_or_default(), atoms }
    }

    pub fn ground(&mut self, head: GroundHead, body: Body, evidence: &Evidence) {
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
        let atoms = head
            .atoms_mut()
            .iter()
            .chain(&present)
            .chain(&absent)
            .chain(aggregates.iter().map(|aggregate| &aggregate.group));
        let bounds = aggregates.iter().flat_map(|aggregate| &aggregate.guards).map(|&(_, bound)| bound);
        let shown = evidence.iter().flat_map(|(_, arguments)| arguments).flat_map(Expr::variables);
        let mut columns: Vec<Var> = atoms.flat_map(Atom::variables).chain(bounds).chain(shown).collect();
        columns.sort_unstable();
        columns.dedup();

        let instances = self.demand(&columns, &literals);
        if !matches!(head, GroundHead::Formula(_)) {
            for atom in head.atoms_mut() {
                self.add_rule(atom.table, atom.arguments.clone(), vec![Literal::Atom(instances.clone())]);
            }
        }
        let mut numbering = Numbering::of(columns);
        for atom in head.atoms_mut().iter_mut().chain(&mut present).chain(&mut absent) {
            numbering.exprs(&mut atom.arguments);
        }
        aggregates.iter_mut().for_each(|aggregate| numbering.aggregate(aggregate));
        let (witness, only_shows) = (self.witness(evidence, &mut numbering), self.rule.only_shows);
        self.out.ground.push(GroundRule {
            instances: instances.table,
            head,
            present,
            absent,
            aggregates,
            witness,
            only_shows,
        });
    }

    /// A constraint that is judged without the solver.
    pub fn violation(&mut self, body: Body, evidence: &Evidence) {
        let mut columns: Vec<Var> =
            evidence.iter().flat_map(|(_, arguments)| arguments).flat_map(Expr::variables).collect();
        columns.sort_unstable();
        columns.dedup();
        let instances = self.demand(&columns, &body.literals);
        let witness = self.witness(evidence, &mut Numbering::of(columns));
        self.out.violations.push((instances.table, witness));
        self.add_rule(self.violated, Vec::new(), vec![Literal::Atom(instances)]);
    }
}
