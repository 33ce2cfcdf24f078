//! A run of a network, in which the user chooses what is delivered.

use std::io::Write;
use std::path::Path;

use super::commands::{Command, count};
use super::{Done, Trouble};
use crate::budget::Budget;
use crate::cli::networks::data::parse_fact;
use crate::diagnostic::{Sources, Span, counted, printable};
use crate::input::read_text;
use crate::network::claims::Watcher;
use crate::network::simulate::{Failure, Faults, Scheduler, Simulator, Step, StepKind};
use crate::network::{Data, Fact, schedule};
use crate::program::{ClaimKind, Network};
use crate::syntax::lexer::{Token, tokens};

/// `:run` gives up on a network that has not settled after this many steps.
const MOST_STEPS: u64 = 10_000;

pub struct Run {
    pub network: Network,
    sources: Sources,
    budget: Budget,
    data: Data,
    start: Simulator,
    steps: Vec<Step>,
    /// After `steps`.
    simulator: Simulator,
    /// Carries one fair run from a `:step` to the next.
    scheduler: Option<Scheduler>,
    /// From `:follow`. While `steps` is the start of these, they take the place of the fair run.
    plan: Vec<Step>,
    /// `None` until it is needed, and after an error.
    watcher: Option<Watcher>,
}

/// Why `:step` or `:run` has stopped.
#[derive(PartialEq)]
enum Halt {
    Counted,
    Settled,
    EndOfPlan,
    Violation,
}

impl Run {
    pub fn new(network: Network, sources: Sources, data: Data, budget: &Budget) -> Run {
        let start = Simulator::new(&network, &data, budget);
        let (steps, scheduler, plan, watcher) = Default::default();
        let (simulator, budget) = (start.clone(), budget.clone());
        Run { network, sources, budget, data, start, steps, simulator, scheduler, plan, watcher }
    }

    pub fn steps_taken(&self) -> usize {
        self.steps.len()
    }

    /// The input and the steps, as `simulate --schedule` reads them.
    pub fn schedule_text(&self) -> String {
        schedule::write(&self.network, &self.data.input, &self.steps)
    }

    /// `asking` is the network with a question as its last claim.
    pub fn answer(&self, asking: &Network, sources: &Sources, out: &mut dyn Write) -> Done {
        if asking.claims.list.len() != self.network.claims.list.len() + 1 {
            return Err("ask for one formula at a time".into());
        }
        let judged = Watcher::new(asking, &self.data.input, &self.budget)
            .and_then(|mut watcher| watcher.look_at(&self.simulator).map(|()| watcher));
        let rows = judged.map_err(|failure| failure.describe(asking, sources))?.bindings(asking.claims.list.len() - 1);
        match &rows[..] {
            [] => writeln!(out, "no")?,
            [only] if only.is_empty() => writeln!(out, "yes")?,
            _ => writeln!(out, "{}", rows.join("\n"))?,
        }
        Ok(())
    }

    fn trouble(&self, failure: &Failure) -> Trouble {
        failure.describe(&self.network, &self.sources).into()
    }

    /// The claims of this kind that the current state fails, each by its position and with a sentence.
    fn failing(&mut self, kind: ClaimKind) -> Result<Vec<(usize, String)>, Trouble> {
        if self.network.claims.list.is_empty() {
            return Ok(Vec::new());
        }
        let watcher =
            self.watcher.take().map_or_else(|| Watcher::new(&self.network, &self.data.input, &self.budget), Ok);
        let mut watcher = watcher.map_err(|failure| self.trouble(&failure))?;
        watcher.look_at(&self.simulator).map_err(|failure| self.trouble(&failure))?;
        Ok(self.watcher.insert(watcher).failing(kind))
    }

