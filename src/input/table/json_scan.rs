//! The fast path through JSON Lines: finds the wanted values of a line where they lie.
//!
//! Each key is matched to its column once, and the keys of a line are expected in the order in which they first came.
//! The scanner gives up on whatever is malformed or unusual, such as a key that appears twice or an escape in a wanted
//! string, and leaves that line to [`super::json`]. So it decides nothing, and can only agree with that.

use std::ops::Range;

use super::header::is_same_name;
use super::json::{path_from_index, path_into};
use super::record::{Form, Span};
use crate::input::masks::{BLOCK, find_any};
use crate::value::json;

/// An object with more keys is likely to have ever new ones.
const MOST_KEYS: usize = 256;
const MOST_DEPTH: usize = 32;

#[derive(Clone)]
pub struct JsonScanner {
    paths: Vec<String>,
    /// The line itself, and then the objects in it that a path leads into.
    objects: Vec<Object>,
}

#[derive(Clone)]
struct Object {
    /// The start of the paths that lead here.
    within: String,
    keys: Vec<Key>,
}

#[derive(Clone)]
struct Key {
    /// With its quotes.
    written: Box<[u8]>,
    /// Its first bytes as a number, and the bits that they take up.
    start: u128,
    mask: u128,
    cell: Option<usize>,
    object: Option<usize>,
    /// Whether a path goes on from it with an index, if it holds an array, and if it holds an object.
    indexes_array: bool,
    indexes_object: bool,
}

impl Key {
    #[inline(always)]
    fn starts(&self, text: &[u8]) -> bool {
        text.first_chunk().is_some_and(|start| u128::from_le_bytes(*start) & self.mask == self.start)
            && (self.written.len() <= size_of::<u128>() || text.starts_with(&self.written))
    }
}

impl JsonScanner {
    pub fn new(paths: &[String]) -> JsonScanner {
        JsonScanner { paths: paths.to_vec(), objects: vec![Object { within: String::new(), keys: Vec::new() }] }
    }

    /// Finds the value for each path in the line at `from`, and returns where the next line starts.
    #[inline]
    pub fn split(&mut self, bytes: &[u8], from: usize, spans: &mut [Span]) -> Option<usize> {
        spans.fill(Span::MISSING);
        let (b'{', start) = token(bytes, from)? else { return None };
        let (b'\n', end) = token(bytes, self.object(0, bytes, start, spans)?)? else { return None };
        Some(end + 1)
    }

    /// Like all that follow, it is given the position of a value, and returns the one after it.
    fn object(&mut self, object: usize, bytes: &[u8], start: usize, spans: &mut [Span]) -> Option<usize> {
        let (mut expected, (first, mut at)) = (0, token(bytes, start + 1)?);
        if first == b'}' {
            return Some(at + 1);
        }
        loop {
            if !self.objects[object].keys.get(expected).is_some_and(|key| key.starts(&bytes[at..])) {
                expected = self.find_key(object, &bytes[at..])?;
            }
            let Key { ref written, cell, object: inner, indexes_array, indexes_object, .. } =
                self.objects[object].keys[expected];
            let (b':', colon) = token(bytes, at + written.len())? else { return None };
            let (first, start) = token(bytes, colon + 1)?;
            let end = match (first, inner) {
                (b'"', _) if cell.is_some() => unescaped_string(bytes, start)?,
                (b'{', Some(inner)) => self.object(inner, bytes, start, spans)?,
                _ => value(bytes, start, first, 0)?,
            };
            if let Some(cell) = cell {
                set(&mut spans[cell], first, start, end)?;
            }
            if indexes_array && (first == b'[' || (first == b'{' && indexes_object)) {
                self.follow_indexes(object, expected, bytes, start..end, spans)?;
            }
            match token(bytes, end)? {
                (b',', comma) => (expected, at) = (expected + 1, token(bytes, comma + 1)?.1),
                (b'}', end) => return Some(end + 1),
                _ => return None,
            }
        }
    }

