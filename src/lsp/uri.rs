//! Converts between URIs and paths.
//!
//! Clients spell one URI in several ways (`%c3` or `%C3`, `c%3A` or `C:`), so files are compared by [`identity`].

use std::path::{Component, Path, PathBuf};

use lsp_types::Uri;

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
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "file:///" });
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~:".contains(&byte) {
            uri.push(byte.into());
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri.parse().ok()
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
