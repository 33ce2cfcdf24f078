//! Regular expressions over letters, with variables that mark them.

use super::nfa::{Letters, Nfa};
use super::{MOST_VARIABLES, Marks};
use crate::budget::MAX_DEPTH;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::lexer::{self, Token};
use crate::words::Limits;
use crate::words::automata::{State, too_many_states};
use crate::words::hyper::{Alphabet, Letter, letter_at};

#[derive(Debug)]
pub struct Regex {
    variables: Vec<String>,
    root: Expression,
}

#[derive(Debug)]
enum Expression {
    Letter(Letters, Marks),
    Sequence(Vec<Expression>),
    Either(Vec<Expression>),
    Repeat { inner: Box<Expression>, least: usize, most: Option<usize> },
}

type Parsed<T> = Result<T, Diagnostic>;

pub fn parse_regex(text: &str, alphabet: &Alphabet) -> Parsed<Regex> {
    let mut parser = Parser { text, offset: 0, alphabet, variables: Vec::new() };
    let root = parser.either(0)?;
    match parser.peek() {
        None => Ok(Regex { variables: parser.variables, root }),
        Some(_) => Err(parser.error("this `)` closes nothing")),
    }
}

struct Parser<'a> {
    text: &'a str,
    offset: usize,
    alphabet: &'a Alphabet,
    variables: Vec<String>,
}

impl Parser<'_> {
    /// Skips white space.
    fn peek(&mut self) -> Option<char> {
        self.offset = self.text.len() - self.text[self.offset..].trim_start().len();
        self.text[self.offset..].chars().next()
    }

    fn take(&mut self, sign: char) -> bool {
        // Not `offset += usize::from(is_next)`, which Rust 1.95 miscompiles when a caller branches on the result.
        if self.peek() != Some(sign) {
            return false;
        }
        self.offset += sign.len_utf8();
        true
    }

    /// The span of the next character.
    fn here(&mut self) -> Span {
        let length = self.peek().map_or(0, char::len_utf8);
        Span::new(self.offset, self.offset + length)
    }

    fn error(&mut self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Code::Syntax, self.here(), message)
    }

    fn close(&mut self, sign: char, opened: Span) -> Parsed<()> {
        if self.take(sign) {
            Ok(())
        } else {
            Err(self.error(format!("expected `{sign}`")).related(opened, "to close this"))
        }
    }

    fn check_depth(&mut self, depth: usize) -> Parsed<()> {
        let message = || format!("the regex nests more than {MAX_DEPTH} levels deep");
        if depth > MAX_DEPTH { Err(Diagnostic::new(Code::Limit, self.here(), message())) } else { Ok(()) }
    }

    fn either(&mut self, depth: usize) -> Parsed<Expression> {
        self.check_depth(depth)?;
        let mut sides = Vec::new();
        while sides.is_empty() || self.take('|') {
            let mut sequence = Vec::new();
            while !matches!(self.peek(), None | Some('|' | ')')) {
                sequence.push(self.repeated(depth)?);
            }
            sides.push(Expression::Sequence(sequence));
        }
        Ok(Expression::Either(sides))
    }

    fn repeated(&mut self, mut depth: usize) -> Parsed<Expression> {
        let opened = self.here();
        let mut expression = if self.take('(') {
            let inner = self.either(depth + 1)?;
            self.close(')', opened)?;
            inner
        } else {
            self.marked_letter()?
        };
        while let Some((least, most)) = self.repetition()? {
            depth += 1;
            self.check_depth(depth)?;
            expression = Expression::Repeat { inner: Box::new(expression), least, most };
        }
        Ok(expression)
    }

    fn repetition(&mut self) -> Parsed<Option<(usize, Option<usize>)>> {
        let opened = self.here();
        if !self.take('{') {
            let signs = [('*', (0, None)), ('+', (1, None)), ('?', (0, Some(1)))];
            return Ok(signs.into_iter().find(|(sign, _)| self.take(*sign)).map(|(_, bounds)| bounds));
        }
        let least = self.count()?;
        let most = match self.take(',') {
            true if self.peek() == Some('}') => None,
            true => Some(self.count()?),
            false => Some(least),
        };
        let span = opened.to(self.here());
        self.close('}', opened)?;
        if most.is_some_and(|most| most < least) {
            return Err(Diagnostic::new(Code::Syntax, span, "the least number of repeats is above the greatest"));
        }
        Ok(Some((least, most)))
    }

    fn count(&mut self) -> Parsed<usize> {
        self.peek();
        let digits = self.text[self.offset..].bytes().take_while(u8::is_ascii_digit).count();
        let count = self.text[self.offset..][..digits].parse().map_err(|_| {
            let message = if digits == 0 { "expected a number of repeats" } else { "this number is too large" };
            self.error(message).help("write `{3}`, `{2,5}` or `{2,}`")
        })?;
        self.offset += digits;
        Ok(count)
    }

    fn marked_letter(&mut self) -> Parsed<Expression> {
        let mut marks = 0;
        while let Some(variable) = self.variable()? {
            marks |= 1 << variable;
        }
        let opened = self.here();
        let letters = if self.take('.') {
            Letters { listed: Vec::new(), is_complement: true }
        } else if self.take('[') {
            let (is_complement, mut listed) = (self.take('^'), Vec::new());
            while listed.is_empty() || !matches!(self.peek(), None | Some(']')) {
                listed.push(self.letter(marks)?);
            }
            self.close(']', opened)?;
            Letters { listed, is_complement }
        } else {
            Letters { listed: vec![self.letter(marks)?], is_complement: false }
        };
        Ok(Expression::Letter(letters, marks))
    }

    /// The number of the variable, if a name and a colon come next.
    fn variable(&mut self) -> Parsed<Option<usize>> {
        let start = self.here();
        let rest = &self.text[self.offset..];
        let name = &rest[..rest.find(|part: char| !part.is_alphanumeric() && part != '_').unwrap_or(rest.len())];
        let after = rest[name.len()..].trim_start().strip_prefix(':');
        let Some(after) = after.filter(|_| name.starts_with(|first: char| !first.is_numeric())) else {
            return Ok(None);
        };
        self.offset = self.text.len() - after.len();
        let number = self.variables.iter().position(|known| known == name).unwrap_or_else(|| {
            self.variables.push(name.into());
            self.variables.len() - 1
        });
        if number == MOST_VARIABLES {
            return Err(Diagnostic::new(Code::Limit, start, format!("a query has at most {MOST_VARIABLES} variables")));
        }
        Ok(Some(number))
    }

    fn letter(&mut self, marks: Marks) -> Parsed<Letter> {
        self.peek();
        let Some((value, span)) = letter_at(self.text, self.offset) else { return Err(self.no_letter(marks)) };
        self.offset = span.end as usize;
        let value = value?;
        self.alphabet.find(&value).ok_or_else(|| {
            let error = self.alphabet.lacks(&value, span);
            let letters: Vec<String> = self.text[span.range()].chars().map(String::from).collect();
            match letters.iter().all(|letter| self.alphabet.find_bare(letter).is_some()) {
                true => error.help(format!("put spaces between letters: `{}`", letters.join(" "))),
                false => error,
            }
        })
    }

    fn no_letter(&mut self, marks: Marks) -> Diagnostic {
        let error = self.error("expected a letter");
        let capitalised = match lexer::tokens(&self.text[self.offset..]).next() {
            Some((Token::Variable(name), _)) => Some(name),
            _ => None,
        };
        match (self.peek(), capitalised) {
            (Some('('), _) if marks != 0 => error.help("a variable marks one letter; for a choice, write `x:[a b]`"),
            (Some(sign @ ('*' | '+' | '?' | '{')), _) => error.label(format!("`{sign}` has nothing to repeat")),
            (Some('^' | '$'), _) => error.help("a regex always matches the whole word; write `.*` where it need not"),
            (Some(','), _) => error.help("letters are separated by spaces"),
            (_, Some(name)) => error.help(format!("a regex cannot name a part; the letter is written \"{name}\"")),
            _ => error.help("letters are lower-case names, integers or quoted text"),
        }
    }
}

