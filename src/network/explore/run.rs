//! Real runs on the machines: every copy is counted, and none is made up.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::machines::{LocalId, Machines, MessageId};
use super::search::{Search, StateId};
use crate::network::NodeId;
use crate::network::simulate::{Failure, Step, StepKind};

/// Bounds the work on making one run short.
const SHORTENING: u64 = 2_000_000;
/// How many doomed states a search tries to reach by a real run.
const ATTEMPTS: usize = 32;

/// A [`Step`] over numbered messages.
#[derive(Clone)]
pub struct Action {
    pub node: NodeId,
    pub kind: StepKind,
    pub messages: Vec<(MessageId, u64)>,
}

impl Action {
    pub fn to_steps(actions: &[Action], machines: &Machines<'_>) -> Vec<Step> {
        actions.iter().map(|action| action.to_step(machines)).collect()
    }

    fn to_step(&self, machines: &Machines<'_>) -> Step {
        let messages = self.messages.iter().map(|&(id, copies)| (machines.message(id).clone(), copies)).collect();
        Step { node: self.node, kind: self.kind, messages }
    }
}

/// The state that a run has reached.
pub struct Run {
    locals: Vec<LocalId>,
    has_crashed: Vec<bool>,
    pub(super) buffers: Vec<BTreeMap<MessageId, u64>>,
}

impl Run {
    pub fn new(machines: &Machines<'_>) -> Run {
        let locals = machines.first_states();
        Run { has_crashed: vec![false; locals.len()], buffers: vec![BTreeMap::new(); locals.len()], locals }
    }

    /// For each node, its own state and whether it has crashed.
    pub fn nodes(&self) -> impl Iterator<Item = (LocalId, bool)> {
        self.locals.iter().copied().zip(self.has_crashed.iter().copied())
    }

    pub fn has_failed(&self, machines: &Machines<'_>) -> bool {
        self.locals.iter().any(|&local| machines.has_failed(local))
    }

    pub(super) fn count(&self, node: NodeId, message: MessageId) -> u64 {
        self.buffers[node.0].get(&message).copied().unwrap_or(0)
    }

    /// Returns whether the action was possible.
    pub fn take(&mut self, action: &Action, machines: &mut Machines<'_>) -> Result<bool, Failure> {
        let node = action.node;
        let lacks_copies = action.messages.iter().any(|&(message, copies)| self.count(node, message) < copies);
        if lacks_copies || self.has_crashed[node.0] && action.kind != StepKind::Loss || self.has_failed(machines) {
            return Ok(false);
        }
        for &(message, copies) in &action.messages {
            self.buffers[node.0].entry(message).and_modify(|count| *count -= copies);
        }
        self.buffers[node.0].retain(|_, count| *count > 0);
        self.has_crashed[node.0] |= action.kind == StepKind::Crash;
        if action.kind == StepKind::Tick {
            let delivery = machines.parcel(action.messages.iter().map(|&(message, _)| message).collect());
            let (next, sends) = machines.step(self.locals[node.0], delivery)?;
            self.locals[node.0] = next;
            for &(to, parcel) in &*sends {
                for &message in &*machines.contents(parcel) {
                    *self.buffers[to.0].entry(message).or_default() += 1;
                }
            }
        }
        Ok(true)
    }

    /// A step of any node, with one copy each of a random part of its buffer.
    pub fn random_action(&self, random: &mut Rng) -> Action {
        let (node, share) = (NodeId(random.usize(..self.locals.len())), random.f64());
        let picked = self.buffers[node.0].keys().filter(|_| random.f64() < share);
        Action { node, kind: StepKind::Tick, messages: picked.map(|&message| (message, 1)).collect() }
    }

    /// Takes the actions, each with as many of its copies as there are. Returns them as they were taken.
    fn replay(actions: Vec<Action>, machines: &mut Machines<'_>) -> Result<(Vec<Action>, Run), Failure> {
        let (mut run, mut taken) = (Run::new(machines), Vec::new());
        machines.budget.check()?;
        for mut action in actions {
            for (message, copies) in &mut action.messages {
                *copies = run.count(action.node, *message).min(*copies);
            }
            action.messages.retain(|&(_, copies)| copies > 0);
            let is_void = action.kind == StepKind::Loss && action.messages.is_empty();
            if !is_void && run.take(&action, machines)? {
                taken.push(action);
            }
        }
        Ok((taken, run))
    }
}

/// Drops steps and messages from a run for as long as its end passes `is_wanted`, and as far as the limits allow.
pub fn shorten<'a>(
    mut actions: Vec<Action>,
    machines: &mut Machines<'a>,
    mut is_wanted: impl FnMut(&Run, &mut Machines<'a>) -> Result<bool, Failure>,
) -> Result<Vec<Action>, Failure> {
    let until = machines.work + SHORTENING;
    let mut attempt = |candidate: Vec<Action>, actions: &mut Vec<Action>| {
        if machines.work >= until {
            return Ok(None);
        }
        machines.work += 4 * candidate.len() as u64;
        let (taken, run) = Run::replay(candidate, machines)?;
        let is_better = is_wanted(&run, machines)?;
        if is_better {
            *actions = taken;
        }
        Ok::<_, Failure>(Some(is_better))
    };
    loop {
        let mut has_shrunk = false;
        let mut stretch = actions.len().div_ceil(2);
        while stretch > 0 {
            let mut end = actions.len();
            while end > 0 {
                let start = end.saturating_sub(stretch);
                let candidate = [&actions[..start], &actions[end..]].concat();
                let Some(is_better) = attempt(candidate, &mut actions)? else { return Ok(actions) };
                has_shrunk |= is_better;
                end = start.min(actions.len());
            }
            stretch /= 2;
        }
        let messages = |at: usize| (0..actions[at].messages.len()).map(move |message| (at, message));
        for (at, message) in (0..actions.len()).flat_map(messages).rev().collect::<Vec<_>>() {
            if actions.get(at).is_some_and(|action| message < action.messages.len()) {
                let mut candidate = actions.clone();
                candidate[at].messages.remove(message);
                let Some(is_better) = attempt(candidate, &mut actions)? else { return Ok(actions) };
                has_shrunk |= is_better;
            }
        }
        if !has_shrunk {
            return Ok(actions);
        }
    }
}

impl Search {
    /// A short real run that ends in a doomed state, and that state.
    pub fn run_to_doom(
        &mut self,
        is_doomed: &[bool],
        machines: &mut Machines<'_>,
    ) -> Result<Option<(Vec<Action>, StateId)>, Failure> {
        for state in (0..self.found()).filter(|&state| is_doomed[state as usize]).take(ATTEMPTS) {
            let Some((actions, run)) = self.run_to(state, machines)? else { continue };
            // The real run may be left with more copies than the way to the state was.
            let mut end = None;
            let mut ends_doomed = |run: &Run, machines: &mut Machines<'_>| {
                let found = self.state_after(run, machines)?.filter(|&state| is_doomed[state as usize]);
                let found = found.filter(|_| !run.has_failed(machines));
                end = found.or(end);
                Ok(found.is_some())
            };
            if ends_doomed(&run, machines)? {
                let actions = shorten(actions, machines, ends_doomed)?;
                return Ok(end.map(|end| (actions, end)));
            }
        }
        Ok(None)
    }
}
