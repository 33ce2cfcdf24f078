//! Reads the files that are not open, and notices when they change. Not every editor reports that.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::files::{is_program, programs_below};
use crate::input::read_text;

/// How many entries are searched below each of the two folders nearest to a file outside the workspace.
const MAX_SEARCHED_NEARBY: usize = 2_000;

/// The length of a file and when it was written; `None` if there is no such file.
type Stamp = Option<(u64, Option<SystemTime>)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

/// The files that have been read, or could not be, as they were then.
#[derive(Default)]
pub struct Disk(BTreeMap<PathBuf, Stamp>);

impl Disk {
    pub fn read(&mut self, path: &Path) -> io::Result<String> {
        self.0.entry(path.to_owned()).or_insert_with(|| stamp(path));
        // Reading a device or a pipe might never end.
        if path.metadata()?.is_file() { read_text(path) } else { Err(io::Error::other("it is not a plain file")) }
    }

    /// The files that have changed since they were read. Each is named once, until it is read again.
    pub fn take_changed(&mut self) -> Vec<PathBuf> {
        self.0.extract_if(.., |path, old| stamp(path) != *old).map(|(path, _)| path).collect()
    }
}

/// The programs that are likely to include `file`: those below its folder and that folder's parent, and those that lie
/// directly in a folder further up.
pub fn programs_near(file: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for (distance, folder) in file.ancestors().skip(1).enumerate() {
        if distance < 2 {
            found.extend(programs_below(folder, MAX_SEARCHED_NEARBY).into_iter().flatten());
        } else if let Ok(entries) = folder.read_dir() {
            let paths = entries.take(MAX_SEARCHED_NEARBY).flatten().map(|entry| entry.path());
            found.extend(paths.filter(|path| is_program(path)));
        }
    }
    found
}
