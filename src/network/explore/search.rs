//! A breadth-first search through the states of a network, for one cap. It can stop and go on at any state.
//!
//! A state is a slot for each node. Of the states that differ only by a symmetry, the one with the lowest slots stands
//! for all. The number of lost messages is no part of a state: each has the fewest with which it has been reached, and
//! is visited again when that falls.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashTable};

use super::machines::{LocalId, Machines};
use super::run::{Action, Run};
use super::slots::{Copies, Move, Pause, Slot, SlotId, Slots};
use crate::network::NodeId;
use crate::network::simulate::{Failure, Faults, StepKind};

/// A run that needs more repeats of one step than this is given up.
const MOST_REPEATS: u64 = 10_000;

pub type StateId = u32;

/// A step without a fault.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge(u32);

impl Edge {
    pub fn new(end: StateId, is_sure: bool) -> Edge {
        Edge(end << 1 | u32::from(!is_sure))
    }

    pub fn end(self) -> StateId {
        self.0 >> 1
    }

    /// See [`Move::is_sure`].
    pub fn is_sure(self) -> bool {
        self.0 & 1 == 0
    }
}

/// A move on the way to a state.
struct Leg {
    node: NodeId,
    step: Move,
    is_pump: bool,
}

pub struct Search {
    slots: Slots,
    nodes: usize,
    /// The slots of all states, one state after the other.
    states: Vec<SlotId>,
    table: HashTable<StateId>,
    /// These two are by state.
    parents: Vec<StateId>,
    losses: Vec<u32>,
    /// The states below this have been expanded.
    expanded: StateId,
    /// Expanded states that have since been reached with fewer losses.
    again: Vec<StateId>,
    /// With [`Copies::Counted`]: the edges from all expanded states, and where those of each state end.
    edges: Vec<Edge>,
    edge_ends: Vec<usize>,
    /// The first state in which a step has been an error.
    pub first_error: Option<StateId>,
    /// The value of `expanded` at the last review.
    reviewed: StateId,
}

fn hash(state: &[SlotId]) -> u64 {
    FixedState::default().hash_one(state)
}

impl Search {
    pub fn new(copies: Copies, cap: u8, faults: Faults) -> Search {
        Search {
            slots: Slots::new(copies, cap, faults),
            nodes: 0,
            states: Vec::new(),
            table: HashTable::new(),
            parents: Vec::new(),
            losses: Vec::new(),
            expanded: 0,
            again: Vec::new(),
            edges: Vec::new(),
            edge_ends: Vec::new(),
            first_error: None,
            reviewed: 0,
        }
    }

    pub fn copies(&self) -> Copies {
        self.slots.copies
    }

    /// Whether to go over all states and edges now: at the end, and before that each time that they have doubled.
    pub fn is_due_for_review(&mut self) -> bool {
        let is_due = self.is_complete() || self.expanded > self.reviewed.saturating_mul(2);
        if is_due {
            self.reviewed = self.expanded;
        }
        is_due
    }

    pub fn cap(&self) -> u8 {
        self.slots.cap
    }

    pub fn has_reached_cap(&self) -> bool {
        self.slots.has_reached_cap
    }

    /// The number of states that have been found. They are numbered from 0, the nearest to the start first.
    pub fn found(&self) -> StateId {
        self.parents.len() as StateId
    }

    pub fn expanded(&self) -> StateId {
        self.expanded
    }

    pub fn node_count(&self) -> usize {
        self.nodes
    }

    /// The number of moves on the way to the last state that was found.
    pub fn depth(&self) -> usize {
        self.way_back(self.found() - 1).count()
    }

