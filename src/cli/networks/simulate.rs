//! `tidelog simulate`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{DataFiles, FaultFlags, NetworkFile, data, print, protect, remark, save, with_progress};
use crate::cli::{Exit, Outcome, Stop, budget, load, tell};
use crate::diagnostic::{Sources, counted, printable};
use crate::network::claims::Watcher;
use crate::network::diagram::{self, Panel};
use crate::network::simulate::{Event, Failure, Faults, Scheduler, Simulator, Step};
use crate::network::{Data, Fact, Input, NodeId, schedule};
use crate::program::{ClaimKind, Network};

#[derive(clap::Args)]
#[command(after_help = "\
Stops with exit 3 at the first claim that fails.

Examples:
  tidelog simulate net.tdn more.facts --input edge=edges.csv
  tidelog simulate net.tdn --runs 20 --lose 1 --crash 1
  tidelog simulate net.tdn --seed 3 --trace --diagram run.svg --save-schedule run.json")]
pub struct Arguments {
    #[command(flatten)]
    network: NetworkFile,
    #[command(flatten)]
    data: DataFiles,
    /// Decides the order of steps and deliveries
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Try this many seeds, and exit with 3 if a claim fails or their outputs differ
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(conflicts_with_all = ["schedule", "trace", "diagram", "save_schedule"])]
    runs: Option<u64>,
    #[command(flatten)]
    faults: FaultFlags,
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
    /// Which run from `verify --format json` to take: the name of a claim, `producing` or `blocking`
    #[arg(long, requires = "schedule", value_name = "NAME")]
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
    /// `None` if no claim is judged.
    watcher: Option<Watcher>,
    /// The claims that have stopped the run, each by its position and with a sentence.
    violations: Vec<(usize, String)>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let read = arguments.data.paths().chain([&*arguments.network.path]).chain(arguments.schedule.as_deref());
    protect(read, &[&arguments.diagram, &arguments.save_schedule])?;
    let (network, sources) = &arguments.network.load_distributed(None)?;
    let mut data = arguments.data.read(network)?;
    let (mut given, mut judges_claims) = (None, !network.claims.list.is_empty());
    if let Some(path) = &arguments.schedule {
        let schedule = schedule::read(network, &load::read(path)?, arguments.run.as_deref(), data::parse_fact);
        let schedule = schedule.map_err(|cause| Stop::Error(format!("{}: {cause}", path.display())))?;
        data.input = schedule.input.unwrap_or(data.input);
        given = Some(schedule.steps);
        judges_claims &= !schedule.is_race;
    }
    let start = || {
        let simulator = Simulator::new(network, &data, budget());
        let watcher = judges_claims.then(|| Watcher::new(network, &data.input, budget())).transpose();
        let mut run = Run {
            arguments,
            network,
            sources,
            simulator,
            count: 0,
            steps: Vec::new(),
            events: Vec::new(),
            unanswered: None,
            watcher: watcher.map_err(|failure| Stop::Error(failure.describe(network, sources)))?,
            violations: Vec::new(),
        };
        run.judge(ClaimKind::Never).map(|()| run)
    };
    if let Some(runs) = arguments.runs {
        return compare(arguments, runs, start);
    }
    let mut run = start()?;
    let is_settled = match given {
        Some(steps) => run.follow(steps).map(|()| true),
        None if arguments.trace => run.settle(arguments.seed, &drop),
        None => with_progress(|progress| run.settle(arguments.seed, progress)),
    };
    // A run that ends in an error is worth keeping too.
    let saved =
        arguments.save_schedule.as_deref().map(|path| save(path, &schedule::write(network, &data.input, &run.steps)));
    if saved.is_some() && data.streams != Data::written_in(network).streams {
        remark("note", "a schedule holds no stream facts; give the same input files again with `--schedule`");
    }
    let drawn = arguments.diagram.as_deref().map(|path| run.draw(path, &data.input));
    let exit = run.finish(is_settled?)?;
    saved.into_iter().chain(drawn).try_for_each(|written| written).map(|()| exit)
}

