//! What `run` and `eval` share: their common arguments, and what they say about failures.

use std::path::PathBuf;

use super::inputs::{Inputs, note};
use crate::cli::limits::Limits;
use crate::cli::{Stop, budget, load};
use crate::diagnostic::Sources;
use crate::output::{show_fact, show_tick, sort_facts};
use crate::program::{Kind, Program};
use crate::reasoner::{self, Compiled, Consequences, Reasoner, Timeline};
use crate::value::Tick;

#[derive(clap::Args)]
pub struct Common {
    /// The program (.lars)
    program: PathBuf,
    #[command(flatten)]
    pub inputs: Inputs,
    /// Show this relation (NAME or NAME/ARITY) instead of those that the program shows
    #[arg(long, value_name = "REL", allow_hyphen_values = true, help_heading = "Output")]
    pub show: Vec<String>,
    /// Show what holds in every answer
    #[arg(long, conflicts_with = "brave", help_heading = "Output")]
    cautious: bool,
    /// Show what holds in some answer
    #[arg(long, help_heading = "Output")]
    brave: bool,
    #[command(flatten)]
    pub constants: load::Constants,
    #[command(flatten)]
    limits: Limits,
}

impl Common {
    pub fn load(&self) -> Result<Session, Stop> {
        self.limits.apply(None);
        self.load_showing(&self.show)
    }

    pub fn load_showing(&self, show: &[String]) -> Result<Session, Stop> {
        let options = crate::check::Options { show: show.to_vec(), ..self.constants.options() };
        let (program, sources) = load::program(&self.program, &options)?;
        Timeline::check_facts(&program).map_err(Stop::Error)?;
        Ok(Session { program, sources })
    }

    pub fn consequences(&self) -> Option<Consequences> {
        if self.cautious {
            Some(Consequences::Cautious)
        } else if self.brave {
            Some(Consequences::Brave)
        } else {
            None
        }
    }
}

pub struct Session {
    pub program: Program,
    pub sources: Sources,
}

impl Session {
    pub fn reasoner(&self, options: &reasoner::Options) -> Reasoner {
        Reasoner::new(&Compiled::new(&self.program, options), budget())
    }

    pub fn show(&self, tick: Tick) -> String {
        show_tick(tick, self.program.clock.as_ref())
    }

    pub fn failure(&self, error: &reasoner::Error) -> Stop {
        Stop::Error(error.describe(&self.sources, self.program.clock.as_ref()))
    }

    /// Says why the timeline has no tick.
    pub fn explain_no_ticks(&self, inputs: &Inputs) -> String {
        let missing = self.program.missing_streams();
        if !missing.is_empty() {
            return format!("facts with a time start the timeline only if they are declared: `{}`", missing.join(" "));
        }
        match self.program.relations.iter().find(|relation| matches!(relation.kind, Kind::Stream | Kind::Table)) {
            Some(stream) if inputs.is_empty() => {
                format!(
                    "no input was given: name a facts file, `-` for standard input, or `--input {}=FILE`",
                    stream.name
                )
            }
            _ => "neither the input nor a `#timeline` has a tick".into(),
        }
    }

    /// Names the constraints and facts that leave a tick without an answer.
    pub fn tell_conflicts(&self, reasoner: &mut Reasoner, tick: Tick) {
        const MOST_CONFLICTS: usize = 8;
        const MOST_FACTS: usize = 12;
        let when = if self.program.timeless { String::new() } else { format!(" at {}", self.show(tick)) };
        let mut conflicts = reasoner.unsatisfiable_core();
        conflicts.iter_mut().for_each(|conflict| sort_facts(&self.program, &mut conflict.facts));
        conflicts.sort_by_cached_key(|conflict| {
            (conflict.rule, conflict.facts.first().map(|fact| show_fact(&self.program, fact)))
        });
        let mut text = format!("there is no answer{when}{}", if conflicts.is_empty() { "" } else { ", because of" });
        let more = conflicts.len().saturating_sub(MOST_CONFLICTS);
        for conflict in conflicts.into_iter().take(MOST_CONFLICTS) {
            let rule = self.sources.snippet(conflict.rule).split_whitespace().collect::<Vec<_>>().join(" ");
            let short = &rule[..rule.floor_char_boundary(200)];
            text += &format!(
                "\n  {}: {short}{}",
                self.sources.location(conflict.rule),
                if short == rule { "" } else { "…" }
            );
            let facts: Vec<_> =
                conflict.facts.iter().take(MOST_FACTS).map(|fact| show_fact(&self.program, fact)).collect();
            if !facts.is_empty() {
                text += &format!(
                    "\n    with {}{}",
                    facts.join(" "),
                    if conflict.facts.len() > MOST_FACTS { " …" } else { "" }
                );
            }
        }
        note(&if more > 0 { format!("{text}\n  and {more} more") } else { text });
    }
}
