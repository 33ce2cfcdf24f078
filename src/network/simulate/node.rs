//! One node: a reasoner, taken through its ticks one at a time.

use std::sync::Arc;

use hashbrown::HashMap;

use super::misfit::{Misfit, TypedSends};
use crate::budget::Budget;
use crate::diagnostic::Sources;
use crate::network::{Fact, Row};
use crate::program::{Formula, Kind, Program, Relation, RelationId, Shape};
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
    typed_sends: TypedSends,
    timing: Timing,
}

/// What a node's steps depend on, besides its memory, its outputs and the messages at hand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Timing {
    None,
    /// The number of the tick, but nothing that happened at another.
    Now,
    Windows,
    /// The choices that the solver keeps from the last tick.
    Choices,
}

impl Timing {
    fn of(program: &Program) -> Timing {
        let is_operator = |part: &Formula| {
            matches!(part.shape, Shape::Some(_) | Shape::Always(_) | Shape::At(..) | Shape::Window(..))
        };
        let mut formulas = program.rules.iter().flat_map(|rule| [rule.premises(), rule.conclusions()]).flatten();
        if program.relations.iter().any(|relation| relation.guessed) {
            Timing::Choices
        } else if formulas.any(|formula| formula.any(&is_operator))
            || program.relations.iter().any(|relation| relation.kind == Kind::Recorded)
        {
            Timing::Windows
        } else if program.rules.iter().any(|rule| rule.is_temporal()) {
            Timing::Now
        } else {
            Timing::None
        }
    }
}

/// Why a node's tick failed. The node must not be used again.
pub enum NodeError {
    Engine(reasoner::Error),
    Misfit(Misfit),
}

impl NodeError {
    pub fn describe(&self, sources: &Sources) -> String {
        match self {
            NodeError::Engine(error) => error.describe(sources, None),
            NodeError::Misfit(misfit) => misfit.describe(sources),
        }
    }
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
    input_size: usize,
}

/// How large a value is as a number of ticks.
pub fn magnitude(value: &Value) -> u64 {
    value.as_number().map_or(0, |number| number.abs() as u64)
}

/// Two copies of a node that hold the same facts behave alike if their pasts are equal and known.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Past {
    /// Up to a shift in time.
    Shiftable(Box<[u8]>),
    Tick(Tick),
    Unknown,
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
        let (typed_sends, timing) = (TypedSends::new(&mut background), Timing::of(&program));
        let compiled = Compiled::new(&background, &Options { observe, fingerprints: true, ..Options::default() });
        let mut reasoner = Reasoner::new(&compiled, budget);
        reasoner.name_tick(0);
        let fixed = Arc::new(Fixed { program, declared, stream, typed_sends, timing });
        Node { fixed, reasoner, tick: 0, streamed: 0, largest_input: 0, input_size: 0 }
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
        self.input_size += 1;
        self.push(fact, None);
    }

    /// The number of its input facts.
    pub fn input_size(&self) -> usize {
        self.input_size
    }

    /// Evaluates the next tick, at which `messages` hold.
    pub fn step<'m>(
        &mut self,
        messages: impl IntoIterator<Item = &'m Fact>,
        mut visit: impl FnMut(Change),
    ) -> Result<(), NodeError> {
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
        if self.reasoner.step(tick).map_err(NodeError::Engine)?.is_none() {
            return Ok(());
        }
        let mut misfits = Vec::new();
        self.reasoner.changes(|relation, is_added, row| {
            match fixed.program.relations.get(relation.index()).map(|relation| relation.kind) {
                Some(Kind::Message) => {
                    let (message, addressee) = self.decode_letter(relation, row);
                    misfits.extend(fixed.typed_sends.misfit(relation, &message, &self.reasoner));
                    visit(Change::Sending(is_added, message, addressee));
                }
                Some(Kind::Output) if is_added => visit(Change::Output(self.decode(relation, row))),
                Some(Kind::Memory | Kind::Recorded) => visit(Change::State),
                _ => {}
            }
        });
        let first = misfits.into_iter().min_by(|one, other| one.message.cmp(&other.message));
        first.map_or(Ok(()), |misfit| Err(NodeError::Misfit(misfit)))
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

    /// What the next step will find in the memory and output relations that are wanted, sorted.
    pub fn held(&self, is_wanted: impl Fn(&Relation) -> bool) -> Vec<Fact> {
        let program = self.program();
        let is_held =
            |id: RelationId| matches!(program[id].kind, Kind::Memory | Kind::Output) && is_wanted(&program[id]);
        let mut facts = Vec::new();
        if self.tick == 0 {
            for written in program.facts.iter().filter(|written| is_held(written.relation)) {
                facts.push(Fact { name: program[written.relation].name.clone(), values: written.values[..].into() });
            }
        } else {
            for id in program.relation_ids().filter(|&id| is_held(id)) {
                facts.extend(self.reasoner.memory(id).map(|row| self.decode(id, row)));
            }
        }
        facts.sort();
        facts.dedup();
        facts
    }

    /// Sorted.
    pub fn memory(&self) -> Vec<Fact> {
        self.held(|relation| relation.kind == Kind::Memory)
    }

    /// The facts of the relations that `#show` names, or else the outputs.
    pub fn shown(&self) -> Vec<Fact> {
        let program = self.program();
        let is_shown = |id: RelationId| program.shown.iter().any(|shown| shown.relation == id);
        let is_current = |id: RelationId| is_shown(id) && !matches!(program[id].kind, Kind::Memory | Kind::Message);
        let mut facts: Vec<Fact> = self.rows(is_current).map(|(id, row)| self.decode(id, row)).collect();
        if program.shown.iter().any(|shown| program[shown.relation].kind == Kind::Memory) {
            let memory = self.memory().into_iter();
            facts.extend(memory.filter(|fact| program.find(&fact.name, fact.values.len()).is_some_and(is_shown)));
        }
        facts
    }

    /// Copies of a node with equal fingerprints behave alike from now on. `None` if that cannot be told.
    pub fn fingerprint(&self) -> Option<Vec<u8>> {
        if self.fixed.timing == Timing::Choices {
            return None;
        }
        if self.tick == 0 {
            return Some(Vec::new());
        }
        Some([self.reasoner.fingerprint().ok()?, self.wait_for_stream().to_le_bytes().to_vec()].concat())
    }

    /// The ticks until its streams have ended.
    fn wait_for_stream(&self) -> Tick {
        self.fixed.stream.last().map_or(0, |(last, _)| (last + 1 - self.tick).max(0))
    }

    /// What decides its next steps besides what it [holds](Self::held).
    pub fn past(&self) -> Past {
        match self.fixed.timing {
            Timing::None => Past::Shiftable(self.wait_for_stream().to_le_bytes().into()),
            timing => match self.fingerprint() {
                Some(fingerprint) => Past::Shiftable(fingerprint.into()),
                None if timing == Timing::Now => Past::Tick(self.tick),
                None => Past::Unknown,
            },
        }
    }
}
