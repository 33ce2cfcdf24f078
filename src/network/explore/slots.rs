//! A *slot* is one node's part of a state of the network: its own state, its buffer and whether it has crashed.
//!
//! A buffer counts each message's copies exactly below the cap, and as "the cap or more" from there. It leaves out idle
//! messages. Slots are numbered, and what can happen to each is worked out once.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::machines::{ENGINE_WORK, LocalId, Machines, MessageId, ParcelId, Sends};
use crate::budget::LimitExceeded;
use crate::network::simulate::{Failure, Faults, StepKind};
use crate::network::{Map, Set};

/// No slot with more ways to take a step is explored.
const MOST_WAYS: u64 = 1 << 22;
/// Working out a slot's moves needs no notice if it costs less than this.
const SMALL_COST: u64 = 50_000;

/// What a delivery does to a message's count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Copies {
    /// It takes one copy, and "the cap or more" stays. That keeps the most, which is all that reaching a state needs.
    Kept,
    /// The count may fall to any lower one, and "the cap or more" may also stay.
    Counted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId(u32);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Slot {
    pub local: LocalId,
    /// Sorted, and without counts of 0.
    pub buffer: Vec<(MessageId, u8)>,
    pub has_crashed: bool,
}

#[derive(Clone)]
pub struct Move {
    pub kind: StepKind,
    /// The messages that it takes, each with the count that it leaves.
    pub taken: Box<[(MessageId, u8)]>,
    /// The slot after it, before what the node sends to itself arrives.
    pub next: SlotId,
    pub sends: Sends,
    /// It leaves no "cap or more" as it was, so any real state with at least these copies can take it.
    pub is_sure: bool,
}

pub struct Moves {
    /// Those with the fewest messages come first.
    pub steps: Vec<Move>,
    /// With [`Copies::Kept`]: steps that only send. They leave the slot as it is, so they can be taken any number of times.
    pub pumps: Vec<Move>,
}

/// Why a search cannot go on at once.
pub enum Pause {
    Failure(Failure),
    /// The next slot takes about this much work. Asking again does it.
    Costly(u64),
    TooWide,
}

impl From<Failure> for Pause {
    fn from(failure: Failure) -> Pause {
        Pause::Failure(failure)
    }
}

impl From<LimitExceeded> for Pause {
    fn from(exceeded: LimitExceeded) -> Pause {
        Pause::Failure(exceeded.into())
    }
}

pub struct Slots {
    pub copies: Copies,
    pub cap: u8,
    pub faults: Faults,
    pub has_reached_cap: bool,
    /// The highest cost of which notice has been given.
    allowance: u64,
    slots: Set<Slot>,
    /// These two are by slot.
    moves: Vec<Option<Rc<Moves>>>,
    images: Vec<Option<Box<[SlotId]>>>,
    received: HashMap<(SlotId, ParcelId, u8), SlotId>,
}

impl std::ops::Index<SlotId> for Slots {
    type Output = Slot;

    fn index(&self, slot: SlotId) -> &Slot {
        &self.slots[slot.0 as usize]
    }
}

impl Slots {
    pub fn new(copies: Copies, cap: u8, faults: Faults) -> Slots {
        Slots {
            copies,
            cap,
            faults,
            has_reached_cap: false,
            allowance: SMALL_COST,
            slots: Set::default(),
            moves: Vec::new(),
            images: Vec::new(),
            received: HashMap::new(),
        }
    }

    /// Drops the messages that cannot matter, and numbers what is left.
    pub fn number(&mut self, mut slot: Slot, machines: &mut Machines<'_>) -> SlotId {
        let Slot { local, has_crashed, .. } = slot;
        slot.buffer.retain(|&(message, count)| count > 0 && !has_crashed && !machines.is_idle(local, message));
        slot.buffer.sort_unstable();
        self.has_reached_cap |= slot.buffer.iter().any(|&(_, count)| count == self.cap);
        machines.work += 1;
        let (number, is_new) = self.slots.insert_full(slot);
        if is_new {
            self.moves.push(None);
            self.images.push(None);
        }
        SlotId(number as u32)
    }

    /// The slot with so many more copies of each message of the parcel.
    pub fn receive(&mut self, slot: SlotId, parcel: ParcelId, copies: u8, machines: &mut Machines<'_>) -> SlotId {
        if let Some(&known) = self.received.get(&(slot, parcel, copies)) {
            return known;
        }
        let mut filled = self[slot].clone();
        let known = filled.buffer.len();
        for &message in &*machines.contents(parcel) {
            match filled.buffer[..known].binary_search_by_key(&message, |&(message, _)| message) {
                Ok(at) => filled.buffer[at].1 = filled.buffer[at].1.saturating_add(copies).min(self.cap),
                Err(_) => filled.buffer.push((message, copies)),
            }
        }
        let filled = self.number(filled, machines);
        self.received.insert((slot, parcel, copies), filled);
        filled
    }

    /// Works out the slot's image under each symmetry.
    pub fn find_images(&mut self, slot: SlotId, machines: &mut Machines<'_>) -> Result<(), Failure> {
        if self.images[slot.0 as usize].is_some() {
            return Ok(());
        }
        let (Slot { local, buffer, has_crashed }, mut images) = (self[slot].clone(), Vec::new());
        for symmetry in 0..machines.symmetries.len() {
            let buffer = buffer.iter().map(|&(id, count)| (machines.message_image(id, symmetry), count)).collect();
            let image = Slot { local: machines.image(local, symmetry)?, buffer, has_crashed };
            images.push(self.number(image, machines));
        }
        self.images[slot.0 as usize] = Some(images.into());
        Ok(())
    }

