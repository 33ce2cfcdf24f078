//! The README, the pages in `docs/` and the examples do what they say.

#[path = "../common/mod.rs"]
mod common;
mod examples;
mod pages;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use common::Folder;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The files under a folder of the project, by their paths from its root.
fn files_under(folder: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{folder}/**/*", glob::Pattern::escape(ROOT));
    let files = glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|path| path.is_file());
    files.map(|path| path.strip_prefix(ROOT).unwrap().to_path_buf()).collect()
}

fn read(file: &Path) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(file)).unwrap()
}

/// A scratch folder with what a reader finds in a fresh clone.
fn checkout() -> Folder {
    let folder = Folder::with(&[]);
    for file in [files_under("examples"), files_under("stdlib")].concat() {
        folder.write(file.to_str().unwrap(), read(&file));
    }
    folder
}

/// What a terminal would show for a shell command, and its exit code.
fn shell(folder: &Folder, command: &str) -> (String, i32) {
    let binaries = Path::new(env!("CARGO_BIN_EXE_tidelog")).parent().unwrap();
    let output = Command::new("sh")
        .args(["-c", &format!("exec 2>&1\n{command}")])
        .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .output()
        .unwrap();
    (String::from_utf8(output.stdout).unwrap(), output.status.code().unwrap_or(-1))
}
