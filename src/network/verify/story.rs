//! A verdict in words, in JSON and as a picture.

use std::fmt::{self, Write};

use serde_json::{Value as Json, json};

use super::blame::Blame;
use super::decide::Proof;
use super::search::Coverage;
use super::witness::Loss;
use super::{Argument, Doubt, Inputs, Race, Report, Verdict};
use crate::diagnostic::{Sources, counted};
use crate::network::diagram::{self, Panel};
use crate::network::runs::Arrival;
use crate::network::simulate::{Event, numbered};
use crate::network::{Fact, Input, listed, quote, schedule};
use crate::program::{Network, Node, Type};
use crate::value::Value;

/// More reasons why a network is not simple are only counted.
const MOST_BREACHES: usize = 5;

const MONOTONE: &str = "\
No output depends on anything that more messages, memory or outputs could make false.
So after any run, the steps of any other can be taken again, and they output at least as much.";

struct Teller<'a> {
    report: &'a Report,
    network: &'a Network,
    sources: &'a Sources,
    text: String,
}

impl Report {
    pub fn word(&self) -> &'static str {
        match self.verdict {
            Verdict::Consistent(_) => "consistent",
            Verdict::Inconsistent(_) => "inconsistent",
            Verdict::Unknown(_) => "unknown",
        }
    }

    /// The verdict on the first line, and then why.
    pub fn tell(&self, network: &Network, sources: &Sources) -> String {
        let mut teller = Teller { report: self, network, sources, text: format!("{}\n", self.word()) };
        // Writing to a string cannot fail.
        let _ = teller.verdict().and_then(|()| teller.breaches());
        teller.text
    }

    /// For a race, this is also a schedule file with two runs.
    pub fn to_json(&self, network: &Network, sources: &Sources) -> Json {
        let mut json = json!({ "verdict": self.word(), "simple": self.breaches.is_empty() });
        if let Verdict::Inconsistent(race) = &self.verdict {
            (json["node"], json["fact"]) = (network.name(race.node).into(), race.fact.to_string().into());
            json["input"] = schedule::input_to_json(network, &race.input);
            for (name, events) in [("producing", &race.producing), ("blocking", &race.blocking)] {
                json[name] = events.iter().map(|event| schedule::step_to_json(network, &event.step)).collect();
            }
        }
        let story = self.tell(network, sources);
        json["explanation"] = story.split_once('\n').map_or("", |(_, why)| why.trim()).into();
        json
    }
}

impl Race {
    pub fn draw(&self, network: &Network, sources: &Sources) -> String {
        let fact = format!("{}::{}", network.name(self.node), self.fact);
        let outputs_it = |event: &Event| event.step.node == self.node && event.outputs.contains(&self.fact);
        let producing = Panel {
            title: format!("This run outputs {fact}"),
            events: &self.producing,
            culprit: self.producing.iter().position(outputs_it),
            notes: Vec::new(),
        };
        let blocking = Panel {
            title: format!("After this run, {fact} can never come"),
            events: &self.blocking,
            culprit: self.blame.as_ref().map(|blame| blame.step - 1),
            notes: self.reasons(network, sources),
        };
        diagram::draw(network, &self.input, &[producing, blocking])
    }

    /// Lines that say why the fact cannot come after the second run.
    fn reasons(&self, network: &Network, sources: &Sources) -> Vec<String> {
        let mut lines = match (&self.blame, self.loss) {
            (Some(blame), _) => blame.lines(network, sources),
            (None, Loss::Underivable) => vec!["No rule can derive it from what the nodes can still receive.".into()],
            (None, Loss::Unreachable { .. }) => {
                let program = &network.nodes[self.node.0].program;
                let output = program.find(&self.fact.name, self.fact.values.len());
                let rules = program.rules.iter().filter(|rule| rule.head_atom().map(|head| head.relation) == output);
                let locations = listed(rules.map(|rule| sources.location(rule.place())));
                vec![format!("No rule for it ({locations}) can output it after the second run.")]
            }
        };
        if let Loss::Unreachable { states } = self.loss {
            let states = counted(states, "state");
            lines.push(format!("From there the nodes can reach {states} at most, and none has the fact."));
        }
        lines
    }
}

impl Blame {
    fn lines(&self, network: &Network, sources: &Sources) -> Vec<String> {
        let Blame { node, rule, negation, fact, step } = self;
        let how = match negation {
            Some(place) => {
                format!("`{}` holds. The second adds {fact} at step {step}, for good", quote(sources, *place))
            }
            None => format!("{fact} is in memory. The second deletes that at step {step}"),
        };
        vec![
            format!("The race is in this rule of {} ({}):", network.name(*node), sources.location(*rule)),
            format!("  {}.", quote(sources, *rule)),
            format!("The first run uses it while {how}."),
        ]
    }
}

fn has_typed_null(network: &Network, input: &Input) -> bool {
    network.nodes.iter().zip(input).any(|(Node { program, .. }, facts)| {
        let columns =
            |fact: &Fact| program.find(&fact.name, fact.values.len()).map_or(&[][..], |id| &program[id].columns);
        let mut cells = facts.iter().flat_map(|fact| fact.values.iter().zip(columns(fact)));
        cells.any(|(value, column)| *value == Value::Null && column.type_ != Type::Any)
    })
}

