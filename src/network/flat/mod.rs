//! A network as one set of conjunctive rules, which is the form that the proofs work on.
//!
//! Every relation belongs to one node, and a message relation stands for the messages of that name *addressed to* its
//! node. So a `send` rule becomes one rule for each node that it may address. Rules that can never fire are left out.
//!
//! For a simple network this loses nothing. For any other, a literal that is not conjunctive is left out of its rule,
//! so the rules derive all that the network can, and perhaps more.

mod rule;

use std::sync::Arc;

use hashbrown::HashMap;
pub use rule::{Atom, Literal, RelationId, Rule, Term};

use super::world::Table;
use super::{Fact, Input, NodeId, Row, Set};
use crate::budget::Budget;
use crate::graph;
use crate::program::{self, Effect, Formula, Kind, Network, Shape, Type};
use crate::value::{Comparison, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    /// Its rows are known.
    Table,
    Message,
    /// Output, or memory that no rule deletes from.
    Growing,
    /// Memory that can shrink, and derived relations.
    Changing,
    /// The conjunctive rules cannot bound what it holds, so none of them reads it.
    Unbounded,
}

#[derive(Clone)]
pub struct Relation {
    pub node: NodeId,
    pub name: Arc<str>,
    pub kind: Kind,
    pub role: Role,
    pub types: Vec<Type>,
    /// Of a table.
    pub rows: Table,
    /// Those with this relation in the head.
    pub rules: Vec<Rule>,
}

#[derive(Clone)]
pub struct Flat {
    pub nodes: Vec<Arc<str>>,
    pub relations: Vec<Relation>,
    ids: HashMap<(NodeId, Arc<str>, usize), RelationId>,
    /// Relations that depend on each other positively, each group after those that it reads.
    pub strata: Vec<Vec<RelationId>>,
    /// The values in rules and tables, the names of the nodes among them.
    pub constants: Set<Value>,
    /// Bounds every derivation and proof on these rules.
    pub budget: Budget,
}

impl std::ops::Index<RelationId> for Flat {
    type Output = Relation;

    fn index(&self, relation: RelationId) -> &Relation {
        &self.relations[relation.0]
    }
}

impl Flat {
    /// With `given`, the inputs are tables that hold those facts.
    pub fn new(network: &Network, given: Option<&Input>, budget: &Budget) -> Flat {
        let nodes = network.nodes.iter().map(|node| node.name.clone()).collect();
        let mut flat = Flat {
            nodes,
            relations: Vec::new(),
            ids: HashMap::new(),
            strata: Vec::new(),
            constants: Set::default(),
            budget: budget.clone(),
        };
        for (node, program) in super::programs(network) {
            flat.declare(node, program, given.map(|input| &input[node.0][..]));
        }
        // A relation that turns out unbounded drops out of the rules that read it, which may leave their heads unbound.
        while !super::programs(network)
            .fold(true, |is_stable, (node, program)| flat.add_rules(node, program) & is_stable)
        {
            flat.relations.iter_mut().for_each(|relation| relation.rules.clear());
        }
        flat.drop_idle_rules();
        let reads = flat.reads(Literal::is_positive);
        flat.strata =
            graph::components(&reads).into_iter().map(|group| group.into_iter().map(RelationId).collect()).collect();
        flat
    }

    pub fn find(&self, node: NodeId, name: &Arc<str>, arity: usize) -> Option<RelationId> {
        self.ids.get(&(node, name.clone(), arity)).copied()
    }

    pub fn relation_ids(&self) -> impl Iterator<Item = RelationId> + use<> {
        (0..self.relations.len()).map(RelationId)
    }

    pub fn outputs(&self) -> impl Iterator<Item = RelationId> {
        self.relation_ids().filter(|&id| self[id].kind == Kind::Output)
    }

    pub fn fact(&self, relation: RelationId, values: Row) -> Fact {
        Fact { name: self[relation].name.clone(), values }
    }

    /// A value of the type that the network does not mention. `count` goes up, so that the next one is another.
    pub fn sample(&self, type_: Type, count: &mut i64) -> Value {
        loop {
            *count += 1;
            let value = match type_ {
                Type::Text => Value::Text(format!("v{count}").into()),
                Type::Float => Value::Float(*count as f64 + 0.5),
                Type::Int | Type::Time | Type::Any => Value::Int(*count),
            };
            if !self.constants.contains(&value) {
                return value;
            }
        }
    }

