//! The stored format. `states/` has a folder for each version, which is never changed.

use std::path::Path;

use insta::assert_snapshot;

use super::Folder;

const COMMAND: &str =
    "run p.lars - --input hit=log.csv --input known=known.csv --state state --output out.txt --sorted";

fn copy_of_version(version: u32) -> Folder {
    let (folder, root) =
        (Folder::with(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/service/states/{version}")));
    let pattern = format!("{}/**/*", glob::Pattern::escape(root.to_str().unwrap()));
    for path in glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|path| path.is_file()) {
        folder.write(path.strip_prefix(&root).unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
    }
    folder
}

/// The run that left it had read `log.csv`, had got `piped.facts` through its pipe, and was killed.
#[test]
fn a_state_of_version_1_opens() {
    let folder = copy_of_version(1);
    folder.append("log.csv", "b,4\n50,ann,1.5\n51,cy,2\n");
    let whole = folder.run("run p.lars piped.facts --input hit=log.csv --input known=known.csv --sorted --until 70");
    assert_snapshot!(folder.run(&format!("{COMMAND} --until 70")), @"");
    assert_eq!(folder.read("out.txt"), whole.stdout);
}

#[test]
fn damage_to_any_file_is_named_and_changes_nothing() {
    let folder = copy_of_version(1);
    let output = folder.read("out.txt");
    for entry in folder.path().join("state").read_dir().unwrap().collect::<Vec<_>>() {
        let path = entry.unwrap().path();
        let (intact, name) = (std::fs::read(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        let Some((last, most)) = intact.split_last() else { continue };
        for damaged in [Some([most, &[last ^ 1]].concat()), Some(most.to_vec()), Some(Vec::new()), None] {
            damaged.map_or_else(|| std::fs::remove_file(&path), |bytes| std::fs::write(&path, bytes)).unwrap();
            let finished = folder.run(COMMAND);
            assert!(finished.exit == 1 && finished.stderr.contains(&format!("`state/{name}`")), "{name}: {finished}");
            assert_eq!(folder.read("out.txt"), output);
        }
        std::fs::write(&path, intact).unwrap();
    }
}

#[test]
fn a_newer_format_is_refused() {
    let folder = copy_of_version(1);
    folder.write("state/manifest", "tidelog state 2\n");
    assert_snapshot!(folder.run(COMMAND).stderr, @"error: `state/manifest` is of format 2, which is newer than this tidelog: it reads up to format 1");
}