    /// Finds the cells of the paths that go on with an index from a key, whose value lies at `place`.
    #[inline(never)]
    fn follow_indexes(
        &self,
        object: usize,
        key: usize,
        bytes: &[u8],
        place: Range<usize>,
        spans: &mut [Span],
    ) -> Option<()> {
        let Object { within, keys } = &self.objects[object];
        let name = str::from_utf8(&keys[key].written[1..keys[key].written.len() - 1]).ok()?;
        let value = str::from_utf8(&bytes[place]).ok()?;
        for (path, span) in self.paths.iter().zip(spans) {
            if let Some(further) = path_from_index(path, within, name, value.starts_with('['))
                && let Some(found) = json::find(value, further)
            {
                if found.starts_with('"') && found.contains('\\') {
                    return None;
                }
                let start = found.as_ptr().addr() - bytes.as_ptr().addr();
                set(span, bytes[start], start, start + found.len())?;
            }
        }
        Some(())
    }

    /// The index of the key that `text` starts with.
    #[inline(never)]
    fn find_key(&mut self, object: usize, text: &[u8]) -> Option<usize> {
        let Object { within, keys } = &self.objects[object];
        if let Some(known) = keys.iter().position(|key| key.starts(text)) {
            return Some(known);
        }
        if keys.len() == MOST_KEYS || text.first() != Some(&b'"') {
            return None;
        }
        let written = &text[..unescaped_string(text, 0)?];
        let name = str::from_utf8(&written[1..written.len() - 1]).ok()?;
        let (mut cell, mut deeper) = (None, None);
        for (index, path) in self.paths.iter().enumerate() {
            if path.strip_prefix(within).is_some_and(|rest| is_same_name(rest, name)) {
                if cell.replace(index).is_some() {
                    return None;
                }
            } else {
                deeper = path_into(path, within, name).or(deeper);
            }
        }
        let [indexes_array, indexes_object] = [true, false]
            .map(|is_array| self.paths.iter().any(|path| path_from_index(path, within, name, is_array).is_some()));
        let inner = deeper.map(|within| {
            self.objects.iter().position(|known| known.within == within).unwrap_or_else(|| {
                self.objects.push(Object { within: within.into(), keys: Vec::new() });
                self.objects.len() - 1
            })
        });
        let mask = u128::MAX >> (8 * size_of::<u128>().saturating_sub(written.len()));
        let start = u128::from_le_bytes(*text.first_chunk()?) & mask;
        let keys = &mut self.objects[object].keys;
        keys.push(Key { written: written.into(), start, mask, cell, object: inner, indexes_array, indexes_object });
        Some(keys.len() - 1)
    }
}

/// Makes a cell of the value that starts with the byte `first`, unless the line has given that cell before.
#[inline(always)]
fn set(span: &mut Span, first: u8, start: usize, end: usize) -> Option<()> {
    if span.form != Form::Missing {
        return None;
    }
    *span = match first {
        b'n' => Span::EMPTY,
        b'"' => Span { start: start + 1, end: end - 1, form: Form::Text },
        b'{' | b'[' => Span { start, end, form: Form::Text },
        _ => Span { start, end, form: Form::Bare },
    };
    Some(())
}

/// The first byte from `at` on that is no space within a line, and its position.
#[inline(always)]
fn token(bytes: &[u8], mut at: usize) -> Option<(u8, usize)> {
    loop {
        let byte = *bytes.get(at)?;
        if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\r') {
            return Some((byte, at));
        }
        at += 1;
    }
}

#[inline(always)]
fn value(bytes: &[u8], at: usize, first: u8, depth: usize) -> Option<usize> {
    let word = |word: &[u8]| bytes[at..].starts_with(word).then_some(at + word.len());
    match first {
        b'"' => string(bytes, at),
        b'0'..=b'9' => number(bytes, at),
        b'-' => number(bytes, at + 1),
        b't' => word(b"true"),
        b'f' => word(b"false"),
        b'n' => word(b"null"),
        b'{' => container(bytes, at, b'}', depth + 1),
        b'[' => container(bytes, at, b']', depth + 1),
        _ => None,
    }
}

