//! Finds the files that a pattern names, as bash does.
//!
//! The `glob` crate knows neither `[^1]` nor `[[:digit:]]`, and panics beside a name that is not UTF-8.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use regex::Regex;

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The paths that match, sorted by name. `**` stands for any number of folders.
pub fn expand(pattern: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = vec![PathBuf::new()];
    for component in pattern.components() {
        let Some(part) = component.as_os_str().to_str().filter(|part| is_pattern(part)) else {
            for path in &mut paths {
                path.push(component);
            }
            continue;
        };
        let regex = Regex::new(&translate(part)).map_err(|_| io::Error::other(format!("`{part}` is no pattern")))?;
        let matches = |name: &str| regex.is_match(name) && (part.starts_with('.') || !name.starts_with('.'));
        let mut found = Vec::new();
        while let Some(folder) = paths.pop() {
            let entries = list(&folder, matches)?;
            if part == "**" {
                paths.extend(entries.into_iter().filter(|entry| entry.is_dir() && !entry.is_symlink()));
                found.push(folder);
            } else {
                found.extend(entries);
            }
        }
        paths = found;
    }
    paths.retain(|path| path.symlink_metadata().is_ok());
    paths.sort();
    paths.dedup();
    Ok(paths)
}

fn list(folder: &Path, matches: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let entries = match Path::new(".").join(folder).read_dir() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut found = Vec::new();
    for entry in entries {
        let name = entry?.file_name();
        if matches(&name.to_string_lossy()) {
            found.push(folder.join(name));
        }
    }
    Ok(found)
}

/// The regex for a pattern of one name.
fn translate(mut pattern: &str) -> String {
    let mut regex = String::from("(?s)^");
    while let Some(next) = take_first(&mut pattern) {
        match next {
            '*' => regex += ".*",
            '?' => regex += ".",
            '[' if let Some((class, rest)) = bracket(pattern) => (regex, pattern) = (regex + &class, rest),
            '\\' => regex += &escaped(take_first(&mut pattern).unwrap_or('\\')),
            other => regex += &escaped(other),
        }
    }
    regex + "$"
}

/// The class that follows a `[`, and the pattern after it; `None` if it is not closed.
fn bracket(pattern: &str) -> Option<(String, &str)> {
    let (mut class, mut rest) = match pattern.strip_prefix(['!', '^']) {
        Some(rest) => (String::from("[^"), rest),
        None => (String::from("["), pattern),
    };
    loop {
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            (class, rest) = (format!("{class}[:{name}:]"), after);
        } else {
            class += &escaped(take_first(&mut rest)?);
            if let Some(after) = rest.strip_prefix('-').filter(|after| !after.starts_with(']')) {
                rest = after;
                class = format!("{class}-{}", escaped(take_first(&mut rest)?));
            }
        }
        if let Some(after) = rest.strip_prefix(']') {
            return Some((class + "]", after));
        }
    }
}

fn take_first(text: &mut &str) -> Option<char> {
    let first = text.chars().next()?;
    *text = &text[first.len_utf8()..];
    Some(first)
}

fn escaped(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_as_in_bash() {
        for (pattern, matching, other) in [
            ("a*.c?v", "a.b.csv", "a.cv"),
            ("a**b", "axb", "axc"),
            ("[^1-3]", "4", "2"),
            ("[!a]", "^", "a"),
            ("[]a-]", "-", "b"),
            ("[[:digit:]x]", "7", ":"),
            ("a[b", "a[b", "ab"),
            (r"\*(é)?", "*(é)ß", "x(é)ß"),
        ] {
            let regex = Regex::new(&translate(pattern)).unwrap();
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }
}
