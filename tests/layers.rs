//! Holds the modules to the layers of `docs/architecture.md`, by reading the paths that they name.

use std::collections::BTreeSet;
use std::path::Path;

/// The modules that know nothing of the rest, and that any other may use.
const BASE: &str = "budget diagnostic files graph machine svg value";

/// Each module, with those that it may use besides. They stand before it, so there is no cycle.
const LAYERS: [(&str, &str); 19] = [
    ("syntax", ""),
    ("stdlib", ""),
    ("program", ""),
    ("check", "syntax stdlib program"),
    ("ir", "program"),
    ("store", ""),
    ("sat", ""),
    ("solve", "ir store sat"),
    ("engine", "ir store solve"),
    ("block", "program store"),
    ("workers", "ir engine block"),
    ("reasoner", "program ir store solve engine block workers"),
    ("input", "syntax program block"),
    ("output", "program store reasoner"),
    ("state", "program reasoner input output"),
    ("why", "syntax program check block reasoner output"),
    ("network", "syntax program check store sat reasoner"),
    ("words", "syntax program check reasoner"),
    ("api", "program check reasoner input output state"),
];

/// These may use each other, and all else but `INSIDES`.
const FRONTS: &str = "cli repl lsp fuzzing";
const INSIDES: &str = "ir store sat solve engine";

const TERMINAL_CRATES: &str = "clap clap_complete indicatif lsp_server lsp_types rustyline signal_hook";

/// The code of a file or a folder, without its comments and its tests.
fn code(path: &Path) -> String {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return String::new();
    }
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    before_tests.lines().map(|line| line.split("//").next().unwrap().to_owned() + "\n").collect()
}

/// The modules of this crate that some code names.
fn modules_in(code: &str) -> BTreeSet<&str> {
    let is_part_of_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut modules = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let paths = rest
            .strip_prefix('{')
            .map_or(&rest[..rest.find([',', ';']).unwrap_or(rest.len())], |list| &list[..list.find(';').unwrap()]);
        modules.extend(
            paths.split(',').filter_map(|path| path.trim_start().split(|letter| !is_part_of_name(letter)).next()),
        );
    }
    modules
}

#[test]
fn each_module_knows_only_the_layers_below_it() {
    let listed = |list: &str, name: &str| list.split(' ').any(|own| own == name);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in source.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let (module, code) = (path.file_stem().unwrap().to_str().unwrap(), code(&path));
        let layer = LAYERS.iter().position(|(name, _)| *name == module);
        assert!(
            layer.is_some() || listed(BASE, module) || listed(FRONTS, module) || listed("lib main", module),
            "`{module}` has no layer"
        );
        for used in modules_in(&code).into_iter().filter(|&used| used != module && !listed(BASE, used)) {
            let is_allowed = match layer {
                Some(at) => listed(LAYERS[at].1, used) && LAYERS[..at].iter().any(|(name, _)| *name == used),
                None => listed(FRONTS, module) && !listed(INSIDES, used),
            };
            assert!(is_allowed, "`{module}` must not know `{used}`");
        }
        for name in TERMINAL_CRATES.split(' ').filter(|_| !listed(FRONTS, module)) {
            assert!(!code.contains(&format!("{name}::")), "`{module}` must not know `{name}`");
        }
        assert_eq!(code.contains("salsa::"), module == "check", "only `check` knows salsa, but see `{module}`");
    }
}
