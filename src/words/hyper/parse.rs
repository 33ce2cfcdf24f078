//! Reads a `.hyper` text, all at once or statement by statement as it arrives. It has the tokens of programs.

use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use super::{Cycle, Equation, Hyperstream, Item, Letter, PartId, letter_at};
use crate::budget::Budget;
use crate::check::Reader as ReadFile;
use crate::diagnostic::{Code, Diagnostic, FileId, Place, Sources, Span};
use crate::syntax::lexer::{self, Token};
use crate::value::{Comparison, Value};

/// After this many errors the rest of the text is not read.
const MOST_ERRORS: usize = 50;
const EQUALS: Token<'_> = Token::Comparison(Comparison::Equal);

type Tokens<'t> = [(Token<'t>, Span)];

/// Reads `text`, which is the content of `path`. With diagnostics, the hyperstream must not be used.
pub fn check(path: &Path, text: &str, read: ReadFile<'_>, budget: &Budget) -> (Hyperstream, Vec<Diagnostic>, Sources) {
    let mut reader = Reader::new(path, read, budget);
    while reader.diagnostics.len() < MOST_ERRORS && reader.statement(text, true) != Progress::Waiting {}
    let stream = &reader.stream;
    let all = (0..stream.parts() as u32).map(PartId);
    if let Err(cycle) = stream.inside_out(all, stream.equations(), |_| false) {
        reader.report_cycle(&cycle);
    }
    reader.finish(text)
}

/// What one step of a [`Reader`] read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Alphabet,
    Equation,
    Error,
    /// The text has no further complete statement.
    Waiting,
}

pub struct Reader<'a> {
    pub stream: Hyperstream,
    path: PathBuf,
    read: ReadFile<'a>,
    budget: &'a Budget,
    /// Where the next statement starts.
    offset: usize,
    diagnostics: Vec<Diagnostic>,
    /// The names and texts of the `#file`s that diagnostics point into.
    faulty_files: Vec<(String, String)>,
    unknown_letters: HashSet<Value>,
}

