//! Decides claims on all runs.
//!
//! Three searches take turns: one through the states for `never`, one through the states and the steps between them for
//! `eventually`, and random runs, which find a deep violation of a `never` where the states are too many. All count their
//! work and not their time, so a verdict is the same on every machine that has the time for it.

use fastrand::Rng;
use hashbrown::HashMap;

use super::{Counterexample, Ending, Report, Verdict, Watcher};
use crate::budget::Budget;
use crate::diagnostic::counted;
use crate::network::explore::{
    Action, Copies, ENGINE_WORK, LocalId, Machines, Portfolio, Predecessors, Question, Run, Search, StateId, Turn,
    shorten, symmetry,
};
use crate::network::simulate::{FailedRun, Failure, Faults, Simulator, StepKind};
use crate::network::{Data, Fact, NodeId, Progress, Set};
use crate::program::{ClaimKind, Claims, Formula, Network};

/// At most so many forbidden states of one search are tried in a real run.
const ATTEMPTS: usize = 32;
/// Random runs start after this much work on `never`, and then get an eighth as much.
const WORK_BEFORE_WALKS: u64 = 500_000;
/// They get this much if the search for `never` gives up.
const LAST_WALKS: u64 = 3_000_000;
/// A random run has this many steps for each node.
const WALK_LENGTH: usize = 16;

/// The error is a real run whose last step fails.
pub fn verify(
    network: &Network,
    data: &Data,
    faults: Faults,
    budget: &Budget,
    progress: Progress<'_>,
) -> Result<Report, Box<FailedRun>> {
    let start = Simulator::new(network, data, budget);
    let symmetries = symmetry::permutations(network, &symmetry::groups(network, data));
    let mut machines = Machines::new(&start, symmetries, budget);
    let mut report = Report {
        input: data.input.clone(),
        faults,
        verdicts: network.claims.list.iter().map(|_| Verdict::Unknown(0)).collect(),
        exceeded: None,
        incomparable: None,
        met_wide_buffer: false,
    };
    let outcome = Watcher::new(network, &data.input, budget).and_then(|watcher| {
        let bodies = Bodies::new(watcher, network.claims.list.len());
        Prover { claims: &network.claims, bodies, report: &mut report, surveys: HashMap::new() }
            .prove(&mut machines, progress)
    });
    let failed = match outcome {
        Ok(None) => None,
        Ok(Some(actions)) => start.clone().play(&Action::to_steps(&actions, &machines)).err(),
        Err(failure) => Some(Box::new(FailedRun { events: None, failure })),
    };
    if let Some(failed) = failed {
        report.exceeded = Some(failed.failure.limit().ok_or(failed)?);
    }
    report.incomparable = machines.incomparable;
    Ok(report)
}

/// Remembers whose bodies hold, by what the claims read of a state. Most states differ only in other things.
struct Bodies {
    watcher: Watcher,
    count: usize,
    /// The different things that claims read of one node.
    views: Set<Vec<Fact>>,
    view_of: HashMap<LocalId, u32>,
    known: Set<Box<[(u32, bool)]>>,
    /// For each of `known`, one entry for each claim.
    holds: Vec<bool>,
    key: Vec<(u32, bool)>,
}

impl Bodies {
    fn new(watcher: Watcher, count: usize) -> Bodies {
        let (views, view_of, known, holds, key) = Default::default();
        Bodies { watcher, count, views, view_of, known, holds, key }
    }

    /// For each claim, whether its body holds. `None` after a step that was an error.
    fn at(
        &mut self,
        nodes: impl Iterator<Item = (LocalId, bool)>,
        machines: &mut Machines<'_>,
    ) -> Result<Option<&[bool]>, Failure> {
        self.key.clear();
        for (local, has_crashed) in nodes {
            if machines.has_failed(local) {
                return Ok(None);
            }
            let view = *self.view_of.entry(local).or_insert_with(|| {
                let is_read = |fact: &&Fact| self.watcher.reads(machines.node(local), &fact.name, fact.values.len());
                self.views.insert_full(machines.facts(local).iter().filter(is_read).cloned().collect()).0 as u32
            });
            self.key.push((view, has_crashed));
        }
        let number = match self.known.get_index_of(&self.key[..]) {
            Some(number) => number,
            None => {
                machines.work += ENGINE_WORK;
                let nodes = self.key.iter().map(|&(view, has_crashed)| (&self.views[view as usize][..], has_crashed));
                self.watcher.judge(nodes)?;
                self.holds.extend((0..self.count).map(|claim| self.watcher.body_holds(claim)));
                self.known.insert_full(self.key[..].into()).0
            }
        };
        Ok(Some(&self.holds[number * self.count..][..self.count]))
    }

