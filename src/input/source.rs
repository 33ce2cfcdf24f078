//! Where bytes come from: a file, which can be read twice, or a pipe, which cannot.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::bookmark::Extent;
use super::pipe::Pipe;
use super::{Error, glob};
use crate::files;

#[derive(Clone, Default)]
pub struct Source {
    /// For messages.
    pub name: Arc<str>,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// As it was at the start; `None` for a pipe.
    pub length: Option<u64>,
    /// Otherwise a file is opened for each read, since a glob may name more than can be open at once.
    pub stays_open: bool,
    pub progress: Arc<Progress>,
    /// `None` for a file that is read whole, by a run that neither follows it nor saves its place.
    pub extent: Option<Arc<Extent>>,
    snapshot: Arc<Mutex<Option<Snapshot>>>,
    pipe: Arc<OnceLock<Arc<File>>>,
}

/// How many bytes of the files have been read, and will be.
#[derive(Default)]
pub struct Progress {
    pub done: AtomicU64,
    pub total: AtomicU64,
}

/// A file as it was first opened. Only this much of it is read, so that every pass sees the same rows of a growing log.
struct Snapshot {
    metadata: Metadata,
    file: Option<Arc<File>>,
    has_changed: bool,
}

impl Source {
    pub fn new(path: &Path) -> Result<Source, Error> {
        let stdin = Source { name: "stdin".into(), stays_open: true, ..Source::default() };
        if path == Path::new("-") {
            return Ok(stdin);
        }
        let name: Arc<str> = path.display().to_string().into();
        let metadata = path.metadata().map_err(|error| Error::unreadable(&name, error))?;
        if metadata.is_dir() {
            return Err(Error::unreadable(&name, "it is a folder"));
        }
        // The files that a kernel makes up claim to be empty.
        let is_empty = || File::open(path).and_then(|mut file| file.read(&mut [0])).is_ok_and(|count| count == 0);
        let length = Some(metadata.len()).filter(|&length| metadata.is_file() && (length > 0 || is_empty()));
        Ok(Source { name, path: Some(path.to_owned()), length, ..stdin })
    }

    /// A file as it was when `metadata` was taken. Without a `handle`, it is opened for each read.
    pub fn as_seen(path: &Path, metadata: &Metadata, handle: Option<Arc<File>>) -> Source {
        Source {
            name: path.display().to_string().into(),
            path: Some(path.to_owned()),
            length: Some(metadata.len()),
            stays_open: handle.is_some(),
            snapshot: Arc::new(Mutex::new(Some(Snapshot {
                metadata: metadata.clone(),
                file: handle,
                has_changed: false,
            }))),
            ..Source::default()
        }
    }

    /// Stands for a file that is no longer there, or for a table in memory, in messages about its rows.
    pub fn absent(name: &str) -> Source {
        Source { name: name.into(), length: Some(0), ..Source::default() }
    }

    /// The file of that name or, if there is none, the files that match it as a glob, sorted by name.
    pub fn matching(path: &Path) -> Result<Vec<Source>, Error> {
        let pattern = path.to_string_lossy();
        if !glob::is_pattern(&pattern) || path.exists() {
            return Ok(vec![Source::new(path)?]);
        }
        let mut sources = Vec::new();
        for found in glob::expand(path).map_err(|error| Error::unreadable(&pattern, error))? {
            if !Path::new(".").join(&found).is_dir() {
                sources.push(Source::new(&found)?);
            }
        }
        if sources.is_empty() { Err(Error::unreadable(&pattern, "no file matches this pattern")) } else { Ok(sources) }
    }

    pub fn is_pipe(&self) -> bool {
        self.length.is_none()
    }

    /// The name without folder or suffixes.
    pub fn stem(&self) -> &str {
        let name = Path::new(&*self.name);
        name.file_prefix().and_then(|prefix| prefix.to_str()).unwrap_or(&self.name)
    }

    /// A pipe gives up once `stop` is set.
    pub fn open(&self, stop: Option<&Arc<AtomicBool>>) -> io::Result<Box<dyn Read + Send>> {
        if !self.is_pipe() {
            return Ok(self.open_at(0));
        }
        let file = Arc::new(self.path.as_ref().map_or_else(files::standard_input, File::open)?);
        self.pipe.set(file.clone()).ok();
        Ok(Box::new(Pipe::new(file, stop.cloned())))
    }

