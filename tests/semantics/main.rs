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

/// The seeds for a property test: `0..quick`, or the range in `TIDELOG_SEEDS`, as in `5000..90000`.
fn seeds(quick: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("TIDELOG_SEEDS") else { return 0..quick };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}
