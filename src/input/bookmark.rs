//! How far a file has been read, and which part of it is to be read next.
//!
//! A file that may grow is read in *extents*. Each is finite and goes through the usual readers, from the [`Bookmark`]
//! that the one before it left.

use serde::{Deserialize, Serialize};

use super::table::Carry;
use crate::files::checksum;
use crate::value::Tick;

/// How many bytes at each end of what was read go into a [`Fingerprint`].
pub const WINDOW_BYTES: usize = 4096;

/// Identifies the first `offset` bytes of a file, after unpacking. Checking it costs two small reads, however long the
/// file is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub offset: u64,
    /// The checksums of the first and of the last [`WINDOW_BYTES`].
    pub head: u32,
    pub tail: u32,
}

impl Fingerprint {
    pub fn window_bytes(&self) -> usize {
        self.offset.min(WINDOW_BYTES as u64) as usize
    }
}

/// Keeps the fingerprint of the bytes that pass.
#[derive(Default)]
pub struct Trail {
    fingerprint: Fingerprint,
    window: Vec<u8>,
}

impl Trail {
    /// `None` unless `window` is how those bytes end.
    pub fn after(fingerprint: Fingerprint, window: Vec<u8>) -> Option<Trail> {
        let is_right = window.len() == fingerprint.window_bytes() && checksum(&window) == fingerprint.tail;
        is_right.then_some(Trail { fingerprint, window })
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(WINDOW_BYTES - self.window.len()));
        if !first.is_empty() {
            self.window.extend_from_slice(first);
            self.fingerprint.head = checksum(&self.window);
        }
        let last = &rest[rest.len().saturating_sub(WINDOW_BYTES)..];
        self.window.drain(..last.len());
        self.window.extend_from_slice(last);
        self.fingerprint.tail = checksum(&self.window);
        self.fingerprint.offset += bytes.len() as u64;
    }
}

/// All that is needed to read on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    pub read: Fingerprint,
    /// The end of what was read, if it is less than a row, such as the lines of a quoted cell that is still open.
    pub rest: String,
    /// The line on which that starts.
    pub line: u64,
    /// The last line was taken to be whole although it had no line end.
    pub lacks_line_end: bool,
    pub carry: Carry,
}

impl Bookmark {
    pub fn end(&self) -> End {
        End { offset: self.read.offset, lacks_line_end: self.lacks_line_end }
    }
}

/// Where an earlier reading stopped.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct End {
    pub offset: u64,
    pub lacks_line_end: bool,
}

/// An extent that was read whole in order to sort it, and of which only the earlier rows have been handed on. The others
/// are not saved but read again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Backlog {
    pub from: Option<Bookmark>,
    pub to: End,
    /// These two are as they were for the first reading, so that each row gets the same tick again.
    pub floor: Tick,
    pub now: Option<Tick>,
    /// The rows up to this tick are not wanted again.
    pub done_through: Tick,
}

#[derive(Clone, Default)]
pub struct Extent {
    /// `None` for the start of the file.
    pub from: Option<Bookmark>,
    /// `None` for the length that the file had when it was looked at.
    pub to: Option<u64>,
    /// More may follow, so a last line without its line end is left unread.
    pub is_open: bool,
    /// It follows the rule for pipes, and is not sorted.
    pub is_streamed: bool,
    /// It has been read before, and only the facts without a time are wanted.
    pub is_for_background: bool,
    /// The wall clock for all its rows, if they may have to be read again.
    pub now: Option<Tick>,
    /// What the file before this one has settled about dates, for an extent at the start of a file.
    pub inherited: Option<Carry>,
}

impl Extent {
    /// The extent that an earlier reading covered.
    pub fn again(from: Option<Bookmark>, to: End) -> Extent {
        Extent { from, to: Some(to.offset), is_open: !to.lacks_line_end, ..Extent::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_does_not_depend_on_how_the_bytes_were_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..20_000).map(|_| random.u8(..)).collect();
        for most in [1, 700, 5000, 30_000] {
            let (mut trail, mut offset) = (Trail::default(), 0);
            while offset < bytes.len().min(300 * most) {
                let next = bytes.len().min(offset + random.usize(..=most));
                trail.push(&bytes[offset..next]);
                offset = next;
                let window = offset.min(WINDOW_BYTES);
                let (head, tail) = (checksum(&bytes[..window]), checksum(&bytes[offset - window..offset]));
                assert_eq!(trail.fingerprint(), Fingerprint { offset: offset as u64, head, tail });
            }
        }
    }
}
