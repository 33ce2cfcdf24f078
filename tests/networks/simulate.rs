//! `simulate`.

use std::collections::BTreeSet;

use insta::assert_snapshot;

use crate::common::{Finished, Folder};
use crate::{RACE, run};

fn follow(network: &str, schedule: &str) -> Finished {
    Folder::with(&[("net.tdn", network), ("run.json", schedule)]).run("simulate net.tdn --schedule run.json --trace")
}

#[test]
fn rules_see_the_old_state_and_each_step_sends_a_copy() {
    let schedule = r#"{"input": {"desk": ["ordered(1)", "cancelled(1)", "ordered(2)"]}, "steps": [
        {"node": "desk"}, {"node": "desk", "deliver": []},
        {"node": "shop", "deliver": ["cancel(1)", "order(1)", "order(1)"]}]}"#;
    assert_snapshot!(follow(&format!("{RACE}desk::ordered(9)."), schedule), @"
    shop::ship(1).
    --- stderr
    1. desk: heartbeat; sends cancel(1), order(1), order(2) to shop
    2. desk: heartbeat; sends cancel(1), order(1), order(2) to shop
    3. shop: receives cancel(1), order(1) ×2; inserts void(1); outputs ship(1)
    ");
}

#[test]
fn a_bad_schedule_names_its_step() {
    let errors = [
        r#"{"node": "shop", "deliver": ["order(2)"]}"#,
        r#"{"node": "shop", "deliver": ["order(1)", "order(1)"]}"#,
        r#"{"node": "desk", "deliver": ["order(1)"]}"#,
        r#"{"node": "shoop", "deliver": []}"#,
        r#"{"deliver": []}"#,
        r#"{"node": "shop", "delivers": ["order(1)"]}"#,
        r#"{"node": "shop", "deliver": ["void(1)"]}"#,
        r#"{"node": "shop", "deliver": ["order(1,2)"]}"#,
        r#"{"node": "shop", "deliver": [1]}"#,
    ]
    .map(|step| {
        let finished =
            follow(&format!("{RACE}desk::ordered(1)."), &format!(r#"{{"steps": [{{"node": "desk"}}, {step}]}}"#));
        assert_eq!((finished.exit, &*finished.stdout), (1, ""));
        finished.stderr.lines().last().unwrap().to_string()
    });
    assert_snapshot!(errors.join("\n"), @r#"
    error: run.json: step 2: `order(2)` is not in the buffer of shop
    error: run.json: step 2: `order(1)` is delivered 2 times, but the buffer of shop holds 1
    error: run.json: step 2: `order(1)` is not in the buffer of desk
    error: run.json: step 2: there is no node `shoop`; did you mean `shop`?
    error: run.json: step 2: expected {"node": NAME, "deliver": [MESSAGE, …]}
    error: run.json: step 2: expected {"node": NAME, "deliver": [MESSAGE, …]}, not "delivers"
    error: run.json: step 2: `void` is not declared as a message at shop
    error: run.json: step 2: `order` has 1 column, not 2
    error: run.json: step 2: expected a fact in quotes, such as "a(1)", not 1
    "#);
}

#[test]
fn facts_and_tables_reach_their_nodes() {
    let network =
        "node b, a { input n(value: float). stream s(value). output got(X) :- n(X). output at(X, now) :- s(X). }";
    let files = [
        ("net.tdn", network),
        ("in.facts", "a::n(1). n(0.5). @30 b::s(late). other(1)."),
        ("all.csv", "value,node\n2,a\n3,b\n"),
        ("b.csv", "value\n4\n"),
    ];
    assert_snapshot!(Folder::with(&files).run("simulate net.tdn in.facts --input n=all.csv --input b::n=b.csv"), @"
    a::got(0.5).
    a::got(1.0).
    a::got(2.0).
    b::at(late,30).
    b::got(0.5).
    b::got(3.0).
    b::got(4.0).
    --- stderr
    warning: in.facts:1: the network never mentions `other/1`, so its facts are skipped
    ");
}

#[test]
fn facts_that_fit_no_declaration_are_errors() {
    let network = "node a { input n(value: int). stream s. output got(X) :- n(X), s. } node b { }";
    let errors = ["c::n(1).", "b::n(1).", "a::n(one).", "a::n(1, 2).", "a::s.", "@1 a::n(1).", "@-1 a::s.", "got(1)."]
        .map(|fact| Folder::with(&[("net.tdn", network), ("in.facts", fact)]).run("simulate net.tdn in.facts").stderr);
    assert_snapshot!(errors.concat(), @"
    error: in.facts:1: there is no node `c`; the nodes are a, b
    error: in.facts:1: `n` is not declared as an input at b
    error: in.facts:1: `one` does not fit the column `value: int` of `n`
    error: in.facts:1: `n` has 1 column, not 2
    error: in.facts:1: `s` is a stream, so its facts need a time, as in `@0 a::s…`
    error: in.facts:1: `n` is an input, so its facts have no time
    error: in.facts:1: a node counts its ticks from 0
    error: in.facts:1: no node declares `got` as an `input` or a `stream`
    ");
}

#[test]
fn a_network_settles_only_after_its_time_outs() {
    let network = "message beat.\nnode a { insert done. send beat to b :- not done. }\n\
                   node b { insert met :- beat. output lost :- met, not [range 90] some beat. output old :- now * 2 > 400. }";
    assert_snapshot!(run(network, "simulate net.tdn --runs 3"), @"
    b::lost.
    b::old.
    ");
}

#[test]
fn a_steady_beat_in_a_window_settles() {
    let network = "message beat.\nnode a { send beat to b. }\nnode b { output steady :- [last 40] always beat, @(now - 39) beat. }";
    assert_snapshot!(run(network, "simulate net.tdn"), @"b::steady.");
}

#[test]
fn a_network_that_never_settles_is_stopped() {
    let network = "node a { insert on :- not on. delete on :- on. output lit :- on. }";
    assert_snapshot!(run(network, "simulate net.tdn --steps 60"), @"
    a::lit.
    --- stderr
    note: the network has not settled after 60 steps (--steps); these are its outputs so far
    --- exit 4
    ");
}

#[test]
fn a_step_without_an_answer_changes_nothing() {
    let network = "message m.\nnode a { send m to a. output got :- m. :- m. }";
    assert_snapshot!(follow(network, r#"{"steps": [{"node": "a"}, {"node": "a", "deliver": ["m"]}]}"#), @"
    --- stderr
    1. a: heartbeat; sends m to a
    2. a: receives m; has no answer
    note: a had no answer at step 2; such a step changes and sends nothing
    --- exit 3
    ");
}

#[test]
fn the_seeds_that_disagree_repeat_alone() {
    let folder = Folder::with(&[("net.tdn", &format!("{RACE}desk::ordered(1). desk::cancelled(1)."))]);
    let compared = folder.run("simulate net.tdn --runs 50");
    let words: Vec<&str> = compared.stdout.split_whitespace().collect();
    let outputs = [words[1], words[3]].map(|seed| folder.run(&format!("simulate net.tdn --seed {seed}")).stdout);
    assert_eq!((compared.exit, BTreeSet::from(outputs)), (3, ["".into(), "shop::ship(1).\n".into()].into()));
}

#[test]
fn gossip_computes_what_one_reasoner_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let edges: Vec<String> = (0..30).map(|_| format!("edge({}, {}).\n", random.u8(..16), random.u8(..16))).collect();
    let spread: String =
        edges.iter().map(|edge| format!("{}::{edge}", ["ann", "ben", "cat"][random.usize(..3)])).collect();
    let network = include_str!("../../examples/networks/gossip.tdn").split("ann::edge").next().unwrap();
    let program = format!(
        "{}reaches(X, Y) :- edge(X, Y). reaches(X, Z) :- reaches(X, Y), edge(Y, Z). #show reaches.",
        edges.concat()
    );
    let folder = Folder::with(&[("net.tdn", network), ("in.facts", &spread), ("whole.lars", &program)]);
    let whole = folder.run("run whole.lars --sorted").stdout;
    assert!(whole.lines().count() > 60);
    assert_eq!(folder.run("simulate net.tdn in.facts").stdout.replace("ann::", ""), whole);
}

#[test]
fn a_diagram_has_an_arrow_for_each_delivery_and_keeps_text_as_text() {
    let schedule = r#"{"input": {"desk": ["ordered(\"<b>&\")", "cancelled(1)"]}, "steps": [
        {"node": "desk"}, {"node": "shop", "deliver": ["order(\"<b>&\")"]}, {"node": "shop", "deliver": ["cancel(1)"]}]}"#;
    let folder = Folder::with(&[("net.tdn", RACE), ("run.json", schedule)]);
    assert_eq!(folder.run("simulate net.tdn --schedule run.json --diagram run.svg").exit, 0);
    let picture = folder.read("run.svg");
    let document = roxmltree::Document::parse(&picture).unwrap();
    let hints: Vec<&str> =
        document.descendants().filter(|node| node.has_tag_name("title")).filter_map(|node| node.text()).collect();
    assert_eq!(hints, ["order(\"<b>&\")", "cancel(1)", "order", "cancel"]);
}

#[test]
fn results_are_not_written_over_what_is_read() {
    let folder = Folder::with(&[("net.tdn", RACE)]);
    assert_eq!(folder.run("simulate net.tdn --save-schedule net.tdn").exit, 2);
    assert_eq!(folder.read("net.tdn"), RACE);
}

#[test]
fn a_schedule_with_the_messages_of_a_template_replays() {
    let network = "input a(v). use net::broadcast(a, heard). output got(V) :- heard(x, V). node x, y { } x::a(1).";
    let folder = Folder::with(&[("n.tdn", network)]);
    assert_eq!(folder.run("simulate n.tdn --save-schedule s.json").to_string(), "x::got(1).\ny::got(1).\n");
    assert_eq!(folder.run("simulate n.tdn --schedule s.json").to_string(), "x::got(1).\ny::got(1).\n");
}
