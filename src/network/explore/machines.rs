//! The nodes as state machines, found as far as they are asked for.
//!
//! States, messages and sets of messages are numbered, and each transition is remembered. So the engine runs once for
//! each state and delivery of a node, however many states of the network have them.

use std::collections::VecDeque;
use std::rc::Rc;

use hashbrown::HashMap;

use super::idle::Readers;
use super::symmetry::Permutation;
use crate::budget::Budget;
use crate::network::simulate::{Failure, Node, Past, Simulator};
use crate::network::{Fact, NodeId, Set};

/// A step of the engine costs about as much as this many steps between numbered states.
pub const ENGINE_WORK: u64 = 100;
/// About this much memory goes to engines that wait to be stepped. The others are made again when they are needed.
const ENGINE_MEMORY: usize = 200 << 20;
/// On a long run, the engine of every so many steps is kept for good.
const CHECKPOINT: u32 = 1024;

/// A state of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalId(u32);

impl LocalId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MessageId(u32);

/// A set of messages: a delivery, or what a step sends to one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ParcelId(u32);

/// By addressee.
pub type Sends = Rc<[(NodeId, ParcelId)]>;

/// What tells apart two states of a node that have the same memory and outputs.
#[derive(Clone, PartialEq, Eq, Hash)]
enum History {
    Known(Past),
    /// Nothing is known but the step that led here.
    After(LocalId, ParcelId),
    /// The step was an error, which ends the run.
    Failed,
}

struct Local {
    node: NodeId,
    /// Memory and outputs, sorted.
    facts: Rc<[Fact]>,
    has_failed: bool,
    /// The step by which it was found; `None` for the node's first state.
    origin: Option<(LocalId, ParcelId)>,
    depth: u32,
    engine: Option<Box<Node>>,
}

pub struct Machines<'a> {
    start: &'a Simulator,
    pub budget: &'a Budget,
    /// Renamings of nodes that change nothing about the network, without the identity.
    pub symmetries: Rc<[Permutation]>,
    /// Counts steps between numbered states, and [`ENGINE_WORK`] for each step of the engine.
    pub work: u64,
    /// A node that has been met whose states cannot be compared, so that it has endlessly many.
    pub incomparable: Option<NodeId>,
    readers: Vec<Readers<'a>>,
    messages: Set<Fact>,
    parcels: Set<Rc<[MessageId]>>,
    /// The first are the nodes' first states.
    locals: Vec<Local>,
    numbers: HashMap<(NodeId, Rc<[Fact]>, History), LocalId>,
    transitions: HashMap<(LocalId, ParcelId), (LocalId, Sends)>,
    is_idle: HashMap<(LocalId, MessageId), bool>,
    /// By the position of the symmetry.
    images: HashMap<(LocalId, usize), LocalId>,
    /// The states whose engines may be dropped, oldest first, each with the size of its engine.
    cached: VecDeque<(LocalId, usize)>,
    cached_bytes: usize,
}

