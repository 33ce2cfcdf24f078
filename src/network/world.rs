//! Matches flat rules against a small set of facts, and remembers how each new fact was derived.
//!
//! The engine runs networks. This serves the proofs, which ask a different question: not what holds at a tick, but what
//! could ever be derived, and by which instance of which rule.

use hashbrown::HashMap;

use super::flat::{Atom, Flat, Literal, RelationId, Role, Rule, Term};
use super::{Fact, Input, Map, NodeId, Row};
use crate::budget::LimitExceeded;
use crate::program::Kind;
use crate::value::Value;

/// The values of a rule's variables.
pub type Binding = Vec<Option<Value>>;

#[derive(Clone)]
pub struct Derivation {
    /// A position among the rules of the relation.
    pub rule: usize,
    pub binding: Binding,
}

#[derive(Clone, Default)]
pub struct Table {
    /// A row without a derivation was given.
    rows: Map<Row, Option<Derivation>>,
    /// The positions of the rows that have a value in a column.
    index: HashMap<(usize, Value), Vec<usize>>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.keys()
    }

    pub fn contains(&self, row: &[Value]) -> bool {
        self.rows.contains_key(row)
    }

    pub fn derivation(&self, row: &[Value]) -> Option<&Derivation> {
        self.rows.get(row)?.as_ref()
    }

    pub fn insert(&mut self, row: Row, derivation: Option<Derivation>) {
        if !self.contains(&row) {
            for key in row.iter().cloned().enumerate() {
                self.index.entry(key).or_default().push(self.rows.len());
            }
            self.rows.insert(row, derivation);
        }
    }

    /// The positions of the rows that may match: those of the rarest known value.
    fn candidates(&self, terms: &[Term], binding: &Binding) -> Vec<usize> {
        let known = terms.iter().enumerate().filter_map(|(column, term)| Some((column, term.value(binding)?.clone())));
        let lists = known.map(|key| self.index.get(&key).map_or(&[][..], Vec::as_slice));
        lists.min_by_key(|list| list.len()).map_or_else(|| (0..self.len()).collect(), <[usize]>::to_vec)
    }
}

impl Term {
    pub fn value<'a>(&'a self, binding: &'a Binding) -> Option<&'a Value> {
        match self {
            Term::Variable(variable) => binding[*variable].as_ref(),
            Term::Value(value) => Some(value),
        }
    }
}

impl Atom {
    /// `None` unless all its variables are bound.
    pub fn row(&self, binding: &Binding) -> Option<Row> {
        self.terms.iter().map(|term| term.value(binding).cloned()).collect()
    }

    /// `binding`, extended so that the atom stands for `row`.
    fn matched(&self, row: &[Value], mut binding: Binding) -> Option<Binding> {
        let mut agrees = |(term, value): (&Term, &Value)| match term {
            Term::Variable(variable) => binding[*variable].get_or_insert_with(|| value.clone()) == value,
            Term::Value(constant) => constant == value,
        };
        self.terms.iter().zip(row).all(&mut agrees).then_some(binding)
    }
}

/// Facts of all nodes at once. A positive atom matches any of them, but only a *given* fact makes a negation fail.
#[derive(Clone)]
pub struct World<'a> {
    flat: &'a Flat,
    tables: HashMap<RelationId, Table>,
}

/// Is told each binding under which a body holds.
type Visit<'v> = dyn FnMut(&Binding) -> Next + 'v;

#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    Binding,
    /// Skip the other bindings that give the same head.
    Head,
}

impl<'a> World<'a> {
    pub fn new(flat: &'a Flat) -> World<'a> {
        World { flat, tables: HashMap::new() }
    }

    pub fn table(&self, relation: RelationId) -> &Table {
        self.tables.get(&relation).unwrap_or(&self.flat[relation].rows)
    }

    fn table_mut(&mut self, relation: RelationId) -> &mut Table {
        self.tables.entry(relation).or_insert_with(|| self.flat[relation].rows.clone())
    }

    pub fn give(&mut self, relation: RelationId, row: Row) {
        if self.flat[relation].role != Role::Table {
            self.table_mut(relation).insert(row, None);
        }
    }

    pub fn give_all<'f>(&mut self, node: NodeId, facts: impl IntoIterator<Item = &'f Fact>) {
        for Fact { name, values } in facts {
            self.flat
                .find(node, name, values.len())
                .into_iter()
                .for_each(|relation| self.give(relation, values.clone()));
        }
    }

