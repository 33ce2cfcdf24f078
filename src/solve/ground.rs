//! The ground program: atoms and rule instances, kept in step with the tables of instances.
//!
//! Nothing is freed here. An instance that has gone is marked dead, and when too much is dead the whole is made anew.

use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::schema::{Properties, Schema, derived_atoms};
use crate::ir::{self, Expr, GroundHead, GroundRule, TableId};
use crate::store::{Interner, RowId, RowSet, Word};
use crate::value::{Aggregator, Comparison, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AtomId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstanceId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupId(u32);

impl AtomId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl InstanceId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Literal {
    pub atom: AtomId,
    /// Whether it says that the atom holds.
    pub sign: bool,
}

#[derive(Clone)]
pub enum Meaning {
    /// A derived fact, by its row among the atoms of its table.
    Fact(RowId),
    /// A part of a formula, or a tuple of an aggregate. It holds exactly if the body of one of its supports does.
    Defined(RowId),
    Aggregate(Arc<AggregateAtom>),
}

/// A comparison of an aggregate with values.
#[derive(PartialEq, Eq, Hash)]
pub struct AggregateAtom {
    pub aggregator: Aggregator,
    pub group: GroupId,
    pub guards: SmallVec<[(Comparison, Value); 2]>,
    pub needs_a_tuple: bool,
}

#[derive(Clone)]
pub struct Atom {
    pub meaning: Meaning,
    /// For an aggregate atom, the table of its tuples.
    pub table: TableId,
    /// The instances that can make it true. Dead ones are taken out by [`Ground::take_changes`].
    supports: SmallVec<[InstanceId; 4]>,
    /// How many live instances name it other than as a head that they support.
    uses: u32,
    /// Whether the fact held in the last answer that was chosen; `None` if it had no support then.
    pub held: Option<bool>,
    is_changed: bool,
}

impl Atom {
    pub fn is_fact(&self) -> bool {
        matches!(self.meaning, Meaning::Fact(_))
    }

    pub fn has_support(&self) -> bool {
        !self.supports.is_empty()
    }

    /// Whether no live instance names it.
    pub fn is_dead(&self) -> bool {
        self.uses == 0 && !self.has_support()
    }
}

/// The variant of [`GroundHead`] that an instance has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    OneOf,
    Choice,
    Supports,
    Formula,
    Defines,
}

/// Where an instance comes from: the position of its ground rule, and the row in that rule's table.
#[derive(Clone, Copy)]
pub struct Origin {
    pub rule: usize,
    pub row: RowId,
}

#[derive(Clone)]
pub struct Instance {
    pub origin: Origin,
    pub kind: Kind,
    pub head: SmallVec<[AtomId; 4]>,
    pub body: SmallVec<[Literal; 3]>,
    pub is_live: bool,
}

impl Instance {
    pub fn is_constraint(&self) -> bool {
        self.head.is_empty() || self.kind == Kind::Formula
    }
}

/// The tuples of an aggregate for one value of its keys.
#[derive(Clone, Default)]
struct Group {
    /// Each with its first term.
    tuples: Vec<(AtomId, Value)>,
    aggregate_atoms: Vec<AtomId>,
    is_changed: bool,
}

#[derive(Clone, Copy)]
pub struct CostTuple {
    pub atom: AtomId,
    pub weight: i64,
    pub priority: i64,
}

/// The weight and the priority of a row of cost tuples; `None` if it costs nothing.
pub fn weight_and_priority(row: &[Word], interner: &Interner) -> Option<(i64, i64)> {
    Some((interner.value(row[0]).as_int()?, interner.value(row[1]).as_int()?))
}

/// What has to be encoded, or encoded again.
#[derive(Clone, Default)]
pub struct Changes {
    /// New ones, those that have died or come back, and those whose supports or tuples have changed.
    pub atoms: Vec<AtomId>,
    /// New ones and dead ones.
    pub instances: Vec<InstanceId>,
    pub groups: Vec<GroupId>,
}

/// The atoms of one table.
#[derive(Clone)]
struct Rows {
    rows: RowSet,
    /// By row.
    atoms: Vec<AtomId>,
}

type Key = SmallVec<[Word; 6]>;

