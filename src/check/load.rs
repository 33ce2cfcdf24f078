//! Reads a file and those that it includes, and gathers the statements of each block.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashSet;

use super::Reader;
use crate::budget::{Budget, MAX_DEPTH};
use crate::check::{Database, Parsed};
use crate::diagnostic::{Code, Diagnostic, Origin, Place, Sources, Span};
use crate::stdlib;
use crate::syntax::ast::{Block, Name, Statement};
use crate::syntax::lexer::{Token, tokens};
use crate::syntax::{deep_block, stray_brace, unclosed_block};

/// A statement that parsed, with the statements of its block if it opens one.
#[derive(Clone, Debug)]
pub struct Item {
    pub parsed: Arc<Parsed>,
    pub origin: Origin,
    pub body: Vec<Item>,
}

impl Item {
    pub fn statement(&self) -> &Statement {
        self.parsed.tree.as_ref().unwrap_or(&Statement::Close)
    }

    pub fn place(&self) -> Place {
        self.origin.place(Span::new(0, self.parsed.text.len()))
    }

    pub fn opens_nodes(&self) -> bool {
        matches!(self.statement(), Statement::Open(Block::Nodes(_)))
    }
}

pub struct Loader<'a> {
    pub db: &'a mut Database,
    pub diagnostics: Vec<Diagnostic>,
    pub budget: &'a Budget,
    read: Reader<'a>,
    sources: Sources,
    included: HashSet<PathBuf>,
    /// The statements that did not parse.
    pub broken: Vec<Arc<Parsed>>,
}

impl<'a> Loader<'a> {
    pub fn new(db: &'a mut Database, read: Reader<'a>, budget: &'a Budget) -> Self {
        Loader {
            db,
            budget,
            read,
            sources: Sources::default(),
            included: HashSet::new(),
            diagnostics: Vec::new(),
            broken: Vec::new(),
        }
    }

    /// The names that statements with a syntax error would have declared.
    pub fn undeclared(&self) -> HashSet<String> {
        let mut names = HashSet::new();
        for statement in &self.broken {
            let words: Vec<Token<'_>> = tokens(&statement.text).map(|(token, _)| token).collect();
            for pair in words.windows(2) {
                match (words[0], pair[0], pair[1]) {
                    (_, Token::Name("stream" | "input" | "table" | "message"), Token::Name(name))
                    | (Token::Name("node"), _, Token::Name(name)) => drop(names.insert(name.to_string())),
                    _ => {}
                }
            }
        }
        names
    }

    pub fn finish(self) -> (Sources, Vec<Diagnostic>) {
        (self.sources, self.diagnostics)
    }

    pub fn load(&mut self, path: &Path, text: Arc<str>) -> Vec<Item> {
        self.included.insert(identity(path));
        self.load_nested(path, text, 0)
    }

    pub fn load_question(&mut self, formula: &str, is_network: bool) -> Vec<Item> {
        let wrapper = if is_network { "never \"?\" :-" } else { "expect @now" };
        self.load_text("<question>", &format!("{wrapper} ({formula}\n)."))
    }

    /// Statements that stand in no file.
    pub fn load_text(&mut self, name: &str, text: &str) -> Vec<Item> {
        self.load_nested(Path::new(name), text.into(), MAX_DEPTH)
    }

    pub fn load_module(&mut self, name: &str) -> Option<Vec<Item>> {
        let &(file, text) = stdlib::MODULES.iter().find(|(file, _)| stdlib::module_name(file) == name)?;
        Some(self.load_text(&format!("<stdlib>/{file}"), text))
    }

    fn load_nested(&mut self, path: &Path, text: Arc<str>, depth: usize) -> Vec<Item> {
        let file = self.sources.add(path.display().to_string(), text.clone());
        let mut items = Vec::new();
        let mut open: Vec<Item> = Vec::new();
        for (span, parsed) in self.db.pieces(path, &text) {
            let item = Item { parsed: parsed.clone(), origin: Origin { file, offset: span.start }, body: Vec::new() };
            let finished = match &parsed.tree {
                Ok(Statement::Open(_)) if open.len() >= MAX_DEPTH => {
                    self.diagnostics.push(deep_block(item.place()));
                    return items;
                }
                Ok(Statement::Open(_)) => {
                    open.push(item);
                    continue;
                }
                Ok(Statement::Close) if open.is_empty() => {
                    if self.broken.is_empty() {
                        self.diagnostics.push(stray_brace(item.place()));
                    }
                    continue;
                }
                Ok(Statement::Close) => open.pop().into_iter().filter(|block| block.parsed.tree.is_ok()).collect(),
                Ok(Statement::Include(name)) => self.include(path, name, item.origin, depth + 1),
                Ok(_) => vec![item],
                Err(diagnostic) => {
                    self.diagnostics.push(diagnostic.clone().moved_to(item.origin));
                    self.broken.push(parsed.clone());
                    if open.len() < MAX_DEPTH
                        && tokens(&parsed.text).last().is_some_and(|last| last.0 == Token::OpenBrace)
                    {
                        open.push(item);
                    }
                    continue;
                }
            };
            open.last_mut().map_or(&mut items, |block| &mut block.body).extend(finished);
        }
        if let Some(block) = open.last().filter(|_| self.broken.is_empty()) {
            self.diagnostics.push(unclosed_block(block.place()));
        }
        items.extend(open.into_iter().filter(|block| block.parsed.tree.is_ok()));
        items
    }

    fn include(&mut self, from: &Path, name: &Name, origin: Origin, depth: usize) -> Vec<Item> {
        let path = from.parent().unwrap_or(Path::new("")).join(&*name.text);
        if !self.included.insert(identity(&path)) {
            return Vec::new();
        }
        let (code, message) = match (self.read)(&path) {
            Ok(_) if depth > MAX_DEPTH => {
                (Code::Limit, format!("includes are nested more than {MAX_DEPTH} levels deep"))
            }
            Ok(text) => return self.load_nested(&path, text.into(), depth),
            Err(error) => (Code::UnknownName, format!("cannot read `{}`: {error}", path.display())),
        };
        self.diagnostics.push(Diagnostic::new(code, origin.place(name.span), message));
        Vec::new()
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
