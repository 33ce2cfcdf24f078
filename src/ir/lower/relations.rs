//! The tables and implicit rules that each kind of relation needs, whatever its rules in the text are.

use super::goal::same_tick;
use super::layers::{self, Layer};
use super::variables::whole_row;
use super::{Lowering, Mode};
use crate::ir::{Definition, Expr, Literal, Moment, Relation, TableId};
use crate::program::{Kind, Reach, RelationId};

/// The tables for the rules that act on a relation when a tick is over.
#[derive(Clone, Copy, Default)]
pub struct Effects {
    /// What is inserted, sent or asked.
    pub insert: Option<TableId>,
    pub delete: Option<TableId>,
}

impl Lowering<'_> {
    pub fn declare_relations(&mut self) {
        self.declare_failure();
        let mut has_facts = vec![false; self.source.relations.len()];
        for fact in &self.source.facts {
            has_facts[fact.relation.index()] = true;
        }
        for id in self.source.relation_ids() {
            self.begin_implicit_rules(id, Mode::Actual);
            self.declare(id);
            if has_facts[id.index()] && matches!(self.source[id].kind, Kind::Background | Kind::Derived) {
                self.add_given_facts(id);
            }
        }
    }

    /// A tick fails if a constraint is violated, or the solver finds no answer.
    fn declare_failure(&mut self) {
        self.violated = self.new_rule_table(0);
        if !self.can_fail {
            return;
        }
        self.name = "failed".into();
        let failure = self.new_rule_table(0);
        self.add_rule(failure, Vec::new(), vec![Literal::Atom(whole_row(self.violated, 0))]);
        if self.layers.contains(&Layer::Solver) {
            let unsolved = self.new_table(Definition::Unsolved(self.violated), 0);
            self.add_rule(failure, Vec::new(), vec![Literal::Atom(whole_row(unsolved, 0))]);
        }
        self.out.failure = Some(failure);
    }

    fn declare(&mut self, id: RelationId) {
        debug_assert_eq!(id.index(), self.out.relations.len(), "relations are declared in order");
        let relation = &self.source[id];
        let arity = if relation.placed { relation.arity() + 1 } else { relation.arity() };
        let mut tables = Relation {
            placed: relation.placed,
            guessed: relation.guessed,
            is_background: relation.kind.is_background(),
            ..Relation::default()
        };
        let mut effects = Effects::default();
        match relation.kind {
            Kind::Stream => tables.entry = Some(self.new_table(Definition::Arrivals, arity + 2)),
            Kind::Message => {
                tables.entry = Some(self.new_table(Definition::Arrivals, arity + 2));
                // A message that is sent has its addressee as one more column.
                effects.insert = Some(self.new_rule_table(arity + 1));
                tables.visible = effects.insert;
            }
            Kind::Input | Kind::Undefined => {
                tables.entry = Some(self.new_table(Definition::Given, arity));
                tables.content = tables.entry;
            }
            Kind::Table => {
                let initial = self.new_table(Definition::Given, arity);
                // A change has its sign as one more value.
                let changes = self.new_table(Definition::Arrivals, arity + 3);
                (tables.first_contents, tables.entry) = (Some(initial), Some(changes));
                tables.content =
                    Some(self.new_table(Definition::Edited { initial, changes, counts_senders: false }, arity));
            }
            Kind::Memory | Kind::Output => {
                let initial = self.new_table(Definition::Given, arity);
                let (insert, delete) = (self.new_rule_table(arity), self.new_rule_table(arity));
                effects = Effects { insert: Some(insert), delete: Some(delete) };
                tables.entry = Some(initial);
                tables.content = Some(self.new_table(Definition::Memory { initial, insert, delete }, arity));
            }
            Kind::Question => {
                effects.insert = Some(self.new_rule_table(arity));
                tables.visible = effects.insert;
            }
            Kind::Background | Kind::Derived | Kind::Recorded => {
                let content = match self.layer(id) {
                    _ if let Some(extreme) = relation.keeps => self.declare_competition(id, extreme),
                    Layer::Solver => {
                        let possible = self.new_open_table(arity);
                        tables.possible = Some(possible);
                        self.new_table(Definition::Chosen(possible), arity)
                    }
                    Layer::Above if self.explore => {
                        tables.possible = Some(self.new_open_table(arity));
                        self.new_rule_table(arity)
                    }
                    Layer::Above | Layer::Below => self.new_rule_table(arity),
                };
                tables.content = Some(content);
                for table in [tables.content, tables.possible].into_iter().flatten() {
                    self.properties[table.index()].stratum = Some(relation.stratum);
                }
            }
        }
        self.effects.push(effects);
        self.out.relations.push(tables);
    }

    /// A relation that rules define gets its facts from a table of their own, by one more rule.
    fn add_given_facts(&mut self, id: RelationId) {
        let given = self.new_table(Definition::Given, self.source[id].arity());
        self.out.relations[id.index()].entry = Some(given);
        let modes: &[Mode] = match self.layer(id) {
            Layer::Solver => &[Mode::Possible],
            Layer::Above if self.explore => &[Mode::OnlyShown, Mode::Actual],
            Layer::Above | Layer::Below => &[Mode::Actual],
        };
        for &mode in modes {
            self.mode = mode;
            let arity = self.source[id].arity();
            let mut head = whole_row(self.concluded(id), arity);
            let mut goals = vec![whole_row(given, arity).into()];
            if self.source[id].placed {
                head.arguments.push(Expr::Var(self.variable_equal_to(Expr::Moment(Moment::now()), &mut goals)));
            }
            self.derive(head, goals);
        }
    }

    /// No answer holds `p` and `-p` at one tick.
    pub fn forbid_complementary_pairs(&mut self) {
        for pair @ [negative, _] in layers::complementary_pairs(self.source) {
            let is_open = pair.iter().any(|&id| self.layer(id) == Layer::Solver);
            self.begin_implicit_rules(negative, if is_open { Mode::Possible } else { Mode::Actual });
            let tick = self.fresh();
            let mut goals = Vec::new();
            let mut evidence = Vec::new();
            for id in pair {
                let mut atom = whole_row(self.content(id), self.source[id].arity());
                evidence.push((id, atom.arguments.clone()));
                if self.source[id].placed {
                    atom.arguments.push(Expr::Var(tick));
                } else if !self.source[id].kind.is_background() {
                    goals.extend(same_tick(&tick.into(), &Moment::now()));
                }
                goals.push(atom.into());
            }
            self.add_constraint(goals, &evidence);
        }
    }

    /// The literal that says that this tick has an answer, if that is in doubt.
    pub fn has_answer(&self) -> Option<Literal> {
        self.out.failure.map(|failure| Literal::Absent(whole_row(failure, 0)))
    }

    /// The facts of a recorded relation that this tick leaves behind.
    pub fn stored(&mut self, id: RelationId) -> TableId {
        let content = self.out.relations[id.index()].content.expect("a recorded relation has a table");
        let arity = self.source[id].arity();
        let facts = whole_row(content, arity);
        let mut body = vec![Literal::Atom(facts.clone())];
        if let Some(has_answer) = self.has_answer() {
            body.push(has_answer);
        }
        let rule = self.emit(facts.arguments, body);
        self.table(Definition::Rules(vec![rule]), arity)
    }

    /// Gives each shown or observed relation a table of what it shows at the evaluation tick.
    pub fn make_visible(&mut self, observed: &[RelationId]) {
        for &id in self.source.shown.iter().map(|shown| &shown.relation).chain(observed) {
            if self.out.relations[id.index()].visible.is_none() {
                self.out.relations[id.index()].visible = Some(self.visible_table(id));
            }
        }
    }

    fn visible_table(&mut self, id: RelationId) -> TableId {
        self.begin_implicit_rules(id, Mode::Actual);
        let relation = &self.source[id];
        let arity = relation.arity();
        let visible = self.new_rule_table(arity);
        let head = whole_row(visible, arity);
        let mut goals = Vec::new();
        if relation.kind == Kind::Stream {
            self.stream_fact(id, head.arguments.clone(), &Moment::now(), Reach::NOW, &[], &mut goals);
        } else if relation.placed {
            self.fact_at(whole_row(self.content(id), arity), &Moment::now(), Reach::NOW, &[], &mut goals);
        } else {
            goals.push(whole_row(self.content(id), arity).into());
        }
        if relation.kind == Kind::Output {
            // An output shows a fact from the tick that inserts it, and goes on doing so at ticks without an answer.
            let inserted = self.effects[id.index()].insert.expect("an output has a table of insertions");
            self.derive(head.clone(), vec![whole_row(inserted, arity).into()]);
        } else if let Some(has_answer) = self.has_answer() {
            goals.push(has_answer.into());
        }
        self.derive(head, goals);
        visible
    }
}
