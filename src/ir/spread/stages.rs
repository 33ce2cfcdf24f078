//! Puts each table in the earliest stage in which it can have its sources as it needs them.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::keys::{Choice, Keys};
use super::{Export, Note, Notes, Reason, Route, Share, Spread, Stage, Work};
use crate::ir::{Atom, Definition, Expr, Literal, Program, Relation, RelationId, Rule, Table, TableId, Var};
use crate::value::Aggregator;

/// A table of a stage.
#[derive(Clone, Copy)]
struct Placed {
    stage: usize,
    table: TableId,
    share: Share,
}

impl Placed {
    fn suits(&self, need: Share) -> bool {
        self.share == need || need == Share::Any || (self.share, need) == (Share::All, Share::First)
    }
}

struct Cutter<'a> {
    whole: &'a Program,
    keys: &'a Keys<'a>,
    stages: Vec<Stage>,
    /// These three are by table of the whole program.
    placed: Vec<Option<Placed>>,
    entries: Vec<(Vec<Route>, bool)>,
    /// It follows from aggregates without keys alone, and so has few rows.
    is_summary: Vec<bool>,
    /// The tables that stand for one of the whole program, by how and in which stage it was needed.
    fetched: HashMap<(TableId, Share, usize), TableId>,
    /// The tables that have the facts of a relation, and the arrivals that a `rows` window counts.
    contents: HashSet<TableId>,
    counted: HashSet<TableId>,
    work: Work,
    notes: Notes,
}

pub fn cut(whole: &Program, keys: &Keys<'_>) -> (Spread, Notes) {
    let mut cutter = Cutter {
        whole,
        keys,
        stages: Vec::new(),
        placed: vec![None; whole.tables.len()],
        entries: vec![(Vec::new(), whole.saved.is_some()); whole.tables.len()],
        is_summary: vec![false; whole.tables.len()],
        fetched: HashMap::new(),
        contents: whole.relations.iter().filter_map(|relation| relation.content).collect(),
        counted: whole
            .relations
            .iter()
            .filter(|relation| relation.is_counted)
            .filter_map(|relation| relation.entry)
            .collect(),
        work: Work::default(),
        notes: Vec::new(),
    };
    for (members, is_cyclic) in &keys.components {
        let members: Vec<TableId> = members.iter().copied().filter(|&table| !keys.is_own_clock(table)).collect();
        for &table in &members {
            let follows =
                !whole.is_entry(table) && whole.sources(table).iter().all(|source| cutter.is_summary[source.index()]);
            cutter.is_summary[table.index()] = follows || keys.choices[table.index()] == Choice::InParts;
        }
        match members.first().map(|first| &keys.choices[first.index()]) {
            None | Some(Choice::WithReader | Choice::View(_) | Choice::Front(_)) => {}
            Some(Choice::InParts) => cutter.place_in_parts(members[0]),
            Some(_) => cutter.place(&members, *is_cyclic),
        }
    }
    let front = cutter.front();
    let Cutter { stages, entries, work, notes, .. } = cutter;
    (Spread { stages, front: Arc::new(front), entries, work }, notes)
}

