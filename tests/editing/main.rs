//! `fmt`, `explain`, `lsp` and `completions`, through the binary.

#[path = "../common/mod.rs"]
mod common;
mod explain;
mod fmt;
mod lsp;

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = common::Folder::with(&[]).run(&format!("completions {shell}"));
        assert_eq!(script.exit, 0);
        assert!(script.stdout.contains("fmt") && script.stdout.contains("deny-warnings"), "{shell}");
    }
}
