//! Decides consistency on one input, by exploring all runs.
//!
//! Outputs are never taken back. So the network is consistent exactly if every state leads to one that has all the
//! outputs of all states.

use hashbrown::{HashMap, HashSet};

use super::witness::{Judge, Witness};
use super::{Argument, Verdict};
use crate::diagnostic::counted;
use crate::network::explore::{
    Action, Copies, LocalId, Machines, Portfolio, Predecessors, Question, Run, Search, StateId, Turn, shorten,
};
use crate::network::simulate::{FailedRun, Failure, Faults};
use crate::network::{Fact, Input, Map, NodeId, Progress};
use crate::program::Kind;

struct Races<'a> {
    judge: &'a Judge<'a>,
    input: &'a Input,
    verdict: Option<Verdict>,
    /// The most that one search has expanded.
    states: usize,
}

/// The verdict, or else how many states were covered.
pub fn explore(
    judge: &Judge<'_>,
    input: &Input,
    progress: Progress<'_>,
) -> Result<Result<Verdict, usize>, Box<FailedRun>> {
    let start = judge.start(input);
    // A renaming of nodes would also rename the outputs, so symmetry is not used.
    let mut machines = Machines::new(&start, Vec::new(), &judge.flat.budget);
    let mut portfolio = Portfolio::new(Copies::Counted, Faults::default());
    let mut races = Races { judge, input, verdict: None, states: 0 };
    // A node whose states cannot be compared has endlessly many, so nothing could be proved.
    while races.verdict.is_none() && machines.incomparable.is_none() {
        match portfolio.take_turn(&mut machines, &mut races) {
            Ok(Turn::Taken) => progress(format!("exploring all runs: {}", counted(races.states, "state"))),
            Ok(Turn::Error(actions)) => match start.clone().play(&Action::to_steps(&actions, &machines)) {
                Err(failed) if failed.failure.limit().is_none() => return Err(failed),
                _ => break,
            },
            Ok(Turn::Exhausted) | Err(_) => break,
        }
    }
    Ok(races.verdict.ok_or(races.states))
}

impl Question for Races<'_> {
    fn examine(&mut self, search: &mut Search, machines: &mut Machines<'_>) -> Result<bool, Failure> {
        self.states = self.states.max(search.expanded() as usize);
        if !search.is_due_for_review() {
            return Ok(true);
        }
        // For each output, the first state that has it; and for each state of a node, the numbers of its outputs.
        let (mut outputs, mut held) = (Map::<(NodeId, Fact), StateId>::default(), HashMap::new());
        for state in 0..search.found() {
            for (local, _) in search.nodes(state) {
                held.entry(local).or_insert_with(|| self.number_outputs(local, state, &mut outputs, machines));
            }
        }
        let predecessors = Predecessors::new(search, machines.budget)?;
        let count = |state| search.nodes(state).map(|(local, _)| held[&local].len()).sum::<usize>();
        let has_all: Vec<bool> = (0..search.found()).map(|state| count(state) == outputs.len()).collect();
        if search.covers_all_runs() && predecessors.all_reach(&has_all) {
            self.verdict = Some(Verdict::Consistent(Argument::AllRuns { states: search.found() as usize }));
            return Ok(false);
        }
        for (number, ((node, fact), &first)) in outputs.iter().enumerate() {
            machines.budget.check()?;
            let has_it = |local: LocalId| held[&local].contains(&number);
            let is_goal: Vec<bool> =
                (0..search.found()).map(|state| search.nodes(state).any(|(local, _)| has_it(local))).collect();
            let Some((blocking, end)) = search.run_to_doom(&predecessors.doomed(&is_goal), machines)? else { continue };
            let Some((producing, _)) = search.run_to(first, machines)? else { continue };
            let outputs_it = |run: &Run, machines: &mut Machines<'_>| {
                Ok(run.nodes().nth(node.0).is_some_and(|(local, _)| machines.facts(local).contains(fact)))
            };
            let producing = shorten(producing, machines, outputs_it)?;
            let runs = [producing, blocking].map(|actions| Action::to_steps(&actions, machines));
            let witness = Witness { node: *node, fact: fact.clone(), input: self.input.clone(), runs };
            if let Some(race) = self.judge.report_doomed(witness, search.count_from(end)) {
                self.verdict = Some(Verdict::Inconsistent(Box::new(race)));
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Races<'_> {
    fn number_outputs(
        &self,
        local: LocalId,
        state: StateId,
        outputs: &mut Map<(NodeId, Fact), StateId>,
        machines: &Machines<'_>,
    ) -> HashSet<usize> {
        let (node, mut numbers) = (machines.node(local), HashSet::new());
        let program = &self.judge.network.nodes[node.0].program;
        for fact in machines.facts(local) {
            if program.find(&fact.name, fact.values.len()).is_some_and(|id| program[id].kind == Kind::Output) {
                let entry = outputs.entry((node, fact.clone()));
                numbers.insert(entry.index());
                entry.or_insert(state);
            }
        }
        numbers
    }
}