    /// The states on the way to `last`, from it backwards and without the first.
    fn way_back(&self, last: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(last), |&state| Some(self.parents[state as usize])).take_while(|&state| state != 0)
    }

    pub fn is_complete(&self) -> bool {
        self.found() > 0 && self.expanded == self.found() && self.again.is_empty()
    }

    /// Whether it has found all states, and no step that is an error.
    pub fn covers_all_runs(&self) -> bool {
        self.is_complete() && self.first_error.is_none()
    }

    fn state(&self, state: StateId) -> &[SlotId] {
        &self.states[state as usize * self.nodes..][..self.nodes]
    }

    /// For each node, its own state and whether it has crashed.
    pub fn nodes(&self, state: StateId) -> impl Iterator<Item = (LocalId, bool)> {
        self.state(state).iter().map(|&slot| (self.slots[slot].local, self.slots[slot].has_crashed))
    }

    /// Only of an expanded state.
    pub fn edges(&self, state: StateId) -> &[Edge] {
        let start = state.checked_sub(1).map_or(0, |before| self.edge_ends[before as usize]);
        &self.edges[start..self.edge_ends[state as usize]]
    }

    /// Goes on until [`Machines::work`] has reached `until`.
    pub(super) fn advance(&mut self, machines: &mut Machines<'_>, until: u64) -> Result<(), Pause> {
        // A vector that grows needs room for a second copy.
        machines.budget.check_room_for(size_of_val(&self.states[..]) + size_of_val(&self.edges[..]))?;
        if self.found() == 0 {
            let mut first = self.first_state(machines, None)?;
            self.nodes = first.len();
            self.make_least(&mut first, machines)?;
            self.reach(&first, 0, 0, machines);
        }
        while machines.work < until && !self.is_complete() {
            match self.again.last() {
                Some(&state) => {
                    let position = self.again.len() - 1;
                    self.expand(state, machines)?;
                    self.again.swap_remove(position);
                }
                None => {
                    let mut edges = self.expand(self.expanded, machines)?;
                    if self.slots.copies == Copies::Counted {
                        edges.sort_unstable();
                        edges.dedup_by_key(|edge| edge.end());
                        self.edges.extend(edges);
                        self.edge_ends.push(self.edges.len());
                    }
                    self.expanded += 1;
                }
            }
        }
        Ok(())
    }

    fn first_state(&mut self, machines: &mut Machines<'_>, legs: Option<&mut Vec<Leg>>) -> Result<Vec<SlotId>, Pause> {
        let mut state = Vec::new();
        for local in machines.first_states() {
            state.push(self.slots.number(Slot { local, buffer: Vec::new(), has_crashed: false }, machines));
        }
        let mut changed = (0..state.len()).rev().map(NodeId).collect();
        self.pump(&mut state, &mut changed, machines, legs)?;
        Ok(state)
    }

    /// Adds the states that one move leads to, and returns the edges to them.
    fn expand(&mut self, id: StateId, machines: &mut Machines<'_>) -> Result<Vec<Edge>, Pause> {
        let (state, losses, faults) = (self.state(id).to_vec(), self.losses[id as usize], self.slots.faults);
        let crashes = self.nodes(id).filter(|(_, has_crashed)| *has_crashed).count();
        let (mut edges, mut next, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        if self.nodes(id).any(|(local, _)| machines.has_failed(local)) {
            return Ok(edges);
        }
        for node in (0..self.nodes).map(NodeId) {
            for step in &self.slots.moves(state[node.0], machines)?.steps {
                let is_allowed = match step.kind {
                    StepKind::Tick => true,
                    StepKind::Loss => (losses as usize) < faults.losses,
                    StepKind::Crash => crashes < faults.crashes,
                };
                if !is_allowed {
                    continue;
                }
                next.clone_from(&state);
                self.apply(&mut next, node, step, &mut changed, machines);
                self.pump(&mut next, &mut changed, machines, None)?;
                if next == state {
                    continue;
                }
                self.make_least(&mut next, machines)?;
                let end = self.reach(&next, id, losses + u32::from(step.kind == StepKind::Loss), machines);
                if step.kind == StepKind::Tick {
                    edges.push(Edge::new(end, step.is_sure));
                }
            }
        }
        Ok(edges)
    }

    /// Takes a move, and sets `changed` to the nodes whose slots it changes.
    fn apply(
        &mut self,
        state: &mut [SlotId],
        node: NodeId,
        step: &Move,
        changed: &mut Vec<NodeId>,
        machines: &mut Machines<'_>,
    ) {
        machines.work += 1;
        state[node.0] = step.next;
        changed.clear();
        changed.push(node);
        self.send(state, step, 1, changed, machines);
    }

    fn send(
        &mut self,
        state: &mut [SlotId],
        step: &Move,
        copies: u8,
        changed: &mut Vec<NodeId>,
        machines: &mut Machines<'_>,
    ) -> bool {
        let mut has_changed = false;
        for &(to, parcel) in &*step.sends {
            let filled = self.slots.receive(state[to.0], parcel, copies, machines);
            if std::mem::replace(&mut state[to.0], filled) != filled {
                has_changed = true;
                if !changed.contains(&to) {
                    changed.push(to);
                }
            }
        }
        has_changed
    }

    /// Takes the pumps of the `changed` nodes, and those that this makes possible, until they add nothing.
    fn pump(
        &mut self,
        state: &mut [SlotId],
        changed: &mut Vec<NodeId>,
        machines: &mut Machines<'_>,
        mut legs: Option<&mut Vec<Leg>>,
    ) -> Result<(), Pause> {
        while self.slots.copies == Copies::Kept
            && let Some(node) = changed.pop()
        {
            for step in &self.slots.moves(state[node.0], machines)?.pumps {
                if self.send(state, step, self.slots.cap, changed, machines)
                    && let Some(legs) = &mut legs
                {
                    legs.push(Leg { node, step: step.clone(), is_pump: true });
                }
            }
        }
        Ok(())
    }

    /// Replaces the state by the least of its images under the symmetries.
    fn make_least(&mut self, state: &mut [SlotId], machines: &mut Machines<'_>) -> Result<(), Failure> {
        if machines.symmetries.is_empty() {
            return Ok(());
        }
        for &slot in &*state {
            self.slots.find_images(slot, machines)?;
        }
        machines.work += machines.symmetries.len() as u64 / 8;
        let images: smallvec::SmallVec<[&[SlotId]; 12]> = state.iter().map(|&slot| self.slots.images(slot)).collect();
        for (number, symmetry) in machines.symmetries.iter().enumerate() {
            let renamed = || symmetry.sources().iter().map(|source| images[source.0][number]);
            if renamed().lt(state.iter().copied()) {
                for (slot, image) in state.iter_mut().zip(renamed()) {
                    *slot = image;
                }
            }
        }
        Ok(())
    }

    fn find(&self, state: &[SlotId]) -> Option<StateId> {
        self.table.find(hash(state), |&known| self.state(known) == state).copied()
    }

    fn reach(&mut self, state: &[SlotId], parent: StateId, losses: u32, machines: &Machines<'_>) -> StateId {
        if let Some(known) = self.find(state) {
            if losses < self.losses[known as usize] {
                (self.losses[known as usize], self.parents[known as usize]) = (losses, parent);
                if known < self.expanded {
                    self.again.push(known);
                }
            }
            return known;
        }
        let (id, nodes) = (self.found(), self.nodes);
        self.states.extend(state);
        self.parents.push(parent);
        self.losses.push(losses);
        self.table.insert_unique(hash(state), id, |&known| hash(&self.states[known as usize * nodes..][..nodes]));
        if self.first_error.is_none() && self.nodes(id).any(|(local, _)| machines.has_failed(local)) {
            self.first_error = Some(id);
        }
        id
    }

    /// The state that a real run has reached, if the search has found it. Only with [`Copies::Counted`].
    pub fn state_after(&mut self, run: &Run, machines: &mut Machines<'_>) -> Result<Option<StateId>, Failure> {
        let mut state = Vec::new();
        for ((local, has_crashed), copies) in run.nodes().zip(&run.buffers) {
            let buffer = copies.iter().map(|(&id, &count)| (id, count.min(self.slots.cap.into()) as u8)).collect();
            state.push(self.slots.number(Slot { local, buffer, has_crashed }, machines));
        }
        self.make_least(&mut state, machines)?;
        Ok(self.find(&state))
    }

    /// A real run that follows the way by which `state` was found, up to a symmetry. `None` if it lacks a copy.
    pub fn run_to(
        &mut self,
        state: StateId,
        machines: &mut Machines<'_>,
    ) -> Result<Option<(Vec<Action>, Run)>, Failure> {
        let legs = loop {
            match self.legs_to(state, machines) {
                Ok(Some(legs)) => break legs,
                Err(Pause::Costly(_)) => {}
                Ok(None) | Err(Pause::TooWide) => return Ok(None),
                Err(Pause::Failure(failure)) => return Err(failure),
            }
        };
        let (mut run, mut actions) = (Run::new(machines), Vec::new());
        for (Leg { node, step, .. }, repeats) in legs.iter().zip(repeats(&legs, machines)) {
            if repeats > MOST_REPEATS {
                return Ok(None);
            }
            let uses_up = self.slots.copies == Copies::Counted && step.kind == StepKind::Tick;
            let copies = |&(message, left): &(_, u8)| {
                let surplus = run.count(*node, message).saturating_sub(left.into());
                (message, if uses_up && left < self.slots.cap { surplus.max(1) } else { 1 })
            };
            let action = Action { node: *node, kind: step.kind, messages: step.taken.iter().map(copies).collect() };
            for _ in 0..repeats {
                if !run.take(&action, machines)? {
                    return Ok(None);
                }
                actions.push(action.clone());
            }
        }
        Ok(Some((actions, run)))
    }

    /// Only the parents are kept, so the moves between them are found again.
    fn legs_to(&mut self, last: StateId, machines: &mut Machines<'_>) -> Result<Option<Vec<Leg>>, Pause> {
        let way: Vec<StateId> = self.way_back(last).collect();
        let mut legs = Vec::new();
        let mut state = self.first_state(machines, Some(&mut legs))?;
        for &target in way.iter().rev() {
            let Some(next) = self.leg_to(&state, target, &mut legs, machines)? else { return Ok(None) };
            state = next;
        }
        Ok(Some(legs))
    }

    fn leg_to(
        &mut self,
        state: &[SlotId],
        target: StateId,
        legs: &mut Vec<Leg>,
        machines: &mut Machines<'_>,
    ) -> Result<Option<Vec<SlotId>>, Pause> {
        let mut candidates = Vec::new();
        for node in (0..self.nodes).map(NodeId) {
            let moves = self.slots.moves(state[node.0], machines)?;
            candidates.extend(moves.steps.iter().map(|step| Leg { node, step: step.clone(), is_pump: false }));
        }
        // A fault is taken only where no step does the same.
        candidates.sort_by_key(|leg| (leg.step.kind != StepKind::Tick, !leg.step.is_sure));
        for leg in candidates {
            let (mut next, mut changed, mut pumps) = (state.to_vec(), Vec::new(), Vec::new());
            self.apply(&mut next, leg.node, &leg.step, &mut changed, machines);
            self.pump(&mut next, &mut changed, machines, Some(&mut pumps))?;
            let mut least = next.clone();
            self.make_least(&mut least, machines)?;
            if least == self.state(target) {
                legs.push(leg);
                legs.extend(pumps);
                return Ok(Some(next));
            }
        }
        Ok(None)
    }
}

/// How often to take each leg: a step once, and a pump as often as later legs need what it sends.
fn repeats(legs: &[Leg], machines: &Machines<'_>) -> Vec<u64> {
    let (mut needed, mut repeats) = (HashMap::<_, u64>::new(), vec![1; legs.len()]);
    for (Leg { node, step, is_pump }, repeats) in legs.iter().zip(&mut repeats).rev() {
        let mut letters = Vec::new();
        for &(to, parcel) in &*step.sends {
            letters.extend(machines.contents(parcel).iter().map(|&message| (to, message)));
        }
        if *is_pump {
            *repeats = letters.iter().filter_map(|letter| needed.get(letter).copied()).max().unwrap_or(0);
        }
        for letter in letters {
            needed.entry(letter).and_modify(|count| *count = count.saturating_sub(*repeats));
        }
        for &(message, _) in &step.taken {
            let count = needed.entry((*node, message)).or_default();
            *count = count.saturating_add(*repeats);
        }
    }
    repeats
}
