//! `tidelog verify`.

use std::path::PathBuf;

use super::{ANALYSIS_TIMEOUT, DataFiles, NetworkFile, json_line, print, protect, remark, save, with_progress};
use crate::budget::LimitExceeded;
use crate::cli::{Exit, Outcome, Stop, budget};
use crate::diagnostic::printable;
use crate::network::verify::{Doubt, Inputs, Verdict, verify};

#[derive(clap::Args)]
#[command(after_help = "\
Prints `consistent` (exit 0), `inconsistent` (3) or `unknown` (4), and then why. The time limit is 60 seconds.

Examples:
  tidelog verify net.tdn --diagram race.svg
  tidelog verify net.tdn --format json > race.json
  tidelog simulate net.tdn --schedule race.json --run blocking --trace")]
pub struct Arguments {
    #[command(flatten)]
    network: NetworkFile,
    /// Judge only the input that the network and the files give, not all inputs
    #[arg(long)]
    given: bool,
    #[command(flatten)]
    data: DataFiles,
    /// With `json`, a race is a witness that `simulate --schedule` replays
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Draw the two runs of a race
    #[arg(long, value_name = "FILE.svg")]
    diagram: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(arguments: &Arguments) -> Outcome {
    protect(arguments.data.paths().chain([&*arguments.network.path]), &[&arguments.diagram])?;
    let (network, sources) = arguments.network.load_distributed(Some(ANALYSIS_TIMEOUT))?;
    let data = arguments.data.read(&network)?;
    if !arguments.given && arguments.data.paths().next().is_some() {
        remark("note", "the verdict is about all inputs; add `--given` to judge only this one");
    }
    let inputs = if arguments.given { Inputs::Given } else { Inputs::All };
    let report = with_progress(|progress| verify(&network, &data, inputs, budget(), progress));
    let exit = match &report.verdict {
        Verdict::Consistent(_) => Exit::Success,
        Verdict::Inconsistent(_) => Exit::Negative,
        Verdict::Unknown(Doubt::Unfinished(exceeded @ LimitExceeded::Memory(_), _)) => {
            return Err(Stop::Error(format!("{exceeded} while looking for a race")));
        }
        Verdict::Unknown(Doubt::Unfinished(exceeded, _)) => {
            remark("note", &exceeded.to_string());
            Exit::Undecided
        }
        Verdict::Unknown(_) => Exit::Undecided,
    };
    let drawn = match (&arguments.diagram, &report.verdict) {
        (Some(path), Verdict::Inconsistent(race)) => save(path, &race.draw(&network)),
        (Some(path), _) => {
            remark("note", &format!("there is no race to draw, so `{}` is not written", path.display()));
            Ok(())
        }
        (None, _) => Ok(()),
    };
    print(&match arguments.format {
        Format::Text => printable(&report.tell(&network, &sources)),
        Format::Json => json_line(&report.to_json(&network, &sources)),
    })?;
    drawn.map(|()| exit)
}
