//! Bytes to text: gzip, byte-order marks, UTF-16 and Windows-1252, all told by content.
//!
//! A pipe cannot be searched for its first odd byte, so UTF-8 and Windows-1252 are told apart line by line. A line in
//! Windows-1252 that has an accent is next to never valid UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{DecoderResult, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::bufread::GzDecoder;

pub const BLOCK_BYTES: usize = 64 << 10;
const FIRST_BLOCK_BYTES: usize = 4 << 10;

/// The first bytes of files that are no text, and what to do with them.
const FOREIGN: [(&[u8], &str); 9] = [
    (b"PK\x03\x04", "it is a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "it is an Office document; save it as CSV"),
    (b"\x28\xb5\x2f\xfd", "it is packed with zstd; pipe it through `zstdcat`"),
    (b"\xfd7zX", "it is packed with xz; pipe it through `xzcat`"),
    (b"BZh91AY&", "it is packed with bzip2; pipe it through `bzcat`"),
    (b"PAR1\x15", "it is a Parquet file; export it as CSV"),
    (b"SQLite format 3\0", "it is an SQLite database; export a table as CSV"),
    (b"\xff\xfe\0\0", "it is in UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "it is in UTF-32; save it as UTF-8"),
];

type Bytes = Box<dyn Read + Send>;

pub struct Decoder {
    bytes: Bytes,
    /// Its first `filled` bytes are read and not yet decoded.
    raw: Vec<u8>,
    filled: usize,
    /// It starts small, since a glob may name thousands of small files.
    block_bytes: usize,
    utf_16: Option<encoding_rs::Decoder>,
    /// Whether lines end with a carriage return alone, once the first line end has told.
    has_bare_returns: Option<bool>,
    pub is_packed: bool,
    has_utf_8: bool,
    pub has_windows_1252: bool,
    is_finished: bool,
}

impl Decoder {
    pub fn new(mut bytes: Bytes) -> io::Result<Decoder> {
        let mut start = first_bytes(&mut bytes)?;
        let is_packed = start.starts_with(b"\x1f\x8b");
        if is_packed {
            let packed = BufReader::with_capacity(BLOCK_BYTES / 2, Cursor::new(start).chain(bytes));
            bytes = Box::new(Gunzip(Some(GzDecoder::new(packed))));
            start = first_bytes(&mut bytes)?;
        }
        if let Some((_, cause)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(io::Error::other(*cause));
        }
        let utf_16 = match start[..] {
            [0xff, 0xfe, ..] | [1..=0xff, 0, 1..=0xff, 0, ..] => Some(UTF_16LE.new_decoder_with_bom_removal()),
            [0xfe, 0xff, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] => Some(UTF_16BE.new_decoder_with_bom_removal()),
            _ => None,
        };
        let has_utf_8 = start.starts_with("\u{feff}".as_bytes());
        start.drain(..if has_utf_8 { 3 } else { 0 });
        Ok(Decoder {
            bytes: Box::new(Cursor::new(start).chain(bytes)),
            raw: Vec::new(),
            filled: 0,
            block_bytes: FIRST_BLOCK_BYTES,
            utf_16,
            has_bare_returns: None,
            is_packed,
            has_utf_8,
            has_windows_1252: false,
            is_finished: false,
        })
    }

    /// Reads once, and appends what can be decoded by now. Returns whether there may be more.
    pub fn read(&mut self, text: &mut String) -> io::Result<bool> {
        if self.is_finished {
            return Ok(false);
        }
        let mut raw = std::mem::take(&mut self.raw);
        raw.resize(raw.len().max(self.filled + self.block_bytes), 0);
        let count = read_once(&mut self.bytes, &mut raw[self.filled..][..self.block_bytes])?;
        self.block_bytes = (4 * count).clamp(self.block_bytes, BLOCK_BYTES);
        self.is_finished = count == 0;
        let (start, filled) = (text.len(), self.filled + count);
        let used = self.decode(&raw[..filled], text)?;
        raw.copy_within(used..filled, 0);
        self.filled = filled - used;
        if !self.is_finished {
            self.raw = raw;
        }
        self.mend_line_ends(text, start);
        Ok(!self.is_finished)
    }

    /// Returns how many bytes it has used.
    fn decode(&mut self, raw: &[u8], text: &mut String) -> io::Result<usize> {
        if let Some(decoder) = &mut self.utf_16 {
            text.reserve(2 * raw.len() + 8);
            return match decoder.decode_to_string_without_replacement(raw, text, self.is_finished) {
                (DecoderResult::Malformed(..), _) => Err(io::Error::other("its UTF-16 is damaged or cut off")),
                (_, used) => Ok(used),
            };
        }
        if raw.is_ascii()
            && let Ok(ascii) = str::from_utf8(raw)
        {
            text.push_str(ascii);
            return Ok(raw.len());
        }
        let ready = &raw[..if self.is_finished { raw.len() } else { decidable_length(raw) }];
        for line in ready.split_inclusive(|&byte| byte == b'\n') {
            match str::from_utf8(line) {
                Ok(valid) if self.has_windows_1252 && !self.has_utf_8 && is_valid_by_chance(valid) => {
                    self.decode_odd_line(line, text)
                }
                Ok(line) => {
                    self.has_utf_8 |= !line.is_ascii();
                    text.push_str(line);
                }
                Err(error) if self.has_utf_8 && error.error_len().is_none() => {
                    return Err(io::Error::other("it is cut off in the middle of a character"));
                }
                Err(_) => self.decode_odd_line(line, text),
            }
        }
        Ok(ready.len())
    }

    fn decode_odd_line(&mut self, line: &[u8], text: &mut String) {
        self.has_windows_1252 = true;
        if !self.has_utf_8 {
            return text.push_str(&WINDOWS_1252.decode_without_bom_handling(line).0);
        }
        for chunk in line.utf8_chunks() {
            text.push_str(chunk.valid());
            text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
        }
    }

    fn mend_line_ends(&mut self, text: &mut String, start: usize) {
        let new = &text.as_bytes()[start..];
        if self.has_bare_returns.is_none()
            && let Some(end) = memchr::memchr2(b'\r', b'\n', new)
        {
            self.has_bare_returns =
                Some(new[end] == b'\r' && new.get(end + 1).is_some_and(|next| !b"\r\n".contains(next)));
        }
        if self.has_bare_returns == Some(true) {
            let mended = text[start..].replace("\r\n", "\n").replace('\r', "\n");
            text.replace_range(start.., &mended);
        }
    }
}

/// Whether all that is not ASCII looks like the end of a word in Windows-1252, such as `ß…` or `É”`.
fn is_valid_by_chance(line: &str) -> bool {
    line.char_indices().filter(|(_, character)| !character.is_ascii()).all(|(at, character)| {
        ('\u{180}'..'\u{800}').contains(&character) && line[..at].ends_with(|last: char| last.is_ascii_alphabetic())
    })
}

/// How much of `raw` can be decoded without what follows: whole lines, or whole characters of a very long one.
fn decidable_length(raw: &[u8]) -> usize {
    match memchr::memrchr2(b'\n', b'\r', raw) {
        Some(end) => end + 1,
        None if raw.len() < BLOCK_BYTES => 0,
        None => (raw.len() - 4..raw.len()).rfind(|&at| raw[at] & 0xc0 != 0x80).unwrap_or(raw.len()),
    }
}

/// Enough bytes to tell the format by, without waiting for more than a line of a pipe.
fn first_bytes(bytes: &mut Bytes) -> io::Result<Vec<u8>> {
    let (mut start, mut block) = (Vec::new(), [0; FIRST_BLOCK_BYTES]);
    while start.len() < 4 && !start.contains(&b'\n') {
        match read_once(bytes, &mut block)? {
            0 => break,
            count => start.extend_from_slice(&block[..count]),
        }
    }
    Ok(start)
}

fn read_once(bytes: &mut Bytes, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match bytes.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // Another process that shares the pipe has made it non-blocking.
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                std::thread::sleep(std::time::Duration::from_millis(5))
            }
            result => return result,
        }
    }
}

/// Unpacks one member after the other, and says in its errors that they concern the packing. `None` at the end.
struct Gunzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Gunzip<R> {
    fn unpack(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 {
                return Ok(count);
            }
            // Tapes and some archivers pad with zeros.
            match member.get_mut().fill_buf()?.first() {
                None => self.0 = None,
                Some(0) => member.get_mut().consume(1),
                Some(_) => self.0 = self.0.take().map(|done| GzDecoder::new(done.into_inner())),
            }
        }
        Ok(0)
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.unpack(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("the gzip data is cut off"),
            ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                io::Error::other(format!("the gzip data is damaged ({error})"))
            }
            _ => error,
        })
    }
}
