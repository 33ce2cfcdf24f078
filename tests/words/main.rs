//! `tidelog analyze`, `equiv` and `certain`.

#[path = "../common/mod.rs"]
mod common;

mod analyze;
mod certain;
mod certain_reference;
mod equiv;
mod terminal;
