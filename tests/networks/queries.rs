//! `query` rules, `distribute` and `extract`.

use insta::assert_snapshot;

use crate::common::Folder;
use crate::{RACE, run};

const NODES: &str =
    "node a { input pair(left, right). input n(value: int). }\nnode b { input item(value). input t(value: text). }\n";

/// The `query` rules that `extract` prints.
fn extracted(network: &str) -> String {
    let finished = run(network, "extract net.tdn");
    assert_eq!(finished.exit, 0, "{finished}");
    finished.stdout.lines().filter(|line| line.starts_with("query")).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_query_reads_only_inputs_and_writes_only_its_own_result() {
    let errors = [
        "query a::r(X) :- item(X).",
        "query r(X) :- b::item(X).",
        "query a::r(X) :- b::items(X).",
        "query a::r(X) :- b::item(X, X).",
        "query a::r(X) :- b::item(X), X > 1.",
        "query a::r(X) :- b::item(X), not a::pair(X, _).",
        "query a::r(X) :- a::n(X), b::t(X).",
        "query a::r :- a::n(one).",
        "query a::n(X) :- b::item(X).",
        "query a::r(X) :- b::item(X). node a { output s(X) :- r(X). }",
        "query a::r(X) :- b::item(X). query a::s(X) :- a::r(X).",
    ]
    .map(|query| run(&format!("{NODES}{query}"), "check net.tdn").stderr.lines().next().unwrap_or("").to_string());
    assert_snapshot!(errors.join("\n"), @"
    error[unknown-name]: in a `query` rule, `item` needs its node
    error[unknown-name]: in a `query` rule, `r` needs its node
    error[unknown-name]: `items` is not an input of this node
    error[arity-mismatch]: `item` has 1 column, not 2
    error[not-conjunctive]: a `query` rule cannot have a comparison other than `!=`
    error[not-conjunctive]: a `query` rule cannot have `_` under `not`
    error[type-mismatch]: a value of type int does not fit the column `value: text` of `t`
    error[type-mismatch]: `one` does not fit the column `value: int` of `n`
    error[kind-conflict]: `n` is an input, so no `query` can derive it
    error[kind-conflict]: `r` is the result of a `query`, so no rule can read it
    error[unknown-name]: `r` is not an input of this node
    ");
}

#[test]
fn distribute_keeps_the_rest_of_the_file() {
    let network = "#const k = 5.\nmessage r_probe.\nnode a { input pair(left, right). query a::r(X) :- a::pair(X, Y), \
                   not b::item(Y), X != \"k\". } % mine\nnode b { input item(value). output up :- r_probe. }\n";
    assert_snapshot!(run(network, "distribute net.tdn"), @r#"
    #const k = 5.
    message r_probe.
    node a { input pair(left, right). %* query a::r(X) :- a::pair(X, Y), not b::item(Y), X != "k". *% } % mine
    node b { input item(value). output up :- r_probe. }

    message r_probe2(x, y).
    message r_reply(x).

    node a {
        send r_probe2(X, Y) to b :- pair(X, Y), X != "k".
        output r(X) :- r_reply(X).
    }
    node b {
        send r_reply(X) to a :- r_probe2(X, Y), not item(Y).
    }
    "#);
}

#[test]
fn queries_in_included_files_and_across_types_run() {
    let network = format!(
        "{NODES}#include \"more.tdn\".\nb::t(x). b::t(null). b::t(y). node b {{ input m(value: int). m(null). }}"
    );
    let folder = Folder::with(&[("net.tdn", &network), ("more.tdn", "query b::r(X) :- b::t(X), not b::m(X), X != y.")]);
    assert_eq!(folder.run("simulate net.tdn").stdout, "b::r(x).\n");
}

#[test]
fn extract_follows_the_order_that_a_nodes_own_messages_force() {
    let network = "message open(door). node a { input wanted(door). input locked(door).
                   send open(D) to a :- wanted(D). insert late(D) :- locked(D). output enter(D) :- open(D), not late(D). }";
    assert_snapshot!(extracted(network), @"query a::enter(X) :- a::wanted(X), not a::locked(X).");
}

#[test]
fn extract_merges_cases_and_drops_needless_rules() {
    let queries = "query a::r(X) :- a::pair(X, Y), b::item(Y). query a::r(X) :- a::pair(X, Y), not b::item(Y).
                   query a::r(X) :- a::pair(X, X). query a::never(X) :- b::item(X), not b::item(X).";
    assert_snapshot!(extracted(&format!("{NODES}{queries}")), @"query a::r(X) :- a::pair(X, _).");
}

#[test]
fn extract_spells_out_tables() {
    let network = "node a { input item(value). vip(1). vip(2). output in(X) :- item(X), vip(X). output out(X) :- item(X), not vip(X), not all(X). }
                   node b { }";
    assert_snapshot!(extracted(network), @"
    query a::in(1) :- a::item(1).
    query a::in(2) :- a::item(2).
    query a::out(X) :- a::item(X), not all(X), X != 1, X != 2.
    ");
}

#[test]
fn extract_refuses_races_and_networks_that_are_not_simple() {
    let refusals = [RACE.to_string(), format!("{RACE}node shop {{ delete void(X) :- order(X). }}")]
        .map(|network| run(&network, "extract net.tdn"));
    assert_eq!(refusals.map(|finished| (finished.exit, finished.stdout)), [(3, String::new()), (1, String::new())]);
}
