//! A window on the text of an input, which knows its line and can go back to a mark.

use super::Error;
use super::decode::{BLOCK_BYTES, Decoder};
use super::notes::{Note, Notes};
use super::source::Source;
use crate::budget::MAX_ROW_BYTES;
use crate::limits;

pub struct Text {
    pub source: Source,
    decoder: Decoder,
    buffer: String,
    position: usize,
    /// How many bytes came before the buffer.
    dropped: u64,
    /// The line on which [`Text::rest`] starts.
    pub line: u64,
    /// Whether [`Text::rest`] is all that is left.
    pub is_finished: bool,
    /// A pipe cannot be read again, so its text stays in the buffer while there is a mark.
    is_kept: bool,
}

pub struct Mark {
    offset: u64,
    line: u64,
}

impl Text {
    pub fn open(source: &Source) -> Result<Text, Error> {
        let decoder = source.open().and_then(Decoder::new).map_err(|error| Error::unreadable(&source.name, error))?;
        let (source, buffer) = (source.clone(), String::new());
        Ok(Text { source, decoder, buffer, position: 0, dropped: 0, line: 1, is_finished: false, is_kept: false })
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
        let unfinished = self.rest().len();
        if unfinished > MAX_ROW_BYTES {
            return Err(self.too_long(self.line));
        }
        if !self.is_kept {
            self.buffer.drain(..self.position);
            self.dropped += std::mem::take(&mut self.position) as u64;
        }
        // The caller scans a long row again after each call, so its text is doubled, as far as that needs no waiting.
        let wanted = self.buffer.len() + if unfinished > BLOCK_BYTES { unfinished } else { 1 };
        while !self.is_finished && self.buffer.len() < wanted {
            if self.buffer.len() > 2 * BLOCK_BYTES {
                limits::check()?;
            }
            let start = self.buffer.len();
            let has_more = self.decoder.read(&mut self.buffer);
            self.is_finished = !has_more.map_err(|error| Error::unreadable(&self.source.name, error))?;
            if self.source.is_pipe()
                && self.buffer.len() - start < BLOCK_BYTES / 2
                && self.buffer[start..].ends_with('\n')
            {
                break;
            }
        }
        Ok(())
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
        Error::at(&self.source.name, line, format!("this row is longer than {} MiB", MAX_ROW_BYTES >> 20))
            .help("if it should be shorter, look for a quote or a bracket that is never closed")
    }

    pub fn mark(&mut self) -> Mark {
        self.is_kept = self.source.is_pipe();
        Mark { offset: self.dropped + self.position as u64, line: self.line }
    }

    pub fn bytes_since(&self, mark: &Mark) -> u64 {
        self.dropped + self.position as u64 - mark.offset
    }

    pub fn rewind(&mut self, mark: Mark) -> Result<(), Error> {
        if mark.offset < self.dropped {
            *self = Text::open(&self.source)?;
            while self.dropped + (self.buffer.len() as u64) < mark.offset && !self.is_finished {
                self.position = self.buffer.len();
                self.fill()?;
            }
        }
        self.position = self.buffer.floor_char_boundary((mark.offset - self.dropped) as usize);
        (self.line, self.is_kept) = (mark.line, false);
        Ok(())
    }

    pub fn is_packed(&self) -> bool {
        self.decoder.is_packed
    }

    pub fn note_encoding(&self, notes: &mut Notes) {
        if self.decoder.has_windows_1252 {
            notes.add(Note::Windows1252 { file: self.source.name.clone() }, 1, String::new);
        }
    }
}

/// The length of the first line of `text` with its end, if it is whole.
#[inline]
pub fn line_length(text: &str, is_last: bool) -> Option<usize> {
    let end = memchr::memchr(b'\n', text.as_bytes()).map(|end| end + 1);
    end.or((is_last && !text.is_empty()).then_some(text.len()))
}

pub fn count_lines(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}
