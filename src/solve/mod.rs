//! Finds the answers of the part of a program that is not stratified.
//!
//! The engine keeps the ground instances up to date as windows slide. `ground` mirrors them, `encode` turns them into
//! clauses, and `minimal` checks a model against the reduct where the clauses alone do not decide. Nothing here knows
//! of time.

mod aggregate;
mod arithmetic;
mod encode;
mod ground;
mod minimal;

use encode::{Encoding, Subject};
use ground::{AtomId, Changes, Ground, Kind, Lasting, Meaning};
use hashbrown::{HashMap, HashSet};

use crate::budget::{Budget, LimitExceeded, Meter};
use crate::ir::{Definition, GroundRule, Program, TableId};
use crate::sat::Lit;
use crate::store::{Interner, RowId, Table, Word};

/// When more than this and half of all are dead, the ground program and the clauses are made anew.
const LEAST_WASTE: usize = 2000;
/// A tick may spend this many conflicts on keeping each earlier choice that it can, and as many again on keeping most.
const PATIENCE: u64 = 4;
/// Likewise for the number of choices that are given up one by one.
const SINGLE_DROPS: usize = 32;
/// A conflict among at most this many instances is cut down until each of them is needed.
const SMALL_CONFLICT: usize = 24;

pub struct Solver {
    ground: Ground,
    /// Made when it is first needed.
    encoding: Option<Encoding>,
    /// It also has the rules that only decide what is shown.
    explores: bool,
    is_tight: bool,
    /// For each table of possible facts: that of the chosen ones, and whether they are choices or follow from choices.
    targets: HashMap<TableId, (TableId, bool)>,
    /// The selectors that left the last tick without an answer.
    conflict: Option<Vec<Lit>>,
    /// For the ground program.
    meter: Meter,
}

/// A SAT solver cannot be copied, so the copy starts a new one.
impl Clone for Solver {
    fn clone(&self) -> Solver {
        Solver {
            ground: self.ground.clone(),
            encoding: None,
            targets: self.targets.clone(),
            conflict: None,
            meter: self.meter.clone(),
            ..*self
        }
    }
}

impl Solver {
    /// `is_fixed` tells the tables that never change after the first tick.
    pub fn new(program: &Program, explores: bool, budget: &Budget, is_fixed: impl Fn(TableId) -> bool) -> Solver {
        let chosen = program.relations.iter().filter_map(|relation| match program[relation.content?].definition {
            Definition::Chosen(possible) if relation.possible == Some(possible) => {
                Some((possible, (relation.content?, relation.guessed)))
            }
            _ => None,
        });
        let rules: Vec<GroundRule> =
            program.ground.iter().filter(|rule| explores || !rule.only_shows).cloned().collect();
        let is_tight = minimal::is_tight(&rules, program.tables.len());
        Solver {
            ground: Ground::new(&program.ground, Lasting::new(program, is_fixed)),
            encoding: None,
            explores,
            is_tight,
            targets: chosen.collect(),
            conflict: None,
            meter: budget.meter(),
        }
    }

    pub fn set_budget(&mut self, budget: &Budget) {
        self.meter = budget.meter();
        self.encoding = None;
    }

