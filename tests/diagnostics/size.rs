//! Programs with very many facts or mistakes.

use crate::common::Folder;
use crate::{briefly, rendered};

#[test]
fn only_the_first_errors_are_printed_and_warnings_do_not_crowd_them_out() {
    let text = rendered(&("p :- q(X).\n".repeat(51) + &"p(.\n".repeat(70)));
    assert_eq!((text.matches("warning[").count(), text.matches("error[").count()), (50, 50));
    assert!(text.contains("note: 1 more warning not shown") && text.contains("note: 20 more errors not shown"));
}

#[test]
fn late_facts_of_a_long_list_mean_what_the_first_ones_do() {
    let facts: String = (0..300).map(|n| format!("w({n}). @{n} a({n}). @{n} b(c). @{n} placed({n}).\n")).collect();
    let rules = "#const c = 7. input w(x: float). stream a(x). stream b(x).
        last(X) :- [rows 1] some (a(X) or b(X)). top(M) :- M = #max { X : w(X) }. here(X) :- placed(X).
        #show last/1. #show top/1. #show here/1.";
    let output = Folder::with(&[("a.lars", &(facts + rules))]).run("eval a.lars --at 299").stdout;
    assert_eq!(output, "% answer 1\ntop(299.0).\n@299 here(299).\n@299 last(7).\n");
}

#[test]
fn a_mistake_in_a_late_fact_has_its_place() {
    let report = briefly(&[&format!("input w(x: int). #show w/1.\n{}w(a).\nw(1 2).", "w(1).\n".repeat(200))]);
    let found: Vec<&str> = report.lines().skip(1).collect();
    let expected = [
        "  202:1 type-mismatch: `a` does not fit the column `x: int` of `w`",
        "  203:5 syntax: expected `,` or `)`, found `2`",
    ];
    assert_eq!(found, expected);
}

#[test]
fn nodes_with_the_same_rules_keep_their_own_names() {
    let network = "node x, y { output me(N) :- id(N). }";
    let output = Folder::with(&[("a.tdn", network)]).run("simulate a.tdn").stdout;
    assert!(output.contains("x::me(x)") && output.contains("y::me(y)"), "{output}");
}

#[test]
fn a_message_is_read_by_each_of_the_nodes_with_the_same_rules() {
    let check = |network: &str| Folder::with(&[("a.tdn", network)]).run("check a.tdn").stderr;
    let readers = "message m. node x, y { output got :- m. } node v, w { }";
    assert_eq!(check(&format!("{readers} node z {{ send m to y. }}")), "");
    assert!(
        check(&format!("{readers} node z {{ send m to w. }}")).contains("`m` is sent to `w`, which never reads it")
    );
}