impl Teller<'_> {
    fn scope(&self) -> &'static str {
        if self.report.inputs == Inputs::All { "on every input" } else { "on the given input" }
    }

    fn outputs(&self) -> String {
        listed(self.network.output_names())
    }

    fn verdict(&mut self) -> fmt::Result {
        match &self.report.verdict {
            Verdict::Consistent(_) if self.network.output_names().is_empty() => {
                writeln!(self.text, "The network has no output, so there is nothing that could differ.")
            }
            Verdict::Consistent(Argument::Monotone) => {
                writeln!(self.text, "Proved on every input, by monotonicity, for {}.\n{MONOTONE}", self.outputs())
            }
            Verdict::Consistent(Argument::AllRuns { states }) => {
                let (scope, states) = (self.scope(), counted(*states, "state"));
                writeln!(self.text, "Proved {scope}, by exploring all runs ({states}), for {}.", self.outputs())
            }
            Verdict::Consistent(Argument::NoRace(proofs)) => {
                writeln!(self.text, "Proved {}, by the decision procedure for simple networks.", self.scope())?;
                self.proofs(proofs)
            }
            Verdict::Inconsistent(race) => self.race(race),
            Verdict::Unknown(Doubt::Unfinished(exceeded, proofs)) => {
                writeln!(self.text, "The network is simple and can be decided, but {exceeded}.")?;
                if !proofs.is_empty() {
                    writeln!(self.text, "Proved so far, {}:", self.scope())?;
                }
                self.proofs(proofs)
            }
            Verdict::Unknown(Doubt::NoRaceFound(coverage)) => self.coverage(coverage),
            Verdict::Unknown(Doubt::Misfit(input, failed)) => {
                writeln!(self.text, "The rules have a race, but on its input a message does not fit its type.\n")?;
                self.input(input)?;
                writeln!(self.text, "Then {}", failed.describe(self.network, self.sources))
            }
            Verdict::Unknown(Doubt::Unconfirmed) => {
                writeln!(
                    self.text,
                    "The solver found a race that does not replay. This is a fault in tidelog; please report it."
                )
            }
        }
    }

    fn proofs(&mut self, proofs: &[Proof]) -> fmt::Result {
        for Proof { output, arrival, cone, unknowns } in proofs {
            let size = format!("{}, {}", counted(*cone, "state fact"), counted(*unknowns, "unknown value"));
            match arrival {
                None => writeln!(self.text, "  {output}: depends on no negated memory or output"),
                Some(Arrival::Free) => {
                    writeln!(self.text, "  {output}: no race, even if any message could come at any time ({size})")
                }
                Some(Arrival::Exact) => {
                    writeln!(self.text, "  {output}: no race in any order that its own messages allow ({size})")
                }
            }?;
        }
        Ok(())
    }

    fn coverage(&mut self, Coverage { inputs, values, runs, suspect, exceeded, states, .. }: &Coverage) -> fmt::Result {
        let tried = match self.report.inputs {
            Inputs::All => {
                format!("{} with up to {} besides constants", counted(*inputs, "input"), counted(*values, "value"))
            }
            Inputs::Given => "the given input".to_string(),
        };
        writeln!(
            self.text,
            "Monotonicity does not prove it consistent, and no race was proved for {}.",
            self.outputs()
        )?;
        writeln!(self.text, "The search took {} on {tried}.", counted(*runs, "random run"))?;
        if let Some(states) = states {
            writeln!(self.text, "Exploring all runs covered {} without an answer.", counted(*states, "state"))?;
        }
        if let Some((node, fact)) = suspect {
            let node = self.network.name(*node);
            writeln!(
                self.text,
                "Some runs output {node}::{fact} and others did not, but those may only have been too short or unlucky."
            )?;
        }
        exceeded.iter().try_for_each(|exceeded| writeln!(self.text, "It ended early: {exceeded}."))
    }

    fn input(&mut self, input: &Input) -> fmt::Result {
        if self.report.inputs == Inputs::Given {
            writeln!(self.text, "Take the given input.")?;
        } else if input.iter().all(Vec::is_empty) {
            writeln!(self.text, "Take the empty input.")?;
        } else {
            writeln!(self.text, "Take this input:")?;
            for (node, facts) in self.network.nodes.iter().zip(input).filter(|(_, facts)| !facts.is_empty()) {
                let facts: Vec<String> = facts.iter().map(|fact| format!("{}::{fact}.", node.name)).collect();
                writeln!(self.text, "  {}", facts.join(" "))?;
            }
        }
        Ok(())
    }

    fn race(&mut self, race: &Race) -> fmt::Result {
        let fact = format!("{}::{}", self.network.name(race.node), race.fact);
        writeln!(self.text, "Whether {fact} comes out depends on the order of steps.\n")?;
        self.input(&race.input)?;
        if self.report.inputs == Inputs::All && has_typed_null(self.network, &race.input) {
            writeln!(
                self.text,
                "The race needs null, which fits a column of any type. An empty cell in a table is null."
            )?;
        }
        self.run("This run outputs it:", &race.producing)?;
        self.run("After this run, it can never come:", &race.blocking)?;
        self.text.push('\n');
        race.reasons(self.network, self.sources).iter().try_for_each(|line| writeln!(self.text, "{line}"))
    }

    fn run(&mut self, title: &str, events: &[Event]) -> fmt::Result {
        write!(self.text, "\n{title}\n{}", numbered(events, self.network))
    }

    fn breaches(&mut self) -> fmt::Result {
        let breaches = &self.report.breaches;
        if self.report.is_unfolded {
            writeln!(self.text, "\nThe network is simple once `or` and plain rules are unfolded, but not as written:")?;
        } else if !breaches.is_empty() {
            writeln!(self.text, "\nThe network is not simple, so the decision procedure does not apply:")?;
        }
        for breach in breaches.iter().take(MOST_BREACHES) {
            writeln!(
                self.text,
                "  {}: {} [{}]",
                self.sources.location(breach.place),
                breach.message,
                breach.code.name()
            )?;
        }
        if breaches.len() > MOST_BREACHES {
            writeln!(self.text, "  and {} more; `tidelog check --simple` shows all", breaches.len() - MOST_BREACHES)?;
        }
        Ok(())
    }
}
