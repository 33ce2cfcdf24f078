//! Checks that a model of the completion is an answer: that no smaller set of facts is a model of its reduct.
//!
//! First the facts that every such set must have are derived. If that is all of them, the model is an answer. If the
//! rest can be left out, as it always can without disjunction or recursion through `not`, it is *unfounded*. Only else
//! does a second solver look for a part that can. An unfounded set gives a clause that rules it out in other models too.

use hashbrown::{HashMap, HashSet};

use super::encode::{Encoding, Subject};
use super::ground::{AtomId, Ground, Instance, InstanceId, Kind, Meaning};
use crate::budget::{Budget, LimitExceeded};
use crate::graph;
use crate::ir::{GroundHead, GroundRule};
use crate::sat::{Lit, Solver};

/// Whether the completion alone decides: no fact can depend positively on itself, and no head is a formula.
pub fn is_tight(rules: &[GroundRule], tables: usize) -> bool {
    // Node 2t is "table t holds", and node 2t + 1 is "table t does not".
    let mut needs = vec![Vec::new(); 2 * tables];
    for rule in rules {
        let (heads, signs) = match &rule.head {
            GroundHead::Formula(_) => return false,
            GroundHead::OneOf(atoms) => (&atoms[..], 1),
            GroundHead::Choice(atom) | GroundHead::Supports(atom) => (std::slice::from_ref(atom), 1),
            GroundHead::Defines(atom) => (std::slice::from_ref(atom), 2),
        };
        for (head, sign) in heads.iter().flat_map(|head| (0..signs).map(move |sign| (head, sign))) {
            let present = rule.present.iter().map(|atom| 2 * atom.table.index() + sign);
            needs[2 * head.table.index() + sign]
                .extend(present.chain(rule.absent.iter().map(|atom| 2 * atom.table.index() + 1 - sign)));
        }
    }
    graph::components(&needs).iter().all(|members| members.len() == 1 && !needs[members[0]].contains(&members[0]))
}

struct Check<'a> {
    ground: &'a Ground,
    /// The model, by atom.
    holds: Vec<bool>,
    formulas: Vec<InstanceId>,
}

/// The model without some of its facts.
struct Smaller<'a> {
    check: &'a Check<'a>,
    left_out: HashSet<AtomId>,
    known: HashMap<AtomId, bool>,
}

/// Returns whether the model that the solver has just found is an answer. If not, it adds clauses that exclude it.
pub fn confirm(ground: &Ground, encoding: &mut Encoding) -> Result<bool, LimitExceeded> {
    let holds = encoding.lits.iter().map(|&lit| encoding.sat.value(lit)).collect();
    let formulas = ground.live().filter(|(_, instance)| instance.kind == Kind::Formula).map(|(id, _)| id).collect();
    let check = Check { ground, holds, formulas };
    let certain = check.certain();
    let is_fact = |atom: &AtomId| matches!(ground.atoms[*atom as usize].meaning, Meaning::Fact(..));
    let doubtful: Vec<AtomId> =
        (0..ground.atoms.len() as AtomId).filter(|&atom| certain[atom as usize].is_none()).filter(is_fact).collect();
    if doubtful.is_empty() {
        return Ok(true);
    }
    let mut unfounded: Vec<Vec<AtomId>> =
        check.loops(&certain).into_iter().filter(|set| check.without(set).is_model(set)).collect();
    if unfounded.is_empty() {
        unfounded.extend(check.search(&doubtful, &certain, encoding.sat.budget())?);
    }
    unfounded.iter().for_each(|set| check.without(set).exclude(set, encoding));
    Ok(unfounded.is_empty())
}

impl<'a> Check<'a> {
    fn body_holds(&self, instance: &Instance) -> bool {
        instance.body.iter().all(|&(atom, must_hold)| self.holds[atom as usize] == must_hold)
    }

    /// Whether the instance is in the reduct and demands something there.
    fn demands(&self, instance: &Instance) -> bool {
        let asks = match instance.kind {
            Kind::OneOf | Kind::Formula => true,
            Kind::Choice => self.holds[instance.head[0] as usize],
            Kind::Supports | Kind::Defines => false,
        };
        asks && self.body_holds(instance)
    }