    /// For each relation, those that its rules read in literals that pass `counts`.
    pub fn reads(&self, counts: impl Fn(&Literal) -> bool) -> Vec<Vec<usize>> {
        let of = |relation: &Relation| {
            let literals = relation.rules.iter().flat_map(|rule| &rule.body).filter(|literal| counts(literal));
            literals.filter_map(Literal::atom).map(|atom| atom.relation.0).collect()
        };
        self.relations.iter().map(of).collect()
    }

    /// Which relations `goal` depends on, itself included.
    pub fn relevant_to(&self, goal: RelationId) -> Vec<bool> {
        graph::reachable(&self.reads(|_| true), [goal.0])
    }

    fn declare(&mut self, node: NodeId, program: &program::Program, given: Option<&[Fact]>) {
        let first = self.relations.len();
        for relation in &program.relations {
            let role = match relation.kind {
                _ if relation.keeps.is_some() => Role::Changing,
                Kind::Input if given.is_none() => Role::Input,
                Kind::Input | Kind::Background | Kind::Undefined => Role::Table,
                Kind::Message => Role::Message,
                Kind::Memory | Kind::Output => Role::Growing,
                Kind::Derived | Kind::Recorded => Role::Changing,
                Kind::Stream | Kind::Table | Kind::Question => Role::Unbounded,
            };
            let (name, kind) = (relation.name.clone(), relation.kind);
            let types = relation.columns.iter().map(|column| column.type_);
            let types = types.map(|type_| if type_ == Type::Time { Type::Int } else { type_ }).collect();
            self.ids.insert((node, name.clone(), relation.arity()), RelationId(self.relations.len()));
            self.relations.push(Relation { node, name, kind, role, types, rows: Table::default(), rules: Vec::new() });
        }
        for rule in &program.rules {
            for (atom, ..) in rule.conclusions().into_iter().flat_map(Formula::atoms) {
                let role = &mut self.relations[first + atom.relation.index()].role;
                if rule.head_atom().is_none() {
                    *role = Role::Unbounded;
                } else if *role == Role::Table || rule.effect == Effect::Delete {
                    *role = Role::Changing;
                }
            }
        }
        let written =
            program.facts.iter().filter(|fact| !matches!(program[fact.relation].kind, Kind::Input | Kind::Memory));
        let mut rows: Vec<(RelationId, Row)> =
            written.map(|fact| (RelationId(first + fact.relation.index()), fact.values[..].into())).collect();
        let given = given.into_iter().flatten();
        rows.extend(
            given.filter_map(|fact| Some((self.find(node, &fact.name, fact.values.len())?, fact.values.clone()))),
        );
        for (relation, row) in rows {
            self.constants.extend(row.iter().cloned());
            self.relations[relation.0].rows.insert(row, None);
        }
    }

    /// Returns whether all heads could be bounded.
    fn add_rules(&mut self, node: NodeId, program: &program::Program) -> bool {
        let mut is_stable = true;
        for source in program.rules.iter().filter(|rule| rule.effect != Effect::Delete) {
            let Some(head) = source.head_atom() else { continue };
            let homes = if matches!(source.effect, Effect::Send(_)) { 0..self.nodes.len() } else { node.0..node.0 + 1 };
            let converted = self.convert(node, program, source);
            for home in homes {
                let name = &program[head.relation].name;
                let Some(relation) = self.find(NodeId(home), name, head.arguments.len()) else { continue };
                let Some(mut rule) = converted.clone() else { continue };
                rule.head.relation = relation;
                let addressee = Value::Text(self.nodes[home].clone());
                match &source.effect {
                    Effect::Send(program::Term::Value(named)) if *named != addressee => continue,
                    Effect::Send(program::Term::Variable(to, _)) => {
                        rule.replace(&Term::Variable(to.index()), &Term::Value(addressee))
                    }
                    _ => {}
                }
                match rule.without_unbound() {
                    Some(rule) => self.add_rule(rule),
                    None => {
                        is_stable &=
                            std::mem::replace(&mut self.relations[relation.0].role, Role::Unbounded) == Role::Unbounded
                    }
                }
            }
        }
        is_stable
    }

