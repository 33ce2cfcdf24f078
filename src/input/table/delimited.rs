//! Cuts a row of CSV, or of the same with another separator.
//!
//! A line is *simple* if its quotes only wrap whole cells. It is cut where it lies, a
//! block of bytes at a time. Any other line follows RFC 4180, and is copied. The CSV crates are
//! not used here because they never fail: they would read a quote that is never closed, or one with padding before it,
//! as some other table. The tests hold this module against `csv-core` on well-formed input.

use super::record::{Cut, Form, Span, unpadded};
use crate::input::Quotes;
use crate::input::masks::{BLOCK, find, prefix_xor};
use crate::input::text::{count_lines, line_length};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    /// A table of one column has `\n`.
    pub separator: u8,
    pub quotes: Quotes,
}

/// Cuts the row that `text` starts with, and returns whether it is whole.
#[inline(always)]
pub fn cut(text: &str, is_last: bool, dialect: Dialect, cut: &mut Cut) -> bool {
    cut.start(false);
    let add = |span| {
        cut.spans.push(span);
        Some(())
    };
    let next = visit_cells(text.as_bytes(), 0, dialect, add);
    next.map(|next| cut.bytes = next).or_else(|| cut_any(text, is_last, dialect, cut)).is_some()
}

/// Visits the cells of the line at `from`, and returns where the next line starts. It gives up if the line is not
/// simple, and in the last block of the text.
#[inline(always)]
fn visit_cells(
    bytes: &[u8],
    from: usize,
    dialect: Dialect,
    mut visit: impl FnMut(Span) -> Option<()>,
) -> Option<usize> {
    // The quotes so far that have not turned out to be the first and last byte of a cell.
    let (mut at, mut start, mut loose_quotes) = (from, from, 0usize);
    loop {
        let block = bytes.get(at..)?.first_chunk()?;
        let line_ends = find(block, b'\n');
        let in_line = line_ends.wrapping_sub(1) & !line_ends;
        let (mut separators, quotes) = (find(block, dialect.separator) & in_line, find(block, b'"') & in_line);
        if (quotes != 0 || loose_quotes != 0) && dialect.quotes != Quotes::None {
            // Quotes are struck off in pairs, so an odd number of loose ones means that a cell is open.
            let parity = prefix_xor(quotes.into()) as u32;
            separators &= if loose_quotes % 2 == 0 { !parity } else { parity };
            loose_quotes += quotes.count_ones() as usize;
        }
        if dialect.quotes == Quotes::Backslash && find(block, b'\\') & in_line != 0 {
            return None;
        }
        while separators != 0 {
            let end = at + separators.trailing_zeros() as usize;
            visit(simple_cell(bytes, start, end, &mut loose_quotes))?;
            (start, separators) = (end + 1, separators & (separators - 1));
        }
        if line_ends != 0 {
            let stop = at + line_ends.trailing_zeros() as usize;
            let end = stop - usize::from(stop > start && bytes[stop - 1] == b'\r');
            visit(simple_cell(bytes, start, end, &mut loose_quotes))?;
            return (loose_quotes == 0).then_some(stop + 1);
        }
        at += BLOCK;
    }
}

#[inline(always)]
fn simple_cell(bytes: &[u8], start: usize, end: usize, loose_quotes: &mut usize) -> Span {
    if *loose_quotes >= 2 && matches!(bytes[start..end], [b'"', .., b'"']) {
        *loose_quotes -= 2;
        return Span { start: start + 1, end: end - 1, form: Form::Quoted };
    }
    Span { start, end, form: Form::Bare }
}

