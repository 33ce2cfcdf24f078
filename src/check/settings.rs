//! The directives that hold for the whole program: `#clock`, `#const`, `#timeline`, `#allow` and `#simple`.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Options;
use super::load::{Item, Loader};
use super::resolve::{Constants, Failure};
use crate::budget::Budget;
use crate::diagnostic::{Code, Diagnostic, Place, Severity};
use crate::program::Timeline;
use crate::syntax::ast::{Expr, Kind, Name, Statement};
use crate::syntax::lexer::{Token, duration_nanoseconds, tokens};
use crate::value::{Clock, Value};

#[derive(Default)]
pub struct Settings {
    pub constants: Arc<Constants>,
    pub timeline: Option<Timeline>,
    pub allowed: Vec<Code>,
    /// The relations that `#defined` names.
    pub defined: HashSet<(Arc<str>, usize)>,
    pub simple: bool,
    pub budget: Budget,
    /// `--show`, as statements.
    pub show: Vec<Item>,
    /// The `#clock` and the `#timeline`, which a network may not have.
    pub time_directives: Vec<Place>,
}

impl Settings {
    pub fn read(items: &[Item], options: &Options, loader: &mut Loader<'_>) -> Settings {
        let mut settings = Settings { simple: options.simple, budget: options.budget.clone(), ..Settings::default() };
        let mut constants = Constants::default();
        settings.assume_broken_directives(&mut constants, loader);
        let mut overrides = Vec::new();
        for (name, value) in &options.constants {
            // What is not a term, such as `Main St`, is meant as text.
            let is_term = crate::syntax::parse(&format!("#const c = {value}.")).is_ok()
                && !tokens(value).any(|(token, _)| matches!(token, Token::Variable(_)));
            let value = if is_term { value.clone() } else { Value::from(value.as_str()).to_string() };
            overrides.extend(loader.load_text("--const", &format!("#const {name} = {value}.")));
        }
        for relation in &options.show {
            settings.show.extend(loader.load_text("--show", &format!("#show {relation}.")));
        }

        let mut first: HashMap<Arc<str>, Place> = HashMap::new();
        let mut ordered: Vec<&Item> = items.iter().collect();
        // An override of a constant that the program does not define comes before the program's own.
        ordered.splice(0..0, overrides.iter().filter(|given| same_constant(given, items).is_none()));
        ordered.sort_by_key(|item| match item.statement() {
            Statement::Clock(..) => 0,
            Statement::Const(..) => 1,
            _ => 2,
        });
        for item in ordered {
            let key: Option<Arc<str>> = match item.statement() {
                Statement::Clock(..) => Some("#clock".into()),
                Statement::Timeline(..) => Some("#timeline".into()),
                Statement::Const(name, _) => Some(format!("#const {}", name.text).into()),
                _ => None,
            };
            if let Some((key, earlier)) = key.and_then(|key| Some((key.clone(), first.insert(key, item.place())?))) {
                let diagnostic = Diagnostic::new(Code::KindConflict, item.place(), format!("`{key}` is given twice"));
                loader.diagnostics.push(diagnostic.related(earlier, "first given here"));
                continue;
            }
            let item = same_constant(item, &overrides).unwrap_or(item);
            if let Err(Failure(Some(diagnostic))) = settings.apply(item, &mut constants) {
                loader.diagnostics.push(diagnostic.moved_to(item.origin));
            }
        }
        Settings { constants: Arc::new(constants), ..settings }
    }

    /// A directive with a syntax error must not cause more errors where it matters.
    fn assume_broken_directives(&mut self, constants: &mut Constants, loader: &Loader<'_>) {
        for statement in &loader.broken {
            let mut words = tokens(&statement.text).map(|(token, _)| token);
            match (words.next(), words.next()) {
                (Some(Token::Hash("const")), Some(Token::Name(name))) => constants.define(name.into(), None),
                (Some(Token::Hash("clock")), _) => constants.clock = stand_in_clock(),
                (Some(Token::Hash("timeline")), _) => self.timeline = Some(Timeline { first: 0, last: Some(0) }),
                _ => {}
            }
        }
    }

    fn apply(&mut self, item: &Item, constants: &mut Constants) -> Result<(), Failure> {
        match item.statement() {
            Statement::Clock(tick, zone) => {
                self.time_directives.push(item.place());
                constants.clock = stand_in_clock();
                constants.clock = Some(clock(tick, zone.as_ref())?);
            }
            Statement::Const(name, term) => {
                let value = constants.value_of(term);
                constants.define(name.text.clone(), value.as_ref().ok().cloned());
                value?;
            }
            Statement::Timeline(first, last) => {
                self.time_directives.push(item.place());
                self.timeline = Some(Timeline { first: 0, last: last.as_ref().map(|_| 0) });
                let span = last.as_ref().map_or(first.span, |last| first.span.to(last.span));
                let (first, last) = (constants.tick_of(first)?, last.as_ref().map(|last| constants.tick_of(last)));
                let last = last.transpose()?;
                if last.is_some_and(|last| last < first) {
                    return Err(Diagnostic::new(Code::BadWindow, span, "this timeline ends before it starts").into());
                }
                self.timeline = Some(Timeline { first, last });
            }
            Statement::Allow(name) => {
                let warnings = || Code::ALL.iter().filter(|code| code.severity() == Severity::Warning);
                let unknown = || {
                    Diagnostic::new(
                        Code::UnknownName,
                        name.span,
                        format!("`{}` is not the code of a warning", name.text),
                    )
                    .help("only warnings can be silenced; `tidelog explain` lists them")
                    .respell(&name.text, warnings().map(|code| code.name()))
                };
                self.allowed.push(*warnings().find(|code| code.name() == &*name.text).ok_or_else(unknown)?);
            }
            Statement::Defined(name, arity) => _ = self.defined.insert((name.text.clone(), *arity)),
            Statement::Simple => self.simple = true,
            _ => {}
        }
        Ok(())
    }
}

/// The last of `others` that defines the constant which `item` defines.
fn same_constant<'a>(item: &Item, others: &'a [Item]) -> Option<&'a Item> {
    let Statement::Const(name, _) = item.statement() else { return None };
    others.iter().rfind(|other| matches!(other.statement(), Statement::Const(known, _) if known.text == name.text))
}

/// Takes the place of a `#clock` with an error: its ticks divide every usual duration.
fn stand_in_clock() -> Option<Clock> {
    Clock::new(1000, None)
}

fn clock(tick: &Expr, zone: Option<&Name>) -> Result<Clock, Diagnostic> {
    let length = if let Kind::Duration(text) = &tick.kind { duration_nanoseconds(text) } else { None };
    let length = length
        .filter(|&length| length > 0)
        .ok_or_else(|| Diagnostic::new(Code::Syntax, tick.span, "this is not a possible length for a tick"))?;
    Clock::new(length, zone.map(|zone| &*zone.text)).ok_or_else(|| {
        let (name, span) = zone.map_or(("", tick.span), |zone| (&zone.text, zone.span));
        let known: Vec<String> = jiff::tz::db().available().map(|zone| zone.to_string()).collect();
        Diagnostic::new(Code::UnknownName, span, format!("there is no time zone `{name}`"))
            .help("use an IANA name, such as \"Europe/Berlin\"")
            .suggest(name, known.iter().map(String::as_str))
    })
}
