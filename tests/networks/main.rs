//! Networks, through the command line: snapshots of what users see, and random networks against a naive reference.

mod all_runs;
mod claims;
#[path = "../common/mod.rs"]
mod common;
mod exhaustive;
mod generate;
mod naive;
mod properties;
mod queries;
mod simple;
mod simulate;
mod terminal;
mod verify;

use common::{Finished, Folder};

const RACE: &str = "\
message order(id).
message cancel(id).
node desk {
    input ordered(id).
    input cancelled(id).
    send order(Id) to shop :- ordered(Id).
    send cancel(Id) to shop :- cancelled(Id).
}
node shop {
    insert void(Id) :- cancel(Id).
    output ship(Id) :- order(Id), not void(Id).
}
";

/// Runs `line` in a folder that holds `network` as `net.tdn`.
fn run(network: &str, line: &str) -> Finished {
    Folder::with(&[("net.tdn", network)]).run(line)
}