    /// For each atom, the value that it has in every model of the reduct inside this one, as far as that is plain.
    fn certain(&self) -> Vec<Option<bool>> {
        let Ground { atoms, instances, .. } = self.ground;
        let mut certain = vec![None; atoms.len()];
        let mut unmet: Vec<usize> = instances.iter().map(|instance| instance.body.len()).collect();
        let mut open_supports: Vec<u32> = atoms.iter().map(|atom| atom.live_supports).collect();
        let conclusion = |instance: &Instance| {
            let mut true_heads = instance.head.iter().filter(|&&atom| self.holds[atom as usize]);
            let only = true_heads
                .next()
                .filter(|_| true_heads.next().is_none() && !matches!(instance.kind, Kind::Supports | Kind::Formula));
            only.map(|&atom| (atom, true))
        };
        let mut pending: Vec<(AtomId, bool)> = self
            .ground
            .live()
            .filter(|(_, instance)| instance.body.is_empty())
            .filter_map(|(_, instance)| conclusion(instance))
            .collect();
        for (id, atom) in (0..).zip(atoms) {
            match (&atom.meaning, self.holds[id as usize]) {
                (Meaning::Test(_), value) | (Meaning::Fact(..), value @ false) => pending.push((id, value)),
                (Meaning::Defined(..), _) if atom.live_supports == 0 => pending.push((id, false)),
                _ => {}
            }
        }
        while let Some((atom, value)) = pending.pop() {
            if certain[atom as usize].replace(value).is_some() {
                continue;
            }
            for (id, instance) in atoms[atom as usize].uses.iter().map(|&id| (id as usize, &instances[id as usize])) {
                if !instance.is_live || unmet[id] == usize::MAX {
                    continue;
                }
                if !instance.body.contains(&(atom, !value)) {
                    unmet[id] -= 1;
                    pending.extend(conclusion(instance).filter(|_| unmet[id] == 0));
                    continue;
                }
                unmet[id] = usize::MAX;
                if instance.kind == Kind::Defines {
                    let head = instance.head[0];
                    open_supports[head as usize] -= 1;
                    pending.extend((open_supports[head as usize] == 0).then_some((head, false)));
                }
            }
        }
        certain
    }

    /// The sets of uncertain facts that depend on each other. Small sets give strong clauses.
    fn loops(&self, certain: &[Option<bool>]) -> Vec<Vec<AtomId>> {
        let uncertain: Vec<AtomId> =
            (0..certain.len() as AtomId).filter(|&atom| certain[atom as usize].is_none()).collect();
        let needs = |&atom: &AtomId| -> Vec<usize> {
            let supports = self
                .ground
                .supports(atom)
                .filter(|(_, instance)| instance.kind == Kind::Defines || self.body_holds(instance));
            supports
                .flat_map(|(_, instance)| &instance.body)
                .filter_map(|(other, _)| uncertain.binary_search(other).ok())
                .collect()
        };
        let facts = |members: Vec<usize>| -> Vec<AtomId> {
            members
                .into_iter()
                .map(|at| uncertain[at])
                .filter(|&atom| matches!(self.ground.atoms[atom as usize].meaning, Meaning::Fact(..)))
                .collect()
        };
        graph::components(&uncertain.iter().map(needs).collect::<Vec<_>>())
            .into_iter()
            .map(facts)
            .filter(|set| !set.is_empty())
            .collect()
    }

    fn without(&'a self, set: &[AtomId]) -> Smaller<'a> {
        Smaller { check: self, left_out: set.iter().copied().collect(), known: HashMap::new() }
    }

    /// The instances that can fail when the facts of `set` are left out.
    fn threatened(&self, set: &[AtomId]) -> Vec<InstanceId> {
        let supports = set
            .iter()
            .flat_map(|&atom| self.ground.supports(atom))
            .filter(|(_, instance)| instance.kind != Kind::Supports);
        let mut ids: Vec<InstanceId> = supports.map(|(id, _)| id).chain(self.formulas.iter().copied()).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// Asks a second solver for facts that can be left out.
    fn search(
        &self,
        doubtful: &[AtomId],
        certain: &[Option<bool>],
        budget: &Budget,
    ) -> Result<Option<Vec<AtomId>>, LimitExceeded> {
        let mut sat = Solver::new(budget);
        let lits: Vec<Lit> = certain
            .iter()
            .map(|value| if let Some(value) = value { sat.constant(*value) } else { sat.fresh() })
            .collect();
        let body = |instance: &'a Instance| {
            instance.body.iter().map(|&(atom, must_hold)| lits[atom as usize].signed(must_hold))
        };
        for (atom, own) in (0..).zip(&self.ground.atoms) {
            if matches!(own.meaning, Meaning::Defined(..)) && certain[atom as usize].is_none() {
                let bodies: Vec<Lit> =
                    self.ground.supports(atom).map(|(_, instance)| sat.and(body(instance))).collect();
                bodies.iter().for_each(|&body| sat.add([!body, lits[atom as usize]]));
                sat.add(bodies.into_iter().chain([!lits[atom as usize]]));
            }
        }
        for (_, instance) in self.ground.live().filter(|(_, instance)| self.demands(instance)) {
            sat.add(body(instance).map(|lit| !lit).chain(instance.head.iter().map(|&atom| lits[atom as usize])));
        }
        sat.add(doubtful.iter().map(|&atom| !lits[atom as usize]));
        Ok(sat.solve(&[])?.then(|| doubtful.iter().copied().filter(|&atom| !sat.value(lits[atom as usize])).collect()))
    }
}

impl Smaller<'_> {
    fn holds(&mut self, atom: AtomId) -> bool {
        let Check { ground, holds, .. } = self.check;
        if !matches!(ground.atoms[atom as usize].meaning, Meaning::Defined(..)) {
            return holds[atom as usize] && !self.left_out.contains(&atom);
        }
        self.known.get(&atom).copied().unwrap_or_else(|| {
            let value = ground.supports(atom).any(|(_, instance)| self.unmet(instance).is_none());
            self.known.insert(atom, value);
            value
        })
    }

