//! A plan: the steps that find the derivations of a rule which use one given row.

use std::sync::Arc;

use super::code::{Code, Register};
use crate::ir::TableId;
use crate::store::Word;
use crate::value::Comparison;

/// How many bindings a batch has at most. With a power of two, its columns would compete for the same cache lines.
const MOST_ROOM: usize = 248;
/// How many words the batches of one plan may have together, which only a rule of hundreds of atoms comes near.
const MOST_WORDS: usize = 1 << 18;

#[derive(Debug)]
pub struct Plan {
    /// One for each variable and each computed value, and the constants.
    pub registers: Vec<Word>,
    /// In a recursion, the register for the highest rank among the rows so far.
    pub rank: Option<Register>,
    pub stages: Vec<Stage>,
    /// How many bindings it works on at a time.
    pub room: usize,
    /// By register: from when it has a value, until when that is needed. A stage reads at its `time`; at the next, it
    /// writes and checks what it has written.
    lives: Vec<[u32; 2]>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub step: Step,
    /// The constants that it is the first to read.
    pub constants: Vec<Register>,
    time: u32,
}

impl Plan {
    pub fn new(registers: Vec<Word>, rank: Option<Register>, steps: Vec<Step>) -> Plan {
        let mut lives = vec![[u32::MAX, 0]; registers.len()];
        rank.into_iter().for_each(|rank| lives[rank as usize] = [0, u32::MAX]);
        let mut stages = Vec::new();
        for (time, step) in (0..).step_by(2).zip(steps) {
            let (Uses { reads, writes, late_reads }, mut constants) = (step.registers(), Vec::new());
            writes.into_iter().for_each(|register| lives[register as usize][0] = time + 1);
            for (registers, read_at) in [(reads, time), (late_reads, time + 1)] {
                for register in registers {
                    let [from, until] = &mut lives[register as usize];
                    if *from == u32::MAX {
                        *from = time;
                        constants.push(register);
                    }
                    *until = read_at;
                }
            }
            stages.push(Stage { step, constants, time });
        }
        for stage in &mut stages {
            let is_read = |&(_, register): &(u32, Register)| lives[register as usize][1] > 0;
            match &mut stage.step {
                Step::Given(access) | Step::Probe(Probe { access, .. }) => access.binds.retain(is_read),
                _ => {}
            }
        }
        let room = (MOST_WORDS / (1 + registers.len() * stages.len())).clamp(1, MOST_ROOM);
        Plan { registers, rank, stages, room, lives }
    }

    /// The registers that have a value at `written`, which is still needed at `read`.
    #[inline]
    fn live(&self, written: u32, read: u32) -> impl Iterator<Item = Register> {
        (0..).zip(&self.lives).filter(move |(_, life)| life[0] <= written && read <= life[1]).map(|(own, _)| own)
    }

    /// What a new binding needs of the one that it extends.
    #[inline]
    pub fn carried(&self, stage: &Stage) -> impl Iterator<Item = Register> {
        self.live(stage.time, stage.time + 1)
    }

    #[inline]
    pub fn live_within(&self, stage: &Stage) -> impl Iterator<Item = Register> {
        self.live(stage.time + 1, stage.time + 1)
    }

    #[inline]
    pub fn live_after(&self, stage: &Stage) -> impl Iterator<Item = Register> {
        self.live(stage.time + 1, stage.time + 2)
    }
}

/// Which version of its table an atom sees depends on where it stands, so that each derivation is found once.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    /// Outside the rule's recursion, and before the atom of the given row.
    OuterBefore,
    OuterAfter,
    InnerBefore,
    InnerAfter,
}

/// One atom, and what to do with each of its rows.
#[derive(Clone, Debug)]
pub struct Access {
    pub table: TableId,
    pub side: Side,
    pub is_ranked: bool,
    /// What the index, or the table as a whole, is asked for.
    pub key: Vec<Register>,
    /// Columns to copy to registers,
    pub binds: Vec<(u32, Register)>,
    /// and then columns to compare with registers.
    pub checks: Vec<(u32, Register)>,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub access: Access,
    pub index: usize,
    /// The index is a packed one, and the access counts only the columns that it keeps.
    pub is_packed: bool,
}

/// A sum, of each term with whether it is subtracted.
pub type Sum = Vec<(bool, Code)>;

#[derive(Clone, Debug)]
pub enum Pattern {
    Bind(Register),
    Same(Register),
    Compound(Arc<str>, Vec<Pattern>),
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Takes apart the given row.
    Given(Access),
    Present(Access),
    Absent(Access),
    Probe(Probe),
    /// Two atoms that bind the same variables: walks the one with fewer rows, and looks each up in the other.
    Shorter(Box<[(Probe, Access); 2]>),
    /// The rows whose ordered column lies roughly between the sums. A later step makes the exact comparison.
    Range {
        probe: Probe,
        lower: Vec<Sum>,
        upper: Vec<Sum>,
    },
    Filter(Register, Comparison, Register),
    Assign(Register, Code),
    Match(Code, Pattern),
    /// Gives the register each int between the two.
    Within(Register, Code, Code),
    IsWithin(Register, Code, Code),
    Head(Vec<Register>),
}

#[derive(Default)]
pub struct Uses {
    pub reads: Vec<Register>,
    pub writes: Vec<Register>,
    /// Read after the writes.
    pub late_reads: Vec<Register>,
}

impl Uses {
    fn add_access(&mut self, access: &Access) {
        self.reads.extend(&access.key);
        self.writes.extend(access.binds.iter().map(|&(_, register)| register));
        self.late_reads.extend(access.checks.iter().map(|&(_, register)| register));
    }

    fn add_pattern(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Same(register) => self.late_reads.push(*register),
            Pattern::Bind(register) => self.writes.push(*register),
            Pattern::Compound(_, parts) => parts.iter().for_each(|part| self.add_pattern(part)),
        }
    }
}

impl Step {
    pub fn registers(&self) -> Uses {
        let mut uses = Uses::default();
        match self {
            Step::Given(access) | Step::Present(access) | Step::Absent(access) | Step::Probe(Probe { access, .. }) => {
                uses.add_access(access)
            }
            Step::Shorter(pair) => pair.iter().for_each(|(probe, other)| {
                uses.add_access(&probe.access);
                uses.late_reads.extend(&other.key);
            }),
            Step::Range { probe, lower, upper } => {
                uses.add_access(&probe.access);
                uses.reads.extend(lower.iter().chain(upper).flatten().flat_map(|(_, term)| term.registers()));
            }
            Step::Filter(left, _, right) => uses.reads = vec![*left, *right],
            Step::Assign(register, code) => (uses.reads, uses.writes) = (code.registers(), vec![*register]),
            Step::Match(code, pattern) => {
                uses.reads = code.registers();
                uses.add_pattern(pattern);
            }
            Step::IsWithin(each, low, high) => uses.reads = [low.registers(), high.registers(), vec![*each]].concat(),
            Step::Within(each, low, high) => {
                (uses.reads, uses.writes) = ([low.registers(), high.registers()].concat(), vec![*each])
            }
            Step::Head(registers) => uses.reads = registers.clone(),
        }
        uses
    }
}
