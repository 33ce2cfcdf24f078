//! Remembers the work on each statement, so that an edit redoes only the statements that it changed.
//!
//! A statement is identified by its text, and its spans count from its own start. So moving it changes nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use salsa::Setter;

use super::resolve::{Constants, ResolvedRule, resolve_rule};
use crate::budget::Budget;
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::lexer::{Token, tokens};
use crate::syntax::{self, Piece, ast};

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
    /// The names that may be constants.
    bare_names: Vec<Arc<str>>,
    may_have_pools: bool,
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
    constants: Constants,
}

#[salsa::tracked]
fn statements(db: &dyn salsa::Database, file: File) -> Vec<(Span, Arc<Parsed>)> {
    let text = file.text(db);
    let mut statements = Vec::new();
    for piece in syntax::pieces(text) {
        statements.push(match piece {
            Piece::Statement(span) => (span, parsed(db, &text[span.range()])),
            Piece::Facts(span) => {
                let (text, tree) = (text[span.range()].into(), Ok(ast::Statement::Facts));
                (span, Arc::new(Parsed { text, tree, bare_names: Vec::new(), may_have_pools: false }))
            }
        });
    }
    statements
}

fn parsed(db: &dyn salsa::Database, text: &str) -> Arc<Parsed> {
    parse_statement(db, Statement::new(db, Arc::from(text))).clone()
}

#[salsa::tracked]
fn parse_statement<'db>(db: &'db dyn salsa::Database, statement: Statement<'db>) -> Arc<Parsed> {
    let text = statement.text(db).clone();
    let (tree, mut bare_names) = (syntax::parse(&text), Vec::new());
    for outermost in tree.iter().flat_map(ast::Statement::expressions) {
        outermost.visit(&mut |expr| bare_names.extend(expr.as_name().map(|name| name.text.clone())));
    }
    let may_have_pools = tokens(&text).any(|(token, _)| token == Token::Semicolon);
    Arc::new(Parsed { text, tree, bare_names, may_have_pools })
}

#[salsa::tracked]
fn check_rule<'db>(
    db: &'db dyn salsa::Database,
    statement: Statement<'db>,
    environment: Environment<'db>,
) -> Arc<ResolvedRule> {
    let parsed = parse_statement(db, statement);
    Arc::new(parsed.tree.as_ref().map(|tree| resolve_rule(tree, environment.constants(db), None)).unwrap_or_default())
}

impl Database {
    /// A database that tells `on_event` what it does.
    #[cfg(test)]
    pub fn observed(on_event: impl Fn(salsa::Event) + Send + Sync + 'static) -> Database {
        Database { storage: salsa::Storage::new(Some(Box::new(on_event))), files: HashMap::new() }
    }

    /// The statements of the file at `path`, which now holds `text`.
    pub fn statements(&mut self, path: &Path, text: &Arc<str>) -> Vec<(Span, Arc<Parsed>)> {
        let mut all = Vec::new();
        for (span, piece) in self.pieces(path, text) {
            if !matches!(piece.tree, Ok(ast::Statement::Facts)) {
                all.push((span, piece));
                continue;
            }
            for fact in syntax::split(&piece.text) {
                let moved = Span { start: span.start + fact.start, end: span.start + fact.end };
                all.push((moved, parsed(self, &piece.text[fact.range()])));
            }
        }
        all
    }

    /// Like [`Self::statements`], but a long run of plain facts is one [`ast::Statement::Facts`].
    pub(super) fn pieces(&mut self, path: &Path, text: &Arc<str>) -> Vec<(Span, Arc<Parsed>)> {
        let file = self.files.get(path).copied().unwrap_or_else(|| File::new(self, text.clone()));
        self.files.insert(path.to_owned(), file);
        if file.text(self) != text {
            file.set_text(self).to(text.clone());
        }
        statements(self, file).clone()
    }

    /// Everything that can be said of a rule, or an `expect`, without knowing the other rules.
    pub(super) fn rule(&self, statement: &Parsed, constants: &Constants, budget: &Budget) -> Arc<ResolvedRule> {
        // The budget may cut pools short, so their result does not follow from the text and cannot be remembered.
        if statement.may_have_pools
            && let Ok(tree) = &statement.tree
        {
            return Arc::new(resolve_rule(tree, constants, Some(budget)));
        }
        // A change to a constant that the statement does not name must leave its check valid.
        let environment = Environment::new(self, constants.only(&statement.bare_names));
        check_rule(self, Statement::new(self, statement.text.clone()), environment).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::check::{Options, check};

    const PROGRAM: &str = "#const limit = 50.
        stream temp(sensor, value).
        hot(S) :- temp(S, V), V > limit.
        cold(S) :- temp(S, V), V < 5.
        odd(S) :- hot(S), cold(S), not temp(S, Typo).";

    /// Checks `PROGRAM` and then `edited`, and returns the queries that the second check ran.
    fn queries_after(edited: &str) -> Vec<String> {
        let log = Arc::new(Mutex::new(Vec::new()));
        let events = log.clone();
        let mut db = Database::observed(move |event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                events.lock().unwrap().extend(format!("{database_key:?}").split('(').next().map(String::from));
            }
        });
        let diagnostics = |db: &mut Database, text: &str| {
            check(db, Path::new("a.lars"), text, &Options::default(), &|_| unreachable!()).diagnostics
        };
        diagnostics(&mut db, PROGRAM);
        log.lock().unwrap().clear();
        assert_eq!(diagnostics(&mut db, edited), diagnostics(&mut Database::default(), edited));
        log.lock().unwrap().clone()
    }

    #[test]
    fn an_edit_to_one_rule_parses_and_checks_only_that_rule() {
        assert_eq!(
            queries_after(&PROGRAM.replace("V < 5", "V < -15")),
            ["statements", "parse_statement", "check_rule"]
        );
    }

    #[test]
    fn an_edit_to_a_constant_checks_only_the_rule_that_names_it() {
        assert_eq!(queries_after(&PROGRAM.replace("50", "60")), ["statements", "parse_statement", "check_rule"]);
    }

    #[test]
    fn a_check_that_met_a_limit_is_not_remembered() {
        let (mut db, options) = (Database::default(), Options::default());
        let mut codes = || {
            let text = "p((1; 2; 3; 4), (1; 2; 3; 4), (1; 2; 3; 4)).";
            let checked = check(&mut db, Path::new("a.lars"), text, &options, &|_| unreachable!());
            checked.diagnostics.iter().map(|found| found.code.name()).collect::<Vec<_>>()
        };
        options.budget.set_max_memory(10_000);
        assert_eq!(codes(), ["limit"]);
        options.budget.set_max_memory(1_000_000);
        assert_eq!(codes(), [""; 0]);
    }

    #[test]
    fn rules_that_only_move_are_not_checked_again() {
        assert_eq!(queries_after(&format!("% A new comment.\n{PROGRAM}")), ["statements"]);
        assert_eq!(queries_after(PROGRAM), [""; 0]);
    }
}
