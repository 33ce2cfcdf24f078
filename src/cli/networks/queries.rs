//! `tidelog distribute` and `tidelog extract`.

use super::{ANALYSIS_TIMEOUT, NetworkFile, print, remark, with_progress};
use crate::budget::LimitExceeded;
use crate::cli::{Exit, Outcome, Stop, budget, load, tell};
use crate::diagnostic::{FileId, printable};
use crate::network::verify::{Doubt, Inputs, Verdict, verify};
use crate::network::{Data, queries};
use crate::syntax::lexer::tokens_and_comments;

#[derive(clap::Args)]
#[command(after_help = "\
Prints the network with `send` and `output` rules in place of its `query` rules.

Example:
  tidelog distribute queries.tdn > net.tdn")]
pub struct Distribute {
    #[command(flatten)]
    network: NetworkFile,
}

#[derive(clap::Args)]
#[command(after_help = "\
Refuses a network that is not simple (exit 1) or not consistent (exit 3). The time limit is 60 seconds.

Example:
  tidelog extract net.tdn")]
pub struct Extract {
    #[command(flatten)]
    network: NetworkFile,
}

pub fn distribute(arguments: &Distribute) -> Outcome {
    let (network, sources) = arguments.network.load(None)?;
    if let Some(query) = network.queries.iter().find(|query| query.rule.origin.file != FileId(0)) {
        let location = sources.location(query.rule.place());
        return Err(Stop::Error(format!(
            "{location}: this `query` rule is in an included file; move it to the file that is printed"
        )));
    }
    if network.queries.is_empty() {
        remark("note", "the network has no `query` rule, so it is printed as it is");
    }
    print(&printable_source(&queries::distribute(&network, &sources)[&FileId(0)]))?;
    Ok(Exit::Success)
}

/// The same program without the control characters that could steer a terminal. Tabs and line ends stay.
fn printable_source(source: &str) -> String {
    let mut tokens = tokens_and_comments(source).map(|(_, span)| span.range()).peekable();
    let mut safe = String::with_capacity(source.len());
    for (at, character) in source.char_indices() {
        while tokens.next_if(|token| token.end <= at).is_some() {}
        if !character.is_control() || matches!(character, '\t' | '\n') || source[at..].starts_with("\r\n") {
            safe.push(character);
        } else if tokens.peek().is_some_and(|token| token.contains(&at)) {
            // The token is a comment, or quoted text in which the escape stands for the same character.
            safe.extend(character.escape_unicode());
        } else {
            safe.push(' ');
        }
    }
    safe
}

pub fn extract(arguments: &Extract) -> Outcome {
    let (network, sources) = arguments.network.load_distributed(Some(ANALYSIS_TIMEOUT))?;
    let breaches = network.breaches_of_simplicity();
    if !breaches.is_empty() {
        load::tell_diagnostics(&breaches, &sources);
        return Err(Stop::Error("only a simple network has queries to extract".into()));
    }
    let report =
        with_progress(|progress| verify(&network, &Data::written_in(&network), Inputs::All, budget(), progress));
    let report = report.map_err(|failed| Stop::Error(failed.describe(&network, &sources)))?;
    let extracted = match report.verdict {
        Verdict::Consistent(_) => with_progress(|progress| queries::extract(&network, budget(), progress)),
        Verdict::Unknown(Doubt::Unfinished(exceeded, _)) => Err(exceeded),
        _ => {
            tell(&printable(&format!(
                "error: only a consistent network computes a query, and this one is {}",
                report.tell(&network, &sources)
            )));
            return Ok(if matches!(report.verdict, Verdict::Inconsistent(_)) {
                Exit::Negative
            } else {
                Exit::Undecided
            });
        }
    };
    match extracted {
        Ok(text) => Ok(print(&text).map(|()| Exit::Success)?),
        Err(exceeded) => {
            remark("error", &format!("{exceeded} while extracting the queries"));
            Ok(if matches!(exceeded, LimitExceeded::Memory(_)) { Exit::Error } else { Exit::Undecided })
        }
    }
}
