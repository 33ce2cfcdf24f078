//! Finds unfounded sets during propagation, with source pointers (as in smodels and clasp).
//!
//! Atoms on a positive loop could hold only because of each other. To prevent that, each atom that is not false has a
//! *source*: a support whose body is not false, and whose needed atoms got their sources earlier. When a body becomes
//! false, the atoms that rest on it lose their sources and look for others. Those that find none are *unfounded*, and
//! so false. Sources stay valid on backtracking, so the work is in proportion to what a decision disturbs.

use super::Lit;
use super::theory::{Assignment, Conflict, Reason};

/// A way to derive an atom. Atoms are given by their position.
pub struct Support {
    pub head: usize,
    pub body: Lit,
    /// The atoms on a loop with the head that the body needs, each with a weight.
    pub needs: Vec<(usize, i128)>,
    /// How much of that weight it can do without. If that is more than 0, an atom that is false must have no support
    /// whose body is not.
    pub slack: i128,
}

impl Support {
    /// A support that needs all these atoms. The clauses must make its body false if one of them is.
    pub fn conjunction(head: usize, body: Lit, needs: impl IntoIterator<Item = usize>) -> Support {
        Support { head, body, needs: needs.into_iter().map(|atom| (atom, 1)).collect(), slack: 0 }
    }
}

struct Atom {
    lit: Lit,
    supports: Vec<usize>,
    /// The supports that need it, with its weight there.
    dependents: Vec<(usize, i128)>,
    source: Option<usize>,
    /// It is in `Unfounded::pending` or `Unfounded::postponed`.
    is_listed: bool,
    /// It is in the unfounded set that is being collected.
    is_in_set: bool,
}

/// The lengths of the lists that backtracking shortens.
#[derive(Clone, Copy)]
pub struct Mark {
    postponed: usize,
    reasons: usize,
}

#[derive(Default)]
pub struct Unfounded {
    atoms: Vec<Atom>,
    supports: Vec<Support>,
    /// By support: the weight of the needed atoms that have no source, less its slack.
    missing: Vec<i128>,
    /// By literal: the supports whose body it makes false.
    watches: Vec<Vec<usize>>,
    /// Each atom without a source is in one of these two. The postponed ones are false, and need none for now.
    pending: Vec<usize>,
    postponed: Vec<usize>,
    /// The reasons for the unfounded sets on the trail, one after the other.
    pub reasons: Vec<Lit>,
    stack: Vec<usize>,
}

impl Unfounded {
    pub fn new(lits: &[Lit], supports: Vec<Support>) -> Unfounded {
        let atom = |&lit| Atom {
            lit,
            supports: Vec::new(),
            dependents: Vec::new(),
            source: None,
            is_listed: true,
            is_in_set: false,
        };
        let mut atoms: Vec<Atom> = lits.iter().map(atom).collect();
        let (mut watches, mut missing) = (Vec::new(), Vec::new());
        for (id, support) in supports.iter().enumerate() {
            atoms[support.head].supports.push(id);
            missing.push(-support.slack);
            for &(needed, weight) in &support.needs {
                atoms[needed].dependents.push((id, weight));
                missing[id] += weight;
            }
            let falsifier = (!support.body).index();
            if watches.len() <= falsifier {
                watches.resize(falsifier + 1, Vec::new());
            }
            watches[falsifier].push(id);
        }
        Unfounded { pending: (0..atoms.len()).collect(), atoms, supports, missing, watches, ..Unfounded::default() }
    }

    pub fn mark(&self) -> Mark {
        Mark { postponed: self.postponed.len(), reasons: self.reasons.len() }
    }

    pub fn backtrack(&mut self, mark: Mark) {
        self.pending.extend(self.postponed.drain(mark.postponed..));
        self.reasons.truncate(mark.reasons);
    }

    /// Takes away the sources that rest on a body which `lit` makes false.
    #[inline]
    pub fn note_true(&mut self, lit: Lit) {
        let Some(falsified) = self.watches.get(lit.index()) else { return };
        self.stack.extend(falsified);
        while let Some(support) = self.stack.pop() {
            let head = self.supports[support].head;
            let atom = &mut self.atoms[head];
            if atom.source != Some(support) {
                continue;
            }
            atom.source = None;
            if !atom.is_listed {
                atom.is_listed = true;
                self.pending.push(head);
            }
            for &(dependent, weight) in &atom.dependents {
                // Even a support with enough slack stops being a source, since what it has left may rest on its head.
                if self.missing[dependent] <= 0 {
                    self.stack.push(dependent);
                }
                self.missing[dependent] += weight;
            }
        }
    }

