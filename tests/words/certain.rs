use std::io::{BufRead, BufReader, Write};

use insta::assert_snapshot;

use crate::common::Folder;

fn certain(hyper: &str, flags: &[&str]) -> String {
    Folder::with(&[("h.hyper", hyper)]).pipe(&[&["certain", "h.hyper"], flags].concat(), "").to_string()
}

/// `D0` is 2^`times` copies of `seed`.
fn doubled(whole: &str, times: usize, seed: &str) -> String {
    let doublings: String = (0..times).map(|at| format!("D{at} = D{0} D{0}.\n", at + 1)).collect();
    format!("alphabet a, b, c.\nS = {whole}.\n{doublings}D{times} = {seed}.\n")
}

#[test]
fn a_gap_leaves_open_only_what_it_could_change() {
    let hyper = "alphabet up, down. S = up down up Gap down down.";
    let verdicts = [&[][..], &["--open"], &["--nonanswers"]]
        .map(|flags| certain(hyper, &[&["--regex", ".* x:up down .*"], flags].concat()));
    assert_eq!(verdicts, ["x=1\n", "x=3\n", "x=2\nx=5\nx=6\n"]);
}

#[test]
fn both_uses_of_an_open_part_are_the_same_word() {
    assert_eq!(certain("alphabet a, b. S = Y a Y.", &["--regex", ". (. .)*"]), "answer\n");
    assert_eq!(certain("alphabet a, b. S = Y a Z.", &["--regex", ". (. .)*"]), "open\n");
}

