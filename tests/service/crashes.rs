//! Kills a run, or fails its disk, at each call that changes a file. `strace` does that from outside, so these tests run
//! only with `--ignored`.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::{BUSY, Folder, Running, words};

const CALLS: [&str; 6] = ["write", "ftruncate", "fdatasync", "fsync", "/^rename", "/^unlink"];
const KILL: &str = "signal=KILL";
const FULL_DISK: &str = "error=ENOSPC";

const FIRST: &str = "@1 hit(a).\n@2 hit(b).\n";
const LATER: [&str; 3] = ["@2 hit(a).\n@3 hit(a).\n", "@4 hit(b).\n@6 hit(a).\n", "@7 hit(c).\n@8 hit(a).\n"];

fn expected() -> String {
    Folder::with(&[("p.lars", BUSY)])
        .feed("run p.lars - --sorted --until 12", &(FIRST.to_owned() + &LATER.concat()))
        .stdout
}

/// Runs a command with a fault in the nth of some call, and with pauses in its input. Returns whether it got that far.
fn meets_fault(folder: &Folder, command: &str, pieces: &[&str], (call, fault, nth): (&str, &str, usize)) -> bool {
    let mut strace = Command::new("strace");
    strace.args([
        "-f",
        "-o",
        "calls",
        "-e",
        &format!("trace={call}"),
        "-e",
        &format!("inject={call}:{fault}:when={nth}"),
    ]);
    strace.arg(env!("CARGO_BIN_EXE_tidelog")).args(words(command)).current_dir(folder.path());
    let mut running =
        Running(strace.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().expect("`strace` is installed"));
    for piece in pieces {
        std::io::Write::write_all(running.0.stdin.as_mut().unwrap(), piece.as_bytes()).ok();
        std::thread::sleep(Duration::from_millis(120));
    }
    running.0.wait().unwrap();
    ["INJECTED", "killed by SIGKILL"].iter().any(|sign| folder.read("calls").contains(sign))
}

fn at_each_step(faults: &[&str], scenario: impl Fn((&str, &str, usize)) -> bool) {
    for fault in faults {
        for call in CALLS {
            let count = (1..).take_while(|&nth| scenario((call, fault, nth))).count();
            assert!(count > 0, "no run has called {call}");
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn a_run_on_a_file_can_end_at_any_step() {
    let (command, expected) = ("run p.lars in --state s --sorted --output out", expected());
    at_each_step(&[KILL, FULL_DISK], |fault| {
        let mut has_met = false;
        for is_first_run in [true, false] {
            let folder = Folder::with(&[("p.lars", BUSY), ("in", FIRST)]);
            if !is_first_run {
                folder.run(command);
            }
            folder.append("out", "@2 +unsaved.\n");
            folder.append("in", LATER.concat());
            has_met |= meets_fault(&folder, command, &[], fault);
            let finished = folder.run(&format!("{command} --until 12"));
            assert_eq!((folder.read("out"), finished.to_string()), (expected.clone(), String::new()), "{fault:?}");
        }
        has_met
    });
}

#[test]
#[ignore = "needs strace"]
fn a_run_on_a_pipe_keeps_the_rows_of_all_that_it_has_printed() {
    let (command, expected) = ("run p.lars - --state s --sorted --output out", expected());
    at_each_step(&[KILL], |fault| {
        let folder = Folder::with(&[("p.lars", BUSY)]);
        folder.feed(command, FIRST);
        folder.append("out", "unsaved");
        let has_met = meets_fault(&folder, command, &LATER, fault);
        let seen = folder.read("out").replace("unsaved", "");
        assert_eq!(folder.feed(command, "").to_string(), "", "{fault:?}");
        assert!(folder.read("out").starts_with(&seen), "{fault:?}");
        // The writer sends everything again.
        folder.feed(&format!("{command} --late skip --until 12"), &LATER.concat());
        assert_eq!(folder.read("out"), expected, "{fault:?}");
        has_met
    });
}