#[derive(Clone)]
pub struct Ground {
    pub schema: Arc<Schema>,
    atoms: Vec<Atom>,
    /// The atoms that are facts.
    pub facts: Vec<AtomId>,
    instances: Vec<Instance>,
    groups: Vec<Group>,
    cost_tuples: Vec<CostTuple>,
    changes: Changes,
    live_instances: usize,
    /// By table.
    rows: Vec<Option<Box<Rows>>>,
    /// By ground rule, then by the row of its table.
    instance_at: Vec<Vec<InstanceId>>,
    group_at: HashMap<(TableId, Key), GroupId>,
    aggregate_at: HashMap<Arc<AggregateAtom>, AtomId>,
}

impl std::ops::Index<AtomId> for Ground {
    type Output = Atom;

    fn index(&self, atom: AtomId) -> &Atom {
        &self.atoms[atom.index()]
    }
}

impl std::ops::Index<InstanceId> for Ground {
    type Output = Instance;

    fn index(&self, instance: InstanceId) -> &Instance {
        &self.instances[instance.index()]
    }
}

impl Ground {
    pub fn new(schema: Arc<Schema>) -> Ground {
        Ground {
            atoms: Vec::new(),
            facts: Vec::new(),
            instances: Vec::new(),
            groups: Vec::new(),
            cost_tuples: Vec::new(),
            changes: Changes::default(),
            live_instances: 0,
            rows: vec![None; schema.table_count()],
            instance_at: vec![Vec::new(); schema.is_lasting_rule.len()],
            group_at: HashMap::new(),
            aggregate_at: HashMap::new(),
            schema,
        }
    }

    pub fn atom_count(&self) -> usize {
        self.atoms.len()
    }

    /// Dead ones included.
    pub fn instance_count(&self) -> usize {
        self.instances.len()
    }

    pub fn live_count(&self) -> usize {
        self.live_instances
    }

    pub fn atom_ids(&self) -> impl Iterator<Item = AtomId> + use<> {
        (0..self.atoms.len() as u32).map(AtomId)
    }

    /// The facts that can be chosen, and do not just follow from choices.
    pub fn choices(&self) -> impl Iterator<Item = AtomId> {
        self.facts.iter().copied().filter(|&fact| self[fact].has_support() && self.properties(fact).is_guessed)
    }

    pub fn live_instances(&self) -> impl Iterator<Item = InstanceId> {
        (0..self.instances.len() as u32).map(InstanceId).filter(|&id| self[id].is_live)
    }

    pub fn properties(&self, atom: AtomId) -> &Properties {
        &self.schema[self[atom].table]
    }

    /// The instances that can make `atom` true.
    pub fn supports(&self, atom: AtomId) -> impl Iterator<Item = &Instance> {
        debug_assert!(!self[atom].is_changed, "the changes have been taken");
        self[atom].supports.iter().map(|&id| &self[id])
    }

    /// The tuples that have a support, each with its first term.
    pub fn tuples(&self, group: GroupId) -> impl Iterator<Item = &(AtomId, Value)> {
        self.groups[group.0 as usize].tuples.iter().filter(|(atom, _)| self[*atom].has_support())
    }

    /// Those that have a support.
    pub fn cost_tuples(&self) -> impl Iterator<Item = &CostTuple> {
        self.cost_tuples.iter().filter(|tuple| self[tuple.atom].has_support())
    }

    /// The arguments of a fact or a defined atom.
    pub fn row(&self, atom: AtomId) -> &[Word] {
        match (&self[atom].meaning, &self.rows[self[atom].table.index()]) {
            (Meaning::Fact(row) | Meaning::Defined(row), Some(rows)) => rows.rows.row(*row),
            _ => unreachable!("an aggregate atom has no row"),
        }
    }

    pub fn find(&self, table: TableId, row: &[Word]) -> Option<AtomId> {
        let Rows { rows, atoms } = self.rows[table.index()].as_deref()?;
        Some(atoms[rows.find(row)? as usize])
    }

    pub fn set_held(&mut self, atom: AtomId, held: Option<bool>) {
        self.atoms[atom.index()].held = held;
    }

    /// Takes over the last answer from the ground program that this one replaces.
    pub fn inherit_answer(&mut self, old: &Ground, interner: &Interner) {
        for id in old.atom_ids() {
            let own = match old[id].held {
                // Even without a support it is needed, so that the next answer can take it back.
                Some(true) => Some(self.atom(old[id].table, old.row(id), interner)),
                Some(false) => self.find(old[id].table, old.row(id)),
                None => None,
            };
            if let Some(own) = own {
                self.set_held(own, old[id].held);
            }
        }
    }

