//! One row of a table, cut into cells, whatever its format.

/// How a cell was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Any space around it is padding.
    Bare,
    Quoted,
    /// Text even if it looks like a number or is empty: a JSON string, or a line of a log.
    Text,
    /// Not at all: the row lacks the key, or is too short.
    Missing,
}

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub form: Form,
}

impl Span {
    pub const MISSING: Span = Span { start: 0, end: 0, form: Form::Missing };
    pub const EMPTY: Span = Span { start: 0, end: 0, form: Form::Bare };
}

/// What a format makes of a row. It is used again for the next.
#[derive(Clone, Default)]
pub struct Cut {
    pub spans: Vec<Span>,
    /// The cells without their escapes, if `is_copied`. Otherwise the spans point into the input.
    pub copy: String,
    pub is_copied: bool,
    /// Why the row is malformed.
    pub flaw: Option<String>,
    /// How much of the input the row takes up, with its line end.
    pub bytes: usize,
    pub lines: u64,
}

impl Cut {
    #[inline]
    pub fn start(&mut self, is_copied: bool) {
        self.spans.clear();
        self.copy.clear();
        (self.is_copied, self.lines) = (is_copied, 1);
        if self.flaw.is_some() {
            self.flaw = None;
        }
    }

    pub fn copy(&mut self, text: &str, form: Form) -> Span {
        let start = self.copy.len();
        self.copy.push_str(text);
        Span { start, end: self.copy.len(), form }
    }

    /// The row, given the text that it was cut from.
    #[inline]
    pub fn record<'a>(&'a self, input: &'a str) -> Record<'a> {
        Record { text: if self.is_copied { &self.copy } else { input }, spans: &self.spans }
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub text: &'a str,
    spans: &'a [Span],
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub form: Form,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn new(text: &'a str, spans: &'a [Span]) -> Record<'a> {
        Record { text, spans }
    }

    #[inline(always)]
    pub fn span(self, index: usize) -> Option<Span> {
        self.spans.get(index).copied()
    }

    pub fn width(self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn has(self, index: usize) -> bool {
        self.spans.get(index).is_some_and(|span| span.form != Form::Missing)
    }

    /// Without its padding; empty if the row is too short to have it.
    #[inline(always)]
    pub fn cell(self, index: usize) -> Cell<'a> {
        let Span { start, end, form } = self.spans.get(index).copied().unwrap_or(Span::MISSING);
        let text = &self.text[start..end];
        let is_tight = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        if form != Form::Bare || (is_tight(text.as_bytes().first()) && is_tight(text.as_bytes().last())) {
            return Cell { text, form };
        }
        Cell { text: unpadded(text), form }
    }

    pub fn cells(self) -> impl Iterator<Item = Cell<'a>> {
        (0..self.width()).map(move |index| self.cell(index))
    }

    #[inline]
    pub fn is_blank(self) -> bool {
        let starts_with_a_sign =
            |span: &Span| span.start < span.end && self.text.as_bytes()[span.start].is_ascii_graphic();
        !self.spans.first().is_some_and(starts_with_a_sign) && self.cells().all(|cell| cell.text.trim().is_empty())
    }
}

/// A byte-order mark counts as padding, for files that were joined end to end, and so does the DOS end-of-file mark.
pub fn unpadded(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || matches!(character, '\u{feff}' | '\u{1a}'))
}
