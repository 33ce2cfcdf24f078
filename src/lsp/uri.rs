//! Converts between URIs and paths.
//!
//! Clients spell one URI in several ways (`%c3` or `%C3`, `c%3A` or `C:`), so files are compared by [`identity`].
//!
//! Some leave characters unescaped that a [`Uri`] cannot hold, as Helix does with `[`. Such a URI is escaped when it
//! comes in, and carries the client's spelling in its fragment, so that it goes out again just as it came.

use std::path::{Component, Path, PathBuf};

use lsp_types::Uri;
use serde_json::Value;

const SPELLING: &str = "#as-sent=";

/// Makes the URIs in a message from the client valid.
pub fn admit(message: &mut Value) {
    rewrite_uris(message, &|uri| {
        let is_valid = uri.parse::<Uri>().is_ok();
        (!is_valid).then(|| format!("{}{SPELLING}{}", escape(uri, Percent::Keep), escape(uri, Percent::Escape)))
    });
}

/// Undoes [`admit`] in a message to the client.
pub fn restore(message: &mut Value) {
    rewrite_uris(message, &|uri| {
        let (_, spelling) = uri.split_once(SPELLING)?;
        let spelling: Uri = format!("#{spelling}").parse().ok()?;
        Some(spelling.fragment()?.decode().into_string_lossy().into_owned())
    });
}

/// Replaces each URI in `value` for which `rewrite` gives another.
fn rewrite_uris(value: &mut Value, rewrite: &dyn Fn(&str) -> Option<String>) {
    match value {
        Value::Array(items) => {
            for item in items {
                rewrite_uris(item, rewrite);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                match (key.as_str(), field) {
                    ("uri" | "rootUri", Value::String(uri)) => {
                        if let Some(new) = rewrite(uri) {
                            *uri = new;
                        }
                    }
                    // A workspace edit has URIs as keys.
                    ("changes", Value::Object(edits)) => {
                        let old = std::mem::take(edits).into_iter();
                        *edits = old.map(|(uri, edit)| (rewrite(&uri).unwrap_or(uri), edit)).collect();
                    }
                    (_, field) => rewrite_uris(field, rewrite),
                }
            }
        }
        _ => {}
    }
}

/// What to do with a `%` that already starts an escape.
#[derive(PartialEq)]
enum Percent {
    Keep,
    Escape,
}

fn escape(text: &str, percent: Percent) -> String {
    let (bytes, mut escaped) = (text.as_bytes(), String::new());
    for (at, &byte) in bytes.iter().enumerate() {
        let is_escape =
            matches!(bytes[at..], [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit());
        if byte.is_ascii_alphanumeric() || b"/-._~:".contains(&byte) || (is_escape && percent == Percent::Keep) {
            escaped.push(byte.into());
        } else {
            escaped += &format!("%{byte:02X}");
        }
    }
    escaped
}

/// A document that is no file, such as `untitled:1`, gets its URI as a relative path.
pub fn to_path(uri: &Uri) -> PathBuf {
    if !uri.scheme().is_some_and(|scheme| scheme.eq_lowercase("file")) {
        return uri.as_str().into();
    }
    let path = uri.path().as_estr().decode().into_string_lossy();
    match uri.authority().map(|authority| authority.as_str()).filter(|host| !matches!(*host, "" | "localhost")) {
        Some(host) => format!("//{host}{path}").into(),
        None if cfg!(windows) => path.trim_start_matches('/').into(),
        None => path.as_ref().into(),
    }
}

pub fn from_path(path: &Path) -> Option<Uri> {
    let mut path = path.to_str().filter(|_| path.is_absolute())?.to_string();
    if cfg!(windows) {
        path = path.trim_start_matches(r"\\?\").replace('\\', "/");
    }
    let scheme = if path.starts_with('/') { "file://" } else { "file:///" };
    format!("{scheme}{}", escape(&path, Percent::Escape)).parse().ok()
}

/// One path for all the ways to name a file, whether or not it has been saved.
pub fn identity(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    for component in path.components() {
        if component != Component::ParentDir || !resolved.pop() {
            resolved.push(component);
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn special_characters_survive_both_ways() {
        let path = Path::new("/no such/50% #é?[1].lars");
        assert_eq!(from_path(path).unwrap().as_str(), "file:///no%20such/50%25%20%23%C3%A9%3F%5B1%5D.lars");
        assert_eq!(to_path(&from_path(path).unwrap()), path);
    }

    #[test]
    fn spellings_of_one_file_have_one_identity() {
        for uri in
            ["file:///nowhere/%c3%a9.lars", "FILE://localhost/nowhere/x/../%C3%A9.lars", "file:/nowhere/%C3%A9.lars"]
        {
            assert_eq!(identity(&to_path(&uri.parse().unwrap())), Path::new("/nowhere/é.lars"));
        }
    }
}