impl<'a> Machines<'a> {
    /// `start` has taken no step.
    pub fn new(start: &'a Simulator, symmetries: Vec<Permutation>, budget: &'a Budget) -> Machines<'a> {
        let mut machines = Machines {
            start,
            budget,
            symmetries: symmetries.into(),
            work: 0,
            incomparable: None,
            readers: start.node_ids().map(|node| Readers::new(start.node(node).program())).collect(),
            messages: Set::default(),
            parcels: Set::default(),
            locals: Vec::new(),
            numbers: HashMap::new(),
            transitions: HashMap::new(),
            is_idle: HashMap::new(),
            images: HashMap::new(),
            cached: VecDeque::new(),
            cached_bytes: 0,
        };
        for node in start.node_ids() {
            let engine = start.node(node);
            let facts: Rc<[Fact]> = engine.held(|_| true).into();
            machines.numbers.insert((node, facts.clone(), History::Known(engine.past())), LocalId(node.0 as u32));
            let engine = Some(Box::new(engine.clone()));
            machines.locals.push(Local { node, facts, has_failed: false, origin: None, depth: 0, engine });
        }
        machines
    }

    pub fn first_states(&self) -> Vec<LocalId> {
        self.start.node_ids().map(|node| LocalId(node.0 as u32)).collect()
    }

    pub fn start(&self) -> &'a Simulator {
        self.start
    }

    pub fn node(&self, local: LocalId) -> NodeId {
        self.locals[local.index()].node
    }

    /// Memory and outputs, sorted.
    pub fn facts(&self, local: LocalId) -> &[Fact] {
        &self.locals[local.index()].facts
    }

    pub fn has_failed(&self, local: LocalId) -> bool {
        self.locals[local.index()].has_failed
    }

    pub fn message(&self, message: MessageId) -> &Fact {
        &self.messages[message.0 as usize]
    }

    fn number(&mut self, message: Fact) -> MessageId {
        MessageId(self.messages.insert_full(message).0 as u32)
    }

    pub fn parcel(&mut self, mut messages: Vec<MessageId>) -> ParcelId {
        messages.sort_unstable();
        messages.dedup();
        let known = self.parcels.get_index_of(&messages[..]);
        ParcelId(known.unwrap_or_else(|| self.parcels.insert_full(messages.into()).0) as u32)
    }

    pub fn contents(&self, parcel: ParcelId) -> Rc<[MessageId]> {
        self.parcels[parcel.0 as usize].clone()
    }

    /// Whether the message makes no difference to any step from this state on.
    pub fn is_idle(&mut self, local: LocalId, message: MessageId) -> bool {
        let Local { node, facts, .. } = &self.locals[local.index()];
        let judge = || self.readers[node.0].is_idle(&self.messages[message.0 as usize], facts);
        *self.is_idle.entry((local, message)).or_insert_with(judge)
    }

    /// The state after one step, and what the step sends. It fails only at a limit: an error leads to a state that
    /// [has failed](Self::has_failed).
    pub fn step(&mut self, from: LocalId, delivery: ParcelId) -> Result<(LocalId, Sends), Failure> {
        self.work += 1;
        if let Some(known) = self.transitions.get(&(from, delivery)) {
            return Ok(known.clone());
        }
        let (node, mut engine) = (self.node(from), self.engine(from)?);
        let (facts, history, sends): (Rc<[Fact]>, _, _) = match self.run_engine(&mut engine, node, delivery) {
            Ok(()) => {
                let past = engine.past();
                if !matches!(past, Past::Shiftable(_)) {
                    self.incomparable = Some(node);
                }
                let history = if past == Past::Unknown { History::After(from, delivery) } else { History::Known(past) };
                (engine.held(|_| true).into(), history, self.sends_of(&engine))
            }
            Err(failure) if failure.limit().is_some() => return Err(failure),
            Err(_) => (Rc::default(), History::Failed, Sends::default()),
        };
        let (new, has_failed) = (LocalId(self.locals.len() as u32), history == History::Failed);
        let to = *self.numbers.entry((node, facts.clone(), history)).or_insert(new);
        if to == new {
            let (origin, depth) = (Some((from, delivery)), self.locals[from.index()].depth + 1);
            self.locals.push(Local { node, facts, has_failed, origin, depth, engine: None });
            if !has_failed {
                self.keep(to, engine);
            }
        }
        self.transitions.insert((from, delivery), (to, sends.clone()));
        Ok((to, sends))
    }

    fn run_engine(&mut self, engine: &mut Node, node: NodeId, delivery: ParcelId) -> Result<(), Failure> {
        self.budget.check()?;
        self.work += ENGINE_WORK;
        let messages = self.contents(delivery);
        engine.step(messages.iter().map(|&id| self.message(id)), drop).map_err(|error| Failure::Node(node, error))
    }

    fn sends_of(&mut self, engine: &Node) -> Sends {
        let mut letters = Vec::new();
        for (message, to) in engine.sent() {
            if let Some(to) = self.start.addressee(&to) {
                letters.push((to, message));
            }
        }
        letters.sort();
        let mut sends = Vec::new();
        for letters in letters.chunk_by(|a, b| a.0 == b.0) {
            let messages = letters.iter().map(|(_, message)| self.number(message.clone())).collect();
            sends.push((letters[0].0, self.parcel(messages)));
        }
        sends.into()
    }

    /// An engine in this state. If its own was dropped, the steps from an earlier one are taken again.
    fn engine(&mut self, local: LocalId) -> Result<Node, Failure> {
        let (mut earlier, mut deliveries) = (&self.locals[local.index()], Vec::new());
        while let (None, Some((parent, delivery))) = (&earlier.engine, earlier.origin) {
            deliveries.push(delivery);
            earlier = &self.locals[parent.index()];
        }
        let (node, mut engine) = (earlier.node, *earlier.engine.clone().expect("a first state keeps its engine"));
        for &delivery in deliveries.iter().rev() {
            self.run_engine(&mut engine, node, delivery)?;
        }
        if !deliveries.is_empty() {
            self.keep(local, engine.clone());
        }
        Ok(engine)
    }

    fn keep(&mut self, local: LocalId, engine: Node) {
        let (kept, room) = (&mut self.locals[local.index()], ENGINE_MEMORY.min(self.budget.max_memory() / 4));
        if !kept.depth.is_multiple_of(CHECKPOINT) {
            let bytes = rough_size(&engine, kept.facts.len());
            self.cached.push_back((local, bytes));
            self.cached_bytes += bytes;
        }
        kept.engine = Some(Box::new(engine));
        while self.cached_bytes > room
            && self.cached.len() > 1
            && let Some((oldest, bytes)) = self.cached.pop_front()
        {
            self.locals[oldest.index()].engine = None;
            self.cached_bytes -= bytes;
        }
    }

    pub fn message_image(&mut self, message: MessageId, symmetry: usize) -> MessageId {
        self.number(self.symmetries[symmetry].fact(self.message(message)))
    }

    /// The state that the renamed node reaches by the renamed steps.
    pub fn image(&mut self, local: LocalId, symmetry: usize) -> Result<LocalId, Failure> {
        let (mut earlier, mut steps) = (local, Vec::new());
        let mut image = loop {
            match (self.images.get(&(earlier, symmetry)), self.locals[earlier.index()].origin) {
                (Some(&image), _) => break image,
                (None, None) => break LocalId(self.symmetries[symmetry].node(self.node(earlier)).0 as u32),
                (None, Some((parent, delivery))) => {
                    steps.push((earlier, delivery));
                    earlier = parent;
                }
            }
        };
        for (reached, delivery) in steps.into_iter().rev() {
            let renamed = self.contents(delivery).iter().map(|&id| self.message_image(id, symmetry)).collect();
            let renamed = self.parcel(renamed);
            image = self.step(image, renamed)?.0;
            self.images.insert((reached, symmetry), image);
        }
        Ok(image)
    }
}

/// About how many bytes an engine takes that holds so many facts.
fn rough_size(engine: &Node, facts: usize) -> usize {
    let program = engine.program();
    3000 * (program.relations.len() + program.rules.len()) + 200 * (facts + program.facts.len() + engine.input_size())
}