    /// Notes a fact of an answer that an earlier run chose.
    pub fn recall(&mut self, table: TableId, row: &[Word], interner: &Interner) {
        let atom = self.atom(table, row, interner);
        self.set_held(atom, Some(true));
    }

    fn new_atom(&mut self, table: TableId, meaning: Meaning) -> AtomId {
        let id = AtomId(self.atoms.len() as u32);
        self.atoms.push(Atom { meaning, table, supports: SmallVec::new(), uses: 0, held: None, is_changed: true });
        self.changes.atoms.push(id);
        id
    }

    fn mark_changed(&mut self, id: AtomId) {
        let atom = &mut self.atoms[id.index()];
        if !atom.is_changed {
            atom.is_changed = true;
            self.changes.atoms.push(id);
        }
    }

    /// Finds or makes a fact or a defined atom.
    fn atom(&mut self, table: TableId, row: &[Word], interner: &Interner) -> AtomId {
        let new_rows = || Box::new(Rows { rows: RowSet::new(row.len()), atoms: Vec::new() });
        let Rows { rows, atoms } = &mut **self.rows[table.index()].get_or_insert_with(new_rows);
        let (row_id, is_new) = rows.insert(row);
        if !is_new {
            return atoms[row_id as usize];
        }
        debug_assert_eq!(row_id as usize, atoms.len(), "no row is ever removed");
        atoms.push(AtomId(self.atoms.len() as u32));
        if !self.schema[table].is_defined {
            let atom = self.new_atom(table, Meaning::Fact(row_id));
            self.facts.push(atom);
            if self.schema.costs == Some(table)
                && let Some((weight, priority)) = weight_and_priority(row, interner)
            {
                self.cost_tuples.push(CostTuple { atom, weight, priority });
            }
            return atom;
        }
        let atom = self.new_atom(table, Meaning::Defined(row_id));
        for at in 0..self.schema[table].key_lengths.len() {
            let (key, tuple) = row.split_at(self.schema[table].key_lengths[at]);
            let first_term = tuple.first().map_or(Value::Null, |&word| interner.value(word).into_owned());
            let group = self.group(table, Key::from_slice(key));
            self.groups[group.0 as usize].tuples.push((atom, first_term));
        }
        atom
    }

    fn group(&mut self, table: TableId, key: Key) -> GroupId {
        *self.group_at.entry((table, key)).or_insert_with(|| {
            self.groups.push(Group::default());
            GroupId(self.groups.len() as u32 - 1)
        })
    }

    fn instantiate(&mut self, atom: &ir::Atom, row: &[Word], interner: &mut Interner) -> AtomId {
        let arguments = arguments(atom, row, interner);
        self.atom(atom.table, &arguments, interner)
    }

    fn instantiate_aggregate(&mut self, atom: &ir::AggregateAtom, row: &[Word], interner: &mut Interner) -> AtomId {
        let group = self.group(atom.group.table, arguments(&atom.group, row, interner));
        let mut guards = SmallVec::new();
        for &(comparison, bound) in &atom.guards {
            guards.push((comparison, interner.value(row[bound.index()]).into_owned()));
        }
        let aggregate = AggregateAtom { aggregator: atom.aggregator, group, guards, needs_a_tuple: atom.needs_a_tuple };
        if let Some(&known) = self.aggregate_at.get(&aggregate) {
            return known;
        }
        let aggregate = Arc::new(aggregate);
        let id = self.new_atom(atom.group.table, Meaning::Aggregate(aggregate.clone()));
        self.groups[group.0 as usize].aggregate_atoms.push(id);
        self.aggregate_at.insert(aggregate, id);
        id
    }

