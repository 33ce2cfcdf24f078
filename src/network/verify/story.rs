//! A verdict in words, in JSON and as a picture.

use std::fmt::{self, Write};

use serde_json::{Value as Json, json};

use super::blame::Blame;
use super::decide::Proof;
use super::search::Coverage;
use super::witness::Loss;
use super::{Argument, Doubt, Inputs, Race, Report, Verdict};
use crate::diagnostic::{Place, Sources, counted};
use crate::network::diagram::{self, Panel};
use crate::network::runs::Arrival;
use crate::network::simulate::Event;
use crate::network::{Fact, Input, listed, schedule};
use crate::program::{Network, Node, Type};
use crate::value::Value;

/// More reasons why a network is not simple are only counted.
const MOST_BREACHES: usize = 5;

const MONOTONE: &str = "\
No output depends on a negated message, memory or output, or on anything else that more facts could make false.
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
    pub fn draw(&self, network: &Network) -> String {
        let fact = format!("{}::{}", network.name(self.node), self.fact);
        let producing = Panel { title: format!("This run outputs {fact}"), events: &self.producing };
        let blocking = Panel { title: format!("After this run, {fact} can never come"), events: &self.blocking };
        diagram::draw(network, &[producing, blocking])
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

    fn verdict(&mut self) -> fmt::Result {
        match &self.report.verdict {
            Verdict::Consistent(Argument::Monotone) => {
                writeln!(self.text, "Proved on every input, by monotonicity.\n{MONOTONE}")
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

    fn coverage(&mut self, Coverage { inputs, values, runs, suspect, exceeded, .. }: &Coverage) -> fmt::Result {
        let tried = match self.report.inputs {
            Inputs::All => {
                format!("{} with up to {} besides constants", counted(*inputs, "input"), counted(*values, "value"))
            }
            Inputs::Given => "the given input".to_string(),
        };
        writeln!(self.text, "Monotonicity does not prove it consistent, and no race was proved.")?;
        writeln!(self.text, "The search took {} on {tried}.", counted(*runs, "random run"))?;
        if let Some((node, fact)) = suspect {
            let node = self.network.name(*node);
            writeln!(
                self.text,
                "Some runs output {node}::{fact} and others did not, but those may only have been too short or unlucky."
            )?;
        }
        exceeded.iter().try_for_each(|exceeded| writeln!(self.text, "It ended early: {exceeded}."))
    }

    fn race(&mut self, race: &Race) -> fmt::Result {
        let fact = format!("{}::{}", self.network.name(race.node), race.fact);
        writeln!(self.text, "Whether {fact} comes out depends on the order of steps.\n")?;
        if self.report.inputs == Inputs::Given {
            writeln!(self.text, "Take the given input.")?;
        } else if race.input.iter().all(Vec::is_empty) {
            writeln!(self.text, "Take the empty input.")?;
        } else {
            writeln!(self.text, "Take this input:")?;
            for (node, facts) in self.network.nodes.iter().zip(&race.input).filter(|(_, facts)| !facts.is_empty()) {
                let facts: Vec<String> = facts.iter().map(|fact| format!("{}::{fact}.", node.name)).collect();
                writeln!(self.text, "  {}", facts.join(" "))?;
            }
        }
        if self.report.inputs == Inputs::All && has_typed_null(self.network, &race.input) {
            writeln!(
                self.text,
                "The race needs null, which fits a column of any type. An empty cell in a table is null."
            )?;
        }
        self.run("This run outputs it:", &race.producing)?;
        self.run("After this run, it can never come:", &race.blocking)?;
        self.text.push('\n');
        match (&race.blame, race.loss) {
            (Some(blame), _) => self.blame(blame)?,
            (None, Loss::Underivable) => {
                writeln!(self.text, "No rule can derive it from what the nodes can still receive.")?
            }
            (None, Loss::Unreachable { .. }) => self.rules_of(race)?,
        }
        match race.loss {
            Loss::Unreachable { states } => {
                writeln!(
                    self.text,
                    "From there the nodes can reach {} at most, and none has the fact.",
                    counted(states, "state")
                )
            }
            Loss::Underivable => Ok(()),
        }
    }

    fn run(&mut self, title: &str, events: &[Event]) -> fmt::Result {
        writeln!(self.text, "\n{title}")?;
        let width = events.len().to_string().len();
        for (position, event) in events.iter().enumerate() {
            writeln!(self.text, "  {:>width$}. {}", position + 1, event.describe(self.network))?;
        }
        Ok(())
    }

    fn quote(&self, place: Place) -> String {
        self.sources.snippet(place).lines().map(str::trim).collect::<Vec<_>>().join(" ")
    }

    fn blame(&mut self, Blame { node, rule, negation, fact, step }: &Blame) -> fmt::Result {
        let (node, location) = (self.network.name(*node), self.sources.location(*rule));
        writeln!(self.text, "The race is in this rule of {node} ({location}):\n  {}.", self.quote(*rule))?;
        match negation {
            Some(place) => {
                let literal = self.quote(*place);
                writeln!(
                    self.text,
                    "The first run uses it while `{literal}` holds. The second adds {fact} at step {step}, for good."
                )
            }
            None => writeln!(
                self.text,
                "The first run uses it while {fact} is in memory. The second deletes that at step {step}."
            ),
        }
    }

    fn rules_of(&mut self, race: &Race) -> fmt::Result {
        let program = &self.network.nodes[race.node.0].program;
        let output = program.find(&race.fact.name, race.fact.values.len());
        let rules = program.rules.iter().filter(|rule| rule.head_atom().map(|head| head.relation) == output);
        let locations = listed(rules.map(|rule| self.sources.location(rule.place())));
        writeln!(self.text, "No rule for it ({locations}) can output it after the second run.")
    }

    fn breaches(&mut self) -> fmt::Result {
        let breaches = &self.report.breaches;
        if !breaches.is_empty() {
            writeln!(self.text, "\nThe network is not simple, so the decision procedure does not apply:")?;
        }
        for exceeded in breaches.iter().take(MOST_BREACHES) {
            writeln!(
                self.text,
                "  {}: {} [{}]",
                self.sources.location(exceeded.place),
                exceeded.message,
                exceeded.code.name()
            )?;
        }
        if breaches.len() > MOST_BREACHES {
            writeln!(self.text, "  and {} more; `tidelog check --simple` shows all", breaches.len() - MOST_BREACHES)?;
        }
        Ok(())
    }
}