fn cut_any(text: &str, is_last: bool, Dialect { separator, quotes }: Dialect, cut: &mut Cut) -> Option<()> {
    let first_line = line_length(text, is_last)?;
    cut.start(true);
    let end_of_cell = |from: usize| {
        let length = memchr::memchr2(separator, b'\n', &text.as_bytes()[from..]);
        length.map(|length| from + length).or(is_last.then_some(text.len()))
    };
    let mut at = 0;
    loop {
        let mut end = end_of_cell(at)?;
        let opens_cell = |quote: &usize| quotes != Quotes::None && unpadded(&text[at..at + quote]).is_empty();
        let padding = text[at..end].find('"').filter(opens_cell);
        let span = match padding.map(|padding| unquote(text, at + padding + 1, quotes, cut)) {
            None => cut.copy(&text[at..end], Form::Bare),
            Some(None) if !is_last => return None,
            Some(Some((span, after))) if unpadded(&text[after..end_of_cell(after)?]).is_empty() => {
                end = end_of_cell(after)?;
                span
            }
            // Tab-separated files are often written with no quoting at all.
            Some(Some((_, after))) if separator == b'\t' && after <= end => cut.copy(&text[at..end], Form::Bare),
            Some(closed) => {
                let cause = if closed.is_some() { "goes on after its closing quote" } else { "has no closing quote" };
                let cell = crate::input::quoted(unpadded(&text[at..end]));
                cut.flaw = Some(format!("cell {}, which starts {cell}, {cause}", cut.spans.len() + 1));
                cut.bytes = first_line;
                return Some(());
            }
        };
        cut.spans.push(span);
        at = text.len().min(end + 1);
        if text.as_bytes().get(end).is_none_or(|&byte| byte == b'\n') {
            (cut.bytes, cut.lines) = (at, if at == first_line { 1 } else { count_lines(&text[..at]) });
            return Some(());
        }
    }
}

/// Copies the content of a quoted cell from `at`, and returns it with the position after its closing quote.
fn unquote(text: &str, mut at: usize, quotes: Quotes, cut: &mut Cut) -> Option<(Span, usize)> {
    let (start, escape) = (cut.copy.len(), if quotes == Quotes::Backslash { b'\\' } else { b'"' });
    loop {
        let mark = at + memchr::memchr2(b'"', escape, &text.as_bytes()[at..])?;
        cut.copy.push_str(&text[at..mark]);
        let (meant, length) = match text.as_bytes()[mark..] {
            [_, b'"', ..] => ('"', 2),
            [b'"', ..] => return Some((Span { start, end: cut.copy.len(), form: Form::Quoted }, mark + 1)),
            [_, b'\\', ..] => ('\\', 2),
            _ => ('\\', 1),
        };
        cut.copy.push(meant);
        at = mark + length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reference(text: &str) -> Vec<Vec<String>> {
        let (mut reader, mut input, mut rows) = (csv_core::Reader::new(), text.as_bytes(), Vec::new());
        while !input.is_empty() {
            let (mut cells, mut ends) = ([0; 1024], [0; 16]);
            let (_, used, _, width) = reader.read_record(input, &mut cells, &mut ends);
            let cell = |at: usize| &cells[at.checked_sub(1).map_or(0, |before| ends[before])..ends[at]];
            rows.push((0..width).map(|at| String::from_utf8(cell(at).to_vec()).unwrap()).collect::<Vec<_>>());
            input = &input[used..];
        }
        rows.retain(|row| !row.is_empty());
        rows
    }

    #[test]
    fn well_formed_rows_are_cut_as_csv_core_cuts_them_wherever_the_text_stops() {
        let cells = [
            "",
            "a",
            "é",
            "a longer cell than a block is wide",
            "5\" pipe",
            "\"\"",
            "\"q\"",
            "\",\"",
            "\"\"\",\"\"\"",
            "\" a,\"\"b\"\"\"",
            "\"x\r\ny\"",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut text = String::new();
            for _ in 0..5 {
                let row: Vec<_> = (0..random.usize(2..6)).map(|_| cells[random.usize(..cells.len())]).collect();
                text += &(row.join(",") + if random.bool() { "\n" } else { "\r\n" });
            }
            let (mut rest, mut row, mut rows) = (&text[..], Cut::default(), Vec::new());
            while !rest.is_empty() {
                let part = &rest[..rest.floor_char_boundary(random.usize(..2 * rest.len()))];
                if cut(part, false, Dialect { separator: b',', quotes: Quotes::Double }, &mut row) {
                    rows.push(row.record(part).cells().map(|cell| cell.text.to_string()).collect::<Vec<_>>());
                    assert_eq!(row.lines, count_lines(&part[..row.bytes]));
                    rest = &rest[row.bytes..];
                }
            }
            assert_eq!(rows, reference(&text), "{text:?}");
        }
    }
}
