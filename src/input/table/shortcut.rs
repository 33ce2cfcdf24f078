//! Short cuts from the bytes of a cell to a value of its column.
//!
//! They refuse any cell with something unusual about it, such as padding, a null or a mistake, and leave it to
//! [`super::cells`]. So they decide nothing, and can only agree with that.

use super::cells::{Cells, Reading};
use super::numbers::{Marks, digits};
use super::record::{Form, Span};
use super::terms::Expression;
use super::times::SiteId;
use crate::block::{Block, Word};
use crate::program::Type;
use crate::value::Tick;

/// Most have the position of their cell.
#[derive(Clone, Copy)]
pub enum Shortcut {
    None,
    Int(usize),
    Float(usize),
    Text(usize),
    Any(usize),
    /// Text that nobody reads is only checked.
    UnreadText(usize),
    RowNumber {
        offset: i64,
    },
}

impl Shortcut {
    pub fn new(term: &Expression, type_: Type, is_needed: bool) -> Shortcut {
        match (term, type_) {
            (&Expression::Cell(index, Reading::Int), _) => Shortcut::Int(index),
            (&Expression::Cell(index, Reading::Float), _) => Shortcut::Float(index),
            (&Expression::Cell(index, Reading::Text), _) if is_needed => Shortcut::Text(index),
            (&Expression::Cell(index, Reading::Text), _) => Shortcut::UnreadText(index),
            (&Expression::Cell(index, Reading::Any), _) => Shortcut::Any(index),
            (&Expression::Row(offset), Type::Int | Type::Any) => Shortcut::RowNumber { offset },
            _ => Shortcut::None,
        }
    }

    pub fn cell(self) -> Option<usize> {
        use Shortcut::{Any, Float, Int, Text, UnreadText};
        if let Int(cell) | Float(cell) | Text(cell) | Any(cell) | UnreadText(cell) = self { Some(cell) } else { None }
    }

    /// The value of the column for the row with that `number`, if it can be had. `span` finds a cell in `text`.
    #[inline(always)]
    pub fn word(
        self,
        text: &str,
        span: impl Fn(usize) -> Option<Span>,
        number: u64,
        marks: &Marks,
        block: &mut Block,
    ) -> Option<Word> {
        let bytes = text.as_bytes();
        match self {
            Shortcut::None => None,
            Shortcut::Int(index) => {
                let Span { start, end, .. } = span(index)?;
                digits(bytes, start, end - start).map(Word::small)
            }
            Shortcut::Float(index) => {
                let Span { start, end, .. } = span(index)?;
                Word::from_float(marks.short_float(&bytes[start..end])?)
            }
            Shortcut::Text(index) => {
                let Span { start, end, .. } = span(index).filter(|span| is_tight(bytes, span))?;
                Some(block.text_word(text, start..end))
            }
            Shortcut::UnreadText(index) => is_tight(bytes, &span(index)?).then_some(Word::NULL),
            Shortcut::Any(index) => {
                let Span { start, end, form } = span(index)?;
                let cell = &bytes[start..end];
                if is_word(cell) {
                    Some(block.text_word(text, start..end))
                } else if form == Form::Text {
                    None
                } else if let Some(int) = digits(bytes, start, cell.len()) {
                    Some(Word::small(int))
                } else {
                    Word::from_float(marks.short_float(cell).filter(|_| cell.contains(&b'.'))?)
                }
            }
            Shortcut::RowNumber { offset } => Word::from_int(offset + number as i64),
        }
    }
}

/// The tick of a time that is a number, or much like the last.
#[inline(always)]
pub fn tick(bytes: &[u8], Span { start, end, .. }: Span, site: SiteId, cells: &mut Cells) -> Option<Tick> {
    match digits(bytes, start, end - start) {
        Some(int) => cells.times.of_int(int),
        None => cells.times.like_last(site, &bytes[start..end]),
    }
}

/// Text that is neither padded nor a word for null.
#[inline(always)]
pub fn is_tight(bytes: &[u8], span: &Span) -> bool {
    let cell = &bytes[span.start..span.end];
    cell.first().is_some_and(u8::is_ascii_graphic)
        && cell.last().is_some_and(u8::is_ascii_graphic)
        // The first byte comes first, since a branch on the length would be mispredicted.
        && !(matches!(cell[0], b'N' | b'\\') && may_be_null(cell))
}

/// Whether all text with this first and this last byte [`is_tight`].
#[inline(always)]
pub fn is_surely_tight(first: u8, last: u8) -> bool {
    /// By byte: whether it may come first, and whether last.
    static MAY_STAND: [[bool; 2]; 256] = {
        let (mut may_stand, mut byte) = ([[false; 2]; 256], b'!');
        while byte.is_ascii_graphic() {
            may_stand[byte as usize] = [!matches!(byte, b'N' | b'\\'), true];
            byte += 1;
        }
        may_stand
    };
    MAY_STAND[usize::from(first)][0] & MAY_STAND[usize::from(last)][1]
}

#[inline(never)]
fn may_be_null(cell: &[u8]) -> bool {
    matches!(cell, [b'N', b'A'] | [b'\\', b'N'] | [b'N', _, _] | [b'N', _, _, b'L'])
}

/// Text that is neither padded, nor a number, nor a word that calls for a note.
#[inline(always)]
fn is_word(cell: &[u8]) -> bool {
    cell.first().is_some_and(|&first| first > b'9' && first.is_ascii_graphic() || first == b'/')
        && cell.last().is_some_and(u8::is_ascii_graphic)
        && (cell.len() > 5 || !matches!(cell[0], b'N' | b'T' | b'F' | b'\\'))
}
