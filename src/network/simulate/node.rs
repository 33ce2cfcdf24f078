//! One node: a reasoner, taken through its ticks one at a time.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::budget::Budget;
use crate::network::{Fact, Row};
use crate::program::{Kind, Program, RelationId};
use crate::reasoner::{self, Compiled, Options, Reasoner};
use crate::store::Word;
use crate::value::{Tick, Value};

/// What all copies of a node share.
struct Fixed {
    /// Without its input facts.
    program: Program,
    /// The inputs, streams and messages.
    declared: HashMap<Arc<str>, RelationId>,
    /// By tick.
    stream: Vec<(Tick, Fact)>,
}

#[derive(Clone)]
pub struct Node {
    fixed: Arc<Fixed>,
    reasoner: Reasoner,
    /// The tick of its next step.
    tick: Tick,
    /// How many facts of its streams it has seen.
    streamed: usize,
    largest_input: u64,
}

/// How large a value is as a number of ticks.
pub fn magnitude(value: &Value) -> u64 {
    value.as_number().map_or(0, |number| number.abs() as u64)
}

/// How a step differs from the node's step before.
pub enum Change {
    /// It starts, or stops, sending a message to an addressee.
    Sending(bool, Fact, Value),
    Output(Fact),
    /// Memory, or what is recorded.
    State,
}

impl Node {
    pub fn new(program: &Program, stream: &[(Tick, Fact)], budget: &Budget) -> Node {
        let (mut program, mut stream) = (program.clone(), stream.to_vec());
        program.facts.retain(|fact| program.relations[fact.relation.index()].kind != Kind::Input);
        stream.sort_by_key(|(tick, _)| *tick);
        let of_kinds = |kinds: [Kind; 3]| {
            let program = &program;
            program.relation_ids().filter(move |&id| kinds.contains(&program[id].kind))
        };
        let observe = of_kinds([Kind::Memory, Kind::Output, Kind::Recorded]).collect();
        let declared =
            of_kinds([Kind::Input, Kind::Stream, Kind::Message]).map(|id| (program[id].name.clone(), id)).collect();
        let mut background = program.clone();
        background.facts.retain(|fact| fact.tick.is_none());
        let compiled = Compiled::new(&background, &Options { observe, fingerprints: true, ..Options::default() });
        let mut reasoner = Reasoner::new(&compiled, budget);
        reasoner.name_tick(0);
        Node { fixed: Arc::new(Fixed { program, declared, stream }), reasoner, tick: 0, streamed: 0, largest_input: 0 }
    }

    pub fn program(&self) -> &Program {
        &self.fixed.program
    }

    pub fn has_answer(&self) -> bool {
        self.tick == 0 || self.reasoner.has_answer()
    }

    pub fn awaits_stream(&self) -> bool {
        self.streamed < self.fixed.stream.len()
    }

    /// The largest [`magnitude`] in its input, tables and streams.
    pub fn largest_number(&self) -> u64 {
        let written = self.program().facts.iter().flat_map(|fact| &fact.values);
        let streamed = self.fixed.stream.iter().flat_map(|(_, fact)| &*fact.values);
        written.chain(streamed).map(magnitude).fold(self.largest_input, u64::max)
    }

    fn decode(&self, relation: RelationId, row: &[Word]) -> Fact {
        let values: Row = row.iter().map(|&word| self.reasoner.interner().value(word).into_owned()).collect();
        Fact { name: self.program()[relation].name.clone(), values }
    }

    /// A row of an outbox, as the message and its addressee.
    fn decode_letter(&self, relation: RelationId, row: &[Word]) -> (Fact, Value) {
        let (message, addressee) = row.split_at(row.len() - 1);
        (self.decode(relation, message), self.reasoner.interner().value(addressee[0]).into_owned())
    }

    /// Only before the first step.
    pub fn add_input(&mut self, fact: &Fact) {
        self.largest_input = fact.values.iter().map(magnitude).fold(self.largest_input, u64::max);
        self.push(fact, None);
    }

