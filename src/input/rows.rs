//! One pass of a parser over one input, which gives its rows as they stand.

use std::sync::Arc;
use std::time::Instant;

use super::Error;
use super::bookmark::Bookmark;
use super::chunks::ReadAhead;
use super::facts::FactParser;
use super::job::{Content, Job, Setup};
use super::live::{LONGEST_OPEN_QUOTE, QUIET};
use super::notes::{Note, Notes};
use super::pipe::PATIENCE;
use super::sifting::Sifting;
use super::table::{Carry, TableParser};
use super::text::Text;
use crate::block::{BACKGROUND, Block};
use crate::budget::MAX_ROW_BYTES;
use crate::value::Tick;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Whole,
    /// Gives only the times. It may pass over a bad row, or fail at one, or at anything else that it is unsure of.
    Times,
}

/// Why a parser has returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stopped {
    /// What is left of the text is less than a row.
    NeedsText,
    /// It is about to wait for a pipe, so the rows before should be handed on first.
    WillWait,
}

#[derive(Clone)]
pub enum Parser {
    Facts(Box<FactParser>),
    Table(Box<TableParser>),
    /// For a table that has nothing but blank lines.
    Empty,
}

impl Parser {
    pub fn parse(&mut self, text: &mut Text, block: &mut Block, notes: &mut Notes) -> Result<Stopped, Error> {
        let is_last = text.is_finished && !text.is_open();
        self.parse_as(is_last, text, block, notes)
    }

    /// `is_last` says whether a row that reaches the end of the text ends there.
    fn parse_as(
        &mut self,
        is_last: bool,
        text: &mut Text,
        block: &mut Block,
        notes: &mut Notes,
    ) -> Result<Stopped, Error> {
        let is_finished = std::mem::replace(&mut text.is_finished, is_last);
        let outcome = match self {
            Parser::Facts(parser) => parser.parse(text, block, notes).map(|()| Stopped::NeedsText),
            Parser::Table(parser) => parser.parse(text, block, notes),
            Parser::Empty => {
                notes.add(Note::Empty { file: text.source.name.clone() }, is_last.into(), String::new);
                Ok(Stopped::NeedsText)
            }
        };
        // The parser of a pipe may have read on to its end.
        text.is_finished = is_finished || (text.is_finished && !is_last);
        outcome
    }

    /// Whether the row that `text` starts with does not end within the limit.
    fn is_overlong(&self, text: &str) -> bool {
        let text = &text[..text.floor_char_boundary(MAX_ROW_BYTES)];
        match self {
            Parser::Table(parser) => !parser.has_whole_row(text),
            Parser::Facts(_) | Parser::Empty => !text.contains('\n'),
        }
    }

    /// A copy for text that may turn out not to start with a row. It fails where it would have to do anything costly.
    pub fn speculative(&self) -> Parser {
        let mut copy = self.clone();
        match &mut copy {
            Parser::Facts(parser) => parser.make_speculative(),
            Parser::Table(parser) => parser.make_speculative(),
            Parser::Empty => {}
        }
        copy
    }

    /// In a run that saves: has it drop the unwanted rows before a tick, or none.
    pub fn sift_before(&mut self, tick: Option<Tick>) {
        if let Parser::Table(parser) = self {
            parser.sift_before(tick);
        }
    }

    pub fn carry(&self) -> Carry {
        match self {
            Parser::Facts(parser) => Carry { has_ticks: parser.has_ticks(), ..Carry::default() },
            Parser::Table(parser) => parser.carry(),
            Parser::Empty => Carry::default(),
        }
    }

    pub fn set_carry(&mut self, carry: &Carry) {
        match self {
            Parser::Facts(parser) => parser.set_has_ticks(carry.has_ticks),
            Parser::Table(parser) => parser.set_carry(carry),
            Parser::Empty => {}
        }
    }
}

pub enum Rows {
    Text(Box<TextRows>),
    #[cfg(feature = "arrow")]
    Typed(super::table::TypedRows),
}