    fn holds_after(&mut self, run: &Run, claim: usize, machines: &mut Machines<'_>) -> Result<bool, Failure> {
        Ok(self.at(run.nodes(), machines)?.is_some_and(|bodies| bodies[claim]))
    }
}

/// How far the states of one search for `never` have been judged.
#[derive(Default)]
struct Survey {
    judged: StateId,
    /// For each claim, in how many of them its body holds.
    hits: Vec<usize>,
}

struct Prover<'a> {
    claims: &'a Claims,
    bodies: Bodies,
    report: &'a mut Report,
    /// By cap.
    surveys: HashMap<u8, Survey>,
}

impl Question for Prover<'_> {
    fn examine(&mut self, search: &mut Search, machines: &mut Machines<'_>) -> Result<bool, Failure> {
        match search.copies() {
            Copies::Kept => self.examine_never(search, machines),
            Copies::Counted => self.examine_eventually(search, machines),
        }
    }
}

impl Prover<'_> {
    /// Goes on while a claim is open and a search is left. Returns a run that ends in an error, if it meets one.
    fn prove(&mut self, machines: &mut Machines<'_>, progress: Progress<'_>) -> Result<Option<Vec<Action>>, Failure> {
        // A lost message is one that is never delivered, and a crashed node one that takes no more steps. So faults
        // lead to no other memory or outputs, and matter to `never` only where it asks who has crashed.
        let crashes = if self.never_reads_crashes() { self.report.faults.crashes } else { 0 };
        let mut portfolios = vec![
            (ClaimKind::Never, Portfolio::new(Copies::Kept, Faults { losses: 0, crashes })),
            (ClaimKind::Eventually, Portfolio::new(Copies::Counted, self.report.faults)),
        ];
        let (mut random, mut walked, mut walks_due) = (Rng::with_seed(0), 0, 0);
        loop {
            while walked < walks_due && !self.open(ClaimKind::Never).is_empty() {
                let before = machines.work;
                if let Some(failed) = self.walk(crashes, &mut random, machines)? {
                    return Ok(Some(failed));
                }
                walked += machines.work - before;
            }
            portfolios.retain(|(kind, _)| !self.open(*kind).is_empty());
            let Some(at) = (0..portfolios.len()).min_by_key(|&at| portfolios[at].1.work) else { return Ok(None) };
            let (kind, portfolio) = &mut portfolios[at];
            let turn = portfolio.take_turn(machines, self)?;
            self.report.met_wide_buffer |= portfolio.met_wide_buffer;
            if *kind == ClaimKind::Never {
                let is_last = matches!(turn, Turn::Exhausted);
                walks_due =
                    if is_last { walked + LAST_WALKS } else { portfolio.work.saturating_sub(WORK_BEFORE_WALKS) / 8 };
            }
            match turn {
                Turn::Taken => progress(format!("exploring all runs: {}", counted(self.most_states(), "state"))),
                Turn::Exhausted => drop(portfolios.remove(at)),
                Turn::Error(actions) => return Ok(Some(actions)),
            }
        }
    }

    fn never_reads_crashes(&self) -> bool {
        let Claims { list, program, crashed, .. } = self.claims;
        let nevers = || list.iter().filter(|claim| claim.kind == ClaimKind::Never);
        let is_crashed = |part: &Formula| part.as_atom().is_some_and(|atom| Some(atom.relation) == *crashed);
        let heads = program.rules.iter().filter(|rule| rule.body.any(&is_crashed)).filter_map(|rule| rule.head_atom());
        heads.into_iter().any(|head| nevers().any(|claim| claim.answers.contains(&head.relation)))
    }

    /// The positions of the claims of this kind that have no verdict yet.
    fn open(&self, kind: ClaimKind) -> Vec<usize> {
        let is_open = |&at: &usize| matches!(self.report.verdicts[at], Verdict::Unknown(_));
        (0..self.claims.list.len()).filter(|&at| self.claims.list[at].kind == kind).filter(is_open).collect()
    }

    fn most_states(&self) -> usize {
        let covered = |verdict: &Verdict| if let Verdict::Unknown(states) = verdict { *states } else { 0 };
        self.report.verdicts.iter().map(covered).max().unwrap_or(0)
    }

    fn note_covered(&mut self, claim: usize, states: StateId) {
        if let Verdict::Unknown(most) = &mut self.report.verdicts[claim] {
            *most = (*most).max(states as usize);
        }
    }

    fn examine_never(&mut self, search: &mut Search, machines: &mut Machines<'_>) -> Result<bool, Failure> {
        let Survey { judged, mut hits } = self.surveys.remove(&search.cap()).unwrap_or_default();
        hits.resize(self.claims.list.len(), 0);
        let mut open = self.open(ClaimKind::Never);
        for state in judged..search.found() {
            let Some(bodies) = self.bodies.at(search.nodes(state), machines)? else { continue };
            let forbidding: Vec<usize> = open.iter().copied().filter(|&claim| bodies[claim]).collect();
            for claim in forbidding {
                hits[claim] += 1;
                if hits[claim] <= ATTEMPTS
                    && let Some((actions, run)) = search.run_to(state, machines)?
                    && self.bodies.holds_after(&run, claim, machines)?
                {
                    self.refute_never(claim, actions, machines)?;
                    open = self.open(ClaimKind::Never);
                }
            }
        }
        for &claim in &open {
            self.note_covered(claim, search.found());
            if hits[claim] == 0 && search.covers_all_runs() {
                self.report.verdicts[claim] = Verdict::Holds(search.found() as usize);
            }
        }
        // A forbidden state that no real run has reached rules out a proof with this cap.
        let is_useful = open.iter().any(|&claim| hits[claim] == 0);
        self.surveys.insert(search.cap(), Survey { judged: search.found(), hits });
        Ok(is_useful)
    }

    fn examine_eventually(&mut self, search: &mut Search, machines: &mut Machines<'_>) -> Result<bool, Failure> {
        let open = self.open(ClaimKind::Eventually);
        for &claim in &open {
            self.note_covered(claim, search.expanded());
        }
        if !search.is_due_for_review() {
            return Ok(true);
        }
        let predecessors = Predecessors::new(search, machines.budget)?;
        for claim in open {
            let mut is_goal = Vec::new();
            for state in 0..search.found() {
                // A run that ends in an error is reported as that, and not as a violation.
                is_goal.push(self.bodies.at(search.nodes(state), machines)?.is_none_or(|bodies| bodies[claim]));
            }
            machines.budget.check()?;
            if search.covers_all_runs() && predecessors.all_reach(&is_goal) {
                self.report.verdicts[claim] = Verdict::Holds(search.found() as usize);
            } else if let Some((actions, end)) = search.run_to_doom(&predecessors.doomed(&is_goal), machines)? {
                self.record(claim, &actions, Ending::Doomed(search.count_from(end)), machines)?;
            }
        }
        Ok(true)
    }

    /// Takes one random run. Returns it if it ends in an error.
    fn walk(
        &mut self,
        mut crashes: usize,
        random: &mut Rng,
        machines: &mut Machines<'_>,
    ) -> Result<Option<Vec<Action>>, Failure> {
        machines.budget.check()?;
        let (mut run, mut actions, open) = (Run::new(machines), Vec::new(), self.open(ClaimKind::Never));
        let nodes = run.nodes().count();
        for _ in 0..WALK_LENGTH * nodes {
            let mut action = run.random_action(random);
            if crashes > 0 && random.usize(..WALK_LENGTH * nodes / 2) == 0 {
                crashes -= 1;
                action = Action { node: NodeId(random.usize(..nodes)), kind: StepKind::Crash, messages: Vec::new() };
            }
            // Counting copies costs more than a step of a search does.
            machines.work += 8;
            if !run.take(&action, machines)? {
                continue;
            }
            actions.push(action);
            let Some(bodies) = self.bodies.at(run.nodes(), machines)? else {
                return shorten(actions, machines, |run, machines| Ok(run.has_failed(machines))).map(Some);
            };
            if let Some(&claim) = open.iter().find(|&&claim| bodies[claim]) {
                return self.refute_never(claim, actions, machines).map(|()| None);
            }
        }
        Ok(None)
    }

    fn refute_never(&mut self, claim: usize, actions: Vec<Action>, machines: &mut Machines<'_>) -> Result<(), Failure> {
        let actions = shorten(actions, machines, |run, machines| self.bodies.holds_after(run, claim, machines))?;
        self.record(claim, &actions, Ending::Forbidden(String::new()), machines)
    }

    /// Takes the run again in the simulator, and makes it the verdict if it ends as it should.
    fn record(
        &mut self,
        claim: usize,
        actions: &[Action],
        mut ending: Ending,
        machines: &Machines<'_>,
    ) -> Result<(), Failure> {
        let mut simulator = machines.start().clone();
        let events = simulator.play(&Action::to_steps(actions, machines)).map_err(|failed| failed.failure)?;
        self.bodies.watcher.look_at(&simulator)?;
        match (&mut ending, self.bodies.watcher.bindings(claim).into_iter().next()) {
            (Ending::Forbidden(values), Some(first)) => *values = first,
            (Ending::Doomed(_), None) => {}
            _ => return Ok(()),
        }
        self.report.verdicts[claim] = Verdict::Violated(Counterexample { events, ending });
        Ok(())
    }
}