    /// Evaluates the next tick, at which `messages` hold.
    pub fn step<'m>(
        &mut self,
        messages: impl IntoIterator<Item = &'m Fact>,
        mut visit: impl FnMut(Change),
    ) -> Result<(), reasoner::Error> {
        let (fixed, tick) = (self.fixed.clone(), self.tick);
        let due = fixed.stream[self.streamed..].iter().take_while(|(at, _)| *at <= tick);
        self.streamed += due.clone().count();
        for (_, fact) in due {
            self.push(fact, Some(tick));
        }
        for message in messages {
            self.push(message, Some(tick));
        }
        self.tick += 1;
        self.reasoner.raise_watermark(self.tick);
        if self.reasoner.step(tick)?.is_some() {
            self.reasoner.changes(|relation, is_added, row| match fixed.program[relation].kind {
                Kind::Message => {
                    let (message, addressee) = self.decode_letter(relation, row);
                    visit(Change::Sending(is_added, message, addressee));
                }
                Kind::Output if is_added => visit(Change::Output(self.decode(relation, row))),
                Kind::Memory | Kind::Recorded => visit(Change::State),
                _ => {}
            });
        }
        Ok(())
    }

    fn push(&mut self, fact: &Fact, tick: Option<Tick>) {
        if let Some(&relation) = self.fixed.declared.get(&fact.name) {
            self.reasoner.push_fact(relation, tick, &fact.values);
        }
    }

    fn rows(&self, is_wanted: impl Fn(RelationId) -> bool) -> impl Iterator<Item = (RelationId, &[Word])> {
        let relations = self.program().relation_ids().filter(move |&id| self.tick > 0 && is_wanted(id));
        relations.flat_map(|id| self.reasoner.facts(id).map(move |row| (id, row)))
    }

    /// What the relations of one kind held during the last step. For outputs, that includes what the step added.
    pub fn facts(&self, kind: Kind) -> Vec<Fact> {
        self.rows(|id| self.program()[id].kind == kind).map(|(id, row)| self.decode(id, row)).collect()
    }

    /// What the last step sent, each message with its addressee.
    pub fn sent(&self) -> impl Iterator<Item = (Fact, Value)> {
        self.rows(|id| self.program()[id].kind == Kind::Message).map(|(id, row)| self.decode_letter(id, row))
    }

    /// The memory that the next step will start with. The reasoner shows it only then, so a copy takes a heartbeat.
    /// `None` if that step has no answer.
    pub fn memory(&self) -> Option<Vec<Fact>> {
        if self.program().relations.iter().all(|relation| relation.kind != Kind::Memory) {
            return Some(Vec::new());
        }
        let mut ahead = self.clone();
        ahead.step([], drop).ok()?;
        ahead.has_answer().then(|| ahead.facts(Kind::Memory))
    }

    /// The facts of the relations that `#show` names, or else the outputs.
    pub fn shown(&self) -> Vec<Fact> {
        let program = self.program();
        let is_shown = |id: RelationId| program.shown.iter().any(|shown| shown.relation == id);
        let is_current = |id: RelationId| is_shown(id) && !matches!(program[id].kind, Kind::Memory | Kind::Message);
        let mut facts: Vec<Fact> = self.rows(is_current).map(|(id, row)| self.decode(id, row)).collect();
        if program.shown.iter().any(|shown| program[shown.relation].kind == Kind::Memory) {
            let memory = self.memory().unwrap_or_default().into_iter();
            facts.extend(memory.filter(|fact| program.find(&fact.name, fact.values.len()).is_some_and(is_shown)));
        }
        facts
    }

    /// Copies of a node with equal fingerprints behave alike from now on. `None` if that cannot be told.
    pub fn fingerprint(&self) -> Option<Vec<u8>> {
        // The choices that the solver keeps from the last tick are not part of the reasoner's fingerprint.
        if self.program().relations.iter().any(|relation| relation.guessed) {
            return None;
        }
        if self.tick == 0 {
            return Some(Vec::new());
        }
        let wait = self.fixed.stream.last().map_or(0, |(last, _)| (last + 1 - self.tick).max(0));
        Some([self.reasoner.fingerprint().ok()?, wait.to_le_bytes().to_vec()].concat())
    }
}
