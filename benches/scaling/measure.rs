//! Writes inputs, runs the binary on them, and reports figures against their goals.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use fastrand::Rng;

const ROUNDS: usize = 5;

pub struct Bench {
    binary: PathBuf,
    folder: tempfile::TempDir,
    pub has_missed: bool,
}

/// A program, and the command to give it to.
pub struct Job {
    pub program: String,
    pub command: String,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak: f64,
    output: u64,
}

impl Bench {
    pub fn new() -> Bench {
        let binary = std::env::var_os("TIDELOG").unwrap_or(env!("CARGO_BIN_EXE_tidelog").into());
        Bench { binary: std::path::absolute(binary).unwrap(), folder: tempfile::tempdir().unwrap(), has_missed: false }
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Writes `NAME.csv`, with `row(i)` as its i-th row.
    pub fn table(&self, name: &str, header: &str, rows: u64, mut row: impl FnMut(u64, &mut Rng) -> String) {
        let mut file = BufWriter::new(File::create(self.folder.path().join(format!("{name}.csv"))).unwrap());
        let mut random = Rng::with_seed(name.bytes().map(u64::from).sum());
        writeln!(file, "{header}").unwrap();
        (0..rows).for_each(|index| writeln!(file, "{}", row(index, &mut random)).unwrap());
        file.flush().unwrap();
    }

    /// The least cost of each job over several rounds, all of which must print the same.
    pub fn costs<const N: usize>(&self, jobs: [Job; N]) -> [Cost; N] {
        let mut best = jobs.each_ref().map(|job| self.run(job));
        for _ in 1..ROUNDS {
            for (job, best) in jobs.iter().zip(&mut best) {
                let cost = self.run(job);
                assert_eq!(cost.output, best.output, "the output differs between runs of\n{}", job.program);
                best.seconds = best.seconds.min(cost.seconds);
                best.cpu_seconds = best.cpu_seconds.min(cost.cpu_seconds);
                best.peak = best.peak.min(cost.peak);
            }
        }
        best
    }

    #[expect(clippy::zombie_processes, reason = "`wait4` reaps the child, and tells what it used")]
    fn run(&self, job: &Job) -> Cost {
        let [printed, messages] = ["output", "messages"].map(|name| self.folder.path().join(name));
        self.write("p.lars", &job.program);
        let mut command = Command::new(&self.binary);
        command.args(job.command.split_whitespace()).current_dir(self.folder.path());
        command.stdout(File::create(&printed).unwrap()).stderr(File::create(&messages).unwrap());

        let start = Instant::now();
        let child = command.spawn().unwrap();
        let mut status = 0;
        // SAFETY: `rusage` is plain numbers, and both pointers are to locals.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
            usage
        };
        let seconds = start.elapsed().as_secs_f64();
        let messages = || std::fs::read_to_string(&messages).unwrap();
        assert_eq!(status, 0, "`tidelog {}` failed on\n{}\n{}", job.command, job.program, messages());

        // The output is not read whole, since a child's peak memory starts from this process's.
        let mut hasher = DefaultHasher::new();
        BufReader::new(File::open(printed).unwrap()).split(b'\n').for_each(|line| hasher.write(&line.unwrap()));
        let cpu = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
        Cost { seconds, cpu_seconds: cpu[0] + cpu[1], peak: usage.ru_maxrss as f64, output: hasher.finish() }
    }

    pub fn at_most(&mut self, what: &str, figure: f64, goal: f64) {
        self.has_missed |= figure > goal;
        println!("  {what:<58} {figure:>7.2}  at most {goal}{}", if figure > goal { "  MISSED" } else { "" });
    }

    /// How many times as long the second job takes as the first.
    pub fn slower(&mut self, what: &str, jobs: [Job; 2], goal: f64) {
        let [first, second] = self.costs(jobs);
        let what = format!("{what} ({:.2} s, {:.2} s)", first.seconds, second.seconds);
        self.at_most(&what, second.seconds / first.seconds, goal);
    }
}