    /// Takes a step, and returns whether a `never` fails that did not before. At the start, none counts as failing.
    fn take(&mut self, step: Step, is_told: bool, out: &mut dyn Write) -> Result<bool, Trouble> {
        let before = if self.steps.is_empty() { Vec::new() } else { self.failing(ClaimKind::Never)? };
        let event = self.simulator.record(&step).map_err(|failure| self.trouble(&failure))?;
        self.steps.push(step);
        if is_told {
            writeln!(out, "{}. {}", self.steps.len(), event.describe(&self.network))?;
        }
        let mut violations = self.failing(ClaimKind::Never)?;
        violations.retain(|(claim, _)| before.iter().all(|(known, _)| known != claim));
        tell(&violations, out)?;
        Ok(!violations.is_empty())
    }

    fn rewind(&mut self, length: usize) -> Done {
        let mut simulator = self.start.clone();
        for step in &self.steps[..length] {
            simulator.step(step).map_err(|failure| self.trouble(&failure))?;
        }
        self.steps.truncate(length);
        (self.simulator, self.scheduler) = (simulator, None);
        Ok(())
    }

    /// `argument` has a node, and then messages.
    fn take_chosen(&mut self, kind: StepKind, argument: &str, out: &mut dyn Write) -> Done {
        let (node, messages) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
        let node = self.network.node_called(node)?;
        let step = match (kind, messages.trim()) {
            (StepKind::Crash, "") => Step::new(node, kind, []),
            (StepKind::Crash, _) => return Err("write `:crash NODE`, with one node".into()),
            (_, "all") => Step { kind, ..self.simulator.flush(node) },
            _ => Step::new(node, kind, atoms(messages).into_iter().map(parse_fact).collect::<Result<Vec<_>, _>>()?),
        };
        if kind == StepKind::Loss && step.messages.is_empty() {
            return Err("write `:lose NODE MESSAGE…`, with messages from the node's buffer; `:show` lists them".into());
        }
        self.scheduler = None;
        self.take(step, true, out).map(drop)
    }