    /// Adds the instance of `rule` that `row` stands for.
    pub fn add(&mut self, origin: Origin, rule: &GroundRule, row: &[Word], interner: &mut Interner) {
        let (kind, head) = match &rule.head {
            GroundHead::Formula(atom) => (Kind::Formula, std::slice::from_ref(atom)),
            head @ GroundHead::OneOf(_) => (Kind::OneOf, derived_atoms(head)),
            head @ GroundHead::Choice(_) => (Kind::Choice, derived_atoms(head)),
            head @ GroundHead::Supports(_) => (Kind::Supports, derived_atoms(head)),
            head @ GroundHead::Defines(_) => (Kind::Defines, derived_atoms(head)),
        };
        let mut instance = Instance { origin, kind, head: SmallVec::new(), body: SmallVec::new(), is_live: true };
        for atom in head {
            instance.head.push(self.instantiate(atom, row, interner));
        }
        for (atoms, sign) in [(&rule.present, true), (&rule.absent, false)] {
            for atom in atoms {
                instance.body.push(Literal { atom: self.instantiate(atom, row, interner), sign });
            }
        }
        for aggregate in &rule.aggregates {
            instance.body.push(Literal { atom: self.instantiate_aggregate(aggregate, row, interner), sign: true });
        }
        instance.head.sort_unstable();
        instance.head.dedup();
        instance.body.sort_unstable();
        instance.body.dedup();

        let id = InstanceId(self.instances.len() as u32);
        if kind != Kind::Formula {
            for &atom in &instance.head {
                self.atoms[atom.index()].supports.push(id);
                self.mark_changed(atom);
            }
        }
        let by_row = &mut self.instance_at[origin.rule];
        if by_row.len() <= origin.row as usize {
            by_row.resize(origin.row as usize + 1, id);
        }
        by_row[origin.row as usize] = id;
        self.instances.push(instance);
        self.count_uses(id, 1);
        self.live_instances += 1;
        self.changes.instances.push(id);
    }

    pub fn remove(&mut self, origin: Origin) {
        let id = self.instance_at[origin.rule][origin.row as usize];
        let instance = &mut self.instances[id.index()];
        debug_assert!(instance.is_live);
        instance.is_live = false;
        if instance.kind != Kind::Formula {
            for atom in instance.head.clone() {
                self.mark_changed(atom);
            }
        }
        self.count_uses(id, -1);
        self.live_instances -= 1;
        self.changes.instances.push(id);
    }

    fn count_uses(&mut self, id: InstanceId, change: i32) {
        let mut used: SmallVec<[AtomId; 8]> = self[id].body.iter().map(|literal| literal.atom).collect();
        if self[id].kind == Kind::Formula {
            used.push(self[id].head[0]);
        }
        for used in used {
            let atom = &mut self.atoms[used.index()];
            let was_dead = atom.is_dead();
            atom.uses = atom.uses.strict_add_signed(change);
            if atom.is_dead() != was_dead && !self.properties(used).is_lasting {
                self.mark_changed(used);
            }
        }
    }

    /// What has changed since the last call.
    pub fn take_changes(&mut self) -> Changes {
        // An aggregate atom changes with any of its tuples.
        for at in 0..self.changes.atoms.len() {
            let atom = self.changes.atoms[at];
            if matches!(self[atom].meaning, Meaning::Defined(_)) {
                self.mark_groups_changed(atom);
            }
        }
        let changes = std::mem::take(&mut self.changes);
        for id in &changes.atoms {
            let atom = &mut self.atoms[id.index()];
            atom.is_changed = false;
            atom.supports.retain(|support| self.instances[support.index()].is_live);
        }
        for group in &changes.groups {
            self.groups[group.0 as usize].is_changed = false;
        }
        changes
    }

    fn mark_groups_changed(&mut self, tuple: AtomId) {
        // Dead supports are still listed here. So this atom has only been named by a body, and is no tuple yet.
        if !self[tuple].has_support() {
            return;
        }
        let table = self[tuple].table;
        for at in 0..self.schema[table].key_lengths.len() {
            let key = Key::from_slice(&self.row(tuple)[..self.schema[table].key_lengths[at]]);
            let id = self.group_at[&(table, key)];
            let group = &mut self.groups[id.0 as usize];
            if !group.is_changed {
                group.is_changed = true;
                self.changes.groups.push(id);
                for atom in group.aggregate_atoms.clone() {
                    self.mark_changed(atom);
                }
            }
        }
    }

    /// The changes that lead from an empty program to this one.
    pub fn everything(&self) -> Changes {
        Changes { atoms: self.atom_ids().collect(), instances: self.live_instances().collect(), groups: Vec::new() }
    }

    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        for rows in self.rows.iter().flatten() {
            visit(rows.rows.words());
        }
        for (_, key) in self.group_at.keys() {
            visit(key);
        }
    }
}

/// The arguments that `atom` has in the instance `row`.
fn arguments(atom: &ir::Atom, row: &[Word], interner: &mut Interner) -> Key {
    let word = |argument: &Expr| match argument {
        Expr::Var(column) => row[column.index()],
        Expr::Value(value) => interner.word(value),
        _ => unreachable!("the arguments of an atom are variables and values"),
    };
    atom.arguments.iter().map(word).collect()
}
