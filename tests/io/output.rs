use insta::assert_snapshot;

use super::{Folder, run};

const RECENT: &str = "stream p(x). q(X) :- [range 1] some p(X).";
const CHOICE: &str = "stream p(x). stream stop. a(X) or b(X) :- [range 1] some p(X). c(X) :- a(X). c(X) :- b(X).
#allow unused-relation. :- c(_), [range 1] some stop.";

#[test]
fn each_way_to_emit_covers_the_ticks_without_input() {
    let emit = |flags: &str| run(RECENT, "@1 p(b). @3 p(a).", &format!("run p.lars in --sorted {flags}"));
    assert_snapshot!(emit("--until 9"), @"
    @1 +q(b).
    @3 +q(a).
    @3 -q(b).
    @5 -q(a).
    ");
    assert_snapshot!(emit("--emit new"), @"
    @1 q(b).
    @3 q(a).
    ");
    assert_snapshot!(emit("--emit all --from 2 --until 4"), @"
    @2 q(b).
    @3 q(a).
    @4 q(a).
    ");
}

#[test]
fn users_text_stays_text_in_every_format() {
    let program = "#clock 1min \"Asia/Kolkata\". stream p(x, due). #show p(x, due: time).";
    let facts = r#"@0 p("=1+1", 1). @0 p("-5", null). @0 p(-5, 1.5). @0 p("a,\"\u{9b}", f("x y"))."#;
    let print = |format: &str| run(program, facts, &format!("run p.lars in --sorted --format {format}"));
    assert_snapshot!(print("text"), @r#"
    @1970-01-01T05:30:00+05:30 +p(-5,1.5).
    @1970-01-01T05:30:00+05:30 +p("-5",null).
    @1970-01-01T05:30:00+05:30 +p("=1+1",1970-01-01T05:31:00+05:30).
    @1970-01-01T05:30:00+05:30 +p("a,\"\u{9b}",f("x y")).
    "#);
    assert_snapshot!(print("jsonl"), @r#"
    {"time":"1970-01-01T05:30:00+05:30","change":"+","relation":"p","values":[-5,1.5]}
    {"time":"1970-01-01T05:30:00+05:30","change":"+","relation":"p","values":["-5",null]}
    {"time":"1970-01-01T05:30:00+05:30","change":"+","relation":"p","values":["=1+1","1970-01-01T05:31:00+05:30"]}
    {"time":"1970-01-01T05:30:00+05:30","change":"+","relation":"p","values":["a,\"\u009b","f(\"x y\")"]}
    "#);
    assert_snapshot!(print("csv").stdout.replace('\u{9b}', "␛"), @r#"
    time,change,x,due
    1970-01-01T05:30:00+05:30,+,-5,1.5
    1970-01-01T05:30:00+05:30,+,-5,
    1970-01-01T05:30:00+05:30,+,'=1+1,1970-01-01T05:31:00+05:30
    1970-01-01T05:30:00+05:30,+,"a,""␛","f(""x y"")"
    "#);
}

#[test]
fn a_timeless_program_prints_no_times() {
    let print = |command: &str| run("p(2; 1).", "", command);
    assert_snapshot!(print("run p.lars --sorted --format csv"), @"
    c1
    1
    2
    ");
    assert_snapshot!(print("eval p.lars"), @"
    % answer 1
    p(1).
    p(2).
    ");
}

#[test]
fn ticks_without_an_answer_are_reported_and_explained() {
    assert_snapshot!(run(CHOICE, "@1 p(1). @2 p(1). @2 stop. @3 p(1). @4.", "run p.lars in --cautious"), @"
    @1 +c(1).
    % @2 no answer
    @2 -c(1).
    % @3 no answer
    @4 +c(1).
    --- stderr
    note: there is no answer at 2, because of
      p.lars:2: :- c(_), [range 1] some stop
        with stop.
    --- exit 3
    ");
}

#[test]
fn only_the_first_clashes_are_explained() {
    let finished = run("stream p. :- p.", "@0 p. @2 p. @4 p. @6 p. @8 p.", "run p.lars in");
    assert_eq!((finished.exit, finished.stdout.lines().count()), (3, 5));
    assert_eq!(finished.stderr.matches("there is no answer").count(), 3);
}

#[test]
fn eval_lists_answers_or_their_consequences() {
    let eval = |flags: &str| run(CHOICE, "@1 p(1). @1 p(2). @9.", &format!("eval p.lars in {flags}"));
    assert_eq!(eval("--at 2 --models 0").stdout.matches("% answer").count(), 4);
    assert_eq!(eval("--at 2 --models 3").stdout.matches("% answer").count(), 3);
    assert_snapshot!(eval("--at 2 --brave --show a"), @"
    % brave
    @2 a(1).
    @2 a(2).
    ");
    assert_snapshot!(eval("--at 0"), @"
    --- stderr
    error: 0 is not on the timeline, which starts at 1
    --- exit 1
    ");
}

#[test]
fn a_note_says_how_to_complete_the_last_block() {
    assert_snapshot!(run("stream p. q :- [tumble 10] some p.", "@12 p.", "run p.lars in"), @"
    --- stderr
    note: the input ends inside a `tumble` block; `--until 19` completes it
    ");
}

#[test]
fn statistics_count_rows_and_ticks() {
    let stderr = run(RECENT, "@1 p(a). @1 p(b). @100.", "run p.lars in --stats").stderr;
    assert!(stderr.starts_with("rows         2\nticks        100 ("), "{stderr}");
    assert!(stderr.contains("p.lars:1  q(X) :-"), "{stderr}");
}

#[test]
fn a_plot_has_a_bar_for_each_stretch() {
    let folder = Folder::with(&[("p.lars", RECENT), ("in", "@1 p(\"<b>\"). @2 p(a). @6 p(\"<b>\").")]);
    assert_eq!(folder.run("run p.lars in --plot out.svg").exit, 0);
    let picture = folder.read("out.svg");
    let document = roxmltree::Document::parse(&picture).unwrap();
    let titles = document.descendants().filter(|node| node.has_tag_name("title")).filter_map(|node| node.text());
    assert_eq!(titles.collect::<Vec<_>>(), ["q(\"<b>\"): 1 to 2", "q(\"<b>\"): 6 to 6", "q(a): 2 to 3"]);
}

#[test]
fn records_have_a_key_for_each_column() {
    let program = "stream e(x, y). q(X, Y, f(X)) :- e(X, Y). #show q(time, name, c). @1 e(7, \"a b\").";
    assert_snapshot!(
        Folder::with(&[("p.lars", program)]).run("run p.lars --format records"),
        @r#"{"time":1,"change":"+","relation":"q","time_":7,"name":"a b","c":"f(7)"}"#
    );
}

#[test]
fn a_note_says_how_to_complete_a_calendar_block() {
    let program =
        "#clock 1h. stream sale(shop). sold(S) :- [previous day] some sale(S). @2031-05-01T10:00 sale(north).";
    assert_snapshot!(Folder::with(&[("p.lars", program)]).run("run p.lars"), @"
    --- stderr
    note: the input ends inside a calendar day; `--until 2031-05-02T00:00:00Z` completes it
    ");
}
