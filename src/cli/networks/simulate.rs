//! `tidelog simulate`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{DataFiles, NetworkFile, data, print, protect, remark, save, with_progress};
use crate::cli::{Exit, Outcome, Stop, budget, load, tell};
use crate::diagnostic::{Sources, counted, printable};
use crate::network::diagram::{self, Panel};
use crate::network::simulate::{Event, Failure, Scheduler, Simulator, Step};
use crate::network::{Data, Fact, NodeId, schedule};
use crate::program::Network;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tidelog simulate net.tdn more.facts --input edge=edges.csv
  tidelog simulate net.tdn --runs 20
  tidelog simulate net.tdn --seed 3 --trace --diagram run.svg --save-schedule run.json")]
pub struct Arguments {
    #[command(flatten)]
    network: NetworkFile,
    #[command(flatten)]
    data: DataFiles,
    /// Decides the order of steps and deliveries
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Try this many seeds, and exit with 3 if their outputs differ
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(conflicts_with_all = ["schedule", "trace", "diagram", "save_schedule"])]
    runs: Option<u64>,
    /// Exit with 4 if the network has not settled after this many steps
    #[arg(long, default_value_t = 100_000, value_name = "N")]
    steps: usize,
    /// Print each step on standard error
    #[arg(long)]
    trace: bool,
    /// Draw the run
    #[arg(long, value_name = "FILE.svg")]
    diagram: Option<PathBuf>,
    /// Take exactly the steps in this file
    #[arg(long, value_name = "FILE.json")]
    schedule: Option<PathBuf>,
    /// Which run of a witness from `verify --format json` to take
    #[arg(long, requires = "schedule", value_parser = ["producing", "blocking"])]
    run: Option<String>,
    /// Write the input and the steps, for `--schedule`
    #[arg(long, value_name = "FILE.json")]
    save_schedule: Option<PathBuf>,
}

/// A run under way, with as much of its history as the arguments ask for.
struct Run<'a> {
    arguments: &'a Arguments,
    network: &'a Network,
    sources: &'a Sources,
    simulator: Simulator,
    count: usize,
    steps: Vec<Step>,
    events: Vec<Event>,
    /// The first step without an answer, with its node.
    unanswered: Option<(usize, NodeId)>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let read = arguments.data.paths().chain([&*arguments.network.path]).chain(arguments.schedule.as_deref());
    protect(read, &[&arguments.diagram, &arguments.save_schedule])?;
    let (network, sources) = &arguments.network.load_distributed(None)?;
    let mut data = arguments.data.read(network)?;
    let mut given = None;
    if let Some(path) = &arguments.schedule {
        let schedule = schedule::read(network, &load::read(path)?, arguments.run.as_deref(), data::parse_fact);
        let schedule = schedule.map_err(|cause| Stop::Error(format!("{}: {cause}", path.display())))?;
        data.input = schedule.input.unwrap_or(data.input);
        given = Some(schedule.steps);
    }
    let start = || {
        let simulator = Simulator::new(network, &data, budget());
        Run {
            arguments,
            network,
            sources,
            simulator,
            count: 0,
            steps: Vec::new(),
            events: Vec::new(),
            unanswered: None,
        }
    };
    if let Some(runs) = arguments.runs {
        return compare(arguments.seed, runs, start);
    }
    let mut run = start();
    let is_settled = match given {
        Some(steps) => steps.into_iter().try_for_each(|step| run.take(step)).map(|()| true),
        None if arguments.trace => run.settle(arguments.seed, &drop),
        None => with_progress(|progress| run.settle(arguments.seed, progress)),
    };
    // A run that ends in an error is worth keeping too.
    let saved =
        arguments.save_schedule.as_deref().map(|path| save(path, &schedule::write(network, &data.input, &run.steps)));
    if saved.is_some() && data.streams != Data::written_in(network).streams {
        remark("note", "a schedule holds no stream facts; give the same input files again with `--schedule`");
    }
    let drawn = arguments.diagram.as_deref().map(|path| run.draw(path));
    let exit = run.finish(is_settled?)?;
    saved.into_iter().chain(drawn).try_for_each(|written| written).map(|()| exit)
}

