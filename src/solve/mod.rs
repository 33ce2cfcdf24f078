//! Finds the answers of the part of a program that is not stratified, by conflict-driven search as in clasp.
//!
//! The ground instances come as tables, which change from tick to tick. Nothing here knows of time, or of how the tables
//! are filled.
//!
//! | module | job |
//! |---|---|
//! | `schema`, `ground` | what the rules tell about their tables; the ground program |
//! | `circuit`, `aggregate` | literals for bodies, formulas and aggregate atoms |
//! | `encoding`, `selectors` | the completion, in a SAT solver that lives across ticks |
//! | `loops`, `minimal` | what the completion misses: unfounded sets, and the check against the reduct |
//! | `keep` | an answer near the last one |
//! | `optimise`, `cores` | an answer of least cost |
//! | `explain` | why there is no answer |

mod aggregate;
mod circuit;
mod cores;
mod encoding;
mod explain;
mod ground;
mod keep;
mod loops;
mod minimal;
mod optimise;
mod schema;
mod selectors;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use encoding::{Bundling, Encoding};
use ground::Ground;
pub use ground::{AtomId, Origin};
use optimise::Optimiser;
use schema::Schema;

use crate::budget::{Budget, LimitExceeded, Meter};
use crate::ir::{Program, TableId};
use crate::sat::{Lit, NO_LIMIT, Verdict};
use crate::store::{Interner, Table, Word};

/// When more than this and half of all are dead, the ground program and its encoding are made anew.
const LEAST_WASTE: usize = 2000;

/// What the search has cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub time: Duration,
    pub conflicts: u64,
}

/// What an answer costs at one priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// A higher one counts first.
    pub priority: i64,
    /// The sum of the weights, which may pass 64 bits.
    pub sum: i128,
}

/// What becomes of an optimisation that has found an answer when its time is up.
#[derive(Clone, Copy, PartialEq)]
enum OnTimeout {
    Fail,
    /// The best answer so far is taken, and the budget gets this much overtime to make use of it.
    TakeBest(Duration),
    /// That has happened, so from now on any answer will do.
    HasTakenBest,
}

pub struct Solver {
    ground: Ground,
    /// Made when it is first needed.
    encoding: Option<Encoding>,
    /// Whether any tick has had an answer, whose choices can be kept.
    has_answered: bool,
    /// The selectors that left the last tick without an answer. There is none while they all last.
    refuted: Option<Vec<Lit>>,
    /// The priorities that only optimal answers other than the chosen one have tuples for.
    other_priorities: Vec<i64>,
    on_timeout: OnTimeout,
    effort: Effort,
    /// For the ground program.
    meter: Meter,
}

/// A SAT solver cannot be copied, so the copy starts a new one.
impl Clone for Solver {
    fn clone(&self) -> Solver {
        Solver {
            ground: self.ground.clone(),
            encoding: None,
            refuted: None,
            other_priorities: self.other_priorities.clone(),
            meter: self.meter.clone(),
            ..*self
        }
    }
}

impl Solver {
    /// The solver of a run. `is_fixed` tells the tables that never change after the first tick.
    pub fn new(program: &Program, budget: &Budget, is_fixed: impl Fn(TableId) -> bool) -> Solver {
        Solver::with_schema(Schema::new(program, false, is_fixed), budget)
    }

    /// A solver for the instances that `tables` have now, which leaves the choices of the run undisturbed. With
    /// `explores`, it also has the rules that only decide what is shown.
    pub fn for_one_tick(
        program: &Program,
        explores: bool,
        tables: &[Table],
        interner: &mut Interner,
        budget: &Budget,
    ) -> Solver {
        let mut solver = Solver::with_schema(Schema::new(program, explores, |_| true), budget);
        solver.measured(|solver| solver.take_all(program, tables, interner));
        solver
    }

    fn with_schema(schema: Schema, budget: &Budget) -> Solver {
        Solver {
            ground: Ground::new(Arc::new(schema)),
            encoding: None,
            has_answered: false,
            refuted: None,
            other_priorities: Vec::new(),
            on_timeout: OnTimeout::Fail,
            effort: Effort::default(),
            meter: budget.meter(),
        }
    }

    pub fn set_budget(&mut self, budget: &Budget) {
        self.meter = budget.meter();
        self.discard_encoding();
    }

    /// Lets a timeout end the optimisation instead of the run, which then has `overtime` to finish.
    pub fn accept_best_so_far(&mut self, overtime: Duration) {
        self.on_timeout = OnTimeout::TakeBest(overtime);
    }

    /// Whether a timeout has ended the optimisation.
    pub fn is_cut_short(&self) -> bool {
        self.on_timeout == OnTimeout::HasTakenBest
    }

