//! Looks for a race in a network that is not simple, where no search can be complete.
//!
//! On many small inputs, or the given one, it takes several seeded runs. If one outputs a fact and another does not,
//! the judge tries to prove that the second never can. All bounds count work, not time, so the verdict repeats.

use fastrand::Rng;

use super::witness::{Judge, Witness};
use super::{Doubt, Inputs, Race, Verdict};
use crate::budget::{Budget, LimitExceeded};
use crate::network::simulate::{FailedRun, Failure, Faults, NodeError, Scheduler, Simulator, Step};
use crate::network::{Data, Fact, Input, NodeId, Progress, Set, programs};
use crate::program::{Formula, Kind, Network, Relation, Rule, Type};
use crate::value::Value;

const INPUTS: usize = 360;
const MOST_VALUES: usize = 6;
const RUNS_FOR_EACH_INPUT: usize = 10;
const RUNS_FOR_GIVEN_INPUT: usize = 200;
const STEPS_FOR_EACH_NODE: usize = 40;
/// The steps and deliveries of all runs together.
const EFFORT: usize = 1_000_000;
/// How many disagreements are taken to the judge for each input.
const SUSPECTS: usize = 4;

/// What a search without result has tried.
#[derive(Default)]
pub struct Coverage {
    pub inputs: usize,
    /// The most made-up values in one input.
    pub values: usize,
    pub runs: usize,
    /// A fact that some runs output and others did not, although no proof was found that they never will.
    pub suspect: Option<(NodeId, Fact)>,
    pub exceeded: Option<LimitExceeded>,
    /// How many states the exploration of all runs has covered, if there was one.
    pub states: Option<usize>,
    effort: usize,
}

struct Run {
    steps: Vec<Step>,
    outputs: Set<(NodeId, Fact)>,
}

pub fn search(judge: &Judge<'_>, data: &Data, progress: Progress<'_>) -> Verdict {
    let (mut coverage, mut random, mut tried) = (Coverage::default(), Rng::with_seed(0), Set::default());
    let constants = constants(judge.network);
    for round in 0..if judge.inputs == Inputs::Given { 1 } else { INPUTS } {
        let values = 1 + round * MOST_VALUES / INPUTS;
        let input = match judge.inputs {
            Inputs::Given => data.input.clone(),
            // The written facts are likely to be a telling sample, but may be many.
            Inputs::All if round == INPUTS / MOST_VALUES => data.input.clone(),
            Inputs::All => random_input(judge, values, &constants, round == 0, &mut random),
        };
        if !tried.insert(input.clone()) {
            continue;
        }
        progress(format!("looking for a race: {} inputs and {} runs so far", coverage.inputs, coverage.runs));
        (coverage.inputs, coverage.values) = (coverage.inputs + 1, values);
        if let Some(race) = race_on(judge, input, &mut coverage) {
            return Verdict::Inconsistent(Box::new(race));
        }
        coverage.exceeded = judge.flat.budget.check().err();
        if coverage.exceeded.is_some() || coverage.effort > EFFORT {
            break;
        }
    }
    Verdict::Unknown(Doubt::NoRaceFound(coverage))
}

fn race_on(judge: &Judge<'_>, input: Input, coverage: &mut Coverage) -> Option<Race> {
    let is_only_input = judge.inputs == Inputs::Given || !judge.network.has_inputs();
    let count = if is_only_input { RUNS_FOR_GIVEN_INPUT } else { RUNS_FOR_EACH_INPUT };
    let (mut runs, mut suspects) = (Vec::new(), Set::default());
    while runs.len() < count && coverage.effort <= EFFORT {
        runs.push(random_run(judge, &input, coverage)?);
        let (latest, earlier) = runs.split_last()?;
        for (producing, blocking) in earlier.iter().flat_map(|other| [(other, latest), (latest, other)]) {
            for (node, fact) in producing.outputs.difference(&blocking.outputs) {
                if suspects.len() < SUSPECTS * count / RUNS_FOR_EACH_INPUT && suspects.insert((*node, fact.clone())) {
                    coverage.suspect.get_or_insert_with(|| (*node, fact.clone()));
                    let runs = [producing.steps.clone(), blocking.steps.clone()];
                    if let Some(race) =
                        judge.report(Witness { node: *node, fact: fact.clone(), input: input.clone(), runs })
                    {
                        return Some(race);
                    }
                }
            }
        }
    }
    None
}

