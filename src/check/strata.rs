//! Orders relations by their dependencies, and finds those that are background and those that need the solver.

use crate::diagnostic::Span;
use crate::graph;
use crate::program::{Atom, Kind, Polarity, Program, Rule};

impl Program {
    /// Whether a head that is judged together with `atom` depends on it. Other atoms read data.
    pub fn is_dependency(&self, atom: &Atom) -> bool {
        match self[atom.relation].kind {
            Kind::Derived | Kind::Background => true,
            Kind::Recorded => atom.reach.includes_now(),
            _ => false,
        }
    }

    /// For each relation, whether the solver decides it, or one that it depends on.
    pub fn open_relations(&self) -> Vec<bool> {
        let mut read_by = vec![Vec::new(); self.relations.len()];
        for rule in self.rules.iter().filter(|rule| rule.effect.shapes_answer()) {
            let heads = heads(rule);
            for (atom, ..) in reads(rule).into_iter().filter(|(atom, ..)| self.is_dependency(atom)) {
                read_by[atom.relation.index()].extend(heads.iter().map(|head| head.relation.index()));
            }
        }
        graph::reachable(&read_by, (0..self.relations.len()).filter(|&at| self.relations[at].guessed))
    }
}

fn heads(rule: &Rule) -> Vec<&Atom> {
    rule.conclusions().into_iter().flat_map(|head| head.atoms()).map(|(atom, ..)| atom).collect()
}

fn reads(rule: &Rule) -> Vec<(&Atom, Span, Polarity)> {
    rule.premises().into_iter().flat_map(|premise| premise.atoms()).collect()
}

pub fn stratify(program: &mut Program) {
    let count = program.relations.len();
    let rules = program.rules.iter().filter(|rule| rule.effect.shapes_answer());
    let rules: Vec<_> = rules.map(|rule| (rule, heads(rule), reads(rule))).collect();
    let (mut depends_on, mut read_by) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for (_, heads, reads) in &rules {
        for (atom, ..) in reads {
            for head in heads {
                read_by[atom.relation.index()].push(head.relation.index());
                depends_on[head.relation.index()].extend(program.is_dependency(atom).then_some(atom.relation.index()));
            }
        }
    }
    let stratum = graph::membership(&graph::components(&depends_on));

    let (mut unstratified, mut placed, mut changing) = (vec![false; count], vec![false; count], Vec::new());
    for (rule, heads, reads) in &rules {
        for &(atom, _, polarity) in reads {
            let cycle = stratum[atom.relation.index()];
            let is_on_cycle =
                program.is_dependency(atom) && heads.iter().any(|head| stratum[head.relation.index()] == cycle);
            unstratified[cycle] |= is_on_cycle && polarity != Polarity::Positive;
        }
        let is_definite = rule.is_definite();
        for head in heads {
            placed[head.relation.index()] |= head.reach.leaves_now();
            unstratified[stratum[head.relation.index()]] |= !is_definite;
        }
        if rule.head_atom().is_none() || rule.is_temporal() {
            changing.extend(heads.iter().map(|head| head.relation.index()));
        }
    }

    for (position, relation) in program.relations.iter_mut().enumerate() {
        relation.stratum = stratum[position];
        relation.guessed = unstratified[stratum[position]];
        relation.placed = placed[position];
        if relation.guessed || !(relation.kind.is_background() || relation.kind == Kind::Derived) {
            changing.push(position);
        }
    }
    for (relation, changes) in program.relations.iter_mut().zip(graph::reachable(&read_by, changing)) {
        if relation.kind == Kind::Derived && !changes {
            relation.kind = Kind::Background;
        }
    }
}
