//! A rule language for data that keeps arriving: Datalog and answer sets, with windows and time.
//!
//! Compile a [`Program`], start a [`Reasoner`] for it, push facts, advance time and read what changes.
//!
//! ```
//! use tidelog::{Program, Reasoner};
//!
//! let program = Program::compile("stream smoke(room).  alert(Room) :- [range 2] some smoke(Room).")?;
//! let mut reasoner = Reasoner::new(&program);
//! reasoner.push(1, "smoke", &["lab".into()])?;
//! let changes = reasoner.advance(9)?;
//!
//! assert_eq!((changes[0].tick, changes[0].added[0].to_string()), (1, "alert(lab)".to_string()));
//! assert_eq!((changes[1].tick, changes[1].removed[0].to_string()), (4, "alert(lab)".to_string()));
//! # Ok::<(), tidelog::Error>(())
//! ```

// Much of the crate is there for the commands alone.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod api;
mod block;
mod budget;
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod diagnostic;
mod engine;
mod files;
#[cfg(fuzzing)]
pub mod fuzzing;
mod graph;
mod input;
mod ir;
#[cfg(feature = "cli")]
mod lsp;
mod machine;
mod network;
mod output;
mod program;
mod reasoner;
#[cfg(feature = "cli")]
mod repl;
mod sat;
mod solve;
mod state;
mod stdlib;
mod store;
mod svg;
mod syntax;
mod value;
mod why;
mod words;
mod workers;

pub use api::{Canceller, Changes, Diagnostic, Error, ErrorKind, Fact, Limits, Program, Reasoner};
#[cfg(feature = "cli")]
#[doc(inline)]
pub use cli::embedded;
pub use reasoner::Cost;
pub use value::{Compound, Tick, Value};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct ManualPage;
