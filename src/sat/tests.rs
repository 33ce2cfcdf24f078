//! The propagators against trying every assignment.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Lit, NO_LIMIT, Solver, Support, Verdict};
use crate::budget::Budget;

const VARIABLES: usize = 9;

/// A literal as a variable's position and a sign. An assignment is a set of bits.
type Plain = (usize, bool);

fn random_literal(rng: &mut Rng) -> Plain {
    (rng.usize(..VARIABLES), rng.bool())
}

fn holds((variable, sign): Plain, assignment: u32) -> bool {
    (assignment >> variable & 1 == 1) == sign
}

/// Lists the models under `assumptions`, and leaves the solver able to find them again.
fn models(solver: &mut Solver, lits: &[Lit], assumptions: &[Lit]) -> BTreeSet<u32> {
    let listing = solver.fresh();
    let mut found = BTreeSet::new();
    while solver.solve(&[assumptions, &[listing]].concat()).unwrap() {
        assert!(found.insert((0..lits.len()).map(|at| u32::from(solver.value(lits[at])) << at).sum()));
        let differs: Vec<Lit> = lits.iter().map(|&lit| lit.signed(!solver.value(lit))).collect();
        solver.add(differs.into_iter().chain([!listing]));
    }
    solver.add([!listing]);
    found
}

#[test]
fn thresholds_tell_the_sum_as_sums_come_and_go() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut solver = Solver::new(&Budget::default());
        let lits: Vec<Lit> = (0..VARIABLES).map(|_| solver.fresh()).collect();
        let mut always: BTreeSet<u32> = (0..1 << VARIABLES).collect();
        for _ in 0..4 {
            let weights = if rng.bool() { 1..2 } else { -6..9 };
            let terms: Vec<(i128, Plain)> =
                (0..rng.usize(..12)).map(|_| (rng.i128(weights.clone()), random_literal(&mut rng))).collect();
            let value =
                |assignment| -> i128 { terms.iter().filter(|term| holds(term.1, assignment)).map(|term| term.0).sum() };
            let sum = solver.sum(terms.iter().map(|&(weight, (variable, sign))| (weight, lits[variable].signed(sign))));

            // The clause: the sum is on one side of one of the bounds, or the variable has its value.
            let (mut clause, mut expected) = (Vec::new(), BTreeSet::new());
            for _ in 0..rng.usize(1..4) {
                let (bound, sign) = (value(rng.u32(..)) + rng.i128(0..2), rng.bool());
                clause.push(solver.at_least(sum, bound).signed(sign));
                expected.extend(always.iter().filter(|&&assignment| (value(assignment) >= bound) == sign));
            }
            if rng.u8(..4) == 0 {
                let (variable, sign) = random_literal(&mut rng);
                clause.push(lits[variable].signed(sign));
                expected.extend(always.iter().filter(|&&assignment| holds((variable, sign), assignment)));
            }
            if rng.bool() {
                solver.add(clause);
                assert_eq!(models(&mut solver, &lits, &[]), expected, "seed {seed}");
                always = expected;
            } else {
                let selector = solver.fresh();
                solver.add(clause.into_iter().chain([!selector]));
                assert_eq!(models(&mut solver, &lits, &[selector]), expected, "seed {seed}");
                solver.add([!selector]);
                solver.drop_sum(sum);
            }
        }
    }
}

#[test]
fn models_hold_only_atoms_that_can_be_derived() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut solver = Solver::new(&Budget::default());
        let lits: Vec<Lit> = (0..VARIABLES).map(|_| solver.fresh()).collect();
        // Each rule lets its head hold if a condition and the needed atoms do.
        let mut rules: Vec<(usize, Plain, Vec<usize>)> = Vec::new();
        let mut supports = Vec::new();
        for _ in 0..rng.usize(10..30) {
            let (head, (variable, sign)) = (rng.usize(..VARIABLES), random_literal(&mut rng));
            let needs: Vec<usize> = (0..rng.usize(..3)).map(|_| rng.usize(..VARIABLES)).collect();
            let body = solver.and(needs.iter().map(|&atom| lits[atom]).chain([lits[variable].signed(sign)]));
            supports.push(Support::conjunction(head, body, needs.clone()));
            rules.push((head, (variable, sign), needs));
        }
        solver.require_founded(&lits, supports);

        let is_founded = |&assignment: &u32| {
            let mut derived = 0;
            for (head, condition, needs) in rules.iter().cycle().take(VARIABLES * rules.len()) {
                if holds(*condition, assignment) && needs.iter().all(|&atom| holds((atom, true), derived)) {
                    derived |= assignment & 1 << head;
                }
            }
            derived == assignment
        };
        let expected: BTreeSet<u32> = (0..1 << VARIABLES).filter(is_founded).collect();
        assert_eq!(models(&mut solver, &lits, &[]), expected, "seed {seed}");
    }
}

#[test]
fn a_search_gives_up_after_its_conflicts_and_can_go_on() {
    // Seven pigeons do not fit into six holes.
    let mut solver = Solver::new(&Budget::default());
    let sits: Vec<Vec<Lit>> = (0..7).map(|_| (0..6).map(|_| solver.fresh()).collect()).collect();
    for holes in &sits {
        solver.add(holes.iter().copied());
    }
    for hole in 0..6 {
        let pigeons = solver.sum(sits.iter().map(|holes| (1, holes[hole])));
        let is_crowded = solver.at_least(pigeons, 2);
        solver.add([!is_crowded]);
    }
    assert_eq!(solver.solve_until(&[], 10), Ok(Verdict::OutOfConflicts));
    assert_eq!(solver.solve_until(&[], NO_LIMIT), Ok(Verdict::Unsatisfiable));
}
