//! A structural index of delimited text: where the cells of the next lines start, found with bit masks as in simdjson.
//!
//! It takes only lines that are well-formed, whole rows of the right width, and stops before any other.

use super::delimited::Dialect;
use super::record::{Form, Span};
use crate::block::{COLUMN_ROWS, RowMask};
use crate::input::Quotes;
use crate::input::masks::{BLOCK, find, prefix_xor};
use crate::machine::with_wide_registers;

/// Where the cell of each row is, in one column.
pub struct Bounds {
    pub starts: [u32; COLUMN_ROWS],
    pub lengths: [u32; COLUMN_ROWS],
    rows: usize,
}

impl Default for Bounds {
    fn default() -> Bounds {
        Bounds { starts: [0; COLUMN_ROWS], lengths: [0; COLUMN_ROWS], rows: 0 }
    }
}

impl Bounds {
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows.min(COLUMN_ROWS)
    }

    #[inline(always)]
    pub fn span(&self, row: usize) -> Span {
        let start = self.starts[row] as usize;
        Span { start, end: start + self.lengths[row] as usize, form: Form::Bare }
    }
}

const MOST_CELLS: usize = 4096;
const STRIDE: usize = 2 * BLOCK;

#[derive(Clone)]
pub struct Grid {
    dialect: Dialect,
    width: usize,
    pub rows: usize,
    /// Where each cell starts, column by column. The first column also says where the row after the last does.
    starts: Vec<u32>,
    /// How many entries of those a column has.
    height: usize,
    /// For each cell in the order of the text: its entry.
    entries: Vec<u32>,
    has_quotes: bool,
    has_doubled_quotes: bool,
    has_returns: bool,
}

/// What a block of bytes hands on to the next, each in the bits that it has there.
#[derive(Default)]
struct Quoting {
    inside: u64,
    after_closing: u64,
    after_return: u64,
}

impl Grid {
    pub fn new(dialect: Dialect, width: usize) -> Grid {
        // The last block that is looked at may have a cell for each of its bytes.
        let cells = most_rows(width) * width + 1 + STRIDE;
        let height = cells.div_ceil(width);
        Grid {
            dialect,
            width,
            rows: 0,
            starts: vec![0; width * height],
            height,
            entries: (0..cells).map(|cell| (cell % width * height + cell / width) as u32).collect(),
            has_quotes: false,
            has_doubled_quotes: false,
            has_returns: false,
        }
    }

    /// Indexes up to `wanted` rows from `from` on. The last bytes of the text are left out.
    #[inline(never)]
    pub fn index(&mut self, bytes: &[u8], from: usize, wanted: usize) {
        with_wide_registers(
            #[inline(always)]
            || self.find_starts(bytes, from, wanted),
        );
        self.has_returns = memchr::memchr(b'\r', &bytes[from..self.start_of(self.rows)]).is_some();
    }

    #[inline(always)]
    fn find_starts(&mut self, bytes: &[u8], from: usize, wanted: usize) {
        let wanted = wanted.min(most_rows(self.width));
        let enough = wanted * self.width + 1;
        (self.starts[0], self.has_quotes, self.has_doubled_quotes) = (from as u32, false, false);
        let (mut count, mut lines, mut quoting, mut after_end) = (1, 0, Quoting::default(), 1);
        let (starts, entries, dialect) = (&mut self.starts[..], &self.entries[..], self.dialect);
        for (block, at) in bytes[from..].as_chunks().0.iter().zip((from as u32 + 1..).step_by(STRIDE)) {
            let line_ends = find_all(block, b'\n');
            let mut ends = find_all(block, dialect.separator) | line_ends;
            let quotes = if dialect.quotes == Quotes::None { 0 } else { find_all(block, b'"') };
            let mut flaws = if dialect.quotes == Quotes::Backslash { find_all(block, b'\\') } else { 0 };
            if quotes | quoting.inside | quoting.after_closing | quoting.after_return != 0 {
                let inside = prefix_xor(quotes) ^ quoting.inside;
                let (opening, closing) = (quotes & inside, quotes & !inside);
                let after_closing = closing << 1 | quoting.after_closing;
                let returns = after_closing & find_all(block, b'\r');
                ends &= !inside;
                flaws |= line_ends & inside;
                // A quote opens at the start of a cell and closes at its end, unless it is doubled.
                flaws |= opening & !(ends << 1 | after_end | after_closing);
                flaws |= after_closing & !(ends | opening | returns);
                flaws |= (returns << 1 | quoting.after_return) & !line_ends;
                self.has_quotes = true;
                self.has_doubled_quotes |= opening & after_closing != 0;
                quoting = Quoting {
                    inside: (inside >> 63).wrapping_neg(),
                    after_closing: closing >> 63,
                    after_return: returns >> 63,
                };
            }
            after_end = ends >> 63;
            ends &= flaws.wrapping_sub(1) & !flaws;
            lines += (ends & line_ends).count_ones() as usize;
            // Four at a time, so that the number of turns is much the same for each block. What is too much is overwritten.
            let (room, _) = entries[count..][..STRIDE].as_chunks::<4>();
            count += ends.count_ones() as usize;
            for four in room {
                for &entry in four {
                    starts[entry as usize] = at + ends.trailing_zeros();
                    ends &= ends.wrapping_sub(1);
                }
                if ends == 0 {
                    break;
                }
            }
            if count >= enough || flaws != 0 {
                break;
            }
        }
        self.rows = self.whole_rows(bytes, count, lines).min(wanted);
    }

