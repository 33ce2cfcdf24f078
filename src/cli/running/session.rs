//! What `run` and `eval` share: their common arguments, and what they say about failures.

use std::path::PathBuf;

use super::inputs::{Inputs, note};
use crate::cli::limits::Limits;
use crate::cli::{Stop, load};
use crate::diagnostic::Sources;
use crate::engine::{self, Engine};
use crate::output::report::Stance;
use crate::output::{show_fact, show_tick, sort_facts};
use crate::program::{Kind, Program};
use crate::value::Tick;

#[derive(clap::Args)]
pub struct Common {
    /// The program (.lars)
    program: PathBuf,
    #[command(flatten)]
    pub inputs: Inputs,
    /// Show this relation (NAME or NAME/ARITY) instead of those that the program shows
    #[arg(long, value_name = "REL", allow_hyphen_values = true, help_heading = "Output")]
    show: Vec<String>,
    /// Show what holds in every answer
    #[arg(long, conflicts_with = "brave", help_heading = "Output")]
    cautious: bool,
    /// Show what holds in some answer
    #[arg(long, help_heading = "Output")]
    brave: bool,
    #[command(flatten)]
    constants: load::Constants,
    #[command(flatten)]
    limits: Limits,
}

impl Common {
    pub fn load(&self) -> Result<Session, Stop> {
        self.limits.apply(None);
        let options = crate::check::Options { show: self.show.clone(), ..self.constants.options() };
        let (program, sources) = load::program(&self.program, &options)?;
        Ok(Session { program, sources })
    }

    pub fn stance(&self) -> Stance {
        match (self.cautious, self.brave) {
            (true, _) => Stance::Cautious,
            (_, true) => Stance::Brave,
            _ => Stance::Chosen,
        }
    }
}

pub struct Session {
    pub program: Program,
    pub sources: Sources,
}

impl Session {
    pub fn show(&self, tick: Tick) -> String {
        show_tick(tick, self.program.clock.as_ref())
    }

    pub fn failure(&self, error: &engine::Error) -> Stop {
        Stop::Error(error.describe(&self.sources, self.program.clock.as_ref()))
    }

    /// Says why the timeline has no tick.
    pub fn explain_no_ticks(&self, inputs: &Inputs) -> String {
        match self.program.relations.iter().find(|relation| relation.kind == Kind::Stream) {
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
    pub fn tell_clash(&self, engine: &mut Engine, tick: Tick) {
        const MOST_CLASHES: usize = 8;
        const MOST_FACTS: usize = 12;
        let when = if self.program.timeless { String::new() } else { format!(" at {}", self.show(tick)) };
        let mut clashes = engine.clash();
        clashes.iter_mut().for_each(|clash| sort_facts(&self.program, &mut clash.facts));
        clashes
            .sort_by_cached_key(|clash| (clash.rule, clash.facts.first().map(|fact| show_fact(&self.program, fact))));
        let mut text = format!("there is no answer{when}{}", if clashes.is_empty() { "" } else { ", because of" });
        let more = clashes.len().saturating_sub(MOST_CLASHES);
        for clash in clashes.into_iter().take(MOST_CLASHES) {
            let rule = self.sources.snippet(clash.rule).split_whitespace().collect::<Vec<_>>().join(" ");
            let short = &rule[..rule.floor_char_boundary(200)];
            text +=
                &format!("\n  {}: {short}{}", self.sources.location(clash.rule), if short == rule { "" } else { "…" });
            let facts: Vec<_> =
                clash.facts.iter().take(MOST_FACTS).map(|fact| show_fact(&self.program, fact)).collect();
            if !facts.is_empty() {
                text += &format!(
                    "\n    with {}{}",
                    facts.join(" "),
                    if clash.facts.len() > MOST_FACTS { " …" } else { "" }
                );
            }
        }
        note(&if more > 0 { format!("{text}\n  and {more} more") } else { text });
    }
}