    fn rules<'a>(&self, program: &'a Program) -> impl Iterator<Item = (usize, &'a GroundRule)> + use<'a> {
        let explores = self.explores;
        program.ground.iter().enumerate().filter(move |(_, rule)| explores || !rule.only_shows)
    }

    /// Takes in how this tick has changed the tables of instances.
    pub fn take_changes(&mut self, program: &Program, tables: &[Table], interner: &mut Interner) {
        let is_wasteful = |made: usize, needed: usize| made > LEAST_WASTE + 2 * needed;
        let has_stale_clauses =
            |encoding: &Encoding| is_wasteful(encoding.size() / 2, encoding.first_size.max(self.ground.live_instances));
        if is_wasteful(self.ground.instances.len(), self.ground.live_instances)
            || self.encoding.as_ref().is_some_and(has_stale_clauses)
        {
            return self.take_all(program, tables, interner);
        }
        for (position, rule) in self.rules(program) {
            let table = &tables[rule.instances.index()];
            table.delta.removed.iter().for_each(|&id| self.ground.remove(position, id));
            table.delta.added.iter().for_each(|&id| self.ground.add(position, rule, id, table.row(id), interner));
        }
    }

    /// Starts afresh from the tables of instances, and remembers only the last answer.
    pub fn take_all(&mut self, program: &Program, tables: &[Table], interner: &mut Interner) {
        let fresh = Ground::new(&program.ground, self.ground.lasting.clone());
        let old = std::mem::replace(&mut self.ground, fresh);
        (self.encoding, self.conflict) = (None, None);
        for (position, rule) in self.rules(program) {
            let table = &tables[rule.instances.index()];
            table.ids().for_each(|id| self.ground.add(position, rule, id, table.row(id), interner));
        }
        for atom in &old.atoms {
            if let (Meaning::Fact(table, id), Some(held)) = (&atom.meaning, atom.held) {
                let row = old.row(*table, *id);
                let own = if held { Some(self.ground.atom(*table, row)) } else { self.ground.find(*table, row) };
                own.into_iter().for_each(|own| self.ground.atoms[own as usize].held = Some(held));
            }
        }
    }

    /// Brings the clauses up to date.
    fn encode(&mut self, isolates: bool, interner: &Interner) -> Result<(), LimitExceeded> {
        self.meter.set(256 * self.ground.atoms.len() + 192 * self.ground.instances.len());
        let changes = self.ground.take_changes();
        if let Some(encoding) = &mut self.encoding {
            return encoding.update(&self.ground, changes, interner);
        }
        let all = Changes {
            atoms: (0..self.ground.atoms.len() as AtomId).collect(),
            instances: self.ground.live().map(|(id, _)| id).collect(),
        };
        let encoding = self.encoding.insert(Encoding::new(isolates, self.meter.budget()));
        encoding.update(&self.ground, all, interner)?;
        encoding.first_size = encoding.size();
        Ok(())
    }

    /// Chooses an answer, as near to the last one as it cheaply can; returns whether there is one. `change` gets each
    /// fact that comes or goes, with its table of chosen facts.
    pub fn choose(
        &mut self,
        interner: &Interner,
        mut change: impl FnMut(TableId, &[Word], bool),
    ) -> Result<bool, LimitExceeded> {
        self.encode(false, interner)?;
        let Some(encoding) = &mut self.encoding else { return Ok(false) };
        if self.conflict.as_ref().is_some_and(|conflict| conflict.iter().all(|&selector| encoding.is_assumed(selector)))
        {
            return Ok(false);
        }
        let mut assumptions = encoding.assumptions();
        let required = assumptions.len();
        for wanted in [true, false] {
            let is_choice =
                |atom: &ground::Atom| matches!(atom.meaning, Meaning::Fact(table, _) if self.targets[&table].1);
            let kept = (0..)
                .zip(&self.ground.atoms)
                .filter(|(_, atom)| atom.held == Some(wanted) && atom.live_supports > 0 && is_choice(atom));
            assumptions.extend(kept.map(|(atom, _)| encoding.lit((atom, wanted))));
        }
        let (conflicts_before, mut drops) = (encoding.sat.conflicts(), 0);
        while !search(&self.ground, encoding, self.is_tight, &assumptions)? {
            let core: HashSet<Lit> = encoding.sat.core().into_iter().collect();
            let Some(last) = assumptions[required..].iter().rposition(|kept| core.contains(kept)) else {
                self.conflict = Some(core.into_iter().collect());
                return Ok(false);
            };
            drops += 1;
            match (encoding.sat.conflicts() - conflicts_before) / PATIENCE {
                0 if drops <= SINGLE_DROPS => drop(assumptions.remove(required + last)),
                0 | 1 => assumptions.retain(|&lit| encoding.is_assumed(lit) || !core.contains(&lit)),
                _ => assumptions.truncate(required),
            }
        }
        self.conflict = None;
        for (id, &lit) in encoding.lits.iter().enumerate() {
            let (Meaning::Fact(table, row), holds) = (self.ground.atoms[id].meaning.clone(), encoding.sat.value(lit))
            else {
                continue;
            };
            if self.ground.atoms[id].held.replace(holds).unwrap_or(false) != holds {
                change(self.targets[&table].0, self.ground.row(table, row), holds);
            }
        }
        Ok(true)
    }

    pub fn find(&self, table: TableId, row: &[Word]) -> Option<AtomId> {
        self.ground.find(table, row)
    }

    /// Demands, for good, that some atom does not have the given value, and returns whether such an answer exists.
    pub fn differ_from(&mut self, values: &[(AtomId, bool)], interner: &Interner) -> Result<bool, LimitExceeded> {
        self.encode(false, interner)?;
        let Some(encoding) = &mut self.encoding else { return Ok(false) };
        let clause: Vec<Lit> = values.iter().map(|&value| !encoding.lit(value)).collect();
        encoding.sat.add(clause);
        encoding.assumptions().into_iter().for_each(|selector| encoding.sat.add([selector]));
        search(&self.ground, encoding, self.is_tight, &[])
    }

    /// Whether the atom is in the answer that `differ_from` has just found.
    pub fn holds(&self, atom: AtomId) -> bool {
        self.encoding.as_ref().is_some_and(|encoding| encoding.sat.value(encoding.lits[atom as usize]))
    }

    /// For a new solver without an answer: instances that cannot all be satisfied, by their rule and row. These are
    /// constraints if any take part.
    pub fn conflict(&mut self, interner: &Interner) -> Result<Vec<(usize, RowId)>, LimitExceeded> {
        self.encode(true, interner)?;
        let Some(encoding) = &mut self.encoding else { return Ok(Vec::new()) };
        let instance_of = |encoding: &Encoding, selector: &Lit| match encoding.bundles.get(selector)?[..] {
            [Subject::Instance(id)] => Some(&self.ground.instances[id as usize]),
            _ => None,
        };
        let (mut suspects, fixed): (Vec<Lit>, Vec<Lit>) =
            encoding.assumptions().into_iter().partition(|selector| instance_of(encoding, selector).is_some());
        fixed.into_iter().for_each(|selector| encoding.sat.add([selector]));
        if search(&self.ground, encoding, self.is_tight, &suspects)? {
            return Ok(Vec::new());
        }
        suspects = encoding.sat.core();
        suspects.sort_unstable();
        let tried = if suspects.len() <= SMALL_CONFLICT { suspects.len() } else { 0 };
        for at in (0..tried).rev() {
            let spared = suspects.remove(at);
            if search(&self.ground, encoding, self.is_tight, &suspects)? {
                suspects.insert(at, spared);
            }
        }
        let mut instances: Vec<_> = suspects.iter().filter_map(|selector| instance_of(encoding, selector)).collect();
        let is_constraint = |instance: &&ground::Instance| instance.head.is_empty() || instance.kind == Kind::Formula;
        if instances.iter().any(is_constraint) {
            instances.retain(is_constraint);
        }
        Ok(instances.into_iter().map(|instance| instance.origin).collect())
    }

    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        self.ground.visit_words(visit);
    }
}

/// Whether there is an answer in which `assumptions` hold.
fn search(
    ground: &Ground,
    encoding: &mut Encoding,
    is_tight: bool,
    assumptions: &[Lit],
) -> Result<bool, LimitExceeded> {
    while encoding.sat.solve(assumptions)? {
        if is_tight || minimal::confirm(ground, encoding)? {
            return Ok(true);
        }
    }
    Ok(false)
}