impl<'a> Reader<'a> {
    pub fn new(path: &Path, read: ReadFile<'a>, budget: &'a Budget) -> Reader<'a> {
        Reader {
            stream: Hyperstream::default(),
            path: path.into(),
            read,
            budget,
            offset: 0,
            diagnostics: Vec::new(),
            faulty_files: Vec::new(),
            unknown_letters: HashSet::new(),
        }
    }

    /// Reads the next statement of `text`, which may have grown since the last call, and checks it for cycles.
    pub fn follow(&mut self, text: &str, is_complete: bool) -> Progress {
        let progress = self.statement(text, is_complete);
        let latest = self.stream.latest();
        // A part that no equation uses yet is in no cycle, and is settled when one does.
        if progress == Progress::Equation
            && self.stream.parts[latest.index()].is_used
            && let Err(cycle) = self.stream.settle(latest)
        {
            self.report_cycle(&cycle);
            return Progress::Error;
        }
        progress
    }

    pub fn finish(mut self, text: &str) -> (Hyperstream, Vec<Diagnostic>, Sources) {
        if self.diagnostics.is_empty() && self.stream.equations() == 0 {
            let end = Span::new(text.trim_end().len(), text.trim_end().len());
            let error = Diagnostic::new(Code::Syntax, end, "the hyperstream has no equation")
                .help("the first one is the whole stream, such as `Log = a b Rest.`");
            self.diagnostics.push(if self.offset == 0 { no_alphabet(end) } else { error });
        }
        let mut sources = Sources::default();
        if !self.diagnostics.is_empty() {
            sources.add(self.path.display().to_string(), text.into());
        }
        for (name, text) in self.faulty_files {
            sources.add(name, text.into());
        }
        (self.stream, self.diagnostics, sources)
    }

    fn statement(&mut self, text: &str, is_complete: bool) -> Progress {
        if u32::try_from(text.len()).is_err() && self.diagnostics.is_empty() {
            self.diagnostics.push(Diagnostic::new(Code::Limit, Span::default(), "the text is longer than 4 GiB"));
            return Progress::Error;
        }
        let Some(tokens) = cut(text, self.offset, is_complete) else { return Progress::Waiting };
        let (is_first, errors) = (self.offset == 0, self.diagnostics.len());
        let (last, end) = tokens[tokens.len() - 1];
        self.offset = end.end as usize;
        let body = &tokens[..tokens.len() - usize::from(last == Token::Dot)];
        let (read, progress) = match body {
            [(Token::Name("alphabet"), span), letters @ ..] => {
                (self.alphabet(text, *span, letters), Progress::Alphabet)
            }
            _ => {
                self.diagnostics.extend(is_first.then(|| no_alphabet(tokens[0].1)));
                (self.equation(text, body, end), Progress::Equation)
            }
        };
        let fault = tokens.iter().find_map(|&(token, span)| lexer::fault(token, span, text));
        let unfinished = || {
            let after = Span { start: end.end, end: end.end };
            Diagnostic::new(Code::Syntax, after, "this statement has no full stop")
                .label("expected `.`")
                .fix(after, ".")
        };
        self.diagnostics.extend(fault.or(read.err()).or_else(|| (last != Token::Dot).then(unfinished)));
        if self.diagnostics.len() > errors { Progress::Error } else { progress }
    }

    fn alphabet(&mut self, text: &str, keyword: Span, mut rest: &Tokens<'_>) -> Result<(), Diagnostic> {
        if self.stream.alphabet.place.is_some() || self.stream.equations() > 0 {
            let error = Diagnostic::new(Code::Syntax, keyword, "there is one alphabet, and it comes first");
            return Err(self
                .stream
                .alphabet
                .place
                .into_iter()
                .fold(error, |error, at| error.related(at, "declared here")));
        }
        let mut before = keyword;
        loop {
            let at = rest.first().map_or(before, |(_, span)| *span);
            let value = take_letter(text, &mut rest).ok_or_else(|| not_a_letter(text, at, "expected a letter"))??;
            self.stream.alphabet.add(value);
            match rest {
                [] => break,
                [(Token::Comma, comma), others @ ..] => (before, rest) = (*comma, others),
                [(_, span), ..] => return Err(not_a_letter(text, *span, "expected `,` or `.`")),
            }
        }
        self.stream.alphabet.place = Some(keyword.into());
        Ok(())
    }

    fn equation(&mut self, text: &str, body: &Tokens<'_>, end: Span) -> Result<(), Diagnostic> {
        let (name, span, mut rest) = match body {
            [(Token::Variable(name), span), (EQUALS, _), rest @ ..] => (name, *span, rest),
            [(Token::Variable(_), _), rest @ ..] => {
                return Err(Diagnostic::new(Code::Syntax, rest.first().map_or(end, |next| next.1), "expected `=`"));
            }
            _ => {
                return Err(Diagnostic::new(
                    Code::Syntax,
                    body.first().map_or(end, |first| first.1),
                    "expected a part",
                )
                .help("an equation starts with a capitalised name, as in `Monday = a b Rest.`"));
            }
        };
        let part = self.stream.part_named(name);
        if let Some(first) = self.stream.equation(part) {
            return Err(Diagnostic::new(Code::KindConflict, span, format!("`{name}` has a second equation"))
                .related(first.span, "the first is here")
                .help("to add to a part later, end it with an open part and define that"));
        }
        let start = self.stream.items.len();
        while !rest.is_empty() {
            self.item(text, &mut rest)?;
        }
        self.stream.parts[part.index()].equation = Some(self.stream.equations() as u32);
        self.stream.equations.push(Equation { part, items: start..self.stream.items.len(), span });
        Ok(())
    }

    fn item(&mut self, text: &str, rest: &mut &Tokens<'_>) -> Result<(), Diagnostic> {
        let span = rest[0].1;
        match **rest {
            [(Token::Variable(name), _), ..] => {
                let part = self.stream.part_named(name);
                self.stream.parts[part.index()].is_used = true;
                self.stream.items.push(Item::Part(part));
                *rest = &rest[1..];
            }
            [(Token::Hash("file"), _), (Token::OpenParen, _), (Token::Text(_), path), (Token::CloseParen, _), ..] => {
                let name = take_letter(text, &mut &rest[2..]).transpose()?;
                self.file(name.as_ref().and_then(Value::as_text).unwrap_or_default(), path)?;
                *rest = &rest[4..];
            }
            [(Token::Hash(_), _), ..] => return Err(Diagnostic::new(Code::Syntax, span, "expected `#file(\"NAME\")`")),
            _ => {
                let expected = || not_a_letter(text, span, "expected a letter, a part or `.`");
                let value = take_letter(text, rest).ok_or_else(expected)??;
                self.letter(self.stream.alphabet.find(&value).ok_or(value), span.into());
            }
        }
        Ok(())
    }

    /// Adds a letter to the equation. One that is not in the alphabet is reported at its first place.
    fn letter(&mut self, letter: Result<Letter, Value>, place: Place) {
        match letter {
            Ok(letter) => self.stream.items.push(Item::Letter(letter)),
            Err(value) => {
                let has_room = self.diagnostics.len() < MOST_ERRORS;
                if has_room && self.stream.alphabet.place.is_some() && self.unknown_letters.insert(value.clone()) {
                    self.diagnostics.push(self.stream.alphabet.lacks(&value, place));
                }
            }
        }
    }

    fn file(&mut self, name: &str, span: Span) -> Result<(), Diagnostic> {
        self.budget.check().map_err(|exceeded| Diagnostic::new(Code::Limit, span, exceeded.to_string()))?;
        let path = self.path.parent().unwrap_or(Path::new("")).join(name);
        let unreadable = |error| Diagnostic::new(Code::UnknownName, span, format!("cannot read `{name}`: {error}"));
        let text = (self.read)(&path).map_err(unreadable)?;
        let (errors, file) = (self.diagnostics.len(), FileId(self.faulty_files.len() as u32 + 1));
        let is_blank = |character: char| character.is_whitespace() || character == '\u{feff}';
        let mut rest = text.trim_start_matches(is_blank);
        while !rest.is_empty() {
            let start = text.len() - rest.len();
            let (letter, span) = match rest.starts_with('"').then(|| letter_at(&text, start)).flatten() {
                Some((Ok(value), span)) => (self.stream.alphabet.find(&value).ok_or(value), span),
                _ => {
                    let word = &rest[..rest.find(is_blank).unwrap_or(rest.len())];
                    let value = || word.parse().map_or_else(|_| word.into(), Value::Int);
                    (self.stream.alphabet.find_bare(word).ok_or_else(value), Span::new(start, start + word.len()))
                }
            };
            self.letter(letter, Place { file, span });
            rest = rest[span.range().len()..].trim_start_matches(is_blank);
        }
        if self.diagnostics.len() > errors {
            self.faulty_files.push((path.display().to_string(), text));
        }
        Ok(())
    }

    fn report_cycle(&mut self, cycle: &Cycle) {
        const SHOWN: usize = 6;
        let stream = &self.stream;
        let place = |part: PartId| stream.equation(part).map_or(Span::default(), |equation| equation.span);
        let contains = |at: usize| format!("contains `{}`", stream.name(cycle[(at + 1) % cycle.len()]));
        let message = format!("`{}` contains itself", stream.name(cycle[0]));
        let error = Diagnostic::new(Code::Syntax, place(cycle[0]), message)
            .label(contains(0))
            .help("a stream that goes on ends in a part without an equation");
        let others = 1..cycle.len().min(SHOWN);
        self.diagnostics.push(others.fold(error, |error, at| error.related(place(cycle[at]), contains(at))));
    }
}

