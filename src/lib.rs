//! A rule language for data that keeps arriving.

mod check;
#[doc(hidden)]
pub mod cli;
mod db;
mod diagnostic;
mod engine;
mod files;
mod graph;
mod input;
mod ir;
mod limits;
mod lsp;
mod network;
mod output;
mod program;
mod repl;
mod sat;
mod solve;
mod stdlib;
mod svg;
mod syntax;
mod value;
mod why;
mod words;

pub use value::{Compound, Tick, Value};
