//! A window on the text of an input, which knows its line.

use std::io::ErrorKind;

use super::bookmark::{Bookmark, Fingerprint};
use super::decode::Decoder;
use super::source::Source;
use super::{Error, Options};
use crate::budget::{Budget, MAX_ROW_BYTES};

/// An unfinished row that is longer is worth some care not to scan it again and again.
const LONG_ROW_BYTES: usize = 64 << 10;
/// A pipe may go on with NUL bytes for ever.
const MOST_NULS_IN_A_PIPE: usize = 1 << 30;

pub struct Text {
    pub source: Source,
    /// `None` in a text that is handed its chunks.
    decoder: Option<Box<Decoder>>,
    budget: Budget,
    buffer: String,
    position: usize,
    /// How many NUL bytes have come since the last line ended; `None` if anything else has.
    leading_nuls: Option<usize>,
    /// The line on which [`Text::rest`] starts.
    pub line: u64,
    /// Whether [`Text::rest`] is all that is left.
    pub is_finished: bool,
    /// In an extent: of the bytes up to the end of [`Text::rest`].
    pub read: Fingerprint,
    /// Whether those end inside a line.
    pub is_within_line: bool,
    /// A line end that comes next belongs to a line that has been consumed without it.
    skips_line_end: bool,
    pub is_packed: bool,
    pub has_windows_1252: bool,
}

impl Text {
    pub fn open(source: &Source, options: &Options) -> Result<Text, Error> {
        let bytes = source.open(options.saving.as_ref().map(|saving| &saving.stop));
        let decoder = bytes.and_then(|bytes| Decoder::new(bytes, options, source.extent.as_deref()));
        let decoder = decoder.map_err(|error| Error::unreadable(&source.name, error))?;
        Ok(Text {
            source: source.clone(),
            is_packed: decoder.is_packed,
            decoder: Some(Box::new(decoder)),
            budget: options.budget.clone(),
            buffer: String::new(),
            position: 0,
            leading_nuls: Some(0),
            line: 1,
            is_finished: false,
            read: Fingerprint::default(),
            is_within_line: false,
            skips_line_end: false,
            has_windows_1252: false,
        })
    }

    /// Goes on where an earlier reading of the file stopped.
    pub fn go_to(&mut self, bookmark: &Bookmark) -> Result<(), Error> {
        if self.read.offset == 0 {
            self.fill()?;
        }
        if let Some(decoder) = &mut self.decoder {
            decoder.go_to(bookmark.read, &self.source).map_err(|error| Error::unreadable(&self.source.name, error))?;
        }
        self.set(&bookmark.rest);
        (self.read, self.line, self.is_finished) = (bookmark.read, bookmark.line, false);
        (self.is_within_line, self.skips_line_end) = (bookmark.lacks_line_end, bookmark.lacks_line_end);
        self.leading_nuls = (bookmark.rest.is_empty() || bookmark.rest.ends_with('\n')).then_some(0);
        self.has_windows_1252 = false;
        Ok(())
    }

    /// Whether the input may go on after the text is finished.
    pub fn is_open(&self) -> bool {
        self.source.extent.as_ref().is_some_and(|extent| extent.is_open)
    }

    /// Whether the last line has been consumed although it had no line end.
    pub fn lacks_line_end(&self) -> bool {
        self.is_within_line && self.rest().is_empty()
    }

    /// Takes the unfinished last line out of the rest.
    pub fn split_off_last_line(&mut self) -> String {
        let length = self.rest().rfind('\n').map_or(0, |end| end + 1);
        self.buffer.split_off(self.position + length)
    }

    pub fn push_str(&mut self, text: &str) {
        self.buffer.push_str(text);
    }

    /// An empty text at the same place of the same input, which cannot be filled but only be handed chunks.
    pub fn detached(&self) -> Text {
        let (source, budget) = (self.source.clone(), self.budget.clone());
        Text { source, budget, decoder: None, buffer: String::new(), position: 0, ..*self }
    }

    /// Whether much has been read, and more is to come.
    pub fn is_under_way(&self) -> bool {
        !self.is_finished && self.decoder.as_ref().is_some_and(|decoder| decoder.is_under_way())
    }

    #[inline]
    pub fn rest(&self) -> &str {
        &self.buffer[self.position..]
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize, lines: u64) {
        self.position += bytes;
        self.line += lines;
    }

    /// Like [`Text::consume`], for a caller that has not counted the line ends.
    pub fn skip(&mut self, bytes: usize) {
        self.consume(bytes, count_lines(&self.rest()[..bytes]));
    }

    /// Makes [`Text::rest`] longer, unless the input has ended. Call it when the rest is less than a row.
    pub fn fill(&mut self) -> Result<(), Error> {
        self.fill_after(0)
    }

    /// Like [`Text::fill`], for a caller that has looked ahead over the first `whole_bytes` of the rest.
    pub fn fill_after(&mut self, whole_bytes: usize) -> Result<(), Error> {
        let wanted = self.make_room(whole_bytes)?;
        let mut is_first = true;
        while self.buffer.len() < wanted && self.decoder.is_some() && !self.is_finished {
            if !is_first || self.buffer.len() > 2 * LONG_ROW_BYTES {
                self.budget.check()?;
            }
            is_first = false;
            let start = self.buffer.len();
            self.read()?;
            // The writer of a pipe may now wait for an answer.
            let new = &self.buffer[start..];
            if self.source.is_pipe() && new.len() < LONG_ROW_BYTES / 2 && new.ends_with('\n') {
                break;
            }
        }
        Ok(())
    }

