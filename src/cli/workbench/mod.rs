//! The commands for working on a program: `why`, `test` and `repl`.

mod repl;
mod test;
pub(super) mod why;

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Explain why a fact holds, down to input lines, or why it does not
    #[command(after_help = why::EXAMPLES)]
    Why(why::Arguments),
    /// Run the `test` blocks of programs
    #[command(after_help = test::EXAMPLES)]
    Test(test::Arguments),
    /// Enter rules and facts, move in time and ask questions, interactively
    #[command(after_help = repl::EXAMPLES)]
    Repl(repl::Arguments),
}

pub fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Why(arguments) => why::run(&arguments),
        Command::Test(arguments) => test::run(&arguments),
        Command::Repl(arguments) => repl::run(arguments),
    }
}
