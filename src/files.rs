//! Finding and writing files.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

pub use system::{id_of, read_at, standard_input, standard_stream, wait_for_bytes};

/// Tells a file from all others that exist at the same time, whatever its name.
pub type FileId = (u64, u64);

/// CRC-32, as gzip has it.
pub fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// The folder that a file is in.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a result, such as a picture, to the file that the user named for it. An ordinary file is [`replace`]d.
///
/// A name such as `/dev/stdout` or `/dev/fd/3` stands for a stream that the shell has opened. The content is added to
/// that stream, also if it leads to an ordinary file.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    if let Some(mut stream) = system::standard_stream(path) {
        return stream.write_all(content);
    }
    if path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd") {
        return File::options().append(true).open(path)?.write_all(content);
    }
    replace(path, content)
}

/// Gives the file at `path` a new content, so that a crash or a full disk leaves the old or the new one on disk.
///
/// The file keeps its owner, permissions and links. A device or a pipe is just written to.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return std::fs::write(path, content);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut draft = tempfile::Builder::new().make_in(folder_of(&path), |path| File::create_new(path))?;
    let mut can_rename = true;
    if let Some(metadata) = &existing {
        can_rename = system::can_stand_in(draft.as_file(), metadata);
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file_mut().write_all(content)?;
    draft.as_file().sync_all()?;
    if can_rename {
        return draft.persist(&path).map(drop).map_err(|failure| failure.error);
    }
    // The file itself has to be overwritten, and the draft is the copy that outlives a failure.
    let mut file = File::options().write(true).open(&path)?;
    make_room(&mut file, content.len())?;
    if let Err(error) = overwrite(&mut file, content) {
        let (_, copy) = draft.keep().map_err(|failure| failure.error)?;
        return Err(io::Error::other(format!("{error}; the new content is in `{}`", copy.display())));
    }
    Ok(())
}

/// Pads the file to `length` bytes, or leaves it as it was if the disk is full.
fn make_room(file: &mut File, length: usize) -> io::Result<()> {
    let old_length = file.seek(io::SeekFrom::End(0))?;
    let padding = vec![b' '; length.saturating_sub(old_length as usize)];
    let padded = file.write_all(&padding).and_then(|()| file.sync_all());
    if padded.is_err() {
        file.set_len(old_length)?;
    }
    padded
}

fn overwrite(file: &mut File, content: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(content)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}

#[cfg(unix)]
mod system {
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::fs::{FileExt, MetadataExt, fchown};
    use std::time::Duration;

    use super::{File, FileId, Metadata, Path, io};

    pub fn id_of(metadata: &Metadata) -> FileId {
        (metadata.dev(), metadata.ino())
    }

    pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.read_at(buffer, offset)
    }

    /// Without the buffer of the standard library, which would hide bytes from [`wait_for_bytes`].
    pub fn standard_input() -> io::Result<File> {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    }

    /// Returns whether a read would return at once.
    pub fn wait_for_bytes(pipe: &File, longest: Duration) -> bool {
        let mut request = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `request` is one valid entry.
        unsafe { libc::poll(&raw mut request, 1, longest.as_millis() as libc::c_int) > 0 }
    }

    /// Standard output or standard error, if `path` names what it is connected to.
    pub fn standard_stream(path: &Path) -> Option<File> {
        let named = path.metadata().ok()?;
        let is_named = |stream: &File| stream.metadata().is_ok_and(|it| id_of(&it) == id_of(&named));
        let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
        streams.into_iter().flatten().map(File::from).find(is_named)
    }

    /// Gives `draft` the owner of the `old` file, and says whether renaming it over that file would lose nothing.
    pub fn can_stand_in(draft: &File, old: &Metadata) -> bool {
        fchown(draft, Some(old.uid()), Some(old.gid())).is_ok() && old.nlink() == 1
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::fs::{FileExt, MetadataExt};
    use std::os::windows::io::AsHandle;

    use super::{File, FileId, Metadata, Path, io};

    pub fn id_of(metadata: &Metadata) -> FileId {
        (0, metadata.creation_time())
    }

    pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.seek_read(buffer, offset)
    }

    pub fn standard_input() -> io::Result<File> {
        io::stdin().as_handle().try_clone_to_owned().map(File::from)
    }

    pub fn wait_for_bytes(_: &File, _: std::time::Duration) -> bool {
        true
    }

    pub fn standard_stream(_: &Path) -> Option<File> {
        None
    }

    pub fn can_stand_in(_: &File, _: &Metadata) -> bool {
        true
    }
}

pub fn is_program(path: &Path) -> bool {
    path.extension().is_some_and(|suffix| suffix == "lars" || suffix == "tdn")
}

/// The `.lars` and `.tdn` files among the first `limit` entries below `folder`, nearer ones first, and an error for each
/// folder that cannot be listed. Hidden entries and links to folders are passed over.
pub fn programs_below(folder: &Path, mut limit: usize) -> Vec<io::Result<PathBuf>> {
    let (mut found, mut folders) = (Vec::new(), VecDeque::from([folder.to_owned()]));
    while let Some(folder) = folders.pop_front().filter(|_| limit > 0) {
        let listed = folder.read_dir().and_then(|entries| entries.take(limit).collect::<io::Result<Vec<_>>>());
        let mut entries = listed.map_err(|error| found.push(Err(error))).unwrap_or_default();
        limit -= entries.len();
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            if entry.file_type().is_ok_and(|type_| type_.is_dir()) {
                folders.push_back(entry.path());
            } else if is_program(&entry.path()) {
                found.push(Ok(entry.path()));
            }
        }
    }
    found
}
