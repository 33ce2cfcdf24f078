//! The interactive loop.
//!
//! All that is entered forms one program text (`workspace`), which is checked after each change (`session`) and then
//! replayed up to the current tick (`playback`). So a rule that is added late sees the whole past, as it would in a file.

mod commands;
mod editor;
mod habits;
mod network;
mod playback;
mod select;
mod session;
mod workspace;

use std::io::{self, BufRead, BufWriter, IsTerminal, Write};

use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};
use session::Session;
pub use workspace::Entry;

use crate::budget::Budget;
use crate::diagnostic::printable;
use crate::{check, input};

const NOT_IN_NETWORKS: &str =
    "that is for single programs; in a network, use `?-`, `:show`, `:deliver`, `:step`, `:run` and `:back`";

#[derive(Clone)]
pub struct Settings {
    pub check: check::Options,
    pub input: input::Options,
    /// Ctrl-C cancels it.
    pub budget: Budget,
    /// Whether standard input is a terminal, and not a script.
    pub is_interactive: bool,
    pub has_colour: bool,
    /// Writes to standard error.
    pub tell: fn(&str),
}

impl Settings {
    fn remark(&self, kind: &str, text: &str) {
        (self.tell)(&format!("{kind}: {}\n", printable(text)));
    }
}

/// Why an entry was not carried out to its end.
enum Trouble {
    Error(String),
    /// Diagnostics, ready to print.
    Rendered(String),
    Output(io::Error),
    Quit,
}

type Done = Result<(), Trouble>;

impl From<String> for Trouble {
    fn from(message: String) -> Trouble {
        Trouble::Error(message)
    }
}

impl From<&str> for Trouble {
    fn from(message: &str) -> Trouble {
        Trouble::Error(message.into())
    }
}

impl From<input::Error> for Trouble {
    fn from(error: input::Error) -> Trouble {
        Trouble::Error(error.to_string())
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Trouble {
        Trouble::Output(error)
    }
}

struct Repl {
    session: Session,
    settings: Settings,
    has_failed: bool,
}

/// Reads from the terminal, or else a script from standard input. Returns whether the script ran without an error.
pub fn run(settings: Settings, entries: Vec<Entry>) -> io::Result<bool> {
    let mut repl = Repl { session: Session::new(settings.clone()), settings, has_failed: false };
    let is_interactive = repl.settings.is_interactive;
    if is_interactive {
        let budget = repl.settings.budget.clone();
        // SAFETY: the handler only stores to an atomic.
        unsafe { signal_hook::low_level::register(signal_hook::consts::SIGINT, move || budget.cancel()) }?;
        (repl.settings.tell)(concat!("tidelog ", env!("CARGO_PKG_VERSION"), ". Enter rules and facts, or `:help`.\n"));
    }
    repl.attempt(|session, out| session.add(entries, out))?;
    if is_interactive { repl.converse().map(|()| true) } else { repl.follow_script().map(|()| !repl.has_failed) }
}

impl Repl {
    /// Reports what goes wrong in `work`, and returns whether to go on.
    fn attempt(&mut self, work: impl FnOnce(&mut Session, &mut dyn Write) -> Done) -> io::Result<bool> {
        let mut stdout = io::stdout().lock();
        self.settings.budget.resume();
        let outcome = if stdout.is_terminal() {
            work(&mut self.session, &mut stdout)
        } else {
            let mut out = BufWriter::new(&mut stdout);
            let outcome = work(&mut self.session, &mut out);
            out.flush()?;
            outcome
        };
        match outcome {
            Ok(()) => return Ok(true),
            Err(Trouble::Quit) => return Ok(false),
            Err(Trouble::Output(error)) => return Err(error),
            Err(Trouble::Error(message)) => self.settings.remark("error", &message),
            Err(Trouble::Rendered(text)) => (self.settings.tell)(&text),
        }
        self.has_failed = true;
        Ok(true)
    }

    fn enter(&mut self, text: &str) -> io::Result<bool> {
        self.attempt(|session, out| session.enter(text, out))
    }

    /// Gathers lines into entries and acts on each. Returns whether to go on.
    fn follow(&mut self, lines: impl Iterator<Item = io::Result<String>>) -> io::Result<bool> {
        let mut pending = String::new();
        for line in lines {
            let line = line?;
            // A statement that lacks its end must not swallow the commands after it.
            if commands::is_command(&line) || line.trim_start().starts_with("?-") {
                self.enter(&std::mem::take(&mut pending))?;
            }
            pending = if pending.is_empty() { line } else { pending + "\n" + &line };
            if workspace::is_complete(&pending, false) && !self.enter(&std::mem::take(&mut pending))? {
                return Ok(false);
            }
        }
        self.enter(&pending)
    }

    fn follow_script(&mut self) -> io::Result<()> {
        let text = |line: Vec<u8>| String::from_utf8_lossy(&line).trim_matches(['\u{feff}', '\r']).to_string();
        self.follow(io::stdin().lock().split(b'\n').map(|line| line.map(text))).map(drop)
    }

    fn converse(&mut self) -> io::Result<()> {
        let behavior = if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
        let config =
            Config::builder().behavior(behavior).completion_type(CompletionType::List).auto_add_history(true).build();
        // On these terminals the line editor cannot edit, and would write the prompt to standard output.
        let is_dumb =
            std::env::var("TERM").is_ok_and(|name| matches!(&*name.to_lowercase(), "dumb" | "cons25" | "emacs"));
        let mut editor = Editor::<editor::Helper, DefaultHistory>::with_config(config).map_err(io::Error::other)?;
        // Without a history file, the history still lasts for the session.
        let history = editor::history_file();
        if let Some(file) = &history {
            editor.load_history(file).ok();
        }
        loop {
            editor
                .set_helper(Some(editor::Helper { names: self.session.names(), has_colour: self.settings.has_colour }));
            let initial = self.session.edited_text().unwrap_or_default();
            let mut prompt = self.session.prompt();
            if is_dumb {
                (self.settings.tell)(&std::mem::take(&mut prompt));
            }
            let text = match editor.readline_with_initial(&prompt, (initial, "")) {
                Ok(text) => text,
                Err(ReadlineError::Interrupted) => {
                    self.session.cancel_edit();
                    continue;
                }
                Err(ReadlineError::Eof) => return Ok(()),
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    self.settings.remark("error", "that was not UTF-8 text");
                    continue;
                }
                Err(error) => return Err(io::Error::other(error)),
            };
            if let Some(file) = &history {
                editor.append_history(file).ok();
            }
            if self.session.edited_text().is_some() {
                // All its lines are one replacement.
                if text.trim().is_empty() {
                    self.session.cancel_edit();
                } else if !self.enter(&text)? {
                    return Ok(());
                }
                continue;
            }
            // Pasted text may hold several entries.
            if !self.follow(text.lines().map(|line| Ok(line.into())))? {
                return Ok(());
            }
        }
    }
}
