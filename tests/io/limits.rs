use insta::assert_snapshot;

use super::{Folder, gzip, read, run};

const ENDLESS: &str = "n(0). n(X + 1) :- n(X).";

#[test]
fn an_endless_recursion_meets_the_limit_that_was_set() {
    assert_snapshot!(run(ENDLESS, "", "run p.lars --max-memory 2M"), @"
    --- stderr
    error: the memory limit of 2048 KiB was reached (--max-memory) at tick 0, while `n` was growing
      in the rule at p.lars:1: n(X + 1) :- n(X).
    --- exit 1
    ");
    assert_snapshot!(run(ENDLESS, "", "eval p.lars --timeout 0.2"), @"
    --- stderr
    error: the time limit of 0.2 s was reached (--timeout) at tick 0, while evaluating `n`
      in the rule at p.lars:1: n(X + 1) :- n(X).
    --- exit 1
    ");
}

#[test]
fn memory_that_grows_from_tick_to_tick_is_blamed_on_its_rule() {
    let table = format!("t,x\n{}", (0..20_000).map(|row| format!("{},x{row:0300}\n", row / 50)).collect::<String>());
    let program = "stream r(x).\ninsert kept(X) :- r(X).\nagain(X) :- r(X), kept(X).";
    let stderr = run(program, table, "run p.lars --input r=in --max-memory 4M").stderr;
    assert!(stderr.contains("--max-memory") && stderr.contains("`kept` was growing"), "{stderr}");
}

#[test]
fn a_limit_that_makes_no_sense_is_wrong_usage() {
    for flag in ["--timeout=-1", "--timeout=nan", "--max-memory=lots", "--max-memory=512"] {
        assert_eq!(run("p.", "", &format!("run p.lars {flag}")).exit, 2, "{flag}");
    }
}

#[test]
fn the_time_limit_also_ends_a_wait_for_input() {
    let folder = Folder::with(&[("p.lars", "stream p. #show p.")]);
    let mut child = folder.command(&["run", "p.lars", "-", "--timeout", "0.2"]).spawn().unwrap();
    let _open = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[cfg(target_os = "linux")]
#[test]
fn a_cap_on_the_process_gives_the_same_error() {
    let folder = Folder::with(&[(
        "p.lars",
        "w(\"0123456789abcdef\"). w(#concat(W, W)) :- w(W), #length(W) < 99999.
        many(#concat(W, N)) :- w(W), N = 1..100000. #show.",
    )]);
    let script = format!("ulimit -v 300000; exec '{}' run p.lars", env!("CARGO_BIN_EXE_tidelog"));
    let output = std::process::Command::new("sh").args(["-c", &script]).current_dir(folder.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("error: the memory limit of"));
}

#[test]
fn an_overlong_row_is_refused_without_reading_all_of_it() {
    let mebibyte = gzip(&[b'x'; 1 << 20]);
    let table = [gzip(b"t,x\n1,\""), mebibyte.repeat(4000)].concat();
    assert_snapshot!(read("stream r(x).", table, ""), @"
    --- stderr
    error: in:2: this row is longer than 16 MiB
      help: if it should be shorter, look for a quote or a bracket that is never closed; `--quotes none` takes the quotes in a table as plain characters
    --- exit 1
    ");
}

#[cfg(target_os = "linux")]
#[test]
fn the_peak_memory_is_not_that_of_the_parent_process() {
    let ballast = std::hint::black_box(vec![1u8; 200 << 20]);
    let statistics = Folder::with(&[("p.lars", "p(1).")]).run("run p.lars --stats").stderr;
    let peak = statistics.lines().find_map(|line| line.strip_prefix("peak memory  ")?.strip_suffix(" MiB")).unwrap();
    assert!((1.0..100.0).contains(&peak.parse::<f64>().unwrap()), "{statistics}");
    drop(ballast);
}
