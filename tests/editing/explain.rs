use insta::assert_snapshot;

use crate::common::Folder;

fn codes_in(program: &str) -> Vec<String> {
    let checked = Folder::with(&[("a.lars", program)]).run("check --format json a.lars");
    assert_eq!(checked.stderr, "");
    let code = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["code"].as_str().unwrap().to_string();
    let mut codes: Vec<String> = checked.stdout.lines().map(code).collect();
    codes.dedup();
    codes
}

#[test]
fn every_wrong_example_gives_just_its_code_and_every_mended_one_nothing() {
    let folder = Folder::with(&[]);
    let list = folder.run("explain").stdout;
    assert!(list.contains("error[syntax]") && list.contains("warning[sum-over-set]"));
    for code in list.lines().map(|line| line.split(['[', ']']).nth(1).unwrap()) {
        let text = folder.run(&format!("explain {code}")).stdout;
        let (wrong, mended) = text.split_once("Wrong:").and_then(|(_, rest)| rest.split_once("Mended:")).expect(code);
        assert_eq!(codes_in(wrong), [code]);
        assert_eq!(codes_in(mended), [""; 0], "{code}");
    }
}

#[test]
fn an_explanation_is_plain_text() {
    assert_snapshot!(Folder::with(&[]).run("explain needs-clock"), @"
    error[needs-clock]

    Timestamps, durations, the time functions and the calendar windows need to know how long a tick is.

    Wrong:

        stream beat.
        alive :- [range 30s] some beat.

    Mended:

        #clock 1s.
        stream beat.
        alive :- [range 30s] some beat.
    ");
}

#[test]
fn a_misspelt_code_is_wrong_usage() {
    assert_snapshot!(Folder::with(&[]).run("explain bad_head"), @"
    --- stderr
    error: there is no code `bad_head`; did you mean `bad-head`?
    --- exit 2
    ");
}
