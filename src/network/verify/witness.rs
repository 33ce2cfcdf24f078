//! Checks a claimed race by replaying it in the simulator.

use std::cell::Cell;

use super::blame::{self, Blame};
use super::{Inputs, apart, shrink};
use crate::network::flat::{Flat, Role};
use crate::network::simulate::{Event, Simulator, Step};
use crate::network::world::World;
use crate::network::{Data, Fact, Input, NodeId};
use crate::program::{Kind, Network};

/// A claim that on `input` the first run outputs `fact` at `node`, and that after the second no run can.
#[derive(Clone)]
pub struct Witness {
    pub node: NodeId,
    pub fact: Fact,
    pub input: Input,
    pub runs: [Vec<Step>; 2],
}

pub const PRODUCING: usize = 0;
pub const BLOCKING: usize = 1;

/// Why a fact can no longer be output.
#[derive(Clone, Copy)]
pub enum Loss {
    /// No rule derives it, even from everything that any rule could still derive.
    Underivable,
    /// It is in none of these states, which cover all that the nodes can reach.
    Unreachable { states: usize },
}

/// A witness that has been replayed.
pub struct Race {
    pub node: NodeId,
    pub fact: Fact,
    pub input: Input,
    pub producing: Vec<Event>,
    pub blocking: Vec<Event>,
    pub(super) loss: Loss,
    pub(super) blame: Option<Blame>,
}

pub struct Judge<'a> {
    pub network: &'a Network,
    pub flat: &'a Flat,
    pub inputs: Inputs,
    /// Before the first step, and without input.
    blank: Simulator,
    /// How many more steps exploring may take, in all. Simple networks never need it.
    exploration: Cell<usize>,
}

impl<'a> Judge<'a> {
    pub fn new(network: &'a Network, flat: &'a Flat, data: &Data, inputs: Inputs, is_simple: bool) -> Judge<'a> {
        let blank = Simulator::new(network, &Data { input: Vec::new(), streams: data.streams.clone() }, &flat.budget);
        Judge { network, flat, inputs, blank, exploration: Cell::new(if is_simple { 0 } else { apart::ALL_STEPS }) }
    }

    pub fn start(&self, input: &Input) -> Simulator {
        self.blank.clone().with(input)
    }

    /// Takes the steps, each with those of its messages that are in the buffer. Returns the steps as they were taken.
    pub fn replay(&self, input: &Input, steps: &[Step]) -> Option<(Simulator, Vec<Step>)> {
        let (mut simulator, mut taken) = (self.start(input), steps.to_vec());
        for step in &mut taken {
            let buffer = simulator.buffer(step.node);
            step.messages.iter_mut().for_each(|(message, copies)| *copies = buffer.count(message).min(*copies));
            step.messages.retain(|(_, copies)| *copies > 0);
            simulator.step(step).ok()?;
        }
        Some((simulator, taken))
    }

    /// The steps of one of the witness's runs as they can be taken, if they do what is claimed.
    pub fn confirm(&self, witness: &Witness, run: usize) -> Option<Vec<Step>> {
        let (simulator, taken) = self.replay(&witness.input, &witness.runs[run])?;
        let holds = match run {
            PRODUCING => simulator.node(witness.node).facts(Kind::Output).contains(&witness.fact),
            _ => self.loss(witness, &simulator).is_some(),
        };
        holds.then_some(taken)
    }

    /// A proof that no steps from here on output the witness's fact.
    fn loss(&self, witness: &Witness, simulator: &Simulator) -> Option<Loss> {
        let goal = self.flat.find(witness.node, &witness.fact.name, witness.fact.values.len())?;
        let hope = self.hope(witness, simulator).filter(|_| self.flat[goal].role != Role::Unbounded);
        if hope.is_some_and(|hope| !hope.table(goal).contains(&witness.fact.values)) {
            return Some(Loss::Underivable);
        }
        apart::states_without(simulator, witness.node, &witness.fact, &self.exploration, &self.flat.budget)
            .map(|states| Loss::Unreachable { states })
    }

    /// All that could still be derived on the way to the witness's fact, and perhaps more.
    fn hope(&self, witness: &Witness, simulator: &Simulator) -> Option<World<'a>> {
        let flat = self.flat;
        let is_relevant = flat.relevant_to(flat.find(witness.node, &witness.fact.name, witness.fact.values.len())?);
        let mut world = World::of_input(flat, &witness.input);
        for node in simulator.node_ids() {
            if flat.relation_ids().any(|id| is_relevant[id.0] && flat[id].node == node && flat[id].kind == Kind::Memory)
            {
                world.give_all(node, &simulator.node(node).memory());
            }
            world.give_all(node, &simulator.node(node).facts(Kind::Output));
            world.give_all(node, simulator.buffer(node).iter().map(|(message, _)| message));
        }
        world.derive(|relation| is_relevant[relation.0]).ok()?;
        Some(world)
    }

    /// The race, made small as far as time allows; `None` if the witness is not one.
    pub fn report(&self, mut witness: Witness) -> Option<Race> {
        witness.runs[BLOCKING] = self.confirm(&witness, BLOCKING)?;
        let race = self.record(&witness, None)?;
        self.exploration.set(
            self.exploration.get().max(apart::ALL_STEPS * usize::from(matches!(race.loss, Loss::Unreachable { .. }))),
        );
        let small = shrink::shrink(self, witness);
        self.exploration.set(apart::ALL_STEPS);
        Some(self.record(&small, None).unwrap_or(race))
    }

    /// The same for a witness whose second run is known to lead only to so many `states`, none of them with the fact.
    pub fn report_doomed(&self, witness: Witness, states: usize) -> Option<Race> {
        self.report(witness.clone()).or_else(|| self.record(&witness, Some(Loss::Unreachable { states })))
    }

    /// Takes both runs exactly as they are written.
    fn record(&self, witness: &Witness, known: Option<Loss>) -> Option<Race> {
        let play = |steps: &[Step]| {
            let mut simulator = self.start(&witness.input);
            Some((simulator.play(steps).ok()?, simulator))
        };
        let ((producing, _), (blocking, blocked)) = (play(&witness.runs[PRODUCING])?, play(&witness.runs[BLOCKING])?);
        producing.iter().find(|event| event.step.node == witness.node && event.outputs.contains(&witness.fact))?;
        let (loss, mut input) = (known.or_else(|| self.loss(witness, &blocked))?, witness.input.clone());
        for facts in &mut input {
            facts.sort();
            facts.dedup();
        }
        let mut race =
            Race { node: witness.node, fact: witness.fact.clone(), input, producing, blocking, loss, blame: None };
        let hope = self.hope(witness, &blocked).filter(|_| matches!(loss, Loss::Underivable));
        race.blame = blame::find(self, &race, hope.as_ref());
        Some(race)
    }
}
