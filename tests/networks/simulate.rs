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
    assert_snapshot!(follow(&format!("{RACE}desk::ordered(9)."), schedule), @"");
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
    assert_snapshot!(errors.join("\n"), @"");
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
    assert_snapshot!(Folder::with(&files).run("simulate net.tdn in.facts --input n=all.csv --input b::n=b.csv"), @"");
}

#[test]
fn facts_that_fit_no_declaration_are_errors() {
    let network = "node a { input n(value: int). stream s. output got(X) :- n(X), s. } node b { }";
    let errors = ["c::n(1).", "b::n(1).", "a::n(one).", "a::n(1, 2).", "a::s.", "@1 a::n(1).", "@-1 a::s.", "got(1)."]
        .map(|fact| Folder::with(&[("net.tdn", network), ("in.facts", fact)]).run("simulate net.tdn in.facts").stderr);
    assert_snapshot!(errors.concat(), @"");
}

#[test]
fn a_network_settles_only_after_its_time_outs() {
    let network = "message beat.\nnode a { insert done. send beat to b :- not done. }\n\
                   node b { insert met :- beat. output lost :- met, not [range 90] some beat. output old :- now * 2 > 400. }";
    assert_snapshot!(run(network, "simulate net.tdn --runs 3"), @"");
}

#[test]
fn a_steady_beat_in_a_window_settles() {
    let network = "message beat.\nnode a { send beat to b. }\nnode b { output steady :- [last 40] always beat, @(now - 39) beat. }";
    assert_snapshot!(run(network, "simulate net.tdn"), @"b::steady.");
}

#[test]
fn a_network_that_never_settles_is_stopped() {
    let network = "node a { insert on :- not on. delete on :- on. output lit :- on. }";
    assert_snapshot!(run(network, "simulate net.tdn --steps 60"), @"");
}

#[test]
fn a_step_without_an_answer_changes_nothing() {
    let network = "message m.\nnode a { send m to a. output got :- m. :- m. }";
    assert_snapshot!(follow(network, r#"{"steps": [{"node": "a"}, {"node": "a", "deliver": ["m"]}]}"#), @"");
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
