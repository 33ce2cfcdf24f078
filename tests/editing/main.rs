//! `fmt`, `explain`, `lsp` and `completions`, through the binary.

#[path = "../common/mod.rs"]
mod common;
mod explain;
mod fmt;
mod lsp;

/// Runs a line of `sh` in which `tidelog` is the binary under test.
fn shell(folder: &common::Folder, line: &str) -> std::process::ExitStatus {
    let mut command = std::process::Command::new("sh");
    command.args(["-c", &format!("tidelog() {{ \"$0\" \"$@\"; }}; {line}"), env!("CARGO_BIN_EXE_tidelog")]);
    command.current_dir(folder.path()).output().unwrap().status
}

#[test]
fn a_picture_sent_to_an_open_stream_is_added_to_it() {
    for (redirection, start) in [
        ("/dev/stdout >> log", "old\n@1 +q.\n<"),
        ("/dev/stdout > log", "@1 +q.\n<"),
        ("/dev/stderr 2>> log", "old\n<"),
        ("/dev/fd/3 3>> log", "old\n<"),
        ("log", "<"),
    ] {
        let folder = common::Folder::with(&[("a.lars", "stream p. q :- p. @1 p."), ("log", "old\n")]);
        assert!(shell(&folder, &format!("tidelog run a.lars --plot {redirection}")).success());
        let log = folder.read("log");
        assert!(log.starts_with(start) && log.trim_end().ends_with("</svg>"), "{redirection}: {log}");
    }
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = common::Folder::with(&[]).run(&format!("completions {shell}"));
        assert_eq!(script.exit, 0);
        assert!(script.stdout.contains("fmt") && script.stdout.contains("deny-warnings"), "{shell}");
    }
}
