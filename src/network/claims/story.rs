//! The verdicts on claims in words, in JSON and as a picture.

use serde_json::{Value as Json, json};

use super::{Counterexample, Ending, Report, Verdict};
use crate::diagnostic::{Sources, counted};
use crate::network::diagram::{self, Panel};
use crate::network::simulate::{Faults, numbered};
use crate::network::{quote, schedule};
use crate::program::{Claim, Network};

impl Verdict {
    fn word(&self) -> &'static str {
        match self {
            Verdict::Holds(_) => "holds",
            Verdict::Violated(_) => "violated",
            Verdict::Unknown(_) => "unknown",
        }
    }
}

impl Claim {
    /// Its text, with its place.
    pub fn cite(&self, sources: &Sources) -> String {
        format!("{}: {}", sources.location(self.place), quote(sources, self.place))
    }
}

impl Counterexample {
    /// What is wrong at the end of the run.
    fn moral(&self) -> String {
        let start = if self.events.is_empty() { "At the start" } else { "Then" };
        match &self.ending {
            Ending::Forbidden(values) if values.is_empty() => format!("{start} the body holds."),
            Ending::Forbidden(values) => format!("{start} the body holds, with {values}."),
            Ending::Doomed(states) => format!(
                "{start} the body can never hold: it is false in all that can follow ({}).",
                counted(*states, "state")
            ),
        }
    }
}

impl Faults {
    fn describe(self) -> String {
        let losses = format!("up to {}", counted(self.losses, "lost message"));
        let crashes = format!("up to {}", counted(self.crashes, "crashed node"));
        match (self.losses, self.crashes) {
            (0, 0) => "without faults".into(),
            (_, 0) => format!("with {losses}"),
            (0, _) => format!("with {crashes}"),
            _ => format!("with {losses} and {crashes}"),
        }
    }
}

impl Report {
    fn word(&self) -> &'static str {
        if self.is_violated() {
            "violated"
        } else if self.holds() {
            "holds"
        } else {
            "unknown"
        }
    }

    fn violations<'a>(&'a self, network: &'a Network) -> impl Iterator<Item = (&'a Claim, &'a Counterexample)> {
        let pairs = network.claims.list.iter().zip(&self.verdicts);
        pairs
            .filter_map(|(claim, verdict)| if let Verdict::Violated(run) = verdict { Some((claim, run)) } else { None })
    }

    /// The verdict on the first line, then a line for each claim, and then the counterexamples.
    pub fn tell(&self, network: &Network, sources: &Sources) -> String {
        let mut text = format!("{}\n", self.word());
        for (claim, verdict) in network.claims.list.iter().zip(&self.verdicts) {
            let detail = match verdict {
                Verdict::Holds(states) => format!("in all runs ({})", counted(*states, "state")),
                Verdict::Violated(run) => format!("by a run of {}", counted(run.events.len(), "step")),
                Verdict::Unknown(states) => format!("after {}", counted(*states, "state")),
            };
            text += &format!("  {claim}: {} {detail}\n", verdict.word());
        }
        text += &format!("Judged on the given input, {}.\n", self.faults.describe());
        if self.verdicts.iter().any(|verdict| matches!(verdict, Verdict::Unknown(_))) {
            text += &self.doubts(network);
        }
        for (claim, run) in self.violations(network) {
            text += &format!("\n{}\n{}{}\n", claim.cite(sources), numbered(&run.events, network), run.moral());
        }
        text
    }

    fn doubts(&self, network: &Network) -> String {
        let mut text = match self.exceeded {
            Some(exceeded) => format!("The search ended early: {exceeded}.\n"),
            None if self.met_wide_buffer => {
                "A buffer can hold too many different messages to try each delivery.\n".into()
            }
            None => "The answer depends on more copies of a message than the search counts.\n".into(),
        };
        if let Some(node) = self.incomparable {
            let node = network.name(node);
            text += &format!("{node} computes with its ticks or has choices, so it has endlessly many states.\n");
        }
        text
    }

    /// This is also a schedule file, with a run for each claim that is violated.
    pub fn to_json(&self, network: &Network, sources: &Sources) -> Json {
        let entry = |(claim, verdict): (&Claim, &Verdict)| {
            let mut json = json!({ "name": &*claim.name, "kind": claim.kind.keyword(), "verdict": verdict.word() });
            match verdict {
                Verdict::Holds(states) | Verdict::Unknown(states) => json["states"] = (*states).into(),
                Verdict::Violated(run) => {
                    json["input"] = schedule::input_to_json(network, &self.input);
                    json["steps"] =
                        run.events.iter().map(|event| schedule::step_to_json(network, &event.step)).collect();
                }
            }
            json
        };
        let claims: Json = network.claims.list.iter().zip(&self.verdicts).map(entry).collect();
        let story = self.tell(network, sources);
        let explanation = story.split_once('\n').map_or("", |(_, why)| why.trim_end());
        json!({ "verdict": self.word(), "claims": claims, "explanation": explanation })
    }

    /// The counterexamples, one below the other.
    pub fn draw(&self, network: &Network, sources: &Sources) -> String {
        let mut panels = Vec::new();
        for (claim, run) in self.violations(network) {
            panels.push(Panel {
                title: format!("This run violates {claim}"),
                events: &run.events,
                culprit: run.events.len().checked_sub(1),
                notes: vec![claim.cite(sources), run.moral()],
            });
        }
        diagram::draw(network, &self.input, &panels)
    }
}
