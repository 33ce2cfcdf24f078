//! Cuts the text of a facts file into facts, without knowing the program that they are for.

use std::path::Path;

use super::scan::{Argument, Scanner, comment_length, statement_length};
use crate::budget::MAX_ROW_BYTES;
use crate::check::{self, Database, Unit};
use crate::input::quoted;
use crate::input::text::count_lines;
use crate::program::{Effect, Kind, Relation, RelationId, Rule};
use crate::reasoner::{Compiled, Reasoner, Ticks};
use crate::syntax::lexer::{self, Token};
use crate::value::{Clock, MAX_TICK, Tick, Value};

/// A fact, or a time alone.
pub struct Statement<'a> {
    pub tick: Option<Tick>,
    pub node: Option<&'a str>,
    /// Empty for a time alone.
    pub name: &'a str,
    pub arguments: &'a [Argument],
    /// What the ranges among the arguments refer to.
    pub text: &'a str,
}

/// Why a statement is not a fact.
pub struct Flaw {
    pub message: String,
    pub help: Option<String>,
}

impl Flaw {
    pub fn new(message: impl Into<String>) -> Flaw {
        Flaw { message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Flaw {
        Flaw { help: Some(help.into()), ..self }
    }
}

/// How far a step got.
pub struct Step {
    pub bytes: usize,
    pub lines: u64,
    pub outcome: Result<(), Flaw>,
}

impl Step {
    fn over(text: &str, outcome: Result<(), Flaw>) -> Step {
        Step { bytes: text.len(), lines: count_lines(text), outcome }
    }
}

pub struct Statements {
    clock: Option<Clock>,
    arguments: Vec<Argument>,
}

impl Statements {
    pub fn new(clock: Option<&Clock>) -> Statements {
        Statements { clock: clock.cloned(), arguments: Vec::new() }
    }

    /// Gets past the white space, comment or statement that `text` starts with; `None` if it is not whole.
    #[inline]
    pub fn step(
        &mut self,
        text: &str,
        is_last: bool,
        visit: &mut impl FnMut(Statement<'_>) -> Result<(), Flaw>,
    ) -> Option<Step> {
        let first = text.chars().next()?;
        if is_space(first) {
            return Some(Step { bytes: first.len_utf8(), lines: u64::from(first == '\n'), outcome: Ok(()) });
        }
        if first == '%' {
            return match comment_length(text, is_last) {
                Some(length) => Some(Step::over(&text[..length], Ok(()))),
                None => is_last.then(|| Step::over(text, Err(Flaw::new("this comment is never closed with `*%`")))),
            };
        }
        if let Some((statement, bytes, inner_lines)) = self.scan(text, is_last) {
            let ends_line = text.as_bytes().get(bytes) == Some(&b'\n');
            let outcome = if bytes > MAX_ROW_BYTES { Err(too_long()) } else { visit(statement) };
            return Some(Step {
                bytes: bytes + usize::from(ends_line),
                lines: inner_lines + u64::from(ends_line),
                outcome,
            });
        }
        let text = &text[..statement_length(text, is_last)?];
        Some(Step::over(text, if text.len() > MAX_ROW_BYTES { Err(too_long()) } else { self.parse(text, visit) }))
    }

    /// A statement of literals, with its length and the line ends in it.
    #[inline]
    fn scan<'a>(&'a mut self, text: &'a str, is_last: bool) -> Option<(Statement<'a>, usize, u64)> {
        self.arguments.clear();
        let mut scanner = Scanner::new(text, self.clock.as_ref());
        let tick = if scanner.eat(b'@') { Some(scanner.tick()?) } else { None };
        let (mut node, mut name) = (None, 0..0);
        if tick.is_none() || scanner.peek() != b'.' {
            name = scanner.atom(&mut self.arguments)?;
            if self.arguments.is_empty() && scanner.peek() == b':' {
                scanner.at = name.start;
                node = Some(&text[scanner.node()?]);
                name = scanner.atom(&mut self.arguments)?;
            }
        }
        let statement = Statement { tick, node, name: &text[name], arguments: &self.arguments, text };
        let lines =
            |scanner: &Scanner<'_>| if scanner.has_passed_a_line_end { count_lines(&text[..scanner.at]) } else { 0 };
        scanner.full_stop(is_last).then(|| (statement, scanner.at, lines(&scanner)))
    }

    /// The time of the statement that `text` starts with, and where the rest of it starts.
    fn time(&self, text: &str) -> Result<(Option<Tick>, usize), Flaw> {
        let mut scanner = Scanner::new(text, self.clock.as_ref());
        if !scanner.eat(b'@') {
            return Ok((None, 0));
        }
        if let Some(tick) = scanner.tick() {
            return Ok((Some(tick), scanner.at));
        }
        let (mut depth, mut end) = (0, text.len());
        for (token, span) in lexer::tokens(text).skip(1) {
            depth += i32::from(token == Token::OpenParen) - i32::from(token == Token::CloseParen);
            if depth <= 0 && token != Token::Minus {
                end = span.end as usize;
                break;
            }
        }
        let written = text[1..end].trim();
        match &self.facts(&format!("time({written})."))?[..] {
            [(_, arguments)]
                if let [Argument::Value(value)] = &arguments[..]
                    && let Some(tick) = value.as_int() =>
            {
                let is_tick = (-MAX_TICK..=MAX_TICK).contains(&tick);
                if is_tick {
                    Ok((Some(tick), end))
                } else {
                    Err(Flaw::new(format!("the tick {tick} lies outside ±2^62")))
                }
            }
            _ => Err(Flaw::new(format!("{} is not a tick", quoted(written)))),
        }
    }

    /// Reads a statement as a program of its own. The checker knows ranges, pools, arithmetic and what to say about mistakes.
    fn parse(&self, text: &str, visit: &mut impl FnMut(Statement<'_>) -> Result<(), Flaw>) -> Result<(), Flaw> {
        let (tick, start) = self.time(text)?;
        let mut scanner = Scanner::new(&text[start..], None);
        let node = scanner.node().map(|node| &text[start..][node]);
        let atom = text[start + scanner.at..].trim();
        let in_context = |flaw: Flaw| {
            let flaw = Flaw { message: format!("{} in {}", flaw.message, quoted(text.trim())), ..flaw };
            if atom.starts_with('+') {
                flaw.help("changes cannot be read back; write the facts with `--emit new` or `--emit all`")
            } else if !atom.contains('(') && atom.contains([',', ';', '\t', '{']) {
                flaw.help("a table is given as `--input RELATION=FILE`")
            } else {
                flaw
            }
        };
        if tick.is_some() && node.is_none() && lexer::tokens(atom).map(|(token, _)| token).eq([Token::Dot]) {
            return visit(Statement { tick, node, name: "", arguments: &[], text });
        }
        for (name, arguments) in self.facts(atom).map_err(in_context)? {
            visit(Statement { tick, node, name: &name, arguments: &arguments, text })?;
        }
        Ok(())
    }

    fn facts(&self, atom: &str) -> Result<Vec<(String, Vec<Argument>)>, Flaw> {
        let no_fact = || Flaw::new("expected a fact").help("rules, declarations and directives belong in the program");
        if atom.is_empty() || atom.starts_with(['#', '@']) {
            return Err(no_fact());
        }
        let clock = self.clock.as_ref().map_or(String::new(), |clock| {
            format!("#clock {}ns \"{}\".\n", clock.tick_nanoseconds(), clock.zone().iana_name().unwrap_or("UTC"))
        });
        let no_files = |_: &Path| Err(std::io::ErrorKind::Unsupported.into());
        let (path, options) = (Path::new("facts"), check::Options::default());
        let checked = check::check(&mut Database::default(), path, &(clock + atom), &options, &no_files);
        if let Some(error) = checked.diagnostics.into_iter().find(|found| found.is_error()) {
            return Err(Flaw { message: error.message, help: error.help });
        }
        let Unit::Program(program) = checked.unit else { return Err(no_fact()) };
        let has_body = lexer::tokens(atom).any(|(token, _)| token == Token::If);
        let is_atom = |rule: &Rule| rule.effect == Effect::Plain && rule.head_atom().is_some();
        let is_plain = |relation: &Relation| relation.kind == Kind::Background;
        if has_body || !program.rules.iter().all(is_atom) || !program.relations.iter().all(is_plain) {
            return Err(no_fact());
        }
        let written = |relation: RelationId, values: Vec<Value>| {
            (program[relation].name.to_string(), values.into_iter().map(Argument::Value).collect())
        };
        if program.rules.is_empty() {
            return Ok(program.facts.iter().map(|fact| written(fact.relation, fact.values.clone())).collect());
        }
        // The checker leaves ranges to the engine.
        let mut reasoner = Reasoner::new(&Compiled::new(&program, &Default::default()), crate::limits::budget());
        reasoner.end_input();
        reasoner.run_through(0).map_err(|error| Flaw::new(error.describe(&checked.sources, None)))?;
        let mut found = reasoner.answer(Ticks::Current);
        crate::output::sort_facts(&program, &mut found);
        Ok(found.into_iter().map(|fact| written(fact.relation, fact.values)).collect())
    }
}

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn too_long() -> Flaw {
    Flaw::new(format!("this fact is longer than {} MiB", MAX_ROW_BYTES >> 20))
}
