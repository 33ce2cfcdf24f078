//! Finds an answer of least cost, one priority after the other.
//!
//! Two searches take turns on each priority, with a growing allowance of conflicts. Branch and bound demands an answer
//! that costs less than the best so far, and tightens that bound with each one it finds. The search by unsatisfiable
//! cores (`cores`) raises a lower bound. The first is quick to find good answers, and the second to prove that many
//! independent costs cannot be avoided. Bounds are assumptions, so all that is learnt stays true at later ticks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::circuit::Circuit;
use super::cores::Cores;
use super::encoding::Encoding;
use super::ground::{AtomId, Ground};
use super::keep;
use crate::budget::LimitExceeded;
use crate::sat::{Lit, NO_LIMIT, SumId, Verdict};

/// The allowance of conflicts for the first turn. It doubles with each round.
const FIRST_TURN: u64 = 16;
/// The conflicts for a try that is not needed for the result: a leap of the bound, or going back to old choices.
const SIDE_TRIP: u64 = 100;

/// The cost tuples of one priority.
#[derive(Clone)]
struct Level {
    priority: i64,
    tuples: Vec<(i128, AtomId)>,
    sum: SumId,
}

impl Level {
    fn cost(&self, answer: &[bool]) -> i128 {
        self.tuples.iter().filter(|(_, atom)| answer[atom.index()]).map(|(weight, _)| weight).sum()
    }

    fn terms(&self, circuit: &Circuit) -> Vec<(i128, Lit)> {
        self.tuples.iter().map(|&(weight, atom)| (weight, circuit.lit(atom))).collect()
    }
}

/// The sums that are minimised, the highest priority first.
#[derive(Default)]
pub struct Objective(Vec<Level>);

impl Objective {
    /// A priority whose tuples are the same as before keeps its sum, and so what was learnt about its bounds.
    pub fn update(&mut self, ground: &Ground, circuit: &mut Circuit) {
        let mut by_priority: BTreeMap<Reverse<i64>, Vec<(i128, AtomId)>> = BTreeMap::new();
        for tuple in ground.cost_tuples() {
            by_priority.entry(Reverse(tuple.priority)).or_default().push((tuple.weight.into(), tuple.atom));
        }
        let mut kept = BTreeMap::new();
        for level in self.0.drain(..) {
            if by_priority.get(&Reverse(level.priority)) == Some(&level.tuples) {
                kept.insert(level.priority, level.sum);
            } else {
                circuit.sat.drop_sum(level.sum);
            }
        }
        for (Reverse(priority), tuples) in by_priority {
            let sum = kept.remove(&priority).unwrap_or_else(|| {
                let terms: Vec<_> = tuples.iter().map(|&(weight, atom)| (weight, circuit.lit(atom))).collect();
                circuit.sat.sum(terms)
            });
            self.0.push(Level { priority, tuples, sum });
        }
    }
}

/// What is known of the least cost at one priority.
struct Bounds {
    /// No answer costs less.
    lower: i128,
    /// What the best answer so far costs.
    upper: i128,
}

pub struct Optimiser<'a> {
    ground: &'a Ground,
    encoding: &'a mut Encoding,
    /// The selectors, and what makes an answer optimal at the priorities that are done.
    assumptions: Vec<Lit>,
    /// The best answer so far, by atom. Only a strictly better one replaces it.
    best: Vec<bool>,
    has_improved: bool,
    /// The sums that the cores have needed.
    counters: Vec<SumId>,
}

