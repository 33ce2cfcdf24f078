//! Line editing: completion, highlighting, input over several lines, the history file, and the external editor.

use std::borrow::Cow;
use std::path::PathBuf;

use rustyline::Context;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};

use super::commands::{self, COMMANDS, Command};
use super::workspace::is_complete;
use crate::stdlib;
use crate::syntax::lexer::{Token, tokens, tokens_and_comments};
use crate::syntax::parser::{DIRECTIVES, KEYWORDS};
use crate::value::Function;

const OTHER_WORDS: &str = "not some always now null range last ahead step tumble past future rows #count #sum #avg #true #false #column #row #id #file";

pub struct Helper {
    /// Those of the program's relations and nodes.
    pub names: Vec<String>,
    pub has_colour: bool,
}

impl Helper {
    fn words(&self) -> Vec<String> {
        let fixed = KEYWORDS.into_iter().chain(DIRECTIVES).chain(OTHER_WORDS.split(' ')).map(String::from);
        let functions = Function::NAMED.into_iter().map(|(name, _)| format!("#{name}"));
        let templates = stdlib::MODULES.iter().flat_map(|(file, text)| {
            let pairs = tokens(text).zip(tokens(text).skip(1));
            pairs.filter_map(move |pair| match pair {
                ((Token::Name("template"), _), (Token::Name(name), _)) => {
                    Some(format!("{}::{name}", stdlib::module_name(file)))
                }
                _ => None,
            })
        });
        self.names.iter().cloned().chain(fixed).chain(functions).chain(templates).collect()
    }
}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(&self, line: &str, position: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..position];
        let start = before.trim_end_matches(|letter: char| letter.is_alphanumeric() || "_'#:".contains(letter)).len();
        let mut words = match commands::parse(&format!("{} …", before.trim_start())) {
            _ if start == 0 && before.starts_with(':') => {
                COMMANDS.iter().map(|(_, name, ..)| name.to_string()).collect()
            }
            _ if !commands::is_command(before) => self.words(),
            Ok((Command::Input | Command::Lines, _)) if !before.contains('=') => self.names.clone(),
            Ok((Command::Load | Command::Save | Command::Input | Command::Lines, _)) => {
                return FilenameCompleter::new().complete_path(line, position);
            }
            _ => self.words(),
        };
        words.retain(|word| word.starts_with(&before[start..]));
        words.sort();
        words.dedup();
        Ok((start, words.into_iter().map(|word| Pair { display: word.clone(), replacement: word }).collect()))
    }
}

impl Highlighter for Helper {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if !self.has_colour {
            return line.into();
        }
        if commands::is_command(line) {
            let (command, argument) = line.split_at(line.find(' ').unwrap_or(line.len()));
            return format!("\x1b[1m{command}\x1b[0m{argument}").into();
        }
        let (mut coloured, mut done) = (String::new(), 0);
        for (token, span) in tokens_and_comments(line) {
            let colour = match token {
                Token::Comment => "2",
                Token::Variable(_) | Token::Blank => "33",
                Token::Text(_) | Token::OpenText => "32",
                Token::Int(_) | Token::Float(_) | Token::Duration(_) | Token::Timestamp(_) | Token::Null => "36",
                Token::Not | Token::Some | Token::Always | Token::Or | Token::Now | Token::At => "35",
                Token::Hash(_) | Token::Aggregator(_) | Token::PositiveSum => "34",
                Token::Name(word) if KEYWORDS.contains(&word) && line[span.end as usize..].starts_with(' ') => "35",
                _ => continue,
            };
            coloured += &format!("{}\x1b[{colour}m{}\x1b[0m", &line[done..span.start as usize], &line[span.range()]);
            done = span.end as usize;
        }
        (coloured + &line[done..]).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        self.has_colour && kind != CmdKind::MoveCursor
    }
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if is_complete(context.input(), true) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl Hinter for Helper {
    type Hint = String;
}

impl rustyline::Helper for Helper {}

/// Lets the user change `text` in `$VISUAL` or `$EDITOR`, which may hold arguments too.
pub fn edit_externally(text: &str) -> Result<String, String> {
    let mut editors = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let editor = editors.find(|editor| !editor.is_empty());
    let editor = editor.ok_or("set `EDITOR` to edit all entries at once, or write `:edit N` or `:edit NAME`")?;
    let run = || {
        let file = tempfile::Builder::new().suffix(".lars").tempfile()?;
        std::fs::write(file.path(), text)?;
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("{editor} \"$0\"")]).arg(file.path());
        // The editor needs the terminal, also if the results are redirected.
        let status = shell.stdout(std::io::stderr()).status()?;
        if status.success() {
            std::fs::read_to_string(file.path())
        } else {
            Err(std::io::Error::other(status.to_string()))
        }
    };
    run().map_err(|error| format!("nothing was changed, because `{editor}` failed: {error}"))
}

/// `None` if there is no place for it.
pub fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("tidelog");
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}
