//! A plan: the steps that find the derivations of a rule which use one given row.

use std::sync::Arc;

use super::Scope;
use super::bounds::Term;
use super::code::{Code, Register};
use crate::ir::{Generator, TableId};
use crate::store::Word;
use crate::value::Comparison;

/// How many bindings a batch has at most. With a power of two, its columns would compete for the same cache lines.
const LARGEST_BATCH: usize = 248;
/// How many words the batches of one plan may have together, which only a rule of hundreds of atoms comes near.
const MOST_WORDS: usize = 1 << 18;

pub struct Plan {
    /// One for each variable and each computed value, and the constants.
    pub registers: Vec<Word>,
    /// For a ranked table, the register for the highest rank among the rows so far.
    pub rank: Option<Register>,
    /// For a driver with stamps, the register for the stamp of the given row.
    pub stamp: Option<Register>,
    /// The tables whose rows are marked as premises, each with the register for the id of its row.
    pub premises: Vec<(TableId, Register)>,
    pub stages: Vec<Stage>,
    /// How many bindings it works on at a time.
    pub capacity: usize,
    /// By register.
    lives: Vec<LiveRange>,
}

/// From when a register has a value, until when that is needed. A stage reads at its `time`; at the next, it writes and
/// checks what it has written.
#[derive(Clone, Copy)]
struct LiveRange {
    written: u32,
    last_read: u32,
}

const NEVER: u32 = u32::MAX;

#[derive(Clone)]
pub struct Stage {
    pub step: Step,
    /// The constants that it is the first to read.
    pub constants: Vec<Register>,
    time: u32,
}

impl Plan {
    /// Works out which registers are live at each step, so that only those are copied.
    pub fn new(
        registers: Vec<Word>,
        rank: Option<Register>,
        stamp: Option<Register>,
        premises: Vec<(TableId, Register)>,
        steps: Vec<Step>,
    ) -> Plan {
        let mut lives = vec![LiveRange { written: NEVER, last_read: 0 }; registers.len()];
        for register in rank.into_iter().chain(stamp) {
            lives[register as usize] = LiveRange { written: 0, last_read: NEVER };
        }
        let mut stages = Vec::new();
        for (time, step) in (0..).step_by(2).zip(steps) {
            let (Uses { reads, writes, late_reads }, mut constants) = (step.registers(), Vec::new());
            for register in writes {
                lives[register as usize].written = time + 1;
            }
            for (registers, read_at) in [(reads, time), (late_reads, time + 1)] {
                for register in registers {
                    let life = &mut lives[register as usize];
                    // What is read and never written is a constant.
                    if life.written == NEVER {
                        life.written = time;
                        constants.push(register);
                    }
                    life.last_read = read_at;
                }
            }
            stages.push(Stage { step, constants, time });
        }
        for &(_, register) in &premises {
            lives[register as usize].last_read = NEVER;
        }
        for stage in &mut stages {
            if let Step::Given(access) | Step::Probe(Probe { access, .. }) = &mut stage.step {
                access.binds.retain(|&(_, register)| lives[register as usize].last_read > 0);
            }
        }
        let capacity = (MOST_WORDS / (1 + registers.len() * stages.len())).clamp(1, LARGEST_BATCH);
        Plan { registers, rank, stamp, premises, stages, capacity, lives }
    }

    /// The registers that have a value at `written`, which is still needed at `read`.
    #[inline]
    fn live(&self, written: u32, read: u32) -> impl Iterator<Item = Register> {
        let is_live = move |life: &LiveRange| life.written <= written && read <= life.last_read;
        (0..).zip(&self.lives).filter(move |(_, life)| is_live(life)).map(|(register, _)| register)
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
#[derive(Clone, Copy)]
pub struct Side {
    /// Whether its table is in the rule's recursion.
    pub scope: Scope,
    /// It stands before the atom of the given row.
    pub is_before_driver: bool,
}

/// One atom, and what to do with each of its rows.
#[derive(Clone)]
pub struct Access {
    pub table: TableId,
    pub side: Side,
    pub is_ranked: bool,
    /// The register for the id of its row, if that is marked as a premise.
    pub premise: Option<Register>,
    /// What the index, or the table as a whole, is asked for.
    pub key: Vec<Register>,
    /// Columns to copy to registers,
    pub binds: Vec<(u32, Register)>,
    /// and then columns to compare with registers.
    pub checks: Vec<(u32, Register)>,
}

#[derive(Clone)]
pub struct Probe {
    pub access: Access,
    pub index: usize,
    /// The index is a packed one, and the access counts only the columns that it keeps.
    pub is_packed: bool,
}

pub type Sum = Vec<Term<Code>>;

#[derive(Clone)]
pub enum Pattern {
    Bind(Register),
    Same(Register),
    Compound(Arc<str>, Vec<Pattern>),
}

#[derive(Clone)]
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
    /// Like a filter, but it keeps the bindings that meet a fault.
    Sieve(Code, Comparison, Code),
    Assign(Register, Code),
    Match(Code, Pattern),
    /// Gives the register each int between the two.
    Within(Register, Code, Code),
    IsWithin(Register, Code, Code),
    /// Gives the register each result of the generator.
    Member(Register, Generator, Vec<Code>),
    IsMember(Register, Generator, Vec<Code>),
    Head {
        head: Vec<Register>,
        tags: Vec<Register>,
    },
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
        self.writes.extend(access.premise);
        self.writes.extend(access.binds.iter().map(|&(_, register)| register));
        self.late_reads.extend(access.checks.iter().map(|&(_, register)| register));
    }

    fn add_pattern(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Same(register) => self.late_reads.push(*register),
            Pattern::Bind(register) => self.writes.push(*register),
            Pattern::Compound(_, parts) => {
                for part in parts {
                    self.add_pattern(part);
                }
            }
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
            Step::Shorter(pair) => {
                for (probe, other) in pair.iter() {
                    uses.add_access(&probe.access);
                    uses.late_reads.extend(&other.key);
                }
            }
            Step::Range { probe, lower, upper } => {
                uses.add_access(&probe.access);
                uses.reads.extend(lower.iter().chain(upper).flatten().flat_map(|term| term.value.registers()));
            }
            Step::Filter(left, _, right) => uses.reads = vec![*left, *right],
            Step::Sieve(left, _, right) => uses.reads = [left.registers(), right.registers()].concat(),
            Step::Assign(register, code) => (uses.reads, uses.writes) = (code.registers(), vec![*register]),
            Step::Match(code, pattern) => {
                uses.reads = code.registers();
                uses.add_pattern(pattern);
            }
            Step::IsWithin(each, low, high) => uses.reads = [low.registers(), high.registers(), vec![*each]].concat(),
            Step::Within(each, low, high) => {
                (uses.reads, uses.writes) = ([low.registers(), high.registers()].concat(), vec![*each])
            }
            Step::IsMember(each, _, arguments) => {
                uses.reads = arguments.iter().flat_map(Code::registers).chain([*each]).collect()
            }
            Step::Member(each, _, arguments) => {
                (uses.reads, uses.writes) = (arguments.iter().flat_map(Code::registers).collect(), vec![*each])
            }
            Step::Head { head, tags } => uses.reads = [&head[..], tags].concat(),
        }
        uses
    }
}
