//! A run of a network, in which the user chooses what is delivered.

use std::io::Write;

use super::commands::{Command, count};
use super::{Done, Trouble};
use crate::budget::Budget;
use crate::cli::networks::data::parse_fact;
use crate::diagnostic::{Sources, Span};
use crate::network::simulate::{Scheduler, Simulator, Step};
use crate::network::{Data, Fact};
use crate::program::Network;
use crate::syntax::lexer::{Token, tokens};

/// `:run` gives up on a network that has not settled after this many steps.
const MOST_STEPS: u64 = 10_000;

pub struct Run {
    pub network: Network,
    sources: Sources,
    start: Simulator,
    steps: Vec<Step>,
    /// After `steps`.
    simulator: Simulator,
    /// Carries one fair run from a `:step` to the next.
    scheduler: Option<Scheduler>,
}

impl Run {
    pub fn new(network: Network, sources: Sources, data: &Data, budget: &Budget) -> Run {
        let start = Simulator::new(&network, data, budget);
        Run { network, sources, simulator: start.clone(), start, steps: Vec::new(), scheduler: None }
    }

    pub fn steps_taken(&self) -> usize {
        self.steps.len()
    }

    /// Returns the step in words.
    fn take(&mut self, step: Step) -> Result<String, Trouble> {
        let event = self.simulator.record(&step).map_err(|failure| failure.describe(&self.network, &self.sources))?;
        self.steps.push(step);
        Ok(format!("{}. {}", self.steps.len(), event.describe(&self.network)))
    }

    fn rewind(&mut self, length: usize) -> Done {
        let mut simulator = self.start.clone();
        for step in &self.steps[..length] {
            simulator.step(step).map_err(|failure| failure.describe(&self.network, &self.sources))?;
        }
        self.steps.truncate(length);
        (self.simulator, self.scheduler) = (simulator, None);
        Ok(())
    }

    fn deliver(&mut self, argument: &str, out: &mut dyn Write) -> Done {
        let (node, messages) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
        let node = self.network.node_called(node)?;
        let step = if messages.trim() == "all" {
            self.simulator.flush(node)
        } else {
            Step::new(node, atoms(messages).into_iter().map(parse_fact).collect::<Result<Vec<_>, _>>()?)
        };
        self.scheduler = None;
        Ok(writeln!(out, "{}", self.take(step)?)?)
    }

    /// Takes up to `most` steps of a fair run, and returns whether the network settled.
    fn schedule(&mut self, most: u64, mut tell: impl FnMut(String) -> std::io::Result<()>) -> Result<bool, Trouble> {
        for _ in 0..most {
            let scheduler = self.scheduler.get_or_insert_with(|| Scheduler::new(&self.simulator, 0));
            let Some(step) = scheduler.next(&self.simulator) else { return Ok(true) };
            tell(self.take(step)?)?;
        }
        Ok(false)
    }

    fn show(&self, out: &mut dyn Write) -> Done {
        let outputs = self.simulator.outputs();
        for node in self.simulator.node_ids() {
            let copies = |(message, count): (&Fact, u64)| match count {
                1 => message.to_string(),
                _ => format!("{message} ×{count}"),
            };
            let mut memory = self.simulator.node(node).memory().unwrap_or_default();
            memory.sort();
            let lists: [(&str, Vec<String>); 3] = [
                ("buffer", self.simulator.buffer(node).iter().map(copies).collect()),
                ("memory", memory.iter().map(Fact::to_string).collect()),
                ("output", outputs.iter().filter(|(at, _)| *at == node).map(|(_, fact)| fact.to_string()).collect()),
            ];
            writeln!(out, "node {}", self.network.name(node))?;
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
            Command::Deliver => self.deliver(argument, out),
            Command::Show => self.show(out),
            Command::Step => {
                if self.schedule(count(argument, 1)?, |step| writeln!(out, "{step}"))? {
                    writeln!(out, "% settled")?;
                }
                Ok(())
            }
            Command::Run => {
                let state = if self.schedule(MOST_STEPS, |_| Ok(()))? { "settled" } else { "not settled" };
                writeln!(out, "% {state} after step {}", self.steps.len())?;
                let shown = self.simulator.shown();
                Ok(shown.iter().try_for_each(|(node, fact)| writeln!(out, "{}::{fact}.", self.network.name(*node)))?)
            }
            Command::Back => {
                self.rewind(self.steps.len().saturating_sub(count(argument, 1)?.try_into().unwrap_or(usize::MAX)))
            }
            Command::At if argument == "start" => self.rewind(0),
            _ => Err(super::NOT_IN_NETWORKS.into()),
        }
    }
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
