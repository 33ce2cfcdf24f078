use std::os::unix::fs::{MetadataExt, chown};

use insta::assert_snapshot;

use crate::common::Folder;

#[test]
fn check_names_the_first_untidy_line_and_changes_nothing() {
    let folder =
        Folder::with(&[("rules/a.lars", "a.\nb:-a.\n"), ("rules/deep/b.tdn", "node x{}"), ("rules/c.md", "?")]);
    assert_snapshot!(folder.run("fmt --check rules"), @"
    rules/a.lars:2: not formatted
    rules/deep/b.tdn:1: not formatted
    --- exit 3
    ");
    assert_eq!(folder.read("rules/a.lars"), "a.\nb:-a.\n");
    assert_snapshot!(folder.run("fmt rules"), @"");
    assert_snapshot!(folder.run("fmt --check rules"), @"");
    assert_eq!(folder.read("rules/deep/b.tdn"), "node x { }\n");
}

#[test]
fn a_broken_file_is_left_alone_and_the_others_are_formatted() {
    let folder = Folder::with(&[("bad.lars", "a :- ,.\n"), ("day.facts", "@1  p(a,1).\n@9 .")]);
    assert_snapshot!(folder.run("fmt bad.lars day.facts"), @"
    --- stderr
    error[syntax]: expected an atom or a term, found `,`
      ┌─ bad.lars:1:6
      │
    1 │ a :- ,.
      │      ^

    --- exit 1
    ");
    assert_eq!(folder.read("bad.lars"), "a :- ,.\n");
    assert_eq!(folder.read("day.facts"), "@1 p(a, 1).\n@9.\n");
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let folder = Folder::with(&[("a.lars", "a .")]);
    let path = folder.path().join("a.lars");
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(path, permissions).unwrap();
    assert_snapshot!(folder.run("fmt a.lars"), @"
    --- stderr
    error: cannot write `a.lars`: it is read-only
    --- exit 1
    ");
}

#[test]
fn a_file_keeps_its_hard_links_whether_it_grows_or_shrinks() {
    for untidy in ["a:-b.", "a     :-     b   .\n\n\n"] {
        let folder = Folder::with(&[("a.lars", untidy)]);
        std::fs::hard_link(folder.path().join("a.lars"), folder.path().join("b.lars")).unwrap();
        assert_eq!(folder.run("fmt a.lars").exit, 0);
        assert_eq!([folder.read("a.lars"), folder.read("b.lars")], ["a :- b.\n"; 2]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn a_file_keeps_its_owner() {
    let folder = Folder::with(&[("a.lars", "a .")]);
    let path = folder.path().join("a.lars");
    // Only root can give a file away; for others it stays their own.
    chown(&path, Some(1234), Some(5678)).ok();
    let owner = || path.metadata().map(|metadata| (metadata.uid(), metadata.gid())).unwrap();
    let before = owner();
    folder.run("fmt a.lars");
    assert_eq!((owner(), &*folder.read("a.lars")), (before, "a.\n"));
}

#[test]
fn a_file_stays_whole_if_there_is_no_room_for_the_new_text() {
    let untidy = "a:-b.\n".repeat(1_000);
    let folder = Folder::with(&[("single.lars", &untidy), ("linked.lars", &untidy)]);
    std::fs::hard_link(folder.path().join("linked.lars"), folder.path().join("link.lars")).unwrap();
    let finished = crate::shell(&folder, "trap '' XFSZ; ulimit -f 2; tidelog fmt single.lars linked.lars");
    assert_eq!(finished.code(), Some(1));
    assert_eq!([folder.read("single.lars"), folder.read("linked.lars")], [&*untidy; 2]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[test]
fn a_file_in_another_encoding_is_not_converted() {
    let folder = Folder::with(&[]);
    folder.write("a.lars", b"p( \"\xe9\" ).");
    assert_snapshot!(folder.run("fmt a.lars"), @"
    --- stderr
    error: cannot format `a.lars`: it is not UTF-8 text
    --- exit 1
    ");
}

#[test]
fn standard_input_is_formatted_to_standard_output() {
    assert_snapshot!(Folder::with(&[]).pipe(&["fmt", "-"], "a:-b,not c."), @"a :- b, not c.");
}

#[test]
fn a_hyperstream_with_a_syntax_error_is_left_as_it_is() {
    let text = "alphabet a.\n// no comment\nS =  a.\n";
    let folder = Folder::with(&[("h.hyper", text)]);
    assert_eq!((folder.run("fmt h.hyper").exit, &*folder.read("h.hyper")), (1, text));
}
