//! `tidelog repl`, with a script from a pipe.

use insta::assert_snapshot;

use crate::common::Folder;

const BELLS: &str = "stream ring(bell).\nloud(B) :- [range 2] some ring(B).\n";

fn repl(arguments: &str, script: &str) -> String {
    let race = "message a(v). message b(v).
        node x { send a(1) to y. send b(1) to y. }
        node y { insert shut(V) :- b(V). output won(V) :- a(V), not shut(V). }";
    let files = [
        ("bells.lars", BELLS),
        ("day.facts", "@1 ring(a). @10 ring(b). @20."),
        ("t.csv", "time,bell\n5,c\n"),
        ("race.tdn", race),
    ];
    let arguments: Vec<&str> = ["repl"].into_iter().chain(arguments.split_whitespace()).collect();
    Folder::with(&files).pipe(&arguments, script).to_string()
}

#[test]
fn each_edit_prints_what_it_changes() {
    let script = "e(1, 2). e(2, 3).\np(X, Z) :-\n  e(X, Y),\n\n  e(Y, Z).\n?- e(X, _), X > 0.\n:list\n:remove e(2,3)\n?- p(1, 3)\n:undo\n:remove 3";
    assert_snapshot!(repl("", script), @"
    +e(1,2).
    +e(2,3).
    +p(1,3).
    X = 1
    X = 2
      1  e(1, 2).
      2  e(2, 3).
      3  p(X, Z) :-
           e(X, Y),
         
           e(Y, Z).
    -e(2,3).
    -p(1,3).
    no
    +e(2,3).
    +p(1,3).
    -p(1,3).
    ");
}

#[test]
fn stream_facts_move_the_clock_and_a_late_rule_sees_the_past() {
    let script = "@1 ring(a).\n@5.\nring(b).\never(B) :- [past] some ring(B).\n?- [past] @T ring(B).\n:why ever(a)";
    assert_snapshot!(repl("bells.lars", script), @"
    @1 +loud(a).
    @4 -loud(a).
    @5 +loud(b).
    @5 +ever(a).
    @5 +ever(b).
    T = 1, B = a
    T = 5, B = b
    @5 ever(a) holds
    │ by <repl>:4: ever(B) :- [past] some ring(B).
    └─ ✓ [past] some ring(a)
       └─ ✓ @1 ring(a)  (<repl>:2)
    ");
}

#[test]
fn time_moves_both_ways_over_loaded_input() {
    let script = ":step 2\n:next\n:input ring=t.csv\n:at 11\n:back 5\n:run\n:next\n:at 0";
    assert_snapshot!(repl("bells.lars day.facts", script), @"
    @1 +loud(a).
    @4 -loud(a).
    % @11 answer 1
    @11 loud(b).
    % @6 answer 1
    @6 loud(c).
    @8 -loud(c).
    @10 +loud(b).
    @13 -loud(b).
    % nothing more changes
    --- stderr
    error: 0 is not on the timeline, which starts at 1
    --- exit 1
    ");
}

#[test]
fn a_rule_of_a_file_can_be_removed_until_the_reload() {
    let script = ":load bells.lars\n@1 ring(a).\n:remove loud(B):-[range 2] some ring(B).\n:reload\n:save bells.lars";
    assert_snapshot!(repl("", script), @"
    @1 +loud(a).
    @1 -loud(a).
    @1 +loud(a).
    --- stderr
    error: `bells.lars` exists already; choose another name
    --- exit 1
    ");
}

#[test]
fn a_saved_session_is_a_program() {
    let folder = Folder::with(&[("bells.lars", BELLS), ("out/keep", "")]);
    folder.pipe(&["repl", "bells.lars"], "@3.\nring(a).\n:save out/s.lars");
    assert_snapshot!(folder.run("run out/s.lars"), @"@3 +loud(a).");
}

#[test]
fn an_error_keeps_what_was_entered() {
    let script = "n(4000000000).\nm(X) :- n(Y).\nm(1)\n:load gone.facts\n:lod\nm(X * X) :- n(X).\n:undo\n:list";
    assert_snapshot!(repl("", script), @"
    +n(4000000000).
      1  n(4000000000).
    --- stderr
    error[unbound-variable]: nothing gives `X` a value
      ┌─ <repl>:2:3
      │
    2 │ m(X) :- n(Y).
      │   ^ the head needs it here
      │
      = help: bind `X` in a positive atom, or with `X = …`

    error[syntax]: this statement has no full stop
      ┌─ <repl>:2:5
      │
    2 │ m(1)
      │     ^ expected `.` here
      │
      = help: end it with `.`, or write `,` if the body goes on

    error: cannot read `gone.facts`: No such file or directory (os error 2)
    error: there is no command `:lod`; did you mean `:load`?
    error: integer overflow: the result does not fit in 64 bits at tick 0, while evaluating `m`
      in the rule at <repl>:2: m(X * X) :- n(X).
    --- exit 1
    ");
}

#[test]
fn further_answers_come_one_by_one() {
    assert_snapshot!(repl("", "#show a/0. #show b/0. a | b.\n:more\n:more\n:brave\n:cautious\n:- a. :- b.\n:quit\nc."), @"
    +b.
    % answer 2
    a.
    % no further answer
    % brave
    a.
    b.
    % cautious
    -b.
    % no answer
    ");
}

#[test]
fn blocks_templates_and_the_ir_are_available() {
    let script =
        "test \"t\" {\n @1 ring(a).\n\n expect @3 loud(a).\n}\n:test\nuse temporal::rising(loud, begins).\n@1 ring(a).";
    assert_snapshot!(repl("bells.lars", script), @"
    ok     <repl>:2: t
    @1 +begins(a).
    @1 +loud(a).
    ");
    assert_eq!(repl("bells.lars", ":ir"), Folder::with(&[("p.lars", BELLS)]).run("check --emit ir p.lars").stdout);
}

#[test]
fn the_order_of_delivery_is_chosen_by_hand() {
    let script =
        ":deliver x\n:deliver y b(1)\n:deliver y b(1)\n:show\n:deliver y all\n:back 2\n:deliver y a(1), b(1)\n:run";
    assert_snapshot!(repl("race.tdn", script), @"
    1. x: heartbeat; sends a(1), b(1) to y
    2. y: receives b(1); inserts shut(1)
    node x
    node y
      buffer: a(1)
      memory: shut(1)
    3. y: receives a(1)
    2. y: receives a(1), b(1); inserts shut(1); outputs won(1)
    % settled after step 12
    y::won(1).
    --- stderr
    error: `b(1)` is not in the buffer of y
    --- exit 1
    ");
}

#[test]
fn a_name_is_removed_with_all_that_defines_it() {
    let script = "e(1, 2).\np(X) :- e(X, _).\np(X, Y) :- e(X, Y).\np(7; 8).\n:remove p/1\n:list\n:remove p\n:remove p";
    assert_snapshot!(repl("", script), @"
    +e(1,2).
    +p(1).
    +p(1,2).
    +p(7).
    +p(8).
    -p(1).
    -p(7).
    -p(8).
      1  e(1, 2).
      2  p(X, Y) :- e(X, Y).
    -p(1,2).
    --- stderr
    error: nothing defines `p`; `:list` shows the entries
    --- exit 1
    ");
}

#[test]
fn an_edit_replaces_in_place_and_is_one_change() {
    let script =
        "a(1).\nb(X) :- a(X).\nb(5).\nc.\n:edit b\nb(X + 1) :-\n a(X).\n:edit 1 a(2). a(3). % two\n:list\n:undo";
    assert_snapshot!(repl("", script), @"
    +a(1).
    +b(1).
    +b(5).
    +c.
    -b(1).
    +b(2).
    -b(5).
    -a(1).
    +a(2).
    +a(3).
    -b(2).
    +b(3).
    +b(4).
      1  a(2).
      2  a(3).
      3  b(X + 1) :-
          a(X).
      5  c.
    +a(1).
    -a(2).
    -a(3).
    +b(2).
    -b(3).
    -b(4).
    ");
}

#[test]
fn a_rule_of_a_loaded_program_or_a_node_can_be_edited() {
    let script = ":edit loud loud(B) :- [range 4] some ring(B).\n:next\n:save s.lars\n:edit 1";
    assert_snapshot!(repl("bells.lars day.facts", script), @"
    @1 +loud(a).
    @6 -loud(a).
    --- stderr
    warning: `bells.lars` is included as it is on disk, without the changes made here
    error: that entry is a file; edit a relation by its name, or change the file and `:reload`
    --- exit 1
    ");
    let script = ":edit won output won(V + 1) :- a(V), not shut(V).\n:deliver x\n:deliver y a(1)";
    assert!(repl("race.tdn", script).ends_with("2. y: receives a(1); outputs won(2)\n"));
}

#[test]
fn all_entries_are_edited_in_the_users_editor() {
    let folder = Folder::with(&[("script", "p(1).\n:edit\n")]);
    let mut command = folder.command(&["repl"]);
    command.env("VISUAL", "echo 'p(2).' >").stdin(std::fs::File::open(folder.path().join("script")).unwrap());
    assert_eq!(command.output().unwrap().stdout, b"+p(1).\n-p(1).\n+p(2).\n");
}

#[test]
fn habits_from_other_shells_are_shown_the_form_here() {
    assert_snapshot!(repl("", "help\nexit\nquit()\np(1, X)?\np(\"?\"). % why?\nhelp."), @r#"
    +p("?").
    +help.
    --- stderr
    error: commands start with a colon: write `:help`
    error: commands start with a colon: write `:quit`, or press Ctrl-D
    error: commands start with a colon: write `:quit`, or press Ctrl-D
    error: a question has its mark in front: write `?- p(1, X).`
    --- exit 1
    "#);
    assert!(repl("", "p(1, X).").contains("write `?- p(1, X).`"));
    assert!(!repl("", "p(X) :- q.").contains("?-"));
}

#[test]
fn the_shortest_abbreviations_stay_unambiguous() {
    let script = ":lo x\n:in x\n:lin x\n:rel\n:lis\n:rem 1\n:e 1\n:u\n:res\n:sa s\n:sh\n:st\n:n\n:ru\n:ba\n:at 1\n\
        :d x\n:m\n:an\n:c\n:br\n:w p\n:t\n:ir\n:h\n:q";
    let transcript = repl("", script);
    assert!(!transcript.contains("could be") && !transcript.contains("no command"), "{transcript}");
}

#[test]
fn a_weak_constraint_goes_on_after_its_full_stop() {
    let output = repl("", "a.\n:~ a.\n[1@2]\nb :- a.\n:list");
    assert!(output.contains("  2  :~ a.\n     [1@2]\n  4  b :- a.") && !output.contains("error"), "{output}");
}

#[test]
fn answers_are_the_optimal_ones_and_come_with_their_cost() {
    let printed = repl("", "1 { a; b } 1. :~ a. [5@2] :~ b. [3@1]\n:show\n:more\n:brave");
    let expected = "% answer 1\nb.\n% optimum 0 3\n% no further answer\n% brave\nb.\n% optimum 0 3\n";
    assert!(printed.contains(expected), "{printed}");
}
