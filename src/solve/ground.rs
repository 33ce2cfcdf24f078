//! The ground program: atoms and rule instances, kept in step with the engine's tables of instances.
//!
//! Nothing is freed here. An instance that has gone is marked dead, and when too much is dead the whole is made anew.

use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::{self, Expr, GroundHead, GroundRule, TableId};
use crate::store::{Interner, RowId, RowSet, Word};
use crate::value::{Aggregator, Comparison};

pub type AtomId = u32;
pub type InstanceId = u32;

#[derive(Clone)]
pub enum Meaning {
    /// A derived fact, by its table of possible facts and its row in `Ground::rows`.
    Fact(TableId, RowId),
    /// A part of a formula. It holds exactly if the body of one of its supports does.
    Defined(TableId, RowId),
    Test(Arc<Test>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Test {
    pub aggregator: Aggregator,
    /// A position in `Ground::groups`.
    pub group: usize,
    pub guards: Vec<(Comparison, Word)>,
    pub needs_a_tuple: bool,
}

#[derive(Clone)]
pub struct Atom {
    pub meaning: Meaning,
    /// The instances with it in their head, and those with it in their body. Some may be dead.
    pub supports: Vec<InstanceId>,
    pub uses: Vec<InstanceId>,
    pub live_supports: u32,
    /// Whether it held in the last answer that was chosen, if it was known then.
    pub held: Option<bool>,
    is_changed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    OneOf,
    Choice,
    Supports,
    Formula,
    Defines,
}

#[derive(Clone)]
pub struct Instance {
    /// The ground rule, and the row of its table.
    pub origin: (usize, RowId),
    pub kind: Kind,
    pub head: SmallVec<[AtomId; 2]>,
    /// Each with whether it must hold.
    pub body: SmallVec<[(AtomId, bool); 3]>,
    pub is_live: bool,
}

/// The tuples of an aggregate for one value of its keys.
#[derive(Clone, Default)]
pub struct Group {
    /// Each with its first term.
    pub tuples: Vec<(AtomId, Word)>,
    tests: Vec<AtomId>,
    is_lasting: bool,
}

/// What has to be encoded, or encoded again.
#[derive(Clone, Default)]
pub struct Changes {
    pub atoms: Vec<AtomId>,
    /// Both new and dead ones.
    pub instances: Vec<InstanceId>,
}

/// What stays as the first tick makes it.
#[derive(Clone, Default)]
pub struct Lasting {
    /// By ground rule: its instances.
    pub rules: Vec<bool>,
    /// By table: the supports of its atoms.
    tables: Vec<bool>,
}

impl Lasting {
    pub fn new(program: &ir::Program, is_fixed: impl Fn(TableId) -> bool) -> Lasting {
        let rules: Vec<bool> = program.ground.iter().map(|rule| is_fixed(rule.instances)).collect();
        let mut tables = vec![true; program.tables.len()];
        for (rule, _) in program.ground.iter().zip(&rules).filter(|(_, is_lasting)| !**is_lasting) {
            rule.head.clone().atoms_mut().iter().for_each(|atom| tables[atom.table.index()] = false);
        }
        Lasting { rules, tables }
    }
}

#[derive(Clone, Default)]
pub struct Ground {
    pub lasting: Lasting,
    pub atoms: Vec<Atom>,
    pub instances: Vec<Instance>,
    pub groups: Vec<Group>,
    pub changes: Changes,
    pub live_instances: usize,
    rows: HashMap<TableId, (RowSet, Vec<AtomId>)>,
    /// By ground rule, then by the row of its table.
    instance_at: Vec<Vec<InstanceId>>,
    group_at: HashMap<(TableId, Vec<Word>), usize>,
    test_at: HashMap<Arc<Test>, AtomId>,
    /// For each table of defined atoms, how many keys the aggregates over it have.
    defined: HashMap<TableId, Vec<usize>>,
}

impl Ground {
    pub fn new(rules: &[GroundRule], lasting: Lasting) -> Ground {
        let mut ground = Ground { lasting, instance_at: vec![Vec::new(); rules.len()], ..Ground::default() };
        for rule in rules {
            if let GroundHead::Defines(atom) = &rule.head {
                ground.defined.entry(atom.table).or_default();
            }
            for ir::Atom { table, arguments } in rule.aggregates.iter().map(|aggregate| &aggregate.group) {
                let lengths = ground.defined.entry(*table).or_default();
                lengths.extend((!lengths.contains(&arguments.len())).then_some(arguments.len()));
            }
        }
        ground
    }

    pub fn row(&self, table: TableId, id: RowId) -> &[Word] {
        self.rows[&table].0.row(id)
    }

    pub fn find(&self, table: TableId, row: &[Word]) -> Option<AtomId> {
        let (rows, atoms) = self.rows.get(&table)?;
        rows.find(row).map(|id| atoms[id as usize])
    }

    pub fn is_lasting_atom(&self, atom: AtomId) -> bool {
        match &self.atoms[atom as usize].meaning {
            Meaning::Fact(table, _) | Meaning::Defined(table, _) => self.lasting.tables[table.index()],
            Meaning::Test(test) => self.groups[test.group].is_lasting,
        }
    }

    /// The one literal that defines `atom`, if that will never change.
    pub fn synonym(&self, atom: AtomId) -> Option<(AtomId, bool)> {
        let [support] = self.atoms[atom as usize].supports[..] else { return None };
        let Instance { kind: Kind::Defines, body, .. } = &self.instances[support as usize] else { return None };
        body.first().copied().filter(|_| body.len() == 1 && self.is_lasting_atom(atom))
    }

    /// The live instances with `atom` in their head.
    pub fn supports(&self, atom: AtomId) -> impl Iterator<Item = (InstanceId, &Instance)> {
        self.atoms[atom as usize]
            .supports
            .iter()
            .map(|&id| (id, &self.instances[id as usize]))
            .filter(|(_, instance)| instance.is_live)
    }

    pub fn live(&self) -> impl Iterator<Item = (InstanceId, &Instance)> {
        (0..).zip(&self.instances).filter(|(_, instance)| instance.is_live)
    }

    fn new_atom(&mut self, meaning: Meaning) -> AtomId {
        self.atoms.push(Atom {
            meaning,
            supports: Vec::new(),
            uses: Vec::new(),
            live_supports: 0,
            held: None,
            is_changed: false,
        });
        self.change(self.atoms.len() as AtomId - 1);
        self.atoms.len() as AtomId - 1
    }

    fn change(&mut self, atom: AtomId) {
        if !std::mem::replace(&mut self.atoms[atom as usize].is_changed, true) {
            self.changes.atoms.push(atom);
        }
    }

    pub fn atom(&mut self, table: TableId, row: &[Word]) -> AtomId {
        let (rows, atoms) = self.rows.entry(table).or_insert_with(|| (RowSet::new(row.len()), Vec::new()));
        let (id, is_new) = rows.insert(row);
        if !is_new {
            return atoms[id as usize];
        }
        atoms.push(self.atoms.len() as AtomId);
        let Some(lengths) = self.defined.get(&table).cloned() else { return self.new_atom(Meaning::Fact(table, id)) };
        let atom = self.new_atom(Meaning::Defined(table, id));
        for length in lengths {
            let group = self.group(table, &row[..length]);
            self.groups[group].tuples.push((atom, row[length]));
        }
        atom
    }

    fn group(&mut self, table: TableId, key: &[Word]) -> usize {
        *self.group_at.entry((table, key.to_vec())).or_insert_with(|| {
            self.groups.push(Group { is_lasting: self.lasting.tables[table.index()], ..Group::default() });
            self.groups.len() - 1
        })
    }

    fn test(&mut self, test: Test) -> AtomId {
        self.test_at.get(&test).copied().unwrap_or_else(|| {
            let test = Arc::new(test);
            let atom = self.new_atom(Meaning::Test(test.clone()));
            self.groups[test.group].tests.push(atom);
            self.test_at.insert(test, atom);
            atom
        })
    }

    pub fn add(&mut self, position: usize, rule: &GroundRule, row_id: RowId, row: &[Word], interner: &mut Interner) {
        let mut words = |atom: &ir::Atom| -> SmallVec<[Word; 6]> {
            let word = |argument: &Expr| match argument {
                Expr::Value(value) => interner.word(value),
                _ => argument.as_var().map_or(Word::NULL, |column| row[column.index()]),
            };
            atom.arguments.iter().map(word).collect()
        };
        let (kind, head) = match &rule.head {
            GroundHead::OneOf(atoms) => (Kind::OneOf, &atoms[..]),
            GroundHead::Choice(atom) => (Kind::Choice, std::slice::from_ref(atom)),
            GroundHead::Supports(atom) => (Kind::Supports, std::slice::from_ref(atom)),
            GroundHead::Formula(atom) => (Kind::Formula, std::slice::from_ref(atom)),
            GroundHead::Defines(atom) => (Kind::Defines, std::slice::from_ref(atom)),
        };
        let mut instance =
            Instance { origin: (position, row_id), kind, head: SmallVec::new(), body: SmallVec::new(), is_live: true };
        instance.head.extend(head.iter().map(|atom| self.atom(atom.table, &words(atom))));
        for (atoms, must_hold) in [(&rule.present, true), (&rule.absent, false)] {
            instance.body.extend(atoms.iter().map(|atom| (self.atom(atom.table, &words(atom)), must_hold)));
        }
        for aggregate in &rule.aggregates {
            let group = self.group(aggregate.group.table, &words(&aggregate.group));
            let guards = aggregate.guards.iter().map(|&(comparison, bound)| (comparison, row[bound.index()])).collect();
            instance.body.push((
                self.test(Test {
                    aggregator: aggregate.aggregator,
                    group,
                    guards,
                    needs_a_tuple: aggregate.needs_a_tuple,
                }),
                true,
            ));
        }
        instance.head.sort_unstable();
        instance.head.dedup();
        instance.body.sort_unstable();
        instance.body.dedup();

        let id = self.instances.len() as InstanceId;
        instance.body.iter().for_each(|&(atom, _)| self.atoms[atom as usize].uses.push(id));
        if kind != Kind::Formula {
            instance.head.iter().for_each(|&atom| self.atoms[atom as usize].supports.push(id));
        }
        let by_row = &mut self.instance_at[position];
        by_row.resize(by_row.len().max(row_id as usize + 1), 0);
        by_row[row_id as usize] = id;
        self.instances.push(instance);
        self.live_instances += 1;
        self.note(id, 1);
    }

    pub fn remove(&mut self, position: usize, row_id: RowId) {
        let id = self.instance_at[position][row_id as usize];
        self.instances[id as usize].is_live = false;
        self.live_instances -= 1;
        self.note(id, -1);
    }

    fn note(&mut self, id: InstanceId, change: i32) {
        self.changes.instances.push(id);
        let Instance { kind, head, .. } = self.instances[id as usize].clone();
        for atom in head.into_iter().filter(|_| kind != Kind::Formula) {
            self.change(atom);
            let own = &mut self.atoms[atom as usize];
            own.live_supports = own.live_supports.wrapping_add_signed(change);
            // An aggregate is encoded over the tuples that have a support.
            if let (Meaning::Defined(table, row), true) =
                (own.meaning.clone(), own.live_supports == u32::from(change > 0))
            {
                for length in self.defined[&table].clone() {
                    let group = self.group_at[&(table, self.row(table, row)[..length].to_vec())];
                    self.groups[group].tests.clone().into_iter().for_each(|test| self.change(test));
                }
            }
        }
    }

    pub fn take_changes(&mut self) -> Changes {
        for &id in &self.changes.atoms {
            let atom = &mut self.atoms[id as usize];
            atom.is_changed = false;
            atom.supports.retain(|&support| self.instances[support as usize].is_live);
        }
        std::mem::take(&mut self.changes)
    }

    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        self.rows.values().for_each(|(rows, _)| visit(rows.words()));
        self.group_at.keys().for_each(|(_, key)| visit(key));
        self.test_at.keys().flat_map(|test| &test.guards).for_each(|&(_, bound)| visit(&[bound]));
    }
}
