//! The commands that help with writing programs.

mod explain;
mod fmt;

use std::io::Write;

use clap::CommandFactory;

use super::{Exit, Outcome, Stop};
use crate::cli::blocking::stdout;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Format files in place, keeping comments
    #[command(after_help = "Examples:
  tidelog fmt alerts.lars      format one file
  tidelog fmt --check rules/   list the files in a folder that would change
  tidelog fmt - < alerts.lars  print the formatted text")]
    Fmt(fmt::Arguments),
    /// Explain an error or a warning, with a wrong and a mended example
    #[command(after_help = "Examples:
  tidelog explain unbound-variable
  tidelog explain                   list all codes")]
    Explain(explain::Arguments),
    /// Serve an editor over the Language Server Protocol
    #[command(after_help = "An editor starts this and talks to it on standard input and output. Example, for Neovim:
  vim.lsp.start({ name = 'tidelog', cmd = { 'tidelog', 'lsp' } })")]
    Lsp {
        /// Has no effect; some editors pass it
        #[arg(long)]
        stdio: bool,
    },
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Examples:
  tidelog completions bash > ~/.local/share/bash-completion/completions/tidelog
  tidelog completions fish > ~/.config/fish/completions/tidelog.fish")]
    Completions { shell: clap_complete::Shell },
}

pub fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Fmt(arguments) => fmt::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Lsp { stdio: _ } => crate::lsp::serve().map(|()| Exit::Success).map_err(Stop::Error),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    // The generator panics if it cannot write, so it does not get standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut super::Arguments::command(), "tidelog", &mut script);
    stdout().write_all(&script)?;
    Ok(Exit::Success)
}