impl<'a> Optimiser<'a> {
    /// Starts from the answer that `encoding` has just found.
    pub fn new(ground: &'a Ground, encoding: &'a mut Encoding) -> Optimiser<'a> {
        let (assumptions, best) = (encoding.assumptions(), encoding.circuit.model(ground));
        Optimiser { ground, encoding, assumptions, best, has_improved: false, counters: Vec::new() }
    }

    /// The best answer so far, also after a limit was exceeded. The encoding goes on to allow all answers.
    pub fn into_best(self) -> Vec<bool> {
        for counter in self.counters {
            self.encoding.circuit.sat.drop_sum(counter);
        }
        self.best
    }

    /// After [`Optimiser::minimise`]: rules out for good all answers that are not optimal.
    pub fn forbid_worse(self) {
        for lit in self.assumptions {
            self.encoding.circuit.sat.add([lit]);
        }
    }

    pub fn minimise(&mut self) -> Result<(), LimitExceeded> {
        for level in self.encoding.objective.0.clone() {
            self.minimise_level(&level)?;
        }
        Ok(())
    }

    fn conflicts(&self) -> u64 {
        self.encoding.circuit.sat.conflicts()
    }

    fn search(&mut self, also: &[Lit], max_conflicts: u64) -> Result<Verdict, LimitExceeded> {
        self.encoding.search(self.ground, &[&self.assumptions, also].concat(), max_conflicts)
    }

    fn costs_at_most(&mut self, level: &Level, bound: i128) -> Lit {
        !self.encoding.circuit.sat.at_least(level.sum, bound + 1)
    }

    fn minimise_level(&mut self, level: &Level) -> Result<(), LimitExceeded> {
        let mut cores = Cores::new(level.terms(&self.encoding.circuit), &self.encoding.circuit.sat);
        let mut bounds = Bounds { lower: cores.lower_bound(), upper: level.cost(&self.best) };
        let mut turn = FIRST_TURN;
        while bounds.lower < bounds.upper {
            if turn > FIRST_TURN {
                self.return_to_best()?;
            }
            self.lower_upper_bound(level, &mut bounds, self.conflicts() + turn)?;
            self.raise_lower_bound(level, &mut bounds, &mut cores, self.conflicts() + turn)?;
            turn *= 2;
        }
        assert_eq!(bounds.lower, bounds.upper, "no answer costs less than the lower bound");

        // The bound alone says it all, but what the cores tell propagates far better.
        let is_optimal = self.costs_at_most(level, bounds.upper);
        self.assumptions.push(is_optimal);
        self.assumptions.extend(cores.implied_by_cost(bounds.upper));
        Ok(())
    }

    /// Finds the best answer again. The SAT solver tries the values first that it had last, so it goes on from there.
    fn return_to_best(&mut self) -> Result<(), LimitExceeded> {
        let as_in_best = |choice: AtomId| self.encoding.circuit.lit(choice).signed(self.best[choice.index()]);
        let choices: Vec<Lit> = self.ground.choices().map(as_in_best).collect();
        self.search(&choices, self.conflicts() + SIDE_TRIP)?;
        Ok(())
    }

    /// Takes the answer that was just found, if it is better.
    fn consider_answer(&mut self, level: &Level, bounds: &mut Bounds) {
        let answer = self.encoding.circuit.model(self.ground);
        let cost = level.cost(&answer);
        if cost < bounds.upper {
            bounds.upper = cost;
            self.best = answer;
            self.has_improved = true;
        }
    }

    /// Branch and bound. After a success it asks for twice the gain, so that a poor start takes few steps.
    fn lower_upper_bound(
        &mut self,
        level: &Level,
        bounds: &mut Bounds,
        max_conflicts: u64,
    ) -> Result<(), LimitExceeded> {
        let mut gain = 1;
        while bounds.lower < bounds.upper && self.conflicts() < max_conflicts {
            let (before, target) = (bounds.upper, bounds.lower.max(bounds.upper - gain));
            let is_leap = target < before - 1;
            let limit = if is_leap { max_conflicts.min(self.conflicts() + SIDE_TRIP) } else { max_conflicts };
            let meets_target = self.costs_at_most(level, target);
            gain = 1;
            match self.search(&[meets_target], limit)? {
                Verdict::Satisfiable => {
                    self.consider_answer(level, bounds);
                    gain = 2 * (before - bounds.upper);
                }
                Verdict::Unsatisfiable => bounds.lower = target + 1,
                Verdict::OutOfConflicts => {}
            }
        }
        Ok(())
    }

    fn raise_lower_bound(
        &mut self,
        level: &Level,
        bounds: &mut Bounds,
        cores: &mut Cores,
        max_conflicts: u64,
    ) -> Result<(), LimitExceeded> {
        while bounds.lower < bounds.upper {
            match self.search(&cores.assumptions(), max_conflicts)? {
                Verdict::Satisfiable => {
                    self.consider_answer(level, bounds);
                    let goes_on = cores.widen(&mut self.encoding.circuit.sat, &mut self.counters);
                    assert!(goes_on || bounds.lower == bounds.upper, "an answer without further costs is optimal");
                }
                Verdict::Unsatisfiable => {
                    cores.add_core(&self.encoding.circuit.sat.core());
                    bounds.lower = bounds.lower.max(cores.lower_bound());
                }
                Verdict::OutOfConflicts => break,
            }
        }
        Ok(())
    }

    /// After [`Optimiser::minimise`]: takes back changes to the last answer that did not lower the cost, if that is easy.
    pub fn restore_old_choices(&mut self) -> Result<(), LimitExceeded> {
        if self.has_improved {
            let limit = self.conflicts() + SIDE_TRIP;
            let verdict = keep::search_near_last_answer(self.ground, self.encoding, &self.assumptions, limit)?;
            if verdict == Verdict::Satisfiable {
                self.best = self.encoding.circuit.model(self.ground);
            }
        }
        Ok(())
    }

    /// After [`Optimiser::minimise`]: the priorities that are not written as constants, and have no tuple in the best
    /// answer, but have one in another optimal answer.
    pub fn priorities_of_other_answers(&mut self) -> Result<Vec<i64>, LimitExceeded> {
        let mut priorities = Vec::new();
        for level in self.encoding.objective.0.clone() {
            // Those tuples would have to cost 0 together.
            if level.tuples.iter().all(|&(weight, _)| weight > 0)
                || level.tuples.iter().any(|(_, atom)| self.best[atom.index()])
                || self.ground.schema.written_priorities.contains(&level.priority)
            {
                continue;
            }
            let terms = level.terms(&self.encoding.circuit);
            let has_a_tuple = self.encoding.circuit.sat.or(terms.into_iter().map(|(_, lit)| lit));
            if self.search(&[has_a_tuple], NO_LIMIT)? == Verdict::Satisfiable {
                priorities.push(level.priority);
            }
        }
        Ok(priorities)
    }
}
