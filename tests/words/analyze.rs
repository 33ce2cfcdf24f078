use insta::assert_snapshot;

use crate::common::Folder;

const PARITY: &str = "stream bit(value). #show even/1.
insert odd :- bit(1), not odd.
delete odd :- bit(1), odd.
even(yes) :- (odd, bit(1)) or (not odd, bit(0)).
even(no) :- (odd, bit(0)) or (not odd, bit(1)).";

fn analyze(program: &str, flags: &str) -> String {
    Folder::with(&[("p.lars", program)]).run(&format!("analyze p.lars {flags}")).to_string()
}

fn memory(rules: &str) -> String {
    let program = format!("#allow unused-relation. #allow single-use-variable. stream p(id). stream r(id). {rules}");
    let report: serde_json::Value =
        serde_json::from_str(analyze(&program, "--format json").lines().next().unwrap()).unwrap();
    report["memory"].as_str().unwrap().into()
}

#[test]
fn the_report_blames_a_formula_for_each_bound() {
    let program = "#clock 1min.
stream ask(id). stream reply(id).
late(X) :- ask(X), not [ahead 90min] some reply(X).
known(X) :- [past] some reply(X).
{ retry(X) } :- late(X), [range 2h] some ask(X), known(X).";
    assert_snapshot!(analyze(program, ""), @"
    look-back   no bound                    p.lars:4: [past] some reply(X)
    look-ahead  90 ticks (90min)            p.lars:3: [ahead 90min] some reply(X)
    solver      needed                      p.lars:5: { retry(X) } :- late(X), [range 2h] some ask(X), known(X)
    memory      grows with distinct values  p.lars:4: [past] some reply(X)
                                            remembers each value that it has held for

    stream  look-back       look-ahead        memory
    ask     120 ticks (2h)  0 ticks           window
    reply   no bound        90 ticks (90min)  values

    rule      workers
    p.lars:3  one worker: the program needs the solver
    p.lars:4  one worker: the program needs the solver
    p.lars:5  one worker: the program needs the solver
    ");
}

#[test]
fn memory_is_classed_by_what_must_be_kept() {
    let classes = [
        ("window", "q(X) :- [range 9] always p(X), [rows 3] some r(X)."),
        ("window", "q(X) :- [range 9] some [past] some p(X)."),
        ("window", "record q(X) :- p(X), @(now-1) q(X)."),
        ("values", "q(X) :- [rows 1 of p by id] some p(X)."),
        ("values", "q(X) :- @(now-5) [past] some p(X)."),
        ("values", "q(X) :- [past] always (p(X), not @(now-1) r(X))."),
        ("values", "record q(X) :- p(X) or @(now-1) q(X)."),
        ("values", "insert q(X, now \\ 24) :- p(X)."),
        ("stream", "q(X) :- [rows 1 of p] some r(X)."),
        ("stream", "q(X) :- @(now-5) [past] always p(X)."),
        ("stream", "q(N) :- N = #count { T : [past] @T p(_) }."),
        ("stream", "at(X, T) :- [range 3] @T p(X). output q(T + 1) :- at(_, T)."),
        ("stream", "hot(X) :- r(X). #allow forgotten-in-window. q(X) :- [past] some (p(X), hot(X))."),
        ("stream", "#allow endless-look-ahead. q(X) :- p(X), [future] some r(X)."),
    ];
    classes.into_iter().for_each(|(class, rules)| assert_eq!(memory(rules), class, "{rules}"));
}

#[test]
fn each_failed_axiom_comes_with_words() {
    assert_snapshot!(analyze(PARITY, "--alphabet 0,1"), @"
    look-back   0 ticks
    look-ahead  0 ticks
    solver      not needed
    memory      grows with distinct values  p.lars:2: odd
                                            keeps its facts from tick to tick

    monotone               yes
    infinite_to_infinite   yes
    filter                 no    Q(0) = yes
    time_invariant_filter  no    Q(0) = yes
    distributive           no    Q(1) = no and Q(0) = yes, but Q(1 0) = no no
    synchronous            yes
    no_dilation            yes
    window                 none  K(0 0) = yes, but K(1 0 0) = no, however often the 0 at the start of the shorter word is repeated in both
    factor                 none  it has no window
    tumbling               none  K(0) = yes makes blocks of 1, but K(1 0) = no
    states                 2

    Q(w) is all that the word w shows, K(w) is what its last letter adds, and ε is the empty word.
    ");
}

#[test]
fn the_json_has_bounds_and_axioms() {
    assert_snapshot!(analyze("stream s(letter).\nout(X) :- @(now-1) s(X).", "--alphabet a,b --format json"), @r#"{"look_back":1,"look_ahead":0,"memory":"window","blame":{"look_back":{"file":"p.lars","line":2,"column":11,"text":"@(now-1) s(X)"},"look_ahead":null,"memory":null},"solver":false,"solver_rules":[],"streams":{"s":{"look_back":1,"look_ahead":0,"memory":"window","blame":{"look_back":{"file":"p.lars","line":2,"column":11,"text":"@(now-1) s(X)"},"look_ahead":null,"memory":null}}},"workers":[{"rule":{"file":"p.lars","line":2,"column":1,"text":"out(X) :- @(now-1) s(X)"},"spread_by":["X"],"one_worker":null}],"axioms":{"monotone":true,"infinite_to_infinite":true,"filter":true,"time_invariant_filter":false,"distributive":false,"synchronous":false,"no_dilation":true,"window":2,"factor":2,"tumbling":null,"states":3}}"#);
}

#[test]
fn outside_the_method_the_reason_is_given() {
    let programs = [
        "out(X) :- s(X), [future] some s(a).",
        "out(X) :- s(X). :- s(a), @(now-1) s(b).",
        "out(X) :- s(X). { hidden } :- s(b).",
        "out(X) :- s(X), [range 3] @T s(a), now = 2 * T.",
        "out(T) :- [range 3] @T s(a).",
        "out(X) :- s(X), now > X.",
        "out(N) :- N = #count { T : [past] @T not s(a) }.",
        "out(X) :- @(now-9) s(X).",
        "out(X) :- s(X). @3 s(a).",
    ];
    let reasons = programs.map(|rules| {
        let program =
            format!("#allow endless-look-ahead. #allow unused-relation. stream s(letter). #show out/1. {rules}");
        let finished = Folder::with(&[("p.lars", &program)]).run("analyze p.lars --alphabet a,b --max-states 100");
        assert_eq!(finished.exit, 4, "{rules}");
        finished.stderr
    });
    assert_snapshot!(reasons.concat(), @"
    undecided: `some s(a)` at p.lars:1 looks ahead without bound
    undecided: each tick must have one answer, but `p.lars` has no answer at tick 1 of the stream `@0 s(b). @1 s(a).`
    undecided: each tick must have one answer, but `p.lars` has several answers at tick 0 of the stream `@0 s(b).`
    undecided: the rule at p.lars:1 computes with a tick other than by adding a constant or taking it modulo one
    undecided: the rule at p.lars:1 shows ticks, of which there are endlessly many
    undecided: the rule at p.lars:1 compares a tick with data
    undecided: the rule at p.lars:1 measures how long ago a tick was, without bound
    undecided: the limit of 100 states was reached (--max-states)
    undecided: the stream fact at p.lars:1 ties the program to one tick; move the stream to a facts file
    ");
}

#[test]
fn time_runs_out_on_endlessly_many_states() {
    let counter = "stream s(letter). #show n/1. n(0). delete n(N) :- n(N), s(_). insert n(N + 1) :- n(N), s(_).";
    let finished =
        Folder::with(&[("p.lars", counter)]).run("analyze p.lars --alphabet a --timeout 0.2 --max-states 4000000000");
    assert_eq!(
        (finished.exit, &finished.stderr[..]),
        (4, "undecided: the time limit of 0.2 s was reached (--timeout)\n")
    );
}

#[test]
fn only_a_word_query_has_axioms() {
    let programs =
        ["stream s(a, b). out(X) :- s(X, _).", "stream s(a). out :- s(_).", "stream s(a: int). out(X) :- s(X)."];
    assert_snapshot!(programs.map(|program| analyze(program, "--alphabet a,b")).join("\n"), @"
    --- stderr
    error: the stream of a word query has one column, for the letter, but `s` has 2 columns
    --- exit 1
    --- stderr
    error: a word query shows one column, or two of which the first orders, but `out` has 0 columns
    --- exit 1
    --- stderr
    error: the letter `a` does not fit `s`, whose column is `int`
    --- exit 1
    ");
}

#[test]
fn the_diagram_has_every_transition_with_its_text_escaped() {
    let folder = Folder::with(&[("p.lars", "stream s(letter). out(X) :- s(X), not @(now+1) s(_).")]);
    for file in ["m.svg", "m.dot"] {
        assert_eq!(folder.pipe(&["analyze", "p.lars", "--alphabet", r#""<&>""#, "--diagram", file], "").exit, 0);
    }
    let picture = folder.read("m.svg");
    let document = roxmltree::Document::parse(&picture).unwrap();
    let texts: Vec<_> =
        document.descendants().filter(|node| node.has_tag_name("text")).filter_map(|node| node.text()).collect();
    assert_snapshot!(texts.join("\n"), @r#"
    2 states; an arrow says: letter read / letters printed
    0
    1
    "<&>" / ε
    "<&>" / "<&>"
    "#);
    assert_snapshot!(folder.read("m.dot"), @r#"
    digraph {
      rankdir=LR;
      start [shape=point];
      start -> 0;
      0 -> 1 [label="\"<&amp;>\" / \"<&amp;>\""];
      1 -> 1 [label="\"<&amp;>\" / ε"];
    }
    "#);
}

#[test]
fn a_tick_in_state_grows_with_the_stream_unless_each_key_has_one() {
    assert_eq!(memory("record t(now) :- p(_). q :- r(X), [past] some t(X)."), "stream");
    assert_eq!(memory("use temporal::sessions(p, q, 10)."), "values");
}

#[test]
fn a_tick_may_order_the_letters_of_a_word_query() {
    let report = analyze("stream s(v). q(T, X) :- [last 2] @T s(X).", "--alphabet a,b --format json");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    // The machine remembers nothing, `a` or `b`.
    assert_eq!((&report["axioms"]["window"], &report["axioms"]["states"]), (&2.into(), &3.into()));
}
