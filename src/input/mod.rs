//! Reads facts files, tables and logs.

use std::path::Path;

/// The text of a file.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    std::fs::read_to_string(path)
}
