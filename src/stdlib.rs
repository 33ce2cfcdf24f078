//! The standard library, built into the binary.

/// Each module's file name and text.
pub const MODULES: &[(&str, &str)] = &[
    ("cql.lars", include_str!("../stdlib/cql.lars")),
    ("crdt.lars", include_str!("../stdlib/crdt.lars")),
    ("graph.lars", include_str!("../stdlib/graph.lars")),
    ("net.lars", include_str!("../stdlib/net.lars")),
    ("temporal.lars", include_str!("../stdlib/temporal.lars")),
];

/// The name before `::` in a `use`.
pub fn module_name(file: &str) -> &str {
    file.split_once('.').map_or(file, |(name, _)| name)
}
