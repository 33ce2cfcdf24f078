//! Control characters in a network never reach the terminal, and keep their meaning.

use insta::assert_snapshot;

use crate::run;

/// Clears the screen, once with ESC and once with its C1 form, and then has DEL.
const CONTROLS: &str = "\u{1b}[2J\u{9b}2J\u{7f}";

/// Has a race, and is not simple.
fn racing() -> String {
    format!(
        "message m(v). message n(v).
         node x {{ input a(v). a(\"{CONTROLS}\"). send m(V) to y :- a(V). send n(V) to y :- a(V). }}
         node y {{
             insert seen(V) :- n(V), [range 2] %* {CONTROLS} *% some n(V).
             output t(V) :- m(V), not seen(V), V != \"not {CONTROLS}\".
         }}"
    )
}

fn asking() -> String {
    format!(
        "% {CONTROLS}\r\nnode x {{\tinput a(v).\u{c}a(\"{CONTROLS}\"). a(b). }}\nquery x::t(V) :- x::a(V), V != \"\u{7}\".\n"
    )
}

#[test]
fn distribute_escapes_control_characters_without_changing_the_network() {
    let printed = run(&asking(), "distribute net.tdn").stdout;
    assert_snapshot!(printed.replace('\r', "<CR>").replace('\t', "<TAB>"), @r#"
    % \u{1b}[2J\u{9b}2J\u{7f}<CR>
    node x {<TAB>input a(v). a("\u{1b}[2J\u{9b}2J\u{7f}"). a(b). }
    % query x::t(V) :- x::a(V), V != "\u{7}".

    node x {
        output t(V) :- a(V), V != "\u{7}".
    }
    "#);
    for network in [asking(), printed] {
        assert_eq!(run(&network, "simulate net.tdn").stdout, "x::t(\"\\u{1b}[2J\\u{9b}2J\\u{7f}\").\nx::t(b).\n");
    }
}

#[test]
fn no_command_prints_a_control_character() {
    let cases = [
        (asking(), "extract net.tdn", 0),
        (racing(), "extract net.tdn", 1),
        (racing(), "simulate net.tdn --trace", 0),
        (racing(), "simulate net.tdn --runs 30", 3),
        (racing(), "verify net.tdn --given", 3),
        (racing(), "verify net.tdn --given --format json", 3),
    ];
    for (network, line, exit) in cases {
        let finished = run(&network, line);
        assert_eq!(finished.exit, exit, "{line}: {finished}");
        let printed = finished.stdout + &finished.stderr;
        assert!(!printed.replace('\n', "").contains(char::is_control), "{line}: {printed:?}");
    }
}
