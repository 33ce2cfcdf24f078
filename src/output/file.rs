//! A file that the lines of a run go to, and how a later run finds its place in it.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::files::{self, checksum};

/// So many bytes before the saved length tell that a file is still the one that was written.
const TAIL_BYTES: u64 = 4096;

/// How much of an output file belongs to a saved state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// As it was given.
    pub name: String,
    pub length: u64,
    tail: u32,
}

#[derive(Clone)]
pub struct OutputFile {
    pub path: PathBuf,
    pub metadata: Metadata,
    file: Arc<File>,
    /// Otherwise it is a pipe, a device or a standard stream, and can only be written on.
    pub is_ordinary: bool,
}

impl OutputFile {
    /// Creates it if need be, and changes nothing in it.
    pub fn open(path: &Path) -> io::Result<OutputFile> {
        let open = || {
            let stream = files::standard_stream(path);
            let is_ordinary = stream.is_none() && path.metadata().ok().is_none_or(|metadata| metadata.is_file());
            let file =
                stream.map_or_else(|| File::options().read(is_ordinary).append(true).create(true).open(path), Ok)?;
            Ok(OutputFile { path: path.to_owned(), metadata: file.metadata()?, file: Arc::new(file), is_ordinary })
        };
        open().map_err(|error| blame(path, &error))
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn cut_back(&self, length: u64) -> io::Result<()> {
        self.file.set_len(length).map_err(|error| blame(&self.path, &error))
    }

    /// Whether it starts with what was written up to the mark, under whatever name.
    pub fn has(&self, mark: &Mark) -> bool {
        (mark.length > 0 || mark.name == self.name()) && self.tail(mark.length).is_ok_and(|tail| tail == mark.tail)
    }

    /// Marks all that has been written.
    pub fn mark(&self) -> io::Result<Mark> {
        let mark = |length| Ok(Mark { name: self.name(), length, tail: self.tail(length)? });
        self.file.metadata().and_then(|metadata| mark(metadata.len())).map_err(|error| blame(&self.path, &error))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data().map_err(|error| blame(&self.path, &error))
    }

    fn tail(&self, length: u64) -> io::Result<u32> {
        let mut tail = vec![0; length.min(TAIL_BYTES) as usize];
        let start = length - tail.len() as u64;
        if files::read_at(&self.file, &mut tail, start)? < tail.len() {
            return Err(io::Error::other("it has become shorter"));
        }
        Ok(checksum(&tail))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| blame(&self.path, &error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn blame(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("`{}`: {error}", path.display()))
}
