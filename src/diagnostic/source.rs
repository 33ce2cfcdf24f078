//! Source files and places in them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A range of bytes. In syntax trees and rules it counts from the start of the statement, so that a statement which
/// only moves is not checked again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    /// The smallest span that covers both.
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn covers(self, inner: Span) -> bool {
        self.to(inner) == self
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The empty span where this starts.
    pub fn at_start(self) -> Span {
        Span { start: self.start, end: self.start }
    }

    pub fn at_end(self) -> Span {
        Span { start: self.end, end: self.end }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct FileId(pub u32);

/// Where a statement starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub file: FileId,
    pub offset: u32,
}

impl Origin {
    pub fn place(self, span: Span) -> Place {
        Place { file: self.file, span: Span { start: self.offset + span.start, end: self.offset + span.end } }
    }
}

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Place {
    pub file: FileId,
    pub span: Span,
}

impl Place {
    /// Whether `inner` lies within this, ends included.
    pub fn covers(self, inner: Place) -> bool {
        self.file == inner.file && self.span.covers(inner.span)
    }
}

/// A place in the first file, or one that [`super::Diagnostic::moved_to`] will put right.
impl From<Span> for Place {
    fn from(span: Span) -> Place {
        Place { file: FileId::default(), span }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: Arc<str>,
    line_starts: OnceLock<Vec<usize>>,
    defused: OnceLock<Arc<str>>,
}

impl Sources {
    pub fn add(&mut self, name: impl Into<String>, text: Arc<str>) -> FileId {
        self.files.push(File { name: name.into(), text, line_starts: OnceLock::new(), defused: OnceLock::new() });
        FileId(self.files.len() as u32 - 1)
    }

    pub fn ids(&self) -> impl Iterator<Item = FileId> + use<> {
        (0..self.files.len() as u32).map(FileId)
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].name
    }

    pub fn text(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].text
    }

    /// The text with each control character replaced by a harmless one of the same length in bytes.
    pub fn defused_text(&self, file: FileId) -> &str {
        let File { text, defused, .. } = &self.files[file.0 as usize];
        let stand_in = |(at, character): (usize, char)| match character {
            '\r' if text[at + 1..].starts_with('\n') => character,
            '\n' | '\t' => character,
            _ if !character.is_control() => character,
            _ if character.is_ascii() => '?',
            _ => '¿',
        };
        defused.get_or_init(|| text.char_indices().map(stand_in).collect::<String>().into())
    }

    pub fn snippet(&self, place: Place) -> &str {
        self.text(place.file).get(place.span.range()).unwrap_or("")
    }

    pub fn line_starts(&self, file: FileId) -> &[usize] {
        let file = &self.files[file.0 as usize];
        let after_breaks = || memchr::memchr_iter(b'\n', file.text.as_bytes()).map(|offset| offset + 1);
        file.line_starts.get_or_init(|| [0].into_iter().chain(after_breaks()).collect())
    }

    /// The line and the column in characters, both from 1.
    pub fn position(&self, file: FileId, offset: u32) -> (usize, usize) {
        let (text, starts) = (self.text(file), self.line_starts(file));
        let offset = text.floor_char_boundary(offset as usize);
        let line = starts.partition_point(|&start| start <= offset);
        (line, text[starts[line - 1]..offset].chars().count() + 1)
    }

    /// `file:line`.
    pub fn location(&self, place: Place) -> String {
        format!("{}:{}", self.name(place.file), self.position(place.file, place.span.start).0)
    }
}
