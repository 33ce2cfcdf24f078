//! Files in a folder that change all at once, or not at all.
//!
//! The *manifest* names the *segments* with their lengths and checksums. A commit writes new segments and syncs them,
//! renames a new manifest over the old one, syncs the folder, and only then removes what is no longer named. No byte that
//! a manifest covers is ever written again: the journal, the one segment that grows, does so past its recorded length.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Error;
use crate::files::{checksum, folder_of};
use crate::output::Mark;

const VERSION: u32 = 1;
const MAGIC: &str = "tidelog state ";
const MANIFEST: &str = "manifest";
const DRAFT: &str = "manifest.new";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Reasoner,
    Input,
    Journal,
    Tables,
    Consequences,
}

impl Part {
    const ALL: [Part; 5] = [Part::Reasoner, Part::Input, Part::Journal, Part::Tables, Part::Consequences];

    fn file_name(self, commit: u64) -> String {
        format!("{commit}.{self:?}").to_lowercase()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Counts the commits.
    commit: u64,
    /// An empty one is left out.
    segments: BTreeMap<Part, Segment>,
    outputs: Vec<Mark>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Segment {
    /// The commit that began it.
    commit: u64,
    length: u64,
    checksum: u32,
}

impl Manifest {
    fn to_text(&self) -> String {
        let text = format!("{MAGIC}{VERSION}\n{}\n", serde_json::to_string(self).expect("JSON can hold a manifest"));
        format!("{text}{:08x}\n", checksum(text.as_bytes()))
    }

    pub fn from_bytes(bytes: &[u8], path: &Path) -> Result<Manifest, Error> {
        let text = String::from_utf8_lossy(bytes);
        let version = text.lines().next().and_then(|line| line.strip_prefix(MAGIC)?.parse::<u32>().ok());
        match version {
            Some(VERSION) => {}
            Some(version) if version > VERSION => {
                return Err(Error(format!(
                    "`{}` is of format {version}, which is newer than this tidelog: it reads up to format {VERSION}",
                    path.display()
                )));
            }
            _ => return Err(Error::damaged(path, "it does not start as a manifest does")),
        }
        let (covered, last_line) = bytes.split_at(bytes.len() - "01234567\n".len());
        if last_line != format!("{:08x}\n", checksum(covered)).as_bytes() {
            return Err(Error::damaged(path, "its checksum is wrong"));
        }
        serde_json::from_str(text.lines().nth(1).unwrap_or_default()).map_err(|error| Error::damaged(path, error))
    }
}

/// What a commit changes.
#[derive(Default)]
pub struct Commit {
    pub replaced: Vec<(Part, Vec<u8>)>,
    /// Is added to the journal.
    pub rows: Vec<u8>,
    /// The files must have been synced.
    pub outputs: Option<Vec<Mark>>,
}

/// A folder that no other process has while this lives.
pub struct Folder {
    path: PathBuf,
    manifest: Manifest,
    /// The checksum of the journal so far, if this process has begun it.
    journal: flate2::Crc,
    _lock: File,
}

impl Folder {
    /// Makes the folder if there is none.
    pub fn open(path: &Path) -> Result<Folder, Error> {
        let lock_path = path.join("lock");
        let lock = fs::create_dir_all(path).and_then(|()| File::options().append(true).create(true).open(&lock_path));
        let lock = lock.map_err(|error| Error::cannot("open", path, error))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error(format!("the state in `{}` is in use by another run", path.display())),
            TryLockError::Error(error) => Error::cannot("lock", &lock_path, error),
        })?;
        let mut folder =
            Folder { path: path.to_owned(), manifest: Manifest::default(), journal: flate2::Crc::new(), _lock: lock };
        let manifest = path.join(MANIFEST);
        match fs::read(&manifest) {
            Ok(bytes) => folder.manifest = Manifest::from_bytes(&bytes, &manifest)?,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::cannot("read", &manifest, error)),
            Err(_) if !folder.segment_files().is_empty() => return Err(Error::damaged(&manifest, "it is missing")),
            // A manifest comes before the first segment, so that its loss can be told from a crash.
            Err(_) => {
                folder.write_manifest(&Manifest::default())?;
                sync_folder(folder_of(path))?;
            }
        }
        Ok(folder)
    }

    pub fn is_empty(&self) -> bool {
        self.manifest.segments.is_empty()
    }

    pub fn outputs(&self) -> &[Mark] {
        &self.manifest.outputs
    }

    pub fn length(&self, part: Part) -> u64 {
        self.manifest.segments.get(&part).map_or(0, |segment| segment.length)
    }

    /// The file to blame for what is wrong with a part.
    pub fn path_of(&self, part: Part) -> PathBuf {
        let name = self.manifest.segments.get(&part).map(|segment| part.file_name(segment.commit));
        self.path.join(name.as_deref().unwrap_or(MANIFEST))
    }

    pub fn read(&self, part: Part) -> Result<Vec<u8>, Error> {
        let Some(segment) = self.manifest.segments.get(&part) else { return Ok(Vec::new()) };
        let path = self.path_of(part);
        let mut bytes = fs::read(&path).map_err(|error| Error::cannot("read", &path, error))?;
        if (bytes.len() as u64) < segment.length {
            return Err(Error::damaged(&path, format!("it has {} of its {} bytes", bytes.len(), segment.length)));
        }
        bytes.truncate(segment.length as usize);
        if checksum(&bytes) != segment.checksum {
            return Err(Error::damaged(&path, "its checksum is wrong"));
        }
        Ok(bytes)
    }

    /// The first commit must replace the journal. After an error the folder has the old state or the new one, and there
    /// must be no further commit.
    pub fn commit(&mut self, commit: Commit) -> Result<(), Error> {
        let mut manifest = self.manifest.clone();
        manifest.commit = manifest.commit.wrapping_add(1);
        manifest.outputs = commit.outputs.unwrap_or(manifest.outputs);
        if let Err(error) = self.write_segments(&mut manifest, &commit.replaced, &commit.rows) {
            // The disk may be full.
            self.remove_unnamed();
            return Err(error);
        }
        self.write_manifest(&manifest)?;
        self.manifest = manifest;
        self.remove_unnamed();
        Ok(())
    }

    fn write_segments(
        &mut self,
        manifest: &mut Manifest,
        replaced: &[(Part, Vec<u8>)],
        rows: &[u8],
    ) -> Result<(), Error> {
        let commit = manifest.commit;
        for (part, bytes) in replaced {
            manifest.segments.remove(part);
            if !bytes.is_empty() {
                write(&self.path.join(part.file_name(commit)), 0, bytes)?;
                manifest
                    .segments
                    .insert(*part, Segment { commit, length: bytes.len() as u64, checksum: checksum(bytes) });
            }
        }
        if !rows.is_empty() {
            let journal = manifest.segments.entry(Part::Journal).or_insert_with(|| {
                self.journal.reset();
                Segment { commit, length: 0, checksum: 0 }
            });
            write(&self.path.join(Part::Journal.file_name(journal.commit)), journal.length, rows)?;
            self.journal.update(rows);
            (journal.length, journal.checksum) = (journal.length + rows.len() as u64, self.journal.sum());
        }
        // The names of the segments must be on the disk before the manifest that has them.
        sync_folder(&self.path)
    }

    fn write_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        let (draft, path) = (self.path.join(DRAFT), self.path.join(MANIFEST));
        write(&draft, 0, manifest.to_text().as_bytes())?;
        fs::rename(&draft, &path).map_err(|error| Error::cannot("write", &path, error))?;
        sync_folder(&self.path)
    }

    /// The files with names such as this module gives. Any others are left alone.
    fn segment_files(&self) -> Vec<PathBuf> {
        let is_segment = |name: &str| {
            let commit = name.split('.').next().and_then(|number| number.parse().ok());
            commit.is_some_and(|commit| Part::ALL.iter().any(|part| part.file_name(commit) == name))
        };
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_name().to_str().is_some_and(is_segment)).map(|entry| entry.path()).collect()
    }

    fn remove_unnamed(&self) {
        let named = Part::ALL.map(|part| self.path_of(part));
        for path in self.segment_files().into_iter().filter(|path| !named.contains(path)) {
            // The next commit tries again.
            fs::remove_file(path).ok();
        }
    }
}

/// Keeps the first `offset` bytes of a file, puts `bytes` after them, and waits until they are on the disk.
fn write(path: &Path, offset: u64, bytes: &[u8]) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let mut file = File::options().write(true).create(true).truncate(offset == 0).open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)?;
        file.sync_data()
    };
    write().map_err(|error| Error::cannot("write", path, error))
}

/// Waits until the names in a folder are on the disk. Only Unix has a call for that.
pub fn sync_folder(path: &Path) -> Result<(), Error> {
    if cfg!(unix) {
        File::open(path).and_then(|folder| folder.sync_all()).map_err(|error| Error::cannot("write", path, error))?;
    }
    Ok(())
}