fn container(bytes: &[u8], start: usize, closer: u8, depth: usize) -> Option<usize> {
    let (mut first, mut at) = token(bytes, start + 1).filter(|_| depth < MOST_DEPTH)?;
    if first == closer {
        return Some(at + 1);
    }
    loop {
        if closer == b'}' {
            let (b'"', (b':', colon)) = (first, token(bytes, string(bytes, at)?)?) else { return None };
            (first, at) = token(bytes, colon + 1)?;
        }
        match token(bytes, value(bytes, at, first, depth)?)? {
            (b',', comma) => (first, at) = token(bytes, comma + 1)?,
            (last, end) => return (last == closer).then_some(end + 1),
        }
    }
}

/// The next quote, backslash or control character.
#[inline(always)]
fn special(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let block = bytes.get(at..)?.first_chunk()?;
        let found = find_any(block, [b'"', b'\\'], 0x1f);
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += BLOCK;
    }
}

#[inline(always)]
fn unescaped_string(bytes: &[u8], start: usize) -> Option<usize> {
    let end = special(bytes, start + 1)?;
    (bytes[end] == b'"').then_some(end + 1)
}

#[inline(always)]
fn string(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at = special(bytes, at)?;
        match &bytes[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => at += 2,
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => at += 6,
            _ => return None,
        }
    }
}

#[inline(always)]
fn number(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = if *bytes.get(start)? == b'0' { start + 1 } else { digits(bytes, start)? };
    if *bytes.get(at)? == b'.' {
        at = digits(bytes, at + 1)?;
    }
    match bytes[at..] {
        [b'e' | b'E', b'+' | b'-', ..] => digits(bytes, at + 2),
        [b'e' | b'E', ..] => digits(bytes, at + 1),
        _ => Some(at),
    }
}

/// One or more, eight at a time, since a loop would mispredict where numbers differ in length.
#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    loop {
        let count = super::numbers::leading_digits(bytes[at..].first_chunk()?);
        at += count;
        if count < 8 {
            return (at > start).then_some(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::json;
    use super::super::record::{Cut, Record};
    use super::*;

    #[test]
    fn a_line_that_it_takes_has_the_cells_that_the_parser_finds() {
        let paths = ["t", "user.name", "user.home town", "tags", "a_rather_long_name_for_a_key"];
        let paths: Vec<String> =
            paths.into_iter().chain(["tags[1]", "user.x.1", "more[0]"]).map(String::from).collect();
        let lines = [
            r#"{"t":-1.5e3,"user":{"name":"ida","Home-Town":null,"x":[{"y":"\u00e9\n"},true]},"tags":[1, 20]}"#,
            r#"{ "a_rather_long_name_for_a_key" : false, "user.name": "é", "T": 0, "user": {}, "more": {"t": 1, "0": "a"} } "#,
        ];
        let (mut scanner, mut random, mut taken) = (JsonScanner::new(&paths), fastrand::Rng::with_seed(6), 0);
        for _ in 0..20_000 {
            let mut line: Vec<char> = random.choice(lines).unwrap().chars().collect();
            for _ in 0..random.usize(..3) {
                let (at, new) =
                    (random.usize(..line.len()), random.choice("\"\\{}[],: \t0e.-tT".chars().collect::<Vec<_>>()));
                line.splice(at..at + random.usize(..2), new.filter(|_| random.bool()));
            }
            let line = String::from_iter(line) + "\n";
            let (text, mut spans) = (line.clone() + &" ".repeat(BLOCK), [Span::MISSING; 8]);
            if let Some(next) = scanner.split(text.as_bytes(), 0, &mut spans) {
                let mut cut = Cut::default();
                json::cut(&line, &paths, &mut cut);
                let cells = |record: Record<'_>| {
                    record.cells().map(|cell| (cell.text.to_string(), cell.form)).collect::<Vec<_>>()
                };
                assert_eq!((next, &cut.flaw), (line.len(), &None), "{line}");
                assert_eq!(cells(Record::new(&text, &spans)), cells(cut.record(&line)), "{line}");
                taken += 1;
            }
            if scanner.objects.iter().any(|object| object.keys.len() == MOST_KEYS) {
                scanner = JsonScanner::new(&paths);
            }
        }
        assert!(taken > 10_000, "{taken}");
    }
}