    /// How many of the first lines have the right width, of `lines` that have given `count` starts.
    fn whole_rows(&self, bytes: &[u8], count: usize, lines: usize) -> usize {
        let starts_line = |start: &u32| bytes[*start as usize - 1] == b'\n';
        let ended = self.starts[1..][..(count - 1) / self.width].iter().take_while(|start| starts_line(start)).count();
        // If those are all the line ends, none lies within a row.
        if ended == lines {
            return ended;
        }
        let is_whole =
            |row: &usize| !(1..self.width).any(|column| starts_line(&self.starts[column * self.height + row]));
        (0..ended).take_while(is_whole).count()
    }

    /// `row` may be the one after the last.
    #[inline(always)]
    pub fn start_of(&self, row: usize) -> usize {
        self.starts[row] as usize
    }

    /// By row: where the cell of a column starts, and where the next cell does.
    #[inline(always)]
    fn starts_around(&self, column: usize) -> [&[u32]; 2] {
        let next = if column + 1 == self.width { 1 } else { (column + 1) * self.height };
        [&self.starts[column * self.height..], &self.starts[next..]]
    }

    /// `None` for a cell that has a doubled quote.
    #[inline(always)]
    pub fn span(&self, bytes: &[u8], row: usize, column: usize) -> Option<Span> {
        let [starts, nexts] = self.starts_around(column);
        let (start, mut end) = (starts[row] as usize, nexts[row] as usize - 1);
        if column + 1 == self.width && end > start && bytes[end - 1] == b'\r' {
            end -= 1;
        }
        if !self.has_quotes || bytes[start] != b'"' {
            return Some(Span { start, end, form: Form::Bare });
        }
        let is_escaped = self.has_doubled_quotes && bytes[start + 1..end - 1].contains(&b'"');
        (!is_escaped).then_some(Span { start: start + 1, end: end - 1, form: Form::Quoted })
    }

    /// Finds the cells of a column, without their quotes. Returns the rows in which they have a doubled quote instead.
    #[inline(never)]
    pub fn column(&self, bytes: &[u8], column: usize, bounds: &mut Bounds) -> RowMask {
        bounds.rows = self.rows;
        let (cells, mut escaped) = (bounds.starts[..self.rows].iter_mut().zip(&mut bounds.lengths), 0);
        if self.has_quotes || (self.has_returns && column + 1 == self.width) {
            for (row, (start, length)) in cells.enumerate() {
                let span = self.span(bytes, row, column);
                (*start, *length) = span.map_or((0, 0), |span| (span.start as u32, (span.end - span.start) as u32));
                escaped |= u64::from(span.is_none()) << row;
            }
            return escaped;
        }
        let [starts, nexts] = self.starts_around(column);
        for ((start, length), (&own, &next)) in cells.zip(starts.iter().zip(nexts)) {
            (*start, *length) = (own, next - own - 1);
        }
        escaped
    }

    #[inline]
    pub fn spans(&self, bytes: &[u8], row: usize, spans: &mut [Span]) -> Option<()> {
        for (column, span) in spans.iter_mut().enumerate() {
            *span = self.span(bytes, row, column)?;
        }
        Some(())
    }
}

fn most_rows(width: usize) -> usize {
    COLUMN_ROWS.min(MOST_CELLS.div_ceil(width))
}

#[inline(always)]
fn find_all(block: &[u8; STRIDE], wanted: u8) -> u64 {
    let (halves, _) = block.as_chunks();
    u64::from(find(&halves[0], wanted)) | u64::from(find(&halves[1], wanted)) << BLOCK
}

#[cfg(test)]
mod tests {
    use super::super::delimited;
    use super::super::record::{Cut, Record};
    use super::*;

    #[test]
    fn its_rows_are_cut_as_they_are_one_by_one() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(8), 0);
        for _ in 0..4000 {
            let (_, quotes) = random.choice(Quotes::NAMED).unwrap();
            let (dialect, mut text) = (Dialect { separator: b',', quotes }, String::new());
            for cell in 0..90 {
                text += random.choice(["", "a", " bé", "\"\"", "\"quoted\"", "\"a,b\"", "\"\"\"c\""]).unwrap();
                if random.usize(..60) == 0 {
                    text += random.choice(["\"", "\\", ",", "\n", "\r", " ", "\"\n\""]).unwrap();
                }
                text += if cell % 3 < 2 { "," } else { random.choice(["\n", "\r\n"]).unwrap() };
            }
            let (mut grid, mut spans, mut cut) = (Grid::new(dialect, 3), [Span::MISSING; 3], Cut::default());
            grid.index(text.as_bytes(), 0, random.usize(1..40));
            for row in 0..grid.rows {
                let line = &text[grid.start_of(row)..];
                assert!(delimited::cut(line, true, dialect, &mut cut) && cut.flaw.is_none(), "{line:?}");
                assert_eq!((cut.bytes, cut.lines), (grid.start_of(row + 1) - grid.start_of(row), 1), "{line:?}");
                if grid.spans(text.as_bytes(), row, &mut spans).is_some() {
                    let cells =
                        |record: Record<'_>| record.cells().map(|cell| cell.text.to_string()).collect::<Vec<_>>();
                    assert_eq!(cells(Record::new(&text, &spans)), cells(cut.record(line)), "{line:?}");
                    taken += 1;
                }
            }
        }
        assert!(taken > 5000, "{taken}");
    }
}
