//! Runs the `tidelog` binary on files in a temporary folder.

// Each test file uses its own part of this.
#![allow(dead_code)]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// The seeds for a property test: `0..quick`, or the range in `TIDELOG_SEEDS`, as in `5000..90000`.
pub fn seeds(quick: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("TIDELOG_SEEDS") else { return 0..quick };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Finished {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Everything that the user sees, for snapshots.
impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.stdout)?;
        if !self.stderr.is_empty() {
            write!(f, "--- stderr\n{}", self.stderr)?;
        }
        if self.exit != 0 { write!(f, "--- exit {}", self.exit) } else { Ok(()) }
    }
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidelog"));
        command.args(arguments).current_dir(self.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Tests that were started in the background would hand on that SIGINT is ignored.
        #[cfg(unix)]
        // SAFETY: `signal` may be called between `fork` and `exec`.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
        command
    }

    /// Runs `tidelog` with the arguments in `line`, which are split at spaces.
    pub fn run(&self, line: &str) -> Finished {
        self.pipe(&line.split_whitespace().collect::<Vec<_>>(), "")
    }

    pub fn pipe(&self, arguments: &[&str], stdin: &str) -> Finished {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut input, stdin) = (child.stdin.take().unwrap(), stdin.to_owned());
        // A command may end without reading all of its input.
        std::thread::spawn(move || input.write_all(stdin.as_bytes()).ok());
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished { exit: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
