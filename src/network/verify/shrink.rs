//! Makes a witness small: drops steps, deliveries and input facts for as long as it stays a race.

use super::Inputs;
use super::witness::{BLOCKING, Judge, PRODUCING, Witness};
use crate::network::simulate::Step;
use crate::network::{Fact, Map};
use crate::program::Type;
use crate::value::Value;

/// Bounds the replays, each counted by its steps and deliveries, so that a witness on a large input comes in good time.
const EFFORT: usize = 2_000_000;

struct Shrinker<'a> {
    judge: &'a Judge<'a>,
    witness: Witness,
    effort: usize,
}

pub fn shrink(judge: &Judge<'_>, witness: Witness) -> Witness {
    let mut shrinker = Shrinker { judge, witness, effort: 0 };
    loop {
        let before = size(&shrinker.witness);
        for run in [PRODUCING, BLOCKING] {
            shrinker.take_single_copies(run);
            shrinker.drop_steps(run);
            shrinker.drop_deliveries(run);
        }
        if judge.inputs == Inputs::All {
            shrinker.drop_input();
        }
        if size(&shrinker.witness) == before {
            break;
        }
    }
    if judge.inputs == Inputs::All {
        shrinker.renumber();
    }
    shrinker.witness
}

fn size(witness: &Witness) -> usize {
    witness.runs.iter().flatten().map(|step| 1 + step.messages.len()).chain(witness.input.iter().map(Vec::len)).sum()
}

impl Shrinker<'_> {
    /// Adopts `candidate` if its `runs` do what they should.
    fn attempt(&mut self, mut candidate: Witness, runs: &[usize]) -> bool {
        self.effort += size(&candidate);
        for &run in runs {
            match (self.effort < EFFORT).then(|| self.judge.confirm(&candidate, run)).flatten() {
                Some(taken) => candidate.runs[run] = taken,
                None => return false,
            }
        }
        self.witness = candidate;
        true
    }

    /// Tries to remove ever smaller stretches of a list, from its end. `keep_only` makes a witness of what is left.
    fn thin(&mut self, runs: &[usize], count: usize, keep_only: impl Fn(&Witness, &[bool]) -> Witness) {
        let (whole, mut is_kept, mut stretch) = (self.witness.clone(), vec![true; count], count);
        while stretch > 0 && self.effort < EFFORT {
            let left: Vec<usize> = (0..count).filter(|&position| is_kept[position]).collect();
            for dropped in left.rchunks(stretch) {
                dropped.iter().for_each(|&position| is_kept[position] = false);
                if self.effort >= EFFORT || !self.attempt(keep_only(&whole, &is_kept), runs) {
                    dropped.iter().for_each(|&position| is_kept[position] = true);
                }
            }
            stretch /= 2;
        }
    }

    fn take_single_copies(&mut self, run: usize) {
        let mut candidate = self.witness.clone();
        candidate.runs[run].iter_mut().flat_map(|step| &mut step.messages).for_each(|(_, copies)| *copies = 1);
        if candidate.runs != self.witness.runs {
            self.attempt(candidate, &[run]);
        }
    }

    fn drop_steps(&mut self, run: usize) {
        self.thin(&[run], self.witness.runs[run].len(), |whole, is_kept| {
            let mut candidate = whole.clone();
            retain_marked([&mut candidate.runs[run]], is_kept);
            candidate
        });
    }

    fn drop_deliveries(&mut self, run: usize) {
        self.thin(&[run], self.witness.runs[run].iter().map(|step| step.messages.len()).sum(), |whole, is_kept| {
            let mut candidate = whole.clone();
            retain_marked(candidate.runs[run].iter_mut().map(|step| &mut step.messages), is_kept);
            candidate
        });
    }

    fn drop_input(&mut self) {
        self.thin(&[PRODUCING, BLOCKING], self.witness.input.iter().map(Vec::len).sum(), |whole, is_kept| {
            let mut candidate = whole.clone();
            retain_marked(&mut candidate.input, is_kept);
            candidate
        });
    }

    /// Closes the gaps that dropped facts left among the made-up values.
    fn renumber(&mut self) {
        let (flat, mut candidate) = (self.judge.flat, self.witness.clone());
        let (mut names, mut count) = (Map::<Value, Value>::default(), 0);
        let mut rename = |value: &Value| {
            let type_ =
                [Type::Int, Type::Float, Type::Text].into_iter().find(|type_| type_.fit(value.clone()).is_some());
            match type_.filter(|_| !flat.constants.contains(value) && *value != Value::Null) {
                Some(type_) => names.entry(value.clone()).or_insert_with(|| flat.sample(type_, &mut count)).clone(),
                None => value.clone(),
            }
        };
        let delivered =
            candidate.runs.iter_mut().flatten().flat_map(|Step { messages, .. }| messages).map(|(message, _)| message);
        for Fact { values, .. } in
            [&mut candidate.fact].into_iter().chain(candidate.input.iter_mut().flatten()).chain(delivered)
        {
            *values = values.iter().map(&mut rename).collect();
        }
        self.attempt(candidate, &[PRODUCING, BLOCKING]);
    }
}

/// `is_kept` has an entry for each item of each list, in order.
fn retain_marked<'a, T: 'a>(lists: impl IntoIterator<Item = &'a mut Vec<T>>, is_kept: &[bool]) {
    let mut marks = is_kept.iter();
    lists.into_iter().for_each(|list| list.retain(|_| marks.next() == Some(&true)));
}
