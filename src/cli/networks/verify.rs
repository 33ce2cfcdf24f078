//! `tidelog verify`.

use std::path::PathBuf;

use serde_json::Value as Json;

use super::{
    ANALYSIS_TIMEOUT, DataFiles, FaultFlags, NetworkFile, json_line, print, protect, remark, save, with_progress,
};
use crate::budget::LimitExceeded;
use crate::cli::{Exit, Outcome, Stop, budget};
use crate::diagnostic::{Sources, printable};
use crate::network::simulate::Faults;
use crate::network::verify::{Doubt, Inputs, Verdict, verify};
use crate::network::{Data, claims};
use crate::program::Network;

#[derive(clap::Args)]
#[command(after_help = "\
A network with `never` or `eventually` claims gets `holds` (exit 0), `violated` (3) or `unknown` (4), on all runs on the
given input. Any other gets `consistent` (0), `inconsistent` (3) or `unknown` (4). The reason follows. The time limit is
60 seconds.

Examples:
  tidelog verify net.tdn --lose 1 --crash 1 --diagram run.svg
  tidelog verify net.tdn --consistency --format json > race.json
  tidelog simulate net.tdn --schedule race.json --run blocking --trace")]
pub struct Arguments {
    #[command(flatten)]
    network: NetworkFile,
    /// Judge consistency, even if the network has claims
    #[arg(long, conflicts_with_all = ["lose", "crash"])]
    consistency: bool,
    /// Judge consistency only on the input that the network and the files give, not on all inputs
    #[arg(long)]
    given: bool,
    #[command(flatten)]
    faults: FaultFlags,
    #[command(flatten)]
    data: DataFiles,
    /// With `json`, the runs can be replayed by `simulate --schedule`
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Draw the runs that violate claims, or the two runs of a race
    #[arg(long, value_name = "FILE.svg")]
    diagram: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// A verdict in all its forms.
struct Finding {
    exit: Exit,
    text: String,
    json: Json,
    /// If it has a run to show.
    picture: Option<String>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    protect(arguments.data.paths().chain([&*arguments.network.path]), &[&arguments.diagram])?;
    let (network, sources) = arguments.network.load_distributed(Some(ANALYSIS_TIMEOUT))?;
    let data = arguments.data.read(&network)?;
    let Finding { exit, text, json, picture } = if arguments.consistency || network.claims.list.is_empty() {
        judge_consistency(arguments, &network, &sources, &data)?
    } else {
        judge_claims(arguments.faults.faults(), &network, &sources, &data)?
    };
    let drawn = match (&arguments.diagram, picture) {
        (Some(path), Some(picture)) => save(path, &picture),
        (Some(path), None) => {
            remark("note", &format!("there is no run to draw, so `{}` is not written", path.display()));
            Ok(())
        }
        (None, _) => Ok(()),
    };
    print(&match arguments.format {
        Format::Text => printable(&text),
        Format::Json => json_line(&json),
    })?;
    drawn.map(|()| exit)
}

fn judge_claims(faults: Faults, network: &Network, sources: &Sources, data: &Data) -> Result<Finding, Stop> {
    if network.has_inputs() && data.input.iter().all(Vec::is_empty) {
        remark("warning", "claims are judged on the given input, and no `input` relation has a fact");
    }
    let report = with_progress(|progress| claims::verify(network, data, faults, budget(), progress));
    let report = report.map_err(|failed| Stop::Error(failed.describe(network, sources)))?;
    let exit = match report.exceeded {
        _ if report.is_violated() => Exit::Negative,
        _ if report.holds() => Exit::Success,
        Some(exceeded @ LimitExceeded::Memory(_)) => {
            return Err(Stop::Error(format!("{exceeded} while exploring all runs")));
        }
        _ => Exit::Undecided,
    };
    if let Some(exceeded) = report.exceeded {
        remark("note", &exceeded.to_string());
    }
    let picture = report.is_violated().then(|| report.draw(network, sources));
    Ok(Finding { exit, text: report.tell(network, sources), json: report.to_json(network, sources), picture })
}

fn judge_consistency(
    arguments: &Arguments,
    network: &Network,
    sources: &Sources,
    data: &Data,
) -> Result<Finding, Stop> {
    if arguments.faults.faults() != Faults::default() {
        let cause = "`--lose` and `--crash` concern claims, and the network has no `never` or `eventually`";
        return Err(Stop::Usage(cause.into()));
    }
    if network.output_names().is_empty() {
        let lacks =
            if network.claims.list.is_empty() { "neither an `output` rule nor a claim" } else { "no `output` rule" };
        remark("warning", &format!("nothing was judged: the network has {lacks}"));
    }
    if !arguments.given && arguments.data.paths().next().is_some() {
        remark("note", "the verdict is about all inputs; add `--given` to judge only this one");
    }
    if arguments.given && network.has_inputs() && data.input.iter().all(Vec::is_empty) {
        remark("warning", "`--given` judges the given input, and no `input` relation has a fact");
    }
    let inputs = if arguments.given { Inputs::Given } else { Inputs::All };
    let report = with_progress(|progress| verify(network, data, inputs, budget(), progress));
    let report = report.map_err(|failed| Stop::Error(failed.describe(network, sources)))?;
    if let Some(failed) = &report.misfit {
        let failure = failed.failure.describe(network, sources);
        remark(
            "warning",
            &format!("the verdict leaves aside runs that fail, as one does on the written input: {failure}"),
        );
    }
    let (exit, picture) = match &report.verdict {
        Verdict::Consistent(_) => (Exit::Success, None),
        Verdict::Inconsistent(race) => (Exit::Negative, Some(race.draw(network, sources))),
        Verdict::Unknown(Doubt::Unfinished(exceeded @ LimitExceeded::Memory(_), _)) => {
            return Err(Stop::Error(format!("{exceeded} while looking for a race")));
        }
        Verdict::Unknown(Doubt::Unfinished(exceeded, _)) => {
            remark("note", &exceeded.to_string());
            (Exit::Undecided, None)
        }
        Verdict::Unknown(_) => (Exit::Undecided, None),
    };
    Ok(Finding { exit, text: report.tell(network, sources), json: report.to_json(network, sources), picture })
}