    /// An atom for which the body fails; one that was left out, if there is one.
    fn unmet(&mut self, instance: &Instance) -> Option<AtomId> {
        let missing = instance.body.iter().find(|&&(atom, must_hold)| must_hold && self.left_out.contains(&atom));
        missing
            .or_else(|| instance.body.iter().find(|&&(atom, must_hold)| self.holds(atom) != must_hold))
            .map(|&(atom, _)| atom)
    }

    fn is_model(&mut self, set: &[AtomId]) -> bool {
        let check = self.check;
        let mut instances = check.threatened(set).into_iter().map(|id| &check.ground.instances[id as usize]);
        instances.all(|instance| {
            !check.demands(instance)
                || self.unmet(instance).is_some()
                || instance.head.iter().any(|&atom| self.holds(atom))
        })
    }

    /// Adds the clause: a fact of `set` holds only if one of the reasons why the set can be left out here is gone.
    fn exclude(&mut self, set: &[AtomId], encoding: &mut Encoding) {
        let check = self.check;
        let mut clause: Vec<Lit> = set
            .iter()
            .map(|&atom| !encoding.selector(Subject::Atom(atom)))
            .chain(encoding.formulas.map(|lit| !lit))
            .collect();
        let mut explained = HashSet::new();
        for id in check.threatened(set) {
            let instance = &check.ground.instances[id as usize];
            let unmet = self.unmet(instance);
            if instance.kind == Kind::Formula && !self.touches(instance.head[0], &mut HashSet::new()) {
                self.pin(instance.head[0], encoding, &mut clause, &mut HashSet::new());
            } else if instance.body.iter().any(|&(atom, must_hold)| must_hold && self.left_out.contains(&atom)) {
                continue;
            } else if !check.body_holds(instance) {
                clause.push(encoding.body(check.ground, id));
            } else if let Some(reason) = instance.head.iter().copied().find(|&atom| self.holds(atom)).or(unmet) {
                self.explain(reason, encoding, &mut clause, &mut explained);
            }
        }
        let any = encoding.sat.fresh();
        set.iter().for_each(|&atom| encoding.sat.add([!encoding.lits[atom as usize], any]));
        encoding.sat.add(clause.into_iter().chain([!any]));
    }

    /// The atoms in the bodies that define `atom`; none if it is not a defined one.
    fn parts(&self, atom: AtomId) -> Vec<AtomId> {
        let supports = self.check.ground.supports(atom).filter(|(_, instance)| instance.kind == Kind::Defines);
        supports.flat_map(|(_, instance)| &instance.body).map(|&(part, _)| part).collect()
    }

    /// Whether the formula that `atom` stands for has a fact that was left out.
    fn touches(&self, atom: AtomId, seen: &mut HashSet<AtomId>) -> bool {
        self.left_out.contains(&atom)
            || (seen.insert(atom) && self.parts(atom).into_iter().any(|part| self.touches(part, seen)))
    }

    /// Makes the clause lapse when the formula that `atom` stands for gets other parts.
    fn pin(&self, atom: AtomId, encoding: &Encoding, clause: &mut Vec<Lit>, seen: &mut HashSet<AtomId>) {
        if matches!(self.check.ground.atoms[atom as usize].meaning, Meaning::Defined(..)) && seen.insert(atom) {
            clause.push(!encoding.selector(Subject::Atom(atom)));
            self.parts(atom).into_iter().for_each(|part| self.pin(part, encoding, clause, seen));
        }
    }

    /// Adds to the clause the opposite of each value in the model that gives `atom` its value here.
    fn explain(&mut self, atom: AtomId, encoding: &Encoding, clause: &mut Vec<Lit>, explained: &mut HashSet<AtomId>) {
        let Check { ground, holds, .. } = self.check;
        if self.left_out.contains(&atom) || !explained.insert(atom) {
            return;
        }
        if !matches!(ground.atoms[atom as usize].meaning, Meaning::Defined(..)) {
            return clause.push(encoding.lit((atom, !holds[atom as usize])));
        }
        clause.push(!encoding.selector(Subject::Atom(atom)));
        let reasons: Vec<AtomId> = match ground.supports(atom).find(|(_, instance)| self.unmet(instance).is_none()) {
            Some((_, instance)) => instance.body.iter().map(|&(part, _)| part).collect(),
            None => ground.supports(atom).filter_map(|(_, instance)| self.unmet(instance)).collect(),
        };
        reasons.into_iter().for_each(|reason| self.explain(reason, encoding, clause, explained));
    }
}