    /// Only for a file.
    pub fn open_at(&self, offset: u64) -> Box<dyn Read + Send> {
        let path = self.path.clone().unwrap_or_default();
        Box::new(FileReader { path, source: self.clone(), offset, last_bytes: Vec::new() })
    }

    /// Waits for a pipe that is open, and returns whether it has more bytes or has ended.
    pub fn wait_for_bytes(&self, longest: Duration) -> bool {
        self.pipe.get().is_none_or(|pipe| files::wait_for_bytes(pipe, longest))
    }

    /// Whether a read has failed, as it does when a file is truncated or moved away under its reader.
    pub fn has_changed(&self) -> bool {
        let snapshot = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        snapshot.as_ref().is_some_and(|snapshot| snapshot.has_changed)
    }
}

struct FileReader {
    path: PathBuf,
    source: Source,
    offset: u64,
    /// In an extent: the last few bytes that were read.
    last_bytes: Vec<u8>,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let shared = Arc::clone(&self.source.snapshot);
        let mut snapshot = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshot = match &mut *snapshot {
            Some(snapshot) => snapshot,
            unopened => {
                let file = File::open(&self.path)?;
                unopened.insert(Snapshot { metadata: file.metadata()?, file: Some(Arc::new(file)), has_changed: false })
            }
        };
        let left = snapshot.metadata.len().saturating_sub(self.offset);
        let most = buffer.len().min(left.try_into().unwrap_or(usize::MAX));
        let mut count = 0;
        if most > 0 {
            count = self.read_from(snapshot, &mut buffer[..most]).inspect_err(|_| snapshot.has_changed = true)?;
        }
        if !self.source.stays_open {
            snapshot.file = None;
        }
        self.offset += count as u64;
        self.source.progress.done.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

impl FileReader {
    fn read_from(&mut self, snapshot: &mut Snapshot, buffer: &mut [u8]) -> io::Result<usize> {
        const LAST_BYTES: usize = 128;
        let file = match &mut snapshot.file {
            Some(file) => file,
            closed => closed.insert(Arc::new(reopen(&self.path, &snapshot.metadata)?)),
        };
        let count = files::read_at(file, buffer, self.offset)?;
        if count == 0 {
            return Err(io::Error::other("it became shorter while it was read"));
        }
        if self.source.extent.is_some() {
            // A log that was truncated may already have grown past this place again.
            let again = &mut [0; LAST_BYTES][..self.last_bytes.len()];
            files::read_at(file, again, self.offset - again.len() as u64)?;
            if *again != self.last_bytes {
                return Err(io::Error::other("it was rewritten while it was read"));
            }
            buffer[count.saturating_sub(LAST_BYTES)..count].clone_into(&mut self.last_bytes);
        }
        Ok(count)
    }
}

/// Opens `path`, if it still names the file that it `first` named.
pub fn reopen(path: &Path, first: &Metadata) -> io::Result<File> {
    let identity = |metadata: &Metadata| (files::id_of(metadata), metadata.created().ok());
    let file = File::open(path)?;
    if identity(&file.metadata()?) != identity(first) {
        return Err(io::Error::other("it was replaced while it was read"));
    }
    Ok(file)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_it_was_when_it_was_first_opened() {
        let folder = tempfile::tempdir().unwrap();
        let (path, draft) = (folder.path().join("log"), folder.path().join("draft"));
        let replace = |text: &str| std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, &path)).unwrap();
        let read = |source: &Source| io::read_to_string(source.open(None)?);
        replace("old");
        let held = Source::new(&path).unwrap();
        let closed = Source { stays_open: false, ..Source::new(&path).unwrap() };
        replace("longer");
        assert_eq!([read(&held).unwrap(), read(&closed).unwrap()], ["longer"; 2]);
        replace("the third");
        assert_eq!(read(&held).unwrap(), "longer");
        assert_eq!(read(&closed).unwrap_err().to_string(), "it was replaced while it was read");
    }
}
