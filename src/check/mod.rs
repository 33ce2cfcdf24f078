//! From files to a checked [`Program`] or [`Network`].
//!
//! `load` follows includes, `settings` reads the directives and `expand` unfolds templates. `resolve` then checks each
//! rule by itself, which the database remembers. `link` ties the rules of one reasoner together, and `strata`, `cycles`,
//! `extremes`, `types`, `timing` and `lints` check the whole. A rule with an error is left out of the later steps, so that one
//! mistake gives one message.

mod binding;
mod cycles;
mod db;
mod expand;
mod extremes;
mod linear;
mod link;
mod lints;
mod load;
mod network;
mod resolve;
mod scopes;
mod settings;
mod strata;
mod timing;
mod types;

use std::path::Path;
use std::sync::Arc;

pub use db::{Database, Parsed};
use hashbrown::HashSet;
pub use timing::can_ask;

use crate::budget::Budget;
use crate::diagnostic::{Code, Diagnostic, Place, Sources};
use crate::program::{Network, Program, Question};
use crate::syntax::lexer::{Token, tokens};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--const NAME=VALUE`.
    pub constants: Vec<(String, String)>,
    /// `--show`: each a name, or a name with `/` and an arity. They replace `#show`.
    pub show: Vec<String>,
    /// `--simple`.
    pub simple: bool,
    /// Formulas to check along with the program; see [`Checked::questions`]. In a network, one can be asked, and is
    /// its last claim.
    pub questions: Vec<String>,
    /// The unit will not be run, so a node that has a twin may be left without a program of its own.
    pub is_for_editor: bool,
    /// Bounds the unfolding of pools, intervals and templates. Passing it is the error `limit`.
    pub budget: Budget,
}

#[derive(Clone, Debug)]
pub enum Unit {
    Program(Program),
    Network(Network),
}

#[derive(Clone, Debug)]
pub struct Checked {
    pub sources: Sources,
    /// In the order of the text, without the warnings that `#allow` silences.
    pub diagnostics: Vec<Diagnostic>,
    /// With errors this holds only what had none. It can answer an editor's questions, but must not be run.
    pub unit: Unit,
    /// [`Options::questions`], if the unit is a program without errors.
    pub questions: Vec<Question>,
    /// Every place that names a relation, with the name that the relation has in the unit, and its arity.
    pub mentions: Vec<(Place, Arc<str>, usize)>,
}

impl Checked {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Reads an included file.
pub type Reader<'a> = &'a dyn Fn(&Path) -> std::io::Result<String>;

/// Checks `text`, which is the content of `path`. It is a network if `path` ends in `.tdn` or it has a `node` block.
pub fn check(db: &mut Database, path: &Path, text: &str, options: &Options, read: Reader<'_>) -> Checked {
    let mut loader = load::Loader::new(db, read, &options.budget);
    let mut items = loader.load(path, text.into());
    let settings = settings::Settings::read(&items, options, &mut loader);
    let is_network =
        path.extension().is_some_and(|suffix| suffix == "tdn") || items.iter().any(load::Item::opens_nodes);
    let mut questions: Vec<_> =
        options.questions.iter().flat_map(|text| loader.load_question(text, is_network)).collect();
    if is_network {
        items.append(&mut questions);
    }
    let expanded = expand::expand(items, questions, &settings, is_network, &mut loader);
    let undeclared = loader.undeclared();
    let (sources, diagnostics) = loader.finish();

    let mut report = Report { diagnostics, mentions: Vec::new() };
    let (unit, questions) = if is_network {
        (Unit::Network(network::link(&expanded, &settings, options.is_for_editor, &mut report)), Vec::new())
    } else {
        let statements: Vec<_> = expanded.statements.iter().collect();
        let (program, questions) = link::link(&statements, &expanded, &settings, None, &mut report);
        (Unit::Program(program), questions)
    };
    let Report { mut diagnostics, mentions } = report;
    lints::check_unit(&unit, &questions, &settings, &sources, &mut diagnostics);

    diagnostics.retain(|found| !follows_from_syntax_error(found, &undeclared, &sources));
    // `--show` picks what to look at; it does not make the rest unused.
    diagnostics.retain(|found| options.show.is_empty() || found.code != crate::diagnostic::Code::UnusedRelation);
    // Pools, templates and blocks for several nodes repeat a statement, and with it its diagnostics.
    let mut seen = HashSet::new();
    diagnostics.retain(|found| !settings.allowed.contains(&found.code) && seen.insert((found.place, found.code)));
    diagnostics.iter_mut().for_each(|found| expanded.trace_to_use(found));
    diagnostics.sort_by_key(|found| found.place);
    lints::keep_causes(&mut diagnostics);
    Checked { sources, diagnostics, unit, questions, mentions }
}

fn follows_from_syntax_error(found: &Diagnostic, undeclared: &HashSet<String>, sources: &Sources) -> bool {
    let is_undeclared = |(token, _)| matches!(token, Token::Name(name) if undeclared.contains(name));
    matches!(found.code, Code::BadWindow | Code::KindConflict | Code::UnknownName | Code::ForgottenInWindow)
        && tokens(sources.snippet(found.place)).any(is_undeclared)
}

/// What linking finds besides the program.
struct Report {
    diagnostics: Vec<Diagnostic>,
    mentions: Vec<(Place, Arc<str>, usize)>,
}