    /// Starts again, on the input and with the steps of a file. `argument` has the file, and then the name of a run.
    fn follow(&mut self, argument: &str, out: &mut dyn Write) -> Done {
        let (path, run) = match argument.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"'),
            None => argument.split_once(char::is_whitespace),
        }
        .unwrap_or((argument, ""));
        let run = Some(run.trim().trim_matches('"')).filter(|run| !run.is_empty());
        let text = read_text(Path::new(path)).map_err(|error| format!("cannot read `{path}`: {error}"))?;
        // Here the name of a run follows the file, without a flag.
        let in_file = |cause: String| {
            format!(
                "{path}: {}",
                cause.replace("with `--run`", "after the file").replace("`--run`", "the name").replace("--run ", "")
            )
        };
        let schedule = schedule::read(&self.network, &text, run, parse_fact).map_err(in_file)?;
        if let Some(input) = schedule.input {
            self.data.input = input;
        }
        (self.start, self.watcher) = (Simulator::new(&self.network, &self.data, &self.budget), None);
        self.plan = schedule.steps;
        self.rewind(0)?;
        Ok(writeln!(out, "% {} to follow, with `:step` or `:run`", counted(self.plan.len(), "step"))?)
    }

    /// Takes up to `most` steps: those of the plan if the run is on its way, and else those of a fair run.
    fn go_on(&mut self, most: u64, is_told: bool, out: &mut dyn Write) -> Result<Halt, Trouble> {
        let is_following = self.steps.len() < self.plan.len() && self.plan.starts_with(&self.steps);
        for _ in 0..most {
            let step = if is_following {
                self.plan[self.steps.len()].clone()
            } else {
                let fair = || Scheduler::new(&self.simulator, 0, Faults::default());
                let Some(step) = self.scheduler.get_or_insert_with(fair).next(&self.simulator) else {
                    return Ok(Halt::Settled);
                };
                step
            };
            let is_violation = self.take(step, is_told, out)?;
            if is_following && self.steps.len() == self.plan.len() {
                return Ok(Halt::EndOfPlan);
            } else if is_violation {
                return Ok(Halt::Violation);
            }
        }
        Ok(Halt::Counted)
    }

    fn step(&mut self, most: u64, out: &mut dyn Write) -> Done {
        match self.go_on(most, true, out)? {
            Halt::Settled => {
                writeln!(out, "% settled")?;
                tell(&self.failing(ClaimKind::Eventually)?, out)
            }
            Halt::EndOfPlan => Ok(writeln!(out, "% the schedule ends here")?),
            Halt::Counted | Halt::Violation => Ok(()),
        }
    }

    fn run(&mut self, out: &mut dyn Write) -> Done {
        let halt = self.go_on(MOST_STEPS, false, out)?;
        let state = match halt {
            Halt::Counted => "not settled",
            Halt::Settled => "settled",
            Halt::EndOfPlan => "the schedule ends",
            Halt::Violation => "stopped",
        };
        writeln!(out, "% {state} after step {}", self.steps.len())?;
        if halt == Halt::Settled {
            tell(&self.failing(ClaimKind::Eventually)?, out)?;
        }
        for (node, fact) in self.simulator.shown() {
            writeln!(out, "{}::{fact}.", self.network.name(node))?;
        }
        Ok(())
    }

    fn show(&self, out: &mut dyn Write) -> Done {
        let outputs = self.simulator.outputs();
        for node in self.simulator.node_ids() {
            let copies = |(message, count): (&Fact, u64)| match count {
                1 => message.to_string(),
                _ => format!("{message} ×{count}"),
            };
            let memory = self.simulator.node(node).memory();
            let lists: [(&str, Vec<String>); 3] = [
                ("buffer", self.simulator.buffer(node).iter().map(copies).collect()),
                ("memory", memory.iter().map(Fact::to_string).collect()),
                ("output", outputs.iter().filter(|(at, _)| *at == node).map(|(_, fact)| fact.to_string()).collect()),
            ];
            let remark = if self.simulator.has_crashed(node) { " (crashed)" } else { "" };
            writeln!(out, "node {}{remark}", self.network.name(node))?;
            for (title, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
                writeln!(out, "  {title}: {}", items.join(", "))?;
            }
        }
        Ok(())
    }

    /// After an error, the run is as it was before the command.
    pub fn obey(&mut self, command: Command, argument: &str, out: &mut dyn Write) -> Done {
        let (simulator, length) = (self.simulator.clone(), self.steps.len());
        self.carry_out(command, argument, out).inspect_err(|_| {
            self.steps.truncate(length);
            (self.simulator, self.scheduler) = (simulator, None);
        })
    }

    fn carry_out(&mut self, command: Command, argument: &str, out: &mut dyn Write) -> Done {
        match command {
            Command::Deliver => self.take_chosen(StepKind::Tick, argument, out),
            Command::Lose => self.take_chosen(StepKind::Loss, argument, out),
            Command::Crash => self.take_chosen(StepKind::Crash, argument, out),
            Command::Follow => self.follow(argument, out),
            Command::Show => self.show(out),
            Command::Step => self.step(count(argument, 1)?, out),
            Command::Run => self.run(out),
            Command::Back => {
                self.rewind(self.steps.len().saturating_sub(count(argument, 1)?.try_into().unwrap_or(usize::MAX)))
            }
            Command::At if argument == "start" => self.rewind(0),
            _ => Err(super::NOT_IN_NETWORKS.into()),
        }
    }
}

fn tell(violations: &[(usize, String)], out: &mut dyn Write) -> Done {
    for (_, sentence) in violations {
        writeln!(out, "% {}", printable(sentence))?;
    }
    Ok(())
}

/// Cuts a list of atoms, with or without commas or full stops between them.
fn atoms(text: &str) -> Vec<&str> {
    let (mut spans, mut depth) = (Vec::<Span>::new(), 0_usize);
    for (token, span) in tokens(text) {
        match spans.last_mut() {
            _ if depth == 0 && matches!(token, Token::Comma | Token::Dot) => {}
            Some(last) if depth > 0 || token == Token::OpenParen => *last = last.to(span),
            _ => spans.push(span),
        }
        depth = (depth + usize::from(token.opens_bracket())).saturating_sub(usize::from(token.closes_bracket()));
    }
    spans.into_iter().map(|span| &text[span.range()]).collect()
}
