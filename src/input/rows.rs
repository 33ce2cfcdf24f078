//! One pass of a parser over one input, which gives its rows as they stand.

use std::sync::Arc;

use super::Error;
use super::chunks::ReadAhead;
use super::facts::FactParser;
use super::job::{Content, Job, Setup};
use super::notes::{Note, Notes};
use super::table::{Carry, TableParser};
use super::text::Text;
use crate::block::Block;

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
        match self {
            Parser::Facts(parser) => parser.parse(text, block, notes)?,
            Parser::Table(parser) => return parser.parse(text, block, notes),
            Parser::Empty => notes.add(Note::Empty { file: text.source.name.clone() }, 1, String::new),
        }
        Ok(Stopped::NeedsText)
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

pub struct Rows {
    setup: Arc<Setup>,
    text: Text,
    parser: Parser,
    needs_text: bool,
    read_ahead: Option<ReadAhead>,
}

impl Rows {
    pub fn open(job: &Job, pass: Pass) -> Result<Rows, Error> {
        let mut text = Text::open(&job.source, &job.setup.options)?;
        let parser = match &job.content {
            Content::Facts => Parser::Facts(Box::new(FactParser::new(job, pass))),
            Content::Table { kind, targets } => match TableParser::new(&mut text, job, *kind, targets, pass)? {
                Some(parser) => Parser::Table(Box::new(parser)),
                None => {
                    text.skip(text.rest().len());
                    Parser::Empty
                }
            },
        };
        let needs_text = matches!(parser, Parser::Facts(_));
        Ok(Rows { setup: job.setup.clone(), text, parser, needs_text, read_ahead: None })
    }

    /// Whether reading the rows again costs less than keeping them.
    pub fn is_quick(&self) -> bool {
        match &self.parser {
            Parser::Facts(_) => true,
            Parser::Table(parser) => parser.is_quick(),
            Parser::Empty => false,
        }
    }

    /// Replaces the rows of `block` by the next ones, if need be after waiting once for more text. Returns whether there
    /// may be more. After an error, the block has the rows before it.
    pub fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Result<bool, Error> {
        block.clear();
        block.keeps_lines = self.setup.keeps_lines;
        let is_parsed = self.needs_text && self.fetch(block, notes)?;
        if self.text.has_windows_1252 {
            notes.add(Note::Windows1252 { file: self.text.source.name.clone() }, 1, String::new);
        }
        if !is_parsed {
            self.needs_text = self.parser.parse(&mut self.text, block, notes)? == Stopped::NeedsText;
        }
        Ok(!self.text.is_finished || !self.needs_text)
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
            let mut chunk = read_ahead.next(&self.parser, &self.text)?;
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
