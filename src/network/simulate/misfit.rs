//! Holds what a node sends to the types of the message's columns.

use hashbrown::HashMap;

use crate::diagnostic::{Place, Sources};
use crate::network::{Fact, quote};
use crate::program::{Column, Effect, Formula, Head, Kind, Program, Relation, RelationId, Rule, Type};
use crate::reasoner::Reasoner;
use crate::value::Value;

pub struct Misfit {
    pub message: Fact,
    value: Value,
    column: Column,
    rule: Place,
}

impl Misfit {
    pub fn describe(&self, sources: &Sources) -> String {
        let Misfit { message, value, column, rule } = self;
        let (name, type_, location) = (&column.name, column.type_.name(), sources.location(*rule));
        format!(
            "`{value}` does not fit the column `{name}: {type_}` of the message `{}`\n  in the rule at {location}: {}.",
            message.name,
            quote(sources, *rule)
        )
    }
}

struct TypedMessage {
    columns: Vec<Column>,
    /// The rules that send it. Each but the last has a relation that shows what it sends.
    rules: Vec<(Place, Option<RelationId>)>,
}

/// The messages of one node that have a column with a type.
pub struct TypedSends(HashMap<RelationId, TypedMessage>);

impl TypedSends {
    /// Adds to the program the relations that tell which rule has sent a message.
    pub fn new(program: &mut Program) -> TypedSends {
        let mut senders = HashMap::<RelationId, Vec<Rule>>::new();
        for rule in program.rules.iter().filter(|rule| matches!(rule.effect, Effect::Send(_))) {
            let Some(head) = rule.head_atom() else { continue };
            if program[head.relation].columns.iter().any(|column| column.type_ != Type::Any) {
                senders.entry(head.relation).or_default().push(rule.clone());
            }
        }
        let mut messages = HashMap::new();
        for message in program.relation_ids() {
            let Some((last, others)) = senders.get(&message).and_then(|rules| rules.split_last()) else { continue };
            let mut rules: Vec<_> = others.iter().map(|rule| (rule.place(), Some(observe(program, rule)))).collect();
            rules.push((last.place(), None));
            messages.insert(message, TypedMessage { columns: program[message].columns.clone(), rules });
        }
        TypedSends(messages)
    }

    /// `reasoner` has just sent the message.
    pub fn misfit(&self, relation: RelationId, message: &Fact, reasoner: &Reasoner) -> Option<Misfit> {
        let TypedMessage { columns, rules } = self.0.get(&relation)?;
        let mut cells = message.values.iter().zip(columns);
        let (value, column) = cells.find(|(value, column)| column.type_.fit((*value).clone()).is_none())?;
        let shows_it =
            |sent: RelationId| reasoner.facts(sent).any(|row| reasoner.interner().values(row) == *message.values);
        let (rule, _) = rules.iter().find(|(_, sent)| sent.is_none_or(shows_it))?;
        Some(Misfit { message: message.clone(), value: value.clone(), column: column.clone(), rule: *rule })
    }
}

/// Adds a relation that holds the heads of a `send` rule.
fn observe(program: &mut Program, rule: &Rule) -> RelationId {
    let id = RelationId(program.relations.len() as u32);
    let head = rule.head_atom().expect("a `send` rule has one head");
    let relation =
        Relation::new(program[head.relation].name.clone(), head.arguments.len(), Kind::Question, rule.place());
    program.relations.push(Relation { stratum: id.index(), ..relation });
    let head = Head::Formula(Formula::atom(id, head.arguments.clone(), rule.span));
    program.rules.push(Rule { effect: Effect::Ask, head, ..rule.clone() });
    id
}
