//! Looks for an answer that keeps the choices of the last one.
//!
//! The old choices are assumed. While that fails, some of those in the unsatisfiable core are given up: at first one at
//! a time, and more of them as the conflicts add up. So the answer is near the last one, but not always the nearest.

use hashbrown::HashSet;

use super::encoding::Encoding;
use super::ground::Ground;
use crate::budget::LimitExceeded;
use crate::sat::{Lit, Verdict};

/// A tick may spend this many conflicts on keeping each choice that it can, and as many again on keeping most.
const PATIENCE: u64 = 4;
/// How many choices are given up one at a time.
const SINGLE_DROPS: usize = 32;

/// Like [`Encoding::search`]. If there is no answer, the SAT solver's core is among `required`.
pub fn search_near_last_answer(
    ground: &Ground,
    encoding: &mut Encoding,
    required: &[Lit],
    max_conflicts: u64,
) -> Result<Verdict, LimitExceeded> {
    let (mut taken, mut rejected, mut new) = (Vec::new(), Vec::new(), Vec::new());
    for atom in ground.choices() {
        let lit = encoding.circuit.lit(atom);
        match ground[atom].held {
            Some(true) => taken.push(lit),
            Some(false) => rejected.push(!lit),
            None => new.push(!lit),
        }
    }
    let mut kept = [taken, rejected].concat();

    // First, the old choices and no others. If that fails, it is mostly for what is new, so that is assumed first.
    if !new.is_empty() {
        let assumptions: Vec<Lit> = new.iter().chain(required.iter().rev()).chain(&kept).copied().collect();
        let verdict = encoding.search(ground, &assumptions, max_conflicts)?;
        if verdict != Verdict::Unsatisfiable {
            return Ok(verdict);
        }
    }

    let conflicts_before = encoding.circuit.sat.conflicts();
    let mut drops = 0;
    loop {
        let verdict = encoding.search(ground, &[required, &kept].concat(), max_conflicts)?;
        if verdict != Verdict::Unsatisfiable {
            return Ok(verdict);
        }
        let core: HashSet<Lit> = encoding.circuit.sat.core().into_iter().collect();
        let Some(last_in_core) = kept.iter().rposition(|lit| core.contains(lit)) else { return Ok(verdict) };
        drops += 1;
        // Each failed search counts as a conflict, which is no sign of a hard problem.
        let conflicts = (encoding.circuit.sat.conflicts() - conflicts_before).saturating_sub(drops as u64);
        if conflicts < PATIENCE && drops <= SINGLE_DROPS {
            kept.remove(last_in_core);
            // Those that the earlier choices rule out as well would only fail in their turn.
            let refuted: HashSet<Lit> = encoding.circuit.sat.refuted().iter().copied().collect();
            if refuted.len() > 1 {
                kept.retain(|lit| !refuted.contains(lit));
            }
        } else if conflicts < 2 * PATIENCE {
            kept.retain(|lit| !core.contains(lit));
        } else {
            kept.clear();
        }
    }
}
