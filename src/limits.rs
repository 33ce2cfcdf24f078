//! The budget of the process, for code that is not handed one yet.

use crate::budget::{Budget, LimitExceeded};

pub fn budget() -> &'static Budget {
    crate::cli::budget()
}

pub fn check() -> Result<(), LimitExceeded> {
    budget().check()
}

pub fn check_room_for(bytes: usize) -> Result<(), LimitExceeded> {
    budget().check_room_for(bytes)
}
