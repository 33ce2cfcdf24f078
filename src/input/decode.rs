//! Bytes to text whose lines end with a line feed.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::bufread::MultiGzDecoder;

use super::Options;
use super::bookmark::{Extent, Fingerprint, Trail};
use super::source::Source;

/// The reads start small, since a glob may name thousands of files that wait for their turn.
const FIRST_READ_BYTES: usize = 4 << 10;
const GZIP_BUFFER_BYTES: usize = 16 << 10;
/// A line that is longer is decoded in parts.
const LONG_LINE_BYTES: usize = 64 << 10;

/// The first bytes of files that are no text, and what to do with them.
const FOREIGN: [(&[u8], &str); 9] = [
    (b"PK\x03\x04", "it is a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "it is an Office document; save it as CSV"),
    (b"\x28\xb5\x2f\xfd", "it is packed with zstd; pipe it through `zstdcat`"),
    (b"\xfd7zX", "it is packed with xz; pipe it through `xzcat`"),
    (b"BZh91AY&", "it is packed with bzip2; pipe it through `bzcat`"),
    (b"PAR1\x15", "it is Parquet, which only `--input` reads, from a finished file that is not gzipped"),
    (b"SQLite format 3\0", "it is an SQLite database; export a table as CSV"),
    (b"\xff\xfe\0\0", "it is in UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "it is in UTF-32; save it as UTF-8"),
];

pub const GZIP: &[u8] = b"\x1f\x8b";

type Bytes = Box<dyn Read + Send>;

pub struct Decoder {
    bytes: Bytes,
    /// Its first `filled` bytes are read and not yet decoded.
    raw: Vec<u8>,
    filled: usize,
    read_bytes: usize,
    most_read_bytes: usize,
    /// `None` for UTF-8 with any other line in Windows-1252.
    decoder: Option<encoding_rs::Decoder>,
    /// The error that follows the text that was returned last.
    malformed: Option<io::Error>,
    line_ends: LineEnds,
    /// For an extent. It is decoded in whole lines, so that it can be read on after any of them.
    trail: Option<Trail>,
    /// A last line without its line end is left undecoded.
    is_open: bool,
    pub is_packed: bool,
    pub has_windows_1252: bool,
}

impl Decoder {
    pub fn new(mut bytes: Bytes, options: &Options, extent: Option<&Extent>) -> io::Result<Decoder> {
        let mut start = first_bytes(&mut bytes)?;
        let is_packed = start.starts_with(GZIP);
        if is_packed {
            bytes = unpacked(Box::new(Cursor::new(start).chain(bytes)));
            start = first_bytes(&mut bytes).map_err(blame_gzip)?;
        }
        if let Some((_, cause)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(io::Error::other(*cause));
        }
        let marked = options.encoding.and(Encoding::for_bom(&start)).map(|(marked, _)| marked);
        let encoding = marked.or(options.encoding).or(match start[..] {
            [0xff, 0xfe, ..] | [1..=0xff, 0, 1..=0xff, 0, ..] => Some(UTF_16LE),
            [0xfe, 0xff, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] => Some(UTF_16BE),
            _ => None,
        });
        let mut trail = Trail::default();
        if encoding.is_none() && Encoding::for_bom(&start).is_some_and(|(marked, _)| marked == UTF_8) {
            trail.push(start.drain(..'\u{feff}'.len_utf8()).as_slice());
        }
        Ok(Decoder {
            bytes: within(extent, trail.fingerprint().offset, Box::new(Cursor::new(start).chain(bytes))),
            trail: extent.map(|_| trail),
            is_open: extent.is_some_and(|extent| extent.is_open),
            raw: Vec::new(),
            filled: 0,
            read_bytes: FIRST_READ_BYTES.min(options.chunk_bytes),
            most_read_bytes: options.chunk_bytes,
            decoder: encoding.map(Encoding::new_decoder),
            malformed: None,
            line_ends: LineEnds::Unknown { returns: 0 },
            is_packed,
            has_windows_1252: false,
        })
    }

    /// Of the bytes of an extent that have been decoded, with all before them.
    pub fn fingerprint(&self) -> Fingerprint {
        self.trail.as_ref().map(Trail::fingerprint).unwrap_or_default()
    }

    /// Goes on after the bytes of that fingerprint. The start of the file must have been decoded, since it tells how.
    pub fn go_to(&mut self, read: Fingerprint, source: &Source) -> io::Result<()> {
        let (window, bytes) = window_before(read.offset, source, self.is_packed)?;
        self.trail = Some(Trail::after(read, window).ok_or_else(|| io::Error::other("it changed while it was read"))?);
        self.bytes = within(source.extent.as_deref(), read.offset, bytes);
        self.decoder = self.decoder.as_ref().map(|decoder| decoder.encoding().new_decoder_without_bom_handling());
        (self.filled, self.malformed, self.has_windows_1252) = (0, None, false);
        if let LineEnds::Unknown { returns } = &mut self.line_ends {
            *returns = 0;
        }
        Ok(())
    }

    /// Whether so much has been read that the reads have their full size.
    pub fn is_under_way(&self) -> bool {
        self.read_bytes == self.most_read_bytes
    }

    /// Reads once, and appends what can be decoded by now. Returns whether there may be more. Bytes that the encoding
    /// does not have give an error of the kind [`ErrorKind::InvalidData`].
    pub fn read(&mut self, text: &mut String) -> io::Result<bool> {
        if let Some(error) = self.malformed.take() {
            return Err(error);
        }
        let mut raw = std::mem::take(&mut self.raw);
        raw.resize(raw.len().max(self.filled + self.read_bytes), 0);
        let count = match self.bytes.read(&mut raw[self.filled..][..self.read_bytes]) {
            Err(error) if self.is_packed => Err(blame_gzip(error)),
            read => read,
        };
        let count = count.inspect_err(|_| self.filled = 0)?;
        self.read_bytes = (4 * count).clamp(self.read_bytes, self.most_read_bytes);
        let (start, filled, is_last) = (text.len(), self.filled + count, count == 0);
        let is_whole = is_last && !self.is_open;
        let ready = if self.trail.is_some() && !is_whole { self.whole_lines(&raw[..filled]) } else { filled };
        let used = self.decode(&raw[..ready], is_whole, text);
        if let Some(trail) = &mut self.trail {
            trail.push(&raw[..used]);
        }
        raw.copy_within(used..filled, 0);
        (self.raw, self.filled) = (raw, filled - used);
        self.line_ends.mend(text, start);
        Ok(!is_last || self.malformed.is_some())
    }

    /// The length of the whole lines that `raw` starts with, or of a part of a very long one.
    fn whole_lines(&self, raw: &[u8]) -> usize {
        let encoding = self.decoder.as_ref().map(encoding_rs::Decoder::encoding);
        let last_end = |end: u8| match encoding {
            Some(encoding) if encoding == UTF_16LE || encoding == UTF_16BE => {
                let unit = if encoding == UTF_16LE { [end, 0] } else { [0, end] };
                raw.chunks_exact(2).rposition(|pair| pair == unit).map(|index| 2 * index + 2)
            }
            _ => memchr::memrchr(end, raw).map(|index| index + 1),
        };
        // One return alone may be the first half of a line end.
        let has_returns = matches!(self.line_ends, LineEnds::Returns { .. })
            || (matches!(self.line_ends, LineEnds::Unknown { .. }) && memchr::memchr_iter(b'\r', raw).count() > 1);
        match last_end(b'\n').or_else(|| last_end(b'\r').filter(|_| has_returns)) {
            Some(length) => length,
            None if raw.len() < LONG_LINE_BYTES => 0,
            None => raw.len() & !1,
        }
    }

    /// Returns how many bytes it has used.
    fn decode(&mut self, raw: &[u8], is_last: bool, text: &mut String) -> usize {
        if let Some(decoder) = &mut self.decoder {
            text.reserve(decoder.max_utf8_buffer_length_without_replacement(raw.len()).unwrap_or(0));
            let (result, used) = decoder.decode_to_string_without_replacement(raw, text, is_last);
            if let DecoderResult::Malformed(..) = result {
                let cause = format!("this line is not {}, or is cut off", decoder.encoding().name());
                self.malformed = Some(io::Error::new(ErrorKind::InvalidData, cause));
            }
            return used;
        }
        let ready = &raw[..if is_last { raw.len() } else { decidable_length(raw) }];
        if let Some(valid) = UTF_8.decode_without_bom_handling_and_without_replacement(ready) {
            text.push_str(&valid);
            return ready.len();
        }
        for line in ready.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if let Ok(valid) = str::from_utf8(line) {
                text.push_str(valid);
            } else {
                text.push_str(&WINDOWS_1252.decode_without_bom_handling(line).0);
                self.has_windows_1252 = true;
            }
        }
        ready.len()
    }
}

fn unpacked(packed: Bytes) -> Bytes {
    Box::new(MultiGzDecoder::new(BufReader::with_capacity(GZIP_BUFFER_BYTES, packed)))
}

/// What is left of the extent, for `bytes` that start at `offset`.
fn within(extent: Option<&Extent>, offset: u64, bytes: Bytes) -> Bytes {
    match extent.and_then(|extent| extent.to) {
        Some(to) => Box::new(bytes.take(to.saturating_sub(offset))),
        None => bytes,
    }
}

/// The bytes of a file, after unpacking, from `offset` on.
pub fn bytes_from(offset: u64, source: &Source, is_packed: bool) -> io::Result<Bytes> {
    if !is_packed {
        return Ok(source.open_at(offset));
    }
    let mut bytes = unpacked(source.open_at(0));
    io::copy(&mut bytes.by_ref().take(offset), &mut io::sink()).map_err(blame_gzip)?;
    Ok(bytes)
}

/// The bytes that a fingerprint at `offset` has as its tail, or fewer if the file is shorter, and the bytes after them.
pub fn window_before(offset: u64, source: &Source, is_packed: bool) -> io::Result<(Vec<u8>, Bytes)> {
    let length = Fingerprint { offset, ..Fingerprint::default() }.window_bytes();
    let (mut bytes, mut window) = (bytes_from(offset - length as u64, source, is_packed)?, Vec::with_capacity(length));
    bytes.by_ref().take(length as u64).read_to_end(&mut window).map_err(blame_gzip)?;
    Ok((window, bytes))
}

/// The first line end tells whether a carriage return alone ends a line.
enum LineEnds {
    /// The text so far has no line end but so many returns at its end, which are held back.
    Unknown {
        returns: usize,
    },
    Feeds,
    Returns {
        was_last: bool,
    },
}

impl LineEnds {
    /// Makes line feeds of such returns in `text` from `start` on.
    fn mend(&mut self, text: &mut String, start: usize) {
        if let LineEnds::Unknown { returns } = *self {
            text.insert_str(start, &"\r".repeat(returns));
            let Some(end) = text[start..].find(['\r', '\n']).map(|end| start + end) else { return };
            match text[end..].trim_start_matches('\r').bytes().next() {
                Some(b'\n') => *self = LineEnds::Feeds,
                Some(_) => *self = LineEnds::Returns { was_last: false },
                None => {
                    *self = LineEnds::Unknown { returns: (text.len() - end).min(LONG_LINE_BYTES) };
                    text.truncate(end);
                }
            }
        }
        if let LineEnds::Returns { was_last } = self
            && text.len() > start
        {
            let new = text[start..].strip_prefix('\n').filter(|_| *was_last).unwrap_or(&text[start..]);
            let mended = new.replace("\r\n", "\n").replace('\r', "\n");
            *was_last = text.ends_with('\r');
            text.replace_range(start.., &mended);
        }
    }
}

/// How much of `raw` can be decoded without what follows: whole lines, ASCII, and whole characters of a very long line.
fn decidable_length(raw: &[u8]) -> usize {
    let last_line = memchr::memrchr2(b'\n', b'\r', raw).map_or(0, |end| end + 1);
    if raw.len() - last_line < LONG_LINE_BYTES {
        return last_line + Encoding::ascii_valid_up_to(&raw[last_line..]);
    }
    (raw.len() - 4..raw.len()).rfind(|&at| raw[at] & 0xc0 != 0x80).unwrap_or(raw.len())
}

/// Enough bytes to tell the format by, without waiting for more than a line of a pipe.
fn first_bytes(bytes: &mut Bytes) -> io::Result<Vec<u8>> {
    let (mut start, mut buffer) = (Vec::new(), [0; FIRST_READ_BYTES]);
    while start.len() < 4 && !start.contains(&b'\n') {
        match bytes.read(&mut buffer)? {
            0 => break,
            count => start.extend_from_slice(&buffer[..count]),
        }
    }
    Ok(start)
}

pub fn blame_gzip(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => io::Error::other("the gzip data is cut off"),
        ErrorKind::InvalidInput | ErrorKind::InvalidData => {
            io::Error::other(format!("the gzip data is damaged ({error})"))
        }
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_the_same_however_the_bytes_are_cut() {
        for (bytes, expected) in [
            (&b"a\r\rb\r\nc\r"[..], "a\n\nb\nc\n"),
            (b"a\r\r\nb\rc\n", "a\r\r\nb\rc\n"),
            (b"\xef\xbb\xbf\xc3\xa9\nM\xfcller \xc3\xa9\n\xc3\xa9", "é\nMüller Ã©\né"),
            (b"\xfe\xff\0a\0\r\0\xe9\0\r", "a\né\n"),
        ] {
            for chunk_bytes in 1..8 {
                let options = Options { chunk_bytes, ..Options::default() };
                let (mut decoder, mut text) = (Decoder::new(Box::new(bytes), &options, None).unwrap(), String::new());
                while decoder.read(&mut text).unwrap() {}
                assert_eq!(text, expected, "{chunk_bytes}");
            }
        }
    }
}
