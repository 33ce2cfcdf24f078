//! Runs, verifies and compiles networks of reasoners.