/// The tokens of the statement at `offset`. It ends with a full stop, or else before the next equation.
fn cut(text: &str, offset: usize, is_complete: bool) -> Option<Vec<(Token<'_>, Span)>> {
    let mut tokens = Vec::with_capacity(8);
    for (token, span) in lexer::tokens(&text[offset..]) {
        if token == EQUALS && matches!(tokens[..], [_, .., (Token::Variable(_), _)]) {
            tokens.pop();
            return Some(tokens);
        }
        let span = Span::new(offset + span.start as usize, offset + span.end as usize);
        tokens.push((token, span));
        if token == Token::Dot || (token == Token::OpenText && (span.end as usize) + 1 < text.len()) {
            return Some(tokens);
        }
    }
    (is_complete && !tokens.is_empty()).then_some(tokens)
}

/// Takes the tokens of one letter, which are two for a negative integer.
fn take_letter(text: &str, rest: &mut &Tokens<'_>) -> Option<Result<Value, Diagnostic>> {
    let (value, span) = letter_at(text, rest.first()?.1.start as usize)?;
    let last = rest.iter().take(2).position(|(_, token)| token.end == span.end)?;
    *rest = &rest[last + 1..];
    Some(value)
}

fn not_a_letter(text: &str, span: Span, expected: &str) -> Diagnostic {
    let help = match &text[span.range()] {
        "," if expected.contains("part") => "items are separated by spaces".into(),
        written
            if written.starts_with(char::is_uppercase) || written.starts_with(|first: char| first.is_ascii_digit()) =>
        {
            format!("letters are lower-case names, integers or quoted text, such as \"{written}\"")
        }
        _ => "letters are lower-case names, integers or quoted text".into(),
    };
    Diagnostic::new(Code::Syntax, span, expected).help(help)
}

fn no_alphabet(span: Span) -> Diagnostic {
    Diagnostic::new(Code::Syntax, span, "the alphabet must come first")
        .help("start with a line such as `alphabet a, b.`")
}
