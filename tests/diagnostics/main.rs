//! What `tidelog check` says about wrong and odd programs.

mod clingo;
#[path = "../common/mod.rs"]
mod common;
mod habits;
mod mistakes;
mod rendered;
mod size;
mod warnings;

use common::Folder;

/// What the user sees.
fn rendered(program: &str) -> String {
    let text = Folder::with(&[("a.lars", program)]).run("check a.lars").stderr;
    text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// Each program, with a line for each of its diagnostics.
fn briefly(programs: &[&str]) -> String {
    let mut text = String::new();
    for program in programs {
        text += &format!("{}\n", program.replace('\n', " ⏎ "));
        let checked = Folder::with(&[("a.lars", program)]).run("check --format json a.lars");
        assert_eq!(checked.stderr, "");
        for line in checked.stdout.lines() {
            let found: serde_json::Value = serde_json::from_str(line).unwrap();
            let [code, message] = ["code", "message"].map(|key| found[key].as_str().unwrap());
            text += &format!("  {}:{} {code}: {message}\n", found["line"], found["column"]);
        }
    }
    text
}