/// How the runs of several seeds compare.
enum Comparison<'a> {
    Alike(Run<'a>),
    /// It has not settled, or it has violated a claim.
    Stopped(Run<'a>, u64),
    Different(String),
}

fn compare<'a>(arguments: &Arguments, runs: u64, start: impl Fn() -> Result<Run<'a>, Stop>) -> Outcome {
    let first_seed = arguments.seed;
    let comparison = with_progress(|progress| {
        let (mut first, mut difference) = (None::<Run<'a>>, None);
        for seed in (0..runs).map(|number| first_seed.wrapping_add(number)) {
            let mut run = start()?;
            if !run.settle(seed, &|steps| progress(format!("seed {seed}: {steps}")))? || !run.violations.is_empty() {
                return Ok(Comparison::Stopped(run, seed));
            }
            let (found, has_claims) = (BTreeSet::from_iter(run.simulator.shown()), run.watcher.is_some());
            let first = first.get_or_insert(run);
            let expected = BTreeSet::from_iter(first.simulator.shown());
            // Faults are meant to change the outputs. What they must not change is what the claims say.
            if found == expected || has_claims && arguments.faults.faults() != Faults::default() {
                continue;
            }
            let only = |seed: u64, own: &BTreeSet<_>, other| {
                first.lines(own.difference(other), &format!("only with --seed {seed}: "))
            };
            let facts = only(first_seed, &expected, &found) + &only(seed, &found, &expected);
            difference.get_or_insert(format!("seeds {first_seed} and {seed} disagree\n{facts}"));
            // A later seed may still violate a claim, which matters more.
            if !has_claims {
                break;
            }
        }
        match difference {
            Some(text) => Ok(Comparison::Different(text)),
            None => first.map_or_else(&start, Ok).map(Comparison::Alike),
        }
    });
    match comparison? {
        Comparison::Alike(run) => run.finish(true),
        Comparison::Stopped(run, seed) => {
            remark("note", &format!("the comparison ends at --seed {seed}"));
            run.finish(false)
        }
        Comparison::Different(text) => Ok(print(&text).map(|()| Exit::Negative)?),
    }
}

impl Run<'_> {
    /// Returns whether the network settled, within `--steps` and before a `never` failed.
    fn settle(&mut self, seed: u64, progress: &dyn Fn(String)) -> Result<bool, Stop> {
        let mut scheduler = Scheduler::new(&self.simulator, seed, self.arguments.faults.faults());
        while self.violations.is_empty() {
            let Some(step) = scheduler.next(&self.simulator) else {
                return self.judge(ClaimKind::Eventually).map(|()| true);
            };
            if self.count == self.arguments.steps {
                break;
            }
            self.take(step)?;
            progress(counted(self.count, "step"));
        }
        Ok(false)
    }

    fn follow(&mut self, steps: Vec<Step>) -> Result<(), Stop> {
        for step in steps {
            if self.violations.is_empty() {
                self.take(step)?;
            }
        }
        Ok(())
    }

    fn judge(&mut self, kind: ClaimKind) -> Result<(), Stop> {
        let Some(watcher) = &mut self.watcher else { return Ok(()) };
        let violations = watcher.look_at(&self.simulator).map(|()| watcher.failing(kind));
        self.violations = violations.map_err(|failure| self.explain(&failure))?;
        Ok(())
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
        self.judge(ClaimKind::Never)
    }

    fn explain(&self, failure: &Failure) -> Stop {
        let file = self.arguments.schedule.as_ref().map(|path| format!("{}: ", path.display())).unwrap_or_default();
        Stop::Error(format!("{file}step {}: {}", self.count, failure.describe(self.network, self.sources)))
    }

    fn lines<'f>(&self, facts: impl IntoIterator<Item = &'f (NodeId, Fact)>, prefix: &str) -> String {
        facts.into_iter().map(|(node, fact)| format!("{prefix}{}::{fact}.\n", self.network.name(*node))).collect()
    }

    fn draw(&self, path: &Path, input: &Input) -> Result<(), Stop> {
        let Arguments { network, seed, schedule, .. } = self.arguments;
        let order = schedule.as_ref().map_or(format!("seed {seed}"), |path| path.display().to_string());
        let claims = &self.network.claims.list;
        let is_forbidden = self.violations.iter().any(|(claim, _)| claims[*claim].kind == ClaimKind::Never);
        let panel = Panel {
            title: format!("{}, {order}", network.path.display()),
            events: &self.events,
            culprit: self.count.checked_sub(1).filter(|_| is_forbidden),
            notes: self.violations_in_words(),
        };
        save(path, &diagram::draw(self.network, input, &[panel]))
    }

    fn violations_in_words(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (claim, sentence) in &self.violations {
            let claim = &self.network.claims.list[*claim];
            let when = match (claim.kind, self.count) {
                (ClaimKind::Never, 0) => "at the start".into(),
                (ClaimKind::Never, count) => format!("after step {count}"),
                (ClaimKind::Eventually, count) => format!("the network has settled after step {count}"),
            };
            lines.extend([format!("{when}: {sentence}"), format!("  {}", claim.cite(self.sources))]);
        }
        lines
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
        if !self.violations.is_empty() {
            tell(&printable(&(self.violations_in_words().join("\n") + "\n")));
            return Ok(Exit::Negative);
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