    /// Drops what is consumed, and returns how long the rest should become. The caller scans an unfinished row again
    /// each time, so a long one is doubled.
    pub fn make_room(&mut self, whole_bytes: usize) -> Result<usize, Error> {
        let unfinished = self.rest().len() - whole_bytes;
        if unfinished > MAX_ROW_BYTES {
            return Err(self.too_long(self.line + count_lines(&self.rest()[..whole_bytes])));
        }
        self.buffer.drain(..self.position);
        self.position = 0;
        Ok(self.buffer.len() + if unfinished > LONG_ROW_BYTES { unfinished } else { 1 })
    }

    fn read(&mut self) -> Result<(), Error> {
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        let start = self.buffer.len();
        let has_more = decoder.read(&mut self.buffer);
        (self.read, self.has_windows_1252) = (decoder.fingerprint(), decoder.has_windows_1252);
        match has_more {
            Ok(true) => {}
            Ok(false) => self.is_finished = true,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let error = Error::at(&self.source.name, self.line + count_lines(self.rest()), error);
                return Err(error.help("name its encoding with `--encoding`"));
            }
            Err(error) => return Err(Error::unreadable(&self.source.name, error)),
        }
        self.drop_leading_nuls(start);
        if self.buffer.len() > start {
            self.is_within_line = !self.buffer.ends_with('\n');
            if std::mem::take(&mut self.skips_line_end)
                && let Some(end) = ["\n", "\r\n"].into_iter().find(|end| self.buffer[start..].starts_with(end))
            {
                self.buffer.drain(start..start + end.len());
            }
        }
        if self.source.is_pipe() && self.leading_nuls > Some(MOST_NULS_IN_A_PIPE) {
            return Err(Error::unreadable(&self.source.name, "it has over 1 GiB of NUL bytes in a row"));
        }
        Ok(())
    }

    /// A log that is truncated under its writer has NUL bytes before its next line.
    fn drop_leading_nuls(&mut self, start: usize) {
        let new = &self.buffer[start..];
        if memchr::memchr(0, new.as_bytes()).is_none() {
            if !new.is_empty() {
                self.leading_nuls = if new.ends_with('\n') { Some(0) } else { None };
            }
            return;
        }
        for line in self.buffer.split_off(start).split_inclusive('\n') {
            let kept = if self.leading_nuls.is_some() { line.trim_start_matches('\0') } else { line };
            self.buffer.push_str(kept);
            self.leading_nuls = match kept.bytes().last() {
                None => self.leading_nuls.map(|count| count + line.len()),
                Some(b'\n') => Some(0),
                Some(_) => None,
            };
        }
    }

    /// Reads on, and replaces `chunk` by the next whole lines, or by a part of a long one.
    pub fn cut_off(&mut self, chunk: &mut Text) -> Result<(), Error> {
        self.fill()?;
        // The chunk of an extent takes all that has been decoded, since its fingerprint says so.
        let takes_all = self.is_finished || self.source.extent.is_some();
        let last_end = memchr::memrchr(b'\n', self.buffer.as_bytes()).filter(|_| !takes_all);
        let length = last_end.map_or(self.buffer.len(), |end| end + 1);
        std::mem::swap(&mut self.buffer, &mut chunk.buffer);
        self.buffer.clear();
        self.buffer.push_str(&chunk.buffer[length..]);
        chunk.buffer.truncate(length);
        (chunk.position, chunk.line) = (0, self.line);
        chunk.end_like(self);
        self.line += count_lines(&chunk.buffer);
        Ok(())
    }

    /// Adds the rest of the chunk that comes next.
    pub fn append(&mut self, chunk: &Text) {
        self.buffer.push_str(chunk.rest());
        self.end_like(chunk);
    }

    fn end_like(&mut self, other: &Text) {
        (self.is_finished, self.has_windows_1252) = (other.is_finished, other.has_windows_1252);
        (self.read, self.is_within_line) = (other.read, other.is_within_line);
    }

    /// Replaces the text of a detached text.
    pub fn set(&mut self, text: &str) {
        text.clone_into(&mut self.buffer);
        self.position = 0;
    }

    /// Goes back to the start of a chunk, which is about to be appended.
    pub fn rewind(&mut self) {
        self.position = 0;
    }

    /// The length of the next line with its end, which is waited for; `None` at the end of the input.
    pub fn next_line(&mut self) -> Result<Option<usize>, Error> {
        loop {
            match line_length(self.rest(), self.is_finished) {
                None if !self.is_finished => self.fill()?,
                length => return Ok(length),
            }
        }
    }

    pub fn too_long(&self, line: u64) -> Error {
        Error::at(&self.source.name, line, format!("this row is longer than {} MiB", MAX_ROW_BYTES >> 20)).help(
            "if it should be shorter, look for a quote or a bracket that is never closed; \
             `--quotes none` takes the quotes in a table as plain characters",
        )
    }
}

/// The length of the first line of `text` with its end, if it is whole.
#[inline]
pub fn line_length(text: &str, is_last: bool) -> Option<usize> {
    match memchr::memchr(b'\n', text.as_bytes()) {
        Some(end) => Some(end + 1),
        None if is_last && !text.is_empty() => Some(text.len()),
        None => None,
    }
}

pub fn count_lines(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}
