//! What has been entered and loaded, as one program text.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;

use super::commands::is_command;
use crate::check::{self, Checked, Database, Options};
use crate::diagnostic::Span;
use crate::input::{Request, read_text};
use crate::syntax::lexer::{Token, tokens};
use crate::syntax::split;

#[derive(Clone)]
pub enum Entry {
    /// A statement, or a whole block.
    Statement(Arc<str>),
    Program(PathBuf),
    Data(Request),
}

impl Entry {
    /// A file is a program if its suffix says so, and else holds facts.
    pub fn file(path: PathBuf) -> Entry {
        let is_program = path.extension().is_some_and(|suffix| suffix == "lars" || suffix == "tdn");
        if is_program { Entry::Program(path) } else { Entry::Data(Request::Facts(path)) }
    }

    fn text(&self, locate: &dyn Fn(&Path) -> PathBuf) -> String {
        let comment = |text: String| format!("% {}", text.replace(['\n', '\r'], " "));
        match self {
            Entry::Statement(text) => text.to_string(),
            Entry::Program(path) => format!("#include {:?}.", locate(path).to_string_lossy()),
            Entry::Data(Request::Facts(path)) => comment(format!(":load {}", path.display())),
            Entry::Data(Request::Table { relation, path }) => comment(format!(":input {relation}={}", path.display())),
            Entry::Data(Request::Lines { relation, path }) => comment(format!(":lines {relation}={}", path.display())),
        }
    }
}

#[derive(Clone, Default)]
pub struct Workspace {
    pub entries: Vec<Entry>,
    /// The programs as they were read, less the statements that were removed. An edit on disk counts after a reload.
    files: RefCell<HashMap<PathBuf, Arc<str>>>,
}

impl Workspace {
    /// `locate` says how to name a loaded program.
    pub fn text_with(&self, locate: &dyn Fn(&Path) -> PathBuf) -> String {
        self.entries.iter().map(|entry| entry.text(locate) + "\n").collect()
    }

    pub fn text(&self) -> String {
        self.text_with(&Path::to_owned)
    }

    /// Each entry's text, with the line of [`Self::text`] on which it starts. That is its number.
    pub fn numbered(&self) -> impl Iterator<Item = (usize, String)> {
        self.entries.iter().scan(1, |next, entry| {
            let text = entry.text(&Path::to_owned);
            Some((std::mem::replace(next, *next + text.split('\n').count()), text))
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        let request = |entry: &Entry| if let Entry::Data(request) = entry { Some(request.clone()) } else { None };
        self.entries.iter().filter_map(request).collect()
    }

    pub fn check(&self, db: &mut Database, options: &Options) -> Checked {
        let read = |path: &Path| {
            let mut files = self.files.borrow_mut();
            if !files.contains_key(path) {
                files.insert(path.to_owned(), read_text(path)?.into());
            }
            Ok(files[path].to_string())
        };
        check::check(db, Path::new("<repl>"), &self.text(), options, &read)
    }

    /// Adds an entry, unless it loads what is loaded already. Then a program is read again.
    pub fn add(&mut self, entry: Entry) {
        if let Entry::Program(path) = &entry {
            self.files.get_mut().remove(path);
        }
        let text = entry.text(&Path::to_owned);
        if matches!(entry, Entry::Statement(_)) || self.numbered().all(|(_, known)| known != text) {
            self.entries.push(entry);
        }
    }

    pub fn forget_files(&mut self) {
        self.files.get_mut().clear();
    }

    /// Removes the entry with a number, or each statement that has the tokens of `wanted`.
    pub fn remove(&mut self, wanted: &str) -> Result<(), String> {
        if let Ok(number) = wanted.parse::<usize>() {
            let position = self.numbered().position(|(line, _)| line == number);
            self.entries.remove(position.ok_or(format!("there is no entry {number}; `:list` shows the numbers"))?);
            return Ok(());
        }
        let (wanted, count) = (words(wanted), self.entries.len());
        self.entries.retain(|entry| !matches!(entry, Entry::Statement(text) if words(text) == wanted));
        let mut is_found = self.entries.len() < count;
        for text in self.files.get_mut().values_mut() {
            for span in statements(text).into_iter().rev() {
                if words(&text[span.range()]) == wanted {
                    let breaks = "\n".repeat(text[span.range()].matches('\n').count());
                    *text = [&text[..span.start as usize], &breaks, &text[span.end as usize..]].concat().into();
                    is_found = true;
                }
            }
        }
        if is_found { Ok(()) } else { Err("there is no such statement; `:list` shows the entries".into()) }
    }
}

/// The tokens of a statement, without its full stop.
fn words(text: &str) -> Vec<Token<'_>> {
    tokens(text).map(|(token, _)| token).filter(|token| *token != Token::Dot).collect()
}

/// The statements of `text`, each block as one, and how many blocks stay open.
fn group(text: &str) -> (Vec<Span>, usize) {
    let (mut spans, mut open) = (Vec::<Span>::new(), 0_usize);
    for span in split(text) {
        match spans.last_mut().filter(|_| open > 0) {
            Some(block) => *block = block.to(span),
            None => spans.push(span),
        }
        let piece = &text[span.range()];
        open = (open + usize::from(piece.ends_with('{'))).saturating_sub(usize::from(piece == "}"));
    }
    (spans, open)
}

pub fn statements(text: &str) -> Vec<Span> {
    group(text).0
}

/// Whether `text` can be acted on, or more lines should follow. With `blank_ends`, a blank line outside a block ends it.
pub fn is_complete(text: &str, blank_ends: bool) -> bool {
    let is_given_up = blank_ends && text.rsplit_once('\n').is_some_and(|(_, line)| line.trim().is_empty());
    let last = tokens(text).last().map(|(token, _)| token);
    let last_line = text.lines().last().unwrap_or_default();
    if is_command(last_line) || matches!(last, None | Some(Token::OpenText)) {
        return true;
    }
    if let Some(formula) = text.trim_start().strip_prefix("?-") {
        let count = |test: fn(Token<'_>) -> bool| tokens(formula).filter(|(token, _)| test(*token)).count();
        let is_balanced = count(|token| token.opens_bracket()) <= count(|token| token.closes_bracket());
        return is_given_up
            || last == Some(Token::Dot)
            || (is_balanced && !matches!(last, Some(Token::Comma | Token::Or)));
    }
    let closes_block = split(text).last().is_some_and(|span| &text[span.range()] == "}");
    group(text).1 == 0 && (is_given_up || closes_block || last == Some(Token::Dot))
}
