//! Runs that go on until they are stopped.

use std::os::unix::process::ExitStatusExt;
use std::time::{SystemTime, UNIX_EPOCH};

use super::Folder;

const ECHO: &str = "stream p(x). #show p.";

#[test]
fn no_row_is_lost_or_doubled_by_rotation() {
    let folder = Folder::with(&[("p.lars", ECHO), ("log", "t,x\n1,a\n2,b\n")]);
    let running = folder.start("run p.lars --input p=log* --follow --emit all");
    folder.wait_for("stdout", "@1 p(a).");
    folder.append("log", "3,c\n4,");
    folder.wait_for("stdout", "@2 p(b).");
    folder.append("log", "d\n");
    folder.rename("log", "log.1");
    folder.write("log", "t,x\n5,e\n");
    folder.wait_for("stdout", "@4 p(d).");
    folder.gzip("log.1");
    running.signal(libc::SIGHUP);
    folder.append("log", "6,f\n");
    folder.write("log.2", folder.read("log"));
    folder.write("log", "t,x\n7,g\n8,h\n");
    folder.wait_for("stdout", "@7 p(g).");
    assert_eq!(running.stop(libc::SIGTERM).signal(), Some(libc::SIGTERM));
    assert_eq!(folder.read("stdout"), "@1 p(a).\n@2 p(b).\n@3 p(c).\n@4 p(d).\n@5 p(e).\n@6 p(f).\n@7 p(g).\n");
}

#[test]
fn odd_rows_are_counted_and_end_nothing() {
    let folder = Folder::with(&[("p.lars", ECHO), ("log", "t,x\n1,a\n5,b\n")]);
    let running = folder.start("run p.lars --input p=log --follow --emit all --sorted");
    folder.wait_for("stdout", "@1 p(a).");
    folder.append("log", "soon,bad\n2,late\n6,c\n");
    folder.wait_for("stdout", "@5 p(b).\n@5 p(late).\n");
    running.signal(libc::SIGUSR1);
    folder.wait_for("stderr", r#"{"rows":4,"late":1,"bad":1,"tick":5,"memory_bytes":"#);
}

#[test]
fn a_replaced_table_differs_from_the_first_open_tick() {
    let program = "table known(x). stream p(x). #show known.";
    let folder = Folder::with(&[("p.lars", program), ("log", "t,x\n1,a\n5,a\n"), ("known", "x\nann\nbob\n")]);
    let _running = folder.start("run p.lars --input p=log --input known=known --follow --sorted --status-every 20ms");
    folder.wait_for("stdout", "@1 +known(bob).");
    folder.write("known", "y\ncy\n");
    folder.wait_for("stderr", "`known` keeps its old contents");
    folder.write("known", "x\nbob\ncy\n");
    folder.wait_for("stderr", r#""rows":6"#);
    folder.append("log", "6,a\n");
    folder.wait_for("stdout", "@5 +known(cy).");
    assert_eq!(folder.read("stdout"), "@1 +known(ann).\n@1 +known(bob).\n@5 -known(ann).\n@5 +known(cy).\n");
}

#[test]
fn a_row_from_a_fast_clock_does_not_move_time() {
    let folder = Folder::with(&[("p.lars", &format!("#clock 1s. {ECHO}"))]);
    let mut running = folder.start("run p.lars --input p=- --live --emit new --max-ahead 1h");
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    running.send(&format!("time,x\n{},fast\n{now},right\n", now + 7200));
    folder.wait_for("stdout", "p(right).");
    folder.wait_for("stderr", "is too far ahead");
    assert_eq!(folder.read("stdout").lines().count(), 1);
}

#[test]
fn at_now_ignores_the_time_of_a_row() {
    let folder = Folder::with(&[("p.lars", "#clock 1s. stream p(x) at now. #show p.")]);
    let printed = folder.feed("run p.lars --input p=- --live --emit new", "time,x\nnever,a\n").stdout;
    assert!(printed.starts_with("@2") && printed.ends_with(" p(a).\n"), "{printed}");
    assert!(folder.feed("run p.lars --input p=-", "time,x\nnever,a\n").stderr.contains("--live"));
}