impl Rows {
    pub fn open(job: &Job, pass: Pass) -> Result<Rows, Error> {
        #[cfg(feature = "arrow")]
        if let Some(rows) = super::table::TypedRows::open(job, pass)? {
            return Ok(Rows::Typed(rows));
        }
        Ok(Rows::Text(Box::new(TextRows::open(job, pass)?)))
    }

    /// For an input whose rows go on in the order in which they stand.
    pub fn sift_if_allowed(&mut self) {
        match self {
            Rows::Text(rows) => {
                rows.sifting = rows.setup.sifts_before.get().map(|&before| Sifting { before, latest: BACKGROUND })
            }
            #[cfg(feature = "arrow")]
            Rows::Typed(_) => {}
        }
    }

    /// Where the last read of an extent stopped; after a bad row, that is at the row. `None` if the text could not be
    /// read, or has no header yet.
    pub fn bookmark(&self) -> Option<Bookmark> {
        match self {
            Rows::Text(rows) => rows.bookmark(),
            #[cfg(feature = "arrow")]
            Rows::Typed(_) => None,
        }
    }

    /// Whether it is known by now to have changes to a `table`, and not only its first contents.
    pub fn has_changes(&self) -> bool {
        match self {
            Rows::Text(rows) => rows.has_changes(),
            #[cfg(feature = "arrow")]
            Rows::Typed(rows) => rows.has_changes,
        }
    }

    /// Whether reading the rows again costs less than keeping them.
    pub fn is_quick(&self) -> bool {
        match self {
            Rows::Text(rows) => rows.is_quick(),
            #[cfg(feature = "arrow")]
            Rows::Typed(rows) => rows.is_quick(),
        }
    }

    /// Replaces the rows of `block` by the next ones, if need be after waiting once for more text. Returns whether there
    /// may be more. After an error, the block has the rows before it.
    pub fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Result<bool, Error> {
        match self {
            Rows::Text(rows) => rows.read(block, notes),
            #[cfg(feature = "arrow")]
            Rows::Typed(rows) => rows.read(block, notes),
        }
    }
}

pub struct TextRows {
    setup: Arc<Setup>,
    text: Text,
    parser: Parser,
    needs_text: bool,
    read_ahead: Option<ReadAhead>,
    sifting: Option<Sifting>,
    /// Whether all text up to the fingerprint of `text` is either parsed or in its rest.
    is_at_bookmark: bool,
    /// In a live pipe: the line of a row that has a line end but no end, and since when.
    open_row: Option<(u64, Instant)>,
    /// The rest of a row that is too long is being skipped.
    is_skipping: bool,
}

impl TextRows {
    fn open(job: &Job, pass: Pass) -> Result<TextRows, Error> {
        let mut text = Text::open(&job.source, &job.setup.options)?;
        let mut parser = match &job.content {
            Content::Facts => Parser::Facts(Box::new(FactParser::new(job, pass))),
            Content::Table { kind, targets } => match TableParser::new(&mut text, job, *kind, targets, pass)? {
                Some(parser) => Parser::Table(Box::new(parser)),
                None => {
                    text.skip(text.rest().len());
                    Parser::Empty
                }
            },
        };
        if let Some(extent) = job.source.extent.as_ref().filter(|_| !matches!(parser, Parser::Empty)) {
            if let Some(bookmark) = &extent.from {
                text.go_to(bookmark)?;
                parser.set_carry(&bookmark.carry);
            } else if let Some(earlier) = &extent.inherited {
                parser.set_carry(&parser.carry().following(earlier, extent.is_streamed));
            }
        }
        Ok(TextRows {
            setup: job.setup.clone(),
            text,
            needs_text: matches!(parser, Parser::Facts(_)),
            parser,
            read_ahead: None,
            sifting: None,
            is_at_bookmark: false,
            open_row: None,
            is_skipping: false,
        })
    }

    fn bookmark(&self) -> Option<Bookmark> {
        let text = &self.text;
        (self.is_at_bookmark && text.source.extent.is_some() && !matches!(self.parser, Parser::Empty)).then(|| {
            Bookmark {
                read: text.read,
                rest: text.rest().into(),
                line: text.line,
                lacks_line_end: text.lacks_line_end(),
                carry: self.parser.carry(),
            }
        })
    }

