//! Finding and writing files.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Replaces the file at `path` in one step, so that a crash or a full disk leaves either the old or the new content.
///
/// A link keeps pointing at the file, and the file keeps its permissions. A device or a pipe is just written to.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return std::fs::write(path, content);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map(drop).map_err(|failure| failure.error)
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
            } else if entry.path().extension().is_some_and(|suffix| suffix == "lars" || suffix == "tdn") {
                found.push(Ok(entry.path()));
            }
        }
    }
    found
}
