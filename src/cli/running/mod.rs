use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn dispatch(command: Command) -> Outcome {
    match command {}
}
