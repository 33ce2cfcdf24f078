//! Explains why there is no answer, by an unsatisfiable core of rule instances.
//!
//! Each instance gets a selector of its own, and the SAT solver tells which of them its refutation used. A small core is
//! then made minimal by deletion: each instance is left out in turn, and stays out if there is still no answer.

use super::encoding::Encoding;
use super::ground::{Ground, Instance, Origin};
use super::selectors::Subject;
use crate::budget::LimitExceeded;
use crate::sat::{Lit, Verdict};

/// All searches for one explanation share so many conflicts. A longer refutation would be slow to repeat with all these
/// selectors, and its core too large to read.
const MOST_CONFLICTS: u64 = 2000;
/// A core of at most this many instances is made minimal.
const SMALL_CORE: usize = 24;

/// Instances that cannot all be satisfied: constraints, if any take part. It is empty if the conflicts run out.
/// `encoding` is new, and has a selector for each instance.
pub fn unsatisfiable_core(ground: &Ground, encoding: &mut Encoding) -> Result<Vec<Origin>, LimitExceeded> {
    let mut suspects = Vec::new();
    for selector in encoding.assumptions() {
        if instance_of(ground, encoding, selector).is_some() {
            suspects.push(selector);
        } else {
            encoding.circuit.sat.add([selector]);
        }
    }
    if encoding.search(ground, &suspects, MOST_CONFLICTS)? != Verdict::Unsatisfiable {
        return Ok(Vec::new());
    }
    let mut core = encoding.circuit.sat.core();
    core.sort_unstable();
    if core.len() <= SMALL_CORE {
        for at in (0..core.len()).rev() {
            let left_out = core.remove(at);
            if encoding.search(ground, &core, MOST_CONFLICTS)? != Verdict::Unsatisfiable {
                core.insert(at, left_out);
            }
        }
    }
    let mut instances: Vec<&Instance> =
        core.into_iter().filter_map(|selector| instance_of(ground, encoding, selector)).collect();
    if instances.iter().any(|instance| instance.is_constraint()) {
        instances.retain(|instance| instance.is_constraint());
    }
    Ok(instances.into_iter().map(|instance| instance.origin).collect())
}

fn instance_of<'a>(ground: &'a Ground, encoding: &Encoding, selector: Lit) -> Option<&'a Instance> {
    match encoding.selectors.subjects(selector)? {
        [Subject::Instance(id)] => Some(&ground[*id]),
        _ => None,
    }
}
