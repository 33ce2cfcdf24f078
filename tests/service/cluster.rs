//! Workers in one process and in several, on loopback or in network namespaces of their own.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use crate::common::Folder;
use crate::{BUSY, Running, words};

/// A key that changes, values of all kinds between the stages, and a count of everything.
const RULES: &str = "stream pay(who, whom).
    owed((B, 1.5), #concat(A, \"a text that is not short\")) :- [range 3] some pay(A, B).
    popular(P) :- #count { A : owed(P, A) } >= 2.
    total(N) :- N = #count { P, A : owed(P, A) }.";

fn payments() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..400).map(|row| format!("@{} pay(u{}, {}).\n", row / 8, random.u8(..20), random.u8(..20))).collect()
}

/// Addresses on which nothing listens.
fn addresses(count: usize) -> String {
    let listeners: Vec<TcpListener> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect::<Vec<_>>().join(",")
}

impl Folder {
    /// Starts process I, which prints to the files `outI` and `errI`.
    fn start_process(&self, mut command: Command, process: usize, secret: &str) -> Running {
        let [stdout, stderr] =
            ["out", "err"].map(|name| File::create(self.path().join(format!("{name}{process}"))).unwrap());
        command
            .args(["--process", &process.to_string()])
            .env("TIDELOG_CLUSTER_SECRET", secret)
            .current_dir(self.path());
        Running(command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr).spawn().unwrap())
    }

    fn join(&self, line: &str, cluster: &str, process: usize) -> Running {
        self.start_process(self.command(&words(&format!("{line} --cluster {cluster}"))), process, "")
    }
}

impl Running {
    fn exit_code(mut self) -> Option<i32> {
        let _stdin = self.0.stdin.take();
        self.0.wait().unwrap().code()
    }
}

#[test]
fn threads_and_processes_print_what_one_worker_prints() {
    let folder = Folder::with(&[("p.lars", RULES), ("in", &payments())]);
    let expected = folder.run("run p.lars in --sorted --workers 1 --show popular --show total").stdout;
    assert!(expected.contains("+popular((") && expected.contains("-total("));
    assert_eq!(folder.run("run p.lars in --sorted --workers 3 --show popular --show total").stdout, expected);

    let cluster = addresses(3);
    let others = [1, 2].map(|process| folder.join("run p.lars", &cluster, process));
    let first = folder.join("run p.lars in --sorted --workers 2 --show popular --show total --stats", &cluster, 0);
    assert_eq!((first.exit_code(), others.map(Running::exit_code)), (Some(0), [Some(0); 2]), "{}", folder.read("err0"));
    assert_eq!((folder.read("out0"), folder.read("out1")), (expected, String::new()));
    assert!(folder.read("err0").contains("\nworker 5  ") && folder.read("err2").starts_with("peak memory"));
}

#[test]
fn the_order_within_a_tick_is_the_same_on_every_run() {
    let folder = Folder::with(&[("p.lars", RULES), ("in", &payments())]);
    let [one, other, third] = [(); 3].map(|()| folder.run("run p.lars in --workers 4").stdout);
    assert!(one == other && other == third);
}

#[test]
fn a_process_that_is_missing_or_differs_is_named() {
    let folder = Folder::with(&[("p.lars", BUSY), ("other.lars", RULES)]);
    let cluster = addresses(2);
    assert_eq!(folder.join("run p.lars --connect-timeout 200ms", &cluster, 0).exit_code(), Some(1));
    assert!(folder.read("err0").starts_with("error: process 1 (127.0.0.1:"));

    let both = [folder.join("run p.lars", &cluster, 0), folder.join("run other.lars", &cluster, 1)];
    assert_eq!(both.map(Running::exit_code), [Some(1); 2]);
    assert!(["err0", "err1"].iter().all(|name| folder.read(name).contains("runs another program")));

    let command = || folder.command(&words(&format!("run p.lars - --cluster {cluster}")));
    let _first = folder.start_process(command(), 0, "high tide");
    assert_eq!(folder.start_process(command(), 1, "low tide").exit_code(), Some(1));
    assert!(folder.read("err1").contains("has another `TIDELOG_CLUSTER_SECRET`"));
}

#[test]
fn only_loopback_goes_without_a_secret() {
    let folder = Folder::with(&[("p.lars", BUSY)]);
    assert_eq!(folder.join("run p.lars", "127.0.0.1:1,192.0.2.1:1", 0).exit_code(), Some(1));
    assert!(folder.read("err0").contains("`192.0.2.1:1` is not a loopback address"));
}

#[test]
fn a_process_that_dies_ends_the_others_while_the_input_waits() {
    let (folder, cluster) = (Folder::with(&[("p.lars", BUSY)]), addresses(3));
    let [mut first, second, third] =
        [0, 1, 2].map(|process| folder.join("run p.lars - --workers 1", &cluster, process));
    first.send("@1 hit(ann).\n@2.\n");
    folder.wait_for("out0", "@1 +busy(ann,1).");
    second.stop(libc::SIGKILL);
    assert_eq!([first, third].map(Running::exit_code), [Some(1); 2]);
    assert!(["err0", "err2"].iter().all(|name| folder.read(name).starts_with("error: process 1 (")));
}

/// Two network namespaces with a link between them.
struct Hosts([String; 2]);

fn ip(line: &str) -> bool {
    Command::new("ip").args(words(line)).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

impl Hosts {
    /// `None` where that is not allowed.
    fn new() -> Option<Hosts> {
        let hosts = Hosts([0, 1].map(|host| format!("tidelog-{}-{host}", std::process::id())));
        let [one, other] = &hosts.0;
        let mut steps = vec![format!("netns add {one}"), format!("netns add {other}")];
        steps.push(format!("-n {one} link add wire type veth peer name wire netns {other}"));
        for (number, host) in (1..).zip(&hosts.0) {
            steps.extend([
                format!("-n {host} address add 10.0.0.{number}/24 dev wire"),
                format!("-n {host} link set wire up"),
            ]);
        }
        steps.iter().all(|step| ip(step)).then_some(hosts)
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        for host in &self.0 {
            ip(&format!("netns delete {host}"));
        }
    }
}

#[test]
#[ignore = "needs `ip`, and the right to make network namespaces"]
fn a_link_that_is_cut_ends_both_processes() {
    let Some(hosts) = Hosts::new() else { return eprintln!("skipped: network namespaces are not allowed here") };
    let folder = Folder::with(&[("p.lars", BUSY)]);
    let [mut first, second] = [0, 1].map(|process| {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &hosts.0[process], env!("CARGO_BIN_EXE_tidelog")]);
        command.args(words("run p.lars - --workers 1 --connect-timeout 5s --cluster 10.0.0.1:7400,10.0.0.2:7400"));
        folder.start_process(command, process, "spring tide")
    });
    first.send("@1 hit(ann).\n@1 hit(bob).\n@2.\n");
    folder.wait_for("out0", "@1 +busy(bob,1).");
    assert!(ip(&format!("-n {} link set wire down", hosts.0[1])));
    first.send("@2 hit(cy).\n@3.\n");
    assert_eq!([first, second].map(Running::exit_code), [Some(1); 2]);
    assert!(folder.read("err0").starts_with("error: process 1 (10.0.0.2:7400) has been silent for 5 s"));
    assert!(folder.read("err1").starts_with("error: process 0 (10.0.0.1:7400) has been silent for 5 s"));
}
