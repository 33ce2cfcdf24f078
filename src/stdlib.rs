//! The standard library, built into the binary.

/// Each module's file name and text.
pub const MODULES: &[(&str, &str)] = &[("graph.lars", include_str!("../stdlib/graph.lars"))];

/// The name before `::` in a `use`.
pub fn module_name(file: &str) -> &str {
    file.split_once('.').map_or(file, |(name, _)| name)
}
