//! Runs the code blocks of each page, in order and in one folder.
//!
//! | opening fence | the block |
//! |---|---|
//! | `lars`, `tdn` | must pass `tidelog check` |
//! | a language and a file name | is saved under that name |
//! | `console` | has `$ ` commands, each followed by all that it prints; `...` stands for any lines |

use std::path::{Path, PathBuf};

use crate::common::Folder;
use crate::{ROOT, checkout, files_under, read, shell};

struct Block {
    line: usize,
    language: String,
    file: Option<String>,
    text: String,
}

fn pages() -> Vec<PathBuf> {
    [vec!["README.md".into()], files_under("docs")].concat()
}

/// The code blocks of a page, and the rest of it.
fn split(page: &str) -> (Vec<Block>, String) {
    let (mut blocks, mut prose) = (Vec::new(), String::new());
    let mut lines = (1..).zip(page.lines());
    while let Some((line, text)) = lines.next() {
        let Some(info) = text.strip_prefix("```") else {
            prose += &format!("{text}\n");
            continue;
        };
        let mut words = info.split_whitespace().map(str::to_string);
        let body = lines.by_ref().map(|(_, text)| text).take_while(|&text| text != "```");
        let text = body.map(|text| format!("{text}\n")).collect();
        blocks.push(Block { line, language: words.next().unwrap_or_default(), file: words.next(), text });
    }
    (blocks, prose)
}

fn matches(expected: &[&str], found: &[&str]) -> bool {
    match expected {
        [] => found.is_empty(),
        ["...", rest @ ..] => (0..=found.len()).any(|skipped| matches(rest, &found[skipped..])),
        [first, rest @ ..] => found.first().is_some_and(|line| line.trim_end() == *first) && matches(rest, &found[1..]),
    }
}

fn run_console(folder: &Folder, text: &str) -> Result<(), String> {
    for exchange in format!("\n{text}").split("\n$ ").skip(1) {
        let (command, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
        let (found, _) = shell(folder, command);
        let [expected, lines] = [expected, &found].map(|text| text.trim_end().lines().collect::<Vec<_>>());
        if !matches(&expected, &lines) {
            return Err(format!("`{command}` prints\n{found}"));
        }
    }
    Ok(())
}

fn run_block(folder: &Folder, block: &Block, may_be_wrong: bool) -> Result<(), String> {
    let unnamed = format!("unnamed.{}", block.language);
    let file = block.file.as_ref().unwrap_or(&unnamed);
    folder.write(file, &block.text);
    match block.language.as_str() {
        "console" => run_console(folder, &block.text),
        "lars" | "tdn" if !may_be_wrong => match shell(folder, &format!("tidelog check {file}")) {
            (_, 0) => Ok(()),
            (errors, _) => Err(errors),
        },
        _ => Ok(()),
    }
}

#[test]
fn every_code_block_does_what_its_page_shows() {
    let mut failures = String::new();
    for page in pages() {
        let folder = checkout();
        // The tests of `explain` check each program of this page for the code that it is meant to give.
        let may_be_wrong = page.ends_with("diagnostics.md");
        for block in split(&read(&page)).0 {
            if let Err(failure) = run_block(&folder, &block, may_be_wrong) {
                failures += &format!("{}:{}: {failure}\n", page.display(), block.line);
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let slug = |title: &str| {
        let kept = title.trim().chars().filter(|&letter| letter.is_alphanumeric() || matches!(letter, ' ' | '-' | '_'));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let prose = split(&read(page)).1;
    prose.lines().filter(|line| line.starts_with('#')).any(|line| slug(line.trim_start_matches('#')) == anchor)
}

#[test]
fn every_link_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):# ]*)(?:#([^)]+))?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&split(&read(&page)).1) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let exists = Path::new(ROOT).join(&target).exists();
            let is_sound = exists && found.get(2).is_none_or(|anchor| has_heading(&target, anchor.as_str()));
            assert!(is_sound, "{}: {}", page.display(), &found[0]);
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read(Path::new("README.md"));
    for page in files_under("docs") {
        assert!(readme.contains(&format!("({})", page.display())), "{}", page.display());
    }
}
