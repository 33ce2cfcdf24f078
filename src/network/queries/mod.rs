//! `query` rules and networks: consistent simple networks compute exactly the unions of conjunctive queries with negation.

mod cover;
mod distribute;
mod extract;
mod generalise;

pub use distribute::{distribute, without_queries};
pub use extract::extract;

use super::listed;

/// The text as `tidelog fmt` would leave it.
fn laid_out(text: String) -> String {
    crate::syntax::format::format(&text).unwrap_or(text)
}

/// An atom as a program writes it.
fn atom<T: std::fmt::Display>(name: &str, terms: impl IntoIterator<Item = T>) -> String {
    let terms = listed(terms);
    if terms.is_empty() { name.to_string() } else { format!("{name}({terms})") }
}

/// A rule as a program writes it.
fn rule(head: &str, body: &[String]) -> String {
    if body.is_empty() { format!("{head}.") } else { format!("{head} :- {}.", listed(body)) }
}

/// A `node` block with one statement a line.
fn block(node: &str, statements: &[String]) -> String {
    let lines: String = statements.iter().map(|statement| format!("\n    {statement}")).collect();
    format!("node {node} {{{lines}{}}}\n", if lines.is_empty() { " " } else { "\n" })
}
