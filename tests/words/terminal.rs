//! Control characters in programs, letters and queries never reach the terminal.

use crate::common::Folder;

/// Clears the screen, once with ESC and once with its C1 form, and then has DEL.
const CONTROLS: &str = "\u{1b}[2J\u{9b}2J\u{7f}";

fn folder() -> Folder {
    Folder::with(&[
        ("seen.lars", &format!("stream s(l). #show out/1. out(L) :- s(L), [past] some s(\"{CONTROLS}\").")),
        ("all.lars", "stream s(l). #show out/1. out(L) :- s(L)."),
        ("h.hyper", &format!("alphabet a. S = a \"{CONTROLS}\" X.")),
        ("a.hyper", "alphabet a. S = a X."),
    ])
}

#[test]
fn no_command_prints_a_control_character() {
    let (folder, letters) = (folder(), format!("a,\"{CONTROLS}\""));
    let cases: [(&[&str], i32); 6] = [
        (&["analyze", "seen.lars", "--alphabet", &letters], 0),
        (&["analyze", "seen.lars", "--format", "json"], 0),
        (&["equiv", "seen.lars", "all.lars", "--domain", &letters], 3),
        (&["certain", "h.hyper", "--regex", "x:a .*"], 1),
        (&["certain", "a.hyper", "--regex", CONTROLS], 1),
        (&["certain", "a.hyper", "--regex", "x:a .*", "--at", &format!("{CONTROLS}=1")], 2),
    ];
    for (arguments, exit) in cases {
        let finished = folder.pipe(arguments, "");
        assert_eq!(finished.exit, exit, "{arguments:?}: {finished}");
        let printed = finished.stdout + &finished.stderr;
        assert!(!printed.replace('\n', "").contains(char::is_control), "{arguments:?}: {printed:?}");
    }
}

#[test]
fn json_reads_back_as_the_text_that_it_quotes() {
    let report: serde_json::Value =
        serde_json::from_str(&folder().run("analyze seen.lars --format json").stdout).unwrap();
    assert_eq!(report["blame"]["look_back"]["text"], format!("[past] some s(\"{CONTROLS}\")"));
}
