//! How the command line spells the forms of output.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::output::Format;
use crate::output::report::Emit;

impl ValueEnum for Emit {
    fn value_variants<'a>() -> &'a [Emit] {
        &[Emit::Changes, Emit::New, Emit::All]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Emit::Changes => ("changes", "`+` when a fact starts to hold, `-` at the first tick where it does not"),
            Emit::New => ("new", "A fact when it starts to hold"),
            Emit::All => ("all", "A fact at every tick where it holds"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Format] {
        &[Format::Text, Format::Jsonl, Format::Records, Format::Csv]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Format::Text => ("text", "Facts in the language's syntax"),
            Format::Jsonl => ("jsonl", "One JSON object on each line"),
            Format::Records => ("records", "Like `jsonl`, with a key for each column"),
            Format::Csv => ("csv", "A table of the one shown relation"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}
