//! Cuts the text of a facts file into facts, without knowing the program that they are for.

use super::scan::{Argument, Scanner, comment_length, statement_length};
use crate::budget::{Budget, MAX_ROW_BYTES};
use crate::input::text::count_lines;
use crate::input::{Options, quoted};
use crate::syntax::lexer::{self, Token};
use crate::value::{Clock, MAX_TICK, Tick, Value};

/// Gives the facts, by name and values, of a statement that may have ranges, pools and arithmetic; or says what is wrong.
pub type Evaluator = fn(&str, Option<&Clock>, &Budget) -> Result<Vec<(String, Vec<Value>)>, Flaw>;

/// A fact, or a time alone.
pub struct Statement<'a> {
    pub tick: Option<Tick>,
    pub node: Option<&'a str>,
    /// Empty for a time alone. It starts with the sign of a change, if the statement has one.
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

    pub fn no_fact() -> Flaw {
        Flaw::new("expected a fact").help("rules, declarations and directives belong in the program")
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

#[derive(Clone)]
pub struct Statements {
    clock: Option<Clock>,
    pub evaluator: Option<Evaluator>,
    budget: Budget,
    arguments: Vec<Argument>,
}

impl Statements {
    pub fn new(clock: Option<&Clock>, options: &Options) -> Statements {
        Statements {
            clock: clock.cloned(),
            evaluator: options.evaluator,
            budget: options.budget.clone(),
            arguments: Vec::new(),
        }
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
            match token {
                Token::OpenParen => depth += 1,
                Token::CloseParen => depth -= 1,
                _ => {}
            }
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

    /// Reads a statement that the scanner has given up on.
    fn parse(&self, text: &str, visit: &mut impl FnMut(Statement<'_>) -> Result<(), Flaw>) -> Result<(), Flaw> {
        let (tick, start) = self.time(text)?;
        let mut scanner = Scanner::new(&text[start..], None);
        let node = scanner.node().map(|node| &text[start..][node]);
        let atom = text[start + scanner.at..].trim();
        let in_context = |flaw: Flaw| {
            let flaw = Flaw { message: format!("{} in {}", flaw.message, quoted(text.trim())), ..flaw };
            if !atom.contains('(') && atom.contains([',', ';', '\t', '{']) {
                flaw.help("a table is given as `--input RELATION=FILE`")
            } else {
                flaw
            }
        };
        if tick.is_some() && node.is_none() && lexer::tokens(atom).map(|(token, _)| token).eq([Token::Dot]) {
            return visit(Statement { tick, node, name: "", arguments: &[], text });
        }
        let (sign, atom) = atom.split_at(usize::from(is_change(atom)));
        for (name, arguments) in self.facts(atom).map_err(in_context)? {
            visit(Statement { tick, node, name: &format!("{sign}{name}"), arguments: &arguments, text })?;
        }
        Ok(())
    }

    fn facts(&self, atom: &str) -> Result<Vec<(String, Vec<Argument>)>, Flaw> {
        if atom.is_empty() || atom.starts_with(['#', '@']) {
            return Err(Flaw::no_fact());
        }
        let evaluate = self.evaluator.ok_or_else(|| Flaw::new("expected a fact made of literals"))?;
        let facts = evaluate(atom, self.clock.as_ref(), &self.budget)?;
        Ok(facts.into_iter().map(|(name, values)| (name, values.into_iter().map(Argument::Value).collect())).collect())
    }
}

/// Whether a name starts with the sign of a change. One `-` alone is that only before a table, and else strong negation.
pub fn is_change(name: &str) -> bool {
    name.starts_with('+') || name.starts_with("--")
}

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn too_long() -> Flaw {
    Flaw::new(format!("this fact is longer than {} MiB", MAX_ROW_BYTES >> 20))
}
