//! The tables that each kind of relation needs, whatever its rules are.

use super::goal::{Goal, same_tick};
use super::layers::{self, Layer};
use super::{Lowering, Mode};
use crate::ir::{Atom, Definition, Expr, Literal, Moment, Relation, TableId, Var};
use crate::program::{Kind, Reach, RelationId};

fn row(table: TableId, arity: usize) -> Atom {
    Atom::new(table, (0..arity as u32).map(Var))
}

impl Lowering<'_> {
    fn rule_table(&mut self, arity: usize) -> TableId {
        self.new_table(Definition::Rules(Vec::new()), arity)
    }

    pub fn declare_relations(&mut self, layers: &[Layer], explore: bool) {
        self.violated = self.rule_table(0);
        if self.can_fail {
            self.name = "failed".into();
            let failure = self.rule_table(0);
            self.add_rule(failure, Vec::new(), vec![Literal::Atom(row(self.violated, 0))]);
            if layers.contains(&Layer::Solver) {
                let unsolved = self.new_table(Definition::Unsolved(self.violated), 0);
                self.add_rule(failure, Vec::new(), vec![Literal::Atom(row(unsolved, 0))]);
            }
            self.out.failure = Some(failure);
        }
        let mut has_facts = vec![false; layers.len()];
        self.source.facts.iter().for_each(|fact| has_facts[fact.relation.index()] = true);
        for id in self.source.relation_ids() {
            self.begin_own_rules(id, Mode::Actual);
            self.declare(id, layers[id.index()], explore);
            if has_facts[id.index()] && matches!(self.source[id].kind, Kind::Background | Kind::Derived) {
                self.add_given_facts(id, layers[id.index()]);
            }
        }
    }

    fn declare(&mut self, id: RelationId, layer: Layer, explore: bool) {
        let relation = &self.source[id];
        let arity = relation.arity() + usize::from(relation.placed);
        let mut tables = Relation {
            placed: relation.placed,
            guessed: relation.guessed,
            is_background: relation.kind.is_background(),
            ..Relation::default()
        };
        let mut effects = [self.violated; 2];
        match relation.kind {
            Kind::Stream | Kind::Message => {
                tables.entry = Some(self.new_table(Definition::Arrivals, arity + 2));
                if relation.kind == Kind::Message {
                    effects[0] = self.rule_table(arity + 1);
                    tables.visible = Some(effects[0]);
                }
            }
            Kind::Input | Kind::Undefined => {
                tables.entry = Some(self.new_table(Definition::Given, arity));
                tables.content = tables.entry;
            }
            Kind::Memory | Kind::Output => {
                let initial = self.new_table(Definition::Given, arity);
                effects = [self.rule_table(arity), self.rule_table(arity)];
                tables.entry = Some(initial);
                tables.content =
                    Some(self.new_table(Definition::Memory { initial, insert: effects[0], delete: effects[1] }, arity));
            }
            Kind::Question => {
                effects[0] = self.rule_table(arity);
                tables.visible = Some(effects[0]);
            }
            Kind::Background | Kind::Derived | Kind::Recorded => {
                if layer == Layer::Solver || (layer == Layer::Above && explore) {
                    let possible = self.rule_table(arity);
                    self.notes[possible.index()].is_open = true;
                    tables.possible = Some(possible);
                }
                let chosen = tables.possible.filter(|_| layer == Layer::Solver).map(Definition::Chosen);
                tables.content = Some(self.new_table(chosen.unwrap_or(Definition::Rules(Vec::new())), arity));
                for table in tables.content.into_iter().chain(tables.possible) {
                    self.notes[table.index()].stratum = Some(relation.stratum);
                }
            }
        }
        self.effects.push(effects);
        self.out.relations.push(tables);
    }

    fn add_given_facts(&mut self, id: RelationId, layer: Layer) {
        let arity = self.source[id].arity();
        let given = self.new_table(Definition::Given, arity);
        let tables = &mut self.out.relations[id.index()];
        tables.entry = Some(given);
        let targets = tables.possible.into_iter().chain(tables.content.filter(|_| layer != Layer::Solver));
        self.rule.only_shows = layer == Layer::Above;
        for target in targets {
            let (mut head, mut goals) = (row(target, arity), vec![row(given, arity).into()]);
            if self.source[id].placed {
                head.arguments.push(Expr::Var(self.name(Expr::Moment(Moment::now()), &mut goals)));
            }
            self.derive(head, goals);
        }
    }

    /// No answer holds `p` and `-p` at one tick.
    pub fn forbid_opposites(&mut self, layers: &[Layer]) {
        for pair in layers::opposites(self.source) {
            let is_open = pair.iter().any(|id| layers[id.index()] == Layer::Solver);
            self.begin_own_rules(pair[0], if is_open { Mode::Possible } else { Mode::Actual });
            let (arity, tick) = (self.source[pair[0]].arity(), self.fresh());
            let mut goals = Vec::new();
            for id in pair {
                let mut atom = row(self.content(id), arity);
                if self.source[id].placed {
                    atom.arguments.push(Expr::Var(tick));
                } else if !self.source[id].kind.is_background() {
                    goals.extend(same_tick(&tick.into(), &Moment::now()));
                }
                goals.push(atom.into());
            }
            self.constraint(goals, &pair.map(|id| (id, row(self.violated, arity).arguments)));
        }
    }

    /// The goal that this tick has an answer, if that is in doubt.
    pub fn has_answer(&self) -> Option<Goal> {
        self.out.failure.map(|failure| Literal::Absent(row(failure, 0)).into())
    }

    /// The facts of a recorded relation that this tick leaves behind.
    pub fn stored(&mut self, id: RelationId) -> TableId {
        let content = self.out.relations[id.index()].content.expect("a recorded relation has a table");
        let facts = row(content, self.source[id].arity());
        let absent = self.out.failure.map(|failure| Literal::Absent(row(failure, 0)));
        let rule = self.emit(facts.arguments.clone(), [Literal::Atom(facts)].into_iter().chain(absent).collect());
        self.table(Definition::Rules(vec![rule]), self.source[id].arity())
    }

    pub fn make_visible(&mut self, observed: &[RelationId]) {
        for &id in self.source.shown.iter().map(|shown| &shown.relation).chain(observed) {
            if self.out.relations[id.index()].visible.is_some() {
                continue;
            }
            self.begin_own_rules(id, Mode::Actual);
            let relation = &self.source[id];
            let (arity, now) = (relation.arity(), Moment::now());
            let head = row(self.rule_table(arity), arity);
            let mut goals = Vec::new();
            match relation.kind {
                Kind::Stream => {
                    self.stream_fact(id, head.arguments.clone(), &now, Reach::NOW, &[], &mut goals);
                }
                _ if relation.placed => {
                    self.fact_at(row(self.content(id), arity), &now, Reach::NOW, &[], &mut goals);
                }
                _ => goals.push(row(self.content(id), arity).into()),
            }
            if relation.kind == Kind::Output {
                self.derive(head.clone(), vec![row(self.effects[id.index()][0], arity).into()]);
            } else {
                goals.extend(self.has_answer());
            }
            self.out.relations[id.index()].visible = Some(head.table);
            self.derive(head, goals);
        }
    }
}