#[test]
fn a_pattern_of_astronomical_length_is_counted_and_listed() {
    let hyper = doubled("D0 c D0 Y", 100, "a b");
    let (half, regex) = (1u128 << 101, ".* x:b y:c .*");
    assert_eq!(certain(&hyper, &["--regex", regex]), format!("x={half} y={}\n", half + 1));
    assert_eq!(certain(&hyper, &["--regex", ".* x:a .*", "--count"]), format!("{half}\n"));
    assert_eq!(
        certain(&hyper, &["--regex", ".* c .* x:a .*", "--limit", "2"]),
        format!("x={}\nx={}\n", half + 2, half + 4)
    );
    assert_snapshot!(certain(&doubled("D0", 130, "a"), &["--regex", "a*"]), @"
    --- stderr
    error: the pattern is longer than the limit of 2^126 items
    --- exit 1
    ");
}

#[test]
fn parts_nest_deeper_than_any_stack() {
    let chain: String = (0..30_000).map(|at| format!("P{at} = a P{} b.\n", at + 1)).collect();
    assert_eq!(certain(&format!("alphabet a, b.\n{chain}"), &["--regex", ".* x:a a .*", "--count"]), "29999\n");
}

/// Swapping and rotating 12 states gives 12! effects, and all of them can enter the second `Y`.
fn shuffling_automaton(accepting: &str) -> String {
    let transitions = (0..12).map(|at| {
        format!(r#"[{at}, "a", [], {}], [{at}, "b", [], {}]"#, (at + 1) % 12, if at < 2 { 1 - at } else { at })
    });
    format!(
        r#"{{"initial": [0], "final": [{accepting}], "transitions": [{}, [0, "c", [], 0]]}}"#,
        transitions.collect::<Vec<_>>().join(", ")
    )
}

#[test]
fn a_huge_monoid_is_searched_only_until_the_verdict_is_clear() {
    let folder = Folder::with(&[
        ("q.json", &shuffling_automaton("0")),
        ("open.hyper", "alphabet a, b, c. S = Z Y Y."),
        ("dead.hyper", "alphabet a, b, c. S = Y Y c a c."),
    ]);
    assert_eq!(folder.run("certain open.hyper --automaton q.json").to_string(), "open\n");
    assert_eq!(folder.run("certain dead.hyper --automaton q.json").to_string(), "nonanswer\n");
}

#[test]
fn past_a_limit_the_query_is_undecided() {
    let regex = ".* a .{12} x:b";
    assert_snapshot!(certain("alphabet a, b. S = a Y.", &["--regex", regex, "--max-states", "100"]), @"
    --- stderr
    undecided: the limit of 100 states was reached (--max-states)
    --- exit 4
    ");
    let repeated: String = (0..60).map(|at| format!("Y{at} Y{at} ")).collect();
    assert_snapshot!(certain(&format!("alphabet a. S = {repeated}."), &["--regex", "(a a)*", "--timeout", "0.2"]), @"
    --- stderr
    undecided: the time limit of 0.2 s was reached (--timeout)
    --- exit 4
    ");
}

#[test]
fn a_program_sees_the_end_of_the_word() {
    let folder = Folder::with(&[
        ("last.lars", "stream s(letter). #show hit. hit :- s(a), not @(now+1) 1 < 2."),
        ("h.hyper", "alphabet a, b. S = a b a Y a."),
    ]);
    assert_eq!(folder.run("certain h.hyper --program last.lars").to_string(), "x=5\n");
    assert_eq!(folder.run("certain h.hyper --program last.lars --nonanswers").to_string(), "x=1\nx=2\nx=3\n");
}

#[test]
fn files_hold_letters_with_or_without_quotes() {
    let folder = Folder::with(&[
        ("logs/h.hyper", r#"alphabet "GET /", "HEAD", -1, 404. S = -1 #file("day.txt") Rest."#),
        ("logs/day.txt", "\u{feff}HEAD \"GET /\"\r\n404\t-1\n"),
    ]);
    let found =
        folder.pipe(&["certain", "logs/h.hyper", "--regex", r#".* "HEAD" x:"GET /" 404 y:-1 .*"#, "--addresses"], "");
    assert_eq!(found.to_string(), "x=3 y=5\n");
}

#[test]
fn a_followed_answer_comes_while_the_pipe_is_open() {
    let folder = Folder::with(&[]);
    let mut child = folder.command(&["certain", "-", "--regex", ".* x:a b .*", "--follow"]).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"alphabet a, b.\nS = a T.\nT = b U.").unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "@2 x=1\n");
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn following_keeps_what_it_printed_before_an_error() {
    assert_snapshot!(certain("alphabet a.\nS = a T.\nT = U.\nU = a T.\n", &["--regex", "x:a .*", "--follow"]), @"
    @1 x=1
    --- stderr
    error[syntax]: `U` contains itself
      ┌─ h.hyper:4:1
      │
    3 │ T = U.
      │ - contains `U`
    4 │ U = a T.
      │ ^ contains `T`
      │
      = help: a stream that goes on ends in a part without an equation

    --- exit 1
    ");
}

#[test]
fn each_mistake_in_a_hyperstream_has_one_message() {
    let hyper = "alphabet login, logout.\nS = login A logotu\nA = login, B logotu.\nB = \"login.\nS = .\n";
    assert_snapshot!(certain(hyper, &["--regex", ".*"]), @r#"
    --- stderr
    error[unknown-name]: `logotu` is not in the alphabet
      ┌─ h.hyper:2:13
      │
    2 │ S = login A logotu
      │             ^^^^^^
      │
      = help: did you mean `logout`?

    error[syntax]: this statement has no full stop
      ┌─ h.hyper:2:19
      │
    2 │ S = login A logotu
      │                   ^ expected `.`

    error[syntax]: expected a letter, a part or `.`
      ┌─ h.hyper:3:10
      │
    3 │ A = login, B logotu.
      │          ^
      │
      = help: items are separated by spaces

    error[syntax]: this text has no closing quote
      ┌─ h.hyper:4:5
      │
    4 │ B = "login.
      │     ^^^^^^^
      │
      = help: text ends on the line where it starts; write `\n` for a line break

    error[kind-conflict]: `S` has a second equation
      ┌─ h.hyper:5:1
      │
    2 │ S = login A logotu
      │ - the first is here
      ·
    5 │ S = .
      │ ^
      │
      = help: to add to a part later, end it with an open part and define that

    --- exit 1
    "#);
    assert_snapshot!(certain("S = a b.", &["--regex", ".*"]), @"
    --- stderr
    error[syntax]: the alphabet must come first
      ┌─ h.hyper:1:1
      │
    1 │ S = a b.
      │ ^
      │
      = help: start with a line such as `alphabet a, b.`

    --- exit 1
    ");
    assert_snapshot!(certain("alphabet a, GET.\nS = a.", &["--regex", ".*"]), @r#"
    --- stderr
    error[syntax]: expected a letter
      ┌─ h.hyper:1:13
      │
    1 │ alphabet a, GET.
      │             ^^^
      │
      = help: letters are lower-case names, integers or quoted text, such as "GET"

    --- exit 1
    "#);
}

#[test]
fn a_wrong_letter_is_shown_in_its_file() {
    let folder =
        Folder::with(&[("h.hyper", "alphabet a, b.\nS = #file(\"part.txt\")."), ("part.txt", "a b\nb z a z\n")]);
    assert_snapshot!(folder.run("certain h.hyper --regex .*"), @"
    --- stderr
    error[unknown-name]: `z` is not in the alphabet
      ┌─ part.txt:2:3
      │
    2 │ b z a z
      │   ^
      │
      = help: the letters are a, b

    --- exit 1
    ");
}

#[test]
fn mistakes_in_a_regex_are_pointed_at() {
    let mistakes = [".* (x:a", "x:(a | b)", "ab", "a{3,2}", "* a", "\"1\""];
    assert_snapshot!(mistakes.map(|regex| certain("alphabet a, b, 1. S = a.", &["--regex", regex])).join("\n"), @r#"
    --- stderr
    error[syntax]: expected `)`
      ┌─ --regex:1:8
      │
    1 │ .* (x:a
      │    -   ^
      │    │   
      │    to close this

    --- exit 1
    --- stderr
    error[syntax]: expected a letter
      ┌─ --regex:1:3
      │
    1 │ x:(a | b)
      │   ^
      │
      = help: a variable marks one letter; for a choice, write `x:[a b]`

    --- exit 1
    --- stderr
    error[unknown-name]: `ab` is not in the alphabet
      ┌─ --regex:1:1
      │
    1 │ ab
      │ ^^
      │
      = help: put spaces between letters: `a b`

    --- exit 1
    --- stderr
    error[syntax]: the least number of repeats is above the greatest
      ┌─ --regex:1:2
      │
    1 │ a{3,2}
      │  ^^^^^

    --- exit 1
    --- stderr
    error[syntax]: expected a letter
      ┌─ --regex:1:1
      │
    1 │ * a
      │ ^ `*` has nothing to repeat

    --- exit 1
    --- stderr
    error[unknown-name]: `"1"` is not in the alphabet
      ┌─ --regex:1:1
      │
    1 │ "1"
      │ ^^^
      │
      = help: did you mean `1`? Text and integers differ

    --- exit 1
    "#);
}

#[test]
fn mistakes_in_an_automaton_are_pointed_at() {
    let folder = Folder::with(&[
        ("h.hyper", "alphabet a. S = a."),
        (
            "variable.json",
            r#"{"variables": ["from"], "initial": [0], "final": [0], "transitions": [[0, "a", ["form"], 0]]}"#,
        ),
        ("short.json", r#"{"initial": [0], "final": [0], "transitions": [[0, "a", 0]]}"#),
    ]);
    assert_snapshot!(folder.run("certain h.hyper --automaton variable.json"), @r#"
    --- stderr
    error[unknown-name]: `form` is not among the "variables"
      ┌─ variable.json:1:81
      │
    1 │ {"variables": ["from"], "initial": [0], "final": [0], "transitions": [[0, "a", ["form"], 0]]}
      │                                                                                 ^^^^^^
      │
      = help: did you mean `from`?

    --- exit 1
    "#);
    assert_snapshot!(folder.run("certain h.hyper --automaton short.json"), @r#"
    --- stderr
    error[syntax]: invalid type: integer `0`, expected a sequence
      ┌─ short.json:1:57
      │
    1 │ {"initial": [0], "final": [0], "transitions": [[0, "a", 0]]}
      │                                                         ^
      │
      = help: an automaton is {"variables": ["x"], "initial": [0], "final": [1], "transitions": [[0, "a", ["x"], 1]]}

    --- exit 1
    "#);
}

#[test]
fn a_valuation_must_stand_on_letters() {
    let judged = ["x=2", "x=9", "x=0", "y=1", "x=1,x=1", "x", "x=3.7"]
        .map(|at| certain("alphabet a. S = a Y B. B = a.", &["--regex", ".* x:a .*", "--at", at]));
    assert_snapshot!(judged.join("\n"), @"
    --- stderr
    error: position 2 is the open part `Y`, and a variable must stand on a letter
    --- exit 1
    --- stderr
    error: there is no position 9: the pattern has the length 3
    --- exit 1
    --- stderr
    error: `0` is neither a position nor an address; both count from 1
    --- exit 2
    --- stderr
    error: the query has no variable `y`; it has x
    --- exit 2
    --- stderr
    error: `--at` places `x` twice
    --- exit 2
    --- stderr
    error: `--at` takes variables with their positions, such as `x=3,y=4`
    --- exit 2
    --- stderr
    error: the pattern has no letter or open part at the address 3.7
    --- exit 1
    ");
}

#[test]
fn check_reads_a_hyperstream_as_one() {
    let folder = Folder::with(&[("good.hyper", "alphabet a.\nS = a X."), ("bad.hyper", "alphabet a.\nS = a b.")]);
    assert_eq!(folder.run("check good.hyper").to_string(), "");
    let checked = folder.run("check bad.hyper good.hyper --format json");
    let error: serde_json::Value = serde_json::from_str(&checked.stdout).unwrap();
    assert_eq!((checked.exit, &error["line"], &error["column"]), (1, &2.into(), &7.into()));
}