    /// A term that is neither a variable nor a constant becomes a variable of its own.
    fn convert(&self, node: NodeId, program: &program::Program, source: &program::Rule) -> Option<Rule> {
        let mut variables = source.variables.len();
        let mut term = |term: &program::Term| match term {
            program::Term::Value(value) => Term::Value(value.clone()),
            program::Term::Variable(variable, _) => Term::Variable(variable.index()),
            _ => {
                variables += 1;
                Term::Variable(variables - 1)
            }
        };
        let relation = |atom: &program::Atom| self.find(node, &program[atom.relation].name, atom.arguments.len());
        let mut body = Vec::new();
        for part in source.body.conjuncts() {
            let (inner, is_negated) = match &part.shape {
                Shape::Not { inner, .. } => (&**inner, true),
                _ => (part, false),
            };
            match &inner.shape {
                Shape::Compare(left, Comparison::NotEqual, right) if !is_negated => {
                    body.push(Literal::Unequal([term(left), term(right)]));
                }
                Shape::Atom(atom) => {
                    let atom =
                        Atom { relation: relation(atom)?, terms: atom.arguments.iter().map(&mut term).collect() };
                    match (self[atom.relation].role, is_negated) {
                        (Role::Unbounded, _) | (Role::Message | Role::Changing, true) => {}
                        (_, true) => body.push(Literal::Negated(atom, source.origin.place(part.span))),
                        (_, false) => body.push(Literal::Positive(atom)),
                    }
                }
                _ => {}
            }
        }
        let head = source.head_atom()?;
        let head = Atom { relation: relation(head)?, terms: head.arguments.iter().map(term).collect() };
        Some(Rule { node, head, body, variables, twins: Vec::new(), place: source.place() })
    }

    /// Settles what the tables alone can settle. That removes `id(N)`, and most of a broadcast's conditions.
    fn add_rule(&mut self, mut rule: Rule) {
        for term in rule.terms() {
            self.constants.extend(if let Term::Value(value) = term { Some(value.clone()) } else { None });
        }
        for position in 0..rule.body.len() {
            let Literal::Positive(Atom { relation, terms }) = rule.body[position].clone() else { continue };
            let Relation { role, rows, .. } = &self[relation];
            if *role == Role::Table && rows.len() == 1 {
                let pairs = terms.iter().zip(rows.rows().flat_map(|row| row.iter()));
                for (term, value) in pairs.filter(|(term, _)| matches!(term, Term::Variable(_))) {
                    rule.replace(term, &Term::Value(value.clone()));
                }
            }
        }
        if rule.body.iter().all(|literal| self.truth(literal) != Some(false)) {
            rule.body.retain(|literal| self.truth(literal).is_none());
            rule.find_twins();
            self.relations[rule.head.relation.0].rules.push(rule);
        }
    }

    /// Whether the literal holds, if that is the same under every binding and on every input.
    pub fn truth(&self, literal: &Literal) -> Option<bool> {
        let value = |term: &Term| if let Term::Value(value) = term { Some(value.clone()) } else { None };
        let row = || literal.terms().iter().map(value).collect::<Option<Vec<Value>>>();
        match literal.atom().map(|atom| &self[atom.relation]) {
            None if literal.terms()[0] == literal.terms()[1] => Some(false),
            None => row().map(|_| true),
            Some(table) if table.role == Role::Table => Some(table.rows.contains(&row()?) == literal.is_positive()),
            Some(_) => None,
        }
    }

    /// Drops the rules that read a relation which stays empty, and the negations of such relations.
    fn drop_idle_rules(&mut self) {
        let may_start_filled = |relation: &Relation| match relation.role {
            Role::Input | Role::Unbounded => true,
            _ => relation.rows.len() > 0 || relation.kind == Kind::Memory,
        };
        let mut is_filled: Vec<bool> = self.relations.iter().map(may_start_filled).collect();
        let can_fire = |rule: &Rule, is_filled: &[bool]| rule.positive().all(|atom| is_filled[atom.relation.0]);
        for group in graph::components(&self.reads(Literal::is_positive)) {
            while let Some(&next) = group
                .iter()
                .find(|&&id| !is_filled[id] && self.relations[id].rules.iter().any(|rule| can_fire(rule, &is_filled)))
            {
                is_filled[next] = true;
            }
        }
        for relation in &mut self.relations {
            relation.rules.retain(|rule| can_fire(rule, &is_filled));
            for rule in &mut relation.rules {
                rule.body.retain(|literal| literal.atom().is_none_or(|atom| is_filled[atom.relation.0]));
            }
        }
    }
}
