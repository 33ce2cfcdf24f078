//! The commands, for parsing, `:help` and completion.

use crate::diagnostic::nearest;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Load,
    Input,
    Lines,
    Reload,
    List,
    Remove,
    Edit,
    Undo,
    Reset,
    Save,
    Show,
    Step,
    Next,
    Run,
    Back,
    At,
    Deliver,
    Lose,
    Crash,
    Follow,
    More,
    Answers,
    Cautious,
    Brave,
    Why,
    Test,
    Ir,
    Help,
    Quit,
}

/// Each command with its name, its argument and what it does.
pub const COMMANDS: &[(Command, &str, &str, &str)] = &[
    (Command::Load, ":load", "FILE", "add a program (.lars, .tdn), or a facts file"),
    (Command::Input, ":input", "REL=FILE", "add a table"),
    (Command::Lines, ":lines", "REL=FILE", "add a raw log"),
    (Command::Reload, ":reload", "", "read all files again"),
    (Command::List, ":list", "", "what has been entered and loaded, with numbers"),
    (Command::Remove, ":remove", "N|NAME|STATEMENT", "take out an entry, all that defines a name, or a statement"),
    (Command::Edit, ":edit", "[N|NAME [NEW]]", "replace an entry, or what defines a name; alone, open $EDITOR"),
    (Command::Undo, ":undo", "", "take back the last change to the program or its input"),
    (Command::Reset, ":reset", "", "start with nothing"),
    (Command::Save, ":save", "FILE", "write the entries to a new file; to a .json file, a network's steps"),
    (Command::Show, ":show", "", "the answer at this tick; in a network, the buffers and states"),
    (Command::Step, ":step", "[N]", "go on N ticks; in a network, take N steps of a fair run"),
    (Command::Next, ":next", "", "go on to the next tick that changes what is shown"),
    (Command::Run, ":run", "", "go on to the end of the input, or until the network settles"),
    (Command::Back, ":back", "[N]", "go back N ticks or steps"),
    (Command::At, ":at", "T|start|end", "jump to a tick or time"),
    (Command::Deliver, ":deliver", "NODE [MESSAGE…|all]", "let a node take a step with these messages"),
    (Command::Lose, ":lose", "NODE MESSAGE…", "drop these messages from a node's buffer"),
    (Command::Crash, ":crash", "NODE", "stop a node for good"),
    (Command::Follow, ":follow", "FILE.json [RUN]", "let `:step` take the steps of a schedule or a counterexample"),
    (Command::More, ":more", "", "one further answer"),
    (Command::Answers, ":answers", "[N]", "all answers, or the first N"),
    (Command::Cautious, ":cautious", "", "what holds in every answer"),
    (Command::Brave, ":brave", "", "what holds in some answer"),
    (Command::Why, ":why", "FACT", "why a fact or formula holds, or why it does not"),
    (Command::Test, ":test", "", "run the `test` blocks"),
    (Command::Ir, ":ir", "", "the tables and rules that the engine runs"),
    (Command::Help, ":help", "", "this text"),
    (Command::Quit, ":quit", "", "leave; so does Ctrl-D"),
];

/// Whether the line is a command, and not a constraint or the middle of an aggregate.
pub fn is_command(line: &str) -> bool {
    line.trim_start().strip_prefix(':').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

/// The command of a line, and its argument. The start of a name will do if no other has it.
pub fn parse(line: &str) -> Result<(Command, &str), String> {
    let (word, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let argument = argument.trim();
    let mut fitting: Vec<_> = COMMANDS.iter().filter(|(_, name, ..)| name.starts_with(word)).collect();
    // A fault is rarely meant, so `:lo` is `:load`.
    if fitting.len() > 1 {
        fitting.retain(|(command, ..)| !matches!(command, Command::Lose | Command::Crash));
    }
    match fitting[..] {
        [(_, name, "", _)] if !argument.is_empty() => Err(format!("`{name}` takes no argument")),
        [(_, name, form, _)] if argument.is_empty() && !form.is_empty() && !form.starts_with('[') => {
            Err(format!("write `{name} {form}`"))
        }
        [(command, ..)] => Ok((*command, argument)),
        [] => Err(match nearest(word, COMMANDS.iter().map(|(_, name, ..)| *name)) {
            Some(near) => format!("there is no command `{word}`; did you mean `{near}`?"),
            None => format!("there is no command `{word}`; `:help` lists them"),
        }),
        _ => {
            let names: Vec<&str> = fitting.iter().map(|(_, name, ..)| *name).collect();
            Err(format!("`{word}` could be {}", names.join(", ")))
        }
    }
}

/// The N of `:step N`, or `default`.
pub fn count(argument: &str, default: u64) -> Result<u64, String> {
    if argument.is_empty() { Ok(default) } else { argument.parse().map_err(|_| format!("`{argument}` is not a count")) }
}

pub fn help() -> String {
    let forms = [
        ("STATEMENT.", "add a rule, fact, declaration or block"),
        ("@T FACT.", "add a stream fact and go on to its tick; without `@T`, at this tick"),
        ("@T.", "go on to a tick"),
        ("?- FORMULA.", "the values for which a formula holds at this tick"),
    ];
    let commands = COMMANDS.iter().map(|(_, name, argument, job)| (format!("{name} {argument}"), *job));
    let lines = forms.into_iter().map(|(form, job)| (form.to_string(), job)).chain(commands);
    lines.map(|(form, job)| format!("{form:29} {job}\n")).collect()
}