/// How the runs of several seeds compare.
enum Comparison<'a> {
    Alike(Run<'a>),
    Unsettled(Run<'a>, u64),
    Different(String),
}

fn compare<'a>(first_seed: u64, runs: u64, start: impl Fn() -> Run<'a>) -> Outcome {
    let comparison = with_progress(|progress| {
        let mut first: Option<Run<'a>> = None;
        for seed in (0..runs).map(|number| first_seed.wrapping_add(number)) {
            let mut run = start();
            if !run.settle(seed, &|steps| progress(format!("seed {seed}: {steps}")))? {
                return Ok(Comparison::Unsettled(run, seed));
            }
            let found = BTreeSet::from_iter(run.simulator.shown());
            let first = first.get_or_insert(run);
            let expected = BTreeSet::from_iter(first.simulator.shown());
            if found != expected {
                let only = |seed: u64, own: &BTreeSet<_>, other| {
                    first.lines(own.difference(other), &format!("only with --seed {seed}: "))
                };
                let facts = only(first_seed, &expected, &found) + &only(seed, &found, &expected);
                return Ok(Comparison::Different(format!("seeds {first_seed} and {seed} disagree\n{facts}")));
            }
        }
        Ok::<_, Stop>(Comparison::Alike(first.unwrap_or_else(&start)))
    });
    match comparison? {
        Comparison::Alike(run) => run.finish(true),
        Comparison::Unsettled(run, seed) => {
            remark("note", &format!("the comparison ends at --seed {seed}"));
            run.finish(false)
        }
        Comparison::Different(text) => Ok(print(&text).map(|()| Exit::Negative)?),
    }
}

impl Run<'_> {
    /// Returns whether the network settled within `--steps`.
    fn settle(&mut self, seed: u64, progress: &dyn Fn(String)) -> Result<bool, Stop> {
        let mut scheduler = Scheduler::new(&self.simulator, seed);
        while let Some(step) = scheduler.next(&self.simulator) {
            if self.count == self.arguments.steps {
                return Ok(false);
            }
            self.take(step)?;
            progress(counted(self.count, "step"));
        }
        Ok(true)
    }

    fn take(&mut self, step: Step) -> Result<(), Stop> {
        let (arguments, node) = (self.arguments, step.node);
        self.count += 1;
        let is_drawn = arguments.diagram.is_some() && self.events.len() <= diagram::MOST_STEPS;
        let event = if is_drawn || arguments.trace {
            self.simulator.record(&step).map(Some)
        } else {
            self.simulator.step(&step).map(|_| None)
        };
        self.steps.extend(arguments.save_schedule.is_some().then_some(step));
        if let Some(event) = event.map_err(|failure| self.explain(&failure))? {
            if arguments.trace {
                tell(&printable(&format!("{}. {}\n", self.count, event.describe(self.network))));
            }
            self.events.extend(is_drawn.then_some(event));
        }
        if !self.simulator.node(node).has_answer() {
            self.unanswered.get_or_insert((self.count, node));
        }
        Ok(())
    }

    fn explain(&self, failure: &Failure) -> Stop {
        let file = self.arguments.schedule.as_ref().map(|path| format!("{}: ", path.display())).unwrap_or_default();
        Stop::Error(format!("{file}step {}: {}", self.count, failure.describe(self.network, self.sources)))
    }

    fn lines<'f>(&self, facts: impl IntoIterator<Item = &'f (NodeId, Fact)>, prefix: &str) -> String {
        facts.into_iter().map(|(node, fact)| format!("{prefix}{}::{fact}.\n", self.network.name(*node))).collect()
    }

    fn draw(&self, path: &Path) -> Result<(), Stop> {
        let Arguments { network, seed, schedule, .. } = self.arguments;
        let order = schedule.as_ref().map_or(format!("seed {seed}"), |path| path.display().to_string());
        let panel = Panel { title: format!("{}, {order}", network.path.display()), events: &self.events };
        save(path, &diagram::draw(self.network, &[panel]))
    }

    fn finish(&self, is_settled: bool) -> Outcome {
        print(&self.lines(&self.simulator.shown(), ""))?;
        if let Some((step, node)) = self.unanswered {
            remark(
                "note",
                &format!(
                    "{} had no answer at step {step}; such a step changes and sends nothing",
                    self.network.name(node)
                ),
            );
        }
        if !is_settled {
            let steps = counted(self.arguments.steps, "step");
            remark(
                "note",
                &format!("the network has not settled after {steps} (--steps); these are its outputs so far"),
            );
            return Ok(Exit::Undecided);
        }
        Ok(if self.unanswered.is_some() { Exit::Negative } else { Exit::Success })
    }
}