impl Cutter<'_> {
    fn choice(&self, table: TableId) -> &Choice {
        &self.keys.choices[table.index()]
    }

    fn stage(&mut self, stage: usize) -> &mut Stage {
        while self.stages.len() <= stage {
            let program =
                Program { clock: self.whole.clock.clone(), look_ahead: self.whole.look_ahead, ..Program::default() };
            self.stages.push(Stage { program, ..Stage::default() });
        }
        &mut self.stages[stage]
    }

    /// The table that has the rows of `source`, unless one can be made in any stage that has them as they are needed.
    fn locate(&mut self, source: TableId, need: Share) -> Option<Placed> {
        match *self.choice(source) {
            Choice::WithReader => None,
            Choice::View(key) => {
                let rule = &self.whole[source].definition.rules()[0];
                let can_be_made = match need {
                    Share::Key(column) => self.keys.key_of_view(rule, column).is_some(),
                    _ => need != Share::Any,
                };
                if !can_be_made && self.placed[source.index()].is_none() {
                    let (table, share) =
                        (self.view(source, self.keys.needs(source), 0), self.share_of_rules(source, &[key]));
                    self.fetched.insert((source, share, 0), table);
                    self.placed[source.index()] = Some(Placed { stage: 0, table, share });
                }
                self.placed[source.index()].filter(|_| !can_be_made)
            }
            _ => Some(self.placed[source.index()].expect("sources are placed first")),
        }
    }

    /// A table of `stage` that has the rows of `source` as they are needed.
    fn fetch(&mut self, source: TableId, need: Share, stage: usize) -> TableId {
        if let Some(&known) = self.fetched.get(&(source, need, stage)) {
            return known;
        }
        let (whole, keys) = (self.whole, self.keys);
        let table = match (self.locate(source, need), &whole[source].definition) {
            (Some(placed), _) if placed.stage == stage => placed.table,
            (Some(placed), _) => {
                let (table, relation) =
                    add_receiver(&mut self.stage(stage).program, &whole[source], keys.is_constant[source.index()]);
                let share = if placed.suits(need) { Share::Any } else { need };
                self.work.obstacles += usize::from(!keys.is_constant[source.index()]);
                self.export(source, placed, Route { stage, relation, share }, false);
                table
            }
            (None, Definition::Expiring(rule, _)) => {
                let needs = match need {
                    Share::Key(column) => keys.needs_of_rule(rule, keys.key_of_view(rule, column)),
                    _ => vec![need; whole.sources(source).len()],
                };
                self.view(source, needs, stage)
            }
            (None, _) => {
                let is_counted = self.counted.contains(&source);
                let program = &mut self.stage(stage).program;
                let table = add_table(program, whole[source].clone());
                let relation =
                    add_relation(program, Relation { entry: Some(table), is_counted, ..Relation::default() });
                self.work.obstacles += usize::from(need == Share::All && !keys.is_constant[source.index()]);
                self.entries[source.index()].0.push(Route { stage, relation, share: need });
                table
            }
        };
        self.fetched.insert((source, need, stage), table);
        table
    }

    fn export(&mut self, source: TableId, from: Placed, route: Route, is_tagged: bool) {
        let (is_constant, stage) = (self.keys.is_constant[source.index()], &mut self.stages[from.stage]);
        let relation = add_relation(&mut stage.program, Relation { visible: Some(from.table), ..Relation::default() });
        let is_from_first = from.share == Share::All && route.share != Share::Any;
        self.work.moved += usize::from(is_constant && !self.is_summary[source.index()]);
        stage.exports.resize(relation.index(), None);
        stage.exports.push(Some(Export { route, is_constant, is_from_first, is_tagged }));
    }

    fn view(&mut self, source: TableId, needs: Vec<Share>, stage: usize) -> TableId {
        let mut table = self.whole[source].clone();
        self.note_keys(source, &needs);
        for (read, need) in table.definition.tables_mut().into_iter().zip(needs) {
            *read = self.fetch(*read, need, stage);
        }
        add_table(&mut self.stage(stage).program, table)
    }

    /// Where the rows of a table are if its rules have these keys.
    fn share_of_rules(&self, table: TableId, keys: &[Option<Var>]) -> Share {
        let rules = self.whole[table].definition.rules();
        let is_key = |&column: &usize| {
            rules.iter().zip(keys).all(|(rule, key)| Some(&rule.head[column]) == key.map(Expr::Var).as_ref())
        };
        match self.keys.key_in_cycle(table).or_else(|| (0..self.whole[table].arity).find(is_key)) {
            _ if keys.iter().all(Option::is_none) => Share::All,
            Some(column) => Share::Key(column),
            None => Share::Any,
        }
    }

    /// Places a table, or those of a cycle together.
    fn place(&mut self, members: &[TableId], is_cyclic: bool) {
        let (whole, is_member) = (self.whole, |table: &TableId| members.binary_search(table).is_ok());
        let (mut stage, mut plans) = (0, Vec::new());
        for &member in members {
            let (needs, share) = self.needs_and_share(member, is_cyclic);
            for (source, &need) in
                whole.sources(member).into_iter().zip(&needs).filter(|(source, _)| !is_member(source))
            {
                let earliest =
                    self.locate(source, need).map_or(0, |placed| placed.stage + usize::from(!placed.suits(need)));
                stage = stage.max(earliest);
            }
            plans.push((member, needs, share));
        }
        for (member, _, share) in &plans {
            let table = add_table(&mut self.stage(stage).program, whole[*member].clone());
            self.placed[member.index()] = Some(Placed { stage, table, share: *share });
        }
        for (member, needs, _) in plans {
            let mut definition = whole[member].definition.clone();
            let mut clocks = Vec::new();
            for (at, (read, &need)) in definition.tables_mut().into_iter().zip(&needs).enumerate() {
                if self.keys.is_own_clock(*read) {
                    clocks.push(at);
                } else {
                    *read = self.fetch(*read, need, stage);
                }
            }
            let mut added = self.add_clocks(&mut definition, &clocks, stage);
            let table = self.placed[member.index()].expect("it has just been placed").table;
            self.stages[stage].program.tables[table.index()].definition = definition;
            // The engine orders a recursion by which of its tables are relations.
            if self.contents.contains(&member) {
                add_relation(&mut self.stages[stage].program, Relation { content: Some(table), ..Relation::default() });
            }
            if let Choice::Alone(reason) = *self.choice(member) {
                added.push(table);
                self.stages[stage].lone.append(&mut added);
                self.note_alone(member, reason);
            } else {
                self.note_keys(member, &needs);
                self.count_work(member, is_cyclic);
            }
        }
    }

    fn needs_and_share(&mut self, table: TableId, is_cyclic: bool) -> (Vec<Share>, Share) {
        let (whole, mut needs) = (self.whole, self.keys.needs(table));
        let share = match &self.keys.choices[table.index()] {
            Choice::Column(column) => Share::Key(*column),
            Choice::InPlace => self.locate(whole.sources(table)[0], Share::Any).expect("an entry has no filter").share,
            Choice::Rules(keys) => {
                // Where a rule has just one atom that is not copied, that need not be divided by any key.
                let (mut share, mut rest) = (self.share_of_rules(table, keys), &mut needs[..]);
                let may_repeat = !is_cyclic && matches!(whole[table].definition, Definition::Rules(_));
                for rule in whole[table].definition.rules().iter().filter(|_| may_repeat) {
                    let atoms: Vec<_> = rule.body.iter().filter_map(Literal::atom).collect();
                    let own = rest.split_off_mut(..atoms.len()).expect("each atom has a need");
                    if let [at] = (0..own.len()).filter(|&at| own[at] != Share::All).collect::<Vec<_>>()[..]
                        && let Some(placed) = self.locate(atoms[at].table, own[at])
                        && (placed.share == Share::Any || (placed.share == Share::First && atoms.len() == 1))
                    {
                        (own[at], share) = (Share::Any, if keys.len() == 1 { placed.share } else { Share::Any });
                    }
                }
                share
            }
            _ => Share::First,
        };
        (needs, share)
    }

    /// Gives each rule that reads a clock its own, guarded by the rule's other atoms. `clocks` are their places among
    /// the tables that the definition reads.
    fn add_clocks(&mut self, definition: &mut Definition, clocks: &[usize], stage: usize) -> Vec<TableId> {
        let Definition::Rules(rules) = definition else { return Vec::new() };
        let (mut added, mut places) = (Vec::new(), 0..);
        for rule in rules {
            let (mut guards, mut own) = (Vec::new(), Vec::new());
            for (literal, at) in rule.body.iter_mut().filter(|literal| literal.atom().is_some()).zip(&mut places) {
                match literal {
                    _ if clocks.contains(&at) => own.extend(literal.atom_mut()),
                    Literal::Atom(atom) if !guards.contains(&atom.table) => guards.push(atom.table),
                    _ => {}
                }
            }
            for atom in own {
                let mut clock = self.whole[atom.table].clone();
                if let Definition::GuardedClock { guards: old, .. } = &mut clock.definition {
                    old.clone_from(&guards);
                }
                atom.table = add_table(&mut self.stages[stage].program, clock);
                added.push(atom.table);
            }
        }
        added
    }

    /// Each worker counts its own tuples, or finds their extreme, and the first combines the results.
    fn place_in_parts(&mut self, id: TableId) {
        let (whole, mut table) = (self.whole, self.whole[id].clone());
        let Definition::Aggregate { source, aggregator, .. } = &mut table.definition else {
            unreachable!("it is an aggregate")
        };
        let tuples = self.locate(*source, Share::Any);
        let is_divided = |tuples: &Placed| {
            matches!(tuples.share, Share::Key(_)) || (tuples.share == Share::Any && *aggregator != Aggregator::Count)
        };
        let stage = tuples.map_or(0, |tuples| tuples.stage + usize::from(!tuples.suits(Share::First)));
        if let Some(tuples) = tuples.filter(is_divided) {
            let definition = Definition::Aggregate {
                source: tuples.table,
                keys: 0,
                aggregator: *aggregator,
                possible: false,
                having: Vec::new(),
            };
            let part = add_table(&mut self.stages[tuples.stage].program, Table { definition, ..whole[id].clone() });
            let (tagged, is_constant) = (Table { arity: 2, ..whole[id].clone() }, self.keys.is_constant[id.index()]);
            let (parts, relation) = add_receiver(&mut self.stage(stage).program, &tagged, is_constant);
            self.export(id, Placed { table: part, ..tuples }, Route { stage, relation, share: Share::First }, true);
            self.note_keys(id, &[tuples.share]);
            *source = parts;
            if *aggregator == Aggregator::Count {
                *aggregator = Aggregator::Sum;
            }
        } else {
            *source = self.fetch(*source, Share::First, stage);
            self.note_alone(id, Reason::NoKey);
        }
        let table = add_table(&mut self.stage(stage).program, table);
        self.stages[stage].lone.push(table);
        self.placed[id.index()] = Some(Placed { stage, table, share: Share::First });
    }

    /// The whole program, in which the tables that the workers have are either received or empty.
    fn front(&mut self) -> Program {
        let (whole, mut front) = (self.whole, self.whole.clone());
        let mut wanted: Vec<TableId> = whole.relations.iter().filter_map(|relation| relation.visible).collect();
        wanted.extend(whole.failure.into_iter().chain(whole.violations.iter().map(|(table, _)| *table)));
        for waker in &whole.wakers {
            wanted.extend(waker.tables.iter().copied().chain(waker.rest.map(|rest| rest.restless)));
        }
        wanted.extend(whole.table_ids().filter(|&table| matches!(self.choice(table), Choice::Front(_))));

        let (mut is_wanted, mut received) = (vec![false; whole.tables.len()], Vec::new());
        while let Some(table) = wanted.pop() {
            if std::mem::replace(&mut is_wanted[table.index()], true) {
                continue;
            }
            if let Choice::Front(reason) = *self.choice(table) {
                self.note_alone(table, reason);
            }
            if matches!(self.choice(table), Choice::Front(_) | Choice::WithReader) {
                self.entries[table.index()].1 = true;
                wanted.extend(whole.sources(table));
            } else {
                received.extend(self.locate(table, Share::Any).map(|placed| (table, placed)));
            }
        }
        // A view that nothing reads is still evaluated, since it may fail.
        let viewed: HashSet<TableId> = self.fetched.keys().map(|(table, ..)| *table).collect();
        for table in whole.table_ids().filter(|&table| !whole.is_entry(table)) {
            if matches!(self.choice(table), Choice::View(_)) && !viewed.contains(&table) {
                self.locate(table, Share::Any);
            }
            if !is_wanted[table.index()] {
                front.tables[table.index()].definition = Definition::Given;
            }
        }
        let stage = self.stages.len();
        for (table, placed) in received {
            let is_constant = self.keys.is_constant[table.index()];
            let (receiver, relation) = add_receiver(&mut front, &whole[table], is_constant);
            front.tables[table.index()].definition =
                std::mem::replace(&mut front.tables[receiver.index()].definition, Definition::Given);
            if is_constant {
                front.relations[relation.index()].entry = Some(table);
            }
            self.export(table, placed, Route { stage, relation, share: Share::First }, false);
        }
        front
    }

    fn note_alone(&mut self, table: TableId, reason: Reason) {
        let places =
            self.whole[table].definition.rules().iter().map(|rule| rule.place).chain([self.whole[table].place]);
        self.notes.extend(places.map(|place| (place, table, Note::Alone(reason))));
        self.work.obstacles += 1;
    }

    fn note_keys(&mut self, table: TableId, needs: &[Share]) {
        let (whole, mut places) = (self.whole, Vec::new());
        for rule in whole[table].definition.rules() {
            places.extend(rule.body.iter().filter_map(Literal::atom).map(|_| rule.place));
        }
        for (at, (source, need)) in whole.sources(table).into_iter().zip(needs).enumerate() {
            if let Share::Key(column) = *need {
                self.notes.push((
                    places.get(at).copied().unwrap_or(whole[table].place),
                    table,
                    Note::By(source, column),
                ));
            }
        }
    }

    fn count_work(&mut self, table: TableId, is_cyclic: bool) {
        let changes = |atom: &&Atom| !self.keys.is_constant[atom.table.index()];
        let is_join = |rule: &Rule| rule.body.iter().filter_map(Literal::as_atom).filter(changes).count() > 1;
        match &self.whole[table].definition {
            _ if self.keys.is_constant[table.index()] => self.work.fixpoints += usize::from(is_cyclic),
            // Such a cycle goes tick by tick, on each worker.
            _ if is_cyclic => self.work.obstacles += 1,
            Definition::Rules(rules) => self.work.heavy += usize::from(rules.iter().any(is_join)),
            Definition::Aggregate { .. }
            | Definition::Ranking(_)
            | Definition::Top { .. }
            | Definition::RowsWindow { .. } => {
                self.work.heavy += 1;
            }
            _ => {}
        }
    }
}

fn add_table(program: &mut Program, table: Table) -> TableId {
    program.tables.push(table);
    TableId(program.tables.len() as u32 - 1)
}

fn add_relation(program: &mut Program, relation: Relation) -> RelationId {
    program.relations.push(relation);
    RelationId(program.relations.len() as u32 - 1)
}

/// A table for the rows that other stages send of one like this, and the relation that takes them.
fn add_receiver(program: &mut Program, like: &Table, is_constant: bool) -> (TableId, RelationId) {
    let mut add =
        |arity, definition| add_table(program, Table { arity, definition, name: like.name.clone(), place: like.place });
    let mut entry = add(like.arity, Definition::Given);
    let mut table = entry;
    if !is_constant {
        let changes = add(like.arity + 3, Definition::Arrivals);
        table = add(like.arity, Definition::Edited { initial: entry, changes, counts_senders: true });
        entry = changes;
    }
    (table, add_relation(program, Relation { entry: Some(entry), ..Relation::default() }))
}