    pub fn effort(&self) -> Effort {
        let conflicts = self.encoding.as_ref().map_or(0, |encoding| encoding.circuit.sat.conflicts());
        Effort { conflicts: self.effort.conflicts + conflicts, ..self.effort }
    }

    /// Counts the effort of another solver as its own.
    pub fn add_effort(&mut self, effort: Effort) {
        self.effort.time += effort.time;
        self.effort.conflicts += effort.conflicts;
    }

    fn measured<T>(&mut self, work: impl FnOnce(&mut Solver) -> T) -> T {
        let started = Instant::now();
        let result = work(self);
        self.effort.time += started.elapsed();
        result
    }

    fn discard_encoding(&mut self) {
        self.effort = self.effort();
        self.encoding = None;
        self.refuted = None;
    }

    /// Before the first tick: takes facts of a table as part of the last answer, whose choices are to be kept.
    pub fn recall_answer<'a>(&mut self, table: TableId, facts: impl Iterator<Item = &'a [Word]>, interner: &Interner) {
        for row in facts {
            self.ground.recall(table, row, interner);
        }
        self.has_answered = true;
    }

    /// Takes in how this tick has changed the tables of instances.
    pub fn take_changes(&mut self, program: &Program, tables: &[Table], interner: &mut Interner) {
        self.measured(|solver| {
            if solver.is_wasteful() {
                solver.take_all(program, tables, interner);
                return;
            }
            for &position in &solver.ground.schema.clone().rules {
                let rule = &program.ground[position];
                let table = &tables[rule.instances.index()];
                for &row in &table.delta.removed {
                    solver.ground.remove(Origin { rule: position, row });
                }
                for &row in &table.delta.added {
                    solver.ground.add(Origin { rule: position, row }, rule, table.row(row), interner);
                }
            }
        });
    }

    fn is_wasteful(&self) -> bool {
        let is_mostly_dead = |made: usize, needed: usize| made > LEAST_WASTE + 2 * needed;
        let live = self.ground.live_count();
        is_mostly_dead(self.ground.instance_count(), live)
            || self.encoding.as_ref().is_some_and(|old| is_mostly_dead(old.size() / 2, old.first_size.max(live)))
    }

    /// Starts afresh from the tables of instances, and remembers only the last answer.
    fn take_all(&mut self, program: &Program, tables: &[Table], interner: &mut Interner) {
        self.discard_encoding();
        let mut ground = Ground::new(self.ground.schema.clone());
        for &position in &self.ground.schema.rules {
            let rule = &program.ground[position];
            let table = &tables[rule.instances.index()];
            for row in table.ids() {
                ground.add(Origin { rule: position, row }, rule, table.row(row), interner);
            }
        }
        ground.inherit_answer(&self.ground, interner);
        self.ground = ground;
    }

    /// Brings the encoding up to date.
    fn encode(&mut self, bundling: Bundling) -> Result<(&Ground, &mut Encoding), LimitExceeded> {
        self.meter.set(192 * self.ground.atom_count() + 160 * self.ground.instance_count());
        let changes = self.ground.take_changes();
        let encoding = match &mut self.encoding {
            Some(encoding) => {
                encoding.update(&self.ground, &changes)?;
                encoding
            }
            none => none.insert(Encoding::new(&self.ground, bundling, self.meter.budget())?),
        };
        Ok((&self.ground, encoding))
    }

    /// Chooses an optimal answer, as near to the last one as it cheaply can; returns whether there is one. `change` gets each
    /// fact that comes or goes, with its table of chosen facts.
    pub fn choose(&mut self, mut change: impl FnMut(TableId, &[Word], bool)) -> Result<bool, LimitExceeded> {
        let Some(answer) = self.measured(Solver::find_answer)? else { return Ok(false) };
        self.has_answered = true;
        for at in 0..self.ground.facts.len() {
            let atom = self.ground.facts[at];
            let Some(chosen) = self.ground.properties(atom).chosen else { continue };
            let holds = answer[atom.index()];
            if holds != (self.ground[atom].held == Some(true)) {
                change(chosen, self.ground.row(atom), holds);
            }
            let held = if self.ground[atom].has_support() { Some(holds) } else { None };
            self.ground.set_held(atom, held);
        }
        Ok(true)
    }

    /// By atom: whether it is a fact of the answer.
    fn find_answer(&mut self) -> Result<Option<Vec<bool>>, LimitExceeded> {
        let (has_answered, refuted) = (self.has_answered, self.refuted.take());
        let (ground, encoding) = self.encode(Bundling::Shared)?;
        if refuted.as_ref().is_some_and(|core| core.iter().all(|&selector| encoding.is_assumed(selector))) {
            self.refuted = refuted;
            return Ok(None);
        }
        let assumptions = encoding.assumptions();
        let verdict = if has_answered {
            keep::search_near_last_answer(ground, encoding, &assumptions, NO_LIMIT)?
        } else {
            encoding.search(ground, &assumptions, NO_LIMIT)?
        };
        if verdict != Verdict::Satisfiable {
            self.refuted = Some(encoding.circuit.sat.core());
            return Ok(None);
        }
        self.improve_answer().map(Some)
    }

    /// Goes from the answer that was just found to an optimal one.
    fn improve_answer(&mut self) -> Result<Vec<bool>, LimitExceeded> {
        let encoding = self.encoding.as_mut().expect("it has found the answer");
        self.other_priorities.clear();
        if self.ground.schema.costs.is_none() || self.on_timeout == OnTimeout::HasTakenBest {
            return Ok(encoding.circuit.model(&self.ground));
        }
        let mut optimiser = Optimiser::new(&self.ground, encoding);
        let outcome = optimiser.minimise().and_then(|()| {
            if self.has_answered {
                optimiser.restore_old_choices()?;
            }
            optimiser.priorities_of_other_answers()
        });
        match (outcome, self.on_timeout) {
            (Ok(priorities), _) => self.other_priorities = priorities,
            (Err(LimitExceeded::Time(_)), OnTimeout::TakeBest(overtime)) => {
                self.meter.budget().allow_overtime(overtime);
                self.on_timeout = OnTimeout::HasTakenBest;
            }
            (Err(exceeded), _) => return Err(exceeded),
        }
        Ok(optimiser.into_best())
    }

    pub fn find(&self, table: TableId, row: &[Word]) -> Option<AtomId> {
        self.ground.find(table, row)
    }

    /// For a solver of one tick: demands, for good, that some atom does not have the given value, and returns whether
    /// such an optimal answer exists.
    pub fn differ_from(&mut self, values: &[(AtomId, bool)]) -> Result<bool, LimitExceeded> {
        self.measured(|solver| {
            let is_first = solver.encoding.is_none();
            let (ground, encoding) = solver.encode(Bundling::Shared)?;
            if is_first {
                for selector in encoding.assumptions() {
                    encoding.circuit.sat.add([selector]);
                }
                if ground.schema.costs.is_some() && encoding.search(ground, &[], NO_LIMIT)? == Verdict::Satisfiable {
                    let mut optimiser = Optimiser::new(ground, encoding);
                    optimiser.minimise()?;
                    optimiser.forbid_worse();
                }
            }
            let clause: Vec<Lit> =
                values.iter().map(|&(atom, holds)| encoding.circuit.lit(atom).signed(!holds)).collect();
            encoding.circuit.sat.add(clause);
            Ok(encoding.search(ground, &[], NO_LIMIT)? == Verdict::Satisfiable)
        })
    }

    /// Whether the atom is in the answer that [`Solver::differ_from`] has just found.
    pub fn holds(&self, atom: AtomId) -> bool {
        self.encoding.as_ref().is_some_and(|encoding| encoding.circuit.holds(atom))
    }

    /// For a new solver of a tick without an answer: instances that cannot all be satisfied. These are constraints if
    /// any take part. It is empty if finding them takes too many conflicts.
    pub fn unsatisfiable_core(&mut self) -> Result<Vec<Origin>, LimitExceeded> {
        debug_assert!(self.encoding.is_none());
        self.measured(|solver| {
            let (ground, encoding) = solver.encode(Bundling::Separate)?;
            explain::unsatisfiable_core(ground, encoding)
        })
    }

    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        self.ground.visit_words(visit);
    }
}

/// What the chosen answer costs, from the highest priority down; `None` if the program has no weak constraint. A
/// priority is listed if it is written as a constant, or has a tuple in an optimal answer.
pub fn answer_cost(
    program: &Program,
    solver: Option<&Solver>,
    tables: &[Table],
    interner: &Interner,
) -> Option<Vec<Cost>> {
    let costs = program.costs.as_ref()?;
    let mut sums: BTreeMap<i64, i128> = costs.written_priorities.iter().map(|&priority| (priority, 0)).collect();
    if let Some(solver) = solver {
        sums.extend(solver.other_priorities.iter().map(|&priority| (priority, 0)));
    }
    for row in tables[program.relations[costs.relation.index()].content?.index()].iter() {
        if let Some((weight, priority)) = ground::weight_and_priority(row, interner) {
            *sums.entry(priority).or_default() += i128::from(weight);
        }
    }
    Some(sums.into_iter().rev().map(|(priority, sum)| Cost { priority, sum }).collect())
}
