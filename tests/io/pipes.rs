//! Runs that are watched while their input is still open. A failure here is a hang.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout};

use insta::assert_snapshot;

use super::Folder;

struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    _folder: Folder,
}

impl Running {
    fn start(program: &str, flags: &str) -> Running {
        let folder = Folder::with(&[("p.lars", program)]);
        // The time limit turns a hang into a failure.
        let command = format!("run p.lars --timeout 60 {flags}");
        let mut child = folder.command(&command.split(' ').collect::<Vec<_>>()).spawn().unwrap();
        Running { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, _folder: folder }
    }

    fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn line(&mut self) -> String {
        self.lines.next().unwrap().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn a_tick_is_printed_as_soon_as_it_is_complete() {
    let mut running = Running::start("stream p(x). q(X) :- p(X).", "-");
    running.send("@1 p(a).\n@2 p(");
    running.send("b).\n");
    assert_eq!(running.line(), "@1 +q(a).");
}

#[test]
fn look_ahead_and_lateness_hold_a_tick_back_no_longer_than_they_must() {
    let program = "stream p(x). lost(X) :- p(X), not @(now + 2) p(X).";
    let mut running = Running::start(program, "--input p=- --lateness 1 --emit new");
    running.send("t,x\n1,a\n1,b\n4,c\n");
    running.send("3,a\n5,c\n");
    assert_eq!(running.line(), "@1 lost(b).");
}

#[test]
fn until_ends_a_run_whose_pipe_stays_open() {
    let mut running = Running::start("stream p. #show p.", "- --until 1");
    running.send("@1 p.\n@2.\n");
    assert_eq!(running.line(), "@1 +p.");
    assert!(running.lines.next().is_none());
}

#[test]
fn the_wall_clock_lets_a_rule_about_silence_fire() {
    let program = "#clock 50ms. stream beat(line). missed(L) :- @(now - 2) beat(L), not [last 2] some beat(L).";
    let mut running = Running::start(program, "--lines beat=- --live");
    running.send("pump\n");
    assert!(running.line().ends_with("Z +missed(pump)."));
}

#[test]
fn a_pipe_waits_for_the_date_that_settles_the_others() {
    let folder = Folder::with(&[("p.lars", "#clock 1d. stream r. #show r.")]);
    let arguments = ["run", "p.lars", "--input", "r=-", "--emit", "all"];
    assert_snapshot!(folder.pipe(&arguments, "date\n02/01/2030\n02/13/2030\n"), @"
    @2030-02-01T00:00:00Z r.
    @2030-02-13T00:00:00Z r.
    --- stderr
    warning: stdin:2: in column `date`, `02/01/2030` could have its day or its month first; waiting for a later row that tells which
    ");
}

#[test]
fn a_closed_pipe_ends_an_endless_output_quietly() {
    let folder = Folder::with(&[("p.lars", "#timeline 0..1000000000000000. p.  q :- some p. #show q.")]);
    let mut child = folder.command(&["run", "p.lars", "--emit", "all"]).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "@0 q.");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let folder = Folder::with(&[("small.lars", "p(1)."), ("large.lars", "p(1..20000).")]);
    for arguments in [["run", "small.lars"], ["run", "large.lars"], ["eval", "small.lars"]] {
        let output = folder.command(&arguments).stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(output.stderr.starts_with(b"error: cannot write the output"));
    }
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_output_after_a_whole_tick() {
    use std::os::unix::process::ExitStatusExt;
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut running = Running::start("#timeline 0..1000000000000000. n(1..7). q(N, now) :- n(N).", "--emit all");
        running.line();
        // SAFETY: it signals the child that this test started, which has not been waited for.
        unsafe { libc::kill(running.child.id() as i32, signal) };
        let rest: Vec<_> = running.lines.by_ref().map(Result::unwrap).collect();
        assert_eq!((rest.len() + 1) % 7, 0);
        assert!(rest[rest.len() - 1].ends_with(")."));
        assert_eq!(running.child.wait().unwrap().signal(), Some(signal));
    }
}

#[test]
fn the_wall_clock_waits_for_the_table_of_an_input() {
    let program = "#clock 50ms. #timeline 0.. . input known(x). seen(X) :- [range 1] some known(X).";
    let mut running = Running::start(program, "--input known=- --live --until 0");
    std::thread::sleep(std::time::Duration::from_millis(400));
    running.send("x\npump\n");
    drop(running.child.stdin.take());
    assert_eq!(running.line(), "@1970-01-01T00:00:00Z +seen(pump).");
}

#[test]
fn a_non_blocking_output_waits_for_its_reader() {
    let folder = Folder::with(&[("p.lars", "n(X) :- X = 1..200000.")]);
    for command in ["run", "eval"] {
        let (reader, writer) = std::os::unix::net::UnixStream::pair().unwrap();
        writer.set_nonblocking(true).unwrap();
        let mut child =
            folder.command(&[command, "p.lars"]).stdout(std::os::fd::OwnedFd::from(writer)).spawn().unwrap();
        // Reading a few bytes at a time is slow enough to let the socket fill up.
        let lines = BufReader::with_capacity(16, reader).lines().map(Result::unwrap);
        assert_eq!(lines.filter(|line| line.starts_with("n(")).count(), 200_000);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn the_order_within_a_tick_does_not_depend_on_the_pauses_of_a_pipe() {
    let mut running = Running::start("stream e(x). n(X) :- [range 1] some e(X).", "-");
    running.send("@1 e(3). @1 e(1). @2 e(2). @3 e(0). @4.\n");
    let lines: Vec<String> = (0..6).map(|_| running.line()).collect();
    assert_eq!(lines, ["@1 +n(1).", "@1 +n(3).", "@2 +n(2).", "@3 -n(1).", "@3 -n(3).", "@3 +n(0)."]);
}
