//! Where bytes come from: a file, which can be read twice, or a pipe, which cannot.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Error;

#[derive(Clone)]
pub struct Source {
    /// For messages.
    pub name: Arc<str>,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// `None` for a pipe. Only this much of a file is read, so that every pass sees the same rows of a growing log.
    pub length: Option<u64>,
    pub progress: Arc<Progress>,
}

/// How many bytes of the files have been read, and will be.
#[derive(Default)]
pub struct Progress {
    pub done: AtomicU64,
    pub total: AtomicU64,
}

impl Source {
    pub fn new(path: &Path) -> Result<Source, Error> {
        if path == Path::new("-") {
            return Ok(Source { name: "stdin".into(), path: None, length: None, progress: Arc::default() });
        }
        let name: Arc<str> = path.display().to_string().into();
        let metadata = path.metadata().map_err(|error| Error::unreadable(&name, error))?;
        if metadata.is_dir() {
            return Err(Error::unreadable(&name, "it is a folder"));
        }
        // The files that a kernel makes up claim to be empty.
        let is_empty = || File::open(path).and_then(|mut file| file.read(&mut [0])).is_ok_and(|count| count == 0);
        let length = Some(metadata.len()).filter(|&length| metadata.is_file() && (length > 0 || is_empty()));
        Ok(Source { name, path: Some(path.to_owned()), length, progress: Arc::default() })
    }

    /// The file of that name or, if there is none, the files that match it as a glob, sorted by name.
    pub fn matching(path: &Path) -> Result<Vec<Source>, Error> {
        let Some(pattern) = path.to_str().filter(|pattern| pattern.contains(['*', '?', '[']) && !path.exists()) else {
            return Ok(vec![Source::new(path)?]);
        };
        let as_a_shell = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let mut sources = Vec::new();
        for found in glob::glob_with(pattern, as_a_shell).map_err(|error| Error::unreadable(pattern, error))? {
            let found = found.map_err(|error| Error::unreadable(pattern, error))?;
            if !found.is_dir() {
                sources.push(Source::new(&found)?);
            }
        }
        if sources.is_empty() { Err(Error::unreadable(pattern, "no file matches this pattern")) } else { Ok(sources) }
    }

    pub fn is_pipe(&self) -> bool {
        self.length.is_none()
    }

    /// The name without folder or suffixes.
    pub fn stem(&self) -> &str {
        let name = Path::new(&*self.name);
        name.file_prefix().and_then(|prefix| prefix.to_str()).unwrap_or(&self.name)
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match (&self.path, self.length) {
            (None, _) => Box::new(io::stdin()),
            (Some(path), None) => Box::new(File::open(path)?),
            (Some(path), Some(length)) => {
                Box::new(Measured { file: Some(File::open(path)?.take(length)), progress: self.progress.clone() })
            }
        })
    }
}

struct Measured {
    /// Closed with its last byte, since a glob may name more small files than can be open at once.
    file: Option<io::Take<File>>,
    progress: Arc<Progress>,
}

impl Read for Measured {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(file) = &mut self.file else { return Ok(0) };
        let count = file.read(buffer)?;
        if file.limit() == 0 {
            self.file = None;
        } else if count == 0 && !buffer.is_empty() {
            return Err(io::Error::other("it became shorter while it was read"));
        }
        self.progress.done.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
