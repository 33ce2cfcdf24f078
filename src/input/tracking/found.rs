//! A file as it was found in a folder, and questions about its content.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::files::{self, FileId, checksum};
use crate::input::bookmark::{Fingerprint, Trail, WINDOW_BYTES};
use crate::input::decode::{GZIP, blame_gzip, bytes_from, window_before};
use crate::input::glob;
use crate::input::source::{Source, reopen};

#[derive(Clone)]
pub struct Found {
    pub path: PathBuf,
    pub metadata: Metadata,
    /// Keeps it readable when it is renamed or deleted.
    pub handle: Option<Arc<File>>,
    /// Whether the request still names it.
    pub is_listed: bool,
}

impl Found {
    pub fn id(&self) -> FileId {
        files::id_of(&self.metadata)
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn differs_from(&self, other: &Metadata) -> bool {
        (self.metadata.len(), self.metadata.modified().ok()) != (other.len(), other.modified().ok())
    }

    pub fn open(&mut self) -> io::Result<()> {
        if self.handle.is_none() {
            self.handle = Some(Arc::new(reopen(&self.path, &self.metadata)?));
        }
        Ok(())
    }

    pub fn source(&self) -> Source {
        Source::as_seen(&self.path, &self.metadata, self.handle.clone())
    }
}

/// The ordinary files that a path or a glob names now, sorted by name.
pub fn list(pattern: &Path) -> io::Result<Vec<Found>> {
    let is_glob = glob::is_pattern(&pattern.to_string_lossy()) && !pattern.exists();
    let mut found = Vec::new();
    for path in if is_glob { glob::expand(pattern)? } else { vec![pattern.to_owned()] } {
        if let Ok(metadata) = path.metadata()
            && metadata.is_file()
        {
            found.push(Found { path, metadata, handle: None, is_listed: true });
        }
    }
    Ok(found)
}

/// Identifies a gzip file without unpacking it: its last bytes have the checksum and the length of its content.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    length: u64,
    tail: u32,
}

/// Looks into a file, as little as it can.
pub struct Probe {
    source: Source,
    /// The first bytes, after unpacking.
    pub head: Vec<u8>,
    /// `None` unless it is gzipped.
    pub seal: Option<Seal>,
    /// The fingerprint of all of it, once that is known.
    pub whole: Option<Fingerprint>,
    head_checksums: hashbrown::HashMap<usize, u32>,
}

impl Probe {
    pub fn new(found: &Found) -> io::Result<Probe> {
        let mut found = found.clone();
        found.open()?;
        let source = found.source();
        let read_head = |is_packed| -> io::Result<Vec<u8>> {
            let mut head = Vec::with_capacity(WINDOW_BYTES);
            bytes_from(0, &source, is_packed)?.take(WINDOW_BYTES as u64).read_to_end(&mut head)?;
            Ok(head)
        };
        let (mut head, mut seal) = (read_head(false)?, None);
        if head.starts_with(GZIP) {
            let length = found.metadata.len();
            head = read_head(true).map_err(blame_gzip)?;
            seal = Some(Seal { length, tail: checksum(&window_before(length, &source, false)?.0) });
        }
        Ok(Probe { source, head, seal, whole: None, head_checksums: Default::default() })
    }

    /// For a gzip file, this unpacks all of it, and fails if it is still being written.
    pub fn whole(&mut self) -> io::Result<Fingerprint> {
        if let Some(whole) = self.whole {
            return Ok(whole);
        }
        if self.seal.is_none() {
            let offset = self.source.length.unwrap_or(0);
            let tail = checksum(&window_before(offset, &self.source, false)?.0);
            return Ok(*self.whole.insert(Fingerprint { offset, head: checksum(&self.head), tail }));
        }
        let (mut bytes, mut trail, mut buffer) =
            (bytes_from(0, &self.source, true)?, Trail::default(), vec![0; 64 << 10]);
        loop {
            match bytes.read(&mut buffer).map_err(blame_gzip)? {
                0 => return Ok(*self.whole.insert(trail.fingerprint())),
                count => trail.push(&buffer[..count]),
            }
        }
    }

    /// Whether the file starts with the bytes of that fingerprint.
    pub fn starts_with(&mut self, part: Fingerprint) -> io::Result<bool> {
        let Some(head) = self.head.get(..part.window_bytes()) else { return Ok(false) };
        if *self.head_checksums.entry(head.len()).or_insert_with(|| checksum(head)) != part.head {
            return Ok(false);
        }
        let whole = self.whole()?;
        if whole.offset <= part.offset {
            return Ok(whole == part);
        }
        Ok(checksum(&window_before(part.offset, &self.source, self.seal.is_some())?.0) == part.tail)
    }
}