    fn has_changes(&self) -> bool {
        matches!(&self.parser, Parser::Table(parser) if parser.has_changes())
    }

    fn is_quick(&self) -> bool {
        match &self.parser {
            Parser::Facts(_) => true,
            Parser::Table(parser) => parser.is_quick(),
            Parser::Empty => false,
        }
    }

    fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Result<bool, Error> {
        block.clear();
        block.keeps_lines = self.setup.keeps_lines;
        self.is_at_bookmark = false;
        if self.needs_text && self.gives_up_open_row() {
            let last_line = self.text.split_off_last_line();
            self.parser.parse_as(true, &mut self.text, block, notes)?;
            self.text.push_str(&last_line);
            return Ok(true);
        }
        let is_parsed = self.needs_text && self.fetch(block, notes)?;
        self.is_at_bookmark = true;
        if self.setup.options.outlives_odd_rows() {
            self.skip_long_row(notes)?;
        }
        if self.text.has_windows_1252 {
            notes.add(Note::Windows1252 { file: self.text.source.name.clone() }, 1, String::new);
        }
        if !is_parsed {
            self.needs_text = self.parser.parse(&mut self.text, block, notes)? == Stopped::NeedsText;
        }
        if let (Some(sifting), Some(last)) = (&mut self.sifting, block.runs.last()) {
            sifting.latest = last.label.tick;
        }
        Ok(!self.text.is_finished || !self.needs_text)
    }

    /// Waits for a live pipe in which a quote is open, and returns whether it has waited long enough.
    fn gives_up_open_row(&mut self) -> bool {
        let (text, options) = (&self.text, &self.setup.options);
        if !options.live || !text.source.is_pipe() || !text.rest().contains('\n') {
            return false;
        }
        let now = Instant::now();
        let (_, since) =
            *self.open_row.insert(self.open_row.filter(|row| row.0 == text.line).unwrap_or((text.line, now)));
        while now.elapsed() < QUIET && since.elapsed() < LONGEST_OPEN_QUOTE {
            if options.is_stopping() || text.source.wait_for_bytes(PATIENCE) {
                return false;
            }
        }
        true
    }

    /// Makes a bad row of the first line of a row that is too long.
    fn skip_long_row(&mut self, notes: &mut Notes) -> Result<(), Error> {
        let text = &mut self.text;
        let first_line = || text.rest().find('\n').map_or(text.rest().len(), |end| end + 1);
        if self.is_skipping || (text.rest().len() > MAX_ROW_BYTES && self.parser.is_overlong(text.rest())) {
            let length = first_line();
            if !self.is_skipping {
                notes.bad_row(text.too_long(text.line), self.setup.options.bad_rows)?;
            }
            self.is_skipping = !text.rest()[..length].ends_with('\n');
            text.skip(length);
        }
        Ok(())
    }

    /// Gets more text. Returns whether it came with its rows, which are then in `block`.
    fn fetch(&mut self, block: &mut Block, notes: &mut Notes) -> Result<bool, Error> {
        // A row that takes the time of its arrival must be read in its turn.
        if self.text.is_under_way() && !self.text.source.is_pipe() && !self.setup.options.live {
            self.read_ahead = ReadAhead::start(&mut self.text, &self.parser, &self.setup);
        }
        let Some(read_ahead) = &mut self.read_ahead else {
            self.text.fill()?;
            return Ok(false);
        };
        let wanted = self.text.make_room(0)?;
        loop {
            let mut chunk = read_ahead.next(&self.parser, &self.text, self.sifting)?;
            let is_parsed = self.text.rest().is_empty() && chunk.hand_over(&mut self.parser, block, notes);
            if is_parsed {
                self.text.line = chunk.text.line;
            } else {
                chunk.text.rewind();
            }
            self.text.append(&chunk.text);
            read_ahead.recycle(chunk);
            if is_parsed || self.text.is_finished || self.text.rest().len() >= wanted {
                return Ok(is_parsed);
            }
        }
    }
}
