//! What programs mean: the engine against a naive evaluator on random programs, and examples worked out by hand.

mod answers;
mod api;
mod bulk;
mod clingo;
#[path = "../common/mod.rs"]
mod common;
mod extremes;
mod generate;
mod generate_clingo;
mod language;
mod naive;
mod replay;
mod reports;
mod search;
mod shapes;
mod statistics;
mod stdlib;
mod stratified;
mod tree;

use common::seeds;
