//! Runs the stages of a spread program on the workers of timely dataflow, which carries the rows and tracks progress.
//!
//! Each worker has one engine for each stage. Time in the dataflow is the *epoch*: one order of the reasoner to evaluate
//! through some tick, with the facts that have come since the last. A stage takes an epoch when timely says that all its
//! parcels are there, and takes those in a fixed order, so each run gives the same lines in the same order.
//!
//! | module | job |
//! |---|---|
//! | `team` | the reasoner's side: sends the orders, bounds those in flight, and feeds the results to its own engine |
//! | `dataflow` | the threads, and the chain of operators on each |
//! | `stage` | one engine, with what it receives and sends |
//! | `parcel` | what travels, and which worker owns a row |

mod dataflow;
mod parcel;
mod stage;
mod team;

pub use dataflow::{Crew, Link};

pub use team::Team;
