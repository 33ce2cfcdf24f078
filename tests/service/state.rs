//! What a run with `--state` leaves to the next.

use std::os::unix::process::ExitStatusExt;

use insta::assert_snapshot;
use tidelog::{ErrorKind, Program, Reasoner};

use super::{BUSY, Folder};

#[test]
fn the_end_of_the_input_is_a_pause() {
    let folder = Folder::with(&[("p.lars", BUSY)]);
    let run = |flags: &str, rows| folder.feed(&format!("run p.lars - --state s --sorted {flags}"), rows);
    assert_snapshot!(run("", "@1 hit(a).\n@2 hit(b).\n"), @"@1 +busy(a,1).");
    assert_snapshot!(run("--until 2", "@2 hit(a).\n@9 hit(c).\n"), @r"
    @2 -busy(a,1).
    @2 +busy(a,2).
    @2 +busy(b,1).
    ");
    assert_snapshot!(run("", "@2 hit(a).\n"), @r"
    --- stderr
    error: stdin:1: the time 2 is late: the first open tick is 3
      help: `--late next` counts late rows at that tick, and `--late skip` drops them
    --- exit 1
    ");
    assert_snapshot!(run("--until 9 --from 7", ""), @"@9 +busy(c,1).");
}

#[test]
fn a_bad_row_can_be_mended_in_its_file() {
    let folder = Folder::with(&[("p.lars", "stream p(x: int). #show p."), ("in", "t,x\n1,1\n2,2\n")]);
    let run = || folder.run("run p.lars --input p=in --state s --emit all --output out");
    run();
    folder.append("in", "3,3\n4,four\n5,5\n");
    assert!(run().stderr.contains("in:5"));
    folder.write("in", folder.read("in").replace("four", "4"));
    assert_eq!(run().exit, 0);
    assert_eq!(folder.read("out"), "@1 p(1).\n@2 p(2).\n@3 p(3).\n@4 p(4).\n");
}

#[test]
fn only_the_difference_of_a_table_file_is_applied() {
    let folder = Folder::with(&[("p.lars", "table known(x). #show known."), ("known", "x\nann\nbob\n")]);
    let run = |rows| folder.feed("run p.lars - --input known=known --state s --sorted", rows).stdout;
    assert_eq!(run(""), "");
    assert_eq!(
        run("@1.\n@2 -known(ann).\n@2 +known(dee).\n@3.\n"),
        "@1 +known(ann).\n@1 +known(bob).\n@2 -known(ann).\n@2 +known(dee).\n"
    );
    assert_eq!(run("@4.\n"), "");
    folder.write("known", "x\nann\ncy\n");
    assert_eq!(run("@5.\n"), "@4 -known(bob).\n@4 +known(cy).\n");
}

#[test]
fn what_held_in_some_answer_is_not_printed_again() {
    let folder = Folder::with(&[("p.lars", "stream job. 1 { on(a); on(b) } 1 :- [range 3] some job.")]);
    let run = |rows| folder.feed("run p.lars - --state s --sorted --brave", rows).stdout;
    assert_eq!(run("@1 job.\n@3.\n"), "@1 +on(a).\n@1 +on(b).\n");
    assert_eq!(run("@9.\n"), "@5 -on(a).\n@5 -on(b).\n");
}

#[test]
fn the_rows_of_a_pipe_whose_results_were_seen_survive_a_kill() {
    let folder = Folder::with(&[("p.lars", BUSY)]);
    let command = "run p.lars - --state s --sorted --output out --checkpoint-every 1h";
    let mut running = folder.start(command);
    for tick in 1..5 {
        running.send(&format!("@{tick} hit(a).\n@{}.\n", tick + 1));
        folder.wait_for("out", &format!("@{tick} +busy(a,{tick})."));
    }
    assert_snapshot!(folder.run(command), @r"
    --- stderr
    error: the state in `s` is in use by another run
    --- exit 1
    ");
    running.stop(libc::SIGKILL);
    folder.run(&format!("{command} --until 9"));
    let whole = folder.feed("run p.lars - --sorted --until 9", "@1 hit(a). @2 hit(a). @3 hit(a). @4 hit(a).");
    assert_eq!(folder.read("out"), whole.stdout);
}

#[test]
fn a_signal_saves_in_the_middle_of_an_endless_stretch_of_ticks() {
    for (rules, flags) in [("on.", "--emit all"), ("beat(now).", "--emit new")] {
        let folder = Folder::with(&[(
            "p.lars",
            &format!("#timeline 0.. . {rules} #show {}.", &rules[..rules.find(['(', '.']).unwrap()]),
        )]);
        let command = format!("run p.lars --state s {flags} --until 1000000000000");
        let mut printed = String::new();
        for _ in 0..2 {
            let running = folder.start(&command);
            folder.wait_for("stdout", "@");
            assert_eq!(running.stop(libc::SIGTERM).signal(), Some(libc::SIGTERM));
            printed += &folder.read("stdout");
        }
        assert!(printed.lines().enumerate().all(|(tick, line)| line.starts_with(&format!("@{tick} "))), "{rules}");
    }
}

#[test]
fn a_change_that_needs_more_than_was_saved_is_refused() {
    let folder = Folder::with(&[("p.lars", BUSY)]);
    folder.feed("run p.lars - --state s", "@1 hit(a).\n@20 hit(a).\n");
    folder.write("p.lars", BUSY.replace("range 3", "range 30"));
    let refused = folder.run("run p.lars --state s --until 20");
    assert!(refused.exit == 1 && refused.stderr.contains("p.lars:1") && refused.stdout.is_empty(), "{refused}");
    let accepted = folder.run("run p.lars --state s --until 20 --accept-gaps");
    assert!(accepted.stderr.starts_with("warning: going on with a gap: p.lars:1"), "{accepted}");
    assert_eq!(accepted.stdout, "@20 +busy(a,1).\n");
}

#[test]
fn the_library_and_the_command_go_on_from_each_other() {
    let rules = "input known(x). stream hit(x). seen(X) :- [range 3] some hit(X), known(X).";
    let folder = Folder::with(&[("p.lars", rules), ("known", "known(a). known(b).\n")]);
    let (program, state) = (Program::compile(rules).unwrap(), folder.path().join("s"));
    assert_eq!(Reasoner::new(&program).resume(&state).err().unwrap().kind(), ErrorKind::State);
    assert_eq!(folder.feed("run p.lars known - --state s", "@1 hit(a).\n@2 hit(b).\n").stdout, "@1 +seen(a).\n");

    assert_eq!(Reasoner::restore(&program, &state).err().unwrap().kind(), ErrorKind::Input);
    let mut reasoner = Reasoner::new(&program);
    reasoner.add_all("known", [["a".into()], ["b".into()]]).unwrap();
    let mut reasoner = reasoner.resume(&state).unwrap();
    assert_eq!((reasoner.tick(), reasoner.facts().unwrap()[0].to_string()), (Some(1), "seen(a)".into()));
    assert_eq!(reasoner.push(1, "hit", &["a".into()]).unwrap_err().kind(), ErrorKind::Input);
    let changes = reasoner.advance(3).unwrap();
    assert_eq!((changes.len(), changes[0].tick, changes[0].added[0].to_string()), (1, 2, "seen(b)".into()));
    reasoner.save(&state).unwrap();

    assert_eq!(folder.run("run p.lars known --state s --until 9").stdout, "@5 -seen(a).\n@6 -seen(b).\n");
}

#[test]
fn the_facts_of_a_relation_that_is_no_longer_shown_are_taken_back() {
    let rules = "stream hit(who). a(W) :- [range 9] some hit(W). b(W) :- a(W). c(W) :- a(W).";
    let folder = Folder::with(&[("p.lars", rules)]);
    folder.feed("run p.lars - --state state", "@1 hit(ann).\n@2.\n");
    folder.write("p.lars", rules.replace("c(W) :- a(W).", "#show a."));
    assert_eq!(folder.feed("run p.lars - --state state --sorted", "@3.\n").stdout, "@2 -b(ann).\n@2 -c(ann).\n");
    assert_eq!(folder.feed("run p.lars - --state state --until 11", "").stdout, "@11 -a(ann).\n");
}

/// The file is long enough to be parsed ahead, where the rows that no rule wants are dropped.
#[test]
fn changed_rules_get_all_rows_of_the_open_tick_of_a_long_file() {
    let rules = |test| format!("stream p(x: int). n(N) :- N = #count {{ X : p(X), X {test} }}. #show n.");
    let rows: String = (0..100_000).map(|row| format!("{},{}\n", row / 100, row % 100)).collect();
    for (until, open) in [("", 999), ("--until 700", 701)] {
        let folder = Folder::with(&[("p.lars", &rules("> 89")), ("in", &format!("t,x\n{rows}"))]);
        let run = |flags: &str| folder.run(&format!("run p.lars --input p=in --state s --sorted {flags}"));
        assert_eq!(run(until).stdout, "@0 +n(10).\n");
        folder.write("p.lars", "stream p(x: int). n(X) :- [range 1] some p(X), X < 5. #show n.");
        assert!(run("--until 999").stderr.contains("--accept-gaps"));
        folder.write("p.lars", rules("< 80"));
        assert_eq!(run("--until 999").stdout, format!("@{open} -n(10).\n@{open} +n(80).\n"));
    }
}