    /// Finds new sources, and makes one unfounded set false if there is any. The clauses must imply nothing more.
    pub fn propagate(&mut self, assignment: &mut Assignment<'_, '_>) -> Result<(), Conflict> {
        for at in 0..self.pending.len() {
            self.find_source(self.pending[at], assignment);
        }
        while let Some(&id) = self.pending.last() {
            let atom = &mut self.atoms[id];
            if atom.source.is_some() {
                atom.is_listed = false;
            } else if assignment.is_false(atom.lit) {
                self.postponed.push(id);
            } else {
                let set = self.unfounded_set(id, assignment);
                return self.falsify(&set, assignment);
            }
            self.pending.pop();
        }
        Ok(())
    }

    /// Gives the atom a source if it can have one, and then the atoms that were waiting for it. They are served
    /// breadth first, since short chains of sources break less often.
    fn find_source(&mut self, id: usize, assignment: &Assignment<'_, '_>) {
        let is_usable = |support: usize, missing: &[i128]| {
            missing[support] <= 0 && !assignment.is_false(self.supports[support].body)
        };
        let atom = &mut self.atoms[id];
        if atom.source.is_some() {
            return;
        }
        atom.source = atom.supports.iter().copied().find(|&support| is_usable(support, &self.missing));
        if atom.source.is_none() {
            return;
        }
        let queue = &mut self.stack;
        queue.push(id);
        let mut served = 0;
        while let Some(&founded) = queue.get(served) {
            served += 1;
            for at in 0..self.atoms[founded].dependents.len() {
                let (dependent, weight) = self.atoms[founded].dependents[at];
                self.missing[dependent] -= weight;
                let head = self.supports[dependent].head;
                if is_usable(dependent, &self.missing) && self.atoms[head].source.is_none() {
                    self.atoms[head].source = Some(dependent);
                    queue.push(head);
                }
            }
        }
        queue.clear();
    }

    /// A small unfounded set around an atom that has found no source: each of its supports has a false body, or cannot
    /// do without the atoms that are false or in the set. The atoms are left marked.
    fn unfounded_set(&mut self, start: usize, assignment: &Assignment<'_, '_>) -> Vec<usize> {
        let mut set = vec![start];
        self.atoms[start].is_in_set = true;
        let mut closed = 0;
        while let Some(&id) = set.get(closed) {
            closed += 1;
            for at in 0..self.atoms[id].supports.len() {
                let support = &self.supports[self.atoms[id].supports[at]];
                if assignment.is_false(support.body) {
                    continue;
                }
                let is_lost = |atom: &Atom| atom.is_in_set || assignment.is_false(atom.lit);
                let mut lost = self.weight(support, is_lost);
                for &(needed, weight) in &support.needs {
                    let atom = &mut self.atoms[needed];
                    if lost <= support.slack && atom.source.is_none() && !is_lost(atom) {
                        atom.is_in_set = true;
                        set.push(needed);
                        lost += weight;
                    }
                }
                assert!(lost > support.slack, "a support that lacks so little would be a source");
            }
        }
        set
    }

    /// The weight of those atoms that the support needs which pass a test.
    fn weight(&self, support: &Support, counts: impl Fn(&Atom) -> bool) -> i128 {
        support.needs.iter().filter(|(needed, _)| counts(&self.atoms[*needed])).map(|(_, weight)| weight).sum()
    }

    /// Applies the loop formula: the atoms are false because all the set's external supports fail.
    fn falsify(&mut self, set: &[usize], assignment: &mut Assignment<'_, '_>) -> Result<(), Conflict> {
        let mut reason = Vec::new();
        for &id in set {
            for support in self.atoms[id].supports.iter().map(|&support| &self.supports[support]) {
                if self.weight(support, |atom| atom.is_in_set) > support.slack {
                    continue;
                }
                if assignment.is_false(support.body) {
                    reason.push(!support.body);
                } else {
                    let needs = support.needs.iter().map(|&(needed, _)| self.atoms[needed].lit);
                    reason.extend(needs.filter(|&lit| assignment.is_false(lit)).map(|lit| !lit));
                }
            }
        }
        for &id in set {
            self.atoms[id].is_in_set = false;
        }
        let lits = set.iter().map(|&id| self.atoms[id].lit);
        if let Some(true_atom) = lits.clone().find(|&lit| assignment.is_true(lit)) {
            reason.push(true_atom);
            return Err(assignment.conflict(&reason));
        }
        let start = self.reasons.len();
        self.reasons.extend(reason);
        for lit in lits {
            if assignment.is_unassigned(lit) {
                assignment.imply(!lit, Reason::Unfounded(start..self.reasons.len()));
            }
        }
        Ok(())
    }
}