    pub fn of_input(flat: &'a Flat, input: &Input) -> World<'a> {
        let mut world = World::new(flat);
        input.iter().enumerate().for_each(|(node, facts)| world.give_all(NodeId(node), facts));
        world
    }

    pub fn input(&self) -> Input {
        let mut input = vec![Vec::new(); self.flat.nodes.len()];
        for relation in self.flat.relation_ids().filter(|&id| self.flat[id].kind == Kind::Input) {
            let facts = self.table(relation).rows().map(|row| self.flat.fact(relation, row.clone()));
            input[self.flat[relation].node.0].extend(facts);
        }
        input
    }

    pub fn is_given(&self, relation: RelationId, row: &[Value]) -> bool {
        matches!(self.table(relation).rows.get(row), Some(None))
    }

    /// Adds all that the rules of the `wanted` relations derive.
    pub fn derive(&mut self, wanted: impl Fn(RelationId) -> bool) -> Result<(), LimitExceeded> {
        let flat = self.flat;
        for stratum in flat.strata.iter().filter(|stratum| wanted(stratum[0])) {
            let rules = || stratum.iter().flat_map(|&relation| flat[relation].rules.iter().enumerate());
            let is_recursive = rules().any(|(_, rule)| rule.positive().any(|atom| stratum.contains(&atom.relation)));
            loop {
                let mut has_grown = false;
                for (position, rule) in rules() {
                    has_grown |= self.apply(position, rule)?;
                }
                if !(has_grown && is_recursive) {
                    break;
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, position: usize, rule: &Rule) -> Result<bool, LimitExceeded> {
        let (known, mut new) = (self.table(rule.head.relation), Map::default());
        self.join(rule, &rule.positive().collect::<Vec<_>>(), &vec![None; rule.variables], &mut |binding| {
            if let Some(row) = rule.head.row(binding).filter(|row| !known.contains(row)) {
                new.entry(row).or_insert_with(|| Derivation { rule: position, binding: binding.clone() });
            }
            Next::Head
        })?;
        let has_grown = !new.is_empty();
        new.into_iter().for_each(|(row, derivation)| self.table_mut(rule.head.relation).insert(row, Some(derivation)));
        Ok(has_grown)
    }

    /// Visits the instances of `rule` that have `head` as their head and whose body holds.
    pub fn instances(&self, rule: &Rule, head: &[Value], visit: &mut Visit<'_>) -> Result<(), LimitExceeded> {
        if let Some(binding) = rule.head.matched(head, vec![None; rule.variables]) {
            self.join(rule, &rule.positive().collect::<Vec<_>>(), &binding, visit)?;
        }
        Ok(())
    }

    pub fn instance(&self, rule: &Rule, head: &[Value]) -> Result<Option<Binding>, LimitExceeded> {
        let mut found = None;
        self.instances(rule, head, &mut |binding| {
            found = Some(binding.clone());
            Next::Head
        })?;
        Ok(found)
    }

    /// Matches the atoms that are `left`, the one with the fewest candidates first.
    fn join(
        &self,
        rule: &Rule,
        left: &[&Atom],
        binding: &Binding,
        visit: &mut Visit<'_>,
    ) -> Result<Next, LimitExceeded> {
        self.flat.budget.check()?;
        let is_out_of_order = |[first, second]: &[Term; 2]| {
            second.value(binding).is_some_and(|second| first.value(binding) > Some(second))
        };
        if rule.twins.iter().any(is_out_of_order) || rule.body.iter().any(|literal| self.refutes(literal, binding)) {
            return Ok(Next::Binding);
        }
        let candidates = left.iter().map(|atom| self.table(atom.relation).candidates(&atom.terms, binding));
        let Some((position, candidates)) = candidates.enumerate().min_by_key(|(_, rows)| rows.len()) else {
            return Ok(visit(binding));
        };
        let (atom, rest) = (left[position], [&left[..position], &left[position + 1..]].concat());
        let is_head_fixed = rule.head.terms.iter().all(|term| term.value(binding).is_some());
        for (row, _) in candidates.into_iter().filter_map(|row| self.table(atom.relation).rows.get_index(row)) {
            if let Some(extended) = atom.matched(row, binding.clone())
                && self.join(rule, &rest, &extended, visit)? == Next::Head
                && is_head_fixed
            {
                return Ok(Next::Head);
            }
        }
        Ok(Next::Binding)
    }

    fn refutes(&self, literal: &Literal, binding: &Binding) -> bool {
        match literal {
            Literal::Positive(_) => false,
            Literal::Negated(atom, _) => atom.row(binding).is_some_and(|row| self.is_given(atom.relation, &row)),
            Literal::Unequal([left, right]) => {
                left.value(binding).is_some_and(|left| Some(left) == right.value(binding))
            }
        }
    }
}
