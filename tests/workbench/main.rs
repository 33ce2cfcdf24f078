//! `tidelog why`, `tidelog test`, `tidelog repl` and the standard library.

#[path = "../common/mod.rs"]
mod common;
mod proofs;
mod repl;
mod stdlib;
#[cfg(unix)]
mod terminal;
mod test;
mod why;
