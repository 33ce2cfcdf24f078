//! Programs as queries: `x` is each letter at whose tick the program shows its one atom.

use super::{Marks, Query, Symbols};
use crate::diagnostic::Sources;
use crate::program::Program;
use crate::words::automata::{START, State, explore};
use crate::words::explorer::{Machine, only_stream};
use crate::words::hyper::Alphabet;
use crate::words::{Limits, NoResult, Result};

/// How far the marked letter has got.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    Unmarked(State),
    /// This many letters were read after it, and its tick is still held back.
    Waiting(State, usize),
    Selected,
    Dead,
}

impl Query {
    pub fn from_program(
        program: &Program,
        sources: &Sources,
        alphabet: &Alphabet,
        limits: Limits<'_>,
    ) -> Result<Query> {
        let stream = only_stream(program, "a query program")?;
        if !matches!(&program.shown[..], [shown] if program[shown.relation].arity() == 0) {
            let message =
                "a query program shows one relation, without columns; choose it with a line such as `#show hit.`";
            return Err(NoResult::Error(message.into()));
        }
        let letters: Vec<_> = alphabet.values().cloned().collect();
        let machine = Machine::explore(program, sources, stream, &letters, limits)?;
        let holds = |shown: u32| !machine.shown[shown].is_empty();
        let step = |phase: Phase, letter: usize, marks: Marks| {
            let (state, read_after) = match (phase, marks) {
                (Phase::Unmarked(state), 0) => return Phase::Unmarked(machine.table.next(state, letter)),
                (Phase::Unmarked(state), _) => (state, 0),
                (Phase::Waiting(state, letters), 0) => (state, letters + 1),
                (Phase::Selected, 0) => return Phase::Selected,
                _ => return Phase::Dead,
            };
            match read_after < machine.delay {
                true => Phase::Waiting(machine.table.next(state, letter), read_after),
                false if holds(machine.outputs[machine.table.transition(state, letter)]) => Phase::Selected,
                false => Phase::Dead,
            }
        };
        let symbols =
            Symbols { class_of: (0..letters.len() as u32).collect(), classes: letters.len(), mark_sets: vec![0, 1] };
        let (table, phases) = explore(Phase::Unmarked(START), symbols.len(), limits, |&phase, symbol| {
            symbols.meaning(symbol).map_or(Phase::Dead, |(letter, marks)| step(phase, letter as usize, marks))
        })?;
        let accepts = |phase: &Phase| match *phase {
            Phase::Waiting(state, letters) => {
                machine.endings[state as usize].iter().nth_back(letters).is_some_and(|&shown| holds(shown))
            }
            phase => phase == Phase::Selected,
        };
        Query::minimal(
            vec!["x".into()],
            symbols,
            &table,
            &phases.iter().map(accepts).collect::<Vec<_>>(),
            limits.budget,
        )
    }
}
