//! `tidelog explain`, which prints the sections of the manual's page on diagnostics.

use std::io::Write;

use crate::cli::blocking::stdout;
use crate::cli::{Exit, Outcome, Stop};
use crate::diagnostic::{Code, nearest};

const MANUAL: &str = include_str!("../../../docs/diagnostics.md");

#[derive(clap::Args)]
pub struct Arguments {
    /// The code in the brackets of a message; without one, all codes are listed
    code: Option<String>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let text = match &arguments.code {
        None => Code::ALL.iter().map(|&code| heading(code)).collect(),
        Some(name) => explanation(Code::named(name).ok_or_else(|| unknown(name))?),
    };
    stdout().write_all(text.as_bytes())?;
    Ok(Exit::Success)
}

fn unknown(name: &str) -> Stop {
    let advice = match nearest(name, Code::ALL.iter().map(|code| code.name())) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "`tidelog explain` lists them".into(),
    };
    Stop::Usage(format!("there is no code `{name}`; {advice}"))
}

fn heading(code: Code) -> String {
    format!("{}[{}]\n", code.severity().name(), code.name())
}

/// The code's section, with its examples indented instead of fenced.
fn explanation(code: Code) -> String {
    let title = format!("### {}", code.name());
    let section = MANUAL.lines().skip_while(|line| *line != title).skip(1).take_while(|line| !line.starts_with("##"));
    let (mut text, mut in_example) = (heading(code), false);
    for line in section {
        if line.starts_with("```") {
            in_example = !in_example;
        } else {
            text += &format!("{}{line}\n", if in_example { "    " } else { "" });
        }
    }
    format!("{}\n", text.trim_end())
}
