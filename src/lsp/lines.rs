//! Converts between byte offsets and the protocol's positions, which count UTF-16 code units in lines that end with
//! `\n`, `\r\n` or `\r`.

use std::sync::Arc;

use lsp_types::{Position, Range};

use crate::diagnostic::Span;

pub struct Lines {
    text: Arc<str>,
    starts: Vec<usize>,
    /// For each character beyond ASCII: its end, and by how much the bytes up to there outnumber the code units.
    surplus: Vec<(usize, usize)>,
}

impl Lines {
    pub fn new(text: Arc<str>) -> Lines {
        let bytes = text.as_bytes();
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
        let starts = [0].into_iter().chain(ends.map(|at| at + 1)).collect();
        let (mut surplus, mut total) = (Vec::new(), 0);
        if !text.is_ascii() {
            for (at, character) in text.char_indices().filter(|(_, character)| !character.is_ascii()) {
                total += character.len_utf8() - character.len_utf16();
                surplus.push((at + character.len_utf8(), total));
            }
        }
        Lines { text, starts, surplus }
    }

    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    fn units_before(&self, offset: usize) -> usize {
        let wide = self.surplus.partition_point(|&(end, _)| end <= offset);
        offset - self.surplus[..wide].last().map_or(0, |&(_, total)| total)
    }

    pub fn position(&self, offset: u32) -> Position {
        let offset = self.text.floor_char_boundary(offset as usize);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        Position::new(line as u32, (self.units_before(offset) - self.units_before(self.starts[line])) as u32)
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    /// A position past the end of its line, or of the text, means that end.
    pub fn offset(&self, position: Position) -> u32 {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() as u32 };
        let mut units = 0;
        let stop = self.text[start..].char_indices().find(|&(_, character)| {
            units += character.len_utf16();
            matches!(character, '\n' | '\r') || units > position.character as usize
        });
        stop.map_or(self.text.len(), |(at, _)| start + at) as u32
    }

    pub fn span(&self, range: Range) -> Span {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        Span { start: start.min(end), end: start.max(end) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_agree_with_counting_code_units() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let pieces: Vec<&str> =
                (0..12).map(|_| ["a", "é", "◇", "😀", "\n", "\r\n", "\rb"][random.usize(..7)]).collect();
            let lines = Lines::new(pieces.concat().into());
            for count in 0..=pieces.len() {
                let before = pieces[..count].concat();
                let unified = before.replace("\r\n", "\n").replace('\r', "\n");
                let column = unified.rsplit('\n').next().unwrap().encode_utf16().count();
                let position = Position::new(unified.matches('\n').count() as u32, column as u32);
                assert_eq!(lines.position(before.len() as u32), position);
                assert_eq!(lines.offset(position) as usize, before.len());
            }
        }
    }

    #[test]
    fn impossible_positions_move_back_to_a_possible_one() {
        let lines = Lines::new("a😀\r\nb".into());
        let offsets =
            [(0, 2), (0, 99), (1, 99), (7, 0)].map(|(line, column)| lines.offset(Position::new(line, column)));
        assert_eq!(offsets, [1, 5, 8, 8]);
    }
}
