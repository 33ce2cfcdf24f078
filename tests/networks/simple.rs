//! `check --simple`.

use insta::assert_snapshot;

use crate::{RACE, run};

/// The code of each error, with the text that it points at, when `statements` are added to the shop.
fn breaches(statements: &str) -> String {
    let finished = run(&format!("node shop {{ {statements} }}\n{RACE}"), "check net.tdn --simple --format json");
    let line: Vec<char> = format!("node shop {{ {statements} }}").chars().collect();
    let found = finished.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let describe = |error: serde_json::Value| {
        let [from, to] = ["column", "end_column"].map(|key| error[key].as_u64().unwrap() as usize - 1);
        format!("{}: {}", error["code"].as_str().unwrap(), String::from_iter(&line[from..to]))
    };
    found.filter(|found| found["severity"] == "error").map(describe).collect::<Vec<_>>().join("; ")
}

#[test]
fn each_breach_points_at_its_cause() {
    for (statements, expected) in [
        ("output big(X) :- order(X), X > 9.", "not-conjunctive: X > 9"),
        ("output next(X + 1) :- order(X).", "not-conjunctive: next(X + 1)"),
        ("output idle :- not void(_).", "not-conjunctive: not void(_)"),
        ("output any(X) :- order(X) or cancel(X).", "not-conjunctive: order(X) or cancel(X)"),
        ("output old(X) :- [range 2] some order(X).", "not-conjunctive: [range 2] some order(X)"),
        ("both(X) :- order(X), cancel(X).", "not-conjunctive: both(X) :- order(X), cancel(X)"),
        ("void(7).", "not-conjunctive: void(7)"),
        ("stream bell.", "not-conjunctive: bell"),
        ("delete void(X) :- void(X).", "not-inflationary: delete void(X) :- void(X)"),
        ("output calm(X) :- order(X), not cancel(X).", "not-message-positive: not cancel(X)"),
        ("send order(1) to desk :- not ship(1).", "not-static: ship(1)"),
        ("output busy :- order(X), not void(X).", "not-message-bounded: X"),
        ("output peer :- all(_).", "not-message-bounded: _"),
        ("insert void(X) :- void(X), order(X).", "not-recursion-free: void(X)"),
    ] {
        assert_eq!(breaches(statements), expected);
    }
}

#[test]
fn tables_cycles_through_not_and_blanks_in_messages_are_simple() {
    let statements = "size(1..3). insert void(X) :- ship(X), size(X). output busy :- order(_), cancel(X), X != 2.";
    assert_eq!(breaches(statements), "");
}

#[test]
fn a_cycle_across_nodes_is_shown_whole() {
    let network = "#simple.\nmessage ping(n).\nmessage pong(n).\n\
                   node a { send ping(X) to b :- pong(X). }\nnode b { send pong(X) to a :- ping(X). }\n";
    assert_snapshot!(run(network, "check net.tdn"), @"
    --- stderr
    error[not-recursion-free]: a simple network cannot have recursion: `pong` → `ping` → `pong`
      ┌─ net.tdn:4:31
      │
    4 │ node a { send ping(X) to b :- pong(X). }
      │                               ^^^^^^^ at a, `pong` leads to `ping`
    5 │ node b { send pong(X) to a :- ping(X). }
      │                               ------- at b, `ping` leads to `pong`
      │
      = help: a cycle can follow a chain of any length, so a race may need an input of any size; give each hop a message of its own, so that every chain of messages ends

    --- exit 1
    ");
}

#[test]
fn simplicity_is_demanded_only_on_request() {
    let network = format!("{RACE}node shop {{ delete void(X) :- order(X). }}");
    assert_eq!([run(&network, "check net.tdn").exit, run(&network, "check net.tdn --simple").exit], [0, 1]);
}
