//! Where bytes come from: a file, which can be read twice, or a pipe, which cannot.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::{Error, glob};

#[derive(Clone)]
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
    snapshot: Arc<Mutex<Option<Snapshot>>>,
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
    file: Option<File>,
}

impl Source {
    pub fn new(path: &Path) -> Result<Source, Error> {
        let (progress, snapshot) = (Arc::default(), Arc::default());
        let stdin = Source { name: "stdin".into(), path: None, length: None, stays_open: true, progress, snapshot };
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

    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.path {
            None => Box::new(Pipe(io::stdin())),
            Some(path) if self.is_pipe() => Box::new(Pipe(File::open(path)?)),
            Some(path) => Box::new(FileReader { path: path.clone(), source: self.clone(), offset: 0 }),
        })
    }
}

struct FileReader {
    path: PathBuf,
    source: Source,
    offset: u64,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut snapshot = self.source.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshot = match &mut *snapshot {
            Some(snapshot) => snapshot,
            unopened => {
                let file = File::open(&self.path)?;
                unopened.insert(Snapshot { metadata: file.metadata()?, file: Some(file) })
            }
        };
        let mut count = 0;
        let left = snapshot.metadata.len() - self.offset;
        if left > 0 && !buffer.is_empty() {
            let file = match &mut snapshot.file {
                Some(file) => file,
                closed => closed.insert(reopen(&self.path, &snapshot.metadata)?),
            };
            file.seek(SeekFrom::Start(self.offset))?;
            count = file.take(left).read(buffer)?;
            if count == 0 {
                return Err(io::Error::other("it became shorter while it was read"));
            }
        }
        if !self.source.stays_open {
            snapshot.file = None;
        }
        self.offset += count as u64;
        self.source.progress.done.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

fn reopen(path: &Path, first: &Metadata) -> io::Result<File> {
    #[cfg(unix)]
    let identity = |metadata: &Metadata| (std::os::unix::fs::MetadataExt::ino(metadata), metadata.created().ok());
    #[cfg(not(unix))]
    let identity = |metadata: &Metadata| metadata.created().ok();
    let file = File::open(path)?;
    if identity(&file.metadata()?) != identity(first) {
        return Err(io::Error::other("it was replaced while it was read"));
    }
    Ok(file)
}

/// Waits for bytes even if another process that shares the pipe has made it non-blocking.
struct Pipe<R>(R);

impl<R: Read> Read for Pipe<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(2)),
                result => return result,
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_it_was_when_it_was_first_opened() {
        let folder = tempfile::tempdir().unwrap();
        let (path, draft) = (folder.path().join("log"), folder.path().join("draft"));
        let replace = |text: &str| std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, &path)).unwrap();
        let read = |source: &Source| io::read_to_string(source.open()?);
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
