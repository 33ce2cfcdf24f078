//! Text to syntax trees. Nothing here knows what a program means.
//!
//! A file is first cut into statements at its full stops and block braces ([`split`]), and each statement is parsed
//! alone ([`parse`]). That is the error recovery, and it lets an editor parse only the statement that changed.

pub mod ast;
pub mod format;
pub mod lexer;
pub mod parser;
mod pieces;
mod split;

pub use parser::parse;
pub use pieces::{Piece, pieces};
pub use split::{deep_block, split, stray_brace, unclosed_block};
