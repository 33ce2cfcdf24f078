//! `tidelog run` as a service: output files, followed files, live input, saved state, crashes and clusters.

#[path = "../common/mod.rs"]
mod common;

mod broker;
mod cluster;
mod crashes;
mod cuts;
mod follow;
mod format;
mod outputs;
mod state;

use std::fs::File;
use std::io::Write;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use common::{Finished, Folder};

/// Counts the hits of each user within four ticks.
const BUSY: &str = "stream hit(who). busy(W, N) :- N = #count { T : [range 3] @T hit(W) }.";

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

impl Folder {
    fn feed(&self, line: &str, stdin: &str) -> Finished {
        self.pipe(&words(line), stdin)
    }

    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let file = File::options().append(true).create(true).open(self.path().join(name));
        file.unwrap().write_all(bytes.as_ref()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        std::fs::rename(self.path().join(from), self.path().join(to)).unwrap();
    }

    fn gzip(&self, name: &str) {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(self.read(name).as_bytes()).unwrap();
        self.write(&format!("{name}.gz"), packer.finish().unwrap());
        std::fs::remove_file(self.path().join(name)).unwrap();
    }

    fn read_if_there(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap_or_default()
    }

    /// Starts a run that prints to the files `stdout` and `stderr`.
    fn start(&self, line: &str) -> Running {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(self.path().join(name)).unwrap());
        Running(self.command(&words(line)).stdout(stdout).stderr(stderr).spawn().unwrap())
    }

    #[track_caller]
    fn wait_for(&self, name: &str, text: &str) {
        let started = Instant::now();
        while !self.read_if_there(name).contains(text) {
            let (found, errors) = (self.read_if_there(name), self.read_if_there("stderr"));
            assert!(started.elapsed().as_secs() < 60, "`{name}` lacks {text:?}:\n{found}\n{errors}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

struct Running(Child);

impl Running {
    fn send(&mut self, text: &str) {
        self.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(self.0.id() as libc::pid_t, signal) };
    }

    fn stop(mut self, signal: i32) -> ExitStatus {
        // Waiting would close the pipe.
        let _stdin = self.0.stdin.take();
        self.signal(signal);
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