impl Regex {
    /// Thompson's construction. A counted repeat is written out, so it counts towards `max_states`.
    pub fn to_nfa(&self, limits: Limits<'_>) -> crate::words::Result<Nfa> {
        let mut nfa = Nfa::default();
        let start = nfa.add_state();
        let end = self.root.build(&mut nfa, start, limits)?;
        (nfa.variables, nfa.initial, nfa.accepting) = (self.variables.clone(), vec![start], vec![end]);
        Ok(nfa)
    }
}

impl Expression {
    /// Adds the ways from `start` to a new state, which is returned. None of them leads back to `start`.
    fn build(&self, nfa: &mut Nfa, start: State, limits: Limits<'_>) -> crate::words::Result<State> {
        limits.budget.check()?;
        if nfa.len() > limits.max_states.saturating_mul(4).max(4096) {
            return Err(too_many_states(limits.max_states));
        }
        let end = nfa.add_state();
        let mut last = start;
        match self {
            Expression::Letter(letters, marks) => nfa.add_reading(start, letters.clone(), *marks, end),
            Expression::Sequence(parts) => {
                for part in parts {
                    last = part.build(nfa, last, limits)?;
                }
                nfa.add_silent(last, end);
            }
            Expression::Either(sides) => {
                for side in sides {
                    last = side.build(nfa, start, limits)?;
                    nfa.add_silent(last, end);
                }
            }
            Expression::Repeat { inner, least, most } => {
                for round in 0..most.unwrap_or(*least) {
                    if round >= *least {
                        nfa.add_silent(last, end);
                    }
                    last = inner.build(nfa, last, limits)?;
                }
                nfa.add_silent(last, end);
                if most.is_none() {
                    last = inner.build(nfa, end, limits)?;
                    nfa.add_silent(last, end);
                }
            }
        }
        Ok(end)
    }
}
