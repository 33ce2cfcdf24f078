//! `--output`.

use insta::assert_snapshot;

use super::Folder;

fn folder() -> Folder {
    Folder::with(&[("p.lars", "stream p(x). q(X) :- p(X). r(X, X) :- p(X)."), ("in", "@1 p(a).\n@2.\n")])
}

#[test]
fn each_relation_can_have_a_file_and_the_rest_share_one() {
    let folder = folder();
    folder.write("rest", "from another day\n");
    assert_snapshot!(folder.run("run p.lars in --format csv --output q=q.csv --output rest"), @"");
    assert_eq!(folder.read("q.csv"), "time,change,c1\n1,+,a\n2,-,a\n");
    assert_eq!(folder.read("rest"), "time,change,c1,c2\n1,+,a,a\n2,-,a,a\n");
    assert_snapshot!(folder.run("run p.lars in --emit all --output r/2=r"), @"@1 q(a).");
    assert_eq!(folder.read("r"), "@1 r(a,a).\n");
    folder.run("run p.lars in --emit new --sorted --output q=both --output r=./both");
    assert_eq!(folder.read("both"), "@1 q(a).\n@1 r(a,a).\n");
}

#[test]
fn an_output_that_would_do_harm_is_refused_and_changes_nothing() {
    let folder = folder();
    let refused = |flags: &str| folder.run(&format!("run p.lars {flags}")).stderr;
    assert_snapshot!(refused("in --output ./in"), @"error: the output `./in` would overwrite the input `in`");
    assert_snapshot!(refused("in --output q=p.lars"), @"error: the output `p.lars` would overwrite the program `p.lars`");
    assert_snapshot!(refused("--input p=*.csv --follow --output q.csv"), @"error: the output `q.csv` would overwrite the input `*.csv`");
    assert_snapshot!(refused("in --output s=out"), @"error: `--output s=out` names no relation that is shown; for a file of that name, write `./s=out`");
    assert_snapshot!(refused("in --output q=a --output q=b"), @"error: `q` has more than one `--output`");
    assert_eq!(folder.read("in"), "@1 p(a).\n@2.\n");
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_later_run_cuts_back_only_the_file_that_it_wrote() {
    let folder = Folder::with(&[("p.lars", "stream p(x). #show p.")]);
    let run = |file: &str, rows| {
        folder.feed(&format!("run p.lars - --state s --emit new --format csv --output {file}"), rows)
    };
    run("out", "@1 p(a).\n@2 p(b).\n");
    folder.append("out", "2,unsaved\n");
    run("out", "@3 p(c).\n");
    assert_eq!(folder.read("out"), "time,x\n1,a\n2,b\n");
    folder.rename("out", "out.1");
    assert!(run("out", "@4 p(d).\n").stderr.starts_with("warning: `out` no longer has"));
    assert_eq!(folder.read("out"), "time,x\n3,c\n");
    folder.write("other", "some notes that are longer\n");
    run("other", "@5.\n");
    assert_eq!(folder.read("other"), "some notes that are longer\n4,d\n");
}
