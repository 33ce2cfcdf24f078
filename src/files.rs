//! Finding and writing files.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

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
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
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
    use std::os::fd::AsFd;
    use std::os::unix::fs::{MetadataExt, fchown};

    use super::{File, Metadata, Path, io};

    /// Standard output or standard error, if `path` names what it is connected to.
    pub fn standard_stream(path: &Path) -> Option<File> {
        let named = path.metadata().ok()?;
        let is_named =
            |stream: &File| stream.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (named.dev(), named.ino()));
        let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
        streams.into_iter().flatten().map(File::from).find(is_named)
    }

    /// Gives `draft` the owner of the `old` file, and says whether renaming it over that file would lose nothing.
    pub fn can_stand_in(draft: &File, old: &Metadata) -> bool {
        fchown(draft, Some(old.uid()), Some(old.gid())).is_ok() && old.nlink() == 1
    }
}

#[cfg(not(unix))]
mod system {
    use super::{File, Metadata, Path};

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