    /// Empty before [`Slots::find_images`].
    pub fn images(&self, slot: SlotId) -> &[SlotId] {
        self.images[slot.0 as usize].as_deref().unwrap_or_default()
    }

    pub fn moves(&mut self, slot: SlotId, machines: &mut Machines<'_>) -> Result<Rc<Moves>, Pause> {
        if let Some(known) = &self.moves[slot.0 as usize] {
            return Ok(known.clone());
        }
        let mut moves = Moves { steps: Vec::new(), pumps: Vec::new() };
        if !self[slot].has_crashed && !machines.has_failed(self[slot].local) {
            self.give_notice(slot)?;
            let mut pumped = HashSet::new();
            for step in self.ticks(slot, machines)? {
                if step.next != slot || self.copies == Copies::Counted {
                    moves.steps.push(step);
                    continue;
                }
                let known = pumped.len();
                for &(to, parcel) in &*step.sends {
                    pumped.extend(machines.contents(parcel).iter().map(|&message| (to, message)));
                }
                if pumped.len() > known {
                    moves.pumps.push(step);
                }
            }
            moves.steps.extend(self.faults_of(slot, machines));
        }
        Ok(self.moves[slot.0 as usize].insert(Rc::new(moves)).clone())
    }

    fn give_notice(&mut self, slot: SlotId) -> Result<(), Pause> {
        let buffer = &self[slot].buffer;
        let ways = buffer.iter().map(|&(_, count)| 1 + self.left_of(count).len() as u64).fold(1, u64::saturating_mul);
        if ways > MOST_WAYS {
            return Err(Pause::TooWide);
        }
        let cost = ways + (ENGINE_WORK << buffer.len());
        if cost > self.allowance {
            self.allowance = cost;
            return Err(Pause::Costly(cost));
        }
        Ok(())
    }

    /// The counts that a delivery may leave of `count`.
    fn left_of(&self, count: u8) -> std::ops::Range<u8> {
        let highest = if count == self.cap { count } else { count - 1 };
        if self.copies == Copies::Kept { highest..highest + 1 } else { 0..highest + 1 }
    }

    /// One move for each different outcome of delivering a part of the buffer.
    fn ticks(&mut self, slot: SlotId, machines: &mut Machines<'_>) -> Result<Vec<Move>, Failure> {
        let Slot { local, buffer, .. } = self[slot].clone();
        let mut parts: Vec<u32> = (0..1 << buffer.len()).collect();
        parts.sort_by_key(|part| part.count_ones());
        let mut outcomes = Map::<(SlotId, Sends), Move>::default();
        for part in parts {
            let positions: Vec<usize> = (0..buffer.len()).filter(|at| part >> at & 1 == 1).collect();
            let delivery = machines.parcel(positions.iter().map(|&at| buffer[at].0).collect());
            let (local, sends) = machines.step(local, delivery)?;
            let mut left = buffer.clone();
            for &at in &positions {
                left[at].1 = self.left_of(buffer[at].1).start;
            }
            loop {
                machines.budget.check()?;
                let next = self.number(Slot { local, buffer: left.clone(), has_crashed: false }, machines);
                let is_sure = positions.iter().all(|&at| left[at].1 < buffer[at].1);
                if outcomes.get(&(next, sends.clone())).is_none_or(|known| is_sure && !known.is_sure) {
                    let taken = positions.iter().map(|&at| left[at]).collect();
                    let step = Move { kind: StepKind::Tick, taken, next, sends: sends.clone(), is_sure };
                    outcomes.insert((next, sends.clone()), step);
                }
                // The counts that are left go through their combinations like the wheels of an odometer.
                let can_rise = |&at: &usize| left[at].1 + 1 < self.left_of(buffer[at].1).end;
                let Some(wheel) = positions.iter().position(can_rise) else { break };
                left[positions[wheel]].1 += 1;
                for &at in &positions[..wheel] {
                    left[at].1 = self.left_of(buffer[at].1).start;
                }
            }
        }
        Ok(outcomes.into_values().collect())
    }

    /// A loss after which "the cap or more" stays is left out, since it only uses up a fault.
    fn faults_of(&mut self, slot: SlotId, machines: &mut Machines<'_>) -> Vec<Move> {
        let (before, mut faults) = (self[slot].clone(), Vec::new());
        if self.faults.losses > 0 {
            for at in 0..before.buffer.len() {
                let mut after = before.clone();
                after.buffer[at].1 -= 1;
                faults.push((StepKind::Loss, vec![after.buffer[at]], after));
            }
        }
        if self.faults.crashes > 0 {
            faults.push((StepKind::Crash, Vec::new(), Slot { has_crashed: true, ..before }));
        }
        let as_move = |(kind, taken, after): (_, Vec<_>, _)| {
            let next = self.number(after, machines);
            Move { kind, taken: taken.into(), next, sends: Sends::default(), is_sure: false }
        };
        faults.into_iter().map(as_move).collect()
    }
}
