//! Remembers the work on each statement, so that an edit redoes only the statements that it changed.
//!
//! A statement is identified by its text, and its spans count from its own start. So moving it changes nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use salsa::Setter;

use crate::check::{Constants, ResolvedRule, resolve_rule};
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::{self, ast};

#[salsa::db]
#[derive(Clone, Default)]
pub struct Database {
    storage: salsa::Storage<Self>,
    files: HashMap<PathBuf, File>,
}

#[salsa::db]
impl salsa::Database for Database {}

#[derive(Debug, PartialEq, Eq)]
pub struct Parsed {
    pub text: Arc<str>,
    pub tree: Result<ast::Statement, Diagnostic>,
}

#[salsa::input]
struct File {
    text: Arc<str>,
}

#[salsa::interned]
struct Statement<'db> {
    text: Arc<str>,
}

#[salsa::interned]
struct Environment<'db> {
    constants: Arc<Constants>,
}

#[salsa::tracked]
fn statements(db: &dyn salsa::Database, file: File) -> Vec<(Span, Arc<Parsed>)> {
    let text = file.text(db);
    let parse = |span: Span| (span, parse_statement(db, Statement::new(db, Arc::from(&text[span.range()]))).clone());
    syntax::split(text).into_iter().map(parse).collect()
}

#[salsa::tracked]
fn parse_statement<'db>(db: &'db dyn salsa::Database, statement: Statement<'db>) -> Arc<Parsed> {
    let text = statement.text(db).clone();
    Arc::new(Parsed { tree: syntax::parse(&text), text })
}

#[salsa::tracked]
fn check_rule<'db>(
    db: &'db dyn salsa::Database,
    statement: Statement<'db>,
    environment: Environment<'db>,
) -> Arc<ResolvedRule> {
    let parsed = parse_statement(db, statement);
    Arc::new(parsed.tree.as_ref().map(|tree| resolve_rule(tree, environment.constants(db))).unwrap_or_default())
}

impl Database {
    /// A database that tells `on_event` what it does.
    #[cfg(test)]
    pub fn observed(on_event: impl Fn(salsa::Event) + Send + Sync + 'static) -> Database {
        Database { storage: salsa::Storage::new(Some(Box::new(on_event))), files: HashMap::new() }
    }

    /// The statements of the file at `path`, which now holds `text`.
    pub fn statements(&mut self, path: &Path, text: &Arc<str>) -> Vec<(Span, Arc<Parsed>)> {
        let file = self.files.get(path).copied().unwrap_or_else(|| File::new(self, text.clone()));
        self.files.insert(path.to_owned(), file);
        if file.text(self) != text {
            file.set_text(self).to(text.clone());
        }
        statements(self, file).clone()
    }

    /// Everything that can be said of a rule, or an `expect`, without knowing the other rules.
    pub fn rule(&self, statement: &Parsed, constants: &Arc<Constants>) -> Arc<ResolvedRule> {
        let (statement, environment) =
            (Statement::new(self, statement.text.clone()), Environment::new(self, constants.clone()));
        check_rule(self, statement, environment).clone()
    }
}
