//! A plan: the steps that find the derivations of a rule which use one given row.

use std::sync::Arc;

use super::code::{Code, Register};
use crate::engine::Word;
use crate::ir::TableId;
use crate::value::Comparison;

#[derive(Debug)]
pub struct Plan {
    /// The registers at the start: one for each variable, then the constants.
    pub registers: Vec<Word>,
    /// How to take apart the given row.
    pub start: Option<Access>,
    pub steps: Vec<Step>,
    pub head: Vec<Register>,
    /// If the first lookup is by columns of the given row: its step, and those columns. It can be fetched ahead.
    pub first_lookup: Option<(usize, Vec<u32>)>,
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
    /// `Compare` on two registers.
    Filter(Register, Comparison, Register),
    Compare(Code, Comparison, Code),
    Assign(Register, Code),
    Match(Code, Pattern),
    /// Gives the register each int between the two.
    Within(Register, Code, Code),
    IsWithin(Register, Code, Code),
}

impl Access {
    fn registers(&self) -> [Vec<Register>; 2] {
        let second = |pairs: &[(u32, Register)]| pairs.iter().map(|&(_, register)| register).collect::<Vec<_>>();
        [[self.key.clone(), second(&self.checks)].concat(), second(&self.binds)]
    }
}

impl Pattern {
    fn registers(&self, found: &mut [Vec<Register>; 2]) {
        match self {
            Pattern::Same(register) => found[0].push(*register),
            Pattern::Bind(register) => found[1].push(*register),
            Pattern::Compound(_, parts) => parts.iter().for_each(|part| part.registers(found)),
        }
    }
}

impl Step {
    /// The one atom that it looks up.
    #[inline(always)]
    pub fn access(&self) -> Option<&Access> {
        match self {
            Step::Probe(Probe { access, .. }) | Step::Present(access) | Step::Absent(access) => Some(access),
            _ => None,
        }
    }

    /// The registers that it reads, and those that it writes.
    pub fn registers(&self) -> [Vec<Register>; 2] {
        match self {
            Step::Present(access) | Step::Absent(access) | Step::Probe(Probe { access, .. }) => access.registers(),
            Step::Shorter(pair) => {
                let [reads, writes] = pair[0].0.access.registers();
                [[reads, pair[1].0.access.key.clone()].concat(), writes]
            }
            Step::Range { probe, lower, upper } => {
                let [mut reads, writes] = probe.access.registers();
                reads.extend(lower.iter().chain(upper).flatten().flat_map(|(_, term)| term.registers()));
                [reads, writes]
            }
            Step::Filter(left, _, right) => [vec![*left, *right], Vec::new()],
            Step::Compare(left, _, right) => [[left.registers(), right.registers()].concat(), Vec::new()],
            Step::Assign(register, code) => [code.registers(), vec![*register]],
            Step::Match(code, pattern) => {
                let mut found = [code.registers(), Vec::new()];
                pattern.registers(&mut found);
                found
            }
            Step::IsWithin(register, low, high) => {
                [[low.registers(), high.registers(), vec![*register]].concat(), Vec::new()]
            }
            Step::Within(register, low, high) => [[low.registers(), high.registers()].concat(), vec![*register]],
        }
    }
}
