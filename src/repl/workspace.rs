//! What has been entered and loaded, as one program text.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::commands::is_command;
use super::habits;
use super::select::{Named, words};
use crate::check::{self, Checked, Database, Options};
use crate::diagnostic::Span;
use crate::files::is_program;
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
        if is_program(&path) { Entry::Program(path) } else { Entry::Data(Request::Facts(path)) }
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

/// A statement in the workspace, or a whole entry.
#[derive(Clone)]
pub struct Site {
    holder: Holder,
    span: Span,
    /// The head of the `node` block that it stands in.
    block: Option<Span>,
}

#[derive(Clone, PartialEq)]
enum Holder {
    /// By position.
    Entry(usize),
    File(PathBuf),
}

#[derive(Clone, Default)]
pub struct Workspace {
    pub entries: Vec<Entry>,
    /// The programs as they were read, with the changes made here. An edit on disk counts after a reload.
    files: RefCell<BTreeMap<PathBuf, Arc<str>>>,
    /// Those of `files` that were changed here.
    pub changed_files: BTreeSet<PathBuf>,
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
        let checked = check::check(db, Path::new("<repl>"), &self.text(), options, &read);
        // A program that is no longer included has no statements to remove or edit.
        let is_included = |path: &Path| checked.sources.ids().any(|file| Path::new(checked.sources.name(file)) == path);
        self.files.borrow_mut().retain(|path, _| is_included(path));
        checked
    }

    /// Adds an entry, unless it loads what is loaded already. Then a program is read again.
    pub fn add(&mut self, entry: Entry) {
        if let Entry::Program(path) = &entry {
            self.files.get_mut().remove(path);
            self.changed_files.remove(path);
        }
        let text = entry.text(&Path::to_owned);
        if matches!(entry, Entry::Statement(_)) || self.numbered().all(|(_, known)| known != text) {
            self.entries.push(entry);
        }
    }

    pub fn forget_files(&mut self) {
        self.files.get_mut().clear();
        self.changed_files.clear();
    }

    fn text_of(&self, holder: &Holder) -> Arc<str> {
        match holder {
            Holder::Entry(position) => self.entries[*position].text(&Path::to_owned).into(),
            Holder::File(path) => self.files.borrow()[path].clone(),
        }
    }

    /// What `find` picks in each loaded program and each typed statement, in the order of each text.
    fn sites(&self, find: impl Fn(&str) -> Vec<(Span, Option<Span>)>) -> Vec<Site> {
        let files: Vec<Holder> = self.files.borrow().keys().cloned().map(Holder::File).collect();
        let typed = (0..self.entries.len()).filter(|&at| matches!(self.entries[at], Entry::Statement(_)));
        let mut sites = Vec::new();
        for holder in files.into_iter().chain(typed.map(Holder::Entry)) {
            let found = find(&self.text_of(&holder));
            sites.extend(found.into_iter().map(|(span, block)| Site { holder: holder.clone(), span, block }));
        }
        sites
    }

    /// The entry with a number, or the statements that define a name.
    pub fn select(&self, wanted: &str) -> Result<Vec<Site>, String> {
        if let Ok(number) = wanted.parse::<usize>() {
            let entry = self.numbered().enumerate().find(|(_, (line, _))| *line == number);
            let (position, (_, text)) =
                entry.ok_or(format!("there is no entry {number}; `:list` shows the numbers"))?;
            return Ok(vec![Site { holder: Holder::Entry(position), span: Span::new(0, text.len()), block: None }]);
        }
        let named = Named::parse(wanted).ok_or(format!("`{wanted}` is not a name, nor the number of an entry"))?;
        let sites = self.sites(|text| named.definitions(text));
        if sites.is_empty() { Err(format!("nothing defines `{wanted}`; `:list` shows the entries")) } else { Ok(sites) }
    }

    /// Removes each statement that has the tokens of `wanted`, or else what it [selects](Self::select).
    pub fn remove(&mut self, wanted: &str) -> Result<(), String> {
        let tokens = words(wanted);
        let mut sites = self.sites(|text| {
            let same = statements(text).into_iter().filter(|span| words(&text[span.range()]) == tokens);
            same.map(|span| (span, None)).collect()
        });
        if sites.is_empty() {
            if wanted.parse::<usize>().is_err() && Named::parse(wanted).is_none() {
                return Err("there is no such statement; `:list` shows the entries".into());
            }
            sites = self.select(wanted)?;
        }
        self.replace(&sites, "");
        Ok(())
    }

    /// The statements at `sites`, if one text can take the place of them all.
    pub fn editable_text(&self, sites: &[Site]) -> Result<String, String> {
        let mut lines = Vec::new();
        for Site { holder, span, block } in sites {
            if matches!(holder, Holder::Entry(at) if !matches!(self.entries[*at], Entry::Statement(_))) {
                return Err(
                    "that entry is a file; edit a relation by its name, or change the file and `:reload`".into()
                );
            }
            if *block != sites[0].block || (block.is_some() && *holder != sites[0].holder) {
                return Err("that name is defined in several blocks; edit a block by its number".into());
            }
            lines.push(self.text_of(holder)[span.range()].to_string());
        }
        Ok(lines.join("\n"))
    }

    /// Puts `new` at the first of the `sites`, and takes out the others.
    pub fn replace(&mut self, sites: &[Site], new: &str) {
        for (at, Site { holder, span, .. }) in sites.iter().enumerate().rev() {
            let old = self.text_of(holder);
            let (before, after) = (&old[..span.start as usize], &old[span.end as usize..]);
            let new = if at == 0 { without_last_comment(new) } else { "" };
            match holder {
                Holder::Entry(position) => {
                    self.entries.splice(*position..=*position, entries_of(&[before, new, after].concat()));
                }
                Holder::File(path) => {
                    // The statements after it keep their line numbers where they can.
                    let lost = old[span.range()].matches('\n').count().saturating_sub(new.matches('\n').count());
                    self.files.get_mut().insert(path.clone(), [before, new, &"\n".repeat(lost), after].concat().into());
                    self.changed_files.insert(path.clone());
                }
            }
        }
    }

    /// The entries without the inputs, as a program.
    pub fn program_text(&self) -> String {
        let program = self.entries.iter().filter(|entry| !matches!(entry, Entry::Data(_)));
        program.map(|entry| entry.text(&Path::to_owned) + "\n").collect()
    }

    /// Replaces what [`Self::program_text`] gives.
    pub fn set_program_text(&mut self, text: &str) {
        let old = std::mem::take(&mut self.entries);
        for entry in entries_of(text) {
            // The `#include` of a loaded program stays that program.
            let same = old.iter().find(|known| known.text(&Path::to_owned) == entry.text(&Path::to_owned));
            self.entries.push(same.cloned().unwrap_or(entry));
        }
        self.entries.extend(old.into_iter().filter(|entry| matches!(entry, Entry::Data(_))));
    }
}