/// `None` if the run meets an error, such as an overflow.
fn random_run(judge: &Judge<'_>, input: &Input, coverage: &mut Coverage) -> Option<Run> {
    let mut simulator = judge.start(input);
    let (mut scheduler, mut steps) = (Scheduler::new(&simulator, coverage.runs as u64, Faults::default()), Vec::new());
    while steps.len() < STEPS_FOR_EACH_NODE * judge.network.nodes.len()
        && coverage.effort <= EFFORT
        && let Some(step) = scheduler.next(&simulator)
    {
        simulator.step(&step).ok()?;
        coverage.effort += 1 + step.messages.len();
        steps.push(step);
    }
    coverage.runs += 1;
    Some(Run { steps, outputs: simulator.outputs().into_iter().collect() })
}

/// One seeded run, if it sends a value that does not fit its message. The proofs say nothing about such runs.
pub fn misfit(network: &Network, data: &Data, budget: &Budget) -> Option<Box<FailedRun>> {
    let mut relations = programs(network).flat_map(|(_, program)| &program.relations);
    relations.find(|each| each.kind == Kind::Message && each.columns.iter().any(|column| column.type_ != Type::Any))?;
    let mut start = Simulator::new(network, data, budget);
    let (mut simulator, mut steps) = (start.clone(), Vec::new());
    let mut scheduler = Scheduler::new(&simulator, 0, Faults::default());
    while steps.len() < STEPS_FOR_EACH_NODE * network.nodes.len() {
        let step = scheduler.next(&simulator)?;
        let outcome = simulator.step(&step);
        steps.push(step);
        match outcome {
            Ok(_) => {}
            Err(Failure::Node(_, NodeError::Misfit(_))) => return start.play(&steps).err(),
            Err(_) => return None,
        }
    }
    None
}

/// The values that the rules and tables mention, and the neighbours of ints that are compared.
fn constants(network: &Network) -> Vec<Value> {
    let mut found = Set::default();
    for (_, program) in programs(network) {
        let tables = program.facts.iter().filter(|fact| program[fact.relation].kind != Kind::Input);
        found.extend(tables.flat_map(|fact| fact.values.iter().cloned()));
        let mut note = |part: &Formula| {
            for value in part.terms().into_iter().filter_map(|term| term.as_value()) {
                let compared = value.as_int().filter(|_| part.as_atom().is_none());
                found.extend(
                    compared.into_iter().flat_map(|int| [int.saturating_sub(1), int.saturating_add(1)].map(Value::Int)),
                );
                found.insert(value.clone());
            }
        };
        let formulas =
            program.rules.iter().flat_map(|rule: &Rule| rule.premises().into_iter().chain(rule.conclusions()));
        formulas.for_each(|formula| formula.visit(&mut note));
    }
    found.into_iter().collect()
}

/// An input over up to `count` made-up values and perhaps a few constants. If `is_full`, every relation has a fact.
fn random_input(judge: &Judge<'_>, count: usize, constants: &[Value], is_full: bool, random: &mut Rng) -> Input {
    let picked: Vec<&Value> =
        (0..if is_full { 0 } else { random.usize(0..=2) }).filter_map(|_| random.choice(constants)).collect();
    let domain = |type_: Type| {
        let mut number = 0;
        let made_up: Vec<Value> = (0..count).map(|_| judge.flat.sample(type_, &mut number)).collect();
        picked.iter().filter_map(|&value| type_.fit(value.clone())).chain(made_up).collect::<Vec<_>>()
    };
    let mut facts_of = |relation: &Relation| {
        let domains: Vec<Vec<Value>> = relation.columns.iter().map(|column| domain(column.type_)).collect();
        let most = (count + picked.len()) * relation.arity().clamp(1, 2);
        let mut rows = Set::default();
        for row in 0..if is_full { 1 } else { random.usize(0..=most) } {
            // Taking the first column in order makes relations overlap, and lets one hold every value.
            let is_in_order = |column: usize, random: &mut Rng| column == 0 && random.u8(0..8) > 0;
            let cell = |(column, domain): (usize, &Vec<Value>)| {
                domain[if is_in_order(column, random) { row % domain.len() } else { random.usize(..domain.len()) }]
                    .clone()
            };
            rows.insert(Fact { name: relation.name.clone(), values: domains.iter().enumerate().map(cell).collect() });
        }
        rows
    };
    let inputs = |(_, program): (_, &crate::program::Program)| {
        program.relations.iter().filter(|relation| relation.kind == Kind::Input).flat_map(&mut facts_of).collect()
    };
    programs(judge.network).map(inputs).collect()
}
