//! Runs the commands that stand in the examples' comments as `% $ COMMAND`.

use insta::assert_snapshot;

use crate::{checkout, files_under, read, shell};

fn is_program(extension: &std::ffi::OsStr) -> bool {
    ["lars", "tdn", "hyper"].iter().any(|known| extension == *known)
}

#[test]
fn every_example_runs() {
    let folder = checkout();
    for file in files_under("examples").into_iter().filter(|file| file.extension().is_some_and(is_program)) {
        let mut transcript = String::new();
        for command in read(&file).lines().filter_map(|line| line.strip_prefix("% $ ")) {
            let (printed, exit) = shell(&folder, command);
            transcript += &format!("$ {command}\n{printed}--- exit {exit}\n\n");
        }
        assert!(!transcript.is_empty(), "{} does not say how to run it", file.display());
        assert_snapshot!(file.file_name().unwrap().to_str().unwrap(), transcript);
    }
}

#[test]
fn the_examples_and_the_library_are_formatted_and_pass_their_tests() {
    let folder = checkout();
    for command in ["tidelog fmt --check examples stdlib", "tidelog test examples stdlib"] {
        let (printed, exit) = shell(&folder, command);
        assert_eq!(exit, 0, "{printed}");
    }
}