fn entries_of(text: &str) -> Vec<Entry> {
    statements(text).into_iter().map(|span| Entry::Statement(text[span.range()].into())).collect()
}

/// A comment at the end of a text would swallow what follows it on its line.
fn without_last_comment(text: &str) -> &str {
    &text[..split(text).last().map_or(0, |span| span.end as usize)]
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
    if is_command(last_line) || matches!(last, None | Some(Token::OpenText)) || habits::correction(text).is_some() {
        return true;
    }
    if let Some(formula) = text.trim_start().strip_prefix("?-") {
        let count = |test: fn(Token<'_>) -> bool| tokens(formula).filter(|(token, _)| test(*token)).count();
        let is_balanced = count(|token| token.opens_bracket()) <= count(|token| token.closes_bracket());
        return is_given_up
            || last == Some(Token::Dot)
            || (is_balanced && !matches!(last, Some(Token::Comma | Token::Or)));
    }
    let statement = split(text).last().map_or("", |span| &text[span.range()]);
    let has_ended = if statement.starts_with(":~") || statement.starts_with("#heuristic") {
        tokens(statement).skip_while(|(token, _)| *token != Token::Dot).any(|(token, _)| token == Token::CloseBracket)
    } else {
        statement == "}" || last == Some(Token::Dot)
    };
    group(text).1 == 0 && (is_given_up || has_ended)
}
